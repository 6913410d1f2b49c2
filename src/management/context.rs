//! From a failed request to a problem.

use std::fmt::Display;

use crate::cluster;
use crate::problem::{Next, Problem};
use crate::reason::Reason;

/// Turns a failed request to the management cluster into a problem.
pub trait Context<T> {
    /// `what` completes "… failed", as in "reading Secret a".
    fn context(self, what: impl Display) -> Result<T, Problem>;
}

impl<T> Context<T> for Result<T, cluster::Error> {
    fn context(self, what: impl Display) -> Result<T, Problem> {
        self.map_err(|error| Problem {
            reason: Reason::RequestFailed,
            message: format!("{what} failed: {error}"),
            next: if error.is_conflict() {
                Next::Reread
            } else {
                Next::Retry
            },
        })
    }
}
