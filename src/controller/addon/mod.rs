//! Gives each Cluster of one of our classes its addons.

mod install;
mod object;
mod render;
mod state;
mod workload;

use std::sync::Arc;
use std::time::Duration;

pub use object::key_for;
use serde_json::Value as Json;

use self::install::Install;
use self::render::Inputs;
use self::state::Store;
use self::workload::Workload;
use super::capi::{self, ClusterView};
use super::problem::{Context, Problem};
use super::queue::{Controller, Key, Place, Requeue};
use super::report::{Report, edit};
use super::{Operator, content};
use crate::api::{ClusterAddon, ConditionType};
use crate::cluster::Path;
use crate::release::{Release, Stage, Step};

const RESYNC: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Addons;

impl Controller for Addons {
    const KIND: &str = "ClusterAddon";
    type Shared = Operator;

    async fn pass(
        &mut self,
        operator: &Operator,
        key: &Key,
        place: &mut Place,
    ) -> Result<Requeue, Problem> {
        let path = Path::of::<ClusterAddon>(&key.namespace, &key.name);
        let addon: Option<ClusterAddon> = operator
            .management
            .get(&path)
            .await
            .doing("reading the ClusterAddon")?;
        let cluster = match object::cluster_for(key) {
            Some(cluster) => capi::read_cluster(operator, &cluster, None)
                .await?
                .map(|found| (cluster, found)),
            None => None,
        };
        let view = cluster
            .as_ref()
            .map(|(_, cluster)| ClusterView::of(cluster));
        let hands_off = view
            .as_ref()
            .is_some_and(|view| view.paused || view.deleting);

        let Some(mut addon) = addon else {
            let is_ours = view
                .and_then(|view| operator.releases.get(&view.release?))
                .is_some();
            if let Some((_, cluster)) = cluster.filter(|_| is_ours && !hands_off) {
                // Its appearance brings the next pass.
                object::create(operator, key, &cluster).await?;
            }
            return Ok(Requeue::Never);
        };
        if addon.metadata.deletion_timestamp.is_some() {
            return object::release(operator, &mut addon)
                .await
                .map(|()| Requeue::Never);
        }
        if hands_off {
            return Ok(Requeue::Never);
        }
        let mut report = Report::begin(&addon);
        let result = provide(operator, &mut addon, cluster, &mut report, place).await;
        report
            .finish(
                operator,
                &addon,
                result.map(|()| Requeue::After(RESYNC)),
                RESYNC,
            )
            .await
    }
}

async fn provide(
    operator: &Operator,
    addon: &mut ClusterAddon,
    cluster: Option<(Key, Json)>,
    report: &mut Report<ClusterAddon>,
    place: &mut Place,
) -> Result<(), Problem> {
    object::check_reference(addon)?;
    let Some((cluster_key, cluster)) = cluster else {
        let absent = Problem::wait(
            "ClusterNotFound",
            "waiting for the Cluster that spec.clusterRef names",
        );
        return report
            .conditions
            .track(ConditionType::ClusterReady, Err(absent));
    };
    object::adopt(operator, addon, &cluster).await?;
    let view = ClusterView::of(&cluster);
    let release = place.while_waiting(release_for(operator, &view)).await?;
    let steps = release.steps(Stage::AfterControlPlaneInitialized);
    report.status.stages = install::pending(steps);
    report
        .conditions
        .track(ConditionType::EvaluatedCel, refuse_waits(steps))?;

    let workload = if view.initialized {
        Workload::reach(operator, &cluster_key, place).await
    } else {
        Err(Problem::wait(
            "ControlPlaneNotInitialized",
            "waiting for the Cluster's control plane to be initialized",
        ))
    };
    let workload = report
        .conditions
        .track(ConditionType::ClusterReady, workload)?;
    let install = Install {
        release: &release,
        inputs: Inputs::gather(operator, &cluster_key, cluster, release.clone()).await?,
        store: Store::open(operator, addon, &workload.identity).await?,
        workload,
        lines: Vec::new(),
        warnings: Vec::new(),
    };
    let installed = install.run(steps, &mut report.status).await;
    report
        .conditions
        .track(ConditionType::HelmChartApplied, installed)?;

    edit(operator, addon, |addon| {
        addon.spec.cluster_stack = Some(release.name().class_name());
        addon.spec.version = Some(release.metadata().versions.components.cluster_addon.clone());
        addon.spec.hook = None;
    })
    .await?;
    report.conditions.advance(addon.metadata.generation);
    Ok(())
}

/// The content of the release that the Cluster's class belongs to.
async fn release_for(operator: &Operator, cluster: &ClusterView) -> Result<Arc<Release>, Problem> {
    let Some(key) = &cluster.release else {
        return Err(Problem::wait(
            "ReleaseNotFound",
            "the Cluster's class is not that of a cluster stack release",
        ));
    };
    let release = operator.releases.get(key).ok_or_else(|| {
        Problem::wait("ReleaseNotFound", format!("ClusterStackRelease {key} does not exist; add its version to a ClusterStack in that namespace"))
    })?;
    let about_release = |problem: Problem| Problem {
        message: format!("ClusterStackRelease {key}: {}", problem.message),
        ..problem
    };
    let pins = content::pins_of(&release).map_err(about_release)?;
    if pins.is_none() && content::is_pinned(operator, &release) {
        let ready = release
            .status
            .as_ref()
            .and_then(|status| ConditionType::Ready.find(&status.conditions));
        let why = ready
            .and_then(|ready| ready.message.as_deref())
            .unwrap_or("it is being downloaded");
        return Err(about_release(Problem::wait("ReleaseNotReady", why)));
    }
    Ok(content::fetch(operator, &release, pins.as_ref())
        .await
        .map_err(about_release)?
        .release)
}

fn refuse_waits(steps: &[Step]) -> Result<(), Problem> {
    let refusal = |step: &Step| {
        let pre = step
            .wait_for_pre_condition
            .as_ref()
            .map(|_| "waitForPreCondition");
        let wait = pre.or(step
            .wait_for_post_condition
            .as_ref()
            .map(|_| "waitForPostCondition"))?;
        let message = format!(
            "step {} of stage AfterControlPlaneInitialized has a {wait}, which this version cannot evaluate; use a release without it",
            step.name
        );
        Some(Problem::stall("WaitUnsupported", message))
    };
    Problem::combine(steps.iter().filter_map(refusal).collect())
}
