//! The assets whose names are the same in every release.

/// The asset that says what the others are called.
pub const METADATA: &str = "metadata.yaml";
/// The asset whose presence selects the multi-stage form.
pub(crate) const STAGES: &str = "clusteraddon.yaml";
/// The values template of the single-chart form.
pub(crate) const VALUES: &str = "cluster-addon-values.yaml";

/// The checksums of the other assets.
pub const CHECKSUMS: &str = "SHA256SUMS";
/// The cosign bundle that signs the checksums.
pub const SIGNATURE: &str = "SHA256SUMS.sigstore.json";
