//! `toYaml`, `fromYaml` and their variants.

use serde_json::Value as Json;

use super::dates::Duration;
use super::json::{LIST_TYPE, MAP_TYPE, mismatch, or_empty, or_error_list, or_error_map};
use crate::helm::template::{
    Budget, Fault, Function, List, Map, Marshalled, Outcome, Param, Str, Value,
};
use crate::helm::yaml::{self, Cause};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("toYaml", &[Param::Any], |cx, args| {
        or_empty(write(args.value(0), yaml::to_template_string, cx.budget()))
    }),
    Function::new("mustToYaml", &[Param::Any], |cx, args| {
        write(args.value(0), yaml::to_template_string, cx.budget())
    }),
    Function::new("toYamlPretty", &[Param::Any], |cx, args| {
        let value = without_json_forms(args.value(0), cx.budget())?;
        write(
            &value,
            |json| Some(yaml::to_pretty_string(json)),
            cx.budget(),
        )
    }),
    Function::new("fromYaml", &[Param::String], |cx, args| {
        or_error_map(
            read(args.str(0), cx.budget()).and_then(|value| match value {
                Value::Nil => Ok(Map::new().into()),
                Value::Map(_) => Ok(value),
                _ => Err(wrong_kind(&value, MAP_TYPE)),
            }),
        )
    }),
    Function::new("fromYamlArray", &[Param::String], |cx, args| {
        or_error_list(
            read(args.str(0), cx.budget()).and_then(|value| match value {
                Value::Nil => Ok(List::new(Vec::new()).into()),
                Value::List(_) => Ok(value),
                _ => Err(wrong_kind(&value, LIST_TYPE)),
            }),
        )
    }),
];

fn write(value: &Value, to_text: fn(&Json) -> Option<String>, budget: &Budget) -> Outcome {
    let json = value.to_json(budget)?;
    budget.reserve(size_bound(&json, 2))?;
    let text = to_text(&json).unwrap_or_default();
    Ok(text.strip_suffix('\n').unwrap_or(&text).into())
}

/// The most that a value can take as YAML. Deep inside, indentation outweighs the text by far.
fn size_bound(json: &Json, indent: usize) -> usize {
    const LONGEST_NUMBER: usize = 32;
    const LONGEST_ESCAPE: usize = 4;
    let text = |text: &str| {
        let possible_breaks = text
            .bytes()
            .filter(|byte| matches!(byte, b' ' | b'\n' | 0xe2))
            .count();
        text.len() * LONGEST_ESCAPE + (possible_breaks + 1) * indent
    };
    let inner = |json| indent + size_bound(json, indent + 2);
    match json {
        Json::String(string) => text(string),
        Json::Array(items) => items.iter().map(inner).sum(),
        Json::Object(entries) => entries
            .iter()
            .map(|(key, value)| text(key) + inner(value))
            .sum(),
        _ => LONGEST_NUMBER,
    }
}

/// `toYamlPretty` does not go through JSON in Helm: nil collections are empty, bytes are numbers,
/// and the fields of a struct are in lower case.
fn without_json_forms(value: &Value, budget: &Budget) -> Outcome {
    let convert = |value: &Value| budget.descend(|| without_json_forms(value, budget));
    if let Some(duration) = value.downcast::<Duration>() {
        return Ok(duration.to_string().into());
    }
    Ok(match value {
        Value::Bytes(bytes) => {
            budget.reserve(bytes.len().saturating_mul(size_of::<Value>()))?;
            bytes
                .iter()
                .copied()
                .map(Value::Byte)
                .collect::<List>()
                .into()
        }
        Value::List(list) => list
            .iter()
            .map(convert)
            .collect::<Result<List, _>>()?
            .into(),
        Value::Map(map) => {
            let entries = map.entries();
            entries
                .iter()
                .map(|(key, value)| Ok((key, convert(value)?)))
                .collect::<Result<Map, Fault>>()?
                .into()
        }
        Value::Object(object) => match object.marshal() {
            Marshalled::Value(value) => convert(&value)?,
            Marshalled::Fields(_) => {
                let fields = object
                    .fields()
                    .into_iter()
                    .map(|(name, field)| Ok((name.to_lowercase(), convert(&field)?)));
                fields.collect::<Result<Map, Fault>>()?.into()
            }
        },
        scalar => scalar.clone(),
    })
}

fn read(text: &Str, budget: &Budget) -> Outcome {
    /// What a byte of text may grow to, in a list such as `[1,1,1]`.
    const GROWTH: usize = 32;
    budget.reserve(text.len().saturating_mul(GROWTH))?;
    let parsed = yaml::decode(text).and_then(|text| yaml::parse_values(&text, budget.limits()));
    budget.check_clock()?;
    match parsed {
        Ok(json) => Ok(Value::from(&json)),
        Err(yaml::Error {
            cause: Cause::Limit(exceeded),
            ..
        }) => Err(exceeded.into()),
        Err(error) => Err(format!(
            "error converting YAML to JSON: yaml: {}",
            in_helms_words(&error, &text.to_text())
        )
        .into()),
    }
}

/// Templates can print the error, so a syntax error reads as in Helm. That names the problem
/// without its context, and counts lines from 0 unless the scanner found the problem.
fn in_helms_words(error: &yaml::Error, text: &str) -> String {
    const FROM_PARSER: [&str; 6] = [
        "incompatible YAML",
        "node content",
        "expected key",
        "'-' indicator",
        "',' or",
        "<document start>",
    ];
    let (message, position) = match (&error.cause, error.position) {
        (Cause::Syntax(message), Some(position)) => (message, position),
        (Cause::Merge, _) => {
            return "map merge requires map or sequence of maps as the value".into();
        }
        (Cause::UnknownAnchor, Some(position)) => {
            let line = text.lines().nth(position.line - 1).unwrap_or_default();
            let is_name = |c: &char| c.is_ascii_alphanumeric() || "_-".contains(*c);
            let name: String = line
                .chars()
                .skip(position.column)
                .take_while(is_name)
                .collect();
            return format!("unknown anchor '{name}' referenced");
        }
        (cause, _) => return cause.to_string(),
    };
    let problem = message
        .split_once(" while ")
        .map_or(message.trim_end_matches(" `\\/`"), |(problem, _)| problem);
    match position.line {
        line if line == 1 || problem.starts_with("control characters") => problem.to_owned(),
        line => {
            let from_parser = FROM_PARSER.iter().any(|words| problem.contains(words));
            format!("line {}: {problem}", line - usize::from(from_parser))
        }
    }
}

fn wrong_kind(found: &Value, wanted: &str) -> Fault {
    format!(
        "error unmarshaling JSON: while decoding JSON: {}",
        mismatch(found, wanted)
    )
    .into()
}
