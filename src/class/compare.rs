//! The classes of one namespace, and which machines a move between two of them replaces.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::pin::pin_name;
use super::render::Chart;
use super::switch::Switch;
use crate::capi::class::machine_groups;
use crate::capi::{self, text};
use crate::cluster::{self, Desired, Inventory, Target};
use crate::helm::Generator;
use crate::key::Key;
use crate::management::{Context, DISCOVERY_MAX_AGE, Management, Reader};
use crate::problem::Problem;

/// It reads each object once, so it is for one reconcile or one command.
pub struct Classes<'a> {
    management: &'a Management,
    namespace: String,
    /// The objects of classes that are not installed yet.
    rendered: Vec<Desired>,
    /// Whether the server has not let us try one of those.
    lacks_defaults: AtomicBool,
    /// By API version, kind and name. Null for one that does not exist.
    known: Mutex<BTreeMap<[String; 3], Arc<Json>>>,
}

/// The machines that a change of a Cluster replaces.
#[derive(Debug, Default)]
pub struct Replacement {
    /// Their version or their templates differ.
    pub surely: Vec<Machines>,
    /// The class's patches, variables or control plane settings differ, or a patch reads its name.
    pub perhaps: Vec<Machines>,
}

/// A set of machines that are made alike.
#[derive(Debug)]
pub struct Machines {
    /// What to call it in a message.
    pub name: String,
    pub is_control_plane: bool,
}

impl<'a> Classes<'a> {
    pub fn new(management: &'a Management, namespace: &str) -> Self {
        Self {
            management,
            namespace: namespace.into(),
            rendered: Vec::new(),
            lacks_defaults: AtomicBool::default(),
            known: Mutex::default(),
        }
    }

    /// Takes the chart's objects in place of any that are installed.
    pub async fn assume(&mut self, chart: Chart<'_>) -> Result<(), Problem> {
        let discovery = self.management.discovery(DISCOVERY_MAX_AGE).await?;
        let generator = &mut Generator::fresh(Timestamp::now());
        (self.rendered).extend(
            chart
                .render(&discovery, &self.namespace, generator)?
                .objects,
        );
        self.known.get_mut().clear();
        Ok(())
    }

    /// Whether Cluster API does not know the class as it is here.
    pub fn is_assumed(&self, class: &str) -> bool {
        self.rendered("ClusterClass", class).is_some()
    }

    /// Null if there is no such class.
    pub async fn class(&self, name: &str) -> Result<Arc<Json>, Problem> {
        let reader = Reader::from(self.management);
        let read = reader.class(Key::new(&self.namespace, name));
        self.object(["", "ClusterClass", name], Box::pin(read))
            .await
    }

    /// None if one of the two classes does not exist.
    pub async fn replacement(&self, switch: Switch<'_>) -> Result<Option<Replacement>, Problem> {
        let (cluster, mut replacement) = (switch.cluster, Replacement::default());
        let machines = |(index, name)| Machines {
            name,
            is_control_plane: index == 0,
        };
        if capi::version_of(cluster) != Some(switch.version) {
            let names = machine_groups(cluster, &Json::Null)
                .into_iter()
                .map(|it| it.name);
            replacement.surely.extend(names.enumerate().map(machines));
            return Ok(Some(replacement));
        }
        let own = capi::class_of(cluster)
            .map(|it| it.name)
            .unwrap_or_default();
        if own == switch.class {
            return Ok(Some(replacement));
        }
        let (old, new) = tokio::try_join!(self.class(&own), self.class(switch.class))?;
        if old.is_null() || new.is_null() {
            return Ok(None);
        }
        let is_patched_alike = has_same_patches(&old, &own, &new)
            && old["spec"]["variables"] == new["spec"]["variables"];
        let groups = (machine_groups(cluster, &old).into_iter()).zip(machine_groups(cluster, &new));
        for (index, (before, after)) in groups.enumerate() {
            let (mut is_sure, mut is_possible) = (false, !is_patched_alike);
            let [before_each, after_each] =
                [&before, &after].map(|it| it.templates.iter().flatten());
            for (old, new) in before_each.zip(after_each) {
                // The old template is read in the new template's API version, so the server
                // converts it.
                let (old, new) = (
                    self.template(old, new).await?,
                    self.template(new, new).await?,
                );
                let [old, new] = [&old, &new].map(|it| &it["spec"]["template"]["spec"]);
                // Much of a control plane's template, such as its rollout strategy, does not affect
                // machines.
                let part = "kubeadmConfigSpec";
                let has_part = old.get(part).or(new.get(part)).is_some();
                let (old_part, new_part) = if has_part {
                    (&old[part], &new[part])
                } else {
                    (old, new)
                };
                is_sure |= differs(old_part, new_part, self.lacks_defaults.load(Relaxed));
                is_possible |= old != new;
            }
            if is_sure {
                replacement.surely.push(machines((index, after.name)));
            } else if is_possible {
                replacement.perhaps.push(machines((index, after.name)));
            }
        }
        Ok(Some(replacement))
    }

    /// Whether the switch may replace machines. It is true if that cannot be told.
    pub async fn may_replace_machines(&self, switch: Switch<'_>) -> bool {
        let found = self.replacement(switch).await;
        !found.is_ok_and(|it| it.is_some_and(|it| it.surely.is_empty() && it.perhaps.is_empty()))
    }

    /// The template that `reference` names, in the API version of `like`.
    async fn template(&self, reference: &Json, like: &Json) -> Result<Arc<Json>, Problem> {
        let [kind, name] = ["kind", "name"].map(|it| text(&reference[it]).unwrap_or_default());
        let read = async {
            let discovery = self.management.discovery(DISCOVERY_MAX_AGE).await?;
            let served = |of: &Json| discovery.find(text(&of["apiVersion"])?, kind);
            let Some(kind) = served(like).or_else(|| served(reference)) else {
                return Ok(None);
            };
            let path = kind.collection(Some(&self.namespace)).join(name);
            (self.management.get(&path).await).context(format!("reading {} {name}", kind.name))
        };
        let version = text(&like["apiVersion"]).unwrap_or_default();
        self.object([version, kind, name], Box::pin(read)).await
    }

    async fn object(
        &self,
        key @ [_, kind, name]: [&str; 3],
        read: impl Future<Output = Result<Option<Json>, Problem>>,
    ) -> Result<Arc<Json>, Problem> {
        let key = key.map(String::from);
        if let Some(known) = self.known.lock().get(&key) {
            return Ok(known.clone());
        }
        let object = match self.rendered(kind, name) {
            // The server adds its defaults, if it lets us try.
            Some(object) => {
                let target = Target::new(object.clone(), &Inventory::default());
                let tried = Box::pin(cluster::try_write(self.management, &target)).await;
                self.lacks_defaults.fetch_or(tried.is_err(), Relaxed);
                tried.map_or(target.object.body, |written| written.object)
            }
            None => read.await?.unwrap_or_default(),
        };
        Ok(self
            .known
            .lock()
            .entry(key)
            .or_insert(Arc::new(object))
            .clone())
    }

    fn rendered(&self, kind: &str, name: &str) -> Option<&Desired> {
        (self.rendered.iter()).find(|it| it.id.kind == kind && it.id.name == name)
    }
}

/// A patch that reads its class's name gives another result in another class. It counts as the same
/// only if the new one has the old name as text there.
fn has_same_patches(old: &Json, old_name: &str, new: &Json) -> bool {
    let [old, new] = [old, new].map(|it| &it["spec"]["patches"]);
    let mut pinned = old.clone();
    for patch in pinned.as_array_mut().into_iter().flatten() {
        pin_name(patch, old_name);
    }
    pinned == *new
}

/// If the `new` one `lacks_defaults`, a field that only the `old` one has may be one of those.
fn differs(old: &Json, new: &Json, lacks_defaults: bool) -> bool {
    let mut paths = cluster::differences(old, new).into_iter();
    paths.any(|it| !lacks_defaults || it.get(new).is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_that_reads_the_name_of_its_class_differs_in_another_class() {
        let class = |condition| json!({"spec": {"patches": [{"enabledIf": condition}]}});
        let [plain, reading, pinned] = [
            "{{ .on }}",
            "{{ .builtin.cluster.topology.class }}",
            r#"{{ "old" }}"#,
        ]
        .map(class);
        assert!(has_same_patches(&plain, "old", &plain));
        assert!(has_same_patches(&reading, "old", &pinned));
        assert!(!has_same_patches(&reading, "old", &reading));
    }

    #[test]
    fn a_default_that_the_server_could_not_add_is_no_certain_difference() {
        let old = json!({"image": "a", "format": "cloud-config"});
        let [same, other] = ["a", "b"].map(|image| json!({"image": image}));
        assert!(differs(&old, &same, false) && !differs(&old, &same, true));
        assert!(differs(&old, &other, true));
    }
}
