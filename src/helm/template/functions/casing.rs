//! Sprig's functions that change the case of letters and the style of names.

use crate::helm::template::unicode::{
    is_letter, is_lower, is_punctuation, is_title, is_upper, to_lower, to_title, to_upper,
};
use crate::helm::template::{Function, Param, Value};

const TEXT: &[Param] = &[Param::String];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("upper", TEXT, |_, args| {
        Ok(recase(&args.text(0), |_, rune| to_upper(rune)))
    }),
    Function::new("lower", TEXT, |_, args| {
        Ok(recase(&args.text(0), |_, rune| to_lower(rune)))
    }),
    Function::new("title", TEXT, |_, args| {
        Ok(recase(&args.text(0), |before, rune| {
            if ends_word(before) {
                to_title(rune)
            } else {
                rune
            }
        }))
    }),
    Function::new("untitle", TEXT, |_, args| {
        Ok(recase(&args.text(0), |before, rune| {
            if before.is_whitespace() {
                to_lower(rune)
            } else {
                rune
            }
        }))
    }),
    Function::new("swapcase", TEXT, |_, args| Ok(recase(&args.text(0), swap))),
    Function::new("camelcase", TEXT, |_, args| {
        Ok(pascal_case(&args.text(0)).into())
    }),
    Function::new("snakecase", TEXT, |_, args| {
        Ok(connect(&args.text(0), '_').into())
    }),
    Function::new("kebabcase", TEXT, |_, args| {
        Ok(connect(&args.text(0), '-').into())
    }),
];

/// Maps each character, given the one before it. The first comes after a space.
fn recase(text: &str, change: impl Fn(char, char) -> char) -> Value {
    let before = [' '].into_iter().chain(text.chars());
    before
        .zip(text.chars())
        .map(|(before, rune)| change(before, rune))
        .collect::<String>()
        .into()
}

fn ends_word(rune: char) -> bool {
    if rune.is_ascii() {
        !rune.is_ascii_alphanumeric() && rune != '_'
    } else {
        rune.is_whitespace()
    }
}

fn swap(before: char, rune: char) -> char {
    match (is_lower(rune), before.is_whitespace()) {
        (true, true) => to_title(rune),
        (true, false) => to_upper(rune),
        _ if is_upper(rune) || is_title(rune) => to_lower(rune),
        _ => rune,
    }
}

fn is_connector(rune: char) -> bool {
    rune == '-' || rune == '_' || rune.is_whitespace()
}

/// Capitalises each word, lowers the capitals that follow its first, and drops one connector
/// between two words.
fn pascal_case(text: &str) -> String {
    let words = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - words.len()].to_owned();
    if words.is_empty() {
        // Helm doubles the last character of a text without words.
        out.extend(text.chars().next_back());
    }
    let (mut starts_word, mut in_capitals) = (true, false);
    let mut rest = words.chars().peekable();
    while let Some(rune) = rest.next() {
        if is_connector(rune) {
            out.extend(
                rest.peek()
                    .is_none_or(|&next| is_connector(next))
                    .then_some(rune),
            );
        } else {
            in_capitals = (starts_word || in_capitals) && is_upper(rune);
            out.push(match (starts_word, in_capitals) {
                (true, _) => to_upper(rune),
                (false, true) => to_lower(rune),
                (false, false) => rune,
            });
        }
        starts_word = is_connector(rune);
    }
    out
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Connector,
    Punctuation,
    Capital,
    Letter,
    Number,
    Other,
}

fn class(rune: char) -> Class {
    let is_han = matches!(rune, '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}');
    match rune {
        _ if is_connector(rune) => Class::Connector,
        _ if is_punctuation(rune) => Class::Punctuation,
        _ if is_upper(rune) => Class::Capital,
        _ if is_letter(rune) && !is_han => Class::Letter,
        _ if rune.is_numeric() => Class::Number,
        _ => Class::Other,
    }
}

/// Takes the first word: a run of one class, or a capital with its small letters.
fn take_word<'t>(text: &mut &'t str) -> Option<(Class, &'t str)> {
    let first = class(text.chars().next()?);
    let run = |from: usize, belongs: &dyn Fn(char) -> bool| {
        text[from..]
            .find(|rune| !belongs(rune))
            .map_or(text.len(), |length| from + length)
    };
    let mut end = match first {
        Class::Punctuation => run(0, &is_punctuation),
        _ => run(0, &|rune| class(rune) == first),
    };
    if first == Class::Capital && text[end..].starts_with(|rune| class(rune) == Class::Letter) {
        // The last capital of `HTTPServer` begins the next word.
        let last_capital = text.floor_char_boundary(end - 1);
        end = if last_capital > 0 {
            last_capital
        } else {
            run(end, &|rune| class(rune) == Class::Letter)
        };
    }
    let word = &text[..end];
    *text = &text[end..];
    Some((first, word))
}

/// Lowers a name and puts `connector` between its words.
///
/// A number joins the word before it, as in `bld4_floor`, unless small letters follow: then it
/// begins a word that takes in every further number and small letter, as in `http_2xx`.
fn connect(mut text: &str, connector: char) -> String {
    let mut out = String::new();
    let (mut after_word, mut in_number) = (false, false);
    while let Some((kind, word)) = take_word(&mut text) {
        let separate = match kind {
            Class::Connector | Class::Punctuation => false,
            Class::Letter | Class::Number if in_number => false,
            Class::Number => text.starts_with(|rune| class(rune) == Class::Letter),
            _ => true,
        };
        out.extend((after_word && separate).then_some(connector));
        out.extend(word.chars().map(|rune| match kind {
            Class::Connector => connector,
            Class::Capital => to_lower(rune),
            _ => rune,
        }));
        after_word = !matches!(kind, Class::Connector | Class::Punctuation);
        in_number = kind == Class::Number || in_number && kind == Class::Letter;
    }
    out
}
