//! Putting a release's class into the management cluster, and taking it out again.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::record::Record;
use crate::api::{ClusterStackRelease, ClusterStackReleaseStatus};
use crate::chart::Capabilities;
use crate::cluster::{self, Change, Discovery, Entry, Path, Resolved};
use crate::controller::operator::off_thread;
use crate::controller::problem::{Context, Problem};
use crate::controller::queue::Key;
use crate::controller::report::{Reported, resource, resources};
use crate::controller::{Operator, outcome};
use crate::release::Release;
use crate::source::Fetched;
use crate::template::generated::Generator;

/// Applies all of the class chart's objects, or none if the server would refuse one.
pub async fn apply(
    operator: &Operator,
    release: &mut ClusterStackRelease,
    fetched: &Fetched,
    status: &mut ClusterStackReleaseStatus,
) -> Result<(), Problem> {
    let management = &operator.management;
    let discovery = operator.discovery(Duration::ZERO).await?;
    let mut record = Record::of(release)?;
    let inputs = Some(cluster::digest(&(&fetched.pins, release.home())));

    // From the same inputs only what has drifted is applied again, so a chart that renders
    // something random does not change a template that machines were made from.
    let drifted = if record.inputs == inputs {
        Some(
            cluster::drifted(management, &discovery, &record.objects)
                .await
                .doing("reading the class")?,
        )
    } else {
        None
    };
    if drifted.as_ref().is_none_or(|drifted| !drifted.is_empty()) {
        let Resolved {
            mut objects,
            unresolved,
        } = render(operator, release, &fetched.release, &discovery).await?;
        let policy = &operator.settings.class_policy;
        Problem::combine(
            objects
                .iter()
                .filter_map(|object| policy.check(&object.id, release.home()).err())
                .collect(),
        )?;
        let mut check = |changes: &[Change], unresolved| {
            outcome::check(changes, unresolved).inspect_err(|_| {
                status.resources = resources(outcome::lines(changes, unresolved));
                status.resources.retain(|line| line.error.is_some());
            })
        };
        check(&[], &unresolved)?;

        let dropped = record.objects.without(&objects);
        if let Some(drifted) = drifted {
            objects.retain(|object| {
                drifted.contains(&object.id) || !record.objects.contains(&object.id)
            });
        }
        check(
            &cluster::dry_run(management, &objects, &record.objects)
                .await
                .doing("trying the class")?,
            &[],
        )?;

        record.objects.announce(&objects);
        record.store(operator, release).await?;
        let changes = cluster::apply(
            management,
            &mut (*discovery).clone(),
            &objects,
            &record.objects,
        )
        .await;
        let changes = changes.doing("applying the class")?;
        record.objects.record(&changes);
        check(&changes, &[])?;

        remove(operator, release, &mut record, dropped).await?;
        record.inputs = inputs;
        record.store(operator, release).await?;
    }
    status.resources = resources(
        record
            .objects
            .entries()
            .map(|entry| resource(&entry.id, &entry.version, None)),
    );
    Ok(())
}

async fn render(
    operator: &Operator,
    object: &ClusterStackRelease,
    release: &Arc<Release>,
    discovery: &Arc<Discovery>,
) -> Result<Resolved, Problem> {
    let (release, discovery) = (release.clone(), discovery.clone());
    let (namespace, limits) = (object.home().to_owned(), operator.settings.limits);
    off_thread(move || {
        let capabilities = Capabilities::new(
            &release.metadata().versions.kubernetes,
            discovery.api_versions(),
        )
        .map_err(|error| Problem::stall("InvalidRelease", error))?;
        let mut generator = Generator::fresh(Timestamp::now());
        let manifests = release
            .render_class(
                &namespace,
                &json!({}),
                &capabilities,
                &mut generator,
                &limits,
            )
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
    let if_staying = |other: Json| {
        let other: ClusterStackRelease = serde_json::from_value(other).ok()?;
        let key = Key::of(&other.metadata);
        // Two releases that go together must not each leave a shared object to the other.
        let is_going = other.metadata.deletion_timestamp.is_some()
            && operator
                .clusters
                .keys(|_, cluster| cluster.release.as_ref() == Some(&key))
                .is_empty();
        let mut record = Record::of(&other)
            .ok()
            .filter(|_| other.uid() != release.uid() && !is_going)?;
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
        Some(record)
    };
    let path = Path::all::<ClusterStackRelease>(operator.settings.namespace.as_deref());
    operator
        .management
        .list(&path, if_staying)
        .await
        .doing("listing ClusterStackReleases")
}
