//! Chooses how a string is written.

use super::ScalarStyle;
use super::dialect::Dialect;
use super::scalar::{self, Meaning};

/// The lightest style that Helm trusts to keep the string as it is.
pub(super) fn choose(text: &str, dialect: Dialect) -> ScalarStyle {
    let multiline = text.contains('\n');
    let tabs_allowed = multiline && dialect == Dialect::Pretty;
    let (mut has_break, mut space_after_break) = (false, false);
    let mut previous = '\0';
    for character in text.chars() {
        let writable = is_printable(character) || (tabs_allowed && character == '\t');
        if !writable || (previous == ' ' && is_break(character)) {
            return ScalarStyle::DoubleQuoted;
        }
        has_break |= is_break(character);
        space_after_break |= character == ' ' && is_break(previous);
        previous = character;
    }
    if multiline && previous != ' ' {
        ScalarStyle::Block
    } else if multiline || space_after_break || has_other_type(text) {
        ScalarStyle::DoubleQuoted
    } else if has_break || looks_like_syntax(text) {
        ScalarStyle::SingleQuoted
    } else {
        ScalarStyle::Plain
    }
}

fn has_other_type(text: &str) -> bool {
    scalar::meaning(text) != Meaning::Text || scalar::is_sexagesimal(text)
}

fn looks_like_syntax(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes
        .first()
        .is_some_and(|b| b" #,[]{}&*!|>'\"%@`".contains(b))
        || matches!(
            bytes,
            [b'-' | b'?']
                | [b'-' | b'?', b' ', ..]
                | [b'-', b'-', b'-', ..]
                | [b'.', b'.', b'.', ..]
                | [.., b' ' | b':']
        )
        || bytes.windows(2).any(|pair| pair == b": " || pair == b" #")
}

/// Helm escapes the rest, which includes tabs and everything beyond the basic plane.
pub(super) fn is_printable(character: char) -> bool {
    matches!(character, ' '..='~' | '\n' | '\u{A0}'..='\u{FEFE}' | '\u{FF00}'..='\u{FFFD}')
}

pub(super) fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}
