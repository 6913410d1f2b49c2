//! Checks values against `values.schema.json`.

mod pattern;
mod references;

use std::sync::OnceLock;

use bytes::Bytes;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value as Json;

use self::references::References;
use super::Error;
use crate::template::Budget;
use crate::yaml::{self, Position};

pub(super) const SCHEMA_FILE: &str = "values.schema.json";

const MAX_VIOLATIONS: usize = 10;

/// A schema that is compiled on first use. That of a disabled subchart never is.
pub(super) struct Schema {
    source: Bytes,
    compiled: OnceLock<Result<Compiled, Error>>,
}

struct Compiled {
    /// Absent only while it is dropped.
    validator: Option<Validator>,
    references: References,
}

impl Schema {
    pub fn new(source: Bytes) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    /// What the values break. An error is a fault of the schema itself.
    pub fn violations(&self, mut values: Json, budget: &Budget) -> Result<Vec<String>, Error> {
        let compiled = self.compiled.get_or_init(|| compile(&self.source));
        let Compiled {
            validator,
            references,
        } = compiled.as_ref().map_err(Error::clone)?;
        make_whole_numbers_integers(&mut values);
        if references.exist() {
            references::check_cost(&parse(&self.source)?, &values, budget)?;
        }
        let describe = |error: ValidationError| {
            format!(
                "at '{}': {}",
                error.instance_path(),
                error.masked_with("the value")
            )
        };
        Ok(references.with_stack(|| {
            let broken = validator
                .iter()
                .filter(|validator| !validator.is_valid(&values));
            let errors = broken.flat_map(|validator| validator.iter_errors(&values));
            errors.take(MAX_VIOLATIONS).map(describe).collect()
        }))
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        self.references.with_stack(|| self.validator = None);
    }
}

fn parse(source: &[u8]) -> Result<Json, Error> {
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
    Ok(schema)
}

fn compile(source: &[u8]) -> Result<Compiled, Error> {
    let mut schema = parse(source)?;
    pattern::rename(&mut schema);
    let references = References::count(&schema)?;
    let options = jsonschema::options()
        .offline()
        .with_pattern_options(PatternOptions::regex())
        .with_keyword(pattern::RENAMED, |_, source, _| pattern::keyword(source));
    let validator = references
        .with_stack(|| options.build(&schema))
        .map_err(|error| {
            let path = error
                .instance_path()
                .as_str()
                .replace(pattern::RENAMED, "pattern");
            let cause = format!("invalid schema at '{path}': {}", error.masked());
            Error::in_file(SCHEMA_FILE, cause)
        })?;
    Ok(Compiled {
        validator: Some(validator),
        references,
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
