//! Classes of characters as Go draws them. Rust's own take in more.

use unicode_general_category::{GeneralCategory as Category, get_general_category};

pub(super) fn is_letter(rune: char) -> bool {
    rune.is_ascii_alphabetic() || !rune.is_ascii() && major_class(rune) == b'L'
}

pub(super) fn is_digit(rune: char) -> bool {
    rune.is_ascii_digit()
        || !rune.is_ascii() && get_general_category(rune) == Category::DecimalNumber
}

/// Whether quoting leaves the character as it is.
pub(super) fn is_printable(rune: char) -> bool {
    matches!(rune, ' '..='~') || !rune.is_ascii() && b"LMNPS".contains(&major_class(rune))
}

fn major_class(rune: char) -> u8 {
    get_general_category(rune).abbreviation().as_bytes()[0]
}

pub(super) fn is_punctuation(rune: char) -> bool {
    major_class(rune) == b'P'
}

pub(super) fn is_upper(rune: char) -> bool {
    get_general_category(rune) == Category::UppercaseLetter
}

pub(super) fn is_lower(rune: char) -> bool {
    get_general_category(rune) == Category::LowercaseLetter
}

pub(super) fn is_title(rune: char) -> bool {
    get_general_category(rune) == Category::TitlecaseLetter
}

/// Go maps one character to one, so `ß` stays where Rust would write `SS`.
pub(super) fn to_upper(rune: char) -> char {
    let mut upper = rune.to_uppercase();
    if upper.len() == 1 {
        return upper.next().unwrap_or(rune);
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
    rune.to_lowercase().next().unwrap_or(rune)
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
