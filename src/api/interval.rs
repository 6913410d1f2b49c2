//! Durations as Kubernetes resources write them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::duration;

/// A duration of at least a second, such as `30s`, `10m` or `1h30m`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "duration(self) >= duration('1s')", "message": "must be at least 1s"}]))]
pub struct Interval(
    #[schemars(length(max = 32), pattern(r"^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$"))] String,
);

impl Interval {
    /// The duration, unless the text is one that the CRD would have refused.
    pub fn duration(&self) -> Option<Duration> {
        duration::parse(&self.0).filter(|length| length.as_secs() >= 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_go_durations_of_a_second_or_more() {
        let seconds = |text: &str| {
            Interval(text.into())
                .duration()
                .map(|length| length.as_secs())
        };
        assert_eq!(seconds("1h30m"), Some(5400));
        assert_eq!(seconds("1.5m"), Some(90));
        for refused in ["500ms", "-5m", "soon", ""] {
            assert_eq!(seconds(refused), None, "{refused}");
        }
    }
}
