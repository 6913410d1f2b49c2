//! Predicts what a change of class would do to a Cluster and its machines.

use jiff::Timestamp;
use serde_json::Value as Json;

use super::render::Chart;
use super::switch::Switch;
use crate::capi::class::{machine_groups, misfits};
use crate::capi::{self, text};
use crate::cluster::{self, Desired, Discovery, Inventory, Target};
use crate::helm::Generator;
use crate::key::Key;
use crate::management::{Context, DISCOVERY_MAX_AGE, Management, Reader};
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
    let (Some(old), Some(new)) = (capi::class_of(cluster), capi::class_of(&moved)) else {
        let refusal = "the Cluster has no topology, and Cluster API gives it none later";
        change.refusals.push(refusal.into());
        return Ok(change);
    };
    let discovery = management.discovery(DISCOVERY_MAX_AGE).await?;
    let reader = Reader {
        management,
        tracker: None,
    };
    let mut classes = Classes {
        management,
        discovery: &discovery,
        namespace: &new.namespace,
        rendered: Vec::new(),
    };
    let (class, is_judged) = if let Some(class) = reader.class(new.clone()).await? {
        let switch = Switch {
            cluster,
            class: &new.name,
            version: capi::version_of(&moved).unwrap_or_default(),
        };
        let was_asked = ask(management, switch, &mut change).await?;
        // Cluster API checks no variable of a class that it has not reconciled.
        let is_reconciled =
            class["status"]["observedGeneration"] == class["metadata"]["generation"];
        (class, was_asked && is_reconciled)
    } else {
        change.notes.push(format!(
            "ClusterClass {new} is not installed, so Cluster API was not asked; only worker classes and the names of variables were checked"
        ));
        let generator = &mut Generator::fresh(Timestamp::now());
        classes.rendered = chart.render(&discovery, &new.namespace, generator)?.objects;
        let class = classes.rendered("ClusterClass", &new.name).await;
        (class.unwrap_or_default(), false)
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
    } else if let Some(old) = reader.class(old).await? {
        let replaced = classes.compare(cluster, &old, &class).await?;
        if replaced.is_empty() {
            change.notes.push("no machine would be replaced".into());
        }
        change.notes.extend(replaced);
    }
    Ok(change)
}

/// Whether the switch to an installed class may replace machines. It is true if that cannot be told.
pub async fn may_replace_machines(management: &Management, switch: &Switch<'_>) -> bool {
    let is_same_version = capi::version_of(switch.cluster) == Some(switch.version);
    let Some(old) = capi::class_of(switch.cluster).filter(|_| is_same_version) else {
        return true;
    };
    let compared = async {
        let reader = Reader {
            management,
            tracker: None,
        };
        let new = Key::new(&old.namespace, switch.class);
        let classes = Classes {
            management,
            discovery: &*management.discovery(DISCOVERY_MAX_AGE).await?,
            namespace: &old.namespace,
            rendered: Vec::new(),
        };
        let (old, new) = tokio::try_join!(reader.class(old.clone()), reader.class(new))?;
        let (old, new) = old.zip(new).ok_or_else(Problem::reread)?;
        classes.compare(switch.cluster, &old, &new).await
    };
    !compared.await.is_ok_and(|it| it.is_empty())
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

/// The classes of one namespace, and the objects of one that is not installed.
struct Classes<'a> {
    management: &'a Management,
    discovery: &'a Discovery,
    namespace: &'a str,
    rendered: Vec<Desired>,
}

impl Classes<'_> {
    /// Says which machines the new class replaces at the same Kubernetes version.
    async fn compare(
        &self,
        cluster: &Json,
        old: &Json,
        new: &Json,
    ) -> Result<Vec<String>, Problem> {
        let is_patched_alike = ["patches", "variables"]
            .iter()
            .all(|it| old["spec"][it] == new["spec"][it]);
        let (mut surely, mut perhaps) = (Vec::new(), Vec::new());
        for (before, after) in machine_groups(cluster, old)
            .into_iter()
            .zip(machine_groups(cluster, new))
        {
            let (mut is_sure, mut is_possible) = (false, !is_patched_alike);
            for (old, new) in before
                .templates
                .iter()
                .flatten()
                .zip(after.templates.iter().flatten())
            {
                // The old template is read in the new template's API version, so the server
                // converts it.
                let (old, new) = (self.spec_of(old, new).await?, self.spec_of(new, new).await?);
                // Much of a control plane's template, such as its rollout strategy, does not affect
                // machines.
                match (old.get("kubeadmConfigSpec"), new.get("kubeadmConfigSpec")) {
                    (None, None) => is_sure |= old != new,
                    (old, new) => is_sure |= old != new,
                }
                is_possible |= old != new;
            }
            if is_sure {
                surely.push(after.name);
            } else if is_possible {
                perhaps.push(after.name);
            }
        }
        let [surely, perhaps] = [surely, perhaps].map(|groups| enumerate(groups, ", "));
        let mut notes = Vec::new();
        if !surely.is_empty() {
            notes.push(format!(
                "the machines of {surely} would be replaced, since their templates differ"
            ));
        }
        if !perhaps.is_empty() {
            notes.push(format!(
                "the machines of {perhaps} may be replaced, since the class's patches, variables or control plane settings differ"
            ));
        }
        Ok(notes)
    }

    /// The `spec.template.spec` of the template that `reference` names, in the API version of `like`.
    async fn spec_of(&self, reference: &Json, like: &Json) -> Result<Json, Problem> {
        let [kind, name] = ["kind", "name"].map(|it| text(&reference[it]).unwrap_or_default());
        let served = |of: &Json| self.discovery.find(text(&of["apiVersion"])?, kind);
        let mut template = self.rendered(kind, name).await;
        if let (None, Some(kind)) = (&template, served(like).or_else(|| served(reference))) {
            let path = kind.collection(Some(self.namespace)).join(name);
            let read = self.management.get(&path).await;
            template = read.context(format!("reading {} {name}", kind.name))?;
        }
        Ok(template.unwrap_or_default()["spec"]["template"]["spec"].take())
    }

    /// A rendered object, with the server's defaults if it gives them.
    async fn rendered(&self, kind: &str, name: &str) -> Option<Json> {
        let object = (self.rendered.iter()).find(|it| it.id.kind == kind && it.id.name == name)?;
        let target = Target::new(object.clone(), &Inventory::default());
        let tried = cluster::try_write(self.management, &target).await;
        Some(tried.map_or(target.object.body, |written| written.object))
    }
}
