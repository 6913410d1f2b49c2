//! A management cluster with RBAC and garbage collection, in which real Helm installs our chart.

use std::process::Command;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::api_server::{ApiServer, User};
use super::https::TlsEndpoint;
use super::kube::documents;
use super::management::{ClusterApi, Management};
use super::site::Site;
use super::wait::eventually;
use super::{package_dir, program};

pub const HOME: &str = "clusterstack-system";

pub struct Installation {
    pub management: Arc<Management>,
}

impl Installation {
    /// With Cluster API's kinds and those of the provider `demo`, but nothing of ours.
    pub fn empty() -> Self {
        Self::on(ApiServer::with_rbac())
    }

    /// The same on a given server.
    pub fn on(server: ApiServer) -> Self {
        let cluster_api = ClusterApi::V1beta2;
        let kube = server.kube("default");
        kube.install(&cluster_api.stand_in_crds());
        kube.apply(&json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": "demo", "labels": {"clusterstack.x-k8s.io/aggregate-to-operator": "true"}},
            "rules": [{
                "apiGroups": ["controlplane.cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io"],
                "resources": ["democlustertemplates", "democontrolplanetemplates"],
                "verbs": ["get", "create", "patch", "delete"],
            }],
        }));
        Self {
            management: Arc::new(Management {
                server,
                cluster_api,
            }),
        }
    }

    /// The one in which each test keeps to a namespace.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Installation> = LazyLock::new(|| {
            let installation = Installation::empty();
            installation.install_chart();
            installation
        });
        &SHARED
    }

    pub fn install_chart(&self) {
        self.shell(&format!(
            "helm install clusterstack deploy/chart --namespace {HOME} --create-namespace --set rollouts.enabled=true"
        ));
        self.start_controllers();
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        shell(&self.management.server, script)
    }

    /// Starts `kube-controller-manager`, and waits until it has filled the aggregated role.
    pub fn start_controllers(&self) {
        let server = &self.management.server;
        server.collect_garbage();
        eventually("the aggregated role", || {
            let role = server.kube("default").get("ClusterRole", "clusterstack");
            role["rules"][1]
                .as_object()
                .map(drop)
                .ok_or(role.to_string())
        });
    }

    /// What a pod of the chart's ServiceAccount would have.
    pub fn kubeconfig(&self) -> Value {
        let token = self.shell(&format!(
            "kubectl create token clusterstack --namespace {HOME}"
        ));
        let mut kubeconfig = self.management.server.kubeconfig(User::Operator);
        kubeconfig["users"][0]["user"]["token"] = token.trim().into();
        kubeconfig["contexts"][0]["context"]["namespace"] = HOME.into();
        kubeconfig
    }

    /// Applies the chart's webhook or ExtensionConfig for one site, with the address of its operator.
    #[track_caller]
    pub fn register(&self, site: &Site, kind: &str, endpoint: &TlsEndpoint, values: &str) {
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": site.name()}});
        let rendered = self.shell(&format!(
            "helm template x deploy/chart --api-versions runtime.cluster.x-k8s.io/v1beta2 --set name={} {values} \\
             --set-json 'admission.namespaceSelector={selector}' --set-json 'runtimeHooks.namespaceSelector={selector}'",
            site.name()
        ));
        let mut objects = documents(&rendered).into_iter();
        let mut object = objects
            .find(|it| it["kind"] == kind)
            .expect("such an object");
        let (holder, path) = match kind {
            "ExtensionConfig" => (&mut object["spec"], ""),
            _ => (&mut object["webhooks"][0], "/validate"),
        };
        holder["clientConfig"] = endpoint.client_config(path);
        site.kube.apply(&object);
    }

    /// A site whose operator has that ServiceAccount, and is not started yet.
    pub fn site(&self) -> Site {
        let site = Site::prepare(self.management.clone());
        site.operator.use_kubeconfig(&self.kubeconfig());
        site
    }
}

/// Runs commands as the server's administrator, in a scratch folder that shows our `deploy` and `testdata`.
#[track_caller]
pub fn shell(server: &ApiServer, script: &str) -> String {
    let folder = super::process::scratch("shell");
    for name in ["deploy", "testdata"] {
        std::os::unix::fs::symlink(package_dir().join(name), folder.path().join(name))
            .expect("a link");
    }
    let tools = program("helm").with_file_name("");
    let output = Command::new("bash")
        .args(["-euo", "pipefail", "-c", script])
        .env_clear()
        .env("PATH", format!("{}:/usr/bin:/bin", tools.display()))
        .env("HOME", folder.path())
        .env("TMPDIR", folder.path())
        .env(
            "KUBECONFIG",
            server.write_kubeconfig(User::Admin, folder.path().join("kubeconfig")),
        )
        .current_dir(folder.path())
        .output()
        .expect("run bash");
    assert!(
        output.status.success(),
        "{script}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}
