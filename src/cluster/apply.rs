//! Server-side apply, in dependency order.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep};

use super::inventory::Receipt;
use super::order::waves;
use super::{Connection, Desired, Discovery, Error, Inventory, Kind, ObjectId, REQUESTS_AT_ONCE};

/// How long a new CRD may take to be served before its objects are tried anyway.
const ESTABLISH_WITHIN: Duration = Duration::from_secs(10);

/// What was done with one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It is new, or the chart renders it differently now.
    Applied,
    /// Someone had changed or deleted it.
    Repaired,
    /// It needed no write.
    Unchanged,
    /// It is gone.
    Deleted,
    /// It was to be deleted, but is protected or no longer ours.
    Spared,
}

/// The fate of one object. Status, events and the inventory are all derived from these.
#[derive(Clone, Debug)]
pub struct Change {
    /// The object.
    pub id: ObjectId,
    /// The API version that was used.
    pub version: String,
    /// What was done, or why the server refused.
    pub outcome: Result<Action, String>,
    pub(super) receipt: Option<Receipt>,
}

impl Change {
    /// Keeps a refusal with its object, and passes on an error that dooms the other objects too.
    pub(super) fn new(
        id: &ObjectId,
        version: &str,
        result: Result<(Action, Option<Receipt>), Error>,
    ) -> Result<Self, Error> {
        let (outcome, receipt) = match result {
            Ok((action, receipt)) => (Ok(action), receipt),
            Err(error) if error.affects_every_request() => return Err(error),
            Err(error) => (Err(explain(id, &error)), None),
        };
        Ok(Self {
            id: id.clone(),
            version: version.into(),
            outcome,
            receipt,
        })
    }
}

/// The server's message, except for a Secret, whose values it may quote.
fn explain(id: &ObjectId, error: &Error) -> String {
    let Error::Refused(status) = error else {
        return error.to_string();
    };
    let is_about_access = status.is_not_found() || status.message.contains(" is forbidden: User ");
    if !id.is("", "Secret") || is_about_access {
        return status.message.clone();
    }
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let causes: Vec<_> = causes
        .map(|cause| format!(", {} in {}", cause.reason, cause.field))
        .collect();
    format!(
        "refused with status {}{}; the server's message is withheld, as it may quote the Secret",
        status.code,
        causes.concat()
    )
}

/// Applies the objects that differ from what `inventory` recorded. One that is refused stops no other.
///
/// `discovery` is brought up to date with the CRDs among the objects.
pub async fn apply(
    connection: &Connection,
    discovery: &mut Discovery,
    objects: &[Desired],
    inventory: &Inventory,
) -> Result<Vec<Change>, Error> {
    let mut changes = Vec::with_capacity(objects.len());
    for wave in waves(objects, |object| &object.id) {
        let requests: Vec<_> = wave
            .iter()
            .map(|object| apply_one(connection, object, inventory, false))
            .collect();
        let done: Vec<Change> = stream::iter(requests)
            .buffered(REQUESTS_AT_ONCE)
            .try_collect()
            .await?;
        let declared = wave
            .iter()
            .zip(&done)
            .filter(|(object, change)| object.id.is_crd() && change.outcome.is_ok());
        let declared: Vec<Kind> = declared
            .flat_map(|(crd, _)| Kind::declared_by(&crd.body))
            .collect();
        await_served(connection, discovery, &declared).await?;
        changes.extend(done);
    }
    Ok(changes)
}

/// Tells what [`apply`] would do, with the server's validation and admission, and stores nothing.
pub async fn dry_run(
    connection: &Connection,
    objects: &[Desired],
    inventory: &Inventory,
) -> Result<Vec<Change>, Error> {
    let requests: Vec<_> = objects
        .iter()
        .map(|object| apply_one(connection, object, inventory, true))
        .collect();
    stream::iter(requests)
        .buffered(REQUESTS_AT_ONCE)
        .try_collect()
        .await
}

async fn apply_one(
    connection: &Connection,
    object: &Desired,
    inventory: &Inventory,
    dry_run: bool,
) -> Result<Change, Error> {
    let attempt = async {
        let path = object.path();
        let receipt = inventory
            .receipt(&object.id)
            .filter(|receipt| receipt.sent == object.digest);
        let action = match receipt {
            None => Action::Applied,
            Some(receipt) => match connection.metadata(&path).await? {
                Some(live) if receipt.holds_for(&live) => {
                    return Ok((Action::Unchanged, Some(receipt.clone())));
                }
                _ => Action::Repaired,
            },
        };
        let live = connection.apply(&path, &object.body, dry_run).await?;
        Ok((action, Some(Receipt::new(object, &live))))
    };
    Change::new(&object.id, &object.kind.version, attempt.await)
}

/// Discovery lists a CRD's kinds once it is established, so one wait covers both.
async fn await_served(
    connection: &Connection,
    discovery: &mut Discovery,
    kinds: &[Kind],
) -> Result<(), Error> {
    let deadline = Instant::now() + ESTABLISH_WITHIN;
    let mut pause = Duration::from_millis(25);
    let is_served = |discovery: &Discovery, kind: &Kind| {
        discovery.find(&kind.api_version(), &kind.name).is_some()
    };
    while !kinds.iter().all(|kind| is_served(discovery, kind)) && Instant::now() < deadline {
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(1));
        *discovery = Discovery::fetch(connection).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    use super::*;

    #[test]
    fn a_refusal_of_a_secret_never_quotes_it() {
        let refusal = Error::Refused(
            Status::failure("expected string, got hunter2", "")
                .with_code(500)
                .boxed(),
        );
        let id = |kind: &str| ObjectId {
            kind: kind.into(),
            ..ObjectId::default()
        };
        assert_eq!(
            explain(&id("ConfigMap"), &refusal),
            "expected string, got hunter2"
        );
        assert_eq!(
            explain(&id("Secret"), &refusal),
            "refused with status 500; the server's message is withheld, as it may quote the Secret"
        );
    }
}
