//! Releases that come from real Helm and go back to it, and Helm's delete hooks.

mod adoption;
mod bad_records;
mod delete_hooks;
mod eject;
mod interruptions;
mod reverts;

use serde_json::{Value, json};

use super::life::{Life, core, job, map, workload};
use crate::support::helm::{Helm, Major};
use crate::support::kube::{Kube, documents};
use crate::support::management::shared_workload;
use crate::support::site::STACK;
use crate::support::stack::{Files, Stack};

/// The name of the chart, its folder and its release.
const APP: &str = "app";
const OUR_LABEL: &str = "clusterstack.x-k8s.io/instance";

/// A cluster in which Helm and the operator both work.
struct Both {
    life: Life,
    helm: Helm<'static>,
}

/// A chart with these objects, in which `HOME` is the release's namespace.
pub(super) fn chart(objects: &[String]) -> Files {
    let objects = objects
        .join("\n---\n")
        .replace("HOME", "{{ .Release.Namespace }}");
    Files::from([
        (
            "Chart.yaml".into(),
            format!("apiVersion: v2\nname: {APP}\nversion: 1.0.0").into(),
        ),
        (
            "values.yaml".into(),
            "level: info\nimage: app:1\nextra: false".into(),
        ),
        ("templates/all.yaml".into(), objects.into()),
    ])
}

/// Objects with all that a takeover can get wrong: a password that is read back, one that is not, a
/// checksum, a name with the revision in it, and hooks.
fn database() -> Vec<String> {
    let password = r#"{{ $old := lookup "v1" "Secret" .Release.Namespace "kept" }}
{{ $kept := dig "data" "password" (randAlphaNum 20 | b64enc) $old }}{{ $made := randAlphaNum 20 }}
"#;
    let pods = workload("Deployment", "db", "db", "{{ .Values.image }}").replace(
        "metadata: {labels",
        "metadata: {annotations: {checksum: '{{ sha256sum $kept }}'}, labels",
    );
    let extra = format!(
        "{{{{ if .Values.extra }}}}\n{}\n{{{{ end }}}}",
        map("extra", "on")
    );
    vec![
        password.to_owned() + &core("Secret", "kept", "data: {password: '{{ $kept }}'}"),
        core("Secret", "made", "stringData: {password: '{{ $made }}'}"),
        pods,
        workload("DaemonSet", "agent", "agent", "agent:1"),
        map("settings", "{{ .Values.level }}"),
        extra,
        job("migrate-{{ .Release.Revision }}", "a", ""),
        job(
            "seed",
            "a",
            "helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded",
        ),
        job("check", "a", "helm.sh/hook: 'pre-install,pre-upgrade'"),
    ]
}

/// A release whose charts are these, each a Helm release of its folder's name in the namespace `home`.
pub(super) fn release(
    version: &str,
    helm: Option<Major>,
    home: &str,
    charts: &[(&str, &Files)],
) -> Stack {
    let mut stack = Stack::multi_stage()
        .version(version)
        .without("cluster-addon/");
    if let Some(helm) = helm {
        stack = stack.replace(
            "metadata.yaml",
            "versions:",
            &format!("helm: {helm}\nversions:"),
        );
    }
    let (mut steps, mut settings) = (Vec::new(), json!({}));
    for (name, files) in charts {
        steps.push(json!({"name": name, "action": "apply"}));
        settings[name] = json!({"releaseName": name, "namespace": home});
        for (path, content) in *files {
            stack = stack.with(&format!("cluster-addon/{name}/{path}"), content.clone());
        }
    }
    let stages =
        json!({"addonStages": {"AfterControlPlaneInitialized": steps}, "charts": settings});
    stack.with("clusteraddon.yaml", stages.to_string())
}

impl Both {
    fn new(major: Major) -> Self {
        Self::of(Life::new(), major)
    }

    fn of(mut life: Life, major: Major) -> Self {
        let mut helm = Helm::new(shared_workload(), APP, life.site.name());
        (helm.major, life.helm) = (major, Some(major));
        Self { life, helm }
    }

    /// Publishes a release of a stack that adopts.
    #[track_caller]
    fn offer(&mut self, version: &str, charts: &[(&str, &Files)]) -> Stack {
        let stack = release(version, self.life.helm, self.life.site.name(), charts);
        self.life.offer(&stack);
        self.set_adopting(&stack, true);
        stack
    }

    fn set_adopting(&self, stack: &Stack, adopts: bool) {
        let kube = &self.life.site.kube;
        (kube.as_manager("admin")).patch(
            STACK,
            &stack.name,
            &json!({"spec": {"adoptHelmReleases": adopts}}),
        );
        kube.wait_until("ClusterStackRelease", &stack.tag(), |it| {
            (it["spec"]["adoptHelmReleases"] == true) == adopts
        });
    }

    /// What `helm history` shows, as `revision status`. Empty if Helm has no such release.
    fn history(&self) -> Vec<String> {
        let printed = match self.helm.command(&["history", APP, "-o", "json"]) {
            Err(error) if error.contains("release: not found") => return Vec::new(),
            result => result.unwrap(),
        };
        let revisions: Vec<Value> = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
        let line = |it: &Value| format!("{} {}", it["revision"], it["status"].as_str().unwrap());
        revisions.iter().map(line).collect()
    }

    /// The exit status of `eject`, and all that it printed.
    fn eject(&self, flags: &[&str]) -> (bool, String) {
        let (life, home) = (&self.life, self.life.site.name());
        let output = (life.site.operator)
            .command(&[&["eject", &life.cluster.name, "-n", home], flags].concat());
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.success(), printed)
    }

    /// What `diff` says of the move to this release.
    fn diff(&self, stack: &Stack) -> (Option<i32>, String) {
        let (life, home) = (&self.life, self.life.site.name());
        (life.site.operator).command_on(
            "diff",
            stack,
            &["--cluster", &life.cluster.name, "-n", home],
        )
    }

    /// Brings the Cluster up with a class of its owner's, which is no release's.
    fn begin_without_stack(&mut self) {
        self.life.cluster.class = "hand-written".into();
        self.life.cluster.provision(shared_workload());
    }
}

/// What no takeover may change: the pods, the Jobs that have run, and the keys.
fn running(kube: &Kube) -> Value {
    let of = |kind, pointer: &str| {
        let all = kube
            .list(kind)
            .into_iter()
            .filter(|it| it["type"] != "helm.sh/release.v1");
        all.map(|it| {
            json!([
                it["metadata"]["name"],
                it["metadata"]["uid"],
                it.pointer(pointer)
            ])
        })
        .collect::<Value>()
    };
    json!([
        pods(kube),
        of("Job", "/spec/template"),
        of("Secret", "/data")
    ])
}

fn pods(kube: &Kube) -> Value {
    let workloads = [kube.list("Deployment"), kube.list("DaemonSet")]
        .concat()
        .into_iter();
    workloads
        .map(|it| json!([it["metadata"]["uid"], it["spec"]["template"]]))
        .collect()
}

/// Every object with its resource version.
fn versions(kube: &Kube) -> Vec<Value> {
    let kinds = ["Secret", "ConfigMap", "Deployment", "DaemonSet", "Job"];
    let objects = kinds.into_iter().flat_map(|kind| kube.list(kind));
    objects
        .map(|it| json!([it["metadata"]["name"], it["metadata"]["resourceVersion"]]))
        .collect()
}

fn yaml(text: &str) -> Value {
    documents(text).remove(0)
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
