//! The kinds of value that the flags take.

/// How the text after `=` is read. There is one for each flag.
#[derive(Clone, Copy)]
pub enum Notation<'a> {
    /// `--set`: an integer, a boolean, null or a string, or a list of them in braces.
    Typed,
    /// `--set-string`: a string, or a list of them.
    Text,
    /// `--set-file`: as [`Self::Text`], but each string names a file that this function reads.
    File(&'a dyn Fn(&str) -> Result<String, String>),
    /// `--set-json`: JSON, whose numbers are floats like those of a values file.
    Json,
    /// `--set-literal`: all the rest, with no escapes.
    Literal,
}
