//! Taking over what is in the cluster and not in the state.
//!
//! The Go operator may have applied it, or we did and the state was lost or restored from a backup.

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value as Json;

use super::Work;
use crate::api::finalizer;
use crate::cluster::{self, Desired, Entry, LiveObjects, Target};
use crate::controller::addon::plan::Plan;
use crate::controller::addon::render::{Rendered, rehearse};
use crate::controller::addon::state::Journey;
use crate::controller::addon::workload::unreachable;
use crate::controller::problem::Problem;

impl Work<'_> {
    /// Adopts the chart's objects that the state lacks, and puts what was inherited into its render.
    ///
    /// Returns the objects that it has read, and whether it found the chart installed.
    pub(super) async fn inherit(
        &mut self,
        chart: &str,
        rendered: &mut Rendered,
        plan: &Plan<'_>,
    ) -> Result<(LiveObjects, bool), Problem> {
        let mut live = self.read_unknown(chart, rendered, plan).await?;
        let state = &self.store.state;
        let found: Vec<&Desired> = (rendered.objects())
            .filter(|it| {
                !state.inventory.contains(&it.id) && live.get(&it.id).is_some_and(cluster::is_ours)
            })
            .collect();
        let is_plain = |object: &Desired| object.annotation("helm.sh/hook").is_none();
        // What is protected may be left from a chart that was removed.
        let proves_install = |it: &&Desired| {
            is_plain(it)
                && (live.get(&it.id)).is_some_and(|live| !cluster::is_protected(&it.id, live))
        };
        let is_adopted = !state.is_installed(chart) && found.iter().any(proves_install);
        let is_install = plan.progress().journey == Journey::Install;
        self.has_found_install |=
            is_adopted && is_install && state.inventory.entries().next().is_none();

        let connection = &self.at.workload.connection;
        (cluster::take_over(connection, found.clone(), &mut live).await).map_err(failed)?;
        if rendered.has_new_values {
            self.keep_live_values(chart, rendered, &live).await?;
        }
        let occasion = self.at.inputs.occasion(chart, &plan.progress().release);
        if is_adopted && is_install {
            self.hold_pods(rendered, &live, &occasion).await?;
        }
        // The Go operator applied hooks as plain objects. Listed, they are pruned in their time.
        let entry = |it: &&Desired| {
            if is_plain(it) {
                Entry::of(it)
            } else {
                Entry::of_hook(it)
            }
        };
        self.store.state.inventory.announce(found.iter().map(entry));

        let objects = rendered.objects_mut();
        let held = (self.store.state.inherited).lay_over(objects, &occasion, Timestamp::now());
        rendered.warnings.extend(held.iter().map(|id| {
            format!("chart {chart}: the pod template of {id} differs from the release's; it is left until the release or the values change")
        }));
        for job in rendered
            .resolved
            .objects
            .iter()
            .filter(|_| is_adopted && is_install)
        {
            let expires = job.id.is("batch", "Job")
                && job.body["spec"]["ttlSecondsAfterFinished"].is_number();
            if expires && live.get(&job.id).is_none() {
                self.store.state.inventory.insert(Entry::of_finished(job));
            }
        }
        Ok((live, is_adopted))
    }

    /// Reads the objects that the state lacks, and those that are to get a value that it lacks.
    ///
    /// A first install reads only a sample unless that finds something. Its writes then
    /// succeed only where the object does not exist.
    async fn read_unknown(
        &self,
        chart: &str,
        rendered: &Rendered,
        plan: &Plan<'_>,
    ) -> Result<LiveObjects, Problem> {
        let (state, connection) = (&self.store.state, &self.at.workload.connection);
        let unknown = || (rendered.objects()).filter(|it| !state.inventory.contains(&it.id));
        let holders = (rendered.objects())
            .filter(|it| rendered.has_new_values && rendered.holders.contains(&it.id));
        let holders: Vec<_> = holders.collect();
        let mut sample = holders.clone();
        sample.extend(unknown().find(|it| !it.id.holds_other_data()));

        let mut live = LiveObjects::default();
        live.read(connection, sample.clone())
            .await
            .map_err(unreachable)?;
        if let Some((id, why)) = holders
            .iter()
            .find_map(|it| Some((&it.id, live.refusal(&it.id)?)))
        {
            let message =
                format!("{id} may hold a key that must be kept, and cannot be read: {why}");
            return Err(Problem::retry("ObjectRejected", message));
        }
        // The Go operator may have been stopped before it noted its first install.
        let was_managed = (self.at.addon.finalizers().iter()).any(|name| name == finalizer::ADDON);
        let is_first_install =
            !(plan.progress().was_installed || was_managed || state.is_installed(chart));
        let has_hooks = rendered.hooks.parts().any(|part| !part.objects.is_empty());
        if !is_first_install || has_hooks || sample.iter().any(|it| live.get(&it.id).is_some()) {
            let unknown: Vec<_> = unknown().collect();
            live.read(connection, unknown).await.map_err(unreachable)?;
        }
        Ok(live)
    }

    /// Where a value that was generated just now would replace one that the state never knew, that one stays.
    async fn keep_live_values(
        &mut self,
        chart: &str,
        rendered: &Rendered,
        live: &LiveObjects,
    ) -> Result<(), Problem> {
        let (at, state) = (&self.at, &mut self.store.state);
        let ours = |object: &Desired| live.get(&object.id).filter(|live| cluster::is_ours(live));
        if !rendered.objects().any(|object| ours(object).is_some()) {
            return Ok(());
        }
        let earlier = state.generated(chart, &at.outline.charts);
        let other = rehearse(
            at.release.load().await?,
            chart,
            &at.inputs,
            &at.workload,
            earlier,
        )
        .await?;
        for object in rendered.objects() {
            let known = match state.inventory.get(&object.id).map(Entry::fields) {
                None => None,
                Some(None) => continue,
                Some(fields) => fields,
            };
            let other = other
                .objects()
                .find(|it| it.id == object.id)
                .unwrap_or(object);
            let live = ours(object).unwrap_or(&Json::Null);
            (state.inherited).keep_generated(object, &other.body, live, known.as_ref());
        }
        Ok(())
    }

    /// Keeps each pod template that the render would change, so that adoption restarts no pod.
    async fn hold_pods(
        &mut self,
        rendered: &Rendered,
        live: &LiveObjects,
        occasion: &str,
    ) -> Result<(), Problem> {
        let state = &mut self.store.state;
        let mut tried: Vec<_> = rendered.objects().cloned().collect();
        (state.inherited).lay_over(tried.iter_mut().collect(), occasion, Timestamp::now());
        for (object, tried) in rendered.resolved.objects.iter().zip(tried) {
            let (Some(live), Some(pointer)) = (live.get(&object.id), object.id.pod_template())
            else {
                continue;
            };
            let mut target = Target::new(tried, &state.inventory);
            target.live = Some(live.clone());
            let template = live.pointer(pointer).unwrap_or(&Json::Null);
            match cluster::try_write(&self.at.workload.connection, &target).await {
                Ok(written) if written.object.pointer(pointer) == Some(template) => {}
                Err(error) if error.affects_every_request() => return Err(unreachable(error)),
                _ => state
                    .inherited
                    .hold(object, pointer, template.clone(), occasion),
            }
        }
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
        let status =
            (error.status()).map_or("an unreadable answer".into(), |code| code.to_string());
        let message = format!(
            "the workload cluster refuses the takeover of its objects with {status}; nothing of the chart is applied"
        );
        Problem::retry("ObjectRejected", message)
    }
}
