//! Going back from a revision that a rollout has tried.
//!
//! The charts get their earlier state back, and a usual reconcile does the rest: it applies what
//! differs with the earlier keys, finds every hook and wait done, and prunes what the trial added.

use jiff::Timestamp;

use super::request::Course;
use super::revision::Revision;
use super::state::{HookOutcome, HookRecord, State, WayBack};

impl State {
    /// The revision of this release that the cluster has, apart from any trial.
    /// None before its first install has succeeded, which other settings may be the cure for.
    pub fn kept(&self, release: &str) -> Option<&Revision> {
        self.history.applied.as_ref()?;
        let before_trial = self.way_back.as_ref().map(|it| &*it.revision);
        let names = [before_trial, self.history.latest()].into_iter().flatten();
        (names.filter_map(|name| self.history.get(name))).find(|it| it.origin.release == release)
    }

    /// Takes the way back, notes it or gives it up, as the course asks. Returns whether it went back.
    pub(super) fn set_out(&mut self, target: &Revision, course: Course, now: Timestamp) -> bool {
        let (latest, name) = (self.history.latest(), target.name());
        let returns = |back: &WayBack| {
            let earlier = self.history.get(&back.revision);
            earlier.is_some_and(|it| it.origin.release == target.origin.release)
                && latest != Some(&name)
        };
        let back = self.way_back.take();
        let goes_back = back.as_deref().is_some_and(returns);
        if let Some(back) = back.as_deref().filter(|_| goes_back) {
            self.restore(back.clone(), now);
        }
        if matches!(course, Course::Trial { .. }) {
            self.way_back = back.or_else(|| self.snapshot());
        }
        goes_back
    }

    fn snapshot(&self) -> Option<Box<WayBack>> {
        Some(Box::new(WayBack {
            revision: self.history.latest()?.into(),
            progress: self.progress.clone()?,
            charts: self.charts.clone(),
            inherited: self.inherited.clone(),
        }))
    }

    fn restore(&mut self, back: WayBack, now: Timestamp) {
        let is_earlier =
            |hook: &&HookRecord| back.charts.values().any(|it| it.hooks.contains(hook));
        let hooks = self.charts.values().flat_map(|chart| &chart.hooks);
        let unfinished = hooks.filter(|it| it.outcome != HookOutcome::Succeeded && !is_earlier(it));
        (self.abandoned_hooks).extend(unfinished.map(|it| it.id.clone()));
        // A chart that the trial added keeps its keys, for a volume that may outlive it.
        self.uninstall(|_| true);
        for (name, chart) in back.charts {
            if !chart.objects.is_empty() || !self.charts.contains_key(&name) {
                self.charts.insert(name, chart);
            }
        }
        (self.progress, self.inherited) = (Some(back.progress), back.inherited);
        self.reverts = Some(self.reverts.unwrap_or_default().saturating_add(1));
        if self.history.latest() != Some(&back.revision) {
            self.history.revert(now);
        }
    }
}
