//! One chart's place in Helm's history, and writing it.

use super::record;
use crate::addon::render::Rendered;
use crate::addon::workload::unreachable;
use crate::addon::{State, Workload};
use crate::cluster::{self, Desired, Entry, Handover, HelmError, HelmHistory};
use crate::helm::{Record, RecordStatus};
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;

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

impl EjectedChart {
    /// Places the record in the release's history. None if Helm has uninstalled the chart since an
    /// earlier run. Fails if Helm has a release of that name from someone else.
    pub(super) async fn new(
        chart: &str,
        record: Record,
        rendered: &Rendered,
        state: &State,
        workload: &Workload,
    ) -> Result<Option<Self>, Problem> {
        let entry = |it: &Desired| state.inventory.get(&it.id).cloned();
        let (crds, objects): (Vec<_>, Vec<_>) =
            (rendered.resolved.objects.iter()).partition(|it| it.is_in_crds_folder());
        let hooks = rendered.hooks.all().into_iter().filter_map(entry);
        let mut ejected = Self {
            chart: chart.into(),
            release: Key::new(&record.namespace, &record.name),
            record,
            is_new: true,
            objects: objects.into_iter().filter_map(entry).collect(),
            unmarked: (crds.into_iter().filter_map(entry))
                .chain(hooks.filter(|it| it.is_hook))
                .collect(),
        };
        let (connection, release) = (&workload.connection, &ejected.release);
        let read = async {
            let history = HelmHistory::read(connection, release).await?;
            let set_aside = HelmHistory::read_set_aside(connection, release).await?;
            Ok((history.latest(connection).await?, history, set_aside))
        };
        let (latest, history, set_aside) = read.await.map_err(|it| failed(release, it))?;
        let last = history.last_revision().max(set_aside.last_revision());
        ejected.record.version = ejected.record.version.max(last.saturating_add(1));
        match latest.filter(|it| it.info.status != RecordStatus::Uninstalled) {
            None if ejected.is_gone(workload).await? => return Ok(None),
            None => {}
            Some(_) if !history.was_ejected() => {
                let message = format!(
                    "Helm has a release {release} already, which the chart has not adopted; give the chart another releaseName, or disable it"
                );
                return Err(Problem::stall(Reason::NotEjected, message));
            }
            // The operator has been resumed after an interrupted run, and has changed the chart.
            Some(latest)
                if record::is_ours(&latest) && latest.manifest != ejected.record.manifest => {}
            Some(latest) => (ejected.record, ejected.is_new) = (latest, false),
        }
        Ok(Some(ejected))
    }

    /// Whether it had objects, and none of them is ours any more.
    async fn is_gone(&self, workload: &Workload) -> Result<bool, Problem> {
        for entry in &self.objects {
            if workload
                .must_read(entry)
                .await?
                .is_some_and(|it| cluster::is_ours(&it))
            {
                return Ok(false);
            }
        }
        Ok(!self.objects.is_empty())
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
        let marked = self.objects.iter().map(|it| (it, Some(release)));
        let all = marked.chain(self.unmarked.iter().map(|it| (it, None)));
        let objects: Vec<_> = all
            .filter_map(|(entry, release)| {
                let handover = Handover {
                    release,
                    is_kept: release.is_some() && entry.provenance.is_others(),
                    helm: self.record.helm(),
                };
                Some((workload.path_of(entry)?, handover))
            })
            .collect();
        let write = async {
            if self.is_new {
                HelmHistory::create(connection, &self.record).await?;
            }
            cluster::hand_to_helm(connection, objects).await?;
            let set_aside = HelmHistory::read_set_aside(connection, release).await?;
            set_aside.supersede(connection, self.revision()).await?;
            set_aside.restore(connection).await?;
            if self.record.info.status == RecordStatus::Deployed {
                let history = HelmHistory::read(connection, release).await?;
                history.supersede(connection, self.revision()).await?;
            }
            Ok(())
        };
        write.await.map_err(|it| failed(release, it))
    }
}

pub fn failed(release: &Key, error: HelmError) -> Problem {
    match error {
        HelmError::Request(error) if error.affects_every_request() => unreachable(error),
        error => Problem::stall(
            Reason::NotEjected,
            format!("the Helm release {release}: {error}"),
        ),
    }
}
