//! What the generator knows about a certificate, and when one needs attention.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Digest;

/// The longest notice that is given before an authority expires.
const NOTICE: SignedDuration = SignedDuration::from_hours(90 * 24);

/// A generated certificate with its private key.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    /// The certificate as PEM.
    pub pem: String,
    /// The private key as PEM.
    pub key_pem: String,
    /// What the certificate says, kept beside it so that a replay parses nothing.
    #[serde(flatten)]
    pub facts: Facts,
}

/// The public facts of a certificate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Facts {
    /// Whether it may sign others.
    pub role: Role,
    /// The subject's common name.
    pub common_name: String,
    /// The digest of its DER form.
    pub fingerprint: Digest,
    /// The start of its life.
    pub not_before: Timestamp,
    /// The end of its life.
    pub not_after: Timestamp,
}

/// Decides what happens when a certificate grows old.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    /// Others trust it, so it keeps its key and its subject when it is renewed.
    Authority,
    /// It is generated anew.
    Leaf,
}

impl Facts {
    fn life(&self) -> SignedDuration {
        self.not_after.duration_since(self.not_before)
    }

    /// When the last third of its life begins.
    ///
    /// A certificate that was born expired has no such time: its successor would be no better.
    pub fn renewal(&self) -> Option<Timestamp> {
        if !self.life().is_positive() {
            return None;
        }
        self.not_after.checked_sub(self.life() / 3).ok()
    }

    /// Whether it is in the last third of its life, or past its end.
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.renewal().is_some_and(|at| at <= now)
    }

    /// Whether it may sign others.
    pub fn is_authority(&self) -> bool {
        self.role == Role::Authority
    }

    /// Whether it ends within 90 days, or within a third of its life if that is shorter.
    pub fn is_about_to_expire(&self, now: Timestamp) -> bool {
        self.not_after.duration_since(now) <= NOTICE.min(self.life() / 3)
    }
}
