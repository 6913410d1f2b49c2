//! Checks the live objects for drift and health, waits for CEL conditions, and builds the
//! reconcile's summary and warnings.
//!
//! This file gets each object's state from a current watch, or else reads the object.

pub mod assess;
pub mod drift_policy;
pub mod observations;
pub mod pod_watch;
pub mod summary;
pub mod wait;
pub mod warnings;

use std::collections::BTreeMap;

use jiff::Timestamp;
use tokio::time::Instant;

use super::apply::writer::Writer;
use super::render::cache::Cache;
use super::request::Request;
use super::workload::{Workload, unreachable};
use crate::api::DriftMode;
use crate::cluster::{self, Coverage, Drift, Entry, Inventory, OnDrift, Watches};
use crate::digest::digest;
use crate::problem::Problem;
use crate::tailor::EffectiveSettings;

/// Observes the objects at the start of a reconcile. Returns whether this is a drift check, which
/// reads every object that is not watched.
pub async fn at_start(
    request: &Request<'_>,
    effective: &EffectiveSettings,
    writer: &mut Writer<'_>,
    cache: &mut Cache,
) -> Result<bool, Problem> {
    let is_off = writer.observations.policy.mode == DriftMode::Off;
    let occasion = digest(&(
        request.subject.requested_at,
        &request.subject.spec.drift,
        &effective.ignore,
    ));
    let last = cache.checked.as_ref().filter(|(_, last)| *last == occasion);
    let is_asked_for = last.is_none();
    if is_asked_for {
        // The cached comparisons may have used other ignore rules.
        writer.observations.compared.clear();
    }
    let is_recent =
        last.is_some_and(|(at, _)| at.elapsed() < request.services.settings.drift_interval);
    let is_due = !is_recent || !(request.subject.was_in_sync || is_off);
    if !is_recent {
        cache.checked = Some((Instant::now(), occasion));
    }
    if cache.settled_on.take() != Some(request.intent(effective)) || is_due {
        writer.workload.refresh().await?;
    }
    match &mut writer.workload.watches {
        Some(watches) if is_asked_for => watches.start_over(),
        Some(watches) if !is_recent => drop(watches.check_one().await.map_err(unreachable)?),
        _ => {}
    }
    look(writer, is_due && !is_off).await?;
    Ok(is_due)
}

/// Observes the objects. With `checks_drift` it covers all of them, and looks for pruned objects
/// that have come back.
async fn look(writer: &mut Writer<'_>, checks_drift: bool) -> Result<(), Problem> {
    let Workload {
        connection,
        discovery,
        watches,
        ..
    } = &mut writer.workload;
    let (state, policy) = (&mut writer.store.state, writer.observations.policy);
    let inventory = &state.inventory;
    let observe = async {
        let (mut seen, doubtful) = match watches {
            Some(watches) => {
                watches
                    .observe(discovery, &followed(inventory, policy.mode))
                    .await
            }
            None => (BTreeMap::new(), Vec::new()),
        };
        writer.log.noticed = watches.as_ref().and_then(Watches::take_first_change);
        let is_needed = |it: &&Entry| {
            checks_drift || it.id.has_health() || doubtful.binary_search(&it.id).is_ok()
        };
        let unseen = inventory.entries().filter(|it| !seen.contains_key(&it.id));
        let unseen: Vec<_> = unseen.filter(is_needed).collect();
        seen.extend(cluster::observe(connection, discovery, unseen.into_iter()).await?);
        Ok(seen)
    };
    let pruned: Vec<_> = (state
        .lately_pruned(Timestamp::now())
        .filter(|_| checks_drift))
    .collect();
    let returned = cluster::would_prune(connection, discovery, pruned.into_iter());
    let (seen, returned) = tokio::try_join!(observe, returned).map_err(unreachable)?;
    let returned = returned.into_iter().map(|(entry, _)| entry.clone());
    let returned: Vec<_> = returned.filter(|it| !policy.ignores(&it.id)).collect();
    writer.observations.seen = seen;
    (writer.observations.drifted)
        .extend(returned.iter().map(|it| (it.id.clone(), Drift::Returned)));
    if policy.on_drift() == OnDrift::Repair {
        state.inventory.announce(returned);
    }
    Ok(())
}

/// Reads the objects that have a health, unless they were seen already.
pub async fn health(writer: &mut Writer<'_>) -> Result<(), Problem> {
    let (
        Workload {
            connection,
            discovery,
            ..
        },
        seen,
    ) = (&writer.workload, &mut writer.observations.seen);
    let entries = writer.store.state.inventory.entries();
    let unseen = entries.filter(|it| it.id.has_health() && !seen.contains_key(&it.id));
    let unseen: Vec<_> = unseen.collect();
    let read = cluster::observe(connection, discovery, unseen.into_iter()).await;
    seen.extend(read.map_err(unreachable)?);
    Ok(())
}

/// Hands the objects over to the watches, if there are any. Returns how much the watches cover.
pub fn at_end(writer: &mut Writer<'_>) -> Option<Coverage> {
    let (
        Workload {
            discovery, watches, ..
        },
        observations,
    ) = (&mut writer.workload, &writer.observations);
    let entries = followed(&writer.store.state.inventory, observations.policy.mode);
    Some(watches.as_mut()?.finish(
        discovery,
        &entries,
        &observations.seen,
        &writer.log.outcomes,
    ))
}

/// The objects whose changes matter, in the order of their IDs.
fn followed(inventory: &Inventory, mode: DriftMode) -> Vec<&Entry> {
    let matters = |entry: &&Entry| mode != DriftMode::Off || entry.id.has_health();
    inventory.entries().filter(matters).collect()
}
