//! Taking over a chart whose objects are in the cluster and not in the state.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::Value as Json;

use super::Work;
use crate::api::finalizer;
use crate::cluster::{self, Desired, Entry};
use crate::controller::addon::inherited::pod_template;
use crate::controller::addon::plan::Plan;
use crate::controller::addon::render::{Rendered, render};
use crate::controller::addon::state::Journey;
use crate::controller::addon::workload::unreachable;
use crate::controller::problem::Problem;
use crate::template::generated::Generator;

/// Changes every part of a date and a time.
const MUCH_LATER: SignedDuration = SignedDuration::from_secs(34_567_891);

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
        let objects = &mut rendered.resolved.objects;
        let held = (self.store.state.inherited).lay_over(objects, &occasion, Timestamp::now());
        rendered.warnings.extend(held.iter().map(|id| {
            format!("chart {chart}: the pod template of {id} differs from the release's; it is left until the release or the values change")
        }));
        Ok(())
    }

    async fn adopt(
        &mut self,
        chart: &str,
        rendered: &Rendered,
        hold: Option<&str>,
    ) -> Result<(), Problem> {
        let is_unlisted = |object: &&Desired| !self.store.state.inventory.contains(&object.id);
        let objects: Vec<_> = rendered
            .resolved
            .objects
            .iter()
            .filter(is_unlisted)
            .collect();
        let hooks = rendered.hooks.parts().flat_map(|part| &part.objects);
        let hooks: Vec<_> = hooks.filter(is_unlisted).collect();
        let connection = &self.at.workload.connection;
        let live = cluster::take_over(connection, &objects)
            .await
            .map_err(failed)?;

        let mut inherited = self.store.state.inherited.clone();
        if live.iter().any(Option::is_some) {
            let generator = Generator::fresh(Timestamp::now() + MUCH_LATER).rehearsing();
            let release = self.at.release.load().await?;
            let other = render(
                release,
                chart,
                &self.at.inputs,
                &self.at.workload,
                generator,
            )
            .await?;
            for (&object, live) in objects.iter().zip(&live) {
                let Some(live) = live else { continue };
                if let Some(other) = other.resolved.objects.iter().find(|it| it.id == object.id) {
                    inherited.keep_generated(object, &other.body, live);
                }
                if let (Some(occasion), Some(pointer)) = (hold, pod_template(&object.id)) {
                    let mut tried = [object.clone()];
                    inherited.lay_over(&mut tried, occasion, Timestamp::now());
                    let compared = cluster::compare(connection, &tried[0], &[])
                        .await
                        .map_err(failed)?;
                    let template = live.pointer(pointer).unwrap_or(&Json::Null);
                    if !(compared.applied)
                        .is_ok_and(|applied| applied.pointer(pointer) == Some(template))
                    {
                        inherited.keep(object, pointer, template, hold);
                    }
                }
            }
        }
        // The Go operator applied hooks as plain objects. Listed, they are pruned in their time.
        for hook in hooks {
            if cluster::take_over(connection, &[hook])
                .await
                .map_err(failed)?[0]
                .is_some()
            {
                self.store.state.inventory.announce([Entry::of_hook(hook)]);
            }
        }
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
