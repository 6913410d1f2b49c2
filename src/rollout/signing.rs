//! Telling the updates that the operator has written from those that someone else has.
//!
//! An update is an annotation of a ClusterAddon, which the cluster's tenant can edit. A forged
//! failure would stall the whole fleet, and a forged success would cut a soak short.

use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::reason::Reason;

/// The key of one rollout. It is kept in the rollout's progress, so that a move takes it along.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SigningKey(String);

impl SigningKey {
    pub fn random() -> Result<Self, Problem> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|why| Problem::retry(Reason::InternalError, why))?;
        Ok(Self(hex::encode(bytes)))
    }

    /// The signature is stored, so changing how it is made needs a migration.
    pub(super) fn sign(&self, digest: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.0.as_bytes());
        hex::encode(&hmac::sign(&key, digest.as_bytes()).as_ref()[..16])
    }
}
