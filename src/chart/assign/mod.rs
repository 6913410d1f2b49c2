//! Helm's `--set` and its relatives: values written as `path=value`.

mod syntax;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value as Json};

use self::syntax::{Assignment, Assignments, Step};
use crate::limits::{Exceeded, Limits};

/// How the text after `=` is read. There is one for each flag.
#[derive(Clone, Copy)]
pub enum Notation<'a> {
    /// `--set`: an integer, a boolean, null or a string, or a list of them in braces.
    Typed,
    /// `--set-string`: a string, or a list of them.
    Text,
    /// `--set-file`: as [`Self::Text`], but each string names a file that this function reads.
    File(&'a dyn Fn(&str) -> Result<String, String>),
    /// `--set-json`: JSON, whose numbers are floats like those of a values file.
    Json,
    /// `--set-literal`: all the rest, with no escapes.
    Literal,
}

/// Why assignments were refused. No message quotes a value, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at character {column}: {cause}")]
pub struct AssignError {
    /// Where the faulty assignment starts, from 1.
    column: usize,
    cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Cause {
    #[error("expected path=value; write a comma inside a value as \\,")]
    NoValue,
    #[error("the path has an empty key")]
    EmptyKey,
    #[error(
        "an index must be a number from 0 to {}, in brackets",
        syntax::MAX_INDEX
    )]
    Index,
    #[error("an index must be followed by =, . or another index")]
    AfterIndex,
    #[error("the path has more than {} dots", syntax::MAX_DOTS)]
    TooManyDots,
    #[error("the list has no closing brace")]
    OpenList,
    #[error("invalid JSON: {0}")]
    Json(String),
    #[error("{0}")]
    File(String),
    #[error("the path leads through a value that is not a {0}")]
    Conflict(&'static str),
    #[error("the indexes make more than the limit of {0} list items (--max-yaml-nodes)")]
    TooManyItems(u64),
    #[error(transparent)]
    Limit(#[from] Exceeded),
}

/// Carries out the assignments in `text`, such as `a.b=1,c[0]=x`.
pub fn assign(
    values: &mut Map<String, Json>,
    text: &str,
    notation: Notation,
    limits: &Limits,
) -> Result<(), AssignError> {
    let mut assignments = Assignments::new(text, notation, limits);
    let mut writer = Writer {
        items_made: 0,
        limits,
    };
    while !assignments.rest().is_empty() {
        let done = &text[..text.len() - assignments.rest().len()];
        let written = assignments.read().and_then(|assignment| {
            writer.at_key(values, &assignment.key, &assignment.steps, &assignment)
        });
        written.map_err(|cause| AssignError {
            column: done.chars().count() + 1,
            cause,
        })?;
    }
    Ok(())
}

/// Follows a path, and makes the maps and lists that it needs.
struct Writer<'a> {
    items_made: u64,
    limits: &'a Limits,
}

impl Writer<'_> {
    fn at_key(
        &mut self,
        map: &mut Map<String, Json>,
        key: &str,
        steps: &[Step],
        assignment: &Assignment,
    ) -> Result<(), Cause> {
        let value = match (steps, map.get_mut(key)) {
            ([], _) => assignment.value.clone(),
            (_, Some(present)) => return self.inside(present, steps, assignment),
            ([next, ..], None) => {
                let mut made = next.container();
                self.inside(&mut made, steps, assignment)?;
                match made.as_object() {
                    Some(inner) if inner.is_empty() && assignment.is_cut_short => None,
                    Some(inner) if inner.is_empty() => return Err(Cause::EmptyKey),
                    _ => Some(made),
                }
            }
        };
        if let Some(value) = value.filter(|_| !key.is_empty()) {
            map.insert(key.to_owned(), value);
        }
        Ok(())
    }

    fn at_index(
        &mut self,
        list: &mut Vec<Json>,
        index: usize,
        steps: &[Step],
        assignment: &Assignment,
    ) -> Result<(), Cause> {
        let value = match (steps, list.get_mut(index)) {
            ([], _) => assignment.value.clone(),
            // Unlike a map's member, an item gives way to the map that a path asks for.
            ([next @ Step::Key(_), ..], Some(present)) => {
                if !present.is_object() {
                    *present = next.container();
                }
                return self.inside(present, steps, assignment);
            }
            (_, Some(present)) if !present.is_null() => {
                return self.inside(present, steps, assignment);
            }
            ([next, ..], _) => {
                let mut made = next.container();
                self.inside(&mut made, steps, assignment)?;
                Some(made).filter(|_| !assignment.is_cut_short)
            }
        };
        let Some(value) = value else { return Ok(()) };
        if index >= list.len() {
            self.items_made += (index + 1 - list.len()) as u64;
            if self.items_made > self.limits.yaml_nodes {
                return Err(Cause::TooManyItems(self.limits.yaml_nodes));
            }
            list.resize(index + 1, Json::Null);
        }
        list[index] = value;
        Ok(())
    }

    fn inside(
        &mut self,
        container: &mut Json,
        steps: &[Step],
        assignment: &Assignment,
    ) -> Result<(), Cause> {
        match (steps, container) {
            ([], _) => Ok(()),
            ([Step::Key(key), rest @ ..], Json::Object(map)) => {
                self.at_key(map, key, rest, assignment)
            }
            ([Step::Index(index), rest @ ..], Json::Array(list)) => {
                self.at_index(list, *index, rest, assignment)
            }
            ([Step::Key(_), ..], _) => Err(Cause::Conflict("map")),
            ([Step::Index(_), ..], _) => Err(Cause::Conflict("list")),
        }
    }
}
