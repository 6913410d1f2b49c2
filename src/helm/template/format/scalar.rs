//! Spells integers and strings. Each printer returns whether the verb suits its type.

use std::io::Write as _;

use super::Spec;
use crate::helm::template::{runes, unicode};

/// Writes `text`, padded to the width in characters.
pub(super) fn pad(out: &mut Vec<u8>, text: &[u8], spec: Spec) {
    let padding = spec.width - runes(text).take(spec.width).count();
    if !spec.left {
        out.resize(out.len() + padding, if spec.zero { b'0' } else { b' ' });
    }
    out.extend_from_slice(text);
    if spec.left {
        out.resize(out.len() + padding, b' ');
    }
}

/// A word that no precision shortens.
pub(super) fn word(out: &mut Vec<u8>, text: &str, spec: Spec) -> bool {
    pad(out, text.as_bytes(), spec);
    true
}

/// The sign that a number gets.
pub(super) fn sign(negative: bool, spec: Spec) -> &'static str {
    match (negative, spec.plus, spec.space) {
        (true, _, _) => "-",
        (_, true, _) => "+",
        (_, _, true) => " ",
        _ => "",
    }
}

pub(super) fn signed(out: &mut Vec<u8>, number: i64, spec: Spec) -> bool {
    match spec.verb {
        'c' | 'q' | 'U' => code_point(out, number.cast_unsigned(), spec),
        _ => integer(out, number < 0, number.unsigned_abs(), spec),
    }
}

pub(super) fn unsigned(out: &mut Vec<u8>, number: u64, spec: Spec) -> bool {
    match spec.verb {
        'c' | 'q' | 'U' => code_point(out, number, spec),
        'v' if spec.go_syntax => integer(
            out,
            false,
            number,
            Spec {
                sharp: true,
                ..spec.with('x')
            },
        ),
        _ => integer(out, false, number, spec),
    }
}

fn integer(out: &mut Vec<u8>, negative: bool, magnitude: u64, spec: Spec) -> bool {
    let (digits, prefix) = match spec.verb {
        'd' | 'v' => (magnitude.to_string(), ""),
        'b' => (format!("{magnitude:b}"), "0b"),
        'o' | 'O' => (format!("{magnitude:o}"), "0"),
        'x' => (format!("{magnitude:x}"), "0x"),
        'X' => (format!("{magnitude:X}"), "0X"),
        _ => return false,
    };
    let spaced = Spec {
        zero: false,
        ..spec
    };
    if magnitude == 0 && spec.precision == Some(0) {
        return word(out, "", spaced);
    }
    let sign = sign(negative, spec);
    let least_digits = spec.precision.unwrap_or(if spec.zero {
        spec.width.saturating_sub(sign.len())
    } else {
        0
    });
    let zeros = "0".repeat(least_digits.saturating_sub(digits.len()));
    let has_octal_zero = prefix == "0" && (magnitude == 0 || !zeros.is_empty());
    let prefix = if spec.sharp && !has_octal_zero {
        prefix
    } else {
        ""
    };
    let octal = if spec.verb == 'O' { "0o" } else { "" };
    word(
        out,
        &[sign, octal, prefix, &zeros, &digits].concat(),
        spaced,
    )
}

fn code_point(out: &mut Vec<u8>, number: u64, spec: Spec) -> bool {
    let rune = u32::try_from(number).ok().and_then(char::from_u32);
    let character = rune.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
    match spec.verb {
        'c' => word(out, &character, spec),
        'q' => {
            let mut quoted = Vec::new();
            escape(&mut quoted, character.as_bytes(), b'\'', spec.plus);
            pad(out, &quoted, spec);
            true
        }
        _ => {
            let digits = format!("{number:04X}");
            let zeros = "0".repeat(spec.precision.unwrap_or(0).saturating_sub(digits.len()));
            let is_visible = spec.sharp && rune.is_some_and(unicode::is_printable);
            let shown = if is_visible {
                format!(" '{character}'")
            } else {
                String::new()
            };
            word(
                out,
                &format!("U+{zeros}{digits}{shown}"),
                Spec {
                    zero: false,
                    ..spec
                },
            )
        }
    }
}

pub(super) fn string(out: &mut Vec<u8>, text: &[u8], spec: Spec) -> bool {
    let shortened = || match spec.precision {
        Some(count) => &text[..runes(text).take(count).map(|(_, bytes)| bytes.len()).sum()],
        None => text,
    };
    match spec.verb {
        's' | 'v' if !spec.go_syntax => pad(out, shortened(), spec),
        'q' if spec.sharp && fits_backquotes(shortened()) => {
            pad(out, &[b"`", shortened(), b"`"].concat(), spec);
        }
        'q' | 'v' => {
            let mut quoted = Vec::new();
            escape(&mut quoted, shortened(), b'"', spec.plus);
            pad(out, &quoted, spec);
        }
        'x' | 'X' => pad(out, &hexadecimal(text, spec), spec),
        _ => return false,
    }
    true
}

fn hexadecimal(text: &[u8], spec: Spec) -> Vec<u8> {
    let mut digits = Vec::new();
    for (index, byte) in text
        .iter()
        .take(spec.precision.unwrap_or(usize::MAX))
        .enumerate()
    {
        let separator = if spec.space && index > 0 { " " } else { "" };
        let prefix = if spec.sharp && (spec.space || index == 0) {
            "0x"
        } else {
            ""
        };
        _ = write!(digits, "{separator}{prefix}{byte:02x}");
    }
    if spec.verb == 'X' {
        digits.make_ascii_uppercase();
    }
    digits
}

fn fits_backquotes(text: &[u8]) -> bool {
    let is_plain =
        |rune: char| rune == '\t' || !(rune.is_ascii_control() || matches!(rune, '`' | '\u{feff}'));
    str::from_utf8(text).is_ok_and(|text| text.chars().all(is_plain))
}

/// Appends `text` as a Go string literal.
pub(in crate::helm::template) fn quote(out: &mut Vec<u8>, text: &[u8]) {
    escape(out, text, b'"', false);
}

fn escape(out: &mut Vec<u8>, text: &[u8], quote: u8, ascii_only: bool) {
    out.reserve(text.len() + 2);
    out.push(quote);
    for (rune, bytes) in runes(text) {
        match *bytes {
            [byte] if byte == quote || byte == b'\\' => out.extend([b'\\', byte]),
            [byte @ b' '..=b'~'] => out.push(byte),
            [byte @ 7..=13] => out.extend([b'\\', b"abtnvfr"[usize::from(byte - 7)]]),
            [byte] => _ = write!(out, "\\x{byte:02x}"),
            _ if !ascii_only && unicode::is_printable(rune) => out.extend_from_slice(bytes),
            _ if rune <= '\u{ffff}' => _ = write!(out, "\\u{:04x}", u32::from(rune)),
            _ => _ = write!(out, "\\U{:08x}", u32::from(rune)),
        }
    }
    out.push(quote);
}
