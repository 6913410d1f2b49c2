//! What can be wrong with an assignment.

use crate::limits::Exceeded;

/// Helm's bounds.
pub(super) const MAX_INDEX: usize = 65_536;
pub(super) const MAX_DOTS: usize = 30;

/// Why assignments were refused. No message quotes a value, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at character {column}: {cause}")]
pub struct AssignError {
    /// Where the faulty assignment starts, from 1.
    pub(super) column: usize,
    pub(super) cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("expected path=value; write a comma inside a value as \\,")]
    NoValue,
    #[error("the path has an empty key")]
    EmptyKey,
    #[error("an index must be a number from 0 to {}, in brackets", MAX_INDEX)]
    Index,
    #[error("an index must be followed by =, . or another index")]
    AfterIndex,
    #[error("the path has more than {} dots", MAX_DOTS)]
    TooManyDots,
    #[error("the list has no closing brace")]
    OpenList,
    #[error("invalid JSON: {0}")]
    Json(String),
    #[error("{0}")]
    File(String),
    #[error("the path leads through a value that is not a {0}")]
    Conflict(&'static str),
    #[error("the indexes make more than the limit of {0} list items (--max-yaml-nodes)")]
    TooManyItems(u64),
    #[error(transparent)]
    Limit(#[from] Exceeded),
}
