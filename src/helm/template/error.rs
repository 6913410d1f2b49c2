//! What went wrong in a template, and where.

use std::fmt;

use crate::limits::Exceeded;

/// Why a function failed. The evaluator adds the place.
///
/// A message names types and keys but quotes no value, since any value may come from a Secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The template is wrong, or wrong for its data.
    #[error("{0}")]
    Message(String),
    /// The template gave up through `fail` or `required`, in its author's words.
    #[error("{0}")]
    Raised(String),
    /// The render passed a limit.
    #[error(transparent)]
    Exceeded(#[from] Exceeded),
    /// A value is too deep to walk.
    #[error("a value contains itself, or nests deeper than {0} levels (--max-yaml-depth)")]
    ValueDepth(u64),
    /// A template that this one called has failed.
    #[error(transparent)]
    Nested(Error),
}

impl Fault {
    /// Whether the render must stop, even inside a function that swallows errors, such as `toYaml`.
    pub fn is_fatal(&self) -> bool {
        !matches!(self, Self::Message(_))
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::Message(message)
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        Self::Message(message.to_owned())
    }
}

/// A place in a template file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The character in the line, from 1.
    pub column: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// A template that cannot be parsed or executed. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

/// The parts of an [`Error`], which dereferences to them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Details {
    /// Where it happened.
    pub place: Place,
    /// The expression that failed, as written. Empty for a syntax error.
    pub expression: String,
    /// Why. Never [`Fault::Nested`].
    pub cause: Fault,
    /// The calls of `include`, `template` and `tpl` that led here, innermost first.
    pub included_from: Vec<Place>,
    /// The text of the line. Empty inside `tpl`, whose text is a value.
    pub source_line: String,
}

impl Error {
    /// Everything but the place, on one line.
    pub fn message(&self) -> String {
        /// A runaway recursion has a thousand callers; the two ends tell the story.
        const SHOWN: usize = 4;
        let mut message = self.cause.to_string();
        if !self.expression.is_empty() {
            message = format!("at <{}>: {message}", self.expression);
        }
        let mut callers: Vec<_> = self.included_from.iter().map(Place::to_string).collect();
        if callers.len() > 2 * SHOWN + 1 {
            let hidden = SHOWN..callers.len() - SHOWN;
            callers.splice(hidden.clone(), [format!("{} more", hidden.len())]);
        }
        if !callers.is_empty() {
            message = format!(
                "{} (included from {})",
                message.trim_end(),
                callers.join(", ")
            );
        }
        let lines = message
            .split(['\n', '\r'])
            .map(str::trim)
            .filter(|line| !line.is_empty());
        lines.collect::<Vec<_>>().join(" ")
    }

    /// Adds the next caller.
    pub(super) fn called_from(mut self, place: Place) -> Self {
        self.0.included_from.push(place);
        self
    }
}

impl From<Details> for Error {
    fn from(details: Details) -> Self {
        Self(Box::new(details))
    }
}

impl std::ops::Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message())
    }
}

impl std::error::Error for Error {}
