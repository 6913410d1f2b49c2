//! Trying a revision's addons in dry runs, before a rollout changes anything.
//!
//! A dry run cannot see what an earlier chart or a hook would have done by then. So this refuses
//! only what is sure to fail, and leaves the rest to the trial.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::copies::try_copies;
use super::irreversible::{hooks_note, one_way_note, ownership_note};
use super::preview::changes;
use super::setup::{self, Adoptions};
use super::unprovable::Unprovable;
use crate::addon::apply::blockers::refusals_caused_by;
use crate::addon::apply::delete_hooks;
use crate::addon::apply::helm::Adopter;
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::render::values::Secrets;
use crate::addon::workload::unreachable;
use crate::addon::{Request, State, Workload};
use crate::cluster::{self, Change, Desired, Entry, Foreign, KeepReason, Refusal, Target, Undo};
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::tailor::PlannedCopy;
use crate::text::enumerate;

/// Returns notes on what a revert could not undo, on what a trial cannot prove, and on objects that others own.
///
/// Fails with a stalled problem if the workload cluster would refuse the revision. Any other error
/// means that the check could not finish, as when an object of `secrets` or `valuesFrom` is missing.
pub async fn preflight(
    request: &Request<'_>,
    workload: &Workload,
    state: &State,
) -> Result<Vec<String>, Problem> {
    let (mut state, renderer) = setup::begin(request, state).await?;
    let (spec, effective) = (request.subject.spec, &renderer.inputs.effective);
    let plan = setup::plan(request, effective, &mut state)
        .map_err(|it| Problem::stall(Reason::PreflightFailed, it))?;

    let mut doubts = Doubts {
        clears_the_way: plan.deleted_charts().next().is_some(),
        recreates: spec.recreate_on_immutable_change,
        changed_groups: BTreeSet::new(),
    };
    let deleted = plan.deleted_charts().filter(|it| state.is_installed(it));
    let mut notes: Vec<_> = deleted
        .map(|it| {
            format!(
                "chart {it} is deleted, and a revert does not bring back the data of its objects"
            )
        })
        .collect();
    let (mut refusals, mut objections) = (Vec::new(), Objections::default());
    let (mut unprovable, demands) = (Unprovable::default(), request.goal.demands.as_ref());
    for metric in demands.iter().flat_map(|it| &it.metrics_to_check) {
        let checked = metric.check_query(&workload.connection).await;
        refusals.extend(
            checked
                .err()
                .map(|it| Problem::stall(Reason::PreflightFailed, it)),
        );
    }
    let kept = plan.kept().iter().filter_map(|it| state.charts.get(it));
    let mut staying: BTreeSet<_> = kept.flat_map(|it| &it.objects).cloned().collect();
    let (mut secrets, mut adoptions) = (Secrets::default(), Adoptions::default());
    let adopter = Adopter {
        request,
        renderer: &renderer,
        plan: &plan,
    };
    let policy = DriftPolicy::of(spec, effective);
    let (mut awaited, mut unrendered) = (Vec::new(), plan.wanted().len());
    for &chart in plan.wanted() {
        let refused =
            |why: String| Problem::stall(Reason::PreflightFailed, format!("chart {chart}: {why}"));
        let rendered = async {
            adoptions.add(adopter, chart, &mut state, workload).await?;
            setup::render(&renderer, &plan, chart, &mut state, workload).await
        };
        let mut rendered = match rendered.await {
            Ok(rendered) => rendered,
            Err(problem) if problem.next == Next::Stall && doubts.changed_groups.is_empty() => {
                refusals.push(refused(problem.message));
                continue;
            }
            Err(problem)
                if [Reason::ClusterUnreachable, Reason::AdoptionFailed]
                    .contains(&problem.reason) =>
            {
                return Err(problem);
            }
            Err(problem)
                if [Reason::ValuesNotFound, Reason::NotShared].contains(&problem.reason) =>
            {
                awaited.push(problem.within(format_args!("chart {chart}")));
                continue;
            }
            Err(_) => continue,
        };
        unrendered -= 1;
        doubts.clears_the_way |= rendered.has_hooks();
        let known = state.charts.get(chart);
        if known.is_none_or(|it| it.generated.upgrades() != rendered.generated.upgrades()) {
            notes.extend(hooks_note(chart, &rendered, !state.is_installed(chart)));
        }
        staying.append(&mut rendered.ids());
        state.chart_mut(chart).objects.extend(rendered.ids());
        secrets.absorb(rendered.all_secrets());
        let mut objects = std::mem::take(&mut rendered.resolved.objects);
        unprovable.take_render(&objects);
        objects.retain(|object| !state.inventory.is_current(object));
        (doubts.changed_groups).extend(objects.iter().filter_map(group_of_crd));
        for (target, change) in
            changes(workload, policy, &state, objects, &mut adoptions.live).await?
        {
            let id = &target.object.id;
            notes.extend(ownership_note(&target, &change));
            if let Change::Keep(KeepReason::Foreign(owner @ Foreign::HelmRelease(_))) = &change {
                refusals.push(refused(format!("{id} {owner}")));
            } else if change.is_write() {
                match doubts.try_out(workload, &target).await? {
                    Ok(after) => {
                        unprovable.take_write(chart, &target, &after);
                        notes.extend(one_way_note(&target, &after, workload).await?);
                    }
                    Err(refusal) => {
                        objections
                            .told
                            .push(secrets.hide_in(refused(format!("{id}: {refusal}"))));
                        objections.refused.push((target, refusal));
                        continue;
                    }
                }
                // A changed Service may release a port that another Service takes.
                staying.retain(|it| it != id || !id.is("", "Service"));
            }
        }
    }
    // After the charts, since one of them may adopt the Helm release that has a copy's Secret.
    let live = &mut adoptions.live;
    let mut copies = try_copies(request, workload, (policy, &state), live, &mut unprovable).await?;
    staying.extend(state.staying_copies().map(PlannedCopy::id));
    notes.append(&mut copies.notes);
    refusals.append(&mut copies.refusals);
    // It is not known what a chart that did not render would adopt.
    refusals.extend(copies.owned.into_iter().filter(|_| unrendered == 0));
    awaited.splice(..0, copies.awaited);
    notes.extend(adoptions.notes.into_iter().chain(adoptions.warnings));
    notes.extend(delete_hooks::notes(request, &plan.staying(), &state, workload).await?);
    unprovable.take_system(workload, policy).await?;
    notes.extend(unprovable.notes(&plan, demands.map(|it| it.new_pods).unwrap_or_default()));
    let outgoing = (state.inventory.entries()).filter(|it| !staying.contains(&it.id));
    refusals.extend(objections.lasting(outgoing.collect(), workload).await?);
    Problem::combine(refusals).map_err(|it| with_held_charts(it, &state))?;
    Problem::combine(awaited).map(|()| notes)
}

/// A held chart may be in the way, and no approval is asked for before the update has begun.
fn with_held_charts(refusal: Problem, state: &State) -> Problem {
    if state.held_charts.is_empty() {
        return refusal;
    }
    let charts = enumerate(&state.held_charts, ", ");
    let message = format!(
        "{refusal}; a change of labels has not removed chart {charts} yet; if that is in the way, add it to spec.disabledCharts of the ClusterAddon"
    );
    Problem { message, ..refusal }
}

/// The dry runs that were refused, each with its problem.
#[derive(Default)]
struct Objections {
    refused: Vec<(Target, Refusal)>,
    told: Vec<Problem>,
}

impl Objections {
    /// The refusals that remain after the `outgoing` objects are deleted.
    async fn lasting(
        self,
        outgoing: Vec<&Entry>,
        workload: &Workload,
    ) -> Result<Vec<Problem>, Problem> {
        let mut passing = BTreeSet::new();
        for entry in outgoing {
            passing.extend(refusals_caused_by(entry, true, &self.refused, workload).await?);
        }
        let lasting = self
            .told
            .into_iter()
            .enumerate()
            .filter(|(index, _)| !passing.contains(index));
        Ok(lasting.map(|(_, problem)| problem).collect())
    }
}

/// Reasons why a real apply may succeed although its dry run is refused.
struct Doubts {
    /// A hook or a `delete` step may remove an object that cannot be changed.
    clears_the_way: bool,
    recreates: bool,
    /// The API groups whose CRDs the charts so far bring or change.
    changed_groups: BTreeSet<String>,
}

impl Doubts {
    /// Dry-runs the write. Returns the resulting object as far as it is known, or a refusal that a
    /// real apply would also get.
    async fn try_out(
        &self,
        workload: &Workload,
        target: &Target,
    ) -> Result<Result<Json, Refusal>, Problem> {
        let (id, rendered) = (&target.object.id, || target.object.body.clone());
        if self.changed_groups.contains(&id.group) {
            return Ok(Ok(rendered()));
        }
        Ok(
            match cluster::try_write(&workload.connection, target).await {
                Ok(written) => Ok(written.object),
                Err(error) if error.affects_every_request() => return Err(unreachable(error)),
                Err(error) if cluster::is_about_content(&error) => {
                    let refusal = Refusal::new(id, &error);
                    let undoes_trial =
                        target.undo != Undo::Nothing && cluster::holds_no_data(target);
                    let recreates = self.recreates || target.is_replaceable_copy();
                    if refusal.is_immutable && (self.clears_the_way || recreates || undoes_trial) {
                        Ok(rendered())
                    } else {
                        Err(refusal)
                    }
                }
                Err(_) => Ok(rendered()),
            },
        )
    }
}

fn group_of_crd(object: &Desired) -> Option<String> {
    let group = object.body["spec"]["group"]
        .as_str()
        .filter(|_| object.id.is_crd())?;
    Some(group.into())
}
