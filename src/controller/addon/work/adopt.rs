//! Taking over a chart whose objects are in the cluster and not in the state.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value as Json;

use super::Work;
use crate::api::finalizer;
use crate::cluster::{self, Desired, Entry};
use crate::controller::addon::inherited::pod_template;
use crate::controller::addon::plan::Plan;
use crate::controller::addon::render::{Rendered, rehearse};
use crate::controller::addon::state::Journey;
use crate::controller::addon::workload::unreachable;
use crate::controller::problem::Problem;

impl Work<'_> {
    /// Adopts the chart's objects if that is due, and puts what was inherited into its render.
    pub(super) async fn inherit(
        &mut self,
        chart: &str,
        rendered: &mut Rendered,
        plan: &Plan<'_>,
    ) -> Result<(), Problem> {
        let occasion = self.at.inputs.occasion(chart, &plan.progress().release);
        // The Go operator may have been stopped before it noted its first install.
        let was_managed = self
            .at
            .addon
            .finalizers()
            .iter()
            .any(|name| name == finalizer::ADDON);
        if (plan.progress().is_adopted || was_managed) && !self.store.state.is_installed(chart) {
            let holds_pods = plan.progress().journey == Journey::Install;
            self.adopt(chart, rendered, holds_pods.then_some(&occasion))
                .await?;
        }
        let objects = rendered.objects_mut();
        let held = (self.store.state.inherited).lay_over(objects, &occasion, Timestamp::now());
        rendered.warnings.extend(held.iter().map(|id| {
            format!("chart {chart}: the pod template of {id} differs from the release's; it is left until the release or the values change")
        }));
        Ok(())
    }

    /// `hold` is the occasion for which pod templates that differ are held, if they are.
    async fn adopt(
        &mut self,
        chart: &str,
        rendered: &Rendered,
        hold: Option<&str>,
    ) -> Result<(), Problem> {
        let (state, connection) = (&self.store.state, &self.at.workload.connection);
        let mut seen = BTreeSet::new();
        let is_new = |object: &&Desired| {
            !state.inventory.contains(&object.id) && seen.insert(object.id.clone())
        };
        let objects: Vec<_> = rendered.objects().filter(is_new).collect();
        let live = cluster::take_over(connection, &objects)
            .await
            .map_err(failed)?;
        if live.iter().all(Option::is_none) {
            return Ok(());
        }

        let previous = state.generated(chart, &self.at.outline.charts);
        let release = self.at.release.load().await?;
        let other = rehearse(release, chart, &self.at.inputs, &self.at.workload, previous).await?;
        let mut inherited = state.inherited.clone();
        for (object, live) in objects.iter().zip(&live) {
            let other = other
                .objects()
                .find(|it| it.id == object.id)
                .unwrap_or(object);
            inherited.keep_generated(object, &other.body, live.as_ref().unwrap_or(&Json::Null));
        }

        let mut tried: Vec<_> = objects.iter().copied().cloned().collect();
        inherited.lay_over(
            tried.iter_mut().collect(),
            hold.unwrap_or_default(),
            Timestamp::now(),
        );
        let mut hooks = Vec::new();
        for ((object, tried), live) in objects.iter().zip(&tried).zip(&live) {
            let Some(live) = live else { continue };
            if !rendered
                .resolved
                .objects
                .iter()
                .any(|plain| plain.id == object.id)
            {
                // The Go operator applied hooks as plain objects. Listed, they are pruned in their time.
                hooks.push(Entry::of_hook(object));
            } else if let (Some(occasion), Some(pointer)) = (hold, pod_template(&object.id)) {
                let compared = cluster::compare(connection, tried, &[])
                    .await
                    .map_err(failed)?;
                let template = live.pointer(pointer).unwrap_or(&Json::Null);
                if !(compared.applied)
                    .is_ok_and(|applied| applied.pointer(pointer) == Some(template))
                {
                    inherited.hold(object, pointer, template.clone(), occasion);
                }
            }
        }
        self.store.state.inventory.announce(hooks);
        self.store.state.inherited = inherited;
        Ok(())
    }
}

fn failed(error: cluster::Error) -> Problem {
    if error.affects_every_request() {
        unreachable(error)
    } else if error.is_conflict() {
        Problem::reread()
    } else {
        // The server's words may quote a Secret.
        let status = error
            .status()
            .map_or("an unreadable answer".into(), |code| code.to_string());
        Problem::retry(
            "ObjectRejected",
            format!(
                "the workload cluster refuses the takeover of its objects with {status}; nothing of the chart is applied"
            ),
        )
    }
}
