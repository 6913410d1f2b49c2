//! Durations as flags and resources write them.
//!
//! Helm's template functions have their own parser, since they must refuse exactly what Go does.

use std::time::Duration;

use jiff::SignedDuration;

/// Reads Go's notation, as in `0`, `1.5h` or `1h30m`, and also `5 minutes` or `PT5M`. None if it is negative.
pub fn parse(text: &str) -> Option<Duration> {
    if let Ok(signed) = text.parse::<SignedDuration>() {
        return signed.try_into().ok();
    }
    // Unlike jiff, Go takes a bare 0, units in any order, and a fraction in any term.
    let go: kube::core::Duration = text.parse().ok()?;
    let has_number = text.contains(|c: char| c.is_ascii_digit());
    (has_number && !go.is_negative()).then(|| go.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_notations_are_read() {
        for (text, millis) in [
            ("0", 0),
            ("250ms", 250),
            ("1.5s", 1_500),
            ("1h30m0s", 5_400_000),
            ("1.5h30m", 7_200_000),
            ("1s1m1s", 62_000),
            ("1h 30m", 5_400_000),
            ("5 minutes", 300_000),
            ("PT5M", 300_000),
        ] {
            assert_eq!(parse(text), Some(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "+", "30", "-1s", "-1s1m", "2d", "soon"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
