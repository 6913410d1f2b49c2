//! What a revert does about the objects of others, and about changes that go one way only.

use std::thread::sleep;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::plain;
use crate::operator::life::{core, end_job, job, map, workload};
use crate::operator::wait_event;
use crate::support::cluster::Cluster;
use crate::support::crowd::run_pods;
use crate::support::fleet::{Fleet, NAME, release, with_objects};
use crate::support::helm::{Helm, shared_helm_server};
use crate::support::kube::{Kube, documents, items, text};
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::site::{ADDON, ROLLOUT, Site};
use crate::support::stack::Stack;
use crate::support::status::{false_condition_message, is_ready};
use crate::support::wait::{eventually, eventually_after};
use crate::support::webhook;

/// The cluster's namespace, where `HOME` would be quoted.
pub const NAMESPACE: &str = "{{ .Values.home }}";

/// One cluster under a rollout, whose bad release fails when the test says so.
pub struct Trial {
    pub fleet: Fleet<'static>,
    pub dev: Cluster,
    pub kube: Kube,
    pub first: Stack,
}

impl Trial {
    pub fn after(objects: &[&str]) -> Self {
        Self::on(Fleet::on(Site::start(), shared_workload()), objects)
    }

    fn on(mut fleet: Fleet<'static>, objects: &[&str]) -> Self {
        let first = fleet.offer(with_objects(release(34, "v1"), &objects.join("\n---\n")));
        let [dev] = fleet.bring_up(["dev"], &first);
        let kube = fleet.kube(&dev);
        Self {
            fleet,
            dev,
            kube,
            first,
        }
    }

    pub fn offer(&mut self, version: &str, objects: &[&str]) -> Stack {
        self.fleet
            .offer(with_objects(release(34, version), &objects.join("\n---\n")))
    }

    /// Offers `v2`, with a hook that runs after its objects are applied.
    pub fn offer_bad(&mut self, objects: &[&str]) -> Stack {
        let hook = job("verify", "verify:1", "helm.sh/hook: post-upgrade");
        self.offer("v2", &[objects, &[&hook]].concat())
    }

    /// Rolls such a release out, and waits until its objects are applied.
    pub fn begin(&mut self, objects: &[&str]) -> Stack {
        let bad = self.offer_bad(objects);
        self.fleet.roll_out(&bad, plain());
        self.kube.wait_for("Job", "verify");
        bad
    }

    pub fn fail(&self) {
        end_job(&self.kube, "verify", false);
    }

    #[track_caller]
    pub fn await_history(&self, wanted: &[&str]) -> Value {
        self.fleet
            .site
            .kube
            .wait_until(ADDON, &self.dev.addon(), |it| outcomes(it) == wanted)
    }

    /// Waits for the end of the revert, after which a restart and a check write nothing.
    #[track_caller]
    pub fn await_reverted(&mut self) -> Value {
        self.await_history(&["Succeeded", "Reverted", "Succeeded"]);
        self.fleet.await_step(&self.dev, "Ended");
        let writes = || {
            let writes = shared_workload().writes().into_iter();
            writes
                .filter(|it| it.contains(&self.dev.name))
                .collect::<Vec<_>>()
        };
        let before = writes();
        self.fleet.site.operator.restart();
        self.fleet.site.reconcile(ADDON, &self.dev.addon());
        assert_eq!(writes()[before.len()..], [""; 0]);
        self.fleet.site.wait_ready(ADDON, &self.dev.addon())
    }

    fn create(&self, manager: &str, object: &str) -> Value {
        let object = object
            .replace("HOME", &self.dev.name)
            .replace(NAMESPACE, &self.dev.name);
        self.kube.as_manager(manager).create(&documents(&object)[0])
    }

    /// What `rollout plan` prints for the release.
    fn plan(&self, stack: &Stack) -> (i32, String) {
        self.fleet
            .roll_out(stack, super::with(plain(), "suspend", true));
        self.fleet.await_reason("RolloutSuspended");
        let printed = self.fleet.command(&format!("plan {NAME}"));
        self.fleet.site.kube.delete(ROLLOUT, NAME);
        printed
    }
}

pub fn outcomes(addon: &Value) -> Vec<&str> {
    let history = items(&addon["status"]["history"]).iter();
    history.map(|it| text(&it["outcome"])).collect()
}

#[track_caller]
fn assert_warns(addon: &Value, words: &str) {
    let warnings = addon["status"]["warnings"].to_string();
    assert!(warnings.contains(words), "{warnings}");
}

/// A fail-closed webhook for the cluster's namespace, which nothing serves.
pub fn dead_webhook(group: &str, resource: &str) -> String {
    format!(
        "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: HOME, annotations: {{helm.sh/resource-policy: keep}} }}
webhooks:
  - name: '{NAMESPACE}.example.org'
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {{url: 'https://127.0.0.1:1'}}
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: HOME}} }}
    rules: [{{apiGroups: ['{group}'], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [{resource}]}}]"
    )
}

/// Each version comes with the properties of its `spec`, and the last is stored.
fn crd(kind: &str, rules: &str, versions: &[(&str, &str)]) -> String {
    let version = |(index, (name, fields)): (usize, &(&str, &str))| {
        let spec = format!(
            "{{type: object, x-kubernetes-validations: [{rules}], properties: {{ {fields} }} }}"
        );
        let schema =
            format!("{{openAPIV3Schema: {{type: object, properties: {{spec: {spec} }} }} }}");
        format!(
            "{{name: {name}, served: true, storage: {}, schema: {schema} }}",
            index + 1 == versions.len()
        )
    };
    let (versions, plural) = (
        versions.iter().enumerate().map(version).collect::<Vec<_>>(),
        kind.to_lowercase() + "s",
    );
    format!(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: '{plural}.{NAMESPACE}.example.org'}}
spec: {{group: '{NAMESPACE}.example.org', scope: Namespaced, names: {{kind: {kind}, plural: {plural}}}, versions: [{}]}}",
        versions.join(", ")
    )
}

fn resource(kind: &str, name: &str, spec: &str) -> String {
    let head = format!("apiVersion: '{NAMESPACE}.example.org/v1'");
    core(kind, name, &format!("spec: {{ {spec} }}")).replace("apiVersion: v1", &head)
}

#[test]
fn a_borrowed_config_map_has_its_earlier_content() {
    let mut trial = Trial::after(&[]);
    let before = trial.create("kubeadm", &map("coredns", "theirs"));
    trial.begin(&[&map("coredns", "ours")]);
    assert_eq!(
        trial.kube.get("ConfigMap", "coredns")["data"]["value"],
        "ours"
    );
    wait_event(
        &trial.fleet.site,
        ADDON,
        &trial.dev.addon(),
        "Normal",
        &["coredns", "it is borrowed"],
    );
    trial.fail();
    trial.await_reverted();
    let after = trial.kube.get("ConfigMap", "coredns");
    for field in [
        "/data",
        "/metadata/uid",
        "/metadata/labels",
        "/metadata/annotations",
    ] {
        assert_eq!(after.pointer(field), before.pointer(field));
    }
}

#[test]
fn preflight_refuses_an_object_of_a_helm_release() {
    let mut trial = Trial::after(&[]);
    let annotations =
        "  annotations: {meta.helm.sh/release-name: dns, meta.helm.sh/release-namespace: team}";
    let before = trial.create("helm", &core("ConfigMap", "settings", annotations));
    let bad = trial.offer("v2", &[&map("settings", "ours")]);
    let (status, printed) = trial.plan(&bad);
    assert!(
        status == 1 && printed.contains("belongs to the Helm release team/dns"),
        "{printed}"
    );
    trial.fleet.roll_out(&bad, plain());
    let stalled = trial.fleet.await_reason("RolloutFailed");
    let message = false_condition_message(&stalled, "Ready").unwrap();
    assert!(
        message.contains("step Preflight failed") && message.contains("team/dns"),
        "{message}"
    );
    assert_eq!(trial.kube.get("ConfigMap", "settings"), before);
    assert_eq!(trial.fleet.applied(&trial.dev), "34-v1 v1.34.1 1500");
}

#[test]
fn what_the_target_added_to_admission_goes_first() {
    let policy = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: HOME}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: HOME}}
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts]}]
  validations: [{expression: 'false'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: HOME}
spec: {policyName: HOME, validationActions: [Deny]}";
    let hook = core(
        "ServiceAccount",
        "undo",
        "  annotations: {helm.sh/hook: pre-rollback}",
    );
    let mut trial = Trial::after(&[&hook]);
    trial.begin(&[&dead_webhook("", "configmaps"), policy]);
    eventually("the webhook to refuse", || {
        let tried = trial.kube.try_patch(
            "ConfigMap",
            "cni",
            &json!({"metadata": {"labels": {"a": "b"}}}),
        );
        tried.err().ok_or_else(String::new)
    });
    trial.fail();
    trial.await_reverted();
    assert_eq!(trial.fleet.applied(&trial.dev), "34-v1 v1.34.1 1500");
    trial.kube.get("ServiceAccount", "undo");
    for kind in [
        "ValidatingWebhookConfiguration",
        "ValidatingAdmissionPolicy",
    ] {
        assert_eq!(trial.kube.find(kind, &trial.dev.name), None);
    }
}

#[test]
fn a_webhook_that_the_target_widened_is_narrowed_first() {
    let mut trial = Trial::after(&[&dead_webhook("", "pods")]);
    trial.begin(&[&dead_webhook("", "configmaps")]);
    trial.fail();
    trial.await_reverted();
    assert_eq!(trial.fleet.applied(&trial.dev), "34-v1 v1.34.1 1500");
}

#[test]
fn a_dead_webhook_of_both_releases_lets_its_own_deployment_go_back() {
    // It is dead from the start, so it guards only what is labelled, as the test does in the trial.
    let webhook = dead_webhook("apps", "deployments")
        + "\n    objectSelector: {matchLabels: {guarded: 'yes'}}";
    let backend = |image| workload("Deployment", "backend", "backend", image);
    let mut trial = Trial::after(&[&webhook, &backend("backend:1")]);
    run_pods(&trial.kube, "backend", 2);
    trial.begin(&[&webhook, &backend("backend:2")]);
    let configure = |policy: &str| {
        trial
            .kube
            .edit("ValidatingWebhookConfiguration", &trial.dev.name, |it| {
                it["webhooks"][0]["failurePolicy"] = policy.into()
            });
    };
    configure("Ignore");
    eventually("the label", || {
        let label = json!({"metadata": {"labels": {"guarded": "yes"}}});
        trial
            .kube
            .try_patch("Deployment", "backend", &label)
            .map_err(|it| format!("{it:?}"))
    });
    configure("Fail");
    eventually("the webhook to refuse", || {
        let tried = trial.kube.try_patch(
            "Deployment",
            "backend",
            &json!({"spec": {"minReadySeconds": 0}}),
        );
        tried.err().ok_or_else(String::new)
    });
    trial.fail();
    trial.kube.wait_until("Deployment", "backend", |it| {
        it.to_string().contains("backend:1")
    });
    run_pods(&trial.kube, "backend", 2);
    trial.await_reverted();
    let webhook = trial
        .kube
        .get("ValidatingWebhookConfiguration", &trial.dev.name);
    assert_eq!(webhook["webhooks"][0]["failurePolicy"], "Fail");
}

#[test]
fn a_crd_keeps_its_versions_and_fields_and_a_later_release_gets_through() {
    let (size, both) = (
        "size: {type: string}",
        "size: {type: string}, tier: {type: string}",
    );
    let earlier = crd("Cistern", "", &[("v1", size)]);
    let later = crd("Cistern", "", &[("v1", both), ("v2", both)]);
    let mut trial = Trial::after(&[&earlier]);
    let bad = trial.offer_bad(&[&later]);
    let (status, printed) = trial.plan(&bad);
    let named = "field spec.tier of v1, version v2";
    assert!(
        status == 0 && printed.contains(named) && printed.contains("runs Job"),
        "{printed}"
    );
    trial.fleet.roll_out(&bad, plain());
    trial.kube.wait_for("Job", "verify");
    let pool = resource("Cistern", "main", "size: s, tier: gold");
    trial.create("tenant", &pool.replace("/v1", "/v2"));
    trial.fail();
    assert_warns(&trial.await_reverted(), named);
    assert_eq!(trial.fleet.applied(&trial.dev), "34-v1 v1.34.1 1500");

    let fixed = trial.offer(
        "v3",
        &[&crd(
            "Cistern",
            "",
            &[("v1", "size: {type: string}, zone: {type: string}")],
        )],
    );
    trial.fleet.await_done(&fixed);
    let home = &trial.dev.name;
    for version in ["v1", "v2"] {
        let pool = trial.kube.get_path(&format!(
            "/apis/{home}.example.org/{version}/namespaces/{home}/cisterns/main"
        ));
        assert!(
            pool.as_ref()
                .is_ok_and(|it| it.contains(r#""tier":"gold""#)),
            "{pool:?}"
        );
    }
    let live = trial.kube.get(
        "CustomResourceDefinition",
        &format!("cisterns.{home}.example.org"),
    );
    assert!(live["spec"].to_string().contains("zone"));

    // A release that has what was kept may drop what it likes.
    let last = trial.offer("v4", &[&later]);
    trial.fleet.await_done(&last);
    let home = &trial.dev.name;
    let live = trial.kube.get(
        "CustomResourceDefinition",
        &format!("cisterns.{home}.example.org"),
    );
    assert!(!live["spec"].to_string().contains("zone"));

    // Helm cannot go back from there.
    let helm = Helm::new(shared_helm_server(), "addon", home);
    for stack in [&trial.first, &with_objects(release(34, "v2"), &later)] {
        helm.deploy(&stack.folder("cluster-addon/cni"), &format!("home: {home}"))
            .unwrap();
    }
    assert!(helm.roll_back().unwrap_err().contains("storedVersions"));
}

#[test]
fn a_field_that_may_not_go_back_stays_and_the_rest_of_its_object_goes_back() {
    let rule = "{rule: 'self.major >= oldSelf.major', message: no downgrade}";
    let crd = crd(
        "Engine",
        rule,
        &[("v1", "major: {type: integer}, image: {type: string}")],
    );
    let mut trial = Trial::after(&[&crd, &resource("Engine", "main", "major: 1, image: good")]);
    let bad = trial.offer_bad(&[
        &crd,
        &resource("Engine", "main", "major: 2, image: bad"),
        &core(
            "PersistentVolumeClaim",
            "data",
            "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}} }",
        ),
    ]);
    let (_, printed) = trial.plan(&bad);
    assert!(
        printed.contains("its CRD limits how")
            && printed.contains("data is new, and a revert does not delete it"),
        "{printed}"
    );
    trial.fleet.roll_out(&bad, plain());
    trial.fail();
    let addon = trial.await_reverted();
    assert_eq!(
        trial.kube.get("Engine", "main")["spec"],
        json!({"major": 2, "image": "good"})
    );
    assert_warns(&addon, "main keeps spec.major");
    assert_warns(&addon, "data is left as a reverted trial wrote it");

    let fixed = trial.offer(
        "v3",
        &[&crd, &resource("Engine", "main", "major: 1, image: better")],
    );
    trial.fleet.await_done(&fixed);
    assert_eq!(
        trial.kube.get("Engine", "main")["spec"],
        json!({"major": 2, "image": "better"})
    );
}

/// The objects of a pair of releases in which others have a part.
fn shared_objects(is_bad: bool) -> [String; 3] {
    let (extra, type_) = if is_bad {
        (", theirs: ours", "ClusterIP")
    } else {
        ("", "NodePort")
    };
    [
        core(
            "ConfigMap",
            "open",
            &format!("data: {{value: '{is_bad}' {extra} }}"),
        ),
        core(
            "Secret",
            "sealed",
            &format!("immutable: {is_bad}\nstringData: {{value: '{is_bad}', filled: ''}}"),
        ),
        core(
            "Service",
            "web",
            &format!("spec: {{type: {type_}, ports: [{{port: 80}}]}}"),
        ),
    ]
}

impl Trial {
    /// Lets others set their parts, and gives what must be the same after a revert.
    fn share(&self) -> impl Fn() -> Value + use<> {
        let kube = self.kube.as_manager("tenant");
        kube.patch("ConfigMap", "open", &json!({"data": {"theirs": "theirs"}}));
        kube.patch("Secret", "sealed", &json!({"metadata": {"labels": {"team": "a"}}, "data": {"filled": "YQ==", "added": "Yg=="}}));
        self.create("kubeadm", &map("coredns", "theirs"));
        move || {
            let objects = [
                ("ConfigMap", "open"),
                ("ConfigMap", "coredns"),
                ("Secret", "sealed"),
                ("Service", "web"),
            ];
            let content = |it: Value| {
                json!([
                    it["data"],
                    it["spec"],
                    it["immutable"],
                    it["metadata"]["labels"]
                ])
            };
            objects
                .map(|(kind, name)| kube.find(kind, name).map(content))
                .into_iter()
                .collect()
        }
    }
}

#[test]
fn the_fields_of_others_outlast_a_trial_and_an_object_that_is_made_again() {
    let [good, bad] = [false, true].map(shared_objects);
    let mut trial = Trial::after(&good.each_ref().map(String::as_str));
    let contents = trial.share();
    let before = contents();
    trial.begin(&bad.each_ref().map(String::as_str));
    assert_eq!(
        trial.kube.get("ConfigMap", "open")["data"]["theirs"],
        "ours"
    );
    trial.fail();
    trial.await_reverted();
    assert_eq!(contents(), before);
    wait_event(
        &trial.fleet.site,
        ADDON,
        &trial.dev.addon(),
        "Warning",
        &["deleted and created", "sealed"],
    );

    // They are theirs again, to change and to remove.
    let fixed = trial.offer("v3", &good.each_ref().map(String::as_str));
    trial.fleet.await_done(&fixed);
    assert_eq!(contents(), before);
    trial
        .kube
        .patch("ConfigMap", "open", &json!({"data": {"theirs": null}}));
    trial.fleet.site.reconcile(ADDON, &trial.dev.addon());
    assert_eq!(
        trial.kube.get("ConfigMap", "open")["data"],
        json!({"value": "false"})
    );
}

#[test]
fn a_kill_at_any_write_of_a_borrow_or_its_revert_loses_no_field() {
    let wanted: u32 = std::env::var("KILLS").map_or(8, |count| count.parse().unwrap());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[19; 32]);
    let [good, bad] = [false, true].map(shared_objects);
    let mut kills = 0;
    while kills < wanted {
        let relay = Relay::new();
        let site = Site::start_with(|site| site.route_through(&relay));
        let mut fleet = Fleet::on(site, shared_workload());
        fleet.kubeconfig = relay.before(&fleet.kubeconfig);
        let mut trial = Trial::on(fleet, &good.each_ref().map(String::as_str));
        let contents = trial.share();
        let before = contents();
        let bad = trial.offer_bad(&[&bad.join("\n---\n"), &map("coredns", "ours")]);
        // Dry runs count as writes, and preflight alone has ten that must all pass.
        let mut set_trap =
            || relay.stop_after(random.next_u32() % 20, random.next_u32().is_multiple_of(2));
        set_trap();
        trial.fleet.roll_out(&bad, plain());
        let mut has_failed = false;
        loop {
            eventually("a stop or the end", || {
                if !has_failed && trial.kube.find("Job", "verify").is_some() {
                    trial.fail();
                    has_failed = true;
                }
                let addon = trial.fleet.site.kube.get(ADDON, &trial.dev.addon());
                let is_over =
                    is_ready(&addon) && outcomes(&addon) == ["Succeeded", "Reverted", "Succeeded"];
                (relay.has_stopped() || is_over)
                    .then_some(())
                    .ok_or(addon.to_string())
            });
            if !relay.has_stopped() {
                break;
            }
            trial.fleet.site.operator.kill();
            kills += 1;
            assert!(kills < wanted + 200, "it makes no progress");
            set_trap();
            trial.fleet.site.operator.start();
        }
        assert_eq!(contents(), before);
        relay.go_on();
    }
    println!("killed at {kills} points");
}

#[test]
fn the_rollback_hooks_of_the_earlier_release_run_as_under_helm() {
    let objects = |version: &str| {
        ["pre-upgrade", "pre-rollback", "post-rollback"]
            .map(|event| {
                job(
                    event,
                    &format!("hook:{version}"),
                    &format!("helm.sh/hook: {event}"),
                )
            })
            .join("\n---\n")
    };
    let images = |kube: &Kube| {
        let image = |name| {
            kube.find("Job", name)
                .map(|it| it["spec"]["template"]["spec"]["containers"][0]["image"].clone())
        };
        ["pre-rollback", "post-rollback"].map(image)
    };
    let mut trial = Trial::after(&[&objects("1")]);
    let bad = trial.offer_bad(&[&objects("2")]);
    trial.fleet.roll_out(&bad, plain());
    end_job(&trial.kube, "pre-upgrade", true);
    trial.fail();
    trial.kube.wait_for("Job", "pre-rollback");
    trial.fleet.site.operator.restart();
    trial.fleet.site.reconcile(ADDON, &trial.dev.addon());
    assert_eq!(trial.fleet.applied(&trial.dev), "34-v2 v1.34.1 1500");
    end_job(&trial.kube, "pre-rollback", true);
    trial.kube.wait_for("Job", "post-rollback");
    assert_eq!(trial.fleet.applied(&trial.dev), "34-v1 v1.34.1 1500");
    assert!(!outcomes(&trial.fleet.site.kube.get(ADDON, &trial.dev.addon())).contains(&"Reverted"));
    end_job(&trial.kube, "post-rollback", true);
    trial.await_reverted();

    let helm = Helm::new(shared_helm_server(), "addon", &trial.dev.name);
    for stack in [&trial.first, &bad] {
        helm.deploy(
            &stack.folder("cluster-addon/cni"),
            &format!("home: {}", trial.dev.name),
        )
        .unwrap();
    }
    helm.roll_back().unwrap();
    assert_eq!(images(&trial.kube), images(&helm.kube));
    assert_eq!(
        images(&helm.kube),
        [Some(json!("hook:1")), Some(json!("hook:1"))]
    );
}

#[test]
fn a_node_port_moves_in_a_trial_and_back_in_its_revert() {
    let mut trial = Trial::after(&[]);
    let service = super::services_on_one_port(&trial.kube);
    let second = trial.offer("v2", &[&service("old")]);
    trial.fleet.roll_out(&second, plain());
    trial.fleet.await_done(&second);
    trial.offer(
        "v3",
        &[
            &service("new"),
            &job("verify", "verify:1", "helm.sh/hook: post-upgrade"),
        ],
    );
    trial.kube.wait_for("Job", "verify");
    assert_eq!(trial.kube.names("Service"), ["new"]);
    trial.fail();
    trial.await_history(&["Succeeded", "Reverted", "Succeeded", "Succeeded"]);
    assert_eq!(trial.kube.names("Service"), ["old"]);
}

#[test]
fn a_trial_takes_no_second_room_for_the_keys() {
    // They do not compress, and three copies would not fit into a Secret.
    let keys = ["a", "b"].map(|name| core("Secret", name, "data: {key: '{{ randBytes 180000 }}'}"));
    let keys = keys.each_ref().map(String::as_str);
    let mut trial = Trial::after(&keys);
    let size = |trial: &Trial| {
        let state = trial
            .fleet
            .site
            .kube
            .get("Secret", &format!("{}-state", trial.dev.addon()));
        state["data"].to_string().len()
    };
    let (before, at_rest) = (trial.kube.list("Secret"), size(&trial));
    trial.begin(&keys);
    assert!(
        size(&trial) < at_rest + at_rest / 10,
        "{at_rest} to {}",
        size(&trial)
    );
    trial.fail();
    trial.await_reverted();
    assert!(trial.kube.list("Secret") == before, "a key has changed");
}

impl Trial {
    /// Has a webhook of someone else judge the updates of a custom kind.
    fn guard(&self, plural: &str, allows: impl Fn(&Value) -> bool + Send + 'static) {
        let home = &self.dev.name;
        self.kube.apply(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": format!("{home}-theirs")},
            "webhooks": [{
                "name": "engine.example.org",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": webhook::serve(allows),
                "rules": [{"apiGroups": [format!("{home}.example.org")], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": [plural]}],
            }],
        }));
    }
}

#[test]
fn a_denial_keeps_a_field_only_if_it_outlasts_the_rules_of_the_trial() {
    let crd = crd(
        "Turbine",
        "",
        &[("v1", "major: {type: integer}, image: {type: string}")],
    );
    let hook = job("undo", "undo:1", "helm.sh/hook: pre-rollback");
    let mut trial = Trial::after(&[
        &crd,
        &hook,
        &resource("Turbine", "main", "major: 1, image: good"),
    ]);
    let kube = trial.kube.clone();
    trial.guard("turbines", move |request| {
        let [old, new] = ["oldObject", "object"].map(|it| &request[it]["spec"]);
        let is_banned = new["image"] == "good" && kube.find("Turbine", "rule").is_some();
        !is_banned && new["major"].as_i64() >= old["major"].as_i64()
    });
    trial.begin(&[
        &crd,
        &resource("Turbine", "main", "major: 2, image: bad"),
        &resource("Turbine", "rule", ""),
    ]);
    trial.fail();
    trial.kube.wait_for("Job", "undo");
    // Longer than a refusal has to last.
    sleep(Duration::from_secs(11));
    end_job(&trial.kube, "undo", true);
    trial.await_reverted();
    assert_eq!(
        trial.kube.get("Turbine", "main")["spec"],
        json!({"major": 2, "image": "good"})
    );
}

#[test]
fn a_later_trial_that_is_denied_deletes_no_resource_of_the_good_release() {
    let crd = crd("Daybook", "", &[("v1", "size: {type: integer}")]);
    let ledger = |name, size: u32| resource("Daybook", name, &format!("size: {size}"));
    let mut trial = Trial::after(&[&crd, &ledger("data", 1), &ledger("other", 1)]);
    let before = trial.kube.get("Daybook", "data");
    let bad = trial.offer_bad(&[&crd, &ledger("data", 2), &ledger("other", 2)]);
    trial
        .fleet
        .roll_out(&bad, super::with(plain(), "onFailure", "Halt"));
    trial.fail();
    trial.fleet.await_reason("RolloutFailed");
    // Preflight passes, and the write itself is denied.
    trial.guard("daybooks", |request| request["dryRun"] == true);
    trial.offer("v3", &[&crd, &ledger("other", 3)]);
    trial
        .fleet
        .site
        .wait_not_ready(ADDON, &trial.dev.addon(), &["not now"]);
    trial.fleet.site.reconcile(ADDON, &trial.dev.addon());
    assert_eq!(
        trial.kube.get("Daybook", "data")["metadata"]["uid"],
        before["metadata"]["uid"]
    );
}

#[test]
fn while_a_rollback_hook_runs_what_was_borrowed_is_back_and_no_pod_is_deleted() {
    let hook = job("undo", "undo:1", "helm.sh/hook: pre-rollback");
    let bare = |image| workload("ReplicaSet", "bare", "bare", image);
    let mut trial = Trial::after(&[&hook, &bare("app:1")]);
    let status = json!({"replicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    trial.kube.patch_status("ReplicaSet", "bare", &status);
    trial.create("kubeadm", &map("coredns", "theirs"));
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "bare", "uid": trial.kube.get("ReplicaSet", "bare")["metadata"]["uid"]});
    trial.create("test", &core("ServiceAccount", "default", ""));
    trial.kube.create(&json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "good", "labels": {"app": "bare"}, "ownerReferences": [owner]},
        "spec": {"containers": [{"name": "main", "image": "app:1"}]},
    }));
    sleep(Duration::from_secs(1));
    trial.begin(&[&bare("app:2"), &map("coredns", "ours")]);
    trial
        .kube
        .patch_status("ReplicaSet", "bare", &json!({"observedGeneration": 2}));
    trial.fail();
    trial.kube.wait_for("Job", "undo");
    assert_eq!(
        trial.kube.get("ConfigMap", "coredns")["data"]["value"],
        "theirs"
    );
    trial.fleet.site.reconcile(ADDON, &trial.dev.addon());
    assert_eq!(trial.kube.names("Pod"), ["good"]);
}

#[test]
fn a_refused_resource_that_keeps_a_workload_from_running_goes_back_as_far_as_it_may() {
    let rule = "{rule: 'self.major >= oldSelf.major', message: no downgrade}";
    let crd = crd(
        "Dynamo",
        rule,
        &[("v1", "major: {type: integer}, image: {type: string}")],
    );
    let app = workload("Deployment", "app", "app", "app:1");
    let mut trial = Trial::after(&[
        &crd,
        &app,
        &resource("Dynamo", "main", "major: 1, image: good"),
    ]);
    run_pods(&trial.kube, "app", 2);
    trial.begin(&[
        &crd,
        &app,
        &resource("Dynamo", "main", "major: 2, image: bad"),
    ]);
    run_pods(&trial.kube, "app", 0);
    trial.fail();
    eventually_after(Duration::from_mins(1), "the earlier image", || {
        let spec = trial.kube.get("Dynamo", "main")["spec"].take();
        (spec == json!({"major": 2, "image": "good"}))
            .then_some(())
            .ok_or(spec.to_string())
    });
    run_pods(&trial.kube, "app", 2);
    trial.await_reverted();
}

#[test]
fn a_service_account_that_the_trial_has_named_goes_from_both_of_its_fields() {
    let fields = ["serviceAccountName", "serviceAccount"];
    let idle = |field: &str| workload("Deployment", &field.to_lowercase(), field, "app:1");
    let named =
        |field| idle(field).replace("containers:", &format!("{field}: nobody, containers:"));
    let mut trial = Trial::after(&[&fields.map(idle).join("\n---\n")]);
    let templates = |kube: &Kube| {
        fields.map(|it| kube.get("Deployment", &it.to_lowercase())["spec"]["template"].take())
    };
    let before = templates(&trial.kube);
    for field in fields {
        run_pods(&trial.kube, &field.to_lowercase(), 2);
    }
    trial.begin(&[&fields.map(named).join("\n---\n")]);
    trial.fail();
    eventually("the earlier templates", || {
        let now = templates(&trial.kube);
        (now == before)
            .then_some(())
            .ok_or_else(|| format!("{now:?}"))
    });
}
