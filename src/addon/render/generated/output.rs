//! A render's objects as a flat list of fields, to search and to compare.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use crate::cluster::{Discovery, ObjectId, Query};
use crate::digest::digest;
use crate::release::RenderedAddon;

/// A longer path is replaced by its digest. Paths are stored, so changing this needs a migration.
const LONGEST_PATH: usize = 256;
/// The keys that name a list item, so that it is the same one at another index.
const ITEM_NAMES: [&str; 6] = ["name", "username", "user", "id", "key", "host"];
/// The length of an MD5 sum in hex.
const SHORTEST_HASH: usize = 32;

pub struct Output {
    addon: RenderedAddon,
    /// In the chart's order.
    objects: Vec<Object>,
    /// The objects' IDs. If a kind's scope is unknown, its objects are listed with and without a
    /// namespace.
    ids: BTreeSet<ObjectId>,
}

pub struct Object {
    pub id: ObjectId,
    /// The lookup that finds this object.
    pub query: Query,
    /// The index of the object's manifest, and its index in that manifest if that is a `List`.
    position: (usize, Option<usize>),
    fields: OnceCell<Fields>,
}

/// An object's scalars by path, such as `/spec/containers/name=app/image`.
pub type Fields = BTreeMap<String, Field>;

#[derive(PartialEq)]
pub struct Field {
    /// Decoded, if it is readable text in base64.
    pub text: String,
    pub is_checksum: bool,
}

impl Output {
    pub fn new(addon: RenderedAddon, discovery: &Discovery, default_namespace: &str) -> Self {
        let (mut objects, mut ids) = (Vec::new(), BTreeSet::new());
        let mut add = |body: &Json, position| {
            let mut query = query_for(body);
            let kind = discovery.find(&query.api_version, &query.kind);
            if kind.is_some_and(|kind| !kind.namespaced) {
                query.namespace.clear();
            } else if query.namespace.is_empty() {
                query.namespace = default_namespace.into();
            }
            if query.is_plausible() {
                let id = id_of(&query);
                ids.extend(kind.is_none().then(|| id.cluster_scoped()));
                ids.insert(id.clone());
                objects.push(Object {
                    id,
                    query,
                    position,
                    fields: OnceCell::new(),
                });
            }
        };
        for (index, manifest) in addon.objects.iter().enumerate() {
            let body = &manifest.object;
            match body["items"].as_array() {
                Some(items) if text(&body["kind"]).ends_with("List") => {
                    for (place, item) in items.iter().enumerate() {
                        add(item, (index, Some(place)));
                    }
                }
                _ => add(body, (index, None)),
            }
        }
        Self {
            addon,
            objects,
            ids,
        }
    }

    pub fn into_addon(self) -> RenderedAddon {
        self.addon
    }

    pub fn values(&self) -> &Json {
        &self.addon.values
    }

    pub fn objects(&self) -> &[Object] {
        &self.objects
    }

    pub fn ids(&self) -> &BTreeSet<ObjectId> {
        &self.ids
    }

    /// Whether it has the object. As in `lookup`, a kind without namespaces ignores the one given.
    pub fn owns(&self, id: &ObjectId) -> bool {
        self.ids.contains(id) || self.ids.contains(&id.cluster_scoped())
    }

    /// The digest of all objects. It is stored, so changing it needs a migration.
    pub fn digest(&self) -> String {
        let objects = self.objects.iter().map(|it| (&it.id, self.body(it)));
        digest(&objects.collect::<Vec<_>>())
    }

    pub fn body(&self, object: &Object) -> &Json {
        let (index, place) = object.position;
        let body = &self.addon.objects[index].object;
        place.map_or(body, |place| &body["items"][place])
    }

    pub fn fields<'a>(&self, object: &'a Object) -> &'a Fields {
        object.fields.get_or_init(|| fields_of(self.body(object)))
    }

    pub fn by_id(&self) -> BTreeMap<&ObjectId, &Object> {
        self.objects.iter().map(|it| (&it.id, it)).collect()
    }

    pub fn differs_only_in_checksums(&self, other: &Self) -> bool {
        let is_alike = |(ours, theirs): (&Object, &Object)| {
            if self.body(ours) == other.body(theirs) {
                return true;
            }
            let (ours, theirs) = (self.fields(ours), other.fields(theirs));
            let mut pairs = ours.values().zip(theirs.values());
            ours.keys().eq(theirs.keys())
                && pairs.all(|(a, b)| a == b || (a.is_checksum && b.is_checksum))
        };
        self.objects.len() == other.objects.len()
            && self.objects.iter().zip(&other.objects).all(is_alike)
    }
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

/// The lookup that names this object as it names itself.
pub fn query_for(body: &Json) -> Query {
    Query::new(
        text(&body["apiVersion"]),
        text(&body["kind"]),
        text(&body["metadata"]["namespace"]),
        text(&body["metadata"]["name"]),
    )
}

pub fn id_of(query: &Query) -> ObjectId {
    ObjectId {
        group: query.group().into(),
        kind: query.kind.clone(),
        namespace: Some(query.namespace.clone()).filter(|it| !it.is_empty()),
        name: query.name.clone(),
    }
}

/// The text, or what it says in base64 if that is readable.
pub fn decoded(text: &str) -> Cow<'_, str> {
    let inner = BASE64_STANDARD.decode(text).ok();
    let inner = inner.and_then(|bytes| String::from_utf8(bytes).ok());
    let is_readable = |it: &String| it.chars().all(|c| !c.is_control() || c.is_whitespace());
    inner.filter(is_readable).map_or(text.into(), Cow::Owned)
}

pub fn fields_of(body: &Json) -> Fields {
    let mut fields = Fields::new();
    for (key, value) in body.as_object().into_iter().flatten() {
        // The server stores both as `data`.
        let is_data = key == "stringData" && body["kind"] == "Secret";
        let path = join("", if is_data { "data" } else { key });
        collect(value, path, &mut fields);
    }
    fields
}

fn collect(value: &Json, path: String, fields: &mut Fields) {
    match value {
        Json::Null => {}
        Json::Object(map) => {
            for (key, value) in map {
                collect(value, join(&path, key), fields);
            }
        }
        Json::Array(items) => {
            let mut taken = BTreeSet::new();
            for (index, item) in items.iter().enumerate() {
                let named = |key: &&str| Some(format!("{key}={}", item[*key].as_str()?));
                let name = ITEM_NAMES.iter().find_map(named);
                let step = name.filter(|name| taken.insert(name.clone()));
                let step = step.unwrap_or_else(|| index.to_string());
                collect(item, join(&path, &step), fields);
            }
        }
        Json::String(text) => {
            let field = Field {
                is_checksum: is_checksum(&path, text),
                text: decoded(text).into_owned(),
            };
            fields.insert(path, field);
        }
        Json::Bool(_) | Json::Number(_) => {
            let text = value.to_string();
            let is_checksum = is_checksum(&path, &text);
            fields.insert(path, Field { text, is_checksum });
        }
    }
}

fn join(path: &str, step: &str) -> String {
    let path = format!("{path}/{}", step.replace('~', "~0").replace('/', "~1"));
    if path.len() > LONGEST_PATH {
        return digest(&path);
    }
    path
}

/// Whether the field is an annotation or label that looks like a hash. A short value counts only if
/// its key contains "checksum" or "hash".
fn is_checksum(path: &str, text: &str) -> bool {
    let Some((parent, key)) = path.rsplit_once('/') else {
        return false;
    };
    let is_called_one = || {
        let key = key.to_ascii_lowercase();
        key.contains("checksum") || key.contains("hash")
    };
    (parent.ends_with("nnotations") || parent.ends_with("/labels"))
        && !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_hexdigit())
        && (text.len() >= SHORTEST_HASH || is_called_one())
}
