//! The parameters of a render.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::cluster::Discovery;
use crate::helm::{Digest, Host, Lookup, SpareKeys};
use crate::release::{RenderError, RenderedAddon};

/// A chart with its values, and the cluster that it is for.
#[derive(Clone)]
pub struct Request<'a> {
    /// Renders the chart once, given its number of upgrades.
    pub render: &'a dyn Fn(&mut Host, u64) -> Result<RenderedAddon, RenderError>,
    pub occasion: Occasion,
    /// Whether new values count as an upgrade.
    pub values_are_upgrades: bool,
    /// The digest of the release's content.
    pub release: Digest,
    pub cluster: &'a dyn Lookup,
    pub discovery: &'a Discovery,
    /// Where objects go that name no namespace.
    pub namespace: &'a str,
    pub now: Timestamp,
    /// The fingerprints of the generated certificates that stay even if they are due.
    pub unrenewed: &'a BTreeSet<Digest>,
    /// How long the renders that only locate values may take together.
    pub probe_time: Duration,
    pub purpose: Purpose,
}

/// Whether a render is for an install, a new release, or a chart that waits for its upgrade.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Occasion {
    /// It is the first render for another release.
    pub is_move: bool,
    /// The chart is not installed yet, so nothing counts as an upgrade.
    pub is_install: bool,
    /// The chart waits for its upgrade, so new values do not count as one.
    pub is_held: bool,
}

#[derive(Clone)]
pub enum Purpose {
    /// A render to apply, with pre-generated keys if there are any.
    Apply(Option<Arc<SpareKeys>>),
    /// Hides the chart's own objects, and makes new values cheaply and at a much later time.
    Rehearse,
}
