//! Writing turns to ClusterAddons, and counting them until the watch shows them.

use std::collections::BTreeMap;

use futures::StreamExt;
use serde_json::json;

use crate::addon::key_for;
use crate::api::{ClusterAddon, annotation};
use crate::cluster::{Connection, Path};
use crate::key::Key;
use crate::management::Context;
use crate::problem::Problem;
use crate::rollout::{Member, Turn};

/// The most for one reconcile, so that a failure among them is seen before more go out.
const BATCH: usize = 200;
const IN_FLIGHT: usize = 16;

/// By Cluster. A new process needs none of it, since it begins with a fresh list.
#[derive(Default)]
pub struct Orders(BTreeMap<Key, Order>);

struct Order {
    /// The ClusterAddon's version before. Any later one shows whether the order has arrived.
    version: String,
    /// Kept until the server has answered.
    turn: Option<Turn>,
}

impl Orders {
    /// Marks the members whose order the watch has not shown yet.
    pub fn mark(&mut self, members: &mut [Member]) {
        let mut open = std::mem::take(&mut self.0);
        for member in members {
            let is_unseen = |it: &Order| {
                member
                    .addon
                    .is_some_and(|addon| addon.resource_version == it.version)
            };
            if let Some(order) = open.remove(member.key).filter(is_unseen) {
                member.is_pending = true;
                self.0.insert(member.key.clone(), order);
            }
        }
    }

    /// Sends the new orders, and again those that got no answer.
    pub async fn send(
        &mut self,
        management: &Connection,
        members: &[Member<'_>],
        new: Vec<(usize, Turn)>,
    ) -> Result<(), Problem> {
        for (place, turn) in new.into_iter().take(BATCH) {
            let (member, turn) = (&members[place], Some(turn));
            if let Some(version) = member.addon.map(|it| it.resource_version.clone()) {
                self.0.insert(member.key.clone(), Order { version, turn });
            }
        }
        let writes = self.0.iter().filter_map(|(cluster, order)| {
            let annotations = json!({annotation::TURN: order.turn.as_ref()?.encode()});
            let patch =
                json!({"metadata": {"resourceVersion": order.version, "annotations": annotations}});
            let (cluster, addon) = (cluster.clone(), key_for(cluster));
            let path = Path::of::<ClusterAddon>(&addon.namespace, &addon.name);
            Some(async move { (cluster, management.patch(&path, &patch).await) })
        });
        let writes = futures::stream::iter(writes.collect::<Vec<_>>());
        let mut problems = Vec::new();
        for (cluster, written) in writes.buffer_unordered(IN_FLIGHT).collect::<Vec<_>>().await {
            match written {
                Err(error) if !error.is_conflict() => {
                    let what = format!("giving Cluster {cluster} its turn");
                    problems.extend(Err::<(), _>(error).context(what).err());
                }
                _ => drop(self.0.entry(cluster).and_modify(|it| it.turn = None)),
            }
        }
        Problem::combine(problems)
    }
}
