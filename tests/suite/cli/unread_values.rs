//! The warning about a value that no template reads, and the docs' examples of values.

use std::fs;

use serde_json::{Value as Json, json};

use super::{CLUSTER, Desk, corpus, docs, text_of};
use crate::support::stack::Stack;
use crate::support::{package_dir, required_corpus};

/// Releases with three versions of Cilium as their chart `cni`.
const CILIUM_RELEASES: [&str; 3] = [
    "openstack-scs-1-30-v3",
    "openstack-scs-1-32-v2",
    "openstack-scs-1-35-v1",
];

/// The warnings about values, when a ClusterAddon has these.
fn warnings(desk: &Desk, release: &str, values: &Json) -> Vec<String> {
    let addon = json!({
        "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
        "kind": "ClusterAddon",
        "metadata": {"name": "cluster-addon-prod"},
        "spec": {"clusterRef": {"kind": "Cluster", "name": "prod"}, "values": values},
    });
    desk.write("addon.yaml", addon.to_string());
    desk.write("cluster.yaml", CLUSTER);
    let files = ["--cluster=cluster.yaml", "--addon=addon.yaml"];
    let outcome = desk.run(&[&["render", release], &files[..]].concat());
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    // An older release reads the Cluster in another API version, and says so.
    let lines = outcome.stderr.lines();
    let others = lines.filter(|it| !it.starts_with("warning: cluster.yaml:"));
    others.map(str::to_owned).collect()
}

/// Each map of values by chart in the docs, with its page. Extra charts are in no release.
fn examples() -> Vec<(String, Json)> {
    let names = fs::read_dir(package_dir().join("docs")).unwrap();
    let pages = names.map(|it| format!("docs/{}", it.unwrap().file_name().display()));
    let pages = pages.filter(|it| it.rsplit('.').next() == Some("md"));
    let mut found = Vec::new();
    for page in pages.chain(["README.md".to_owned()]) {
        let blocks = docs::blocks(&page, "yaml");
        let objects = blocks.iter().flat_map(|it| it.split("\n---\n"));
        for object in objects.filter(|it| it.contains("spec:") && it.contains("alues:")) {
            let object: Json = serde_yaml::from_str(object).expect(&page);
            let spec = &object["spec"];
            let overrides = spec["addonOverrides"].as_array().into_iter().flatten();
            let holders = overrides.map(|it| (it, "values"));
            for (holder, key) in holders.chain([(spec, "values"), (spec, "addonValues")]) {
                let mut values = holder[key].as_object().cloned().unwrap_or_default();
                for extra in holder["extraCharts"].as_array().into_iter().flatten() {
                    values.remove(extra["name"].as_str().unwrap());
                }
                found.extend((!values.is_empty()).then(|| (page.clone(), values.into())));
            }
        }
    }
    found
}

#[test]
fn a_chart_that_tests_for_keys_still_warns_of_a_misspelt_one() {
    let template = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: tuning
  labels: {{ merge (dict \"app\" \"tuning\") .Values.labels | toJson }}
data:
  size: {{ .Values.MTU | quote }}
  {{- if hasKey .Values \"devices\" }}
  devices: {{ .Values.devices }}
  {{- end }}
";
    let stack = Stack::multi_stage()
        .with("cluster-addon/network/templates/tuning.yaml", template)
        .replace("cluster-addon/network/values.yaml", "mtu:", "MTU: 0\nmtu:");
    let desk = Desk::new();
    let release = desk.release(&stack);
    let right = json!({"network": {"MTU": 1400, "devices": "eth0", "labels": {"any": "thing"}}});
    assert_eq!(warnings(&desk, &release, &right), [""; 0]);
    let wrong = json!({"network": {"device": "eth0", "labels": {"any": "thing"}}});
    assert_eq!(
        warnings(&desk, &release, &wrong),
        ["warning: chart network: no template reads the value device (did you mean devices?)"]
    );
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn the_examples_in_the_docs_have_an_effect_and_the_wrong_one_is_named() {
    let corpus = required_corpus();
    let (desk, mut examples) = (corpus::desk(&corpus), examples());
    assert!(examples.len() >= 2, "{examples:?}");
    examples.sort_by_key(|(_, values)| values.to_string());
    examples.dedup_by(|a, b| a.1 == b.1);
    let shown = docs::blocks("docs/tailoring.md", "text").remove(0);
    let free_form = json!({"any.example.org/key": "1"});
    let wrong = json!({"cni": {"cilium": {
        "mtu": 1400, "podLabels": free_form, "podAnnotations": free_form, "extraConfig": free_form,
    }}});
    for release in CILIUM_RELEASES {
        let release = corpus.join("releases").join(release);
        let release = text_of(&release);
        for (page, values) in &examples {
            let warnings = warnings(&desk, release, values);
            assert_eq!(warnings, [""; 0], "{page} with {release}");
        }
        assert_eq!(
            warnings(&desk, release, &wrong),
            [format!("warning: {}", shown.trim())],
            "{release}"
        );
    }
}
