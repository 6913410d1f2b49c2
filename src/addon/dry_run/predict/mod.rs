//! What an update would write, found by rendering the cluster's charts as they are and as they would be.
//!
//! The inventory says which objects differ from what was last sent. So most objects are never read
//! from the cluster, and a chart that does not change is rendered only once.

pub mod change;
mod earlier;
pub mod fields;
mod writes;

use std::collections::BTreeSet;

use serde_json::Value as Json;

use self::change::{ObjectChange, Verb};
use self::writes::Writes;
use super::irreversible::hooks_note;
use super::setup;
use super::unprovable::late_note;
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::plan::Plan;
use crate::addon::render::Renderer;
use crate::addon::workload::unreachable;
use crate::addon::{Phase, Request, State, Workload};
use crate::cluster;
use crate::problem::Problem;

/// What an update would do to a cluster's addons. It holds no Secret's value.
#[derive(Debug, Default)]
pub struct Prediction {
    pub objects: Vec<ObjectChange>,
    /// What a revert could not undo, what cannot be proven, and what looks wrong in the settings.
    pub notes: Vec<String>,
    /// The Cluster's infrastructure, if a values template reads that.
    pub infrastructure: Option<Json>,
}

/// Writes nothing. `notes` are those of the dry runs, which it takes among its own.
pub async fn predict(
    request: &Request<'_>,
    workload: &Workload,
    installed: &State,
    mut notes: Vec<String>,
) -> Result<Prediction, Problem> {
    let (mut state, renderer) = setup::begin(request, installed).await?;
    let effective = &renderer.inputs.effective;
    let plan = setup::plan(request, effective, &mut state)?;

    notes.extend_from_slice(&effective.warnings);
    let mut predictor = Predictor {
        writes: Writes::new(
            request,
            installed,
            workload,
            DriftPolicy::of(request.subject.spec, effective),
        ),
        renderer: &renderer,
        plan: &plan,
        workload,
        state,
        prediction: Prediction {
            objects: Vec::new(),
            notes,
            infrastructure: renderer.inputs.infra_cluster.clone(),
        },
        matched_patches: BTreeSet::new(),
    };
    for &chart in plan.wanted() {
        let taken = Box::pin(predictor.take(chart)).await;
        taken.map_err(|it| {
            (predictor.writes.secrets).hide_in(it.within(format_args!("chart {chart}")))
        })?;
    }
    let unmatched = (effective.changes).unmatched(|it| predictor.matched_patches.contains(it));
    predictor.prediction.notes.extend(unmatched);
    predictor.finish().await
}

struct Predictor<'a> {
    renderer: &'a Renderer<'a>,
    plan: &'a Plan<'a>,
    workload: &'a Workload,
    /// As it would be after the charts so far.
    state: State,
    writes: Writes<'a>,
    prediction: Prediction,
    matched_patches: BTreeSet<String>,
}

impl Predictor<'_> {
    async fn take(&mut self, chart: &str) -> Result<(), Problem> {
        let (state, progress) = (&mut self.state, self.plan.progress());
        let Prediction { objects, notes, .. } = &mut self.prediction;
        let is_deleted_first = progress.reached < Phase::Settled
            && !progress.is_adopted
            && self.plan.deleted_charts().any(|it| it == chart);
        let deleted = if is_deleted_first {
            state.entries_of(chart)
        } else {
            Vec::new()
        };
        for it in &deleted {
            state.inventory.forget(&it.id);
        }
        state.uninstall(|it| is_deleted_first && it == chart);
        let mut rendered =
            setup::render(self.renderer, self.plan, chart, state, self.workload).await?;
        self.writes.secrets.absorb(rendered.all_secrets());
        let ids = rendered.ids();
        state.refuse_empty_render(chart, &ids)?;

        let upgrades = state.charts.get(chart).map(|it| it.generated.upgrades());
        let is_new = state.rendered(chart, ids).is_new;
        // The prune finds those that are not rendered again.
        for it in deleted {
            state.inventory.insert(it);
        }
        if is_deleted_first || upgrades != Some(rendered.generated.upgrades()) {
            (rendered.hooks.around_apply(is_new))
                .for_each(|it| self.writes.take_hook(it, &rendered));
            notes.extend(hooks_note(chart, &rendered, is_new));
        }
        for unresolved in &rendered.resolved.unresolved {
            objects.push(ObjectChange::bare(Verb::Add, &unresolved.id));
            notes.push(format!(
                "the update fails unless an earlier chart brings this API: {unresolved}"
            ));
        }
        notes.append(&mut rendered.warnings);
        self.matched_patches.append(&mut rendered.matched_patches);
        let is_changed = self
            .writes
            .take_chart(chart, rendered, is_deleted_first)
            .await?;
        if is_changed && self.plan.late_charts().any(|it| it == chart) {
            notes.push(late_note(chart));
        }
        Ok(())
    }

    async fn finish(self) -> Result<Prediction, Problem> {
        let (mut prediction, secrets) = (self.prediction, &self.writes.secrets);
        for write in self.writes.by_object.values() {
            prediction.notes.extend(write.one_way_note());
            prediction.objects.push(write.describe(secrets));
        }
        let Workload {
            connection,
            discovery,
            ..
        } = self.workload;
        let stale = self.state.stale(&self.plan.staying());
        let doomed =
            cluster::would_prune(connection, discovery, stale.iter().filter(|it| !it.is_hook))
                .await;
        for (entry, _) in doomed.map_err(unreachable)? {
            (prediction.objects).push(ObjectChange::bare(Verb::Prune, &entry.id));
        }
        for ObjectChange { id, fields, .. } in &mut prediction.objects {
            let paths = fields.iter_mut().map(|it| &mut it.path);
            (id.namespace.iter_mut().chain([&mut id.name]).chain(paths))
                .for_each(|it| secrets.hide(it));
        }
        prediction.notes.iter_mut().for_each(|it| secrets.hide(it));
        Ok(prediction)
    }
}
