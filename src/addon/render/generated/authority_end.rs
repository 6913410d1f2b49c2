//! The end of a certificate authority, as the state stores it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// When an authority ends, and what to do then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AuthorityEnd {
    pub name: String,
    pub not_after: Timestamp,
    pub remedy: String,
}

impl AuthorityEnd {
    /// What to say once it has expired.
    pub fn complaint(&self, now: Timestamp) -> Option<String> {
        let Self {
            name,
            not_after,
            remedy,
        } = self;
        (*not_after <= now)
            .then(|| format!("the certificate authority {name:?} expired at {not_after}; {remedy}"))
    }
}
