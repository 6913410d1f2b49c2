//! Reading and writing a workload cluster's objects, with the state and the observations kept in step.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::json;

use super::pause_check::PauseCheck;
use crate::addon::observe::observations::Observations;
use crate::addon::render::values::Secrets;
use crate::addon::workload::unreachable;
use crate::addon::{Store, Workload};
use crate::cluster::{
    self, Answered, Change, ChangeSet, Comparison, Desired, Drift, Effect, Entry, Foreign,
    KeepReason, LiveObjects, ObjectId, Observation, OnImmutable, Outcome, Path, Refusal, Target,
    Tenure, Unresolved,
};
use crate::digest::digest;
use crate::event::Event;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::enumerate;

pub struct Writer<'a> {
    pub workload: Workload,
    pub store: Store<'a>,
    pub pause_check: PauseCheck<'a>,
    pub observations: Observations<'a>,
    pub on_immutable: OnImmutable,
    /// If a field changes again within this time of its repair, that counts toward a `FieldFight`.
    pub fight_memory: SignedDuration,
    pub log: Log,
}

/// What a reconcile has done.
#[derive(Default)]
pub struct Log {
    pub outcomes: Vec<Outcome>,
    /// The writes that the server has refused.
    pub refused: Vec<(Target, Refusal)>,
    pub unresolved: Vec<Unresolved>,
    /// The charts whose objects were sent, or were already up to date.
    pub reached: BTreeSet<String>,
    /// The attempts of the hooks that were polled and had not ended.
    pub pending_hooks: BTreeSet<String>,
    pub events: Vec<Event>,
    /// How many objects had drifted and were repaired.
    pub repaired: usize,
    /// When a watch showed the first change that the reconcile has seen.
    pub noticed: Option<std::time::Instant>,
    /// Whether the reconcile made progress. If so, the next poll comes sooner.
    pub is_active: bool,
}

/// A chart's objects that are not as they are rendered.
#[derive(Default)]
pub struct Due {
    /// The objects to write.
    pub targets: Vec<Target>,
    /// Why the other objects cannot be written.
    pub blocked: Vec<Problem>,
    /// The CRDs that others own, which are not written. A drift check tests whether they have
    /// changed or gone.
    pub foreign: Vec<Answered>,
    pub warnings: Vec<String>,
}

impl Writer<'_> {
    /// Checks for a pause and confirms the stored state. Call it before any write to the cluster.
    pub async fn prepare_write(&mut self) -> Result<(), Problem> {
        self.pause_check.ask().await?;
        self.store.confirm().await
    }

    /// Selects the objects to write. Only those whose render has changed or that may have drifted
    /// are compared.
    pub async fn select_due(
        &mut self,
        objects: Vec<Desired>,
        mut live: LiveObjects,
        secrets: &Secrets,
    ) -> Result<Due, Problem> {
        let (state, connection) = (&mut self.store.state, &self.workload.connection);
        let (observations, policy) = (&self.observations, self.observations.policy);
        let in_doubt = objects.iter().filter(|object| {
            (state.inventory.get(&object.id))
                .is_some_and(|it| !it.is_current(object) || observations.is_suspect(it))
        });
        let in_doubt: Vec<_> = in_doubt.collect();
        live.read(connection, in_doubt).await.map_err(unreachable)?;
        let mut targets: Vec<_> = objects
            .into_iter()
            .map(|it| policy.target(it, state))
            .collect();
        let inventory = &mut state.inventory;
        let observed = (live.compare(connection, &mut targets).await).map_err(unreachable)?;
        let rendered = targets.iter().map(|target| &target.object);
        let changes = ChangeSet::new(rendered, inventory, &observed, policy.on_drift(), |_| true);

        for comparison in observed.into_values() {
            if let Comparison::Equal { mut entry, content } = comparison {
                entry.warnings.iter_mut().for_each(|it| secrets.hide(it));
                self.observations
                    .note_equal(inventory.confirm(&entry), &content);
            }
        }
        let mut due = Due::default();
        for target in targets {
            self.confirm_change(&target);
            if let Some(change) = changes.get(&target.object.id) {
                self.sort_into(&mut due, target, change);
            }
        }
        Ok(due)
    }

    fn sort_into(&mut self, due: &mut Due, mut target: Target, change: &Change) {
        let (id, observations) = (target.object.id.clone(), &mut self.observations);
        observations.drifted.remove(&id);
        match change {
            Change::Repair(drift) | Change::Keep(KeepReason::Reported(drift)) => {
                if let Drift::Changed(fields) = drift {
                    target.count_repair(fields, self.fight_memory);
                }
                observations.drifted.insert(id, drift.clone());
            }
            Change::Keep(KeepReason::Terminating(finalizers)) => {
                due.blocked.push(cluster::terminating(&id, finalizers));
            }
            Change::Keep(KeepReason::Unreadable(why))
                if target.entry.is_current(&target.object) =>
            {
                observations
                    .seen
                    .insert(id, Observation::Unreadable(why.message.clone()));
            }
            Change::Keep(KeepReason::Unreadable(why)) => {
                let refused = self.note_unsent(&target, why.clone());
                due.blocked.extend(cluster::check(&[refused], &[]).err());
            }
            Change::Keep(KeepReason::Foreign(owner @ Foreign::HelmRelease(_))) => {
                // An inventory entry without a receipt keeps `InSync` false.
                self.store
                    .state
                    .inventory
                    .announce([Entry::of(&target.object)]);
                self.note_unsent(
                    &target,
                    Refusal {
                        message: format!("it {owner}"),
                        ..Refusal::default()
                    },
                );
                due.blocked.push(Problem::stall(
                    Reason::OwnedByOther,
                    format!("{id} {owner}"),
                ));
            }
            Change::Keep(KeepReason::Foreign(owner @ Foreign::Crd { differs })) => {
                let inventory = &mut self.store.state.inventory;
                if let Some(live) = target.live.clone().filter(|_| target.entry.is_applied()) {
                    // An earlier operator version wrote this object. Keep its entry, or it would be
                    // adopted because of its label.
                    target.entry.provenance.tenure = Tenure::Overwritten;
                    inventory.note_provenance(&target.entry);
                    observations.note_equal(&target.entry, &digest(&cluster::content(live)));
                } else {
                    inventory.forget(&id);
                    observations.seen.remove(&id);
                }
                let version = target.live.as_ref().and_then(cluster::resource_version);
                due.foreign
                    .push(Answered::Object(target.object.path(), version));
                due.warnings
                    .extend(differs.then(|| format!("{id} {owner}")));
            }
            Change::Keep(KeepReason::Finished) => {
                drop(observations.seen.insert(id, Observation::Missing))
            }
            Change::Keep(_) | Change::Create | Change::Update | Change::Prune => {}
        }
        due.targets.extend(change.is_write().then_some(target));
    }

    fn note_unsent(&mut self, Target { object, .. }: &Target, why: Refusal) -> Outcome {
        let outcome = Outcome {
            id: object.id.clone(),
            version: object.kind.version.clone(),
            result: Err(why),
        };
        self.log.outcomes.push(outcome.clone());
        outcome
    }

    /// Saves the field values that the targets are about to replace. The inventory must already
    /// list the targets.
    pub async fn record_provenance(&mut self, targets: &mut [Target]) -> Result<(), Problem> {
        let state = &mut self.store.state;
        for target in targets
            .iter_mut()
            .filter(|it| !it.entry.is_current(&it.object))
        {
            let is_added = !target.entry.was_written();
            let provenance = &mut target.entry.provenance;
            if let Some(trial) = state.trial().filter(|_| provenance.trial.is_none()) {
                (provenance.trial, provenance.is_added) = (Some(trial.into()), is_added);
            }
        }
        (cluster::note_displaced(&self.workload.connection, targets).await).map_err(unreachable)?;
        for target in targets {
            state.inventory.note_provenance(&target.entry);
        }
        self.prepare_write().await
    }

    /// Tells an update's evidence which objects are about to get another render.
    fn note_changes(&mut self, targets: &[Target]) {
        let Some(evidence) = &mut self.store.state.evidence else {
            return;
        };
        for target in targets.iter().filter(|it| !it.entry.is_current(&it.object)) {
            let id = &target.object.id;
            if id.can_affect_pods() {
                let live = target.live.as_ref().map(|it| cluster::substance(id, it));
                evidence.announce(id, live, !target.entry.was_written());
            }
        }
    }

    /// Completes a change whose answer was lost, if the object has turned out to be as it is rendered.
    fn confirm_change(&mut self, Target { object, live, .. }: &Target) {
        let state = &mut self.store.state;
        let evidence = state.evidence.as_mut();
        if let Some(change) = evidence.and_then(|it| it.change_mut(&object.id))
            && change.after.is_none()
            && state.inventory.is_current(object)
        {
            change.after = live.as_ref().map(|it| cluster::substance(&object.id, it));
        }
    }

    /// Writes the targets. The state is saved first, so that a crash loses no inventory entry,
    /// generated key or overwritten field.
    pub async fn apply(
        &mut self,
        targets: &mut [Target],
        secrets: &Secrets,
    ) -> Result<(), Problem> {
        if targets.is_empty() {
            return Ok(());
        }
        self.note_changes(targets);
        (self.store.state.inventory).announce_changed(targets.iter().map(|it| &it.object));
        self.record_provenance(targets).await?;
        let Workload {
            connection,
            discovery,
            ..
        } = &mut self.workload;
        let outcomes = cluster::apply(connection, discovery, targets, self.on_immutable).await;
        let mut outcomes = outcomes.map_err(unreachable)?;
        for Outcome { id, result, .. } in &mut outcomes {
            match result {
                Err(refusal) => {
                    secrets.hide(&mut refusal.message);
                    if refusal.is_immutable {
                        let entry = self.store.state.inventory.get(id);
                        let is_own = entry.is_none_or(|it| it.provenance.tenure == Tenure::Own);
                        refusal.message += if is_own {
                            advice_on_immutable(id, self.on_immutable)
                        } else {
                            "; someone else has created the object, so keep its value, or list the field in spec.drift.ignore"
                        };
                    }
                }
                Ok(Effect::Applied(applied)) => {
                    (applied.entry.warnings.iter_mut()).for_each(|warning| secrets.hide(warning));
                }
                Ok(_) => {}
            }
        }
        self.record(&outcomes);
        self.log.events.extend(cluster::losses(&outcomes));
        if outcomes.iter().any(Outcome::is_outdated) {
            return Err(Problem::reread());
        }
        for Outcome { id, result, .. } in &outcomes {
            if let Err(refusal) = result {
                let target = targets.iter().find(|it| it.object.id == *id);
                (self.log.refused).extend(target.map(|it| (it.clone(), refusal.clone())));
            }
        }
        let is_new_loan = |it: &&Target| {
            it.is_borrowed()
                && !it.entry.is_applied()
                && outcomes
                    .iter()
                    .any(|outcome| outcome.id == it.object.id && outcome.result.is_ok())
        };
        // Many charts render `kube-system`, so borrowed Namespaces are not reported.
        let borrowed = targets.iter().filter(is_new_loan).map(|it| &it.object.id);
        let borrowed = enumerate(borrowed.filter(|id| !id.is("", "Namespace")), ", ");
        if !borrowed.is_empty() {
            let message = format!(
                "wrote {borrowed}, which someone else has created; the earlier fields come back once no chart renders it"
            );
            self.log
                .events
                .push(Event::normal(Reason::Borrowed, message));
        }
        cluster::check(&outcomes, &[])
    }

    /// Makes a Namespace unless it exists. It is in no inventory.
    pub async fn create_namespace(&mut self, name: &str) -> Result<(), Problem> {
        let (connection, all) = (
            self.workload.connection.clone(),
            Path::all::<Namespace>(None),
        );
        let written = match connection.metadata(&all.clone().join(name)).await {
            Ok(None) => {
                self.pause_check.ask().await?;
                (connection
                    .create(&all, &json!({"metadata": {"name": name}}))
                    .await)
                    .map(drop)
            }
            read => read.map(drop),
        };
        match written {
            Err(error) if error.affects_every_request() => Err(unreachable(error)),
            Err(error) if !error.is_conflict() => Err(Problem::retry(
                Reason::ObjectRejected,
                format!("Namespace {name}: {error}"),
            )),
            _ => Ok(()),
        }
    }

    /// Deletes the objects. It fails if another process has changed the state that lists them.
    pub async fn delete(&mut self, entries: &[Entry]) -> Result<Vec<Outcome>, Problem> {
        self.prepare_write().await?;
        let Workload {
            connection,
            discovery,
            ..
        } = &self.workload;
        let outcomes =
            (cluster::prune(connection, discovery, entries).await).map_err(unreachable)?;
        self.record(&outcomes);
        Ok(outcomes)
    }

    fn record(&mut self, outcomes: &[Outcome]) {
        let (observations, mut repairs) = (&mut self.observations, Vec::new());
        for outcome in outcomes {
            outcome.record_in(&mut self.store.state.inventory);
            let id = &outcome.id;
            if let Some(applied) = outcome.applied() {
                let evidence = self.store.state.evidence.as_mut();
                if let Some(change) = evidence.and_then(|it| it.change_mut(id)) {
                    change.after.clone_from(&applied.substance);
                }
                observations
                    .seen
                    .insert(id.clone(), applied.observation.clone());
                if let Observation::Present { content, .. } = &applied.observation {
                    observations.note_equal(&applied.entry, content);
                }
            } else if outcome.is_removed() {
                observations.seen.remove(id);
                observations.compared.remove(id);
            } else {
                continue;
            }
            self.log.is_active = true;
            repairs.extend(
                observations
                    .drifted
                    .remove(id)
                    .map(|drift| format!("{id} {drift}")),
            );
        }
        self.log.outcomes.extend_from_slice(outcomes);
        if !repairs.is_empty() {
            self.log.repaired += repairs.len();
            let message = format!("repaired drift: {}", enumerate(repairs, "; "));
            self.log
                .events
                .push(Event::warning(Reason::DriftRepaired, message));
        }
    }
}

/// The advice for an immutable field error. It suggests deletion only where that loses no data.
fn advice_on_immutable(id: &ObjectId, on_immutable: OnImmutable) -> &'static str {
    match on_immutable {
        OnImmutable::Refuse if id.is_stateless() => {
            "; delete the object, or set spec.recreateOnImmutableChange"
        }
        OnImmutable::Recreate if id.is_stateless() => {
            "; the object is protected from deletion, so replace it by hand"
        }
        _ => {
            "; the object may hold data, so keep the earlier value, or list the field in spec.drift.ignore"
        }
    }
}
