//! The cosign keys that flags name.

use super::environment;
use crate::cli::Failure;
use crate::limits::Limits;
use crate::release::disk;
use crate::source::{PublicKeys, SigningKey};

pub const SIGN_HELP: &str =
    "Sign with this cosign key: a file, or env://NAME. Its password is COSIGN_PASSWORD";

/// That of `--sign`.
pub fn signing(reference: &str, limits: &Limits) -> Result<SigningKey, Failure> {
    // Whoever passes the key itself must not find it in a log.
    if reference.contains("-----BEGIN") {
        return Err("--sign takes a file or env://NAME, not the key itself".into());
    }
    let pem = match reference.strip_prefix("env://") {
        Some(name) => environment::variable(name)
            .ok_or_else(|| format!("the variable {name} of --sign is not set"))?
            .into_bytes(),
        None => disk::read_file(reference.as_ref(), limits)?,
    };
    Ok(SigningKey::read(
        reference,
        &pem,
        &std::env::var("COSIGN_PASSWORD").unwrap_or_default(),
    )?)
}

/// Those of `--verify`, if there are any.
pub fn public(paths: &[String], limits: &Limits) -> Result<Option<PublicKeys>, Failure> {
    let contents = paths
        .iter()
        .map(|path| disk::read_file(path.as_ref(), limits));
    let contents = contents.collect::<Result<Vec<_>, _>>()?;
    let keys =
        (paths.iter().zip(&contents)).map(|(path, content)| (path.as_str(), content.as_slice()));
    Ok((!paths.is_empty())
        .then(|| PublicKeys::read(keys))
        .transpose()?)
}
