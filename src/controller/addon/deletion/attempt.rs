//! One attempt at the work of a deletion: the survey, the cleanup and then the stage.

use k8s_openapi::api::core::v1::Namespace;
use kube::{Resource, ResourceExt};
use serde_json::Value as Json;

use super::decide::Job;
use crate::addon::{
    self, Cache, Goal, Kubeconfig, Leftovers, Request, Revision, Services, StageSummary, State,
    Stored, Survey, Workload,
};
use crate::api::{ClusterAddon, annotation};
use crate::capi::{self, ClusterView};
use crate::cluster::Path;
use crate::controller::addon::revisions::Loader;
use crate::controller::addon::work::subject;
use crate::controller::operator::Operator;
use crate::management::{Context, Reader};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::Stage;
use crate::render_pool::RenderRoom;

/// What the problems of the cleanup begin with.
pub const CLEANUP: &str = "cleanupOnDelete";

pub struct Attempt<'a> {
    pub operator: &'a Operator,
    pub reader: Reader<'a>,
    pub cluster: &'a Json,
    pub addon: Option<&'a ClusterAddon>,
    pub job: &'a Job,
    /// Whether the time is up, so that only the survey is taken.
    pub is_late: bool,
}

/// What an attempt has learnt. It stays if the attempt fails or is cut off.
#[derive(Default)]
pub struct Findings {
    pub is_reached: bool,
    pub leftovers: Option<Leftovers>,
    /// What that survey has found of the things that the cleanup waits for.
    pub awaited: Option<String>,
    pub stage: Option<StageSummary>,
}

impl Attempt<'_> {
    /// Fails for as long as work is left.
    pub async fn run(&self, found: &mut Findings, cache: &mut Cache) -> Result<(), Problem> {
        let workload = self.reach().await?;
        found.is_reached = true;
        let (management, connection) = (self.reader.management, workload.connection.clone());
        let key = addon::key_for(&capi::key_of(self.cluster));
        let stored = Stored::read(management, &key).await;
        let state = stored.as_ref().ok().and_then(Stored::state);
        let is_known = self.check_identity(&workload.identity, state)?;
        let works = self.job.changes_cluster() && !self.is_late;
        match self.check_not_management(&workload.identity).await {
            // A survey does no harm, so it need not wait for the answer.
            Err(problem) if !works && problem.reason != Reason::ClusterMismatch => {}
            checked => checked?,
        }
        let survey = Survey::take(&connection).await?;
        found.leftovers = Some(survey.leftovers.clone());
        found.awaited = survey.awaited(&self.job.cleanup);

        let Some(addon) = self.addon.filter(|_| works) else {
            return Ok(());
        };
        let stored = stored?;
        if !is_known {
            let message = "the operator has never installed addons in the workload cluster that the kubeconfig leads to";
            return Err(Problem::stall(Reason::ClusterMismatch, message));
        }
        // The stage may have deleted the cloud controller, and no cleanup can end after that.
        if !stored.state().is_some_and(State::has_begun_deletion_stage) {
            let (wanted, owner) = (
                &self.job.cleanup,
                (management, subject(self.cluster, addon)),
            );
            let cleaned = addon::clean_up(wanted, &survey, &connection, owner).await;
            cleaned.map_err(|problem| problem.within(CLEANUP))?;
        }
        let ran = Box::pin(self.run_stage(addon, workload, stored, found, cache)).await;
        ran.map_err(|problem| problem.within(Stage::BeforeClusterDelete))?;
        if found.stage.is_some()
            && let Ok(survey) = Survey::take(&connection).await
        {
            found.leftovers = Some(survey.leftovers);
        }
        Ok(())
    }

    async fn reach(&self) -> Result<Workload, Problem> {
        let kubeconfig = Kubeconfig::read(self.reader, self.cluster).await?;
        let connection = (kubeconfig.connect(&self.operator.settings.addon.limits)).await?;
        Workload::open(connection.fenced(self.operator.management.fence())).await
    }

    /// Fails if the workload cluster may be someone else's. Returns whether it is known to be this Cluster's.
    fn check_identity(&self, identity: &str, state: Option<&State>) -> Result<bool, Problem> {
        let own = addon::key_for(&capi::key_of(self.cluster));
        let noted = (self.addon).and_then(|it| it.annotations().get(annotation::WORKLOAD_UID));
        let known = state.map(|it| &it.cluster).or(noted);
        let others = (self.operator.addons)
            .keys(|key, other| *key != own && other.workload.as_deref() == Some(identity));
        let message = if known.is_some_and(|it| it != identity) {
            "the kubeconfig leads to another workload cluster than the one that has the addons"
        } else if state.is_some_and(|it| !it.earlier.is_empty()) {
            // A sync follows the kubeconfig, so the state's identity alone proves nothing.
            "the kubeconfig has led to more than one workload cluster, so this one may be someone else's"
        } else if !others.is_empty() {
            "the kubeconfig of another Cluster leads to the same workload cluster"
        } else {
            return Ok(known.is_some());
        };
        Err(Problem::stall(Reason::ClusterMismatch, message))
    }

    async fn check_not_management(&self, identity: &str) -> Result<(), Problem> {
        let path = Path::all::<Namespace>(None).join("kube-system");
        let system = self.reader.management.metadata(&path).await;
        let system = system.context("reading the management cluster's Namespace kube-system")?;
        if system.and_then(|it| it.uid).as_deref() == Some(identity) {
            let message = "the kubeconfig leads to the management cluster itself";
            return Err(Problem::stall(Reason::ClusterMismatch, message));
        }
        Ok(())
    }

    async fn run_stage(
        &self,
        addon: &ClusterAddon,
        workload: Workload,
        stored: Stored,
        found: &mut Findings,
        cache: &mut Cache,
    ) -> Result<(), Problem> {
        let (operator, namespace) = (self.operator, addon.namespace().unwrap_or_default());
        let loader = Loader::new(operator.library(self.reader, Some(&namespace)));
        let goal = Goal::new(self.revision(stored.state(), &loader).await?);
        let outline = loader.outline(&goal.revision, cache).await?;
        if outline.steps(Stage::BeforeClusterDelete).is_empty() {
            return Ok(());
        }
        let owner = addon.controller_owner_ref(&()).unwrap_or_default();
        let (management, identity) = (self.reader.management, &workload.identity);
        let store = addon::Store::open(management, stored, &namespace, owner, None, identity);
        let request = Request {
            subject: subject(self.cluster, addon),
            goal: &goal,
            outline: &outline,
            destination: None,
            services: Services {
                releases: &loader,
                reader: self.reader,
                room: &RenderRoom::default(),
                settings: &operator.settings.addon,
            },
        };
        let summary = addon::run_deletion_stage(&request, workload, store, cache).await;
        found.stage.insert(summary).result.clone()
    }

    /// The revision that was last applied whole. One that an update is only trying has not proven itself.
    async fn revision(
        &self,
        state: Option<&State>,
        loader: &Loader<'_>,
    ) -> Result<Revision, Problem> {
        let history = state.map(|it| &it.history);
        let known = history.and_then(|it| it.get(it.applied.as_deref().or(it.latest())?));
        if let Some(revision) = known {
            return Ok(revision.clone());
        }
        let view = ClusterView::of(self.cluster);
        let class = loader.of_class(&view, &self.operator.releases).await?;
        Ok(class.revision)
    }
}
