//! The names of a Cluster's ClusterAddon and state Secret. Objects are stored under these names, so
//! changing them needs a migration.

use sha2::{Digest, Sha256};

use crate::key::{Key, MAX_NAME_LENGTH};

const PREFIX: &str = "cluster-addon-";
const STATE_SUFFIX: &str = "-state";
const HASH_LENGTH: usize = 16;

/// The ClusterAddon of a Cluster.
pub fn key_for(cluster: &Key) -> Key {
    let name = format!("{PREFIX}{}", cluster.name);
    Key::new(&cluster.namespace, shorten(&name, MAX_NAME_LENGTH))
}

/// The Cluster that a ClusterAddon of this name belongs to, unless the name is shortened.
pub fn cluster_for(addon: &Key) -> Option<Key> {
    Some(Key::new(&addon.namespace, addon.name.strip_prefix(PREFIX)?))
}

/// The state Secret of a ClusterAddon.
pub fn secret_name(addon: &str) -> String {
    shorten(addon, MAX_NAME_LENGTH - STATE_SUFFIX.len()) + STATE_SUFFIX
}

/// A ClusterAddon whose state Secret this is. Of a shortened name it gives the short form.
pub fn addon_for(secret: &Key) -> Option<Key> {
    Some(Key::new(
        &secret.namespace,
        secret.name.strip_suffix(STATE_SUFFIX)?,
    ))
}

/// A name that is too long gets exactly `length` characters, and ends in a hash of all of it.
fn shorten(name: &str, length: usize) -> String {
    if name.len() <= length {
        return name.to_owned();
    }
    let start = &name[..name.floor_char_boundary(length - HASH_LENGTH - 1)];
    // No part of a name may start with a dash.
    let joint = if start.ends_with('.') { '0' } else { '-' };
    let hash = hex::encode(Sha256::digest(name));
    format!("{start}{joint}{}", &hash[..HASH_LENGTH])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(cluster: &str) -> [String; 2] {
        let addon = key_for(&Key::new("", cluster)).name;
        let secret = secret_name(&addon);
        [addon, secret]
    }

    #[test]
    fn a_name_that_fits_is_not_shortened() {
        let (fits_both, fits_addon) = ("a".repeat(233), "a".repeat(239));
        assert_eq!(
            names(&fits_both)[1],
            format!("cluster-addon-{fits_both}-state")
        );
        assert_eq!(names(&fits_addon)[0], format!("cluster-addon-{fits_addon}"));
    }

    #[test]
    fn long_names_are_valid_and_stay_apart() {
        let mut seen = std::collections::BTreeSet::new();
        for length in 230..=253 {
            for dot in 200..228 {
                let cluster = format!("{}.{}", "a".repeat(dot), "b".repeat(length - dot - 1));
                for name in names(&cluster) {
                    assert!(name.len() <= 253 && !name.contains(".-"), "{name}");
                    assert!(seen.insert(name));
                }
            }
        }
    }

    #[test]
    fn the_hash_is_the_start_of_the_whole_names_sha256() {
        assert!(names(&"a".repeat(240))[0].ends_with("a-ae8878f606cf0700"));
    }
}
