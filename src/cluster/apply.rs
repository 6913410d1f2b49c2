//! Server-side apply, in dependency order.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::inventory::Receipt;
use super::order::waves;
use super::refusal::is_immutable;
use super::{Connection, Desired, Discovery, Error, Kind, ObjectId, Refusal, remove_now, together};

/// How long a new CRD may take to be served before its objects are tried anyway.
const ESTABLISH_WITHIN: Duration = Duration::from_secs(10);

/// What was done with one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It was created or updated.
    Applied,
    /// It was deleted and created, since an immutable field had to change.
    Recreated,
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
    pub outcome: Result<Action, Refusal>,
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
            Err(error) => (Err(Refusal::new(id, &error)), None),
        };
        Ok(Self {
            id: id.clone(),
            version: version.into(),
            outcome,
            receipt,
        })
    }
}

/// What to do with an object whose only fault is a change to an immutable field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnImmutable {
    /// Report it.
    Refuse,
    /// Delete and create it, unless it is protected from pruning.
    Recreate,
}

/// Applies the objects. One that is refused stops no other.
///
/// `discovery` is brought up to date with the CRDs among the objects.
pub async fn apply(
    connection: &Connection,
    discovery: &mut Discovery,
    objects: &[Desired],
    on_immutable: OnImmutable,
) -> Result<Vec<Change>, Error> {
    let mut changes = Vec::with_capacity(objects.len());
    for wave in waves(objects, |object| &object.id) {
        let requests = (wave.iter()).map(|object| apply_one(connection, object, on_immutable));
        let done = together(requests.collect()).await?;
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

/// Tells which objects [`apply`] would be refused, by validation or admission, and stores nothing.
pub async fn dry_run(connection: &Connection, objects: &[Desired]) -> Result<Vec<Change>, Error> {
    let requests = objects.iter().map(|object| async move {
        let tried = connection.try_apply(&object.path(), &object.body).await;
        Change::new(
            &object.id,
            &object.kind.version,
            tried.map(|_| (Action::Applied, None)),
        )
    });
    together(requests.collect()).await
}

async fn apply_one(
    connection: &Connection,
    object: &Desired,
    on_immutable: OnImmutable,
) -> Result<Change, Error> {
    let send = async |action| {
        let live = connection.apply(&object.path(), &object.body).await?;
        Ok((action, Some(Receipt::new(object, &live))))
    };
    let result = match send(Action::Applied).await {
        Err(error) if on_immutable == OnImmutable::Recreate && is_immutable(&error) => {
            match remove_now(connection, object).await {
                Ok(true) => send(Action::Recreated).await,
                Ok(false) => Err(error),
                Err(error) => Err(error),
            }
        }
        result => result,
    };
    Change::new(&object.id, &object.kind.version, result)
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
