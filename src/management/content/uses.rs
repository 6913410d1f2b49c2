//! The annotation in which a cluster's state names the stored content that it needs.
//!
//! The collector reads it from a listing of metadata, and need not open each state.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::address::Address;
use super::index::ContentId;

const ANNOTATION: &str = "clusterstack.x-k8s.io/uses";
const FORMAT: u32 = 1;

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
    version: u32,
    pub items: BTreeSet<Used>,
}

impl FromIterator<Used> for Uses {
    fn from_iter<I: IntoIterator<Item = Used>>(items: I) -> Self {
        Self {
            version: FORMAT,
            items: items.into_iter().collect(),
        }
    }
}

impl Uses {
    /// None if the Secret has none that this version can read.
    pub fn of(secret: &ObjectMeta) -> Option<Self> {
        let uses = serde_json::from_str(secret.annotations.as_ref()?.get(ANNOTATION)?).ok();
        uses.filter(|it: &Self| it.version <= FORMAT)
    }

    /// As a Secret's `metadata.annotations`.
    pub fn annotations(&self) -> Json {
        json!({ANNOTATION: json!(self).to_string()})
    }
}
