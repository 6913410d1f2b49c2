//! How maps of values are merged.
//!
//! This works on template values because their maps are shared, as Go's are. Charts can tell:
//! a subchart's default deep inside `global` also shows in its parent and its later siblings.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::helm::template::{Budget, Fault, List, Map, Str, Value};

pub(super) const GLOBAL: &str = "global";

/// Puts `over` on top of `base`, as a later `-f` file: maps merge, and all else replaces.
///
/// A null inside stays, so that it deletes the chart's default. An empty document changes nothing.
pub fn merge_values(base: &mut Json, over: &Json) {
    match (base, over) {
        (_, Json::Null) => {}
        (Json::Object(base), Json::Object(over)) => {
            for (key, value) in over {
                match base.get_mut(key) {
                    Some(inner) if !value.is_null() => merge_values(inner, value),
                    _ => drop(base.insert(key.clone(), value.clone())),
                }
            }
        }
        (base, over) => over.clone_into(base),
    }
}

/// What a null does that stands over a default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Nulls {
    /// It removes the key.
    Delete,
    /// It stays, to remove the key in a later merge.
    Keep,
}

/// Gives `values` whatever it lacks of `defaults`, at any depth, without copying.
/// `nulls_under` says what nulls do inside each top-level key.
pub(super) fn fill(
    values: &Map,
    defaults: &Map,
    nulls: Nulls,
    nulls_under: &dyn Fn(&Str) -> Nulls,
    budget: &Budget,
) -> Result<(), Fault> {
    for (key, default) in snapshot(defaults) {
        match (values.get(&key), default) {
            (None, default) => values.insert(key, default),
            (Some(Value::Nil), _) if nulls == Nulls::Delete => values.remove(key),
            (Some(Value::Map(inner)), Value::Map(default)) => {
                let nulls = nulls_under(&key);
                budget.descend(|| fill(&inner, &default, nulls, &|_| nulls, budget))?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Removes the nulls from those `defaults` that [`fill`] will take, except where nulls are to last.
pub(super) fn drop_null_defaults(
    values: &Map,
    defaults: &Map,
    nulls_under: &dyn Fn(&Str) -> Nulls,
    budget: &Budget,
) -> Result<(), Fault> {
    for (key, default) in snapshot(defaults) {
        match (values.get(&key), default) {
            (None, Value::Nil) => defaults.remove(key),
            (Some(_), _) if nulls_under(&key) == Nulls::Keep => {}
            (_, Value::Map(inner)) => {
                budget.descend(|| drop_null_defaults(&Map::new(), &inner, nulls_under, budget))?
            }
            _ => {}
        }
    }
    Ok(())
}

/// Gives `values` whatever it lacks of `weaker`, at any depth, without copying.
pub(super) fn adopt(values: &Map, weaker: &Map, budget: &Budget) -> Result<(), Fault> {
    for (key, value) in snapshot(weaker) {
        match (values.get(&key), value) {
            (None, value) => values.insert(key, value),
            (Some(Value::Map(inner)), Value::Map(weaker)) => {
                budget.descend(|| adopt(&inner, &weaker, budget))?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Hands a parent's `global` down. It wins, except where only one side has a map.
pub(super) fn inherit_globals(child: &Map, parent: &Map, budget: &Budget) -> Result<(), Fault> {
    let globals = |values: &Map| values.get(GLOBAL).unwrap_or_else(|| Map::new().into());
    let (Value::Map(own), Value::Map(inherited)) = (globals(child), globals(parent)) else {
        return Ok(());
    };
    for (key, value) in snapshot(&inherited) {
        match (value, own.get(&key)) {
            (Value::Map(map), below @ (None | Some(Value::Map(_)))) => {
                let merged: Map = snapshot(&map).into_iter().collect();
                if let Some(Value::Map(below)) = below {
                    adopt(&merged, &below, budget)?;
                }
                own.insert(key, merged);
            }
            (Value::Map(_), _) | (_, Some(Value::Map(_))) => {}
            (value, _) => own.insert(key, value),
        }
    }
    child.insert(GLOBAL, own);
    Ok(())
}

/// Whether a map at this dotted path may be shared between charts.
pub(super) fn is_global(path: &str) -> bool {
    path.split('.').any(|key| key == GLOBAL)
}

/// The value at a dotted path.
pub(super) fn at(values: &Map, path: &str) -> Option<Value> {
    path.split('.')
        .try_fold(Value::Map(values.clone()), |value, key| match value {
            Value::Map(map) => map.get(key),
            _ => None,
        })
}

/// The map at a dotted path.
pub(super) fn map_at(values: &Map, path: &str) -> Option<Map> {
    match at(values, path)? {
        Value::Map(map) => Some(map),
        _ => None,
    }
}

/// The map that a document holds, or an empty one.
pub(super) fn from_json(document: &Json) -> Map {
    match Value::from(document) {
        Value::Map(map) => map,
        _ => Map::new(),
    }
}

/// A copy that shares no map with the original.
pub(super) fn copy(map: &Map, budget: &Budget) -> Result<Map, Fault> {
    let entry = |(key, value): (&Str, _)| Ok((key.clone(), copy_value(value, budget)?));
    let entries = map.entries();
    budget.descend(|| entries.iter().map(entry).collect())
}

fn copy_value(value: &Value, budget: &Budget) -> Result<Value, Fault> {
    match value {
        Value::Map(map) => copy(map, budget).map(Value::Map),
        Value::List(list) if !list.is_empty() => budget.descend(|| {
            let items = list.iter().map(|item| copy_value(item, budget));
            items.collect::<Result<List, _>>().map(Value::List)
        }),
        _ => Ok(value.clone()),
    }
}

/// Runs `work`, and then undoes what it did under these top-level keys.
pub(super) fn tentatively(
    values: &Map,
    keys: BTreeSet<Str>,
    budget: &Budget,
    work: impl FnOnce() -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut originals = Vec::new();
    for key in keys {
        let original = values.get(&key);
        if let Some(original) = &original {
            values.insert(&key, copy_value(original, budget)?);
        }
        originals.push((key, original));
    }
    work()?;
    for (key, original) in originals {
        match original {
            Some(original) => values.insert(key, original),
            None => values.remove(key),
        }
    }
    Ok(())
}

/// The entries, safe to walk while shared maps change.
fn snapshot(map: &Map) -> Vec<(Str, Value)> {
    let entries = map.entries();
    entries
        .iter()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
