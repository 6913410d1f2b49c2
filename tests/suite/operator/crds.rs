//! The CRDs, as an API server enforces them.

use serde_json::{Value, json};

use crate::support::kube::{Kube, Refusal, items, text};
use crate::support::management::{ClusterApi, Management, crds_in, our_crds};
use crate::support::required_corpus;
use crate::support::site::{ADDON, STACK, cluster_stack};
use crate::support::stack::Stack;

/// A namespace that no operator watches.
fn namespace(name: &str) -> Kube {
    let management = Management::shared(ClusterApi::V1beta2);
    management.server.kube("default").create_namespace(name)
}

#[track_caller]
fn assert_invalid(answer: Result<(), Refusal>, word: &str) {
    let refusal = answer.expect_err(word);
    assert!(
        refusal.code == 422 && refusal.message.contains(word),
        "{refusal:?}"
    );
}

#[test]
fn a_bad_stack_is_refused_on_create_and_on_update() {
    let kube = namespace("crds-invalid");
    let good = cluster_stack(&Stack::multi_stage());
    kube.apply(&good);
    let github = |owner: &str, repository: &str, api_url: &str| json!({"github": {"owner": owner, "repository": repository, "apiUrl": api_url}});
    let api = "https://git.example.org/api/v3";
    for (field, value, word) in [
        ("provider", json!("Open Stack"), "provider"),
        ("name", json!("-scs"), "name"),
        ("kubernetesVersion", json!("latest"), "kubernetesVersion"),
        ("channel", json!("nightly"), "channel"),
        ("versions", json!(["v1", "2"]), "versions look like"),
        ("versions", json!(["v1/../v2"]), "versions look like"),
        ("interval", json!("10ms"), "at least 1s"),
        ("interval", json!("soon"), "interval"),
        (
            "source",
            json!({"github": null, "secretRef": {"name": "s"}}),
            "name a repository",
        ),
        ("source", github("acme/stacks", "stacks", api), "owner"),
        ("source", github("acme", "..", api), "repository"),
        (
            "source",
            github("acme", "stacks", "ftp://git.example.org"),
            "apiUrl",
        ),
        (
            "source",
            github("acme", "stacks", "https://me:pw@git.example.org"),
            "apiUrl",
        ),
    ] {
        let patch = json!({"spec": {field: value}});
        assert_invalid(kube.try_patch(STACK, "staged", &patch), word);

        let mut created = good.clone();
        created["metadata"]["name"] = json!("new");
        created["spec"][field] = value;
        if let Some(fields) = created["spec"][field].as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        assert_invalid(kube.try_apply(&created), word);
    }
}

#[test]
fn what_names_the_releases_is_immutable_and_the_rest_is_not() {
    let kube = namespace("crds-immutable");
    let stack = kube.apply(&json!({
        "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
        "kind": STACK,
        "metadata": {"name": "least"},
        "spec": {"provider": "demo", "name": "least", "kubernetesVersion": "1.34"},
    }));
    assert_eq!(stack["spec"]["channel"], "stable");
    assert_eq!(stack["spec"]["autoSubscribe"], true);
    for (field, value) in [
        ("provider", "other"),
        ("name", "other"),
        ("kubernetesVersion", "1.35"),
        ("channel", "custom"),
    ] {
        let answer = kube.try_patch(STACK, "least", &json!({"spec": {field: value}}));
        assert_invalid(answer, &format!("{field} is immutable"));
    }
    let source = json!({"github": {"owner": "acme", "repository": "stacks"}});
    let change =
        json!({"versions": ["v2"], "autoSubscribe": false, "interval": "1h30m", "source": source});
    kube.patch(STACK, "least", &json!({"spec": change}));
}

#[test]
fn a_cluster_addon_refers_to_one_cluster_for_good() {
    let kube = namespace("crds-addon");
    let addon = |reference: Value| {
        kube.try_apply(&json!({
            "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
            "kind": ADDON,
            "metadata": {"name": "cluster-addon-prod"},
            "spec": {"clusterRef": reference},
        }))
    };
    assert_invalid(addon(json!({"kind": "Cluster"})), "needs a name");
    assert_invalid(
        addon(json!({"kind": "Machine", "name": "prod"})),
        "refer to a Cluster",
    );
    addon(json!({"kind": "Cluster", "name": "prod"})).unwrap();
    assert_invalid(
        addon(json!({"kind": "Cluster", "name": "test"})),
        "immutable",
    );
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn ours_are_supersets_of_the_go_operators() {
    let corpus = required_corpus();
    let ours = our_crds();
    let theirs = crds_in(&corpus.join("crds/cluster-stack-operator"));
    assert_eq!(theirs.len(), 3);
    let mut gaps = Vec::new();
    for theirs in &theirs {
        let name = text(&theirs["metadata"]["name"]);
        let ours = ours.iter().find(|crd| crd["metadata"]["name"] == name);
        let (ours, theirs) = (&ours.expect(name)["spec"], &theirs["spec"]);
        assert_eq!(ours["scope"], theirs["scope"]);
        for key in ["kind", "singular", "shortNames"] {
            assert_eq!(ours["names"][key], theirs["names"][key], "{name}");
        }

        let (ours, theirs) = (&ours["versions"][0], &theirs["versions"][0]);
        assert_eq!(ours["name"], theirs["name"]);
        assert_eq!(ours["subresources"], theirs["subresources"]);
        for column in items(&theirs["additionalPrinterColumns"]) {
            let same = |other: &Value| ["name", "type"].iter().all(|key| other[key] == column[key]);
            let present = items(&ours["additionalPrinterColumns"]).iter().any(same);
            gaps.extend((!present).then(|| format!("{name}: column {}", column["name"])));
        }
        let schema = |version: &Value| version["schema"]["openAPIV3Schema"].clone();
        find_gaps(name, &schema(ours), &schema(theirs), &mut gaps);
    }
    assert_eq!(gaps, [""; 0]);
}

/// Lists where `ours` would drop, refuse or default differently what `theirs` takes.
fn find_gaps(path: &str, ours: &Value, theirs: &Value, gaps: &mut Vec<String>) {
    // The API server owns these, whatever a schema says.
    let built_in = ["apiVersion", "kind", "metadata"];
    if ours["type"] != theirs["type"] {
        return gaps.push(format!(
            "{path}: type {}, not {}",
            ours["type"], theirs["type"]
        ));
    }
    if !theirs["default"].is_null() && ours["default"] != theirs["default"] {
        gaps.push(format!(
            "{path}: default {}, not {}",
            ours["default"], theirs["default"]
        ));
    }
    for field in items(&ours["required"]) {
        // Their CRDs take an object without a spec, which means nothing.
        if !items(&theirs["required"]).contains(field) && field != "spec" {
            gaps.push(format!("{path}: requires {field}"));
        }
    }
    for value in items(&theirs["enum"]) {
        if ours["enum"].is_array() && !items(&ours["enum"]).contains(value) {
            gaps.push(format!("{path}: refuses {value}"));
        }
    }
    let is_root = theirs["properties"]["metadata"].is_object();
    for (field, schema) in theirs["properties"].as_object().into_iter().flatten() {
        if !(is_root && built_in.contains(&field.as_str())) {
            find_gaps(
                &format!("{path}.{field}"),
                &ours["properties"][field],
                schema,
                gaps,
            );
        }
    }
    if theirs["items"].is_object() {
        find_gaps(&format!("{path}[]"), &ours["items"], &theirs["items"], gaps);
    }
}
