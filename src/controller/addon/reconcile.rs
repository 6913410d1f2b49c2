//! One reconcile of a ClusterAddon.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value as Json;

use super::deletion::{Deletion, Objects, finalizer, inherited};
use super::memory::Memory;
use super::unmanaged::Suspicion;
use super::update::{UpdateMemory, UpdateReconciler};
use super::work::{Done, Synced, Work};
use super::{object, references, status};
use crate::addon::{self, Assessment};
use crate::api::{ClusterAddon, ConditionType};
use crate::capi::ClusterView;
use crate::controller::operator::Operator;
use crate::controller::runtime::{Controller, Halt, Permit, Report, Requeue, Store, edit};
use crate::controller::{no_effect, pause};
use crate::key::{Key, MAX_NAME_LENGTH};
use crate::management::Reader;
use crate::problem::Problem;
use crate::reason::Reason;

use crate::source::Sources;

/// What is remembered of one ClusterAddon between reconciles.
#[derive(Default)]
pub struct Addons {
    memory: Memory,
    /// Whether the last reconcile has shown that no status can change its result.
    ignores_status: bool,
    update: UpdateMemory,
    /// How soon the cluster's update needs the next reconcile.
    update_due: Option<Duration>,
    suspicion: Suspicion,
    deletion: Deletion,
}

impl Controller for Addons {
    const KIND: &str = "ClusterAddon";
    type Shared = Operator;

    async fn reconcile(
        &mut self,
        operator: &Operator,
        key: &Key,
        permit: &mut Permit,
    ) -> Result<Requeue, Problem> {
        if self
            .memory
            .contact
            .check(&mut self.memory.cache, permit)
            .await
        {
            return Ok(Requeue::After(operator.settings.addon.drift_interval));
        }
        (self.ignores_status, self.update_due) = (false, None);
        let requeue = Box::pin(self.reconcile_fully(operator, key, permit)).await;
        if requeue.is_err() {
            // The status may not say what was found.
            self.memory.contact.rest(None);
        }
        requeue
    }

    fn heeds_status(&self) -> bool {
        !self.ignores_status
    }
}

impl Addons {
    async fn reconcile_fully(
        &mut self,
        operator: &Operator,
        key: &Key,
        permit: &mut Permit,
    ) -> Result<Requeue, Problem> {
        let (management, scope) = (&operator.management, &operator.settings.scope);
        let tracker = operator.dependencies.track(Self::KIND, key);
        let cluster_key = cluster_for(&operator.clusters, key);
        let stored = cluster_key
            .as_ref()
            .and_then(|it| operator.clusters.get(it));
        let mut suspicion = std::mem::take(&mut self.suspicion);
        if let Some((cluster_key, cluster)) = cluster_key
            .as_ref()
            .zip(stored)
            .filter(|(_, it)| !scope.covers(&it.labels))
        {
            self.forget(&operator.sources);
            let requeue = suspicion.check(operator, key, cluster_key, &cluster).await;
            *self = Self {
                suspicion,
                ignores_status: true,
                ..Self::default()
            };
            return requeue;
        }
        let addon = management.read_addon(key).await?;
        let cluster = match cluster_key {
            Some(cluster) => management.read_cluster(&cluster, None).await?,
            None => None,
        };
        let view = cluster.as_ref().map(ClusterView::of);
        self.deletion.note_cluster(operator, cluster.as_ref()).await;
        let is_deleting = (view.as_ref()).is_some_and(|it| it.deleting && scope.covers(&it.labels));
        if let Some(cluster) = cluster.as_ref().filter(|_| is_deleting) {
            let objects = Objects {
                reader: tracker.reader(management),
                cluster,
                addon,
            };
            return self.reconcile_deletion(operator, objects, permit).await;
        }
        let hands_off = match &view {
            Some(view) => view.paused || !scope.covers(&view.labels),
            None => addon.as_ref().is_some_and(|it| !scope.covers(it.labels())),
        };

        let Some(mut addon) = addon else {
            let is_ours = view
                .and_then(|view| operator.releases.get(&view.release?))
                .is_some();
            if let Some(cluster) = cluster.filter(|_| is_ours && !hands_off) {
                // Its appearance brings the next reconcile.
                object::create(operator, key, &cluster).await?;
            }
            return Ok(self.forget(&operator.sources));
        };
        if addon.metadata.deletion_timestamp.is_some() {
            let grace = finalizer::grace_left(&addon, Timestamp::now());
            if let Some(left) = grace.filter(|_| cluster.is_some()) {
                return Ok(Requeue::After(left));
            }
            object::remove_finalizers(management, &mut addon).await?;
            return Ok(self.forget(&operator.sources));
        }
        if hands_off {
            return Ok(self.forget(&operator.sources));
        }
        let mut report = Report::begin(&addon);
        report.status.shard.clone_from(&scope.shard);
        if let Some(why) = pause::by_annotation(&addon) {
            return self
                .halt(operator, &addon, report, &Halt::Paused(why))
                .await;
        }
        let reader = tracker.reader(management);
        let unlabelled = references::label_present(operator, reader, &addon, view.as_ref()).await;
        if addon.spec.suspend {
            edit(management, &mut addon, finalizer::remove).await?;
            return self.halt(operator, &addon, report, &Halt::Suspended).await;
        }
        let failure = status::repeat_topology(&mut report.conditions, cluster.as_ref());
        match view.and_then(|it| operator.ban_of(&it.release?)) {
            Some(ban) => (report.conditions).set(ConditionType::ReleaseAllowed, Some(&ban)),
            None => report.conditions.remove(ConditionType::ReleaseAllowed),
        }
        let synced =
            Box::pin(self.sync(operator, reader, &mut addon, cluster, &mut report, permit));
        let (result, period) = match synced.await {
            // The write of the Cluster brings the next reconcile, whose findings will be true.
            Ok(None) => {
                operator.recorder.publish(&addon, report.events).await;
                return Ok(Requeue::After(Duration::ZERO));
            }
            Ok(Some(assessment)) => {
                self.ignores_status = !assessment.heeds_status && self.update_due.is_none();
                report.status.warnings.extend(unlabelled);
                (assessment.result, assessment.requeue_after)
            }
            Err(problem) => {
                if problem.reason == Reason::ClusterUnreachable {
                    self.ignores_status = true;
                    self.memory.contact.lose();
                }
                self.memory.contact.doubt();
                status::doubt_unseen(&mut report.conditions, &problem);
                (Err(problem), operator.settings.addon.drift_interval)
            }
        };
        let period = self.update_due.map_or(period, |it| it.min(period));
        let result = result.map_err(|problem| status::blame(problem, failure));
        let (writer, result) = (
            operator.status_writer(),
            result.map(|()| Requeue::After(period)),
        );
        let requeue = report.finish(writer, &addon, result, period).await?;
        // A backoff would outlast a short deadline, and delay a revert.
        Ok(self.update_due.map_or(requeue, |_| Requeue::After(period)))
    }

    async fn reconcile_deletion(
        &mut self,
        operator: &Operator,
        objects: Objects<'_>,
        permit: &mut Permit,
    ) -> Result<Requeue, Problem> {
        self.forget(&operator.sources);
        // No drift is repaired any more, so the watches can close.
        self.memory.contact.lose();
        self.ignores_status = true;
        let cache = &mut self.memory.cache;
        Box::pin(self.deletion.reconcile(operator, objects, cache, permit)).await
    }

    async fn halt(
        &mut self,
        operator: &Operator,
        addon: &ClusterAddon,
        report: Report<ClusterAddon>,
        halt: &Halt,
    ) -> Result<Requeue, Problem> {
        self.forget(&operator.sources);
        let writer = operator.status_writer();
        report
            .halt(writer, addon, halt)
            .await
            .map(|_| Requeue::Never)
    }

    /// None if a rollout has given the Cluster another class.
    async fn sync(
        &mut self,
        operator: &Operator,
        reader: Reader<'_>,
        addon: &mut ClusterAddon,
        cluster: Option<Json>,
        report: &mut Report<ClusterAddon>,
        permit: &mut Permit,
    ) -> Result<Option<Assessment>, Problem> {
        let management = reader.management;
        report.status.target_revision = None;
        object::check_reference(addon)?;
        let Some(cluster) = cluster else {
            let message = "waiting for the Cluster that spec.clusterRef names";
            return report.conditions.track(
                ConditionType::ClusterReady,
                Err(Problem::wait(Reason::ClusterNotFound, message)),
            );
        };
        object::set_owner(management, addon, &cluster).await?;
        report.conditions.advance(addon.metadata.generation);

        let view = ClusterView::of(&cluster);
        let mut update = UpdateReconciler::load(operator, addon, &view, &self.update).await?;
        let work = Work {
            operator,
            reader,
            cluster,
            view: &view,
            addon,
            update: &mut update,
            report,
            memory: &mut self.memory,
            permit,
        };
        let Done {
            synced,
            requeue_after,
        } = work.run().await?;
        let release = (view.release.as_ref()).and_then(|it| operator.releases.get(it));
        let cleanup = release.map(|it| inherited::cached_for(operator, &it));
        let has_stage = synced.as_ref().ok().and_then(Synced::has_deletion_stage);
        let note = |addon: &mut ClusterAddon| {
            if let Ok(synced) = &synced {
                synced.note_in(addon);
            }
            update.annotate(addon);
            finalizer::update(addon, cleanup.as_ref(), has_stage);
        };
        if !update.has_switched_class() {
            edit(management, addon, note).await?;
        }
        report.conditions.advance(addon.metadata.generation);
        update.describe(report, synced.is_ok());
        (self.update, self.update_due) = (update.memory(), requeue_after);

        let mut assessment = synced?.assessment;
        if let Some(awaited) = update.awaited_commit() {
            assessment.result = Err(awaited);
        }
        (report.status.warnings).extend(no_effect::misplaced_acceptance(addon));
        (self.memory.contact).rest(assessment.rest.filter(|_| requeue_after.is_none()));
        Ok(Some(assessment).filter(|_| !update.has_switched_class()))
    }

    fn forget(&mut self, sources: &Sources) -> Requeue {
        self.memory.unprotect(sources);
        Requeue::Never
    }
}

/// The Cluster that a ClusterAddon belongs to. A shortened name cannot be read backwards.
pub fn cluster_for(clusters: &Store<ClusterView>, addon: &Key) -> Option<Key> {
    let search = || clusters.keys(|key, _| addon::key_for(key) == *addon).pop();
    let found = (addon.name.len() == MAX_NAME_LENGTH).then(search);
    found.flatten().or_else(|| addon::cluster_for(addon))
}
