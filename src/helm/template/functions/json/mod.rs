//! JSON, written and read as Go's `encoding/json` does.

mod read;
mod write;

use self::read::Document;
use self::write::{Style, write};
use crate::helm::template::{
    Args, Context, Function, List, ListType, Map, MapType, Outcome, Param, Value,
};

const VALUE: &[Param] = &[Param::Any];
const TEXT: &[Param] = &[Param::String];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("toJson", VALUE, |cx, args| {
        or_empty(to_json(cx, args, Style::Compact))
    }),
    Function::new("toPrettyJson", VALUE, |cx, args| {
        or_empty(to_json(cx, args, Style::Pretty))
    }),
    Function::new("toRawJson", VALUE, |cx, args| to_json(cx, args, Style::Raw)),
    Function::new("mustToJson", VALUE, |cx, args| {
        to_json(cx, args, Style::Compact)
    }),
    Function::new("mustToPrettyJson", VALUE, |cx, args| {
        to_json(cx, args, Style::Pretty)
    }),
    Function::new("mustToRawJson", VALUE, |cx, args| {
        to_json(cx, args, Style::Raw)
    }),
    Function::new("fromJson", TEXT, from_json),
    Function::new("fromJsonArray", TEXT, from_json_array),
    Function::new("mustFromJson", TEXT, |cx, args| {
        Document::read(args.str(0), cx.budget())?.whole()
    }),
];

pub(super) const MAP_TYPE: &str = "map[string]interface {}";
pub(super) const LIST_TYPE: &str = "[]interface {}";

fn to_json(cx: &Context<'_>, args: Args<'_>, style: Style) -> Outcome {
    Ok(write(args.value(0), style, cx.budget())?.into())
}

fn from_json(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    or_error_map(Document::read(args.str(0), cx.budget()).and_then(
        |document| match document.value {
            Value::Nil if document.overflow.is_none() => Ok(Map::nil(MapType::Any).into()),
            Value::Map(map) => {
                if let Some(overflow) = document.overflow {
                    map.insert("Error", overflow);
                }
                Ok(map.into())
            }
            other => Err(mismatch(&other, MAP_TYPE).into()),
        },
    ))
}

fn from_json_array(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    or_error_list(Document::read(args.str(0), cx.budget()).and_then(
        |document| match &document.value {
            Value::Nil if document.overflow.is_none() => Ok(List::nil(ListType::Any).into()),
            Value::List(_) => document.whole(),
            other => Err(mismatch(other, LIST_TYPE).into()),
        },
    ))
}

/// Go's message for a document of the wrong kind. Nil stands for a number that is out of range.
pub(super) fn mismatch(found: &Value, wanted: &str) -> String {
    let kind = match found {
        Value::Bool(_) => "bool",
        Value::String(_) => "string",
        Value::List(_) => "array",
        Value::Map(_) => "object",
        _ => "number",
    };
    format!("json: cannot unmarshal {kind} into Go value of type {wanted}")
}

/// Makes a result of the message of any fault that need not stop the render.
pub(super) fn recover(outcome: Outcome, result: impl FnOnce(String) -> Value) -> Outcome {
    match outcome {
        Err(fault) if !fault.is_fatal() => Ok(result(fault.to_string())),
        outcome => outcome,
    }
}

/// Helm's writers print nothing for a value that they cannot write.
pub(super) fn or_empty(outcome: Outcome) -> Outcome {
    recover(outcome, |_| "".into())
}

/// Helm's readers of maps report an error under the key `Error`.
pub(super) fn or_error_map(outcome: Outcome) -> Outcome {
    recover(outcome, |message| {
        Map::from_iter([("Error", message)]).into()
    })
}

/// Helm's readers of lists report an error as the only item.
pub(super) fn or_error_list(outcome: Outcome) -> Outcome {
    recover(outcome, |message| List::new(vec![message.into()]).into())
}
