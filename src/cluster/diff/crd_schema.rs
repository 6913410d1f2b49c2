//! Reverts a CRD without losing data that its resources have stored since. Nothing here does I/O.
//!
//! The server refuses to drop a version that it has stored, and prunes each field that the schema
//! lacks.

use serde_json::Value as Json;

const SCHEMA: &str = "/schema/openAPIV3Schema";

/// Says, by its name, whether a version or a field is to be added.
type Wanted<'a> = &'a dyn Fn(&str) -> bool;

/// Adds to the `earlier` CRD the wanted versions and fields that only the `later` one has, and names them.
pub fn widen(earlier: &mut Json, later: &Json, is_wanted: Wanted) -> Vec<String> {
    let converts = earlier["spec"]["conversion"]["strategy"] == "Webhook";
    let Some(Json::Array(versions)) = earlier.pointer_mut("/spec/versions") else {
        return Vec::new();
    };
    let mut added = Vec::new();
    for version in later["spec"]["versions"].as_array().into_iter().flatten() {
        let name = version["name"].as_str().unwrap_or_default();
        if let Some(own) = versions.iter_mut().find(|it| it["name"] == name) {
            added.extend(widen_version(own, version, is_wanted));
            continue;
        }
        let name = format!("version {name}");
        if !is_wanted(&name) {
            continue;
        }
        added.push(name);
        let mut version = version.clone();
        version["storage"] = false.into();
        // Without a webhook, a resource is pruned both by the schema that it is read in and by the stored one.
        if let Some(stored) = versions
            .iter_mut()
            .find(|it| it["storage"] == true && !converts)
        {
            widen_version(stored, &version, &|_| true);
            widen_version(&mut version, stored, &|_| true);
        }
        versions.push(version);
    }
    added
}

fn widen_version(own: &mut Json, other: &Json, is_wanted: Wanted) -> Vec<String> {
    let (version, mut added) = (other["name"].as_str().unwrap_or_default(), Vec::new());
    let mut add = |path: &str| {
        let name = format!("field {} of {version}", path.trim_start_matches('.'));
        is_wanted(&name).then(|| added.push(name)).is_some()
    };
    if let (Some(own), Some(schema)) = (own.pointer_mut(SCHEMA), other.pointer(SCHEMA)) {
        widen_schema(own, schema, "", &mut add);
    }
    added
}

/// `add` is asked about each field that `own` lacks.
fn widen_schema(own: &mut Json, other: &Json, path: &str, add: &mut impl FnMut(&str) -> bool) {
    const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
    if !own.is_object() || own["type"] != other["type"] {
        return;
    }
    if other[PRESERVE] == true && own[PRESERVE] != true && add(&format!("{path}.*")) {
        own[PRESERVE] = true.into();
    }
    for (key, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        if let Some(inner) = own.get_mut(key) {
            widen_schema(inner, &other[key], &format!("{path}{step}"), add);
        }
    }
    // A schema cannot have both, and with this one it keeps every key anyway.
    if own.get("additionalProperties").is_some() {
        return;
    }
    for (name, schema) in other["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        if let Some(inner) = own.get_mut("properties").and_then(|it| it.get_mut(name)) {
            widen_schema(inner, schema, &path, add);
        } else if own[PRESERVE] != true
            && (own["properties"].is_object() || own["properties"].is_null())
            && add(&path)
        {
            own["properties"][name] = schema.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use serde_json::Value as Json;

    fn widen(earlier: &mut Json, later: &Json) -> Vec<String> {
        super::widen(earlier, later, &|_| true)
    }

    /// Each version has these properties in `spec`, and the last is stored.
    fn crd(versions: &[(&str, Json)]) -> Json {
        let version = |(index, (name, fields)): (usize, &(&str, Json))| {
            let spec = json!({"type": "object", "properties": fields});
            let schema = json!({"type": "object", "properties": {"spec": spec}});
            json!({"name": name, "storage": index + 1 == versions.len(), "schema": {"openAPIV3Schema": schema}})
        };
        json!({"spec": {"versions": versions.iter().enumerate().map(version).collect::<Vec<_>>()}})
    }

    #[test]
    fn it_has_the_fields_of_both_and_its_own_rules() {
        let text = json!({"type": "string"});
        let list =
            |fields| json!({"type": "array", "items": {"type": "object", "properties": fields}});
        let mut earlier = crd(&[(
            "v1",
            json!({"size": text, "old": text, "list": list(json!({"a": text}))}),
        )]);
        let strict = json!({"type": "string", "maxLength": 1});
        let later = crd(&[(
            "v1",
            json!({"size": strict, "tier": text, "list": list(json!({"b": text}))}),
        )]);
        assert_eq!(
            widen(&mut earlier, &later),
            ["field spec.list[].b of v1", "field spec.tier of v1"]
        );
        let both = json!({"size": text, "old": text, "tier": text, "list": list(json!({"a": text, "b": text}))});
        assert_eq!(earlier, crd(&[("v1", both)]));
        assert_eq!(widen(&mut earlier, &later), [""; 0]);
    }

    #[test]
    fn a_later_version_stays_and_neither_drops_a_field_of_the_other() {
        let text = json!({"type": "string"});
        let mut earlier = crd(&[("v1", json!({"size": text}))]);
        let later = crd(&[("v1", json!({})), ("v2", json!({"tier": text}))]);
        assert_eq!(widen(&mut earlier, &later), ["version v2"]);
        let both = json!({"size": text, "tier": text});
        let mut expected = crd(&[("v2", both.clone()), ("v1", both)]);
        expected["spec"]["versions"]
            .as_array_mut()
            .unwrap()
            .reverse();
        assert_eq!(earlier, expected);
    }

    #[test]
    fn a_schema_of_any_shape_causes_no_panic() {
        let later = crd(&[("v1", json!({"tier": {"type": "string"}}))]);
        for shape in [json!(null), json!(1), json!("text"), json!([1])] {
            widen(&mut crd(&[("v1", shape.clone())]), &later);
            widen(&mut json!({"spec": {"versions": [shape]}}), &later);
        }
    }
}
