//! Putting a release's class into the management cluster, and taking it out again.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::record::Record;
use crate::api::{ClusterStackRelease, ConditionType, Values};
use crate::chart::Capabilities;
use crate::cluster::{
    self, Change, ChangeSet, Comparison, Desired, Discovery, Drift, Entry, LiveObjects, ObjectId,
    Observation, OnDrift, OnImmutable, Outcome, Path, Resolved, Target, Unresolved,
};
use crate::controller::problem::{Context, Next, Problem, enumerate};
use crate::controller::processor::off_thread;
use crate::controller::queue::Key;
use crate::controller::report::{Report, Reported, resource, resources, warn};
use crate::controller::{Operator, addon, capi, outcome};
use crate::release::Release;
use crate::source::Fetched;
use crate::template::generated::Generator;

/// Changes every part of a date and a time.
const MUCH_LATER: SignedDuration = SignedDuration::from_secs(34_567_891);
/// Within this time of a repair, another change of the field is the next round of a fight.
const FIGHT_MEMORY: SignedDuration = SignedDuration::from_hours(1);

/// Applies all of the class chart's objects, or none if the server would refuse one.
pub async fn apply(
    operator: &Operator,
    release: &mut ClusterStackRelease,
    fetched: &Fetched,
    report: &mut Report<ClusterStackRelease>,
) -> Result<(), Problem> {
    let management = &operator.management;
    let discovery = operator.discovery(Duration::ZERO).await?;
    let mut record = Record::of(release)?;
    if record.is_inherited {
        // It comes from the status, which a failure below would rewrite.
        record.store(operator, release).await?;
    }
    let key = Key::of(&release.metadata);
    let is_in_use = async || Ok::<_, Problem>(!capi::users_of(operator, &key).await?.is_empty());

    let wanted = &release.spec.class_values;
    let is_applied = record.inputs.is_some() || record.is_inherited;
    let is_frozen = is_applied && record.values != *wanted && is_in_use().await?;
    let values = if is_frozen {
        record.values.clone()
    } else {
        wanted.clone()
    };
    let message = "Clusters use the class, so it keeps the classValues that it has; new releases get the new ones";
    let frozen = is_frozen.then(|| Problem::wait("InUse", message));

    let seen = cluster::observe(management, &discovery, record.objects.entries()).await;
    let seen = seen.doing("reading the class")?;
    let is_unchanged = |entry: &Entry| matches!(&seen[&entry.id], Observation::Present { content, .. } if entry.is_unchanged(content));
    let inputs = Some(cluster::digest(&(&fetched.pins, release.home())));
    let is_same = record.inputs == inputs && record.values == values;
    let mut result = Ok(());
    if !is_same || !record.objects.entries().all(is_unchanged) {
        let class = Class {
            release: &fetched.release,
            values: &values,
            discovery: &discovery,
            keeps_generated: is_same || record.is_inherited,
            missing: (seen.iter())
                .filter_map(|(id, seen)| (*seen == Observation::Missing).then_some(id))
                .collect(),
        };
        result = class.sync(operator, release, &mut record, report).await;
        if result.is_ok() {
            (record.inputs, record.values, record.is_inherited) = (inputs, values, false);
            record.store(operator, release).await?;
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
        let conceded = entry.conceded().map(|contest| contest.to_string());
        let conceded = enumerate(conceded, "; ");
        let error = (!conceded.is_empty()).then(|| format!("{conceded}, so it is left alone"));
        resource(&entry.id, &entry.version, error.as_deref())
    };
    report.status.resources = resources(record.objects.entries().map(line));
    Ok(())
}

/// What a class is rendered from.
struct Class<'a> {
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
        operator: &Operator,
        release: &mut ClusterStackRelease,
        record: &mut Record,
        report: &mut Report<ClusterStackRelease>,
    ) -> Result<(), Problem> {
        let mut check = |outcomes: &[Outcome], unresolved: &[Unresolved]| {
            outcome::check(outcomes, unresolved).inspect_err(|_| {
                report.status.resources = resources(outcome::lines(outcomes, unresolved));
                report.status.resources.retain(|line| line.error.is_some());
            })
        };
        let (management, namespace) = (&operator.management, release.home().to_owned());
        let resolved = self.render(operator, &namespace, Timestamp::now()).await?;
        let policy = &operator.settings.class_policy;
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
            .select_due(operator, &namespace, resolved.objects, record)
            .await?;
        let mut tried = (cluster::dry_run(management, &due).await).doing("trying the class")?;
        // Providers make their templates immutable. While no Cluster uses them, they can be replaced.
        let is_immutable = |it: &Outcome| it.result.as_ref().is_err_and(|it| it.is_immutable);
        let mut on_immutable = OnImmutable::Refuse;
        if tried.iter().any(is_immutable)
            && (capi::users_of(operator, &Key::of(&release.metadata)).await?).is_empty()
        {
            tried.retain(|outcome| !is_immutable(outcome));
            on_immutable = OnImmutable::Recreate;
        }
        check(&tried, &[])?;

        let new = due.iter().filter(|it| !it.entry.is_current(&it.object));
        record.objects.announce(new.map(|it| Entry::of(&it.object)));
        record.store(operator, release).await?;
        let discovery = &mut (**self.discovery).clone();
        let outcomes = cluster::apply(management, discovery, &due, on_immutable).await;
        let outcomes = outcomes.doing("applying the class")?;
        for outcome in &outcomes {
            outcome.record_in(&mut record.objects);
        }
        announce(operator, release, &outcomes).await;
        check(&outcomes, &[])?;
        remove(operator, release, record, dropped).await
    }

    /// The objects to write, and those to prune.
    async fn select_due(
        &self,
        operator: &Operator,
        namespace: &str,
        objects: Vec<Desired>,
        record: &mut Record,
    ) -> Result<(Vec<Target>, Vec<Entry>), Problem> {
        let (management, mut live) = (&operator.management, LiveObjects::default());
        live.read(management, &objects)
            .await
            .doing("reading the class")?;
        if record.is_inherited {
            let taken = cluster::take_over(management, &objects, &mut live).await;
            taken.doing("taking the class over")?;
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
                .render(operator, namespace, Timestamp::now() + MUCH_LATER)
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
            (live.compare(management, &mut targets).await).doing("comparing the class")?;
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
                    return Err(outcome::terminating(id, finalizers));
                }
                (_, Comparison::Unreadable(why)) => {
                    return Err(Problem::retry(
                        "ObjectRejected",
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

    async fn render(
        &self,
        operator: &Operator,
        namespace: &str,
        now: Timestamp,
    ) -> Result<Resolved, Problem> {
        let (release, discovery) = (self.release.clone(), self.discovery.clone());
        let (namespace, limits) = (namespace.to_owned(), operator.settings.limits);
        let values = json!(self.values);
        off_thread(move || {
            let kubernetes = &release.metadata().versions.kubernetes;
            let capabilities = Capabilities::new(kubernetes, discovery.api_versions())
                .map_err(|error| Problem::stall("InvalidRelease", error))?;
            let mut generator = Generator::fresh(now);
            let mut manifests = release
                .render_class(&namespace, &values, &capabilities, &mut generator, &limits)
                .map_err(|error| Problem::stall(error.reason(), error))?;
            manifests.retain(addon::is_installed);
            Ok(cluster::resolve(manifests, &discovery, &namespace))
        })
        .await?
    }
}

/// Tells of what the server has dropped, and of what had to go.
async fn announce(operator: &Operator, release: &ClusterStackRelease, outcomes: &[Outcome]) {
    let entries = outcomes.iter().filter_map(|it| Some(&it.applied()?.entry));
    let warnings =
        entries.flat_map(|entry| (entry.warnings.iter()).map(|it| format!("{}: {it}", entry.id)));
    let warnings = enumerate(warnings, "; ");
    if !warnings.is_empty() {
        warn(operator, release, "FieldsDropped", &warnings).await;
    }
    if let Some(message) = outcome::removed_fields(outcomes) {
        warn(operator, release, "FieldsRemoved", &message).await;
    }
}

/// Removes everything that the release applied.
pub async fn remove_all(operator: &Operator, release: &ClusterStackRelease) -> Result<(), Problem> {
    let mut record = Record::of(release)?;
    let entries = record.objects.without(&[]);
    remove(operator, release, &mut record, entries).await
}

/// Deletes the objects that no other release has too, and drops all of them from the record.
async fn remove(
    operator: &Operator,
    release: &ClusterStackRelease,
    record: &mut Record,
    entries: Vec<Entry>,
) -> Result<(), Problem> {
    if entries.is_empty() {
        return Ok(());
    }
    let others = other_records(operator, release).await?;
    // Tenants can edit the record, so it may delete no more than a chart may create.
    let policy = &operator.settings.class_policy;
    let (doomed, spared): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| {
        policy.check(&entry.id, release.home()).is_ok()
            && !others.iter().any(|other| other.objects.contains(&entry.id))
    });
    for entry in &spared {
        record.objects.forget(&entry.id);
    }
    let discovery = operator.discovery(Duration::ZERO).await?;
    let outcomes = cluster::prune(&operator.management, &discovery, &doomed)
        .await
        .doing("removing the class")?;
    for outcome in &outcomes {
        outcome.record_in(&mut record.objects);
    }
    // No watch tells when a finalizer has gone.
    outcome::check(&outcomes, &[]).map_err(|problem| Problem {
        next: Next::Retry,
        ..problem
    })
}

/// The records of the releases that stay, from a fresh read.
async fn other_records(
    operator: &Operator,
    release: &ClusterStackRelease,
) -> Result<Vec<Record>, Problem> {
    let if_other = |other: Json| {
        let other: ClusterStackRelease = serde_json::from_value(other).ok()?;
        let mut record = Record::of(&other)
            .ok()
            .filter(|_| other.uid() != release.uid())?;
        // Another tenant's record holds on to nothing that its chart could not have created.
        for entry in record.objects.without(&[]) {
            if operator
                .settings
                .class_policy
                .check(&entry.id, other.home())
                .is_err()
            {
                record.objects.forget(&entry.id);
            }
        }
        let is_deleted = other.metadata.deletion_timestamp.is_some();
        Some((Key::of(&other.metadata), is_deleted, record))
    };
    let path = Path::all::<ClusterStackRelease>(operator.settings.namespace.as_deref());
    let others = operator.management.list(&path, if_other).await;
    let (own, mut staying) = (Record::of(release)?.objects, Vec::new());
    for (key, is_deleted, record) in others.doing("listing ClusterStackReleases")? {
        // Two releases that go together must not each leave a shared object to the other.
        // Only one that shares an object is worth a listing of the Clusters.
        let is_going = is_deleted
            && record
                .objects
                .entries()
                .any(|entry| own.contains(&entry.id))
            && capi::users_of(operator, &key).await?.is_empty();
        if !is_going {
            staying.push(record);
        }
    }
    Ok(staying)
}
