//! Finding out what others have changed, and whether to change it back.
//!
//! A check reads every object. One whose content is just what our last write left needs no more.
//! For any other its chart is rendered, and the two are compared.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use tokio::time::Instant;

use super::Work;
use crate::api::{DriftIgnore, DriftMode, annotation};
use crate::cluster::{
    self, Change, ChangeSet, Comparison, Desired, Drift, Entry, KeepReason, LiveObjects, ObjectId,
    Observation, OnDrift, Outcome, Target, digest,
};
use crate::controller::addon::workload::unreachable;
use crate::controller::outcome;
use crate::controller::problem::{Problem, enumerate};
use crate::controller::report::warn;

/// With fewer objects than this, all of them being gone does not say that the cluster is empty.
const FEWEST_FOR_WIPE: usize = 3;

/// A chart's objects that are not as they are rendered.
#[derive(Default)]
pub(super) struct Due {
    /// Those to write.
    pub targets: Vec<Target>,
    /// Why others cannot be written.
    pub blocked: Vec<Problem>,
}

fn matches(rule: &DriftIgnore, id: &ObjectId) -> bool {
    let namespace = id.namespace.as_deref().unwrap_or_default();
    [
        (&rule.group, &*id.group),
        (&rule.kind, &id.kind),
        (&rule.namespace, namespace),
        (&rule.name, &id.name),
    ]
    .into_iter()
    .all(|(wanted, found)| wanted.as_deref().is_none_or(|wanted| wanted == found))
}

/// The JSON pointers to the object's ignored fields.
pub fn ignored_paths<'a>(rules: &'a [DriftIgnore], id: &ObjectId) -> Vec<&'a str> {
    let matching = rules.iter().filter(|rule| matches(rule, id));
    matching
        .flat_map(|rule| &rule.paths)
        .map(String::as_str)
        .collect()
}

impl<'a> Work<'a> {
    pub(super) fn drift_mode(&self) -> DriftMode {
        self.at
            .addon
            .spec
            .drift
            .as_ref()
            .map(|drift| drift.mode)
            .unwrap_or_default()
    }

    fn ignore_rules(&self) -> &'a [DriftIgnore] {
        self.at
            .addon
            .spec
            .drift
            .as_ref()
            .map_or(&[], |drift| &drift.ignore)
    }

    pub(super) fn is_ignored(&self, id: &ObjectId) -> bool {
        self.ignore_rules()
            .iter()
            .any(|rule| rule.paths.is_empty() && matches(rule, id))
    }

    /// Reads every object if a drift check is due, and else those that have a health.
    pub(super) async fn observe(&mut self, was_in_sync: bool) -> Result<(), Problem> {
        let (addon, is_off) = (self.at.addon, self.drift_mode() == DriftMode::Off);
        let occasion = digest(&(
            addon.annotations().get(annotation::REQUESTED_AT),
            &addon.spec.drift,
        ));
        let last = (self.memory.checked.as_ref()).filter(|(_, last)| *last == occasion);
        let interval = self.at.operator.settings.drift_interval;
        let is_recent = last.is_some_and(|(at, _)| at.elapsed() < interval);
        if last.is_none() {
            // They may have been compared under other rules.
            self.memory.compared.clear();
        }
        self.checks_drift = !is_recent || !(was_in_sync || is_off);
        if self.checks_drift {
            self.memory.checked = Some((Instant::now(), occasion));
        }
        if !self.checks_drift || is_off {
            return self.observe_health().await;
        }
        let (state, workload) = (&mut self.store.state, &self.at.workload);
        let (connection, discovery) = (&workload.connection, &workload.discovery);
        let (seen, returned) = tokio::try_join!(
            cluster::observe(connection, discovery, state.inventory.entries()),
            cluster::would_prune(connection, discovery, state.lately_pruned(Timestamp::now())),
        )
        .map_err(unreachable)?;
        self.seen = seen;
        let returned: Vec<_> = returned
            .into_iter()
            .map(|(entry, _)| entry.clone())
            .collect();
        for entry in returned {
            if !self.is_ignored(&entry.id) {
                self.drifted.insert(entry.id.clone(), Drift::Returned);
                if self.on_drift() == OnDrift::Repair {
                    self.store.state.inventory.announce([entry]);
                }
            }
        }
        Ok(())
    }

    /// Reads the objects whose health this pass has not seen yet.
    pub(super) async fn observe_health(&mut self) -> Result<(), Problem> {
        let workload = &self.at.workload;
        let unseen = (self.store.state.inventory.entries())
            .filter(|entry| entry.id.has_health() && !self.seen.contains_key(&entry.id));
        let unseen: Vec<_> = unseen.collect();
        let seen = cluster::observe(
            &workload.connection,
            &workload.discovery,
            unseen.into_iter(),
        );
        let seen = seen.await.map_err(unreachable)?;
        self.seen.extend(seen);
        Ok(())
    }

    /// Whether nothing that was installed is left, as after a restore to before the install.
    pub(super) fn is_wiped(&self) -> bool {
        let entries =
            || (self.store.state.inventory.entries()).filter(|it| !it.id.is("", "Namespace"));
        self.drift_mode() == DriftMode::Repair
            && entries().all(|entry| self.seen.get(&entry.id) == Some(&Observation::Missing))
            && entries()
                .filter(|entry| self.may_have_drifted(entry))
                .count()
                >= FEWEST_FOR_WIPE
    }

    /// Makes the next pass a first install, with its stages and hooks.
    pub(super) async fn start_over<T>(&mut self) -> Result<T, Problem> {
        self.store.state.start_over();
        self.store.save().await?;
        let message = "none of the addons' objects exists any more; installing them again";
        warn(self.at.operator, self.at.addon, "Reinstalling", message).await;
        Err(Problem::reread())
    }

    fn on_drift(&self) -> OnDrift {
        match self.drift_mode() {
            DriftMode::Repair => OnDrift::Repair,
            DriftMode::Report | DriftMode::Off => OnDrift::Report,
        }
    }

    /// Whether the object was looked at, and was not found to be as it was applied.
    pub(super) fn may_have_drifted(&self, entry: &Entry) -> bool {
        let is_suspect = match self.seen.get(&entry.id) {
            None => false,
            Some(Observation::Present { content, .. }) => {
                !entry.is_unchanged(content) && self.memory.compared.get(&entry.id) != Some(content)
            }
            // It may well have finished and been cleaned up between two looks.
            Some(Observation::Missing) => !entry.id.is("batch", "Job"),
            Some(Observation::Unreadable(_)) => true,
        };
        is_suspect
            && entry.is_applied()
            && self.drift_mode() != DriftMode::Off
            && !self.is_ignored(&entry.id)
    }

    /// Remembers that this content of the object equals its render.
    pub(super) fn note_equal(&mut self, id: &ObjectId, content: &str) {
        if !(self.store.state.inventory.get(id)).is_some_and(|entry| entry.is_unchanged(content)) {
            self.memory.compared.insert(id.clone(), content.into());
        }
    }

    /// Compares the objects that are rendered anew or may have drifted, and decides on each.
    pub(super) async fn select_due(
        &mut self,
        objects: Vec<Desired>,
        mut live: LiveObjects,
    ) -> Result<Due, Problem> {
        let (inventory, connection) = (&self.store.state.inventory, &self.at.workload.connection);
        let in_doubt = objects.iter().filter(|object| {
            let entry = inventory.get(&object.id);
            entry.is_some_and(|it| !it.is_current(object) || self.may_have_drifted(it))
        });
        let in_doubt: Vec<_> = in_doubt.collect();
        live.read(connection, in_doubt).await.map_err(unreachable)?;
        let target = |object: Desired| {
            let ignored = ignored_paths(self.ignore_rules(), &object.id);
            Target::new(object, inventory).ignoring(&ignored)
        };
        let mut targets: Vec<_> = objects.into_iter().map(target).collect();
        let observed = (live.compare(connection, &mut targets).await).map_err(unreachable)?;
        let rendered = targets.iter().map(|target| &target.object);
        let changes = ChangeSet::new(rendered, inventory, &observed, self.on_drift(), |_| true);

        for (id, comparison) in &observed {
            if let Comparison::Equal { entry, content } = comparison {
                self.store.state.inventory.confirm(entry);
                self.note_equal(id, content);
                if let Some(Observation::Present { content: seen, .. }) = self.seen.get_mut(id) {
                    seen.clone_from(content);
                }
            }
        }
        let mut due = Due::default();
        for target in targets {
            if let Some(change) = changes.get(&target.object.id) {
                self.take_up(target, change, &mut due);
            }
        }
        Ok(due)
    }

    fn take_up(&mut self, mut target: Target, change: &Change, due: &mut Due) {
        let id = target.object.id.clone();
        self.drifted.remove(&id);
        match change {
            Change::Repair(drift) | Change::Keep(KeepReason::Reported(drift)) => {
                if let Drift::Changed(fields) = drift {
                    target.count_repair(fields, self.fight_memory());
                }
                self.drifted.insert(id, drift.clone());
            }
            Change::Keep(KeepReason::Terminating(finalizers)) => {
                due.blocked.push(outcome::terminating(&id, finalizers));
            }
            Change::Keep(KeepReason::Unreadable(why))
                if target.entry.is_current(&target.object) =>
            {
                self.seen
                    .insert(id, Observation::Unreadable(why.message.clone()));
            }
            Change::Keep(KeepReason::Unreadable(why)) => {
                let message = format!("the API server refused {id}: {why}");
                due.blocked.push(Problem::retry("ObjectRejected", message));
                self.outcomes.push(Outcome {
                    id,
                    version: target.object.kind.version.clone(),
                    result: Err(why.clone()),
                });
            }
            Change::Keep(KeepReason::Finished) => drop(self.seen.insert(id, Observation::Missing)),
            Change::Keep(_) | Change::Create | Change::Update | Change::Prune => {}
        }
        due.targets.extend(change.is_write().then_some(target));
    }

    /// Within this time of a repair, another change of the field is the next round of a fight.
    fn fight_memory(&self) -> SignedDuration {
        let checks = self.at.operator.settings.drift_interval.saturating_mul(3);
        SignedDuration::from_hours(1).max(checks.try_into().unwrap_or(SignedDuration::MAX))
    }

    pub(super) async fn announce_repairs(&mut self, outcomes: &[Outcome]) {
        let done = (outcomes.iter()).filter(|it| it.applied().is_some() || it.is_removed());
        let repair = |it: &Outcome| Some(format!("{} {}", it.id, self.drifted.remove(&it.id)?));
        let repairs: Vec<_> = done.filter_map(repair).collect();
        if !repairs.is_empty() {
            self.at.operator.metrics.drifted("repaired", repairs.len());
            let message = format!("repaired drift: {}", enumerate(repairs, "; "));
            warn(self.at.operator, self.at.addon, "DriftRepaired", &message).await;
        }
    }
}
