//! Rendering a class chart for the APIs of a management cluster.

use serde_json::json;

use crate::api::Values;
use crate::cluster::{self, Discovery, Resolved};
use crate::helm::{Capabilities, Generator, Manifest};
use crate::limits::Limits;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::Release;

/// A release's class chart, with a stack's `classValues`.
#[derive(Clone, Copy)]
pub struct Chart<'a> {
    pub release: &'a Release,
    pub values: &'a Values,
    pub limits: &'a Limits,
}

impl Chart<'_> {
    /// The objects that an install in `namespace` has.
    pub fn render(
        self,
        discovery: &Discovery,
        namespace: &str,
        generator: &mut Generator,
    ) -> Result<Resolved, Problem> {
        let kubernetes = &self.release.metadata().versions.kubernetes;
        let capabilities = Capabilities::new(kubernetes, discovery.api_versions())
            .map_err(|error| Problem::stall(Reason::InvalidRelease, error))?;
        let values = json!(self.values);
        let mut manifests = (self.release)
            .render_class(namespace, &values, &capabilities, generator, self.limits)
            .map_err(|error| Problem::stall(error.reason(), error))?;
        manifests.retain(Manifest::is_installed);
        Ok(cluster::resolve(manifests, discovery, namespace))
    }
}
