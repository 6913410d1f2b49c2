//! Where each of our kinds keeps its conditions.

use super::runtime::Reported;
use crate::api::{
    ClusterAddon, ClusterAddonStatus, ClusterStack, ClusterStackRelease, ClusterStackReleaseStatus,
    ClusterStackRollout, ClusterStackRolloutStatus, ClusterStackStatus, Condition,
};

/// `$ready` is the status field that repeats the condition `Ready`, if the kind has one.
macro_rules! reported {
    ($kind:ty, $status:ty, $message:literal $(, $ready:ident)?) => {
        impl Reported for $kind {
            type Status = $status;
            const READY: &str = $message;

            fn status(&self) -> Option<&Self::Status> {
                self.status.as_ref()
            }

            fn conditions(status: &mut Self::Status) -> &mut Vec<Condition> {
                &mut status.conditions
            }

            $(fn set_ready(status: &mut Self::Status, ready: bool) {
                status.$ready = ready;
            })?
        }
    };
}

reported!(
    ClusterStack,
    ClusterStackStatus,
    "every wanted release is ready"
);
reported!(
    ClusterStackRelease,
    ClusterStackReleaseStatus,
    "the ClusterClass is applied",
    ready
);
reported!(
    ClusterAddon,
    ClusterAddonStatus,
    "every addon is applied",
    ready
);
reported!(
    ClusterStackRollout,
    ClusterStackRolloutStatus,
    "no cluster has to move",
    ready
);
