//! Classes of characters as Go draws them. Rust's own take in more.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};
use unicode_general_category::{GeneralCategory as Category, get_general_category};

/// The characters of Unicode 15.0, where Go's tables end.
pub(super) static KNOWN: LazyLock<ClassUnicode> =
    LazyLock::new(
        || match regex_syntax::parse(r"\p{Age=15.0}").map(Hir::into_kind) {
            Ok(HirKind::Class(Class::Unicode(set))) => set,
            other => unreachable!("an age is a set of characters, not {other:?}"),
        },
    );

fn is_known(rune: char) -> bool {
    if rune.is_ascii() {
        return true;
    }
    let ranges = KNOWN.ranges();
    let next = ranges.get(ranges.partition_point(|range| range.end() < rune));
    next.is_some_and(|range| range.start() <= rune)
}

fn category(rune: char) -> Category {
    if is_known(rune) {
        get_general_category(rune)
    } else {
        Category::Unassigned
    }
}

/// The other case of a character, if Go knows both.
fn paired(rune: char, other: Option<char>) -> char {
    other
        .filter(|&other| is_known(rune) && is_known(other))
        .unwrap_or(rune)
}

pub(super) fn is_letter(rune: char) -> bool {
    rune.is_ascii_alphabetic() || !rune.is_ascii() && major_class(rune) == b'L'
}

pub(super) fn is_digit(rune: char) -> bool {
    rune.is_ascii_digit() || !rune.is_ascii() && category(rune) == Category::DecimalNumber
}

/// Whether quoting leaves the character as it is.
pub(super) fn is_printable(rune: char) -> bool {
    matches!(rune, ' '..='~') || !rune.is_ascii() && b"LMNPS".contains(&major_class(rune))
}

fn major_class(rune: char) -> u8 {
    category(rune).abbreviation().as_bytes()[0]
}

pub(super) fn is_punctuation(rune: char) -> bool {
    major_class(rune) == b'P'
}

pub(super) fn is_upper(rune: char) -> bool {
    category(rune) == Category::UppercaseLetter
}

pub(super) fn is_lower(rune: char) -> bool {
    category(rune) == Category::LowercaseLetter
}

pub(super) fn is_title(rune: char) -> bool {
    category(rune) == Category::TitlecaseLetter
}

/// Go maps one character to one, so `ß` stays where Rust would write `SS`.
pub(super) fn to_upper(rune: char) -> char {
    let mut upper = rune.to_uppercase();
    if upper.len() == 1 {
        return paired(rune, upper.next());
    }
    // Greek letters with an iota below have a single capital too, eight or nine places on.
    let mut capitals = [8, 9]
        .into_iter()
        .filter_map(|distance| char::from_u32(u32::from(rune) + distance));
    capitals
        .find(|&capital| to_lower(capital) == rune)
        .unwrap_or(rune)
}

pub(super) fn to_lower(rune: char) -> char {
    paired(rune, rune.to_lowercase().next())
}

pub(super) fn to_title(rune: char) -> char {
    match rune {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals, but does not begin words with them.
        '\u{10d0}'..='\u{10ff}' => rune,
        _ => to_upper(rune),
    }
}
