//! Writing status and events.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::runtime::events::{Event, EventType};
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde_json::json;

use super::Operator;
use super::conditions::{Conditions, shorten};
use super::problem::{Context, Next, Problem};
use super::queue::Requeue;
use crate::api::{
    ClusterAddon, ClusterAddonStatus, ClusterStack, ClusterStackRelease, ClusterStackReleaseStatus,
    ClusterStackStatus, Condition, ConditionType, ResourceStatus,
};
use crate::cluster::{FIELD_MANAGER, ObjectId, Path, merge_patch};

/// The API server's bound on an event's message.
const MAX_NOTE_BYTES: usize = 1024;
/// The recorder names an event as its object, with a dot and 16 digits added.
const MAX_RECORDED_NAME: usize = super::capi::MAX_NAME_LENGTH - 17;
/// Keeps the status of a huge chart far below what the server stores.
pub const MAX_RESOURCES: usize = 500;

/// A kind whose status the operator writes.
pub trait Reported: Resource<DynamicType = ()> + Serialize + Sized {
    type Status: Clone + Default + Serialize;
    /// The message of the event for becoming ready.
    const READY: &str;

    fn status(&self) -> Option<&Self::Status>;
    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition>;
    fn set_ready(_status: &mut Self::Status, _ready: bool) {}

    fn path(&self) -> Path {
        Path::of::<Self>(self.home(), &self.name_any())
    }

    /// Its namespace.
    fn home(&self) -> &str {
        self.meta().namespace.as_deref().unwrap_or_default()
    }
}

/// What a pass has found out about its object so far.
pub struct Report<K: Reported> {
    pub status: K::Status,
    pub conditions: Conditions,
}

impl<K: Reported> Report<K> {
    pub fn begin(object: &K) -> Self {
        let mut status = object.status().cloned().unwrap_or_default();
        let previous = std::mem::take(K::conditions(&mut status));
        Self {
            status,
            conditions: Conditions::new(object.meta().generation, previous),
        }
    }

    /// Writes the status if it has changed, with events for its news, and says when to look again.
    pub async fn finish(
        self,
        operator: &Operator,
        object: &K,
        result: Result<Requeue, Problem>,
        period: Duration,
    ) -> Result<Requeue, Problem> {
        let Self {
            mut status,
            conditions,
        } = self;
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

        write_status(operator, object, &status).await?;
        for (type_, reason, message) in events {
            publish(operator, &object.object_ref(&()), type_, &reason, &message).await;
        }
        Ok(result.unwrap_or_else(|problem| problem.requeue(period)))
    }

    /// Says that `spec.suspend` is obeyed. The rest of the status stays that of the last pass.
    pub async fn suspend(mut self, operator: &Operator, object: &K) -> Result<Requeue, Problem> {
        *K::conditions(&mut self.status) = self.conditions.suspend();
        write_status(operator, object, &self.status).await?;
        Ok(Requeue::Never)
    }
}

async fn write_status<K: Reported>(
    operator: &Operator,
    object: &K,
    status: &K::Status,
) -> Result<(), Problem> {
    let Some(changes) = merge_patch(&json!(object.status()), &json!(status)) else {
        return Ok(());
    };
    let patch = json!({"metadata": {"uid": object.uid()}, "status": changes});
    let path = object.path().join("status");
    let patched = operator.management.patch(&path, &patch).await;
    patched.map(drop).doing("writing the status")
}

/// An event for becoming ready, and one for each cause that the old conditions did not give.
fn news(
    before: &[Condition],
    after: &[Condition],
    ready: &str,
) -> Vec<(EventType, String, String)> {
    let is_ready = |conditions| {
        ConditionType::Ready
            .find(conditions)
            .is_some_and(Condition::is_true)
    };
    let mut events = Vec::new();
    if is_ready(after) && !is_ready(before) {
        events.push((EventType::Normal, "Ready".to_owned(), ready.to_owned()));
    }
    for (index, condition) in after.iter().enumerate() {
        let (Some(reason), Some(message)) = (&condition.reason, &condition.message) else {
            continue;
        };
        let mut earlier = before.iter().chain(&after[..index]);
        if !earlier
            .any(|other| other.reason == condition.reason && other.message == condition.message)
        {
            let is_waiting =
                condition.severity.as_deref() == Some("Info") || condition.status == "Unknown";
            let type_ = if is_waiting {
                EventType::Normal
            } else {
                EventType::Warning
            };
            events.push((type_, reason.clone(), message.clone()));
        }
    }
    events
}

/// Records a warning that no condition carries.
pub async fn warn(operator: &Operator, about: &impl Reported, reason: &str, message: &str) {
    publish(
        operator,
        &about.object_ref(&()),
        EventType::Warning,
        reason,
        message,
    )
    .await;
}

/// Records something that was done as it should be.
pub async fn inform(operator: &Operator, about: &impl Reported, reason: &str, message: &str) {
    publish(
        operator,
        &about.object_ref(&()),
        EventType::Normal,
        reason,
        message,
    )
    .await;
}

/// Logs an event and records it on the object. An event that is lost fails nothing.
async fn publish(
    operator: &Operator,
    about: &ObjectReference,
    type_: EventType,
    reason: &str,
    message: &str,
) {
    let note = shorten(message, MAX_NOTE_BYTES);
    match type_ {
        EventType::Normal => tracing::info!(reason, "{note}"),
        EventType::Warning => tracing::warn!(reason, "{note}"),
    }
    // The recorder folds events of one reason and action into a series that keeps the first note.
    let action = format!("Reconcile-{}", &crate::cluster::digest(&note)[..6]);
    let event = Event {
        type_,
        reason: reason.into(),
        note: Some(note),
        action,
        secondary: None,
    };
    let recorded =
        tokio::time::timeout(Duration::from_secs(5), record(operator, about, event)).await;
    if let Ok(Err(error)) = recorded {
        tracing::debug!(%error, "an event was not recorded");
    }
}

async fn record(operator: &Operator, about: &ObjectReference, event: Event) -> Result<(), String> {
    let name = about.name.as_deref().unwrap_or_default();
    if name.len() <= MAX_RECORDED_NAME {
        let published = operator.recorder.publish(&event, about).await;
        return published.map_err(|error| error.to_string());
    }
    let event = json!({
        "metadata": {"generateName": format!("{FIELD_MANAGER}-")},
        "eventTime": MicroTime(jiff::Timestamp::now()),
        "regarding": about,
        "reportingController": FIELD_MANAGER,
        "reportingInstance": FIELD_MANAGER,
        "type": format!("{:?}", event.type_),
        "reason": event.reason,
        "action": event.action,
        "note": event.note,
    });
    let events = Path::all::<events::v1::Event>(about.namespace.as_deref());
    let created = operator.management.create(&events, &event).await;
    created.map(drop).map_err(|error| error.to_string())
}

/// Changes an object's metadata or spec on the server, unless someone else has changed it since it was read.
pub async fn edit<K: Reported>(
    operator: &Operator,
    object: &mut K,
    change: impl FnOnce(&mut K),
) -> Result<(), Problem> {
    let before = json!(object);
    change(object);
    let Some(mut patch) = merge_patch(&before, &json!(object)) else {
        return Ok(());
    };
    patch["metadata"]["resourceVersion"] = object.resource_version().into();
    let patched = operator.management.patch(&object.path(), &patch).await;
    let patched = patched.doing(format!("updating {} {}", K::kind(&()), object.name_any()))?;
    let metadata = object.meta_mut();
    (metadata.resource_version, metadata.generation) =
        (patched.resource_version, patched.generation);
    Ok(())
}

/// The line of `status.resources` for one object.
pub fn resource(id: &ObjectId, version: &str, error: Option<&str>) -> ResourceStatus {
    ResourceStatus {
        group: Some(id.group.clone()).filter(|group| !group.is_empty()),
        version: Some(version.into()),
        kind: Some(id.kind.clone()),
        namespace: id.namespace.clone(),
        name: Some(id.name.clone()),
        status: Some(
            if error.is_some() {
                "not-synced"
            } else {
                "synced"
            }
            .into(),
        ),
        error: error.map(|error| shorten(error, MAX_NOTE_BYTES)),
    }
}

/// `status.resources`: the failed objects first, then the others by identity.
pub fn resources(lines: impl IntoIterator<Item = ResourceStatus>) -> Vec<ResourceStatus> {
    let identity = |line: &ResourceStatus| {
        [&line.group, &line.kind, &line.namespace, &line.name].map(Clone::clone)
    };
    let mut by_identity = std::collections::BTreeMap::new();
    for line in lines {
        let known: &mut ResourceStatus = by_identity.entry(identity(&line)).or_default();
        if known.error.is_none() {
            *known = line;
        }
    }
    let mut lines: Vec<_> = by_identity.into_values().collect();
    lines.sort_by_key(|line| line.error.is_none());
    lines.truncate(MAX_RESOURCES);
    lines
}

impl Reported for ClusterStack {
    type Status = ClusterStackStatus;
    const READY: &str = "every wanted release is ready";

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition> {
        &mut status.conditions
    }
}

impl Reported for ClusterStackRelease {
    type Status = ClusterStackReleaseStatus;
    const READY: &str = "the ClusterClass is applied";

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition> {
        &mut status.conditions
    }

    fn set_ready(status: &mut Self::Status, ready: bool) {
        status.ready = ready;
    }
}

impl Reported for ClusterAddon {
    type Status = ClusterAddonStatus;
    const READY: &str = "every addon is applied";

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition> {
        &mut status.conditions
    }

    fn set_ready(status: &mut Self::Status, ready: bool) {
        status.ready = ready;
    }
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
        let problem = Problem::stall("Bad", "why");
        let stalled = conclude(&[], Some(&problem));
        assert_eq!(
            news(&[], &stalled, ""),
            [(EventType::Warning, "Bad".into(), "why".into())]
        );
        assert_eq!(news(&stalled, &conclude(&stalled, Some(&problem)), ""), []);
        assert_eq!(
            news(&stalled, &conclude(&stalled, None), "ok"),
            [(EventType::Normal, "Ready".into(), "ok".into())]
        );
    }
}
