//! What a release needs in order to be published, besides being valid.

use crate::release::load::disk::is_plain_name;
use crate::release::{Assets, ReleaseName, name_from_asset};

/// Why a release cannot be published as it is.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(
        "the file {0:?} cannot be an asset; use letters, digits, '-', '_', '+' and '.' in its name"
    )]
    AssetName(String),
    #[error(
        "a signature names its tag through the class asset; call that {}-cluster-class-{}.tgz",
        .0.series, .0.version
    )]
    Unsignable(Box<ReleaseName>),
}

/// Checks that every source would keep the assets' names as they are.
pub fn check_asset_names(assets: &Assets) -> Result<(), Error> {
    let odd = assets.keys().find(|asset| !is_plain_name(asset));
    odd.map_or(Ok(()), |odd| Err(Error::AssetName(odd.clone())))
}

/// Checks that a signature of the assets would hold for this tag only.
pub fn check_signable(name: &ReleaseName, assets: &Assets) -> Result<(), Error> {
    let mut names = assets.keys().filter_map(|asset| name_from_asset(asset));
    if names.any(|named| named == *name) {
        Ok(())
    } else {
        Err(Error::Unsignable(Box::new(name.clone())))
    }
}
