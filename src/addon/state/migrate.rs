//! Bringing a state of an earlier format to the current one.

use super::{FORMAT, Revert, State};
use crate::api::RevisionOutcome;
use crate::cluster::Tenure;

impl State {
    /// Migrates the state to the current format, unless it is already there.
    pub fn migrate(&mut self) {
        if self.version < 2 {
            self.note_adopted_charts();
        }
        if self.version < 3 {
            self.resume_revert();
            self.doubt_provenance();
        }
        self.version = FORMAT;
        self.earlier.iter_mut().for_each(Self::migrate);
    }

    /// Stops using the state's age to decide who created an object. What the Go operator installed
    /// is always older than the state.
    pub fn note_predecessor(&mut self) {
        let older_than_state = Tenure::Unknown {
            since: self.created,
        };
        for (_, provenance) in self.inventory.provenances_mut() {
            if provenance.tenure == older_than_state {
                provenance.tenure = Tenure::Unknown { since: None };
            }
        }
    }

    /// Format 1 noted an adoption for the whole run.
    fn note_adopted_charts(&mut self) {
        let Some(progress) = &self.progress else {
            return;
        };
        for chart in self.charts.values_mut() {
            chart.is_adopted = progress.is_adopted && chart.run == progress.run;
        }
    }

    /// Format 2 said `Reverted` as soon as a revert began.
    fn resume_revert(&mut self) {
        if let [back, tried, ..] = &mut self.history.attempts[..]
            && tried.outcome == RevisionOutcome::Reverted
            && back.outcome != RevisionOutcome::Succeeded
            && self.way_back.is_none()
        {
            tried.outcome = RevisionOutcome::Superseded;
            self.revert = Some(Revert {
                from: tried.revision.clone(),
                since: back.started_at.0,
                calm_since: None,
                idle_since: None,
            });
        }
    }

    /// Format 2 said neither who had created an object, nor which ones a trial had changed.
    fn doubt_provenance(&mut self) {
        let reverted = self.revert.as_ref().map(|it| &*it.from);
        let trial = self.trial().or(reverted).map(str::to_owned);
        let attempt =
            (self.history.attempts.iter()).find(|it| Some(&it.revision) == trial.as_ref());
        let earlier_charts = self.way_back.as_ref().map_or(&self.charts, |it| &it.charts);
        for (id, provenance) in self.inventory.provenances_mut() {
            let is_added = !earlier_charts.values().any(|it| it.objects.contains(id));
            let added_at = attempt.filter(|_| is_added).map(|it| it.started_at.0);
            provenance.tenure = Tenure::Unknown {
                since: added_at.or(self.created),
            };
            provenance.trial.clone_from(&trial);
            provenance.is_added = is_added && trial.is_some();
        }
    }
}
