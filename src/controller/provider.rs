//! Reading what a `providerRef` names, of whatever kind.

use std::time::Duration;

use serde_json::Value as Json;

use crate::api::ObjectReference;
use crate::cluster::{Kind, Path};
use crate::key::Key;
use crate::management::{Context, DISCOVERY_MAX_AGE, Management, Reader};
use crate::problem::Problem;
use crate::reason::Reason;

/// Reads the object in `own_namespace`, if it exists.
pub async fn read(
    reader: Reader<'_>,
    own_namespace: &str,
    reference: &ObjectReference,
) -> Result<Option<Json>, Problem> {
    let (kind, _) = locate(reader.management, own_namespace, reference).await?;
    let name = reference.name.as_deref().unwrap_or_default();
    let read = reader.get(&kind, Key::new(own_namespace, name)).await;
    read.context(format!("reading {} {name}", kind.name))
}

pub async fn locate(
    management: &Management,
    own_namespace: &str,
    reference: &ObjectReference,
) -> Result<(Kind, Path), Problem> {
    let invalid = |why| {
        Err(Problem::stall(
            Reason::InvalidSpec,
            format!("spec.providerRef {why}"),
        ))
    };
    let (Some(api_version), Some(kind), Some(name)) =
        (&reference.api_version, &reference.kind, &reference.name)
    else {
        return invalid("needs an apiVersion, a kind and a name");
    };
    if reference
        .namespace
        .as_deref()
        .is_some_and(|namespace| !namespace.is_empty() && namespace != own_namespace)
    {
        return invalid("names another namespace; put the object in this one");
    }
    for max_age in [DISCOVERY_MAX_AGE, Duration::ZERO] {
        match management.discovery(max_age).await?.find(api_version, kind) {
            Some(found) if !found.namespaced || found.group.is_empty() => {
                return invalid("names no provider's kind");
            }
            Some(found) => {
                return Ok((
                    found.clone(),
                    found.collection(Some(own_namespace)).join(name),
                ));
            }
            None => {}
        }
    }
    let message = format!(
        "the cluster does not serve {kind} in {api_version}; install the provider that brings it"
    );
    Err(Problem::retry(Reason::ApiMissing, message))
}
