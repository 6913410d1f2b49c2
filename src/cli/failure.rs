//! How a command fails.

/// Why a command could not do its job. It is printed as one message, and the exit status is 1.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;
