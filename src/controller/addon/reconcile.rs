//! One reconcile of a ClusterAddon.

use std::time::Duration;

use kube::{Resource, ResourceExt};
use serde_json::Value as Json;

use super::contact::Contact;
use super::revisions::Loader;
use super::{object, status};
use crate::addon::{self, Assessment, Cache, History, Request};
use crate::api::{ConditionType, FullClusterAddon, annotation, finalizer};
use crate::capi::ClusterView;
use crate::cluster::Path;
use crate::controller::operator::Operator;
use crate::controller::runtime::{
    Controller, Halt, Permit, Report, Reported, Requeue, Store, edit,
};
use crate::controller::views::AddonView;
use crate::controller::{no_effect, pause};
use crate::key::{Key, MAX_NAME_LENGTH};
use crate::management::{Context, Reader};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::Outline;
use crate::render_pool::RenderRoom;
use crate::source::Sources;

/// A cluster that is silent for so long in the middle of the work lets another go ahead.
const STALL: Duration = Duration::from_secs(3);

/// What is remembered of one ClusterAddon between reconciles.
#[derive(Default)]
pub struct Addons {
    cache: Cache,
    contact: Contact,
    /// Whether the last reconcile has shown that no status can change its result.
    ignores_status: bool,
    futile_status: Option<String>,
    /// The names under which the content of earlier revisions is kept in the download cache.
    protected: Vec<String>,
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
        if self.contact.check(&mut self.cache, permit).await {
            return Ok(Requeue::After(operator.settings.addon.drift_interval));
        }
        self.ignores_status = false;
        let requeue = Box::pin(self.reconcile_whole(operator, key, permit)).await;
        if requeue.is_err() {
            // The status may not say what was found.
            self.contact.rest(None);
        }
        requeue
    }

    fn heeds_status(&self) -> bool {
        !self.ignores_status
    }
}

impl Addons {
    async fn reconcile_whole(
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
        if stored.is_some_and(|cluster| !scope.covers(&cluster.labels)) {
            return Ok(self.forget(&operator.sources));
        }
        let path = Path::of::<FullClusterAddon>(&key.namespace, &key.name);
        let addon: Option<FullClusterAddon> =
            (management.get(&path).await).context("reading the ClusterAddon")?;
        let cluster = match cluster_key {
            Some(cluster) => management.read_cluster(&cluster, None).await?,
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
                // Its appearance brings the next reconcile.
                object::create(management, key, &cluster).await?;
            }
            return Ok(self.forget(&operator.sources));
        };
        if addon.metadata.deletion_timestamp.is_some() {
            object::remove_finalizer(management, &mut addon).await?;
            return Ok(self.forget(&operator.sources));
        }
        if hands_off {
            return Ok(self.forget(&operator.sources));
        }
        let mut report = Report::begin(&addon);
        if let Some(why) = pause::by_annotation(&addon) {
            return self
                .halt(operator, &addon, report, &Halt::Paused(why))
                .await;
        }
        let reader = tracker.reader(management);
        let unlabelled = object::label_references(reader, &addon).await;
        if addon.spec.suspend {
            return self.halt(operator, &addon, report, &Halt::Suspended).await;
        }
        let failure = status::repeat_topology(&mut report.conditions, cluster.as_ref());
        let synced =
            Box::pin(self.sync(operator, reader, &mut addon, cluster, &mut report, permit));
        let (result, period) = match synced.await {
            Ok(assessment) => {
                self.ignores_status = !assessment.heeds_status;
                report.status.base.warnings.extend(unlabelled);
                (assessment.result, assessment.requeue_after)
            }
            Err(problem) => {
                if problem.reason == Reason::ClusterUnreachable {
                    self.ignores_status = true;
                    self.contact.lose();
                }
                self.contact.doubt();
                status::doubt_unseen(&mut report.conditions, &problem);
                (Err(problem), operator.settings.addon.drift_interval)
            }
        };
        let result = result.map_err(|problem| status::blame(problem, failure));
        let (writer, result) = (
            operator.status_writer(&mut self.futile_status),
            result.map(|()| Requeue::After(period)),
        );
        report.finish(writer, &addon, result, period).await
    }

    async fn halt(
        &mut self,
        operator: &Operator,
        addon: &FullClusterAddon,
        report: Report<FullClusterAddon>,
        halt: &Halt,
    ) -> Result<Requeue, Problem> {
        self.forget(&operator.sources);
        let writer = operator.status_writer(&mut self.futile_status);
        report
            .halt(writer, addon, halt)
            .await
            .map(|_| Requeue::Never)
    }

    async fn sync(
        &mut self,
        operator: &Operator,
        reader: Reader<'_>,
        addon: &mut FullClusterAddon,
        cluster: Option<Json>,
        report: &mut Report<FullClusterAddon>,
        permit: &mut Permit,
    ) -> Result<Assessment, Problem> {
        let (management, settings) = (reader.management, &operator.settings.addon);
        let conditions = &mut report.conditions;
        report.status.target_revision = None;
        object::check_reference(addon)?;
        let Some(cluster) = cluster else {
            let message = "waiting for the Cluster that spec.clusterRef names";
            return conditions.track(
                ConditionType::ClusterReady,
                Err(Problem::wait(Reason::ClusterNotFound, message)),
            );
        };
        object::set_owner(management, addon, &cluster).await?;
        conditions.advance(addon.metadata.generation);

        let (loader, view) = (
            Loader::new(operator.downloader(reader)),
            ClusterView::of(&cluster),
        );
        let target = loader.target(&view, &operator.releases, &mut self.cache);
        let (target, outline) = permit.while_waiting(target).await?;
        report.status.target_revision = Some(target.name());
        let workload = self.contact.reach(operator, reader, &cluster, permit).await;
        let workload = status::note_reach(conditions, workload)?;
        let (connection, identity) = (workload.connection.clone(), workload.identity.clone());

        let owner = addon.controller_owner_ref(&()).unwrap_or_default();
        let applied_class = addon.spec.cluster_stack.as_deref();
        let store = addon::Store::open(
            management,
            addon.namespace_name(),
            owner,
            applied_class,
            &identity,
        )
        .await?;
        if store.has_new_cluster {
            check_unclaimed(&operator.addons, &Key::of(&addon.metadata), &identity)?;
            tracing::info!("the workload cluster is a new one; installing afresh");
        }
        let room = RenderRoom::default();
        let request = Request {
            cluster: &cluster,
            spec: &addon.spec,
            requested_at: addon.annotations().get(annotation::REQUESTED_AT),
            had_predecessor: addon.finalizers().iter().any(|it| it == finalizer::ADDON),
            was_in_sync: conditions.is_true(ConditionType::InSync),
            target: &target,
            outline: &outline,
            releases: &loader,
            reader,
            room: &room,
            settings,
        };
        let synced = Box::pin(addon::sync(&request, workload, store, &mut self.cache));
        let is_stalled = || connection.stalled_for() >= STALL || room.steps_aside();
        let mut summary = permit.yield_if(is_stalled, synced).await;
        drop(room);
        self.contact.keep(operator, &mut summary);
        operator.metrics.repaired(summary.repaired, summary.noticed);
        self.protect(&operator.sources, addon, &summary.history);
        status::describe(report, &summary);
        let assessment = summary.assessment?;
        (report.status.base.warnings).extend(no_effect::misplaced_acceptance(addon));

        edit(management, addon, |addon| {
            note_progress(addon, &assessment, &outline, identity)
        })
        .await?;
        report.conditions.advance(addon.metadata.generation);
        // A release in a local folder may change at any time, and only a reconcile looks at it.
        let release = view.release.and_then(|it| operator.releases.get(&it));
        let is_pinned = release.is_some_and(|it| operator.downloader(reader).is_pinned(&it));
        self.contact.rest(assessment.rest.filter(|_| is_pinned));
        Ok(assessment)
    }

    /// Keeps the content of the cluster's other revisions in the download cache while it is between
    /// two. Their ClusterStackReleases may be gone by then.
    fn protect(&mut self, sources: &Sources, addon: &FullClusterAddon, history: &History) {
        self.forget(sources);
        let is_moving = history.attempts.first().map(|it| &it.revision) != history.applied.as_ref();
        for revision in history.revisions().filter(|_| is_moving) {
            let holder = format!("{}/{}", Key::of(&addon.metadata), revision.name());
            sources.protect(&holder, &revision.pins);
            self.protected.push(holder);
        }
    }

    fn forget(&mut self, sources: &Sources) -> Requeue {
        for holder in self.protected.drain(..) {
            sources.unprotect(&holder);
        }
        Requeue::Never
    }
}

/// The Cluster that a ClusterAddon belongs to. A shortened name cannot be read backwards.
fn cluster_for(clusters: &Store<ClusterView>, addon: &Key) -> Option<Key> {
    let search = || clusters.keys(|key, _| addon::key_for(key) == *addon).pop();
    let found = (addon.name.len() == MAX_NAME_LENGTH).then(search);
    found.flatten().or_else(|| addon::cluster_for(addon))
}

/// Fails if the cluster is another ClusterAddon's, whose addons an install would overwrite.
fn check_unclaimed(addons: &Store<AddonView>, own: &Key, cluster: &str) -> Result<(), Problem> {
    let others = addons.keys(|key, other| key != own && other.workload.as_deref() == Some(cluster));
    let message = "the kubeconfig now leads to the workload cluster of another Cluster, so nothing is written; correct its Secret";
    (others.is_empty().then_some(()))
        .ok_or_else(|| Problem::retry(Reason::ClusterMismatch, message))
}

/// Writes the fields of the spec and the annotation that are the operator's.
fn note_progress(
    addon: &mut FullClusterAddon,
    assessment: &Assessment,
    outline: &Outline,
    identity: String,
) {
    (addon.annotations_mut()).insert(annotation::WORKLOAD_UID.into(), identity);
    addon.spec.hook = assessment.stage.map(|stage| stage.to_string());
    if assessment.is_settled {
        addon.spec.cluster_stack = Some(outline.name.class_name());
        addon.spec.version = Some(outline.addon_version.clone());
    }
}
