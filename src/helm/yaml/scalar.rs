//! What a bare scalar means in Helm's dialect of YAML 1.1.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::{Number, Value as Json};

/// The type and value of a scalar without quotes or tag.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    Null,
    Bool(bool),
    Int(i64),
    /// Too large for `Int`.
    Uint(u64),
    Float(f64),
    /// Read as text, but quoted when written.
    Timestamp,
    Text,
}

pub(super) fn meaning(text: &str) -> Meaning {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Meaning::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Meaning::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Meaning::Bool(false)
        }
        _ if matches!(text.as_bytes()[0], b'0'..=b'9' | b'+' | b'-' | b'.') => numeric(text),
        _ => Meaning::Text,
    }
}

fn numeric(text: &str) -> Meaning {
    match text {
        ".nan" | ".NaN" | ".NAN" => return Meaning::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => {
            return Meaning::Float(f64::INFINITY);
        }
        "-.inf" | "-.Inf" | "-.INF" => return Meaning::Float(f64::NEG_INFINITY),
        _ if timestamp(text).is_some() => return Meaning::Timestamp,
        _ => {}
    }
    let compact = if !text.contains('_') {
        Cow::Borrowed(text)
    } else if text.starts_with('.') && !underscores_join_digits(text) {
        return Meaning::Text;
    } else {
        Cow::Owned(text.replace('_', ""))
    };
    integer(&compact)
        .or_else(|| float(&compact))
        .unwrap_or(Meaning::Text)
}

fn underscores_join_digits(text: &str) -> bool {
    let digit_at = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    text.match_indices('_')
        .all(|(index, _)| digit_at(index.wrapping_sub(1)) && digit_at(index + 1))
}

fn integer(text: &str) -> Option<Meaning> {
    // Binary numbers alone may also have their sign after the prefix.
    if let Some(signed) = text.strip_prefix("0b")
        && let Ok(number) = i64::from_str_radix(signed, 2)
    {
        return Some(Meaning::Int(number));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        return 0_i64.checked_sub_unsigned(magnitude).map(Meaning::Int);
    }
    match i64::try_from(magnitude) {
        Ok(number) => Some(Meaning::Int(number)),
        Err(_) => (!text.starts_with('+')).then_some(Meaning::Uint(magnitude)),
    }
}

/// Words such as `+inf` and numbers beyond the range stay text.
fn float(text: &str) -> Option<Meaning> {
    let number: f64 = text.parse().ok()?;
    number.is_finite().then_some(Meaning::Float(number))
}

/// Whether the text is a base-60 number such as `1:30`. Helm reads it as text, but quotes it.
pub(super) fn is_sexagesimal(text: &str) -> bool {
    let digits = |part: &str| part.bytes().all(|b| b.is_ascii_digit() || b == b'_');
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.split_once(':').is_some_and(|(first, rest)| {
        let is_place =
            |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
        digits(first) && digits(fraction) && rest.split(':').all(is_place)
    })
}

/// Matches a real date, alone, or with a time after spaces, or with a time and zone after `T`.
fn timestamp(text: &str) -> Option<()> {
    let (year, rest) = number(text, 4, 4)?;
    let (month, rest) = number(rest.strip_prefix('-')?, 1, 2)?;
    let (day, rest) = number(rest.strip_prefix('-')?, 1, 2)?;
    jiff::civil::Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    let rest = match rest.as_bytes().first() {
        None => rest,
        Some(b'T' | b't') => zone(time(&rest[1..])?)?,
        Some(b' ') => time(rest.trim_start_matches(' '))?,
        Some(_) => return None,
    };
    rest.is_empty().then_some(())
}

fn time(text: &str) -> Option<&str> {
    let (hour, rest) = number(text, 1, 2)?;
    let (minute, rest) = number(rest.strip_prefix(':')?, 1, 2)?;
    let (second, mut rest) = number(rest.strip_prefix(':')?, 1, 2)?;
    if let [b'.' | b',', b'0'..=b'9', ..] = rest.as_bytes() {
        rest = rest[1..].trim_start_matches(|c: char| c.is_ascii_digit());
    }
    (hour < 24 && minute < 60 && second < 60).then_some(rest)
}

fn zone(text: &str) -> Option<&str> {
    text.strip_prefix('Z').or_else(|| {
        let (hours, rest) = number(text.strip_prefix(['+', '-'])?, 2, 2)?;
        let (minutes, rest) = number(rest.strip_prefix(':')?, 2, 2)?;
        (hours <= 24 && minutes <= 60).then_some(rest)
    })
}

/// Splits off a number of `fewest` to `most` digits.
fn number(text: &str, fewest: usize, most: usize) -> Option<(i16, &str)> {
    let length = text
        .bytes()
        .take(most)
        .take_while(u8::is_ascii_digit)
        .count();
    let (digits, rest) = text.split_at(length);
    Some((digits.parse().ok().filter(|_| length >= fewest)?, rest))
}

/// The integer that a float becomes when it is printed as JSON and read again.
pub(super) fn whole(number: f64) -> Option<Number> {
    if number.fract() != 0.0 || number.abs() >= 1e21 {
        return None;
    }
    #[expect(clippy::cast_possible_truncation, reason = "it is whole and small")]
    if number.abs() < 1e15 {
        return Some((number as i64).into());
    }
    let digits = lay_out(&shortest(number), 0..21);
    let signed = digits.parse::<i64>().map(Into::into);
    signed
        .or_else(|_| digits.parse::<u64>().map(Into::into))
        .ok()
}

/// The fewest digits that tell this float from every other, as in `1.5e-7`.
pub fn shortest(number: f64) -> String {
    let text = format!("{number:e}");
    let digits = text
        .bytes()
        .take_while(|&byte| byte != b'e')
        .filter(u8::is_ascii_digit)
        .count();
    if digits < 16 {
        return text;
    }
    // Where two spellings are equally near, Rust takes the larger and Go the even one.
    let even = format!("{number:.*e}", digits - 1);
    if even.parse() == Ok(number) {
        even
    } else {
        text
    }
}

/// The shortest form of a finite float, with an exponent below 0.0001 and from a million on.
pub fn float_text(number: f64) -> String {
    lay_out(&shortest(number), -4..6)
}

/// The same digits as [`shortest`], never with an exponent. The float must be finite.
pub fn positional(number: f64) -> String {
    lay_out(&shortest(number), i32::MIN..i32::MAX)
}

/// Spells out a number such as `-1.5e3` if its exponent is in `positional`.
fn lay_out(scientific: &str, positional: Range<i32>) -> String {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if !positional.contains(&exponent) {
        return format!("{mantissa}e{exponent:+03}");
    }
    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    let digits = mantissa.replace(['-', '.'], "");
    let shift = exponent.unsigned_abs() as usize;
    if exponent < 0 {
        format!("{sign}0.{}{digits}", "0".repeat(shift - 1))
    } else if digits.len() > shift + 1 {
        format!("{sign}{}.{}", &digits[..=shift], &digits[shift + 1..])
    } else {
        format!("{sign}{digits:0<0$}", shift + 1)
    }
}

/// A whole float as an integer, and any other number as it is.
pub fn narrowest(number: &Number) -> Number {
    let float = number.as_f64().filter(|_| number.is_f64());
    float.and_then(whole).unwrap_or_else(|| number.clone())
}

/// What Helm makes of a scalar where it needs a string: `1.10` becomes `"1.1"`.
pub fn scalar_text(value: &Json) -> Option<String> {
    match value {
        Json::String(text) => Some(text.clone()),
        Json::Bool(value) => Some(value.to_string()),
        Json::Number(number) => match narrowest(number) {
            float if float.is_f64() => float.as_f64().map(short_float_text),
            integer => Some(integer.to_string()),
        },
        _ => None,
    }
}

/// Where Helm needs a string, it prints a float in 32 bits.
pub(super) fn short_float_text(number: f64) -> String {
    #[expect(
        clippy::cast_possible_truncation,
        reason = "Helm loses the same digits"
    )]
    match number as f32 {
        f32::INFINITY => ".inf".into(),
        f32::NEG_INFINITY => "-.inf".into(),
        number if number.is_nan() => ".nan".into(),
        number => lay_out(&format!("{number:e}"), -4..6),
    }
}
