//! SHA-256, as the name of content and as a compact key.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest as _, Sha256};

/// A SHA-256 hash. It prints as `sha256:<hex>`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Digest([u8; 32]);

impl Digest {
    pub fn of(content: &[u8]) -> Self {
        Self(Sha256::digest(content).into())
    }

    /// Hashes a sequence of parts into a key. Moving a byte from one part to the next changes the
    /// key.
    ///
    /// Some keys are file names in the disk cache. Changing the encoding needs a migration.
    pub fn key(parts: &[&dyn AsRef<[u8]>]) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            let part = part.as_ref();
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }

    /// Reads 64 hexadecimal digits, with or without `sha256:` before them.
    pub fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.strip_prefix("sha256:").unwrap_or(text), &mut bytes).ok()?;
        Some(Self(bytes))
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("expected sha256: and 64 hexadecimal digits"))
    }
}

/// Content with the digest that we computed for it.
#[derive(Clone, Debug)]
pub(super) struct Blob {
    pub digest: Digest,
    pub content: Bytes,
}

impl Blob {
    pub fn new(content: impl Into<Bytes>) -> Self {
        let content = content.into();
        let digest = Digest::of(&content);
        Self { digest, content }
    }
}

/// Computes the digest of each entry.
pub(super) fn blobs(contents: &BTreeMap<String, Bytes>) -> BTreeMap<String, Blob> {
    let pairs = contents.iter();
    pairs
        .map(|(name, content)| (name.clone(), Blob::new(content.clone())))
        .collect()
}

/// Drops the digest of each entry.
pub(super) fn contents<K: Clone + Ord>(blobs: &BTreeMap<K, Blob>) -> BTreeMap<K, Bytes> {
    let pairs = blobs.iter();
    pairs
        .map(|(key, blob)| (key.clone(), blob.content.clone()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn both_spellings_of_a_digest_are_read() {
        let digest = Digest::of(b"abc");
        assert_eq!(Digest::parse(ABC), Some(digest));
        assert_eq!(Digest::parse(&format!("sha256:{ABC}")), Some(digest));
        assert_eq!(Digest::parse(&format!("sha512:{ABC}")), None);
        assert_eq!(Digest::parse(&ABC[2..]), None);
    }

    #[test]
    fn the_parts_of_a_key_do_not_run_together() {
        assert_ne!(Digest::key(&[&"ab", &"c"]), Digest::key(&[&"a", &"bc"]));
    }
}
