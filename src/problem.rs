//! What stops a reconcile, classed by what happens next.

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
    /// What will get the object further.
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
