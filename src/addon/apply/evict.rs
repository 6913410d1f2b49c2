//! Evicting a healthy pod, which only a rollout's update and its revert do.

use k8s_openapi::api::core::v1::Pod;

use super::writer::Writer;
use crate::addon::workload::unless_refused;
use crate::cluster::{Error, Path};
use crate::event::Event;
use crate::problem::Problem;
use crate::reason::Reason;

#[derive(PartialEq, Eq)]
pub enum Departure {
    Going,
    Gone,
    /// With the cause.
    Refused(String),
}

/// Evicts the pod unless it is gone or going.
pub async fn evict(
    (namespace, name, uid): (&str, &str, &str),
    purpose: &str,
    writer: &mut Writer<'_>,
) -> Result<Departure, Problem> {
    let (connection, pod) = (
        writer.workload.connection.clone(),
        format!("Pod {namespace}/{name}"),
    );
    let live = unless_refused(connection.metadata(&Path::of::<Pod>(namespace, name)).await)?;
    match live.map(|it| it.filter(|it| it.uid.as_deref() == Some(uid))) {
        Ok(None) => return Ok(Departure::Gone),
        Ok(Some(it)) if it.deletion_timestamp.is_some() => return Ok(Departure::Going),
        _ => {}
    }
    writer.prepare_write().await?;
    if let Err(refusal) = unless_refused(connection.evict(namespace, name, uid).await)? {
        return Ok(Departure::Refused(format!(
            "{pod} cannot be evicted: {}",
            cause(&refusal)
        )));
    }
    writer.log.is_active = true;
    let message = format!("evicted {pod}, {purpose}");
    (writer.log.events).push(Event::normal(Reason::PodEvicted, message));
    Ok(Departure::Going)
}

/// Only the details of a refusal name the disruption budget.
fn cause(refusal: &Error) -> String {
    let details = match refusal {
        Error::Refused(status) => status.details.as_ref(),
        _ => None,
    };
    let cause = details.and_then(|it| it.causes.first());
    cause.map_or_else(|| refusal.to_string(), |it| it.message.clone())
}
