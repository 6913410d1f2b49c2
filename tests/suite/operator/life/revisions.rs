//! Revisions: what a cluster has, what it is to have, and what is new with each upgrade.

use serde_json::{Value, json};

use super::{Life, core, edit_state, end_job, job, map, workload};
use crate::operator::content::settings_of;

use crate::support::helm::{Helm, Major, shared_helm_server};
use crate::support::kube::{Kube, items, text};
use crate::support::management::shared_workload;
use crate::support::site::{RELEASE, STACK};
use crate::support::stack::Stack;
use crate::support::status::{is_ready, is_true};

/// A cluster whose releases Helm installs too, in a cluster of its own.
struct Beside {
    life: Life,
    helm: Helm<'static>,
}

impl Beside {
    fn new(names_helm: bool) -> Self {
        let mut life = Life::new();
        life.helm = names_helm.then_some(Major::V3);
        let helm = Helm::new(shared_helm_server(), "cluster-addon", life.site.name());
        Self { life, helm }
    }

    /// Has Helm deploy the release, and makes it the Cluster's.
    fn deploy(&mut self, version: &str, objects: &[&str]) -> Stack {
        let stack = self.life.plain(version, &[("main", objects)]);
        (self.helm.deploy(&stack.folder("cluster-addon/main"), "")).unwrap();
        if version == "v1" {
            self.life.begin(&stack);
        } else {
            self.life.move_to(&stack);
        }
        stack
    }

    fn both(&self) -> [&Kube; 2] {
        [&self.life.kube, &self.helm.kube]
    }

    /// A drift check, a restart and a change of the Cluster write nothing to the workload cluster.
    fn assert_stable(&mut self) {
        let life = &mut self.life;
        let before = workload_writes(life);
        life.site.operator.restart();
        (life.site.kube).annotate(
            "Cluster",
            &life.cluster.name,
            "touched",
            &life.cluster.class,
        );
        life.reconcile();
        assert_eq!(workload_writes(life), before);
    }
}

fn workload_writes(life: &Life) -> Vec<String> {
    let mut writes = shared_workload().writes();
    writes.retain(|write| write.contains(life.site.name()));
    writes
}

/// The name and image of each Job.
fn jobs(kube: &Kube) -> Vec<(String, String)> {
    let view = |job: &Value| {
        let image = &job["spec"]["template"]["spec"]["containers"][0]["image"];
        (text(&job["metadata"]["name"]).into(), text(image).into())
    };
    kube.list("Job").iter().map(view).collect()
}

fn set_stack_value(life: &Life, chart: &str, size: u32) {
    let spec = json!({"addonValues": {chart: {"size": size}}});
    life.site
        .kube
        .patch(STACK, "staged", &json!({"spec": spec}));
}

fn outcomes(addon: &Value) -> Vec<&str> {
    let history = items(&addon["status"]["history"]).iter();
    history.map(|attempt| text(&attempt["outcome"])).collect()
}

#[test]
fn a_job_with_a_random_name_runs_again_with_each_upgrade_and_a_password_stays() {
    let mut beside = Beside::new(false);
    let secret = core(
        "Secret",
        "login",
        "stringData: {password: '{{ randAlphaNum 8 }}'}",
    );
    let mut seen = Vec::new();
    for version in ["v1", "v2"] {
        let setup = job("setup-{{ randAlphaNum 8 | lower }}", version, "");
        beside.deploy(version, &[&setup, &secret]);
        beside.life.settled();
        let [ours, helms] = beside.both().map(jobs);
        assert_eq!((ours.len(), helms.len()), (1, 1));
        assert_eq!([&ours[0].1, &helms[0].1], [version; 2]);
        seen.push((
            ours,
            helms,
            beside.life.kube.get("Secret", "login")["data"].clone(),
        ));
        beside.assert_stable();
    }
    assert!(seen[0].0[0].0 != seen[1].0[0].0 && seen[0].1[0].0 != seen[1].1[0].0);
    assert_eq!(seen[0].2, seen[1].2);
}

#[test]
fn the_time_and_random_text_on_a_pod_restart_it_once_for_each_upgrade() {
    let mut beside = Beside::new(false);
    let marked = |name: &str, mark: &str| {
        let annotated = format!("metadata: {{annotations: {{mark: '{mark}'}}, labels");
        workload("Deployment", name, name, "a").replace("metadata: {labels", &annotated)
    };
    let objects = [
        marked("timed", "{{ now.UnixNano }}"),
        marked("random", "{{ randAlphaNum 5 }}"),
    ];
    for (generation, version) in [(1, "v1"), (2, "v2")] {
        beside.deploy(version, &objects.each_ref().map(String::as_str));
        beside.life.settled();
        beside.assert_stable();
        for deployment in beside
            .both()
            .iter()
            .flat_map(|kube| kube.list("Deployment"))
        {
            assert_eq!(deployment["metadata"]["generation"], generation);
        }
    }
}

const TOLD: &str = "{{ .Release.IsInstall }} {{ .Release.IsUpgrade }} {{ .Release.Revision }}";

#[test]
fn a_release_that_names_its_helm_sees_upgrades_and_new_values_as_under_helm() {
    let mut beside = Beside::new(true);
    let hook = job("migrate", "a", "helm.sh/hook: pre-upgrade");
    let hook = format!("{{{{ if .Release.IsUpgrade }}}}\n{hook}\n{{{{ end }}}}");
    let numbered = job(
        "step-{{ .Release.Revision }}",
        "i{{ .Values.size | default 0 }}",
        "",
    );
    let objects = [&*hook, &numbered, &map("told", TOLD)];
    let assert_alike = |beside: &mut Beside, told: &str| {
        beside.life.wait_value("told", told);
        beside.life.settled();
        beside.assert_stable();
        assert_eq!(
            beside.helm.kube.get("ConfigMap", "told")["data"]["value"],
            told
        );
        assert_eq!(jobs(&beside.life.kube), jobs(&beside.helm.kube));
    };
    beside.deploy("v1", &objects);
    assert_alike(&mut beside, "true false 1");

    let v2 = beside.deploy("v2", &objects);
    beside
        .life
        .not_ready(&["waiting for the hook Job", "migrate"]);
    end_job(&beside.life.kube, "migrate", true);
    assert_alike(&mut beside, "false true 2");

    (beside
        .helm
        .deploy(&v2.folder("cluster-addon/main"), "size: 7"))
    .unwrap();
    beside.life.set(&json!({"values": {"main": {"size": 7}}}));
    beside
        .life
        .not_ready(&["waiting for the hook Job", "migrate"]);
    beside.life.wait_value("told", "false true 2");
    end_job(&beside.life.kube, "migrate", true);
    assert_alike(&mut beside, "false true 3");
}

#[test]
fn a_release_that_names_no_helm_always_sees_an_install() {
    let mut life = Life::new();
    let [v1, v2] = ["v1", "v2"]
        .map(|it| life.plain(it, &[("main", &[&map("told", &format!("{it} {TOLD}"))])]));
    life.install(&v1);
    life.upgrade(&v2);
    life.wait_value("told", "v2 true false 1");
}

#[test]
fn a_chart_beyond_a_held_step_is_repaired_from_its_own_revision_even_without_its_release() {
    let mut life = Life::new();
    let charts = |life: &mut Life, version: &str, hook: &str| {
        let first = [&*map("first", version), hook];
        let value =
            format!("{version} {{{{ .Capabilities.KubeVersion.Version }}}} {{{{ .Values.size }}}}");
        life.plain(
            version,
            &[("first", &first), ("second", &[&map("second", &value)])],
        )
    };
    let v1 = charts(&mut life, "v1", "");
    let v2 = charts(
        &mut life,
        "v2",
        &job("migrate", "a", "helm.sh/hook: pre-upgrade"),
    );
    set_stack_value(&life, "second", 1);
    life.install(&v1);
    life.wait_value("second", "v1 v1.34.1 1");
    let installed = life.wait_until(|it| {
        is_ready(it) && it["status"]["revision"] == it["status"]["targetRevision"]
    });

    life.cluster.version = "v1.34.2".into();
    life.move_to(&v2);
    life.not_ready(&["waiting for the hook"]);
    let spec = json!({"versions": ["v2"], "addonValues": {"second": {"size": 2}}});
    life.site
        .kube
        .patch(STACK, "staged", &json!({"spec": spec}));
    life.site.kube.wait_gone(RELEASE, &v1.tag());
    life.site.operator.restart();
    life.kube.delete("ConfigMap", "first");
    life.kube
        .patch("ConfigMap", "second", &json!({"data": {"value": "edited"}}));
    life.reconcile();
    life.wait_value("first", "v1");
    life.wait_value("second", "v1 v1.34.1 1");
    let held = life.wait_until(|addon| is_true(addon, "InSync"));
    assert_eq!(held["status"]["revision"], installed["status"]["revision"]);
    assert_ne!(held["status"]["targetRevision"], held["status"]["revision"]);
    assert_eq!(
        outcomes(&held)[..3],
        ["Progressing", "Superseded", "Succeeded"]
    );
    assert!(!is_true(&held, "Healthy"));

    // The cluster's own settings do not wait.
    life.set(&json!({"values": {"second": {"size": 3}}}));
    life.wait_value("second", "v1 v1.34.1 3");
    end_job(&life.kube, "migrate", true);
    let moved = life.settled();
    life.wait_value("second", "v2 v1.34.2 3");
    assert_eq!(
        moved["status"]["revision"],
        held["status"]["targetRevision"]
    );
    assert_eq!(moved["status"]["history"][0]["release"], v2.tag());
}

#[test]
fn values_that_do_not_render_fail_their_revision_and_the_earlier_one_is_still_repaired() {
    let mut life = Life::new();
    let sized = map(
        "sized",
        r#"{{ if .Values.size }}{{ fail "too big" }}{{ end }}small"#,
    );
    let v1 = life.plain("v1", &[("main", &[&sized])]);
    life.install(&v1);
    set_stack_value(&life, "main", 9);
    assert_eq!(
        outcomes(&life.not_ready(&["too big"])),
        ["Failed", "Succeeded"]
    );
    life.kube.delete("ConfigMap", "sized");
    life.reconcile();
    life.wait_value("sized", "small");
}

#[test]
fn a_failed_hook_is_forgotten_once_the_values_that_asked_for_it_are_taken_back() {
    let mut life = Life::new();
    life.helm = Some(crate::support::helm::Major::V3);
    let hook = job("migrate", "a", "helm.sh/hook: pre-upgrade");
    let hook = format!("{{{{ if eq (.Values.size | toString) `2` }}}}\n{hook}\n{{{{ end }}}}");
    let v1 = life.plain("v1", &[("main", &[&hook, &map("plain", "1")])]);
    set_stack_value(&life, "main", 1);
    life.install(&v1);
    set_stack_value(&life, "main", 2);
    life.not_ready(&["waiting for the hook"]);
    end_job(&life.kube, "migrate", false);
    life.is_false("Healthy", &["migrate"]);
    set_stack_value(&life, "main", 1);
    life.wait_until(|addon| is_ready(addon) && is_true(addon, "Healthy"));
}

#[test]
fn values_that_correct_a_refused_install_still_make_an_install() {
    let mut life = Life::new();
    life.helm = Some(crate::support::helm::Major::V3);
    let [install, upgrade] =
        ["install", "upgrade"].map(|it| job(it, "a", &format!("helm.sh/hook: post-{it}")));
    let named = map("{{ .Values.name | default `Not_A_Name` }}", TOLD);
    let v1 = life.plain("v1", &[("main", &[&install, &upgrade, &named])]);
    life.begin(&v1);
    life.not_ready(&["Not_A_Name"]);
    life.set(&json!({"values": {"main": {"name": "told"}}}));
    life.wait_value("told", "true false 1");
    life.settled();
    assert_eq!(life.kube.names("Job"), ["install"]);
}

#[test]
fn a_held_chart_does_not_see_changes_of_the_cluster_that_come_with_the_new_class() {
    let mut life = Life::new();
    let mut release = |version, hook: &str| {
        let first = [&*map("first", "1"), hook];
        let second = map("second", "{{ .Values.region }}");
        life.plain(version, &[("first", &first), ("second", &[&second])])
    };
    let v1 = release("v1", "");
    let v2 = release("v2", &job("migrate", "a", "helm.sh/hook: pre-upgrade"));
    let set_region = |life: &Life, region| {
        let spec = json!({"spec": {"region": region}});
        (life.site.kube).patch("DemoCluster", &life.cluster.name, &spec)
    };
    life.install(&v1);
    set_region(&life, "a");
    life.wait_value("second", "a");
    life.settled();
    life.move_to(&v2);
    life.not_ready(&["waiting for the hook"]);
    set_region(&life, "b");
    life.reconcile();
    assert_eq!(life.kube.get("ConfigMap", "second")["data"]["value"], "a");
    end_job(&life.kube, "migrate", true);
    life.wait_value("second", "b");
}

#[test]
fn a_hundred_changes_of_values_leave_two_revisions_in_the_state() {
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("main", &[&map("size", "{{ .Values.size }}")])]);
    life.install(&v1);
    for size in 1..=100 {
        set_stack_value(&life, "main", size);
        life.wait_value("size", &size.to_string());
    }
    life.reconcile();
    assert_eq!(outcomes(&life.settled()), ["Succeeded"; 5]);
    edit_state(&life.site, &life.cluster, |state| {
        let revisions = state["history"]["revisions"].as_object().unwrap().values();
        let mut sizes: Vec<_> = revisions
            .map(|it| settings_of(&life.site.kube, it)["addonValues"]["main"]["size"].as_u64())
            .collect();
        sizes.sort_unstable();
        assert_eq!(sizes, [Some(99), Some(100)]);
    });
}
