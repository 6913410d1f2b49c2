//! Values templates, which turn a Cluster into the values of an addon chart.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::helm::yaml::{self, Position};
use crate::helm::{DataPath, Host, Standalone, TemplateError};
use crate::limits::Limits;
use crate::release::Fault;

/// The warnings end up in an object's status.
const MAX_WARNINGS: usize = 10;

pub(crate) struct ValuesTemplate {
    file: String,
    source: String,
    template: Standalone,
}

/// A map of values, and what was missing on the way to it.
pub(crate) struct Values {
    pub values: Json,
    pub warnings: Vec<Fault>,
}

impl ValuesTemplate {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Fault> {
        let source = yaml::decode(bytes).map_err(|error| Fault::of_yaml(file, "", &error))?;
        Ok(Self {
            template: Standalone::parse(file, &source).map_err(|error| fault(file, &error))?,
            file: file.to_owned(),
            source: source.into_owned(),
        })
    }

    pub fn mentions(&self, key: &str) -> bool {
        self.source.contains(key)
    }

    pub fn reads(&self) -> BTreeSet<DataPath> {
        self.template.reads()
    }

    pub fn render(&self, data: &Json, host: &mut Host, limits: &Limits) -> Result<Values, Fault> {
        let printed = self.template.render(data, host, limits);
        let printed = printed.map_err(|error| fault(&self.file, &error))?;
        let warnings = printed.missing.iter().take(MAX_WARNINGS).map(|missing| {
            let message = format!(
                "{} is missing, and prints as <no value>",
                missing.expression
            );
            let (line, column) = (missing.line, 1);
            Fault::new(&self.file, message).at(Some(Position { line, column }))
        });
        let misprint = misprint(&printed.text).map(|message| Fault::new(&self.file, message));
        let warnings = warnings.chain(misprint).collect();
        let values = read_output(&printed.text, limits);
        let values = values.map_err(|message| Fault::new(&self.file, message))?;
        Ok(Values { values, warnings })
    }
}

fn fault(file: &str, error: &TemplateError) -> Fault {
    let (line, column) = (error.place.line, error.place.column);
    Fault::new(file, error.message())
        .at(Some(Position { line, column }))
        .showing(error.excerpt())
}

/// Go's `printf` does not fail on a missing or mistyped argument, but prints `%!d(string=6443)`.
fn misprint(output: &str) -> Option<String> {
    output.match_indices("%!").find_map(|(start, _)| {
        let &[verb, b'(', ..] = &output.as_bytes()[start + 2..] else {
            return None;
        };
        let verb = Some(char::from(verb)).filter(char::is_ascii_alphabetic)?;
        let line = output[..start].matches('\n').count() + 1;
        Some(format!(
            "printf's argument for %{verb} is missing or of another type, \
             and prints as %!{verb}(...) in line {line} of the output"
        ))
    })
}

/// The string under `values` holds the values. Without one, the whole output does.
fn read_output(output: &str, limits: &Limits) -> Result<Json, String> {
    let read = |text: &str, what: &str| match yaml::parse_values(text, limits) {
        Ok(Json::Null) => Ok(Json::Object(serde_json::Map::new())),
        Ok(map @ Json::Object(_)) => Ok(map),
        Ok(_) => Err(format!("{what} is not a map of values")),
        Err(error) => Err(format!("{what} is not valid YAML: {error}")),
    };
    let whole = read(output, "the output")?;
    match whole.get("values") {
        Some(Json::String(inner)) => read(inner, "the output under `values`"),
        _ => Ok(whole),
    }
}

/// Helm reads every number of a values file as a float, and charts print them accordingly.
pub(crate) fn with_floats(values: &Json) -> Json {
    match values {
        Json::Number(number) => number.as_f64().into(),
        Json::Array(items) => items.iter().map(with_floats).collect(),
        Json::Object(map) => (map.iter())
            .map(|(key, value)| (key.as_str(), with_floats(value)))
            .collect(),
        other => other.clone(),
    }
}

/// Whether a chart sees no difference, as between a record's whole number and the same as a float.
pub(crate) fn is_same_value(a: &Json, b: &Json) -> bool {
    with_floats(a) == with_floats(b)
}
