//! The values of number, character and string literals.

use super::Number;
use crate::helm::template::number::{parse_float, parse_integer, truncate, widen};
use crate::helm::template::{Str, runes};

impl Number {
    pub(super) fn parse(text: &str) -> Option<Self> {
        // `Inf` and `NaN` are floats, but no literals.
        if text.contains(['n', 'N']) {
            return None;
        }
        if let Some(parts) = text.strip_suffix('i') {
            let both = parts
                .match_indices(['+', '-'])
                .take(3)
                .find_map(|(sign, _)| {
                    Some(Self::Complex(
                        parse_float(&parts[..sign])?,
                        parse_float(&parts[sign..])?,
                    ))
                });
            return both.or_else(|| Some(Self::Complex(0.0, parse_float(parts)?)));
        }
        // Go tells floats by their letters, and so takes `-0x1e` for one.
        let looks_like_float = text.contains(['.', 'e', 'E', 'p', 'P']);
        let Some(integer) = parse_integer(text) else {
            return parse_float(text)
                .filter(|_| looks_like_float)
                .map(Self::Float);
        };
        match i64::try_from(integer) {
            Ok(integer) if looks_like_float && !text.starts_with('0') => {
                Some(Self::Float(widen(integer)))
            }
            Ok(integer) => Some(Self::Int(integer)),
            Err(_) if text.starts_with('+') => None,
            Err(_) => integer.try_into().ok().map(Self::Unsigned),
        }
    }

    /// The constant as a `float64`, unless it has an imaginary part.
    pub fn as_float(self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(widen(number)),
            Self::Unsigned(number) => Some(widen(number)),
            Self::Float(number) | Self::Complex(number, 0.0) => Some(number),
            Self::Complex(..) => None,
        }
    }

    /// The constant as an `int64`, if it is exactly one.
    #[expect(clippy::float_cmp, reason = "exactness is the question")]
    pub fn as_int(self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(number),
            _ => self
                .as_float()
                .filter(|&number| widen(truncate(number)) == number)
                .map(truncate),
        }
    }
}

/// The value of a `"quoted"` or raw string, given with its quotes.
pub(super) fn string(quoted: &[u8]) -> Option<Str> {
    let mut rest = &quoted[1..quoted.len() - 1];
    if quoted[0] == b'`' {
        return Some(
            rest.iter()
                .copied()
                .filter(|&byte| byte != b'\r')
                .collect::<Vec<_>>()
                .into(),
        );
    }
    if rest.is_ascii() && !rest.contains(&b'\\') {
        return Some(rest.into());
    }
    let mut text = Vec::with_capacity(rest.len());
    while !rest.is_empty() {
        match unit(&mut rest, b'"')? {
            Unit::Byte(byte) => text.push(byte),
            Unit::Rune(rune) => text.extend(rune.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    Some(text.into())
}

/// The value of a character constant, given with its quotes.
pub(super) fn character(quoted: &[u8]) -> Option<Number> {
    let mut rest = &quoted[1..quoted.len() - 1];
    let code = match unit(&mut rest, b'\'')? {
        Unit::Byte(byte) => byte.into(),
        Unit::Rune(rune) => u32::from(rune),
    };
    rest.is_empty().then_some(Number::Int(code.into()))
}

enum Unit {
    Byte(u8),
    Rune(char),
}

/// Takes one character or escape sequence off the front.
fn unit(rest: &mut &[u8], quote: u8) -> Option<Unit> {
    let [b'\\', escape, ..] = **rest else {
        let (rune, bytes) = runes(rest).next()?;
        *rest = &rest[bytes.len()..];
        return Some(Unit::Rune(rune));
    };
    let (digits, radix) = match escape {
        b'0'..=b'7' => (1..4, 8),
        b'x' => (2..4, 16),
        b'u' => (2..6, 16),
        b'U' => (2..10, 16),
        _ => {
            *rest = &rest[2..];
            let named = b"abfnrtv\\".iter().position(|&name| name == escape);
            let byte = named.map(|index| b"\x07\x08\x0c\n\r\t\x0b\\"[index]);
            return byte.or((escape == quote).then_some(quote)).map(Unit::Byte);
        }
    };
    let code = rest
        .get(digits.clone())?
        .iter()
        .try_fold(0, |code, &digit| {
            Some(code * radix + char::from(digit).to_digit(radix)?)
        })?;
    *rest = &rest[digits.end..];
    match escape {
        b'u' | b'U' => char::from_u32(code).map(Unit::Rune),
        _ => code.try_into().ok().map(Unit::Byte),
    }
}
