//! A release's provider object, which its stack makes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use crate::api::{ClusterStackRelease, ObjectReference};
use crate::controller::provider;
use crate::controller::runtime::Reported;
use crate::management::{Context, Management, Reader};
use crate::problem::{Next, Problem};
use crate::reason::Reason;

/// Fails with the provider object's own reason unless its `status.ready` is true.
pub async fn check(
    reader: Reader<'_>,
    release: &ClusterStackRelease,
    reference: &ObjectReference,
) -> Result<(), Problem> {
    let [kind, name] =
        [&reference.kind, &reference.name].map(|part| part.as_deref().unwrap_or_default());
    let Some(object) = provider::read(reader, release.namespace_name(), reference).await? else {
        let message = format!(
            "{kind} {name} does not exist yet; the ClusterStack makes it from its providerRef"
        );
        return Err(Problem::wait(Reason::ProviderReleaseNotReady, message));
    };
    if object["status"]["ready"] == true {
        return Ok(());
    }
    let conditions = object["status"]["conditions"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let unmet = conditions
        .iter()
        .filter(|condition| condition["status"] == "False");
    let cause = unmet
        .min_by_key(|condition| condition["type"] != "Ready")
        .unwrap_or(&Json::Null);
    let [reason, message] =
        ["reason", "message"].map(|field| cause[field].as_str().unwrap_or_default());
    let words = [&format!("{kind} {name} is not ready"), reason, message];
    let words: Vec<_> = words
        .into_iter()
        .filter(|words| !words.is_empty())
        .collect();
    let is_one_word =
        (1..=128).contains(&reason.len()) && reason.chars().all(|c| c.is_ascii_alphanumeric());
    Err(Problem {
        reason: if is_one_word {
            Reason::Foreign(reason.into())
        } else {
            Reason::ProviderReleaseNotReady
        },
        message: words.join(": "),
        next: match cause["severity"].as_str() {
            Some("Warning" | "Error") => Next::Retry,
            _ => Next::Wait,
        },
    })
}

/// Replaces `release` as the provider object's owner, so that the object is not garbage-collected
/// with it.
pub async fn change_owner(
    management: &Management,
    release: &ClusterStackRelease,
    new_owner: Option<OwnerReference>,
) -> Result<(), Problem> {
    let Some(reference) = &release.spec.provider_ref else {
        return Ok(());
    };
    let (kind, path) = match provider::locate(management, release.namespace_name(), reference).await
    {
        Ok(found) => found,
        Err(problem) if problem.reason == Reason::RequestFailed => return Err(problem),
        // If the kind is not installed, the object cannot exist.
        Err(_) => return Ok(()),
    };
    let what = format!("changing the owner of the release's {}", kind.name);
    let Some(found) = management.metadata(&path).await.context(&what)? else {
        return Ok(());
    };
    let mut owners = found.owner_references.unwrap_or_default();
    let is_earlier = |owner: &OwnerReference| Some(&owner.uid) == release.metadata.uid.as_ref();
    if !owners.iter().any(is_earlier) {
        return Ok(());
    }
    owners.retain(|owner| !is_earlier(owner));
    let new_owner = new_owner.filter(|new| owners.iter().all(|owner| owner.uid != new.uid));
    owners.extend(new_owner);
    let metadata = json!({"resourceVersion": found.resource_version, "ownerReferences": owners});
    let patch = json!({"metadata": metadata});
    management
        .patch(&path, &patch)
        .await
        .map(drop)
        .context(what)
}

/// Deletes the object, if the release controls it.
pub async fn remove(management: &Management, release: &ClusterStackRelease) -> Result<(), Problem> {
    let Some(reference) = &release.spec.provider_ref else {
        return Ok(());
    };
    // If the kind is not installed, the object cannot exist. The garbage collector would delete it
    // anyway.
    let Ok((kind, path)) = provider::locate(management, release.namespace_name(), reference).await
    else {
        return Ok(());
    };
    let what = format!("deleting the release's {}", kind.name);
    let found = management.metadata(&path).await.context(&what)?;
    let owned = found.filter(|found| {
        let mut owners = found.owner_references.iter().flatten();
        owners.any(|owner| {
            owner.controller == Some(true) && Some(&owner.uid) == release.uid().as_ref()
        })
    });
    match owned {
        Some(owned) => management.delete(&path, &owned).await.context(what),
        None => Ok(()),
    }
}
