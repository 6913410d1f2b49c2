//! The operator as Helm installs it, in pods of the node.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{images, pods};
use crate::support::installation::{HOME, Installation};
use crate::support::kube::{Kube, items, text};
use crate::support::site::Site;
use crate::support::wait::eventually;

/// The name of the Helm release, and of its Deployment.
const NAME: &str = "clusterstack";
const LEASE: &str = "clusterstack.x-k8s.io";

pub struct OperatorPods {
    installation: &'static Installation,
    /// Works in the operator's namespace.
    pub kube: Kube,
    /// By pod and restart. The kubelet removes a pod's log with the pod, but an open file stays readable.
    logs: Mutex<BTreeMap<(String, String), File>>,
}

impl OperatorPods {
    pub(super) fn new(installation: &'static Installation) -> Self {
        Self {
            installation,
            kube: installation.management.server.kube(HOME),
            logs: Mutex::default(),
        }
    }

    /// `helm install`, with rollouts, fail-closed admission, the site's sources and further `flags`.
    pub(super) fn install(&self, site: &Site, flags: &str) {
        let values = json!({
            "image": {"repository": images::OPERATOR},
            "env": {"GITHUB_API_URL": site.github.api_url()},
            "extraArgs": [format!("--chart-mirror=*={}", site.charts.url())],
            "rollouts": {"enabled": true},
            "admission": {"enabled": true, "failurePolicy": "Fail"},
        });
        self.run(&format!(
            "helm install {NAME} deploy/chart --values - {flags} <<<'{values}'"
        ));
        self.wait_available();
    }

    /// `helm upgrade` with the values so far and these flags. Waits until the old pods have gone.
    #[track_caller]
    pub fn upgrade(&self, flags: &str) {
        self.run(&format!(
            "helm upgrade {NAME} deploy/chart --reuse-values {flags}"
        ));
        self.wait_available();
    }

    /// `kubectl rollout restart`. Waits until the old pods have gone.
    #[track_caller]
    pub fn restart(&self) {
        self.run(&format!("kubectl rollout restart deployment/{NAME}"));
        self.wait_available();
    }

    /// Deletes pods with their grace period, as a drain does. Waits until others have replaced them.
    #[track_caller]
    pub fn delete(&self, names: &[&str]) {
        self.run(&format!("kubectl delete pod {}", names.join(" ")));
        self.wait_available();
    }

    /// The same without the wait before SIGTERM, for a test that only needs other pods.
    #[track_caller]
    pub fn delete_now(&self, names: &[&str]) {
        self.run(&format!("kubectl delete pod --now {}", names.join(" ")));
        self.wait_available();
    }

    pub fn names(&self) -> Vec<String> {
        self.kube.names("Pod")
    }

    /// Waits until a ready pod holds the Lease, and returns its name.
    #[track_caller]
    pub fn leader(&self) -> String {
        eventually("a leader", || {
            let lease = self.kube.find("Lease", LEASE).ok_or("no Lease")?;
            let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
            let (name, _) = holder.split_once('_').ok_or("the Lease is free")?;
            let pod = self.kube.find("Pod", name).filter(pods::is_ready);
            (pod.map(|_| name.to_owned())).ok_or(format!("{name} holds the Lease and is not ready"))
        })
    }

    /// What all of its pods have printed, deleted ones too, in the order of time.
    pub fn log(&self) -> String {
        self.open_logs();
        let mut lines = Vec::new();
        for ((pod, _), file) in &mut *self.logs.lock() {
            let mut log = Vec::new();
            (file.rewind().and_then(|()| file.read_to_end(&mut log))).expect("read a pod's log");
            // containerd writes the time, the stream and a tag before each line.
            for line in String::from_utf8_lossy(&log).lines() {
                if let [time, _, _, text] = line.splitn(4, ' ').collect::<Vec<_>>()[..] {
                    let time = time.parse::<jiff::Timestamp>().ok();
                    lines.push((time, format!("{pod} {text}\n")));
                }
            }
        }
        lines.sort_by_key(|(time, _)| *time);
        lines.into_iter().map(|(_, line)| line).collect()
    }

    /// Fails if a pod has panicked, or if one of those that run now was restarted.
    pub(super) fn assert_sound(&self) {
        let log = self.log();
        assert!(!log.contains("panicked"), "the operator panicked:\n{log}");
        for pod in self.kube.list("Pod") {
            for container in items(&pod["status"]["containerStatuses"]) {
                assert_eq!(container["restartCount"], 0, "{container}\n{log}");
            }
        }
    }

    /// Waits until the Deployment has just its wanted pods, all of them current and ready.
    #[track_caller]
    fn wait_available(&self) {
        eventually("the operator's pods", || {
            self.open_logs();
            let (deployment, pods) = (self.kube.get("Deployment", NAME), self.kube.list("Pod"));
            let is_available = has_rolled_out(&deployment)
                && deployment["spec"]["replicas"] == pods.len()
                && pods.iter().all(pods::is_ready);
            is_available.then_some(()).ok_or_else(|| pods::table(&pods))
        });
    }

    #[track_caller]
    fn run(&self, command: &str) {
        self.open_logs();
        (self.installation).shell(&format!(
            "kubectl config set-context --current --namespace {HOME}; {command}"
        ));
    }

    fn open_logs(&self) {
        for pod in self.kube.list("Pod") {
            let (name, uid) = (pods::name(&pod), text(&pod["metadata"]["uid"]));
            let files = fs::read_dir(format!("/var/log/pods/{HOME}_{name}_{uid}/manager"));
            for entry in files.into_iter().flatten().flatten() {
                if let Ok(file) = File::open(entry.path()) {
                    let restart = entry.file_name().display().to_string();
                    self.logs.lock().insert((name.to_owned(), restart), file);
                }
            }
        }
    }
}

fn has_rolled_out(deployment: &Value) -> bool {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let status = &deployment["status"];
    status["observedGeneration"] == deployment["metadata"]["generation"]
        && count(&status["updatedReplicas"]) == count(&deployment["spec"]["replicas"])
}
