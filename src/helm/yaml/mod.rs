//! YAML as Helm reads and writes it.
//!
//! Helm reads YAML 1.1 and converts it to JSON at once. So `yes` is a boolean,
//! `0644` is octal, keys become strings, and the last of two equal keys wins.

mod comments;
mod dialect;
mod events;
mod key_order;
mod locate;
mod parse;
mod read;
mod scalar;
mod style;
#[cfg(test)]
mod tests;
mod text;
mod write;

use std::fmt;

pub use events::{Event, Events, Properties, Scalar, ScalarStyle};
pub use locate::locate;
pub use parse::{BatchParser, check_limits, parse, parse_all, parse_unexpanded, parse_values};
pub use scalar::{float_text, narrowest, positional, scalar_text, shortest};
pub use text::decode;
pub use write::{to_pretty_string, to_string, to_template_string};

use crate::limits::Exceeded;

/// A place in a text. Both numbers start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The character in that line.
    pub column: usize,
}

impl Position {
    /// The place of the character that follows `text`.
    fn after(text: &str) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        Self {
            line: text.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
        }
    }
}

/// Why a text could not be read, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// Where the fault is, if it has a place.
    pub position: Option<Position>,
    /// What the fault is.
    pub cause: Cause,
}

/// What is wrong with a text. No message quotes a value, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Cause {
    #[error("{0}")]
    Syntax(String),
    #[error("the text is not valid {0}")]
    Encoding(&'static str),
    #[error("cannot read: {0}")]
    Io(String),
    #[error("an alias names no anchor that is complete before it")]
    UnknownAnchor,
    #[error("a key must be a string, a number or a boolean")]
    Key,
    #[error("`<<` merges only a map or a list of maps")]
    Merge,
    #[error("the value does not fit its tag !!{0}")]
    Tag(String),
    #[error("infinity and NaN have no JSON form")]
    NotFinite,
    #[error(transparent)]
    Limit(#[from] Exceeded),
}

impl Cause {
    fn at(self, position: Position) -> Error {
        Error {
            position: Some(position),
            cause: self,
        }
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self {
            position: None,
            cause,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        self.cause.fmt(f)
    }
}
