//! The programs that make a node of an API server. Their settings are in `tests/node/config`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use super::{ADDRESS, BUSYBOX, pods};
use crate::support::api_server::{ApiServer, User, go_program};
use crate::support::kube::describe;
use crate::support::process::Process;
use crate::support::wait::eventually;
use crate::support::{package_dir, program};

/// The settings name this folder. It is on a tmpfs that only the tests see.
const FOLDER: &str = "/run/node";

pub struct Components(Vec<Process>);

impl Components {
    /// Starts them all, and waits until a pod has reached the API server through its Service.
    pub fn start(server: &ApiServer) -> Self {
        let folder = Path::new(FOLDER);
        let tools = program("node-tools/containerd").with_file_name("");
        fs::create_dir(folder).expect("make the node's folder");
        symlink(tools, folder.join("tools")).expect("a link");
        symlink(
            package_dir().join("tests/node/config"),
            folder.join("config"),
        )
        .expect("a link");
        fs::write(folder.join("ca.crt"), server.ca()).expect("write the CA's certificate");
        server.write_kubeconfig(User::Admin, folder.join("kubeconfig"));

        let controller = "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0";
        let mut components = Self(vec![
            launch("node-tools/containerd", "--config=config/containerd.toml"),
            launch(
                "kubelet",
                &format!(
                    "--kubeconfig=kubeconfig --config=config/kubelet.yaml --node-ip={ADDRESS}"
                ),
            ),
            launch("kube-scheduler", controller),
            launch(
                "kube-controller-manager",
                &format!(
                    "{controller} --root-ca-file=ca.crt --kube-api-qps=500 --kube-api-burst=500 --flex-volume-plugin-dir=volume-plugins"
                ),
            ),
            launch("kube-proxy", "--config=config/kube-proxy.yaml"),
        ]);
        components.run_first_pod(server);
        components
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        self.0.iter_mut().for_each(Process::assert_running);
    }

    fn run_first_pod(&mut self, server: &ApiServer) {
        let kube = server.kube("default");
        let connect = "until nc -w 1 10.96.0.1 443 </dev/null; do sleep 0.2; done";
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "first"},
            "spec": {
                "restartPolicy": "Never",
                "containers": [{"name": "main", "image": BUSYBOX, "command": ["sh", "-c", connect]}],
            },
        });
        eventually("the node to run a pod", || {
            self.assert_running();
            // It is refused until the namespace has its ServiceAccount.
            kube.try_apply(&pod).map_err(|refusal| refusal.message)?;
            let pod = kube.get("Pod", "first");
            if pod["status"]["phase"] == "Succeeded" {
                return Ok(());
            }
            let (pod, warnings) = (describe(&pod), pods::warnings(&kube));
            Err(format!("{pod}{warnings}\n{}", self.log_tails()))
        });
        kube.delete("Pod", "first");
        kube.wait_gone("Pod", "first");
    }

    fn log_tails(&self) -> String {
        let tail = |process: &Process| {
            let log = process.log();
            let lines: Vec<_> = log.lines().collect();
            lines[lines.len().saturating_sub(10)..].join("\n")
        };
        let tails: Vec<_> = self.0.iter().map(tail).collect();
        tails.join("\n----\n")
    }
}

fn launch(name: &str, arguments: &str) -> Process {
    let folder = Path::new(FOLDER);
    Process::start(
        go_program(name, folder)
            .args(arguments.split(' '))
            .env("PATH", format!("{FOLDER}/tools:/usr/bin:/bin"))
            .env("LD_LIBRARY_PATH", folder.join("tools/lib"))
            .env("TMPDIR", std::env::temp_dir()),
        &(folder.join(name.trim_start_matches("node-tools/"))).with_extension("log"),
    )
}
