//! What each namespace has stored, and what of that is needed, from fresh reads.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::{ListParams, PartialObjectMeta};
use kube::{Api, ResourceExt};
use serde_json::Value as Json;

use super::entries::{charts_of, own_content};
use crate::addon::{self, Stored};
use crate::api::{ClusterStackRelease, ClusterStackRollout, ConditionType};
use crate::capi;
use crate::cluster::{Path, describe};
use crate::controller::operator::Operator;
use crate::controller::pause;
use crate::key::Key;
use crate::management::content::{self, Address, ContentId, Index, Part, Used, Uses};
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::rollout::Progress;

const PAGE_SIZE: u32 = 100;
const PAGE_TIME_LIMIT: Duration = Duration::from_secs(30);

/// What one namespace has stored.
#[derive(Default)]
pub struct Holdings {
    pub parts: Vec<Part>,
    /// Each release's resource version and index, by the release's name.
    pub indexes: BTreeMap<String, (Option<String>, Index)>,
    /// Why the namespace's needs are not fully known, if they are not.
    pub doubt: Option<String>,
    /// The stems of the parts.
    stored: BTreeSet<String>,
    needed_ids: BTreeSet<ContentId>,
    needed_stems: BTreeSet<String>,
}

impl Holdings {
    pub fn needs(&self, part: &Part) -> bool {
        self.needed_stems.contains(part.stem())
    }

    /// Whether an entry of an index is of no use any more: nothing needs it, and its Secrets
    /// have gone or stay for another entry with the same bytes.
    pub fn is_spent(&self, id: &ContentId, address: Address) -> bool {
        let stem = address.stem();
        !self.needed_ids.contains(id)
            && (!self.stored.contains(&stem) || self.needed_stems.contains(&stem))
    }

    /// Records that content is needed. Only stored content is recorded, so a cluster's state cannot
    /// make these sets grow.
    fn need_content(&mut self, id: &ContentId) {
        let entries = self
            .indexes
            .values()
            .filter_map(|(_, it)| it.entries.get(id));
        for entry in entries {
            self.needed_ids.insert(id.clone());
            self.needed_stems.insert(entry.address.stem());
        }
    }

    fn need_settings(&mut self, address: Address) {
        self.needed_stems
            .extend(self.stored.get(&address.stem()).cloned());
    }
}

/// The namespaces that have anything stored.
#[derive(Default)]
pub struct Needs(pub BTreeMap<String, Holdings>);

impl Needs {
    /// Lists the Secrets first, so the later reads see every user that existed at that time.
    pub async fn read(operator: &Operator) -> Result<Self, Problem> {
        let (management, mut needs) = (&operator.management, Self::default());
        let mut pages = SecretPages::new(management, content::SECRET_TYPE);
        while let Some(page) = pages.next().await? {
            for part in page.iter().filter_map(Part::of) {
                let holdings = needs.0.entry(part.key.namespace.clone()).or_default();
                holdings.stored.insert(part.stem().into());
                holdings.parts.push(part);
            }
        }
        needs.read_releases(management).await?;
        if !needs.0.is_empty() {
            needs.read_rollouts(management).await?;
            needs.read_states(operator).await?;
        }
        for (key, stack) in operator.stacks.filter(|_, _| true) {
            let conditions = stack.status.as_ref().map_or(&[][..], |it| &it.conditions);
            // During a move, a stack is paused before anything of it is copied.
            if ConditionType::Paused.find(conditions).is_some()
                || pause::by_annotation(&*stack).is_some()
            {
                needs.doubt(
                    &key.namespace,
                    format!("ClusterStack {} is paused", key.name),
                );
            }
        }
        Ok(needs)
    }

    fn doubt(&mut self, namespace: &str, why: String) {
        if let Some(holdings) = self.0.get_mut(namespace) {
            holdings.doubt.get_or_insert(why);
        }
    }

    async fn read_releases(&mut self, management: &Management) -> Result<(), Problem> {
        let view = |object: Json| {
            let key = capi::key_of(&object);
            let facts = parse(object).and_then(|release: ClusterStackRelease| {
                pause::by_annotation(&release).map_or(Ok(()), Err)?;
                Ok((
                    release.resource_version(),
                    Index::of(&release)?,
                    own_content(&release)?,
                ))
            });
            Some((key, facts))
        };
        let path = Path::all::<ClusterStackRelease>(management.namespace());
        let releases =
            (management.list(&path, view).await).context("listing ClusterStackReleases")?;
        // Any release of a namespace may have the entry, so all indexes come first.
        for (key, facts) in &releases {
            if let Ok((version, index, _)) = facts
                && !index.entries.is_empty()
            {
                let holdings = self.0.entry(key.namespace.clone()).or_default();
                (holdings.indexes).insert(key.name.clone(), (version.clone(), index.clone()));
            }
        }
        for (key, facts) in releases {
            match facts {
                Ok((.., own)) => self.need_content(&key.namespace, own),
                Err(why) => self.doubt(
                    &key.namespace,
                    format!("ClusterStackRelease {}: {why}", key.name),
                ),
            }
        }
        Ok(())
    }

    /// A new cluster of a wave gets the wave's settings, and so their extra charts.
    async fn read_rollouts(&mut self, management: &Management) -> Result<(), Problem> {
        let view = |object: Json| {
            let key = capi::key_of(&object);
            let progress = parse(object).and_then(|it: ClusterStackRollout| Progress::of(&it));
            let facts = progress.map(Option::unwrap_or_default).map(|it| {
                let charts: Vec<_> = it.inline_settings().flat_map(charts_of).collect();
                (it.stored_settings().collect::<Vec<_>>(), charts)
            });
            Some((key, facts))
        };
        let path = Path::all::<ClusterStackRollout>(management.namespace());
        let rollouts =
            (management.list(&path, view).await).context("listing ClusterStackRollouts")?;
        for (Key { namespace, name }, facts) in rollouts {
            let noted = match facts {
                Ok((addresses, charts)) => {
                    self.need_content(&namespace, charts);
                    self.need_wave_settings(management, &namespace, addresses)
                        .await
                }
                Err(why) => Err(why),
            };
            if let Err(why) = noted {
                self.doubt(&namespace, format!("ClusterStackRollout {name}: {why}"));
            }
        }
        Ok(())
    }

    async fn need_wave_settings(
        &mut self,
        management: &Management,
        namespace: &str,
        addresses: Vec<Address>,
    ) -> Result<(), Problem> {
        let Some(holdings) = self.0.get_mut(namespace) else {
            return Ok(());
        };
        for address in addresses {
            holdings.need_settings(address);
            let settings = management.content.read_settings(namespace, address).await?;
            for id in settings.iter().flat_map(charts_of) {
                holdings.need_content(&id);
            }
        }
        Ok(())
    }

    /// Reads the cluster states of all namespaces and shards, since any Cluster may use any
    /// release.
    async fn read_states(&mut self, operator: &Operator) -> Result<(), Problem> {
        let management = &operator.management;
        let clusters = operator.clusters.filter(|_, it| it.release.is_some());
        let mut unseen: BTreeMap<_, _> = (clusters.into_iter())
            .map(|(key, view)| (Stored::secret_of(&addon::key_for(&key)), view))
            .collect();
        let mut doubts = Vec::new();
        let mut pages = SecretPages::new(management, Stored::SECRET_TYPE);
        while let Some(page) = pages.next().await? {
            for secret in page {
                let key = Key::of(&secret);
                let cluster = unseen.remove(&key);
                let uses = match Uses::of(&secret) {
                    None => Stored::read_uses(management, &key).await,
                    known => Ok(known),
                };
                match uses {
                    Ok(uses) => self.need_all(&key.namespace, uses),
                    Err(why) => doubts.push((key, cluster, why.message)),
                }
            }
        }
        // A move brings a Cluster paused, and its state later.
        for (key, cluster) in unseen.into_iter().filter(|(_, it)| it.paused) {
            doubts.push((
                key,
                Some(cluster),
                "its Cluster is paused, and it is not here".into(),
            ));
        }
        for (key, cluster, why) in doubts {
            let class = cluster.as_ref().and_then(|it| it.release.as_ref());
            for object in class.into_iter().chain([&key]) {
                self.doubt(&object.namespace, format!("the state {key}: {why}"));
            }
        }
        Ok(())
    }

    fn need_all(&mut self, home: &str, uses: Option<Uses>) {
        for used in uses.into_iter().flat_map(|it| it.items) {
            match used {
                Used::Content { namespace, id } => self.need_content(&namespace, [id]),
                Used::Settings(address) => {
                    if let Some(holdings) = self.0.get_mut(home) {
                        holdings.need_settings(address);
                    }
                }
            }
        }
    }

    fn need_content(&mut self, namespace: &str, ids: impl IntoIterator<Item = ContentId>) {
        if let Some(holdings) = self.0.get_mut(namespace) {
            ids.into_iter().for_each(|id| holdings.need_content(&id));
        }
    }
}

fn parse<K: serde::de::DeserializeOwned>(object: Json) -> Result<K, Problem> {
    serde_json::from_value(object)
        .map_err(|_| Problem::stall(Reason::InvalidSpec, "it does not fit its CRD"))
}

/// The metadata of the Secrets of one type, a page at a time. Their data is never sent.
struct SecretPages {
    api: Api<PartialObjectMeta<Secret>>,
    /// None after the last page.
    next: Option<ListParams>,
}

impl SecretPages {
    fn new(management: &Management, type_: &str) -> Self {
        let first = ListParams::default().fields(&format!("type={type_}"));
        Self {
            api: match management.namespace() {
                Some(namespace) => Api::namespaced(management.client(), namespace),
                None => Api::all(management.client()),
            },
            next: Some(first.limit(PAGE_SIZE)),
        }
    }

    async fn next(&mut self) -> Result<Option<Vec<ObjectMeta>>, Problem> {
        let Some(params) = self.next.take() else {
            return Ok(None);
        };
        let failed = |why: String| {
            Problem::retry(
                Reason::RequestFailed,
                format!("listing Secrets failed: {why}"),
            )
        };
        let page = tokio::time::timeout(PAGE_TIME_LIMIT, self.api.list(&params)).await;
        let page = page.map_err(|_| failed(format!("no answer within {PAGE_TIME_LIMIT:?}")))?;
        let page = page.map_err(|error| failed(describe(&error)))?;
        let token = page.metadata.continue_.filter(|it| !it.is_empty());
        self.next = token.map(|it| params.continue_token(&it));
        Ok(Some(page.items.into_iter().map(|it| it.metadata).collect()))
    }
}
