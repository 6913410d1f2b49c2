//! Signing with the key of `cosign generate-key-pair`.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use crypto_secretbox::aead::Aead;
use crypto_secretbox::{KeyInit, XSalsa20Poly1305};
use serde_json::{Value as Json, json};

use super::format::{BUNDLE_TYPE, KEY_PREFIX, PREDICATE_TYPE, STATEMENT_TYPE, decode, enveloped};
use crate::source::Error;
use crate::source::digest::Digest;

/// A private key.
pub struct SigningKey(EcdsaKeyPair);

impl SigningKey {
    /// Reads cosign's encrypted PEM, or plain PKCS #8. `name` is for messages.
    pub fn read(name: &str, pem: &[u8], password: &str) -> Result<Self, Error> {
        let bad = |why| Error::BadKey {
            name: name.to_owned(),
            why,
        };
        let block = pem::parse(pem).map_err(|_| bad("it is not PEM"))?;
        let der = match block.tag() {
            "ENCRYPTED SIGSTORE PRIVATE KEY" | "ENCRYPTED COSIGN PRIVATE KEY" => {
                decrypt(block.contents(), password).map_err(bad)?
            }
            "PRIVATE KEY" => block.into_contents(),
            _ => return Err(bad("it is no private key of cosign")),
        };
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &der);
        pair.map(Self)
            .map_err(|_| bad("it is not ECDSA on P-256, which cosign generates"))
    }

    /// The bundle of `cosign sign-blob`.
    pub(in crate::source) fn sign_blob(&self, content: &[u8]) -> Result<String, Error> {
        let digest = json!({"algorithm": "SHA2_256", "digest": BASE64.encode(Digest::of(content))});
        Ok(self.bundle(
            "messageSignature",
            &json!({"messageDigest": digest, "signature": self.sign(content)?}),
        ))
    }

    /// The bundle that `cosign sign` attaches to a manifest.
    pub(in crate::source) fn sign_manifest(&self, subject: Digest) -> Result<String, Error> {
        let statement = json!({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"digest": {"sha256": subject.hex()}, "annotations": {}}],
            "predicateType": PREDICATE_TYPE,
        })
        .to_string();
        let signatures = [json!({"sig": self.sign(&enveloped(statement.as_bytes()))?})];
        let envelope = json!({"payload": BASE64.encode(statement), "payloadType": STATEMENT_TYPE, "signatures": signatures});
        Ok(self.bundle("dsseEnvelope", &envelope))
    }

    /// The payload of the older format, and its signature.
    pub(in crate::source) fn sign_legacy(
        &self,
        repository: &str,
        subject: Digest,
    ) -> Result<(String, String), Error> {
        let critical = json!({
            "identity": {"docker-reference": repository},
            "image": {"docker-manifest-digest": subject},
            "type": "cosign container image signature",
        });
        let payload = json!({"critical": critical, "optional": null}).to_string();
        let signature = self.sign(payload.as_bytes())?;
        Ok((payload, signature))
    }

    fn bundle(&self, field: &str, signed: &Json) -> String {
        let hint = BASE64.encode(Digest::of(
            &[KEY_PREFIX, self.0.public_key().as_ref()].concat(),
        ));
        json!({"mediaType": BUNDLE_TYPE, "verificationMaterial": {"publicKey": {"hint": hint}}, field: signed}).to_string()
    }

    fn sign(&self, message: &[u8]) -> Result<String, Error> {
        let signature = self.0.sign(&SystemRandom::new(), message);
        Ok(BASE64.encode(signature.map_err(|_| Error::Credentials("signing has failed"))?))
    }
}

/// The key is in a secretbox, whose own key scrypt derives from the password.
fn decrypt(envelope: &[u8], password: &str) -> Result<Vec<u8>, &'static str> {
    const DAMAGED: &str = "it is damaged, or encrypted in an unknown way";
    let envelope: Json = serde_json::from_slice(envelope).map_err(|_| DAMAGED)?;
    let (kdf, cipher) = (&envelope["kdf"], &envelope["cipher"]);
    // Four times what cosign's strongest setting costs.
    let cost = kdf["params"]["N"]
        .as_u64()
        .filter(|cost| cost.is_power_of_two() && *cost <= 1 << 19);
    let is_known = kdf["name"] == "scrypt" && kdf["params"]["r"] == 8 && kdf["params"]["p"] == 1;
    let exponent = cost
        .filter(|_| is_known)
        .and_then(|cost| u8::try_from(cost.ilog2()).ok());
    let parameters = exponent.and_then(|exponent| scrypt::Params::new(exponent, 8, 1).ok());
    let nonce = decode(&cipher["nonce"]).and_then(|nonce| <[u8; 24]>::try_from(nonce).ok());
    let (Some(parameters), Some(salt), Some(nonce), Some(sealed)) = (
        parameters,
        decode(&kdf["salt"]),
        nonce,
        decode(&envelope["ciphertext"]),
    ) else {
        return Err(DAMAGED);
    };
    let mut key = [0; 32];
    scrypt::scrypt(password.as_bytes(), &salt, &parameters, &mut key).map_err(|_| DAMAGED)?;
    let opened = XSalsa20Poly1305::new(&key.into()).decrypt(&nonce.into(), &sealed[..]);
    opened.map_err(|_| "the password in COSIGN_PASSWORD does not open it")
}
