//! Which kinds an API server serves, and where.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};

use futures::{StreamExt, stream};
use http::HeaderValue;
use http::header::ETAG;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::connection::{Connection, Response, parse};
use super::error::Error;
use super::path::Path;
use crate::digest::digest;

/// Far more than any cluster has. It bounds what a false server can make the operator keep.
const MAX_KINDS: usize = 50_000;

/// The catalogs that were read last, by the hashes of the answers. Most clusters of a fleet give the same ones.
static RECENT: Mutex<VecDeque<(AnswerHashes, Arc<Catalog>)>> = Mutex::new(VecDeque::new());
const MAX_RECENT: usize = 32;
const MAX_RECENT_ANSWER_BYTES: usize = 1 << 20;

type AnswerHashes = [[u8; 32]; 2];

/// A kind in one API version.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    /// The API group; empty for the core API.
    pub group: String,
    /// The API version, without the group.
    pub version: String,
    /// The kind's own name.
    pub name: String,
    /// Its name in URLs.
    pub plural: String,
    /// Whether its objects are in namespaces.
    pub namespaced: bool,
}

impl Kind {
    /// A namespaced kind that is known at compile time.
    pub fn of<K: kube::Resource<DynamicType = ()>>() -> Self {
        Self {
            group: K::group(&()).into(),
            version: K::version(&()).into(),
            name: K::kind(&()).into(),
            plural: K::plural(&()).into(),
            namespaced: true,
        }
    }

    /// What its objects have in `apiVersion`.
    pub fn api_version(&self) -> String {
        api_version(&self.group, &self.version)
    }

    /// The path of its objects in one namespace, or in all.
    pub fn collection(&self, namespace: Option<&str>) -> Path {
        Path::api(&self.group, &self.version)
            .within(namespace.filter(|_| self.namespaced))
            .join(&self.plural)
    }

    /// The kinds that a CRD will add once it is established.
    pub fn declared_by(crd: &Json) -> impl Iterator<Item = Self> {
        let spec = &crd["spec"];
        let versions = spec["versions"].as_array().into_iter().flatten();
        versions
            .filter(|version| version["served"] == true)
            .filter_map(|version| {
                Some(Self {
                    group: spec["group"].as_str()?.into(),
                    version: version["name"].as_str()?.into(),
                    name: spec["names"]["kind"].as_str()?.into(),
                    plural: spec["names"]["plural"].as_str()?.into(),
                    namespaced: spec["scope"] == "Namespaced",
                })
            })
    }
}

pub fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() {
        version.into()
    } else {
        format!("{group}/{version}")
    }
}

pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The APIs of a cluster at one moment.
#[derive(Clone, Debug, Default)]
pub struct Discovery {
    catalog: Arc<Catalog>,
    /// The `ETag` of `/apis`, if that lists the kinds too. The core API changes only with a restart.
    tag: Option<HeaderValue>,
}

/// Each group's versions, the preferred one first.
type Groups = BTreeMap<String, Vec<Api>>;

#[derive(Debug, Default)]
struct Catalog {
    groups: Groups,
    digest: String,
}

/// A weak reference to a [`Discovery`], which does not keep it in memory.
pub struct DiscoveryMark {
    catalog: Weak<Catalog>,
    tag: Option<HeaderValue>,
}

impl DiscoveryMark {
    /// The discovery, if it is still in memory.
    pub fn recall(&self) -> Option<Discovery> {
        let (catalog, tag) = (self.catalog.upgrade()?, self.tag.clone());
        Some(Discovery { catalog, tag })
    }

    /// Whether the server confirms that it has the same APIs still.
    pub async fn still_holds(&self, connection: &Connection) -> Result<bool, Error> {
        let Some(tag) = &self.tag else {
            return Ok(false);
        };
        let path = Path::root("apis");
        let changed = connection.get_if_changed(&path, ACCEPT_AGGREGATED_DISCOVERY_V2, Some(tag));
        Ok(changed.await?.is_none())
    }
}

impl Catalog {
    fn new(groups: Groups) -> Arc<Self> {
        let mut catalog = Self {
            groups,
            digest: String::new(),
        };
        catalog.digest = digest(&catalog.api_versions());
        Arc::new(catalog)
    }

    fn api_versions(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (group, apis) in &self.groups {
            for api in apis {
                let name = api_version(group, &api.version);
                names.extend(api.kinds.iter().map(|kind| format!("{name}/{}", kind.name)));
                names.push(name);
            }
        }
        names.sort_unstable();
        names
    }
}

#[derive(Clone, Debug)]
struct Api {
    version: String,
    /// False if its APIService has no backend, so that its kinds are not known.
    answers: bool,
    kinds: Vec<Kind>,
}

impl Discovery {
    /// Asks the server. An API that does not answer is left without kinds and fails nothing.
    pub async fn fetch(connection: &Connection) -> Result<Self, Error> {
        let (core_path, named_path) = (Path::root("api"), Path::root("apis"));
        let (core, named) = futures::try_join!(
            index(connection, &core_path),
            index(connection, &named_path)
        )?;
        let hashes: AnswerHashes = [&core, &named].map(|it| Sha256::digest(it.body()).into());
        // A copy, since the header shares its memory with the connection's buffer.
        let tag = named
            .headers()
            .get(ETAG)
            .and_then(|it| HeaderValue::from_bytes(it.as_bytes()).ok());
        if let Some((_, catalog)) = RECENT.lock().iter().find(|(known, _)| *known == hashes) {
            return Ok(Self {
                catalog: catalog.clone(),
                tag,
            });
        }
        let is_small = core.body().len() + named.body().len() <= MAX_RECENT_ANSWER_BYTES;
        let (core, named): (wire::Index, wire::Index) =
            (parse(&core_path, &core)?, parse(&named_path, &named)?);
        let is_whole = core.versions.is_empty() && named.groups.is_empty();
        let catalog = Catalog::new(Self::read_groups(connection, core, named).await?);
        if is_whole && is_small {
            let mut recent = RECENT.lock();
            recent.truncate(MAX_RECENT - 1);
            recent.push_front((hashes, catalog.clone()));
        }
        Ok(Self {
            catalog,
            tag: tag.filter(|_| is_whole),
        })
    }

    async fn read_groups(
        connection: &Connection,
        core: wire::Index,
        named: wire::Index,
    ) -> Result<Groups, Error> {
        let mut groups = Groups::new();
        for group in core.items.into_iter().chain(named.items) {
            let apis = group
                .versions
                .into_iter()
                .map(|version| version.into_api(&group.metadata.name));
            let apis = apis.collect();
            groups.insert(group.metadata.name, apis);
        }

        // Servers before Kubernetes 1.27 name their APIs, and each must be asked for its kinds.
        let mut unread: Vec<_> = core
            .versions
            .into_iter()
            .map(|version| (String::new(), version))
            .collect();
        for group in named.groups {
            unread.extend(
                group
                    .versions
                    .into_iter()
                    .map(|listed| (group.name.clone(), listed.version)),
            );
        }
        let requests: Vec<_> = unread
            .into_iter()
            .map(|(group, version)| fetch_one(connection, group, version))
            .collect();
        let mut answers = stream::iter(requests).buffered(connection.width());
        let mut kinds = 0;
        while let Some(answer) = answers.next().await {
            let (group, api) = answer?;
            kinds += 1 + api.kinds.len();
            if kinds > MAX_KINDS {
                return Err(Error::Unreadable(Path::root("apis").to_string()));
            }
            groups.entry(group).or_default().push(api);
        }
        Ok(groups)
    }

    /// A weak reference to this discovery, for an idle cluster to keep.
    pub fn mark(&self) -> DiscoveryMark {
        DiscoveryMark {
            catalog: Arc::downgrade(&self.catalog),
            tag: self.tag.clone(),
        }
    }

    /// Changes with [`Self::api_versions`].
    pub fn digest(&self) -> &str {
        &self.catalog.digest
    }

    /// The kind as objects name it.
    pub fn find(&self, api_version: &str, kind: &str) -> Option<&Kind> {
        let (group, version) = split_api_version(api_version);
        self.versions_of(group, kind)
            .find(|found| found.version == version)
    }

    /// The kind in each version that serves it, the preferred one first.
    pub fn versions_of<'a>(&'a self, group: &str, kind: &str) -> impl Iterator<Item = &'a Kind> {
        let apis = self.catalog.groups.get(group).into_iter().flatten();
        apis.filter_map(move |api| api.kinds.iter().find(|found| found.name == kind))
    }

    /// Finds the kind in `version`, or else in any served version. None if it does not exist, and
    /// an error if its API does not answer.
    pub fn locate(&self, group: &str, kind: &str, version: &str) -> Result<Option<&Kind>, Error> {
        let served = || self.versions_of(group, kind);
        let found = (served().find(|kind| kind.version == version)).or_else(|| served().next());
        let mut apis = self.catalog.groups.get(group).into_iter().flatten();
        if found.is_none() && !apis.all(|api| api.answers) {
            let message = format!("the API {group} does not answer; check its APIService");
            return Err(Error::local(&message));
        }
        Ok(found)
    }

    /// What charts see as `.Capabilities.APIVersions`.
    pub fn api_versions(&self) -> Vec<String> {
        self.catalog.api_versions()
    }

    /// A server with just these kinds, each given as `(apiVersion, kind, namespaced)`.
    #[cfg(test)]
    pub fn of(kinds: &[(&str, &str, bool)]) -> Self {
        let mut groups = Groups::new();
        for &(api_version, name, namespaced) in kinds {
            let (group, version) = split_api_version(api_version);
            let plural = format!("{}s", name.to_lowercase());
            let kind = Kind {
                group: group.into(),
                version: version.into(),
                name: name.into(),
                plural,
                namespaced,
            };
            let api = Api {
                version: version.into(),
                answers: true,
                kinds: vec![kind],
            };
            groups.entry(group.into()).or_default().push(api);
        }
        Self {
            catalog: Catalog::new(groups),
            tag: None,
        }
    }
}

async fn index(connection: &Connection, path: &Path) -> Result<Response, Error> {
    let answer = connection.get_if_changed(path, ACCEPT_AGGREGATED_DISCOVERY_V2, None);
    answer
        .await?
        .ok_or_else(|| Error::Unreadable(path.to_string()))
}

async fn fetch_one(
    connection: &Connection,
    group: String,
    version: String,
) -> Result<(String, Api), Error> {
    let list = match connection
        .get::<APIResourceList>(&Path::api(&group, &version))
        .await
    {
        Err(error) if error.affects_every_request() => return Err(error),
        answer => answer.ok().flatten(),
    };
    let answers = list.is_some();
    let resources = list.into_iter().flat_map(|list| list.resources);
    let kinds = resources
        .filter(|resource| !resource.name.contains('/'))
        .map(|resource| Kind {
            group: group.clone(),
            version: version.clone(),
            name: resource.kind,
            plural: resource.name,
            namespaced: resource.namespaced,
        });
    let kinds = kinds.collect();
    Ok((
        group,
        Api {
            version,
            answers,
            kinds,
        },
    ))
}

/// The parts of `/api` and `/apis` that are read, in their aggregated and their older form.
mod wire {
    use super::{Api, Deserialize, Kind};

    #[derive(Default, Deserialize)]
    #[serde(default)]
    pub struct Index {
        pub items: Vec<Group>,
        pub versions: Vec<String>,
        pub groups: Vec<ListedGroup>,
    }

    #[derive(Deserialize)]
    pub struct ListedGroup {
        pub name: String,
        pub versions: Vec<Version>,
    }

    #[derive(Default, Deserialize)]
    #[serde(default)]
    pub struct Group {
        pub metadata: Named,
        pub versions: Vec<Version>,
    }

    #[derive(Default, Deserialize)]
    #[serde(default)]
    pub struct Named {
        pub name: String,
    }

    #[derive(Default, Deserialize)]
    #[serde(default)]
    #[expect(clippy::struct_field_names, reason = "the server's name")]
    pub struct Version {
        pub version: String,
        freshness: String,
        resources: Vec<Resource>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    #[expect(clippy::struct_field_names, reason = "the server's name")]
    struct Resource {
        resource: String,
        response_kind: Option<ResponseKind>,
        scope: String,
    }

    #[derive(Deserialize)]
    struct ResponseKind {
        kind: String,
    }

    impl Version {
        pub fn into_api(self, group: &str) -> Api {
            let kinds = self.resources.into_iter().filter_map(|resource| {
                Some(Kind {
                    group: group.into(),
                    version: self.version.clone(),
                    name: resource.response_kind?.kind,
                    plural: resource.resource,
                    namespaced: resource.scope == "Namespaced",
                })
            });
            let kinds = kinds.collect();
            Api {
                version: self.version,
                answers: self.freshness != "Stale",
                kinds,
            }
        }
    }
}
