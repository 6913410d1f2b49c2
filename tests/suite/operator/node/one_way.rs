//! Seeded pairs of releases with changes that go one way only. `PAIRS` sets how many there are.

use serde_json::{Value, json};

use super::{assert_reverted, canary, failing_hook, release_of, workload};
use crate::support::kube::{Kube, documents, text};
use crate::support::node::{BUSYBOX, BUSYBOX_2, MISSING_IMAGE, NodeSite, pods};
use crate::support::site::ADDON;
use crate::support::status::is_true;
use crate::support::wait::eventually;

const CHANGES_IN_A_PAIR: usize = 4;

/// The objects of the two releases.
struct Change {
    name: &'static str,
    good: String,
    bad: String,
    /// What others apply before the rollout.
    theirs: &'static str,
    /// The field that cannot go back.
    stays: Option<&'static str>,
}

impl Change {
    /// `objects` gets the first of each pair of values in the good release, and the second in the bad one.
    fn new(name: &'static str, objects: &str, values: &[(&str, [&str; 2])]) -> Self {
        let [good, bad] = [0, 1].map(|side| {
            let fill =
                |text: String, (word, values): &(&str, [&str; 2])| text.replace(word, values[side]);
            values.iter().fold(objects.to_owned(), fill)
        });
        Self {
            name,
            good,
            bad,
            theirs: "",
            stays: None,
        }
    }

    fn adding(name: &'static str, objects: &str) -> Self {
        Self::new(name, "OBJECTS", &[("OBJECTS", ["", objects])])
    }

    fn beside(self, theirs: &'static str) -> Self {
        Self { theirs, ..self }
    }
}

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.org}
spec:
  group: example.org
  names: {kind: Pool, plural: pools}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: STORED
      schema: &schema
        openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {FIELD: {type: string}}} }}
    NEWER";

const CLAIM: &str = "
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: growing}
provisioner: example.org/none
allowVolumeExpansion: true
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec: {storageClassName: growing, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /run/data}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: HOME, labels: {size: SIZE}}
spec: {storageClassName: growing, accessModes: [ReadWriteOnce], resources: {requests: {storage: SIZE}}}";

const POLICY: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: HOME}}
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]
  validations: [{expression: 'false'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}";

fn changes() -> Vec<Change> {
    let object = |kind: &str, name: &str, rest: &str| {
        format!(
            "{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}, namespace: HOME}}, {rest} }}"
        )
    };
    let sealed = [("SEALED", ["false", "true"])];
    let newer = "- {name: v2, served: true, storage: true, schema: *schema}";
    let service = |name, rest| object("Service", name, &format!("spec: {{ {rest} }}"));
    vec![
        Change::new("an immutable ConfigMap", &object("ConfigMap", "sealed", "immutable: SEALED, data: {value: 'SEALED'}"), &sealed)
            .beside("{apiVersion: v1, kind: ConfigMap, metadata: {name: sealed}, data: {added: theirs}}"),
        Change::new("an immutable Secret", &object("Secret", "sealed", "immutable: SEALED, stringData: {key: '{{ randAlphaNum 20 }}'}"), &sealed),
        Change {
            stays: Some("/spec/versions"),
            ..Change::new("a stored version", CRD, &[("STORED", ["true", "false"]), ("FIELD", ["size", "tier"]), ("NEWER", ["", newer])])
                .beside("{apiVersion: example.org/v1, kind: Pool, metadata: {name: main}, spec: {size: s}}")
        },
        Change {
            stays: Some("/spec/resources"),
            ..Change::new("a larger claim", CLAIM, &[("SIZE", ["1Gi", "2Gi"])])
        },
        Change::new("a StatefulSet's pod", &workload("StatefulSet", "database", "IMAGE", "", ""), &[("IMAGE", [BUSYBOX, MISSING_IMAGE])]),
        Change::adding("a dead webhook", &super::dead_webhook()),
        Change::adding("a policy", POLICY),
        Change::adding("a borrowed object", &object("ConfigMap", "coredns", "data: {Corefile: ours, added: ours}"))
            .beside("{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: theirs}}"),
        Change::new("an allocated port", &service("open", "type: TYPE, ports: [{port: 80}]"), &[("TYPE", ["NodePort", "ClusterIP"])]),
        Change::new("a node port", &service("NAME", "type: NodePort, ports: [{port: 80, nodePort: 30080}]"), &[("NAME", ["old", "new"])]),
        Change::new("a variable of others", &workload("Deployment", "tuned", BUSYBOX, "", "VARIABLES"), &[("VARIABLES", ["", "env: [{name: LEVEL, value: ours}]"])])
            .beside("{apiVersion: apps/v1, kind: Deployment, metadata: {name: tuned}, spec: {template: {spec: {containers: [{name: main, env: [{name: LEVEL, value: theirs}]}]}}}}"),
        Change::new("a host port", &workload("DaemonSet", "NAME", BUSYBOX, "", "ports: [{containerPort: 8080, hostPort: 18080}]"), &[("NAME", ["agent", "successor"])]),
    ]
}

/// The objects that a revert must keep: all but those that controllers make and replace.
fn contents(kube: &Kube) -> Vec<Value> {
    let kinds = [
        "ConfigMap",
        "Secret",
        "Service",
        "PersistentVolumeClaim",
        "Deployment",
        "StatefulSet",
        "DaemonSet",
        "Pool",
    ];
    let mut objects = kube.everything();
    objects.retain(|it| {
        let metadata = &it["metadata"];
        (metadata["namespace"] == kube.namespace() && kinds.contains(&text(&it["kind"])))
            || (metadata["namespace"].is_null()
                && metadata["labels"]["clusterstack.x-k8s.io/instance"].is_string())
    });
    for object in &mut objects {
        let metadata = &object["metadata"];
        object["metadata"] = json!({"name": metadata["name"], "labels": metadata["labels"]});
        object["status"].take();
        // It is read in the newest version that its CRD has.
        object["apiVersion"].take();
        // A Service that was deleted for its port comes back with a new address.
        if object["metadata"]["name"] == "old" {
            object["spec"] = json!({"ports": object["spec"]["ports"]});
        }
    }
    objects
}

/// The pointers to the values of `before` that `after` lacks.
fn lost(before: &Value, after: &Value, pointer: &str) -> Vec<String> {
    let part = |key: &dyn std::fmt::Display, before, after| {
        lost(before, after, &format!("{pointer}/{key}"))
    };
    match before {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, it)| part(key, it, &after[key]))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, it)| part(&index, it, &after[index]))
            .collect(),
        _ if before.is_null() || before == after => Vec::new(),
        _ => vec![format!("{pointer}: {before} is now {after}")],
    }
}

fn fail_and_revert(changes: &[Change]) {
    println!("{:?}", changes.iter().map(|it| it.name).collect::<Vec<_>>());
    let mut node = NodeSite::start_with("--set replicas=1");
    let fleet = &mut node.fleet;
    let mut good = vec![workload("Deployment", "web", BUSYBOX, "", "")];
    good.extend(changes.iter().map(|it| it.good.clone()));
    let mut bad = vec![
        workload("Deployment", "web", BUSYBOX_2, "", ""),
        failing_hook(),
    ];
    bad.extend(changes.iter().map(|it| it.bad.clone()));

    let good = fleet.offer(release_of("v1", &good));
    let [dev] = fleet.bring_up(["dev"], &good);
    let kube = fleet.kube(&dev);
    for object in changes.iter().flat_map(|it| documents(it.theirs)) {
        kube.as_manager("tenant").apply(&object);
    }
    let all_run = || {
        eventually("every pod to run", || {
            let pods = kube.list("Pod");
            let runs = |pod| pods::is_ready(pod) && pods::image(pod) == BUSYBOX;
            (!pods.is_empty() && pods.iter().all(runs))
                .then_some(())
                .ok_or_else(|| pods::table(&pods))
        });
    };
    all_run();
    (fleet.site.kube).wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));
    let before = contents(&kube);

    let bad = fleet.offer(release_of("v2", &bad));
    fleet.roll_out(&bad, canary("10m"));
    assert_reverted(fleet, &dev);
    all_run();
    let after = contents(&kube);
    for object in &before {
        let name = |it: &Value| format!("{} {}", it["kind"], it["metadata"]["name"]);
        let found = after.iter().find(|it| name(it) == name(object));
        let mut lost = lost(object, found.unwrap_or(&Value::Null), "");
        lost.retain(|pointer| {
            !changes
                .iter()
                .filter_map(|it| it.stays)
                .any(|it| pointer.starts_with(it))
        });
        assert!(lost.is_empty(), "{} has lost {lost:#?}", name(object));
    }
    assert_eq!(
        after.len(),
        before.len(),
        "the trial has left objects behind"
    );
}

#[test]
#[ignore = "needs a node: make test-node"]
fn after_each_revert_the_cluster_is_healthy_and_has_lost_nothing() {
    let mut left = std::env::var("PAIRS")
        .map_or(changes().len().div_ceil(CHANGES_IN_A_PAIR), |it| {
            it.parse().unwrap()
        });
    let mut random = fastrand::Rng::with_seed(1);
    while left > 0 {
        let mut changes = changes();
        random.shuffle(&mut changes);
        for pair in changes.chunks(CHANGES_IN_A_PAIR).take(left) {
            fail_and_revert(pair);
            left -= 1;
        }
    }
}
