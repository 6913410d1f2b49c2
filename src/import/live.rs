//! Reading a Cluster's class, its Helm releases and the Secrets around them. Nothing is written.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Secret;
use serde_json::Value as Json;

use super::error::Error;
use super::references::{TemplateRef, template_refs};
use super::secrets::KnownSecrets;
use crate::cluster::{self, Connection, HelmHistory, Path, helm_releases};
use crate::helm::Record;
use crate::key::Key;
use crate::limits::{Limits, Size};
use crate::management::{DISCOVERY_MAX_AGE, Management, Reader};

/// A ClusterClass and its templates, as the server has them.
pub struct LiveClass {
    pub key: Key,
    pub object: Json,
    pub templates: BTreeMap<TemplateRef, Json>,
}

pub async fn read_class(management: &Management, key: Key) -> Result<LiveClass, Error> {
    let reader = Reader::from(management);
    let object = reader.class(key.clone()).await?;
    let object = object.ok_or_else(|| Error::NoClass(key.clone()))?;
    let discovery = management.discovery(DISCOVERY_MAX_AGE).await?;
    let mut templates = BTreeMap::new();
    for (_, reference) in template_refs(&object) {
        let unusable = |why: String| Error::Template {
            class: key.clone(),
            template: reference.to_string(),
            why,
        };
        // Patches select by API version, so the template is read in the one that the class names.
        let kind = discovery.find(&reference.api_version, &reference.kind);
        let kind = kind.filter(|it| it.namespaced && it.name.ends_with("Template"));
        let kind = kind.ok_or_else(|| {
            unusable(format!(
                "is no kind of template in {}",
                reference.api_version
            ))
        })?;
        let read = reader.get(kind, Key::new(&key.namespace, &reference.name));
        let template =
            (read.await).map_err(|error| unusable(format!("cannot be read: {error}")))?;
        let template = template.ok_or_else(|| unusable("does not exist".into()))?;
        templates.insert(reference, template);
    }
    Ok(LiveClass {
        key,
        object,
        templates,
    })
}

/// Learns the Secrets of one namespace, or of all.
pub async fn read_secrets(
    connection: &Connection,
    namespace: Option<&str>,
    known: &mut KnownSecrets,
) -> Result<(), cluster::Error> {
    let learn = |mut secret: Json| {
        if let Some(fields) = secret.as_object_mut() {
            // The items of a list have no kind.
            fields.insert("kind".into(), "Secret".into());
        }
        known.learn(&secret);
    };
    let path = Path::all::<Secret>(namespace);
    (connection.list_each(&path, "owner!=helm", learn).await).map(drop)
}

/// The deployed records in the order of their first install, and why each other release has none.
#[derive(Default)]
pub struct Releases {
    pub records: Vec<Record>,
    pub unreadable: Vec<(Key, String)>,
}

/// Reads the releases in `wanted`, or all if that is empty.
pub async fn read_releases(
    connection: &Connection,
    wanted: &[Key],
    limits: &Limits,
) -> Result<Releases, Error> {
    let mut keys = helm_releases(connection).await.map_err(Error::Secrets)?;
    if let Some(unknown) = wanted.iter().find(|it| !keys.contains(it)) {
        return Err(Error::NoRelease(unknown.clone()));
    }
    if !wanted.is_empty() {
        keys = wanted.iter().cloned().collect::<BTreeSet<_>>();
    }
    let (mut releases, mut bytes) = (Releases::default(), 0);
    for key in keys {
        let read = async {
            (HelmHistory::read(connection, &key)
                .await?
                .deployed(connection))
            .await
        };
        match read.await {
            Ok(None) => {}
            Ok(Some(record)) if bytes > limits.unpacked_bytes => {
                let why = format!(
                    "the records before it have more than {} (--max-unpacked-size); choose fewer with --release",
                    Size(limits.unpacked_bytes)
                );
                (releases.unreadable).push((Key::new(record.namespace, record.name), why));
            }
            Ok(Some(record)) => {
                bytes += serde_json::to_vec(&record).map_or(0, |it| it.len() as u64);
                releases.records.push(record);
            }
            Err(error) => releases.unreadable.push((key, error.to_string())),
        }
    }
    releases.records.sort_by_key(|record| {
        let time = record.info.first_deployed.as_deref();
        time.and_then(|it| it.parse::<jiff::Timestamp>().ok())
    });
    Ok(releases)
}
