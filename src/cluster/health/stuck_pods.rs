//! Finding the pods that are not ready, and that no controller replaces once their template has changed.
//!
//! A Deployment and a rolling DaemonSet replace such pods by themselves.

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value as Json;

use super::pods::{self, selector};
use super::{Completion, ailment, completion, is_on_delete};
use crate::cluster::apply::patch::has;
use crate::cluster::{Connection, Error, Kind, ObjectId, Path, last_written};

const REVISION_LABEL: &str = "controller-revision-hash";

/// A pod that is not ready, or a Job of a `CronJob` that has no ready pod.
pub struct Unready {
    /// Its identity.
    pub id: ObjectId,
    /// Where it is.
    pub path: Path,
    /// Its metadata, as it was read.
    pub metadata: ObjectMeta,
    /// What is wrong, in words that follow its name.
    pub why: String,
    /// Whether it is made from another template or configuration than its workload has now.
    pub is_outdated: bool,
}

impl Unready {
    /// Marks an unready pod for deletion, which will hit it only as it was read.
    pub fn outdated(pod: &pods::Pod) -> Self {
        Self {
            id: pod.id(),
            path: Path::of::<Pod>(&pod.metadata.namespace, &pod.metadata.name),
            metadata: ObjectMeta {
                uid: Some(pod.metadata.uid.clone()),
                resource_version: pod.metadata.resource_version.clone(),
                ..ObjectMeta::default()
            },
            why: pod.ailment().map(|it| it.why.into()).unwrap_or_default(),
            is_outdated: true,
        }
    }
}

impl ObjectId {
    /// Whether its controller may leave a broken pod of an earlier template in place.
    pub fn may_keep_old_pods(&self) -> bool {
        self.is("batch", "CronJob")
            || (self.group == "apps"
                && ["StatefulSet", "DaemonSet", "ReplicaSet"].contains(&&*self.kind))
    }
}

/// What the live workload has made and is not ready.
pub async fn unready_pods(
    connection: &Connection,
    id: &ObjectId,
    workload: &Json,
) -> Result<Vec<Unready>, Error> {
    let status = &workload["status"];
    let is_cron_job = id.kind == "CronJob";
    let is_rolling = id.kind == "DaemonSet" && !is_on_delete(workload);
    // Until the controller has seen the new generation, it would create the next pod from the old
    // template.
    let is_seen = is_cron_job || status["observedGeneration"] == workload["metadata"]["generation"];
    if is_rolling || !is_seen {
        return Ok(Vec::new());
    }
    let wanted = match &*id.kind {
        "StatefulSet" => status["updateRevision"].as_str().map(Into::into),
        "DaemonSet" => newest_revision(connection, workload).await?,
        _ => None,
    };
    let template = id.pod_template().and_then(|it| workload.pointer(it));
    let is_outdated = |child: &Json| {
        let revision = &child["metadata"]["labels"][REVISION_LABEL];
        match &wanted {
            Some(_) if is_below_partition(workload, child) => {
                *revision != status["currentRevision"]
            }
            Some(wanted) => revision != wanted,
            None => {
                let made = if is_cron_job {
                    &child["spec"]["template"]
                } else {
                    child
                };
                template.is_some_and(|it| !has(&made["spec"], &it["spec"]))
                    && predates_our_write(child, workload)
            }
        }
    };
    let kind = if is_cron_job {
        Kind::of::<Job>()
    } else {
        Kind::of::<Pod>()
    };
    let unready = |child: Json| {
        let metadata = ObjectMeta::deserialize(&child["metadata"]).ok()?;
        let id = ObjectId {
            group: kind.group.clone(),
            kind: kind.name.clone(),
            namespace: id.namespace.clone(),
            name: metadata.name.clone()?,
        };
        let is_outdated = is_outdated(&child);
        let why = if is_cron_job {
            let is_idle = completion(&child) == Completion::Pending
                && child["status"]["ready"].as_i64().unwrap_or(0) == 0;
            (is_idle && is_outdated).then(|| "has no ready pod".to_owned())?
        } else {
            ailment(&id, &child)?.why.into()
        };
        let path = id.path(&kind);
        Some(Unready {
            id,
            path,
            metadata,
            why,
            is_outdated,
        })
    };
    children(connection, &kind, workload, unready).await
}

/// Whether one of the workload's pods cannot be scheduled because a host port is taken.
pub async fn waits_for_host_port(connection: &Connection, workload: &Json) -> Result<bool, Error> {
    let waits = |pod: Json| {
        let mut conditions = pod["status"]["conditions"].as_array()?.iter();
        let message = conditions.find(|it| it["type"] == "PodScheduled")?["message"].as_str()?;
        message.contains("free ports").then_some(())
    };
    let pods = Path::all::<Pod>(workload["metadata"]["namespace"].as_str());
    let waiting = connection
        .list_labelled(&pods, &selector(workload), waits)
        .await?;
    Ok(!waiting.is_empty())
}

async fn newest_revision(
    connection: &Connection,
    workload: &Json,
) -> Result<Option<String>, Error> {
    let numbered = |revision: Json| {
        let hash = revision["metadata"]["labels"][REVISION_LABEL].as_str()?;
        Some((revision["revision"].as_i64()?, hash.to_owned()))
    };
    let revisions = children(
        connection,
        &Kind::of::<ControllerRevision>(),
        workload,
        numbered,
    )
    .await?;
    Ok(revisions.into_iter().max().map(|(_, hash)| hash))
}

/// What `keep` makes of each object of the kind that the workload owns.
async fn children<T>(
    connection: &Connection,
    kind: &Kind,
    workload: &Json,
    keep: impl Fn(Json) -> Option<T>,
) -> Result<Vec<T>, Error> {
    let own = |child: Json| {
        let mut owners = child["metadata"]["ownerReferences"].as_array()?.iter();
        let is_owned = owners.any(|it| it["uid"] == workload["metadata"]["uid"]);
        is_owned.then_some(child).and_then(&keep)
    };
    let collection = kind.collection(workload["metadata"]["namespace"].as_str());
    connection
        .list_labelled(&collection, &selector(workload), own)
        .await
}

/// Such a pod of a `StatefulSet` is meant to keep the revision from before the update.
fn is_below_partition(workload: &Json, pod: &Json) -> bool {
    let spec = &workload["spec"];
    let name = pod["metadata"]["name"].as_str().unwrap_or_default();
    let ordinal = name
        .rsplit('-')
        .next()
        .and_then(|it| it.parse::<i64>().ok());
    let first = spec["ordinals"]["start"].as_i64().unwrap_or(0);
    let partition = spec["updateStrategy"]["rollingUpdate"]["partition"].as_i64();
    (ordinal.zip(partition))
        .is_some_and(|(ordinal, partition)| ordinal.saturating_sub(first) < partition)
}

/// Whether the pod or Job is older than our last write to its workload. Used for kinds whose pods
/// carry no template hash: admission may change any pod, so comparing templates alone would delete
/// each new pod too.
fn predates_our_write(child: &Json, workload: &Json) -> bool {
    let created = child["metadata"]["creationTimestamp"].as_str();
    let created = created.and_then(|it| it.parse::<Timestamp>().ok());
    created.is_some() && created < last_written(workload)
}
