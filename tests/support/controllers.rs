//! Some of Kubernetes' own controllers, for a test that needs more than an API server.

use tempfile::TempDir;

use super::api_server::{ApiServer, User, go_program};
use super::process::{Process, scratch};

/// They run until this is dropped.
pub struct Controllers {
    _process: Process,
    _folder: TempDir,
}

impl Controllers {
    /// `names` is the list that `kube-controller-manager --controllers` takes.
    pub fn start(server: &ApiServer, names: &str) -> Self {
        let folder = scratch("controllers");
        server.write_kubeconfig(User::Admin, folder.path().join("kubeconfig"));
        let process = Process::start(
            go_program("kube-controller-manager", folder.path()).args([
                "--kubeconfig=kubeconfig",
                &format!("--controllers={names}"),
                "--leader-elect=false",
                "--secure-port=0",
            ]),
            &folder.path().join("log"),
        );
        Self {
            _process: process,
            _folder: folder,
        }
    }
}
