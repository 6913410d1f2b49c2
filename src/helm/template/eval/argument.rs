//! Go's rules for what a parameter accepts.

use super::Held;
use crate::helm::template::syntax::{Literal, Number};
use crate::helm::template::{Fault, Function, List, ListType, Map, MapType, Param, Value};

impl Param {
    fn type_name(self) -> &'static str {
        match self {
            Self::Any => "interface {}",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Int64 => "int64",
            Self::Uint32 => "uint32",
            Self::Float => "float64",
            Self::String => "string",
            Self::Map => MapType::Any.name(),
            Self::List => ListType::Any.name(),
            Self::Named(name) => name,
        }
    }
}

pub(super) fn check_count(function: &Function, count: usize) -> Result<(), Fault> {
    let wanted = function.params.len();
    if count == wanted || count > wanted && function.rest.is_some() {
        return Ok(());
    }
    let at_least = if function.rest.is_some() {
        "at least "
    } else {
        ""
    };
    Err(format!(
        "wrong number of args for {}: want {at_least}{wanted}, got {count}",
        function.name
    )
    .into())
}

/// A computed value is never converted: it has the parameter's type, or it is refused.
#[inline]
pub(super) fn from_value(value: Held, param: Param) -> Result<Value, Fault> {
    match (param, value) {
        (Param::Any, value) => Ok(value.unwrap_or_default()),
        (Param::String, Some(text @ Value::String(_))) => Ok(text),
        (Param::Map, Some(Value::Map(map))) if matches!(map.map_type(), MapType::Values(_)) => {
            Ok(map.with_type(MapType::Any).into())
        }
        (_, Some(value)) if value.type_name() == param.type_name() => Ok(value),
        (_, Some(value)) => Err(wrong_type(param, value.type_name())),
        (Param::Map, None) => Ok(Map::nil(MapType::Any).into()),
        (Param::List, None) => Ok(List::nil(ListType::Any).into()),
        (_, None) => Err(wrong_type(param, Value::Nil.type_name())),
    }
}

/// A struct that a function gets is a copy, which lacks the methods of its pointer.
#[inline]
pub(super) fn pass_by_value(value: &mut Value) {
    if let Value::Object(object) = value
        && let Some(copy) = object.without_address()
    {
        *value = copy;
    }
}

/// A number takes the parameter's type if it fits.
pub(super) fn from_literal(literal: &Literal, param: Param) -> Result<Value, Fault> {
    let number = match literal {
        Literal::Nil => return from_value(None, param),
        Literal::Bool(value) => return from_value(Some((*value).into()), param),
        Literal::String(text) => return from_value(Some(text.into()), param),
        Literal::Number(number) => *number,
    };
    let converted = match (param, number) {
        (Param::Any, Number::Int(number)) => Some(Value::Int(number)),
        (Param::Any, Number::Unsigned(_)) => return Err("the number overflows int".into()),
        (Param::Any, Number::Complex(real, imaginary)) => Some(Value::Complex(real, imaginary)),
        (Param::Any | Param::Float, _) => number.as_float().map(Value::Float),
        (Param::Int, _) => number.as_int().map(Value::Int),
        (Param::Int64, _) => number.as_int().map(Value::Int64),
        (Param::Uint32, _) => number
            .as_int()
            .filter(|&number| number >= 0)
            .map(|number| Value::Int(number & i64::from(u32::MAX))),
        _ => None,
    };
    converted.ok_or_else(|| wrong_type(param, "a numeric constant"))
}

#[cold]
fn wrong_type(param: Param, found: &str) -> Fault {
    format!(
        "wrong type for value; expected {}; got {found}",
        param.type_name()
    )
    .into()
}
