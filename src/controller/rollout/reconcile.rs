//! One reconcile of a ClusterStackRollout.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;

use super::orders::Orders;
use super::rights::Rights;
use super::{settings, status};
use crate::addon::key_for;
use crate::api::{
    ClusterStack, ClusterStackRollout, ClusterStackRolloutStatus, ConditionType, annotation,
};
use crate::cluster::Path;
use crate::controller::operator::Operator;
use crate::controller::pause;
use crate::controller::runtime::{Controller, Halt, Permit, Report, Reported, Requeue, edit};

use crate::key::Key;
use crate::management::Context;
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::render_pool::off_thread;
use crate::rollout::{self, Fleet, Policy, Progress, SigningKey};

/// Watches tell of everything but a right that has been granted.
const PERIOD: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Rollouts {
    orders: Orders,
    rights: Rights,
    /// The UID and the generation whose expressions were found to be sound.
    checked: (Option<String>, Option<i64>),
    /// The clusters that an event has named as `AheadOfWave`.
    jumped: BTreeSet<Key>,
    /// When a window next opens or closes.
    wake: Option<Timestamp>,
}

impl Controller for Rollouts {
    const KIND: &str = "ClusterStackRollout";
    type Shared = Operator;

    async fn reconcile(
        &mut self,
        operator: &Operator,
        key: &Key,
        _: &mut Permit,
    ) -> Result<Requeue, Problem> {
        let path = Path::of::<ClusterStackRollout>(&key.namespace, &key.name);
        let rollout: Option<ClusterStackRollout> =
            (operator.management.get(&path).await).context("reading the ClusterStackRollout")?;
        let Some(mut rollout) = rollout.filter(|it| it.metadata.deletion_timestamp.is_none())
        else {
            return Ok(Requeue::Never);
        };
        if !operator.leads(&rollout) {
            return Ok(Requeue::Never);
        }
        let stack = (operator.stacks).get(&Key::new(&key.namespace, &rollout.spec.stack));
        let mut report = Report::begin(&rollout);
        if let Some(why) = pause::by_annotation(&rollout).or_else(|| pause_of(stack.as_deref()?)) {
            let writer = operator.status_writer();
            return report.halt(writer, &rollout, &Halt::Paused(why)).await;
        }

        (report.status, self.wake) = (ClusterStackRolloutStatus::default(), None);
        let result = self.advance(operator, &mut rollout, &mut report).await;
        if let Err(problem) = &result {
            report
                .conditions
                .refute(ConditionType::Progressing, problem);
        }
        if rollout.spec.suspend {
            report.conditions.set(ConditionType::Suspended, None);
        }
        let until =
            |time| Duration::try_from(Timestamp::now().duration_until(time)).unwrap_or_default();
        let period = self.wake.map_or(PERIOD, |it| until(it).min(PERIOD));
        let writer = operator.status_writer();
        (report.finish(
            writer,
            &rollout,
            result.map(|()| Requeue::After(period)),
            period,
        ))
        .await
    }
}

impl Rollouts {
    async fn advance(
        &mut self,
        operator: &Operator,
        rollout: &mut ClusterStackRollout,
        report: &mut Report<ClusterStackRollout>,
    ) -> Result<(), Problem> {
        let (management, seen) = (&operator.management, Arc::new(rollout.clone()));
        let (policy, mut before) = (self.read_policy(&seen).await?, Progress::resume(&seen)?);
        if before.signing_key.is_none() {
            before.signing_key = Some(SigningKey::random()?);
        }
        let (home, scope) = (seen.namespace_name(), &operator.settings.scope);
        let clusters = operator.clusters.filter(|_, cluster| {
            cluster
                .release
                .as_ref()
                .is_some_and(|it| it.namespace == home)
                && !scope.filters_out(&cluster.labels)
        });
        let addons: Vec<_> = (clusters.iter())
            .map(|(key, _)| operator.addons.get(&key_for(key)))
            .collect();
        let clusters = (clusters.iter().zip(&addons))
            .map(|((key, cluster), addon)| (key, &**cluster, addon.as_ref().map(|it| &it.rollout)));
        let mut namespace = operator.namespace(home);
        namespace.insert(seen.clone());
        let mut fleet = Fleet::gather(&namespace, &seen.name_any(), policy, &before, clusters)?;
        self.orders.mark(&mut fleet.members);
        let mut plan = rollout::plan(&fleet, before.clone(), Timestamp::now());

        let target = &fleet.route.target.revision.settings;
        settings::store(&management.content, home, &mut plan.progress, target).await?;
        let text = plan.progress.encode()?;
        let store = |it: &mut ClusterStackRollout| {
            drop(
                it.annotations_mut()
                    .insert(annotation::PROGRESS.into(), text),
            )
        };
        edit(management, rollout, store).await?;
        report
            .events
            .extend(status::news(&fleet, &before, &plan.progress));

        let starting = plan
            .orders
            .iter()
            .map(|(place, _)| &*fleet.members[*place].key.namespace);
        let written = starting.chain([home]).filter(|_| !fleet.is_external());
        for namespace in written.collect::<BTreeSet<_>>() {
            self.rights.check(management, namespace).await?;
        }

        (report.events).extend(status::jumps(&fleet, &plan, &mut self.jumped));
        let sent = self.orders.send(management, &fleet.members, &plan).await;
        self.wake = plan.wake;
        match (status::describe(report, &fleet, &plan), sent) {
            (Err(stall), _) if stall.next == Next::Stall => Err(stall),
            (described, sent) => sent.and(described),
        }
    }

    async fn read_policy(&mut self, rollout: &ClusterStackRollout) -> Result<Policy, Problem> {
        let (policy, spec) = (
            Policy::read(&rollout.spec)?,
            (rollout.uid(), rollout.metadata.generation),
        );
        if self.checked != spec {
            let copy = policy.clone();
            off_thread(move || copy.check_expressions()).await??;
            self.checked = spec;
        }
        Ok(policy)
    }
}

/// A stack is paused during `clusterctl move`, when only some of the Clusters may be there.
fn pause_of(stack: &ClusterStack) -> Option<Problem> {
    let paused = ConditionType::Paused.find(&stack.status.as_ref()?.conditions)?;
    let problem = Problem::wait(
        Reason::parse(paused.reason.as_ref()?),
        paused.message.as_ref()?,
    );
    Some(problem.within(format_args!("ClusterStack {}", stack.name_any())))
}
