//! Gives the Helm releases that a reverted update has adopted back to Helm, as they were before.

use crate::addon::apply::helm::recorded::{Recorded, failed};
use crate::addon::apply::writer::Writer;
use crate::addon::render::values::Secrets;
use crate::addon::state::adoption::TrialAdoption;
use crate::addon::workload::unreachable;
use crate::cluster::{self, Desired, Handover, HelmHistory, LiveObjects};
use crate::digest::digest;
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
                for it in &adoption.objects {
                    state.inventory.forget(&it.id);
                }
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
    writer.prepare_write().await?;
    // The records come first, so that Helm has the release whenever the state may have lost it.
    let restored = async {
        let set_aside = HelmHistory::read_set_aside(&connection, &release).await?;
        set_aside.restore(&connection).await?;
        (HelmHistory::read(&connection, &release)
            .await?
            .latest(&connection))
        .await
    };
    let Some(record) = restored.await.map_err(failed)? else {
        let message = "its records have been deleted";
        return Err(Problem::stall(Reason::AdoptionFailed, message));
    };
    if digest(&record.manifest) == adoption.manifest {
        let recorded = Recorded::of(&record, &writer.workload.discovery, limits)?;
        put_back(adoption, recorded.objects, writer).await?;
    } else {
        let message = format!(
            "the record of the Helm release {release} has changed since it was adopted, so its objects go back as the failed update has left them; run `helm rollback` or `helm upgrade`"
        );
        writer
            .log
            .events
            .push(Event::warning(Reason::GivenBack, message));
    }

    let (workload, inventory) = (&writer.workload, &writer.store.state.inventory);
    let objects = adoption.objects.iter().filter_map(|it| {
        let handover = Handover {
            release: it.is_marked.then_some(&release),
            is_kept: false,
            helm: record.helm(),
        };
        Some((workload.path_of(inventory.get(&it.id)?)?, handover))
    });
    let handed = cluster::hand_to_helm(&connection, objects.collect()).await;
    handed.map_err(|error| failed(error.into()))
}

/// Writes the recorded objects, with the edits that they had when they were adopted.
async fn put_back(
    adoption: &TrialAdoption,
    mut objects: Vec<Desired>,
    writer: &mut Writer<'_>,
) -> Result<(), Problem> {
    let mut live = LiveObjects::default();
    (live.read(&writer.workload.connection, &objects).await).map_err(unreachable)?;
    objects.retain_mut(|object| {
        let Some(adopted) = adoption.object(&object.id) else {
            return false;
        };
        for (path, value) in &adopted.edits {
            path.set(&mut object.body, value.as_ref());
        }
        object.digest = digest(&object.body);
        // A Job that is gone has run.
        (live.get(&object.id)).map_or(!object.id.can_finish(), cluster::is_ours)
    });
    let secrets = objects.iter().filter(|it| it.id.is("", "Secret"));
    let secrets = Secrets::in_data(secrets.map(|it| &it.body));
    let mut due = writer.select_due(objects, live, &secrets).await?;
    writer.apply(&mut due.targets, &secrets).await?;
    Problem::combine(due.blocked)
}
