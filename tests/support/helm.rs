//! Real Helm, installing on a real API server.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

pub use clusterstack::helm::Helm as Major;

use super::api_server::{ApiServer, User};
use super::jobs::end_hooks;
use super::kube::Kube;
use super::management::ClusterApi;
use super::process::{Process, scratch};
use super::program;
use super::stack::{Files, write_folder};
use super::wait::eventually_after;

/// Where Helm does what the operator does elsewhere. Each test keeps to names of its own.
pub fn shared_helm_server() -> &'static ApiServer {
    static SERVER: LazyLock<ApiServer> = LazyLock::new(|| {
        let server = ApiServer::start();
        (server.kube("default")).install(&ClusterApi::V1beta2.stand_in_crds());
        server
    });
    &SERVER
}

pub const BOTH: [Major; 2] = [Major::V3, Major::V4];

/// The real program of that version.
pub fn helm_program(major: Major) -> PathBuf {
    program(match major {
        Major::V3 => "helm",
        Major::V4 => "helm4",
    })
}

/// One Helm release.
pub struct Helm<'a> {
    server: &'a ApiServer,
    name: String,
    pub major: Major,
    /// Works in the release's namespace.
    pub kube: Kube,
}

impl<'a> Helm<'a> {
    pub fn new(server: &'a ApiServer, name: &str, namespace: &str) -> Self {
        Self {
            server,
            name: name.to_owned(),
            major: Major::V3,
            kube: server.kube("default").create_namespace(namespace),
        }
    }

    /// `helm upgrade --install`, during which every hook succeeds. The error is what Helm printed.
    pub fn deploy(&self, chart: &Files, values: &str) -> Result<(), String> {
        let folder = scratch("helm");
        let home = folder.path();
        write_folder(&home.join("chart"), chart);
        write_folder(home, &Files::from([("values.yaml".into(), values.into())]));
        self.run(
            home,
            &[
                "upgrade",
                "--install",
                &self.name,
                "./chart",
                "--values=values.yaml",
            ],
        )
        .map(drop)
    }

    /// `helm upgrade --set`, which keeps whole numbers as integers.
    pub fn set(&self, chart: &Files, assignments: &str) -> Result<(), String> {
        let folder = scratch("helm");
        write_folder(&folder.path().join("chart"), chart);
        let arguments = ["upgrade", &self.name, "./chart", "--set", assignments];
        self.run(folder.path(), &arguments).map(drop)
    }

    /// `helm rollback` to the revision before the last, in the same way.
    pub fn roll_back(&self) -> Result<(), String> {
        self.command(&["rollback", &self.name]).map(drop)
    }

    /// Any other command, and what it has printed.
    pub fn command(&self, arguments: &[&str]) -> Result<String, String> {
        self.run(scratch("helm").path(), arguments)
    }

    fn run(&self, home: &Path, arguments: &[&str]) -> Result<String, String> {
        let kubeconfig = (self.server).write_kubeconfig(User::Admin, home.join("kubeconfig"));
        let mut helm = Process::start(
            Command::new(helm_program(self.major))
                .args(arguments)
                .args(["--qps=1000", "--burst-limit=1000"])
                .args(["--namespace", self.kube.namespace()])
                .env_clear()
                .env("HOME", home)
                .env("TZ", "UTC")
                .env("GOGC", "400")
                .env("KUBECONFIG", kubeconfig)
                .current_dir(home),
            &home.join("helm.log"),
        );
        let status = eventually_after(Duration::from_mins(3), "Helm to end", || {
            end_hooks(&self.kube);
            helm.exit_status().ok_or_else(|| helm.log())
        });
        match status.code() {
            Some(0) => Ok(helm.log()),
            Some(1) => Err(helm.log()),
            // A crash is no refusal.
            _ => panic!("helm: {status}: {}", helm.log()),
        }
    }
}
