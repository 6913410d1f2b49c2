//! What an update would write, found by rendering the cluster's charts as they are and as they would be.
//!
//! The inventory says which objects differ from what was last sent. So most objects are never read
//! from the cluster, and a chart that does not change is rendered only once.

pub mod change;
pub mod fields;
mod writes;

use std::collections::BTreeSet;

use serde_json::Value as Json;

use self::change::{ObjectChange, Verb};
use self::writes::Writes;
use super::irreversible::hooks_note;
use super::setup::{self, Adoptions};
use super::unprovable::late_note;
use crate::addon::apply::helm::Adopter;
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::render::copies::Copies;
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
        adopter: Adopter {
            request,
            renderer: &renderer,
            plan: &plan,
        },
        adoptions: Adoptions::default(),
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
    let copies = Copies::read(
        request,
        predictor.state.wanted_copies(),
        &workload.discovery,
    )
    .await;
    let adopted = (&predictor.state.inventory, &mut predictor.adoptions.live);
    Box::pin(predictor.writes.take_copies(copies, adopted)).await?;
    let unmatched = (effective.changes).unmatched(|it| predictor.matched_patches.contains(it));
    predictor.prediction.notes.extend(unmatched);
    predictor.finish().await
}

struct Predictor<'a> {
    adopter: Adopter<'a>,
    adoptions: Adoptions,
    workload: &'a Workload,
    /// As it would be after the charts so far.
    state: State,
    writes: Writes<'a>,
    prediction: Prediction,
    matched_patches: BTreeSet<String>,
}

impl Predictor<'_> {
    async fn take(&mut self, chart: &str) -> Result<(), Problem> {
        let Adopter { renderer, plan, .. } = self.adopter;
        let (state, progress) = (&mut self.state, plan.progress());
        let Prediction { objects, notes, .. } = &mut self.prediction;
        let is_deleted_first = progress.reached < Phase::Settled
            && !progress.is_adopted
            && plan.deleted_charts().any(|it| it == chart);
        let deleted = if is_deleted_first {
            state.entries_of(chart)
        } else {
            Vec::new()
        };
        for it in &deleted {
            state.inventory.forget(&it.id);
        }
        state.uninstall(|it| is_deleted_first && it == chart);
        (self
            .adoptions
            .add(self.adopter, chart, state, self.workload))
        .await?;
        let mut rendered = setup::render(renderer, plan, chart, state, self.workload).await?;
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
            .take_chart(
                chart,
                rendered,
                is_deleted_first,
                (&self.state.inventory, &mut self.adoptions.live),
            )
            .await?;
        if is_changed && plan.late_charts().any(|it| it == chart) {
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
        let stale = self.state.stale(&self.adopter.plan.staying());
        let doomed =
            cluster::would_prune(connection, discovery, stale.iter().filter(|it| !it.is_hook))
                .await;
        let doomed = doomed
            .map_err(unreachable)?
            .into_iter()
            .map(|(entry, _)| entry);
        let adopted = (stale.iter()).filter(|it| self.adoptions.would_prune(&it.id).is_some());
        prediction.notes.extend(
            self.adoptions
                .notes
                .iter()
                .chain(&self.adoptions.warnings)
                .cloned(),
        );
        for entry in doomed.chain(adopted) {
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
