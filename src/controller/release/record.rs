//! What a ClusterStackRelease keeps in its metadata, where a move or a restore does not drop it.

use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::api::{ClusterStackRelease, Values, annotation};
use crate::cluster::{Entry, Inventory, ObjectId};
use crate::controller::Operator;
use crate::controller::problem::Problem;
use crate::controller::report::edit;

const FORMAT: u32 = 1;

/// The objects of the class chart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// The digest of what they were rendered from, once all are applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<String>,
    /// The `classValues` that they were rendered with.
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub values: Values,
    pub objects: Inventory,
    /// The Go operator applied the class, and we have not yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_inherited: bool,
}

impl Record {
    /// A record that is damaged is an empty one, which removes nothing.
    pub fn of(release: &ClusterStackRelease) -> Result<Self, Problem> {
        let stored = release.annotations().get(annotation::INVENTORY);
        let stored: Json = stored
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default();
        if let Some(version) = stored["version"]
            .as_u64()
            .filter(|version| *version > FORMAT.into())
        {
            let message = format!(
                "the annotation {} has format {version}, from a newer operator; run that one",
                annotation::INVENTORY
            );
            return Err(Problem::stall("NewerFormat", message));
        }
        Ok(serde_json::from_value(stored).unwrap_or_else(|_| Self::from_status(release)))
    }

    /// The Go operator lists what it has applied in the status alone.
    fn from_status(release: &ClusterStackRelease) -> Self {
        let is_unrecorded = !release.annotations().contains_key(annotation::INVENTORY);
        let status = release.status.as_ref().filter(|_| is_unrecorded);
        let lines = status.into_iter().flat_map(|status| &status.resources);
        let applied = lines.filter(|line| line.status.as_deref() == Some("synced"));
        let entries: Vec<_> = applied
            .filter_map(|line| {
                let id = ObjectId {
                    group: line.group.clone().unwrap_or_default(),
                    kind: line.kind.clone()?,
                    namespace: line.namespace.clone().filter(|name| !name.is_empty()),
                    name: line.name.clone()?,
                };
                Some(Entry::new(id, line.version.as_deref()?))
            })
            .collect();
        Self {
            version: FORMAT,
            inputs: None,
            values: Values::default(),
            is_inherited: !entries.is_empty() || status.is_some_and(|status| status.ready),
            objects: entries.into(),
        }
    }

    pub async fn store(
        &self,
        operator: &Operator,
        release: &mut ClusterStackRelease,
    ) -> Result<(), Problem> {
        edit(operator, release, |release| {
            release
                .annotations_mut()
                .insert(annotation::INVENTORY.into(), json!(self).to_string());
        })
        .await
    }
}
