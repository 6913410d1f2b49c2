//! Strategic merge patches, with the results that kustomize gives.
//!
//! No library has them in Rust for objects without types. Maps merge, a null removes, and a list is
//! replaced unless Kubernetes merges it by a key. The items of a patch then come first.

use serde_json::{Map, Value as Json};

use crate::release::BUILTIN;

const DIRECTIVE: &str = "$patch";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merged {
    Kept,
    Deleted,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// The patch never changes which object it is.
pub fn merge_object(object: &mut Json, patch: &Json) -> Result<Merged, String> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|it| object[it].clone());
    let names = ["name", "namespace"].map(|it| (it, object["metadata"].get(it).cloned()));
    let schema = BUILTIN.of_kind(
        api_version.as_str().unwrap_or_default(),
        kind.as_str().unwrap_or_default(),
    );
    let merged = merge(
        object,
        patch,
        schema.unwrap_or(&Json::Null),
        &mut Vec::new(),
    )?;
    if merged == Merged::Kept {
        (object["apiVersion"], object["kind"]) = (api_version, kind);
        let mut metadata = match object["metadata"].take() {
            Json::Object(fields) => fields,
            _ => Map::new(),
        };
        for (field, value) in names {
            metadata.remove(field);
            metadata.extend(value.map(|it| (field.to_owned(), it)));
        }
        object["metadata"] = metadata.into();
    }
    Ok(merged)
}

fn merge<'a>(
    value: &mut Json,
    patch: &'a Json,
    schema: &Json,
    path: &mut Vec<&'a str>,
) -> Result<Merged, String> {
    let schema = BUILTIN.resolve(schema);
    if patch.is_null() {
        return Ok(Merged::Deleted);
    }
    if !value.is_null() && shape(value) != shape(patch) {
        return Err(format!(
            "{} is {}, and the patch has {}",
            path.join("."),
            shape(value),
            shape(patch)
        ));
    }
    match (patch, schema["mergeKey"].as_str()) {
        (Json::Object(fields), _) => merge_map(value, fields, schema, path),
        (Json::Array(items), Some(key)) => merge_list(value, items, key, schema, path),
        _ => {
            value.clone_from(patch);
            Ok(Merged::Kept)
        }
    }
}

fn shape(value: &Json) -> &'static str {
    match value {
        Json::Object(_) => "a map",
        Json::Array(_) => "a list",
        _ => "a plain value",
    }
}

fn directive(word: Option<&Json>) -> Result<Directive, String> {
    match word.map(Json::as_str) {
        None | Some(Some("merge")) => Ok(Directive::Merge),
        Some(Some("replace")) => Ok(Directive::Replace),
        Some(Some("delete")) => Ok(Directive::Delete),
        Some(_) => Err(format!("{DIRECTIVE} must be merge, replace or delete")),
    }
}

fn merge_map<'a>(
    value: &mut Json,
    patch: &'a Map<String, Json>,
    schema: &Json,
    path: &mut Vec<&'a str>,
) -> Result<Merged, String> {
    let mut fields = match (directive(patch.get(DIRECTIVE))?, value.take()) {
        (Directive::Delete, _) => return Ok(Merged::Deleted),
        (Directive::Merge, Json::Object(fields)) => fields,
        _ => Map::new(),
    };
    for (name, inner) in patch.iter().filter(|(name, _)| *name != DIRECTIVE) {
        if [
            "$retainKeys",
            "$setElementOrder/",
            "$deleteFromPrimitiveList/",
        ]
        .iter()
        .any(|it| name.starts_with(it))
        {
            return Err(format!(
                "{name} is kubectl's, and kustomize does not have it; use a JSON patch"
            ));
        }
        let schema = schema["properties"]
            .get(name)
            .unwrap_or(&schema["additionalProperties"]);
        path.push(name);
        if merge(
            fields.entry(name).or_insert(Json::Null),
            inner,
            schema,
            path,
        )? == Merged::Deleted
        {
            fields.remove(name);
        }
        path.pop();
    }
    *value = fields.into();
    Ok(Merged::Kept)
}

/// An empty `key` is that of a list of plain values.
fn merge_list<'a>(
    value: &mut Json,
    patch: &'a [Json],
    key: &str,
    schema: &Json,
    path: &mut Vec<&'a str>,
) -> Result<Merged, String> {
    // An item with nothing but a directive speaks of the whole list.
    let is_directive = |item: &&Json| {
        item.as_object()
            .is_some_and(|it| it.len() == 1 && it.contains_key(DIRECTIVE))
    };
    let mut rest = match (
        directive(patch.iter().find(is_directive).map(|it| &it[DIRECTIVE]))?,
        value.take(),
    ) {
        (Directive::Delete, _) => return Ok(Merged::Deleted),
        (Directive::Merge, Json::Array(items)) => items,
        _ => Vec::new(),
    };
    // A port is known by its protocol too, where both sides give one.
    let further = schema["x-kubernetes-list-map-keys"]
        .as_array()
        .into_iter()
        .flatten();
    let further: Vec<_> = further.filter_map(Json::as_str).collect();
    let is_same = |ours: &Json, theirs: &Json| {
        let agrees =
            |key: &&str| ours[key] == theirs[key] || ours[key].is_null() || theirs[key].is_null();
        if key.is_empty() {
            ours == theirs
        } else {
            ours[key] == theirs[key] && further.iter().all(agrees)
        }
    };
    let mut first: Vec<Json> = Vec::new();
    for item in patch.iter().filter(|it| !is_directive(it)) {
        if !key.is_empty() && item[key].is_null() {
            return Err(format!(
                "an item of {} in the patch has no {key}, by which that list is merged",
                path.join(".")
            ));
        }
        let mut matches = (first.extract_if(.., |it| is_same(it, item)))
            .chain(rest.extract_if(.., |it| is_same(it, item)));
        let mut own = matches.next().unwrap_or_default();
        drop(matches);
        if merge(&mut own, item, &schema["items"], path)? == Merged::Kept {
            first.push(own);
        }
    }
    first.append(&mut rest);
    *value = first.into();
    Ok(Merged::Kept)
}
