//! The plan of the stage `BeforeClusterDelete`. It has only that stage's steps, and prunes nothing.

use super::{Plan, resume, staged_tasks, survivors};
use crate::addon::state::{Operation, Progress, State};
use crate::digest::digest;
use crate::release::{Outline, Stage};
use crate::tailor::EffectiveSettings;

/// What the stored digest of this stage's tasks starts with.
const MARK: &str = "deletion-";

impl<'a> Plan<'a> {
    /// The plan for a cluster whose Cluster is being deleted. Its progress replaces that of the release.
    pub fn for_deletion(
        outline: &'a Outline,
        effective: &'a EffectiveSettings,
        state: &State,
    ) -> Self {
        let stage = Stage::BeforeClusterDelete;
        let steps: Vec<_> = outline.steps(stage).iter().map(|it| (stage, it)).collect();
        let tasks = staged_tasks(&steps);
        let labels: Vec<_> = tasks.iter().map(|(task, _)| task.label()).collect();
        let listed = format!("{MARK}{}", digest(&labels));
        let stored = resume(state, outline.name.class_name(), None);
        let progress = Progress {
            // Pods run, so a chart's hooks are waited for as in an upgrade.
            operation: Operation::Upgrade,
            is_adopted: false,
            done: if stored.tasks == listed {
                stored.done
            } else {
                0
            },
            tasks: listed,
            ..stored
        };
        let staged = tasks.len();
        Self {
            wanted: survivors(tasks.iter().map(|(task, _)| *task)),
            steps,
            tasks,
            staged,
            early: staged..staged,
            rollout_gate: staged,
            disabled: &effective.disabled,
            kept: Vec::new(),
            progress,
            cursor: 0,
            failed: Vec::new(),
            is_postponed: false,
            keeps_all: false,
        }
    }
}

impl State {
    /// Whether the stage `BeforeClusterDelete` has begun, which it does after the cleanup.
    pub fn has_begun_deletion_stage(&self) -> bool {
        (self.progress.as_ref()).is_some_and(|it| it.tasks.starts_with(MARK))
    }
}
