//! The Secrets in which Helm keeps the revisions of a release.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::cluster::{Connection, Error, Path};
use crate::helm::{Record, RecordError, RecordStatus};
use crate::key::Key;

const SECRET_TYPE: &str = "helm.sh/release.v1";
const SECRET_KEY: &str = "release";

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
    let all = Path::all::<Secret>(None);
    let listed = connection.list_metadata_labelled(&all, "owner=helm", release);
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
        let selector = format!("owner=helm,name={}", release.name);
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

    /// The latest record, whatever its status.
    pub async fn latest(&self, connection: &Connection) -> Result<Option<Record>, HelmError> {
        let Some((&revision, metadata)) = self.revisions.last_key_value() else {
            return Ok(None);
        };
        let key = Key::of(metadata);
        let path = Path::of::<Secret>(&key.namespace, &key.name);
        let Some(secret) = connection.get::<Secret>(&path).await? else {
            return Ok(None);
        };
        let record = self.decode(revision, secret);
        record.map(Some).map_err(|why| HelmError::Record(key, why))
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

    fn decode(&self, revision: u32, secret: Secret) -> Result<Record, RecordError> {
        if secret.type_.as_deref() != Some(SECRET_TYPE) {
            return Err(unknown_form("type"));
        }
        let data = secret.data.and_then(|mut it| it.remove(SECRET_KEY));
        let lacking = || RecordError::Damaged(format!("it has no key {SECRET_KEY}"));
        let record = Record::decode(&data.ok_or_else(lacking)?.0)?;
        if Key::new(&record.namespace, &record.name) != self.release || record.version != revision {
            let why = "it is of another release, namespace or revision than the Secret's name says";
            return Err(RecordError::Damaged(why.into()));
        }
        Ok(record)
    }
}

fn secret_prefix(release: &Key) -> String {
    format!("sh.helm.release.v1.{}.v", release.name)
}

fn unknown_form(part: &str) -> RecordError {
    RecordError::UnknownForm(part.into())
}
