//! The record that Helm would have written for a chart. Nothing here does I/O.

use jiff::Timestamp;

use crate::addon::State;
use crate::addon::apply::hooks;
use crate::addon::render::earlier::InstalledRender;
use crate::cluster::{self, Desired};
use crate::helm::{
    ApplyMethod, Record, RecordInfo, RecordStatus, RecordedChart, RecordedHook, yaml,
};
use crate::problem::Problem;
use crate::reason::Reason;

/// What `helm history` shows. It also tells our record from the later ones.
const DESCRIPTION: &str = "Ejected from clusterstack";
const MAX_SECRET_BYTES: usize = 1 << 20;

/// Whether Helm has made no revision since we wrote this one.
pub fn is_ours(record: &Record) -> bool {
    record.info.description == DESCRIPTION
}

pub fn of(chart: &str, installed: &InstalledRender, state: &State) -> Result<Record, Problem> {
    let InstalledRender {
        rendered,
        inputs,
        source,
    } = installed;
    let (release, helm) = (inputs.effective.helm_release(chart), inputs.effective.helm);
    let objects: Vec<_> = (rendered.resolved.objects.iter())
        .filter(|it| !it.is_in_crds_folder())
        .collect();
    let in_order = cluster::apply_tiers(&objects, |it| (&it.id, &it.body));
    let now = Timestamp::now().to_string();
    let upgrades = u32::try_from(rendered.generated.upgrades()).unwrap_or(u32::MAX);
    let mut record = Record {
        name: release.name,
        namespace: release.namespace,
        version: upgrades.saturating_add(1),
        info: RecordInfo {
            first_deployed: Some(now.clone()),
            last_deployed: Some(now),
            description: DESCRIPTION.into(),
            status: RecordStatus::Deployed,
        },
        chart: (source.chart(chart))
            .map(|it| RecordedChart::of(it, helm, &inputs.limits))
            .unwrap_or_default(),
        config: rendered.values.as_object().cloned().unwrap_or_default(),
        manifest: in_order
            .into_iter()
            .flatten()
            .map(|it| document(it, state))
            .collect(),
        hooks: rendered.hooks.all().into_iter().map(hook).collect(),
        apply_method: (helm.traits().applies_on_server).then_some(ApplyMethod::ServerSide),
    };
    if record.encode().len() > MAX_SECRET_BYTES {
        // Helm never renders a recorded chart again.
        (record.chart.files, record.chart.templates) = Default::default();
        if record.encode().len() > MAX_SECRET_BYTES {
            let message =
                format!("chart {chart} is too large for Helm, whose record must fit into a Secret");
            return Err(Problem::stall(Reason::NotEjected, message));
        }
    }
    Ok(record)
}

fn document(object: &Desired, state: &State) -> String {
    let mut body = object.unmarked();
    if state
        .inventory
        .get(&object.id)
        .is_some_and(|it| it.provenance.is_others())
    {
        body["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep".into();
    }
    let source = object.source.replace(char::is_control, " ");
    format!("---\n# Source: {source}\n{}", yaml::to_string(&body))
}

fn hook(hook: &Desired) -> RecordedHook {
    let listed = |annotation| {
        let words = hook
            .annotation(annotation)
            .into_iter()
            .flat_map(|it| it.split(','));
        words.map(|it| it.trim().to_lowercase())
    };
    let body = hook.unmarked();
    RecordedHook {
        name: body["metadata"]["name"].as_str().unwrap_or_default().into(),
        kind: hook.id.kind.clone(),
        path: hook.source.clone(),
        manifest: yaml::to_string(&body),
        events: (listed("helm.sh/hook").map(|it| it.replace("test-success", "test"))).collect(),
        weight: hooks::weight(hook),
        delete_policies: listed("helm.sh/hook-delete-policy").collect(),
    }
}
