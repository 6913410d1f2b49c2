//! The work on one cluster: carrying out what the [decision](crate::rollout::decide) asks for.

use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use serde_json::Value as Json;

use super::dry_run::{ClusterTrial, dry_run_addons, write_cluster};
use super::memory::Memory;
use super::revisions::{Loader, with_stored_settings};
use super::update::UpdateReconciler;
use super::{references, status};
use crate::addon::{
    self, Assessment, Goal, Request, Revision, Services, State, Stored, Subject, Workload,
};
use crate::api::{ClusterAddon, ConditionType, annotation, finalizer};
use crate::capi::{self, ClusterView};
use crate::class::Classes;
use crate::cluster::Connection;
use crate::controller::operator::Operator;
use crate::controller::runtime::{Permit, Report, Reported, Store, edit};
use crate::controller::views::AddonView;
use crate::key::Key;
use crate::management::{Context, Reader};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{Outline, Stage};
use crate::render_pool::RenderRoom;
use crate::rollout::{Action, Attempt, ChosenGoal, Finding, Position, SyncResult};

/// A cluster that is silent for this long in the middle of the work gives its permit to another.
const STALL: Duration = Duration::from_secs(3);

/// One reconcile's work.
pub struct Work<'a, 'u> {
    pub operator: &'a Operator,
    pub reader: Reader<'a>,
    pub cluster: Json,
    pub view: &'a ClusterView,
    pub addon: &'a mut ClusterAddon,
    pub update: &'a mut UpdateReconciler<'u>,
    pub report: &'a mut Report<ClusterAddon>,
    pub memory: &'a mut Memory,
    pub permit: &'a mut Permit,
}

/// What the work has come to.
pub struct Done {
    pub synced: Result<Synced, Problem>,
    /// How soon the cluster's update needs another reconcile.
    pub requeue_after: Option<Duration>,
}

pub struct Synced {
    pub assessment: Assessment,
    held_removals: Vec<String>,
    outline: Arc<Outline>,
    identity: String,
}

/// What one action has fetched, and the next one uses.
struct Fetched<'a> {
    loader: Loader<'a>,
    stored: Option<Result<Stored, Problem>>,
    workload: Option<Result<Workload, Problem>>,
}

impl Fetched<'_> {
    fn state(&self) -> Result<Option<&State>, &Problem> {
        (self.stored.as_ref()).map_or(Ok(None), |it| it.as_ref().map(Stored::state))
    }
}

impl Work<'_, '_> {
    pub async fn run(mut self) -> Result<Done, Problem> {
        let (operator, management) = (self.operator, self.reader.management);
        let key = Key::of(&self.addon.metadata);
        let loader = Loader::new(operator.library(self.reader, Some(&key.namespace)));
        let class = self
            .permit
            .while_waiting(loader.of_class(self.view, &operator.releases))
            .await;
        let mut fetched = Fetched {
            loader,
            stored: None,
            workload: None,
        };
        if self.update.needs_state() {
            fetched.stored = Some(Stored::read(management, &key).await);
        }
        let (mut finding, mut synced) = (Finding::Nothing, Err(Problem::reread()));
        let requeue_after = loop {
            finding = match self.update.decide(class.as_ref(), fetched.state(), finding) {
                Action::DryRun(goal, to) => {
                    Finding::DryRun(Box::pin(self.dry_run(&mut fetched, &goal, &to)).await)
                }
                Action::Store => {
                    edit(management, self.addon, |it| self.update.annotate(it)).await?;
                    Finding::Stored
                }
                Action::Sync(goal) => {
                    synced = Box::pin(self.sync(&mut fetched, goal)).await;
                    Finding::Synced(
                        synced
                            .as_ref()
                            .map(|it| self.result_of(it))
                            .map_err(Problem::clone),
                    )
                }
                Action::Reread => {
                    self.reread().await?;
                    Finding::Reread
                }
                Action::WriteCluster(to) => {
                    Finding::ClusterWritten(write_cluster(management, &self.cluster, &to).await)
                }
                Action::Wait(time) => break time,
            };
        };
        if let (Ok(synced), false) = (&mut synced, class.is_ok_and(|it| it.is_pinned)) {
            // A release in a local folder may change at any time, and only a reconcile looks at it.
            synced.assessment.rest = None;
        }
        Ok(Done {
            synced,
            requeue_after,
        })
    }

    async fn reach(&mut self, fetched: &mut Fetched<'_>) -> Result<Workload, Problem> {
        if let Some(reached) = fetched.workload.take() {
            return reached;
        }
        let workload =
            (self.memory.contact).reach(self.operator, self.reader, &self.cluster, self.permit);
        status::note_reach(&mut self.report.conditions, workload.await)
    }

    async fn dry_run(&mut self, fetched: &mut Fetched<'_>, goal: &Goal, to: &Position) -> Attempt {
        let reached = self.reach(fetched).await;
        let management = self.reader.management;
        let trial = ClusterTrial {
            management,
            classes: &Classes::new(management, &goal.revision.origin.namespace),
            cluster: &self.cluster,
            to,
        };
        let tried = match (&reached, fetched.state()) {
            (Err(problem), _) | (_, Err(problem)) => Err(problem.clone()),
            (Ok(workload), Ok(state)) => {
                let (loader, room) = (&fetched.loader, RenderRoom::default());
                let services = Services {
                    releases: loader,
                    reader: self.reader,
                    room: &room,
                    settings: &self.operator.settings.addon,
                };
                let tried = dry_run_addons(
                    subject(&self.cluster, self.addon),
                    (goal, trial),
                    (loader, services),
                    workload,
                    state,
                );
                let tried = self
                    .permit
                    .yield_if(|| is_stalled(&workload.connection, &room), Box::pin(tried));
                tried.await.map_err(|problem| match problem.reason {
                    // The cluster has just answered, so this may be a webhook that hangs, and would hang in every update.
                    Reason::ClusterUnreachable => Problem::retry(Reason::PreflightFailed, problem),
                    _ => problem,
                })
            }
        };
        fetched.workload = Some(reached);
        match tried {
            Ok(notes) => {
                self.update.notes = notes;
                trial.try_out(self.update.cluster_writes()).await
            }
            Err(problem) => Attempt::Failed(problem),
        }
    }

    async fn sync(
        &mut self,
        fetched: &mut Fetched<'_>,
        goal: Result<ChosenGoal, Problem>,
    ) -> Result<Synced, Problem> {
        let (operator, management) = (self.operator, self.reader.management);
        let (key, goal) = (
            Key::of(&self.addon.metadata),
            with_stored_settings(management, goal?).await?,
        );
        let outline = fetched
            .loader
            .outline(&goal.revision, &mut self.memory.cache);
        let outline = self.permit.while_waiting(outline).await?;
        let destination = self
            .permit
            .while_waiting(fetched.loader.destination(&goal))
            .await?;
        self.report.status.target_revision = Some(goal.revision.name());

        let workload = self.reach(fetched).await?;
        let (connection, identity) = (workload.connection.clone(), workload.identity.clone());
        let stored = match fetched.stored.take() {
            Some(stored) => stored?,
            None => Stored::read(management, &key).await?,
        };
        let owner = self.addon.controller_owner_ref(&()).unwrap_or_default();
        let applied_class = self.addon.spec.cluster_stack.as_deref();
        let store = addon::Store::open(
            management,
            stored,
            &key.namespace,
            owner,
            applied_class,
            &identity,
        );
        if store.has_new_cluster {
            check_unclaimed(&operator.addons, &key, &identity)?;
            tracing::info!("the workload cluster is a new one; installing afresh");
        }

        let room = RenderRoom::default();
        let request = Request {
            subject: Subject {
                was_in_sync: self.report.conditions.is_true(ConditionType::InSync),
                ..subject(&self.cluster, self.addon)
            },
            goal: &goal,
            outline: &outline,
            destination: destination.as_deref(),
            services: Services {
                releases: &fetched.loader,
                reader: self.reader,
                room: &room,
                settings: &operator.settings.addon,
            },
        };
        let synced = Box::pin(addon::sync(
            &request,
            workload,
            store,
            &mut self.memory.cache,
        ));
        let mut summary = self
            .permit
            .yield_if(|| is_stalled(&connection, &room), synced)
            .await;
        drop(room);

        self.memory.contact.keep(operator, &mut summary);
        operator.metrics.repaired(summary.repaired, summary.noticed);
        self.memory
            .protect(&operator.sources, &key, &summary.history);
        status::describe(self.report, &mut summary, &self.cluster);
        Box::pin(self.label_held_references(&goal.revision)).await;
        Ok(Synced {
            assessment: summary.assessment?,
            held_removals: summary.held_removals,
            outline,
            identity,
        })
    }

    /// What the release's present overrides name has been labelled before the sync.
    async fn label_held_references(&mut self, revision: &Revision) {
        let release = (self.view.release.as_ref()).and_then(|it| self.operator.releases.get(it));
        if release.is_none_or(|it| it.spec.addon_overrides != revision.settings.addon_overrides) {
            let stack = (&revision.settings, &*revision.origin.namespace);
            let unlabelled =
                references::label_held(self.reader, self.addon, &self.view.labels, stack);
            self.report.status.warnings.extend(unlabelled.await);
        }
    }

    fn result_of(&self, synced: &Synced) -> SyncResult {
        let topology = capi::status::topology(&self.cluster);
        SyncResult {
            blocker: synced.assessment.blocker.clone(),
            topology: topology.map(|it| Problem::wait(Reason::TopologyNotReconciled, it.cause())),
            streak: synced.assessment.streak.clone(),
            has_arrived: synced.assessment.has_arrived,
            held_removals: synced.held_removals.clone(),
        }
    }

    /// Reads the Cluster, the ClusterAddon and the rollout again. Fails if someone has edited one of the first two.
    async fn reread(&mut self) -> Result<(), Problem> {
        let (management, key, path) = (
            self.reader.management,
            capi::key_of(&self.cluster),
            self.addon.path(),
        );
        let addon = async {
            management
                .metadata(&path)
                .await
                .context("reading the ClusterAddon")
        };
        let (cluster, addon, ()) = tokio::try_join!(
            management.read_cluster(&key, None),
            addon,
            self.update.reread_rollout()
        )?;
        let is_unedited =
            addon.is_some_and(|it| it.resource_version == self.addon.metadata.resource_version);
        let is_same = |it: &Json| is_unedited && ClusterView::of(it).intent == self.view.intent;
        self.cluster = cluster.filter(is_same).ok_or_else(Problem::reread)?;
        Ok(())
    }
}

pub fn subject<'a>(cluster: &'a Json, addon: &'a ClusterAddon) -> Subject<'a> {
    Subject {
        requested_at: addon.annotations().get(annotation::REQUESTED_AT),
        had_predecessor: addon.finalizers().iter().any(|it| it == finalizer::ADDON),
        ..Subject::new(cluster, &addon.spec)
    }
}

fn is_stalled(connection: &Connection, room: &RenderRoom) -> bool {
    connection.stalled_for() >= STALL || room.steps_aside()
}

impl Synced {
    /// Whether the cluster's release has the stage `BeforeClusterDelete`. None if the one that it is leaving may have it.
    pub fn has_deletion_stage(&self) -> Option<bool> {
        let has_stage = !self.outline.steps(Stage::BeforeClusterDelete).is_empty();
        (has_stage || self.assessment.is_settled).then_some(has_stage)
    }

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

/// Fails if the cluster is another ClusterAddon's, whose addons an install would overwrite.
fn check_unclaimed(addons: &Store<AddonView>, own: &Key, cluster: &str) -> Result<(), Problem> {
    let others = addons.keys(|key, other| key != own && other.workload.as_deref() == Some(cluster));
    let message = "the kubeconfig now leads to the workload cluster of another Cluster, so nothing is written; correct its Secret";
    (others.is_empty().then_some(()))
        .ok_or_else(|| Problem::retry(Reason::ClusterMismatch, message))
}
