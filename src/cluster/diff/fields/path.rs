//! The path to a field.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

/// A path that finds the same field in each version of an object. It prints as the API server
/// prints one, such as `spec.containers[0].image`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldPath(pub(super) Vec<Segment>);

#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Segment {
    Key(String),
    Index(usize),
    /// An item that is found by its `name`, since others may add to the list. The index is for printing.
    Named(usize, String),
    /// An item that is found by other keys, such as a port's number and protocol.
    Keyed(usize, Map<String, Json>),
}

impl PartialEq for Segment {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Key(a), Self::Key(b)) | (Self::Named(_, a), Self::Named(_, b)) => a == b,
            (Self::Index(a), Self::Index(b)) => a == b,
            (Self::Keyed(_, a), Self::Keyed(_, b)) => a == b,
            _ => false,
        }
    }
}

impl Segment {
    /// The step to each item of a list.
    pub fn to_items(items: &[Json]) -> Vec<Self> {
        match names(items) {
            Some(names) => (names.into_iter().enumerate())
                .map(|(index, name)| Self::Named(index, name.into()))
                .collect(),
            None => (0..items.len()).map(Self::Index).collect(),
        }
    }

    fn position(&self, items: &[Json]) -> Option<usize> {
        match self {
            Self::Key(_) => None,
            Self::Index(index) => (*index < items.len()).then_some(*index),
            Self::Named(_, name) => items.iter().position(|item| item["name"] == **name),
            Self::Keyed(_, keys) => {
                // A chart may leave out a key that has a default. The item that gives most of them counts.
                let given = |item: &Json| {
                    let mut given = keys.iter().filter(|(key, _)| !item[key].is_null());
                    given.try_fold(0, |count, (key, value)| {
                        (item[key] == *value).then_some(count + 1)
                    })
                };
                let fitting = (items.iter().enumerate())
                    .filter_map(|(index, item)| Some((given(item)?, index)));
                fitting
                    .filter(|(given, _)| *given > 0)
                    .max()
                    .map(|(_, index)| index)
            }
        }
    }

    pub fn get<'a>(&self, parent: &'a Json) -> Option<&'a Json> {
        match (self, parent) {
            (Self::Key(key), _) => parent.get(key),
            (_, Json::Array(items)) => items.get(self.position(items)?),
            _ => None,
        }
    }

    fn get_mut<'a>(&self, parent: &'a mut Json) -> Option<&'a mut Json> {
        match (self, parent) {
            (Self::Key(key), parent) => parent.get_mut(key),
            (_, Json::Array(items)) => self.position(items).map(|index| &mut items[index]),
            _ => None,
        }
    }
}

/// The items' names, if each has one of its own.
pub(super) fn names(items: &[Json]) -> Option<Vec<&str>> {
    let names = items.iter().map(|item| item["name"].as_str());
    let names: Vec<_> = names.collect::<Option<_>>()?;
    (BTreeSet::from_iter(&names).len() == names.len()).then_some(names)
}

impl FieldPath {
    /// The path that a JSON pointer means in `object`, whether or not the field is there.
    pub fn from_pointer(pointer: &str, object: &Json) -> Self {
        let (mut path, mut value) = (Self::default(), object);
        for token in pointer.split('/').skip(1) {
            let step = match (value, token.parse::<usize>()) {
                (Json::Array(items), Ok(index)) => {
                    (Segment::to_items(items).into_iter().nth(index))
                        .unwrap_or(Segment::Index(index))
                }
                _ => Segment::Key(token.replace("~1", "/").replace("~0", "~")),
            };
            value = step.get(value).unwrap_or(&Json::Null);
            path.0.push(step);
        }
        path
    }

    /// The paths of the values in `object` that `wanted` picks. It is not asked about their parts.
    pub fn find_all(object: &Json, wanted: &impl Fn(&Json) -> bool) -> Vec<Self> {
        let mut found = Vec::new();
        Self::default().search(object, wanted, &mut found);
        found
    }

    fn search(&mut self, value: &Json, wanted: &impl Fn(&Json) -> bool, found: &mut Vec<Self>) {
        let children: Vec<_> = match value {
            _ if wanted(value) => return found.push(self.clone()),
            Json::Object(fields) => (fields.iter())
                .map(|(key, child)| (Segment::Key(key.clone()), child))
                .collect(),
            Json::Array(items) => Segment::to_items(items).into_iter().zip(items).collect(),
            _ => return,
        };
        for (step, child) in children {
            self.within(step, |path| path.search(child, wanted, found));
        }
    }

    /// Calls `visit` with this path made one step longer.
    pub(super) fn within<T>(&mut self, step: Segment, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.0.push(step);
        let result = visit(self);
        self.0.pop();
        result
    }

    /// The field's value in `object`.
    pub fn get<'a>(&self, object: &'a Json) -> Option<&'a Json> {
        (self.0.iter()).try_fold(object, |value, step| step.get(value))
    }

    /// Gives the field this value, or removes it. Nothing happens if its parent is not there.
    pub fn set(&self, object: &mut Json, value: Option<&Json>) {
        let Some((last, parents)) = self.0.split_last() else {
            return;
        };
        let parent = (parents.iter()).try_fold(object, |value, step| step.get_mut(value));
        match (parent, last, value.cloned()) {
            (Some(Json::Object(fields)), Segment::Key(key), Some(value)) => {
                fields.insert(key.clone(), value);
            }
            (Some(Json::Object(fields)), Segment::Key(key), None) => drop(fields.remove(key)),
            (Some(Json::Array(items)), _, value) => match (last.position(items), value) {
                (Some(index), Some(value)) => items[index] = value,
                (Some(index), None) => drop(items.remove(index)),
                (None, value) => items.extend(value),
            },
            _ => {}
        }
    }

    /// Gives the field this value, and makes the maps and lists on the way. A list item is made
    /// only for one of its keys. Returns whether the field is there now.
    pub fn put(&self, object: &mut Json, value: &Json) -> bool {
        let Some(missing) =
            (1..=self.0.len()).find(|end| Self(self.0[..*end].into()).get(object).is_none())
        else {
            self.set(object, Some(value));
            return true;
        };
        let mut made = value.clone();
        for (depth, step) in self.0.iter().enumerate().skip(missing - 1).rev() {
            if let Segment::Keyed(_, keys) = step
                && depth + 1 < self.0.len()
            {
                if depth + 2 != self.0.len() || !self.is_item_key() {
                    return false;
                }
                made = keys.clone().into();
            }
            made = match step {
                _ if depth < missing => break,
                Segment::Key(key) => Map::from_iter([(key.clone(), made)]).into(),
                _ => vec![made].into(),
            };
        }
        Self(self.0[..missing].into()).set(object, Some(&made));
        self.get(object).is_some()
    }

    /// This path, rewritten with the segments that a diff of `object` uses. None if the field is
    /// absent.
    pub fn within_object(&self, object: &Json) -> Option<Self> {
        let (mut path, mut value) = (Self::default(), object);
        for step in &self.0 {
            path.0.push(match value {
                Json::Array(items) => Segment::to_items(items).swap_remove(step.position(items)?),
                _ => step.clone(),
            });
            value = step.get(value)?;
        }
        Some(path)
    }

    /// Moves the list item whose key this is to the index that it had when the path was made.
    pub fn restore_item_position(&self, object: &mut Json) {
        let [parents @ .., item @ Segment::Keyed(index, _), _] = &self.0[..] else {
            return;
        };
        let list = parents
            .iter()
            .try_fold(object, |value, step| step.get_mut(value));
        if let Some(Json::Array(items)) = list
            && let Some(now) = item.position(items)
        {
            let moved = items.remove(now);
            items.insert((*index).min(items.len()), moved);
        }
    }

    /// How many steps it has.
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// The name of the field that holds this one.
    pub fn parent_key(&self) -> Option<&str> {
        match &self.0[..] {
            [.., Segment::Key(key), _] => Some(key),
            _ => None,
        }
    }

    /// Whether it is one of the fields by which a list item is found.
    pub fn is_item_key(&self) -> bool {
        matches!(&self.0[..], [.., Segment::Keyed(_, keys), Segment::Key(key)] if keys.contains_key(key))
    }

    /// Whether this is the field at `other`, or a part of it.
    pub fn starts_with(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    /// Whether one of the two fields is the other, or a part of it.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }

    /// Whether it ends at an item of a list.
    pub fn is_item(&self) -> bool {
        matches!(
            self.0.last(),
            Some(Segment::Index(_) | Segment::Named(..) | Segment::Keyed(..))
        )
    }

    /// Whether it is below these keys.
    pub fn is_under(&self, keys: &[&str]) -> bool {
        let is_key =
            |(step, key): (&Segment, &&str)| matches!(step, Segment::Key(own) if own == key);
        self.0.len() >= keys.len() && self.0.iter().zip(keys).all(is_key)
    }

    /// How many steps it shares with a path that the API server has printed.
    pub fn closeness_to(&self, printed: &str) -> usize {
        let own = self.to_string();
        let [own, other] = [&*own, printed].map(|text| text.split(['.', '[']));
        own.zip(other).take_while(|(a, b)| a == b).count()
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.0.iter().enumerate() {
            match step {
                Segment::Key(key) if depth == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
                Segment::Index(index) | Segment::Named(index, _) | Segment::Keyed(index, _) => {
                    write!(f, "[{index}]")?
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_named_item_is_found_wherever_it_stands() {
        let ours = json!({"a/b": [{"name": "main", "image": "ours"}]});
        let mut live = json!({"a/b": [{"name": "sidecar"}, {"name": "main", "image": "live"}]});
        let path = FieldPath::from_pointer("/a~1b/0/image", &ours);
        assert_eq!(path.to_string(), "a/b[0].image");
        assert_eq!(path.get(&live), Some(&json!("live")));
        path.set(&mut live, None);
        assert_eq!(
            live,
            json!({"a/b": [{"name": "sidecar"}, {"name": "main"}]})
        );
    }

    #[test]
    fn a_path_is_stored_with_each_kind_of_step() {
        let object = json!({"a": [[{"name": "b"}]]});
        let path = FieldPath::from_pointer("/a/0/0", &object);
        assert_eq!(json!(path), json!(["a", 0, [0, "b"]]));
        assert_eq!(FieldPath::deserialize(json!(path)).unwrap(), path);
    }
}
