//! Helm's `--set` and its relatives: values written as `path=value`.

mod error;
mod notation;
mod syntax;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value as Json};

pub use self::error::AssignError;
use self::error::Cause;
pub use self::notation::Notation;
use self::syntax::{Assignment, Assignments, Segment};
use crate::limits::Limits;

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
        steps: &[Segment],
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
        steps: &[Segment],
        assignment: &Assignment,
    ) -> Result<(), Cause> {
        let value = match (steps, list.get_mut(index)) {
            ([], _) => assignment.value.clone(),
            // Unlike a map's member, an item gives way to the map that a path asks for.
            ([next @ Segment::Key(_), ..], Some(present)) => {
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
        steps: &[Segment],
        assignment: &Assignment,
    ) -> Result<(), Cause> {
        match (steps, container) {
            ([], _) => Ok(()),
            ([Segment::Key(key), rest @ ..], Json::Object(map)) => {
                self.at_key(map, key, rest, assignment)
            }
            ([Segment::Index(index), rest @ ..], Json::Array(list)) => {
                self.at_index(list, *index, rest, assignment)
            }
            ([Segment::Key(_), ..], _) => Err(Cause::Conflict("map")),
            ([Segment::Index(_), ..], _) => Err(Cause::Conflict("list")),
        }
    }
}
