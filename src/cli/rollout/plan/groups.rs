//! The plan by groups of equal changes, in words and as JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::markup::{Markup, Section};
use crate::addon::{ObjectChange, Verb};
use crate::rollout::preview::{self, Change, Coverage, Group, MachineChange, Outcome};
use crate::rollout::{Forecast, Progress};
use crate::text::enumerate;

/// How many groups the summary has a phrase for.
const MAX_SUMMED_UP: usize = 5;
const MAX_NOTES: usize = 10;

pub struct Preview<'a> {
    progress: &'a Progress,
    /// Why no cluster moves for now.
    halt: Option<String>,
    forecasts: &'a [Forecast],
    groups: &'a [Group],
    coverage: Vec<Option<Coverage>>,
    /// The index of the largest group that changes something. The others are told beside it.
    base: Option<usize>,
}

impl<'a> Preview<'a> {
    pub fn new(
        progress: &'a Progress,
        halt: Option<String>,
        forecasts: &'a [Forecast],
        groups: &'a [Group],
    ) -> Self {
        Self {
            progress,
            halt,
            forecasts,
            groups,
            coverage: preview::coverage(groups, forecasts),
            base: groups.iter().position(|it| it.change.does_something()),
        }
    }

    pub fn write(&self, markup: Markup) -> String {
        let target = [&self.progress.release, &self.progress.target].map(|it| markup.quote(it));
        let head = [
            Some(format!("target: {} at revision {}", target[0], target[1])),
            Some(self.summary(markup)),
            self.uncovered(),
            self.staying(markup),
            self.halt.as_ref().map(|it| markup.quote(it)),
        ];
        let head: Vec<_> = head.into_iter().flatten().collect();
        let sections: Vec<_> = (0..self.groups.len())
            .map(|it| self.section(it, markup))
            .collect();
        markup.document(&head, &sections)
    }

    pub fn to_json(&self) -> Json {
        let cluster = |it: &Forecast| {
            json!({
                "namespace": it.cluster.namespace,
                "name": it.cluster.name,
                "wave": it.wave,
                "from": it.from,
                "steps": it.steps,
                "when": it.when,
            })
        };
        let group = |(index, group): (usize, &Group)| {
            let mut fields = json!(group.change);
            fields["number"] = (index + 1).into();
            fields["coverage"] = json!(self.coverage[index]);
            fields["clusters"] = self.members(group).map(cluster).collect();
            fields["notes"] = (group.notes.iter())
                .map(|(note, count)| json!({"note": note, "clusters": count}))
                .collect();
            fields
        };
        json!({
            "target": {"release": self.progress.release, "revision": self.progress.target},
            "summary": self.summary(Markup::Text),
            "halt": self.halt,
            "groups": self.groups.iter().enumerate().map(group).collect::<Json>(),
            "staying": self.others().map(cluster).collect::<Json>(),
        })
    }

    fn members(&self, group: &Group) -> impl Iterator<Item = &Forecast> {
        group.members.iter().map(|it| &self.forecasts[*it])
    }

    /// The clusters that are in no group.
    fn others(&self) -> impl Iterator<Item = &Forecast> {
        let grouped: BTreeSet<_> = self.groups.iter().flat_map(|it| &it.members).collect();
        (self.forecasts.iter().enumerate())
            .filter_map(move |(index, it)| (!grouped.contains(&index)).then_some(it))
    }

    /// Such as "940 restart cilium, 60 also replace their workers, 3 are refused".
    fn summary(&self, markup: Markup) -> String {
        let of = |outcome| {
            (self.groups.iter().enumerate()).filter(move |(_, it)| it.change.outcome == outcome)
        };
        let mut phrases: Vec<_> = (of(Outcome::Changes).take(MAX_SUMMED_UP))
            .map(|(index, it)| format!("{} {}", it.members.len(), self.doing(index, markup)))
            .collect();
        let count = |outcome, skipped| {
            of(outcome)
                .skip(skipped)
                .map(|(_, it)| it.members.len())
                .sum::<usize>()
        };
        for (count, verbs) in [
            (
                count(Outcome::Changes, MAX_SUMMED_UP),
                ["has another change", "have other changes"],
            ),
            (count(Outcome::Refused, 0), verbs(Outcome::Refused)),
            (count(Outcome::Unrendered, 0), verbs(Outcome::Unrendered)),
            (count(Outcome::Skipped, 0), verbs(Outcome::Skipped)),
            (count(Outcome::Unknown, 0), verbs(Outcome::Unknown)),
        ] {
            phrases.extend((count > 0).then(|| format!("{count} {}", agree(count, verbs))));
        }
        if phrases.is_empty() {
            return "no cluster would move".into();
        }
        format!("clusters: {}", phrases.join(", "))
    }

    /// What the group's clusters do, beyond what those of the base do.
    fn doing(&self, index: usize, markup: Markup) -> String {
        let (
            Group {
                change, members, ..
            },
            base,
        ) = (&self.groups[index], self.base_for(index));
        let (count, own) = (members.len(), effects(change, members.len(), markup));
        let shared = base
            .map(|it| effects(&it.change, count, markup))
            .unwrap_or_default();
        let beyond: Vec<_> = own
            .iter()
            .filter(|it| !shared.contains(it))
            .cloned()
            .collect();
        if change.outcome != Outcome::Changes || own.is_empty() {
            agree(count, verbs(change.outcome)).into()
        } else if base.is_none() || shared.iter().any(|it| !own.contains(it)) {
            own.join(" and ")
        } else if beyond.is_empty() {
            format!("{} so with other details", agree(count, ["does", "do"]))
        } else {
            format!("also {}", beyond.join(" and "))
        }
    }

    fn base_for(&self, index: usize) -> Option<&Group> {
        let base = self
            .base
            .filter(|it| *it != index && self.groups[index].change.does_something());
        base.map(|it| &self.groups[it])
    }

    fn uncovered(&self) -> Option<String> {
        let numbers = (1..)
            .zip(&self.coverage)
            .filter(|(_, it)| **it == Some(Coverage::Uncovered));
        let numbers = enumerate(numbers.map(|(number, _)| number), ", ");
        (!numbers.is_empty()).then(|| format!("no earlier wave covers group {numbers}"))
    }

    fn staying(&self, markup: Markup) -> Option<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        for it in self.others() {
            let why = match &it.problem {
                Some(problem) => markup.quote(&problem.reason),
                None if it.has_moved => "at the target or on their way".into(),
                None => "with a later release".into(),
            };
            *counts.entry(why).or_default() += 1;
        }
        let counts = enumerate(
            counts.iter().map(|(why, count)| format!("{count} {why}")),
            ", ",
        );
        (!counts.is_empty()).then(|| format!("not previewed: {counts}"))
    }

    fn section(&self, index: usize, markup: Markup) -> Section {
        let group = &self.groups[index];
        let (change, count) = (&group.change, group.members.len());
        let effects =
            Some(effects(change, count, markup).join(" and ")).filter(|it| !it.is_empty());
        let doing = effects.unwrap_or_else(|| agree(count, verbs(change.outcome)).into());
        let mut waves: Vec<(&String, usize)> = Vec::new();
        for Forecast { wave, .. } in self.members(group) {
            match waves.last_mut() {
                Some((last, count)) if *last == wave => *count += 1,
                _ => waves.push((wave, 1)),
            }
        }
        let restarted = change.objects.iter().filter(|it| it.restarts);
        let hooks =
            (change.objects.iter()).filter(|it| it.action == Verb::Hook && it.id.can_finish());
        let further = self.members(group).filter(|it| it.steps.len() > 1).count();
        let lists = [
            ("clusters", self.names(group, markup)),
            (
                "waves",
                enumerate(
                    waves
                        .iter()
                        .map(|(wave, count)| format!("{count} in {}", markup.quote(wave))),
                    ", ",
                ),
            ),
            (
                "cause",
                enumerate(
                    [&change.cause]
                        .iter()
                        .filter(|it| !it.is_empty())
                        .map(|it| markup.quote(it)),
                    "",
                ),
            ),
            (
                "Kubernetes",
                enumerate(change.kubernetes.iter().map(|it| markup.quote(it)), ""),
            ),
            (
                "restarts",
                enumerate(restarted.map(|it| markup.quote(&it.id)), ", "),
            ),
            (
                "hooks",
                enumerate(hooks.map(|it| markup.quote(&it.id)), ", "),
            ),
        ];
        let mut facts: Vec<_> = (lists.iter().filter(|(_, list)| !list.is_empty()))
            .map(|(label, list)| format!("{label}: {list}"))
            .collect();
        facts.extend(match self.coverage[index] {
            Some(Coverage::Uncovered) => Some("NOT COVERED: no cluster of an earlier wave has this change, so the canary proves nothing for it".into()),
            Some(Coverage::Unknown) => Some("perhaps not covered: earlier waves have clusters whose changes are not all known".into()),
            Some(Coverage::Canary) | None => None,
        });
        if further > 0 {
            facts.push(format!(
                "for {further}, this is only the first of several updates"
            ));
        }
        for (note, clusters) in group.notes.iter().take(MAX_NOTES) {
            let share = if *clusters == count {
                String::new()
            } else {
                format!(" for {clusters}")
            };
            facts.push(format!("note{share}: {}", markup.quote(note)));
        }
        if group.notes.len() > MAX_NOTES {
            facts.push(format!("and {} more notes", group.notes.len() - MAX_NOTES));
        }
        Section {
            title: format!(
                "Group {}: {count} {} {doing}",
                index + 1,
                agree(count, ["cluster", "clusters"])
            ),
            facts,
            diff: self.diff(index),
        }
    }

    /// On a terminal, each cluster that someone has to look into is named.
    fn names(&self, group: &Group, markup: Markup) -> String {
        let names = self.members(group).map(|it| markup.quote(&it.cluster));
        if markup == Markup::Text && group.change.outcome != Outcome::Changes {
            names.collect::<Vec<_>>().join(", ")
        } else {
            enumerate(names, ", ")
        }
    }

    fn diff(&self, index: usize) -> Vec<String> {
        let group = &self.groups[index];
        let Some((number, base)) = self.base.map(|it| it + 1).zip(self.base_for(index)) else {
            return group
                .change
                .objects
                .iter()
                .flat_map(|it| lines(it, false))
                .collect();
        };
        let (more, less) = (group.beyond(base), base.beyond(group));
        if more.is_empty() && less.is_empty() {
            return vec![format!("  the objects change as in group {number}")];
        }
        let lacking = less.iter().filter_map(|(it, is_shared)| {
            let paths: BTreeSet<_> = it.fields.iter().map(|it| &it.path).collect();
            let mut own = more
                .iter()
                .filter(|(own, _)| own.id.kind == it.id.kind)
                .flat_map(|(it, _)| &it.fields);
            match is_shared {
                // Its own value for the field says enough.
                true if own.any(|it| paths.contains(&it.path)) => None,
                true => Some(format!(
                    "  not as there: {} of {}",
                    enumerate(paths, ", "),
                    it.id
                )),
                false => Some(format!("  not as there: {}", it.id)),
            }
        });
        let own = more
            .iter()
            .flat_map(|(it, is_shared)| lines(it, *is_shared));
        [format!("  as in group {number}, but:")]
            .into_iter()
            .chain(own)
            .chain(lacking)
            .collect()
    }
}

/// The content of a hook or a new object is shown only where it `differs` from another group's.
fn lines(object: &ObjectChange, differs: bool) -> impl Iterator<Item = String> {
    let verb = match object.action {
        Verb::Add => "add",
        Verb::Change => "change",
        Verb::Recreate => "delete and create",
        Verb::Prune => "prune",
        Verb::Hook => "hook",
    };
    let fields = object
        .fields
        .iter()
        .filter(move |_| differs || matches!(object.action, Verb::Change | Verb::Recreate));
    let fields = fields.map(|it| {
        format!(
            "{}   {}: {}",
            if it.is_added { '+' } else { '-' },
            it.path,
            it.value
        )
    });
    [format!("# {verb} {}", object.id)]
        .into_iter()
        .chain(fields)
}

/// What so many clusters with this change do, as verb phrases.
fn effects(change: &Change, count: usize, markup: Markup) -> Vec<String> {
    let restarted = change.objects.iter().filter(|it| it.restarts);
    let restarted = enumerate(restarted.map(|it| markup.quote(&it.id.name)), ", ");
    let hooks = change
        .objects
        .iter()
        .filter(|it| it.action == Verb::Hook)
        .count();
    let (objects, mut effects) = (change.objects.len() - hooks, Vec::new());
    if !restarted.is_empty() {
        effects.push(format!(
            "{} {restarted}",
            agree(count, ["restarts", "restart"])
        ));
    } else if objects > 0 {
        effects.push(format!(
            "{} {objects} {}",
            agree(count, ["changes", "change"]),
            agree(objects, ["object", "objects"])
        ));
    }
    if hooks > 0 {
        effects.push(agree(count, ["runs hooks", "run hooks"]).into());
    }
    for (verbs, kinds) in [
        (
            ["replaces its", "replace their"],
            [
                MachineChange::ReplacesControlPlane,
                MachineChange::ReplacesWorkers,
            ],
        ),
        (
            ["may replace its", "may replace their"],
            [
                MachineChange::MayReplaceControlPlane,
                MachineChange::MayReplaceWorkers,
            ],
        ),
    ] {
        let machines = match kinds.map(|it| change.machines.contains(&it)) {
            [true, true] => "machines",
            [true, false] => "control plane",
            [false, true] => "workers",
            [false, false] => continue,
        };
        effects.push(format!("{} {machines}", agree(count, verbs)));
    }
    effects
}

/// What to say of clusters whose change has no effects.
fn verbs(outcome: Outcome) -> [&'static str; 2] {
    match outcome {
        Outcome::Changes => ["changes nothing", "change nothing"],
        Outcome::Refused => ["is refused", "are refused"],
        Outcome::Unrendered => ["does not render", "do not render"],
        Outcome::Skipped => ["is skipped for now", "are skipped for now"],
        Outcome::Unknown => ["is unknown", "are unknown"],
    }
}

fn agree(count: usize, [one, many]: [&str; 2]) -> &str {
    if count == 1 { one } else { many }
}
