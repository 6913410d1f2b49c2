//! Which objects of a class are to be written or pruned.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use crate::cluster::{
    self, Change, ChangeSet, Comparison, Desired, Drift, Entry, Inventory, LiveObjects, ObjectId,
    OnDrift, Resolved, Target,
};
use crate::controller::release::inventory::ClassInventory;
use crate::controller::release::sharing::{SharedObjects, Verdict};
use crate::digest::digest;
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::reason::Reason;

/// If a field changes again within this time after a repair, another writer is fighting over it.
const FIGHT_MEMORY: SignedDuration = SignedDuration::from_hours(1);

/// Compares a render with the live objects.
pub struct Planner<'a> {
    pub management: &'a Management,
    /// Whether the class has been fully applied from the same inputs and values.
    pub is_same: bool,
    /// The applied objects that no longer exist.
    pub lost: &'a [ObjectId],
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
pub struct Due {
    pub written: Vec<Target>,
    pub pruned: Vec<Entry>,
    pub withheld: Vec<ObjectId>,
    /// The objects that stay as another release renders them, each with the reason.
    pub conflicts: Vec<(Entry, Problem)>,
    /// All objects that another release renders differently, whichever release wins.
    pub disputed: Vec<Entry>,
}

impl Planner<'_> {
    /// Objects that need no write are confirmed in `record`.
    pub async fn select_due(
        &self,
        objects: Vec<Desired>,
        second: Option<Resolved>,
        record: &mut ClassInventory,
        shared: &mut SharedObjects<'_>,
    ) -> Result<Due, Problem> {
        let (management, mut live) = (self.management, LiveObjects::default());
        (live.read(management, &objects).await).context("reading the class")?;
        if record.is_inherited {
            let takeover = cluster::Takeover::from_predecessor(&objects, &live);
            (takeover.send(management, &mut live).await).context("taking the class over")?;
        }
        let Rendered {
            mut targets,
            keeps_generated,
            keeps_names,
        } = self.targets(objects, second.as_ref(), record, shared);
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
            if !due.withheld.is_empty() && !shared.is_own_class_in_use().await? {
                due.withheld.clear();
            }
        }
        let pruned = changes.pruned().filter(|id| !due.withheld.contains(id));
        due.pruned = (pruned.filter_map(|id| record.objects.get(id)).cloned()).collect();
        for mut target in targets {
            let id = target.object.id.clone();
            if shared.rivals(&target.object).next().is_some() {
                due.disputed.push(Entry::of(&target.object));
            }
            let fields = match &observed[&id] {
                Comparison::Equal { entry, .. } => {
                    record.objects.confirm(entry);
                    continue;
                }
                Comparison::Terminating(finalizers) => {
                    return Err(cluster::terminating(&id, finalizers));
                }
                Comparison::Unreadable(why) => {
                    let message = format!("the API server refused {id}: {why}");
                    return Err(Problem::retry(Reason::ObjectRejected, message));
                }
                // Only addons check who owns an object.
                Comparison::Missing | Comparison::Foreign(_) => &[][..],
                Comparison::Differs(fields) => fields,
            };
            let change = changes.get(&id).filter(|it| it.is_write());
            if change.is_none() || due.withheld.contains(&id) {
                continue;
            }
            match shared.judge(&target, fields, !self.is_same).await? {
                Verdict::Write => {
                    if self.is_same && matches!(change, Some(Change::Repair(Drift::Changed(_)))) {
                        target.count_repair(fields, FIGHT_MEMORY);
                    }
                    due.written.push(target);
                }
                Verdict::KeepMetadata if target.entry.is_current(&target.object) => {}
                Verdict::KeepMetadata => {
                    // The dry run gives the entry of an object that is applied but for these fields.
                    target.ignored.extend_from_slice(fields);
                    let tried = cluster::try_write(management, &target).await;
                    (record.objects).insert(tried.context("trying the class")?.entry);
                }
                Verdict::Conflict(why) => due.conflicts.push((Entry::of(&target.object), why)),
            }
        }
        Ok(due)
    }

    /// `second` is another render, if the chart has generated a value.
    fn targets(
        &self,
        objects: Vec<Desired>,
        second: Option<&Resolved>,
        record: &ClassInventory,
        shared: &SharedObjects,
    ) -> Rendered {
        let others = second.map_or(&objects, |it| &it.objects);
        let generated = objects.iter().filter_map(|object| {
            let other = others.iter().find(|it| it.id == object.id)?;
            Some((
                object.id.clone(),
                cluster::differences(&object.body, &other.body),
            ))
        });
        let mut generated: BTreeMap<_, _> = generated.collect();
        let has_random_names = generated.len() < objects.len();
        // A missing object that has a random name, or may refer to one, is only recreated together
        // with all such objects.
        let can_return = |id| !has_random_names || generated.get(id).is_some_and(Vec::is_empty);
        let keeps = (self.is_same || record.is_inherited) && self.lost.iter().all(can_return);
        let target = |mut object: Desired| {
            let fields = generated.remove(&object.id).or((!keeps).then(Vec::new))?;
            if !fields.is_empty() {
                let mut stable = object.body.clone();
                fields.iter().rev().for_each(|it| it.set(&mut stable, None));
                // This digest is stored in the inventory. Changing it needs a migration.
                object.digest = digest(&stable);
            }
            let mut target = Target::new(object, &record.objects);
            target.is_template = true;
            // What was generated for another release stays too.
            if keeps || shared.sharers(&target.object.id).next().is_some() {
                target.ignored = fields;
            }
            if shared.rivals(&target.object).next().is_some() {
                // Without an earlier receipt, the server says what differs, and leaves out its defaults.
                let mut own = Inventory::from(vec![target.entry.clone()]);
                own.announce_changed([&target.object].into_iter());
                target.entry = own.get(&target.object.id)?.clone();
            }
            Some(target)
        };
        Rendered {
            targets: objects.into_iter().filter_map(target).collect(),
            keeps_generated: keeps,
            keeps_names: keeps && has_random_names,
        }
    }
}
