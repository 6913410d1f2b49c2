//! Reads the management cluster into nodes. Of each ClusterAddon it keeps only what is printed.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;

use super::node::{Kind, Node, Progress};
use crate::addon::key_for as addon_key;
use crate::api::{ClusterAddon, ClusterStack, ClusterStackRelease, ClusterStackRollout};
use crate::attention::{self, AddonSigns, Blockers};
use crate::capi::ClusterView;
use crate::cli::Failure;
use crate::cli::args::management::{Unreadable, list, list_clusters_as_of, list_each};
use crate::cli::output;
use crate::cluster::{Connection, Freshness};
use crate::key::Key;
use crate::reason::Reason;

pub struct Fleet {
    /// The stalled ones first, and then the others that need attention.
    pub rollouts: Vec<Node>,
    /// The stacks, and after them the releases and clusters whose parent is not to be seen.
    pub roots: Vec<Node>,
}

impl Fleet {
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        (self.rollouts.iter().chain(&self.roots)).flat_map(Node::descendants)
    }
}

/// By the name of the ClusterAddon. One that cannot be read has no signs.
type Addons = BTreeMap<Key, (Node, Option<AddonSigns>)>;

pub async fn read(management: &Connection, namespace: Option<&str>) -> Result<Fleet, Failure> {
    let (mut roots, releases, addons, clusters) = tokio::try_join!(
        read_stacks(management, namespace),
        read_releases(management, namespace),
        read_addons(management, namespace),
        list_clusters_as_of(management, namespace, Freshness::Cached),
    )?;
    let (rollouts, mut blockers) = read_rollouts(management, namespace).await;
    if let Some(namespace) = namespace {
        add_foreign_blockers(management, namespace, &clusters, &mut blockers).await;
    }
    let mut clusters = judge_clusters(clusters, addons, &blockers, namespace);

    let stacks: BTreeMap<_, _> = (roots.iter().enumerate())
        .map(|(index, it)| (Key::new(&it.namespace, &it.name), index))
        .collect();
    for (mut node, owner) in releases {
        let key = Some(Key::new(&node.namespace, &node.name));
        node.children = clusters.remove(&key).unwrap_or_default();
        match owner.and_then(|it| stacks.get(&it)) {
            Some(&stack) => roots[stack].children.push(node),
            None => roots.push(node),
        }
    }
    roots.extend(clusters.into_values().flatten());
    Ok(Fleet { rollouts, roots })
}

async fn read_stacks(
    management: &Connection,
    namespace: Option<&str>,
) -> Result<Vec<Node>, Failure> {
    let node = |stack: ClusterStack| {
        let (metadata, conditions) = (stack.metadata, stack.status.unwrap_or_default().conditions);
        Node::new(
            Kind::Stack,
            Key::of(&metadata),
            metadata.generation,
            &conditions,
        )
        .needing(attention::of_object(metadata.generation, &conditions))
    };
    let mut nodes = Vec::new();
    list_each(management, namespace, |listed| {
        nodes.push(listed.map_or_else(|it| Node::unreadable(Kind::Stack, it), node));
    })
    .await?;
    Ok(nodes)
}

/// Each release, with the stack that owns it.
async fn read_releases(
    management: &Connection,
    namespace: Option<&str>,
) -> Result<Vec<(Node, Option<Key>)>, Failure> {
    let node = |release: ClusterStackRelease| {
        let (key, generation) = (Key::of(&release.metadata), release.metadata.generation);
        let mut owners = release.owner_references().iter();
        let owner = owners.find(|it| it.controller == Some(true) && it.kind == "ClusterStack");
        let owner = owner.map(|it| Key::new(&key.namespace, &it.name));
        let conditions = release.status.unwrap_or_default().conditions;
        let causes = attention::of_object(generation, &conditions);
        let node = Node::new(Kind::Release, key, generation, &conditions);
        (node.needing(causes), owner)
    };
    let mut nodes = Vec::new();
    list_each(management, namespace, |listed| {
        nodes.push(listed.map_or_else(|it| (Node::unreadable(Kind::Release, it), None), node));
    })
    .await?;
    Ok(nodes)
}

async fn read_addons(management: &Connection, namespace: Option<&str>) -> Result<Addons, Failure> {
    let node = |addon: ClusterAddon| {
        let (signs, metadata) = (AddonSigns::of(&addon), addon.metadata);
        let status = addon.status.unwrap_or_default();
        let (key, generation) = (Key::of(&metadata), metadata.generation);
        let node = Node {
            overrides: status.overrides,
            ..Node::new(Kind::Addon, key, generation, &status.conditions)
        };
        (node, Some(signs))
    };
    let mut addons = Addons::new();
    list_each(management, namespace, |listed| {
        let (node, signs) =
            listed.map_or_else(|it| (Node::unreadable(Kind::Addon, it), None), node);
        addons.insert(Key::new(&node.namespace, &node.name), (node, signs));
    })
    .await?;
    Ok(addons)
}

/// Someone who may not list rollouts still sees the rest, and that the rollouts are missing.
async fn read_rollouts(management: &Connection, namespace: Option<&str>) -> (Vec<Node>, Blockers) {
    let (mut nodes, mut blockers) = (Vec::new(), Blockers::default());
    let mut node = |rollout: ClusterStackRollout| {
        blockers.add(&rollout, None);
        let (causes, metadata) = (attention::of_rollout(&rollout), rollout.metadata);
        let status = rollout.status.unwrap_or_default();
        let (key, generation) = (Key::of(&metadata), metadata.generation);
        let mut node = Node::new(Kind::Rollout, key, generation, &status.conditions);
        // `Progressing` is false whenever there is nothing to do.
        (node.problems).retain(|it| it.reason != Reason::RolloutComplete.as_str());
        node.progress = status.target.map(|it| Progress {
            release: it.release,
            updated: status.updated,
            clusters: status.clusters,
        });
        node.needing(causes)
    };
    let listed = list_each(management, namespace, |listed| {
        nodes.push(listed.map_or_else(|it| Node::unreadable(Kind::Rollout, it), &mut node));
    });
    if let Err(failure) = listed.await {
        let (key, why) = (Key::new(namespace.unwrap_or("*"), "*"), failure.to_string());
        nodes.push(Node::unreadable(Kind::Rollout, Unreadable { key, why }));
    }
    nodes.sort_by_key(|it| (!it.stalled, it.causes.is_empty()));
    (nodes, blockers)
}

/// A rollout is in the namespace of its stack, which a tenant may have no right to read.
async fn add_foreign_blockers(
    management: &Connection,
    namespace: &str,
    clusters: &[(Key, ClusterView)],
    blockers: &mut Blockers,
) {
    let homes = (clusters.iter()).filter_map(|(_, it)| Some(&*it.release.as_ref()?.namespace));
    for home in homes.filter(|it| *it != namespace).collect::<BTreeSet<_>>() {
        match list::<ClusterStackRollout>(management, Some(home)).await {
            Ok(rollouts) => (rollouts.iter()).for_each(|it| blockers.add(it, Some(namespace))),
            Err(failure) => {
                let warning = format!("the rollouts in {home} are not considered: {failure}");
                output::report(output::warnings(&[output::one_line(warning)]));
            }
        }
    }
}

/// The Clusters that have a ClusterAddon or should have one, by the release of their class.
fn judge_clusters(
    clusters: Vec<(Key, ClusterView)>,
    mut addons: Addons,
    blockers: &Blockers,
    namespace: Option<&str>,
) -> BTreeMap<Option<Key>, Vec<Node>> {
    let mut nodes = BTreeMap::<_, Vec<_>>::new();
    for (key, view) in clusters {
        let judge = |signs| attention::of_cluster(&view, signs, blockers.of(&key));
        let (node, causes) = match addons.remove(&addon_key(&key)) {
            Some((node, Some(signs))) => (node, judge(Some(&signs))),
            Some((mut unreadable, None)) => {
                let causes = std::mem::take(&mut unreadable.causes);
                (unreadable, causes)
            }
            None if view.release.is_none() => continue,
            None => (
                Node::new(Kind::Cluster, key.clone(), None, &[]),
                judge(None),
            ),
        };
        let node = Node {
            kind: Kind::Cluster,
            name: key.name,
            suspended: node.suspended || view.paused,
            ..node
        };
        (nodes.entry(view.release).or_default()).push(node.needing(causes));
    }

    let orphans = addons.into_values().map(|(node, signs)| match signs {
        Some(signs) => node.needing(signs.faults),
        None => node,
    });
    // A rollout of this namespace may be held up by a Cluster of another.
    let is_foreign = |it: &&Key| namespace.is_some_and(|own| own != it.namespace);
    let foreign = blockers
        .clusters()
        .filter(is_foreign)
        .map(|key| Node::named(Kind::Cluster, key.clone()).needing(blockers.of(key).to_vec()));
    let others = orphans.chain(foreign).filter(|it| !it.causes.is_empty());
    nodes.entry(None).or_default().extend(others);
    nodes
}
