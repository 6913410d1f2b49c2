//! `rollout plan --diff`.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::commands::assert_has_line;
use super::{fleet, plain, two_waves, with};
use crate::operator::life::{core, job, map, workload};
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, NAME, release, rollout, with_chart, with_objects};
use crate::support::kube::{items, text};
use crate::support::management::shared_workload;
use crate::support::process::{free_port, scratch};
use crate::support::relay::Relay;
use crate::support::site::{ADDON, RELEASE, ROLLOUT, SECRET, STACK, cluster_stack};
use crate::support::stack::Stack;

type Edit<'a> = &'a dyn Fn(Stack) -> Stack;

/// No pod runs here, so the health of workloads must not count.
fn without_health() -> Value {
    json!({"drift": {"ignore": [{"kind": "Deployment"}]}})
}

fn labelled(label: &str, mut fields: Value) -> Value {
    fields["clusterSelector"] = json!({"matchLabels": {label: "on"}});
    fields
}

/// The ClusterStack as someone keeps it in a file.
fn stack_with(newest: &Stack, versions: &[String], overrides: &[Value]) -> Value {
    let mut stack = cluster_stack(newest);
    stack["metadata"]["name"] = newest.series().into();
    stack["spec"]["versions"] = json!(versions);
    stack["spec"]["addonOverrides"] = json!(overrides);
    stack
}

/// Runs `rollout plan` with each object in a file, after its flag.
fn plan(fleet: &Fleet, files: &[(&str, &Value)], arguments: &str) -> (i32, String) {
    let (folder, mut words) = (scratch("plan"), format!("plan {arguments}"));
    for (flag, object) in files {
        let file = folder.path().join(flag);
        std::fs::write(&file, object.to_string()).unwrap();
        words = format!("{words} {flag} {}", file.display());
    }
    fleet.command(&words)
}

const LEAKS: &str = r#"
{{- $found := (lookup "v1" "Secret" .Values.home "found").data.value | b64dec }}
{{- $random := randAlphaNum 20 }}
apiVersion: v1
kind: ConfigMap
metadata: {name: cni-more, namespace: HOME}
data:
  given: 'user:{{ .Values.token }}'
  encoded: '{{ .Values.token | toString | b64enc }}'
  found: '{{ $found }}'
  random: '{{ $random }}'
  own: 'https://{{ .Values.home }}.example.org'
  '{{ .Values.token }}': key
  text: "@team ``` \e[2J"
"#;

#[test]
fn equal_changes_are_one_group_and_no_secret_shows() {
    let (mut fleet, _) = fleet();
    let agent = |image| workload("Deployment", "agent", "agent", image);
    let old = fleet.offer(with_objects(
        release(34, "v2"),
        &[agent("agent:1"), map("cni-more", "old"), map("gone", "1")].join("\n---\n"),
    ));
    (fleet.site.kube).patch(
        STACK,
        &old.series(),
        &json!({"spec": {"addonOverrides": [without_health()]}}),
    );
    let clusters = fleet.bring_up(["dev", "prod1", "prod2", "prod3", "prod4", "prod5"], &old);
    let [_, _, _, jumbo, refused, lost] = &clusters;
    for cluster in &clusters {
        let secret = |name: &str, value: String| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"value": value}});
        fleet.kube(cluster).apply(&secret(
            "found",
            format!("{SECRET}-found-{}", cluster.name.len()),
        ));
        fleet.site.kube.apply(&secret(
            &cluster.name,
            format!("token: {SECRET}-{}", cluster.name),
        ));
        fleet.set(cluster, &json!({"valuesFrom": [{"chart": "cni", "kind": "Secret", "name": cluster.name, "key": "value"}]}));
    }
    fleet.label(jumbo, "jumbo", "on");
    fleet.label(refused, "odd", "on");
    let mut nowhere = fleet.kubeconfig.clone();
    nowhere["clusters"][0]["cluster"]["server"] =
        format!("https://127.0.0.1:{}", free_port()).into();
    lost.write_kubeconfig(&nowhere);
    fleet
        .site
        .wait_not_ready(ADDON, &lost.addon(), &["workload cluster"]);
    clusters[..5]
        .iter()
        .for_each(|it| drop(fleet.site.wait_ready(ADDON, &it.addon())));

    let port = core(
        "Service",
        "dns",
        "spec: {ports: [{port: {{ .Values.port | default 53 }} }]}",
    );
    let hook = job(
        "migrate-{{ randAlphaNum 8 | lower }}",
        "migrate:{{ .Values.mtu }}",
        "helm.sh/hook: pre-upgrade",
    );
    let new = with_objects(
        release(34, "v3"),
        &[&agent("agent:2"), &port, &hook, LEAKS].join("\n---\n"),
    )
    .replace(
        "cluster-class/templates/templates.yaml",
        "replicas: 3",
        "replicas: 5",
    );
    fleet.site.publish(&new);
    let overrides = [
        without_health(),
        labelled("jumbo", json!({"values": {"cni": {"mtu": 9000}}})),
        labelled("odd", json!({"values": {"cni": {"port": 99999}}})),
    ];
    let stack = stack_with(&new, &["v2".into(), "v3".into()], &overrides);
    let files = [("-f", &rollout(NAME, &new, plain())), ("--stack", &stack)];
    let writes = shared_workload().writes();

    let [(status, shown), (_, comment), (_, as_json)] =
        ["--diff", "--diff -o markdown", "--diff -o json"].map(|it| plan(&fleet, &files, it));
    assert_eq!(status, 1);
    for words in [
        &[
            "clusters: 3 restart agent and run hooks and replace their control plane, 1 does so with other details, 1 is refused, 1 is unknown",
        ][..],
        &["no earlier wave covers group 3"],
        &["waves: 1 in dev, 2 in prod"],
        &["cause:", "spec.ports[0].port"],
        &["-", "image: agent:1"],
        &["+", "image: agent:2"],
        &["+", "data.own: https://<cluster>.example.org"],
        &["+", "data.given: user:(hidden)"],
        &["+", "data.random: (generated)"],
        &["+", "data.value: 34-v3 v1.34.1 9000"],
        &["+", "image: migrate:9000"],
        &["# prune ConfigMap <cluster>/gone"],
        &["# add Service <cluster>/dns"],
        &["note:", "a revert undoes only through"],
        &["clusters:", &lost.name],
    ] {
        assert_has_line(&shown, words);
    }
    assert_has_line(&comment, &["### Group 2: 3 clusters restart `agent`"]);
    assert_has_line(&comment, &["````diff"]);
    for printed in [&shown, &comment, &as_json] {
        assert!(
            !printed.contains(SECRET)
                && !printed.contains("aHVzaC1odXNo")
                && !printed.contains('\u{1b}')
        );
    }
    let (status, shown) = plan(&fleet, &files, "--diff --skip-preflight");
    assert_eq!(status, 0, "{shown}");
    assert_has_line(&shown, &["no earlier wave covers group 2, 3"]);
    let own = |it: &String| it.contains(fleet.site.name());
    let now = shared_workload().writes();
    assert!(
        now.into_iter()
            .filter(own)
            .eq(writes.into_iter().filter(own))
    );
    assert_eq!(fleet.site.kube.find(RELEASE, &new.tag()), None);
}

#[test]
fn what_would_fail_or_recreate_a_chart_is_told_and_its_cause_has_no_secret() {
    let (mut fleet, first) = fleet();
    let [dev] = fleet.bring_up(["dev"], &first);
    let found = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "found"}, "stringData": {"value": format!("{SECRET} !")}});
    fleet.kube(&dev).apply(&found);
    let look_up = r#"(lookup "v1" "Secret" .Values.home "found").data.value | b64dec"#;
    let in_label = core(
        "ConfigMap",
        "a",
        &format!("  labels: {{a: '{{{{ {look_up} }}}}'}}"),
    );
    let again = "BeforeClusterUpgrade: [{name: cni, action: delete}, ";
    let hooks = ["install", "upgrade"]
        .map(|it| job(it, "a", &format!("helm.sh/hook: pre-{it}")))
        .join("\n---\n");
    // The value is part of the Secret's name, and the chart does not write it back.
    let own = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "postgres-own"}, "stringData": {"value": "postgres"}});
    fleet.kube(&dev).apply(&own);
    let copy = format!(
        "data:\n  copy: {{{{ {} }}}}",
        look_up.replace("found", "postgres-own")
    );
    let copied = [
        core("Secret", "postgres-own", ""),
        core("ConfigMap", "a", &copy),
    ]
    .join("\n---\n");
    let cases: [(Edit, _, &[&str]); 6] = [
        (&|it| with_objects(it, &copied), 0, &["/(hidden)-own"]),
        (
            &|it| with_objects(it, &format!("{{{{ fail ({look_up}) }}}}")),
            1,
            &["1 does not render", "(hidden)"],
        ),
        (
            &|it| with_objects(it, &in_label),
            1,
            &["1 is refused", "Invalid value: \"(hidden)\""],
        ),
        (
            &|it| it.without("cluster-addon/cni/templates/"),
            1,
            &["1 does not render", "now renders none"],
        ),
        (
            &|it| {
                with_objects(
                    it,
                    "apiVersion: a.example.org/v1\nkind: Issuer\nmetadata: {name: a}",
                )
            },
            0,
            &["# add Issuer", "unless an earlier chart"],
        ),
        (
            &|it| {
                with_objects(it, &hooks).replace(
                    "clusteraddon.yaml",
                    "BeforeClusterUpgrade: [",
                    again,
                )
            },
            0,
            &["# delete and create Secret", "hooks: Job", "/install\n"],
        ),
    ];
    for (number, (change, expected, words)) in (2..).zip(cases) {
        let stack = fleet.offer(change(release(34, &format!("v{number}"))));
        let (status, printed) = plan(&fleet, &[("-f", &rollout(NAME, &stack, plain()))], "--diff");
        let is_told = words.iter().all(|it| printed.contains(it));
        let leaks = [SECRET, "postgres"].iter().any(|it| printed.contains(it));
        assert!(status == expected && is_told && !leaks, "{printed}");
    }

    // A new cluster has no preflight, and its conditions must not show the value either.
    let new = fleet.create("new", &with_objects(release(34, "v4"), &in_label));
    fleet.kube(&new).apply(&found);
    (fleet.site).wait_not_ready(ADDON, &new.addon(), &["Invalid value: \"(hidden)\""]);
}

#[test]
fn a_cluster_that_fails_a_lookup_is_unknown() {
    let (mut fleet, first) = fleet();
    let [dev] = fleet.bring_up(["dev"], &first);
    let relay = Relay::new();
    dev.write_kubeconfig(&relay.before(&fleet.kubeconfig));
    fleet.site.reconcile(ADDON, &dev.addon());
    let next = fleet.offer(with_objects(
        release(34, "v2"),
        r#"{{ $_ := lookup "v1" "Secret" .Values.home "far" }}"#,
    ));
    relay.shed("secrets/far", u32::MAX);
    let file = rollout(NAME, &next, plain());
    let (status, printed) = plan(&fleet, &[("-f", &file)], "--diff --skip-preflight");
    assert!(status == 0 && printed.contains("1 is unknown"), "{printed}");
}

#[test]
fn a_version_that_the_stack_has_yet_to_install_is_planned() {
    let (fleet, first) = fleet();
    let skipped = release(34, "v2");
    fleet.site.publish(&skipped);
    let newest = release(34, "v3");
    fleet.site.publish(&newest);
    let [dev] = fleet.bring_up(["dev"], &first);
    let file = rollout(NAME, &first, with(plain(), "version", "v2"));
    let (status, printed) = plan(&fleet, &[("-f", &file)], "--skip-preflight");
    assert!(
        status == 1 && printed.contains("add it to the stack's spec.versions"),
        "{printed}"
    );

    (fleet.site.kube).patch(
        STACK,
        &first.series(),
        &json!({"spec": {"autoSubscribe": true}}),
    );
    fleet.site.request_reconcile(STACK, &first.series());
    fleet.site.wait_ready(RELEASE, &newest.tag());
    let (status, printed) = plan(&fleet, &[("-f", &file)], "");
    assert_eq!(status, 0, "{printed}");
    assert_has_line(&printed, &[&dev.name, &skipped.tag(), "now", "passes"]);
    fleet.site.kube.apply(&file);
    let revision = fleet.await_done(&skipped)["status"]["target"]["revision"].take();
    assert_has_line(&printed, &["target:", text(&revision)]);
}

const LABELS: [&str; 3] = ["a", "b", "c"];

/// A release whose objects change now and then, and come and go.
fn random_release(random: &mut Rng, version: &str) -> Stack {
    let mut number = || random.u8(..2);
    let sum = "{{ .Values.mtu | toString | sha256sum }}";
    let agent = workload(
        "Deployment",
        "agent",
        "agent",
        &format!("agent:{}", number()),
    )
    .replace(
        "metadata: {labels:",
        &format!("metadata: {{annotations: {{sum: '{sum}'}}, labels:"),
    )
    .replace("replicas: 2", &format!("replicas: {}", 1 + number()));
    let mut objects = vec![
        agent,
        map(
            "of-{{ .Values.home }}",
            &format!("{{{{ .Values.mtu }}}}-{}", number()),
        ),
        core(
            "Secret",
            "login",
            &format!("stringData: {{user: 'user-{}'}}", number()),
        ),
    ];
    objects.extend((version != "v3").then(|| map("passing", "{{ randAlphaNum 12 }}")));
    let stack = with_objects(release(34, version), &objects.join("\n---\n"));
    with_chart(
        stack,
        "csi",
        &map("csi", &format!("{{{{ .Values.mtu }}}}-{}", number())),
    )
}

fn random_override(random: &mut Rng) -> Value {
    let patch = json!([{"op": "add", "path": "/metadata/annotations", "value": {"n": random.u8(..2).to_string()}}]);
    let fields = match random.u8(..6) {
        0 => json!({"values": {"cni": {"mtu": 1400 + random.u16(..2)}}}),
        1 => json!({"values": {"csi": {"mtu": 1300 + random.u16(..2)}}}),
        2 => json!({"disabledCharts": ["csi"]}),
        3 => json!({"imageMirrors": [{"from": "docker.io", "to": "mirror.example.org"}]}),
        4 => json!({"drift": {"ignore": [{"kind": "Deployment", "paths": ["/spec/replicas"]}]}}),
        _ => json!({"patches": [{"target": {"kind": "Deployment"}, "patch": patch.to_string()}]}),
    };
    labelled(LABELS[random.usize(..LABELS.len())], fields)
}

/// The cluster's objects by kind and name, without the server's bookkeeping.
fn objects_of(fleet: &Fleet, cluster: &Cluster) -> BTreeMap<(String, String), Value> {
    let all =
        ["ConfigMap", "Secret", "Deployment"].map(|kind| (kind, fleet.kube(cluster).list(kind)));
    let all = all
        .into_iter()
        .flat_map(|(kind, all)| all.into_iter().map(move |it| (kind, it)));
    let content = |(kind, mut object): (&str, Value)| {
        let name = text(&object["metadata"]["name"]).to_owned();
        object["metadata"] = json!({"annotations": object["metadata"]["annotations"]});
        ((kind.to_owned(), name), object)
    };
    all.map(content).collect()
}

/// Each write as its action, kind and name, and whether it restarts pods.
type Writes = BTreeSet<(String, String, String, bool)>;

/// The writes that the preview has for the cluster. Each value that it shows must be in the objects.
fn predicted(
    preview: &Value,
    cluster: &Cluster,
    sides: [&BTreeMap<(String, String), Value>; 2],
) -> Writes {
    let has_it = |group: &&Value| {
        items(&group["clusters"])
            .iter()
            .any(|it| it["name"] == cluster.name)
    };
    let group = items(&preview["groups"]).iter().find(has_it).unwrap();
    assert_eq!(group["outcome"], "changes", "{group}");
    let own = |value: &Value| text(value).replace("<cluster>", &cluster.name);
    let write = |object: &Value| {
        let key = (own(&object["kind"]), own(&object["name"]));
        for field in items(&object["fields"])
            .iter()
            .filter(|it| !own(&it["value"]).starts_with('('))
        {
            let live = sides[usize::from(field["added"] == true)][&key].to_string();
            let is_metadata = object["action"] == "add" && !own(&field["path"]).starts_with("data");
            assert!(
                is_metadata || live.contains(&own(&field["value"])),
                "{field} is not in {live}"
            );
        }
        (
            own(&object["action"]),
            key.0,
            key.1,
            object["restarts"] == true,
        )
    };
    items(&group["objects"]).iter().map(write).collect()
}

fn written([before, after]: [&BTreeMap<(String, String), Value>; 2]) -> Writes {
    let write = |key: &(String, String)| {
        let (action, restarts) = match (before.get(key), after.get(key)) {
            (Some(old), Some(new)) if old == new => return None,
            (Some(old), Some(new)) => {
                ("change", old["spec"]["template"] != new["spec"]["template"])
            }
            (None, _) => ("add", false),
            (Some(_), None) => ("prune", false),
        };
        Some((action.into(), key.0.clone(), key.1.clone(), restarts))
    };
    before
        .keys()
        .chain(after.keys())
        .filter_map(write)
        .collect()
}

#[test]
fn what_the_preview_predicts_is_what_the_rollout_writes() {
    let seed = std::env::var("PREVIEW_SEED").map_or(1, |it| it.parse().unwrap());
    let (mut random, (fleet, first)) = (Rng::with_seed(seed), fleet());
    let clusters = ["dev", "prod1", "prod2", "prod3"].map(|name| {
        let cluster = fleet.create(name, &first);
        for label in LABELS.iter().filter(|_| random.bool()) {
            fleet.label(&cluster, label, "on");
        }
        cluster
    });
    fleet.roll_out(&first, two_waves(json!({}), json!({"maxConcurrent": 3})));
    let (mut target, mut versions, mut actions) = (first, vec!["v1".to_owned()], BTreeSet::new());
    let mut revision = fleet.await_done(&target)["status"]["target"]["revision"].take();
    for round in 0..4 {
        // In one round only the settings change.
        if round != 2 {
            versions.push(format!("v{}", round + 2));
            target = random_release(&mut random, &versions[versions.len() - 1]);
            fleet.site.publish(&target);
        }
        let overrides: Vec<_> = (0..3)
            .map(|_| random_override(&mut random))
            .chain([without_health()])
            .collect();
        let stack = stack_with(&target, &versions, &overrides);
        let flags = ["--diff -o json", "--diff -o json --skip-preflight"][round % 2];
        let (status, printed) = plan(&fleet, &[("--stack", &stack)], &format!("{NAME} {flags}"));
        assert_eq!(status, 0, "{printed}");
        let preview: Value = printed.parse().unwrap();
        assert_ne!(
            std::mem::replace(&mut revision, preview["target"]["revision"].clone()),
            revision
        );
        let before = clusters.each_ref().map(|it| objects_of(&fleet, it));

        fleet.steer("suspend");
        fleet.site.kube.apply(&stack);
        (fleet.site.kube).wait_until(ROLLOUT, NAME, |it| {
            it["status"]["target"]["revision"] == revision
        });
        fleet.steer("resume");
        fleet.await_done(&target);
        for (cluster, before) in clusters.iter().zip(&before) {
            let sides = [before, &objects_of(&fleet, cluster)];
            let writes = written(sides);
            assert_eq!(
                predicted(&preview, cluster, sides),
                writes,
                "round {round}, {}",
                cluster.name
            );
            actions.extend(
                writes
                    .into_iter()
                    .map(|(action, .., restarts)| (action, restarts)),
            );
        }
    }
    assert!(
        seed != 1 || actions.len() == 4,
        "the default seed must show each kind of write: {actions:?}"
    );
}
