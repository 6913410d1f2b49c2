//! What a release is: its name, its assets, its stages, and how it renders.

mod name;
mod version;

pub use name::{KubernetesMinor, NameError, ReleaseName, Series};
pub use version::Version;
