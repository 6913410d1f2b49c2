//! Adopts a Helm release: its objects become a chart's, and Helm's record is set aside.
//!
//! The state is saved first, then the objects are taken over, and the latest record goes last. Until
//! then Helm has the release, so an interrupted adoption starts again from that record.

mod lacking;
mod losses;
mod objects;
pub mod recorded;

use std::collections::{BTreeMap, BTreeSet};

use self::objects::ReleaseObjects;
use self::recorded::{Recorded, failed};
use super::adopt::{hold_pods, keep_live_values};
use super::writer::Writer;
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::plan::Plan;
use crate::addon::render::generated::Generated;
use crate::addon::render::{Rendered, Renderer};
use crate::addon::state::ChartState;
use crate::addon::state::adoption::TrialAdoption;
use crate::addon::{Request, State, Workload};
use crate::cluster::{Desired, Entry, HelmHistory, LiveObjects, ObjectId};
use crate::digest::digest;
use crate::event::Event;
use crate::helm::Record;
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::enumerate;

/// The renders of the charts that adopt a release. Several charts may have one release name.
type Renders = BTreeMap<String, Rendered>;

/// An adoption that is worked out, and of which nothing is written yet.
pub struct Adoption {
    release: Key,
    history: HelmHistory,
    pub charts: BTreeSet<String>,
    pub objects: ReleaseObjects,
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
        let prepared = self.prepare(chart, &mut writer.store.state, &writer.workload);
        let Some(adoption) = prepared.await? else {
            return Ok(BTreeSet::new());
        };
        writer.prepare_write().await?;
        (adoption.write(&writer.workload).await).map_err(not_adopted(&adoption.release))?;
        (writer.observations.seen).retain(|id, _| !adoption.objects.taken.contains_key(id));
        writer.log.is_active = true;
        let events = &mut writer.log.events;
        events.push(Event::normal(
            Reason::Adopted,
            adoption.describe("has adopted"),
        ));
        if !adoption.lacking.is_empty() {
            let (release, values) = (&adoption.release, enumerate(&adoption.lacking, ", "));
            let message =
                format!("the Helm release {release} had values that the stack lacks: {values}");
            events.push(Event::warning(Reason::Adopted, message));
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
        let prepared = async {
            let connection = &workload.connection;
            let history = HelmHistory::read(connection, &release)
                .await
                .map_err(failed)?;
            let Some(record) = history.deployed(connection).await.map_err(failed)? else {
                return Ok(None);
            };
            // A failure must leave the state as it is.
            let mut next = state.clone();
            let adoption = Box::pin(self.work_out(history, &record, &mut next, workload)).await?;
            *state = next;
            Ok(Some(adoption))
        };
        prepared.await.map_err(not_adopted(&release))
    }

    async fn work_out(
        self,
        history: HelmHistory,
        record: &Record,
        state: &mut State,
        workload: &Workload,
    ) -> Result<Adoption, Problem> {
        let release = Key::new(&record.namespace, &record.name);
        let recorded = Recorded::of(record, &workload.discovery, &self.renderer.inputs.limits)?;
        let known = state.charts.values().flat_map(|it| &it.adopting);
        let begun = known.cloned().collect();
        let renders = (self.render_charts(&release, record, &recorded, state, workload)).await?;
        let all = renders
            .values()
            .flat_map(|it| it.resolved.objects.iter().chain(it.hooks.all()));
        let rendered: Vec<_> = all.collect();
        let found = ReleaseObjects::find(
            &release,
            &recorded,
            &rendered,
            &begun,
            &state.inventory,
            workload,
        );
        let objects = found.await?;
        // Whatever the state knew of these objects, Helm has written them since.
        for id in objects.taken.keys() {
            state.inventory.forget(id);
        }
        state.inherited.forget(&objects.ids());
        for (chart, rendered) in &renders {
            (self.keep_running(chart, rendered, &objects.live, state, workload)).await?;
        }
        let adoption = Adoption {
            release,
            history,
            charts: renders.keys().cloned().collect(),
            lacking: lacking::values(record, &renders, self.renderer).await?,
            objects,
        };
        let leftovers = adoption.note_in(state, &renders, &recorded);
        self.refuse_losses(&adoption, &renders, &leftovers, state)?;
        if state.way_back.is_some() || self.request.goal.mode.is_finish() {
            adoption.note_for_revert(record, state);
        }
        Ok(adoption)
    }

    /// Renders the charts that have the release's name and some of its objects, at its revision.
    async fn render_charts(
        self,
        release: &Key,
        record: &Record,
        recorded: &Recorded,
        state: &mut State,
        workload: &Workload,
    ) -> Result<Renders, Problem> {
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
            let message = "the chart renders none of its objects, so all would be replaced; give the chart the release's values, or another releaseName";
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
        hold_pods(rendered, live, &self.occasion(chart), state, workload).await
    }

    fn occasion(self, chart: &str) -> String {
        (self.renderer.inputs).occasion(chart, &self.plan.progress().release)
    }

    fn refuse_losses(
        self,
        adoption: &Adoption,
        renders: &Renders,
        leftovers: &BTreeSet<ObjectId>,
        state: &State,
    ) -> Result<(), Problem> {
        let policy = DriftPolicy::of(self.request.subject.spec, &self.renderer.inputs.effective);
        let keys = renders.iter().flat_map(|(chart, rendered)| {
            losses::changed_keys(
                rendered,
                &self.occasion(chart),
                &adoption.objects.live,
                policy,
                state,
            )
        });
        let deletions = losses::deletions(leftovers, &adoption.objects);
        let losses = enumerate(keys.chain(deletions), ", ");
        let advice = match enumerate(&adoption.lacking, ", ") {
            _ if losses.is_empty() => return Ok(()),
            none if none.is_empty() => {
                "make the chart render what is live, or else list the key in drift.ignore, and delete the object or annotate it with helm.sh/resource-policy=keep".into()
            }
            values => format!(
                "give the chart the release's values {values}, and change them after the adoption"
            ),
        };
        Err(Problem::stall(
            Reason::AdoptionFailed,
            format!("that would {losses}; {advice}"),
        ))
    }
}

impl Adoption {
    /// What the charts do, or would do.
    pub fn describe(&self, verb: &str) -> String {
        let (charts, count) = (enumerate(&self.charts, ", "), self.objects.taken.len());
        let (release, revision) = (&self.release, self.history.last_revision());
        format!(
            "chart {charts} {verb} the Helm release {release} at revision {revision}, with {count} objects; they get the operator's label in place of Helm's annotations, and Helm's records are set aside"
        )
    }

    async fn write(&self, workload: &Workload) -> Result<(), Problem> {
        let connection = &workload.connection;
        self.objects.take_over(connection).await?;
        self.history.set_aside(connection).await.map_err(failed)?;
        // Helm may have begun another revision in the meantime.
        let rest = HelmHistory::read(connection, &self.release)
            .await
            .map_err(failed)?;
        (rest.last_revision() == 0)
            .then_some(())
            .ok_or_else(Problem::reread)
    }

    /// Lists the objects in the state. Returns those that no chart renders.
    fn note_in(
        &self,
        state: &mut State,
        renders: &Renders,
        recorded: &Recorded,
    ) -> BTreeSet<ObjectId> {
        let rendered: BTreeSet<_> = renders.values().flat_map(Rendered::ids).collect();
        let mut leftovers = &self.objects.ids() - &rendered;
        leftovers.retain(|id| !state.wants_copy(id));
        let is_job = |it: &&Desired| it.id.is("batch", "Job");
        let jobs: Vec<_> = recorded.objects.iter().filter(is_job).collect();
        // A Job that is gone has run. So has one that is named for another revision, as after a rollback.
        let is_renamed = jobs.iter().any(|it| !rendered.contains(&it.id));
        let has_run = |it: &&Desired| {
            self.objects.live.get(&it.id).is_none()
                && (is_renamed || jobs.iter().any(|job| job.id == it.id))
        };
        for (chart, rendered) in renders {
            for job in (rendered.resolved.objects.iter().filter(is_job)).filter(has_run) {
                state.inventory.insert(Entry::of_finished(job));
            }
            let known = state.chart_mut(chart);
            (known.objects, known.generated) = (rendered.ids(), rendered.generated.clone());
            known.helm_leftovers.clone_from(&leftovers);
            known.adopting = self.objects.ids();
        }
        for (_, entry) in self.objects.taken.values() {
            // Like a hook, a leftover has no render that it could drift from.
            let is_hook = entry.is_hook || leftovers.contains(&entry.id);
            state.inventory.insert(Entry {
                is_hook,
                ..entry.clone()
            });
        }
        leftovers
    }

    fn note_for_revert(&self, record: &Record, state: &mut State) {
        state
            .trial_adoptions
            .retain(|it| it.release() != self.release);
        state.trial_adoptions.push(TrialAdoption {
            namespace: self.release.namespace.clone(),
            name: self.release.name.clone(),
            charts: self.charts.clone(),
            manifest: digest(&record.manifest),
            objects: self.objects.for_revert(),
            is_undone: false,
        });
    }
}

fn not_adopted(release: &Key) -> impl Fn(Problem) -> Problem {
    move |problem| match problem.reason {
        Reason::AdoptionFailed => {
            problem.within(format_args!("the Helm release {release} is not adopted"))
        }
        _ => problem,
    }
}
