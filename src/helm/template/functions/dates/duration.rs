//! Go's `time.Duration`, and its text form.

use std::fmt;

pub(super) const MICROSECOND: i64 = 1_000;
pub(super) const MILLISECOND: i64 = 1_000_000;
pub(super) const SECOND: i64 = 1_000_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;

/// A number of nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Duration(pub i64);

impl Duration {
    pub fn saturating(nanoseconds: i128) -> Self {
        Self(
            nanoseconds
                .try_into()
                .unwrap_or(if nanoseconds < 0 { i64::MIN } else { i64::MAX }),
        )
    }

    /// Reads text such as `300ms`, `-1.5h` or `2h45m`.
    pub fn parse(text: &str) -> Option<Self> {
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
        if rest == "0" {
            return Some(Self(0));
        }
        let in_number = |c: char| c.is_ascii_digit() || c == '.';
        let mut total = 0;
        loop {
            let (number, after) = rest.split_at(rest.find(|c| !in_number(c))?);
            let (unit, after) = after.split_at(after.find(in_number).unwrap_or(after.len()));
            total += sign * term(number, unit)?;
            let sum = Self(total.try_into().ok()?);
            if after.is_empty() {
                return Some(sum);
            }
            rest = after;
        }
    }

    /// The nearest multiple of `unit`; a half goes away from zero.
    pub fn round(self, unit: Self) -> Self {
        if unit.0 <= 0 {
            return self;
        }
        let (value, unit) = (i128::from(self.0), i128::from(unit.0));
        Self::saturating((value + value.signum() * (unit / 2)) / unit * unit)
    }

    /// The next multiple of `unit` towards zero.
    pub fn truncate(self, unit: Self) -> Self {
        if unit.0 <= 0 {
            self
        } else {
            Self(self.0 - self.0 % unit.0)
        }
    }

    #[expect(
        clippy::cast_precision_loss,
        reason = "whole units and the rest are converted apart"
    )]
    pub fn in_units(self, unit: i64) -> f64 {
        (self.0 / unit) as f64 + (self.0 % unit) as f64 / unit as f64
    }
}

/// The nanoseconds of one number and its unit.
#[expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    reason = "Go scales the fraction as a float"
)]
fn term(number: &str, unit: &str) -> Option<i128> {
    let unit = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let whole: u64 = if whole.is_empty() {
        0
    } else {
        whole.parse().ok()?
    };
    let (mut numerator, mut denominator) = (0_i64, 1.0);
    for digit in fraction.bytes() {
        let Some(longer) = numerator
            .checked_mul(10)
            .and_then(|it| it.checked_add((digit - b'0').into()))
        else {
            break;
        };
        (numerator, denominator) = (longer, denominator * 10.0);
    }
    Some(
        i128::from(whole) * i128::from(unit)
            + (numerator as f64 * (unit as f64 / denominator)) as i128,
    )
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < 0 {
            f.write_str("-")?;
        }
        let (hours, minutes) = ((self.0 / HOUR).abs(), (self.0 % HOUR / MINUTE).abs());
        if hours > 0 {
            write!(f, "{hours}h")?;
        }
        if hours > 0 || minutes > 0 {
            write!(f, "{minutes}m")?;
        }
        let (unit, symbol) = match self.0.saturating_abs() {
            1..MICROSECOND => (1, "ns"),
            MICROSECOND..MILLISECOND => (MICROSECOND, "\u{b5}s"),
            MILLISECOND..SECOND => (MILLISECOND, "ms"),
            _ => (SECOND, "s"),
        };
        let rest = (self.0 % MINUTE).abs();
        let fraction = format!(".{:01$}", rest % unit, unit.ilog10() as usize);
        write!(
            f,
            "{}{}{symbol}",
            rest / unit,
            fraction.trim_end_matches('0').trim_end_matches('.')
        )
    }
}
