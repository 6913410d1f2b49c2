//! From an empty folder to a signed release, beside real `helm`, `oras`, `cosign` and registries.

mod builtin_fields;
mod fields;
mod github;
mod guide;
mod hosted;
mod mirroring;
mod package;
mod registries;
mod signatures;
mod validate;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::github::ChartRepository;
use crate::support::management::{ClusterApi, Management, any_fields_crd, shared_workload};
use crate::support::operator::binary;
use crate::support::process::scratch;
use crate::support::program;
use crate::support::site::{ADDON, STACK, Site};
use crate::support::stack::{Files, read_folder, write_folder};

const V1: &str = "demo-web-1-34-v1";

/// An author's working folder, with a new stack in `stack/`. No command leaves loopback.
struct Studio {
    folder: TempDir,
    /// Serves `charts/`, and stands in for every chart repository on HTTPS.
    charts: ChartRepository,
    variables: BTreeMap<&'static str, String>,
}

impl Studio {
    fn empty() -> Self {
        let folder = scratch("studio");
        let charts = ChartRepository::serve(folder.path().join("charts"));
        let variables = [
            ("HOME", folder.path().display().to_string()),
            ("GITHUB_API_URL", charts.url().to_owned()),
            ("COSIGN_PASSWORD", "open sesame".to_owned()),
        ];
        Self {
            variables: variables.into(),
            folder,
            charts,
        }
    }

    fn new() -> Self {
        let studio = Self::empty();
        studio.ok("clusterstack init stack --provider demo --name web --kubernetes-version 1.34.1");
        studio
    }

    /// With the first release in `out/`.
    fn packaged() -> Self {
        let studio = Self::new();
        assert_eq!(
            studio.ok("clusterstack package stack --output out"),
            format!("out/{V1}\n")
        );
        studio
    }

    fn set(&mut self, name: &'static str, value: impl Into<String>) -> &mut Self {
        self.variables.insert(name, value.into());
        self
    }

    /// Runs a command of ours or a tool, in `folder`. Gives its exit status and all that it printed.
    fn run_in(&self, folder: &str, line: &str) -> (Option<i32>, String) {
        let words: Vec<_> = line.split_whitespace().collect();
        let mut command = Command::new(if words[0] == "clusterstack" {
            binary()
        } else {
            program(words[0])
        });
        command.args(&words[1..]);
        if words[0] == "clusterstack" && !["init", "completions"].contains(&words[1]) {
            command.arg(format!(
                "--chart-mirror=https://charts.example.org={}",
                self.charts.url()
            ));
        }
        let output = command
            .env_clear()
            .envs(&self.variables)
            .current_dir(self.path(folder))
            .output()
            .unwrap();
        (
            output.status.code(),
            String::from_utf8([output.stderr, output.stdout].concat()).unwrap(),
        )
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        let (status, text) = self.run_in("", line);
        assert_eq!(status, Some(0), "{line}:\n{text}");
        text
    }

    #[track_caller]
    fn fails(&self, line: &str, words: &[&str]) -> String {
        let (status, text) = self.run_in("", line);
        assert!(
            status == Some(1) && words.iter().all(|word| text.contains(word)),
            "{line}: {status:?}, expected {words:?} in:\n{text}"
        );
        text
    }

    fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn files(&self, path: &str) -> Files {
        read_folder(&self.path(path))
    }

    fn write(&self, path: &str, content: impl Into<Vec<u8>>) {
        write_folder(
            self.folder.path(),
            &[(path.to_owned(), content.into())].into(),
        );
    }

    #[track_caller]
    fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} has no {old:?}");
        self.write(path, text.replacen(old, new, 1));
    }

    /// Writes `<name>.key` and `<name>.pub`, as `cosign generate-key-pair` does.
    fn make_keys(&self, name: &str) {
        self.ok(&format!(
            "cosign generate-key-pair --output-key-prefix {name}"
        ));
    }
}

/// An operator on a management cluster that serves the kinds of the skeleton's class.
fn site_with(adjust: impl FnOnce(&mut Site)) -> Site {
    static MANAGEMENT: LazyLock<Arc<Management>> = LazyLock::new(|| {
        let management = Management::shared(ClusterApi::V1beta2);
        management.server.kube("default").install(&[
            any_fields_crd(
                "infrastructure.cluster.x-k8s.io",
                "v1alpha1",
                "DemoMachineTemplate",
            ),
            any_fields_crd(
                "controlplane.cluster.x-k8s.io",
                "v1beta2",
                "KubeadmControlPlaneTemplate",
            ),
            any_fields_crd(
                "bootstrap.cluster.x-k8s.io",
                "v1beta2",
                "KubeadmConfigTemplate",
            ),
        ]);
        management
    });
    let mut site = Site::prepare(MANAGEMENT.clone());
    adjust(&mut site);
    site.operator.start();
    site
}

/// Makes the ClusterStack `web`, which follows the newest release. `spec` has its other fields.
fn subscribe(site: &Site, spec: &Value) {
    let mut stack = json!({"apiVersion": "clusterstack.x-k8s.io/v1alpha1", "kind": STACK, "metadata": {"name": "web"}, "spec": spec});
    for (field, value) in [
        ("provider", "demo"),
        ("name", "web"),
        ("kubernetesVersion", "1.34"),
    ] {
        stack["spec"][field] = value.into();
    }
    site.kube.apply(&stack);
}

fn write_secret(site: &Site, name: &str, data: &Value) {
    site.kube.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}));
    let stale = site.kube.get("Secret", name)["data"]
        .as_object()
        .unwrap()
        .clone();
    let stale = stale
        .keys()
        .filter(|key| data.get(key).is_none())
        .map(|key| (key.clone(), Value::Null));
    site.kube.patch(
        "Secret",
        name,
        &json!({"data": stale.collect::<serde_json::Map<_, _>>()}),
    );
}

/// Brings up a Cluster of the first release, and waits for its addons.
#[track_caller]
fn assert_installs(site: &Site) {
    site.wait_ready(STACK, "web");
    let mut cluster = site.cluster(&crate::support::stack::Stack::multi_stage());
    cluster.class = V1.into();
    cluster.provision(shared_workload());
    let addon = site.wait_ready(ADDON, &cluster.addon());
    assert_eq!(
        addon["status"]["resources"].as_array().map(Vec::len),
        Some(3)
    );
    let workload = shared_workload().kube("kube-system");
    assert_eq!(
        workload.get("ConfigMap", "cluster-stack-info")["data"]["kubernetesVersion"],
        "v1.34.1"
    );
    assert_eq!(workload.get("PriorityClass", "platform")["value"], 100_000);
}

#[test]
fn the_skeleton_is_written_in_v1beta2_unless_only_v1beta1_is_served() {
    let studio = Studio::packaged();
    let cluster = studio.ok(&format!("clusterstack generate cluster prod out/{V1}"));
    assert!(
        cluster.contains("apiVersion: cluster.x-k8s.io/v1beta2\n"),
        "{cluster}"
    );
    for (served, expected) in [
        ("v1beta1", "v1beta1"),
        ("v1beta1,cluster.x-k8s.io/v1beta2", "v1beta2"),
    ] {
        let class = studio.ok(&format!(
            "helm template a stack/cluster-class --api-versions cluster.x-k8s.io/{served}"
        ));
        assert!(
            class.contains(&format!("apiVersion: cluster.x-k8s.io/{expected}\n")),
            "{class}"
        );
    }
}
