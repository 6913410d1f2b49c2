//! Recording Kubernetes events.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Resource;
use kube::runtime::events::{Event as KubeEvent, EventType, Recorder as KubeRecorder};
use serde_json::json;

use crate::cluster::{Connection, FIELD_MANAGER, Path};
use crate::digest::digest;
use crate::event::Event;
use crate::key::MAX_NAME_LENGTH;
use crate::text::shorten;

/// The API server's bound on an event's message.
const MAX_NOTE_BYTES: usize = 1024;
/// The recorder names an event as its object, with a dot and 16 digits added.
const MAX_RECORDED_NAME: usize = MAX_NAME_LENGTH - 17;

pub struct Recorder {
    recorder: KubeRecorder,
    connection: Connection,
}

impl Recorder {
    pub fn new(connection: Connection) -> Self {
        Self {
            recorder: KubeRecorder::new(connection.client(), FIELD_MANAGER.into()),
            connection,
        }
    }

    /// Logs the events and records them on the object. A failure to record one is not an error.
    pub async fn publish(&self, about: &impl Resource<DynamicType = ()>, events: Vec<Event>) {
        self.publish_about(&about.object_ref(&()), events).await;
    }

    /// Like [`Self::publish`], for an object of any kind. Returns whether all were recorded.
    pub async fn publish_about(&self, about: &ObjectReference, events: Vec<Event>) -> bool {
        let mut are_recorded = true;
        for Event {
            is_warning,
            reason,
            message,
        } in events
        {
            let note = shorten(&message, MAX_NOTE_BYTES);
            let type_ = if is_warning {
                tracing::warn!(%reason, "{note}");
                EventType::Warning
            } else {
                tracing::info!(%reason, "{note}");
                EventType::Normal
            };
            let event = KubeEvent {
                type_,
                reason: reason.to_string(),
                // The recorder folds events of one reason and action into a series that keeps the first note.
                action: format!("Reconcile-{}", &digest(&note)[..6]),
                note: Some(note),
                secondary: None,
            };
            let recorded = tokio::time::timeout(Duration::from_secs(5), self.record(about, event));
            if let Err(error) = recorded.await.unwrap_or_else(|late| Err(late.to_string())) {
                tracing::debug!(%error, "an event was not recorded");
                are_recorded = false;
            }
        }
        are_recorded
    }

    async fn record(&self, about: &ObjectReference, event: KubeEvent) -> Result<(), String> {
        let name = about.name.as_deref().unwrap_or_default();
        if name.len() <= MAX_RECORDED_NAME {
            let publish = async { Ok(self.recorder.publish(&event, about).await?) };
            let published = self.connection.guard_write(publish).await;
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
        let created = self.connection.create(&events, &event).await;
        created.map(drop).map_err(|error| error.to_string())
    }
}
