//! The annotation in which a ClusterStackRelease lists the stored content that can be trusted.
//!
//! Only content that came from its source and passed every check is listed. Tenants cannot write
//! releases, so they cannot list their own content.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::address::Address;
use crate::api::{ClusterStackRelease, ExtraChart, SourceSpec};
use crate::digest::digest;
use crate::problem::Problem;

use crate::source::{Digest, Pins};
use crate::stored::StoredAnnotation;

/// The index annotation. Changing its key or format needs a migration.
const INDEX: StoredAnnotation =
    StoredAnnotation::recoverable("clusterstack.x-k8s.io/stored-content", 1);
/// No larger content is entered, so that no annotation can make a read take more memory.
pub const MAX_ENTRY_BYTES: u32 = 256 << 20;

/// Identifies pinned content together with its source. The id is stored in annotations. Changing
/// how it is computed needs a migration.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ContentId(String);

impl ContentId {
    /// The id of a release's content. It does not depend on the credentials.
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub entries: BTreeMap<ContentId, Entry>,
}

impl Index {
    /// Reads the release's index. A damaged index counts as empty, so the content is fetched and
    /// listed again.
    pub fn of(release: &ClusterStackRelease) -> Result<Self, Problem> {
        let mut index: Self = (INDEX.read_unless_damaged(&release.metadata)?).unwrap_or_default();
        (index.entries).retain(|_, it| it.address.size <= MAX_ENTRY_BYTES);
        Ok(index)
    }

    /// Writes the index into the release's annotations.
    pub fn note_in(&self, release: &mut ClusterStackRelease) {
        if self.entries.is_empty() {
            release.annotations_mut().remove(INDEX.name);
        } else {
            let text = INDEX.encode_sorted(self);
            release.annotations_mut().insert(INDEX.name.into(), text);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
