//! Notes for a preview: changes that a revert cannot undo, and writes to objects that others own.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value as Json;

use crate::addon::Workload;
use crate::addon::render::Rendered;
use crate::addon::workload::unreachable;
use crate::cluster::{self, Change, Foreign, KeepReason, Path, Target};
use crate::problem::Problem;
use crate::text::enumerate;

/// The note for an object that someone else created. An object of a Helm release is reported as a
/// refusal instead.
pub fn ownership_note(target: &Target, change: &Change) -> Option<String> {
    let id = &target.object.id;
    match change {
        Change::Keep(KeepReason::Foreign(owner @ Foreign::Crd { .. })) => {
            Some(format!("{id} {owner}"))
        }
        _ if change.is_write() && target.is_borrowed() && !target.entry.is_applied() => {
            Some(format!(
                "{id} was created by someone else, so it is borrowed: a prune or a revert puts its earlier fields back"
            ))
        }
        _ => None,
    }
}

/// What a revert would do about a write that leaves the object as `after`.
pub async fn one_way_note(
    target: &Target,
    after: &Json,
    workload: &Workload,
) -> Result<Option<String>, Problem> {
    let (id, kind) = (&target.object.id, &target.object.kind);
    if let Some(what) = cluster::one_way_change(id, target.live.as_ref(), after) {
        return Ok(Some(format!("{id} {what}")));
    }
    if target.live.is_none() || !id.is_for_a_controller() {
        return Ok(None);
    }
    let crd = Path::all::<CustomResourceDefinition>(None)
        .join(&format!("{}.{}", kind.plural, kind.group));
    let crd: Option<Json> = match workload.connection.get(&crd).await {
        Err(error) if error.affects_every_request() => return Err(unreachable(error)),
        read => read.unwrap_or_default(),
    };
    let has_rules = crd.is_some_and(|crd| crd["spec"].to_string().contains("oldSelf"));
    Ok(has_rules.then(|| format!("{id} changes, and its CRD limits how; a field that may not go back stays after a revert")))
}

/// The Jobs and Pods that a chart's install or upgrade runs as hooks.
fn hook_jobs(rendered: &Rendered, is_new: bool) -> impl Iterator<Item = String> {
    let jobs = rendered
        .hooks
        .around_apply(is_new)
        .filter(|it| it.id.can_finish());
    jobs.map(|it| match it.body["metadata"]["generateName"].as_str() {
        Some(prefix) if it.has_generated_name => format!("{} {prefix}…", it.id.kind),
        _ => it.id.to_string(),
    })
}

/// Names the hooks of an upgrade. Only the rollback hooks of the release before it can undo their work.
pub fn hooks_note(chart: &str, rendered: &Rendered, is_new: bool) -> Option<String> {
    let jobs = enumerate(hook_jobs(rendered, is_new), ", ");
    (!jobs.is_empty()).then(|| format!("chart {chart} runs {jobs}, which a revert undoes only through the earlier release's rollback hooks"))
}
