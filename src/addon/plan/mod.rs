//! What to do next for a cluster, in either release form. It does no I/O.
//!
//! A release becomes a list of tasks: the steps of its stages, an apply for each chart that those
//! leave out, and a prune. Such a "follower" comes before the wait for the machines, unless its
//! `kubeVersion` excludes them as they are. Each reconcile walks that list from the top. Waits and deletes are
//! done once, and the stored progress skips them afterwards. Applies are never skipped, which is
//! how new values arrive and drift is repaired.

pub mod deletion;
#[cfg(test)]
pub mod fixture;
pub mod keep;
#[cfg(test)]
mod tests;
pub mod upgrade;

use std::ops::Range;

use super::state::{Operation, Phase, Progress, State};
use crate::api::{StagePhase, StageStatus};
use crate::digest::digest;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{Action, Outline, Stage, Step, Wait, has_reached};
use crate::tailor::EffectiveSettings;
use crate::text::enumerate;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task<'a> {
    AwaitBefore(&'a str, &'a Wait),
    Apply(&'a str),
    /// Remove the chart's objects, but none that another wanted chart renders.
    Delete(&'a str),
    AwaitAfter(&'a str, &'a Wait),
    /// Wait until the control plane, and then the workers, have the Cluster's version.
    AwaitControlPlane,
    /// Remove what no wanted chart renders.
    Prune,
}

/// One reconcile's walk through the tasks.
pub struct Plan<'a> {
    steps: Vec<(Stage, &'a Step)>,
    /// The tasks, each with the index of its step in `steps`, if it has one.
    tasks: Vec<(Task<'a>, Option<usize>)>,
    /// Where the last stage ends.
    staged: usize,
    /// The followers that come before the wait for the machines. The stored progress does not count them.
    early: Range<usize>,
    /// Where a rollout waits for the machines at the latest.
    rollout_gate: usize,
    disabled: &'a [String],
    wanted: Vec<&'a str>,
    /// The charts that are not wanted, and stay because a later release has them again, or their removal is held.
    kept: Vec<String>,
    progress: Progress,
    cursor: usize,
    failed: Vec<usize>,
    is_postponed: bool,
    /// Whether unwanted charts are kept too, because removing them would leave no chart.
    keeps_all: bool,
}

impl<'a> Plan<'a> {
    /// Builds the plan. `found` is the class whose addons the cluster has, used if the state has no
    /// progress.
    fn new(
        outline: &'a Outline,
        disabled: &'a [String],
        added: &'a [String],
        state: &State,
        found: Option<&str>,
    ) -> Self {
        let mut progress = resume(state, outline.name.class_name(), found);
        let stages: &[Stage] = match progress.operation {
            Operation::Install => &[Stage::AfterControlPlaneInitialized],
            Operation::Upgrade => &[Stage::BeforeClusterUpgrade, Stage::AfterClusterUpgrade],
        };
        let steps: Vec<_> = (stages.iter())
            .flat_map(|&stage| outline.steps(stage).iter().map(move |step| (stage, step)))
            .collect();
        let mut tasks = staged_tasks(&steps);
        let staged = tasks.len();

        // The release's content may have been replaced, and then the count of finished tasks is
        // invalid.
        let listed = digest(
            &tasks
                .iter()
                .map(|(task, _)| task.label())
                .collect::<Vec<_>>(),
        );
        if progress.tasks != listed {
            (progress.tasks, progress.done) = (listed, 0);
        }
        if progress.reached == Phase::Settled {
            progress.done = staged;
        }

        let mut followers = followers(outline, &steps, state);
        for chart in added.iter().filter(|it| !disabled.contains(it)) {
            // An added chart is not applied if a step deletes it.
            if steps.iter().all(|(_, it)| it.name != *chart) && !followers.contains(&&**chart) {
                followers.push(chart);
            }
        }
        let apply = |chart| (Task::Apply(chart), None);
        let all = tasks
            .iter()
            .copied()
            .chain(followers.iter().copied().map(apply));
        let mut wanted = survivors(all.map(|(task, _)| task));
        wanted.retain(|chart| !disabled.iter().any(|name| name == chart));

        let from =
            (progress.from_kubernetes.as_ref()).filter(|_| progress.reached < Phase::Settled);
        let (late, early): (Vec<_>, Vec<_>) = (followers.into_iter())
            .partition(|chart| from.is_some_and(|it| outline.excludes(chart, it)));
        let gate = tasks.iter().position(|it| it.0 == Task::AwaitControlPlane);
        let place = gate.unwrap_or(staged);
        let early_places = place..place + early.len();
        tasks.splice(place..place, early.into_iter().map(apply));
        let rollout_gate = tasks.len();
        tasks.extend(late.into_iter().map(apply).chain([(Task::Prune, None)]));
        Self {
            steps,
            tasks,
            staged: gate.map_or(staged, |_| rollout_gate),
            early: early_places,
            rollout_gate,
            disabled,
            wanted,
            kept: Vec::new(),
            progress,
            cursor: 0,
            failed: Vec::new(),
            is_postponed: false,
            keeps_all: false,
        }
    }

    /// The plan for a cluster's own choice of charts.
    pub fn for_cluster(
        outline: &'a Outline,
        effective: &'a EffectiveSettings,
        state: &State,
        found: Option<&str>,
    ) -> Self {
        let mut plan = Self::new(outline, &effective.disabled, &effective.added, state, found);
        let kept = state
            .kept_charts
            .get(&outline.name.object_name())
            .into_iter()
            .flatten()
            .chain(&state.held_charts);
        plan.kept = kept
            .filter(|it| !plan.wanted.contains(&it.as_str()))
            .cloned()
            .collect();
        plan
    }

    /// Makes the late followers and the prune wait for the machines, whether or not a stage does.
    pub fn gate_for_rollout(&mut self) {
        (self.tasks).insert(self.rollout_gate, (Task::AwaitControlPlane, None));
    }

    /// The charts that a rollout applies or deletes after the machines have arrived.
    pub fn late_charts(&self) -> impl Iterator<Item = &'a str> {
        let is_past_gate = self.first_open() > self.early.end;
        let first = if is_past_gate {
            self.rollout_gate
        } else {
            self.early.end
        };
        let late = self.tasks[first..].iter();
        late.filter_map(|(task, _)| match *task {
            Task::Apply(chart) if self.disabled.iter().all(|it| it != chart) => Some(chart),
            Task::Delete(chart) => Some(chart),
            _ => None,
        })
    }

    /// The index of the first task that the stored progress does not cover.
    fn first_open(&self) -> usize {
        match self.progress.done {
            done if done > self.early.start => done + self.early.len(),
            done => done,
        }
    }

    /// The charts that a step deletes.
    pub fn deleted_charts(&self) -> impl Iterator<Item = &'a str> {
        self.tasks.iter().filter_map(|(task, _)| match task {
            Task::Delete(chart) if !self.keeps(chart) => Some(*chart),
            _ => None,
        })
    }

    /// The charts that are installed in the end, in the order of their last apply.
    pub fn wanted(&self) -> &[&'a str] {
        &self.wanted
    }

    /// The charts that the prune leaves: the wanted ones, and those that are kept for a later release or an approval.
    pub fn staying(&self) -> Vec<&str> {
        self.wanted
            .iter()
            .copied()
            .chain(self.kept.iter().map(String::as_str))
            .collect()
    }

    pub fn kept(&self) -> &[String] {
        &self.kept
    }

    pub fn keeps(&self, chart: &str) -> bool {
        self.kept.iter().any(|it| it == chart)
    }

    /// The progress to store. It changes with [`next`](Self::next) and [`finish`](Self::finish).
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// The next task. The caller must [finish](Self::finish) it. None ends the reconcile.
    pub fn next(&mut self) -> Option<Task<'a>> {
        while !self.is_postponed {
            self.note_phase();
            let &(task, _) = self.tasks.get(self.cursor)?;
            if self.is_held(task) {
                return None;
            }
            if !self.is_skipped(task) {
                return Some(task);
            }
            self.finish(true);
        }
        None
    }

    /// The charts that are to be applied from now on, up to the next task of another sort.
    pub fn next_charts(&self) -> impl Iterator<Item = &'a str> {
        let tasks = self.tasks.iter().skip(self.cursor).map(|(task, _)| *task);
        tasks
            .filter(|it| !self.is_skipped(*it))
            .map_while(|task| match task {
                Task::Apply(chart) => Some(chart),
                _ => None,
            })
    }

    /// Holds back every task of this reconcile.
    pub fn postpone(&mut self) {
        self.is_postponed = true;
    }

    /// Fails, and holds back every task, if disabled charts leave a running cluster without any.
    /// Only a `delete` step and the ClusterAddon's own settings may do that.
    pub fn refuse_to_empty(
        &mut self,
        state: &State,
        own_disabled: &[String],
    ) -> Result<(), Problem> {
        let is_unasked = |chart: &&String| {
            state.is_installed(chart)
                && !own_disabled.contains(chart)
                && !self.keeps(chart)
                && self.deleted_charts().all(|it| it != *chart)
        };
        let charts = enumerate(state.charts.keys().filter(is_unasked), ", ");
        if charts.is_empty() || !self.wanted.is_empty() || self.disabled.is_empty() {
            return Ok(());
        }
        (self.is_postponed, self.keeps_all) = (true, true);
        let message = format!(
            "the settings leave this cluster without any chart, so nothing is removed; correct the stack's addonOverrides, or add {charts} to spec.disabledCharts of this ClusterAddon"
        );
        Err(Problem::stall(Reason::EmptyRender, message))
    }

    pub fn is_postponed(&self) -> bool {
        self.is_postponed
    }

    /// Records the current task's result and moves on. A task that is still waiting is not done.
    pub fn finish(&mut self, is_done: bool) {
        let next_to_count = match self.first_open() {
            open if open == self.early.start => self.early.end,
            open => open,
        };
        if !is_done {
            self.failed.push(self.cursor);
        } else if self.cursor == next_to_count && self.cursor < self.staged {
            self.progress.done += 1;
        }
        self.cursor += 1;
    }

    /// Marks the release as installed because its objects were found, so that no wait or delete
    /// runs again.
    pub fn adopt(&mut self) {
        if self.progress.operation == Operation::Upgrade {
            return;
        }
        self.progress = Progress {
            done: self.staged,
            reached: Phase::Settled,
            was_installed: true,
            is_adopted: true,
            ..self.progress.clone()
        };
    }

    fn note_phase(&mut self) {
        let progress = &mut self.progress;
        let is_stopped =
            (self.failed.iter()).any(|&index| !matches!(self.tasks[index].0, Task::Apply(_)));
        progress.was_installed |= self.cursor == self.staged && !is_stopped;
        let reached = match self.tasks.get(self.cursor) {
            _ if !self.failed.is_empty() => Phase::Begun,
            None => Phase::Settled,
            Some((Task::AwaitControlPlane, _)) => Phase::Prepared,
            Some(_) => Phase::Begun,
        };
        progress.reached = progress.reached.max(reached);
    }

    /// Whether an earlier task of this reconcile keeps this one, and all after it, from running.
    fn is_held(&self, task: Task) -> bool {
        let Some(&last) = self.failed.last() else {
            return false;
        };
        if !matches!(self.tasks[last].0, Task::Apply(_)) {
            return true;
        }
        if self.cursor < self.first_open() {
            return false;
        }
        // An upgrade's order may be what keeps the cluster running. In a first install nothing
        // runs yet, and it may be the last chart that lets any pod start.
        let is_upgrading =
            self.progress.operation == Operation::Upgrade && self.progress.reached < Phase::Settled;
        match task {
            Task::Apply(_) | Task::AwaitBefore(..) => is_upgrading,
            Task::AwaitAfter(..) => is_upgrading || last + 1 == self.cursor,
            Task::Delete(_) | Task::AwaitControlPlane | Task::Prune => true,
        }
    }

    fn is_skipped(&self, task: Task) -> bool {
        let (_, step) = self.tasks[self.cursor];
        let done = self.first_open();
        match task {
            _ if step.is_some_and(|step| self.is_disabled(self.steps[step].1)) => true,
            // Skip an apply once a later delete of the same chart has begun.
            Task::Apply(chart) => {
                let mut begun = self.tasks.iter().take(done + 1).skip(self.cursor);
                begun.any(|(later, _)| *later == Task::Delete(chart))
                    || self.disabled.iter().any(|name| name == chart)
            }
            Task::Delete(chart) if self.progress.is_adopted || self.keeps(chart) => true,
            _ => self.cursor < done,
        }
    }

    fn is_disabled(&self, step: &Step) -> bool {
        step.action == Action::Apply && self.disabled.contains(&step.name)
    }

    /// Whether the chart is disabled, or the walk has come to a task that removes it.
    pub fn is_removing(&self, chart: &str) -> bool {
        if self.keeps_all || self.keeps(chart) {
            return false;
        }
        let mut reached = self.tasks.iter().take(self.cursor.max(self.first_open()));
        self.disabled.iter().any(|name| name == chart)
            || reached.any(|(task, _)| match task {
                Task::Delete(name) => *name == chart,
                Task::Prune => !self.wanted.contains(&chart),
                _ => false,
            })
    }

    /// The stage that is under way.
    pub fn stage(&self) -> Option<Stage> {
        let mut rest = self.tasks[self.first_open().min(self.staged)..self.staged].iter();
        rest.find_map(|(_, step)| Some(self.steps[(*step)?].0))
    }

    /// `status.stages`, for the walk so far.
    pub fn status(&self) -> Vec<StageStatus> {
        let phase = |index: usize| {
            let mut own =
                (self.tasks.iter().enumerate()).filter(|(_, (_, step))| *step == Some(index));
            let reached = self.cursor.max(self.first_open());
            let open = own.find(|(at, _)| self.failed.contains(at) || *at >= reached);
            match open.map(|(at, (task, _))| (self.failed.contains(&at), task)) {
                _ if self.is_disabled(self.steps[index].1) => StagePhase::Disabled,
                None => StagePhase::Done,
                Some((false, _)) => StagePhase::Pending,
                Some((true, Task::AwaitBefore(..))) => StagePhase::WaitingBefore,
                Some((true, Task::AwaitAfter(..))) => StagePhase::WaitingAfter,
                Some((true, _)) => StagePhase::Working,
            }
        };
        let line = |(index, (stage, step)): (usize, &(Stage, &Step))| StageStatus {
            stage: Some(stage.to_string()),
            name: Some(step.name.clone()),
            action: Some(step.action.as_str().into()),
            phase: Some(phase(index).as_str().into()),
        };
        self.steps.iter().enumerate().map(line).collect()
    }
}

impl<'a> Task<'a> {
    /// Identifies the task. A digest of the labels is stored, so changing them needs a migration.
    fn label(self) -> [&'a str; 3] {
        match self {
            Self::AwaitBefore(chart, wait) => ["before", chart, &wait.conditions],
            Self::Apply(chart) => ["apply", chart, ""],
            Self::Delete(chart) => ["delete", chart, ""],
            Self::AwaitAfter(chart, wait) => ["after", chart, &wait.conditions],
            Self::AwaitControlPlane => ["control plane", "", ""],
            Self::Prune => ["prune", "", ""],
        }
    }

    fn of(step: &'a Step) -> Self {
        match step.action {
            Action::Apply => Self::Apply(&step.name),
            Action::Delete => Self::Delete(&step.name),
        }
    }
}

/// Returns the stored progress if it is for this release. Otherwise starts a new run, even if the
/// old one is unfinished.
fn resume(state: &State, release: String, found: Option<&str>) -> Progress {
    let (run, was_installed, is_adopted) = match &state.progress {
        Some(stored) if stored.release == release => return stored.clone(),
        Some(stored) => (stored.run.saturating_add(1), stored.was_installed, false),
        None => (1, found.is_some(), found.is_some()),
    };
    let is_there = is_adopted && found == Some(&release);
    // A chart that has waited for the machines has the version that they last had.
    let installed = state.charts.values().filter_map(|it| it.installed.as_ref());
    let oldest =
        (installed.map(|it| &it.kubernetes)).reduce(|a, b| if has_reached(a, b) { b } else { a });
    Progress {
        from_kubernetes: oldest.filter(|_| was_installed).cloned(),
        release,
        run,
        operation: if was_installed && !is_there {
            Operation::Upgrade
        } else {
            Operation::Install
        },
        tasks: String::new(),
        done: 0,
        reached: if is_there {
            Phase::Settled
        } else {
            Phase::Begun
        },
        was_installed,
        is_adopted,
    }
}

fn staged_tasks<'a>(steps: &[(Stage, &'a Step)]) -> Vec<(Task<'a>, Option<usize>)> {
    let first_after = steps
        .iter()
        .position(|(stage, _)| *stage == Stage::AfterClusterUpgrade);
    let mut tasks = Vec::new();
    for (index, (_, step)) in steps.iter().enumerate() {
        if first_after == Some(index) {
            tasks.push((Task::AwaitControlPlane, None));
        }
        let own = [
            (step.wait_for_pre_condition.as_ref()).map(|wait| Task::AwaitBefore(&step.name, wait)),
            Some(Task::of(step)),
            (step.wait_for_post_condition.as_ref()).map(|wait| Task::AwaitAfter(&step.name, wait)),
        ];
        tasks.extend(own.into_iter().flatten().map(|task| (task, Some(index))));
    }
    tasks
}

/// The shipped charts that no step names, and that a first install would leave or the cluster already has.
fn followers<'a>(outline: &'a Outline, steps: &[(Stage, &Step)], state: &State) -> Vec<&'a str> {
    let first = outline.steps(Stage::AfterControlPlaneInitialized);
    let mut charts = survivors(first.iter().map(Task::of));
    let unlisted = (outline.charts.iter())
        .filter(|chart| state.is_installed(chart) && first.iter().all(|step| step.name != **chart));
    charts.extend(unlisted.map(String::as_str));
    charts.retain(|chart| !outline.is_only_for_deletion(chart));
    charts.retain(|chart| steps.iter().all(|(_, step)| step.name != *chart));
    charts
}

/// The charts whose last task is an apply, in the order of those applies.
fn survivors<'a>(tasks: impl Iterator<Item = Task<'a>>) -> Vec<&'a str> {
    let mut charts = Vec::new();
    for task in tasks {
        if let Task::Apply(chart) | Task::Delete(chart) = task {
            charts.retain(|known| *known != chart);
            charts.extend((task == Task::Apply(chart)).then_some(chart));
        }
    }
    charts
}
