//! The annotation by which a ClusterStackRelease vouches for stored content.
//!
//! Only content that came from its source, with every check, is entered. Tenants cannot write
//! releases, so they cannot enter their own.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::address::Address;
use crate::api::{ClusterStackRelease, ExtraChart, SourceSpec};
use crate::digest::digest;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::source::{Digest, Pins};

const ANNOTATION: &str = "clusterstack.x-k8s.io/stored-content";
const FORMAT: u32 = 1;
/// No larger content is entered, so that no annotation can make a read take more memory.
pub const MAX_ENTRY_BYTES: u32 = 256 << 20;

/// Names pinned content together with where it came from. This is part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ContentId(String);

impl ContentId {
    /// Other credentials for the same repository give the same one.
    pub fn of_release(name: &str, source: Option<&SourceSpec>, pins: &Pins) -> Self {
        let repository = source.map(|it| (&it.github, &it.oci));
        Self(digest(&("release", name, repository, pins)))
    }

    pub fn of_chart(chart: &ExtraChart, pin: &str) -> Self {
        Self(digest(&("chart", chart.label(), pin)))
    }
}

/// One stored release or extra chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub address: Address,
    /// The fingerprint of the key whose signature was verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signer: Option<Digest>,
}

/// A release's own content, and earlier content of its namespace that clusters may still need.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Index {
    pub entries: BTreeMap<ContentId, Entry>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl Index {
    /// One that is damaged is an empty one, so the content is fetched and entered again.
    pub fn of(release: &ClusterStackRelease) -> Result<Self, Problem> {
        let text = release.annotations().get(ANNOTATION).map_or("", |it| it);
        match serde_json::from_str(text) {
            Ok(Versioned { version }) if version > FORMAT => {
                let message = format!(
                    "the annotation {ANNOTATION} has format {version}, from a newer operator; run that one"
                );
                Err(Problem::stall(Reason::NewerFormat, message))
            }
            _ => {
                let mut index: Self = serde_json::from_str(text).unwrap_or_default();
                (index.entries).retain(|_, it| it.address.size <= MAX_ENTRY_BYTES);
                Ok(index)
            }
        }
    }

    /// Puts it into the release's annotations.
    pub fn note_in(&self, release: &mut ClusterStackRelease) {
        if self.entries.is_empty() {
            release.annotations_mut().remove(ANNOTATION);
        } else {
            let text = json!({"version": FORMAT, "entries": self.entries}).to_string();
            release.annotations_mut().insert(ANNOTATION.into(), text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If this fails, an upgrade no longer finds what is stored.
    #[test]
    fn ids_stay_the_same_and_tell_sources_apart() {
        let id = |source: serde_json::Value| {
            let source: Option<SourceSpec> = serde_json::from_value(source).unwrap();
            ContentId::of_release("a-b-1-34-v1", source.as_ref(), &Pins::default()).0
        };
        let stored = r#"["release","a-b-1-34-v1",[{"owner":"a","repository":"b"},null],{"version":1,"assets":{}}]"#;
        let github = json!({"owner": "a", "repository": "b"});
        let expected = Digest::of(stored.as_bytes()).hex()[..24].to_owned();
        assert_eq!(id(json!({"github": github})), expected);
        assert_eq!(
            id(json!({"github": github, "secretRef": {"name": "token"}})),
            expected
        );
        assert_ne!(id(json!(null)), expected);
    }
}
