//! Finding out what others have changed, and whether to change it back.
//!
//! An object's metadata shows whether anyone has touched a field of ours. Only then is its chart
//! rendered, and the server asked what an apply would change.

use std::fmt;

use kube::ResourceExt;
use tokio::time::Instant;

use super::Work;
use crate::api::{DriftIgnore, DriftMode, annotation};
use crate::cluster::{self, Change, Depth, Desired, Entry, ObjectId, Presence, digest};
use crate::controller::addon::workload::unreachable;
use crate::controller::problem::{Problem, enumerate};
use crate::controller::report::warn;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Drifted {
    Deleted,
    /// In these fields. None are known if the server refuses the dry run.
    Changed(Vec<String>),
}

impl fmt::Display for Drifted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deleted => f.write_str("was deleted"),
            Self::Changed(fields) if fields.is_empty() => f.write_str("was changed"),
            Self::Changed(fields) => write!(f, "was changed in {}", enumerate(fields, ", ")),
        }
    }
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

    /// Looks at every object, if that is due. A pass that only polls for something leaves it out.
    pub(super) async fn look_for_drift(&mut self) -> Result<(), Problem> {
        let (addon, workload) = (self.at.addon, &self.at.workload);
        let occasion = digest(&(
            addon.annotations().get(annotation::REQUESTED_AT),
            &addon.spec.drift,
        ));
        let is_recent = |(at, last): &(Instant, String)| {
            *last == occasion && at.elapsed() < self.at.operator.settings.drift_interval
        };
        if self.memory.checked.as_ref().is_some_and(is_recent) {
            return Ok(());
        }
        self.memory.checked = Some((Instant::now(), occasion));
        self.checks_drift = true;
        if self.drift_mode() != DriftMode::Off {
            let entries = self.store.state.inventory.entries();
            let seen = cluster::survey(
                &workload.connection,
                &workload.discovery,
                entries,
                Depth::Both,
            );
            self.seen = seen.await.map_err(unreachable)?;
        }
        Ok(())
    }

    pub(super) fn may_have_drifted(&self, entry: &Entry) -> bool {
        let is_touched = match self.seen.get(&entry.id).map(|seen| seen.presence) {
            None | Some(Presence::Intact) => false,
            // It may well have finished and been cleaned up between two looks.
            Some(Presence::Missing) => !entry.id.is("batch", "Job"),
            Some(Presence::Suspect) => true,
        };
        is_touched && !entry.is_hook && !self.is_ignored(&entry.id)
    }

    /// The objects that must be sent: those that the chart now renders differently, and those to repair.
    pub(super) async fn select_due(
        &mut self,
        objects: Vec<Desired>,
    ) -> Result<Vec<Desired>, Problem> {
        let mut due = Vec::new();
        for object in objects {
            let inventory = &self.store.state.inventory;
            if !inventory.is_current(&object) {
                due.push(object);
            } else if inventory
                .get(&object.id)
                .is_some_and(|entry| self.may_have_drifted(entry))
                && let Some(drifted) = self.confirm(&object).await?
            {
                self.drifted.insert(object.id.clone(), drifted);
                due.extend((self.drift_mode() == DriftMode::Repair).then_some(object));
            }
        }
        Ok(due)
    }

    async fn confirm(&self, object: &Desired) -> Result<Option<Drifted>, Problem> {
        if self
            .seen
            .get(&object.id)
            .is_some_and(|seen| seen.presence == Presence::Missing)
        {
            return Ok(Some(Drifted::Deleted));
        }
        let kept = ignored_paths(self.ignore_rules(), &object.id);
        Ok(
            match cluster::compare(&self.at.workload.connection, object, &kept).await {
                Ok(comparison) if comparison.is_equal() => None,
                Ok(comparison) if comparison.live.is_none() => Some(Drifted::Deleted),
                Ok(comparison) => Some(Drifted::Changed(comparison.changed_fields())),
                Err(error) if error.affects_every_request() => return Err(unreachable(error)),
                // Its API does not answer, which `Healthy` reports.
                Err(_) => None,
            },
        )
    }

    pub(super) async fn keep_ignored_fields(&self, object: &mut Desired) -> Result<(), Problem> {
        let kept = ignored_paths(self.ignore_rules(), &object.id);
        let read = cluster::keep_live(&self.at.workload.connection, object, &kept).await;
        read.map_err(|error| {
            if error.affects_every_request() {
                return unreachable(error);
            }
            Problem::retry(
                "ObjectRejected",
                format!("reading {} failed: {error}", object.id),
            )
        })
    }

    pub(super) async fn announce_repairs(&mut self, changes: &[Change]) {
        let mut repairs = Vec::new();
        for change in changes.iter().filter(|change| change.outcome.is_ok()) {
            repairs.extend(
                self.drifted
                    .remove(&change.id)
                    .map(|drifted| format!("{} {drifted}", change.id)),
            );
        }
        if !repairs.is_empty() {
            self.at.operator.metrics.drifted("repaired", repairs.len());
            let message = format!("repaired drift: {}", enumerate(repairs, "; "));
            warn(self.at.operator, self.at.addon, "DriftRepaired", &message).await;
        }
    }
}
