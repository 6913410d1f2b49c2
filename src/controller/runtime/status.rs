//! Writing status, and editing the metadata and spec of our own objects.

use std::time::Duration;

use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde_json::json;

use super::conditions::{Conditions, Halt};
use super::events::Recorder;
use super::queue::Requeue;
use crate::api::{Condition, ConditionType};
use crate::cluster::{Connection, Path, merge_patch};
use crate::event::Event;
use crate::management::Context;
use crate::problem::{Next, Problem};
use crate::reason::Reason;

/// How often a paused object is checked. Watches report most unpauses, but not those that depend on
/// time.
const PAUSE_CHECK: Duration = Duration::from_mins(1);

/// A kind whose status the operator writes.
pub trait Reported: Resource<DynamicType = ()> + Serialize + Sized {
    type Status: Clone + Default + Serialize;
    /// The message of the event for becoming ready.
    const READY: &str;

    fn status(&self) -> Option<&Self::Status>;
    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition>;
    fn set_ready(_status: &mut Self::Status, _ready: bool) {}

    fn path(&self) -> Path {
        Path::of::<Self>(self.namespace_name(), &self.name_any())
    }

    /// The name of its namespace.
    fn namespace_name(&self) -> &str {
        self.meta().namespace.as_deref().unwrap_or_default()
    }
}

/// What a reconcile has found out about its object so far.
pub struct Report<K: Reported> {
    pub status: K::Status,
    pub conditions: Conditions,
    /// Events for what no condition reports.
    pub events: Vec<Event>,
}

/// Writes the status of one object.
pub struct StatusWriter<'a> {
    pub connection: &'a Connection,
    pub recorder: &'a Recorder,
}

impl StatusWriter<'_> {
    async fn write<K: Reported>(&self, object: &K, status: &K::Status) -> Result<(), Problem> {
        let before = json!(object.status());
        let Some(changes) = merge_patch(&before, &json!(status)) else {
            return Ok(());
        };

        let patch = json!({"metadata": {"uid": object.uid()}, "status": changes});
        let written = self.connection.patch_status(&object.path(), &patch).await;
        written.context("writing the status")
    }
}

impl<K: Reported> Report<K> {
    pub fn begin(object: &K) -> Self {
        let mut status = object.status().cloned().unwrap_or_default();
        let previous = std::mem::take(K::conditions(&mut status));
        Self {
            status,
            conditions: Conditions::new(object.meta().generation, previous),
            events: Vec::new(),
        }
    }

    /// Writes the status if it has changed, records events for the changes, and returns when to
    /// requeue.
    pub async fn finish(
        self,
        writer: StatusWriter<'_>,
        object: &K,
        result: Result<Requeue, Problem>,
        period: Duration,
    ) -> Result<Requeue, Problem> {
        let Self {
            mut status,
            conditions,
            events,
        } = self;
        writer.recorder.publish(object, events).await;
        let problem = result.as_ref().err();
        if problem.is_some_and(|problem| problem.next == Next::Reread) {
            return result;
        }
        let after = conditions.conclude(problem);
        let before = object
            .status()
            .cloned()
            .map(|mut old| std::mem::take(K::conditions(&mut old)));
        let events = news(&before.unwrap_or_default(), &after, K::READY);
        *K::conditions(&mut status) = after;
        K::set_ready(&mut status, problem.is_none());

        writer.write(object, &status).await?;
        writer.recorder.publish(object, events).await;
        Ok(result.unwrap_or_else(|problem| Requeue::after_problem(&problem, period)))
    }

    /// Reports that the object is suspended or paused. The rest of the status is unchanged.
    pub async fn halt(
        mut self,
        writer: StatusWriter<'_>,
        object: &K,
        halt: &Halt,
    ) -> Result<Requeue, Problem> {
        *K::conditions(&mut self.status) = self.conditions.halt(halt);
        writer.write(object, &self.status).await?;
        Ok(match halt {
            Halt::Suspended => Requeue::Never,
            Halt::Paused(_) => Requeue::After(PAUSE_CHECK),
        })
    }
}

/// An event for becoming ready, and one for each cause that the old conditions did not give.
fn news(before: &[Condition], after: &[Condition], ready: &str) -> Vec<Event> {
    let is_ready = |conditions| {
        ConditionType::Ready
            .find(conditions)
            .is_some_and(Condition::is_true)
    };
    let mut events = Vec::new();
    if is_ready(after) && !is_ready(before) {
        events.push(Event::normal(Reason::Ready, ready));
    }
    for (index, condition) in after.iter().enumerate() {
        let (Some(reason), Some(message)) = (&condition.reason, &condition.message) else {
            continue;
        };
        let is_same = |other: &Condition| {
            other.reason == condition.reason && other.message == condition.message
        };
        // A wait that turns into a fault is news, even with the same message.
        let was_told = |old: &Condition| {
            (is_same(old) && (is_waiting(condition) || !is_waiting(old)))
                || is_still_unhealthy(old, condition)
        };
        if !before.iter().any(was_told) && !after[..index].iter().any(is_same) {
            let event = if is_waiting(condition) {
                Event::normal
            } else {
                Event::warning
            };
            events.push(event(Reason::parse(reason), message));
        }
    }
    events
}

fn is_waiting(condition: &Condition) -> bool {
    condition.severity.as_deref() == Some("Info") || condition.status == "Unknown"
}

/// The message of `Healthy` changes with each pod, so it gives one warning until it recovers or fails for good.
fn is_still_unhealthy(old: &Condition, new: &Condition) -> bool {
    let is_unhealthy =
        |it: &Condition| it.type_ == ConditionType::Healthy.as_str() && it.is_fault();
    is_unhealthy(old)
        && is_unhealthy(new)
        && old.reason == new.reason
        && (old.is_error() || !new.is_error())
}

/// Changes an object's metadata or spec on the server, unless someone else has changed it since it was read.
pub async fn edit<K: Reported>(
    connection: &Connection,
    object: &mut K,
    change: impl FnOnce(&mut K),
) -> Result<(), Problem> {
    let before = json!(object);
    change(object);
    let Some(mut patch) = merge_patch(&before, &json!(object)) else {
        return Ok(());
    };
    patch["metadata"]["resourceVersion"] = object.resource_version().into();
    let patched = connection.patch(&object.path(), &patch).await;
    let patched = patched.context(format!("updating {} {}", K::kind(&()), object.name_any()))?;
    let metadata = object.meta_mut();
    (metadata.resource_version, metadata.generation) =
        (patched.resource_version, patched.generation);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_gives_one_event_however_many_conditions_carry_it() {
        let conclude = |before: &[Condition], problem: Option<&Problem>| {
            let mut conditions = Conditions::new(Some(1), before.to_vec());
            conditions.set(ConditionType::HelmChartApplied, problem);
            conditions.conclude(problem)
        };
        let problem = Problem::stall(Reason::InUse, "why");
        let stalled = conclude(&[], Some(&problem));
        assert_eq!(
            news(&[], &stalled, ""),
            [Event::warning(Reason::InUse, "why")]
        );
        assert_eq!(news(&stalled, &conclude(&stalled, Some(&problem)), ""), []);
        assert_eq!(
            news(&stalled, &conclude(&stalled, None), "ok"),
            [Event::normal(Reason::Ready, "ok")]
        );
    }

    #[test]
    fn a_cluster_that_turns_unhealthy_gives_one_warning() {
        let (mut before, mut told) = (Vec::new(), Vec::new());
        for problem in [
            Some(Problem::wait(Reason::Unhealthy, "starting")),
            Some(Problem::retry(Reason::Unhealthy, "starting")),
            Some(Problem::retry(Reason::Unhealthy, "1 of 3")),
            Some(Problem::stall(Reason::Unhealthy, "failed")),
            Some(Problem::stall(Reason::Unhealthy, "failed, 2 of 3")),
            None,
            Some(Problem::retry(Reason::Unhealthy, "again")),
        ] {
            let mut conditions = Conditions::new(Some(1), before.clone());
            conditions.set(ConditionType::Healthy, problem.as_ref());
            let after = conditions.conclude(None);
            let warnings = news(&before, &after, "").into_iter();
            told.extend(warnings.filter(|it| it.is_warning).map(|it| it.message));
            before = after;
        }
        assert_eq!(told, ["starting", "failed", "again"]);
    }
}
