//! Where each of our kinds keeps its conditions.

use super::runtime::Reported;
use crate::api::{
    ClusterAddon, ClusterAddonStatus, ClusterStack, ClusterStackRelease, ClusterStackReleaseStatus,
    ClusterStackRollout, ClusterStackRolloutStatus, ClusterStackStatus, Condition,
};

impl Reported for ClusterStack {
    type Status = ClusterStackStatus;
    const READY: &str = "every wanted release is ready";

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition> {
        &mut status.conditions
    }
}

impl Reported for ClusterStackRelease {
    type Status = ClusterStackReleaseStatus;
    const READY: &str = "the ClusterClass is applied";

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition> {
        &mut status.conditions
    }

    fn set_ready(status: &mut Self::Status, ready: bool) {
        status.ready = ready;
    }
}

impl Reported for ClusterAddon {
    type Status = ClusterAddonStatus;
    const READY: &str = "every addon is applied";

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition> {
        &mut status.conditions
    }

    fn set_ready(status: &mut Self::Status, ready: bool) {
        status.ready = ready;
    }
}

impl Reported for ClusterStackRollout {
    type Status = ClusterStackRolloutStatus;
    const READY: &str = "every cluster is at the target";

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition> {
        &mut status.conditions
    }

    fn set_ready(status: &mut Self::Status, ready: bool) {
        status.ready = ready;
    }
}
