//! Tells pods that are starting from a cluster that has turned unhealthy.
//!
//! An object's own status cannot: a Deployment with no ready pod looks the same in both cases.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::Condition;
use crate::reason::Reason;

/// How long pods may take to start once everything is applied. A new cluster's wait for its workers.
const STARTING_TIME: Duration = Duration::from_mins(30);

/// What is known of a cluster whose worst object is progressing.
#[derive(Clone, Copy)]
pub struct Progressing<'a> {
    /// The condition `Healthy`, as the reconcile has found it.
    pub before: Option<&'a Condition>,
    /// Whether an update or a write explains why pods start.
    pub is_changing: bool,
    /// Whether Cluster API is replacing its machines.
    pub is_rolling: bool,
    /// When the revision was applied whole, or else when that began.
    pub applied_at: Option<Timestamp>,
}

impl Progressing<'_> {
    /// For how much longer that counts as starting. None if the cluster counts as unhealthy.
    pub fn starting_time_left(self, now: Timestamp) -> Option<Duration> {
        let is_unhealthy = |it: &Condition| {
            it.is_fault() && it.reason.as_deref() == Some(Reason::Unhealthy.as_str())
        };
        match self.before {
            // A pod in a crash loop is progressing between its crashes.
            Some(before) if is_unhealthy(before) => None,
            _ if self.is_changing => Some(STARTING_TIME),
            Some(before) if before.is_true() => self.is_rolling.then_some(STARTING_TIME),
            before => {
                // The time of an outage says nothing about the pods.
                let before = before.filter(|it| it.status == "False" && !it.is_fault());
                let since = (before.map(|it| it.last_transition_time.0)).max(self.applied_at);
                let age = now.duration_since(since.unwrap_or(now));
                STARTING_TIME.checked_sub(age.try_into().unwrap_or_default())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pods_count_as_starting_only_for_a_while_after_a_change() {
        let now: Timestamp = "2026-01-01T12:00:00Z".parse().unwrap();
        let ago = |minutes| now - Duration::from_mins(minutes);
        // The condition and its age, whether something changes, the revision's age, and the minutes left.
        for (before, age, is_changing, applied, expected) in [
            ("True", 1, false, 1, None),
            ("True", 99, true, 99, Some(30)),
            ("False Info Unhealthy", 10, false, 10, Some(20)),
            ("False Info Unhealthy", 31, false, 31, None),
            ("False Info Unhealthy", 10, false, 99, Some(20)),
            ("False Info NotInstalled", 99, false, 5, Some(25)),
            ("False Warning Unhealthy", 1, true, 1, None),
            ("False Warning ClusterUnreachable", 1, false, 99, None),
            ("Unknown - NotChecked", 1, false, 99, None),
            ("True - rolling", 99, false, 99, Some(30)),
            // It may have been unhealthy before the outage.
            ("Unknown - NotChecked rolling", 1, false, 99, None),
            ("False Info rolling", 31, false, 99, None),
            ("", 0, false, 10, Some(20)),
            ("", 0, false, 99, None),
        ] {
            let word = |index| before.split(' ').nth(index);
            let condition: Condition = serde_json::from_value(json!({
                "type": "Healthy", "status": word(0), "severity": word(1), "reason": word(2),
                "lastTransitionTime": ago(age),
            }))
            .unwrap();
            let progressing = Progressing {
                before: (!before.is_empty()).then_some(&condition),
                is_changing,
                is_rolling: before.ends_with("rolling"),
                applied_at: Some(ago(applied)),
            };
            let left = progressing.starting_time_left(now);
            assert_eq!(left, expected.map(Duration::from_mins), "{before} {age}");
        }
    }
}
