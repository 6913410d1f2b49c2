//! Syncs a class's live objects with its rendered chart.

mod due;

use std::sync::Arc;

use jiff::Timestamp;

use self::due::{Due, Planner};
use super::inventory::ClassInventory;
use super::removal::remove;
use super::sharing::SharedObjects;
use crate::api::{ClusterStackRelease, Values};
use crate::class::Chart;
use crate::cluster::{
    self, Discovery, Entry, ObjectId, OnImmutable, Outcome, Resolved, Unresolved, sorted_lines,
    status_line,
};
use crate::controller::class_policy::ClassPolicy;
use crate::controller::runtime::{Locks, Queue, Report, Reported};
use crate::event::Event;
use crate::helm::Generator;
use crate::limits::Limits;
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::Release;
use crate::render_pool::RenderRoom;
use crate::text::enumerate;

/// What a class is rendered from, and where it goes.
pub struct Class<'a> {
    pub management: &'a Management,
    pub policy: &'a ClassPolicy,
    pub limits: Limits,
    pub locks: &'a Locks<ObjectId>,
    /// The queue of the releases, for those that share an object with this one.
    pub queue: &'a Queue,
    pub room: RenderRoom,
    pub release: &'a Arc<Release>,
    /// The digest of the release's content and namespace.
    pub inputs: Option<String>,
    pub values: &'a Values,
    pub discovery: &'a Arc<Discovery>,
    /// Whether the class has been fully applied from these inputs and values.
    pub is_same: bool,
    /// The applied objects that no longer exist.
    pub lost: Vec<ObjectId>,
}

impl Class<'_> {
    /// Syncs the class. Returns the objects that render differently although no input has changed,
    /// as when a provider serves a new API. Writing those would replace the machines of running
    /// Clusters.
    pub async fn sync(
        &self,
        release: &mut ClusterStackRelease,
        record: &mut ClassInventory,
        report: &mut Report<ClusterStackRelease>,
    ) -> Result<Vec<ObjectId>, Problem> {
        let (management, policy) = (self.management, self.policy);
        let namespace = release.namespace_name().to_owned();
        let generator = || Generator::fresh(Timestamp::now());
        let (resolved, has_generated) = self.render(&namespace, generator).await?;
        let forbidden =
            (resolved.objects.iter()).filter_map(|it| policy.check(&it.id, &namespace).err());
        Problem::combine(forbidden.collect())?;
        check(report, &[], &resolved.unresolved)?;

        let mut listed = record.clone();
        (listed.objects).announce(resolved.objects.iter().map(Entry::of));
        listed.check_size(release, self.values)?;

        // If the chart has generated a value, a second render shows where that lands.
        let second = if has_generated {
            let later = || Generator::fresh(Timestamp::now()).much_later();
            Some(self.render(&namespace, later).await?.0)
        } else {
            None
        };
        // Two releases that start together must not both claim the same object.
        let ids = resolved.objects.iter().map(|it| it.id.clone());
        let _locked = self.locks.lock(ids.clone().collect()).await;
        let mut shared = SharedObjects::read(management, policy, release, &ids.collect()).await?;
        let mut compared = record.clone();
        let planner = Planner {
            management,
            is_same: self.is_same,
            lost: &self.lost,
        };
        let mut due = planner
            .select_due(resolved.objects, second, &mut compared, &mut shared)
            .await?;

        let conflicts = std::mem::take(&mut due.conflicts);
        // A class in use still gets its other objects repaired.
        let is_in_use = !conflicts.is_empty() && shared.is_own_class_in_use().await?;
        let goes_on = conflicts.is_empty() || (self.is_same && is_in_use);
        if goes_on {
            *record = compared;
        }
        if !conflicts.is_empty() {
            // An unused class gives up all disputed objects, or two classes could each keep some of
            // them.
            let lost = conflicts.iter().map(|(entry, _)| entry);
            let lost = lost.chain(due.disputed.iter().filter(|_| !is_in_use));
            (self.give_up(release, record, &shared, lost.cloned().collect())).await?;
        }
        let withheld = std::mem::take(&mut due.withheld);
        if goes_on {
            (self.write(release, record, report, due, &mut shared)).await?;
        }
        report_conflicts(report, conflicts).map(|()| withheld)
    }

    /// Records that these objects are not as this release renders them, which leaves them to the others.
    async fn give_up(
        &self,
        release: &mut ClusterStackRelease,
        record: &mut ClassInventory,
        shared: &SharedObjects<'_>,
        lost: Vec<Entry>,
    ) -> Result<(), Problem> {
        let before = record.objects.clone();
        let listed = lost.iter().filter(|it| before.contains(&it.id));
        record.objects.announce(listed.cloned());
        if record.objects != before {
            record.store(self.management, release).await?;
        }
        // The other releases may now have to repair the objects. A release that cannot also gives
        // them up, and is not triggered again.
        let sharers = lost.iter().flat_map(|it| shared.sharers(&it.id));
        for (other, _) in sharers.filter(|(_, entry)| entry.is_applied()) {
            self.queue.trigger(other.clone());
        }
        Ok(())
    }

    async fn write(
        &self,
        release: &mut ClusterStackRelease,
        record: &mut ClassInventory,
        report: &mut Report<ClusterStackRelease>,
        due: Due,
        shared: &mut SharedObjects<'_>,
    ) -> Result<(), Problem> {
        let management = self.management;
        let tried = cluster::dry_run(management, &due.written).await;
        let (mut on_immutable, mut kept) = (OnImmutable::Refuse, Vec::new());
        for mut outcome in tried.context("trying the class")? {
            // Providers make their templates immutable. While no Cluster uses them, they can be replaced.
            if let Err(refusal) = &mut outcome.result
                && refusal.is_immutable
            {
                if !shared.is_object_in_use(&outcome.id).await? {
                    on_immutable = OnImmutable::Recreate;
                    continue;
                }
                refusal.message +=
                    ", and Clusters use the class; publish the change as a new version";
            }
            kept.push(outcome);
        }
        check(report, &kept, &[])?;

        (record.objects).announce_changed(due.written.iter().map(|it| &it.object));
        record.store(management, release).await?;
        let discovery = &mut (**self.discovery).clone();
        let outcomes = cluster::apply(management, discovery, &due.written, on_immutable).await;
        let outcomes = outcomes.context("applying the class")?;
        for outcome in &outcomes {
            outcome.record_in(&mut record.objects);
        }
        let checked = check(report, &outcomes, &[]);
        report.events.extend(cluster::losses(&outcomes));
        report.events.extend(dropped_fields(&outcomes));
        // Releases that share these objects may no longer be ready. The lock blocks them until this
        // release's inventory is stored.
        let applied = outcomes.iter().filter(|it| it.applied().is_some());
        for (other, entry) in applied.flat_map(|it| shared.sharers(&it.id)) {
            if entry.is_applied() {
                self.queue.trigger(other.clone());
            }
        }
        checked?;

        // The class is applied, however long the pruning takes. Without its receipt, an entry is tried again.
        record.inputs.clone_from(&self.inputs);
        (record.values, record.is_inherited) = (self.values.clone(), false);
        let unapplied = |entry: &Entry| Entry::new(entry.id.clone(), &entry.version);
        record.objects.announce(due.pruned.iter().map(unapplied));
        let removed = remove(management, self.policy, release, record, due.pruned).await;
        record.store(management, release).await?;
        removed
    }

    /// Renders the class. Also returns whether the chart read the clock or generated a value.
    async fn render(
        &self,
        namespace: &str,
        generator: fn() -> Generator,
    ) -> Result<(Resolved, bool), Problem> {
        let (release, discovery) = (self.release.clone(), self.discovery.clone());
        let (namespace, values) = (namespace.to_owned(), self.values.clone());
        self.room
            .render(&self.limits, move |limits| {
                let mut generator = generator();
                let chart = Chart {
                    release: &release,
                    values: &values,
                    limits,
                };
                let resolved = chart.render(&discovery, &namespace, &mut generator)?;
                Ok((resolved, !generator.calls().is_empty()))
            })
            .await?
    }
}

/// Fails if an object could not be applied, and then lists those in the status.
fn check(
    report: &mut Report<ClusterStackRelease>,
    outcomes: &[Outcome],
    unresolved: &[Unresolved],
) -> Result<(), Problem> {
    cluster::check(outcomes, unresolved).inspect_err(|_| {
        report.status.resources = sorted_lines(cluster::status_lines(outcomes, unresolved));
        report.status.resources.retain(|line| line.error.is_some());
    })
}

/// Like `check`, for the objects that stay as another release renders them.
fn report_conflicts(
    report: &mut Report<ClusterStackRelease>,
    conflicts: Vec<(Entry, Problem)>,
) -> Result<(), Problem> {
    let lines =
        (conflicts.iter()).map(|(it, why)| status_line(&it.id, &it.version, Some(&why.message)));
    let lines = sorted_lines(lines);
    let problems = conflicts.into_iter().map(|(_, why)| why);
    Problem::combine(problems.collect()).inspect_err(|_| report.status.resources = lines)
}

/// An event about the fields that the API server has dropped, if any.
fn dropped_fields(outcomes: &[Outcome]) -> Option<Event> {
    let entries = outcomes.iter().filter_map(|it| Some(&it.applied()?.entry));
    let warnings =
        entries.flat_map(|entry| (entry.warnings.iter()).map(|it| format!("{}: {it}", entry.id)));
    let warnings = enumerate(warnings, "; ");
    (!warnings.is_empty()).then(|| Event::warning(Reason::FieldsDropped, warnings))
}
