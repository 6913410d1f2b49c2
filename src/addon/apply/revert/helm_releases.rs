//! Gives the Helm releases that a reverted update has adopted back to Helm, as their records have them.

use crate::addon::apply::adopt::refused;
use crate::addon::apply::helm::recorded::Recorded;
use crate::addon::apply::writer::Writer;
use crate::addon::render::values::Secrets;
use crate::addon::state::adoption::TrialAdoption;
use crate::addon::workload::unreachable;
use crate::cluster::{self, Handover, HelmError, HelmHistory, LiveObjects};
use crate::event::Event;
use crate::limits::Limits;
use crate::problem::Problem;
use crate::reason::Reason;

/// Returns what keeps any of them from going back.
pub async fn give_back(limits: &Limits, writer: &mut Writer<'_>) -> Result<Vec<Problem>, Problem> {
    let undone = writer
        .store
        .state
        .trial_adoptions
        .iter()
        .filter(|it| it.is_undone);
    let mut problems = Vec::new();
    for adoption in undone.cloned().collect::<Vec<_>>() {
        let release = adoption.release();
        match Box::pin(give_back_one(&adoption, limits, writer)).await {
            Err(problem) if problem.ends_reconcile() => return Err(problem),
            Err(problem) => problems
                .push(problem.within(format_args!("giving the release {release} back to Helm"))),
            Ok(()) => {
                let state = &mut writer.store.state;
                adoption
                    .objects
                    .iter()
                    .for_each(|id| state.inventory.forget(id));
                state.trial_adoptions.retain(|it| it.release() != release);
                let message = format!("gave the release {release} back to Helm");
                writer
                    .log
                    .events
                    .push(Event::normal(Reason::GivenBack, message));
            }
        }
    }
    Ok(problems)
}

async fn give_back_one(
    adoption: &TrialAdoption,
    limits: &Limits,
    writer: &mut Writer<'_>,
) -> Result<(), Problem> {
    let (connection, release) = (writer.workload.connection.clone(), adoption.release());
    let failed = |error| match error {
        HelmError::Request(error) => refused(error),
        error => Problem::stall(Reason::AdoptionFailed, error),
    };
    writer.prepare_write().await?;
    // The records come first, so that Helm has the release whenever the state may have lost it.
    let set_aside = HelmHistory::read_set_aside(&connection, &release)
        .await
        .map_err(failed)?;
    set_aside.restore(&connection, 0).await.map_err(refused)?;
    let history = HelmHistory::read(&connection, &release)
        .await
        .map_err(failed)?;
    let Some(record) = history.latest(&connection).await.map_err(failed)? else {
        return Err(Problem::stall(
            Reason::AdoptionFailed,
            "its records have been deleted",
        ));
    };
    let mut objects = Recorded::of(&record, &writer.workload.discovery, limits)?.objects;
    let listed: Vec<_> = objects.iter().map(|it| it.id.clone()).collect();
    let mut live = LiveObjects::default();
    live.read(&connection, &objects)
        .await
        .map_err(unreachable)?;
    objects.retain(|it| {
        let is_to_restore = live
            .get(&it.id)
            .map_or(!it.id.can_finish(), cluster::is_ours);
        adoption.objects.contains(&it.id) && is_to_restore
    });
    let secrets = Secrets::in_data(
        objects
            .iter()
            .filter(|it| it.id.is("", "Secret"))
            .map(|it| &it.body),
    );
    let mut due = writer.select_due(objects, live, &secrets).await?;
    writer.apply(&mut due.targets, &secrets).await?;
    Problem::combine(due.blocked)?;

    let (workload, inventory) = (&writer.workload, &writer.store.state.inventory);
    for entry in adoption.objects.iter().filter_map(|id| inventory.get(id)) {
        let live = workload.must_read(entry).await?.filter(cluster::is_ours);
        if let Some((path, live)) = workload.path_of(entry).zip(live) {
            let handover = if listed.contains(&entry.id) {
                Handover::ToRelease(&release)
            } else {
                Handover::Unmarked
            };
            let patch = cluster::hand_to_helm(&live, handover, record.helm());
            connection.patch(&path, &patch).await.map_err(refused)?;
        }
    }
    Ok(())
}
