//! Whether Cluster API may go on with a Cluster's upgrade.
//!
//! The answer comes from fresh reads of what is stored, so that any process can give it at any time.

use serde_json::Value as Json;

use super::state::Milestone;
use super::{key_for, store};
use crate::api::{ClusterAddon, ClusterStackRelease, ConditionType};
use crate::cluster::Path;
use crate::controller::capi::ClusterView;
use crate::controller::problem::{Context, Problem};
use crate::controller::{Operator, capi};

/// The moments at which Cluster API asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holdup {
    /// The control plane is about to be upgraded.
    BeforeUpgrade,
    /// The cluster has been upgraded, and the next upgrade could begin.
    AfterUpgrade,
}

/// Why Cluster API must wait, if it must. A Cluster that is not ours is never held.
pub async fn holdup(
    operator: &Operator,
    cluster: &Json,
    moment: Holdup,
) -> Result<Option<String>, Problem> {
    let management = &operator.management;
    let cluster_key = capi::key_of(cluster);
    let view = ClusterView::of(cluster);
    let is_foreign = operator.settings.scope.filters_out(&view.labels);
    let Some(release) = view.release.filter(|_| !is_foreign) else {
        return Ok(None);
    };
    if !operator.settings.watches(&cluster_key.namespace)
        || !operator.settings.watches(&release.namespace)
    {
        return Ok(None);
    }
    let path = Path::of::<ClusterStackRelease>(&release.namespace, &release.name);
    if management
        .metadata(&path)
        .await
        .doing("reading the ClusterStackRelease")?
        .is_none()
    {
        return Ok(None);
    }

    let key = key_for(&cluster_key);
    let progress = store::read(management, &key)
        .await?
        .and_then(|(_, state)| state?.progress);
    let needed = match moment {
        Holdup::BeforeUpgrade => Milestone::Prepared,
        Holdup::AfterUpgrade => Milestone::Settled,
    };
    let progress = progress.filter(|progress| progress.release.replace('.', "-") == release.name);
    if progress
        .as_ref()
        .is_some_and(|progress| progress.reached >= needed)
    {
        return Ok(None);
    }

    let path = Path::of::<ClusterAddon>(&key.namespace, &key.name);
    let addon: Option<ClusterAddon> = management
        .get(&path)
        .await
        .doing("reading the ClusterAddon")?;
    let why = addon.and_then(|addon| {
        if addon.spec.suspend {
            return Some("it is suspended".to_owned());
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
