//! The setting of an end-to-end test: a namespace, a GitHub and an operator of its own.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::api_server::{Request, User};
use super::cluster::Cluster;
use super::github::{ChartRepository, GitHub, Release, Repository};
use super::https::TlsEndpoint;
use super::kube::{Kube, describe};
use super::management::{ClusterApi, Management};
use super::operator::Operator;
use super::process::{scratch, tail};
use super::relay::Relay;
use super::stack::{Files, Stack, tarball, write_folder};
use super::status::{false_condition_message, is_ready};
use super::wait::eventually;

pub const STACK: &str = "ClusterStack";
pub const RELEASE: &str = "ClusterStackRelease";
pub const ADDON: &str = "ClusterAddon";
pub const ROLLOUT: &str = "ClusterStackRollout";

/// Put this in every token and Secret value. No log, event, status or metric may then show it.
pub const SECRET: &str = "hush-hush";

/// When a test passes, dropping this checks what must hold after every test: a living operator,
/// statuses that obey the rules, and no secret on show. When it fails, the operator's log is printed.
pub struct Site {
    pub operator: Operator,
    pub kube: Kube,
    pub github: GitHub,
    /// The public repository `acme/stacks`.
    pub repository: Repository,
    /// The mirror of every chart repository. It serves [`charts_dir`](Self::charts_dir).
    pub charts: ChartRepository,
    pub management: Arc<Management>,
    charts_dir: TempDir,
}

impl Site {
    /// A running operator on the shared v1beta2 cluster.
    pub fn start() -> Self {
        Self::start_with(|_| {})
    }

    /// The same, with something changed before the operator starts.
    pub fn start_with(adjust: impl FnOnce(&mut Self)) -> Self {
        let mut site = Self::prepare(Management::shared(ClusterApi::V1beta2));
        adjust(&mut site);
        site.operator.start();
        site
    }

    pub fn start_on(management: Arc<Management>) -> Self {
        let mut site = Self::prepare(management);
        site.operator.start();
        site
    }

    /// Everything but the operator's start.
    pub fn prepare(management: Arc<Management>) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let namespace = format!("site-{:04}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self::prepare_in(management, &namespace)
    }

    pub fn prepare_in(management: Arc<Management>, namespace: &str) -> Self {
        // Whoever reaches the API server must reach the sources too.
        let address = management.server.address().ip();
        let github = GitHub::start_at(address);
        let charts_dir = scratch("charts");
        let charts = ChartRepository::serve_at(address, charts_dir.path());
        let mut operator = Operator::new(&management.server, &github.api_url(), charts.url());
        operator.flag("--namespace", namespace);
        // `reconcile` needs the debug log. Benchmarks and the demo keep the level that users have.
        if env!("CARGO_CRATE_NAME") == "suite" {
            operator.flag("--log-level", "debug");
        }
        Self {
            operator,
            kube: (management.server.kube("default")).create_namespace(namespace),
            repository: github.public("acme/stacks"),
            github,
            charts,
            management,
            charts_dir,
        }
    }

    /// Has the operator reach the management cluster through the relay, from its next start.
    pub fn route_through(&self, relay: &Relay) {
        let direct = self.management.server.kubeconfig(User::Operator);
        self.operator.use_kubeconfig(&relay.before(&direct));
    }

    /// Has the operator serve the Runtime SDK hooks, from its next start.
    pub fn serve_hooks(&mut self, endpoint: &TlsEndpoint) {
        self.operator
            .flag("--hook-port", &endpoint.port.to_string())
            .flag("--hook-cert-dir", &endpoint.folder());
    }

    /// The namespace's name, which no other test has. It suits objects on shared servers too.
    pub fn name(&self) -> &str {
        self.kube.namespace()
    }

    pub fn charts_dir(&self) -> &Path {
        self.charts_dir.path()
    }

    /// Offers the operator a chart with these objects, and returns its entry for `extraCharts`.
    pub fn offer_extra_chart(&self, name: &str, objects: &str) -> Value {
        let chart = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0");
        let chart = Files::from([
            (format!("{name}/Chart.yaml"), chart.into()),
            (format!("{name}/templates/all.yaml"), objects.into()),
        ]);
        let index = format!("entries: {{{name}: [{{version: 1.0.0, urls: [{name}.tgz]}}]}}");
        let repository = Files::from([
            ("index.yaml".into(), index.into()),
            (format!("{name}.tgz"), tarball(&chart)),
        ]);
        write_folder(self.charts_dir(), &repository);
        json!({"name": name, "repository": "https://charts.example.org", "version": "1.0.0"})
    }

    pub fn publish(&self, stack: &Stack) -> Release {
        self.repository.publish(&stack.tag(), stack.pack())
    }

    /// Creates a ClusterStack that asks `acme/stacks` for just this release.
    pub fn subscribe(&self, stack: &Stack) {
        self.kube.apply(&cluster_stack(stack));
    }

    /// Publishes a release, asks for it, and waits until it is ready.
    #[track_caller]
    pub fn install(&self, stack: &Stack) -> Value {
        self.publish(stack);
        self.subscribe(stack);
        self.wait_ready(RELEASE, &stack.tag())
    }

    /// A Cluster of the release's class, named as the namespace and not created yet.
    pub fn cluster(&self, stack: &Stack) -> Cluster {
        let cluster_api = self.management.cluster_api;
        Cluster::new(&self.kube, cluster_api, self.name(), &stack.class_name())
    }

    pub fn write_token(&self, secret: &str, token: &str) {
        self.kube.apply(&json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": secret},
            "stringData": {"token": token},
        }));
    }

    #[track_caller]
    pub fn wait_ready(&self, kind: &str, name: &str) -> Value {
        self.kube.wait_until(kind, name, is_ready)
    }

    /// Waits until `Ready` is false, with a message that has all of `words`.
    #[track_caller]
    pub fn wait_not_ready(&self, kind: &str, name: &str, words: &[&str]) -> Value {
        self.wait_false(kind, name, "Ready", words)
    }

    /// Waits until a condition is false, with a message that has all of `words`.
    #[track_caller]
    pub fn wait_false(&self, kind: &str, name: &str, condition: &str, words: &[&str]) -> Value {
        println!("waiting for {kind} {name}: {condition} false, with {words:?}");
        self.kube.wait_until(kind, name, |object| {
            false_condition_message(object, condition)
                .is_some_and(|message| words.iter().all(|word| message.contains(word)))
        })
    }

    /// Asks the operator to look at an object, and at its source, now.
    pub fn request_reconcile(&self, kind: &str, name: &str) {
        let now = jiff::Timestamp::now().to_string();
        let annotation = "reconcile.clusterstack.x-k8s.io/requested-at";
        self.kube.annotate(kind, name, annotation, &now);
    }

    /// Waits for a whole reconcile of the object that begins after this call, and returns the object.
    #[track_caller]
    pub fn reconcile(&self, kind: &str, name: &str) -> Value {
        let ended = || self.operator.reconciles_of(kind, self.name(), name);
        // The first one to end may have begun earlier.
        for _ in 0..2 {
            let before = ended();
            self.request_reconcile(kind, name);
            self.kube.wait_until(kind, name, |_| ended() > before);
        }
        self.kube.get(kind, name)
    }

    /// Waits until no reconcile of the object has ended for a second, so that the next one needs a cause.
    pub fn await_rest(&self, kind: &str, name: &str) {
        let ended = || self.operator.reconciles_of(kind, self.name(), name);
        eventually(&format!("{kind} {name} to rest"), || {
            let before = ended();
            thread::sleep(Duration::from_secs(1));
            (ended() == before)
                .then_some(())
                .ok_or(format!("{before} reconciles"))
        });
    }

    /// The operator's requests to the management cluster that concern this namespace.
    pub fn requests(&self) -> Vec<Request> {
        let mut requests = self.management.server.requests();
        requests.retain(|request| request.uri.contains(self.name()));
        requests
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let log = self.operator.log();
        if thread::panicking() {
            let end = tail(&log, 60);
            if !end.is_empty() {
                eprintln!("---- the end of the operator's log ----\n{end}");
            }
            return;
        }
        self.operator.assert_sound();
        let metrics = self.operator.scrape().unwrap_or_default();
        let objects = [STACK, RELEASE, ADDON, "Event"].map(|kind| self.kube.list(kind));
        for shown in objects.iter().flatten().map(describe).chain([log, metrics]) {
            assert_no_secret(&shown);
        }
    }
}

pub(super) fn assert_no_secret(shown: &str) {
    for secret in [SECRET, &User::Operator.token(), "PRIVATE KEY"] {
        assert!(!shown.contains(secret), "{secret} shows in:\n{shown}");
    }
}

/// A ClusterStack, named as the stack, that asks `acme/stacks` for just this release.
pub fn cluster_stack(stack: &Stack) -> Value {
    json!({
        "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
        "kind": STACK,
        "metadata": {"name": stack.name},
        "spec": {
            "provider": stack.provider,
            "name": stack.name,
            "kubernetesVersion": stack.kubernetes,
            "channel": if stack.version.contains('-') { "custom" } else { "stable" },
            "versions": [stack.version],
            "autoSubscribe": false,
            "source": {"github": {"owner": "acme", "repository": "stacks"}},
        },
    })
}
