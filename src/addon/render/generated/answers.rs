//! Answers Helm's `lookup`. Questions about the chart's own objects get stored ("frozen") answers,
//! and all others go to the cluster.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::output::{Output, id_of, query_for};
use crate::cluster::{ObjectId, Query, has_our_label};
use crate::helm::{Lookup, is_due_for_renewal};

/// The most bytes of frozen answers for one chart. Lookups that do not fit keep going to the
/// cluster.
const FROZEN_BYTES: usize = 256 << 10;
const CACHED_BYTES: usize = 16 << 20;
const MAX_QUERIES: usize = 4096;

type Answer = Result<Option<Json>, String>;

/// What `lookup` says of the chart's own objects. None means that the object is absent.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(ObjectId, Option<Json>)>")]
#[serde(into = "Vec<(ObjectId, Option<Json>)>")]
pub struct Frozen(BTreeMap<ObjectId, Option<Json>>);

impl From<Vec<(ObjectId, Option<Json>)>> for Frozen {
    fn from(answers: Vec<(ObjectId, Option<Json>)>) -> Self {
        Self(answers.into_iter().collect())
    }
}

impl From<Frozen> for Vec<(ObjectId, Option<Json>)> {
    fn from(frozen: Frozen) -> Self {
        frozen.0.into_iter().collect()
    }
}

impl Frozen {
    pub fn absent<'a>(ids: impl IntoIterator<Item = &'a ObjectId>) -> Self {
        Self(ids.into_iter().map(|id| (id.clone(), None)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds answers, in place of any about the same objects.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn filtered(&self, keep: impl Fn(&ObjectId) -> bool) -> Self {
        let kept = self.0.iter().filter(|(id, _)| keep(id));
        Self(kept.map(|(id, it)| (id.clone(), it.clone())).collect())
    }

    /// The objects that were found.
    pub fn objects(&self) -> impl Iterator<Item = (&ObjectId, &Json)> {
        (self.0.iter()).filter_map(|(id, answer)| Some((id, answer.as_ref()?)))
    }

    pub fn objects_mut(&mut self) -> impl Iterator<Item = &mut Json> {
        self.0.values_mut().flatten()
    }

    /// The Secrets with a leaf certificate that is due for renewal.
    pub fn with_old_certificates(&self, now: Timestamp) -> BTreeSet<ObjectId> {
        let is_old = |value: &Json| {
            let pem = value
                .as_str()
                .and_then(|it| BASE64_STANDARD.decode(it).ok());
            pem.is_some_and(|pem| is_due_for_renewal(&pem, now))
        };
        let secrets = self.objects().filter(|(id, secret)| {
            let data = secret["data"].as_object().filter(|_| id.is("", "Secret"));
            data.is_some_and(|data| data.values().any(is_old))
        });
        secrets.map(|(id, _)| id.clone()).collect()
    }
}

/// Asks the cluster each question once, so that all renders of a chart get the same answer.
pub struct Cache<'a> {
    cluster: &'a dyn Lookup,
    answers: RefCell<BTreeMap<Query, Answer>>,
    bytes: Cell<usize>,
}

impl<'a> Cache<'a> {
    pub fn new(cluster: &'a dyn Lookup) -> Self {
        Self {
            cluster,
            answers: RefCell::default(),
            bytes: Cell::new(0),
        }
    }

    pub fn ask(&self, query: &Query) -> Answer {
        if let Some(known) = self.answers.borrow().get(query) {
            return known.clone();
        }
        let answer = query.ask(self.cluster);
        let bytes = self.bytes.get() + size(&answer);
        let mut answers = self.answers.borrow_mut();
        if bytes <= CACHED_BYTES && answers.len() < MAX_QUERIES && query.is_plausible() {
            self.bytes.set(bytes);
            answers.insert(query.clone(), answer.clone());
        }
        answer
    }
}

/// Which answer counts if an object is both frozen and in the cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precedence {
    Frozen,
    Live,
}

/// The `lookup` of one render.
pub struct Answers<'a> {
    cache: &'a Cache<'a>,
    frozen: &'a Frozen,
    precedence: Precedence,
    asked: RefCell<BTreeSet<Query>>,
    has_overflowed: Cell<bool>,
}

/// The results of a render's lookups.
#[derive(Default)]
pub struct Lookups {
    /// The answers about the objects that it rendered.
    pub frozen: Frozen,
    /// The objects that had a frozen answer, but are no longer rendered.
    pub stale: BTreeSet<ObjectId>,
    /// Whether the render saw fields that are not frozen, so that the next render may differ.
    pub saw_more: bool,
    pub found_own: bool,
    /// The objects with our label that it asked for by name and found.
    pub labelled: BTreeSet<ObjectId>,
    /// The queries that `frozen` does not answer. None if there were too many to remember.
    pub live_queries: Option<Vec<Query>>,
    pub asked: BTreeSet<Query>,
}

impl<'a> Answers<'a> {
    pub fn new(cache: &'a Cache<'a>, frozen: &'a Frozen, precedence: Precedence) -> Self {
        Self {
            cache,
            frozen,
            precedence,
            asked: RefCell::default(),
            has_overflowed: Cell::new(false),
        }
    }

    pub fn answer(&self, query: &Query) -> Answer {
        if query.name.is_empty() {
            return self.list(query);
        }
        match (self.frozen.0.get(&id_of(query)), self.precedence) {
            (Some(frozen), Precedence::Frozen) => Ok(frozen.clone()),
            (frozen, _) => Ok(self.cache.ask(query)?.or_else(|| frozen?.clone())),
        }
    }

    fn list(&self, query: &Query) -> Answer {
        let mut frozen = (self.frozen.0.iter())
            .filter(|(id, _)| lists(query, id))
            .peekable();
        let live = self.cache.ask(query)?;
        if frozen.peek().is_none() {
            return Ok(live);
        }
        let mut items = items_of(live.as_ref());
        for (id, answer) in frozen {
            if self.precedence == Precedence::Frozen {
                items.remove(id);
            }
            if let Some(object) = answer {
                items.entry(id_of(&query_for(object))).or_insert(object);
            }
        }
        let items: Json = items.into_values().cloned().collect();
        let mut list = live.unwrap_or_else(|| json!({}));
        if let Some(list) = list.as_object_mut() {
            list.insert("items".into(), items);
        }
        Ok(Some(list))
    }

    /// Sorts the answers by whether the render has their objects.
    pub fn conclude(self, output: &Output) -> Lookups {
        let mut lookups = Lookups::default();
        let (asked, mut own) = (self.asked.take(), BTreeMap::new());
        for query in &asked {
            let Ok(answer) = self.answer(query) else {
                continue;
            };
            if query.name.is_empty() {
                let items = items_of(answer.as_ref());
                for id in output.ids().iter().filter(|id| lists(query, id)) {
                    own.insert(id.clone(), items.get(id).copied().cloned());
                }
                let frozen = self.frozen.0.keys().filter(|id| lists(query, id));
                (lookups.stale).extend(frozen.filter(|id| !output.owns(id)).cloned());
                continue;
            }
            let id = id_of(query);
            if answer.as_ref().is_some_and(has_our_label) {
                lookups.labelled.insert(id.clone());
            }
            if output.owns(&id) {
                own.insert(id, answer);
            } else if self.frozen.0.contains_key(&id) {
                lookups.stale.insert(id);
            }
        }
        lookups.found_own = own.values().any(Option::is_some);
        self.freeze(own, &mut lookups);
        let is_live = |query: &&Query| !lookups.frozen.0.contains_key(&id_of(query));
        let live = asked.iter().filter(is_live).cloned().collect();
        Lookups {
            live_queries: (!self.has_overflowed.get()).then_some(live),
            asked,
            ..lookups
        }
    }

    /// Freezes as much as fits: first what was frozen before, and then the smallest.
    fn freeze(&self, own: BTreeMap<ObjectId, Option<Json>>, lookups: &mut Lookups) {
        let weigh = |(id, mut answer): (ObjectId, Option<Json>)| {
            let was_trimmed = answer.as_mut().is_some_and(trim);
            let rank = (!self.frozen.0.contains_key(&id), size(&(&id, &answer)));
            (rank, id, answer, was_trimmed)
        };
        let mut own: Vec<_> = own.into_iter().map(weigh).collect();
        own.sort_by_key(|(rank, ..)| *rank);
        let mut room = FROZEN_BYTES;
        for ((_, bytes), id, answer, was_trimmed) in own {
            if let Some(left) = room.checked_sub(bytes) {
                room = left;
                lookups.saw_more |= was_trimmed;
                lookups.frozen.0.insert(id, answer);
            }
        }
    }
}

impl Lookup for Answers<'_> {
    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Answer {
        let query = Query::new(api_version, kind, namespace, name);
        let answer = self.answer(&query);
        let mut asked = self.asked.borrow_mut();
        if asked.len() < MAX_QUERIES && query.is_plausible() {
            asked.insert(query);
        } else {
            self.has_overflowed.set(true);
        }
        answer
    }
}

/// Whether a query for a list covers the object.
fn lists(query: &Query, id: &ObjectId) -> bool {
    id.is(query.group(), &query.kind)
        && (id.namespace.as_ref())
            .is_none_or(|namespace| query.namespace.is_empty() || *namespace == query.namespace)
}

fn items_of(list: Option<&Json>) -> BTreeMap<ObjectId, &Json> {
    let items = list.and_then(|list| list["items"].as_array());
    let items = items.into_iter().flatten();
    items.map(|item| (id_of(&query_for(item)), item)).collect()
}

/// Removes large metadata that charts do not need. Returns whether anything was removed.
fn trim(object: &mut Json) -> bool {
    let mut remove = |pointer, key| {
        let map = object.pointer_mut(pointer).and_then(Json::as_object_mut);
        map.and_then(|map| map.remove(key)).is_some()
    };
    let last_applied = "kubectl.kubernetes.io/last-applied-configuration";
    remove("/metadata", "managedFields") | remove("/metadata/annotations", last_applied)
}

fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
