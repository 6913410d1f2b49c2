//! Where a generated value shows in a render.

use std::ops::Range;

use crate::cluster::ObjectId;

/// A part of a field's text that comes from a generated value.
#[derive(Clone)]
pub(super) struct Spot<'a> {
    pub object: &'a ObjectId,
    pub path: &'a str,
    pub text: &'a str,
    pub range: Range<usize>,
}
