//! Deleting a chart, and pruning what no chart renders any more.

use jiff::Timestamp;

use super::delete_hooks::{self, Removal};
use super::writer::Writer;
use crate::addon::render::Renderer;
use crate::addon::{Cache, Request};
use crate::cluster::{self, Effect, Entry, ObjectId};
use crate::event::Event;
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::text::enumerate;

/// Deletes the chart's objects: those in the inventory, or else those that it renders. Objects that
/// a `wanted` chart renders stay.
///
/// If the chart itself is wanted, it comes back in a later step, so its delete hooks do not run.
pub async fn delete_chart(
    removal: Removal<'_>,
    wanted: &[&str],
    renderer: &Renderer<'_>,
    writer: &mut Writer<'_>,
    cache: &mut Cache,
) -> Result<(), Problem> {
    let (chart, state, workload) = (removal.chart, &writer.store.state, &writer.workload);
    let mut objects = state.entries_of(chart);
    if !state.is_installed(chart) && renderer.outline.charts.contains(chart) {
        let rendered = renderer.render(chart, state, workload).await?;
        objects = rendered.resolved.objects.iter().map(Entry::of).collect();
    }
    let others: Vec<_> = wanted.iter().copied().filter(|it| *it != chart).collect();
    let doomed = without_rendered(objects.clone(), &others, renderer, writer).await?;
    if wanted.contains(&chart) {
        delete_hooks::forget(chart, &mut writer.store.state);
    }
    let has = |entries: &[Entry], id: &ObjectId| entries.iter().any(|it| it.id == *id);
    let stays = |id: &ObjectId| has(&objects, id) && !has(&doomed, id);
    removal.before(stays, writer, cache).await?;
    let is_hook = |it: &Entry| writer.store.state.is_delete_hook(&it.id);
    let doomed: Vec<_> = doomed.iter().filter(|it| !is_hook(it)).cloned().collect();
    remove(&doomed, writer).await?;
    removal.after(writer, cache).await?;
    writer.store.state.uninstall(|name| name == chart);
    Ok(())
}

/// Filters out the entries that one of the `charts` renders. An object that moves to another chart
/// must not be deleted on the way.
pub async fn without_rendered(
    mut doomed: Vec<Entry>,
    charts: &[&str],
    renderer: &Renderer<'_>,
    writer: &Writer<'_>,
) -> Result<Vec<Entry>, Problem> {
    for other in charts {
        if doomed.is_empty() {
            break;
        }
        let rendered = renderer
            .render(other, &writer.store.state, &writer.workload)
            .await;
        let within = format!("it may share objects with chart {other}");
        let kept = rendered.map_err(|problem| problem.within(within))?.ids();
        doomed.retain(|entry| !kept.contains(&entry.id));
    }
    Ok(doomed)
}

/// Removes the listed objects that none of the `wanted` charts renders, between the delete hooks of
/// the charts that go.
pub async fn prune(
    request: &Request<'_>,
    wanted: &[&str],
    writer: &mut Writer<'_>,
    cache: &mut Cache,
) -> Result<(), Problem> {
    let leaving = delete_hooks::leaving(wanted, &writer.store.state);
    let (mut staying, mut released, mut problems) = (wanted.to_vec(), Vec::new(), Vec::new());
    for chart in &leaving {
        let (removal, state) = (Removal { chart, request }, &writer.store.state);
        let core = state.delete_hooks[chart].core.iter();
        let moved: Vec<_> = core
            .filter(|id| state.is_rendered_by(wanted, id))
            .cloned()
            .collect();
        match removal.before(|id| moved.contains(id), writer, cache).await {
            Ok(()) => released.push(removal),
            Err(problem) if problem.ends_reconcile() => return Err(problem),
            Err(problem) => {
                staying.push(chart);
                problems.push(problem.within(format_args!("removing chart {chart}")));
            }
        }
    }
    // A hook that runs may need what another chart has, such as the network.
    if problems.iter().any(|it| it.next == Next::Wait) {
        return Problem::combine(problems);
    }
    remove_stale(&staying, !problems.is_empty(), writer).await?;
    for removal in &released {
        match removal.after(writer, cache).await {
            Ok(()) => {}
            Err(problem) if problem.ends_reconcile() => return Err(problem),
            Err(problem) => {
                problems.push(problem.within(format_args!("removing chart {}", removal.chart)))
            }
        }
    }
    if !released.is_empty() {
        remove_stale(&staying, !problems.is_empty(), writer).await?;
    }
    Problem::combine(problems)
}

/// While a removal `is_stuck`, the copied Secrets stay, since its chart or its hooks may mount them.
async fn remove_stale(
    staying: &[&str],
    is_stuck: bool,
    writer: &mut Writer<'_>,
) -> Result<(), Problem> {
    let state = &writer.store.state;
    let mut stale = state.stale(staying);
    stale.retain(|it| !(is_stuck && state.has_copy(&it.id)));
    let removed = remove(&stale, writer).await;
    let state = &mut writer.store.state;
    state.uninstall(|chart| !staying.contains(&chart));
    (state.abandoned_hooks).retain(|id| state.inventory.contains(id));
    for known in state.charts.values_mut() {
        (known.helm_leftovers)
            .retain(|id| state.inventory.contains(id) && !known.objects.contains(id));
    }
    removed.map_err(|problem| problem.within("pruning"))
}

/// Deletes the objects, or gives back the borrowed ones, and records Events.
pub async fn remove(entries: &[Entry], writer: &mut Writer<'_>) -> Result<(), Problem> {
    if entries.is_empty() {
        return Ok(());
    }
    let outcomes = writer.delete(entries).await?;
    let with = |effect: Effect| {
        outcomes
            .iter()
            .filter(move |it| it.result.as_ref() == Ok(&effect))
    };
    for deleted in with(Effect::Deleted) {
        if !entries.iter().any(|it| it.is_hook && it.id == deleted.id) {
            (writer.store.state).note_pruned(&deleted.id, &deleted.version, Timestamp::now());
        }
    }
    for (effect, reason, verb) in [
        (Effect::Deleted, Reason::Pruned, "deleted"),
        (
            Effect::Spared,
            Reason::Spared,
            "left in place, as protected or no longer ours:",
        ),
    ] {
        let objects = enumerate(with(effect).map(|it| &it.id), ", ");
        let event =
            (!objects.is_empty()).then(|| Event::normal(reason, format!("{verb} {objects}")));
        writer.log.events.extend(event);
    }
    let given_back = outcomes.iter().filter_map(|outcome| match &outcome.result {
        Ok(Effect::GivenBack(refused)) if refused.is_empty() => Some(outcome.id.to_string()),
        Ok(Effect::GivenBack(refused)) => Some(format!(
            "{} (but for {}, which the API server refused)",
            outcome.id,
            enumerate(refused, ", ")
        )),
        _ => None,
    });
    let given_back = enumerate(given_back, ", ");
    if !given_back.is_empty() {
        let message = format!("put back the earlier fields of {given_back}");
        writer
            .log
            .events
            .push(Event::normal(Reason::GivenBack, message));
    }
    let state = &mut writer.store.state;
    if state.revert.is_some() {
        state
            .left_behind
            .extend(with(Effect::Spared).map(|it| it.id.clone()));
    }
    cluster::check(&outcomes, &[])
}
