//! Gives a cluster's charts to Helm, each as a release with a record that Helm can work with.
//!
//! The state stays as it is, and a release's record is written before its objects are handed over.
//! So Helm or the state knows every object at all times, and an interrupted run can be repeated.

mod names;
mod record;
mod release;

use std::collections::BTreeSet;

pub use self::release::EjectedChart;
use super::apply::helm::recorded::Recorded;
use super::render::Rendered;
use super::render::earlier::{Earlier, InstalledRender};
use super::{Request, State, Workload};
use crate::cluster::{Desired, Entry, HelmHistory, ObjectId};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::tailor::PlannedCopy;
use crate::text::enumerate;

/// What ejecting a cluster writes.
#[derive(Default)]
pub struct Ejection {
    pub releases: Vec<EjectedChart>,
    /// What Helm will treat otherwise than the operator did.
    pub warnings: Vec<String>,
}

/// Renders the installed charts as the cluster has them. Nothing is written.
pub async fn plan_ejection(
    request: &Request<'_>,
    state: &State,
    workload: &Workload,
) -> Result<Ejection, Problem> {
    let (mut earlier, mut ejection) = (Earlier::new(request, state), Ejection::default());
    let mut charts = render_installed(&mut earlier, state, workload).await?;
    names::separate(&mut charts, &mut earlier, workload).await?;
    ejection.warnings.extend(divide_objects(&mut charts, state));
    let mut given = BTreeSet::new();
    for (chart, mut installed) in charts {
        let within = |it: Problem| it.within(format_args!("chart {chart}"));
        ejection
            .warnings
            .extend(warnings(chart, &installed.rendered, state));
        if installed.inputs.effective.changes.digest().is_some() {
            ejection.warnings.push(format!(
                "chart {chart} is recorded with the stack's patches and image mirrors, which `helm upgrade` does not apply"
            ));
        }
        let mut leftovers = helm_leftovers(chart, &installed, state, workload)
            .await
            .map_err(within)?;
        leftovers.retain(|it| !given.contains(&it.id));
        installed.rendered.resolved.objects.extend(leftovers);
        given.extend(installed.rendered.ids());
        let record = record::of(chart, &installed, state)?;
        let ejected = EjectedChart::new(chart, record, &installed.rendered, state, workload).await;
        match ejected.map_err(within)? {
            Some(ejected) => ejection.releases.push(ejected),
            None => (ejection.warnings).push(format!(
                "chart {chart} has no object left, and gets no release"
            )),
        }
    }
    let others =
        (state.inventory.entries()).filter(|it| it.was_written() && !given.contains(&it.id));
    let others = enumerate(others.map(|it| &it.id), ", ");
    if !others.is_empty() {
        (ejection.warnings).push(format!("no release gets {others}; they stay as they are"));
    }
    Ok(ejection)
}

async fn render_installed<'a>(
    earlier: &mut Earlier<'_>,
    state: &'a State,
    workload: &Workload,
) -> Result<Vec<(&'a str, InstalledRender)>, Problem> {
    let mut charts = Vec::new();
    for (chart, known) in &state.charts {
        let installed = earlier.try_render(chart, None, workload).await;
        match installed.map_err(|it| it.within(format_args!("chart {chart}")))? {
            Some(installed) => charts.push((chart.as_str(), installed)),
            None if known.is_from_helm()
                || state.entries_of(chart).iter().any(Entry::was_written) =>
            {
                let message = format!(
                    "chart {chart} has objects, but the operator has not applied it yet, or its settings are lost; see the condition Ready of the ClusterAddon"
                );
                return Err(Problem::stall(Reason::NotEjected, message));
            }
            None => {}
        }
    }
    Ok(charts)
}

/// Leaves each chart the objects that it has written. Returns a warning for each that shares some.
fn divide_objects(charts: &mut [(&str, InstalledRender)], state: &State) -> Vec<String> {
    let is_current = |it: &&Desired| state.inventory.is_current(it);
    let all = charts
        .iter()
        .flat_map(|(_, it)| &it.rendered.resolved.objects);
    let current: BTreeSet<ObjectId> = all.filter(is_current).map(|it| it.id.clone()).collect();
    let (mut given, mut warnings) = (BTreeSet::new(), Vec::new());
    for (chart, installed) in charts {
        let objects = &mut installed.rendered.resolved.objects;
        objects.retain(|it| state.inventory.get(&it.id).is_some_and(Entry::was_written));
        let written = objects.len();
        objects.retain(|it| {
            (is_current(&it) || !current.contains(&it.id)) && given.insert(it.id.clone())
        });
        if objects.len() < written {
            warnings.push(format!(
                "chart {chart} renders objects that go to another chart's release, and `helm upgrade` refuses those; leave them out of one chart"
            ));
        }
    }
    warnings
}

/// The objects of the adopted release that the chart does not render, and that are not pruned yet.
/// Helm cannot roll back to a revision whose object exists outside the latest one.
async fn helm_leftovers(
    chart: &str,
    installed: &InstalledRender,
    state: &State,
    workload: &Workload,
) -> Result<Vec<Desired>, Problem> {
    let (known, inputs) = (&state.charts[chart], &installed.inputs);
    let upgrades = (known.generated.helm_upgrades).filter(|_| !known.helm_leftovers.is_empty());
    let Some(revision) = upgrades.and_then(|it| u32::try_from(it).ok()?.checked_add(1)) else {
        return Ok(Vec::new());
    };
    let key = inputs.effective.helm_release(chart);
    let adopted = HelmHistory::record(&workload.connection, &key, revision).await;
    let Some(adopted) = adopted.map_err(|it| release::failed(&key, it))? else {
        return Ok(Vec::new());
    };
    let mut objects = Recorded::of(&adopted, &workload.discovery, &inputs.limits)?.objects;
    objects.retain(|it| known.helm_leftovers.contains(&it.id) && !known.objects.contains(&it.id));
    Ok(objects)
}

fn warnings(chart: &str, rendered: &Rendered, state: &State) -> impl Iterator<Item = String> {
    let those = |is_meant: &dyn Fn(&Desired) -> bool| {
        let objects = rendered.resolved.objects.iter().filter(|it| is_meant(it));
        Some(enumerate(objects.map(|it| &it.id), ", ")).filter(|it| !it.is_empty())
    };
    let pending = those(&|it| !state.inventory.is_current(it)).map(|ids| {
        format!("chart {chart} has changes to {ids} that are not applied; the record has them")
    });
    let borrowed = those(&|it| (state.inventory.get(&it.id)).is_some_and(|it| it.provenance.is_others())).map(|ids| {
        format!("someone else has created {ids}; the record of chart {chart} has `helm.sh/resource-policy: keep` there, so add that to the chart before you upgrade")
    });
    // Helm would put the chart's empty credentials over the copy, so it does not get that.
    let replaced = enumerate(rendered.replacing.iter().map(PlannedCopy::id), ", ");
    let replaced = (!replaced.is_empty()).then(|| {
        format!("chart {chart} renders {replaced}, which a copy has replaced, and `helm upgrade` will refuse that; make the chart stop rendering it, or give the chart its content as values and let Helm adopt it")
    });
    pending.into_iter().chain(borrowed).chain(replaced)
}
