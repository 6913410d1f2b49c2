//! Asks a management cluster whether the operator may write the objects of a class.

use std::collections::BTreeMap;

use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use k8s_openapi::api::core::v1::ServiceAccount;
use serde_json::json;

use crate::capi;
use crate::cluster::{self, Connection, Desired, Path};
use crate::key::Key;

/// The label that our chart puts on the operator's ServiceAccount.
const CHART_LABEL: &str = "app.kubernetes.io/name=clusterstack";
/// What installing, repairing and removing a class takes.
const VERBS: [&str; 4] = ["get", "create", "patch", "delete"];

/// The service accounts that our chart has installed, in any namespace.
pub async fn operator_accounts(management: &Connection) -> Result<Vec<Key>, cluster::Error> {
    let path = Path::all::<ServiceAccount>(None);
    (management.list_labelled(&path, CHART_LABEL, |it| Some(capi::key_of(&it)))).await
}

/// For each kind that the account may not write: its first object, and what to do about it.
pub async fn missing_rights<'a>(
    management: &Connection,
    account: &Key,
    objects: &'a [Desired],
) -> Result<Vec<(&'a Desired, String)>, cluster::Error> {
    let mut kinds = BTreeMap::new();
    for object @ Desired { id, .. } in objects {
        (kinds.entry((&id.group, &id.kind, &id.namespace))).or_insert(object);
    }
    let mut missing = Vec::new();
    for object in kinds.into_values() {
        let mut denied = Vec::new();
        for verb in VERBS {
            if !is_allowed(management, account, verb, object).await? {
                denied.push(verb);
            }
        }
        let (verbs, kind) = (denied.join(", "), &object.kind);
        let message = format!(
            "the operator (ServiceAccount {account}) may not {verbs} this kind; add {} under {:?} to providerResources in its chart",
            kind.plural, kind.group
        );
        missing.extend((!denied.is_empty()).then_some((object, message)));
    }
    Ok(missing)
}

async fn is_allowed(
    management: &Connection,
    Key { namespace, name }: &Key,
    verb: &str,
    Desired { id, kind, .. }: &Desired,
) -> Result<bool, cluster::Error> {
    let review = json!({"spec": {
        "user": format!("system:serviceaccount:{namespace}:{name}"),
        "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
        "resourceAttributes": {"verb": verb, "group": kind.group, "resource": kind.plural, "namespace": id.namespace},
    }});
    let path = Path::all::<SubjectAccessReview>(None);
    Ok(management.review(&path, &review).await?["allowed"] == true)
}
