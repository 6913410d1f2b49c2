//! Go's spellings of numbers, and its conversions between them.

/// An integer with an optional sign, base prefix (`0x`, `0o`, `0b` or `0`) and underscores.
pub(super) fn parse_integer(text: &str) -> Option<i128> {
    let (negative, unsigned) = split_sign(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', _, ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', _, ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', _, ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.is_empty() || !underscores_separate_digits(unsigned) {
        return None;
    }
    let magnitude =
        digits
            .chars()
            .filter(|&digit| digit != '_')
            .try_fold(0_u64, |sum, digit| {
                sum.checked_mul(radix.into())?
                    .checked_add(digit.to_digit(radix)?.into())
            })?;
    Some(if negative {
        -i128::from(magnitude)
    } else {
        magnitude.into()
    })
}

/// A decimal or hexadecimal float, `Inf` or `NaN`. One that overflows is refused.
pub(super) fn parse_float(text: &str) -> Option<f64> {
    let (negative, unsigned) = split_sign(text);
    if unsigned.starts_with(['+', '-']) || !underscores_separate_digits(unsigned) {
        return None;
    }
    let digits = unsigned.replace('_', "").to_ascii_lowercase();
    let magnitude = match digits.as_str() {
        "inf" | "infinity" => f64::INFINITY,
        "nan" if unsigned == text => f64::NAN,
        _ => digits
            .strip_prefix("0x")
            .map_or_else(|| digits.parse().ok(), hex_float)
            .filter(|n| n.is_finite())?,
    };
    Some(if negative { -magnitude } else { magnitude })
}

fn hex_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut digits = whole.chars().chain(fraction.chars());
    let sum = digits.try_fold(0.0, |sum, digit| {
        Some(sum * 16.0 + f64::from(digit.to_digit(16)?))
    })?;
    let scale = exponent
        .parse::<i32>()
        .ok()?
        .checked_sub(i32::try_from(fraction.len() * 4).ok()?)?;
    // In two steps, since the scale alone may be out of range where the result is not.
    Some(sum * 2_f64.powi(scale / 2) * 2_f64.powi(scale - scale / 2))
}

fn split_sign(text: &str) -> (bool, &str) {
    (
        text.starts_with('-'),
        text.strip_prefix(['+', '-']).unwrap_or(text),
    )
}

/// An underscore stands between two digits, or between a base prefix and a digit.
fn underscores_separate_digits(text: &str) -> bool {
    let bytes = text.as_bytes();
    let has_prefix = matches!(bytes, [b'0', base, ..] if b"xXoObB".contains(base));
    let is_hex = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let is_digit = |byte: &u8| {
        if is_hex {
            byte.is_ascii_hexdigit()
        } else {
            byte.is_ascii_digit()
        }
    };
    memchr::memchr_iter(b'_', bytes).all(|at| {
        (at == 2 && has_prefix || bytes[..at].last().is_some_and(is_digit))
            && bytes.get(at + 1).is_some_and(is_digit)
    })
}

/// Go's `int64(x)` on amd64: towards zero, and the smallest integer for what does not fit.
#[expect(clippy::cast_possible_truncation, reason = "the range is checked")]
pub(super) fn truncate(number: f64) -> i64 {
    if number < -widen(i64::MIN) {
        number as i64
    } else {
        i64::MIN
    }
}

/// Go's `float64(x)`.
#[expect(clippy::cast_precision_loss, reason = "Go rounds here too")]
pub(super) fn widen(number: impl Into<i128>) -> f64 {
    number.into() as f64
}

/// A length or an index as a Go integer. Nothing in memory is too long for that.
pub(super) fn from_length(length: usize) -> i64 {
    i64::try_from(length).unwrap_or(i64::MAX)
}
