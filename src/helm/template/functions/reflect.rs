//! Sprig's functions that ask what a value is, and those that choose by its emptiness.

use crate::helm::template::Param::{Any, Bool, String};
use crate::helm::template::{Budget, Fault, Function, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("typeOf", &[Any], |_, args| {
        Ok(args.value(0).type_name().into())
    }),
    Function::new("kindOf", &[Any], |_, args| {
        Ok(args.value(0).kind_name().into())
    }),
    Function::new("typeIs", &[String, Any], |_, args| {
        Ok((args.text(0) == args.value(1).type_name()).into())
    }),
    Function::new("kindIs", &[String, Any], |_, args| {
        Ok((args.text(0) == args.value(1).kind_name()).into())
    }),
    Function::new("typeIsLike", &[String, Any], |_, args| {
        let (wanted, name) = (args.text(0), args.value(1).type_name());
        Ok((name == wanted || name.strip_prefix('*') == Some(&wanted)).into())
    }),
    Function::new("deepEqual", &[Any, Any], |cx, args| {
        Ok(deep_equal(args.value(0), args.value(1), cx.budget())?.into())
    }),
    Function::new("empty", &[Any], |_, args| {
        Ok((!args.value(0).is_true()).into())
    }),
    Function::variadic("default", &[Any], Any, |_, args| {
        Ok(args
            .all()
            .get(1)
            .filter(|given| given.is_true())
            .unwrap_or(args.value(0))
            .clone())
    }),
    Function::variadic("coalesce", &[], Any, |_, args| {
        Ok(args
            .all()
            .iter()
            .find(|value| value.is_true())
            .cloned()
            .unwrap_or_default())
    }),
    Function::variadic("all", &[], Any, |_, args| {
        Ok(args.all().iter().all(Value::is_true).into())
    }),
    Function::variadic("any", &[], Any, |_, args| {
        Ok(args.all().iter().any(Value::is_true).into())
    }),
    Function::new("ternary", &[Any, Any, Bool], |_, args| {
        Ok(args.value(usize::from(!args.bool(2))).clone())
    }),
];

/// Equal in type and content, so the literal `1` differs from a `1` in a values file.
#[expect(clippy::float_cmp, reason = "the template asks for it")]
pub(super) fn deep_equal(left: &Value, right: &Value, budget: &Budget) -> Result<bool, Fault> {
    budget.step()?;
    if left.type_name() != right.type_name() {
        return Ok(false);
    }
    Ok(match (&*left.plain(), &*right.plain()) {
        (Value::Nil, Value::Nil) => true,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Float(a), Value::Float(b)) => a == b,
        (Value::Complex(a, b), Value::Complex(c, d)) => a == c && b == d,
        (Value::String(a), Value::String(b)) | (Value::Bytes(a), Value::Bytes(b)) => a == b,
        (Value::List(a), Value::List(b)) => {
            a.is_nil() == b.is_nil()
                && a.len() == b.len()
                && all_equal(a.iter().zip(b.iter()), budget)?
        }
        (Value::Map(a), Value::Map(b)) if a.is_same(b) => true,
        (Value::Map(a), Value::Map(b)) => {
            a.is_nil() == b.is_nil()
                && a.entries().keys().eq(b.entries().keys())
                && all_equal(a.entries().values().zip(b.entries().values()), budget)?
        }
        (Value::Object(a), Value::Object(b)) => {
            let (ours, theirs) = (a.fields(), b.fields());
            a.display() == b.display()
                && all_equal(ours.iter().zip(&theirs).map(|(a, b)| (&a.1, &b.1)), budget)?
        }
        (a, b) => a.as_integer().is_some_and(|a| Some(a) == b.as_integer()),
    })
}

fn all_equal<'v>(
    pairs: impl Iterator<Item = (&'v Value, &'v Value)>,
    budget: &Budget,
) -> Result<bool, Fault> {
    budget.descend(|| {
        for (left, right) in pairs {
            if !deep_equal(left, right, budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    })
}
