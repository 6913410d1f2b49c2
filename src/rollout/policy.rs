//! A rollout's spec, once it is understood.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::window::Window;
use crate::addon::Metric;
use crate::api::{self, ClusterStackRolloutSpec};
use crate::duration;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{Version, Wait};

const DEFAULT_DEADLINE: Duration = Duration::from_hours(1);
const DEFAULT_STABLE_FOR: Duration = Duration::from_mins(2);
const DEFAULT_GRACE_PERIOD: Duration = Duration::from_mins(5);

#[derive(Clone, Debug)]
pub struct Policy {
    pub version: Option<Version>,
    pub waves: Vec<Wave>,
    pub deadline: Duration,
    pub stable_for: Duration,
    pub grace_period: Duration,
    pub replaces_pods: bool,
    pub max_failures: Amount,
}

#[derive(Clone, Debug)]
pub struct Wave {
    pub name: String,
    pub max_concurrent: Amount,
    pub soak: Duration,
    pub requires_approval: bool,
    pub window: Option<Window>,
    pub checks: Vec<Wait>,
    pub helm_tests: bool,
    pub metrics: Vec<Metric>,
}

/// A number of clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Count(usize),
    Percent(usize),
}

impl Amount {
    /// A share is rounded down.
    pub fn of(self, all: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => all * percent / 100,
        }
    }

    fn read(spec: Option<&IntOrString>, least: usize) -> Result<Self, String> {
        let amount = match spec {
            None => Some(Self::Count(least)),
            Some(IntOrString::Int(count)) => usize::try_from(*count).ok().map(Self::Count),
            Some(IntOrString::String(share)) => (share.strip_suffix('%'))
                .and_then(|it| it.parse().ok().filter(|percent| *percent <= 100))
                .map(Self::Percent),
        };
        (amount.filter(|it| it.of(100) >= least))
            .ok_or_else(|| format!("it must be a number from {least} on, or a share up to 100%"))
    }
}

impl Policy {
    /// Reads all but the expressions, which [`check_expressions`](Self::check_expressions) does.
    pub fn read(spec: &ClusterStackRolloutSpec) -> Result<Self, Problem> {
        Self::from_spec(spec).map_err(invalid)
    }

    fn from_spec(spec: &ClusterStackRolloutSpec) -> Result<Self, String> {
        if spec.waves.is_empty() {
            return Err("waves: there must be one at least".into());
        }
        let mut names = BTreeSet::new();
        let waves = spec.waves.iter().enumerate().map(|(index, wave)| {
            let read = if names.insert(&wave.name) {
                Wave::read(index, wave)
            } else {
                Err(format!("name: two waves are called {:?}", wave.name))
            };
            read.map_err(|why| format!("waves[{index}].{why}"))
        });
        let deadline = (spec.progress_deadline.as_ref())
            .map_or(Some(DEFAULT_DEADLINE), api::Interval::duration);
        Ok(Self {
            waves: waves.collect::<Result<_, _>>()?,
            version: (spec.version.as_deref().map(str::parse).transpose())
                .map_err(|why| format!("version: {why}"))?,
            deadline: deadline
                .ok_or("progressDeadline: it must be a duration from 1s on, such as 30m")?,
            stable_for: read_duration("stableFor", spec.stable_for.as_deref(), DEFAULT_STABLE_FOR)?,
            grace_period: read_duration(
                "gracePeriod",
                spec.grace_period.as_deref(),
                DEFAULT_GRACE_PERIOD,
            )?,
            replaces_pods: spec.replace_pods.unwrap_or(true),
            max_failures: Amount::read(spec.max_failures.as_ref(), 0)
                .map_err(|why| format!("maxFailures: {why}"))?,
        })
    }

    /// Finds a check or a metric that could never hold. It parses CEL, so it belongs off the async threads.
    pub fn check_expressions(&self) -> Result<(), Problem> {
        for (number, wave) in self.waves.iter().enumerate() {
            for (index, check) in wave.checks.iter().enumerate() {
                let place = format!("waves[{number}].checks[{index}]");
                let mut keys = BTreeSet::new();
                if let Some(twin) = check.objects.iter().find(|it| !keys.insert(&it.key)) {
                    return Err(invalid(format!(
                        "{place}.objects: two have the key {:?}",
                        twin.key
                    )));
                }
                (check.check()).map_err(|why| invalid(format!("{place}.conditions: {why}")))?;
            }
            (wave.metrics.iter().try_for_each(Metric::check)).map_err(invalid)?;
        }
        Ok(())
    }

    pub fn wave(&self, name: &str) -> Option<&Wave> {
        self.waves.iter().find(|wave| wave.name == name)
    }
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
fn invalid(why: String) -> Problem {
    Problem::stall(Reason::InvalidSpec, format!("spec.{why}"))
}

fn read_duration(field: &str, text: Option<&str>, default: Duration) -> Result<Duration, String> {
    text.map_or(Ok(default), |text| {
        duration::parse(text)
            .ok_or_else(|| format!("{field}: {text:?} is no duration, such as 30m"))
    })
}

impl Wave {
    /// Whether a cluster of this wave has to show more than any other.
    pub fn asks_for_proof(&self) -> bool {
        !self.soak.is_zero()
            || !self.checks.is_empty()
            || self.helm_tests
            || !self.metrics.is_empty()
    }

    fn read(number: usize, spec: &api::Wave) -> Result<Self, String> {
        (spec.selector.check()).map_err(|why| format!("selector: {why}"))?;
        let metrics = spec.metrics.iter().enumerate().map(|(index, it)| Metric {
            place: format!("waves[{number}].metrics[{index}]"),
            spec: it.clone(),
        });
        Ok(Self {
            name: spec.name.clone(),
            max_concurrent: Amount::read(spec.max_concurrent.as_ref(), 1)
                .map_err(|why| format!("maxConcurrent: {why}"))?,
            soak: read_duration("soak", spec.soak.as_deref(), Duration::ZERO)?,
            requires_approval: spec.require_approval,
            window: (spec.window.as_ref().map(Window::read).transpose())
                .map_err(|why| format!("window.{why}"))?,
            checks: spec.checks.clone(),
            helm_tests: spec.helm_tests,
            metrics: metrics.collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn read(second_wave: &Json) -> Result<Policy, Problem> {
        let mut wave = json!({"name": "b", "selector": {}});
        (wave.as_object_mut().unwrap()).extend(second_wave.as_object().unwrap().clone());
        let spec = json!({"stack": "s", "waves": [{"name": "a", "selector": {}}, wave]});
        let policy = Policy::read(&serde_json::from_value(spec).unwrap())?;
        policy.check_expressions().map(|()| policy)
    }

    #[test]
    fn what_is_not_understood_is_named_by_its_field() {
        for (wave, field) in [
            (json!({"name": "a"}), "name"),
            (
                json!({"selector": {"matchLabels": {"a b": ""}}}),
                "selector",
            ),
            (json!({"maxConcurrent": 0}), "maxConcurrent"),
            (json!({"maxConcurrent": "0%"}), "maxConcurrent"),
            (json!({"maxConcurrent": "101%"}), "maxConcurrent"),
            (json!({"maxConcurrent": "2"}), "maxConcurrent"),
            (json!({"soak": "2d"}), "soak"),
            (json!({"soak": "-1m"}), "soak"),
            (
                json!({"window": {"start": "1:00", "duration": "1h", "timeZone": "CEST"}}),
                "window.timeZone",
            ),
            (
                json!({"checks": [{"conditions": "dns.ready"}]}),
                "checks[0].conditions",
            ),
            (
                json!({"metrics": [{"name": "a", "service": {"namespace": "a", "name": "a", "port": 1}, "query": "(", "condition": "true"}]}),
                "metrics[0].query",
            ),
        ] {
            let message = read(&wave).unwrap_err().message;
            assert!(
                message.starts_with(&format!("spec.waves[1].{field}: ")),
                "{message}"
            );
        }
    }

    #[test]
    fn the_defaults_are_the_careful_ones_and_a_share_is_rounded_down() {
        let policy = read(&json!({"maxConcurrent": "25%", "soak": "0s"})).unwrap();
        let limits = policy.waves.iter().map(|it| it.max_concurrent.of(11));
        assert_eq!(limits.collect::<Vec<_>>(), [1, 2]);
        assert_eq!(policy.max_failures.of(11), 0);
    }
}
