//! Whether Cluster API may go on with a Cluster's upgrade.
//!
//! The answer comes from fresh reads of what is stored, so that any process can give it at any time.

use serde_json::Value as Json;

use crate::addon::{Phase, key_for, read_state};
use crate::api::ConditionType;
use crate::capi::{self, ClusterView};
use crate::controller::pause;
use crate::controller::release::read_release_or_copy;
use crate::controller::scope::Scope;
use crate::management::Management;
use crate::problem::Problem;

/// The moments at which Cluster API asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpgradeGate {
    /// The control plane is about to be upgraded.
    BeforeUpgrade,
    /// The cluster has been upgraded, and the next upgrade could begin.
    AfterUpgrade,
}

/// Why Cluster API must wait, if it must. A Cluster that is not ours is never held.
pub async fn upgrade_blocker(
    management: &Management,
    scope: &Scope,
    cluster: &Json,
    moment: UpgradeGate,
) -> Result<Option<String>, Problem> {
    let cluster_key = capi::key_of(cluster);
    let view = ClusterView::of(cluster);
    let is_foreign = scope.filters_out(&view.labels);
    let Some(release) = view.release.filter(|_| !is_foreign) else {
        return Ok(None);
    };
    if !management.watches(&cluster_key.namespace) || !management.watches(&release.namespace) {
        return Ok(None);
    }
    if read_release_or_copy(management, &release).await?.is_none() {
        return Ok(None);
    }

    let key = key_for(&cluster_key);
    let progress = read_state(management, &key)
        .await?
        .and_then(|state| state.progress);
    let needed = match moment {
        UpgradeGate::BeforeUpgrade => Phase::Prepared,
        UpgradeGate::AfterUpgrade => Phase::Settled,
    };
    let progress = progress.filter(|progress| progress.release.replace('.', "-") == release.name);
    if progress
        .as_ref()
        .is_some_and(|progress| progress.reached >= needed)
    {
        return Ok(None);
    }

    let addon = management.read_addon(&key).await?;
    let why = addon.and_then(|addon| {
        if addon.spec.suspend {
            return Some("it is suspended".to_owned());
        }
        if let Some(paused) = pause::by_annotation(&addon) {
            return Some(paused.message);
        }
        ConditionType::Ready
            .find(&addon.status?.conditions)?
            .message
            .clone()
    });
    let why = why.unwrap_or_else(|| "its addons are being applied".to_owned());
    Ok(Some(format!(
        "ClusterAddon {} has not finished moving to {}: {why}",
        key.name, release.name
    )))
}
