//! The stored record of what a chart generated.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::certificate::{Certificate, Role};
use super::instances::Instances;

/// Bytes of entries that are kept although the last render did not ask for them.
pub(super) const SPARE_BYTES: usize = 64 << 10;

/// What one cluster's chart has generated. It holds keys and passwords, so it belongs in a Secret.
///
/// Renders that generate nothing new leave it equal, and equal ledgers serialize to equal bytes.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    version: Format,
    charts: Instances,
    entries: BTreeMap<Digest, Entry>,
}

impl Ledger {
    /// Keeps all of `used`, and as many `spare` entries as [`SPARE_BYTES`] allows.
    ///
    /// Spare entries bring back the same password when a chart's `lookup` stops finding it, or when
    /// a feature is switched off and on again. Authorities are kept first, then the newest.
    pub(super) fn new(
        charts: Instances,
        mut used: BTreeMap<Digest, Entry>,
        spare: BTreeMap<Digest, Entry>,
    ) -> Self {
        let mut spare = Vec::from_iter(spare);
        spare.sort_by_key(|(_, entry)| std::cmp::Reverse((entry.is_authority(), entry.made)));
        let mut room = SPARE_BYTES;
        for (key, entry) in spare {
            if let Some(left) = room.checked_sub(entry.size()) {
                room = left;
                used.insert(key, entry);
            }
        }
        Self {
            version: Format::V1,
            charts,
            entries: used,
        }
    }

    pub(super) fn into_parts(self) -> (Instances, BTreeMap<Digest, Entry>) {
        (self.charts, self.entries)
    }

    /// Its values, by the keys of their calls.
    pub fn entries(&self) -> &BTreeMap<Digest, Entry> {
        &self.entries
    }

    /// The ledger of the same charts with other values, or with the same ones under other keys.
    #[must_use]
    pub fn with_entries(&self, entries: BTreeMap<Digest, Entry>) -> Self {
        Self {
            version: self.version,
            charts: self.charts.clone(),
            entries,
        }
    }

    /// One ledger with the values of several. Of two charts with one name, the first counts.
    pub fn merged(ledgers: impl IntoIterator<Item = Self>) -> Self {
        let mut merged = Self::default();
        for mut ledger in ledgers {
            merged.charts.absorb(ledger.charts);
            ledger.entries.append(&mut merged.entries);
            merged.entries = ledger.entries;
        }
        merged
    }
}

impl fmt::Debug for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ledger({} entries)", self.entries.len())
    }
}

/// A ledger of another format fails to load; read as empty, it would replace every key.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Format {
    #[default]
    #[serde(rename = "1")]
    V1,
}

/// One generated value.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub(super) made: Timestamp,
    #[serde(flatten)]
    pub(super) content: Content,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Content {
    Text(String),
    /// A reading of the clock: the value is [`Entry::made`].
    Clock {},
    Certificate {
        /// The call without its template file and occurrence.
        recipe: Digest,
        #[serde(flatten)]
        certificate: Box<Certificate>,
    },
}

impl Entry {
    /// What a template can print of it. A time has too many forms to list.
    pub fn texts(&self) -> Vec<&str> {
        match &self.content {
            Content::Text(text) => vec![text],
            Content::Clock {} => Vec::new(),
            Content::Certificate { certificate, .. } => {
                vec![&certificate.pem, &certificate.key_pem]
            }
        }
    }

    /// The text, if it is one, to give the call another.
    pub fn text_mut(&mut self) -> Option<&mut String> {
        match &mut self.content {
            Content::Text(text) => Some(text),
            Content::Certificate { .. } | Content::Clock {} => None,
        }
    }

    /// The time, if it is a reading of the clock.
    pub fn time(&self) -> Option<Timestamp> {
        matches!(self.content, Content::Clock {}).then_some(self.made)
    }

    /// For a certificate, the [`Made::recipe`](super::Made::recipe) of its call.
    pub fn recipe(&self) -> Option<Digest> {
        match &self.content {
            Content::Certificate { recipe, .. } => Some(*recipe),
            Content::Text(_) | Content::Clock {} => None,
        }
    }

    /// The certificate and its key, if it is one.
    pub fn certificate(&self) -> Option<&Certificate> {
        match &self.content {
            Content::Certificate { certificate, .. } => Some(certificate),
            Content::Text(_) | Content::Clock {} => None,
        }
    }

    /// The same, to give the call another certificate.
    pub fn certificate_mut(&mut self) -> Option<&mut Certificate> {
        match &mut self.content {
            Content::Certificate { certificate, .. } => Some(certificate),
            Content::Text(_) | Content::Clock {} => None,
        }
    }

    /// Whether it is a reading of the clock.
    pub fn is_clock(&self) -> bool {
        matches!(self.content, Content::Clock {})
    }

    /// Whether it is a certificate that signs others.
    pub fn is_authority(&self) -> bool {
        self.certificate()
            .is_some_and(|certificate| certificate.facts.role == Role::Authority)
    }

    /// About the bytes that this entry and its key take as JSON.
    pub(super) fn size(&self) -> usize {
        const ENVELOPE: usize = 96;
        const CERTIFICATE_FIELDS: usize = 320;
        ENVELOPE
            + match &self.content {
                Content::Text(text) => text.len(),
                Content::Clock {} => 0,
                Content::Certificate { certificate, .. } => {
                    CERTIFICATE_FIELDS
                        + certificate.pem.len()
                        + certificate.key_pem.len()
                        + certificate.facts.common_name.len()
                }
            }
    }
}

/// Half a SHA-256, which stands for things that are too long or too secret to store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest([u8; 16]);

impl Digest {
    /// Hashes a sequence of parts; where one part ends and the next begins matters.
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        let hash = hasher.finalize();
        Self(std::array::from_fn(|index| hash[index]))
    }

    /// The digest itself, to be a part of another.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        hex::encode(digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self)
    }
}
