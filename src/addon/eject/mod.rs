//! Gives a cluster's charts to Helm, each as a release with a record that Helm can work with.
//!
//! The state stays as it is, and a release's record is written before its objects are handed over.
//! So Helm or the state knows every object at all times, and an interrupted run can be repeated.

mod names;
mod record;

use std::collections::BTreeSet;

use super::render::Rendered;
use super::render::earlier::Earlier;
use super::workload::unreachable;
use super::{Request, State, Workload};
use crate::cluster::{self, Desired, Entry, Handover, HelmError, HelmHistory};
use crate::helm::{Record, RecordStatus};
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::enumerate;

/// How often an object is tried that others keep changing.
const ATTEMPTS: usize = 8;

/// What ejecting a cluster writes.
#[derive(Default)]
pub struct Ejection {
    pub releases: Vec<EjectedChart>,
    /// What Helm will treat otherwise than the operator did.
    pub warnings: Vec<String>,
}

/// One chart as a Helm release.
pub struct EjectedChart {
    pub chart: String,
    pub release: Key,
    /// The release's latest record, once the chart is ejected.
    record: Record,
    /// False if an earlier run has written it, or Helm has gone on from that.
    pub is_new: bool,
    /// The objects of its manifest.
    pub objects: Vec<Entry>,
    /// The live hooks, and the CRDs of its `crds/` folder.
    unmarked: Vec<Entry>,
}

/// Renders the installed charts as the cluster has them. Nothing is written.
pub async fn plan_ejection(
    request: &Request<'_>,
    state: &State,
    workload: &Workload,
) -> Result<Ejection, Problem> {
    let (mut earlier, mut ejection) = (Earlier::new(request, state), Ejection::default());
    let mut charts = Vec::new();
    for chart in state.charts.keys().filter(|it| state.is_installed(it)) {
        let installed = earlier.try_render(chart, None, workload).await;
        let installed = installed.map_err(|it| it.within(format_args!("chart {chart}")))?;
        charts.extend(installed.map(|it| (chart.as_str(), it)));
    }
    names::separate(&mut charts, &mut earlier, workload).await?;

    // Of two charts that render one object, the operator lets the later one write it.
    let mut given = BTreeSet::new();
    let is_current = |it: &Desired| state.inventory.is_current(it);
    let written: BTreeSet<_> = (charts
        .iter()
        .flat_map(|(_, it)| &it.rendered.resolved.objects))
    .filter(|it| is_current(it))
    .map(|it| it.id.clone())
    .collect();
    for (chart, mut installed) in charts {
        let objects = &mut installed.rendered.resolved.objects;
        let rendered = objects.len();
        objects
            .retain(|it| (is_current(it) || !written.contains(&it.id)) && !given.contains(&it.id));
        if objects.len() < rendered {
            ejection.warnings.push(format!(
                "chart {chart} renders objects that go to another chart's release, and `helm upgrade` refuses those; leave them out of one chart"
            ));
        }
        objects.retain(|it| {
            state.inventory.get(&it.id).is_some_and(Entry::was_written) || is_current(it)
        });
        given.extend(installed.rendered.objects().map(|it| it.id.clone()));
        ejection
            .warnings
            .extend(warnings(chart, &installed.rendered, state));
        if installed.inputs.effective.changes.digest().is_some() {
            ejection.warnings.push(format!(
                "chart {chart} is recorded with the stack's patches and image mirrors, which `helm upgrade` does not apply"
            ));
        }
        let record = record::of(chart, &installed, state)?;
        let ejected = EjectedChart::new(chart, record, &installed.rendered, state, workload).await;
        ejection
            .releases
            .push(ejected.map_err(|it| it.within(format_args!("chart {chart}")))?);
    }
    let others =
        (state.inventory.entries()).filter(|it| it.was_written() && !given.contains(&it.id));
    let others = enumerate(others.map(|it| &it.id), ", ");
    if !others.is_empty() {
        (ejection.warnings).push(format!("no release gets {others}; they stay as they are"));
    }
    Ok(ejection)
}

fn warnings(chart: &str, rendered: &Rendered, state: &State) -> impl Iterator<Item = String> {
    let those = |is_meant: &dyn Fn(&Desired) -> bool| {
        let objects = rendered.resolved.objects.iter().filter(|it| is_meant(it));
        Some(enumerate(objects.map(|it| &it.id), ", ")).filter(|it| !it.is_empty())
    };
    let pending = those(&|it| !state.inventory.is_current(it)).map(|ids| {
        format!("chart {chart} has changes to {ids} that are not applied; the record has them")
    });
    let borrowed = those(&|it| (state.inventory.get(&it.id)).is_some_and(|it| it.provenance.is_others())).map(|ids| {
        format!("someone else has created {ids}; the record of chart {chart} has `helm.sh/resource-policy: keep` there, so add that to the chart before you upgrade")
    });
    pending.into_iter().chain(borrowed)
}

impl EjectedChart {
    /// Places the record in the release's history. Fails if Helm has a release of that name from someone else.
    async fn new(
        chart: &str,
        mut record: Record,
        rendered: &Rendered,
        state: &State,
        workload: &Workload,
    ) -> Result<Self, Problem> {
        let (connection, release) = (
            &workload.connection,
            Key::new(&record.namespace, &record.name),
        );
        let read = async {
            let history = HelmHistory::read(connection, &release).await?;
            let set_aside = HelmHistory::read_set_aside(connection, &release).await?;
            Ok((history.latest(connection).await?, history, set_aside))
        };
        let (latest, history, set_aside) = read.await.map_err(|it| failed(&release, it))?;
        let last = history.last_revision().max(set_aside.last_revision());
        record.version = record.version.max(last.saturating_add(1));
        let (record, is_new) = match latest {
            None => (record, true),
            Some(latest) if latest.info.status == RecordStatus::Uninstalled => (record, true),
            Some(_) if !history.was_ejected() => {
                let message = format!(
                    "Helm has a release {release} already, which the chart has not adopted; uninstall it, or disable the chart"
                );
                return Err(Problem::stall(Reason::NotEjected, message));
            }
            // The operator has been resumed after an interrupted run, and has changed the chart.
            Some(latest) if record::is_ours(&latest) && latest.manifest != record.manifest => {
                (record, true)
            }
            Some(latest) => (latest, false),
        };
        let entry = |it: &Desired| state.inventory.get(&it.id).cloned();
        let (crds, objects): (Vec<_>, Vec<_>) =
            (rendered.resolved.objects.iter()).partition(|it| it.is_in_crds_folder());
        let hooks = rendered
            .hooks
            .all()
            .into_iter()
            .filter_map(entry)
            .filter(|it| it.is_hook);
        Ok(Self {
            chart: chart.into(),
            release,
            record,
            is_new,
            objects: objects.into_iter().filter_map(entry).collect(),
            unmarked: crds.into_iter().filter_map(entry).chain(hooks).collect(),
        })
    }

    pub fn revision(&self) -> u32 {
        self.record.version
    }

    /// The Secret of its record.
    pub fn secret(&self) -> Key {
        HelmHistory::secret_of(&self.record)
    }

    /// Writes the record, hands the objects over, and shows Helm the revisions from before an adoption.
    pub async fn write(&self, workload: &Workload) -> Result<(), Problem> {
        let (connection, release) = (&workload.connection, &self.release);
        let write = async {
            if self.is_new {
                HelmHistory::create(connection, &self.record).await?;
            }
            let marked = self
                .objects
                .iter()
                .map(|it| (it, Handover::ToRelease(release)));
            let all = marked.chain(self.unmarked.iter().map(|it| (it, Handover::Unmarked)));
            let requests = all.map(|(entry, handover)| self.hand_over(entry, handover, workload));
            connection.together(requests.collect()).await?;
            let set_aside = HelmHistory::read_set_aside(connection, release).await?;
            set_aside.restore(connection, self.revision()).await?;
            if self.is_new {
                let history = HelmHistory::read(connection, release).await?;
                history.restore(connection, self.revision()).await?;
            }
            Ok(())
        };
        write.await.map_err(|it| failed(release, it))
    }

    async fn hand_over(
        &self,
        entry: &Entry,
        handover: Handover<'_>,
        workload: &Workload,
    ) -> Result<(), cluster::Error> {
        let Some(path) = workload.path_of(entry) else {
            return Ok(());
        };
        let mut attempts = 1..ATTEMPTS;
        while let Some(live) = (workload.connection.get(&path).await?).filter(cluster::is_ours) {
            let patch = cluster::hand_to_helm(&live, handover, self.record.helm());
            match workload.connection.patch(&path, &patch).await {
                Err(error) if error.is_conflict() && attempts.next().is_some() => {}
                result => return result.map(drop),
            }
        }
        Ok(())
    }
}

fn failed(release: &Key, error: HelmError) -> Problem {
    match error {
        HelmError::Request(error) if error.affects_every_request() => unreachable(error),
        error => Problem::stall(
            Reason::NotEjected,
            format!("the Helm release {release}: {error}"),
        ),
    }
}
