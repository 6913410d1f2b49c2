//! Short digests, to notice change by.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The digest of a value's JSON form.
pub fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    hex::encode(&Sha256::digest(json)[..12])
}
