//! Helm's engine, as the rest of the crate sees it.
//!
//! Nothing else imports from `yaml`, `archive`, `template` or `chart`. So this list is all that a
//! change inside them has to keep working.

// Packing and unpacking.
pub use crate::archive::{Allowance, Files, pack, unpack};

// Loading and rendering a chart.
pub use crate::chart::{
    Capabilities, Chart, Dependency, Error as ChartError, Manifest, Metadata as ChartMetadata,
    Notation, RenderOptions, assign, merge_values, read_folder as read_chart_folder, read_values,
};

// A template outside a chart, and what any template may ask of its caller.
pub use crate::template::{DataPath, Error as TemplateError, Excerpt, Host, Lookup, Standalone};

// Chart versions and their ranges.
pub use crate::template::constraint::{Constraint, Version};

// Passwords, keys and certificates that stay the same from one render to the next.
pub use crate::template::functions::certificates::{
    ParsedCertificate, PrivateKeys, SpareKeys, is_due_for_renewal, is_leaf_expired,
    replace_certificates,
};
pub use crate::template::generated::{Certificate, Digest, Entry, Facts, Generator, Ledger, Made};

/// YAML as Helm reads and writes it.
pub mod yaml {
    pub use crate::yaml::{
        Cause, Error, Event, Events, Position, check_limits, decode, locate, parse, parse_all,
        parse_values, to_string,
    };
}
