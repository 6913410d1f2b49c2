//! A release's provider object, which its stack makes.

use kube::ResourceExt;
use serde_json::Value as Json;

use crate::api::{ClusterStackRelease, ObjectReference};
use crate::controller::interests::Party;
use crate::controller::problem::{Context, Next, Problem};
use crate::controller::report::Reported;
use crate::controller::{Operator, provider};

const NOT_READY: &str = "ProviderReleaseNotReady";

/// Fails unless the object's `status.ready` is true, and then with the object's own reason.
pub async fn check(
    operator: &Operator,
    reader: &Party,
    release: &ClusterStackRelease,
    reference: &ObjectReference,
) -> Result<(), Problem> {
    let [kind, name] =
        [&reference.kind, &reference.name].map(|part| part.as_deref().unwrap_or_default());
    let Some(object) = provider::read(operator, reader, release.home(), reference).await? else {
        let message = format!(
            "{kind} {name} does not exist yet; the ClusterStack makes it from its providerRef"
        );
        return Err(Problem::wait(NOT_READY, message));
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
            reason.to_owned().into()
        } else {
            NOT_READY.into()
        },
        message: words.join(": "),
        next: Next::Wait,
    })
}

/// Deletes the object, if the release controls it.
pub async fn remove(operator: &Operator, release: &ClusterStackRelease) -> Result<(), Problem> {
    let Some(reference) = &release.spec.provider_ref else {
        return Ok(());
    };
    // Without its kind there is no such object, and the garbage collector would see to one anyway.
    let Ok((kind, path)) = provider::locate(operator, release.home(), reference).await else {
        return Ok(());
    };
    let doing = format!("deleting the release's {}", kind.name);
    let found = operator.management.metadata(&path).await.doing(&doing)?;
    let owned = found.filter(|found| {
        let mut owners = found.owner_references.iter().flatten();
        owners.any(|owner| {
            owner.controller == Some(true) && Some(&owner.uid) == release.uid().as_ref()
        })
    });
    match owned {
        Some(owned) => operator.management.delete(&path, &owned).await.doing(doing),
        None => Ok(()),
    }
}
