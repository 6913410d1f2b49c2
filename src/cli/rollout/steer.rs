//! `rollout approve`, `retry`, `suspend` and `resume`.

use jiff::Timestamp;
use serde_json::json;

use super::subject::{Subject, path, read};
use crate::api::{WavePhase, annotation};
use crate::cli::{Failure, output};
use crate::text::enumerate;

pub async fn approve(subject: &Subject, wave: Option<&str>) -> Result<(), Failure> {
    let (management, key) = subject.connect().await?;
    let rollout = read(&management, &key).await?;
    let status = rollout.status.unwrap_or_default();
    let target = (status.target).ok_or_else(|| format!("{key} has no target to approve yet"))?;
    let gated = || (rollout.spec.waves.iter().filter(|it| it.require_approval)).map(|it| &*it.name);
    let waiting = (status.waves.iter()).find(|it| it.phase == WavePhase::AwaitingApproval);
    let wave = wave.or(waiting.map(|it| &*it.name));
    let Some(wave) = wave.filter(|name| gated().any(|it| it == *name)) else {
        let fault = wave.map_or("no wave waits for an approval now".into(), |it| {
            format!("no wave {it} needs an approval")
        });
        return Err(match enumerate(gated(), ", ") {
            none if none.is_empty() => format!("no wave of {key} has requireApproval"),
            names => format!("{fault}; name one of: {names}"),
        }
        .into());
    };
    let name = format!("{}{wave}", annotation::APPROVE);
    // A removal of charts that came after the last approval needs a new value.
    let is_repeated = (rollout.metadata.annotations.unwrap_or_default().get(&name))
        .is_some_and(|it| it.starts_with(&target.revision));
    let suffix = is_repeated.then(|| format!("/{}", Timestamp::now()));
    let annotations = json!({name: format!("{}{}", target.revision, suffix.unwrap_or_default())});
    (management.patch(
        &path(&key),
        &json!({"metadata": {"annotations": annotations}}),
    ))
    .await?;
    output::print(format_args!(
        "wave {wave} of {key} is approved for {} at revision {}\n",
        target.release, target.revision
    ))
}

pub async fn retry(subject: &Subject) -> Result<(), Failure> {
    let (management, key) = subject.connect().await?;
    read(&management, &key).await?;
    let annotations = json!({annotation::RETRY: Timestamp::now()});
    (management.patch(
        &path(&key),
        &json!({"metadata": {"annotations": annotations}}),
    ))
    .await?;
    output::print(format_args!("{key} tries its failed clusters again\n"))
}

pub async fn suspend(subject: &Subject, is_suspended: bool) -> Result<(), Failure> {
    let (management, key) = subject.connect().await?;
    read(&management, &key).await?;
    let patch = json!({"spec": {"suspend": is_suspended.then_some(true)}});
    management.patch(&path(&key), &patch).await?;
    let state = if is_suspended { "suspended" } else { "resumed" };
    output::print(format_args!("{key} is {state}\n"))
}
