//! Spells floats. Each printer returns whether the verb suits its type.

use super::Spec;
use super::scalar::{pad, sign};
use crate::helm::yaml::shortest;

/// Every digit of a float after this many is zero.
const EXACT_DIGITS: usize = 1100;
const FRACTION_BITS: u32 = 52;

pub(super) fn real(out: &mut Vec<u8>, number: f64, spec: Spec) -> bool {
    if !"vbeEfFgGxX".contains(spec.verb) {
        return false;
    }
    let spaced = Spec {
        zero: false,
        ..spec
    };
    let sign = sign(number.is_sign_negative() && !number.is_nan(), spec);
    if number.is_nan() {
        pad(out, format!("{sign}NaN").as_bytes(), spaced);
    } else if number.is_infinite() {
        pad(
            out,
            format!("{}Inf", if sign.is_empty() { "+" } else { sign }).as_bytes(),
            spaced,
        );
    } else {
        let digits = magnitude(number.abs(), spec);
        let zeros = if spec.zero {
            spec.width.saturating_sub(sign.len() + digits.len())
        } else {
            0
        };
        pad(
            out,
            [sign, &"0".repeat(zeros), &digits].concat().as_bytes(),
            spaced,
        );
    }
    true
}

pub(super) fn complex(out: &mut Vec<u8>, real_part: f64, imaginary: f64, spec: Spec) -> bool {
    out.push(b'(');
    if !real(out, real_part, spec) {
        out.pop();
        return false;
    }
    real(out, imaginary, Spec { plus: true, ..spec });
    out.extend(b"i)");
    true
}

fn magnitude(number: f64, spec: Spec) -> String {
    let (mut mantissa, exponent) = match spec.verb.to_ascii_lowercase() {
        'b' => {
            let (bits, exponent) = binary(number);
            return format!("{bits}p{:+}", exponent - i64::from(FRACTION_BITS));
        }
        'x' => hexadecimal(number, spec.precision),
        'f' => (fixed(number, spec.precision.unwrap_or(6)), String::new()),
        'e' => {
            let decimals = spec.precision.unwrap_or(6);
            let (digits, exponent) = significant(number, Some(decimals + 1));
            scientific(&digits, exponent, decimals)
        }
        _ => general(number, spec.precision),
    };
    if spec.sharp {
        // The point stays, and for these verbs so do the trailing zeros.
        let wanted = if "vgGx".contains(spec.verb) {
            spec.precision.unwrap_or(6)
        } else {
            0
        };
        let counted = mantissa
            .trim_start_matches(['0', '.'])
            .bytes()
            .filter(|&byte| byte != b'.')
            .count();
        let present = if mantissa == "0" { 1 } else { counted };
        if !mantissa.contains('.') {
            mantissa.push('.');
        }
        mantissa += &"0".repeat(wanted.saturating_sub(present));
    }
    mantissa += &exponent;
    if spec.verb.is_ascii_uppercase() {
        mantissa.make_ascii_uppercase();
    }
    mantissa
}

fn fixed(number: f64, decimals: usize) -> String {
    let exact = decimals.min(EXACT_DIGITS);
    format!("{number:.exact$}") + &"0".repeat(decimals - exact)
}

/// The digits without trailing zeros, and the power of ten of the first. Without a count, they are
/// the fewest that tell this float from every other.
fn significant(number: f64, count: Option<usize>) -> (String, i32) {
    let text = match count {
        Some(count) => format!("{number:.*e}", count.min(EXACT_DIGITS) - 1),
        None => shortest(number),
    };
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, ""));
    let mut digits = mantissa.replace('.', "");
    digits.truncate(digits.trim_end_matches('0').len().max(1));
    (digits, exponent.parse().unwrap_or(0))
}

fn scientific(digits: &str, exponent: i32, decimals: usize) -> (String, String) {
    let (first, rest) = digits.split_at(1);
    let point = if decimals > 0 { "." } else { "" };
    (
        [first, point, rest, &"0".repeat(decimals - rest.len())].concat(),
        format!("e{exponent:+03}"),
    )
}

/// `%g`, and so `%v`: this is why a million from a values file prints as `1e+06`.
fn general(number: f64, precision: Option<usize>) -> (String, String) {
    let precision = precision.map(|precision| precision.max(1));
    let (digits, exponent) = significant(number, precision);
    let places = exponent.unsigned_abs() as usize;
    let text = match exponent {
        -4..0 => format!("0.{}{digits}", "0".repeat(places - 1)),
        0.. if places < precision.unwrap_or(6) => match digits.split_at_checked(places + 1) {
            Some((whole, fraction)) if !fraction.is_empty() => format!("{whole}.{fraction}"),
            _ => format!("{digits:0<width$}", width = places + 1),
        },
        _ => return scientific(&digits, exponent, digits.len() - 1),
    };
    (text, String::new())
}

/// The 53 bits of the mantissa, and the power of two of the first.
fn binary(number: f64) -> (u64, i64) {
    let fraction = number.to_bits() & ((1 << FRACTION_BITS) - 1);
    match (number.to_bits() >> FRACTION_BITS).cast_signed() {
        0 => (fraction, -1022),
        biased => (fraction | 1 << FRACTION_BITS, biased - 1023),
    }
}

fn hexadecimal(number: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let (mut bits, mut exponent) = binary(number);
    if bits == 0 {
        exponent = 0;
    } else {
        let subnormal_by = FRACTION_BITS - bits.ilog2();
        bits <<= subnormal_by;
        exponent -= i64::from(subnormal_by);
    }
    if let Some(kept @ ..DIGITS) = precision {
        // Round half to even.
        let dropped = 4 * (DIGITS - kept);
        bits = (bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped << dropped;
        if bits >> FRACTION_BITS > 1 {
            bits >>= 1;
            exponent += 1;
        }
    }
    let digits = format!("{bits:014x}");
    let fraction = digits[1..].trim_end_matches('0');
    let decimals = precision.unwrap_or(fraction.len());
    let point = if decimals > 0 { "." } else { "" };
    let zeros = "0".repeat(decimals - fraction.len());
    (
        ["0x", &digits[..1], point, fraction, &zeros].concat(),
        format!("p{exponent:+03}"),
    )
}
