//! Reading a workload's pods, and judging each.

use jiff::Timestamp;
use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference};
use serde::Deserialize;
use serde_json::Value as Json;

use super::conditions::in_brackets;
use super::{Ailment, Verdict};
use crate::cluster::{Connection, Error, ObjectId, Path};
use crate::text::shorten;

/// The reasons for which a container waits and is not failing.
const STARTING: [&str; 3] = ["", "ContainerCreating", "PodInitializing"];
const MAX_MESSAGE_BYTES: usize = 200;

/// The few fields of a Pod that tell how it does. The rest is skipped while a list is parsed.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    /// Its metadata.
    pub metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
}

/// The part of a Pod's metadata that is read.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs, reason = "these are the fields of Kubernetes")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub creation_timestamp: Option<Timestamp>,
    pub(super) resource_version: Option<String>,
    deletion_timestamp: Option<Timestamp>,
    owner_references: Vec<OwnerReference>,
    labels: Labels,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Labels {
    #[serde(rename = "pod-template-hash")]
    template_hash: String,
    #[serde(rename = "cluster.x-k8s.io/drain")]
    drain: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    reason: String,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

/// A condition of a Pod or a Node.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: String,
    reason: String,
    message: String,
    last_transition_time: Option<Timestamp>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    restart_count: u32,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Option<Waiting>,
    terminated: Option<Terminated>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Waiting {
    reason: String,
    message: String,
}

/// Its message is left out, since that is the container's own output and may hold a secret.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    reason: String,
    exit_code: i32,
    finished_at: Option<Timestamp>,
}

impl Condition {
    /// Says that it is not met, in words that follow the object's name.
    pub fn unmet(&self) -> String {
        let message = shorten(&self.message, MAX_MESSAGE_BYTES);
        format!(
            "is not {}{}",
            self.type_,
            in_brackets(&self.reason, &message)
        )
    }
}

impl Container {
    fn last_exit(&self) -> Option<&Terminated> {
        (self.state.terminated.as_ref()).or(self.last_state.terminated.as_ref())
    }

    fn describe_exit(&self) -> String {
        self.last_exit().map_or_else(String::new, |it| {
            format!(
                "container {} ended with {} and exit code {}",
                self.name, it.reason, it.exit_code
            )
        })
    }

    fn failure(&self) -> Option<String> {
        let Some(Waiting { reason, message }) = &self.state.waiting else {
            let has_crashed = (self.state.terminated.as_ref()).is_some_and(|it| it.exit_code != 0);
            return has_crashed.then(|| format!("has crashed ({})", self.describe_exit()));
        };
        let detail = match reason.as_str() {
            reason if STARTING.contains(&reason) => return None,
            "CrashLoopBackOff" => self.describe_exit(),
            _ => shorten(message, MAX_MESSAGE_BYTES),
        };
        Some(format!("is in {reason}{}", in_brackets("", &detail)))
    }
}

impl Pod {
    /// Its identity.
    pub fn id(&self) -> ObjectId {
        ObjectId {
            group: String::new(),
            kind: "Pod".into(),
            namespace: Some(self.metadata.namespace.clone()),
            name: self.metadata.name.clone(),
        }
    }

    /// Whether it has neither ended nor been deleted.
    pub fn is_active(&self) -> bool {
        self.metadata.deletion_timestamp.is_none() && !self.has_ended()
    }

    /// Whether none of its containers will run again.
    pub fn has_ended(&self) -> bool {
        ["Succeeded", "Failed"].contains(&&*self.status.phase)
    }

    /// Says that it has failed without being deleted, as when the kubelet evicts it.
    pub fn failure(&self) -> Option<String> {
        let has_failed =
            self.status.phase == "Failed" && self.metadata.deletion_timestamp.is_none();
        has_failed.then(|| format!("has failed{}", in_brackets(&self.status.reason, "")))
    }

    /// What its successor would share with it: the node of a daemon, and otherwise the name.
    pub fn place(&self) -> &str {
        let mut owners = self.metadata.owner_references.iter();
        if owners.any(|it| it.kind == "DaemonSet") && !self.spec.node_name.is_empty() {
            &self.spec.node_name
        } else {
            &self.metadata.name
        }
    }

    /// Whether Cluster API has to evict it from a Machine, and a disruption budget has a say in that.
    pub fn is_drained(&self) -> bool {
        // A Node owns the mirror of a static pod.
        let mut owners = self.metadata.owner_references.iter();
        self.is_active()
            && self.status.phase != "Pending"
            && self.metadata.labels.drain != "skip"
            && !owners.any(|it| it.kind == "DaemonSet" || it.kind == "Node")
    }

    /// Since when it is ready, if it is.
    pub fn ready_since(&self) -> Option<Timestamp> {
        let ready = self.condition("Ready").filter(|it| it.status == "True")?;
        Some(ready.last_transition_time.unwrap_or_default())
    }

    /// Since when it is not ready, if it is not.
    pub fn unready_since(&self) -> Option<Timestamp> {
        let since = self
            .condition("Ready")
            .and_then(|it| it.last_transition_time);
        (self.ready_since().is_none()).then(|| since.unwrap_or_default())
    }

    /// How often each of its containers has been restarted.
    pub fn restarts(&self) -> impl Iterator<Item = u32> {
        self.containers().map(|it| it.restart_count)
    }

    /// How the container that was restarted last had ended, in brackets and with a space before them.
    pub fn last_crash(&self) -> String {
        let restarted = self.containers().filter(|it| it.restart_count > 0);
        let last = restarted.max_by_key(|it| it.last_exit().map(|exit| exit.finished_at));
        in_brackets("", &last.map(Container::describe_exit).unwrap_or_default())
    }

    /// What keeps it from being ready, if it has not ended.
    pub fn ailment(&self) -> Option<Ailment> {
        if self.ready_since().is_some() {
            return None;
        }
        if let Some(why) = self.containers().find_map(Container::failure) {
            return Some(Verdict::Degraded.because(why));
        }
        let conditions = ["PodScheduled", "Ready"].map(|it| self.condition(it));
        let unmet = (conditions.into_iter().flatten()).find(|it| it.status != "True");
        let why = unmet.map_or_else(|| "is not Ready yet".into(), Condition::unmet);
        Some(Verdict::Progressing.because(why))
    }

    fn condition(&self, type_: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| it.type_ == type_)
    }

    fn containers(&self) -> impl Iterator<Item = &Container> {
        (self.status.init_container_statuses.iter()).chain(&self.status.container_statuses)
    }

    /// A selector alone does not tell, since those of two workloads may overlap.
    fn belongs_to(&self, id: &ObjectId, workload: &Json) -> bool {
        self.metadata.owner_references.iter().any(|owner| {
            if id.kind == "Deployment" {
                owner.name == format!("{}-{}", id.name, self.metadata.labels.template_hash)
            } else {
                workload["metadata"]["uid"] == owner.uid
            }
        })
    }
}

impl ObjectId {
    /// Whether it is a workload whose pods are meant to keep running.
    pub fn keeps_pods_running(&self) -> bool {
        self.group == "apps" && self.pod_template().is_some()
    }
}

/// Passes on each pod of the live workload. One page of them is in memory at a time.
pub async fn each_pod(
    connection: &Connection,
    id: &ObjectId,
    workload: &Json,
    mut each: impl FnMut(Pod),
) -> Result<(), Error> {
    let own = |pod: Pod| {
        if pod.belongs_to(id, workload) {
            each(pod);
        }
    };
    each_selected_pod(connection, workload, own).await
}

/// Passes on each pod that the object's `spec.selector` matches in its namespace.
pub async fn each_selected_pod(
    connection: &Connection,
    object: &Json,
    each: impl FnMut(Pod),
) -> Result<(), Error> {
    let pods = Path::all::<v1::Pod>(object["metadata"]["namespace"].as_str());
    let listed = connection.list_each(&pods, &selector(object), each).await;
    listed.map(drop)
}

pub(super) fn selector(object: &Json) -> String {
    let selector = LabelSelector::deserialize(&object["spec"]["selector"]).ok();
    let selector = selector.and_then(|it| kube::core::Selector::try_from(it).ok());
    selector.map(|it| it.to_string()).unwrap_or_default()
}
