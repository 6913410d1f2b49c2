//! Signatures as cosign makes them with a key pair: ECDSA on P-256, and no transparency log.

mod format;
mod sign;
mod verify;

pub(super) use self::format::{BUNDLE_TYPE, LEGACY_ANNOTATION, LEGACY_TYPE, PREDICATE_TYPE};
pub use self::sign::SigningKey;
pub use self::verify::PublicKeys;
