//! Checks values against `values.schema.json`.

mod cost;
mod pattern;
mod references;

use std::sync::OnceLock;

use bytes::Bytes;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value as Json;

use self::references::References;
use super::Error;
use super::file_names::SCHEMA_FILE;
use crate::helm::template::{Budget, Fault};
use crate::helm::yaml::{self, Position};

const MAX_VIOLATIONS: usize = 10;

/// About what a byte of schema takes once it is parsed and compiled.
const COMPILED_BYTES: usize = 32;
/// About what a violation takes. The validator gathers them all, and each step may find one.
const VIOLATION_BYTES: usize = 512;

/// A schema that is compiled on first use. That of a disabled subchart never is.
pub(super) struct Schema {
    source: Bytes,
    compiled: OnceLock<Compiled>,
}

struct Compiled {
    document: Json,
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

    pub fn source(&self) -> &[u8] {
        &self.source
    }

    /// What the values break. An error is a fault of the schema itself.
    pub fn violations(&self, mut values: Json, budget: &Budget) -> Result<Vec<String>, Error> {
        let Compiled {
            document,
            validator,
            references,
        } = self.compiled(budget)?;
        make_whole_numbers_integers(&mut values);
        let steps = cost::estimate(document, *references, &values, budget)?;
        let describe = |error: ValidationError| {
            format!(
                "at '{}': {}",
                error.instance_path(),
                error.masked_with("the value")
            )
        };
        let check = || match validator {
            Some(validator) if !validator.is_valid(&values) => {
                match budget.reserve(steps.saturating_mul(VIOLATION_BYTES)) {
                    Ok(()) => {
                        let errors = validator.iter_errors(&values);
                        errors.take(MAX_VIOLATIONS).map(describe).collect()
                    }
                    Err(fault) => vec![format!("if they are listed, {fault}")],
                }
            }
            _ => Vec::new(),
        };
        let violations = pattern::within(budget, || references.with_stack(check));
        budget.check_clock().map_err(in_schema)?;
        Ok(violations)
    }

    fn compiled(&self, budget: &Budget) -> Result<&Compiled, Error> {
        if let Some(compiled) = self.compiled.get() {
            return Ok(compiled);
        }
        let bytes = self.source.len().saturating_mul(COMPILED_BYTES);
        budget.reserve(bytes).map_err(in_schema)?;
        // A failure is not kept, since it may come from this render's limits.
        let compiled = pattern::within(budget, || compile(&self.source, budget))?;
        Ok(self.compiled.get_or_init(|| compiled))
    }
}

fn in_schema(fault: Fault) -> Error {
    Error::in_file(SCHEMA_FILE, fault)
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

fn compile(source: &[u8], budget: &Budget) -> Result<Compiled, Error> {
    let mut schema = parse(source)?;
    // A reference that leads through such a key needs it as it is written.
    let with_keys = memchr::memmem::find(source, b"/patternProperties/").is_none();
    pattern::adapt(&mut schema, with_keys, budget).map_err(in_schema)?;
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
        document: schema,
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
