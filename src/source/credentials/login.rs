//! Credentials for one registry.

use secrecy::SecretString;

/// What is sent to a registry to log in.
#[derive(Clone)]
pub(in crate::source) enum Login {
    Bearer(SecretString),
    Password(String, SecretString),
    /// An OAuth token that is traded for others.
    Refresh(SecretString),
}
