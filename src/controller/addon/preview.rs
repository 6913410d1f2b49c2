//! What moving a cluster to a release would do. Nothing is written.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::inputs::Inputs;
use super::plan::Plan;
use super::render::render;
use super::state::{HookPhase, State};
use super::values::Secrets;
use super::work::ignored_paths;
use super::workload::{Workload, unreachable};
use super::{key_for, store};
use crate::api::{ClusterAddon, ClusterAddonSpec, ClusterStackRelease, Values};
use crate::cluster::{
    self, Change, ChangeSet, Desired, Entry, KeepReason, LiveObjects, ObjectId, OnDrift, Path,
    Refusal, Target,
};
use crate::controller::capi::ClusterView;
use crate::controller::interests::Party;
use crate::controller::problem::{Context, Problem};
use crate::controller::queue::Key;
use crate::controller::{Operator, capi};
use crate::release::Release;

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

/// The outcome of a move.
#[derive(Default)]
pub struct Preview {
    /// The objects that would be added, changed or pruned.
    pub differences: Vec<Difference>,
    /// The hooks that would run, and the objects that would be spared.
    pub notes: Vec<String>,
    /// What the server would refuse.
    pub refusals: Vec<String>,
    secrets: Vec<Secrets>,
}

impl Preview {
    /// Hides the values that `valuesFrom` takes from Secrets, wherever a chart has put them.
    pub fn hide(&self, text: &mut String) {
        self.secrets.iter().for_each(|secrets| secrets.hide(text));
    }
}

/// Renders the release for the Cluster, and tries each object on its workload cluster.
pub async fn preview(
    operator: &Operator,
    cluster: &Key,
    release: Arc<Release>,
) -> Result<Preview, Problem> {
    let (management, key, outline) = (&operator.management, key_for(cluster), release.outline());
    let reader = Party::Addon(key.clone());
    let found = capi::read_cluster(operator, cluster, None).await?;
    let cluster = found.ok_or_else(|| {
        Problem::stall(
            "ClusterNotFound",
            format!("Cluster {cluster} does not exist"),
        )
    })?;
    let path = Path::of::<ClusterAddon>(&key.namespace, &key.name);
    let addon: Option<ClusterAddon> = management
        .get(&path)
        .await
        .doing("reading the ClusterAddon")?;
    let addon = addon.unwrap_or_else(|| ClusterAddon::new(&key.name, ClusterAddonSpec::default()));

    let workload = Workload::reach(operator, &reader, &cluster, None).await?;
    let stack_values = stack_values(operator, &cluster, &release).await?;
    let mut inputs =
        Inputs::gather(operator, &reader, &addon, cluster, &outline, &stack_values).await?;
    move_to(&mut inputs.cluster, &release);
    let inputs = Arc::new(inputs);
    let state = store::read(management, &key)
        .await?
        .and_then(|(_, state)| state);
    let state = state.filter(|state| state.cluster == workload.identity);
    let mut state = state.unwrap_or_else(|| State::new(&workload.identity));
    let plan = Plan::new(
        &outline,
        &addon.spec.disabled_charts,
        &state,
        addon.spec.cluster_stack.as_deref(),
    );
    let is_move = state
        .progress
        .as_ref()
        .is_none_or(|stored| stored.run != plan.progress().run);
    state.progress = Some(plan.progress().clone());

    let (mut preview, mut objects) = (Preview::default(), BTreeMap::new());
    for &chart in plan.wanted() {
        let generated = state.generated(chart, &outline.charts);
        let rendered = render(release.clone(), chart, &inputs, &workload, generated, None).await;
        let mut rendered =
            rendered.map_err(|problem| problem.within(format_args!("chart {chart}")))?;
        let occasion = inputs.occasion(chart, &plan.progress().release);
        (state.inherited).lay_over(rendered.objects_mut(), &occasion, Timestamp::now());
        let is_new = state.rendered(chart, rendered.ids()).is_new;
        let hooks = [HookPhase::Pre, HookPhase::Post]
            .map(|phase| &rendered.hooks.of(is_new, phase).objects);
        let hooks = hooks.into_iter().flatten().filter(|_| is_move);
        preview
            .notes
            .extend(hooks.map(|hook| format!("the hook {} would run", hook.id)));
        preview
            .refusals
            .extend(rendered.resolved.unresolved.iter().map(ToString::to_string));
        preview.secrets.push(rendered.secrets);
        objects.extend(
            rendered
                .resolved
                .objects
                .into_iter()
                .map(|object| (object.id.clone(), object)),
        );
    }
    try_objects(
        &workload,
        &addon,
        &state,
        objects.into_values().collect(),
        &mut preview,
    )
    .await?;
    let (connection, stale) = (&workload.connection, state.stale(plan.wanted()));
    let doomed = cluster::would_prune(connection, &workload.discovery, stale.iter()).await;
    let doomed = doomed.map_err(unreachable)?;
    for Entry { id, .. } in &stale {
        let Some((_, path)) = doomed.iter().find(|(entry, _)| entry.id == *id) else {
            let note = format!("{id} is no longer rendered, and is protected or gone");
            preview.notes.push(note);
            continue;
        };
        let live = connection.get(path).await.map_err(unreachable)?;
        preview.differences.push(Difference {
            id: id.clone(),
            before: live.map(cluster::content),
            after: None,
        });
    }
    Ok(preview)
}

async fn try_objects(
    workload: &Workload,
    addon: &ClusterAddon,
    state: &State,
    objects: Vec<Desired>,
    preview: &mut Preview,
) -> Result<(), Problem> {
    let (connection, mut live) = (&workload.connection, LiveObjects::default());
    live.read(connection, &objects).await.map_err(unreachable)?;
    let rules = (addon.spec.drift.as_ref()).map_or(&[][..], |drift| &drift.ignore);
    let target = |object: Desired| {
        let ignored = ignored_paths(rules, &object.id);
        Target::new(object, &state.inventory).ignoring(&ignored)
    };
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
    for target in targets {
        let id = &target.object.id;
        match changes.get(id) {
            Some(Change::Keep(KeepReason::Unreadable(why))) => {
                preview.refusals.push(format!("{id}: {why}"))
            }
            Some(change) if change.is_write() => {
                try_object(workload, addon, target, preview).await?
            }
            _ => {}
        }
    }
    Ok(())
}

async fn try_object(
    workload: &Workload,
    addon: &ClusterAddon,
    target: Target,
    preview: &mut Preview,
) -> Result<(), Problem> {
    let tried = cluster::try_write(&workload.connection, &target).await;
    let (id, before) = (target.object.id, target.live.map(cluster::content));
    let after = match tried {
        Ok(written) => cluster::content(written.object),
        Err(error) if error.affects_every_request() => return Err(unreachable(error)),
        // Its Namespace or its CRD would come first.
        Err(error) if before.is_none() && error.status() == Some(http::StatusCode::NOT_FOUND) => {
            target.object.body
        }
        Err(error) => {
            let refusal = Refusal::new(&id, &error);
            if refusal.is_immutable
                && addon.spec.recreate_on_immutable_change
                && !id.holds_other_data()
            {
                (preview.notes).push(format!("{id} would be deleted and created: {refusal}"));
            } else {
                preview.refusals.push(format!("{id}: {refusal}"));
            }
            return Ok(());
        }
    };
    if before.as_ref() != Some(&after) {
        let after = Some(after);
        preview.differences.push(Difference { id, before, after });
    }
    Ok(())
}

/// The `addonValues` of the release if a stack has asked for it, and else those of the Cluster's own.
async fn stack_values(
    operator: &Operator,
    cluster: &Json,
    release: &Release,
) -> Result<BTreeMap<String, Values>, Problem> {
    let Some(own) = ClusterView::of(cluster).release else {
        return Ok(BTreeMap::new());
    };
    for name in [release.name().object_name(), own.name] {
        let path = Path::of::<ClusterStackRelease>(&own.namespace, &name);
        let found = operator.management.get::<ClusterStackRelease>(&path).await;
        if let Some(found) = found.doing(format!("reading ClusterStackRelease {name}"))? {
            return Ok(found.spec.addon_values);
        }
    }
    Ok(BTreeMap::new())
}

/// Gives the Cluster the release's class, and its Kubernetes version if the minor version differs.
fn move_to(cluster: &mut Json, release: &Release) {
    let Some(topology) = cluster
        .pointer_mut("/spec/topology")
        .filter(|topology| topology.is_object())
    else {
        return;
    };
    let minor = topology["version"]
        .as_str()
        .and_then(|version| version.parse().ok());
    if minor != Some(release.name().series.kubernetes()) {
        topology["version"] = release.metadata().versions.kubernetes.as_str().into();
    }
    for pointer in ["/class", "/classRef/name"] {
        if let Some(class) = topology.pointer_mut(pointer) {
            *class = release.name().class_name().into();
        }
    }
}
