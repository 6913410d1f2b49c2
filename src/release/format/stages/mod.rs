//! `clusteraddon.yaml`: which addon charts are applied or deleted, when, and in which order.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use serde_yaml::Value;

use super::asset_names::STAGES;
use super::chart_settings::{self, ChartSettings};
use super::document::Document;
use super::unknown_keys::{self, KnownKeys, UnknownKey, resembles};
use crate::limits::Limits;
use crate::release::fault::enumerate;
use crate::release::{Fault, Findings};

const KEY: &str = "addonStages";
const TOP_KEYS: KnownKeys = &[
    "apiVersion",
    "clusterAddonVersion",
    KEY,
    chart_settings::KEY,
];
/// What belongs further down, and stands at the top only if it has lost its indentation.
const INNER_KEYS: [(&str, &str); 8] = [
    (
        "AfterControlPlaneInitialized",
        "addonStages.AfterControlPlaneInitialized",
    ),
    ("BeforeClusterUpgrade", "addonStages.BeforeClusterUpgrade"),
    ("AfterClusterUpgrade", "addonStages.AfterClusterUpgrade"),
    ("BeforeClusterDelete", "addonStages.BeforeClusterDelete"),
    ("waitForPreCondition", "a step's waitForPreCondition"),
    ("waitForPostCondition", "a step's waitForPostCondition"),
    ("objects", "a wait's objects"),
    ("conditions", "a wait's conditions"),
];

/// The steps of each stage that has any.
pub type Stages = BTreeMap<Stage, Vec<Step>>;

/// Which addon charts are applied or deleted, when, and in which order.
#[derive(Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    expecting = "a map with the key `addonStages`"
)]
#[schemars(title = "clusteraddon.yaml")]
pub(crate) struct StagesFile {
    /// By convention `clusteraddonconfig.x-k8s.io/v1alpha1`.
    #[serde(rename = "apiVersion")]
    _api_version: Option<String>,
    /// By convention `clusteraddons.clusterstack.x-k8s.io/v1alpha1`.
    #[serde(rename = "clusterAddonVersion")]
    _cluster_addon_version: Option<String>,
    /// The steps of each stage, in the order in which they run.
    #[schemars(schema_with = "stages_schema")]
    addon_stages: BTreeMap<String, Value>,
    /// How each chart is installed, by its folder.
    #[schemars(with = "Option<BTreeMap<String, Option<ChartSettings>>>")]
    charts: Option<BTreeMap<String, Value>>,
}

/// The stages are kept as raw YAML and read one step at a time, so that each step's fault is found.
fn stages_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "propertyNames": generator.subschema_for::<Stage>(),
        "additionalProperties": generator.subschema_for::<Option<Vec<Step>>>(),
    })
}

/// A moment in the life of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
pub enum Stage {
    /// The first install, once the control plane is initialized.
    AfterControlPlaneInitialized,
    /// The Cluster has moved to this release from another.
    BeforeClusterUpgrade,
    /// The control plane has reached the Cluster's new version.
    AfterClusterUpgrade,
    /// The Cluster is being deleted, and `cleanupOnDelete` has finished.
    BeforeClusterDelete,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

// Unknown keys are refused from here down: a misspelt wait would otherwise be skipped in silence.

/// One thing that a stage does to one chart.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[serde(expecting = "a step with `name` and `action`")]
pub struct Step {
    /// The chart's folder in the addon asset. It may be absent if the action is `delete`.
    #[schemars(length(min = 1))]
    pub name: String,
    /// What to do with the chart's objects.
    #[serde(deserialize_with = "action_by_name")]
    #[schemars(with = "Action")]
    pub action: Action,
    /// What must hold before the step runs.
    pub wait_for_pre_condition: Option<Wait>,
    /// What must hold before the next step runs.
    pub wait_for_post_condition: Option<Wait>,
}

/// What a step does with a chart's objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// Create or update them.
    Apply,
    /// Remove them.
    Delete,
}

impl Action {
    /// The name in `action`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Delete => "delete",
        }
    }
}

/// Left to itself, the YAML library asks for a tagged value where it finds no string.
fn action_by_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Action, D::Error> {
    Action::deserialize(String::deserialize(deserializer)?.into_deserializer())
}

/// A condition over objects of the workload cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a wait with `objects` and `conditions`")]
pub struct Wait {
    /// The objects that the expression reads.
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<WaitObject>,
    /// A CEL expression over the objects' keys.
    pub conditions: String,
}

/// An object that a wait reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[serde(expecting = "an object with `key`, `apiVersion`, `kind` and `name`")]
pub struct WaitObject {
    /// The variable that stands for the object in the expression.
    pub key: String,
    /// Its API group and version, such as `apps/v1`.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its namespace; `kube-system` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// The stages of a single-chart release: its one chart, at the first install.
pub(crate) fn single(chart: &str) -> Stages {
    let step = Step {
        name: chart.to_owned(),
        action: Action::Apply,
        wait_for_pre_condition: None,
        wait_for_post_condition: None,
    };
    Stages::from([(Stage::AfterControlPlaneInitialized, vec![step])])
}

/// Reads the file. `folders` are the charts of the addon asset, if that could be unpacked.
pub(crate) fn read(
    bytes: &[u8],
    folders: Option<&BTreeSet<String>>,
    limits: &Limits,
    findings: &mut Findings,
) -> (Stages, BTreeMap<String, ChartSettings>) {
    let listed = list_stages(bytes, limits, findings);
    let Some((document, file)) = findings.keep(listed) else {
        return Default::default();
    };
    let charts = chart_settings::read(
        &document,
        file.charts.unwrap_or_default(),
        folders,
        findings,
    );
    let mut reader = Reader {
        document: &document,
        folders,
        findings,
    };
    let stages: Stages = (file.addon_stages)
        .into_iter()
        .filter_map(|(key, steps)| reader.stage(&key, steps))
        .collect();
    let first = Stage::AfterControlPlaneInitialized;
    if findings.faults.is_empty() && stages.get(&first).is_none_or(Vec::is_empty) {
        let message = format!("no step is listed under {first}, so a new cluster gets no addons");
        findings.warnings.push(document.fault(&[KEY], message));
    }
    (stages, charts)
}

fn list_stages(
    bytes: &[u8],
    limits: &Limits,
    findings: &mut Findings,
) -> Result<(Document, StagesFile), Fault> {
    let document = Document::read(STAGES, bytes, limits)?;
    let mut root: Value = document.parse()?;
    root.apply_merge()
        .map_err(|error| document.fault(&[], error))?;
    check_top_keys(&document, &root, findings);
    let file: StagesFile = document.parse_part(&[], root)?;
    Ok((document, file))
}

/// An unknown key is a fault if steps, waits or the charts' settings would be lost with it.
fn check_top_keys(document: &Document, root: &Value, findings: &mut Findings) {
    let mut unknown = unknown_keys::find(root, TOP_KEYS);
    let inner = |key: &UnknownKey| {
        INNER_KEYS
            .iter()
            .find(|(name, _)| resembles(key.name(), name))
    };
    // Steps under any other name may be there for their anchors.
    let has_aliases = document.has_aliases();
    for key in &mut unknown {
        let steps = (!has_aliases && holds_step(key.value)).then_some(KEY);
        key.meant = inner(key).map(|(_, place)| *place).or(steps).or(key.meant);
    }
    let loses = |key: &UnknownKey| {
        (inner(key).is_some() || matches!(key.meant, Some(KEY | chart_settings::KEY)))
            && !key.value.is_null()
    };
    unknown_keys::report(document, &unknown, loses, findings);
}

fn holds_step(value: &Value) -> bool {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        match value {
            Value::Mapping(map) if map.contains_key("action") => return true,
            Value::Mapping(map) => pending.extend(map.values()),
            Value::Sequence(items) => pending.extend(items),
            _ => {}
        }
    }
    false
}

struct Reader<'a> {
    document: &'a Document,
    folders: Option<&'a BTreeSet<String>>,
    findings: &'a mut Findings,
}

impl Reader<'_> {
    fn stage(&mut self, key: &str, steps: Value) -> Option<(Stage, Vec<Step>)> {
        let stage = self.document.parse_part(&[KEY, key], key.into());
        let stage = self.findings.keep(stage);
        let steps = self.document.parse_part(&[KEY, key], steps);
        let steps: Option<Vec<Value>> = self.findings.keep(steps)?;
        let steps = (steps.into_iter().flatten().enumerate())
            .filter_map(|(index, step)| self.step(&[KEY, key, &index.to_string()], step))
            .collect();
        Some((stage?, steps))
    }

    fn step(&mut self, path: &[&str], step: Value) -> Option<Step> {
        let mut step: Step = self.findings.keep(self.document.parse_part(path, step))?;
        let name = &step.name;
        if name.is_empty() {
            self.fault(
                path,
                "name",
                "a step's name is empty; name a chart's folder",
            );
        } else if let Some(folders) = self.folders
            && step.action == Action::Apply
            && !folders.contains(name)
        {
            let message = format!(
                "the addon asset has no folder {name:?} with a Chart.yaml; its chart folders: {}",
                enumerate(folders)
            );
            self.fault(path, "name", message);
        }
        for (key, wait) in [
            ("waitForPreCondition", &mut step.wait_for_pre_condition),
            ("waitForPostCondition", &mut step.wait_for_post_condition),
        ] {
            wait.take_if(|wait| *wait == Wait::default());
            if let Some(wait) = wait {
                self.wait(&[path, &[key]].concat(), wait);
            }
        }
        Some(step)
    }

    fn wait(&mut self, path: &[&str], wait: &Wait) {
        if wait.conditions.trim().is_empty() {
            self.fault(
                path,
                "conditions",
                "a wait needs a CEL expression under `conditions`",
            );
        } else if let Err(error) = wait.check() {
            self.fault(path, "conditions", error);
        }
        let mut keys = BTreeSet::new();
        for (index, object) in wait.objects.iter().enumerate() {
            if !keys.insert(&object.key) {
                let message = format!("two objects of one wait have the key {:?}", object.key);
                let index = index.to_string();
                self.fault(&[path, &["objects", &index]].concat(), "key", message);
            }
        }
    }

    fn fault(&mut self, path: &[&str], key: &str, message: impl fmt::Display) {
        let fault = self.document.fault(&[path, &[key]].concat(), message);
        self.findings.faults.push(fault);
    }
}

#[cfg(test)]
mod tests;
