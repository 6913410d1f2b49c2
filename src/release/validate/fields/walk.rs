//! Checks an object against its schema, by the rules that an API server uses for pruning.

use std::collections::BTreeSet;

use serde_json::{Map, Value as Json};

use super::schemas::BUILTIN;
use crate::release::format::unknown_keys::resembles;

/// A CRD's own schema nests without end, and the stack does not.
const MAX_DEPTH: usize = 100;
/// Each costs a search for a similar field.
const MAX_PROBLEMS: usize = 50;

pub enum FieldProblem<'a> {
    /// The schema has no such field.
    Unknown {
        name: &'a str,
        /// The field beside it that it resembles.
        similar: Option<&'a str>,
    },
    /// Two entries of a list have this key.
    Repeated(String),
}

/// Returns the object's problems, each with its field's path. A null schema allows anything.
pub fn problems<'a>(object: &'a Json, schema: &'a Json) -> Vec<(String, FieldProblem<'a>)> {
    let mut walk = Walk::default();
    walk.value(object, schema, false);
    walk.problems
}

enum Segment<'a> {
    Field(&'a str),
    Index(usize),
}

#[derive(Default)]
struct Walk<'a> {
    path: Vec<Segment<'a>>,
    problems: Vec<(String, FieldProblem<'a>)>,
}

impl<'a> Walk<'a> {
    /// A list that preserves unknown fields hands that down to its items, as `is_open`.
    fn value(&mut self, value: &'a Json, schema: &'a Json, is_open: bool) {
        let schema = BUILTIN.resolve(schema);
        let is_open = is_open || schema["x-kubernetes-preserve-unknown-fields"] == true;
        match value {
            _ if self.path.len() > MAX_DEPTH => {}
            Json::Object(fields) => self.fields(fields, schema, is_open),
            Json::Array(items) if schema["items"].is_object() => {
                self.repetitions(items, schema);
                for (index, item) in items.iter().enumerate() {
                    self.path.push(Segment::Index(index));
                    self.value(item, &schema["items"], is_open);
                    self.path.pop();
                }
            }
            _ => {}
        }
    }

    fn fields(&mut self, fields: &'a Map<String, Json>, schema: &'a Json, is_open: bool) {
        let known = schema["properties"].as_object();
        let is_resource = self.path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
        let is_closed = !is_open && (known.is_some() || schema["type"] == "object");
        for (name, value) in fields {
            if self.problems.len() >= MAX_PROBLEMS {
                return;
            }
            self.path.push(Segment::Field(name));
            let inner = known.and_then(|known| known.get(name));
            match (name.as_str(), inner.or(schema.get("additionalProperties"))) {
                ("apiVersion" | "kind", _) if is_resource => {}
                ("metadata", _) if is_resource => self.value(value, BUILTIN.metadata(), false),
                (_, Some(inner)) => self.value(value, inner, false),
                // Nothing is lost with a null.
                (name, None) if is_closed && !value.is_null() => {
                    let mut siblings = known.into_iter().flat_map(Map::keys).map(String::as_str);
                    let similar = siblings.find(|sibling| resembles(name, sibling));
                    self.note(FieldProblem::Unknown { name, similar });
                }
                (_, None) => {}
            }
            self.path.pop();
        }
    }

    fn repetitions(&mut self, items: &[Json], schema: &Json) {
        let (mut seen, mut noted) = (BTreeSet::new(), BTreeSet::new());
        if schema["x-kubernetes-list-type"] == "set" {
            // Unlike a key, such a value may be a secret.
            if !items.iter().all(|item| seen.insert(item.to_string())) {
                self.note(FieldProblem::Repeated("a value".into()));
            }
        } else if let Some(names) = schema["x-kubernetes-list-map-keys"].as_array() {
            let fields = &BUILTIN.resolve(&schema["items"])["properties"];
            for key in items.iter().filter_map(|item| key_of(item, names, fields)) {
                if !seen.insert(key.clone()) && noted.insert(key.clone()) {
                    self.note(FieldProblem::Repeated(format!("{key:.200}")));
                }
            }
        }
    }

    fn note(&mut self, problem: FieldProblem<'a>) {
        if self.problems.len() < MAX_PROBLEMS {
            let steps = self.path.iter().map(|step| match step {
                Segment::Field(name) => format!(".{name:.100}"),
                Segment::Index(index) => format!("[{index}]"),
            });
            let path: String = steps.collect();
            self.problems
                .push((path.trim_start_matches('.').into(), problem));
        }
    }
}

/// Such as `containerPort 53, protocol "TCP"`. A key field that is absent has its default.
fn key_of(item: &Json, names: &[Json], fields: &Json) -> Option<String> {
    let parts = names.iter().map(|name| {
        let name = name.as_str()?;
        let given = item.get(name).filter(|value| !value.is_null());
        Some(format!("{name} {}", given.or(fields[name].get("default"))?))
    });
    Some(parts.collect::<Option<Vec<_>>>()?.join(", "))
}
