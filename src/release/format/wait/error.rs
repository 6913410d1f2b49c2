//! What makes the expression of a wait unusable.

pub(super) const MAX_BYTES: usize = 4096;
/// Roughly the values that an evaluation may read or copy.
pub(super) const MAX_COST: f64 = 10_000_000.0;

/// Why an expression can never hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum WaitError {
    #[error("the expression is longer than {MAX_BYTES} bytes")]
    TooLong,
    #[error("the expression is not valid CEL: {0}")]
    Syntax(String),
    #[error("the expression reads `{0}`, which is the key of none of its objects")]
    UnknownKey(String),
    #[error("the expression calls `{0}`, which is not among CEL's standard functions here")]
    UnknownFunction(String),
    #[error("the expression could take more than {MAX_COST} steps; nest fewer loops in it")]
    TooCostly,
    #[error("the expression gives a value that is neither true nor false")]
    NotBoolean,
}
