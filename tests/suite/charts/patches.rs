//! Patches beside real `kubectl kustomize`, on the objects of the corpus charts.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use clusterstack::helm::chart::Manifest;
use clusterstack::limits::Limits;
use clusterstack::tailor::Changes;
use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::{Request, check_all, entries, name};
use crate::support::kube::{documents, items, text};
use crate::support::{program, required_corpus};

const PATCHES: usize = 16;

#[test]
#[ignore = "needs CORPUS_DIR"]
fn patches_give_the_objects_that_kustomize_gives() {
    let charts: Vec<_> = (0..)
        .zip(entries(&required_corpus().join("charts")))
        .collect();
    let compared = AtomicUsize::new(0);
    check_all(&charts, |(seed, folder)| {
        let request = Request {
            major: super::Major::V3,
            chart: &folder.join("chart.tgz"),
            values: None,
            kube_version: None,
        };
        // Some public charts refuse their own defaults.
        let mut objects = request.helm().map(|it| documents(&it)).unwrap_or_default();
        objects.retain(|it| {
            it["metadata"]["name"].is_string() && it["kind"] != "CustomResourceDefinition"
        });
        let objects: Vec<_> = by_identity(objects).into_values().collect();
        if objects.is_empty() {
            return Ok(());
        }
        let mut rng = Rng::with_seed(*seed);
        let patches: Vec<_> = (0..PATCHES)
            .map(|index| patch(&mut rng, &objects, index))
            .collect();
        let (theirs, ours) = (kustomize(&objects, &patches), patched(&objects, &patches));
        compared.fetch_add(1, Ordering::Relaxed);
        let (theirs, ours) = (by_identity(theirs?), by_identity(ours?));
        match (theirs.keys().chain(ours.keys())).find(|id| theirs.get(*id) != ours.get(*id)) {
            None => Ok(()),
            Some(id) => Err(format!(
                "{} {id}:\n{}\n{}",
                name(folder),
                json!(theirs.get(id)),
                json!(ours.get(id))
            )),
        }
    });
    assert!(compared.into_inner() > charts.len() / 2);
}

/// An API server reads a null, or empty annotations, as a field that is not set, and so does this.
fn by_identity(objects: Vec<Json>) -> BTreeMap<String, Json> {
    fn drop_nulls(value: &mut Json) {
        match value {
            Json::Array(items) => items.iter_mut().for_each(drop_nulls),
            Json::Object(fields) => {
                fields
                    .retain(|key, it| !it.is_null() && (key != "annotations" || *it != json!({})));
                fields.values_mut().for_each(drop_nulls);
            }
            _ => {}
        }
    }
    let identified = objects.into_iter().map(|mut it| {
        drop_nulls(&mut it);
        (format!("{} {}", it["kind"], it["metadata"]["name"]), it)
    });
    identified.collect()
}

/// One patch, of the kinds that people write. Only the last may delete, so that each finds its object.
fn patch(rng: &mut Rng, objects: &[Json], index: usize) -> Json {
    let with_pods: Vec<_> = objects
        .iter()
        .filter(|it| it["spec"]["template"]["spec"]["containers"][0].is_object())
        .collect();
    let is_for_pods = !with_pods.is_empty() && rng.u8(..4) > 0;
    let object = if is_for_pods {
        with_pods[rng.usize(..with_pods.len())]
    } else {
        &objects[rng.usize(..objects.len())]
    };
    let (kind, name, word) = (
        text(&object["kind"]),
        text(&object["metadata"]["name"]),
        format!("w{index}"),
    );
    let mut body = if is_for_pods {
        of_pods(rng, &object["spec"]["template"]["spec"], &word)
    } else if index + 1 == PATCHES {
        json!({"$patch": "delete"})
    } else if kind == "Service" && object["spec"]["ports"][0]["protocol"] == "TCP" {
        json!({"spec": {"ports": [{"name": word, "port": 40_000 + index, "protocol": "TCP"}]}})
    } else {
        json!({"metadata": {"labels": {&word: "yes"}, "finalizers": [format!("example.org/{word}")]}})
    };
    let exact = json!({"kind": kind, "name": regex::escape(name)});
    if body.is_array() {
        return json!({"target": exact, "patch": body.to_string()});
    }
    (body["apiVersion"], body["kind"]) = (object["apiVersion"].clone(), kind.into());
    body["metadata"]["name"] = name.into();
    let is_general = body["metadata"]["labels"].is_object();
    let target = match rng.u8(..4) {
        0 if is_general => {
            json!({"kind": "Service.*|Role|.*Set", "labelSelector": "app.kubernetes.io/name,absent notin (a)"})
        }
        1 if is_general => {
            json!({"group": "apps", "version": "v1", "annotationSelector": "!absent"})
        }
        2 => {
            body["metadata"]["namespace"] = object["metadata"]["namespace"].clone();
            body["metadata"]
                .as_object_mut()
                .unwrap()
                .retain(|_, it| !it.is_null());
            return json!({"patch": body.to_string()});
        }
        _ => exact,
    };
    json!({"target": target, "patch": body.to_string()})
}

fn of_pods(rng: &mut Rng, spec: &Json, word: &str) -> Json {
    let containers = items(&spec["containers"]);
    let container = &containers[rng.usize(..containers.len())];
    let (name, path) = (&container["name"], "/spec/template/spec");
    let first_variable = container["env"][0]["name"].as_str().unwrap_or("ABSENT");
    let pod = match rng.u8(..11) {
        0 => json!({"tolerations": [{"key": word, "operator": "Exists"}]}),
        1 => json!({"containers": [{"name": name, "env": [{"name": word, "value": "1"}]}]}),
        2 => {
            json!({"containers": [{"name": name, "env": [{"name": word, "value": "1"}, {"name": first_variable, "$patch": "delete"}]}]})
        }
        3 => json!({"containers": [{"name": word, "image": "sidecar:1"}]}),
        4 => {
            json!({"containers": [{"name": name, "args": [word], "livenessProbe": null, "resources": {"limits": {"cpu": "2"}}}]})
        }
        5 => {
            json!({"volumes": [{"name": word, "emptyDir": {}}], "containers": [{"name": name, "volumeMounts": [{"name": word, "mountPath": format!("/{word}")}]}]})
        }
        6 => {
            json!({"securityContext": {"$patch": "replace", "runAsUser": 7}, "nodeSelector": {word: "yes"}})
        }
        7 if spec["initContainers"][0].is_object() => {
            json!({"initContainers": [{"$patch": "replace"}, {"name": word, "image": "first:1"}], "imagePullSecrets": [{"name": word}]})
        }
        8 => {
            return json!([{"op": "add", "path": format!("{path}/containers/-"), "value": {"name": word, "image": "last:1"}}]);
        }
        9 => {
            return json!([{"op": "replace", "path": format!("{path}/containers/0/image"), "value": word}, {"op": "copy", "from": "/metadata/name", "path": format!("{path}/hostname")}]);
        }
        _ => {
            return json!([{"op": "add", "path": format!("{path}/subdomain"), "value": word}, {"op": "move", "from": format!("{path}/subdomain"), "path": format!("{path}/schedulerName")}]);
        }
    };
    json!({"spec": {"template": {"spec": pod}}})
}

fn kustomize(objects: &[Json], patches: &[Json]) -> Result<Vec<Json>, String> {
    let folder = tempfile::tempdir().unwrap();
    let write =
        |name: &str, text: String| fs::write(Path::join(folder.path(), name), text).unwrap();
    write(
        "objects.yaml",
        objects
            .iter()
            .map(Json::to_string)
            .collect::<Vec<_>>()
            .join("\n---\n"),
    );
    write(
        "kustomization.yaml",
        json!({"resources": ["objects.yaml"], "patches": patches}).to_string(),
    );
    let output = Command::new(program("kubectl"))
        .env_clear()
        .arg("kustomize")
        .arg(folder.path())
        .output()
        .unwrap();
    let [printed, complaint] =
        [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.success().then(|| documents(&printed))).ok_or(complaint)
}

fn patched(objects: &[Json], patches: &[Json]) -> Result<Vec<Json>, String> {
    let mut changes = Changes::default();
    changes.add(
        "spec",
        &serde_json::from_value(json!({"patches": patches})).unwrap(),
    );
    let manifest = |object: &Json| Manifest {
        source: String::new(),
        object: object.clone(),
    };
    let mut objects = objects.iter().map(manifest).collect();
    (changes.apply(&mut objects, "space", &Limits::default())).map_err(|it| it.to_string())?;
    Ok(objects.into_iter().map(|it| it.object).collect())
}
