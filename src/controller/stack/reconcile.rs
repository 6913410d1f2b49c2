//! One reconcile of a ClusterStack.

use std::time::Duration;

use super::listing::ListingCache;
use super::moving::{self, MoveWatch};
use super::plan::{Owned, Wanted, plan};
use super::provider::Template;
use super::{owning, status};
use crate::api::{Channel, ClusterStack, ConditionType, Interval};
use crate::cluster::Path;
use crate::controller::operator::Operator;
use crate::controller::runtime::{Controller, Halt, Permit, Report, Requeue};
use crate::controller::{no_effect, pause};
use crate::key::Key;
use crate::management::{Context, Reader};
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::release::{Series, Version};

const DEFAULT_INTERVAL: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Stacks {
    listing: ListingCache,
    moving: MoveWatch,
}

impl Controller for Stacks {
    const KIND: &str = "ClusterStack";
    type Shared = Operator;

    async fn reconcile(
        &mut self,
        operator: &Operator,
        key: &Key,
        permit: &mut Permit,
    ) -> Result<Requeue, Problem> {
        let tracker = operator.dependencies.track(Self::KIND, key);
        let path = Path::of::<ClusterStack>(&key.namespace, &key.name);
        let stack: Option<ClusterStack> = operator
            .management
            .get(&path)
            .await
            .context("reading the ClusterStack")?;
        // The garbage collector deletes its releases, and their finalizers do the rest.
        let Some(stack) = stack.filter(|stack| stack.metadata.deletion_timestamp.is_none()) else {
            return Ok(Requeue::Never);
        };
        if !operator
            .settings
            .scope
            .covers(kube::ResourceExt::labels(&stack))
        {
            return Ok(Requeue::Never);
        }
        let interval = stack
            .spec
            .interval
            .as_ref()
            .and_then(Interval::duration)
            .unwrap_or(DEFAULT_INTERVAL);
        let mut report = Report::begin(&stack);
        let reader = tracker.reader(&operator.management);
        if let Some(why) = self.pause(operator, reader, &stack).await? {
            let writer = operator.status_writer();
            return report.halt(writer, &stack, &Halt::Paused(why)).await;
        }
        let unlabelled = moving::label_references(reader, &stack).await;
        if stack.spec.suspend {
            let writer = operator.status_writer();
            return report.halt(writer, &stack, &Halt::Suspended).await;
        }
        (report.conditions).set_warnings(no_effect::in_stack(&stack).into_iter().chain(unlabelled));
        let result = self
            .resolve(operator, reader, &stack, interval, &mut report, permit)
            .await;
        let writer = operator.status_writer();
        let requeue = report.finish(writer, &stack, result, interval).await?;
        Ok(self.listing.in_time(requeue))
    }
}

impl Stacks {
    async fn pause(
        &mut self,
        operator: &Operator,
        reader: Reader<'_>,
        stack: &ClusterStack,
    ) -> Result<Option<Problem>, Problem> {
        let annotated = pause::by_annotation(stack);
        let (None, Ok((series, wanted, _))) = (&annotated, read_spec(stack)) else {
            return Ok(annotated);
        };
        let releases = (operator.releases).keys(|_, release| owning::owns(stack, release));
        let versions = releases
            .iter()
            .filter_map(|key| series.version_of(&key.name));
        let owned: Vec<_> = versions.map(|it| series.release(it).class_name()).collect();
        let named = wanted.versions.into_iter();
        let named: Vec<_> = named.map(|it| series.release(it).class_name()).collect();
        self.moving.check(reader, stack, &owned, &named).await
    }

    async fn resolve(
        &mut self,
        operator: &Operator,
        reader: Reader<'_>,
        stack: &ClusterStack,
        interval: Duration,
        report: &mut Report<ClusterStack>,
        permit: &mut Permit,
    ) -> Result<Requeue, Problem> {
        // An invalid spec lists nothing, so a listing that is due must not bring the next reconcile forward.
        let (series, mut wanted_by_spec, template) =
            read_spec(stack).inspect_err(|_| self.listing = ListingCache::default())?;
        let bans = operator.bans_with(stack);
        let is_allowed = |it: &Version| !bans.is_blocked(&series.release(it.clone()).object_name());
        let manager = owning::Owner {
            management: &operator.management,
            releases: &operator.releases,
            release_queue: &operator.release_queue,
            clusters: &operator.clusters,
            scope: &operator.settings.scope,
            stack,
            template: template.as_ref(),
            series: &series,
            bans: &bans,
        };

        manager.adopt_orphans(&operator.stacks).await?;
        // Named versions come first, so that a slow or failed listing does not hold them up.
        let mut claims = manager.claim_all(&wanted_by_spec.versions).await;
        let offer = permit
            .while_waiting(self.listing.offer(
                operator.downloader(reader),
                stack,
                &series,
                interval,
            ))
            .await;
        let offer = report
            .conditions
            .track(ConditionType::ReleasesSynced, offer);

        let named = wanted_by_spec.versions.clone();
        if let (true, Ok(offer)) = (stack.spec.auto_subscribe, &offer) {
            let awaited = &manager.awaited() & offer.on(stack.spec.channel);
            wanted_by_spec.versions.extend(awaited);
        }

        if stack.spec.auto_subscribe {
            let offered = offer.as_ref().ok().map(|it| it.on(stack.spec.channel));
            let owned: Vec<_> = manager
                .owned()
                .into_iter()
                .map(|(it, _)| it.version)
                .collect();
            let is_known =
                |it: &Version| owned.contains(it) || offered.is_some_and(|all| all.contains(it));
            (wanted_by_spec.versions).extend(
                rolled_out(operator, stack)
                    .filter(is_known)
                    .filter(is_allowed),
            );
        }

        let published = (offer.as_ref().ok()).map(|offer| {
            offer
                .stable
                .iter()
                .filter(|it| is_allowed(it))
                .cloned()
                .collect()
        });
        let plan_for = |owned: &[(Owned, _)]| {
            let facts: Vec<_> = owned.iter().map(|(facts, _)| facts.clone()).collect();
            plan(&wanted_by_spec, published.as_ref(), &facts)
        };
        let mut owned = manager.owned();
        if !plan_for(&owned).surplus.is_empty() {
            // Whether a release is deleted depends on the other releases, and the cache may be
            // stale for any of them.
            owned = manager.read_owned().await?;
        }
        let plan = plan_for(&owned);
        claims.extend(manager.claim_all(&(&plan.wanted - &named)).await);
        for (Owned { version, .. }, release) in &owned {
            if plan.surplus.contains(version) {
                claims.extend(manager.give_up(release).await.err());
            } else if !plan.wanted.contains(version) {
                claims.extend(manager.keep(release).await.err());
            }
        }
        if let Some(template) = &template {
            let kept = owned
                .iter()
                .filter(|(facts, _)| !plan.surplus.contains(&facts.version));
            let controlled = kept
                .map(|(_, release)| &**release)
                .filter(|release| manager.controls(release));
            claims.extend(
                template
                    .apply(
                        reader,
                        &operator.settings.class_policy,
                        stack,
                        controlled.collect(),
                    )
                    .await
                    .err(),
            );
        }
        if let Some(stale) = claims.iter().find(|problem| problem.next == Next::Reread) {
            return Err(stale.clone());
        }

        status::describe(
            report,
            stack,
            &series,
            &owned,
            offer
                .as_ref()
                .ok()
                .map(|offer| offer.on(stack.spec.channel)),
        );
        Problem::combine(claims)?;
        check_overrides(stack)?;
        status::readiness(&series, &wanted_by_spec, &plan.wanted, &owned, offer.err())?;
        Ok(Requeue::After(interval))
    }
}

/// The versions that rollouts of the stack name.
fn rolled_out(operator: &Operator, stack: &ClusterStack) -> impl Iterator<Item = Version> {
    let stack = Key::of(&stack.metadata);
    let rollouts = (operator.rollouts)
        .filter(|key, it| key.namespace == stack.namespace && it.spec.stack == stack.name);
    (rollouts.into_iter()).filter_map(|(_, it)| it.spec.version.as_ref()?.parse().ok())
}

/// Checks the overrides. An invalid override still reaches the releases, where it keeps their
/// clusters unchanged.
fn check_overrides(stack: &ClusterStack) -> Result<(), Problem> {
    let overrides = stack.spec.addon_overrides.iter().enumerate();
    let faults =
        overrides.filter_map(|(index, it)| it.check(&format!("addonOverrides[{index}]")).err());
    Problem::combine(
        faults
            .map(|why| Problem::stall(Reason::InvalidSpec, why))
            .collect(),
    )
}

fn read_spec(stack: &ClusterStack) -> Result<(Series, Wanted, Option<Template<'_>>), Problem> {
    let spec = &stack.spec;
    let invalid = |error| Problem::stall(Reason::InvalidSpec, error);
    let series = spec.series().map_err(invalid)?;
    let versions = spec
        .versions
        .iter()
        .map(|version| version.parse().map_err(invalid))
        .collect::<Result<_, _>>()?;
    Ok((
        series,
        Wanted {
            versions,
            subscribed: spec.auto_subscribe && spec.channel == Channel::Stable,
        },
        Template::of(stack)?,
    ))
}
