//! Short digests for detecting changes and for building names.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The digest of a value's JSON form.
///
/// These digests are stored in annotations and object names. Changing the algorithm, or the JSON
/// form of a value whose digest is stored, needs a migration.
pub fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    hex::encode(&Sha256::digest(json)[..12])
}
