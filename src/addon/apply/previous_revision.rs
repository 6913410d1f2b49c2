//! Repairs drift in a chart that cannot move to the target revision yet, using its installed
//! revision.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::chart::{Charts, has_suspects};
use super::renewed::applied_or_renewed;
use super::software;
use super::writer::Writer;
use crate::addon::plan::Plan;
use crate::addon::render::Renderer;
use crate::addon::render::generated::{Occasion, pem};
use crate::addon::render::inputs::Inputs;
use crate::addon::render::values::Overrides;
use crate::addon::state::Installed;
use crate::addon::state::software::Delivery;
use crate::addon::{Cache, Request, Revision, State};
use crate::capi;
use crate::cluster::{Desired, LiveObjects, ObjectId};
use crate::digest::digest;
use crate::problem::Problem;
use crate::release::Outline;

/// Applies what differs of the chart. No hook runs, and nothing is pruned.
///
/// `was_tried` says that this reconcile has tried to move the chart, and could not.
pub async fn repair_from_previous(
    charts: Charts<'_>,
    chart: &str,
    was_tried: bool,
    plan: &Plan<'_>,
    writer: &mut Writer<'_>,
    cache: &mut Cache,
) -> Result<(), Problem> {
    let (request, state) = (charts.request, &writer.store.state);
    let known = &state.charts[chart];
    let Some((installed, revision)) = (known.installed.as_ref())
        .filter(|it| !was_tried || it.revision != request.goal.revision.name())
        .and_then(|it| Some((it, state.history.get(&it.revision)?.clone())))
    else {
        return Ok(());
    };
    // Its own release may read other parts of the Cluster than the target does.
    let cluster = capi::content_digest(request.subject.cluster);
    let digest = digest(&(
        charts.inputs_digest(chart, writer),
        &installed.revision,
        cluster,
        Box::pin(earlier_values(request, &revision, chart)).await,
    ));
    let is_recorded = state.software.contains_key(chart);
    if (was_tried && is_recorded && !has_suspects(chart, writer))
        || charts
            .is_fresh(
                chart,
                cache.held.get(chart).map(Box::as_ref),
                &digest,
                writer,
            )
            .await?
    {
        return Ok(());
    }
    cache.retain_charts(|other| other != chart);
    writer.workload.refresh().await?;

    // The Cluster already names the new class and version, which this chart must not act on yet.
    let outline = request.services.releases.load(&revision).await?.outline();
    let state = &writer.store.state;
    let inputs = installed_inputs(
        request,
        chart,
        (installed, &revision, &outline),
        plan,
        state,
    )
    .await?;
    let renderer = Renderer {
        revision: &revision,
        outline: &outline,
        inputs: Arc::new(inputs),
        ..*charts.renderer
    };
    let generated = known.installed_generated().clone();
    let held = Occasion {
        is_held: true,
        ..Occasion::default()
    };
    let mut rendered = renderer
        .render_from(chart, generated, held, &state.inherited, &writer.workload)
        .await?;

    // Other changes to the Cluster, such as to its variables, are meant for the new class.
    let overrides = renderer.inputs.settings_digest(chart);
    let awaits_class = outline.name != request.outline.name && overrides == installed.overrides;
    let state = &writer.store.state;
    let occasion = renderer.inputs.occasion(chart, &outline.name.class_name());
    // Use a copy, since only a render of the target revision may drop inherited values.
    let mut inherited = state.inherited.clone();
    rendered.inherit(&mut inherited, &occasion);
    rendered.note_authorities(&inherited, &state.inventory);
    let mut objects = std::mem::take(&mut rendered.resolved.objects);
    let rank = |name: &str| {
        let position = plan.wanted().iter().position(|it| *it == name);
        (state.charts[name].run, position)
    };
    let is_own = |id: &ObjectId| {
        let mut later = (state.charts.iter()).filter(|(name, _)| rank(name) > rank(chart));
        !later.any(|(_, other)| other.installed_objects().contains(id))
    };
    // If the chart is about to be upgraded or removed, only restore what was applied, and renew
    // certificates.
    let is_moving = was_tried || awaits_class || !plan.wanted().contains(&chart);
    objects.retain(|it| is_own(&it.id) && !state.has_copy(&it.id));
    let software = software::as_written(&rendered, &objects, writer).await?;
    let mut generated = std::mem::take(&mut rendered.generated);
    let with_pem = |objects: &[Desired]| {
        (objects.iter().filter(|it| !pem::texts(&it.body).is_empty())).count()
    };
    let to_renew = with_pem(&objects);
    let is_reverted = (state.evidence.as_ref()).is_some_and(|it| it.to_restore.contains(chart));
    if is_moving && !is_reverted {
        objects =
            applied_or_renewed(objects, &generated, &state.inventory, &writer.workload).await?;
    }
    let is_renewed = with_pem(&objects) == to_renew;
    if !is_renewed {
        // The render's authorities may be meant for the new class, and are not all applied.
        let known = state.charts[chart].installed_generated();
        generated.first_to_end.clone_from(&known.first_to_end);
    }
    (writer.store.state.chart_mut(chart))
        .take_held_render(objects.iter().map(|it| it.id.clone()), generated);

    let mut due = writer
        .select_due(objects, LiveObjects::default(), &rendered.secrets)
        .await?;
    let applied = writer.apply(&mut due.targets, &rendered.secrets).await;
    let applied = Problem::combine(applied.err().into_iter().chain(due.blocked).collect());
    let delivery = match applied {
        _ if is_moving && !is_reverted => Delivery::Restored,
        Ok(()) => Delivery::Whole,
        Err(_) => Delivery::Partial,
    };
    (writer.store.state).note_software(chart, software, delivery);
    applied?;
    if let Some(evidence) = &mut writer.store.state.evidence {
        evidence.to_restore.remove(chart);
    }
    let known = writer.store.state.chart_mut(chart);
    if is_renewed {
        let mut generated = known.installed_generated().clone();
        generated.first_to_end = rendered.first_to_end();
        known.take_held_render(std::iter::empty(), generated);
    }
    if let Some(installed) = known.installed.as_mut().filter(|_| !is_moving) {
        installed.overrides = overrides;
    }
    cache
        .held
        .insert(chart.into(), rendered.into_cached(digest, BTreeSet::new()));
    Ok(())
}

/// The digest of the chart's `valuesFrom` in the installed revision, which may name other objects
/// than the target does. Reading them makes a rotation reach the chart while it is held.
async fn earlier_values(request: &Request<'_>, revision: &Revision, chart: &str) -> Option<String> {
    if revision.settings.addon_overrides == request.goal.revision.settings.addon_overrides {
        return None;
    }
    let (mut given, cluster) = (
        request.given_by(revision),
        capi::key_of(request.subject.cluster),
    );
    given.layers.retain(|(name, _)| name == chart);
    let values = Overrides::gather(request.services.reader, &cluster, &given).await;
    Some(values.digest(chart))
}

/// The inputs that the chart was applied with, as far as they can be had again.
async fn installed_inputs(
    request: &Request<'_>,
    chart: &str,
    (installed, revision, outline): (&Installed, &Revision, &Outline),
    plan: &Plan<'_>,
    state: &State,
) -> Result<Inputs, Problem> {
    let chooser = request.chooser();
    let gather = |settings| Box::pin(Inputs::gather(request, outline, settings));
    let present = Arc::new(chooser.installed_settings(revision, outline, state));
    let mut inputs = gather(present).await?;
    // A kept chart follows no change of labels, so it needs those that it was applied with.
    if plan.keeps(chart) {
        for earlier in chooser.earlier_settings(chart, revision, outline, state) {
            if inputs.effective.has_chart(outline, chart)
                && inputs.settings_digest(chart) == installed.overrides
            {
                break;
            }
            inputs = gather(earlier).await?;
        }
    }
    capi::set_topology(
        &mut inputs.cluster,
        &outline.name.class_name(),
        &installed.kubernetes,
    );
    Ok(inputs)
}
