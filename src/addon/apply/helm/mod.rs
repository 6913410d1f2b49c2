//! Adopts a Helm release: its objects become a chart's, and Helm's record is set aside.
//!
//! The state is saved first, then the objects are taken over, and the latest record goes last. Until
//! then Helm has the release, so an interrupted adoption starts again from that record.

mod lacking;
pub mod recorded;

use std::collections::{BTreeMap, BTreeSet};

use self::recorded::Recorded;
use super::adopt::{hold_pods, keep_live_values, refused};
use super::writer::Writer;
use crate::addon::plan::Plan;
use crate::addon::render::generated::Generated;
use crate::addon::render::{Rendered, Renderer};
use crate::addon::state::ChartState;
use crate::addon::state::adoption::TrialAdoption;
use crate::addon::workload::unreachable;
use crate::addon::{Request, State, Workload};
use crate::cluster::{
    self, Desired, Entry, HelmError, HelmHistory, HelmManagers, LiveObjects, ObjectId, Takeover,
};
use crate::event::Event;
use crate::helm::Record;
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::enumerate;

/// An adoption that is worked out, and of which nothing is written yet.
pub struct Adoption {
    release: Key,
    revision: u32,
    history: HelmHistory,
    /// Several charts may have one release name.
    pub charts: BTreeSet<String>,
    /// The inventory entries of the objects that are taken over.
    entries: BTreeMap<ObjectId, Entry>,
    takeover: Takeover,
    /// The objects as they will be once they are taken over.
    pub live: LiveObjects,
    /// The values of the release that the charts do not have.
    pub lacking: Vec<String>,
}

/// What an adoption is worked out from.
#[derive(Clone, Copy)]
pub struct Adopter<'a> {
    pub request: &'a Request<'a>,
    pub renderer: &'a Renderer<'a>,
    pub plan: &'a Plan<'a>,
}

impl Adopter<'_> {
    /// Adopts the chart's Helm release, if it has one and may. Returns the charts that have.
    pub async fn adopt(
        self,
        chart: &str,
        writer: &mut Writer<'_>,
    ) -> Result<BTreeSet<String>, Problem> {
        let Some(mut adoption) = self
            .prepare(chart, &mut writer.store.state, &writer.workload)
            .await?
        else {
            return Ok(BTreeSet::new());
        };
        writer.prepare_write().await?;
        let (connection, release) = (&writer.workload.connection, &adoption.release);
        let sent = adoption.takeover.send(connection, &mut adoption.live).await;
        sent.map_err(refused)?;
        (adoption.history.set_aside(connection).await).map_err(refused)?;
        // Helm may have begun another revision in the meantime.
        let rest = HelmHistory::read(connection, release).await;
        if rest.map_err(|it| failed(release, it))?.last_revision() > 0 {
            return Err(Problem::reread());
        }
        (writer.observations.seen).retain(|id, _| !adoption.entries.contains_key(id));
        writer.log.is_active = true;
        writer.log.events.push(Event::normal(
            Reason::Adopted,
            adoption.describe("has adopted"),
        ));
        if !adoption.lacking.is_empty() {
            let values = enumerate(&adoption.lacking, ", ");
            let message =
                format!("the Helm release {release} had values that the stack lacks: {values}");
            writer
                .log
                .events
                .push(Event::warning(Reason::Adopted, message));
        }
        Ok(adoption.charts)
    }

    /// Changes the state as the adoption of the chart's Helm release does, and writes nothing.
    pub async fn prepare(
        self,
        chart: &str,
        state: &mut State,
        workload: &Workload,
    ) -> Result<Option<Adoption>, Problem> {
        let release = self.renderer.inputs.effective.helm_release(chart);
        if (state.trial_adoptions.iter()).any(|it| it.is_undone && it.release() == release) {
            let message =
                format!("the Helm release {release} has yet to go back to Helm after a revert");
            return Err(Problem::retry(Reason::AdoptionFailed, message));
        }
        if !self.request.adopts_helm_releases() {
            return Ok(None);
        }
        let connection = &workload.connection;
        let read = async {
            let history = HelmHistory::read(connection, &release).await?;
            Ok((history.deployed(connection).await?, history))
        };
        let (Some(record), history) = read.await.map_err(|it| failed(&release, it))? else {
            return Ok(None);
        };
        let mut adoption = Adoption {
            release,
            revision: record.version,
            history,
            charts: BTreeSet::new(),
            entries: BTreeMap::new(),
            takeover: Takeover::default(),
            live: LiveObjects::default(),
            lacking: Vec::new(),
        };
        // A failure must leave the state as it is.
        let mut next = state.clone();
        Box::pin(self.work_out(&mut adoption, &record, &mut next, workload)).await?;
        *state = next;
        Ok(Some(adoption))
    }

    async fn work_out(
        self,
        adoption: &mut Adoption,
        record: &Record,
        state: &mut State,
        workload: &Workload,
    ) -> Result<(), Problem> {
        let release = adoption.release.clone();
        let recorded = Recorded::of(record, &workload.discovery, &self.renderer.inputs.limits)?;
        let renders = self
            .render_charts(&release, record, &recorded, state, workload)
            .await?;
        let rendered = || renders.values().flat_map(Rendered::objects);
        let rendered_ids: BTreeSet<_> = rendered().map(|it| it.id.clone()).collect();
        // Helm leaves a hook's object for good. Only one that has run and ended is of no more use.
        let is_needed = |it: &&Desired| it.id.can_finish() || rendered_ids.contains(&it.id);
        let hooks: Vec<_> = recorded.hooks.iter().filter(is_needed).collect();
        let all: Vec<_> = recorded
            .objects
            .iter()
            .chain(hooks.clone())
            .chain(rendered())
            .collect();
        (adoption.live.read(&workload.connection, all.clone()).await).map_err(unreachable)?;
        if let Some((id, why)) = all
            .iter()
            .find_map(|it| Some((&it.id, adoption.live.refusal(&it.id)?)))
        {
            let message =
                format!("the Helm release {release} is not adopted: {id} cannot be read: {why}");
            return Err(Problem::retry(Reason::AdoptionFailed, message));
        }

        let managers = HelmManagers::of(
            recorded
                .objects
                .iter()
                .filter_map(|it| adoption.live.get(&it.id)),
        );
        let crds = adoption
            .unchanged_crds(rendered(), &managers, state, workload)
            .await?;
        for object in hooks.into_iter().chain(&recorded.objects).chain(crds) {
            adoption.take_over(object, &managers, state);
        }
        adoption.takeover.pretend(&mut adoption.live);
        // Whatever the state knew of these objects, Helm has written them since.
        let taken: BTreeSet<_> = adoption.entries.keys().cloned().collect();
        for id in &taken {
            state.inventory.forget(id);
        }
        state.inherited.forget(&taken);
        for (chart, rendered) in &renders {
            self.keep_running(chart, rendered, &adoption.live, state, workload)
                .await?;
        }
        adoption.note_in(state, &renders, &recorded);
        adoption.lacking = lacking::values(record, &renders, self.renderer).await?;
        if state.way_back.is_some() || self.request.goal.mode.is_finish() {
            state.trial_adoptions.retain(|it| it.release() != release);
            state.trial_adoptions.push(TrialAdoption {
                namespace: release.namespace,
                name: release.name,
                charts: adoption.charts.clone(),
                objects: taken,
                is_undone: false,
            });
        }
        Ok(())
    }

    /// Renders the charts that have the release's name and some of its objects, at its revision.
    async fn render_charts(
        self,
        release: &Key,
        record: &Record,
        recorded: &Recorded,
        state: &mut State,
        workload: &Workload,
    ) -> Result<BTreeMap<String, Rendered>, Problem> {
        let effective = &self.renderer.inputs.effective;
        let ids: BTreeSet<_> = recorded.objects.iter().map(|it| it.id.clone()).collect();
        let mut renders = BTreeMap::new();
        for &chart in self
            .plan
            .wanted()
            .iter()
            .filter(|it| effective.helm_release(it) == *release)
        {
            let adopted = ChartState {
                run: self.plan.progress().run,
                is_adopted: true,
                objects: ids.clone(),
                generated: Generated::after_helm(record.version),
                ..ChartState::default()
            };
            let before = std::mem::replace(state.chart_mut(chart), adopted);
            let rendered = self.renderer.render(chart, state, workload).await?;
            if ids.is_empty() || !rendered.ids().is_disjoint(&ids) {
                renders.insert(chart.to_owned(), rendered);
            } else {
                *state.chart_mut(chart) = before;
            }
        }
        if renders.is_empty() {
            let message = format!(
                "the Helm release {release} is not adopted: the chart renders none of its objects, so all would be replaced; give the chart the release's values, or another releaseName"
            );
            return Err(Problem::stall(Reason::AdoptionFailed, message));
        }
        Ok(renders)
    }

    /// Keeps the live keys, and each pod template that the render would change.
    async fn keep_running(
        self,
        chart: &str,
        rendered: &Rendered,
        live: &LiveObjects,
        state: &mut State,
        workload: &Workload,
    ) -> Result<(), Problem> {
        if rendered.has_new_values {
            let other = self.renderer.rehearse(chart, state, workload).await?;
            keep_live_values(rendered, &other, live, state);
        }
        let occasion = (self.renderer.inputs).occasion(chart, &self.plan.progress().release);
        hold_pods(rendered, live, &occasion, state, workload).await
    }
}

impl Adoption {
    /// What the charts do, or would do.
    pub fn describe(&self, verb: &str) -> String {
        let (charts, count) = (enumerate(&self.charts, ", "), self.entries.len());
        let Self {
            release, revision, ..
        } = self;
        format!(
            "chart {charts} {verb} the Helm release {release} at revision {revision}, with {count} objects; they get the operator's label in place of Helm's annotations, and Helm's records are set aside"
        )
    }

    /// The CRDs of the `crds/` folders that Helm has installed just as they are rendered. No record
    /// lists them, and one that differs may be another release's.
    async fn unchanged_crds<'a>(
        &self,
        rendered: impl Iterator<Item = &'a Desired>,
        managers: &HelmManagers,
        state: &State,
        workload: &Workload,
    ) -> Result<Vec<&'a Desired>, Problem> {
        let mut unchanged = Vec::new();
        for crd in rendered
            .filter(|it| it.id.is_crd() && it.is_in_crds_folder())
            .collect::<Vec<_>>()
        {
            let Some(live) = self
                .live
                .get(&crd.id)
                .filter(|it| managers.have_installed(it))
            else {
                continue;
            };
            let target = self.live.target(crd.clone(), &state.inventory);
            match cluster::try_write(&workload.connection, &target).await {
                Ok(written) if written.object["spec"] == live["spec"] => unchanged.push(crd),
                Err(error) if error.affects_every_request() => return Err(unreachable(error)),
                _ => {}
            }
        }
        Ok(unchanged)
    }

    /// Plans the takeover of an object, unless it is gone or another release has it by now.
    fn take_over(&mut self, object: &Desired, managers: &HelmManagers, state: &State) {
        let is_the_releases =
            |live: &&_| cluster::helm_release(live).is_none_or(|it| it == self.release.to_string());
        let Some(live) = self.live.get(&object.id).filter(is_the_releases) else {
            return;
        };
        let is_hook = object.annotation("helm.sh/hook").is_some();
        if is_hook && live["metadata"]["annotations"]["helm.sh/hook"].is_null() {
            return;
        }
        let (patch, entry) = managers.take_over(object, live, &state.inventory);
        self.takeover.add(object, patch);
        self.entries
            .insert(object.id.clone(), Entry { is_hook, ..entry });
    }

    fn note_in(
        &mut self,
        state: &mut State,
        renders: &BTreeMap<String, Rendered>,
        recorded: &Recorded,
    ) {
        let mut leftovers: BTreeSet<_> = self.entries.keys().cloned().collect();
        for rendered in renders.values() {
            leftovers = &leftovers - &rendered.ids();
            // A Job that is gone has run.
            let has_run = |it: &&Desired| {
                it.id.is("batch", "Job")
                    && self.live.get(&it.id).is_none()
                    && recorded.objects.iter().any(|job| job.id == it.id)
            };
            for job in rendered.resolved.objects.iter().filter(has_run) {
                state.inventory.insert(Entry::of_finished(job));
            }
        }
        for mut entry in self.entries.values().cloned() {
            // Like a hook, a leftover has no render that it could drift from.
            entry.is_hook |= leftovers.contains(&entry.id);
            state.inventory.insert(entry);
        }
        for (chart, rendered) in renders {
            let known = state.chart_mut(chart);
            (known.objects, known.generated) = (rendered.ids(), rendered.generated.clone());
            known.helm_leftovers.clone_from(&leftovers);
            self.charts.insert(chart.clone());
        }
    }
}

fn failed(release: &Key, error: HelmError) -> Problem {
    let message = format!("the Helm release {release} is not adopted: {error}");
    match error {
        HelmError::Request(error) if error.affects_every_request() => unreachable(error),
        HelmError::Request(_) | HelmError::NotDeployed(..) => {
            Problem::retry(Reason::AdoptionFailed, message)
        }
        HelmError::Record(..) => Problem::stall(Reason::AdoptionFailed, message),
    }
}
