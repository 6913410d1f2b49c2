//! Reading a file of values, which the two Helms do differently.

use std::sync::OnceLock;

use serde_json::Value as Json;

use super::file_names::VALUES_FILE;
use super::{Error, merge_values};
use crate::helm::version::Helm;
use crate::helm::yaml;
use crate::limits::Limits;

const SEPARATOR: &str = "---";
/// Each has its own allowance for aliases.
const MAX_DOCUMENTS: usize = 16;

/// A chart's own values.
#[derive(Default)]
pub(super) struct ValuesFile {
    /// A map, or null.
    first_document: Json,
    /// Kept only if merging its documents may give other values.
    text: Option<String>,
    merged: OnceLock<Result<Json, String>>,
}

impl ValuesFile {
    pub fn read(content: &[u8], limits: &Limits) -> Result<Self, Error> {
        let invalid = |error| Error::in_yaml(VALUES_FILE, &error);
        let text = yaml::decode(content).map_err(invalid)?;
        let first_document = yaml::parse_values(&text, limits).map_err(invalid)?;
        let is_plain =
            text.ends_with('\n') && !text.starts_with(SEPARATOR) && !text.contains("\n---");
        Ok(Self {
            first_document: as_map(first_document)
                .map_err(|why| Error::in_file(VALUES_FILE, why))?,
            text: (!is_plain).then(|| text.into_owned()),
            merged: OnceLock::new(),
        })
    }

    /// A map, or null.
    pub fn values(&self, helm: Helm, limits: &Limits) -> Result<&Json, &String> {
        match self
            .text
            .as_ref()
            .filter(|_| helm.traits().merges_documents)
        {
            Some(text) => (self.merged.get_or_init(|| read_values(text, helm, limits))).as_ref(),
            None => Ok(&self.first_document),
        }
    }
}

/// A map, or null.
pub fn read_values(text: &str, helm: Helm, limits: &Limits) -> Result<Json, String> {
    let read = |text: &str| as_map(yaml::parse_values(text, limits).map_err(|it| it.to_string())?);
    if !helm.traits().merges_documents {
        return read(text);
    }
    // Helm goes by lines, whatever YAML would say, and ends the last with a newline too.
    let (mut merged, mut document, mut count) = (Json::Null, String::new(), 0);
    for (index, line) in text.lines().chain([SEPARATOR]).enumerate() {
        match line.strip_prefix(SEPARATOR).map(str::trim) {
            None => document.extend([line, "\n"]),
            Some(_) if count == MAX_DOCUMENTS => {
                return Err(format!("it has more than {MAX_DOCUMENTS} documents"));
            }
            Some(rest) if rest.is_empty() || rest.starts_with('#') => {
                merge_values(&mut merged, &read(&document)?);
                // Blank lines keep the numbers in messages true.
                (document, count) = ("\n".repeat(index + 1), count + 1);
            }
            Some(_) => {
                return Err(format!(
                    "line {}: only a comment may follow {SEPARATOR}",
                    index + 1
                ));
            }
        }
    }
    Ok(merged)
}

fn as_map(document: Json) -> Result<Json, String> {
    match document {
        Json::Object(_) | Json::Null => Ok(document),
        _ => Err("the document must be a map".into()),
    }
}
