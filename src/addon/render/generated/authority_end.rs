//! The expiry of a certificate authority (CA), as the state stores it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// When a CA expires, and what the user should do then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AuthorityEnd {
    pub name: String,
    pub not_after: Timestamp,
    pub remedy: String,
}

impl AuthorityEnd {
    /// The message to report, if the CA has expired.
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
