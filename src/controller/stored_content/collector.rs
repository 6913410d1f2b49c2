//! Garbage collection of stored content.
//!
//! An unused Secret is first marked. It is deleted only if it is still unused and unchanged after
//! the grace period. A new user removes the mark, which makes that deletion fail. Every shard
//! collects, from the same fresh reads.

use jiff::Timestamp;
use kube::ResourceExt;

use super::needs::{Holdings, Needs};
use crate::api::ClusterStackRelease;
use crate::controller::operator::Operator;
use crate::controller::runtime::edit;
use crate::key::Key;
use crate::management::Management;
use crate::management::content::{Index, Part};
use crate::problem::{Next, Problem};

/// Collects for ever, twice in each grace period.
pub async fn collect(operator: &Operator) {
    operator.synced().await;
    loop {
        tokio::time::sleep(operator.management.content.grace / 2).await;
        // Take the time first: content is only known to be unused as of the start of the reads.
        let began = Timestamp::now();
        match Box::pin(Needs::read(operator)).await {
            Ok(Needs(namespaces)) => {
                for (namespace, holdings) in &namespaces {
                    collect_in(operator, namespace, holdings, began).await;
                }
            }
            Err(problem) => {
                tracing::warn!(error = problem.message, "stored content is not collected")
            }
        }
    }
}

async fn collect_in(operator: &Operator, namespace: &str, holdings: &Holdings, began: Timestamp) {
    if let Some(why) = &holdings.doubt {
        return tracing::info!(namespace, why, "keeping all stored content");
    }
    let report = |outcome: Result<(), Problem>| match outcome {
        Err(problem) if problem.next != Next::Reread => {
            tracing::warn!(
                namespace,
                error = problem.message,
                "stored content is not collected"
            );
        }
        _ => {}
    };
    for part in &holdings.parts {
        report(
            collect_part(
                &operator.management,
                part.clone(),
                holdings.needs(part),
                began,
            )
            .await,
        );
    }
    for (name, (version, index)) in &holdings.indexes {
        let release = operator.releases.get(&Key::new(namespace, name));
        let is_current = |it: &ClusterStackRelease| {
            it.resource_version() == *version && operator.settings.scope.covers(it.labels())
        };
        let mut kept = index.clone();
        kept.entries
            .retain(|id, it| !holdings.is_spent(id, it.address));
        if let Some(release) = release.filter(|it| kept != *index && is_current(it)) {
            report(replace_index(&operator.management, &release, &kept).await);
        }
    }
}

async fn collect_part(
    management: &Management,
    mut part: Part,
    is_needed: bool,
    began: Timestamp,
) -> Result<(), Problem> {
    match part.unused_since {
        _ if is_needed => part.claim(management).await,
        None => part.mark(management, Timestamp::now()).await,
        Some(since)
            if since < began
                && began.duration_since(since).unsigned_abs() >= management.content.grace =>
        {
            tracing::info!(secret = %part.key, "deleting stored content that nothing needs");
            part.delete(management).await
        }
        Some(_) => Ok(()),
    }
}

async fn replace_index(
    management: &Management,
    release: &ClusterStackRelease,
    index: &Index,
) -> Result<(), Problem> {
    edit(management, &mut release.clone(), |it| index.note_in(it)).await
}
