//! Adopts objects that exist in the cluster but are missing from the state.
//!
//! Either the Go operator applied them, or we did and the state was lost or restored from a backup.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::writer::Writer;
use crate::addon::render::{Rendered, Renderer};
use crate::addon::state::Operation;
use crate::addon::workload::unreachable;
use crate::addon::{State, Workload};
use crate::cluster::{self, Connection, Desired, Entry, LiveObjects, ObjectId, Takeover};
use crate::problem::Problem;
use crate::reason::Reason;

/// What the cluster has of a chart's objects that the state lacks.
pub struct Found {
    /// The objects that were read.
    pub live: LiveObjects,
    /// The objects that have our label.
    ids: BTreeSet<ObjectId>,
    /// Whether they show that the chart is installed.
    pub is_adopted: bool,
}

/// Adopts the chart's objects that the state lacks, and puts what was inherited into its render.
pub async fn inherit(
    chart: &str,
    rendered: &mut Rendered,
    renderer: &Renderer<'_>,
    had_predecessor: bool,
    writer: &mut Writer<'_>,
) -> Result<Found, Problem> {
    let (state, workload) = (&mut writer.store.state, &writer.workload);
    let is_first = is_first_install(chart, state, had_predecessor);
    let live = read_unknown(rendered, is_first, state, &workload.connection).await?;
    let mut found = Found::among(live, chart, rendered, state);
    if !found.ids.is_empty() {
        writer.pause_check.ask().await?;
    }
    let takeover = found.takeover(rendered);
    (takeover.send(&workload.connection, &mut found.live).await).map_err(refused)?;
    found
        .keep(chart, rendered, renderer, state, workload)
        .await?;
    Ok(found)
}

/// Like [`inherit`], on a copy of the state. Nothing is written.
pub async fn try_inherit(
    chart: &str,
    rendered: &mut Rendered,
    renderer: &Renderer<'_>,
    state: &mut State,
    workload: &Workload,
) -> Result<Found, Problem> {
    let live = read_unknown(rendered, false, state, &workload.connection).await?;
    let mut found = Found::among(live, chart, rendered, state);
    found.takeover(rendered).pretend(&mut found.live);
    found
        .keep(chart, rendered, renderer, state, workload)
        .await?;
    Ok(found)
}

impl Found {
    fn among(live: LiveObjects, chart: &str, rendered: &Rendered, state: &State) -> Self {
        let is_found = |it: &&Desired| {
            !state.inventory.contains(&it.id) && live.get(&it.id).is_some_and(cluster::is_ours)
        };
        let found = || rendered.objects().filter(is_found);
        // A protected object proves no install: it may be left over from a removed chart.
        let proves_install = |it: &Desired| {
            is_plain(it)
                && (live.get(&it.id)).is_some_and(|live| !cluster::is_protected(&it.id, live))
        };
        Self {
            ids: found().map(|it| it.id.clone()).collect(),
            is_adopted: !state.is_installed(chart) && found().any(proves_install),
            live,
        }
    }

    fn objects<'a>(&self, rendered: &'a Rendered) -> impl Iterator<Item = &'a Desired> {
        rendered.objects().filter(|it| self.ids.contains(&it.id))
    }

    fn takeover(&self, rendered: &Rendered) -> Takeover {
        Takeover::from_predecessor(self.objects(rendered), &self.live)
    }

    /// Lists the objects, keeps their keys and pods, and puts all that is inherited into the render.
    async fn keep(
        &self,
        chart: &str,
        rendered: &mut Rendered,
        renderer: &Renderer<'_>,
        state: &mut State,
        workload: &Workload,
    ) -> Result<(), Problem> {
        let (live, progress) = (&self.live, state.progress.as_ref());
        let is_adopted_install =
            self.is_adopted && progress.is_none_or(|it| it.operation == Operation::Install);
        if rendered.has_new_values
            && rendered
                .objects()
                .any(|it| live.get(&it.id).is_some_and(cluster::is_ours))
        {
            let other = renderer.rehearse(chart, state, workload).await?;
            keep_live_values(rendered, &other, live, state);
        }
        let occasion = renderer
            .inputs
            .occasion(chart, &renderer.outline.name.class_name());
        if is_adopted_install {
            hold_pods(rendered, live, &occasion, state, workload).await?;
        }
        // The Go operator applied hooks as plain objects. Adding them to the inventory lets them be
        // pruned later.
        let entry = |it: &Desired| {
            if is_plain(it) {
                Entry::of(it)
            } else {
                Entry::of_hook(it)
            }
        };
        state.inventory.announce(self.objects(rendered).map(entry));

        rendered.follow_up(&state.inherited);
        let held = rendered.inherit(&mut state.inherited, &occasion);
        rendered.note_authorities(&state.inherited, &state.inventory);
        rendered.warnings.extend(held.iter().map(|id| {
        format!("chart {chart}: the pod template of {id} differs from the release's; it is left until the release or the values change")
    }));
        for job in (rendered.resolved.objects.iter()).filter(|_| is_adopted_install) {
            let expires = job.id.is("batch", "Job")
                && job.body["spec"]["ttlSecondsAfterFinished"].is_number();
            if expires && live.get(&job.id).is_none() {
                state.inventory.insert(Entry::of_finished(job));
            }
        }
        Ok(())
    }
}

pub fn is_first_install(chart: &str, state: &State, had_predecessor: bool) -> bool {
    // The Go operator may have been stopped before it noted its first install.
    !(state.progress.as_ref().is_some_and(|it| it.was_installed)
        || had_predecessor
        || state.is_installed(chart))
}

/// The objects that are to get a value that the state lacks.
fn holders(rendered: &Rendered) -> impl Iterator<Item = &Desired> {
    (rendered.objects()).filter(|it| rendered.has_new_values && rendered.holders.contains(&it.id))
}

/// A few objects to read. If none of them exists, the chart is not installed.
pub fn sample<'a>(rendered: &'a Rendered, state: &State) -> Vec<&'a Desired> {
    let is_telling = |it: &&Desired| !state.inventory.contains(&it.id) && !it.id.holds_other_data();
    holders(rendered)
        .chain(rendered.objects().find(is_telling))
        .collect()
}

fn is_plain(object: &Desired) -> bool {
    object.annotation("helm.sh/hook").is_none()
}

/// Reads the objects that the state lacks, and those that are to get a value that it lacks.
///
/// A first install reads only a sample unless that finds something. Its writes then
/// succeed only where the object does not exist.
async fn read_unknown(
    rendered: &mut Rendered,
    is_first_install: bool,
    state: &State,
    connection: &Connection,
) -> Result<LiveObjects, Problem> {
    let (read_ahead, rendered) = (rendered.read_ahead.take(), &*rendered);
    let unknown = || (rendered.objects()).filter(|it| !state.inventory.contains(&it.id));
    let sample = if read_ahead.is_some() {
        Vec::new()
    } else {
        sample(rendered, state)
    };
    let mut live = read_ahead.unwrap_or_default();
    live.read(connection, sample.clone())
        .await
        .map_err(unreachable)?;
    if let Some((id, why)) = holders(rendered).find_map(|it| Some((&it.id, live.refusal(&it.id)?)))
    {
        let message = format!("{id} may hold a key that must be kept, and cannot be read: {why}");
        return Err(Problem::retry(Reason::ObjectRejected, message));
    }
    let has_hooks = rendered.has_hooks();
    if !is_first_install || has_hooks || sample.iter().any(|it| live.get(&it.id).is_some()) {
        let unknown: Vec<_> = unknown().collect();
        live.read(connection, unknown).await.map_err(unreachable)?;
    }
    Ok(live)
}

/// Keeps live values that the state does not know, instead of replacing them with newly generated
/// ones. Comparing with the `other` render shows which fields are generated.
pub fn keep_live_values(
    rendered: &Rendered,
    other: &Rendered,
    live: &LiveObjects,
    state: &mut State,
) {
    for object in rendered.objects() {
        let known = match state.inventory.get(&object.id).map(Entry::fields) {
            None => None,
            Some(None) => continue,
            Some(fields) => fields,
        };
        let other = other
            .objects()
            .find(|it| it.id == object.id)
            .unwrap_or(object);
        let live = live.get(&object.id).filter(|live| cluster::is_ours(live));
        (state.inherited).keep_generated(
            object,
            &other.body,
            live.unwrap_or(&Json::Null),
            known.as_ref(),
        );
    }
}

/// Keeps each pod template that the render would change, so that adoption restarts no pod.
pub async fn hold_pods(
    rendered: &Rendered,
    live: &LiveObjects,
    occasion: &str,
    state: &mut State,
    workload: &Workload,
) -> Result<(), Problem> {
    let mut tried: Vec<_> = rendered.objects().cloned().collect();
    (state.inherited).lay_over(tried.iter_mut().collect(), occasion, Timestamp::now());
    for (object, tried) in rendered.resolved.objects.iter().zip(tried) {
        let Some(pointer) = object.id.pod_template() else {
            continue;
        };
        let target = live.target(tried, &state.inventory);
        let Some(live) = &target.live else {
            continue;
        };
        let template = live.pointer(pointer).unwrap_or(&Json::Null);
        match cluster::try_write(&workload.connection, &target).await {
            Ok(written) if written.object.pointer(pointer) == Some(template) => {}
            Err(error) if error.affects_every_request() => return Err(unreachable(error)),
            _ => state
                .inherited
                .hold(object, pointer, template.clone(), occasion),
        }
    }
    Ok(())
}

fn refused(error: cluster::Error) -> Problem {
    if error.affects_every_request() {
        unreachable(error)
    } else if error.is_conflict() {
        Problem::reread()
    } else {
        // Report only the status code, since the server's message may quote a Secret.
        let status =
            (error.status()).map_or("an unreadable answer".into(), |code| code.to_string());
        let message = format!(
            "the workload cluster refuses the takeover of its objects with {status}; nothing of the chart is applied"
        );
        Problem::retry(Reason::ObjectRejected, message)
    }
}
