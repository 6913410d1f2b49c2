//! Gives each Cluster of one of our classes its addons, and keeps them right.
//!
//! A pass gathers its `inputs`, reaches the `workload` cluster and opens the `store`. The `plan`
//! then names one task after another, and `work` does them.

mod generated;
mod hooks;
mod inherited;
mod inputs;
mod lifecycle;
mod memory;
mod name;
mod object;
mod plan;
mod preview;
mod render;
mod source;
mod state;
mod store;
mod values;
mod work;
mod workload;

use std::sync::Arc;
use std::time::Duration;

pub use hooks::is_installed;
use kube::ResourceExt;
pub use lifecycle::{Holdup, holdup};
pub use name::key_for;
pub use preview::{Difference, Preview, preview};
use serde_json::Value as Json;

use self::inputs::Inputs;
use self::memory::Memory;
use self::plan::Plan;
use self::source::ReleaseSource;
use self::state::Milestone;
use self::store::Store;
use self::work::{Setting, Work};
use self::workload::Workload;
use super::capi::{self, ClusterView};
use super::interests::Party;
use super::problem::{Context, Problem};
use super::queue::{Controller, Key, Place, Requeue};
use super::report::{Report, edit};
use super::{Operator, no_effect};
use crate::api::{ClusterAddon, ConditionType, annotation};
use crate::cluster::Path;

#[derive(Default)]
pub struct Addons {
    memory: Memory,
}

impl Controller for Addons {
    const KIND: &str = "ClusterAddon";
    type Shared = Operator;

    async fn pass(
        &mut self,
        operator: &Operator,
        key: &Key,
        place: &mut Place,
    ) -> Result<Requeue, Problem> {
        let party = Party::Addon(key.clone());
        operator.interests.forget(&party);
        let scope = &operator.settings.scope;
        let cluster_key = name::cluster_for(&operator.clusters, key);
        let mirrored = cluster_key
            .as_ref()
            .and_then(|it| operator.clusters.get(it));
        if mirrored.is_some_and(|cluster| !scope.covers(&cluster.labels)) {
            return Ok(Requeue::Never);
        }
        let path = Path::of::<ClusterAddon>(&key.namespace, &key.name);
        let addon: Option<ClusterAddon> = operator
            .management
            .get(&path)
            .await
            .doing("reading the ClusterAddon")?;
        let cluster = match cluster_key {
            Some(cluster) => capi::read_cluster(operator, &cluster, None).await?,
            None => None,
        };
        let view = cluster.as_ref().map(ClusterView::of);
        let hands_off = match &view {
            Some(view) => view.paused || view.deleting || !scope.covers(&view.labels),
            None => addon.as_ref().is_some_and(|it| !scope.covers(it.labels())),
        };

        let Some(mut addon) = addon else {
            let is_ours = view
                .and_then(|view| operator.releases.get(&view.release?))
                .is_some();
            if let Some(cluster) = cluster.filter(|_| is_ours && !hands_off) {
                // Its appearance brings the next pass.
                object::create(operator, key, &cluster).await?;
            }
            return Ok(Requeue::Never);
        };
        if addon.metadata.deletion_timestamp.is_some() {
            return object::release(operator, &mut addon)
                .await
                .map(|()| Requeue::Never);
        }
        if hands_off {
            return Ok(Requeue::Never);
        }
        let report = Report::begin(&addon);
        if addon.spec.suspend {
            return report.suspend(operator, &addon).await;
        }
        let mut pass = Pass {
            operator,
            party,
            place,
            memory: &mut self.memory,
            report,
            pause: operator.settings.drift_interval,
        };
        let result = Box::pin(pass.provide(&mut addon, cluster)).await;
        if let Err(problem) = &result {
            let message = format!("the cluster was not looked at: {problem}");
            let unseen = Problem::wait("NotChecked", message);
            for type_ in [ConditionType::Healthy, ConditionType::InSync] {
                pass.report.conditions.doubt(type_, &unseen);
            }
        }
        let result = result.map(|()| Requeue::After(pass.pause));
        pass.report
            .finish(operator, &addon, result, pass.pause)
            .await
    }
}

struct Pass<'a> {
    operator: &'a Operator,
    party: Party,
    place: &'a mut Place,
    memory: &'a mut Memory,
    report: Report<ClusterAddon>,
    /// Until the next pass, unless this one fails.
    pause: Duration,
}

impl Pass<'_> {
    async fn provide(
        &mut self,
        addon: &mut ClusterAddon,
        cluster: Option<Json>,
    ) -> Result<(), Problem> {
        let (operator, party) = (self.operator, &self.party);
        let conditions = &mut self.report.conditions;
        object::check_reference(addon)?;
        let Some(cluster) = cluster else {
            let message = "waiting for the Cluster that spec.clusterRef names";
            let absent = Problem::wait("ClusterNotFound", message);
            return conditions.track(ConditionType::ClusterReady, Err(absent));
        };
        object::adopt(operator, addon, &cluster).await?;
        conditions.advance(addon.metadata.generation);

        let release = ReleaseSource::of(operator, party, &ClusterView::of(&cluster))?;
        let outline = self
            .place
            .while_waiting(release.outline(self.memory))
            .await?;
        let workload = Workload::reach(operator, party, &cluster, Some(self.place)).await;
        let workload = workload.inspect_err(|problem| {
            if conditions.has(ConditionType::Healthy) {
                conditions.set(ConditionType::Healthy, Some(problem));
            }
        });
        let workload = conditions.track(ConditionType::ClusterReady, workload)?;
        let stack_values = &release.object.spec.addon_values;
        let (inputs, store) = tokio::try_join!(
            Inputs::gather(operator, party, addon, cluster, &outline, stack_values),
            Store::open(operator, addon, &workload.identity),
        )?;

        let mut plan = Plan::new(
            &outline,
            &addon.spec.disabled_charts,
            &store.state,
            store.found,
        );
        let (connection, identity) = (workload.connection.clone(), workload.identity.clone());
        let setting = Setting {
            operator,
            addon,
            release: &release,
            outline: &outline,
            inputs: Arc::new(inputs),
            workload,
        };
        let ended = Work::new(setting, store, self.memory).run(&mut plan, &mut self.report);
        let ended = self.place.while_heard(&connection, Box::pin(ended)).await?;
        self.pause = ended.pause;

        let (stage, is_settled) = (plan.stage(), plan.progress().reached == Milestone::Settled);
        if is_settled && ended.result.is_ok() {
            let status = &mut self.report.status;
            (status.warnings).extend(no_effect::in_addon(addon, &status.resources));
        }
        edit(operator, addon, |addon| {
            (addon.annotations_mut()).insert(annotation::WORKLOAD_UID.into(), identity);
            addon.spec.hook = stage.map(|stage| stage.to_string());
            if is_settled {
                addon.spec.cluster_stack = Some(outline.name.class_name());
                addon.spec.version = Some(outline.addon_version.clone());
            }
        })
        .await?;
        self.report.conditions.advance(addon.metadata.generation);
        ended.result
    }
}
