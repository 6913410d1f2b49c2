//! Rendering a cluster's charts as it has them now.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::addon::render::generated::Occasion;
use crate::addon::render::inputs::Inputs;
use crate::addon::render::{Rendered, Renderer};
use crate::addon::{Goal, Request, State, Workload};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::tailor::ChartSource;

pub struct Earlier<'a> {
    request: &'a Request<'a>,
    state: &'a State,
    /// By the name of the revision.
    inputs: BTreeMap<String, Arc<Inputs>>,
}

/// A chart's render at its installed revision, and what that is made from.
pub struct InstalledRender {
    pub rendered: Rendered,
    pub inputs: Arc<Inputs>,
    pub source: ChartSource,
}

impl<'a> Earlier<'a> {
    pub fn new(request: &'a Request<'a>, state: &'a State) -> Self {
        Self {
            request,
            state,
            inputs: BTreeMap::new(),
        }
    }

    /// None if the chart is new, or its earlier render cannot be repeated.
    pub async fn render(
        &mut self,
        chart: &str,
        workload: &Workload,
    ) -> Result<Option<Rendered>, Problem> {
        match Box::pin(self.try_render(chart, None, workload)).await {
            Err(problem) if problem.reason == Reason::ClusterUnreachable => Err(problem),
            rendered => Ok(rendered.unwrap_or_default().map(|it| it.rendered)),
        }
    }

    /// None if the chart was never applied. A `release_name` takes the place of its own.
    pub async fn try_render(
        &mut self,
        chart: &str,
        release_name: Option<&str>,
        workload: &Workload,
    ) -> Result<Option<InstalledRender>, Problem> {
        let (state, services) = (self.state, self.request.services);
        let Some((known, installed, revision)) = state.charts.get(chart).and_then(|known| {
            let installed = known.installed.as_ref()?;
            Some((known, installed, state.history.get(&installed.revision)?))
        }) else {
            return Ok(None);
        };
        let outline = services.releases.load(revision).await?.outline();
        let request = Request {
            goal: &Goal::new(revision.clone()),
            outline: &outline,
            destination: None,
            ..*self.request
        };
        let known_inputs = self.inputs.get(&installed.revision);
        let inputs = if let Some(inputs) = known_inputs.filter(|_| release_name.is_none()) {
            inputs.clone()
        } else {
            let chooser = self.request.chooser();
            let mut settings = chooser.installed_settings(revision, &outline, state);
            if let Some(name) = release_name {
                settings.rename_release(chart, name);
            }
            Arc::new(Box::pin(Inputs::gather(&request, &outline, Arc::new(settings))).await?)
        };
        if release_name.is_none() {
            (self.inputs).insert(installed.revision.clone(), inputs.clone());
        }
        let renderer = Renderer::new(&request, inputs.clone());
        let held = Occasion {
            is_held: true,
            ..Occasion::default()
        };
        let generated = known.installed_generated().clone();
        let mut rendered =
            (renderer.render_from(chart, generated, held, &state.inherited, workload)).await?;
        let occasion = renderer.inputs.occasion(chart, &outline.name.class_name());
        rendered.inherit(&mut state.inherited.clone(), &occasion);
        let source = renderer.source(chart).await?;
        Ok(Some(InstalledRender {
            rendered,
            inputs,
            source,
        }))
    }
}
