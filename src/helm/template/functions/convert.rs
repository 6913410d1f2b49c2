//! Sprig's conversions. What cannot be converted becomes zero.

use crate::helm::template::Param::{Any, String};
use crate::helm::template::number::{parse_float, parse_integer, truncate, widen};
use crate::helm::template::{Budget, Fault, Function, List, ListType, Str, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("int", &[Any], |_, args| {
        Ok(Value::Int(to_int64(args.value(0))))
    }),
    Function::new("int64", &[Any], |_, args| {
        Ok(Value::Int64(to_int64(args.value(0))))
    }),
    Function::new("float64", &[Any], |_, args| {
        Ok(to_float64(args.value(0)).into())
    }),
    Function::new("atoi", &[String], |_, args| {
        use std::num::IntErrorKind::{NegOverflow, PosOverflow};
        Ok(Value::Int(args.text(0).parse::<i64>().unwrap_or_else(
            |error| match error.kind() {
                PosOverflow => i64::MAX,
                NegOverflow => i64::MIN,
                _ => 0,
            },
        )))
    }),
    Function::new("toDecimal", &[Any], |cx, args| {
        let octal = crate::helm::template::format::print(args.all(), cx.budget())?;
        Ok(Value::Int64(
            i64::from_str_radix(&Str::from(octal).to_text(), 8).unwrap_or(0),
        ))
    }),
    Function::new("toString", &[Any], |cx, args| {
        Ok(args.value(0).to_str(cx.budget())?.into())
    }),
    Function::new("toStrings", &[Any], |cx, args| {
        Ok(to_strings(args.value(0), cx.budget())?.into())
    }),
];

pub(super) fn to_int64(value: &Value) -> i64 {
    match value {
        Value::Bool(value) => (*value).into(),
        Value::Int(number) | Value::Int64(number) => *number,
        Value::Uint64(number) => number.cast_signed(),
        Value::Byte(number) => (*number).into(),
        Value::Float(number) => truncate(*number),
        Value::String(text) => {
            let text = text.to_text();
            // "3.00" counts as an integer, but "3." and "3.5" do not.
            let whole = text
                .trim_end_matches('0')
                .strip_suffix('.')
                .filter(|_| text.ends_with('0'));
            parse_integer(whole.unwrap_or(&text))
                .and_then(|number| number.try_into().ok())
                .unwrap_or(0)
        }
        Value::Object(object) if is_calendar_number(value) => {
            object.underlying().as_ref().map_or(0, to_int64)
        }
        _ => 0,
    }
}

pub(super) fn to_float64(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Uint64(number) => widen(*number),
        Value::String(text) => parse_float(&text.to_text()).unwrap_or(0.0),
        _ => widen(to_int64(value)),
    }
}

/// These are the only named integer types that Sprig converts.
fn is_calendar_number(value: &Value) -> bool {
    matches!(value.type_name(), "time.Month" | "time.Weekday")
}

/// A `[]string`: the items of a list but its nils, or else the value alone.
pub(super) fn to_strings(value: &Value, budget: &Budget) -> Result<List, Fault> {
    let items = match super::list::items(value, budget) {
        Ok(list) if value.type_name() == ListType::Strings.name() => return Ok(list),
        Ok(list) => list,
        Err(fault) if fault.is_fatal() => return Err(fault),
        Err(_) => List::new(vec![value.clone()]),
    };
    let strings = items
        .iter()
        .filter(|item| !matches!(item, Value::Nil))
        .map(|item| Ok(item.to_str(budget)?.into()));
    Ok(List::typed(
        ListType::Strings,
        strings.collect::<Result<_, Fault>>()?,
    ))
}
