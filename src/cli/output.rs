//! Writing to the terminal. Unlike `println!`, nothing here panics when the reader has gone.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, ErrorKind, Write};

use serde::Serialize;

use super::Failure;
use crate::release::Fault;

/// The value of `--output`.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Writes a command's result to standard output. A reader that stops early, as `head` does, is no error.
pub fn print(text: impl Display) -> Result<(), Failure> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {error}").into())
        }
        _ => Ok(()),
    }
}

/// The same, as JSON.
pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    print(format_args!("{}\n", serde_json::to_string_pretty(value)?))
}

/// Writes a message to standard error.
pub fn report(text: impl Display) {
    // If this fails there is nowhere left to say so.
    let _ = write!(io::stderr().lock(), "{text}");
}

/// A `warning: ...` line for each message.
pub fn warnings(messages: &[impl Display]) -> impl Display {
    fmt::from_fn(move |f| {
        (messages.iter()).try_for_each(|message| writeln!(f, "warning: {message}"))
    })
}

/// An `error: ...` line for each fault, and under it the source line if it has one.
pub fn errors(faults: &[Fault]) -> impl Display {
    fmt::from_fn(move |f| {
        faults.iter().try_for_each(|fault| {
            writeln!(f, "error: {fault}")?;
            (fault.excerpt.iter()).try_for_each(|excerpt| writeln!(f, "{excerpt}"))
        })
    })
}

/// Faults that end a command. They print as [`errors`] has them.
pub fn failure(faults: &[Fault]) -> Failure {
    let text = errors(faults).to_string();
    text.trim_end().trim_start_matches("error: ").into()
}
