//! The renders with which an import examines a recovered chart.

use jiff::Timestamp;
use serde_json::Value as Json;

use crate::helm::{
    Capabilities, Chart, ChartError, Generator, Helm, Host, Lookup, Manifest, Record, RenderOptions,
};
use crate::limits::Limits;
use crate::release::with_floats;

/// The cluster that the releases run in, and the Helm that the stack will name.
pub struct Environment<'a> {
    pub helm: Helm,
    pub capabilities: Capabilities,
    /// What `validate` assumes in their place.
    pub offline: Capabilities,
    pub lookup: &'a dyn Lookup,
    pub limits: &'a Limits,
}

/// What a render sees.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    /// No cluster, as in `validate`.
    Offline,
    /// The cluster's APIs but none of its objects, as in the first install.
    Install,
    /// The cluster as it is, and the record's revision.
    Live,
}

/// Renders one chart under the name and namespace of its release.
#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub chart: &'a Chart,
    pub record: &'a Record,
    pub environment: &'a Environment<'a>,
}

/// A generator whose output is thrown away.
pub fn throwaway_generator() -> Generator {
    Generator::fresh(Timestamp::now()).rehearsing()
}

impl Renderer<'_> {
    pub fn render(
        self,
        setting: Setting,
        values: &Json,
        generator: &mut Generator,
    ) -> Result<Vec<Manifest>, ChartError> {
        let (environment, is_live) = (self.environment, setting == Setting::Live);
        let revision = if is_live { self.record.version } else { 1 };
        let options = RenderOptions {
            release_name: &self.record.name,
            namespace: &self.record.namespace,
            values: &with_floats(values),
            capabilities: match setting {
                Setting::Offline => &environment.offline,
                Setting::Install | Setting::Live => &environment.capabilities,
            },
            // A record does not list the objects of `crds/`.
            include_crds: setting == Setting::Offline,
            is_upgrade: revision > 1,
            limits: environment.limits,
        };
        let lookup = is_live.then_some(environment.lookup);
        let host = &mut Host { generator, lookup };
        let rendered = (self.chart).render_revision(revision.into(), &options, &Json::Null, host);
        rendered.map(|(objects, _)| objects)
    }

    /// Fails where `validate` would. The objects include those of `crds/`.
    pub fn check_offline(self, values: &Json) -> Result<Vec<Manifest>, ChartError> {
        let helm = self.environment.helm;
        if let Some(error) = self.chart.check_templates(helm).into_iter().next() {
            return Err(error);
        }
        self.render(Setting::Offline, values, &mut throwaway_generator())
    }
}
