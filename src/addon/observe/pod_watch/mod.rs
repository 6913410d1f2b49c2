//! Follows the pods of some workloads from one reconcile to the next.
//!
//! It lists them, and keeps a few bytes for each. A restart between two looks is not missed, since
//! the kubelet counts them.

mod record;
mod roll;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value as Json;
use tokio::time::Instant;

use self::roll::Roll;
use crate::addon::Workload;
use crate::addon::workload::unless_refused;
use crate::cluster::{self, Ailment, Entry, ObjectId, Pod, Verdict};
use crate::problem::Problem;

/// The pods of an unhealthy workload are not listed again for this long for each of them. Its status
/// changes all the time while it rolls, and each change brings a reconcile.
const REST_PER_POD: Duration = Duration::from_millis(2);

/// A time without a restart, a loss of readiness or a new template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Streak {
    /// No other streak of this process has it.
    pub number: u64,
    /// What a pod has done to end the one before.
    pub setback: Option<String>,
}

impl Streak {
    pub fn after(setback: Option<String>) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        Self { number, setback }
    }
}

/// What an update tracks restarts for.
pub struct Tracking {
    /// When this changes, the record begins anew.
    pub subject: String,
    pub patience: Duration,
}

pub struct PodWatch {
    subject: Option<String>,
    streak: Streak,
    workloads: BTreeMap<ObjectId, Watched>,
    /// When it last began to follow a workload. Looks grow rarer from then on.
    since: Instant,
}

struct Watched {
    template: String,
    /// None unless restarts are tracked.
    pods: Option<Roll>,
    youngest: Option<Youngest>,
    /// Of the pod that is worst off.
    ailment: Option<Ailment>,
    rests_until: Instant,
}

/// The ready pod of a workload that was created last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Youngest {
    pub created: Timestamp,
    pub name: String,
    pub uid: String,
}

impl Default for PodWatch {
    fn default() -> Self {
        Self {
            subject: None,
            streak: Streak::after(None),
            workloads: BTreeMap::new(),
            since: Instant::now(),
        }
    }
}

impl PodWatch {
    /// None unless restarts are tracked.
    pub fn streak(&self) -> Option<Streak> {
        self.subject.as_ref().map(|_| self.streak.clone())
    }

    pub fn youngest_of(&self, workload: &ObjectId) -> Option<&Youngest> {
        self.workloads.get(workload)?.youngest.as_ref()
    }

    /// For how long it has followed the same workloads.
    pub fn age(&self) -> Duration {
        self.since.elapsed()
    }

    /// Reads the pods of the `tracked` workloads and of the `ailing` ones. Returns what is wrong
    /// with each workload's pods.
    pub async fn look(
        &mut self,
        cluster: &Workload,
        tracked: &BTreeMap<ObjectId, Json>,
        ailing: &[&Entry],
        tracking: Option<Tracking>,
    ) -> Result<BTreeMap<ObjectId, Ailment>, Problem> {
        let (subject, patience) = tracking.map(|it| (it.subject, it.patience)).unzip();
        if self.subject != subject {
            *self = Self {
                subject,
                ..Self::default()
            };
        }
        let is_ailing = |id: &ObjectId| ailing.iter().any(|it| it.id == *id);
        (self.workloads).retain(|id, _| tracked.contains_key(id) || is_ailing(id));
        for (id, live) in tracked {
            if !(self.is_resting(id) && cluster::ailment(id, live).is_some()) {
                self.read(cluster, id, live, patience).await?;
            }
        }
        for entry in ailing.iter().filter(|it| !tracked.contains_key(&it.id)) {
            if !self.is_resting(&entry.id)
                && let Some(live) = cluster.read(entry).await?
            {
                self.read(cluster, &entry.id, &live, None).await?;
            }
        }
        let found = self.workloads.iter();
        Ok((found.filter_map(|(id, it)| Some((id.clone(), it.ailment.clone()?)))).collect())
    }

    fn is_resting(&self, id: &ObjectId) -> bool {
        (self.workloads.get(id)).is_some_and(|it| Instant::now() < it.rests_until)
    }

    /// Restarts are tracked if there is a `patience`.
    async fn read(
        &mut self,
        cluster: &Workload,
        id: &ObjectId,
        live: &Json,
        patience: Option<Duration>,
    ) -> Result<(), Problem> {
        let (now, known) = (Instant::now(), self.workloads.get(id));
        let before = known.and_then(|it| it.pods.as_ref());
        let mut seen = Watched {
            template: cluster::substance(id, live),
            pods: None,
            youngest: None,
            ailment: None,
            rests_until: now,
        };
        // A workload that has all the pods it needs may have a spare one that does not run.
        let (mut roll, is_ailing) = (Roll::default(), cluster::ailment(id, live).is_some());
        let each = |pod: Pod| {
            let crash_loop =
                patience.and_then(|it| roll.take(&pod, before, now)?.crash_loop(&pod, it, now));
            if pod.is_active() {
                let ailment = crash_loop.or_else(|| pod.ailment().filter(|_| is_ailing));
                seen.take(pod, ailment);
            }
        };
        let listed = unless_refused(cluster::each_pod(&cluster.connection, id, live, each).await)?;
        match (listed, patience) {
            (_, None) => {}
            (Err(refusal), _) => {
                let why = format!("its pods cannot be read: {refusal}");
                seen.ailment = Some(Verdict::Progressing.because(why));
                seen.pods = before.cloned();
            }
            (Ok(()), _) => {
                let is_new =
                    before.is_none() || known.is_some_and(|it| it.template != seen.template);
                if is_new || roll.setback.is_some() {
                    self.streak = Streak::after(roll.setback.take());
                }
                seen.pods = Some(roll);
            }
        }
        if known.is_none() {
            self.since = now;
        }
        self.workloads.insert(id.clone(), seen);
        Ok(())
    }
}

impl Watched {
    fn take(&mut self, pod: Pod, ailment: Option<Ailment>) {
        self.rests_until += REST_PER_POD;
        let worst = self.ailment.as_ref().map(|it| it.verdict);
        if let Some(Ailment { verdict, why, .. }) = ailment.filter(|it| Some(it.verdict) > worst) {
            self.ailment = Some(verdict.because(format!("{} {why}", pod.id())));
        }
        if pod.ready_since().is_none() {
            return;
        }
        let this = Youngest {
            created: pod.metadata.creation_timestamp.unwrap_or_default(),
            name: pod.metadata.name,
            uid: pod.metadata.uid,
        };
        self.youngest = self.youngest.take().max(Some(this));
    }
}
