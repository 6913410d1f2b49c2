//! Helm's `lookup`, answered from a cluster.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use serde_json::{Value as Json, json};
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::connection::Connection;
use super::discovery::{Discovery, split_api_version};
use super::error::Error;
use super::path::Path;
use crate::cluster::{FIELD_MANAGER, ObjectId};
use crate::helm::{Lookup, is_due_for_renewal};

const MAX_REMEMBERED: usize = 4096;
/// With more lookups than this, a drift check renders the chart again instead of repeating each
/// lookup.
const MAX_ASKED_AGAIN: usize = 32;

/// The arguments of one `lookup`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    /// The group and version.
    pub api_version: String,
    /// The kind.
    pub kind: String,
    /// Empty for all namespaces, or for a kind that has none.
    pub namespace: String,
    /// Empty for a list.
    pub name: String,
}

impl Query {
    /// Takes the arguments in the order of `lookup`.
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// The API group that it asks about.
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    /// Whether it is short enough to name something. Others are not worth remembering.
    pub fn is_plausible(&self) -> bool {
        self.api_version.len() + self.kind.len() + self.namespace.len() + self.name.len() <= 1024
    }

    /// Runs the query through `lookup`.
    pub fn ask(&self, lookup: &dyn Lookup) -> Result<Option<Json>, String> {
        lookup.lookup(&self.api_version, &self.kind, &self.namespace, &self.name)
    }
}

/// Answers a render that runs off the async threads.
pub struct LiveLookup {
    connection: Connection,
    discovery: Discovery,
    runtime: Handle,
    patience: Duration,
    assumes_absent: bool,
    answers: RefCell<BTreeMap<Query, Answered>>,
    /// The `data` of each Secret that it has found.
    secrets: RefCell<BTreeMap<ObjectId, Json>>,
    was_unanswered: Cell<bool>,
}

/// One lookup of a render.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answered {
    /// An object, with its resource version if it exists.
    Object(Path, Option<String>),
    /// A list, or a failure: only another render tells whether it still holds.
    Other,
}

/// Whether each lookup would get the same answer now.
pub async fn still_hold<'a>(
    connection: &Connection,
    lookups: impl Iterator<Item = &'a Answered>,
) -> Result<bool, Error> {
    let requests = lookups.map(|lookup| async move {
        let Answered::Object(path, version) = lookup else {
            return Ok(false);
        };
        match connection.metadata(path).await {
            Err(error) if error.affects_every_request() => Err(error),
            live => Ok(live.is_ok_and(|live| live.and_then(|it| it.resource_version) == *version)),
        }
    });
    Ok(!connection
        .together(requests.collect())
        .await?
        .contains(&false))
}

impl LiveLookup {
    /// Must be made on the runtime. No lookup takes longer than `patience`.
    pub fn new(connection: Connection, discovery: Discovery, patience: Duration) -> Self {
        Self {
            connection,
            discovery,
            runtime: Handle::current(),
            patience,
            assumes_absent: false,
            answers: RefCell::default(),
            secrets: RefCell::default(),
            was_unanswered: Cell::default(),
        }
    }

    /// Returns a lookup that reports every named object as absent, without asking the cluster. Its
    /// [assumed](Self::assumed) answers must be checked later.
    #[must_use]
    pub fn assuming_absent(self) -> Self {
        Self {
            assumes_absent: true,
            ..self
        }
    }

    /// Every answer that was given, if they were assumed.
    pub fn assumed(&self) -> Vec<Answered> {
        match self.answers.borrow() {
            _ if !self.assumes_absent => Vec::new(),
            many if many.len() > MAX_ASKED_AGAIN => vec![Answered::Other],
            few => few.values().cloned().collect(),
        }
    }

    /// The Secrets that it has found so far, each with only its `data`.
    pub fn found_secrets(&self) -> BTreeMap<ObjectId, Json> {
        self.secrets.take()
    }

    /// Whether the last lookup has failed for a cause that lies with the cluster.
    pub fn was_unanswered(&self) -> bool {
        self.was_unanswered.get()
    }

    /// Whether any lookup has gone to the cluster.
    pub fn was_used(&self) -> bool {
        !self.answers.borrow().is_empty()
    }

    /// What a drift check must ask again for a render that rests on these queries.
    pub fn answers_to(&self, queries: &[Query]) -> Vec<Answered> {
        let answers = self.answers.borrow();
        let is_served = |it: &&Query| self.discovery.find(&it.api_version, &it.kind).is_some();
        let served = queries.iter().filter(is_served);
        let found: Vec<_> = served
            .map(|query| answers.get(query).cloned().unwrap_or(Answered::Other))
            .collect();
        if found.len() > MAX_ASKED_AGAIN || found.contains(&Answered::Other) {
            return vec![Answered::Other];
        }
        found
    }

    fn note(&self, query: Query, answered: Answered) {
        let mut answers = self.answers.borrow_mut();
        if answers.len() < MAX_REMEMBERED && query.is_plausible() {
            answers.insert(query, answered);
        }
    }
}

impl Lookup for LiveLookup {
    fn lookup(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Json>, String> {
        let Some(found) = self.discovery.find(api_version, kind) else {
            return Ok(None);
        };
        let mut path = found.collection(Some(namespace).filter(|namespace| !namespace.is_empty()));
        if !name.is_empty() {
            path = path.join(name);
        }
        if self.assumes_absent {
            let answered = if name.is_empty() {
                Answered::Other
            } else {
                Answered::Object(path, None)
            };
            self.note(Query::new(api_version, kind, namespace, name), answered);
            return Ok(None);
        }
        let answer = self
            .runtime
            .block_on(async { timeout(self.patience, self.connection.get::<Json>(&path)).await });
        let answered = match &answer {
            Ok(Ok(found)) if !name.is_empty() => {
                let version = found
                    .as_ref()
                    .and_then(|found| found["metadata"]["resourceVersion"].as_str());
                Answered::Object(path, version.map(Into::into))
            }
            _ => Answered::Other,
        };
        self.note(Query::new(api_version, kind, namespace, name), answered);
        self.was_unanswered.set(match &answer {
            Ok(Ok(_)) => false,
            Ok(Err(error)) => (error.status())
                .is_none_or(|it| it.is_server_error() || it == http::StatusCode::TOO_MANY_REQUESTS),
            Err(_) => true,
        });
        let mut answer = answer
            .map_err(|_| "the cluster does not answer")?
            .map_err(|error| error.to_string())?;
        if (api_version, kind) == ("v1", "Secret") {
            answer.take_if(|secret| holds_old_certificate(secret));
            let listed = answer
                .iter()
                .filter_map(|it| it["items"].as_array())
                .flatten();
            let found = listed.chain(&answer).filter_map(|it| {
                let id = ObjectId {
                    group: String::new(),
                    kind: kind.into(),
                    namespace: Some(it["metadata"]["namespace"].as_str()?.into()),
                    name: it["metadata"]["name"].as_str()?.into(),
                };
                Some((id, json!({"data": it["data"]})))
            });
            self.secrets.borrow_mut().extend(found);
        }
        // Lists of built-in kinds leave these out of their items, and Helm's client fills them in.
        if name.is_empty() {
            let items = answer
                .as_mut()
                .and_then(|list| list.get_mut("items")?.as_array_mut());
            for item in items.into_iter().flatten().filter_map(Json::as_object_mut) {
                item.insert("apiVersion".into(), api_version.into());
                item.insert("kind".into(), kind.into());
            }
        }
        Ok(answer)
    }
}

/// Whether this Secret holds a certificate that we applied and that is due for renewal.
///
/// Such a Secret is hidden from `lookup`, or a chart that reuses what it finds would keep the
/// certificate until it expires. The Secret's other generated values are replayed.
fn holds_old_certificate(secret: &Json) -> bool {
    let managers = secret["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    let ours = managers.filter(|entry| entry["manager"] == FIELD_MANAGER);
    let fields = ours.filter_map(|entry| entry["fieldsV1"]["f:data"].as_object());
    let values = fields
        .flatten()
        .filter_map(|(field, _)| secret["data"][field.strip_prefix("f:")?].as_str());
    (values.filter_map(|value| BASE64.decode(value).ok()))
        .any(|pem| is_due_for_renewal(&pem, Timestamp::now()))
}
