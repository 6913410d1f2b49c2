//! Predicts what a change of class would do to a Cluster and its machines.

use serde_json::Value as Json;

use super::compare::{Classes, Machines, Replacement};
use super::render::Chart;
use super::switch::Switch;
use crate::capi;
use crate::capi::class::misfits;
use crate::management::Management;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::enumerate;

/// The outcome of a change of class.
#[derive(Default)]
pub struct ClassChange {
    /// What becomes of the machines, and what could not be tried.
    pub notes: Vec<String>,
    /// Why Cluster API would refuse it.
    pub refusals: Vec<String>,
}

/// Checks a change of the Cluster to the chart's class. Nothing is stored.
pub async fn try_change(
    management: &Management,
    cluster: &Json,
    chart: Chart<'_>,
) -> Result<ClassChange, Problem> {
    let (mut change, mut moved) = (ClassChange::default(), cluster.clone());
    capi::move_to(&mut moved, chart.release);
    let Some(new) = capi::class_of(&moved) else {
        let refusal = "the Cluster has no topology, and Cluster API gives it none later";
        change.refusals.push(refusal.into());
        return Ok(change);
    };
    let switch = Switch {
        cluster,
        class: &new.name,
        version: capi::version_of(&moved).unwrap_or_default(),
    };
    let mut classes = Classes::new(management, &new.namespace);
    let mut class = classes.class(&new.name).await?;
    let is_judged = if class.is_null() {
        change.notes.push(format!(
            "ClusterClass {new} is not installed, so Cluster API was not asked; only worker classes and the names of variables were checked"
        ));
        classes.assume(chart).await?;
        class = classes.class(&new.name).await?;
        false
    } else {
        // Cluster API checks no variable of a class that it has not reconciled.
        ask(management, switch, &mut change).await?
            && class["status"]["observedGeneration"] == class["metadata"]["generation"]
    };
    if !is_judged && change.refusals.is_empty() {
        let subject = capi::key_of(cluster);
        let found = misfits(cluster, &class).into_iter();
        (change.refusals).extend(found.map(|why| format!("Cluster {subject}: {why}")));
    }

    let [from, to] = [cluster, &moved].map(|it| capi::version_of(it).unwrap_or_default());
    if from != to {
        (change.notes).push(format!(
            "every machine would be replaced, to go from {from} to {to}"
        ));
    } else if let Some(replacement) = classes.replacement(switch).await? {
        change.notes.extend(describe(&replacement));
    }
    Ok(change)
}

/// Says which machines the new class replaces at the same Kubernetes version.
fn describe(Replacement { surely, perhaps }: &Replacement) -> Vec<String> {
    let names = |machines: &[Machines]| enumerate(machines.iter().map(|it| &it.name), ", ");
    let mut notes = Vec::new();
    if !surely.is_empty() {
        notes.push(format!(
            "the machines of {} would be replaced, since their templates differ",
            names(surely)
        ));
    }
    if !perhaps.is_empty() {
        notes.push(format!(
            "the machines of {} may be replaced, since the class's patches, variables or control plane settings differ, or a patch reads its name",
            names(perhaps)
        ));
    }
    if notes.is_empty() {
        notes.push("no machine would be replaced".into());
    }
    notes
}

/// Sends the change as a dry run. Returns whether the server has judged it.
async fn ask(
    management: &Management,
    switch: Switch<'_>,
    change: &mut ClassChange,
) -> Result<bool, Problem> {
    match switch.try_out(management).await {
        Err(problem) if problem.reason == Reason::AccessDenied => {
            let subject = capi::key_of(switch.cluster);
            (change.notes).push(format!(
                "the change of Cluster {subject} was not tried: {problem}"
            ));
            Ok(false)
        }
        refusal => {
            change.refusals.extend(refusal?);
            Ok(true)
        }
    }
}
