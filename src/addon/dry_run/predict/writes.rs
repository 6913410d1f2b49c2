//! Which objects of a render would be written, and at which fields.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::change::{ObjectChange, Verb};
use super::fields::{GENERATED, Screen, changed_paths, is_unstored};
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::render::Rendered;
use crate::addon::render::copies::Copies;
use crate::addon::render::earlier::Earlier;
use crate::addon::render::values::Secrets;
use crate::addon::workload::unreachable;
use crate::addon::{Request, State, Workload};
use crate::cluster::{
    self, Comparison, Desired, FieldPath, Inventory, LiveObjects, ObjectId, Target,
};
use crate::problem::Problem;
use crate::reason::Reason;

/// The writes of all charts so far.
pub struct Writes<'a> {
    earlier: Earlier<'a>,
    /// As the cluster has it now.
    state: &'a State,
    workload: &'a Workload,
    policy: DriftPolicy<'a>,
    /// Of all charts, since one may copy what another keeps in a Secret.
    pub secrets: Secrets,
    pub by_object: BTreeMap<ObjectId, Write>,
}

/// An object that would be written.
pub struct Write {
    action: Verb,
    before: Before,
    after: Desired,
    paths: Vec<FieldPath>,
    /// The JSON pointers to the fields with generated values.
    landings: Vec<String>,
}

enum Before {
    Absent,
    /// What was last sent.
    Rendered(Json),
    /// It may hold secrets that no render knows, so none of its values is shown.
    Live(Json),
}

impl<'a> Writes<'a> {
    pub fn new(
        request: &'a Request<'a>,
        state: &'a State,
        workload: &'a Workload,
        policy: DriftPolicy<'a>,
    ) -> Self {
        let mut secrets = Secrets::default();
        for known in state.charts.values() {
            secrets.absorb(Secrets::generated(known.installed_generated()));
        }
        Self {
            earlier: Earlier::new(request, state),
            state,
            workload,
            policy,
            secrets,
            by_object: BTreeMap::new(),
        }
    }

    pub fn take_hook(&mut self, hook: &Desired, rendered: &Rendered) {
        let mut hook = hook.clone();
        if hook.has_generated_name {
            // The rest of the name counts the cluster's upgrades.
            let prefix = hook.body["metadata"]["generateName"].as_str();
            hook.id.name = format!("{}{GENERATED}", prefix.unwrap_or_default());
            hook.body["metadata"]["name"] = hook.id.name.as_str().into();
        }
        self.add(
            Verb::Hook,
            Before::Absent,
            hook,
            vec![FieldPath::default()],
            &[rendered],
        );
    }

    /// Returns whether any object of the chart would be written. If it `is_deleted_first`, all are.
    ///
    /// `adopted` is the inventory after the adoptions from Helm, and their objects.
    pub async fn take_chart(
        &mut self,
        chart: &str,
        mut rendered: Rendered,
        is_deleted_first: bool,
        (adopted, live): (&Inventory, &mut LiveObjects),
    ) -> Result<bool, Problem> {
        let (inventory, mut objects) = (
            &self.state.inventory,
            std::mem::take(&mut rendered.resolved.objects),
        );
        // Of two charts that render one object, the later one counts.
        self.by_object
            .retain(|id, _| objects.binary_search_by(|it| it.id.cmp(id)).is_err());
        let is_recreated = |it: &Desired| {
            is_deleted_first
                && inventory.contains(&it.id)
                && !cluster::is_protected(&it.id, &it.body)
        };
        let verb = |it: &Desired| {
            if is_recreated(it) {
                Verb::Recreate
            } else {
                Verb::Change
            }
        };
        objects.retain(|it| is_recreated(it) || !adopted.is_current(it));

        let (mut earlier, mut sent) = (None, BTreeMap::new());
        if objects.iter().any(|it| inventory.contains(&it.id)) {
            earlier = self.earlier.render(chart, self.workload).await?;
        }
        if let Some(earlier) = &mut earlier {
            self.secrets.absorb(earlier.all_secrets());
            let current = earlier
                .resolved
                .objects
                .drain(..)
                .filter(|it| inventory.is_current(it));
            sent.extend(current.map(|it| (it.id, it.body)));
        }
        let renders: Vec<_> = [&rendered].into_iter().chain(&earlier).collect();
        let (known, mut unknown) = (self.by_object.len(), Vec::new());
        for mut target in objects
            .into_iter()
            .map(|it| self.policy.target(it, self.state))
            .collect::<Vec<_>>()
        {
            let id = &target.object.id;
            if let Some(entry) = adopted.get(id).filter(|_| live.is_pretended(id)) {
                target.entry.clone_from(entry);
                sent.remove(id);
            }
            let Some(before) = sent.remove(&target.object.id) else {
                unknown.push(target);
                continue;
            };
            let (verb, paths) = (
                verb(&target.object),
                changed_paths(&before, &target.object.body, &target.ignored),
            );
            self.add(
                verb,
                Before::Rendered(before),
                target.object,
                paths,
                &renders,
            );
        }
        self.take_live(unknown, live, verb, &renders).await?;
        Ok(self.by_object.len() > known)
    }

    /// Takes the copied Secrets that would be written. Fails if an original cannot be had.
    pub async fn take_copies(
        &mut self,
        copies: Copies,
        (adopted, live): (&Inventory, &mut LiveObjects),
    ) -> Result<(), Problem> {
        self.secrets.absorb(copies.secrets());
        Problem::combine(copies.problems)?;
        let changed = (copies.objects.into_iter()).filter(|it| !adopted.is_current(it));
        let mut targets: Vec<_> = changed
            .map(|it| self.policy.target(it, self.state))
            .collect();
        for Target { object, entry, .. } in &mut targets {
            if let Some(taken) = adopted
                .get(&object.id)
                .filter(|_| live.is_pretended(&object.id))
            {
                entry.clone_from(taken);
            }
        }
        self.take_live(targets, live, |_| Verb::Change, &[]).await
    }

    /// Compares the objects whose last render is not known with the live ones.
    async fn take_live(
        &mut self,
        mut unknown: Vec<Target>,
        live: &mut LiveObjects,
        verb: impl Fn(&Desired) -> Verb,
        renders: &[&Rendered],
    ) -> Result<(), Problem> {
        let connection = &self.workload.connection;
        (live
            .read(connection, unknown.iter().map(|it| &it.object))
            .await)
            .map_err(unreachable)?;
        let mut compared = live
            .compare(connection, &mut unknown)
            .await
            .map_err(unreachable)?;
        for target in unknown {
            let is_recreated = changes_type_of_copy(&target);
            let verb = |it| {
                if is_recreated {
                    Verb::Recreate
                } else {
                    verb(it)
                }
            };
            let (verb, before, paths) = match (compared.remove(&target.object.id), target.live) {
                (Some(Comparison::Differs(paths)), Some(live)) => {
                    (verb(&target.object), Before::Live(live), paths)
                }
                (Some(Comparison::Equal { .. }), Some(live)) => {
                    (verb(&target.object), Before::Live(live), Vec::new())
                }
                (Some(Comparison::Foreign(_)), _) => continue,
                (Some(Comparison::Unreadable(why)), _) => {
                    return Err(Problem::retry(
                        Reason::RequestFailed,
                        format!("reading {}: {why}", target.object.id),
                    ));
                }
                _ => (Verb::Add, Before::Absent, vec![FieldPath::default()]),
            };
            self.add(verb, before, target.object, paths, renders);
        }
        Ok(())
    }

    fn add(
        &mut self,
        action: Verb,
        before: Before,
        after: Desired,
        mut paths: Vec<FieldPath>,
        renders: &[&Rendered],
    ) {
        if let Before::Rendered(before) | Before::Live(before) = &before {
            paths.retain(|it| !is_unstored(&after.id, it, [before, &after.body]));
        }
        if action == Verb::Change && paths.is_empty() {
            return;
        }
        let landings = renders
            .iter()
            .flat_map(|it| it.generated.landings_in(&after.id));
        let write = Write {
            landings: landings.map(String::from).collect(),
            action,
            before,
            after,
            paths,
        };
        self.by_object.insert(write.after.id.clone(), write);
    }
}

/// A Secret's type cannot be changed in place.
fn changes_type_of_copy(target: &Target) -> bool {
    let wanted = target.object.body["type"]
        .as_str()
        .filter(|it| !it.is_empty());
    let differs = |live: &Json| live["type"] != wanted.unwrap_or("Opaque");
    target.is_replaceable_copy() && target.live.as_ref().is_some_and(differs)
}

impl Write {
    /// What a revert could not undo of it.
    pub fn one_way_note(&self) -> Option<String> {
        let (id, before) = match &self.before {
            _ if self.action == Verb::Hook => return None,
            Before::Absent => (&self.after.id, None),
            Before::Rendered(it) | Before::Live(it) => (&self.after.id, Some(it)),
        };
        cluster::one_way_change(id, before, &self.after.body).map(|it| format!("{id} {it}"))
    }

    pub fn describe(&self, secrets: &Secrets) -> ObjectChange {
        let Desired { id, body, .. } = &self.after;
        let before = match &self.before {
            Before::Rendered(it) => Some(it),
            Before::Absent | Before::Live(_) => None,
        };
        let sides = || before.into_iter().chain([body]);
        let generated =
            (self.landings.iter()).flat_map(|at| sides().filter_map(|it| it.pointer(at)));
        let screen = Screen {
            id,
            secrets,
            generated: &generated.collect::<Vec<_>>(),
        };
        let is_template = |it: &FieldPath| it.to_string().starts_with("spec.template");
        let replaces_pods = id.kind != "ReplicaSet" && !cluster::is_on_delete(body);
        ObjectChange {
            restarts: id.keeps_pods_running()
                && (self.action == Verb::Recreate
                    || (replaces_pods && self.paths.iter().any(is_template))),
            fields: screen.changes(&self.paths, before, body),
            ..ObjectChange::bare(self.action, id)
        }
    }
}
