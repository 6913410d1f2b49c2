//! What an installed CRD lacks of ours.

use serde_json::Value as Json;

/// The versions, fields and enum values of `ours` that `installed` would drop or refuse.
///
/// It may have more, as the CRD of a later operator does.
pub fn missing_from(installed: &Json, ours: &Json) -> Vec<String> {
    let mut missing = Vec::new();
    for version in items(&ours["spec"]["versions"]) {
        let name = version["name"].as_str().unwrap_or_default();
        let mut versions = items(&installed["spec"]["versions"]);
        match versions.find(|it| it["name"] == name && it["served"] == true) {
            Some(served) => {
                let [installed, ours] =
                    [served, version].map(|it| &it["schema"]["openAPIV3Schema"]);
                compare(installed, ours, "", &mut missing);
            }
            None => missing.push(format!("the version {name}")),
        }
    }
    missing
}

fn compare(installed: &Json, ours: &Json, path: &str, missing: &mut Vec<String>) {
    // A schema without an enum takes every value.
    if let Some(allowed) = installed["enum"].as_array() {
        let refused = items(&ours["enum"]).filter(|it| !allowed.contains(it));
        missing.extend(refused.map(|value| format!("the value {value} of {path}")));
    }
    for (name, ours) in ours["properties"].as_object().into_iter().flatten() {
        let path = match path {
            "" => name.clone(),
            parent => format!("{parent}.{name}"),
        };
        match installed["properties"].get(name) {
            Some(installed) => compare(installed, ours, &path, missing),
            None => missing.push(path),
        }
    }
    for (key, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        if let Some(ours) = ours.get(key) {
            compare(&installed[key], ours, &format!("{path}{step}"), missing);
        }
    }
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(version: &str, spec: &Json) -> Json {
        let schema = json!({"openAPIV3Schema": {"properties": {"spec": spec}}});
        json!({"spec": {"versions": [{"name": version, "served": true, "schema": schema}]}})
    }

    #[test]
    fn what_is_missing_is_named_at_any_depth_and_what_is_extra_is_not() {
        let spec = |fields: Json| {
            let part = json!({"properties": fields});
            json!({"properties": {"list": {"items": part}, "map": {"additionalProperties": part}}})
        };
        let older = crd("v1", &spec(json!({"mode": {"enum": ["a"]}})));
        let newer = crd(
            "v1",
            &spec(json!({"mode": {"enum": ["a", "b"]}, "size": {}})),
        );
        assert_eq!(
            missing_from(&older, &newer),
            [
                "the value \"b\" of spec.list[].mode",
                "spec.list[].size",
                "the value \"b\" of spec.map.*.mode",
                "spec.map.*.size",
            ]
        );
        assert_eq!(missing_from(&newer, &older), [""; 0]);
        let any_mode = crd("v1", &spec(json!({"mode": {}})));
        assert_eq!(missing_from(&any_mode, &older), [""; 0]);
    }

    #[test]
    fn our_version_must_be_served() {
        let ours = crd("v1", &json!({}));
        let mut unserved = ours.clone();
        unserved["spec"]["versions"][0]["served"] = false.into();
        for installed in [unserved, crd("v2", &json!({}))] {
            assert_eq!(missing_from(&installed, &ours), ["the version v1"]);
        }
    }
}
