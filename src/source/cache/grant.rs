//! Permission to read a cached file.

use crate::source::digest::Digest;

/// A key that records who obtained content and from where, and lets them read it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::source) struct Grant(pub Digest);
