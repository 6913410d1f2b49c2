//! What an update would write, found by rendering the cluster's charts as they are and as they would be.
//!
//! The inventory says which objects differ from what was last sent. So most objects are never read
//! from the cluster, and a chart that does not change is rendered only once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value as Json;

use super::fields::{FieldChange, Screen, changed_paths};
use super::irreversible::{hook_jobs, hooks_note};
use super::preview::changes;
use super::unprovable::late_note;
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::plan::Plan;
use crate::addon::render::generated::Occasion;
use crate::addon::render::inputs::Inputs;
use crate::addon::render::values::Secrets;
use crate::addon::render::{Rendered, Renderer};
use crate::addon::workload::unreachable;
use crate::addon::{Goal, Request, State, Workload};
use crate::cluster::{self, Desired, FieldPath, ObjectId};
use crate::problem::Problem;
use crate::reason::Reason;

/// What an update would do to a cluster's addons. It holds no Secret's value.
#[derive(Debug, Default)]
pub struct Prediction {
    pub objects: Vec<ObjectChange>,
    /// The hooks that would run.
    pub hooks: Vec<String>,
    /// What a revert could not undo, what cannot be proven, and what looks wrong in the settings.
    pub notes: Vec<String>,
    /// The Cluster's infrastructure, if a values template reads that.
    pub infrastructure: Option<Json>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ObjectChange {
    pub action: Verb,
    #[serde(flatten)]
    pub id: ObjectId,
    /// Whether its controller would replace its pods.
    pub restarts: bool,
    pub fields: Vec<FieldChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Add,
    Change,
    Prune,
}

/// Writes nothing, and sends no dry run. Fails with a stalled problem if a chart cannot be rendered.
pub async fn predict(
    request: &Request<'_>,
    workload: &Workload,
    installed: &State,
) -> Result<Prediction, Problem> {
    let (mut state, spec) = (installed.clone(), request.subject.spec);
    state.begin_or_roll_back(&request.goal.revision, &request.goal.mode, Timestamp::now());
    let effective = request.prepare(&mut state).settings;
    let inputs = Inputs::gather(request, request.outline, effective.clone());
    let renderer = Renderer::new(request, Arc::new(Box::pin(inputs).await?));
    let found = spec.cluster_stack.as_deref();
    let mut plan = Plan::for_cluster(request.outline, &effective, &state, found);
    plan.refuse_to_empty(&state, &request.own_removals(&state))?;
    state.progress = Some(plan.progress().clone());

    let mut predictor = Predictor {
        earlier: Earlier {
            request,
            state: installed,
            inputs: BTreeMap::new(),
        },
        workload,
        policy: DriftPolicy::of(spec, &effective),
        secrets: Secrets::default(),
        writes: BTreeMap::new(),
    };
    let mut prediction = Prediction {
        notes: effective.warnings.clone(),
        infrastructure: renderer.inputs.infra_cluster.clone(),
        ..Prediction::default()
    };
    let mut matched = BTreeSet::new();
    for &chart in plan.wanted() {
        let rendered = renderer.render(chart, &state, workload).await;
        let mut rendered = rendered.map_err(|it| it.within(format_args!("chart {chart}")))?;
        let occasion = renderer.inputs.occasion(chart, &plan.progress().release);
        (state.inherited).lay_over(rendered.objects_mut(), &occasion, Timestamp::now());
        let upgrades = state.charts.get(chart).map(|it| it.generated.upgrades());
        let is_new = state.rendered(chart, rendered.ids()).is_new;
        if upgrades != Some(rendered.generated.upgrades()) {
            prediction.hooks.extend(hook_jobs(&rendered, is_new));
            prediction
                .notes
                .extend(hooks_note(chart, &rendered, is_new));
        }
        prediction.notes.append(&mut rendered.warnings);
        matched.append(&mut rendered.matched_patches);
        let is_changed = predictor.take_render(chart, rendered).await?;
        if is_changed && plan.late_charts().any(|it| it == chart) {
            prediction.notes.push(late_note(chart));
        }
    }
    (prediction.notes).extend(effective.changes.unmatched(|it| matched.contains(it)));
    for write in predictor.writes.values() {
        let (id, after) = (&write.after.id, &write.after.body);
        let one_way = cluster::one_way_change(id, write.before.as_ref(), after);
        prediction
            .notes
            .extend(one_way.map(|it| format!("{id} {it}")));
        prediction.objects.push(write.describe(&predictor.secrets));
    }
    prediction
        .objects
        .extend(prunes(&state, &plan, workload).await?);
    Ok(prediction)
}

async fn prunes(
    state: &State,
    plan: &Plan<'_>,
    workload: &Workload,
) -> Result<Vec<ObjectChange>, Problem> {
    let stale = state.stale(&plan.staying());
    let stale = stale.iter().filter(|it| !it.is_hook);
    let doomed = cluster::would_prune(&workload.connection, &workload.discovery, stale).await;
    let prune = |id: &ObjectId| ObjectChange {
        action: Verb::Prune,
        id: id.clone(),
        restarts: false,
        fields: Vec::new(),
    };
    Ok((doomed.map_err(unreachable)?.iter())
        .map(|(it, _)| prune(&it.id))
        .collect())
}

struct Predictor<'a> {
    earlier: Earlier<'a>,
    workload: &'a Workload,
    policy: DriftPolicy<'a>,
    /// Of all charts, since one may copy what another keeps in a Secret.
    secrets: Secrets,
    writes: BTreeMap<ObjectId, Write>,
}

impl Predictor<'_> {
    /// Returns whether any object of the chart would be written.
    async fn take_render(&mut self, chart: &str, mut rendered: Rendered) -> Result<bool, Problem> {
        let state = self.earlier.state;
        self.secrets.absorb(rendered.all_secrets());
        let mut objects = std::mem::take(&mut rendered.resolved.objects);
        // Of two charts that render one object, the later one counts.
        objects
            .iter()
            .for_each(|it| drop(self.writes.remove(&it.id)));
        objects.retain(|it| !state.inventory.is_current(it));

        let mut earlier = None;
        if objects.iter().any(|it| state.inventory.contains(&it.id)) {
            earlier = self.earlier.render(chart, self.workload).await?;
        }
        let mut known = BTreeMap::new();
        if let Some(earlier) = &mut earlier {
            self.secrets.absorb(earlier.all_secrets());
            let sent = earlier
                .resolved
                .objects
                .drain(..)
                .filter(|it| state.inventory.is_current(it));
            known.extend(sent.map(|it| (it.id, it.body)));
        }
        let landings = |id: &ObjectId| {
            let renders = [&rendered].into_iter().chain(&earlier);
            renders
                .flat_map(|it| it.generated.landings_in(id))
                .map(String::from)
                .collect()
        };
        let (mut writes, mut unknown) = (Vec::new(), Vec::new());
        for object in objects {
            let Some(before) = known.remove(&object.id) else {
                unknown.push(object);
                continue;
            };
            let target = self.policy.target(object, state);
            let paths = changed_paths(&before, &target.object.body, &target.ignored);
            if !paths.is_empty() {
                writes.push(Write {
                    paths,
                    landings: landings(&target.object.id),
                    before: Some(before),
                    is_live: false,
                    after: target.object,
                });
            }
        }
        let compared = changes(self.workload, self.policy, state, unknown).await?;
        for (target, _) in compared.into_iter().filter(|(_, it)| it.is_write()) {
            let (before, after) = (target.live.map(cluster::content), target.object);
            let mut paths = match &before {
                Some(live) => changed_paths(live, &after.body, &target.ignored),
                None => vec![FieldPath::default()],
            };
            // The rest of a live object is the server's defaults, and the fields of others.
            paths.retain(|it| it.get(&after.body).is_some_and(|it| !it.is_null()));
            writes.push(Write {
                paths,
                landings: landings(&after.id),
                before,
                is_live: true,
                after,
            });
        }
        let is_changed = !writes.is_empty();
        (self.writes).extend(writes.into_iter().map(|it| (it.after.id.clone(), it)));
        Ok(is_changed)
    }
}

/// An object that would be written.
struct Write {
    before: Option<Json>,
    /// Whether `before` was read from the cluster. It may then hold secrets that no render knows.
    is_live: bool,
    after: Desired,
    paths: Vec<FieldPath>,
    /// The JSON pointers to the fields with generated values.
    landings: Vec<String>,
}

impl Write {
    fn describe(&self, secrets: &Secrets) -> ObjectChange {
        let Desired { id, body, .. } = &self.after;
        let sides = || self.before.iter().chain([body]);
        let generated =
            (self.landings.iter()).flat_map(|at| sides().filter_map(|it| it.pointer(at)));
        let screen = Screen {
            id,
            secrets,
            generated: &generated.collect::<Vec<_>>(),
        };
        let before = self.before.as_ref().filter(|_| !self.is_live);
        let replaces_pods =
            id.keeps_pods_running() && id.kind != "ReplicaSet" && !cluster::is_on_delete(body);
        let is_template = |it: &FieldPath| it.to_string().starts_with("spec.template");
        ObjectChange {
            action: self.before.as_ref().map_or(Verb::Add, |_| Verb::Change),
            id: id.clone(),
            restarts: replaces_pods && self.paths.iter().any(is_template),
            fields: screen.changes(&self.paths, before, body),
        }
    }
}

/// Renders charts as the cluster has them.
struct Earlier<'a> {
    request: &'a Request<'a>,
    state: &'a State,
    /// By the name of the revision.
    inputs: BTreeMap<String, Arc<Inputs>>,
}

impl Earlier<'_> {
    /// None if the chart is new, or its earlier render cannot be repeated.
    async fn render(
        &mut self,
        chart: &str,
        workload: &Workload,
    ) -> Result<Option<Rendered>, Problem> {
        match Box::pin(self.try_render(chart, workload)).await {
            Err(problem) if problem.reason == Reason::ClusterUnreachable => Err(problem),
            rendered => Ok(rendered.unwrap_or_default()),
        }
    }

    async fn try_render(
        &mut self,
        chart: &str,
        workload: &Workload,
    ) -> Result<Option<Rendered>, Problem> {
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
        if !self.inputs.contains_key(&installed.revision) {
            let settings = self
                .request
                .chooser()
                .choose(revision, &outline, state)
                .settings;
            let inputs = Box::pin(Inputs::gather(&request, &outline, settings)).await?;
            self.inputs
                .insert(installed.revision.clone(), Arc::new(inputs));
        }
        let renderer = Renderer::new(&request, self.inputs[&installed.revision].clone());
        let held = Occasion {
            is_held: true,
            ..Occasion::default()
        };
        let generated = known.installed_generated().clone();
        let mut rendered =
            (renderer.render_from(chart, generated, held, &state.inherited, workload)).await?;
        let occasion = renderer.inputs.occasion(chart, &outline.name.class_name());
        (state.inherited.clone()).lay_over(rendered.objects_mut(), &occasion, Timestamp::now());
        Ok(Some(rendered))
    }
}
