//! Reads typed fields from YAML as leniently as Helm does: names match in any case, null is an
//! absent field, and a number or boolean passes for a string.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::helm::yaml;

/// A field with a wrong value.
#[derive(Debug)]
pub(super) struct FieldError {
    pub path: Vec<String>,
    problem: String,
}

pub(super) type Read<T> = Result<T, FieldError>;

impl FieldError {
    pub fn new(problem: impl Into<String>) -> Self {
        Self {
            path: Vec::new(),
            problem: problem.into(),
        }
    }

    pub fn under(mut self, step: impl Into<String>) -> Self {
        self.path.insert(0, step.into());
        self
    }
}

impl std::fmt::Display for FieldError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.path.is_empty() {
            write!(f, "the document {}", self.problem)
        } else {
            write!(f, "{} {}", self.path.join("."), self.problem)
        }
    }
}

/// Reads the field `name` of a map, or gives the default.
pub(super) fn field<T: Default>(
    map: &Json,
    name: &str,
    read: impl Fn(&Json) -> Read<T>,
) -> Read<T> {
    let mut matches = entries(map)?.filter(|(key, _)| key.eq_ignore_ascii_case(name));
    match matches.rfind(|(_, value)| !value.is_null()) {
        Some((key, value)) => read(value).map_err(|error| error.under(key)),
        None => Ok(T::default()),
    }
}

fn entries(map: &Json) -> Read<impl DoubleEndedIterator<Item = (&String, &Json)>> {
    match map {
        Json::Object(_) | Json::Null => Ok(map.as_object().into_iter().flatten()),
        _ => Err(FieldError::new("must be a map")),
    }
}

pub(super) fn string(value: &Json) -> Read<String> {
    match value {
        Json::Null => Ok(String::new()),
        _ => yaml::scalar_text(value).ok_or_else(|| FieldError::new("must be a string")),
    }
}

pub(super) fn boolean(value: &Json) -> Read<bool> {
    value
        .as_bool()
        .ok_or_else(|| FieldError::new("must be true or false"))
}

pub(super) fn list<T>(value: &Json, read: impl Fn(&Json) -> Read<T>) -> Read<Vec<T>> {
    let items = value
        .as_array()
        .ok_or_else(|| FieldError::new("must be a list"))?;
    let item = |(index, item): (usize, _)| read(item).map_err(|m| m.under(index.to_string()));
    items.iter().enumerate().map(item).collect()
}

pub(super) fn string_map(value: &Json) -> Read<BTreeMap<String, String>> {
    entries(value)?
        .map(|(key, value)| Ok((key.clone(), string(value).map_err(|m| m.under(key))?)))
        .collect()
}
