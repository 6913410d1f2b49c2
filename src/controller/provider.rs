//! Reading what a `providerRef` names, of whatever kind.

use std::time::Duration;

use serde_json::Value as Json;

use super::interests::Party;
use super::problem::{Context, Problem};
use super::queue::Key;
use super::{Operator, capi};
use crate::api::ObjectReference;
use crate::cluster::{Kind, Path};

/// Reads the object in the namespace `home`, if it exists. `reader` gets a pass when it changes.
pub async fn read(
    operator: &Operator,
    reader: &Party,
    home: &str,
    reference: &ObjectReference,
) -> Result<Option<Json>, Problem> {
    let (kind, path) = locate(operator, home, reference).await?;
    let name = reference.name.as_deref().unwrap_or_default();
    operator.interests.note(reader, &kind, Key::new(home, name));
    let read = operator.management.get(&path).await;
    read.doing(format!("reading {} {name}", kind.name))
}

pub async fn locate(
    operator: &Operator,
    home: &str,
    reference: &ObjectReference,
) -> Result<(Kind, Path), Problem> {
    let invalid = |why| {
        Err(Problem::stall(
            "InvalidSpec",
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
        .is_some_and(|namespace| !namespace.is_empty() && namespace != home)
    {
        return invalid("names another namespace; put the object in this one");
    }
    for max_age in [capi::DISCOVERY_MAX_AGE, Duration::ZERO] {
        match operator.discovery(max_age).await?.find(api_version, kind) {
            Some(found) if !found.namespaced || found.group.is_empty() => {
                return invalid("names no provider's kind");
            }
            Some(found) => return Ok((found.clone(), found.collection(Some(home)).join(name))),
            None => {}
        }
    }
    let message = format!(
        "the cluster does not serve {kind} in {api_version}; install the provider that brings it"
    );
    Err(Problem::retry("ApiMissing", message))
}
