//! Trying a revision's addons in dry runs, before a rollout changes anything.
//!
//! A dry run cannot see what an earlier chart or a hook would have done by then. So this refuses
//! only what is sure to fail, and leaves the rest to the trial.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::drift_policy::DriftPolicy;
use super::inputs::Inputs;
use super::plan::Plan;
use super::preview::changes;
use super::render::Renderer;
use super::request::Request;
use super::state::State;
use super::workload::{Workload, unreachable};
use crate::cluster::{self, Desired, Refusal, Target};
use crate::problem::{Next, Problem};
use crate::reason::Reason;

/// Stalls with what the workload cluster would refuse. Any other error says that there was no verdict.
pub async fn preflight(
    request: &Request<'_>,
    workload: &Workload,
    state: &State,
) -> Result<(), Problem> {
    let (mut state, spec) = (state.clone(), &request.spec.base);
    state.set_out(request.target, request.course, Timestamp::now());
    let fit = request.fit(request.target, request.outline);
    let inputs = Inputs::gather(request, request.outline, fit.clone());
    let renderer = Renderer::new(request, Arc::new(Box::pin(inputs).await?));
    let found = spec.cluster_stack.as_deref();
    let plan = Plan::fitted(request.outline, &fit, &state, found);
    state.progress = Some(plan.progress().clone());

    let mut doubts = Doubts {
        clears_the_way: plan.has_deletes(),
        recreates: spec.recreate_on_immutable_change,
        changed_groups: BTreeSet::new(),
    };
    let mut refusals = Vec::new();
    for &chart in plan.wanted() {
        let refused =
            |why: String| Problem::stall(Reason::PreflightFailed, format!("chart {chart}: {why}"));
        let mut rendered = match renderer.render(chart, &state, workload).await {
            Ok(rendered) => rendered,
            Err(problem) if problem.next == Next::Stall && doubts.changed_groups.is_empty() => {
                refusals.push(refused(problem.message));
                continue;
            }
            Err(problem) if problem.reason == Reason::ClusterUnreachable => return Err(problem),
            Err(_) => continue,
        };
        let occasion = renderer.inputs.occasion(chart, &plan.progress().release);
        (state.inherited).lay_over(rendered.objects_mut(), &occasion, Timestamp::now());
        doubts.clears_the_way |= rendered.has_hooks();
        let mut objects = std::mem::take(&mut rendered.resolved.objects);
        objects.retain(|object| !state.inventory.is_current(object));
        (doubts.changed_groups).extend(objects.iter().filter_map(group_of_crd));
        for (target, change) in
            changes(workload, DriftPolicy::of(spec, &fit), &state, objects).await?
        {
            if change.is_write()
                && let Some(why) = doubts.refusal(workload, &target).await?
            {
                refusals.push(rendered.secrets.hide_in(refused(why)));
            }
        }
    }
    Problem::combine(refusals)
}

/// What may let an object pass that a dry run refuses.
struct Doubts {
    /// A hook or a `delete` step may remove an object that cannot be changed.
    clears_the_way: bool,
    recreates: bool,
    /// The API groups whose CRDs the charts so far bring or change.
    changed_groups: BTreeSet<String>,
}

impl Doubts {
    async fn refusal(
        &self,
        workload: &Workload,
        target: &Target,
    ) -> Result<Option<String>, Problem> {
        let id = &target.object.id;
        if self.changed_groups.contains(&id.group) {
            return Ok(None);
        }
        match cluster::try_write(&workload.connection, target).await {
            Err(error) if error.affects_every_request() => Err(unreachable(error)),
            Err(error) if cluster::is_about_content(&error) => {
                let refusal = Refusal::new(id, &error);
                let may_pass = refusal.is_immutable && (self.clears_the_way || self.recreates);
                Ok((!may_pass).then(|| format!("{id}: {refusal}")))
            }
            _ => Ok(None),
        }
    }
}

fn group_of_crd(object: &Desired) -> Option<String> {
    let is_crd = (object.id).is("apiextensions.k8s.io", "CustomResourceDefinition");
    let group = object.body["spec"]["group"].as_str().filter(|_| is_crd)?;
    Some(group.into())
}
