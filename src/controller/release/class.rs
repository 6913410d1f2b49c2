//! Putting a release's class into the management cluster, and taking it out again.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::record::Record;
use crate::api::{ClusterStackRelease, ConditionType, Values};
use crate::chart::Capabilities;
use crate::cluster::{
    self, Change, Depth, Discovery, Entry, ObjectId, OnImmutable, Path, Presence, Resolved,
};
use crate::controller::problem::{Context, Problem};
use crate::controller::processor::off_thread;
use crate::controller::queue::Key;
use crate::controller::report::{Report, Reported, resource, resources};
use crate::controller::{Operator, capi, outcome};
use crate::release::Release;
use crate::source::Fetched;
use crate::template::generated::Generator;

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
    if is_frozen || !values.is_empty() {
        let message = "Clusters use the class, so it keeps the classValues that it has; new releases get the new ones";
        let frozen = is_frozen.then(|| Problem::wait("InUse", message));
        report
            .conditions
            .set(ConditionType::ClassValuesApplied, frozen.as_ref());
    } else {
        report.conditions.remove(ConditionType::ClassValuesApplied);
    }

    let seen = cluster::survey(
        management,
        &discovery,
        record.objects.entries(),
        Depth::Presence,
    )
    .await;
    let seen = seen.doing("reading the class")?;
    let is_intact = |id: &ObjectId| {
        seen.get(id)
            .is_some_and(|seen| seen.presence == Presence::Intact)
    };
    let inputs = Some(cluster::digest(&(&fetched.pins, release.home())));
    let is_same = record.inputs == inputs && record.values == values;
    if !is_same || !seen.keys().all(is_intact) {
        let Resolved {
            mut objects,
            unresolved,
        } = render(operator, release, &fetched.release, &values, &discovery).await?;
        let policy = &operator.settings.class_policy;
        let forbidden = objects
            .iter()
            .filter_map(|object| policy.check(&object.id, release.home()).err());
        Problem::combine(forbidden.collect())?;
        let mut check = |changes: &[Change], unresolved| {
            outcome::check(changes, unresolved).inspect_err(|_| {
                report.status.resources = resources(outcome::lines(changes, unresolved));
                report.status.resources.retain(|line| line.error.is_some());
            })
        };
        check(&[], &unresolved)?;

        // From the same inputs only what has drifted is applied again, so a chart that renders
        // something random does not change a template that machines were made from.
        let dropped = record.objects.without(&objects);
        objects.retain(|object| {
            !(is_intact(&object.id) && (is_same || record.objects.is_current(object)))
        });
        if record.is_inherited {
            let objects: Vec<_> = objects.iter().collect();
            let taken = cluster::take_over(management, &objects).await;
            taken.doing("taking the class over")?;
        }
        let mut tried = cluster::dry_run(management, &objects)
            .await
            .doing("trying the class")?;
        // Providers make their templates immutable. While no Cluster uses them, they can be replaced.
        let is_immutable = |change: &Change| {
            change
                .outcome
                .as_ref()
                .is_err_and(|refusal| refusal.is_immutable)
        };
        let mut on_immutable = OnImmutable::Refuse;
        if tried.iter().any(is_immutable) && !is_in_use().await? {
            tried.retain(|change| !is_immutable(change));
            on_immutable = OnImmutable::Recreate;
        }
        check(&tried, &[])?;

        record.objects.announce(objects.iter().map(Entry::of));
        record.store(operator, release).await?;
        let changes = cluster::apply(
            management,
            &mut (*discovery).clone(),
            &objects,
            on_immutable,
        )
        .await;
        let changes = changes.doing("applying the class")?;
        record.objects.record(&changes);
        check(&changes, &[])?;

        remove(operator, release, &mut record, dropped).await?;
        (record.inputs, record.values, record.is_inherited) = (inputs, values, false);
        record.store(operator, release).await?;
    }
    let entries = record.objects.entries();
    report.status.resources =
        resources(entries.map(|entry| resource(&entry.id, &entry.version, None)));
    Ok(())
}

async fn render(
    operator: &Operator,
    object: &ClusterStackRelease,
    release: &Arc<Release>,
    values: &Values,
    discovery: &Arc<Discovery>,
) -> Result<Resolved, Problem> {
    let (release, discovery) = (release.clone(), discovery.clone());
    let (namespace, limits) = (object.home().to_owned(), operator.settings.limits);
    let values = json!(values);
    off_thread(move || {
        let capabilities = Capabilities::new(
            &release.metadata().versions.kubernetes,
            discovery.api_versions(),
        )
        .map_err(|error| Problem::stall("InvalidRelease", error))?;
        let mut generator = Generator::fresh(Timestamp::now());
        let manifests = release
            .render_class(&namespace, &values, &capabilities, &mut generator, &limits)
            .map_err(|error| Problem::stall(error.reason(), error))?;
        Ok(cluster::resolve(manifests, &discovery, &namespace))
    })
    .await?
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
    let changes = cluster::prune(&operator.management, &discovery, &doomed)
        .await
        .doing("removing the class")?;
    record.objects.record(&changes);
    outcome::check(&changes, &[])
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
