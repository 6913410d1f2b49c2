//! Sets of fields, in the `FieldsV1` form of `metadata.managedFields`.
//!
//! They also show what only the server's schema knows: which lists merge by a key, and which
//! values are replaced whole. So merging needs no table of kinds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::path::{FieldPath, Segment};

/// The members are `f:` and a field's name, `k:` and an item's key, or `v:` and an item itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldSet(BTreeMap<String, FieldSet>);

/// How the items of a list are told apart.
pub(super) enum ListKeys {
    Fields(BTreeSet<String>),
    Values,
}

fn key_of(item: &Json, names: &BTreeSet<String>) -> Map<String, Json> {
    let field = |name: &String| Some((name.clone(), item.get(name)?.clone()));
    names.iter().filter_map(field).collect()
}

impl ListKeys {
    /// The item's member in a set.
    pub fn member(&self, item: &Json) -> String {
        match self {
            Self::Values => format!("v:{item}"),
            Self::Fields(names) => format!("k:{}", Json::Object(key_of(item, names))),
        }
    }

    /// For each rendered item, the index of the live one with its key.
    pub fn pair(&self, rendered: &[Json], live: &[Json]) -> Vec<Option<usize>> {
        let mut free = BTreeMap::<_, Vec<_>>::new();
        for (index, item) in live.iter().enumerate().rev() {
            free.entry(self.member(item)).or_default().push(index);
        }
        let mut partners: Vec<_> = (rendered.iter())
            .map(|item| free.get_mut(&self.member(item))?.pop())
            .collect();
        // The server fills in a part of a key that has a default, such as a port's protocol.
        let Self::Fields(names) = self else {
            return partners;
        };
        let mut free: BTreeSet<usize> = free.into_values().flatten().collect();
        for (item, partner) in rendered.iter().zip(&mut partners) {
            let given: Vec<_> = names.iter().filter(|it| !item[it].is_null()).collect();
            if partner.is_none() && (1..names.len()).contains(&given.len()) {
                let fits = |index: &usize| given.iter().all(|it| item[it] == live[*index][it]);
                *partner = free.iter().copied().find(fits);
                free.retain(|index| Some(*index) != *partner);
            }
        }
        partners
    }
}

/// A member of `fieldsV1` as a set has it. Keys are written anew, since Go escapes more characters.
fn member_name(name: &str) -> Option<String> {
    match name.split_at_checked(2) {
        Some((form @ ("k:" | "v:"), key)) if key.contains('\\') => {
            Some(format!("{form}{}", key.parse::<Json>().ok()?))
        }
        _ => (name != ".").then(|| name.to_owned()),
    }
}

impl FieldSet {
    /// Reads the `fieldsV1` of an entry.
    pub(super) fn parse(fields: &Json) -> Self {
        let member =
            |(name, inner): (&String, &Json)| Some((member_name(name)?, Self::parse(inner)));
        Self((fields.as_object().into_iter().flatten().filter_map(member)).collect())
    }

    /// The part of an entry's `fieldsV1` that is in this set, as an apply would own it.
    pub fn narrow(&self, fields: &Json) -> Json {
        let member = |(name, inner): (&String, &Json)| {
            let set = self.member(&member_name(name)?)?;
            let mut narrowed = set.narrow(inner);
            if name.starts_with("k:") && inner["."].is_object() {
                narrowed["."] = Map::new().into();
            }
            // Without its parts, it would stand for the whole value.
            let is_emptied = !set.is_leaf() && narrowed.as_object().is_some_and(Map::is_empty);
            (!is_emptied).then(|| (name.clone(), narrowed))
        };
        let members = fields.as_object().into_iter().flatten().filter_map(member);
        Json::Object(members.collect())
    }

    /// The fields that `rendered` sets, in the layout that `all` shows for `live`.
    pub(super) fn of(rendered: &Json, live: &Json, all: Option<&Self>) -> Self {
        let mut members = BTreeMap::new();
        match (rendered, live, all.and_then(Self::list_keys)) {
            _ if all.is_some_and(Self::is_leaf) => {}
            (Json::Object(fields), ..) => {
                for (key, value) in fields {
                    let inner = Self::of(value, &live[key], all.and_then(|all| all.field(key)));
                    members.insert(format!("f:{key}"), inner);
                }
            }
            (Json::Array(items), Json::Array(live), Some(keys)) => {
                for (item, partner) in items.iter().zip(keys.pair(items, live)) {
                    let live = partner.map_or(item, |index| &live[index]);
                    let member = keys.member(live);
                    let inner = Self::of(item, live, all.and_then(|all| all.member(&member)));
                    members.insert(member, inner);
                }
            }
            _ => {}
        }
        Self(members)
    }

    /// Whether it stands for a whole value, and names no part of it.
    pub fn is_leaf(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn member(&self, member: &str) -> Option<&Self> {
        self.0.get(member)
    }

    fn field(&self, key: &str) -> Option<&Self> {
        self.member(&format!("f:{key}"))
    }

    /// None unless this is a list that merges item by item.
    pub(super) fn list_keys(&self) -> Option<ListKeys> {
        let keys = self.0.keys().filter_map(|member| member.strip_prefix("k:"));
        let keys = keys.filter_map(|key| serde_json::from_str::<Map<_, _>>(key).ok());
        let names: BTreeSet<_> = keys.flatten().map(|(name, _)| name).collect();
        if names.is_empty() {
            (self.0.keys().any(|member| member.starts_with("v:"))).then_some(ListKeys::Values)
        } else {
            Some(ListKeys::Fields(names))
        }
    }

    pub(super) fn extend(&mut self, other: &Self) {
        for (member, inner) in &other.0 {
            self.0.entry(member.clone()).or_default().extend(inner);
        }
    }

    /// The part of the set at `path` in `object`. Within a value that `all` shows to be replaced
    /// whole, that is the leaf for the value.
    pub(super) fn at(&self, path: &FieldPath, object: &Json, all: &Self) -> Option<&Self> {
        let (mut set, mut all, mut value) = (self, Some(all), object);
        for (depth, step) in path.0.iter().enumerate() {
            if depth > 0 && set.is_leaf() && all.is_none_or(Self::is_leaf) {
                break;
            }
            value = step.get(value).unwrap_or(&Json::Null);
            let member = match step {
                Segment::Key(key) => format!("f:{key}"),
                Segment::Index(_) | Segment::Named(..) | Segment::Keyed(..) => {
                    set.list_keys()?.member(value)
                }
            };
            (set, all) = (
                set.member(&member)?,
                all.and_then(|all| all.member(&member)),
            );
        }
        Some(set)
    }

    /// Adds the path to each value of the set in `value`. Items are found by their keys, and lists
    /// without keys that merge, such as finalizers, are left out.
    pub(super) fn collect_values(
        &self,
        value: &Json,
        path: &mut FieldPath,
        found: &mut Vec<FieldPath>,
    ) {
        let parts: Vec<_> = match (value, self.list_keys()) {
            _ if self.is_leaf() => return found.push(path.clone()),
            (Json::Object(fields), _) => (fields.iter())
                .map(|(key, field)| (Segment::Key(key.clone()), self.field(key), field))
                .collect(),
            (Json::Array(items), Some(ref keys @ ListKeys::Fields(ref names))) => {
                let part = |(index, item)| {
                    let step = Segment::Keyed(index, key_of(item, names));
                    (step, self.member(&keys.member(item)), item)
                };
                items.iter().enumerate().map(part).collect()
            }
            _ => return,
        };
        for (step, inner, part) in parts {
            if let Some(inner) = inner {
                path.within(step, |path| inner.collect_values(part, path, found));
            }
        }
    }

    /// Whether the field at `path` in `object` is in the set.
    pub fn contains(&self, path: &FieldPath, object: &Json) -> bool {
        self.at(path, object, self).is_some()
    }
}
