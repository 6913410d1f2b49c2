//! Which of a chart's objects are Helm hooks, and what their annotations ask for.

use std::collections::BTreeSet;

use crate::addon::state::HookPhase;
use crate::cluster::{self, Desired, Discovery, Resolved};
use crate::digest::digest;
use crate::helm::Manifest;

/// The events of [`Hooks`], in the order of its fields.
const EVENTS: [&str; 9] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
    "test",
    "pre-delete",
    "post-delete",
];

/// The hooks of a chart, in the order in which they run.
pub struct Hooks {
    /// Before and after an install, an upgrade and a revert.
    parts: [Resolved; 6],
    /// What `helm test` runs. Only a rollout does so, and they are none of the chart's objects.
    pub tests: Resolved,
    /// What runs before and after the chart is removed. They are none of its objects either.
    deletion: [Resolved; 2],
}

impl Hooks {
    pub fn of(&self, is_new: bool, phase: HookPhase) -> &Resolved {
        &self.parts[match (phase, is_new) {
            (HookPhase::PreDelete, _) => return &self.deletion[0],
            (HookPhase::PostDelete, _) => return &self.deletion[1],
            (HookPhase::Pre, true) => 0,
            (HookPhase::Post, true) => 1,
            (HookPhase::Pre, false) => 2,
            (HookPhase::Post, false) => 3,
            (HookPhase::PreRollback, _) => 4,
            (HookPhase::PostRollback, _) => 5,
        }]
    }

    /// Those that run before and after an install, or an upgrade.
    pub fn around_apply(&self, is_new: bool) -> impl Iterator<Item = &Desired> {
        let phases = [HookPhase::Pre, HookPhase::Post].into_iter();
        phases.flat_map(move |phase| &self.of(is_new, phase).objects)
    }

    /// The delete hooks, each once.
    pub fn of_deletion(&self) -> Vec<&Desired> {
        distinct(self.deletion.iter())
    }

    /// The hooks of every event, each once.
    pub fn all(&self) -> Vec<&Desired> {
        distinct(self.parts.iter().chain([&self.tests]).chain(&self.deletion))
    }

    /// Names the hooks that have only a `generateName`. The name depends on the run and the upgrade
    /// count, and is stored, so changing it needs a migration.
    pub fn name_for(&mut self, run: (u64, u64)) {
        for hook in self.parts.iter_mut().flat_map(|part| &mut part.objects) {
            hook.rename(&run);
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Resolved> {
        self.parts.iter()
    }

    /// The tests and the delete hooks.
    pub fn others_mut(&mut self) -> impl Iterator<Item = &mut Desired> {
        let parts = [&mut self.tests].into_iter().chain(&mut self.deletion);
        parts.flat_map(|part| &mut part.objects)
    }

    pub fn parts_mut(&mut self) -> impl Iterator<Item = &mut Resolved> {
        self.parts.iter_mut()
    }
}

fn distinct<'a>(parts: impl Iterator<Item = &'a Resolved>) -> Vec<&'a Desired> {
    // Each event gives another name to a hook that has only a `generateName`.
    let mut seen = BTreeSet::new();
    let hooks = parts.flat_map(|part| &part.objects);
    hooks
        .filter(|it| seen.insert(digest(&it.unmarked())))
        .collect()
}

/// Resolves a chart's manifests into its plain objects and its hooks.
pub fn split(
    manifests: Vec<Manifest>,
    discovery: &Discovery,
    namespace: &str,
) -> (Resolved, Hooks) {
    let mut parts: [Vec<Manifest>; 10] = Default::default();
    for manifest in manifests {
        let Some(events) = manifest.object["metadata"]["annotations"]["helm.sh/hook"].as_str()
        else {
            parts[0].push(manifest);
            continue;
        };
        let events = &events.to_lowercase().replace("test-success", "test");
        for (part, event) in parts[1..].iter_mut().zip(EVENTS) {
            part.extend(lists(events, event).then(|| manifest.clone()));
        }
    }
    let [plain, mut hooks @ ..] = cluster::resolve_parts(parts, discovery, namespace);
    for part in &mut hooks {
        // Helm sorts by weight, then by name. Among hooks of the same name, a Job comes last, after
        // what it needs.
        (part.objects)
            .sort_by_cached_key(|hook| (weight(hook), hook.id.name.clone(), hook.id.can_finish()));
    }
    let [parts @ .., tests, pre_delete, post_delete] = hooks;
    let deletion = [pre_delete, post_delete];
    (
        plain,
        Hooks {
            parts,
            tests,
            deletion,
        },
    )
}

pub fn weight(hook: &Desired) -> i64 {
    let text = hook.annotation("helm.sh/hook-weight");
    text.and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// Whether the hook has this delete policy. Without any, it has `before-hook-creation`.
pub fn has_policy(hook: &Desired, policy: &str) -> bool {
    let policies = hook.annotation("helm.sh/hook-delete-policy");
    lists(policies.unwrap_or("before-hook-creation"), policy)
}

fn lists(list: &str, word: &str) -> bool {
    list.split(',')
        .any(|listed| listed.trim().eq_ignore_ascii_case(word))
}
