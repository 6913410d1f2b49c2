//! The work on one cluster: choosing its revision, reaching it, and running the addon engine.

use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use serde_json::Value as Json;

use super::contact::Contact;
use super::guide::Guide;
use super::revisions::Loader;
use super::status;
use crate::addon::{
    self, Assessment, Cache, History, Releases, Request, Revision, State, Stored, SyncMode,
    Workload,
};
use crate::api::{ClusterAddon, ConditionType, annotation, finalizer};
use crate::capi::ClusterView;
use crate::cluster::Connection;
use crate::controller::operator::Operator;
use crate::controller::runtime::{Permit, Report, Reported, Store, edit};
use crate::controller::views::AddonView;
use crate::key::Key;
use crate::management::Reader;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::Outline;
use crate::render_pool::RenderRoom;
use crate::source::Sources;

/// A cluster that is silent for so long in the middle of the work lets another go ahead.
const STALL: Duration = Duration::from_secs(3);

/// What is remembered of the work on one cluster between reconciles.
#[derive(Default)]
pub struct Memory {
    pub cache: Cache,
    pub contact: Contact,
    /// The names under which the content of earlier revisions is kept in the download cache.
    protected: Vec<String>,
}

/// One reconcile's work.
pub struct Work<'a, 'o> {
    pub operator: &'o Operator,
    pub reader: Reader<'a>,
    pub cluster: &'a Json,
    pub view: &'a ClusterView,
    pub addon: &'a mut ClusterAddon,
    pub guide: &'a mut Option<Guide<'o>>,
    pub report: &'a mut Report<ClusterAddon>,
    pub memory: &'a mut Memory,
    pub permit: &'a mut Permit,
}

/// What the work has come to.
pub struct Done {
    pub assessment: Assessment,
    outline: Arc<Outline>,
    identity: String,
}

impl Work<'_, '_> {
    pub async fn run(mut self) -> Result<Done, Problem> {
        let (operator, management) = (self.operator, self.reader.management);
        let key = Key::of(&self.addon.metadata);
        let loader = Loader::new(operator.library(self.reader, Some(&key.namespace)));
        let of_class = loader.of_class(self.view, &operator.releases);
        let (mut target, is_pinned) = self.permit.while_waiting(of_class).await?;
        let mut stored = None;
        if let Some(guide) = self.guide.as_mut() {
            let state = stored.insert(Stored::read(management, &key).await?).state();
            target = guide.revision(target, is_pinned, state).await?;
            let is_held_back = guide.is_selected()
                && matches!(guide.mode(), SyncMode::Full | SyncMode::Revert { .. });
            if let Some(state) = state.filter(|_| is_pinned && is_held_back) {
                check_settings_kept(state, &target)?;
            }
        }
        let mut outline = self.aim(&loader, &target).await?;
        let workload =
            (self.memory.contact).reach(operator, self.reader, self.cluster, self.permit);
        let workload = status::note_reach(&mut self.report.conditions, workload.await)?;
        let (connection, identity) = (workload.connection.clone(), workload.identity.clone());

        let stored = match stored {
            Some(stored) => stored,
            None => Stored::read(management, &key).await?,
        };
        let owner = self.addon.controller_owner_ref(&()).unwrap_or_default();
        let applied_class = self.addon.spec.cluster_stack.clone();
        let store = addon::Store::open(
            management,
            stored,
            self.addon.namespace_name(),
            owner,
            applied_class.as_deref(),
            &identity,
        );
        if store.has_new_cluster {
            check_unclaimed(&operator.addons, &key, &identity)?;
            tracing::info!("the workload cluster is a new one; installing afresh");
        }
        if let Some(passed) = Box::pin(self.preflight(&loader, &workload, &store)).await? {
            outline = self.aim(&loader, &passed).await?;
            target = passed;
        }

        let room = RenderRoom::default();
        let guide = self.guide.as_ref();
        let request = Request {
            mode: guide.map_or(SyncMode::Full, Guide::mode),
            checks: guide.map_or(&[], Guide::checks),
            was_in_sync: self.report.conditions.is_true(ConditionType::InSync),
            ..request(
                operator,
                self.reader,
                self.cluster,
                self.addon,
                (&target, &outline),
                &loader,
                &room,
            )
        };
        let synced = Box::pin(addon::sync(
            &request,
            workload,
            store,
            &mut self.memory.cache,
        ));
        let mut summary = (self.permit)
            .yield_if(|| is_stalled(&connection, &room), synced)
            .await;
        drop(room);
        self.memory.contact.keep(operator, &mut summary);
        operator.metrics.repaired(summary.repaired, summary.noticed);
        self.memory
            .protect(&operator.sources, &key, &summary.history);
        status::describe(self.report, &summary);
        let mut assessment = summary.assessment?;
        // A release in a local folder may change at any time, and only a reconcile looks at it.
        assessment.rest.take_if(|_| !is_pinned);
        Ok(Done {
            assessment,
            outline,
            identity,
        })
    }

    async fn aim(
        &mut self,
        loader: &Loader<'_>,
        target: &Revision,
    ) -> Result<Arc<Outline>, Problem> {
        let outline = loader.outline(target, &mut self.memory.cache);
        let outline = self.permit.while_waiting(outline).await?;
        self.report.status.target_revision = Some(target.name());
        Ok(outline)
    }

    /// Makes the dry runs of a turn that waits for them. Returns its revision if it may begin.
    async fn preflight(
        &mut self,
        loader: &Loader<'_>,
        workload: &Workload,
        store: &addon::Store<'_>,
    ) -> Result<Option<Revision>, Problem> {
        let Some(guide) = self.guide.as_mut() else {
            return Ok(None);
        };
        let Some((hop, revision)) = guide.preflight() else {
            return Ok(None);
        };
        let (room, connection) = (RenderRoom::default(), workload.connection.clone());
        let tried = async {
            let outline = loader.load(&revision).await?.outline();
            let request = Request {
                mode: SyncMode::Trial {
                    kubernetes: &hop.to.kubernetes,
                    is_mending: false,
                },
                ..request(
                    self.operator,
                    self.reader,
                    self.cluster,
                    self.addon,
                    (&revision, &outline),
                    loader,
                    &room,
                )
            };
            addon::preflight(&request, workload, store.state()).await
        };
        let tried = (self.permit)
            .yield_if(|| is_stalled(&connection, &room), Box::pin(tried))
            .await;
        guide.conclude_preflight(self.cluster, tried).await;
        if !guide.has_begun() {
            return Ok(None);
        }
        // This write fails if the rollout has taken the turn back.
        let noted = edit(self.reader.management, self.addon, |it| guide.note_in(it)).await;
        noted
            .inspect_err(|_| *self.guide = None)
            .map(|()| Some(revision))
    }
}

fn request<'a>(
    operator: &'a Operator,
    reader: Reader<'a>,
    cluster: &'a Json,
    addon: &'a ClusterAddon,
    (target, outline): (&'a Revision, &'a Outline),
    releases: &'a Loader<'a>,
    room: &'a RenderRoom,
) -> Request<'a> {
    Request {
        cluster,
        spec: &addon.spec,
        requested_at: addon.annotations().get(annotation::REQUESTED_AT),
        had_predecessor: addon.finalizers().iter().any(|it| it == finalizer::ADDON),
        was_in_sync: false,
        target,
        outline,
        mode: SyncMode::Full,
        checks: &[],
        releases,
        reader,
        room,
        settings: &operator.settings.addon,
    }
}

fn is_stalled(connection: &Connection, room: &RenderRoom) -> bool {
    connection.stalled_for() >= STALL || room.steps_aside()
}

impl Done {
    /// Writes the fields of the spec and the annotation that are the operator's.
    pub fn note_in(&self, addon: &mut ClusterAddon) {
        (addon.annotations_mut()).insert(annotation::WORKLOAD_UID.into(), self.identity.clone());
        let spec = &mut addon.spec;
        spec.hook = self.assessment.stage.map(|stage| stage.to_string());
        if self.assessment.is_settled {
            spec.cluster_stack = Some(self.outline.name.class_name());
            spec.version = Some(self.outline.addon_version.clone());
        }
    }
}

impl Memory {
    /// Keeps the content of the cluster's other revisions in the download cache while it is between
    /// two. Their ClusterStackReleases may be gone by then.
    fn protect(&mut self, sources: &Sources, addon: &Key, history: &History) {
        self.unprotect(sources);
        let is_moving = history.attempts.first().map(|it| &it.revision) != history.applied.as_ref();
        for revision in history.revisions().filter(|_| is_moving) {
            let holder = format!("{addon}/{}", revision.name());
            sources.protect(&holder, &revision.pins);
            self.protected.push(holder);
        }
    }

    pub fn unprotect(&mut self, sources: &Sources) {
        for holder in self.protected.drain(..) {
            sources.unprotect(&holder);
        }
    }
}

/// Fails if the cluster would get other settings outside its wave, or keep those of a failed
/// trial, only because its own are lost.
fn check_settings_kept(state: &State, target: &Revision) -> Result<(), Problem> {
    let before_trial = state.way_back.as_ref().map(|it| &*it.revision);
    let lost = state.history.lost_settings(target, before_trial);
    lost.map_or(Ok(()), |address| {
        let message = format!(
            "the stack's settings that the cluster has or goes back to are missing or damaged in {address}, so nothing is written; \
             restore that, or take the cluster out of its rollout to give it the stack's current settings"
        );
        Err(Problem::retry(Reason::StateDamaged, message))
    })
}

/// Fails if the cluster is another ClusterAddon's, whose addons an install would overwrite.
fn check_unclaimed(addons: &Store<AddonView>, own: &Key, cluster: &str) -> Result<(), Problem> {
    let others = addons.keys(|key, other| key != own && other.workload.as_deref() == Some(cluster));
    let message = "the kubeconfig now leads to the workload cluster of another Cluster, so nothing is written; correct its Secret";
    (others.is_empty().then_some(()))
        .ok_or_else(|| Problem::retry(Reason::ClusterMismatch, message))
}
