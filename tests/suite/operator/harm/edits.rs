//! Seeded edits of live objects, as people and controllers make them. `EDITS_SEED` picks others.

use std::collections::BTreeMap;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::{assert_in_sync, assert_left_alone, deployment, installed, release, yaml};
use crate::operator::life::{Life, core};
use crate::support::kube::{describe, items, text};
use crate::support::status::is_true;

const COPIES: usize = 14;
const POD: &str = "/spec/template/spec";
const MAIN: &str = "/spec/template/spec/containers/0";

/// What an edit does at its place.
#[derive(Clone, Copy, Debug)]
enum Edit {
    /// Merges this YAML into something that the chart sets. It must be repaired.
    Change(&'static str),
    /// Merges in something that the chart does not set. It must stay.
    Extend(&'static str),
    /// Puts an entry of its own into a list. It must stay.
    Insert(&'static str),
    /// Takes an entry out of a list.
    Remove,
    /// Gives an entry of a list another name.
    Rename,
    Reverse,
}
use Edit::{Change, Extend, Insert, Remove, Rename, Reverse};

/// An object gets at most one edit of each group, since two might undo or forbid each other.
type Group = (&'static str, &'static str, &'static [Edit]);

const DEPLOYMENT: &[Group] = &[
    (
        "/metadata",
        "",
        &[
            Change("labels: {tier: edited}"),
            Change("labels: {tier: null}"),
            Extend("annotations: {note: theirs}"),
        ],
    ),
    (
        "/spec",
        "",
        &[
            Change("replicas: 0"),
            Extend("revisionHistoryLimit: 1"),
            Extend("paused: true"),
        ],
    ),
    (
        "/spec",
        "/strategy",
        &[
            Change("{type: Recreate, rollingUpdate: null}"),
            Change("rollingUpdate: {maxSurge: 7}"),
        ],
    ),
    (
        POD,
        "",
        &[
            Extend("dnsPolicy: Default"),
            Extend("nodeSelector: {disk: fast}"),
            Change("tolerations: [{operator: Exists}]"),
            Change("tolerations: null"),
        ],
    ),
    (
        POD,
        "/volumes/0",
        &[
            Change("{configMap: null, emptyDir: {}}"),
            Change("{configMap: null, secret: {secretName: a}}"),
            Extend("configMap: {defaultMode: 256}"),
        ],
    ),
    (
        MAIN,
        "",
        &[
            Change("image: edited"),
            Change("args: [--fast, --edited]"),
            Extend("imagePullPolicy: Never"),
            Extend("workingDir: /theirs"),
        ],
    ),
    (
        MAIN,
        "/resources",
        &[
            Change("limits: {memory: 2Gi}"),
            Change("limits: null"),
            Extend("requests: {cpu: 100m}"),
            Change("{limits: {memory: 4Gi}, requests: {memory: 3Gi}}"),
        ],
    ),
    (
        MAIN,
        "/livenessProbe",
        &[
            Change("{httpGet: null, tcpSocket: {port: 80}}"),
            Change("{httpGet: null, exec: {command: [a]}}"),
            Change("httpGet: {port: web}"),
            Extend("periodSeconds: 60"),
        ],
    ),
    (
        MAIN,
        "/env/0",
        &[
            Change("value: edited"),
            Change("{value: null, valueFrom: {secretKeyRef: {name: a, key: b}}}"),
        ],
    ),
    (
        MAIN,
        "/env/1",
        &[
            Change("{valueFrom: null, value: edited}"),
            Change("valueFrom: {fieldRef: null, configMapKeyRef: {name: a, key: b}}"),
        ],
    ),
    (
        MAIN,
        "/env",
        &[Insert("{name: THEIRS, value: a}"), Remove, Rename, Reverse],
    ),
    (
        MAIN,
        "/ports/0",
        &[
            Change("containerPort: 81"),
            Change("protocol: UDP"),
            Change("name: edited"),
        ],
    ),
    (
        MAIN,
        "/volumeMounts",
        &[Insert("{name: settings, mountPath: /theirs}"), Remove],
    ),
    (
        POD,
        "/containers",
        &[Insert("{name: sidecar, image: theirs}"), Rename],
    ),
];

const SERVICE: &[Group] = &[
    ("/spec", "/selector", &[Change("app: edited")]),
    (
        "/spec",
        "",
        &[
            Change("type: NodePort"),
            Change("type: LoadBalancer"),
            Extend("sessionAffinity: ClientIP"),
            Extend("internalTrafficPolicy: Local"),
        ],
    ),
    (
        "/spec",
        "/ports/0",
        &[
            Change("port: 81"),
            Change("targetPort: web"),
            Change("protocol: UDP"),
        ],
    ),
    (
        "/spec",
        "/ports",
        &[
            Insert("{name: theirs, port: 7000}"),
            Remove,
            Rename,
            Reverse,
        ],
    ),
];

/// Each release changes every object. The third picks other members of two unions.
fn objects(release: usize) -> Vec<String> {
    let (strategy, probe) = if release == 3 {
        ("{type: Recreate}", "{grpc: {port: 80} }")
    } else {
        (
            "{type: RollingUpdate, rollingUpdate: {maxSurge: 2} }",
            "{httpGet: {port: 80} }",
        )
    };
    let spec = format!("replicas: 2, strategy: {strategy}");
    let pod = "tolerations: [{key: a, operator: Exists}], volumes: [{name: settings, configMap: {name: a} }]";
    let container = format!(
        "args: [--fast, --release={release}], livenessProbe: {probe}, resources: {{limits: {{memory: 1Gi}} }},
         env: [{{name: MODE, value: fast}}, {{name: NODE, valueFrom: {{fieldRef: {{fieldPath: spec.nodeName}} }} }}],
         ports: [{{name: web, containerPort: 80}}], volumeMounts: [{{name: settings, mountPath: /etc/app}}]"
    );
    let service = format!(
        "spec: {{type: ClusterIP, selector: {{app: a}}, ports: [{{name: web, port: 80, targetPort: 8{release}}}, {{name: admin, port: 90}}]}}"
    );
    let copy = |number| {
        let name = format!("app-{number}");
        [
            deployment(&name, &spec, pod, &container),
            core("Service", &name, &service),
        ]
        .map(|object| object.replacen("  namespace:", "  labels: {tier: base}\n  namespace:", 1))
    };
    (0..COPIES).flat_map(copy).collect()
}

/// The edits that one object got.
#[derive(Debug, Default)]
struct Edited {
    edits: Vec<(String, Edit)>,
    /// Parts of the object that must outlast a repair.
    theirs: Vec<Value>,
}

struct Editor {
    random: TestRng,
    rounds: usize,
    /// For each group's place, how many edits were made there. Its edits take turns, so none is left out.
    turns: BTreeMap<String, usize>,
}

impl Editor {
    fn below(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit
    }

    /// Edits every object, as a manager that has not been seen before, so that no fight begins.
    fn edit_all(&mut self, life: &Life, objects: &[String]) -> Vec<Edited> {
        self.rounds += 1;
        let mut all = Vec::new();
        for object in objects.iter().map(|object| yaml(object)) {
            let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
            let manager = ["kubectl-edit", "controller"][self.below(2)];
            let kube = life.kube.as_manager(&format!("{manager}-{}", self.rounds));
            let groups = if kind == "Service" {
                SERVICE
            } else {
                DEPLOYMENT
            };
            let mut edited = Edited::default();
            kube.edit(kind, name, |live| {
                for (base, below, edits) in groups {
                    // About two edits for each object.
                    if self.below(groups.len()) < 2 {
                        let pointer = format!("{base}{below}");
                        let turn = self.turns.entry(format!("{kind}{pointer}")).or_default();
                        let edit = edits[*turn % edits.len()];
                        *turn += 1;
                        self.make(edit, &pointer, live, &mut edited);
                    }
                }
            });
            all.push(edited);
        }
        all
    }

    fn assert_has_made_every_edit(&self) {
        for (kind, groups) in [("Deployment", DEPLOYMENT), ("Service", SERVICE)] {
            for (base, below, edits) in groups {
                let made = self.turns.get(&format!("{kind}{base}{below}"));
                assert!(made >= Some(&edits.len()), "{edits:?}: {made:?}");
            }
        }
    }

    fn make(&mut self, edit: Edit, pointer: &str, live: &mut Value, edited: &mut Edited) {
        let place = live.pointer_mut(pointer).unwrap();
        let index = self.below(items(place).len().max(1));
        match edit {
            Change(patch) | Extend(patch) => merge(place, &yaml(patch)),
            Insert(entry) => place.as_array_mut().unwrap().insert(index, yaml(entry)),
            Remove => _ = place.as_array_mut().unwrap().remove(index),
            Rename => place[index]["name"] = "renamed".into(),
            Reverse => place.as_array_mut().unwrap().reverse(),
        }
        edited.theirs.extend(match edit {
            Extend(patch) => Some(nest(pointer, yaml(patch))),
            Insert(entry) => Some(nest(pointer, json!([yaml(entry)]))),
            _ => None,
        });
        edited.edits.push((pointer.to_owned(), edit));
    }
}

/// A JSON merge patch.
fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else {
        return target.clone_from(patch);
    };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in fields {
        if value.is_null() {
            target.as_object_mut().unwrap().remove(key);
        } else {
            merge(&mut target[key], value);
        }
    }
}

/// An object that has only this value, at this place.
fn nest(pointer: &str, value: Value) -> Value {
    let keys = pointer[1..].rsplit('/');
    keys.fold(value, |inner, key| match key.parse::<usize>() {
        Ok(_) => json!([inner]),
        Err(_) => json!({key: inner}),
    })
}

/// Whether `whole` has every field of `part`. A list of maps may have more entries.
fn has(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(key, field)| has(&whole[key], field)),
        Value::Array(entries) if entries.iter().all(Value::is_object) => {
            let mut rest = items(whole).iter();
            (entries.iter()).all(|entry| rest.any(|it| has(it, entry)))
        }
        _ => whole == part,
    }
}

#[track_caller]
fn assert_mended(life: &Life, objects: &[String], edited: &[Edited]) {
    for (object, Edited { edits, theirs }) in objects.iter().zip(edited) {
        let rendered = yaml(&object.replace("HOME", life.site.name()));
        let live = life
            .kube
            .get(text(&rendered["kind"]), text(&rendered["metadata"]["name"]));
        assert!(
            has(&live, &rendered),
            "{edits:?} was not repaired:\n{}",
            describe(&live)
        );
        for part in theirs {
            assert!(
                has(&live, part),
                "of {edits:?}, {part} was lost:\n{}",
                describe(&live)
            );
        }
    }
}

#[test]
fn every_edit_is_repaired_or_rightly_left_and_none_blocks_an_upgrade() {
    let seed = std::env::var("EDITS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut editor = Editor {
        random: TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]),
        rounds: 0,
        turns: BTreeMap::new(),
    };
    let mut life = installed(&objects(1));
    // Each round starts from objects that nobody has edited.
    let mut edit_anew = |life: &Life, objects: &[String]| {
        for kind in ["Deployment", "Service"] {
            for name in life.kube.names(kind) {
                life.kube.delete(kind, &name);
            }
        }
        life.reconcile();
        life.set(&json!({"suspend": true}));
        life.wait_until(|addon| is_true(addon, "Suspended"));
        editor.edit_all(life, objects)
    };

    for _ in 0..2 {
        let edited = edit_anew(&life, &objects(1));
        life.set(&json!({"suspend": false}));
        life.reconcile();
        assert_mended(&life, &objects(1), &edited);
        assert_in_sync(&life.settled());
    }
    assert_in_sync(&assert_left_alone(&mut life));

    // These upgrades meet the edits before any drift check does.
    for number in [2, 3] {
        let next = release(&mut life, &format!("v{number}"), &objects(number));
        let edited = edit_anew(&life, &objects(number - 1));
        life.move_to(&next);
        life.set(&json!({"suspend": false}));
        life.settled();
        assert_mended(&life, &objects(number), &edited);
    }
    assert_in_sync(&assert_left_alone(&mut life));
    editor.assert_has_made_every_edit();
}
