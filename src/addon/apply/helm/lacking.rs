//! The values that a Helm release was given, and that its charts do not get from the stack.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

use crate::addon::render::{Rendered, Renderer};
use crate::helm::{Chart, Dependency, Record, merge_values};
use crate::problem::Problem;
use crate::release::is_same_value;

/// The paths of the release's values that no chart has, or has with the same value.
pub async fn values(
    record: &Record,
    renders: &BTreeMap<String, Rendered>,
    renderer: &Renderer<'_>,
) -> Result<Vec<String>, Problem> {
    let (inputs, mut lacking) = (&renderer.inputs, None::<Vec<String>>);
    for (folder, rendered) in renders {
        let source = renderer.source(folder).await?;
        let Some(chart) = source.chart(folder) else {
            continue;
        };
        let defaults = chart.default_values(inputs.effective.helm, &inputs.limits);
        let mut ours = defaults.unwrap_or_default();
        merge_values(&mut ours, &rendered.values);
        let mut paths = Vec::new();
        collect(
            &record.config,
            as_seen_by(record, chart, &ours),
            "",
            &mut paths,
        );
        paths.retain(|it| lacking.as_ref().is_none_or(|so_far| so_far.contains(it)));
        lacking = Some(paths);
    }
    Ok(lacking.unwrap_or_default())
}

/// A stack often wraps the chart that Helm has installed, which then has its values under its name.
fn as_seen_by<'a>(record: &Record, chart: &Chart, values: &'a Json) -> &'a Json {
    let recorded = &record.chart.metadata;
    let mut dependencies = chart.metadata().dependencies.iter().flatten();
    let wrapped = dependencies.find(|it| recorded.get("name").is_some_and(|name| *name == it.name));
    // A wrapper may have the name of the chart that it wraps.
    match wrapped.map(Dependency::local_name) {
        Some(name) if !record.config.contains_key(name) => &values[name],
        _ => values,
    }
}

fn collect(helms: &Map<String, Json>, ours: &Json, prefix: &str, paths: &mut Vec<String>) {
    for (key, value) in helms {
        match value {
            Json::Object(inner) => collect(inner, &ours[key], &format!("{prefix}{key}."), paths),
            _ if is_same_value(value, &ours[key]) => {}
            _ => paths.push(format!("{prefix}{key}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_lacks_unless_the_stack_has_the_same() {
        let helms = json!({"a": {"same": 2, "other": "x", "absent": true}, "list": [{"n": 1}], "removed": null, "kept": null, "empty": {}});
        let ours = json!({"a": {"same": 2.0, "other": "y"}, "list": [{"n": 1.0}], "kept": 1});
        let mut paths = Vec::new();
        collect(helms.as_object().unwrap(), &ours, "", &mut paths);
        assert_eq!(paths, ["a.absent", "a.other", "kept"]);
    }

    #[test]
    fn a_null_in_a_list_item_is_not_the_same_as_another_key() {
        let (helms, ours) = (json!({"list": [{"x": null}]}), json!({"list": [{"y": 1}]}));
        let mut paths = Vec::new();
        collect(helms.as_object().unwrap(), &ours, "", &mut paths);
        assert_eq!(paths, ["list"]);
    }
}
