//! Checking signatures against public keys.

use std::sync::Arc;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use serde_json::Value as Json;

use super::format::{KEY_PREFIX, PREDICATE_TYPE, STATEMENT_TYPE, decode, enveloped};
use crate::source::Error;
use crate::source::digest::Digest;

const MALFORMED: &str = "is no signature of cosign";
const STRANGER: &str = "was made by none of the keys, or for other content";
const OTHER_ARTIFACT: &str = "was made for another artifact";
/// More than one envelope has any use for.
const MAX_SIGNATURES: usize = 8;

/// The keys of which one must have signed a release.
#[derive(Clone, Debug)]
pub struct PublicKeys(Arc<[Vec<u8>]>);

/// The fingerprint of the key that signed, or what is wrong, in words that follow the signature's name.
type Verdict = Result<Digest, &'static str>;

impl PublicKeys {
    /// Reads PEM files by their names. Each may hold several keys.
    pub fn read<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Result<Self, Error> {
        let mut points = Vec::new();
        for (name, content) in files {
            let bad = |why| Error::BadKey {
                name: name.to_owned(),
                why,
            };
            let text = crate::helm::yaml::decode(content).unwrap_or_default();
            let blocks = pem::parse_many(&*text).unwrap_or_default();
            if blocks.is_empty() || blocks.iter().any(|block| block.tag() != "PUBLIC KEY") {
                return Err(bad("it is not a PUBLIC KEY in PEM, as cosign.pub is"));
            }
            for block in blocks {
                let point = block.contents().strip_prefix(KEY_PREFIX);
                points.push(
                    point
                        .ok_or_else(|| bad("it is not ECDSA on P-256, which cosign generates"))?
                        .to_vec(),
                );
            }
        }
        Ok(Self(points.into()))
    }

    pub(in crate::source) fn fingerprints(&self) -> impl Iterator<Item = Digest> {
        self.0.iter().map(|point| Digest::of(point))
    }

    /// A digest that identifies this set of keys.
    pub(in crate::source) fn key(&self) -> Digest {
        Digest::key(&self.0.iter().map(|point| point as _).collect::<Vec<_>>())
    }

    /// Checks the bundle that `cosign sign-blob` wrote for `content`.
    pub(in crate::source) fn verify_blob(&self, content: &[u8], bundle: &[u8]) -> Verdict {
        let bundle: Json = serde_json::from_slice(bundle).map_err(|_| MALFORMED)?;
        // Before version 3, cosign wrote a bundle of its own.
        let signature = decode(&bundle["messageSignature"]["signature"])
            .or_else(|| decode(&bundle["base64Signature"]));
        self.signer(content, &signature.ok_or(MALFORMED)?)
    }

    /// Checks a bundle that is attached to the manifest `subject`.
    pub(in crate::source) fn verify_bundle(&self, subject: Digest, bundle: &[u8]) -> Verdict {
        let bundle: Json = serde_json::from_slice(bundle).map_err(|_| MALFORMED)?;
        let envelope = &bundle["dsseEnvelope"];
        let statement =
            decode(&envelope["payload"]).filter(|_| envelope["payloadType"] == STATEMENT_TYPE);
        let statement = statement.ok_or(MALFORMED)?;
        let signatures = envelope["signatures"]
            .as_array()
            .into_iter()
            .flatten()
            .take(MAX_SIGNATURES);
        let signed = enveloped(&statement);
        let mut signers = signatures
            .filter_map(|signature| self.signer(&signed, &decode(&signature["sig"])?).ok());
        let signer = signers.next().ok_or(STRANGER)?;

        let statement: Json = serde_json::from_slice(&statement).map_err(|_| MALFORMED)?;
        if statement["predicateType"] != PREDICATE_TYPE {
            return Err("is an attestation, which says something else than a signature");
        }
        let mut subjects = statement["subject"].as_array().into_iter().flatten();
        subjects
            .any(|named| named["digest"]["sha256"] == subject.hex())
            .then_some(signer)
            .ok_or(OTHER_ARTIFACT)
    }

    /// Checks a payload of the older format, and the signature in its annotation.
    pub(in crate::source) fn verify_legacy(
        &self,
        subject: Digest,
        payload: &[u8],
        signature: &str,
    ) -> Verdict {
        let signer = self.signer(payload, &decode(&signature.into()).ok_or(MALFORMED)?)?;
        let payload: Json = serde_json::from_slice(payload).map_err(|_| MALFORMED)?;
        let is_for_it =
            payload["critical"]["image"]["docker-manifest-digest"] == subject.to_string();
        is_for_it.then_some(signer).ok_or(OTHER_ARTIFACT)
    }

    fn signer(&self, message: &[u8], signature: &[u8]) -> Verdict {
        let has_signed = |point: &&Vec<u8>| {
            UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, point)
                .verify(message, signature)
                .is_ok()
        };
        self.0
            .iter()
            .find(has_signed)
            .map(|point| Digest::of(point))
            .ok_or(STRANGER)
    }
}
