//! Sprig's functions for maps. `set`, `unset` and the merges change their first argument.
//!
//! Go lists keys and values in random order. Here they come sorted, which is one of those orders.

use std::collections::BTreeMap;

use crate::helm::template::Param::{self, Any, String};
use crate::helm::template::{
    Args, Budget, Context, Fault, Function, List, Map, MapType, Outcome, Str, Value,
};

const DICT: Param = Param::Map;
const MERGE: Function = Function::variadic("merge", &[DICT], DICT, |cx, args| {
    merge_all(cx, args, false)
});
const OVERWRITE: Function = Function::variadic("mergeOverwrite", &[DICT], DICT, |cx, args| {
    merge_all(cx, args, true)
});
const DEEP_COPY: Function = Function::new("deepCopy", &[Any], |cx, args| match args.value(0) {
    Value::Nil => Err("cannot copy nil".into()),
    value => deep_copy(value, cx.budget()),
});

pub(super) const FUNCTIONS: &[Function] = &[
    Function::variadic("dict", &[], Any, dict),
    Function::new("get", &[DICT, String], |_, args| {
        Ok(args.map(0).get(args.str(1)).unwrap_or_else(|| "".into()))
    }),
    Function::new("hasKey", &[DICT, String], |_, args| {
        Ok(args.map(0).get(args.str(1)).is_some().into())
    }),
    Function::new("set", &[DICT, String, Any], |cx, args| {
        if args.map(0).is_nil() {
            return Err("assignment to entry in nil map".into());
        }
        if args.value(2).is_collection() {
            cx.watch_for_cycles(args.map(0));
        }
        args.map(0).insert(args.str(1), args.value(2).clone());
        Ok(args.value(0).clone())
    }),
    Function::new("unset", &[DICT, String], |_, args| {
        args.map(0).remove(args.str(1));
        Ok(args.value(0).clone())
    }),
    Function::variadic("pluck", &[String], DICT, |_, args| {
        let found = (1..args.all().len()).filter_map(|index| args.map(index).get(args.str(0)));
        Ok(Value::List(found.collect()))
    }),
    Function::variadic("keys", &[], DICT, |cx, args| {
        let mut keys = Vec::new();
        for index in 0..args.all().len() {
            keys.extend(args.map(index).entries().keys().cloned());
            cx.budget().reserve(size_of_val(&*keys))?;
        }
        Ok(Value::strings(keys))
    }),
    Function::new("values", &[DICT], |_, args| {
        Ok(Value::List(
            args.map(0).entries().values().cloned().collect(),
        ))
    }),
    Function::variadic("pick", &[DICT], String, |_, args| {
        let found = named_keys(args).filter_map(|key| Some((key, args.map(0).get(key)?)));
        Ok(Value::Map(found.collect()))
    }),
    Function::variadic("omit", &[DICT], String, |_, args| {
        let map = Map::from(args.map(0).entries_to_move().clone()).with_marks_of(args.map(0));
        named_keys(args).for_each(|key| map.remove(key));
        Ok(map.into())
    }),
    Function::variadic("dig", &[], Any, dig),
    MERGE,
    MERGE.named("mustMerge"),
    OVERWRITE,
    OVERWRITE.named("mustMergeOverwrite"),
    DEEP_COPY,
    DEEP_COPY.named("mustDeepCopy"),
];

fn named_keys(args: Args<'_>) -> impl Iterator<Item = &Str> {
    (1..args.all().len()).map(move |index| args.str(index))
}

fn dict(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut entries = BTreeMap::new();
    for pair in args.all().chunks(2) {
        entries.insert(
            pair[0].to_str(cx.budget())?,
            pair.get(1).cloned().unwrap_or_else(|| "".into()),
        );
    }
    Ok(Map::from(entries).into())
}

fn dig(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (keys, default, root) = match args.all() {
        [keys @ .., default, root] if !keys.is_empty() => (keys, default, root),
        _ => return Err("dig needs at least three arguments".into()),
    };
    if let Some(key) = keys.iter().find(|key| !matches!(key, Value::String(_))) {
        return Err(format!("expected a string as key; got {}", key.type_name()).into());
    }
    let mut value = root.clone();
    for index in 0..keys.len() {
        // Not even `.Values` itself will do: charts write `.Values.AsMap` for that.
        let found = match &value {
            Value::Map(map) if map.map_type() == MapType::Any => map.get(args.str(index)),
            _ => {
                return Err(format!(
                    "expected {}; got {}",
                    MapType::Any.name(),
                    value.type_name()
                )
                .into());
            }
        };
        let Some(found) = found else {
            return Ok(default.clone());
        };
        value = found;
    }
    Ok(value)
}

fn deep_copy(value: &Value, budget: &Budget) -> Outcome {
    Ok(match value {
        Value::List(list) if !list.is_nil() => {
            let items =
                budget.descend(|| list.iter().map(|item| deep_copy(item, budget)).collect())?;
            List::typed(list.list_type(), items).into()
        }
        Value::Map(map) if !map.is_nil() => {
            let mut entries = map.entries_to_move().clone();
            budget.descend(|| {
                entries
                    .values_mut()
                    .try_for_each(|item| deep_copy(item, budget).map(|copy| *item = copy))
            })?;
            let copy = Map::from(entries).with_marks_of(map);
            copy.with_type(map.map_type()).into()
        }
        Value::Object(object) => object.zeroed_copy().unwrap_or_else(|| value.clone()),
        _ => value.clone(),
    })
}

fn merge_all(cx: &mut Context<'_>, args: Args<'_>, overwrite: bool) -> Outcome {
    let mut target = args.map(0).clone();
    for source in (1..args.all().len()).map(|index| args.map(index)) {
        if target.is_nil() && !source.is_nil() {
            target = Map::new();
        }
        let mut linked = Vec::new();
        let merged = merge(&target, source, overwrite, cx.budget(), &mut linked);
        for map in &linked {
            cx.watch_for_cycles(map);
        }
        merged?;
    }
    Ok(target.into())
}

/// Maps on both sides are merged. Otherwise the source's value is shared, not copied, if it may
/// overwrite or the target's is empty. Each map that gains a collection is added to `linked`.
fn merge(
    target: &Map,
    source: &Map,
    overwrite: bool,
    budget: &Budget,
    linked: &mut Vec<Map>,
) -> Result<(), Fault> {
    // The two may overlap, so no borrow of the source can last.
    let entries: Vec<_> = source
        .entries_to_move()
        .iter()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let mut gains_collection = false;
    let merged = budget.descend(|| {
        for (key, new) in entries {
            let old = target.get(&key).unwrap_or_default();
            if let (Value::Map(old), Value::Map(new)) = (&old, &new)
                && !old.is_nil()
            {
                merge(old, new, overwrite, budget, linked)?;
            }
            let replaces = match (&old, &new) {
                (_, Value::Nil) => overwrite,
                _ if !old.is_true() => true,
                (Value::Map(_), Value::Map(_)) => false,

                _ => overwrite,
            };
            if replaces {
                if !matches!(target.map_type(), MapType::Any | MapType::Values(_))
                    && target.map_type() != source.map_type()
                {
                    return Err(format!(
                        "cannot merge a {} into a {}",
                        source.map_type().name(),
                        target.map_type().name()
                    )
                    .into());
                }
                gains_collection |= new.is_collection();
                target.insert_from(source, key, new);
            } else {
                // The target has the key too, so the chart knows it.
                source.note_read(&key);
            }
        }
        Ok(())
    });
    linked.extend(gains_collection.then(|| target.clone()));
    merged
}
