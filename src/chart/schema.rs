//! Checks values against `values.schema.json`.

use std::sync::OnceLock;

use bytes::Bytes;
use jsonschema::{PatternOptions, Validator};
use serde_json::Value as Json;

use super::Error;
use crate::yaml::{self, Position};

pub(super) const SCHEMA_FILE: &str = "values.schema.json";

const MAX_VIOLATIONS: usize = 10;

/// A schema that is compiled on first use. That of a disabled subchart never is.
pub(super) struct Schema {
    source: Bytes,
    validator: OnceLock<Result<Validator, Error>>,
}

impl Schema {
    pub fn new(source: Bytes) -> Self {
        Self {
            source,
            validator: OnceLock::new(),
        }
    }

    /// What the values break. An error is a fault of the schema itself.
    pub fn violations(&self, mut values: Json) -> Result<Vec<String>, Error> {
        let validator = self.validator.get_or_init(|| compile(&self.source));
        let validator = validator.as_ref().map_err(Error::clone)?;
        make_whole_numbers_integers(&mut values);
        if validator.is_valid(&values) {
            return Ok(Vec::new());
        }
        let errors = validator.iter_errors(&values).take(MAX_VIOLATIONS);
        let describe = |error: jsonschema::ValidationError| {
            format!(
                "at '{}': {}",
                error.instance_path(),
                error.masked_with("the value")
            )
        };
        Ok(errors.map(describe).collect())
    }
}

fn compile(source: &[u8]) -> Result<Validator, Error> {
    let mut schema: Json = serde_json::from_slice(source).map_err(|error| Error::File {
        file: SCHEMA_FILE.to_owned(),
        position: Some(Position {
            line: error.line().max(1),
            column: error.column().max(1),
        }),
        cause: format!("invalid JSON: {error}"),
    })?;
    // This address names no draft. Helm takes the latest, which is also the default.
    if let Some(schema) = schema.as_object_mut()
        && let Some(Json::String(draft)) = schema.get("$schema")
        && draft
            .trim_end_matches('#')
            .ends_with("://json-schema.org/schema")
    {
        schema.remove("$schema");
    }
    jsonschema::options()
        .offline()
        .with_pattern_options(PatternOptions::regex())
        .build(&schema)
        .map_err(|error| {
            let cause = format!(
                "invalid schema at '{}': {}",
                error.instance_path(),
                error.masked()
            );
            Error::in_file(SCHEMA_FILE, cause)
        })
}

/// Numbers from values files are floats, which draft 4 would not count as integers.
fn make_whole_numbers_integers(value: &mut Json) {
    match value {
        Json::Number(number) => *number = yaml::narrowest(number),
        Json::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Json::Object(map) => map.values_mut().for_each(make_whole_numbers_integers),
        _ => {}
    }
}
