//! Two clusters in two waves. The objects of a case run in the first.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::operator::node::assert_reverted;
use crate::operator::rollouts::run_control_plane;
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, NAME, release, rollout, update_of, wave, with_chart};
use crate::support::kube::{Kube, describe, text};
use crate::support::node::{BUSYBOX, SharedNode, pods};
use crate::support::relay::Relay;
use crate::support::site::{ADDON, ROLLOUT, Site};
use crate::support::stack::Stack;
use crate::support::status::{false_condition_message, is_true};
use crate::support::wait::eventually_after;

/// More than any case takes, with the machine busy.
const LONGEST: Duration = Duration::from_mins(7);

const BOTH_CHARTS: &str = "[{name: cni, action: apply}, {name: second, action: apply}]";

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    Defaults,
    Short,
}

pub struct Canary {
    pub fleet: Fleet<'static>,
    pub dev: Cluster,
    pub prod: Cluster,
    /// Works in the first cluster's namespace.
    pub kube: Kube,
    /// The rollout's spec, for a case to add to.
    pub spec: Value,
    pub node: SharedNode,
    first: Stack,
    target: Stack,
}

/// Only the first cluster gets the objects, unless the value `everywhere` is set. The node has room for 110 pods.
fn template_of(objects: &[Value]) -> String {
    let documents: Vec<_> = objects
        .iter()
        .map(|it| it.to_string().replace("}}", "} }").replace("}}", "} }"))
        .collect();
    let documents = documents
        .join("\n---\n")
        .replace("HOME", "{{ .Values.home }}")
        .replace("MTU", "{{ .Values.mtu }}");
    format!(
        "{{{{ if or .Values.everywhere (hasSuffix \"dev\" .Values.home) }}}}\n{documents}\n{{{{ end }}}}"
    )
}

fn release_of(version: &str, objects: &[Value]) -> Stack {
    release(34, version).with(
        "cluster-addon/cni/templates/more.yaml",
        template_of(objects),
    )
}

impl Canary {
    /// Both clusters are healthy at a release with these objects.
    pub fn at(timing: Timing, objects: &[Value]) -> Self {
        let node = SharedNode::acquire();
        let management = &node.installation.management;
        let mut fleet = Fleet::on(Site::start_on(management.clone()), &management.server);
        let first = fleet.offer(release_of("v1", objects));
        let [dev, prod] = fleet.bring_up(["dev", "prod"], &first);
        let mut spec = json!({"waves": [wave("dev", json!({})), wave("prod", json!({}))]});
        if timing == Timing::Short {
            (spec["stableFor"], spec["gracePeriod"]) = ("25s".into(), "15s".into());
        }
        let canary = Self {
            kube: fleet.kube(&dev),
            target: first.clone(),
            fleet,
            dev,
            prod,
            spec,
            node,
            first,
        };
        canary.until(ADDON, &canary.dev.addon(), |it| is_true(it, "Healthy"));
        canary
    }

    /// For a release that only the deadline stops. It is longer than `stableFor`.
    pub fn with_deadline(mut self) -> Self {
        self.spec["progressDeadline"] = "150s".into();
        self
    }

    /// Has the operator reach the first cluster through a relay from now on.
    pub fn relayed(&self) -> Arc<Relay> {
        let relay = Arc::new(Relay::new());
        (self.dev).write_kubeconfig(&relay.before(&self.fleet.kubeconfig));
        self.fleet.site.reconcile(ADDON, &self.dev.addon());
        relay
    }

    /// Rolls a release with these objects out.
    pub fn release(&mut self, objects: &[Value]) -> &mut Self {
        self.release_as("v2", objects)
    }

    pub fn release_as(&mut self, version: &str, objects: &[Value]) -> &mut Self {
        self.target = self.fleet.offer(release_of(version, objects));
        self.apply_spec();
        self
    }

    /// The same with the next patch version of Kubernetes, which the test's control plane does not have yet.
    pub fn upgrade(&mut self, objects: &[Value]) -> &mut Self {
        self.run_control_plane("v1.34.1");
        let stack = release_of("v2", objects).replace("metadata.yaml", "v1.34.1", "v1.34.2");
        self.target = self.fleet.offer(stack);
        self.apply_spec();
        self
    }

    pub fn run_control_plane(&self, version: &str) {
        run_control_plane(&self.fleet, &self.dev, version);
    }

    /// Rolls a release out whose objects wait for the machines.
    pub fn release_late(&mut self, version: &str, objects: &[Value]) -> &mut Self {
        let upgrade = "AfterClusterUpgrade: [{name: second, action: apply}]";
        self.release_with_chart(release(34, version), objects, upgrade)
    }

    /// Rolls a release out that applies two charts with these objects, one after the other.
    pub fn release_in_order(&mut self, version: &str, [first, second]: [&[Value]; 2]) -> &mut Self {
        let upgrade = format!("BeforeClusterUpgrade: {BOTH_CHARTS}");
        self.release_with_chart(release_of(version, first), second, &upgrade)
    }

    fn release_with_chart(&mut self, stack: Stack, objects: &[Value], upgrade: &str) -> &mut Self {
        let stages =
            format!("addonStages: {{AfterControlPlaneInitialized: {BOTH_CHARTS}, {upgrade}}}");
        let stack = with_chart(stack, "second", &template_of(objects));
        self.target = self.fleet.offer(stack.with("clusteraddon.yaml", stages));
        self.apply_spec();
        self
    }

    pub fn apply_spec(&self) {
        (self.fleet.site.kube).apply(&rollout(NAME, &self.target, self.spec.clone()));
    }

    #[track_caller]
    pub fn until(&self, kind: &str, name: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually_after(LONGEST, &format!("{kind} {name}"), || {
            let object = self.fleet.site.kube.get(kind, name);
            if wanted(&object) {
                return Ok(object);
            }
            std::thread::sleep(Duration::from_secs(1));
            Err(self.describe(&object))
        })
    }

    fn describe(&self, object: &Value) -> String {
        describe(object) + &pods::table(&self.kube.list("Pod"))
    }

    #[track_caller]
    pub fn await_step(&self, step: &str) {
        self.until(ADDON, &self.dev.addon(), |_| {
            self.fleet.update(&self.dev)["step"] == step
        });
    }

    /// Waits until the first cluster's update to the latest release has failed.
    #[track_caller]
    pub fn await_failure(&self) {
        self.until(ADDON, &self.dev.addon(), |it| {
            let update = update_of(it);
            update["step"] == "Ended" && update.to_string().contains(&self.target.tag())
        });
    }

    #[track_caller]
    pub fn await_eviction(&self) {
        self.until(ADDON, &self.dev.addon(), |_| {
            !self.evicted(&self.dev).is_empty()
        });
    }

    /// Scales the app, and waits for its pods.
    pub fn scale(&self, replicas: usize) {
        let patch = json!({"spec": {"replicas": replicas}});
        self.kube.patch("Deployment", "app", &patch);
        pods::wait_running(&self.kube, replicas, BUSYBOX);
    }

    /// Waits until the first cluster's status says that its update lacks this proof.
    #[track_caller]
    pub fn await_lack(&self, words: &str) {
        self.until(ADDON, &self.dev.addon(), |it| {
            it["status"]["warnings"].to_string().contains(words)
        });
    }

    #[track_caller]
    fn await_end(&self) -> Value {
        self.until(ROLLOUT, NAME, |it| {
            is_true(it, "Ready") || is_true(it, "Stalled")
        })
    }

    /// The rollout stalls for this cause, and the second cluster is not touched.
    #[track_caller]
    pub fn assert_stalls(&self, words: &[&str]) {
        let rollout = self.await_end();
        let message = false_condition_message(&rollout, "Ready").unwrap_or_default();
        assert!(
            words.iter().all(|it| message.contains(it)),
            "{}",
            self.describe(&rollout)
        );
        assert!(self.fleet.update(&self.prod).is_null());
    }

    /// The same, before the Cluster is written. The first cluster is healthy again.
    #[track_caller]
    pub fn assert_stopped(&self, words: &[&str]) {
        self.assert_stalls(&[words, &["step Addons failed"]].concat());
        assert_eq!(self.fleet.class_of(&self.dev), self.first.class_name());
        self.await_step("Ended");
        assert_reverted(&self.fleet, &self.dev);
    }

    #[track_caller]
    pub fn assert_passes(&self) {
        let rollout = self.await_end();
        assert!(is_true(&rollout, "Ready"), "{}", self.describe(&rollout));
        assert_eq!(self.fleet.class_of(&self.prod), self.target.class_name());
    }

    /// The names of the pods that the operator has asked to evict from a cluster.
    pub fn evicted(&self, cluster: &Cluster) -> Vec<String> {
        let prefix = format!("/api/v1/namespaces/{}/pods/", cluster.name);
        let requests = self.fleet.site.requests();
        let names = (requests.iter())
            .filter_map(|it| it.uri.strip_prefix(&prefix)?.strip_suffix("/eviction"));
        let mut names: Vec<_> = names.map(Into::into).collect();
        names.dedup();
        names
    }

    /// What a command prints in each of the first cluster's pods of the app.
    pub fn in_pods(&self, command: &str) -> Vec<String> {
        let pods = self.kube.list("Pod").into_iter();
        let pods = pods.filter(|it| pods::is_ready(it) && it["metadata"]["labels"]["app"] == "app");
        pods.map(|it| self.in_pod(&it, command)).collect()
    }

    pub fn in_pod(&self, pod: &Value, command: &str) -> String {
        let (namespace, name) = (text(&pod["metadata"]["namespace"]), pods::name(pod));
        let script = format!("kubectl -n {namespace} exec {name} -- sh -c '{command}'");
        self.node.installation.shell(&script).trim().to_owned()
    }
}
