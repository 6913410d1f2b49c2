//! Keys that can sign, in the PEM forms that Helm writes.

use aws_lc_rs::encoding::AsDer as _;
use aws_lc_rs::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair};
use rcgen::{KeyPair, PublicKeyData as _, RsaKeySize, SignatureAlgorithm, SigningKey as _};
use rustls::pki_types::PrivateKeyDer;
use yasna::DERWriter;
use yasna::models::ObjectIdentifier;

use super::encode_pem;
use crate::helm::template::Fault;

const UNSUPPORTED: &str = "error parsing private key: it is not RSA of 2048 to 8192 bits, ECDSA on P-256, P-384 or P-521, or Ed25519";

#[derive(Clone, Copy)]
enum Kind {
    Rsa,
    /// With the last number of its signature's identifier, which names the hash.
    Ecdsa(&'static EcdsaSigningAlgorithm, u64),
    Ed25519,
}

pub(super) struct Key {
    pair: KeyPair,
    kind: Kind,
}

impl Key {
    pub fn rsa(size: RsaKeySize) -> Result<Self, Fault> {
        Self::new(KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, size))
    }

    pub fn generate(algorithm: &'static SignatureAlgorithm) -> Result<Self, Fault> {
        Self::new(KeyPair::generate_for(algorithm))
    }

    /// Reads the first block of `text`.
    pub fn from_pem(text: &[u8]) -> Result<Self, Fault> {
        let block = pem::parse(text).map_err(|_| "error parsing private key: no PEM data")?;
        let der = match block.tag() {
            "PRIVATE KEY" => PrivateKeyDer::Pkcs8(block.contents().into()),
            "RSA PRIVATE KEY" => PrivateKeyDer::Pkcs1(block.contents().into()),
            "EC PRIVATE KEY" => PrivateKeyDer::Sec1(block.contents().into()),
            _ => return Err(UNSUPPORTED.into()),
        };
        Self::new(KeyPair::try_from(&der))
    }

    fn new(pair: Result<KeyPair, rcgen::Error>) -> Result<Self, Fault> {
        let pair = pair.map_err(|_| UNSUPPORTED)?;
        let kinds = [
            (&rcgen::PKCS_RSA_SHA256, Kind::Rsa),
            (
                &rcgen::PKCS_ECDSA_P256_SHA256,
                Kind::Ecdsa(&signature::ECDSA_P256_SHA256_ASN1_SIGNING, 2),
            ),
            (
                &rcgen::PKCS_ECDSA_P384_SHA384,
                Kind::Ecdsa(&signature::ECDSA_P384_SHA384_ASN1_SIGNING, 3),
            ),
            (
                &rcgen::PKCS_ECDSA_P521_SHA512,
                Kind::Ecdsa(&signature::ECDSA_P521_SHA512_ASN1_SIGNING, 4),
            ),
            (&rcgen::PKCS_ED25519, Kind::Ed25519),
        ];
        let (_, kind) = kinds
            .into_iter()
            .find(|(algorithm, _)| pair.is_compatible(algorithm))
            .ok_or(UNSUPPORTED)?;
        Ok(Self { pair, kind })
    }

    /// PKCS #1 for RSA, SEC 1 for ECDSA and PKCS #8 for Ed25519, whatever form the key came in.
    pub fn to_pem(&self) -> Result<String, Fault> {
        let stored = self.pair.serialized_der();
        let (label, der) = match self.kind {
            Kind::Rsa => (
                "RSA PRIVATE KEY",
                Some(unwrap_pkcs8(stored).unwrap_or_else(|| stored.to_vec())),
            ),
            Kind::Ecdsa(algorithm, _) => {
                let key = EcdsaKeyPair::from_private_key_der(algorithm, stored).ok();
                let der = key.and_then(|key| key.private_key().as_der().ok());
                ("EC PRIVATE KEY", der.map(|der| der.as_ref().to_vec()))
            }
            Kind::Ed25519 => {
                let key = Ed25519KeyPair::from_pkcs8_maybe_unchecked(stored).ok();
                let der = key.and_then(|key| key.to_pkcs8v1().ok());
                ("PRIVATE KEY", der.map(|der| der.as_ref().to_vec()))
            }
        };
        Ok(encode_pem(
            label,
            der.ok_or("the private key cannot be encoded")?,
        ))
    }

    /// The public key without its algorithm.
    pub fn public_bytes(&self) -> &[u8] {
        self.pair.public_key_raw()
    }

    /// The public key as a certificate holds it.
    pub fn public_key_info(&self) -> Vec<u8> {
        self.pair.subject_public_key_info()
    }

    pub fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Fault> {
        self.pair
            .sign(message)
            .map_err(|error| format!("error signing the certificate: {error}").into())
    }

    /// Writes the identifier of the signatures that this key makes.
    pub fn write_signature_algorithm(&self, writer: DERWriter<'_>) {
        let identifier: &[u64] = match self.kind {
            Kind::Rsa => &[1, 2, 840, 113_549, 1, 1, 11],
            Kind::Ecdsa(_, hash) => &[1, 2, 840, 10_045, 4, 3, hash],
            Kind::Ed25519 => &[1, 3, 101, 112],
        };
        writer.write_sequence(|fields| {
            fields
                .next()
                .write_oid(&ObjectIdentifier::from_slice(identifier));
            if matches!(self.kind, Kind::Rsa) {
                fields.next().write_null();
            }
        });
    }
}

/// The key inside a PKCS #8 envelope, if `der` is one.
fn unwrap_pkcs8(der: &[u8]) -> Option<Vec<u8>> {
    let fields = yasna::parse_der(der, |reader| {
        reader.collect_sequence_of(|field| {
            Ok(field.read_tagged_der()?.as_bytes().map(<[u8]>::to_vec))
        })
    });
    // The version and the algorithm come first.
    fields.ok()?.into_iter().nth(2)?
}
