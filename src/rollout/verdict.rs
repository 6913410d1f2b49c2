//! What a rollout's status amounts to, for someone who waits for it.

use kube::ResourceExt;

use super::progress::Progress;
use crate::api::{ClusterStackRollout, ConditionType, annotation};
use crate::reason::Reason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The status does not speak of the present spec, or of the last request to retry.
    NotReported,
    UnderWay,
    Done,
    Stalled,
}

impl Verdict {
    pub fn of(rollout: &ClusterStackRollout) -> Self {
        match &rollout.status {
            Some(status) if is_current(rollout) => {
                if status.ready {
                    Self::Done
                } else if ConditionType::Stalled.find(&status.conditions).is_some() {
                    Self::Stalled
                } else {
                    Self::UnderWay
                }
            }
            _ => Self::NotReported,
        }
    }
}

fn is_current(rollout: &ClusterStackRollout) -> bool {
    let ready = (rollout.status.as_ref()).and_then(|it| ConditionType::Ready.find(&it.conditions));
    let retry = rollout.annotations().get(annotation::RETRY);
    let has_failed =
        ready.is_some_and(|it| it.reason.as_deref() == Some(Reason::RolloutFailed.as_str()));
    let is_forgiven = (Progress::of(rollout).ok().flatten())
        .is_some_and(|it| it.is_new_retry(retry) || it.failure().is_none());
    ready.is_some_and(|it| it.observed_generation == rollout.metadata.generation)
        && !(has_failed && is_forgiven)
}
