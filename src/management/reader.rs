//! Reading the objects that a reconcile depends on.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::client::{DISCOVERY_MAX_AGE, Management, capi_kind};
use super::context::Context;
use crate::capi::{self, text};
use crate::cluster::{self, Kind};
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;

/// Is told of each object before it is read, so that a change to it can cause another reconcile.
pub trait Track: Sync {
    /// Notes that the reconcile depends on the object.
    fn depends_on(&self, kind: &Kind, key: Key);
}

/// Reads objects for one reconcile.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    /// Where the objects are.
    pub management: &'a Management,
    /// None if changes are of no interest.
    pub tracker: Option<&'a dyn Track>,
}

/// A Secret's data, and the version that it was read at.
pub struct SecretData {
    pub data: BTreeMap<String, Vec<u8>>,
    pub version: Option<String>,
}

impl<'a> From<&'a Management> for Reader<'a> {
    /// A reader whose reads trigger no later reconcile.
    fn from(management: &'a Management) -> Self {
        Self {
            management,
            tracker: None,
        }
    }
}

impl Reader<'_> {
    /// A copy of this reader whose reads trigger no later reconcile.
    #[must_use]
    pub fn untracked(self) -> Self {
        Self {
            tracker: None,
            ..self
        }
    }

    /// Asks for a reconcile when the object changes.
    pub fn track(self, kind: &Kind, key: Key) {
        if let Some(tracker) = self.tracker {
            tracker.depends_on(kind, key);
        }
    }

    /// Reads a namespaced object, if it exists.
    pub async fn get<T: DeserializeOwned>(
        self,
        kind: &Kind,
        key: Key,
    ) -> Result<Option<T>, cluster::Error> {
        let path = kind.collection(Some(&key.namespace)).join(&key.name);
        self.track(kind, key);
        self.management.get(&path).await
    }

    /// Reads a Secret, if it exists.
    pub async fn secret(self, namespace: &str, name: &str) -> Result<Option<SecretData>, Problem> {
        let secret = self
            .get::<Secret>(&Kind::of::<Secret>(), Key::new(namespace, name))
            .await;
        Ok(secret
            .context(format!("reading Secret {name}"))?
            .map(|secret| SecretData {
                data: (secret.data.into_iter().flatten())
                    .map(|(key, value)| (key, value.0))
                    .collect(),
                version: secret.metadata.resource_version,
            }))
    }

    /// Reads a ClusterClass, if it and its kind exist.
    pub async fn class(self, key: Key) -> Result<Option<Json>, Problem> {
        let discovery = self.management.discovery(DISCOVERY_MAX_AGE).await?;
        let Some(kind) = capi_kind(&discovery, "ClusterClass", None) else {
            return Ok(None);
        };
        let what = format!("reading ClusterClass {}", key.name);
        self.get(kind, key).await.context(what)
    }

    /// Reads the object that a field of the Cluster's spec refers to, if the field is set.
    ///
    /// It is looked for in the Cluster's namespace only, whatever the reference says.
    pub async fn referenced(self, cluster: &Json, field: &str) -> Result<Option<Json>, Problem> {
        let reference = &cluster["spec"][field];
        let (Some(kind), Some(name)) = (text(&reference["kind"]), text(&reference["name"])) else {
            return Ok(None);
        };
        let unusable = |why: &str| {
            let message = format!("spec.{field} of the Cluster names {kind} {name}, {why}");
            Problem::retry(Reason::ReferenceUnreadable, message)
        };
        let mut found = referenced_kind(self.management, DISCOVERY_MAX_AGE, reference).await?;
        if found.is_none() {
            found = referenced_kind(self.management, Duration::from_secs(1), reference).await?;
        }
        let kind = found.ok_or_else(|| {
            unusable("whose CRD is not installed or has no Cluster API contract label")
        })?;
        if !kind.namespaced || kind.group.is_empty() {
            return Err(unusable("which is no provider's object"));
        }
        match self
            .get(&kind, Key::new(capi::key_of(cluster).namespace, name))
            .await
        {
            Ok(None) => Err(unusable("which does not exist")),
            Ok(found) => Ok(found),
            Err(error) => Err(unusable(&format!("which cannot be read: {error}"))),
        }
    }
}

async fn referenced_kind(
    management: &Management,
    max_age: Duration,
    reference: &Json,
) -> Result<Option<Kind>, Problem> {
    let discovery = management.discovery(max_age).await?;
    let name = text(&reference["kind"]).unwrap_or_default();
    if let Some(api_version) = text(&reference["apiVersion"]) {
        return Ok(discovery.find(api_version, name).cloned());
    }
    let group = text(&reference["apiGroup"]).unwrap_or_default();
    let Some(any) = discovery.versions_of(group, name).next() else {
        return Ok(None);
    };
    let labels = management
        .crd_labels(&format!("{}.{group}", any.plural))
        .await?;
    let version = labels.as_ref().and_then(capi::contract_version);
    let mut served = discovery.versions_of(group, name);
    Ok(served
        .find(|kind| Some(kind.version.as_str()) == version)
        .cloned())
}
