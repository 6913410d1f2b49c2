//! Events: things that happened and that no condition reports.

use crate::reason::Reason;

/// What becomes a Kubernetes event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub is_warning: bool,
    pub reason: Reason,
    pub message: String,
}

impl Event {
    /// Something that was done as it should be.
    pub fn normal(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            is_warning: false,
            reason,
            message: message.into(),
        }
    }

    /// Something that a person should know of.
    pub fn warning(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            is_warning: true,
            ..Self::normal(reason, message)
        }
    }
}
