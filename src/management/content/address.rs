//! Where stored bytes are.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::source::Digest;

/// The start of each Secret's name. Changing it needs a migration.
const PREFIX: &str = "clusterstack-content-";
/// How many digits of the digest are in a Secret's name. Changing it needs a migration.
const NAME_DIGITS: usize = 32;
/// The most content in one Secret, which can hold 1 MiB. Changing it needs a migration.
pub(super) const PART_BYTES: usize = 960 << 10;

/// The digest and size of stored content, which determine the names of its Secrets. It is stored in
/// annotations. Changing it needs a migration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub digest: Digest,
    pub size: u32,
}

impl Address {
    /// Content of 4 GiB or more gets an address at which it is never found.
    pub fn of(content: &[u8]) -> Self {
        Self {
            digest: Digest::of(content),
            size: content.len().try_into().unwrap_or(u32::MAX),
        }
    }

    /// What the names of its Secrets start with.
    pub fn stem(&self) -> String {
        format!("{PREFIX}{}", &self.digest.hex()[..NAME_DIGITS])
    }

    /// The names of its Secrets, in the order of their content. Changing them needs a migration.
    pub fn secrets(&self) -> impl Iterator<Item = String> + use<> {
        let (stem, parts) = (self.stem(), (self.size as usize).div_ceil(PART_BYTES));
        (0..parts).map(move |part| format!("{stem}-{part}"))
    }

    /// The [`stem`](Self::stem) of a Secret that is named like one of the store.
    pub(super) fn stem_of(secret: &str) -> Option<&str> {
        let (stem, part) = secret.rsplit_once('-')?;
        let is_ours = stem.strip_prefix(PREFIX)?.len() == NAME_DIGITS;
        (is_ours && part.parse::<u32>().is_ok()).then_some(stem)
    }
}

impl fmt::Display for Address {
    /// Its Secrets, as a message names them.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.secrets().count() {
            0 | 1 => write!(f, "Secret {}-0", self.stem()),
            count => write!(f, "Secrets {}-0 to -{}", self.stem(), count - 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_follow_from_the_digest_and_the_size() {
        let name = "clusterstack-content-ba7816bf8f01cfea414140de5dae2223-0";
        let address = Address::of(b"abc");
        assert_eq!(address.secrets().collect::<Vec<_>>(), [name]);
        assert_eq!(Address::stem_of(name), Some(&*address.stem()));
        assert_eq!(Address::stem_of("clusterstack-content-mine-0"), None);
        let count = |size| Address::of(&vec![0; size]).secrets().count();
        assert_eq!([983_040, 983_041].map(count), [1, 2]);
    }
}
