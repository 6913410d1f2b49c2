//! Putting a release's class into the management cluster.

use std::time::Duration;

use super::inventory::ClassInventory;
use super::sync::Class;
use crate::api::{ClusterStackRelease, ConditionType};
use crate::cluster::{self, Entry, ObjectId, Observation, sorted_lines, status_line};
use crate::controller::class_policy::ClassPolicy;
use crate::controller::operator::Operator;
use crate::controller::runtime::{Locks, Queue, Report, Reported};
use crate::digest::digest;
use crate::key::Key;
use crate::limits::Limits;
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::render_pool::RenderRoom;
use crate::source::Fetched;
use crate::text::enumerate;

/// Applies classes to the management cluster.
#[derive(Clone, Copy)]
pub struct Applier<'a> {
    management: &'a Management,
    policy: &'a ClassPolicy,
    limits: Limits,
    locks: &'a Locks<ObjectId>,
    queue: &'a Queue,
}

impl<'a> Applier<'a> {
    pub fn new(operator: &'a Operator) -> Self {
        Self {
            management: &operator.management,
            policy: &operator.settings.class_policy,
            limits: operator.settings.addon.limits,
            locks: &operator.class_locks,
            queue: &operator.release_queue,
        }
    }

    /// Applies all of the class chart's objects, or none if the server would refuse one.
    pub async fn apply(
        self,
        release: &mut ClusterStackRelease,
        fetched: &Fetched,
        report: &mut Report<ClusterStackRelease>,
    ) -> Result<(), Problem> {
        let management = self.management;
        let discovery = management.discovery(Duration::ZERO).await?;
        let mut record = ClassInventory::of(release)?;
        if record.is_inherited {
            // The inherited inventory comes from the status, which a failure below would overwrite.
            record.store(management, release).await?;
        }
        let key = Key::of(&release.metadata);
        let wanted = &release.spec.class_values;
        let is_frozen =
            record.was_applied() && record.values != *wanted && management.is_in_use(&key).await?;
        let values = if is_frozen {
            record.values.clone()
        } else {
            wanted.clone()
        };
        let message = "Clusters use the class, so it keeps the classValues that it has; new releases get the new ones";
        let frozen = is_frozen.then(|| Problem::wait(Reason::InUse, message));

        let seen = cluster::observe(management, &discovery, record.objects.entries()).await;
        let seen = seen.context("reading the class")?;
        let is_unchanged = |entry: &Entry| matches!(&seen[&entry.id], Observation::Present { content, .. } if entry.is_unchanged(content));
        // This digest is stored in the inventory annotation. Changing it needs a migration.
        let inputs = Some(digest(&(&fetched.pins, release.namespace_name())));
        let is_same = record.inputs == inputs && record.values == values;
        let mut result = Ok(Vec::new());
        if !is_same || !record.objects.entries().all(is_unchanged) {
            let is_lost = |entry: &&Entry| {
                seen[&entry.id] == Observation::Missing
                    && (entry.is_applied() || record.is_inherited)
            };
            let lost = record.objects.entries().filter(is_lost);
            let class = Class {
                management,
                policy: self.policy,
                limits: self.limits,
                locks: self.locks,
                queue: self.queue,
                room: RenderRoom::default(),
                release: &fetched.release,
                inputs,
                values: &values,
                discovery: &discovery,
                is_same,
                lost: lost.map(|entry| entry.id.clone()).collect(),
            };
            result = class.sync(release, &mut record, report).await;
        }
        let unapplied = result
            .as_ref()
            .err()
            .filter(|_| record.values != release.spec.class_values);
        match frozen.as_ref().or(unapplied) {
            None if record.values.is_empty() => {
                report.conditions.remove(ConditionType::ClassValuesApplied)
            }
            problem => report
                .conditions
                .set(ConditionType::ClassValuesApplied, problem),
        }
        let withheld = result?;
        let line = |entry: &Entry| {
            if withheld.contains(&entry.id) {
                let why =
                    "it now renders differently, and is left alone while Clusters use the class";
                return status_line(&entry.id, &entry.version, Some(why));
            }
            let conceded = entry.conceded().map(ToString::to_string);
            let conceded = enumerate(conceded, "; ");
            let error = (!conceded.is_empty()).then(|| format!("{conceded}, so it is left alone"));
            status_line(&entry.id, &entry.version, error.as_deref())
        };
        report.status.resources = sorted_lines(record.objects.entries().map(line));
        Ok(())
    }
}
