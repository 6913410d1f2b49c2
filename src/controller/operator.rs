//! The state that all reconciles share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use kube::ResourceExt;

use super::class_policy::ClassPolicy;
use super::content::Downloader;
use super::metrics::counters::Metrics;
use super::runtime::{
    DependencyIndex, Locks, Observe, Queue, Recorder, Requeue, StatusWriter, Store,
};
use super::scope::Scope;
use super::seen_addons::SeenAddons;
use super::stored_content::Library;
use super::views::{AddonView, CrdView};
use crate::addon;
use crate::api::{ClusterStack, ClusterStackRelease, ClusterStackRollout};
use crate::capi::ClusterView;
use crate::cluster::{Connection, ObjectId, WatchBudget};
use crate::key::Key;
use crate::management::{Bans, Management, Reader};
use crate::problem::Problem;
use crate::rollout::{Catalog, Clock, Namespace};
use crate::source::Sources;

/// What the operator's flags decide.
pub struct Settings {
    /// The one namespace to work in, if not all.
    pub namespace: Option<String>,
    /// The labels of the objects to work on.
    pub scope: Scope,
    /// The name of this process's shard, if there are several.
    pub shard: Option<String>,
    /// What the address of a `spec.source` must start with. If empty, any is allowed.
    pub allowed_sources: Vec<String>,
    /// The most bytes that are stored for one release.
    pub max_stored_content: u64,
    /// How long stored content stays once nothing needs it.
    pub stored_content_grace: Duration,
    /// What class charts may create.
    pub class_policy: ClassPolicy,
    /// What the addon engine works with. Its limits hold for classes too.
    pub addon: addon::Settings,
    /// Whether to watch the workload clusters, and not only poll them.
    pub watches_workloads: bool,
    /// The most concurrent reconciles of ClusterStacks.
    pub stack_concurrency: usize,
    /// The most concurrent reconciles of ClusterStackReleases.
    pub release_concurrency: usize,
    /// The most concurrent reconciles of ClusterAddons.
    pub addon_concurrency: usize,
}

/// A running operator.
pub struct Operator {
    pub settings: Settings,
    pub management: Management,
    pub(super) sources: Sources,
    pub(super) metrics: Metrics,
    pub(super) recorder: Recorder,
    pub(super) watch_budget: Arc<WatchBudget>,
    pub(super) stacks: Store<ClusterStack>,
    pub(super) releases: Store<ClusterStackRelease>,
    pub(super) rollouts: Store<ClusterStackRollout>,
    pub(super) addons: Store<AddonView>,
    pub(super) clusters: Store<ClusterView>,
    pub(super) crds: Store<CrdView>,
    pub(super) seen_addons: SeenAddons,

    pub(super) dependencies: DependencyIndex,
    pub(super) class_locks: Locks<ObjectId>,
    pub(super) stack_queue: Queue,
    pub(super) release_queue: Queue,
    pub(super) rollout_queue: Queue,
    pub(super) addon_queue: Queue,
    started: Instant,
}

impl Operator {
    /// Prepares an operator. Nothing happens until it is run.
    pub fn new(settings: Settings, management: Connection, sources: Sources) -> Arc<Self> {
        let recorder = Recorder::new(management.clone());
        let mut management = Management::new(management, settings.namespace.clone());
        management.content.grace = settings.stored_content_grace;
        Arc::new(Self {
            recorder,
            metrics: Metrics::new(settings.shard.as_deref()),
            management,
            watch_budget: WatchBudget::of_this_process(),
            settings,
            sources,
            stacks: Store::default(),
            releases: Store::default(),
            rollouts: Store::default(),
            addons: Store::default(),
            clusters: Store::default(),
            crds: Store::default(),
            seen_addons: SeenAddons::default(),

            dependencies: DependencyIndex::default(),
            class_locks: Locks::default(),
            stack_queue: Queue::default(),
            release_queue: Queue::default(),
            rollout_queue: Queue::default(),
            addon_queue: Queue::default(),
            started: Instant::now(),
        })
    }

    /// Waits until every store has been filled once.
    pub(super) async fn synced(&self) {
        tokio::join!(
            self.stacks.synced(),
            self.releases.synced(),
            self.rollouts.synced(),
            self.addons.synced(),
            self.clusters.synced(),
            self.crds.synced(),
        );
    }

    /// Whether it has listed everything that it watches, and so can work.
    pub fn is_synced(&self) -> bool {
        self.synced().now_or_never().is_some()
    }

    /// Whether this shard plans the rollout. The shard that has the rollout's stack does.
    pub(super) fn leads(&self, rollout: &ClusterStackRollout) -> bool {
        let stack = self.stacks.get(&Key::new(
            rollout.namespace().unwrap_or_default(),
            &rollout.spec.stack,
        ));
        (self.settings.scope).covers(stack.as_ref().map_or(rollout.labels(), |it| it.labels()))
    }

    /// Our objects in one namespace, as the watches have last seen them.
    pub(super) fn namespace(&self, name: &str) -> Namespace {
        fn of<T>(store: &Store<T>, namespace: &str) -> Vec<Arc<T>> {
            let found = store.filter(|key, _| key.namespace == namespace);
            found.into_iter().map(|(_, it)| it).collect()
        }
        let catalog = Catalog::new(&of(&self.stacks, name), &of(&self.releases, name));
        Namespace::new(Arc::new(catalog), of(&self.rollouts, name))
    }

    /// The bans in a stack's namespace. The stack was read afresh, and the rest is as the watches have seen it.
    pub(super) fn bans_with(&self, stack: &ClusterStack) -> Bans {
        let own = Key::of(&stack.metadata);
        let others = (self.stacks).filter(|key, _| key.namespace == own.namespace && *key != own);
        let releases = (self.releases).filter(|key, _| key.namespace == own.namespace);
        Bans::new(
            others.iter().map(|(_, it)| &**it).chain([stack]),
            releases.iter().map(|(_, it)| &**it),
        )
    }

    /// Why no cluster should move to the release, if it is blocked or withdrawn.
    pub(super) fn ban_of(&self, release: &Key) -> Option<Problem> {
        let stacks = (self.stacks).filter(|key, it| {
            !it.spec.blocked_versions.is_empty() && key.namespace == release.namespace
        });
        let stacks = stacks.iter().map(|(_, it)| &**it);
        let bans = Bans::new(stacks, self.releases.get(release).as_deref());
        bans.of(&release.name).cloned()
    }

    pub(super) fn clock(&self) -> Clock {
        Clock {
            wall: Timestamp::now(),
            uptime: self.started.elapsed(),
        }
    }

    /// Each queue, with the kind that it is for.
    pub(super) fn queues(&self) -> [(&'static str, &Queue); 4] {
        [
            ("ClusterStack", &self.stack_queue),
            ("ClusterStackRelease", &self.release_queue),
            ("ClusterStackRollout", &self.rollout_queue),
            ("ClusterAddon", &self.addon_queue),
        ]
    }

    pub(super) fn downloader<'a>(&'a self, reader: Reader<'a>) -> Downloader<'a> {
        Downloader {
            sources: &self.sources,
            allowed_sources: &self.settings.allowed_sources,
            reader,
        }
    }

    /// `tenant` is the namespace of the Cluster that asks, if one does.
    pub(super) fn library<'a>(
        &'a self,
        reader: Reader<'a>,
        tenant: Option<&'a str>,
    ) -> Library<'a> {
        Library {
            downloader: self.downloader(reader),
            releases: &self.releases,
            limit: Some(self.settings.max_stored_content),
            tenant,
        }
    }

    pub(super) fn status_writer(&self) -> StatusWriter<'_> {
        StatusWriter {
            connection: &self.management,
            recorder: &self.recorder,
        }
    }
}

impl Observe for Operator {
    fn reconciled(&self, kind: &'static str, requeue: Requeue, took: Duration) {
        self.metrics.reconciled(kind, requeue, took);
    }
}
