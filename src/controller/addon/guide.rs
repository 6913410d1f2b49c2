//! A rollout's part in the reconcile of one cluster: which revision it is to have, and its turn.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value as Json;

use super::revisions::{pinned, wave_settings};
use crate::addon::{Assessment, Revision, State, SyncMode};
use crate::api::{ClusterAddon, ClusterStackRollout, annotation};
use crate::capi::{self, ClusterView};
use crate::class::Switch;
use crate::cluster::Path;
use crate::controller::operator::Operator;
use crate::controller::runtime::Reported;
use crate::controller::snapshot::Snapshot;
use crate::event::Event;
use crate::key::Key;
use crate::management::Context;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{ReleaseName, Wait};
use crate::rollout::{Gate, Guidance, Hop, Position, Step, Turn};
use crate::text::enumerate;

/// How often a turn looks at what no watch shows: machines, checks and a refusal.
const POLL: Duration = Duration::from_secs(10);

pub struct Guide<'a> {
    operator: &'a Operator,
    /// That of the Cluster's class.
    namespace: String,
    view: ClusterView,
    is_held: bool,
    attended_since: Timestamp,
    guidance: Guidance,
    turn: Option<Turn>,
    /// As the reconcile has found it.
    found: Option<Turn>,
    /// What preflight has to say of the way back.
    notes: Vec<String>,
}

impl<'a> Guide<'a> {
    /// None if no rollout has anything to do with the cluster.
    pub async fn consult(
        operator: &'a Operator,
        addon: &ClusterAddon,
        view: &ClusterView,
        attended_since: Timestamp,
    ) -> Result<Option<Self>, Problem> {
        let turn = match Turn::of(addon) {
            Err(problem) if problem.reason == Reason::NewerFormat => return Err(problem),
            // Without it, the cluster returns to its class.
            turn => turn.unwrap_or_default(),
        };
        let namespace = view
            .release
            .as_ref()
            .map(|it| it.namespace.clone())
            .unwrap_or_default();
        if turn.is_none()
            && (operator.rollouts)
                .keys(|key, _| key.namespace == namespace)
                .is_empty()
        {
            return Ok(None);
        }
        let mut guide = Self {
            operator,
            view: view.clone(),
            is_held: addon.spec.hold_rollouts,
            attended_since,
            guidance: Guidance::default(),
            found: turn.clone(),
            notes: Vec::new(),
            turn,
            namespace,
        };
        guide.ask(&Snapshot::take(operator, &guide.namespace));
        // The watch may lag behind whoever gave the turn.
        let is_in_doubt = |turn: &Turn| match guide.guidance.rules {
            Some(rules) => {
                rules.gate != Gate::Open
                    && matches!(turn.step, Step::Preflight | Step::Addons | Step::Cluster)
            }
            None => true,
        };
        if guide.turn.as_ref().is_some_and(is_in_doubt) {
            guide.ask_afresh().await?;
        }
        guide.follow();
        Ok((guide.guidance.is_selected || guide.found.is_some()).then_some(guide))
    }

    fn ask(&mut self, snapshot: &Snapshot) {
        self.guidance = Guidance::of(
            &snapshot.view(),
            &self.view,
            self.is_held,
            self.turn.as_ref(),
            self.attended_since,
        );
    }

    async fn ask_afresh(&mut self) -> Result<(), Problem> {
        let mut snapshot = Snapshot::take(self.operator, &self.namespace);
        if let Some(Turn { rollout: name, .. }) =
            self.turn.as_ref().filter(|_| !self.namespace.is_empty())
        {
            let path = Path::of::<ClusterStackRollout>(&self.namespace, name);
            let read = self.operator.management.get(&path).await;
            snapshot.correct(name, read.context("reading the ClusterStackRollout")?);
        }
        self.ask(&snapshot);
        Ok(())
    }

    fn follow(&mut self) {
        match (&mut self.turn, &self.guidance.rules) {
            (Some(turn), Some(rules)) => {
                turn.follow(&Position::of(&self.view), rules, Timestamp::now());
                turn.halted_in.take_if(|_| !self.guidance.is_selected);
            }
            _ => self.turn = None,
        }
    }

    /// Whether a wave selects the cluster, so that it keeps its revision until its turn.
    pub fn is_selected(&self) -> bool {
        self.guidance.is_selected
    }

    fn step(&self) -> Option<Step> {
        self.turn.as_ref().map(|it| it.step)
    }

    fn is_open(&self) -> bool {
        self.guidance.rules.is_some_and(|it| it.gate == Gate::Open)
    }

    /// The revision that the cluster is to have, in place of that which its class stands for.
    pub async fn revision(
        &mut self,
        of_class: Revision,
        is_pinned: bool,
        state: Option<&State>,
    ) -> Result<Revision, Problem> {
        let on_course = self.turn.as_ref().and_then(|turn| {
            let has_arrived = matches!(turn.step, Step::Finish | Step::Soak);
            turn.trial().or(has_arrived.then_some(&turn.hop))
        });
        if let Some(found) = on_course.map(|hop| self.revision_of(hop, state)) {
            match (found, &mut self.turn) {
                (Some(revision), _) => return Ok(revision),
                (None, Some(turn)) => {
                    turn.halted_in = None;
                    turn.call_off(Timestamp::now());
                }
                (None, None) => {}
            }
        }
        // A local folder has only the content that it has now.
        if !self.guidance.is_selected || !is_pinned {
            return Ok(of_class);
        }
        Ok(
            match state.and_then(|it| it.kept(&of_class.origin.release)) {
                // Other credentials make no other revision, and apply at once.
                Some(kept) => Revision {
                    origin: of_class.origin,
                    ..kept.clone()
                },
                None => Revision {
                    settings: match self.guidance.settings.take() {
                        Some(of_wave) => {
                            let management = &self.operator.management;
                            wave_settings(management, &self.namespace, of_wave, of_class.settings)
                                .await?
                        }
                        None => of_class.settings,
                    },
                    ..of_class
                },
            },
        )
    }

    /// None if the release has other content or settings by now, and the cluster has not begun with these.
    fn revision_of(&self, hop: &Hop, state: Option<&State>) -> Option<Revision> {
        let release = (self.operator.releases).get(&Key::new(&self.namespace, &hop.to.release));
        let offered = release
            .and_then(|it| pinned(&it).ok())
            .filter(|it| it.name() == hop.revision);
        offered.or_else(|| state?.history.get(&hop.revision).cloned())
    }

    pub fn mode(&self) -> SyncMode<'_> {
        match (self.turn.as_ref().and_then(Turn::trial), self.step()) {
            (Some(hop), _) => SyncMode::Trial {
                kubernetes: &hop.to.kubernetes,
                is_mending: self.turn.as_ref().is_some_and(|it| it.is_damaged),
            },
            (None, Some(Step::Finish)) => SyncMode::Finish,
            // A failure does not bring the prune forward.
            _ if self.turn.as_ref().is_some_and(|it| it.is_unfinished) => SyncMode::Finish,
            (None, Some(Step::Revert)) => SyncMode::Revert { has_failed: false },
            _ if self.has_revert_failed() => SyncMode::Revert { has_failed: true },
            _ => SyncMode::Full,
        }
    }

    fn has_revert_failed(&self) -> bool {
        self.turn
            .as_ref()
            .is_some_and(|it| it.revert_failure.is_some())
    }

    pub fn checks(&self) -> &[Wait] {
        match self.step() {
            Some(Step::Finish | Step::Soak) => &self.guidance.checks,
            _ => &[],
        }
    }

    /// The move to try in dry runs now, if any.
    pub fn preflight(&mut self) -> Option<(Hop, Revision)> {
        let turn = self
            .turn
            .as_ref()
            .filter(|it| it.step == Step::Preflight && self.is_open())?;
        let found = self
            .revision_of(&turn.hop, None)
            .map(|it| (turn.hop.clone(), it));
        if let (None, Some(turn)) = (&found, &mut self.turn) {
            turn.call_off(Timestamp::now());
        }
        found
    }

    /// Tries the change of the Cluster, and takes in that and what the addons' dry runs have shown.
    pub async fn conclude_preflight(
        &mut self,
        cluster: &Json,
        addons: Result<Vec<String>, Problem>,
    ) {
        let tried = match addons {
            Ok(notes) => {
                self.notes = notes;
                self.switch(cluster, false).await
            }
            // It may be a webhook that hangs, in a cluster that would get the next turn too.
            Err(problem) if problem.reason == Reason::ClusterUnreachable => {
                Err(Problem::retry(Reason::PreflightFailed, problem))
            }
            Err(refusal) => Err(refusal),
        };
        self.conclude_step(tried.as_ref().map(drop));
    }

    /// Whether the preflight has passed.
    pub fn has_begun(&self) -> bool {
        self.step() == Some(Step::Addons)
    }

    /// Takes in how the work on the addons went, and writes the Cluster if its time has come.
    pub async fn conclude(
        &mut self,
        cluster: &Json,
        addon: &ClusterAddon,
        work: Result<&Assessment, &Problem>,
    ) -> Result<(), Problem> {
        let topology =
            capi::status::topology(cluster).filter(|_| self.step() == Some(Step::Finish));
        let topology = topology.map(|it| Problem::wait(Reason::TopologyNotReconciled, it.cause()));
        let blocker = work
            .map_or_else(Some, |it| it.blocker.as_ref())
            .or(topology.as_ref());
        let counts = match self.step() {
            // Only the dry runs pass it.
            Some(Step::Preflight) => work.is_err() && self.is_open(),
            Some(Step::Finish | Step::Soak) => self.guidance.is_understood,
            _ => true,
        };
        if counts {
            self.conclude_step(blocker.map_or(Ok(()), Err));
        }
        if self.step() != Some(Step::Cluster) || blocker.is_some() {
            return Ok(());
        }
        // There is no way back from here, so all that could forbid it is read again.
        let (management, key) = (&self.operator.management, capi::key_of(cluster));
        let live = async {
            (management.metadata(&addon.path()).await).context("reading the ClusterAddon")
        };
        let (cluster, live, ()) =
            tokio::try_join!(management.read_cluster(&key, None), live, self.ask_afresh())?;
        let is_unedited =
            live.is_some_and(|it| it.resource_version == addon.metadata.resource_version);
        let is_same = |it: &Json| is_unedited && ClusterView::of(it).intent == self.view.intent;
        let Some(cluster) = cluster.filter(is_same) else {
            return Err(Problem::reread());
        };
        self.follow();
        if self.step() == Some(Step::Cluster) && self.is_open() {
            let written = self.switch(&cluster, true).await;
            if let (Some(turn), Some(rules)) = (&mut self.turn, &self.guidance.rules) {
                turn.conclude_write(written.as_ref().map(drop), rules, Timestamp::now());
            }
        }
        Ok(())
    }

    fn conclude_step(&mut self, outcome: Result<(), &Problem>) {
        if let (Some(turn), Some(rules)) = (&mut self.turn, &self.guidance.rules) {
            turn.conclude(outcome, rules, Timestamp::now());
        }
    }

    async fn switch(&self, cluster: &Json, is_stored: bool) -> Result<(), Problem> {
        let (Some(turn), Some(rules)) = (&self.turn, &self.guidance.rules) else {
            return Ok(());
        };
        let (to, management) = (&turn.hop.to, &self.operator.management);
        let release = ReleaseName::parse(&to.release)
            .map_err(|it| Problem::stall(Reason::InvalidName, it))?;
        let switch = Switch {
            cluster,
            class: &release.class_name(),
            version: &to.kubernetes,
        };
        let refusal = if is_stored {
            switch.write(management).await?
        } else {
            switch.try_out(management).await?
        };
        refusal.map_or(Ok(()), |why| {
            Err(turn.weigh_refusal(why, rules, Timestamp::now()))
        })
    }

    /// Puts the turn into the ClusterAddon's annotations.
    pub fn note_in(&self, addon: &mut ClusterAddon) {
        match &self.turn {
            Some(turn) => addon
                .annotations_mut()
                .insert(annotation::TURN.into(), turn.encode()),
            None => addon.annotations_mut().remove(annotation::TURN),
        };
    }

    /// What has become of the turn in this reconcile.
    pub fn events(&self) -> Vec<Event> {
        let (Some(before), Some(turn)) = (&self.found, &self.turn) else {
            return Vec::new();
        };
        let subject = format!("rollout {} to {}", turn.rollout, turn.hop.to.release);
        let failure = turn.failure.as_ref().filter(|_| before.failure.is_none());
        let failed =
            failure.map(|it| Event::warning(Reason::ClusterFailed, format!("{subject}: {it}")));
        let was_reverting = before.step == Step::Revert || before.revert_failure.is_some();
        let is_back = was_reverting && turn.step == Step::Ended && !turn.is_damaged;
        let has_passed = before.step == Step::Preflight
            && turn.step != Step::Preflight
            && turn.failure.is_none();
        let notes = (has_passed && !self.notes.is_empty()).then(|| {
            Event::normal(
                Reason::PreflightPassed,
                format!("{subject}: {}", enumerate(&self.notes, "; ")),
            )
        });
        let reverted = is_back.then(|| {
            Event::normal(
                Reason::Reverted,
                format!("{subject}: the earlier revision is back"),
            )
        });
        [notes, failed, reverted].into_iter().flatten().collect()
    }

    /// Whether this reconcile has given the Cluster another class, so that its findings are out of date.
    pub fn has_switched_class(&self) -> bool {
        let turn = self.turn.as_ref().filter(|it| it.step == Step::Finish);
        turn.is_some_and(|it| it.hop.to.release != Position::of(&self.view).release)
    }

    /// Whether the time that passes now is to count against no deadline.
    pub fn is_kept_waiting(&self) -> bool {
        matches!(self.step(), Some(Step::Preflight | Step::Cluster)) && !self.is_open()
    }

    /// How soon the turn needs another reconcile.
    pub fn patience(&self) -> Option<Duration> {
        let (turn, rules) = (self.turn.as_ref()?, self.guidance.rules.as_ref()?);
        // The next reconcile says in the status that the revert has failed.
        if self.has_revert_failed()
            && self
                .found
                .as_ref()
                .is_some_and(|it| it.revert_failure.is_none())
        {
            return Some(Duration::ZERO);
        }
        let left = Duration::try_from(Timestamp::now().duration_until(turn.due(rules)?));
        let is_fresh = self.found.as_ref().is_some_and(|it| it.step != turn.step);
        Some(match turn.step {
            Step::Finish | Step::Revert if is_fresh => Duration::ZERO,
            _ if self.is_kept_waiting() => POLL,
            Step::Preflight | Step::Cluster => POLL / 5,
            _ => left.unwrap_or(POLL).min(POLL),
        })
    }
}
