//! Reading what a rollout decides by: the objects of its namespace, and the Clusters that may be its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::addon;
use crate::api::{ClusterAddon, ClusterStack, ClusterStackRelease, ClusterStackRollout};
use crate::capi::ClusterView;
use crate::cli::args::management::{list, list_clusters};
use crate::cli::{Failure, output};
use crate::cluster::{Connection, Path};
use crate::key::Key;
use crate::rollout::{Catalog, Namespace};

/// Our objects in the rollout's namespace.
pub struct Home {
    pub stacks: Vec<ClusterStack>,
    pub releases: Vec<ClusterStackRelease>,
    rollouts: Vec<ClusterStackRollout>,
}

impl Home {
    pub async fn read(management: &Connection, namespace: &str) -> Result<Self, Failure> {
        let home = Some(namespace);
        let (stacks, releases, rollouts) = tokio::try_join!(
            list(management, home),
            list(management, home),
            list(management, home)
        )?;
        Ok(Self {
            stacks,
            releases,
            rollouts,
        })
    }

    /// The namespace as a rollout sees it, with `rollout` in place of its namesake.
    pub fn with(&self, rollout: &ClusterStackRollout) -> Namespace {
        fn shared<T: Clone>(objects: &[T]) -> Vec<Arc<T>> {
            objects.iter().cloned().map(Arc::new).collect()
        }
        let catalog = Catalog::new(&shared(&self.stacks), &shared(&self.releases));
        let mut namespace = Namespace::new(Arc::new(catalog), shared(&self.rollouts));
        namespace.insert(Arc::new(rollout.clone()));
        namespace
    }
}

/// Clusters, and what is kept of their ClusterAddons.
pub struct Clusters<T> {
    views: Vec<(Key, ClusterView)>,
    addons: BTreeMap<Key, T>,
}

impl<T> Clusters<T> {
    /// Those of all namespaces, or only those of `home` if the others may not be listed.
    pub async fn read(
        management: &Connection,
        home: &str,
        keep: fn(&ClusterAddon) -> T,
    ) -> Result<Self, Failure> {
        let (scope, views) = match list_clusters(management, None).await {
            Ok(all) => (None, all),
            Err(error) => {
                output::report(format_args!(
                    "warning: the Clusters of other namespaces are left out: {error}\n"
                ));
                (Some(home), list_clusters(management, Some(home)).await?)
            }
        };
        let keep = |object| {
            let addon: ClusterAddon = serde_json::from_value(object).ok()?;
            Some((Key::of(&addon.metadata), keep(&addon)))
        };
        let addons = management
            .list(&Path::all::<ClusterAddon>(scope), keep)
            .await;
        let addons = addons.map_err(|error| format!("listing ClusterAddons failed: {error}"))?;
        Ok(Self {
            views,
            addons: addons.into_iter().collect(),
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &ClusterView, Option<&T>)> {
        (self.views.iter()).map(|(key, view)| (key, view, self.addons.get(&addon::key_for(key))))
    }
}
