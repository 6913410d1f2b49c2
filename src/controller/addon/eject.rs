//! Handing a cluster's addons to Helm, outside the operator, for `clusterstack eject`.

use std::time::Duration;

use kube::ResourceExt;
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep};

use super::revisions::Loader;
use crate::addon::{
    self, Ejection, Goal, Kubeconfig, Releases, Request, Services, Subject, Workload,
};
use crate::api::{ClusterAddon, ClusterStackRelease, Condition, ConditionType};
use crate::capi;
use crate::cluster::Path;
use crate::controller::content::Downloader;
use crate::controller::runtime::{Reported, Store};
use crate::controller::stored_content::Library;
use crate::key::Key;
use crate::management::{Context, Management, Reader};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::render_pool::RenderRoom;
use crate::source::Sources;

/// How long a running operator may take to end its reconcile and report the suspension.
const SUSPENDED_WITHIN: Duration = Duration::from_secs(45);

/// One cluster whose addons go to Helm.
pub struct Ejector<'a> {
    management: &'a Management,
    sources: &'a Sources,
    settings: &'a addon::Settings,
    cluster: Json,
    addon: ClusterAddon,
    pub workload: Workload,
}

impl<'a> Ejector<'a> {
    /// Reads the Cluster and its ClusterAddon, and connects to its workload cluster.
    pub async fn open(
        management: &'a Management,
        sources: &'a Sources,
        settings: &'a addon::Settings,
        key: &Key,
    ) -> Result<Self, Problem> {
        let cluster = management.read_cluster(key, None).await?;
        let cluster = cluster.ok_or_else(|| refusal(format!("Cluster {key} does not exist")))?;
        let addon = management.read_addon(&addon::key_for(key)).await?;
        let addon = addon.ok_or_else(|| refusal(format!("Cluster {key} has no ClusterAddon")))?;
        let kubeconfig = Kubeconfig::read(Reader::from(management), &cluster).await?;
        let workload = Workload::open(kubeconfig.connect(&settings.limits).await?).await?;
        Ok(Self {
            management,
            sources,
            settings,
            cluster,
            addon,
            workload,
        })
    }

    /// The ClusterAddon.
    pub fn key(&self) -> Key {
        Key::of(&self.addon.metadata)
    }

    /// What would be written, going by the state as it is stored now.
    pub async fn plan(&self) -> Result<Ejection, Problem> {
        let (key, reader) = (self.key(), Reader::from(self.management));
        let state = addon::read_state(self.management, &key).await?;
        let state = state.filter(|it| it.cluster == self.workload.identity);
        let Some((state, revision)) = state
            .as_ref()
            .and_then(|it| Some((it, it.history.get(it.history.latest()?)?)))
        else {
            return Err(refusal(format!(
                "ClusterAddon {key} has installed nothing in this cluster, or its state is lost"
            )));
        };
        let releases = self.releases().await?;
        let loader = Loader::new(Library {
            downloader: Downloader {
                sources: self.sources,
                allowed_sources: &[],
                reader,
            },
            releases: &releases,
            limit: None,
            tenant: Some(&key.namespace),
        });
        let request = Request {
            subject: Subject::new(&self.cluster, &self.addon.spec),
            goal: &Goal::new(revision.clone()),
            outline: &loader.load(revision).await?.outline(),
            destination: None,
            services: Services {
                releases: &loader,
                reader,
                room: &RenderRoom::default(),
                settings: self.settings,
            },
        };
        Box::pin(addon::plan_ejection(&request, state, &self.workload)).await
    }

    /// The releases beside the Cluster's class. Any of them may list the stored content.
    async fn releases(&self) -> Result<Store<ClusterStackRelease>, Problem> {
        let class = capi::class_of(&self.cluster).unwrap_or_else(|| self.key());
        let all = Path::all::<ClusterStackRelease>(Some(&class.namespace));
        let read = |it| serde_json::from_value::<ClusterStackRelease>(it).ok();
        let listed = self.management.list(&all, read).await;
        let listed = listed.context("listing ClusterStackReleases")?.into_iter();
        Ok(listed.map(|it| (Key::of(&it.metadata), it)).collect())
    }

    /// Suspends the ClusterAddon. Returns whether an operator has confirmed that it has stopped.
    pub async fn suspend(&self) -> Result<bool, Problem> {
        // If someone resumes it by mistake, it must not take the releases back.
        let spec = json!({"spec": {"suspend": true, "adoptHelmReleases": false}});
        let patched = self.management.patch(&self.addon.path(), &spec).await;
        patched.context(format!("suspending ClusterAddon {}", self.addon.name_any()))?;
        let deadline = Instant::now() + SUSPENDED_WITHIN;
        while Instant::now() < deadline {
            let addon = self.management.read_addon(&self.key()).await?;
            let conditions = addon
                .and_then(|it| it.status)
                .unwrap_or_default()
                .conditions;
            let has =
                |type_: ConditionType| type_.find(&conditions).is_some_and(Condition::is_true);
            if has(ConditionType::Suspended) || has(ConditionType::Paused) {
                return Ok(true);
            }
            sleep(Duration::from_millis(200)).await;
        }
        Ok(false)
    }
}

fn refusal(message: String) -> Problem {
    Problem::stall(Reason::NotEjected, message)
}
