//! What happens to a cluster's addons after the first install.

mod authorities;
mod certificates;
mod commands;
mod deletion;
mod drift;
mod faults;
mod generated;
mod helm_hooks;
mod real_path;
mod revisions;
mod runtime_hooks;
mod upgrades;
mod values;
mod waits;

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::api_server::{ApiServer, User};
use crate::support::cluster::Cluster;
use crate::support::helm::Major;
pub use crate::support::jobs::end_job;
use crate::support::kube::{Kube, items, text};
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::site::{ADDON, RELEASE, STACK, Site, cluster_stack};
use crate::support::stack::Stack;
use crate::support::status::is_ready;

/// One Cluster and its releases. Their objects go to a namespace that no other test has.
pub struct Life {
    pub site: Site,
    pub cluster: Cluster,
    /// That namespace, in the workload cluster.
    pub kube: Kube,
    /// The Helm that the releases from now on name.
    pub helm: Option<Major>,
    versions: Vec<String>,
}

impl Life {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(adjust: impl FnOnce(&mut Site)) -> Self {
        Self::on(shared_workload(), Site::start_with(adjust))
    }

    pub fn on(workload: &ApiServer, site: Site) -> Self {
        Self {
            cluster: site.cluster(&Stack::multi_stage()),
            kube: workload.kube("default").create_namespace(site.name()),
            site,
            helm: None,
            versions: Vec::new(),
        }
    }

    /// Publishes a release, and waits for its class. `stages` is the YAML under `addonStages`, and
    /// none makes the one chart a single-chart release. In both, `HOME` is the test's namespace.
    #[track_caller]
    pub fn release(
        &mut self,
        version: &str,
        stages: Option<&str>,
        charts: &[(&str, &[&str])],
    ) -> Stack {
        let at_home = |text: &str| text.replace("HOME", self.site.name());
        let mut stack = Stack::multi_stage()
            .version(version)
            .without("cluster-addon/")
            .without("clusteraddon.yaml");
        if let Some(helm) = self.helm {
            stack = stack.replace(
                "metadata.yaml",
                "versions:",
                &format!("helm: {helm}\nversions:"),
            );
        }
        if let Some(stages) = stages {
            stack = stack.with(
                "clusteraddon.yaml",
                at_home(&format!("addonStages: {{{stages}}}")),
            );
        }
        for (chart, objects) in charts {
            let (folder, values) = match stages {
                Some(_) => (
                    format!("cluster-addon/{chart}"),
                    format!("cluster-addon/{chart}/overwrite.yaml"),
                ),
                None => ("cluster-addon".into(), "cluster-addon-values.yaml".into()),
            };
            stack = stack
                .with(&format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: {chart}\nversion: v1"))
                .with(&format!("{folder}/templates/all.yaml"), at_home(&objects.join("\n---\n")))
                .with(&values, "pods: {{ first .Cluster.spec.clusterNetwork.pods.cidrBlocks }}\nregion: {{ .InfraCluster.spec.region }}");
        }
        self.offer(&stack);
        stack
    }

    /// Publishes a release beside the earlier ones, and waits for its class.
    #[track_caller]
    pub fn offer(&mut self, stack: &Stack) {
        self.site.publish(stack);
        self.versions.push(stack.version.clone());
        let mut subscription = cluster_stack(stack);
        subscription["spec"]["versions"] = json!(self.versions);
        self.site.kube.apply(&subscription);
        self.site.wait_ready(RELEASE, &stack.tag());
        // The ClusterStack's status follows a moment later, and would count as a write at rest.
        let is_listed = |it: &Value| it["name"] == stack.version && it["ready"] == true;
        let name = text(&subscription["metadata"]["name"]);
        self.site.kube.wait_until(STACK, name, |it| {
            items(&it["status"]["summary"]).iter().any(is_listed)
        });
    }

    /// A release whose charts are applied in their order, at the first install and before an upgrade.
    #[track_caller]
    pub fn plain(&mut self, version: &str, charts: &[(&str, &[&str])]) -> Stack {
        let steps: Vec<_> = charts
            .iter()
            .map(|(name, _)| json!({"name": name, "action": "apply"}))
            .collect();
        let stages = format!(
            "AfterControlPlaneInitialized: {0}, BeforeClusterUpgrade: {0}",
            json!(steps)
        );
        self.release(version, Some(&stages), charts)
    }

    pub fn begin(&mut self, stack: &Stack) {
        self.begin_on(shared_workload(), stack);
    }

    pub fn begin_on(&mut self, workload: &ApiServer, stack: &Stack) {
        self.cluster.class = stack.class_name();
        self.cluster.provision(workload);
    }

    #[track_caller]
    pub fn install(&mut self, stack: &Stack) -> Value {
        self.begin(stack);
        self.settled()
    }

    /// Has the operator reach the shared workload cluster through the relay from now on.
    pub fn route_through(&self, relay: &Relay) {
        let direct = shared_workload().kubeconfig(User::Operator);
        self.cluster.write_kubeconfig(&relay.before(&direct));
        self.reconcile();
    }

    pub fn move_to(&mut self, stack: &Stack) {
        self.cluster.class = stack.class_name();
        self.site.kube.apply(&self.cluster.object());
    }

    #[track_caller]
    pub fn upgrade(&mut self, stack: &Stack) -> Value {
        self.move_to(stack);
        self.settled()
    }

    /// Waits until the addons of the Cluster's class are ready.
    #[track_caller]
    pub fn settled(&self) -> Value {
        settled(&self.site, &self.cluster)
    }

    #[track_caller]
    pub fn not_ready(&self, words: &[&str]) -> Value {
        self.is_false("Ready", words)
    }

    #[track_caller]
    pub fn is_false(&self, condition: &str, words: &[&str]) -> Value {
        self.site
            .wait_false(ADDON, &self.cluster.addon(), condition, words)
    }

    #[track_caller]
    pub fn wait_until(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.site
            .kube
            .wait_until(ADDON, &self.cluster.addon(), wanted)
    }

    /// Merges into the ClusterAddon's spec.
    #[track_caller]
    pub fn set(&self, spec: &Value) {
        self.site
            .kube
            .patch(ADDON, &self.cluster.addon(), &json!({"spec": spec}));
    }

    pub fn reconcile(&self) {
        self.site.reconcile(ADDON, &self.cluster.addon());
    }

    #[track_caller]
    pub fn uid(&self, kind: &str, name: &str) -> Value {
        self.kube.get(kind, name)["metadata"]["uid"].clone()
    }

    #[track_caller]
    pub fn wait_value(&self, config_map: &str, value: &str) {
        self.kube.wait_until("ConfigMap", config_map, |found| {
            found["data"]["value"] == value
        });
    }

    #[track_caller]
    pub fn wait_event(&self, severity: &str, words: &[&str]) {
        super::wait_event(&self.site, ADDON, &self.cluster.addon(), severity, words);
    }

    /// The writes that the operator has sent about this test, to either cluster. Events do not count.
    pub fn writes(&self) -> Vec<String> {
        let mut requests = [self.site.requests(), shared_workload().requests()];
        requests[1].retain(|request| request.uri.contains(self.site.name()));
        let writes = requests
            .iter()
            .flatten()
            .filter(|it| it.is_write() && !it.uri.contains("/events"));
        let mut writes: Vec<_> = writes.map(|it| format!("{} {}", it.verb, it.uri)).collect();
        writes.sort();
        writes
    }
}

#[track_caller]
pub fn settled(site: &Site, cluster: &Cluster) -> Value {
    site.kube.wait_until(ADDON, &cluster.addon(), |addon| {
        is_ready(addon) && addon["spec"]["clusterStack"] == cluster.class
    })
}

/// Rewrites the JSON in a cluster's state Secret.
pub fn edit_state(site: &Site, cluster: &Cluster, change: impl FnOnce(&mut Value)) {
    let name = format!("{}-state", cluster.addon());
    let stored = BASE64_STANDARD
        .decode(text(
            &site.kube.get("Secret", &name)["data"]["state.json.gz"],
        ))
        .unwrap();
    let mut json = String::new();
    GzDecoder::new(&stored[..])
        .read_to_string(&mut json)
        .unwrap();
    let mut state = serde_json::from_str(&json).unwrap();
    change(&mut state);
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(state.to_string().as_bytes()).unwrap();
    let data = json!({"state.json.gz": BASE64_STANDARD.encode(packed.finish().unwrap())});
    site.kube.patch("Secret", &name, &json!({"data": data}));
}

/// `status.stages`, as `name phase` for each step.
pub fn phases(addon: &Value) -> Vec<String> {
    let steps = items(&addon["status"]["stages"]).iter();
    steps
        .map(|step| format!("{} {}", text(&step["name"]), text(&step["phase"])))
        .collect()
}

/// An object of the core API in the test's namespace. `rest` is YAML that may begin inside `metadata`.
pub fn core(kind: &str, name: &str, rest: &str) -> String {
    format!("apiVersion: v1\nkind: {kind}\nmetadata:\n  name: {name}\n  namespace: HOME\n{rest}")
}

/// A ConfigMap whose key `value` has this text, which may be a template.
pub fn map(name: &str, value: &str) -> String {
    core("ConfigMap", name, &format!("data:\n  value: '{value}'"))
}

/// A workload whose pods have the label `app`.
pub fn workload(kind: &str, name: &str, app: &str, image: &str) -> String {
    let replicas = if kind == "Deployment" {
        "replicas: 2,"
    } else {
        ""
    };
    let pods = format!(
        "metadata: {{labels: {{app: {app}}} }}, spec: {{containers: [{{name: main, image: '{image}'}}]}}"
    );
    core(kind, name, &format!("spec: {{ {replicas} selector: {{matchLabels: {{app: {app}}} }}, template: {{ {pods} }} }}"))
        .replace("apiVersion: v1", "apiVersion: apps/v1")
}

/// `annotations` is the inside of a YAML map.
pub fn job(name: &str, image: &str, annotations: &str) -> String {
    let pod =
        format!("spec: {{restartPolicy: Never, containers: [{{name: main, image: '{image}'}}]}}");
    core(
        "Job",
        name,
        &format!("  annotations: {{ {annotations} }}\nspec: {{template: {{ {pod} }} }}"),
    )
    .replace("apiVersion: v1", "apiVersion: batch/v1")
}
