//! Sprig's arithmetic and its sequences of numbers. Integers wrap around.

use std::fmt::Write as _;

use super::convert::{to_float64, to_int64};
use crate::helm::template::Param::{Any, Float, Int};
use crate::helm::template::{
    Args, Budget, Context, Fault, Function, List, ListType, Outcome, Value,
};

const MAX: Function = Function::variadic("max", &[Any], Any, |_, args| {
    Ok(fold(args, i64::MIN, i64::max))
});

pub(super) const FUNCTIONS: &[Function] = &[
    Function::variadic("add", &[], Any, |_, args| {
        Ok(fold(args, 0, i64::wrapping_add))
    }),
    Function::new("add1", &[Any], |_, args| {
        Ok(fold(args, 1, i64::wrapping_add))
    }),
    Function::variadic("mul", &[Any], Any, |_, args| {
        Ok(fold(args, 1, i64::wrapping_mul))
    }),
    Function::new("sub", &[Any, Any], |_, args| {
        Ok(Value::Int64(
            to_int64(args.value(0)).wrapping_sub(to_int64(args.value(1))),
        ))
    }),
    Function::new("div", &[Any, Any], |_, args| {
        divide(args, i64::wrapping_div)
    }),
    Function::new("mod", &[Any, Any], |_, args| {
        divide(args, i64::wrapping_rem)
    }),
    MAX,
    MAX.named("biggest"),
    Function::variadic("min", &[Any], Any, |_, args| {
        Ok(fold(args, i64::MAX, i64::min))
    }),
    Function::variadic("maxf", &[Any], Any, |_, args| Ok(extreme(args, 1.0))),
    Function::variadic("minf", &[Any], Any, |_, args| Ok(extreme(args, -1.0))),
    Function::new("ceil", &[Any], |_, args| {
        Ok(to_float64(args.value(0)).ceil().into())
    }),
    Function::new("floor", &[Any], |_, args| {
        Ok(to_float64(args.value(0)).floor().into())
    }),
    Function::variadic(
        "round",
        &[Any, Int],
        Float,
        |_, args| Ok(round(args).into()),
    ),
    Function::new("until", &[Int], |cx, args| {
        ints(0, args.int(0), args.int(0).signum(), cx.budget())
    }),
    Function::new("untilStep", &[Int, Int, Int], |cx, args| {
        ints(args.int(0), args.int(1), args.int(2), cx.budget())
    }),
    Function::variadic("seq", &[], Int, seq),
];

fn fold(args: Args<'_>, start: i64, combine: fn(i64, i64) -> i64) -> Value {
    Value::Int64(args.all().iter().map(to_int64).fold(start, combine))
}

fn divide(args: Args<'_>, operation: fn(i64, i64) -> i64) -> Outcome {
    match to_int64(args.value(1)) {
        0 => Err("integer divide by zero".into()),
        divisor => Ok(Value::Int64(operation(to_int64(args.value(0)), divisor))),
    }
}

/// The number furthest in a direction. Infinity beats NaN, which beats the rest.
fn extreme(args: Args<'_>, direction: f64) -> Value {
    let numbers = || args.all().iter().map(|value| to_float64(value) * direction);
    let furthest = numbers()
        .filter(|number| !number.is_nan())
        .max_by(f64::total_cmp)
        .unwrap_or(f64::NAN);
    let is_nan = furthest < f64::INFINITY && numbers().any(f64::is_nan);
    (if is_nan {
        f64::NAN
    } else {
        furthest * direction
    })
    .into()
}

/// Rounds up from a fraction of a half, or of the third argument. Negative numbers go down.
fn round(args: Args<'_>) -> f64 {
    let threshold = if args.all().len() > 2 {
        args.float(2)
    } else {
        0.5
    };
    let scale = 10_f64.powi(i32::try_from(args.int(1).clamp(-400, 400)).unwrap_or(0));
    let scaled = scale * to_float64(args.value(0));
    (if scaled.fract() >= threshold {
        scaled.ceil()
    } else {
        scaled.floor()
    }) / scale
}

/// From `start` to just before `stop`, if `stride` leads there and the budget has room for that many values.
fn steps(
    start: i64,
    stop: i64,
    stride: i64,
    budget: &Budget,
) -> Result<impl Iterator<Item = i64> + use<>, Fault> {
    let leads_there = stride != 0 && (stop > start) == (stride > 0);
    let count = if leads_there {
        start.abs_diff(stop).div_ceil(stride.unsigned_abs())
    } else {
        0
    };
    budget.reserve(
        usize::try_from(count)
            .unwrap_or(usize::MAX)
            .saturating_mul(size_of::<Value>()),
    )?;
    Ok((0..count).map(move |index| start.wrapping_add(stride.wrapping_mul(index.cast_signed()))))
}

fn ints(start: i64, stop: i64, stride: i64, budget: &Budget) -> Outcome {
    Ok(List::typed(
        ListType::Ints,
        steps(start, stop, stride, budget)?
            .map(Value::Int)
            .collect(),
    )
    .into())
}

/// As the shell's `seq`: the end is included, and the result is one string.
fn seq(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (start, stride, end) = match args.all().len() {
        1 => (1, None, args.int(0)),
        2 => (args.int(0), None, args.int(1)),
        3 => (args.int(0), Some(args.int(1)), args.int(2)),
        _ => return Ok("".into()),
    };
    let direction = if end < start { -1 } else { 1 };
    let mut text = String::new();
    for number in steps(
        start,
        end.wrapping_add(direction),
        stride.unwrap_or(direction),
        cx.budget(),
    )? {
        cx.budget().step()?;
        _ = write!(text, "{number} ");
    }
    text.pop();
    Ok(text.into())
}
