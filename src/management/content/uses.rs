//! The annotation in which a cluster's state names the stored content that it needs.
//!
//! The collector reads it from a listing of metadata, and need not open each state.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::address::Address;
use super::index::ContentId;
use crate::stored::StoredAnnotation;

/// Changing this annotation's key or format needs a migration.
const USES: StoredAnnotation = StoredAnnotation::recoverable("clusterstack.x-k8s.io/uses", 1);

/// One thing that is needed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Used {
    /// A release or an extra chart, in the namespace of its ClusterStackRelease.
    Content { namespace: String, id: ContentId },
    /// Settings, in the user's own namespace.
    Settings(Address),
}

/// All that one state needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uses {
    pub items: BTreeSet<Used>,
}

impl FromIterator<Used> for Uses {
    fn from_iter<I: IntoIterator<Item = Used>>(items: I) -> Self {
        Self {
            items: items.into_iter().collect(),
        }
    }
}

impl Uses {
    /// None if the Secret has none that this version can read.
    pub fn of(secret: &ObjectMeta) -> Option<Self> {
        USES.read(secret).ok()?
    }

    /// As a Secret's `metadata.annotations`.
    pub fn annotations(&self) -> Json {
        json!({USES.name: USES.encode_sorted(self)})
    }
}
