//! The names and encodings that signing and verifying share.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

/// The media type of a bundle, and of the manifest that attaches one to an artifact.
pub(in crate::source) const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
/// The layer of the older format, and the annotation that holds its signature.
pub(in crate::source) const LEGACY_TYPE: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
pub(in crate::source) const LEGACY_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
pub(in crate::source) const PREDICATE_TYPE: &str = "https://sigstore.dev/cosign/sign/v1";
pub(super) const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";

/// How DER begins the `SubjectPublicKeyInfo` of every uncompressed key on P-256.
pub(super) const KEY_PREFIX: &[u8] = b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";

/// The bytes that are signed for a statement in a DSSE envelope.
pub(super) fn enveloped(statement: &[u8]) -> Vec<u8> {
    let head = format!(
        "DSSEv1 {} {STATEMENT_TYPE} {} ",
        STATEMENT_TYPE.len(),
        statement.len()
    );
    [head.as_bytes(), statement].concat()
}

pub(super) fn decode(text: &serde_json::Value) -> Option<Vec<u8>> {
    BASE64.decode(text.as_str()?).ok()
}
