//! The digests that pin a release to the content that was first fetched.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Error;
use super::digest::{Blob, Digest};
use crate::api::{ClusterStackRelease, annotation};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::ChartRef;
use crate::stored::StoredAnnotation;

/// The pins annotation. Changing its key or format needs a migration.
const PINS: StoredAnnotation = StoredAnnotation {
    name: annotation::PINS,
    version: 1,
    damaged: Reason::InvalidPins,
    remedy: "restore it, or set clusterstack.x-k8s.io/accept-content to pin what the source has now",
};

/// The digests that the release is held to, once it has been downloaded.
pub fn pins_of(release: &ClusterStackRelease) -> Result<Option<Pins>, Problem> {
    // Revisions store pins too, so the version is a field of `Pins`.
    PINS.parse(&release.metadata)
}

/// The digest of each asset and dependency of a release.
///
/// A tenant can edit them, so they say what is wanted and prove nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pins {
    version: Format,
    pub(super) assets: BTreeMap<String, Digest>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    dependencies: BTreeMap<String, Digest>,
}

impl Pins {
    pub(super) fn new(
        assets: &BTreeMap<String, Blob>,
        dependencies: &BTreeMap<ChartRef, Blob>,
    ) -> Self {
        Self {
            version: Format,
            assets: (assets.iter())
                .map(|(name, blob)| (name.clone(), blob.digest))
                .collect(),
            dependencies: (dependencies.iter())
                .map(|(chart, blob)| (label(chart), blob.digest))
                .collect(),
        }
    }

    pub(super) fn of_chart(chart: &ChartRef, digest: Digest) -> Self {
        Self {
            dependencies: [(label(chart), digest)].into(),
            ..Self::default()
        }
    }

    pub(super) fn dependency(&self, chart: &ChartRef) -> Option<Digest> {
        self.dependencies.get(&label(chart)).copied()
    }

    pub(super) fn digests(&self) -> impl Iterator<Item = Digest> {
        let all = self.assets.values().chain(self.dependencies.values());
        all.copied()
    }

    /// A digest that is equal only for equal pins.
    pub(super) fn key(&self) -> Digest {
        let boundary = self.assets.len().to_le_bytes();
        let mut parts: Vec<&dyn AsRef<[u8]>> = vec![&boundary];
        for (name, digest) in self.assets.iter().chain(&self.dependencies) {
            parts.push(name);
            parts.push(digest);
        }
        Digest::key(&parts)
    }
}

impl Digest {
    /// Fails if another digest is `pinned`.
    pub(super) fn check_pin(self, pinned: Option<Self>) -> Result<(), Error> {
        match pinned {
            Some(pinned) if pinned != self => Err(Error::NotAsPinned(format!(
                "the source has {self} in place of {pinned}"
            ))),
            _ => Ok(()),
        }
    }
}

/// The key under which a dependency's pin is stored. Changing it needs a migration.
pub(super) fn label(chart: &ChartRef) -> String {
    format!("{} {} from {}", chart.name, chart.version, chart.repository)
}

/// The one format that this version reads and writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
struct Format;

impl From<Format> for u32 {
    fn from(Format: Format) -> Self {
        PINS.version
    }
}

impl TryFrom<u32> for Format {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        if version == u32::from(Self) {
            Ok(Self)
        } else {
            Err(format!(
                "pins of format {version} need another operator version"
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pins_that_cannot_be_read_name_the_way_out() {
        for text in ["{", r#"{"version":2,"assets":{}}"#] {
            let metadata = json!({"annotations": {annotation::PINS: text}});
            let release = serde_json::from_value(json!({"metadata": metadata, "spec": {}}));
            let problem = pins_of(&release.unwrap()).unwrap_err();
            assert_eq!(problem.reason, Reason::InvalidPins);
            assert!(problem.message.contains(annotation::ACCEPT_CONTENT));
        }
    }

    #[test]
    fn the_stored_form_is_versioned() {
        let blob = Blob::new("abc");
        let chart = ChartRef {
            repository: "https://charts.example/stable".into(),
            name: "cni".into(),
            version: "1.x".into(),
        };
        let pins = Pins::new(
            &[("metadata.yaml".to_owned(), blob.clone())].into(),
            &[(chart, blob.clone())].into(),
        );
        let mut stored = json!({
            "version": 1,
            "assets": {"metadata.yaml": blob.digest},
            "dependencies": {"cni 1.x from https://charts.example/stable": blob.digest},
        });
        assert_eq!(json!(pins), stored);
        assert_eq!(Pins::deserialize(&stored).unwrap(), pins);

        stored["version"] = json!(2);
        let error = Pins::deserialize(&stored).unwrap_err();
        assert!(error.to_string().contains("format 2"), "{error}");
    }
}
