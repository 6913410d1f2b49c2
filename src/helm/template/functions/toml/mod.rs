//! `toToml` and `fromToml`.

mod read;
mod write;

use super::json::{or_error_map, recover};
use crate::helm::template::{Function, Param, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("toToml", &[Param::Any], |cx, args| match args.value(0) {
        Value::Nil => Err("nil cannot be written as TOML".into()),
        // Helm prints the error in place of the document.
        value => recover(write::write(value, cx.helm, cx.budget()), Value::from),
    }),
    Function::new("mustToToml", &[Param::Any], |cx, args| {
        match args.value(0) {
            Value::Nil => Err("nil cannot be written as TOML".into()),
            value => write::write(value, cx.helm, cx.budget()),
        }
    }),
    Function::new("fromToml", &[Param::String], |cx, args| {
        or_error_map(read::read(args.str(0), cx.helm, cx.budget()))
    }),
];

// Helm reads a date or time without an offset into a zone of one of these names, and writes it
// back by that name.
const LOCAL_DATE: &str = "date-local";
const LOCAL_TIME: &str = "time-local";
const LOCAL_DATE_TIME: &str = "datetime-local";
