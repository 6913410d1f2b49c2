//! Keeps the schemas with which `validate` checks built-in kinds equal to a real API server's.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Map, Value, json};

use crate::support::api_server::ApiServer;
use crate::support::kube::{items, text};
use crate::support::package_dir;
use crate::support::wait::eventually;

const FILE: &str = "src/release/validate/fields/builtin.json";

#[test]
fn generated_builtin_fields_are_current() {
    let server = ApiServer::start();
    let kube = server.kube("default");
    let get = |path: &str| serde_json::from_str::<Value>(&kube.get_path(path).unwrap()).unwrap();
    let (mut all, mut namespaced) = (Map::new(), Vec::new());
    let index = eventually("every group's document", || {
        let index = get("/openapi/v3")["paths"].take();
        let groups = get("/apis");
        let mut versions = items(&groups["groups"])
            .iter()
            .flat_map(|group| items(&group["versions"]));
        let is_whole = versions.all(|it| {
            index
                .get(format!("apis/{}", text(&it["groupVersion"])))
                .is_some()
        });
        is_whole.then_some(index).ok_or(String::new())
    });
    for path in index
        .as_object()
        .unwrap()
        .keys()
        .filter(|path| path.starts_with("api"))
    {
        let document = get(&format!("/openapi/v3/{path}"));
        let paths = document["paths"].as_object().into_iter().flatten();
        let within = paths.filter(|(path, _)| path.contains("/namespaces/{namespace}/"));
        namespaced
            .extend(within.map(|(_, it)| it["post"]["x-kubernetes-group-version-kind"].clone()));
        all.extend(
            document["components"]["schemas"]
                .as_object()
                .cloned()
                .unwrap_or_default(),
        );
    }

    let mut types = Types {
        all: &all,
        kept: BTreeMap::new(),
    };
    for schema in all.values() {
        let is_object = reference(&schema["properties"]["metadata"])
            .is_some_and(|name| name.ends_with(".ObjectMeta"));
        if let ([kind], true) = (items(&schema["x-kubernetes-group-version-kind"]), is_object) {
            let is_namespaced = namespaced.contains(kind);
            let [group, version, kind] = ["group", "version", "kind"].map(|key| text(&kind[key]));
            let name = format!("{group}/{version} {kind}");
            let mut schema = schema.clone();
            // No apply sets it.
            if let Some(status) = schema["properties"].get_mut("status") {
                *status = json!({});
            }
            let mut reduced = types.reduce(&schema);
            if !is_namespaced {
                reduced["clusterScoped"] = true.into();
            }
            types
                .kept
                .insert(name.trim_start_matches('/').into(), reduced);
        }
    }
    let version = get("/version");
    let lines: Vec<_> = (types.kept.iter())
        .map(|(name, schema)| format!("{name:?}:{schema}"))
        .collect();
    let expected = format!(
        "{{\"kubernetes\":\"{}.{}\",\"types\":{{\n{}\n}}}}\n",
        text(&version["major"]),
        text(&version["minor"]),
        lines.join(",\n")
    );
    let path = package_dir().join(FILE);
    if std::env::var("UPDATE_GENERATED").is_ok_and(|value| value == "1") {
        fs::write(&path, &expected).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == expected,
        "{FILE} is stale; run `make generate`"
    );
}

fn reference(schema: &Value) -> Option<&str> {
    let target = schema["$ref"]
        .as_str()
        .or(schema["allOf"][0]["$ref"].as_str());
    target?.rsplit('/').next()
}

struct Types<'a> {
    all: &'a Map<String, Value>,
    kept: BTreeMap<String, Value>,
}

impl Types<'_> {
    /// Keeps the names of fields, the keys of lists and the types that those lead to.
    fn reduce(&mut self, schema: &Value) -> Value {
        if let Some(name) = reference(schema) {
            let target = &self.all[name];
            if target["properties"].is_null() {
                return json!({});
            }
            let parts: Vec<_> = name.split('.').collect();
            let short = parts[parts.len() - 3..].join(".");
            if !self.kept.contains_key(&short) {
                // A type may contain itself.
                self.kept.insert(short.clone(), Value::Null);
                let reduced = self.reduce(target);
                self.kept.insert(short.clone(), reduced);
            }
            return json!({"$ref": short});
        }
        let mut reduced = json!({});
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            reduced["properties"][name] = self.reduce(field);
        }
        for key in ["items", "additionalProperties"] {
            if let Some(inner) = schema.get(key).map(|inner| self.reduce(inner))
                && (inner != json!({}) || schema["x-kubernetes-list-type"] == "set")
            {
                reduced[key] = inner;
            }
        }
        if schema["x-kubernetes-list-type"] == "set" {
            reduced["x-kubernetes-list-type"] = json!("set");
        }
        if let Some(keys) = schema.get("x-kubernetes-list-map-keys") {
            reduced["x-kubernetes-list-map-keys"] = keys.clone();
        }
        let strategy = schema["x-kubernetes-patch-strategy"].as_str();
        if strategy.is_some_and(|it| it.contains("merge")) {
            // A list of scalars has no key.
            reduced["mergeKey"] = schema["x-kubernetes-patch-merge-key"]
                .as_str()
                .unwrap_or_default()
                .into();
        }
        // Go's zero values show as defaults too.
        if schema["default"]
            .as_str()
            .is_some_and(|text| !text.is_empty())
        {
            reduced["default"] = schema["default"].clone();
        }
        reduced
    }
}
