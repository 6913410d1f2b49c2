//! Keeps a replaced root certificate in each `caBundle` until it expires.
//!
//! A self-signed certificate, or an authority whose key is lost, can only be followed by one that
//! does not vouch for it. The API server reads a new `caBundle` at once, but a webhook's pod serves
//! its old certificate until it reloads or restarts.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::pem;
use crate::helm::{Digest, ParsedCertificate};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ReplacedRoots(Vec<Replaced>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Replaced {
    pem: String,
    not_after: Timestamp,
    /// The identity of the certificate that replaced it. The digest is stored, so changing it needs
    /// a migration.
    successor: Digest,
}

impl ReplacedRoots {
    /// What webhooks, APIServices and the conversions of CRDs call their trusted certificates.
    pub const FIELD: &str = "caBundle";

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Notes each `old` root that is gone, and that a `new` one with its subject follows.
    pub fn note(&mut self, old: &[ParsedCertificate], new: &[ParsedCertificate]) {
        let is_gone = |old: &&ParsedCertificate| !new.iter().any(|it| vouches_for(it, old));
        for old in old.iter().filter(|it| it.is_like_generated).filter(is_gone) {
            for new in (new.iter()).filter(|it| it.is_like_generated && it.subject == old.subject) {
                let replaced = Replaced {
                    pem: old.pem.clone(),
                    not_after: old.facts.not_after,
                    successor: new.identity,
                };
                if !self.0.contains(&replaced) {
                    self.0.push(replaced);
                }
            }
        }
    }

    pub fn drop_expired(&mut self, now: Timestamp) {
        self.0.retain(|it| it.not_after > now);
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.0.iter().map(|it| it.not_after).min()
    }

    /// Adds each root to the object's bundles that hold its successor. Whether any was changed.
    pub fn add_to_bundles(&self, value: &mut Json) -> bool {
        let mut is_changed = false;
        match value {
            _ if self.is_empty() => {}
            Json::Object(fields) => {
                for (key, value) in fields {
                    is_changed |= if key == Self::FIELD {
                        pem::edit(value, |bundle| self.extended(bundle))
                    } else {
                        self.add_to_bundles(value)
                    };
                }
            }
            Json::Array(items) => {
                for item in items {
                    is_changed |= self.add_to_bundles(item);
                }
            }
            _ => {}
        }
        is_changed
    }

    fn extended(&self, bundle: &str) -> Option<String> {
        let present: Vec<_> = ParsedCertificate::all_in(bundle).collect();
        let lacking = self.0.iter().filter(|root| {
            present.iter().any(|it| it.identity == root.successor)
                && !present.iter().any(|it| it.pem == root.pem)
        });
        let lacking: String = lacking.map(|root| &*root.pem).collect();
        (!lacking.is_empty()).then(|| format!("{}\n{lacking}", bundle.trim_end()))
    }
}

/// Whether a client that trusts `new` accepts all that it did with `old`.
fn vouches_for(new: &ParsedCertificate, old: &ParsedCertificate) -> bool {
    new.facts.fingerprint == old.facts.fingerprint
        || (new.facts.is_authority() && new.identity == old.identity)
}
