//! A management cluster with real Cluster API, from the folder that `CAPI_DIR` names.
//!
//! The core manager always reconciles. [`ProviderMode`] says what the other three do.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::json;
use tempfile::TempDir;

use super::api_server::{ApiServer, User};
use super::https::TlsEndpoint;
use super::installation::Installation;
use super::kube::{documents, items, text};
use super::management::{ClusterApi, Management, crds_in};
use super::path_from;
use super::process::{Process, scratch, tail};
use super::wait::eventually_after;

/// Each manager's program, the folder of its `config`, and its name as a provider.
const MANAGERS: [(&str, &str, &str); 4] = [
    ("manager", "", "cluster-api"),
    (
        "kubeadm-bootstrap-manager",
        "bootstrap/kubeadm",
        "bootstrap-kubeadm",
    ),
    (
        "kubeadm-control-plane-manager",
        "controlplane/kubeadm",
        "control-plane-kubeadm",
    ),
    (
        "capd-manager",
        "test/infrastructure/docker",
        "infrastructure-docker",
    ),
];

/// The folder, for a test that is marked `#[ignore = "needs CAPI_DIR"]`. Without it the test fails.
pub fn capi_dir() -> PathBuf {
    path_from("CAPI_DIR").expect("this test needs CAPI_DIR")
}

/// The start of a script that runs `clusterctl`, which then asks no other host.
pub fn with_clusterctl() -> String {
    let programs = capi_dir().join("bin");
    format!(
        "export PATH='{}':$PATH CLUSTERCTL_DISABLE_VERSIONCHECK=true GOPROXY=off\n",
        programs.display()
    )
}

/// What the kubeadm and Docker managers do.
#[derive(Clone, Copy)]
pub enum ProviderMode {
    /// They serve their webhooks, and [`Providers`](super::providers::Providers) does the rest.
    WebhooksOnly,
    /// They create and replace Machines, as [`machines`](super::machines) needs.
    Reconcile,
}

pub struct RealCapi {
    /// With our chart installed.
    pub installation: Installation,
    managers: Vec<Arc<Manager>>,
}

struct Manager {
    process: Mutex<Process>,
    command: Mutex<Command>,
    endpoint: TlsEndpoint,
    folder: TempDir,
}

impl RealCapi {
    /// The one in which each test keeps to a namespace.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<&RealCapi> = LazyLock::new(RealCapi::start);
        &SHARED
    }

    /// Another one, to move to.
    pub fn second() -> &'static Self {
        static SECOND: LazyLock<&RealCapi> = LazyLock::new(RealCapi::start);
        &SECOND
    }

    pub fn start() -> &'static Self {
        Self::start_with(ProviderMode::WebhooksOnly)
    }

    /// It lasts as long as the process, since the others may need its Docker manager.
    pub fn start_with(mode: ProviderMode) -> &'static Self {
        // That one listens at a fixed port, so all share the first. Its webhooks keep no state.
        static DOCKER: OnceLock<Arc<Manager>> = OnceLock::new();
        let server = ApiServer::with_rbac();
        let start = |(program, folder, provider): (&str, &str, &str)| {
            let endpoint = TlsEndpoint::new();
            install(&server, folder, provider, &endpoint);
            Arc::new(Manager::start(&server, program, endpoint, mode))
        };
        let [core, bootstrap, control_plane, docker] = MANAGERS;
        let mut managers = Vec::from([core, bootstrap, control_plane].map(start));
        let mut is_own = false;
        let shared = DOCKER.get_or_init(|| {
            is_own = true;
            start(docker)
        });
        assert!(
            is_own || matches!(mode, ProviderMode::WebhooksOnly),
            "another test has the Docker manager: run this test with `make test-capi`"
        );
        install(&server, docker.1, docker.2, &shared.endpoint);
        managers.push(shared.clone());
        for manager in &managers {
            manager.await_webhooks();
        }
        let management = Arc::new(Management {
            server,
            cluster_api: ClusterApi::V1beta2,
        });
        let installation = Installation { management };
        installation.install_chart();
        Box::leak(Box::new(Self {
            installation,
            managers,
        }))
    }

    pub fn core(&self) -> MutexGuard<'_, Process> {
        self.managers[0].process.lock()
    }

    /// The last lines of each manager's log that have this text.
    pub fn logs_about(&self, subject: &str) -> String {
        let tails = self.managers.iter().zip(MANAGERS).map(|(manager, names)| {
            let log = manager.process.lock().log();
            // The Docker manager asks for each machine template's capacity, and there is no Docker.
            let is_wanted = |line: &&str| line.contains(subject) && !line.contains("docker API");
            let lines: Vec<_> = log.lines().filter(is_wanted).collect();
            format!("---- {} ----\n{}\n", names.0, tail(&lines.join("\n"), 5))
        });
        tails.collect::<Vec<_>>().concat()
    }

    pub fn restart_core(&self) {
        let (core, mut process) = (&self.managers[0], self.core());
        process.kill();
        *process = Process::start(&mut core.command.lock(), &core.folder.path().join("log"));
        drop(process);
        core.await_webhooks();
    }
}

/// Applies a provider's CRDs and webhooks, with what its build and `clusterctl init` would add.
fn install(server: &ApiServer, folder: &str, provider: &str, endpoint: &TlsEndpoint) {
    let (config, kube) = (
        capi_dir().join(folder).join("config"),
        server.kube("default"),
    );
    let mut crds = crds_in(&config.join("crd/bases"));
    for crd in &mut crds {
        crd["metadata"]["labels"] = json!({
            "clusterctl.cluster.x-k8s.io": "",
            "cluster.x-k8s.io/provider": provider,
            "cluster.x-k8s.io/v1beta1": "v1beta1",
            "cluster.x-k8s.io/v1beta2": "v1beta2",
        });
        if items(&crd["spec"]["versions"]).len() > 1 {
            let client = endpoint.client_config("/convert");
            let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
            crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
        }
    }
    kube.install(&crds);
    let manifests = fs::read_to_string(config.join("webhook/manifests.yaml")).expect("webhooks");
    for mut configuration in documents(&manifests) {
        configuration["metadata"]["name"] = provider.into();
        for webhook in configuration["webhooks"].as_array_mut().expect("a list") {
            let path = text(&webhook["clientConfig"]["service"]["path"]);
            webhook["clientConfig"] = endpoint.client_config(path);
        }
        kube.apply(&configuration);
    }
}

impl Manager {
    fn start(server: &ApiServer, program: &str, endpoint: TlsEndpoint, mode: ProviderMode) -> Self {
        let folder = scratch(program);
        let kubeconfig = server.write_kubeconfig(User::Admin, folder.path().join("kubeconfig"));
        let mut command = Command::new(capi_dir().join("bin").join(program));
        command
            .env_clear()
            .env("KUBECONFIG", kubeconfig)
            .env("POD_IP", "127.0.0.1")
            .env(
                "DOCKER_HOST",
                format!("unix://{}/none", folder.path().display()),
            )
            .arg(format!("--webhook-port={}", endpoint.port))
            .arg(format!("--webhook-cert-dir={}", endpoint.folder()))
            .args(["--health-addr=0", "--diagnostics-address=0"]);
        command.args::<&[&str], _>(match (program, mode) {
            ("manager", _) => &["--feature-gates=ClusterTopology=true,RuntimeSDK=true"],
            (_, ProviderMode::WebhooksOnly) => {
                &["--feature-gates=ClusterTopology=true", "--namespace=unused"]
            }
            (_, ProviderMode::Reconcile) => &["--feature-gates=ClusterTopology=true"],
        });
        Self {
            process: Mutex::new(Process::start(&mut command, &folder.path().join("log"))),
            command: Mutex::new(command),
            endpoint,
            folder,
        }
    }

    fn await_webhooks(&self) {
        eventually_after(Duration::from_mins(1), "a manager's webhooks", || {
            self.process.lock().assert_running();
            match self.endpoint.post("/none", &json!({})) {
                Err(error) if error.status().is_none() => Err(self.process.lock().log()),
                _ => Ok(()),
            }
        });
    }
}
