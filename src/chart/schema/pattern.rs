//! The `pattern` keyword, in Go's syntax as in Helm.

use jsonschema::{Keyword, ValidationError};
use serde_json::Value as Json;

use crate::limits::Limits;
use crate::template::functions::patterns;
use crate::template::{Budget, Fault};

/// Up to draft 7, the validator refuses a `pattern` that JavaScript could not read.
pub(super) const RENAMED: &str = "x-go-pattern";

struct Pattern(String);

/// Moves each pattern under [`RENAMED`]. What `const` and `enum` hold is data, and stays.
pub(super) fn rename(schema: &mut Json) {
    match schema {
        Json::Array(parts) => parts.iter_mut().for_each(rename),
        Json::Object(map) => {
            if map.get("pattern").is_some_and(Json::is_string) {
                let source = map.remove("pattern").unwrap_or_default();
                map.insert(RENAMED.to_owned(), source);
            }
            for (key, part) in map {
                if key != "const" && key != "enum" {
                    rename(part);
                }
            }
        }
        _ => {}
    }
}

pub(super) fn keyword(source: &Json) -> Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'_>> {
    let pattern = Pattern(source.as_str().unwrap_or_default().to_owned());
    match pattern.finds("") {
        Ok(_) => Ok(Box::new(pattern)),
        Err(fault) => Err(ValidationError::schema(fault.to_string())),
    }
}

impl Pattern {
    fn finds(&self, text: &str) -> Result<bool, Fault> {
        patterns::is_match(&self.0, text, &Budget::new(&Limits::default()))
    }
}

impl<'i> Keyword<'i> for Pattern {
    fn validate(&self, instance: &'i Json) -> Result<(), ValidationError<'i>> {
        let message = match instance.as_str().map(|text| self.finds(text)) {
            None | Some(Ok(true)) => return Ok(()),
            Some(Ok(false)) => format!("the value does not match {:?}", self.0),
            Some(Err(fault)) => fault.to_string(),
        };
        Err(ValidationError::custom(message))
    }

    fn is_valid(&self, instance: &'i Json) -> bool {
        instance
            .as_str()
            .is_none_or(|text| self.finds(text) == Ok(true))
    }
}
