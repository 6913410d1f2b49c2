//! Making a class's live objects those of its chart.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::inventory::ClassInventory;
use super::removal::remove;
use super::sharing::other_releases;
use crate::api::{FullClusterStackRelease, Values};
use crate::class::Chart;
use crate::cluster::{
    self, Change, ChangeSet, Comparison, Desired, Discovery, Drift, Entry, FieldPath, LiveObjects,
    ObjectId, OnDrift, OnImmutable, Outcome, Resolved, Target, Unresolved, sorted_lines,
};
use crate::controller::class_policy::ClassPolicy;
use crate::controller::runtime::{Report, Reported};
use crate::digest::digest;
use crate::engine::Generator;
use crate::event::Event;
use crate::key::Key;
use crate::limits::Limits;
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::Release;
use crate::render_pool::RenderRoom;
use crate::text::enumerate;

/// Within this time of a repair, another change of the field is the next round of a fight.
const FIGHT_MEMORY: SignedDuration = SignedDuration::from_hours(1);

/// What a class is rendered from, and where it goes.
pub struct Class<'a> {
    pub management: &'a Management,
    pub policy: &'a ClassPolicy,
    pub limits: Limits,
    pub room: RenderRoom,
    pub release: &'a Arc<Release>,
    /// The digest of the release's content and namespace.
    pub inputs: Option<String>,
    pub values: &'a Values,
    pub discovery: &'a Arc<Discovery>,
    /// Whether it has been applied whole from these inputs and values.
    pub is_same: bool,
    /// The applied objects that no longer exist.
    pub lost: Vec<ObjectId>,
}

struct Rendered {
    targets: Vec<Target>,
    /// Whether what the chart generates keeps its live value, since nothing else has changed.
    keeps_generated: bool,
    /// Whether objects with random names are left out, so that those that exist stay.
    keeps_names: bool,
}

/// The objects of a class that are not as they are rendered.
#[derive(Default)]
struct Due {
    written: Vec<Target>,
    pruned: Vec<Entry>,
    withheld: Vec<ObjectId>,
}

impl Class<'_> {
    /// Returns the objects that render differently although no input has changed, as when a
    /// provider serves a new API. Writing those would replace the machines of running Clusters.
    pub async fn sync(
        &self,
        release: &mut FullClusterStackRelease,
        record: &mut ClassInventory,
        report: &mut Report<FullClusterStackRelease>,
    ) -> Result<Vec<ObjectId>, Problem> {
        let mut check = |outcomes: &[Outcome], unresolved: &[Unresolved]| {
            cluster::check(outcomes, unresolved).inspect_err(|_| {
                report.status.resources = sorted_lines(cluster::status_lines(outcomes, unresolved));
                report.status.resources.retain(|line| line.error.is_some());
            })
        };
        let (management, policy) = (self.management, self.policy);
        let namespace = release.namespace_name().to_owned();
        let generator = || Generator::fresh(Timestamp::now());
        let (resolved, has_generated) = self.render(&namespace, generator).await?;
        let forbidden =
            (resolved.objects.iter()).filter_map(|it| policy.check(&it.id, &namespace).err());
        Problem::combine(forbidden.collect())?;
        check(&[], &resolved.unresolved)?;

        let mut listed = record.clone();
        (listed.objects).announce(resolved.objects.iter().map(Entry::of));
        listed.check_size(release, self.values)?;

        let due = self
            .select_due(release, resolved.objects, has_generated, record)
            .await?;
        let tried = cluster::dry_run(management, &due.written).await;
        let mut tried = tried.context("trying the class")?;
        // Providers make their templates immutable. While no Cluster uses them, they can be replaced.
        let is_immutable = |it: &Outcome| it.result.as_ref().is_err_and(|it| it.is_immutable);
        let mut on_immutable = OnImmutable::Refuse;
        if tried.iter().any(is_immutable)
            && !management.is_in_use(&Key::of(&release.metadata)).await?
        {
            tried.retain(|outcome| !is_immutable(outcome));
            on_immutable = OnImmutable::Recreate;
        }
        for refusal in tried.iter_mut().filter_map(|it| it.result.as_mut().err()) {
            if refusal.is_immutable {
                refusal.message +=
                    ", and Clusters use the class; publish the change as a new version";
            }
        }
        check(&tried, &[])?;

        (record.objects).announce_changed(due.written.iter().map(|it| &it.object));
        record.store(management, release).await?;
        let discovery = &mut (**self.discovery).clone();
        let outcomes = cluster::apply(management, discovery, &due.written, on_immutable).await;
        let outcomes = outcomes.context("applying the class")?;
        for outcome in &outcomes {
            outcome.record_in(&mut record.objects);
        }
        let checked = check(&outcomes, &[]);
        report.events.extend(cluster::losses(&outcomes));
        report.events.extend(dropped_fields(&outcomes));
        checked?;

        // The class is applied, however long the pruning takes. Without its receipt, an entry is tried again.
        record.inputs.clone_from(&self.inputs);
        (record.values, record.is_inherited) = (self.values.clone(), false);
        let unapplied = |entry: &Entry| Entry::new(entry.id.clone(), &entry.version);
        record.objects.announce(due.pruned.iter().map(unapplied));
        let removed = remove(management, policy, release, record, due.pruned).await;
        record.store(management, release).await?;
        removed.map(|()| due.withheld)
    }

    async fn select_due(
        &self,
        release: &FullClusterStackRelease,
        objects: Vec<Desired>,
        has_generated: bool,
        record: &mut ClassInventory,
    ) -> Result<Due, Problem> {
        let (management, mut live) = (self.management, LiveObjects::default());
        (live.read(management, &objects).await).context("reading the class")?;
        if record.is_inherited {
            let taken = cluster::take_over(management, &objects, &mut live).await;
            taken.context("taking the class over")?;
        }
        let Rendered {
            mut targets,
            keeps_generated,
            keeps_names,
        } = self
            .targets(release, objects, has_generated, record)
            .await?;
        let observed = live.compare(management, &mut targets).await;
        let observed = observed.context("comparing the class")?;
        let rendered = targets.iter().map(|target| &target.object);
        let is_applied = |id: &ObjectId| record.objects.get(id).is_some_and(Entry::is_applied);
        let is_wanted = |id: &ObjectId| keeps_names && (record.is_inherited || is_applied(id));
        let changes = ChangeSet::new(
            rendered,
            &record.objects,
            &observed,
            OnDrift::Repair,
            is_wanted,
        );

        let mut due = Due::default();
        if self.is_same && keeps_generated {
            let updated = (observed.keys()).filter(|id| changes.get(id) == Some(&Change::Update));
            let changed = updated.chain(changes.pruned()).filter(|id| is_applied(id));
            due.withheld = changed.cloned().collect();
            if !due.withheld.is_empty()
                && !management.is_in_use(&Key::of(&release.metadata)).await?
            {
                due.withheld.clear();
            }
        }
        let pruned = changes.pruned().filter(|id| !due.withheld.contains(id));
        due.pruned = (pruned.filter_map(|id| record.objects.get(id)).cloned()).collect();
        for mut target in targets {
            let id = target.object.id.clone();
            match (changes.get(&id), &observed[&id]) {
                (_, Comparison::Equal { entry, .. }) => drop(record.objects.confirm(entry)),
                (_, Comparison::Terminating(finalizers)) => {
                    return Err(cluster::terminating(&id, finalizers));
                }
                (_, Comparison::Unreadable(why)) => {
                    let message = format!("the API server refused {id}: {why}");
                    return Err(Problem::retry(Reason::ObjectRejected, message));
                }
                (Some(Change::Repair(Drift::Changed(fields))), _) if self.is_same => {
                    if self.is_another_releases(release, &target, fields).await? {
                        continue;
                    }
                    target.count_repair(fields, FIGHT_MEMORY);
                    due.written.push(target);
                }
                (Some(change), _) if change.is_write() && !due.withheld.contains(&id) => {
                    due.written.push(target);
                }
                _ => {}
            }
        }
        Ok(due)
    }

    /// Whether the fields differ because another release renders the object otherwise. Repairs
    /// would take turns for ever, so the one that wrote last keeps it.
    async fn is_another_releases(
        &self,
        release: &FullClusterStackRelease,
        target: &Target,
        fields: &[FieldPath],
    ) -> Result<bool, Problem> {
        if target.has_other_manager(fields) {
            return Ok(false);
        }
        let others = other_releases(self.management, self.policy, release).await?;
        let mut entries = (others.iter()).filter_map(|it| it.objects.get(&target.object.id));
        Ok(entries.any(|entry| !entry.is_current(&target.object)))
    }

    /// If the chart has generated a value, a second render shows where that lands.
    async fn targets(
        &self,
        release: &FullClusterStackRelease,
        objects: Vec<Desired>,
        has_generated: bool,
        record: &ClassInventory,
    ) -> Result<Rendered, Problem> {
        let second = if has_generated {
            let later = || Generator::fresh(Timestamp::now()).much_later();
            Some(self.render(release.namespace_name(), later).await?.0)
        } else {
            None
        };
        let others = second.as_ref().map_or(&objects, |it| &it.objects);
        let generated = objects.iter().filter_map(|object| {
            let other = others.iter().find(|it| it.id == object.id)?;
            Some((
                object.id.clone(),
                cluster::differences(&object.body, &other.body),
            ))
        });
        let mut generated: BTreeMap<_, _> = generated.collect();
        let has_random_names = generated.len() < objects.len();
        // A lost object that has a random name, or may refer to one, comes back only with all of them.
        let can_return = |id| !has_random_names || generated.get(id).is_some_and(Vec::is_empty);
        let keeps = (self.is_same || record.is_inherited) && self.lost.iter().all(can_return);
        let target = |mut object: Desired| {
            let fields = generated.remove(&object.id).or((!keeps).then(Vec::new))?;
            if !fields.is_empty() {
                let mut stable = object.body.clone();
                fields.iter().rev().for_each(|it| it.set(&mut stable, None));
                object.digest = digest(&stable);
            }
            let mut target = Target::new(object, &record.objects);
            target.is_template = true;
            target.ignored = if keeps { fields } else { Vec::new() };
            Some(target)
        };
        Ok(Rendered {
            targets: objects.into_iter().filter_map(target).collect(),
            keeps_generated: keeps,
            keeps_names: keeps && has_random_names,
        })
    }

    /// Also tells whether the chart has read the clock or generated anything else.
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

/// An event for what the server has dropped, if anything.
fn dropped_fields(outcomes: &[Outcome]) -> Option<Event> {
    let entries = outcomes.iter().filter_map(|it| Some(&it.applied()?.entry));
    let warnings =
        entries.flat_map(|entry| (entry.warnings.iter()).map(|it| format!("{}: {it}", entry.id)));
    let warnings = enumerate(warnings, "; ");
    (!warnings.is_empty()).then(|| Event::warning(Reason::FieldsDropped, warnings))
}
