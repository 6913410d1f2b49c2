//! The flags that give a chart its values, as Helm reads them.

use std::path::Path;

use serde_json::{Map, Value as Json};

use super::Failure;
use crate::engine::yaml;
use crate::engine::{Notation, assign, merge_values};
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
    pub fn merged(&self, limits: &Limits) -> Result<Json, Failure> {
        let mut merged = Json::Null;
        for file in self.values.iter().filter(|file| !file.is_empty()) {
            merge_values(&mut merged, &read_values(file, limits)?);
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
                assign(&mut values, text, notation, limits)
                    .map_err(|error| format!("{flag} number {number}, {error}"))?;
            }
        }
        Ok(values.into())
    }
}

/// A map, or null.
fn read_values(file: &str, limits: &Limits) -> Result<Json, Failure> {
    let content = read(file, limits)?;
    match yaml::decode(&content).and_then(|text| yaml::parse_values(&text, limits)) {
        Ok(values @ (Json::Object(_) | Json::Null)) => Ok(values),
        Ok(_) => Err(format!("{file}: the document must be a map").into()),
        Err(error) => Err(format!("{file}: {error}").into()),
    }
}

fn read(file: &str, limits: &Limits) -> Result<Vec<u8>, disk::Error> {
    match file.trim() {
        "-" => disk::read_stream(Path::new("standard input"), std::io::stdin(), limits),
        _ => disk::read_file(Path::new(file), limits),
    }
}
