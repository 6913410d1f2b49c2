//! The line that an error points at, for a terminal.

use std::fmt;

use super::Details;

/// The characters that are shown on either side of the place.
const REACH: usize = 80;

/// A source line with a marker under the place. It prints as two lines.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Excerpt {
    line: usize,
    before: String,
    /// From the place on.
    after: String,
}

impl Details {
    /// The line at fault, unless it is part of a value.
    pub fn excerpt(&self) -> Option<Excerpt> {
        let column = self.place.column.saturating_sub(1);
        let hidden = column.saturating_sub(REACH);
        // A chart must not be able to steer the terminal.
        let harmless = |c: char| if c.is_control() { ' ' } else { c };
        let mut text = self.source_line.chars().skip(hidden).map(harmless);
        let mut before = String::from(if hidden > 0 { "..." } else { "" });
        before.extend(text.by_ref().take(column - hidden));
        let mut after: String = text.by_ref().take(REACH).collect();
        after.extend(text.next().map(|_| "..."));
        (!self.source_line.is_empty()).then_some(Excerpt {
            line: self.place.line,
            before,
            after,
        })
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.to_string();
        let (gutter, indent) = (line.len(), self.before.chars().count());
        writeln!(f, " {line} | {}{}", self.before, self.after.trim_end())?;
        write!(f, " {:gutter$} | {:indent$}^", "", "")
    }
}
