//! The events of a ClusterAddon that tell of its update.

use super::state::{ClusterUpdate, Damage, UpdatePhase, UpdateState};
use crate::event::Event;
use crate::reason::Reason;
use crate::text::enumerate;

/// What has become of an update in one reconcile. `notes` are those of its dry runs.
pub fn update_events(
    before: &ClusterUpdate,
    after: &ClusterUpdate,
    notes: &[String],
) -> Vec<Event> {
    let subject = format!("rollout {} to {}", after.rollout, after.step.to.release);
    let has_begun = before.phase() == Some(UpdatePhase::Preflight)
        && after.phase() != before.phase()
        && after.failure().is_none()
        && after.obstacle().is_none();
    let began = (has_begun && !notes.is_empty()).then(|| {
        Event::normal(
            Reason::PreflightPassed,
            format!("{subject}: {}", enumerate(notes, "; ")),
        )
    });
    let failure = after.failure().filter(|_| before.failure().is_none());
    let failed =
        failure.map(|it| Event::warning(Reason::ClusterFailed, format!("{subject}: {it}")));
    let was_reverting =
        matches!(before.state, UpdateState::Reverting(_)) || before.revert_failure().is_some();
    let reverted =
        (was_reverting && after.has_ended() && after.damage == Damage::None).then(|| {
            Event::normal(
                Reason::Reverted,
                format!("{subject}: the earlier revision is back"),
            )
        });
    let obstacle = after.obstacle().filter(|_| before.obstacle().is_none());
    let blocked = obstacle.map(|it| Event::warning(it.reason.clone(), format!("{subject}: {it}")));
    [began, blocked, failed, reverted]
        .into_iter()
        .flatten()
        .collect()
}
