//! The state that all passes share.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kube::runtime::events::{Recorder, Reporter};
use tokio::time::Instant;

use super::capi::ClusterView;
use super::interests::Interests;
use super::metrics::Metrics;
use super::mirror::Mirror;
use super::problem::{Context, Problem};
use super::queue::Queue;
use super::triggers::{AddonView, CrdView};
use super::{ClassPolicy, Scope};
use crate::api::{ClusterStack, ClusterStackRelease};
use crate::cluster::{Connection, Discovery, FIELD_MANAGER};
use crate::limits::Limits;
use crate::source::Sources;
use crate::template::functions::certificates::SpareKeys;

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
    /// What a release may cost.
    pub limits: Limits,
    /// What class charts may create.
    pub class_policy: ClassPolicy,
    /// How often a cluster's addons are checked for drift.
    pub drift_interval: Duration,
    /// How long an upgrade waits for a Helm hook before it counts as stalled.
    pub helm_hook_timeout: Duration,
    /// Passes over ClusterStacks that may work at once.
    pub stack_concurrency: usize,
    /// The same for ClusterStackReleases.
    pub release_concurrency: usize,
    /// The same for ClusterAddons.
    pub addon_concurrency: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            namespace: None,
            scope: Scope::default(),
            shard: None,
            allowed_sources: Vec::new(),
            limits: Limits::default(),
            class_policy: ClassPolicy::default(),
            drift_interval: Duration::from_mins(5),
            helm_hook_timeout: Duration::from_mins(5),
            stack_concurrency: 10,
            release_concurrency: 4,
            addon_concurrency: 10,
        }
    }
}

impl Settings {
    pub(super) fn watches(&self, namespace: &str) -> bool {
        self.namespace.as_deref().is_none_or(|own| own == namespace)
    }
}

/// A running operator.
pub struct Operator {
    pub(super) settings: Settings,
    pub(super) management: Connection,
    pub(super) sources: Sources,
    pub(super) metrics: Metrics,
    pub(super) spare_keys: Arc<SpareKeys>,
    pub(super) recorder: Recorder,
    pub(super) stacks: Mirror<ClusterStack>,
    pub(super) releases: Mirror<ClusterStackRelease>,
    pub(super) addons: Mirror<AddonView>,
    pub(super) clusters: Mirror<ClusterView>,
    pub(super) crds: Mirror<CrdView>,
    pub(super) interests: Interests,
    pub(super) stack_queue: Queue,
    pub(super) release_queue: Queue,
    pub(super) addon_queue: Queue,
    discovery: tokio::sync::Mutex<Option<(Instant, Arc<Discovery>)>>,
}

impl Operator {
    /// Prepares an operator. Nothing happens until it is [run](super::run).
    pub fn new(settings: Settings, management: Connection, sources: Sources) -> Arc<Self> {
        let reporter = Reporter {
            controller: FIELD_MANAGER.into(),
            instance: None,
        };
        Arc::new(Self {
            recorder: Recorder::new(management.client(), reporter),
            metrics: Metrics::new(settings.shard.as_deref()),
            spare_keys: Arc::default(),
            settings,
            management,
            sources,
            stacks: Mirror::default(),
            releases: Mirror::default(),
            addons: Mirror::default(),
            clusters: Mirror::default(),
            crds: Mirror::default(),
            interests: Interests::default(),
            stack_queue: Queue::default(),
            release_queue: Queue::default(),
            addon_queue: Queue::default(),
            discovery: tokio::sync::Mutex::default(),
        })
    }

    /// Waits until every mirror has been filled once.
    pub(super) async fn synced(&self) {
        tokio::join!(
            self.stacks.synced(),
            self.releases.synced(),
            self.addons.synced(),
            self.clusters.synced(),
            self.crds.synced(),
        );
    }

    /// Whether it has listed everything that it watches, and so can work.
    pub fn is_synced(&self) -> bool {
        self.synced().now_or_never().is_some()
    }

    /// The management cluster's APIs, as they were at most `max_age` before this call.
    pub(super) async fn discovery(&self, max_age: Duration) -> Result<Arc<Discovery>, Problem> {
        let asked = Instant::now();
        let mut cached = self.discovery.lock().await;
        if let Some((_, discovery)) = cached.as_ref().filter(|(at, _)| *at + max_age >= asked) {
            return Ok(discovery.clone());
        }
        let at = Instant::now();
        let discovery = Discovery::fetch(&self.management).await;
        let discovery = Arc::new(discovery.doing("listing the management cluster's APIs")?);
        *cached = Some((at, discovery.clone()));
        Ok(discovery)
    }
}
