//! Releases, extra charts and stacks' settings, stored in Secrets once for a namespace.
//!
//! The [`ContentStore`] keeps bytes under their [`Address`]. Tenants may write Secrets, so a Secret
//! proves nothing: a release or a chart is used only if the [`Index`] of a ClusterStackRelease
//! lists it. A cluster's state names what it [`Uses`], and what nothing uses is collected.

mod address;
mod index;
mod part;
mod settings;
mod store;
mod uses;

pub use address::Address;
pub use index::{ContentId, Entry, Index, MAX_ENTRY_BYTES};
pub use part::{Part, SECRET_TYPE};
pub use store::ContentStore;
pub use uses::{Used, Uses};
