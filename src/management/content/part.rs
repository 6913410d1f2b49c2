//! One Secret of the store, and the mark that comes before its deletion.

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value as Json, json};

use super::address::Address;
use crate::capi::MOVE_LABEL;
use crate::cluster::{Connection, Path};
use crate::key::Key;
use crate::management::context::Context;
use crate::problem::Problem;
use crate::reason::Reason;

/// The type of the store's Secrets. Changing it, or the keys below, needs a migration.
pub const SECRET_TYPE: &str = "clusterstack.x-k8s.io/content";
const SECRET_KEY: &str = "content";
const FORMAT: u32 = 1;

const FORMAT_ANNOTATION: &str = "clusterstack.x-k8s.io/format";
/// An annotation that tells people which content the Secret is a part of.
const HOLDS: &str = "clusterstack.x-k8s.io/holds";
const UNUSED_SINCE: &str = "clusterstack.x-k8s.io/unused-since";

/// What is known of one Secret without its data.
#[derive(Clone)]
pub struct Part {
    pub key: Key,
    /// When the collector first found that nothing needs it.
    pub unused_since: Option<Timestamp>,
    is_moved_along: bool,
    uid: Option<String>,
    version: Option<String>,
}

impl Part {
    /// None unless it is named like a Secret of the store, and has a format that this version knows.
    pub fn of(metadata: &ObjectMeta) -> Option<Self> {
        let key = Key::of(metadata);
        Address::stem_of(&key.name).filter(|_| newer_format(metadata).is_none())?;
        Some(Self {
            key,
            unused_since: annotation(metadata, UNUSED_SINCE).and_then(|it| it.parse().ok()),
            is_moved_along: (metadata.labels.as_ref())
                .is_some_and(|it| it.contains_key(MOVE_LABEL)),
            uid: metadata.uid.clone(),
            version: metadata.resource_version.clone(),
        })
    }

    /// Reads a Secret with its share of the content. Fails if the name is another Secret's.
    pub(super) async fn read(
        connection: &Connection,
        namespace: &str,
        name: &str,
    ) -> Result<Option<(Self, Vec<u8>)>, Problem> {
        let secret = (connection.get::<Secret>(&Path::of::<Secret>(namespace, name))).await;
        let Some(secret) = secret.context(format!("reading Secret {name}"))? else {
            return Ok(None);
        };
        if secret.type_.as_deref() != Some(SECRET_TYPE) {
            let message = format!(
                "Secret {name} is not of type {SECRET_TYPE}, and stored content needs that name; delete it"
            );
            return Err(Problem::retry(Reason::StateNameTaken, message));
        }
        if let Some(version) = newer_format(&secret.metadata) {
            let message =
                format!("Secret {name} has format {version}, from a newer operator; run that one");
            return Err(Problem::stall(Reason::NewerFormat, message));
        }
        let content = secret.data.and_then(|mut data| data.remove(SECRET_KEY));
        Ok(Self::of(&secret.metadata).map(|part| (part, content.unwrap_or_default().0)))
    }

    /// Creates a Secret. None if it exists.
    pub(super) async fn create(
        connection: &Connection,
        key: &Key,
        content: &[u8],
        holds: &str,
    ) -> Result<Option<Self>, Problem> {
        // It has no owner, since it may outlast each of its users. The label takes it along in a move.
        let secret = json!({
            "metadata": {
                "name": key.name,
                "labels": {MOVE_LABEL: ""},
                "annotations": {FORMAT_ANNOTATION: FORMAT.to_string(), HOLDS: holds},
            },
            "type": SECRET_TYPE,
            "data": {SECRET_KEY: ByteString(content.to_vec())},
        });
        let all = Path::all::<Secret>(Some(&key.namespace));
        match connection.create(&all, &secret).await {
            Err(error) if error.is_conflict() => Ok(None),
            created => Ok(Self::of(
                &created.context(format!("creating Secret {}", key.name))?,
            )),
        }
    }

    /// The [stem](Address::stem) of the content that it is a part of.
    pub fn stem(&self) -> &str {
        Address::stem_of(&self.key.name).unwrap_or_default()
    }

    /// Changes with each write to the Secret.
    pub(super) fn revision(&self) -> [&str; 2] {
        [&self.uid, &self.version].map(|it| it.as_deref().unwrap_or_default())
    }

    /// Whether the Secret is not marked as unused, and has the label for `clusterctl move`.
    pub(super) fn is_claimed(&self) -> bool {
        self.unused_since.is_none() && self.is_moved_along
    }

    /// Removes the unused mark. That changes the resource version, so a concurrent deletion fails.
    pub async fn claim(&mut self, connection: &Connection) -> Result<(), Problem> {
        if self.is_claimed() {
            return Ok(());
        }
        let changes = json!({"labels": {MOVE_LABEL: ""}, "annotations": {UNUSED_SINCE: null}});
        self.patch(connection, changes).await
    }

    /// Marks it as unused.
    pub async fn mark(&mut self, connection: &Connection, now: Timestamp) -> Result<(), Problem> {
        (self.patch(connection, json!({"annotations": {UNUSED_SINCE: now}}))).await
    }

    /// Deletes it, unless it has changed since it was read.
    pub async fn delete(&self, connection: &Connection) -> Result<(), Problem> {
        let seen = ObjectMeta {
            uid: self.uid.clone(),
            resource_version: self.version.clone(),
            ..ObjectMeta::default()
        };
        let deleted = connection.delete(&self.path(), &seen).await;
        deleted.context(format!("deleting Secret {}", self.key.name))
    }

    async fn patch(&mut self, connection: &Connection, mut metadata: Json) -> Result<(), Problem> {
        metadata["resourceVersion"] = json!(self.version);
        let patched = (connection.patch(&self.path(), &json!({"metadata": metadata}))).await;
        let patched = patched.context(format!("updating Secret {}", self.key.name))?;
        *self = Self::of(&patched).ok_or_else(Problem::reread)?;
        Ok(())
    }

    fn path(&self) -> Path {
        Path::of::<Secret>(&self.key.namespace, &self.key.name)
    }
}

fn annotation<'a>(metadata: &'a ObjectMeta, name: &str) -> Option<&'a String> {
    metadata.annotations.as_ref()?.get(name)
}

fn newer_format(metadata: &ObjectMeta) -> Option<u32> {
    let version = annotation(metadata, FORMAT_ANNOTATION)?.parse().ok();
    version.filter(|it| *it > FORMAT)
}
