//! One reconcile of a ClusterAddon whose Cluster is being deleted.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::ResourceExt;
use serde_json::Value as Json;

use super::attempt::{Attempt, CLEANUP, Findings};
use super::decide::{Decision, Job, decide, is_finished, uid_of};
use super::report::{Outcome, reference_to, write_status};
use super::terms::Terms;
use super::{finalizer, inherited};
use crate::addon::{Cache, Leftovers};
use crate::api::{ClusterAddon, annotation};
use crate::capi::ClusterView;
use crate::controller::addon::object;
use crate::controller::operator::Operator;
use crate::controller::pause;
use crate::controller::runtime::{Halt, Permit, Report, Requeue, edit};
use crate::key::Key;
use crate::management::Reader;
use crate::problem::{Next, Problem};
use crate::reason::Reason;

/// How long the survey may take once the time is up.
const LAST_LOOK: Duration = Duration::from_secs(5);
/// How often the events are tried. A namespace that is being deleted takes none.
const EVENT_ATTEMPTS: u8 = 3;

/// What a reconcile has read.
pub struct Objects<'a> {
    pub reader: Reader<'a>,
    pub cluster: &'a Json,
    pub addon: Option<ClusterAddon>,
}

/// What is remembered of a deletion between reconciles. Losing it costs only detail in the events.
#[derive(Default)]
pub struct Deletion {
    /// The Cluster, once work on it has begun.
    cluster: Option<ObjectReference>,
    leftovers: Option<Leftovers>,
    last_problem: Option<Problem>,
    event_attempts: u8,
    is_reported: bool,
}

impl Deletion {
    /// Reports a Cluster that has gone in the middle of the work, as it may without the hook.
    pub async fn note_cluster(&mut self, operator: &Operator, cluster: Option<&Json>) {
        let is_gone = |it: &mut ObjectReference| it.uid.as_deref() != cluster.map(uid_of);
        let Some(gone) = self.cluster.take_if(is_gone) else {
            return;
        };
        let memory = std::mem::take(self);
        if let Some(last) = memory.last_problem.filter(|_| !memory.is_reported) {
            let outcome = Outcome::Incomplete(format!("the Cluster has gone first: {last}"));
            let events = outcome.events(memory.leftovers.as_ref());
            operator.recorder.publish_about(&gone, events).await;
        }
    }

    pub async fn reconcile(
        &mut self,
        operator: &Operator,
        mut objects: Objects<'_>,
        cache: &mut Cache,
        permit: &mut Permit,
    ) -> Result<Requeue, Problem> {
        let (management, view) = (&operator.management, ClusterView::of(objects.cluster));
        let inherited = match (view.release).filter(|it| management.watches(&it.namespace)) {
            Some(key) => inherited::read(management, &key).await?,
            None => None,
        };
        // Never would drop the memory, which has to last until the Cluster has gone.
        let idle = Requeue::After(operator.settings.addon.drift_interval);
        let terms = objects.addon.as_ref().map(Terms::of);
        if (terms.as_ref()).is_some_and(|it| is_finished(objects.cluster, it)) {
            // An earlier process may have done the work, and the ClusterAddon may go before its Cluster.
            (self.cluster, self.is_reported) = (Some(reference_to(objects.cluster)), true);
        }
        let decision = decide(objects.cluster, terms.as_ref(), inherited.as_ref());
        match (decision, objects.addon.as_mut()) {
            (Decision::Work(_), None) if self.is_reported => Ok(idle),
            (Decision::Work(job), _) => {
                let again = Box::pin(self.work(operator, objects, &job, cache, permit)).await?;
                Ok(again.map_or(idle, Requeue::After))
            }
            (_, None) => Ok(idle),
            (Decision::Paused(job), Some(addon)) => {
                if let Some(why) = pause::by_annotation(addon).filter(|_| !view.paused) {
                    halt(operator, addon, &Halt::Paused(why)).await?;
                }
                let left = job.time_to_hold(Timestamp::now());
                if !left.is_zero() {
                    return Ok(Requeue::After(left));
                }
                let_go(operator, addon).await.map(|()| idle)
            }
            (Decision::Suspended, Some(addon)) => {
                *self = Self::default();
                halt(operator, addon, &Halt::Suspended).await?;
                let_go(operator, addon).await.map(|()| idle)
            }
            (Decision::Nothing, Some(addon)) => let_go(operator, addon).await.map(|()| idle),
        }
    }

    /// Makes one attempt and reports it. Returns when to make the next, unless the work has ended.
    async fn work(
        &mut self,
        operator: &Operator,
        mut objects: Objects<'_>,
        job: &Job,
        cache: &mut Cache,
        permit: &mut Permit,
    ) -> Result<Option<Duration>, Problem> {
        let left = job.time_to_work(Timestamp::now());
        let attempt = Attempt {
            operator,
            reader: objects.reader,
            cluster: objects.cluster,
            addon: objects.addon.as_ref(),
            job,
            is_late: left.is_zero(),
        };
        let mut found = Findings::default();
        let limit = if attempt.is_late { LAST_LOOK } else { left };
        let run = tokio::time::timeout(limit, Box::pin(attempt.run(&mut found, cache)));
        let result = permit.while_waiting(run).await;
        self.restate_wait(&found);
        let result = result.unwrap_or_else(|_| Err(self.cut_off()));
        if result.as_ref().is_err_and(|it| it.next == Next::Reread) && !attempt.is_late {
            return Err(Problem::reread());
        }
        let outcome = self.conclude(&attempt, &result, &mut found);
        let is_reported = match &outcome {
            Some(outcome) => self.publish(operator, outcome).await,
            None => false,
        };
        if let Some(addon) = &mut objects.addon {
            write_status(operator, addon, found, result, outcome.as_ref()).await?;
            if is_reported {
                mark_finished(operator, objects.cluster, addon).await?;
            }
        }
        let now = Timestamp::now();
        Ok((!is_reported).then(|| job.poll_interval(now).min(job.time_to_work(now))))
    }

    /// Keeps the remembered wait of the cleanup from naming what a newer survey has found gone.
    fn restate_wait(&mut self, found: &Findings) {
        let is_outdated = |it: &&mut Problem| {
            let is_wait =
                it.reason == Reason::WaitingForDeletion && it.message.starts_with(CLEANUP);
            is_wait && found.leftovers.is_some()
        };
        if let Some(wait) = self.last_problem.as_mut().filter(is_outdated) {
            wait.message = match &found.awaited {
                Some(names) => format!("{CLEANUP}: waiting for the cloud to release {names}"),
                None => format!(
                    "{CLEANUP}: the cloud has nothing left to release, but there was no time to finish"
                ),
            };
        }
    }

    /// The problem of an attempt that has run out of time.
    fn cut_off(&self) -> Problem {
        let message = "the workload cluster has not answered in time";
        (self.last_problem.clone())
            .unwrap_or_else(|| Problem::retry(Reason::ClusterUnreachable, message))
    }

    /// Remembers the attempt, and returns the outcome if it was the last.
    fn conclude(
        &mut self,
        attempt: &Attempt<'_>,
        result: &Result<(), Problem>,
        found: &mut Findings,
    ) -> Option<Outcome> {
        self.cluster = Some(reference_to(attempt.cluster));
        self.leftovers = found.leftovers.take().or(self.leftovers.take());
        if let Err(problem) = result {
            self.last_problem = Some(problem.clone());
        }
        let outcome = match Outcome::of(result, attempt.job.changes_cluster()) {
            None | Some(Outcome::Cleaned) if attempt.is_late => Some(Outcome::timed_out(
                attempt.job.timeout,
                self.last_problem.as_ref(),
            )),
            outcome => outcome,
        };
        outcome.map(|it| it.withholding(attempt.job.withheld))
    }

    /// Records the events, and returns whether that is settled.
    async fn publish(&mut self, operator: &Operator, outcome: &Outcome) -> bool {
        if let Some(cluster) = self.cluster.as_ref().filter(|_| !self.is_reported) {
            let events = outcome.events(self.leftovers.as_ref());
            self.event_attempts += 1;
            self.is_reported = operator.recorder.publish_about(cluster, events).await
                || self.event_attempts >= EVENT_ATTEMPTS;
        }
        self.is_reported
    }
}

async fn halt(operator: &Operator, addon: &ClusterAddon, halt: &Halt) -> Result<(), Problem> {
    let halted = Report::begin(addon).halt(operator.status_writer(), addon, halt);
    halted.await.map(drop)
}

/// Tells the hook that the deletion may go on. The status was just written, so the ClusterAddon is read again.
async fn mark_finished(
    operator: &Operator,
    cluster: &Json,
    addon: &ClusterAddon,
) -> Result<(), Problem> {
    let (management, key) = (&operator.management, Key::of(&addon.metadata));
    let Some(mut addon) = management.read_addon(&key).await? else {
        return Ok(());
    };
    edit(management, &mut addon, |addon| {
        let (name, uid) = (annotation::CLEANUP_FINISHED, uid_of(cluster));
        addon.annotations_mut().insert(name.into(), uid.into());
        finalizer::remove(addon);
    })
    .await
}

/// Removes the finalizers of a ClusterAddon that is being deleted.
async fn let_go(operator: &Operator, addon: &mut ClusterAddon) -> Result<(), Problem> {
    if addon.metadata.deletion_timestamp.is_none() {
        return Ok(());
    }
    object::remove_finalizers(&operator.management, addon).await
}
