//! Errors that stop a reconcile, classified by how they are retried.

use std::fmt::Display;

use jiff::Timestamp;

use crate::reason::Reason;
use crate::text::enumerate;

/// Why an object is not ready, in the words that its conditions will carry.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// The cause, for programs.
    pub reason: Reason,
    /// The cause and what to do about it, for people.
    pub message: String,
    /// How the reconcile is retried.
    pub next: Next,
}

/// How a reconcile is retried after a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Wait for other work to finish. A watch triggers the next reconcile.
    Wait,
    /// Retry with backoff.
    Retry,
    /// Retry rarely: each try spends quota, and someone probably has to publish something first.
    RetrySlowly,
    /// Retry at the time that a server has named.
    RetryAt(Timestamp),
    /// Retry with a fresh read. Nothing is wrong, so nothing is reported.
    Reread,
    /// A person has to fix the cause.
    Stall,
}

impl Problem {
    /// Something else is under way.
    pub fn wait(reason: Reason, message: impl Display) -> Self {
        Self {
            reason,
            message: message.to_string(),
            next: Next::Wait,
        }
    }

    /// Another try may succeed.
    pub fn retry(reason: Reason, message: impl Display) -> Self {
        Self {
            next: Next::Retry,
            ..Self::wait(reason, message)
        }
    }

    /// Only a person can help.
    pub fn stall(reason: Reason, message: impl Display) -> Self {
        Self {
            next: Next::Stall,
            ..Self::wait(reason, message)
        }
    }

    /// What was read is out of date.
    pub fn reread() -> Self {
        Self {
            next: Next::Reread,
            ..Self::wait(
                Reason::Outdated,
                "what the reconcile has read has changed since",
            )
        }
    }

    /// Prefixes the message with `whole`, the thing that the problem is part of.
    #[must_use]
    pub fn within(self, whole: impl Display) -> Self {
        Self {
            message: format!("{whole}: {}", self.message),
            ..self
        }
    }

    /// Whether no further work is possible in this reconcile.
    pub fn ends_reconcile(&self) -> bool {
        self.reason == Reason::ClusterUnreachable || self.next == Next::Reread
    }

    /// The first of those that leave the least hope.
    pub fn worst(problems: impl IntoIterator<Item = Self>) -> Option<Self> {
        problems.into_iter().min_by_key(|it| match it.next {
            Next::Stall => 0,
            Next::Retry | Next::RetrySlowly | Next::RetryAt(_) => 1,
            Next::Wait | Next::Reread => 2,
        })
    }

    /// Merges several problems into one. It has the first one's reason, and is retried if any of
    /// them is.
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
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_does_not_keep_another_problem_from_being_retried() {
        let combined = Problem::combine(vec![
            Problem::stall(Reason::InUse, "first"),
            Problem::retry(Reason::RequestFailed, "second"),
        ]);
        assert_eq!(
            combined,
            Err(Problem::retry(Reason::InUse, "first; second"))
        );
        assert_eq!(Problem::combine(Vec::new()), Ok(()));
    }
}
