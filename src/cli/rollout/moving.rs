//! The clusters that a rollout is moving: each one's step, its machines and what it waits for.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value as Json;

use crate::addon;
use crate::api::{ClusterAddon, ClusterStackRolloutStatus, ConditionType};
use crate::capi::status::machine_counts;
use crate::cli::{Failure, output};
use crate::key::Key;
use crate::management::Management;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::rollout::{ClusterUpdate, StoredUpdate, UpdatePhase};
use crate::text::shorten;

const IN_FLIGHT: usize = 8;

/// A table, or nothing if no cluster moves.
pub async fn describe(
    management: &Management,
    status: &ClusterStackRolloutStatus,
) -> Result<String, Failure> {
    let keys = (status.moving.iter().filter_map(|it| it.split_once('/')))
        .map(|(namespace, name)| Key::new(namespace, name));
    let rows = stream::iter(keys)
        .map(|it| row(management, it))
        .buffered(IN_FLIGHT);
    let rows: Vec<_> = rows.try_collect().await?;
    let rows: Vec<_> = rows.into_iter().flatten().collect();
    if rows.is_empty() {
        return Ok(String::new());
    }
    let table = output::table(
        ["CLUSTER", "STEP", "MACHINES", "WAITS FOR"],
        rows.into_iter(),
    );
    let all = status
        .waves
        .iter()
        .map(|it| (it.moving + it.soaking) as usize)
        .sum::<usize>();
    Ok(match all.saturating_sub(status.moving.len()) {
        0 => table,
        more => format!("{table}and {more} more\n"),
    })
}

/// None if the update has ended meanwhile.
async fn row(management: &Management, key: Key) -> Result<Option<[String; 4]>, Problem> {
    let addon = addon::key_for(&key);
    let addon = management.read_addon(&addon);
    let (cluster, addon) = tokio::try_join!(management.read_cluster(&key, None), addon)?;
    Ok(cluster.zip(addon).and_then(|(cluster, addon)| {
        let update = StoredUpdate::read(&addon.metadata).ok()??.unverified;
        (!update.has_ended()).then(|| {
            let awaited = shorten(&awaited(&addon, &update), 200);
            [
                key.to_string(),
                update.step_name(),
                machines(&cluster),
                awaited,
            ]
        })
    }))
}

fn machines(cluster: &Json) -> String {
    machine_counts(cluster).map_or_else(
        || "not reported".into(),
        |it| {
            format!(
                "{}/{} up to date, {} of {} available",
                it.up_to_date, it.desired, it.available, it.present
            )
        },
    )
}

fn awaited(addon: &ClusterAddon, update: &ClusterUpdate) -> String {
    let status = addon.status.as_ref();
    let unmet = [ConditionType::Ready, ConditionType::Healthy]
        .into_iter()
        .filter_map(|it| it.find(&status?.conditions));
    // These two only say that an update is under way.
    let is_telling = |reason: &str| {
        ![Reason::WaitingForRollout, Reason::NotInstalled].contains(&Reason::parse(reason))
    };
    let mut told = unmet.filter(|it| it.reason.as_deref().is_some_and(is_telling));
    let lack = status.and_then(|it| {
        it.warnings
            .iter()
            .find_map(|it| it.strip_prefix(addon::LACKS_PROOF))
    });
    let usual = match update.phase() {
        Some(UpdatePhase::Preflight) => return "its dry runs".into(),
        Some(UpdatePhase::Addons | UpdatePhase::Finish) => "its pods to stay stable",
        Some(UpdatePhase::Cluster) => "the rollout to allow the write of its Cluster",
        Some(UpdatePhase::Soak) => "the end of its soak",
        None => "its earlier revision to be healthy",
    };
    (told
        .find_map(|it| it.message.as_deref())
        .or(lack)
        .unwrap_or(usual))
    .into()
}
