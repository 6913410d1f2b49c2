//! A YAML file of a release, kept as text so that a fault can name its line.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use serde_yaml::Value;

use crate::helm::yaml::{self, Event, Events, Position};
use crate::limits::Limits;
use crate::release::{Fault, Findings};

/// Finding a line reads the file again, so a large file full of faults would take quadratic time.
const LOCATABLE_BYTES: usize = 64 << 10;

/// A file that is valid YAML within the limits.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    file: String,
    text: String,
}

impl Document {
    pub fn read(file: &str, bytes: &[u8], limits: &Limits) -> Result<Self, Fault> {
        let text = yaml::decode(bytes).map_err(|error| Fault::of_yaml(file, "", &error))?;
        yaml::check_limits(&text, limits).map_err(|error| Fault::of_yaml(file, &text, &error))?;
        Ok(Self {
            file: file.to_owned(),
            text: text.into_owned(),
        })
    }

    /// A fault at `path`, or at the nearest key above it that the file has.
    pub fn fault(&self, path: &[&str], message: impl Display) -> Fault {
        let position = (1..=path.len())
            .rev()
            .filter(|_| self.text.len() <= LOCATABLE_BYTES)
            .find_map(|depth| yaml::locate(&self.text, &path[..depth]));
        Fault::new(&self.file, message).at(position)
    }

    /// The file's one document. Empty ones, as a final `---` leaves, do not count.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        let mut found = None;
        for document in serde_yaml::Deserializer::from_str(&self.text) {
            let parsed: Option<T> = serde::Deserialize::deserialize(document)
                .map_err(|error| self.syntax_fault(&error))?;
            if parsed.is_some() && found.is_some() {
                return Err(self.fault(&[], "holds more than one YAML document; keep one"));
            }
            found = found.or(parsed);
        }
        found.ok_or_else(|| self.fault(&[], "is empty"))
    }

    /// Whether one part of the file may be in use at another place.
    pub fn has_aliases(&self) -> bool {
        let mut events = Events::new(self.text.as_bytes());
        loop {
            match events.read() {
                Ok((Event::Alias(_), _)) => return true,
                Ok((Event::StreamEnd, _)) | Err(_) => return false,
                Ok(_) => {}
            }
        }
    }

    /// The file without a type. If a key that no type reads is given twice, that is a warning.
    pub fn parse_untyped(&self, findings: &mut Findings) -> Value {
        let parsed = self.parse().map_err(|fault| findings.warnings.push(fault));
        parsed.unwrap_or_default()
    }

    /// Reads `value`, which stands at `path`. Reading a file in parts finds a fault in each.
    pub fn parse_part<T: DeserializeOwned>(&self, path: &[&str], value: Value) -> Result<T, Fault> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let below = error.path().iter().filter_map(|segment| match segment {
                Segment::Seq { index } => Some(index.to_string()),
                Segment::Map { key } => Some(key.clone()),
                Segment::Enum { .. } | Segment::Unknown => None,
            });
            let below: Vec<String> = below.collect();
            let below = below.iter().map(String::as_str);
            let path: Vec<&str> = path.iter().copied().chain(below).collect();
            let cause = error
                .inner()
                .to_string()
                .replace("invalid type: unit value", "is empty");
            let message = match path.as_slice() {
                [] => cause,
                path => format!("{}: {cause}", path.join(".")),
            };
            self.fault(&path, message)
        })
    }

    fn syntax_fault(&self, error: &serde_yaml::Error) -> Fault {
        let message = error.to_string();
        let Some(location) = error.location() else {
            return Fault::new(&self.file, message);
        };
        let (line, column) = (location.line(), location.column());
        let place = format!(" at line {line} column {column}");
        Fault::new(&self.file, message.replacen(&place, "", 1)).at(Some(Position { line, column }))
    }
}
