//! Finding out what the updates of many clusters would do, outside the operator, for `clusterstack rollout plan`.

use std::time::Duration;

use serde_json::Value as Json;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::dry_run::{ClusterTrial, class_name, dry_run_addons};
use super::revisions::{Loaded, Loader};
use crate::addon::{self, Goal, Kubeconfig, Request, Services, State, Subject, Workload};
use crate::api::{ClusterAddon, ClusterStackRelease, ClusterWrites};
use crate::capi;
use crate::class::{Classes, Switch};
use crate::controller::content::Downloader;
use crate::controller::runtime::Store;
use crate::controller::stored_content::Library;
use crate::key::Key;
use crate::management::{Management, Reader};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::render_pool::RenderRoom;
use crate::rollout::preview::{Change, Outcome, OwnNames, Previewed};
use crate::rollout::{self, Attempt, Position};
use crate::source::Sources;

/// How many clusters are worked on at once.
const AT_WORK: usize = 8;
/// A cluster that is silent for this long gives its place to another.
const STALL: Duration = Duration::from_secs(2);

/// The reasons for which a revision cannot be rendered for a cluster.
const UNRENDERED: [Reason; 8] = [
    Reason::EmptyRender,
    Reason::InvalidSpec,
    Reason::InvalidValues,
    Reason::KubeVersionUnsupported,
    Reason::LimitExceeded,
    Reason::PatchFailed,
    Reason::RenderFailed,
    Reason::ValuesTemplateFailed,
];

/// What all clusters of one plan share.
pub struct Rehearsal<'a> {
    reader: Reader<'a>,
    sources: &'a Sources,
    settings: &'a addon::Settings,
    classes: Classes<'a>,
    writes: ClusterWrites,
    /// All of the namespace, since any of them may list the stored content.
    releases: Store<ClusterStackRelease>,
    loaded: Loaded,
    places: Semaphore,
}

/// A cluster that has answered.
struct Reached {
    cluster: Json,
    addon: ClusterAddon,
    workload: Workload,
    state: State,
}

impl<'a> Rehearsal<'a> {
    pub fn new(
        (management, sources): (&'a Management, &'a Sources),
        settings: &'a addon::Settings,
        (releases, classes): (&[ClusterStackRelease], Classes<'a>),
        writes: ClusterWrites,
    ) -> Self {
        Self {
            reader: Reader::from(management),
            sources,
            settings,
            classes,
            writes,
            releases: (releases
                .iter()
                .map(|it| (Key::of(&it.metadata), it.clone())))
            .collect(),
            loaded: Loaded::default(),
            places: Semaphore::new(AT_WORK),
        }
    }

    /// Makes the dry runs of a cluster's update. Returns their notes, and fails with the reason
    /// `PreflightFailed` if the update would be refused.
    pub async fn preflight(
        &self,
        key: &Key,
        update: &(Goal, Position),
    ) -> Result<Vec<String>, Problem> {
        let cluster = self.read_cluster(key).await?;
        let work = async |reached: &Reached, loader: &Loader<'_>| {
            self.dry_run(reached, loader, update).await
        };
        self.in_turn(key, cluster, work).await
    }

    /// Renders a cluster's change, after the dry runs if it `has_dry_runs`.
    pub async fn preview(
        &self,
        key: &Key,
        update: &(Goal, Position),
        has_dry_runs: bool,
    ) -> Previewed {
        let mut own_names = OwnNames::default();
        let previewed = async {
            let cluster = self.read_cluster(key).await?;
            own_names = OwnNames::of(&cluster, None);
            let work = async |reached: &Reached, loader: &Loader<'_>| {
                let mut notes = Vec::new();
                if has_dry_runs {
                    notes = self.dry_run(reached, loader, update).await?;
                }
                self.predict(reached, loader, update, notes).await
            };
            self.in_turn(key, cluster, work).await
        };
        previewed.await.unwrap_or_else(|problem| {
            let outcome = match problem.reason {
                Reason::PreflightFailed => Outcome::Refused,
                _ if rollout::blocks_upgrade(&problem) => Outcome::Skipped,
                _ if UNRENDERED.contains(&problem.reason) => Outcome::Unrendered,
                _ => Outcome::Unknown,
            };
            Previewed {
                change: Change::none(outcome, problem),
                notes: Vec::new(),
                own_names,
            }
        })
    }

    /// Connects to the cluster, and does the work on it once a place is free.
    async fn in_turn<T>(
        &self,
        key: &Key,
        cluster: Json,
        work: impl AsyncFnOnce(&Reached, &Loader<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let workload = self.connect(&cluster).await?;
        let connection = workload.connection.clone();
        let mut work = Box::pin(async {
            let reached = self.gather(key, cluster, workload).await?;
            work(&reached, &self.loader(key)).await
        });
        let mut place = self.places.acquire().await.ok();
        loop {
            if let Ok(done) = timeout(STALL / 2, &mut work).await {
                return done;
            }
            place.take_if(|_| connection.stalled_for() >= STALL);
        }
    }

    async fn read_cluster(&self, key: &Key) -> Result<Json, Problem> {
        (self.reader.management.read_cluster(key, None).await?).ok_or_else(gone)
    }

    async fn connect(&self, cluster: &Json) -> Result<Workload, Problem> {
        let kubeconfig = Kubeconfig::read(self.reader, cluster).await?;
        Workload::open(kubeconfig.connect(&self.settings.limits).await?).await
    }

    async fn gather(
        &self,
        key: &Key,
        cluster: Json,
        workload: Workload,
    ) -> Result<Reached, Problem> {
        let (management, key) = (self.reader.management, addon::key_for(key));
        let (addon, state) = tokio::try_join!(
            management.read_addon(&key),
            addon::read_state(management, &key)
        )?;
        let state = state.filter(|it| it.cluster == workload.identity);
        Ok(Reached {
            cluster,
            addon: addon.ok_or_else(gone)?,
            state: state.unwrap_or_else(|| State::new(&workload.identity)),
            workload,
        })
    }

    fn loader<'b>(&'b self, cluster: &'b Key) -> Loader<'b> {
        let library = Library {
            downloader: Downloader {
                sources: self.sources,
                allowed_sources: &[],
                reader: self.reader,
            },
            releases: &self.releases,
            limit: None,
            tenant: Some(&cluster.namespace),
        };
        Loader::sharing(library, &self.loaded)
    }

    fn services<'b>(&'b self, loader: &'b Loader, room: &'b RenderRoom) -> Services<'b> {
        Services {
            releases: loader,
            reader: self.reader,
            room,
            settings: self.settings,
        }
    }

    async fn dry_run(
        &self,
        reached: &Reached,
        loader: &Loader<'_>,
        (goal, to): &(Goal, Position),
    ) -> Result<Vec<String>, Problem> {
        let (cluster, room) = (&reached.cluster, RenderRoom::default());
        let trial = ClusterTrial {
            management: self.reader.management,
            classes: &self.classes,
            cluster,
            to,
        };
        let notes = dry_run_addons(
            Subject::new(cluster, &reached.addon.spec),
            (goal, trial),
            (loader, self.services(loader, &room)),
            &reached.workload,
            Some(&reached.state),
        )
        .await?;
        match trial.try_out(self.writes).await {
            Attempt::Passed => Ok(notes),
            Attempt::Refused(why) => Err(Problem::stall(Reason::PreflightFailed, why)),
            Attempt::Failed(problem) => Err(problem),
        }
    }

    async fn predict(
        &self,
        reached: &Reached,
        loader: &Loader<'_>,
        (goal, to): &(Goal, Position),
        notes: Vec<String>,
    ) -> Result<Previewed, Problem> {
        let (cluster, room) = (&reached.cluster, RenderRoom::default());
        let services = self.services(loader, &room);
        let destination = loader.destination(goal).await?;
        let request = Request {
            subject: Subject::new(cluster, &reached.addon.spec),
            goal,
            outline: &services.releases.load(&goal.revision).await?.outline(),
            destination: destination.as_deref(),
            services,
        };
        let prediction = addon::predict(&request, &reached.workload, &reached.state, notes).await?;
        let switch = Switch {
            cluster,
            class: &class_name(to)?,
            version: &to.kubernetes,
        };
        let replacement = self.classes.replacement(switch).await?;
        let kubernetes =
            Some(to.kubernetes.clone()).filter(|it| capi::version_of(cluster) != Some(it));
        Ok(Previewed {
            own_names: OwnNames::of(cluster, prediction.infrastructure.as_ref()),
            notes: prediction.notes,
            change: Change::new(prediction.objects, replacement.as_ref(), kubernetes),
        })
    }
}

fn gone() -> Problem {
    Problem::wait(Reason::ClusterNotFound, "it is gone")
}
