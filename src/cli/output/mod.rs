//! Writing to the terminal. Unlike `println!`, nothing here panics when the reader has gone.

pub mod report;

use std::fmt::{self, Display};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::Failure;
use crate::release::Fault;
use crate::source::Progress;

/// The value of `--output`.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Writes a command's result to standard output. A reader that stops early, as `head` does, is no error.
pub fn print(text: impl Display) -> Result<(), Failure> {
    to_stdout(|stdout| write!(stdout, "{text}"))
}

fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Like [`print`], as JSON. The text is never in memory as a whole.
pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    to_stdout(|stdout| {
        serde_json::to_writer_pretty(&mut *stdout, value)?;
        writeln!(stdout)
    })
}

/// Writes a message to standard error.
pub fn report(text: impl Display) {
    // If this fails there is nowhere left to say so.
    let _ = write!(io::stderr().lock(), "{text}");
}

/// A bar of bytes, and what advances it. It draws nothing unless standard error is a terminal.
pub fn progress(
    subject: impl Display,
    total: Option<u64>,
) -> Result<(ProgressBar, Progress), Failure> {
    let (bar, template) = match total {
        Some(total) => (
            ProgressBar::new(total),
            "{msg} {wide_bar} {bytes}/{total_bytes}",
        ),
        None => (ProgressBar::no_length(), "{msg} {bytes} at {bytes_per_sec}"),
    };
    let bar =
        (bar.with_style(ProgressStyle::with_template(template)?)).with_message(subject.to_string());
    let advancing = bar.clone();
    Ok((bar, Arc::new(move |bytes| advancing.inc(bytes))))
}

/// Text from elsewhere, which must not steer the terminal.
pub fn one_line(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}

/// Columns, as `kubectl get` prints them.
pub fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = rows.map(|row| row.map(one_line));
    let rows: Vec<_> = [head.map(String::from)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or_default());
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}"));
        cells.collect::<Vec<_>>().join("   ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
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
