//! Go's own functions. The evaluator has `and` and `or`, and Sprig replaces `slice`.

use std::cmp::Ordering;
use std::io::Write as _;
use std::rc::Rc;

use crate::helm::template::Param::{Any, String};
use crate::helm::template::context::NO_VALUE;
use crate::helm::template::number::from_length;
use crate::helm::template::{
    Args, Context, Fault, Function, Outcome, Value, format, runes, unicode,
};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("not", &[Any], |_, args| {
        Ok((!args.value(0).is_true()).into())
    }),
    Function::new("len", &[Any], len),
    Function::variadic("index", &[Any], Any, index),
    Function::variadic("call", &[Any], Any, |_, args| {
        Err(format!("cannot call a value of type {}", args.value(0).type_name()).into())
    }),
    Function::variadic("eq", &[Any, Any], Any, |_, args| {
        for other in &args.all()[1..] {
            if equal(args.value(0), other)? {
                return Ok(true.into());
            }
        }
        Ok(false.into())
    }),
    Function::new("ne", &[Any, Any], |_, args| {
        Ok((!equal(args.value(0), args.value(1))?).into())
    }),
    // Go defines `gt` and `ge` by negation, so they hold for NaN.
    Function::new("lt", &[Any, Any], |_, args| {
        Ok(order(args)?.is_some_and(Ordering::is_lt).into())
    }),
    Function::new("le", &[Any, Any], |_, args| {
        Ok(order(args)?.is_some_and(Ordering::is_le).into())
    }),
    Function::new("gt", &[Any, Any], |_, args| {
        Ok(order(args)?.is_none_or(Ordering::is_gt).into())
    }),
    Function::new("ge", &[Any, Any], |_, args| {
        Ok(order(args)?.is_none_or(Ordering::is_ge).into())
    }),
    Function::variadic("print", &[], Any, |cx, args| {
        Ok(format::print(args.all(), cx.budget())?.into())
    }),
    Function::variadic("println", &[], Any, |cx, args| {
        Ok(format::println(args.all(), cx.budget())?.into())
    }),
    Function::variadic("printf", &[String], Any, |cx, args| {
        Ok(format::printf(args.str(0), &args.all()[1..], cx.budget())?.into())
    }),
    Function::variadic("html", &[], Any, |cx, args| escape(cx, args, html)),
    Function::variadic("js", &[], Any, |cx, args| escape(cx, args, javascript)),
    Function::variadic("urlquery", &[], Any, |cx, args| escape(cx, args, url_query)),
];

fn len(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let length = match &*args.value(0).plain() {
        Value::String(text) | Value::Bytes(text) => text.len(),
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        other => return Err(format!("len of type {}", other.type_name()).into()),
    };
    Ok(Value::Int(from_length(length)))
}

fn index(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if let Value::Nil = args.value(0) {
        return Err("index of untyped nil".into());
    }
    args.all()[1..]
        .iter()
        .try_fold(args.value(0).clone(), |collection, key| {
            let position = |length: usize| -> Result<usize, Fault> {
                let number = key.plain().as_integer();
                let number = number
                    .ok_or_else(|| format!("cannot index a slice with type {}", key.type_name()))?;
                let position = usize::try_from(number)
                    .ok()
                    .filter(|&position| position < length);
                position.ok_or_else(|| format!("index out of range for length {length}").into())
            };
            match (&*collection.plain(), key) {
                (Value::Map(map), Value::String(key)) => {
                    Ok(map.get(key).unwrap_or_else(|| map.map_type().zero()))
                }
                (Value::Map(_), _) => {
                    Err(format!("cannot index a map with type {}", key.type_name()).into())
                }
                (Value::List(list), _) => Ok(list[position(list.len())?].clone()),
                (Value::String(text) | Value::Bytes(text), _) => {
                    Ok(Value::Byte(text[position(text.len())?]))
                }
                (other, _) => Err(format!("can't index item of type {}", other.type_name()).into()),
            }
        })
}

fn is_nil(value: &Value) -> bool {
    match value {
        Value::Nil => true,
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.is_nil(),
        _ => false,
    }
}

#[expect(clippy::float_cmp, reason = "the template asks for it")]
fn equal(left: &Value, right: &Value) -> Result<bool, Fault> {
    Ok(match (&*left.plain(), &*right.plain()) {
        (Value::String(left), Value::String(right)) => left == right,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::Float(left), Value::Float(right)) => left == right,
        (Value::Complex(a, b), Value::Complex(c, d)) => a == c && b == d,
        (Value::Nil, other) | (other, Value::Nil) => is_nil(other),
        (Value::Object(left), Value::Object(right)) if left.type_name().starts_with('*') => {
            Rc::ptr_eq(left, right)
        }
        (Value::Object(a), Value::Object(b)) => {
            let mut fields = a.fields().into_iter().zip(b.fields());
            a.type_name() == b.type_name()
                && a.display() == b.display()
                && fields.try_fold(true, |same, ((_, a), (_, b))| {
                    Ok::<_, Fault>(same && equal(&a, &b)?)
                })?
        }
        (a, b) if a.kind_name() == b.kind_name() && (is_nil(a) || is_nil(b)) => {
            is_nil(a) && is_nil(b)
        }
        (a, b) => match (a.as_integer(), b.as_integer()) {
            (Some(a), Some(b)) => a == b,
            _ => return Err(incomparable(left, right)),
        },
    })
}

fn order(args: Args<'_>) -> Result<Option<Ordering>, Fault> {
    let (left, right) = (args.value(0), args.value(1));
    match (&*left.plain(), &*right.plain()) {
        (Value::String(left), Value::String(right)) => Ok(Some(left.cmp(right))),
        (Value::Float(left), Value::Float(right)) => Ok(left.partial_cmp(right)),
        (a, b) => match (a.as_integer(), b.as_integer()) {
            (Some(a), Some(b)) => Ok(Some(a.cmp(&b))),
            _ => Err(incomparable(left, right)),
        },
    }
}

fn incomparable(left: &Value, right: &Value) -> Fault {
    format!(
        "incompatible types for comparison: {} and {}",
        left.type_name(),
        right.type_name()
    )
    .into()
}

/// Prints the arguments, and passes each character with its bytes through `write`.
fn escape(cx: &Context<'_>, args: Args<'_>, write: fn(&mut Vec<u8>, char, &[u8])) -> Outcome {
    let shown = |value: &Value| {
        if let Value::Nil = value {
            NO_VALUE.into()
        } else {
            value.clone()
        }
    };
    let text = format::print(
        &args.all().iter().map(shown).collect::<Vec<_>>(),
        cx.budget(),
    )?;
    let mut out = Vec::with_capacity(text.len());
    for (rune, bytes) in runes(&text) {
        write(&mut out, rune, bytes);
        cx.budget().reserve(text.len() + out.len())?;
    }
    Ok(out.into())
}

fn html(out: &mut Vec<u8>, rune: char, bytes: &[u8]) {
    out.extend_from_slice(match rune {
        '\0' => "\u{fffd}".as_bytes(),
        '"' => b"&#34;",
        '\'' => b"&#39;",
        '&' => b"&amp;",
        '<' => b"&lt;",
        '>' => b"&gt;",
        _ => bytes,
    });
}

fn javascript(out: &mut Vec<u8>, rune: char, bytes: &[u8]) {
    if matches!(rune, '\\' | '\'' | '"') {
        out.extend([b'\\', bytes[0]]);
    } else if "<>&=".contains(rune) || rune != '\x7f' && !unicode::is_printable(rune) {
        _ = write!(out, "\\u{:04X}", u32::from(rune));
    } else {
        out.extend_from_slice(bytes);
    }
}

fn url_query(out: &mut Vec<u8>, _: char, bytes: &[u8]) {
    for &byte in bytes {
        match byte {
            b' ' => out.push(b'+'),
            _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => out.push(byte),
            _ => _ = write!(out, "%{byte:02X}"),
        }
    }
}
