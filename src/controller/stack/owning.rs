//! Making, sharing and giving up ClusterStackReleases.
//!
//! The first stack to want a release controls it. Another stack with the same source becomes a
//! second owner, and one with a different source is turned away. Owners are matched by name,
//! since a restore changes every UID.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::plan::Owned;
use super::provider::Template;
use crate::api::{
    ClusterStack, ClusterStackRelease, ClusterStackReleaseSpec, SourceSpec, finalizer,
};
use crate::capi::ClusterView;
use crate::cluster::Path;
use crate::controller::runtime::{Queue, Reported, Store, edit};
use crate::controller::scope::Scope;
use crate::controller::{pause, release};
use crate::key::Key;
use crate::management::{Bans, Context, Management};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{Series, Version};

/// A stack, as the owner of its releases.
pub struct Owner<'a> {
    pub management: &'a Management,
    pub releases: &'a Store<ClusterStackRelease>,
    pub release_queue: &'a Queue,
    pub clusters: &'a Store<ClusterView>,
    pub scope: &'a Scope,
    pub stack: &'a ClusterStack,
    pub template: Option<&'a Template<'a>>,
    pub series: &'a Series,
    pub bans: &'a Bans,
}

impl Owner<'_> {
    /// The stack's releases by version, as the watch has last seen them.
    pub fn owned(&self) -> Vec<(Owned, Arc<ClusterStackRelease>)> {
        let releases = self.releases;
        self.with_facts(releases.filter(|_, release| owns(self.stack, release)))
    }

    /// Like `owned`, but from a fresh read, which a deletion needs.
    pub async fn read_owned(&self) -> Result<Vec<(Owned, Arc<ClusterStackRelease>)>, Problem> {
        let if_owned = |release| {
            let release: ClusterStackRelease = serde_json::from_value(release).ok()?;
            owns(self.stack, &release).then(|| (Key::of(&release.metadata), Arc::new(release)))
        };
        let path = Path::all::<ClusterStackRelease>(Some(self.stack.namespace_name()));
        let listed = self.management.list(&path, if_owned).await;
        Ok(self.with_facts(listed.context("listing ClusterStackReleases")?))
    }

    /// The versions that Clusters of the stack's namespace name, and that no other stack has installed.
    pub fn awaited(&self) -> BTreeSet<Version> {
        let namespace = self.stack.namespace_name();
        let clusters = self.clusters.filter(|key, _| key.namespace == namespace);
        let named = clusters.iter().filter_map(|(_, it)| it.release.as_ref());
        let is_ours = |key: &&Key| {
            key.namespace == namespace
                && (self.releases.get(key)).is_none_or(|release| owns(self.stack, &release))
        };
        (named.filter(is_ours))
            .filter_map(|key| self.series.version_of(&key.name))
            .collect()
    }

    fn with_facts(
        &self,
        releases: Vec<(Key, Arc<ClusterStackRelease>)>,
    ) -> Vec<(Owned, Arc<ClusterStackRelease>)> {
        let facts = |(key, release): (Key, Arc<ClusterStackRelease>)| {
            let owned = Owned {
                version: self.series.version_of(&key.name)?,
                created: release.creation_timestamp()?.0,
                ready: release.status.as_ref().is_some_and(|status| status.ready),
                applied: release::was_applied(&release),
                in_use: self.is_in_use(&key),
                ban: self.bans.of(&key.name).cloned(),
            };
            Some((owned, release))
        };
        let mut owned: Vec<_> = releases.into_iter().filter_map(facts).collect();
        owned.sort_by(|a, b| a.0.version.cmp(&b.0.version));
        owned
    }

    fn is_in_use(&self, release: &Key) -> bool {
        let uses = |_: &Key, cluster: &ClusterView| cluster.release.as_ref() == Some(release);
        !self.clusters.keys(uses).is_empty()
    }

    /// Lets a new stack take over the releases that a deleted one has left to Clusters, whether or not it
    /// names their versions. An older stack does not: its settings were never meant for those Clusters.
    pub async fn adopt_orphans(&self, stacks: &Store<ClusterStack>) -> Result<(), Problem> {
        if (self.stack.status.as_ref()).is_some_and(|status| !status.summary.is_empty()) {
            return Ok(());
        }
        let namespace = self.stack.namespace_name();
        let source = repository(self.stack.spec.source.as_ref());
        let candidates = self.releases.filter(|key, release| {
            key.namespace == namespace
                && self.series.version_of(&key.name).is_some()
                && repository(release.spec.source.as_ref()) == source
        });
        let exists = |owner: &OwnerReference| {
            is_stack(owner) && stacks.get(&Key::new(namespace, &owner.name)).is_some()
        };
        for (key, release) in candidates {
            if !release.owner_references().iter().any(exists) && self.is_in_use(&key) {
                self.keep(&release).await?;
            }
        }
        Ok(())
    }

    /// Whether the release takes its spec from this stack, and is to stay.
    pub fn controls(&self, release: &ClusterStackRelease) -> bool {
        let mut owners = release.owner_references().iter();
        release.metadata.deletion_timestamp.is_none()
            && owners.any(|owner| self.is_me(owner) && owner.controller == Some(true))
    }

    /// Ensures that each version has a release, and returns the problems.
    pub async fn claim_all(&self, versions: &BTreeSet<Version>) -> Vec<Problem> {
        let mut problems = Vec::new();
        for version in versions {
            problems.extend(self.claim(&self.key(version)).await.err());
        }
        problems
    }

    async fn claim(&self, key: &Key) -> Result<(), Problem> {
        match self.releases.get(key) {
            Some(release) => self.keep(&release).await,
            None => self.create(key).await,
        }
    }

    /// Brings a release's owners and spec up to date. The write fails if it has changed since it was read.
    pub async fn keep(&self, release: &ClusterStackRelease) -> Result<(), Problem> {
        let key = &Key::of(&release.metadata);
        let mut owners = release.owner_references().to_vec();
        let mut spec = self.release_spec(key);
        let controller = self.other_controller(release).await?;
        let is_mine = controller.is_none() && owners.iter().any(|owner| self.is_me(owner));
        if !is_mine && repository(release.spec.source.as_ref()) != repository(spec.source.as_ref())
        {
            let message = match controller {
                Some(controller) => format!(
                    "ClusterStack {controller} already has the release {} from another source; \
                     use one of the two stacks in another namespace, or delete one",
                    key.name
                ),
                None => format!(
                    "the release {} is left from a stack with another source; delete it once no Cluster uses it",
                    key.name
                ),
            };
            return Err(Problem::stall(Reason::ReleaseClaimed, message));
        }
        if let Some(controller) = controller
            .as_ref()
            .filter(|_| spec.verify.is_some() && spec.verify != release.spec.verify)
        {
            let message = format!(
                "ClusterStack {controller} already has the release {}, with another spec.verify; make the two agree",
                key.name
            );
            return Err(Problem::stall(Reason::ReleaseClaimed, message));
        }
        if controller.is_some() {
            spec = release.spec.clone();
        } else {
            owners.retain(|owner| {
                self.is_me(owner) || !(is_stack(owner) && owner.controller == Some(true))
            });
        }
        let me = self.reference(controller.is_none());
        match owners.iter_mut().find(|owner| self.is_me(owner)) {
            Some(mine) => *mine = me,
            None => owners.push(me),
        }
        self.update(release, &owners, &spec).await?;
        if release.metadata.deletion_timestamp.is_some() {
            // If Clusters use the release, its controller now replaces it. A new owner alone
            // triggers no reconcile.
            self.release_queue.trigger(key.clone());
        }
        Ok(())
    }

    /// Deletes the release, or leaves it to its other owners.
    pub async fn give_up(&self, release: &ClusterStackRelease) -> Result<(), Problem> {
        let key = Key::of(&release.metadata);
        let mut owners = release.owner_references().to_vec();
        owners.retain(|owner| !self.is_me(owner));
        let is_shared = owners.iter().any(is_stack);
        let is_going = !is_shared && release.metadata.deletion_timestamp.is_some();
        let is_paused = pause::by_annotation(release).is_some();
        if is_going || is_paused || self.management.is_in_use(&key).await? {
            return Ok(());
        }
        self.confirm_spec().await?;
        if is_shared {
            return self.update(release, &owners, &release.spec).await;
        }
        tracing::info!(
            release = key.name,
            "deleting a release that is neither wanted nor in use"
        );
        let deleted = self
            .management
            .delete(&release.path(), &release.metadata)
            .await;
        deleted.context(format!("deleting ClusterStackRelease {}", key.name))
    }

    /// Fails if the stack was edited since this reconcile read it. With a slow source, that read
    /// can be old.
    async fn confirm_spec(&self) -> Result<(), Problem> {
        let (read, path) = (&self.stack.metadata, self.stack.path());
        let live = self.management.metadata(&path).await;
        let is_current = (live.context("reading the ClusterStack")?)
            .is_some_and(|live| live.uid == read.uid && live.generation == read.generation);
        is_current.then_some(()).ok_or_else(Problem::reread)
    }

    async fn create(&self, key: &Key) -> Result<(), Problem> {
        if release::read_copy(self.management, key).await?.is_some() {
            // The release is being replaced, and comes back with its pins.
            return Ok(());
        }
        let mut release = ClusterStackRelease::new(&key.name, self.release_spec(key));
        release.owner_references_mut().push(self.reference(true));
        release.finalizers_mut().push(finalizer::RELEASE.into());
        let scope = self.scope;
        scope.hand_down(self.stack.labels(), &mut release.metadata.labels);
        let collection = Path::all::<ClusterStackRelease>(Some(&key.namespace));
        match self.management.create(&collection, &json!(release)).await {
            // The store lags. When it catches up, there is another reconcile.
            Err(error) if error.is_conflict() => Ok(()),
            created => created
                .map(drop)
                .context(format!("creating ClusterStackRelease {}", key.name)),
        }
    }

    async fn update(
        &self,
        release: &ClusterStackRelease,
        owners: &[OwnerReference],
        spec: &ClusterStackReleaseSpec,
    ) -> Result<(), Problem> {
        edit(self.management, &mut release.clone(), |release| {
            *release.owner_references_mut() = owners.to_vec();
            release.spec = spec.clone();
            if self.controls(release) {
                let scope = self.scope;
                scope.hand_down(self.stack.labels(), &mut release.metadata.labels);
            }
        })
        .await
    }

    /// The name of the stack that controls the release, if that is another one and it exists.
    async fn other_controller(
        &self,
        release: &ClusterStackRelease,
    ) -> Result<Option<String>, Problem> {
        let mut owners = release.owner_references().iter();
        let other = owners
            .find(|owner| is_stack(owner) && owner.controller == Some(true) && !self.is_me(owner));
        let Some(other) = other else { return Ok(None) };
        let found = self
            .management
            .metadata(&Path::of::<ClusterStack>(
                self.stack.namespace_name(),
                &other.name,
            ))
            .await;
        Ok(found
            .context(format!("reading ClusterStack {}", other.name))?
            .and_then(|found| found.name))
    }

    fn release_spec(&self, release: &Key) -> ClusterStackReleaseSpec {
        ClusterStackReleaseSpec {
            provider_ref: self
                .template
                .map(|template| template.reference_for(release)),
            ..ClusterStackReleaseSpec::of(&self.stack.spec)
        }
    }

    fn key(&self, version: &Version) -> Key {
        let name = self.series.release(version.clone());
        Key::new(self.stack.namespace_name(), name.object_name())
    }

    fn reference(&self, controller: bool) -> OwnerReference {
        OwnerReference {
            controller: Some(controller),
            ..self.stack.owner_ref(&()).unwrap_or_default()
        }
    }

    fn is_me(&self, owner: &OwnerReference) -> bool {
        refers_to(owner, self.stack)
    }
}

pub fn owns(stack: &ClusterStack, release: &ClusterStackRelease) -> bool {
    let mut owners = release.owner_references().iter();
    release.namespace_name() == stack.namespace_name() && owners.any(|it| refers_to(it, stack))
}

fn refers_to(owner: &OwnerReference, stack: &ClusterStack) -> bool {
    is_stack(owner) && Some(&owner.name) == stack.metadata.name.as_ref()
}

fn is_stack(owner: &OwnerReference) -> bool {
    owner.kind == ClusterStack::kind(&())
}

/// A source without its credentials.
fn repository(source: Option<&SourceSpec>) -> Option<SourceSpec> {
    source.map(|source| SourceSpec {
        secret_ref: None,
        ..source.clone()
    })
}
