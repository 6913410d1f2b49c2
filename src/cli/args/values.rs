//! The flags that give a chart its values, as Helm reads them.

use std::path::Path;

use serde_json::{Map, Value as Json};

use crate::cli::Failure;
use crate::helm::{Helm, Notation, assign, merge_values, read_values, yaml};
use crate::limits::Limits;
use crate::release::disk;

/// The fields stand in Helm's order of precedence, weakest first.
#[derive(clap::Args)]
#[command(next_help_heading = "Values", about = None, long_about = None)]
pub struct ValueArgs {
    /// A YAML file of values, or - for standard input; a later one wins
    #[arg(long, short = 'f', value_name = "FILE", value_delimiter = ',')]
    values: Vec<String>,
    /// Set values from JSON: a={"b":[1,2]},c=null
    #[arg(long, value_name = "PATH=JSON")]
    set_json: Vec<String>,
    /// Set values: a.b=1,c={x,y}
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// As --set, but every value is a string
    #[arg(long, value_name = "PATH=VALUE")]
    set_string: Vec<String>,
    /// Set values to the text of files
    #[arg(long, value_name = "PATH=FILE")]
    set_file: Vec<String>,
    /// Set one string, with no escapes
    #[arg(long, value_name = "PATH=TEXT")]
    set_literal: Vec<String>,
}

impl ValueArgs {
    /// The map that overrides the chart's values.
    pub fn merged(&self, helm: Helm, limits: &Limits) -> Result<Json, Failure> {
        let mut merged = Json::Null;
        for file in self.values.iter().filter(|file| !file.is_empty()) {
            merge_values(&mut merged, &read_file(file, helm, limits)?);
        }
        let mut values = match merged {
            Json::Object(map) => map,
            _ => Map::new(),
        };
        let read_text = |file: &str| {
            let content = read(file, limits).map_err(|error| error.to_string())?;
            String::from_utf8(content).map_err(|_| format!("{file} is not text in UTF-8"))
        };
        for (flag, texts, notation) in [
            ("--set-json", &self.set_json, Notation::Json),
            ("--set", &self.set, Notation::Typed),
            ("--set-string", &self.set_string, Notation::Text),
            ("--set-file", &self.set_file, Notation::File(&read_text)),
            ("--set-literal", &self.set_literal, Notation::Literal),
        ] {
            for (number, text) in (1..).zip(texts) {
                let is_object =
                    matches!(notation, Notation::Json) && text.trim_start().starts_with('{');
                let assigned = if is_object && helm.traits().takes_json_objects {
                    merge_object(&mut values, text, limits)
                } else {
                    assign(&mut values, text, notation, limits).map_err(Into::into)
                };
                assigned.map_err(|error| format!("{flag} number {number}, {error}"))?;
            }
        }
        Ok(values.into())
    }
}

fn merge_object(
    values: &mut Map<String, Json>,
    json: &str,
    limits: &Limits,
) -> Result<(), Failure> {
    // As JSON's own reader would not, this one makes every number a float.
    let over = yaml::parse_values(&serde_json::from_str::<Json>(json)?.to_string(), limits)?;
    let mut merged = Json::Object(std::mem::take(values));
    merge_values(&mut merged, &over);
    *values = serde_json::from_value(merged)?;
    Ok(())
}

/// A map, or null.
fn read_file(file: &str, helm: Helm, limits: &Limits) -> Result<Json, Failure> {
    let content = read(file, limits)?;
    let text = yaml::decode(&content).map_err(|error| format!("{file}: {error}"))?;
    Ok(read_values(&text, helm, limits).map_err(|why| format!("{file}: {why}"))?)
}

fn read(file: &str, limits: &Limits) -> Result<Vec<u8>, disk::Error> {
    match file.trim() {
        "-" => disk::read_stream(Path::new("standard input"), std::io::stdin(), limits),
        _ => disk::read_file(Path::new(file), limits),
    }
}
