//! The ClusterAddon object itself: its owner and the spec fields that the operator writes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use crate::addon::key_for;
use crate::api::{ClusterAddon, ClusterAddonSpec, ObjectReference, annotation, finalizer};
use crate::cluster::{Connection, Path};
use crate::controller::operator::Operator;
use crate::controller::runtime::{Reported, edit};
use crate::key::Key;
use crate::management::Context;
use crate::problem::Problem;
use crate::reason::Reason;

/// Fails unless the name and `spec.clusterRef` agree, so that a Cluster never has two.
pub fn check_reference(addon: &ClusterAddon) -> Result<(), Problem> {
    let reference = &addon.spec.cluster_ref;
    let cluster = Key::new(
        addon.namespace_name(),
        reference.name.as_deref().unwrap_or_default(),
    );
    let expected = key_for(&cluster).name;
    if addon.name_any() != expected {
        return Err(Problem::stall(
            Reason::InvalidSpec,
            format!("the ClusterAddon of that Cluster must be named {expected}"),
        ));
    }
    if reference
        .namespace
        .as_deref()
        .is_some_and(|namespace| !namespace.is_empty() && namespace != addon.namespace_name())
    {
        return Err(Problem::stall(
            Reason::InvalidSpec,
            "spec.clusterRef names another namespace; put the ClusterAddon beside its Cluster",
        ));
    }
    Ok(())
}

/// One that replaces a deleted ClusterAddon is marked, since that may have opted out of the stack's cleanup.
pub async fn create(operator: &Operator, key: &Key, cluster: &Json) -> Result<(), Problem> {
    let owner = owner_reference(cluster);
    // Without an `apiVersion`, which would conflict with a server-side apply that names another.
    let cluster_ref = ObjectReference {
        kind: Some(owner.kind.clone()),
        name: Some(owner.name.clone()),
        namespace: Some(key.namespace.clone()),
        ..ObjectReference::default()
    };
    let mut addon = ClusterAddon::new(
        &key.name,
        ClusterAddonSpec {
            cluster_ref,
            ..ClusterAddonSpec::default()
        },
    );
    if operator.seen_addons.has(key, &owner.uid) {
        (addon.annotations_mut()).insert(annotation::RECREATED.into(), owner.uid.clone());
    }
    addon.owner_references_mut().push(owner);
    let created = operator
        .management
        .create(
            &Path::all::<ClusterAddon>(Some(&key.namespace)),
            &json!(addon),
        )
        .await;
    created.map(drop).context("creating the ClusterAddon")
}

/// Makes the Cluster the owner, in place of an earlier one of its name.
pub async fn set_owner(
    management: &Connection,
    addon: &mut ClusterAddon,
    cluster: &Json,
) -> Result<(), Problem> {
    let owner = owner_reference(cluster);
    if addon
        .owner_references()
        .iter()
        .any(|known| known.uid == owner.uid)
    {
        return Ok(());
    }
    edit(management, addon, |addon| {
        let owners = addon.owner_references_mut();
        owners.retain(|known| known.kind != owner.kind);
        let is_controlled = owners.iter().any(|known| known.controller == Some(true));
        owners.push(OwnerReference {
            controller: Some(!is_controlled),
            ..owner
        });
    })
    .await
}

/// Lets a ClusterAddon that is being deleted go. Its addons stay, and go with the cluster.
pub async fn remove_finalizers(
    management: &Connection,
    addon: &mut ClusterAddon,
) -> Result<(), Problem> {
    edit(management, addon, |addon| {
        if let Some(all) = &mut addon.metadata.finalizers {
            all.retain(|name| name != finalizer::ADDON && name != finalizer::CLEANUP);
        }
    })
    .await
}

fn owner_reference(cluster: &Json) -> OwnerReference {
    let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
    OwnerReference {
        api_version: text(&cluster["apiVersion"]),
        kind: text(&cluster["kind"]),
        name: text(&cluster["metadata"]["name"]),
        uid: text(&cluster["metadata"]["uid"]),
        controller: Some(true),
        block_owner_deletion: None,
    }
}
