//! Helm's engine: it loads charts and renders them as Helm does.
//!
//! The rest of the crate uses only [`yaml`] and the items that are re-exported here, so those are
//! all that a change inside the engine has to keep working.

// Each layer imports only from the layers above it.

pub mod version;

pub mod yaml;

pub mod archive;

pub mod template;

pub mod chart;

pub mod record;

pub use version::{ADVICE, Helm};

// Packing and unpacking.
pub use archive::{Allowance, Files, pack, unpack};

// Loading and rendering a chart.
pub use chart::{
    Capabilities, Chart, Dependency, Error as ChartError, Manifest, Metadata as ChartMetadata,
    Notation, RenderOptions, UnreadValue, assign, is_release_name, merge_values,
    read_folder as read_chart_folder, read_values,
};

// What Helm stores of a release in its cluster.
pub use record::{
    ApplyMethod, Info as RecordInfo, Record, RecordError, RecordedChart, RecordedFile,
    RecordedHook, Status as RecordStatus,
};

// A template outside a chart, and what any template may ask of its caller.
pub use template::{DataPath, Error as TemplateError, Excerpt, Host, Lookup, Standalone};

// Chart versions and their ranges.
pub use template::constraint::{Constraint, Version};

// Passwords, keys and certificates that stay the same from one render to the next.
pub use template::functions::certificates::{
    ParsedCertificate, PrivateKeys, SpareKeys, is_due_for_renewal, is_leaf_expired,
    replace_certificates,
};
pub use template::generated::{Certificate, Digest, Entry, Facts, Generator, Ledger, Made};
