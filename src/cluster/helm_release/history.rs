//! The Secrets in which Helm keeps the revisions of a release.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use serde_json::json;

use crate::cluster::{Connection, Error, Path};
use crate::helm::{Record, RecordError, RecordStatus};
use crate::key::Key;

const SECRET_TYPE: &str = "helm.sh/release.v1";
const SECRET_KEY: &str = "release";

/// The label `owner` of the records that Helm sees.
const HELM: &str = "helm";
/// That of the records which are set aside. It is stored, so changing it needs a migration.
const SET_ASIDE: &str = "clusterstack";
/// The label of a record that we have written. Helm passes it on to the later revisions.
const EJECTED: &str = "clusterstack.x-k8s.io/ejected";

/// Why a Helm release cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum HelmError {
    /// The cluster did not answer, or refused.
    #[error("cannot read or write the Secrets of Helm: {0}")]
    Request(#[from] Error),
    /// The record in this Secret cannot be read.
    #[error("its record, Secret {0}, {1}")]
    Record(Key, RecordError),
    /// Its latest revision, with this number, is not deployed.
    #[error("its revision {0} has the status {status}; {advice}", status = .1.as_str(), advice = advice(*.1))]
    NotDeployed(u32, RecordStatus),
}

fn advice(status: RecordStatus) -> &'static str {
    match status {
        RecordStatus::Failed | RecordStatus::Superseded | RecordStatus::Unknown => {
            "run `helm upgrade` or `helm rollback` until it is deployed"
        }
        RecordStatus::Uninstalling => "let `helm uninstall` finish, or run it again",
        _ => "let Helm finish, or run `helm rollback` if it was interrupted",
    }
}

/// The namespace and name of every release that Helm has a record of.
pub async fn helm_releases(connection: &Connection) -> Result<BTreeSet<Key>, Error> {
    let release = |it: ObjectMeta| Some(Key::new(it.namespace?, it.labels?.remove("name")?));
    let (all, selector) = (Path::all::<Secret>(None), format!("owner={HELM}"));
    let listed = connection.list_metadata_labelled(&all, &selector, release);
    Ok(listed.await?.into_iter().collect())
}

/// The revisions of one release.
pub struct HelmHistory {
    release: Key,
    /// The metadata of each revision's Secret.
    revisions: BTreeMap<u32, ObjectMeta>,
}

impl HelmHistory {
    /// Lists the revisions that Helm sees.
    pub async fn read(connection: &Connection, release: &Key) -> Result<Self, HelmError> {
        Self::of_owner(connection, release, HELM).await
    }

    /// Lists the revisions that an adoption has set aside.
    pub async fn read_set_aside(connection: &Connection, release: &Key) -> Result<Self, HelmError> {
        Self::of_owner(connection, release, SET_ASIDE).await
    }

    async fn of_owner(
        connection: &Connection,
        release: &Key,
        owner: &str,
    ) -> Result<Self, HelmError> {
        let selector = format!("owner={owner},name={}", release.name);
        let all = Path::all::<Secret>(Some(&release.namespace));
        let mut revisions = BTreeMap::new();
        for secret in (connection.list_metadata_labelled(&all, &selector, Some)).await? {
            let key = Key::of(&secret);
            let revision = key.name.strip_prefix(&secret_prefix(release));
            let Some(revision) = revision.and_then(|it| it.parse().ok()) else {
                return Err(HelmError::Record(key, unknown_form("name")));
            };
            revisions.insert(revision, secret);
        }
        Ok(Self {
            release: release.clone(),
            revisions,
        })
    }

    /// The number of the latest revision, or 0 if there is none.
    pub fn last_revision(&self) -> u32 {
        self.revisions.last_key_value().map_or(0, |(it, _)| *it)
    }

    /// Whether one of the revisions was [created](Self::create) by us, or follows one that was.
    pub fn was_ejected(&self) -> bool {
        let mut labels = self.revisions.values().filter_map(|it| it.labels.as_ref());
        labels.any(|it| it.contains_key(EJECTED))
    }

    /// The latest record, whatever its status.
    pub async fn latest(&self, connection: &Connection) -> Result<Option<Record>, HelmError> {
        match self.revisions.keys().next_back() {
            Some(&revision) => Self::record(connection, &self.release, revision).await,
            None => Ok(None),
        }
    }

    /// The record of one revision, whether or not it is set aside.
    pub async fn record(
        connection: &Connection,
        release: &Key,
        revision: u32,
    ) -> Result<Option<Record>, HelmError> {
        let key = secret_key(release, revision);
        let secret = connection
            .get::<Secret>(&Path::of::<Secret>(&key.namespace, &key.name))
            .await?;
        let record = secret.map(|it| decode(release, revision, it)).transpose();
        record.map_err(|why| HelmError::Record(key, why))
    }

    /// The record of what runs. None if the release is not installed.
    pub async fn deployed(&self, connection: &Connection) -> Result<Option<Record>, HelmError> {
        let Some(record) = self.latest(connection).await? else {
            return Ok(None);
        };
        match record.info.status {
            RecordStatus::Deployed => Ok(Some(record)),
            RecordStatus::Uninstalled => Ok(None),
            status => Err(HelmError::NotDeployed(record.version, status)),
        }
    }

    /// Hides the revisions from Helm. It is a conflict if Helm has changed one since they were listed.
    ///
    /// The latest goes last. Otherwise an interruption would leave Helm with an old manifest.
    pub async fn set_aside(&self, connection: &Connection) -> Result<(), HelmError> {
        for secret in self.revisions.values() {
            let metadata =
                json!({"resourceVersion": secret.resource_version, "labels": {"owner": SET_ASIDE}});
            (connection.patch(&path_of(secret), &json!({"metadata": metadata}))).await?;
        }
        Ok(())
    }

    /// Shows the revisions to Helm again, the latest first.
    pub async fn restore(&self, connection: &Connection) -> Result<(), HelmError> {
        let patch = json!({"metadata": {"labels": {"owner": HELM}}});
        for secret in self.revisions.values().rev() {
            connection.patch(&path_of(secret), &patch).await?;
        }
        Ok(())
    }

    /// Marks the revisions before `current` as no longer deployed.
    pub async fn supersede(&self, connection: &Connection, current: u32) -> Result<(), HelmError> {
        let is_deployed = |it: &&ObjectMeta| {
            let status = it.labels.as_ref().and_then(|it| it.get("status"));
            status.is_some_and(|it| it == RecordStatus::Deployed.as_str())
        };
        for secret in self
            .revisions
            .range(..current)
            .map(|(_, it)| it)
            .filter(is_deployed)
        {
            let (path, status) = (path_of(secret), RecordStatus::Superseded);
            let mut patch = json!({"metadata": {"labels": {"status": status.as_str()}}});
            let data = connection
                .get::<Secret>(&path)
                .await?
                .and_then(|it| it.data);
            let data = data.and_then(|mut it| it.remove(SECRET_KEY));
            // Helm skips a record that it cannot read.
            if let Some(Ok(data)) = data.map(|it| Record::with_status(&it.0, status)) {
                patch["data"] = json!({SECRET_KEY: ByteString(data)});
            }
            connection.patch(&path, &patch).await?;
        }
        Ok(())
    }

    /// The Secret that holds a record.
    pub fn secret_of(record: &Record) -> Key {
        secret_key(&Key::new(&record.namespace, &record.name), record.version)
    }

    /// Stores a new revision. It is a conflict if one with its number exists.
    pub async fn create(connection: &Connection, record: &Record) -> Result<(), Error> {
        let secret = json!({
            "metadata": {
                "name": Self::secret_of(record).name,
                "labels": {
                    "owner": HELM,
                    "name": record.name,
                    "status": record.info.status.as_str(),
                    "version": record.version.to_string(),
                    EJECTED: "true",
                },
            },
            "type": SECRET_TYPE,
            "data": {SECRET_KEY: ByteString(record.encode())},
        });
        let all = Path::all::<Secret>(Some(&record.namespace));
        connection.create(&all, &secret).await.map(drop)
    }
}

fn decode(release: &Key, revision: u32, secret: Secret) -> Result<Record, RecordError> {
    if secret.type_.as_deref() != Some(SECRET_TYPE) {
        return Err(unknown_form("type"));
    }
    let data = secret.data.and_then(|mut it| it.remove(SECRET_KEY));
    let lacking = || RecordError::Damaged(format!("it has no key {SECRET_KEY}"));
    let record = Record::decode(&data.ok_or_else(lacking)?.0)?;
    if Key::new(&record.namespace, &record.name) != *release || record.version != revision {
        let why = "it is of another release, namespace or revision than the Secret's name says";
        return Err(RecordError::Damaged(why.into()));
    }
    Ok(record)
}

fn path_of(secret: &ObjectMeta) -> Path {
    let Key { namespace, name } = Key::of(secret);
    Path::of::<Secret>(&namespace, &name)
}

fn secret_key(release: &Key, revision: u32) -> Key {
    Key::new(
        &release.namespace,
        format!("{}{revision}", secret_prefix(release)),
    )
}

fn secret_prefix(release: &Key) -> String {
    format!("sh.helm.release.v1.{}.v", release.name)
}

fn unknown_form(part: &str) -> RecordError {
    RecordError::UnknownForm(part.into())
}
