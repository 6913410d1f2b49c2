//! A real Prometheus behind a Service of the node's cluster.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{ADDRESS, BUSYBOX};
use crate::support::api_server::go_program;
use crate::support::kube::Kube;
use crate::support::process::{Process, free_port, scratch};
use crate::support::wait::eventually;

pub struct Prometheus {
    /// What a rollout's metric names it by.
    pub service: Value,
    _process: Process,
    _folder: TempDir,
}

impl Prometheus {
    /// Scrapes the path of `target` every second. Returns once the API server's proxy reaches it in the client's namespace.
    pub fn start(kube: &Kube, target: &str, path: &str) -> Self {
        let (folder, port) = (scratch("prometheus"), free_port());
        let job = json!({"job_name": "app", "metrics_path": path, "static_configs": [{"targets": [target]}]});
        let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]});
        fs::write(folder.path().join("prometheus.yml"), config.to_string())
            .expect("write its settings");
        let process = Process::start(
            go_program("node-tools/prometheus", folder.path()).args([
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
                &format!("--web.listen-address={ADDRESS}:{port}"),
            ]),
            &folder.path().join("log"),
        );
        // Debian's build needs the machine's libraries. So it runs beside the pods, and a pod on the
        // node's own network gives the Service that address.
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "prometheus", "labels": {"app": "prometheus"}},
            "spec": {"hostNetwork": true, "containers": [{"name": "main", "image": BUSYBOX, "command": ["sleep", "inf"]}]},
        });
        kube.apply(&json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": "prometheus"},
            "spec": {"selector": {"app": "prometheus"}, "ports": [{"port": 9090, "targetPort": port}]},
        }));
        let namespace = kube.namespace();
        eventually("Prometheus to answer", || {
            kube.try_apply(&pod).map_err(|refusal| refusal.message)?;
            let path =
                format!("/api/v1/namespaces/{namespace}/services/prometheus:9090/proxy/-/ready");
            kube.get_path(&path).map_err(|why| why + &process.log())
        });
        Self {
            _process: process,
            service: json!({"namespace": namespace, "name": "prometheus", "port": 9090}),
            _folder: folder,
        }
    }
}
