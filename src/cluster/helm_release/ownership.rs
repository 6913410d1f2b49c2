//! Moving an object from Helm to us, and back. That changes only its metadata.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::cluster::apply::takeover::{patch_latest, unite};
use crate::cluster::object::marks::OWNED_LABEL;
use crate::cluster::object::owner;
use crate::cluster::{
    Connection, Desired, Entry, Error, FIELD_MANAGER, FieldPath, Inventory, Path, Target,
};
use crate::helm::Helm;
use crate::key::Key;

const HELM_MANAGER: &str = "helm";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// The field managers that have written a release. A program that has Helm built in, such as Flux,
/// writes under its own name.
pub struct HelmManagers(BTreeSet<String>);

impl HelmManagers {
    /// Finds them in the release's live objects.
    pub fn of<'a>(objects: impl Iterator<Item = &'a Json>) -> Self {
        let has_set_the_name = |entry: &&Json| {
            let annotations = &entry["fieldsV1"]["f:metadata"]["f:annotations"];
            annotations[format!("f:{RELEASE_NAME}")].is_object()
        };
        let entries = objects.flat_map(managed_fields).filter(has_set_the_name);
        let names = entries.filter_map(|entry| entry["manager"].as_str());
        Self(names.chain([HELM_MANAGER]).map(String::from).collect())
    }

    fn have_written(&self, entry: &Json) -> bool {
        let manager = entry["manager"].as_str();
        entry["subresource"].is_null() && manager.is_some_and(|it| self.0.contains(it))
    }

    /// Whether they, and nobody else, have written the schemas of this CRD.
    pub fn have_installed(&self, crd: &Json) -> bool {
        let has_versions = |it: &&Json| it["fieldsV1"]["f:spec"]["f:versions"].is_object();
        let mut writers = managed_fields(crd).filter(has_versions);
        writers.clone().next().is_some() && writers.all(|it| self.have_written(it))
    }

    /// The patch after which the object is as if we had applied what Helm did, and its inventory entry.
    pub fn take_over(
        &self,
        recorded: &Desired,
        live: &Json,
        inventory: &Inventory,
    ) -> (Json, Entry) {
        let target = Target::new(recorded.clone(), inventory);
        let mut entry = target.entry_after(target.request(Some(live)), live);
        entry.receipt = None;

        let is_taken = |it: &&Json| self.have_written(it) || is_ours(it);
        let (taken, others): (Vec<_>, Vec<_>) = managed_fields(live).partition(is_taken);
        // Helm 3 also owns the defaults that the server has filled in. An apply would reset them.
        let fields = entry.fields().unwrap_or_default().narrow(&united(&taken));
        let ours = managed_entry(FIELD_MANAGER, "Apply", &taken, &fields);
        let rendered = &recorded.body["metadata"];
        let patch = json!({"metadata": {
            "resourceVersion": live["metadata"]["resourceVersion"],
            "managedFields": others.into_iter().cloned().chain(ours).collect::<Json>(),
            "labels": {OWNED_LABEL.0: OWNED_LABEL.1, MANAGED_BY: rendered["labels"][MANAGED_BY]},
            "annotations": {
                RELEASE_NAME: rendered["annotations"][RELEASE_NAME],
                RELEASE_NAMESPACE: rendered["annotations"][RELEASE_NAMESPACE],
            },
        }});
        (patch, entry)
    }
}

/// How an object is handed to Helm.
#[derive(Clone, Copy)]
pub struct Handover<'a> {
    /// None for a hook and for what comes from `crds/`, which Helm does not mark as a release's.
    pub release: Option<&'a Key>,
    /// Whether Helm must not delete it. An upgrade looks for that in the live object.
    pub is_kept: bool,
    pub helm: Helm,
}

/// Hands those of the objects to Helm that are still ours.
pub async fn hand_to_helm(
    connection: &Connection,
    objects: Vec<(Path, Handover<'_>)>,
) -> Result<(), Error> {
    let requests = objects.iter().map(|(path, handover)| {
        patch_latest(connection, path, |live| {
            owner::is_ours(live).then(|| handover_patch(live, *handover))
        })
    });
    connection.together(requests.collect()).await.map(drop)
}

/// The patch after which the object is as if Helm had written what we did.
fn handover_patch(live: &Json, handover: Handover) -> Json {
    let (ours, others): (Vec<_>, Vec<_>) = managed_fields(live).partition(|it| is_ours(it));
    let mut fields = united(&ours);
    // If Helm owned our label in a pod template, its next apply would remove it and restart the pods.
    let label = format!("f:{}", OWNED_LABEL.0).replace('/', "~1");
    for map in [
        "/f:spec/f:template/f:metadata/f:labels",
        "/f:metadata/f:labels",
    ] {
        FieldPath::from_pointer(&format!("{map}/{label}"), &fields).set(&mut fields, None);
    }
    let operation = if handover.helm.traits().applies_on_server {
        "Apply"
    } else {
        "Update"
    };
    let helms = managed_entry(HELM_MANAGER, operation, &ours, &fields);
    let mut patch = json!({"metadata": {
        "resourceVersion": live["metadata"]["resourceVersion"],
        "managedFields": others.into_iter().cloned().chain(helms).collect::<Json>(),
        "labels": {OWNED_LABEL.0: null},
    }});
    if let Some(release) = handover.release {
        patch["metadata"]["labels"][MANAGED_BY] = "Helm".into();
        patch["metadata"]["annotations"] =
            json!({RELEASE_NAME: release.name, RELEASE_NAMESPACE: release.namespace});
    }
    if handover.is_kept {
        patch["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep".into();
    }
    patch
}

fn managed_fields(live: &Json) -> impl Iterator<Item = &Json> + Clone {
    let entries = live["metadata"]["managedFields"].as_array();
    entries.into_iter().flatten()
}

fn is_ours(entry: &Json) -> bool {
    entry["manager"] == FIELD_MANAGER && entry["subresource"].is_null()
}

fn united(entries: &[&Json]) -> Json {
    let mut fields = json!({});
    for entry in entries {
        unite(&mut fields, &entry["fieldsV1"]);
    }
    fields
}

/// The entry of `managedFields` that takes the place of the `replaced` ones, if there are any.
fn managed_entry(
    manager: &str,
    operation: &str,
    replaced: &[&Json],
    fields: &Json,
) -> Option<Json> {
    // The time says when the object last changed, which this does not.
    let latest = replaced.iter().max_by_key(|it| it["time"].as_str())?;
    Some(json!({
        "manager": manager,
        "operation": operation,
        "apiVersion": latest["apiVersion"],
        "time": latest["time"],
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }))
}
