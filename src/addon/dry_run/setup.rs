//! What every dry run does as a sync would, on a copy of the cluster's state.

use std::sync::Arc;

use jiff::Timestamp;

use crate::addon::plan::Plan;
use crate::addon::render::inputs::Inputs;
use crate::addon::render::{Rendered, Renderer};
use crate::addon::{Request, State, Workload};
use crate::problem::Problem;
use crate::tailor::EffectiveSettings;

/// The state as it would be once the request's goal has begun, and a renderer for that goal.
pub async fn begin<'a>(
    request: &Request<'a>,
    installed: &State,
) -> Result<(State, Renderer<'a>), Problem> {
    let mut state = installed.clone();
    state.begin_or_roll_back(&request.goal.revision, &request.goal.mode, Timestamp::now());
    let effective = request.prepare(&mut state).settings;
    let inputs = Box::pin(Inputs::gather(request, request.outline, effective)).await?;
    Ok((state, Renderer::new(request, Arc::new(inputs))))
}

/// Makes the plan, and notes its progress in the state. Fails if it would remove every chart unasked.
pub fn plan<'a>(
    request: &Request<'a>,
    effective: &'a EffectiveSettings,
    state: &mut State,
) -> Result<Plan<'a>, Problem> {
    let found = request.subject.spec.cluster_stack.as_deref();
    let mut plan = Plan::for_cluster(request.outline, effective, state, found);
    plan.refuse_to_empty(state, &request.own_removals(state))?;
    state.progress = Some(plan.progress().clone());
    Ok(plan)
}

/// Renders one chart of the plan, with the values that it has inherited.
pub async fn render(
    renderer: &Renderer<'_>,
    plan: &Plan<'_>,
    chart: &str,
    state: &mut State,
    workload: &Workload,
) -> Result<Rendered, Problem> {
    let mut rendered = renderer.render(chart, state, workload).await?;
    let occasion = renderer.inputs.occasion(chart, &plan.progress().release);
    (state.inherited).lay_over(rendered.objects_mut(), &occasion, Timestamp::now());
    Ok(rendered)
}
