//! Taking a CRD back without losing what its resources have stored since. Nothing here does I/O.
//!
//! The server refuses to drop a version that it has stored, and prunes each field that the schema lacks.

use serde_json::Value as Json;

const SCHEMA: &str = "/schema/openAPIV3Schema";

/// Adds to the `earlier` CRD the versions and fields that only the `later` one has, and names them.
pub(super) fn widen(earlier: &mut Json, later: &Json) -> Vec<String> {
    let converts = earlier["spec"]["conversion"]["strategy"] == "Webhook";
    let Some(Json::Array(versions)) = earlier.pointer_mut("/spec/versions") else {
        return Vec::new();
    };
    let mut added = Vec::new();
    for version in later["spec"]["versions"].as_array().into_iter().flatten() {
        let name = version["name"].as_str().unwrap_or_default();
        if let Some(own) = versions.iter_mut().find(|it| it["name"] == name) {
            widen_version(own, version, &mut added);
            continue;
        }
        added.push(format!("version {name}"));
        let mut version = version.clone();
        version["storage"] = false.into();
        // Without a webhook, a resource is pruned both by the schema that it is read in and by the stored one.
        if let Some(stored) = versions
            .iter_mut()
            .find(|it| it["storage"] == true && !converts)
        {
            widen_version(stored, &version, &mut Vec::new());
            widen_version(&mut version, stored, &mut Vec::new());
        }
        versions.push(version);
    }
    added
}

fn widen_version(own: &mut Json, other: &Json, added: &mut Vec<String>) {
    if let (Some(own), Some(schema)) = (own.pointer_mut(SCHEMA), other.pointer(SCHEMA)) {
        let mut fields = Vec::new();
        widen_schema(own, schema, "", &mut fields);
        let version = other["name"].as_str().unwrap_or_default();
        let name = |it: &String| format!("field {} of {version}", it.trim_start_matches('.'));
        added.extend(fields.iter().map(name));
    }
}

fn widen_schema(own: &mut Json, other: &Json, path: &str, added: &mut Vec<String>) {
    const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
    if !own.is_object() || own["type"] != other["type"] {
        return;
    }
    if other[PRESERVE] == true && own[PRESERVE] != true {
        own[PRESERVE] = true.into();
        added.push(format!("{path}.*"));
    }
    for (key, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        if let Some(inner) = own.get_mut(key) {
            widen_schema(inner, &other[key], &format!("{path}{step}"), added);
        }
    }
    // A schema cannot have both, and with this one it keeps every key anyway.
    if own.get("additionalProperties").is_some() {
        return;
    }
    for (name, schema) in other["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        if let Some(inner) = own.get_mut("properties").and_then(|it| it.get_mut(name)) {
            widen_schema(inner, schema, &path, added);
        } else if own[PRESERVE] != true
            && (own["properties"].is_object() || own["properties"].is_null())
        {
            own["properties"][name] = schema.clone();
            added.push(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
