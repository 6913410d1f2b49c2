//! Putting a release's class into the management cluster.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::inventory::ClassInventory;
use super::removal::remove;
use crate::api::{ClusterStackRelease, ConditionType, Values};
use crate::chart::{Capabilities, Manifest};
use crate::cluster::{
    self, Change, ChangeSet, Comparison, Desired, Discovery, Drift, Entry, LiveObjects, ObjectId,
    Observation, OnDrift, OnImmutable, Outcome, Resolved, Target, Unresolved, sorted_lines,
    status_line,
};
use crate::controller::class_policy::ClassPolicy;
use crate::controller::runtime::{Report, Reported};
use crate::digest::digest;
use crate::event::Event;
use crate::key::Key;
use crate::limits::Limits;
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::Release;
use crate::render_pool::off_thread;
use crate::source::Fetched;
use crate::template::generated::Generator;
use crate::text::enumerate;

/// Changes every part of a date and a time.
const MUCH_LATER: SignedDuration = SignedDuration::from_secs(34_567_891);
/// Within this time of a repair, another change of the field is the next round of a fight.
const FIGHT_MEMORY: SignedDuration = SignedDuration::from_hours(1);

/// Applies classes to the management cluster.
#[derive(Clone, Copy)]
pub struct Applier<'a> {
    pub management: &'a Management,
    pub policy: &'a ClassPolicy,
    pub limits: Limits,
}

impl Applier<'_> {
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
            // It comes from the status, which a failure below would rewrite.
            record.store(management, release).await?;
        }
        let key = Key::of(&release.metadata);
        let is_in_use = async || Ok::<_, Problem>(!management.users_of(&key).await?.is_empty());

        let wanted = &release.spec.class_values;
        let is_applied = record.inputs.is_some() || record.is_inherited;
        let is_frozen = is_applied && record.values != *wanted && is_in_use().await?;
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
        let inputs = Some(digest(&(&fetched.pins, release.namespace_name())));
        let is_same = record.inputs == inputs && record.values == values;
        let mut result = Ok(());
        if !is_same || !record.objects.entries().all(is_unchanged) {
            let class = Class {
                applier: self,
                release: &fetched.release,
                values: &values,
                discovery: &discovery,
                keeps_generated: is_same || record.is_inherited,
                missing: (seen.iter())
                    .filter_map(|(id, seen)| (*seen == Observation::Missing).then_some(id))
                    .collect(),
            };
            result = class.sync(release, &mut record, report).await;
            if result.is_ok() {
                (record.inputs, record.values, record.is_inherited) = (inputs, values, false);
                record.store(management, release).await?;
            }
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
        result?;
        let line = |entry: &Entry| {
            let conceded = entry.conceded().map(ToString::to_string);
            let conceded = enumerate(conceded, "; ");
            let error = (!conceded.is_empty()).then(|| format!("{conceded}, so it is left alone"));
            status_line(&entry.id, &entry.version, error.as_deref())
        };
        report.status.resources = sorted_lines(record.objects.entries().map(line));
        Ok(())
    }
}

/// What a class is rendered from.
struct Class<'a> {
    applier: Applier<'a>,
    release: &'a Arc<Release>,
    values: &'a Values,
    discovery: &'a Arc<Discovery>,
    /// Whether what the chart generates keeps its live value, since nothing else has changed.
    keeps_generated: bool,
    /// The listed objects that do not exist.
    missing: Vec<&'a ObjectId>,
}

impl Class<'_> {
    /// Makes the live objects those of the chart.
    async fn sync(
        &self,
        release: &mut ClusterStackRelease,
        record: &mut ClassInventory,
        report: &mut Report<ClusterStackRelease>,
    ) -> Result<(), Problem> {
        let mut check = |outcomes: &[Outcome], unresolved: &[Unresolved]| {
            cluster::check(outcomes, unresolved).inspect_err(|_| {
                report.status.resources = sorted_lines(cluster::status_lines(outcomes, unresolved));
                report.status.resources.retain(|line| line.error.is_some());
            })
        };
        let (management, namespace) =
            (self.applier.management, release.namespace_name().to_owned());
        let resolved = self.render(&namespace, Timestamp::now()).await?;
        let policy = self.applier.policy;
        let forbidden =
            (resolved.objects.iter()).filter_map(|it| policy.check(&it.id, &namespace).err());
        Problem::combine(forbidden.collect())?;
        check(&[], &resolved.unresolved)?;

        let mut listed = record.clone();
        listed
            .objects
            .announce(resolved.objects.iter().map(Entry::of));
        listed.check_size(release, self.values)?;

        let (due, dropped) = self
            .select_due(&namespace, resolved.objects, record)
            .await?;
        let mut tried = (cluster::dry_run(management, &due).await).context("trying the class")?;
        // Providers make their templates immutable. While no Cluster uses them, they can be replaced.
        let is_immutable = |it: &Outcome| it.result.as_ref().is_err_and(|it| it.is_immutable);
        let mut on_immutable = OnImmutable::Refuse;
        if tried.iter().any(is_immutable)
            && (management.users_of(&Key::of(&release.metadata)).await?).is_empty()
        {
            tried.retain(|outcome| !is_immutable(outcome));
            on_immutable = OnImmutable::Recreate;
        }
        check(&tried, &[])?;

        (record.objects).announce_changed(due.iter().map(|it| &it.object));
        record.store(management, release).await?;
        let discovery = &mut (**self.discovery).clone();
        let outcomes = cluster::apply(management, discovery, &due, on_immutable).await;
        let outcomes = outcomes.context("applying the class")?;
        for outcome in &outcomes {
            outcome.record_in(&mut record.objects);
        }
        let checked = check(&outcomes, &[]);
        (report.events).extend(
            cluster::losses(&outcomes)
                .into_iter()
                .chain(dropped_fields(&outcomes)),
        );
        checked?;
        remove(management, policy, release, record, dropped).await
    }

    /// The objects to write, and those to prune.
    async fn select_due(
        &self,
        namespace: &str,
        objects: Vec<Desired>,
        record: &mut ClassInventory,
    ) -> Result<(Vec<Target>, Vec<Entry>), Problem> {
        let (management, mut live) = (self.applier.management, LiveObjects::default());
        live.read(management, &objects)
            .await
            .context("reading the class")?;
        if record.is_inherited {
            let taken = cluster::take_over(management, &objects, &mut live).await;
            taken.context("taking the class over")?;
        }
        let target = |object| {
            let mut target = Target::new(object, &record.objects);
            target.is_template = true;
            target
        };
        let mut targets: Vec<_> = objects.into_iter().map(target).collect();
        let mut has_random_names = false;
        // A lost object with a random name can only be replaced, along with what refers to it.
        let is_rendered = |id: &&ObjectId| targets.iter().any(|it| it.object.id == **id);
        if self.keeps_generated && self.missing.iter().all(is_rendered) {
            let other = self
                .render(namespace, Timestamp::now() + MUCH_LATER)
                .await?;
            targets.retain_mut(
                |Target {
                     object, ignored, ..
                 }| {
                    let other = other.objects.iter().find(|it| it.id == object.id);
                    ignored.extend(
                        other
                            .iter()
                            .flat_map(|it| cluster::differences(&object.body, &it.body)),
                    );
                    has_random_names |= other.is_none();
                    other.is_some()
                },
            );
        }
        let observed =
            (live.compare(management, &mut targets).await).context("comparing the class")?;
        let rendered = targets.iter().map(|target| &target.object);
        let changes = ChangeSet::new(
            rendered,
            &record.objects,
            &observed,
            OnDrift::Repair,
            |_| has_random_names,
        );
        let dropped = changes.pruned().filter_map(|id| record.objects.get(id));
        let dropped = dropped.cloned().collect();
        for target in &mut targets {
            let id = &target.object.id;
            match (changes.get(id), &observed[id]) {
                (_, Comparison::Equal { entry, .. }) if target.ignored.is_empty() => {
                    record.objects.confirm(entry);
                }
                (_, Comparison::Terminating(finalizers)) => {
                    return Err(cluster::terminating(id, finalizers));
                }
                (_, Comparison::Unreadable(why)) => {
                    return Err(Problem::retry(
                        Reason::ObjectRejected,
                        format!("the API server refused {id}: {why}"),
                    ));
                }
                (Some(Change::Repair(Drift::Changed(fields))), _) => {
                    target.count_repair(fields, FIGHT_MEMORY)
                }
                _ => {}
            }
        }
        targets.retain(|it| changes.get(&it.object.id).is_some_and(Change::is_write));
        Ok((targets, dropped))
    }

    async fn render(&self, namespace: &str, now: Timestamp) -> Result<Resolved, Problem> {
        let (release, discovery) = (self.release.clone(), self.discovery.clone());
        let (namespace, limits) = (namespace.to_owned(), self.applier.limits);
        let values = json!(self.values);
        off_thread(move || {
            let kubernetes = &release.metadata().versions.kubernetes;
            let capabilities = Capabilities::new(kubernetes, discovery.api_versions())
                .map_err(|error| Problem::stall(Reason::InvalidRelease, error))?;
            let mut generator = Generator::fresh(now);
            let mut manifests = release
                .render_class(&namespace, &values, &capabilities, &mut generator, &limits)
                .map_err(|error| Problem::stall(error.reason(), error))?;
            manifests.retain(Manifest::is_installed);
            Ok(cluster::resolve(manifests, &discovery, &namespace))
        })
        .await?
    }
}

/// An event for what the server has dropped, if anything.
fn dropped_fields(outcomes: &[Outcome]) -> Option<Event> {
    let entries = outcomes.iter().filter_map(|it| Some(&it.applied()?.entry));
    let warnings =
        entries.flat_map(|entry| (entry.warnings.iter()).map(|it| format!("{}: {it}", entry.id)));
    let warnings = enumerate(warnings, "; ");
    (!warnings.is_empty()).then(|| Event::warning(Reason::FieldsDropped, warnings))
}
