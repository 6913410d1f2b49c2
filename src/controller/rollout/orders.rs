//! Writing a plan to the ClusterAddons, and remembering each write until the watch shows it.

use std::collections::BTreeMap;

use futures::StreamExt;
use serde_json::json;

use crate::addon::key_for;
use crate::api::ClusterAddon;
use crate::cluster::{Connection, Path};
use crate::key::Key;
use crate::management::Context;
use crate::problem::Problem;
use crate::rollout::{Member, Plan};

/// The most for one reconcile, so that a failure among them is seen before more go out.
const BATCH: usize = 200;
const IN_FLIGHT: usize = 16;

/// By Cluster. A new process needs none of it, since it begins with a fresh list.
#[derive(Default)]
pub struct Orders(BTreeMap<Key, Order>);

struct Order {
    /// The ClusterAddon's version before the write. Any later one shows whether the write has arrived.
    version: String,
    /// Kept until the server has answered.
    annotations: Option<BTreeMap<String, String>>,
    is_update: bool,
}

impl Orders {
    /// Marks the members whose update the watch has not shown yet.
    pub fn mark(&mut self, members: &mut [Member]) {
        let mut open = std::mem::take(&mut self.0);
        for member in members {
            let is_unseen = |it: &Order| {
                member
                    .addon
                    .is_some_and(|addon| addon.resource_version == it.version)
            };
            if let Some(order) = open.remove(member.key).filter(is_unseen) {
                member.is_pending = order.is_update;
                self.0.insert(member.key.clone(), order);
            }
        }
    }

    /// Sends the plan's updates and other annotations, and again those that got no answer.
    pub async fn send(
        &mut self,
        management: &Connection,
        members: &[Member<'_>],
        plan: &Plan,
    ) -> Result<(), Problem> {
        for (index, annotations, is_update) in plan.writes(members).take(BATCH) {
            let member = &members[index];
            let Some(addon) = member
                .addon
                .filter(|_| is_update || !self.0.contains_key(member.key))
            else {
                continue;
            };
            let order = Order {
                version: addon.resource_version.clone(),
                annotations: Some(annotations),
                is_update,
            };
            self.0.insert(member.key.clone(), order);
        }
        let writes = self.0.iter().filter_map(|(cluster, order)| {
            let patch = json!({"metadata": {"resourceVersion": order.version, "annotations": order.annotations.as_ref()?}});
            let (cluster, addon) = (cluster.clone(), key_for(cluster));
            let path = Path::of::<ClusterAddon>(&addon.namespace, &addon.name);
            Some(async move { (cluster, management.patch(&path, &patch).await) })
        });
        let writes = futures::stream::iter(writes.collect::<Vec<_>>());
        let mut problems = Vec::new();
        for (cluster, written) in writes.buffer_unordered(IN_FLIGHT).collect::<Vec<_>>().await {
            match written {
                Err(error) if !error.is_conflict() => {
                    let what = format!("annotating the ClusterAddon of Cluster {cluster}");
                    problems.extend(Err::<(), _>(error).context(what).err());
                }
                _ => drop(self.0.entry(cluster).and_modify(|it| it.annotations = None)),
            }
        }
        Problem::combine(problems)
    }
}
