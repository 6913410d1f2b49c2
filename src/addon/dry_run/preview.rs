//! What moving a cluster to a release would do. Nothing is written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value as Json;

use super::irreversible::ownership_note;
use super::setup::{self, Adoptions};
use crate::addon::apply::adopt::try_inherit;
use crate::addon::apply::blockers::refusals_caused_by;
use crate::addon::apply::delete_hooks;
use crate::addon::apply::helm::Adopter;
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::render::Renderer;
use crate::addon::render::copies::Copies;
use crate::addon::render::inputs::Inputs;
use crate::addon::render::values::Secrets;
use crate::addon::state::Operation;
use crate::addon::workload::unreachable;
use crate::addon::{
    Goal, Kubeconfig, ReleaseOrigin, Releases, Request, Revision, Services, Settings, State,
    Subject, Workload, fetch_extra, key_for, read_state,
};
use crate::api::{
    ClusterAddonSpec, ClusterStackRelease, ClusterStackReleaseSpec, ClusterStackSpec, ExtraChart,
};
use crate::capi::{self, ClusterView};
use crate::class;
use crate::cluster::{
    self, Change, ChangeSet, Desired, Entry, Foreign, KeepReason, LiveObjects, ObjectId, OnDrift,
    Path, Refusal, Target,
};
use crate::key::Key;
use crate::management::{Context, Management, Reader};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{LoadedChart, Release};
use crate::render_pool::RenderRoom;
use crate::source::{Pins, Sources};
use crate::tailor::StackSettings;

/// One object, before and after. It may hold Secret values.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// The object.
    pub id: ObjectId,
    /// None if it is added.
    pub before: Option<Json>,
    /// None if it is pruned.
    pub after: Option<Json>,
}

/// What moving a cluster to a release would change.
#[derive(Default)]
pub struct Preview {
    /// The objects that would be added, changed or pruned.
    pub differences: Vec<Difference>,
    /// The hooks that would run, the objects that would be spared, and what becomes of the machines.
    pub notes: Vec<String>,
    /// What the server would refuse.
    pub refusals: Vec<String>,
    /// What looks wrong in the settings.
    pub warnings: Vec<String>,
    secrets: Vec<Secrets>,
}

impl Preview {
    /// Hides the values that `valuesFrom` takes from Secrets, wherever a chart has put them.
    pub fn hide(&self, text: &mut String) {
        self.secrets.iter().for_each(|secrets| secrets.hide(text));
    }
}

/// What is tried: a release, and perhaps other settings than the cluster has.
pub struct Proposal<'a> {
    /// The release.
    pub release: Arc<Release>,
    /// Replaces the settings of the cluster's stack.
    pub stack: Option<&'a ClusterStackSpec>,
    /// Replaces the spec of the cluster's ClusterAddon.
    pub addon: Option<&'a ClusterAddonSpec>,
    /// Where extra charts come from.
    pub sources: &'a Sources,
}

/// Serves the proposal's release for every revision.
struct Loaded<'a> {
    proposal: &'a Proposal<'a>,
    reader: Reader<'a>,
    adopts_helm_releases: bool,
}

impl Releases for Loaded<'_> {
    fn load<'a>(&'a self, _: &'a Revision) -> BoxFuture<'a, Result<Arc<Release>, Problem>> {
        std::future::ready(Ok(self.proposal.release.clone())).boxed()
    }

    fn load_extra<'a>(
        &'a self,
        revision: &'a Revision,
        chart: &'a ExtraChart,
    ) -> BoxFuture<'a, Result<Arc<LoadedChart>, Problem>> {
        let pinned = revision.settings.chart_pins.get(&chart.label());
        let fetch = fetch_extra(
            self.proposal.sources,
            self.reader,
            &revision.origin.namespace,
            chart,
            pinned.map(String::as_str),
        );
        fetch.map(|it| Ok(it?.0)).boxed()
    }

    fn adopts_helm_releases(&self, _: &Revision) -> bool {
        self.adopts_helm_releases
    }
}

/// Tries the Cluster's change, and each object of the release's addons on its workload cluster.
pub async fn preview(
    management: &Management,
    settings: &Settings,
    key: &Key,
    proposal: &Proposal<'_>,
) -> Result<Preview, Problem> {
    let release = &proposal.release;
    let cluster = management.read_cluster(key, None).await?;
    let missing = || {
        Problem::stall(
            Reason::ClusterNotFound,
            format!("Cluster {key} does not exist"),
        )
    };
    let cluster = cluster.ok_or_else(missing)?;
    let addon = key_for(key);
    let found = management.read_addon(&addon).await?;
    let installed = installed_release(management, &cluster, release).await?;
    let mut stack = installed
        .as_ref()
        .map(StackSettings::of)
        .unwrap_or_default();
    let ClusterStackReleaseSpec {
        mut class_values,
        mut adopt_helm_releases,
        ..
    } = installed.map(|it| it.spec).unwrap_or_default();
    if let Some(given) = proposal.stack {
        adopt_helm_releases = given.adopt_helm_releases;
        class_values.clone_from(&given.class_values);
        stack.addon_values.clone_from(&given.addon_values);
        stack.addon_overrides.clone_from(&given.addon_overrides);
    }
    let own = found.map(|it| it.spec).unwrap_or_default();
    let mut spec = proposal.addon.unwrap_or(&own).clone();
    spec.cluster_stack.clone_from(&own.cluster_stack);
    let reader = Reader::from(management);
    let target = Revision {
        origin: ReleaseOrigin {
            release: release.name().object_name(),
            namespace: capi::class_of(&cluster)
                .unwrap_or_else(|| key.clone())
                .namespace,
            source: None,
            verify: None,
        },
        pins: Pins::default(),
        settings: stack,
    };
    let request = Request {
        subject: Subject::new(&cluster, &spec),
        goal: &Goal::new(target),
        outline: &release.outline(),
        destination: None,
        services: Services {
            releases: &Loaded {
                proposal,
                reader,
                adopts_helm_releases: adopt_helm_releases,
            },
            reader,
            room: &RenderRoom::default(),
            settings,
        },
    };
    let kubeconfig = Kubeconfig::read(request.services.reader, &cluster).await?;
    let workload = Workload::open(kubeconfig.connect(&settings.limits).await?).await?;
    let state = read_state(management, &addon).await?;
    let state = state.filter(|state| state.cluster == workload.identity);
    let mut state = state.unwrap_or_else(|| State::new(&workload.identity));
    let mut inputs = Box::pin(Inputs::gather(
        &request,
        request.outline,
        request.prepare(&mut state).settings,
    ))
    .await?;
    capi::move_to(&mut inputs.cluster, release);
    let installed = Box::pin(setup::installed_secrets(&request, &own, &state)).await;
    let mut preview = try_move(&request, inputs, state, &workload).await?;
    preview.secrets.push(installed);
    let class = class::Chart {
        release,
        values: &class_values,
        limits: &settings.limits,
    };
    let change = class::try_change(management, &cluster, class).await?;
    preview.notes.extend(change.notes);
    preview.refusals.extend(change.refusals);
    Ok(preview)
}

async fn try_move(
    request: &Request<'_>,
    inputs: Inputs,
    mut state: State,
    workload: &Workload,
) -> Result<Preview, Problem> {
    let (spec, effective) = (request.subject.spec, inputs.effective.clone());
    let renderer = Renderer::new(request, Arc::new(inputs));
    let earlier_run = state.progress.as_ref().map(|it| it.run);
    let plan = match setup::plan(request, &effective, &mut state) {
        Ok(plan) => plan,
        Err(problem) => {
            return Ok(Preview {
                refusals: vec![problem.message],
                ..Preview::default()
            });
        }
    };
    let is_move = earlier_run != Some(plan.progress().run);

    let (mut preview, mut objects) = (Preview::default(), BTreeMap::new());
    let mut matched = BTreeSet::new();
    preview.warnings.clone_from(&effective.warnings);
    let mut adoptions = Adoptions::default();
    let adopter = Adopter {
        request,
        renderer: &renderer,
        plan: &plan,
    };
    for &chart in plan.wanted() {
        let within = |problem: Problem| problem.within(format_args!("chart {chart}"));
        match adoptions
            .add(adopter, chart, &mut state, workload)
            .await
            .map_err(within)
        {
            Err(problem) if problem.reason == Reason::AdoptionFailed => {
                preview.refusals.push(problem.message);
                continue;
            }
            result => result?,
        }
        let mut rendered = (renderer.render(chart, &state, workload).await).map_err(within)?;
        let found = try_inherit(chart, &mut rendered, &renderer, &mut state, workload).await;
        let found = found.map_err(within)?;
        adoptions.live.extend(found.live);
        let known = state.rendered(chart, rendered.ids());
        let has_run = adoptions.has(chart)
            || (found.is_adopted && plan.progress().operation == Operation::Install);
        let hooks = rendered
            .hooks
            .around_apply(known.is_new)
            .filter(|_| is_move && !has_run);
        (preview.notes).extend(hooks.map(|hook| format!("the hook {} would run", hook.id)));
        (preview.refusals).extend(rendered.resolved.unresolved.iter().map(ToString::to_string));
        preview.warnings.append(&mut rendered.warnings);
        matched.append(&mut rendered.matched_patches);
        preview.secrets.push(rendered.secrets);
        objects.extend(
            rendered
                .resolved
                .objects
                .into_iter()
                .map(|it| (it.id.clone(), it)),
        );
    }
    (preview.warnings).extend(effective.changes.unmatched(|it| matched.contains(it)));
    let copies = Copies::read(request, state.wanted_copies(), &workload.discovery).await;
    preview.secrets.push(copies.secrets());
    (preview.refusals).extend(copies.problems.into_iter().map(|it| it.message));
    preview.warnings.append(&mut adoptions.warnings);
    preview.notes.append(&mut adoptions.notes);
    (preview.notes).extend(delete_hooks::notes(request, &plan.staying(), &state, workload).await?);
    let (policy, objects) = (
        DriftPolicy::of(spec, &effective),
        objects.into_values().chain(copies.objects).collect(),
    );
    let changes = changes(workload, policy, &state, objects, &mut adoptions.live).await?;
    let refused = try_objects(workload, spec, changes, &mut preview).await?;
    let stale = state.stale(&plan.staying());
    try_blockers(workload, &stale, refused, &mut preview).await?;
    try_prune(workload, &stale, &adoptions, &mut preview).await?;
    Ok(preview)
}

/// Reports the `refused` writes, but for those that succeed once a `stale` object has gone.
async fn try_blockers(
    workload: &Workload,
    stale: &[Entry],
    mut refused: Vec<(Target, Refusal)>,
    preview: &mut Preview,
) -> Result<(), Problem> {
    for entry in stale {
        for index in refusals_caused_by(entry, false, &refused, workload)
            .await?
            .into_iter()
            .rev()
        {
            let (Target { object, live, .. }, _) = refused.remove(index);
            (preview.notes).push(format!(
                "{} would go before {}, which it blocks",
                entry.id, object.id
            ));
            preview.differences.push(Difference {
                id: object.id,
                before: live.map(cluster::content),
                after: Some(object.body),
            });
        }
    }
    (preview.refusals).extend(
        refused
            .iter()
            .map(|(target, why)| format!("{}: {why}", target.object.id)),
    );
    Ok(())
}

async fn try_prune(
    workload: &Workload,
    stale: &[Entry],
    adoptions: &Adoptions,
    preview: &mut Preview,
) -> Result<(), Problem> {
    let connection = &workload.connection;
    let doomed = cluster::would_prune(connection, &workload.discovery, stale.iter()).await;
    let doomed = doomed.map_err(unreachable)?;
    for entry @ Entry { id, .. } in stale {
        if let Some(live) = adoptions.would_prune(id) {
            preview.differences.push(Difference {
                id: id.clone(),
                before: Some(cluster::content(live.clone())),
                after: None,
            });
            continue;
        }
        let Some((_, path)) = doomed.iter().find(|(entry, _)| entry.id == *id) else {
            let what = match cluster::would_give_back(connection, &workload.discovery, entry).await
            {
                Err(error) if error.affects_every_request() => return Err(unreachable(error)),
                Ok(Some(sides)) => {
                    let [before, after] = sides.map(|it| Some(cluster::content(it)));
                    preview.differences.push(Difference {
                        id: id.clone(),
                        before,
                        after,
                    });
                    "is borrowed, so it would get its earlier fields back"
                }
                _ => "is protected or gone",
            };
            preview
                .notes
                .push(format!("{id} is no longer rendered, and {what}"));
            continue;
        };
        let live = connection.get(path).await.map_err(unreachable)?;
        preview.differences.push(Difference {
            id: id.clone(),
            before: live.map(cluster::content),
            after: None,
        });
    }
    Ok(())
}

/// Returns the writes that the server would refuse.
async fn try_objects(
    workload: &Workload,
    spec: &ClusterAddonSpec,
    changes: Vec<(Target, Change)>,
    preview: &mut Preview,
) -> Result<Vec<(Target, Refusal)>, Problem> {
    let mut refused = Vec::new();
    for (target, change) in changes {
        let id = &target.object.id;
        preview.notes.extend(ownership_note(&target, &change));
        match change {
            Change::Keep(KeepReason::Unreadable(why)) => {
                preview.refusals.push(format!("{id}: {why}"))
            }
            Change::Keep(KeepReason::Foreign(owner @ Foreign::HelmRelease(_))) => {
                preview.refusals.push(format!("{id} {owner}"))
            }
            change if change.is_write() => {
                let refusal = try_object(workload, spec, &target, preview).await?;
                refused.extend(refusal.map(|it| (target, it)));
            }
            _ => {}
        }
    }
    Ok(refused)
}

/// Reads the objects that are not among the `live` ones, and says what a reconcile would do with each.
pub async fn changes(
    workload: &Workload,
    policy: DriftPolicy<'_>,
    state: &State,
    objects: Vec<Desired>,
    live: &mut LiveObjects,
) -> Result<Vec<(Target, Change)>, Problem> {
    let connection = &workload.connection;
    live.read(connection, &objects).await.map_err(unreachable)?;
    let target = |object| policy.target(object, state);
    let mut targets: Vec<_> = objects.into_iter().map(target).collect();
    let observed = (live.compare(connection, &mut targets).await).map_err(unreachable)?;
    let rendered = targets.iter().map(|target| &target.object);
    let changes = ChangeSet::new(
        rendered,
        &state.inventory,
        &observed,
        OnDrift::Repair,
        |_| true,
    );
    let with_change = |target: Target| {
        let change = changes.get(&target.object.id)?.clone();
        Some((target, change))
    };
    Ok(targets.into_iter().filter_map(with_change).collect())
}

async fn try_object(
    workload: &Workload,
    spec: &ClusterAddonSpec,
    target: &Target,
    preview: &mut Preview,
) -> Result<Option<Refusal>, Problem> {
    let tried = cluster::try_write(&workload.connection, target).await;
    let (id, before) = (
        target.object.id.clone(),
        target.live.clone().map(cluster::content),
    );
    let after = match tried {
        Ok(written) => cluster::content(written.object),
        Err(error) if error.affects_every_request() => return Err(unreachable(error)),
        // A real apply would create the object's Namespace or CRD first.
        Err(error) if before.is_none() && error.status() == Some(http::StatusCode::NOT_FOUND) => {
            target.object.body.clone()
        }
        Err(error) => {
            let refusal = Refusal::new(&id, &error);
            let recreates = spec.recreate_on_immutable_change || target.is_replaceable_copy();
            if refusal.is_immutable && recreates && !id.holds_other_data() {
                (preview.notes).push(format!("{id} would be deleted and created: {refusal}"));
                return Ok(None);
            }
            return Ok(Some(refusal));
        }
    };
    if before.as_ref() != Some(&after) {
        let after = Some(after);
        preview.differences.push(Difference { id, before, after });
    }
    Ok(None)
}

/// The release's ClusterStackRelease, or else that of the Cluster's current release.
async fn installed_release(
    management: &Management,
    cluster: &Json,
    release: &Release,
) -> Result<Option<ClusterStackRelease>, Problem> {
    let namespace = (capi::class_of(cluster).unwrap_or_else(|| capi::key_of(cluster))).namespace;
    let current = ClusterView::of(cluster).release.map(|it| it.name);
    for name in [release.name().object_name()].into_iter().chain(current) {
        let path = Path::of::<ClusterStackRelease>(&namespace, &name);
        let found = management.get::<ClusterStackRelease>(&path).await;
        if let Some(found) = found.context(format!("reading ClusterStackRelease {name}"))? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}
