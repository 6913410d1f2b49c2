//! What stops a pass, classed by what happens next.

use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

use jiff::Timestamp;

use super::queue::Requeue;
pub use crate::text::enumerate;
use crate::{cluster, source};

/// Why an object is not ready, in the words that its conditions will carry.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub reason: Cow<'static, str>,
    pub message: String,
    pub next: Next,
}

/// What will get the object further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Something else is under way, and a watch will tell when it is done.
    Wait,
    /// Another try, after a pause that grows.
    Retry,
    /// Another try, but a rare one: it spends quota, and someone probably has to publish something first.
    RetrySlowly,
    /// Another try at a time that a server has named.
    RetryAt(Timestamp),
    /// Another try on a fresh read. Nothing is wrong, so nothing is reported.
    Reread,
    /// A person.
    Stall,
}

impl Problem {
    pub fn wait(reason: &'static str, message: impl Display) -> Self {
        Self {
            reason: reason.into(),
            message: message.to_string(),
            next: Next::Wait,
        }
    }

    pub fn retry(reason: &'static str, message: impl Display) -> Self {
        Self {
            next: Next::Retry,
            ..Self::wait(reason, message)
        }
    }

    pub fn stall(reason: &'static str, message: impl Display) -> Self {
        Self {
            next: Next::Stall,
            ..Self::wait(reason, message)
        }
    }

    pub fn reread() -> Self {
        Self {
            next: Next::Reread,
            ..Self::wait("Outdated", "what the pass has read has changed since")
        }
    }

    /// The same problem, as that of a larger whole.
    #[must_use]
    pub fn within(self, whole: impl Display) -> Self {
        Self {
            message: format!("{whole}: {}", self.message),
            ..self
        }
    }

    /// One problem for several. It is the first one's kind, and is retried if any of them is.
    pub fn combine(problems: Vec<Self>) -> Result<(), Self> {
        let message = enumerate(problems.iter().map(|problem| &problem.message), "; ");
        let retried = problems.iter().any(|problem| problem.next == Next::Retry);
        match problems.into_iter().next() {
            None => Ok(()),
            Some(first) => Err(Self {
                message,
                next: if retried { Next::Retry } else { first.next },
                ..first
            }),
        }
    }

    /// When to make the next pass, for an object that is looked at every `period` anyway.
    pub fn requeue(&self, period: Duration) -> Requeue {
        match self.next {
            Next::Wait | Next::Stall => Requeue::After(period),
            Next::Retry | Next::Reread => Requeue::Backoff,
            Next::RetrySlowly if period < Duration::from_mins(1) => Requeue::After(period),
            Next::RetrySlowly => Requeue::SlowBackoff,
            Next::RetryAt(time) => Requeue::at(time),
        }
    }
}

impl From<source::Error> for Problem {
    fn from(error: source::Error) -> Self {
        let next = match error.next() {
            source::Next::RetrySlowly => Next::RetrySlowly,
            source::Next::Retry => Next::Retry,
            source::Next::WaitUntil(time) => Next::RetryAt(time),
            source::Next::Stall => Next::Stall,
        };
        Self {
            reason: error.reason().into(),
            message: error.to_string(),
            next,
        }
    }
}

/// Turns a failed request to the management cluster into a problem.
pub trait Context<T> {
    /// `what` completes "… failed", as in "reading Secret a".
    fn doing(self, what: impl Display) -> Result<T, Problem>;
}

impl<T> Context<T> for Result<T, cluster::Error> {
    fn doing(self, what: impl Display) -> Result<T, Problem> {
        self.map_err(|error| Problem {
            reason: "RequestFailed".into(),
            message: format!("{what} failed: {error}"),
            next: if error.is_conflict() {
                Next::Reread
            } else {
                Next::Retry
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_does_not_keep_another_problem_from_being_retried() {
        let combined = Problem::combine(vec![
            Problem::stall("A", "first"),
            Problem::retry("B", "second"),
        ]);
        assert_eq!(combined, Err(Problem::retry("A", "first; second")));
        assert_eq!(Problem::combine(Vec::new()), Ok(()));
    }
}
