//! Listing a cluster's load balancers and volumes, in all namespaces. It writes nothing.

use k8s_openapi::api::core::v1::{PersistentVolume, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value as Json;

use super::leftovers::{Leftovers, Names};
use crate::addon::workload::unless_refused;
use crate::api::CleanupOnDelete;
use crate::capi::text;
use crate::cluster::{Connection, Path};
use crate::key::{Key, MAX_NAME_LENGTH};
use crate::problem::Problem;
use crate::reason::Reason;

/// How many objects of one kind a reconcile deletes. The next one takes the rest.
pub const BATCH: usize = 1000;

/// An object as it was listed. A delete fails if it has changed since.
pub struct Listed {
    pub key: Key,
    pub seen: ObjectMeta,
}

impl Listed {
    pub fn of(object: &Json) -> Self {
        // A tenant may run the server, and send fields of any length.
        let field = |name: &str| {
            let value = text(&object["metadata"][name]).filter(|it| it.len() <= MAX_NAME_LENGTH);
            value.unwrap_or_default().to_owned()
        };
        Self {
            key: Key::new(field("namespace"), field("name")),
            seen: ObjectMeta {
                uid: Some(field("uid")),
                resource_version: Some(field("resourceVersion")),
                ..ObjectMeta::default()
            },
        }
    }
}

pub fn is_deleting(object: &Json) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// What one look at a cluster has found.
#[derive(Default)]
pub struct Survey {
    pub leftovers: Leftovers,
    /// The Services of type `LoadBalancer` that nobody has deleted yet.
    pub(super) services: Vec<Listed>,
    /// The volumes that their driver deletes once their claim has gone.
    pub(super) reclaimed: Names,
}

impl Survey {
    pub async fn take(connection: &Connection) -> Result<Self, Problem> {
        let mut survey = Self::default();
        list_all::<Service>(connection, |it| survey.note_service(&it)).await?;
        list_all::<PersistentVolume>(connection, |it| survey.note_volume(&it)).await?;
        Ok(survey)
    }

    /// A few names of what the cloud has yet to release for this cleanup.
    pub fn awaited(&self, wanted: &CleanupOnDelete) -> Option<String> {
        let services = (self.leftovers.load_balancers.brief()).filter(|_| wanted.load_balancers);
        let volumes = self.reclaimed.brief().filter(|_| wanted.volumes);
        let all: Vec<_> = services.into_iter().chain(volumes).collect();
        (!all.is_empty()).then(|| all.join("; "))
    }

    fn note_service(&mut self, service: &Json) {
        if service["spec"]["type"] != "LoadBalancer" {
            return;
        }
        let ingress = &service["status"]["loadBalancer"]["ingress"][0];
        let address = text(&ingress["hostname"]).or(text(&ingress["ip"]));
        let listed = Listed::of(service);
        let name = describe(&format!("Service {}", listed.key), [address]);
        self.leftovers.load_balancers.push(&name);
        if !is_deleting(service) && self.services.len() < BATCH {
            self.services.push(listed);
        }
    }

    fn note_volume(&mut self, volume: &Json) {
        let spec = &volume["spec"];
        // These are on a machine's own disk, and go with it.
        if spec["local"].is_object() || spec["hostPath"].is_object() {
            return;
        }
        let claim = text(&spec["claimRef"]["namespace"]).zip(text(&spec["claimRef"]["name"]));
        let claim = claim.map(|(namespace, name)| format!("claim {namespace}/{name}"));
        let policy = text(&spec["persistentVolumeReclaimPolicy"]);
        let details = [
            text(&spec["csi"]["volumeHandle"]),
            claim.as_deref(),
            policy.filter(|it| *it != "Delete"),
        ];
        let name = format!("PersistentVolume {}", Listed::of(volume).key.name);
        let name = describe(&name, details);
        self.leftovers.volumes.push(&name);
        // A volume that was never bound is never reclaimed, and one that has failed needs a person.
        let was_bound = text(&spec["claimRef"]["uid"]).is_some();
        if policy == Some("Delete") && was_bound && volume["status"]["phase"] != "Failed" {
            self.reclaimed.push(&name);
        }
    }
}

fn describe<const N: usize>(name: &str, details: [Option<&str>; N]) -> String {
    let details: Vec<_> = details.into_iter().flatten().collect();
    if details.is_empty() {
        name.to_owned()
    } else {
        format!("{name} ({})", details.join(", "))
    }
}

/// Passes on each object of the kind.
pub async fn list_all<K: kube::Resource<DynamicType = ()>>(
    connection: &Connection,
    each: impl FnMut(Json),
) -> Result<(), Problem> {
    let listed = connection.list_each(&Path::all::<K>(None), "", each).await;
    unless_refused(listed)?.map(drop).map_err(|refusal| {
        let message = format!("listing the cluster's {}: {refusal}", K::plural(&()));
        Problem::retry(Reason::RequestFailed, message)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_volume_that_its_driver_will_delete_is_waited_for() {
        // Its source, its policy, its claim's UID and its phase; whether it is named, and waited for.
        for (source, policy, claim, phase, expected) in [
            ("csi", "Delete", Some("1"), "Bound", (true, true)),
            ("csi", "Delete", Some("1"), "Released", (true, true)),
            ("csi", "Delete", Some("1"), "Failed", (true, false)),
            ("csi", "Delete", None, "Available", (true, false)),
            ("csi", "Retain", Some("1"), "Released", (true, false)),
            ("local", "Delete", Some("1"), "Bound", (false, false)),
            ("hostPath", "Retain", Some("1"), "Bound", (false, false)),
        ] {
            let volume = json!({
                "spec": {source: {}, "persistentVolumeReclaimPolicy": policy, "claimRef": {"uid": claim}},
                "status": {"phase": phase},
            });
            let mut survey = Survey::default();
            survey.note_volume(&volume);
            let (named, awaited) = (survey.leftovers.volumes.brief(), survey.reclaimed.brief());
            assert_eq!((named.is_some(), awaited.is_some()), expected, "{volume}");
        }
    }
}
