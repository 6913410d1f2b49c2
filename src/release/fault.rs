//! What is wrong with a release, and where.

use std::fmt::{self, Write};

use crate::helm::Excerpt;
use crate::helm::yaml::{self, Position};

/// One thing that is wrong with a release. It prints as `file:line: message`, on one line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// An asset, or a file inside one, as in `cluster-addon.tgz/cni/Chart.yaml`.
    pub file: String,
    /// Where in the file, unless the whole of it is meant.
    pub position: Option<Position>,
    /// The cause, and what to do.
    pub message: String,
    /// The line of a template, for a terminal. It is no part of the one line.
    pub excerpt: Option<Box<Excerpt>>,
}

impl Fault {
    /// A fault of a file as a whole.
    pub fn new(file: impl Into<String>, message: impl fmt::Display) -> Self {
        Self {
            file: file.into(),
            position: None,
            message: message.to_string(),
            excerpt: None,
        }
    }

    /// A file that is not YAML. The parser's words do not name an invisible cause, so this does.
    pub fn of_yaml(file: &str, text: &str, error: &yaml::Error) -> Self {
        let mut message = error.cause.to_string();
        if let (yaml::Cause::Syntax(_), Some(position)) = (&error.cause, error.position) {
            let lines = (1..=position.line).zip(text.lines());
            let hint = lines.filter_map(|(number, line)| Some((number, invisible_fault(line)?)));
            if let Some((number, hint)) = hint.last() {
                message = format!("{message}; line {number} {hint}");
            }
        }
        Self::new(file, message).at(error.position)
    }

    /// Narrows the fault to a place in its file.
    #[must_use]
    pub fn at(self, position: Option<Position>) -> Self {
        Self { position, ..self }
    }

    /// Adds the line of a template.
    #[must_use]
    pub fn showing(self, excerpt: Option<Excerpt>) -> Self {
        let excerpt = excerpt.map(Box::new);
        Self { excerpt, ..self }
    }
}

fn invisible_fault(line: &str) -> Option<&'static str> {
    if line.trim_start_matches(' ').starts_with('\t') {
        Some("is indented with a tab, and YAML needs spaces")
    } else if line.contains('\u{a0}') {
        Some("has a no-break space, which YAML does not take for a space")
    } else {
        None
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_plain(f, &self.file)?;
        if let Some(position) = self.position {
            write!(f, ":{}", position.line)?;
        }
        f.write_str(": ")?;
        write_plain(f, &self.message)
    }
}

impl std::error::Error for Fault {}

/// Names and keys come from the release, and must not steer a terminal or forge a line.
fn write_plain(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    text.chars().try_for_each(|c| match c {
        '\n' => f.write_char(' '),
        _ if c.is_control() => write!(f, "{}", c.escape_default()),
        _ => f.write_char(c),
    })
}

/// Everything that is wrong with a release. It prints on one line, short enough for a condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Faults(pub Vec<Fault>);

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        for (index, fault) in self.0.iter().take(SHOWN).enumerate() {
            let separator = if index == 0 { "" } else { "; " };
            write!(f, "{separator}{fault}")?;
        }
        match self.0.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, "; and {more} more, which `clusterstack validate` lists"),
        }
    }
}

impl std::error::Error for Faults {}

/// The faults and warnings found so far. Checks add to it and go on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// What makes the release unusable.
    pub faults: Vec<Fault>,
    /// What its author probably did not intend.
    pub warnings: Vec<Fault>,
}

impl Findings {
    /// Keeps the fault of a failed check, so that the next check can run.
    pub(super) fn keep<T>(&mut self, checked: Result<T, Fault>) -> Option<T> {
        checked.map_err(|fault| self.faults.push(fault)).ok()
    }
}

/// Lists names in a message, without letting a release decide how long that gets.
pub(super) fn enumerate<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<T> = names.by_ref().take(SHOWN).collect();
    let shown: Vec<&str> = shown.iter().map(T::as_ref).collect();
    match names.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_stays_on_one_line_and_steers_no_terminal() {
        let fault = Fault::new("a\x1b[2J.yaml", "two\nlines");
        let fault = fault.at(Some(Position { line: 3, column: 1 }));
        assert_eq!(fault.to_string(), r"a\u{1b}[2J.yaml:3: two lines");
    }

    #[test]
    fn a_long_list_is_cut_and_says_so() {
        let faults = Faults(vec![Fault::new("f", "m"); 11]).to_string();
        assert_eq!(faults.matches("f: m").count(), 8);
        assert!(faults.ends_with("and 3 more, which `clusterstack validate` lists"));
        assert!(enumerate(["a"; 14]).ends_with("a, a and 2 more"));
    }
}
