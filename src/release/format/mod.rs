//! The files of a release, and how each is parsed.

pub mod asset_names;
pub mod chart_settings;
pub mod checksums;
pub mod dependency;
pub mod document;
pub mod helm_key;
pub mod layout;
pub mod metadata;
#[cfg(test)]
pub mod schema;
pub mod stages;
pub mod unknown_keys;
pub mod wait;
