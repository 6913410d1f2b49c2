//! Decides whether an object is healthy, progressing or failed.
//!
//! `rules` judges one object by its status, and `pods` and `nodes` read what a workload's status
//! leaves out. `stuck_pods` finds broken pods that no controller replaces.

mod conditions;
pub mod nodes;
pub mod pods;
mod rules;
pub mod stuck_pods;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use serde_json::Value as Json;

use self::conditions::{cause, is_true};
pub use self::rules::{Readiness, ailment, is_on_delete};

/// How bad it is that an object is not healthy, the mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It is on its way, or nothing says that it is not.
    Progressing,
    /// It is failing and trying again. That is a failure if it lasts.
    Degraded,
    /// It has failed, and will not recover by itself.
    Failed,
}

/// What keeps an object from being healthy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ailment {
    /// How bad it is.
    pub verdict: Verdict,
    /// The cause, in words that follow the object's name.
    pub why: Box<str>,
    /// Whether it is a workload that has pods, which may tell more.
    pub has_pods: bool,
}

impl Verdict {
    /// An ailment with this verdict.
    pub fn because(self, why: impl Display) -> Ailment {
        Ailment {
            verdict: self,
            why: why.to_string().into(),
            has_pods: false,
        }
    }
}

/// How a Job or a Pod has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Completion {
    /// It has not ended yet.
    Pending,
    /// It has succeeded.
    Succeeded,
    /// It has failed, for this reason.
    Failed(String),
}

/// How the Job or Pod has ended.
pub fn completion(object: &Json) -> Completion {
    let phase = &object["status"]["phase"];
    if is_true(object, "Complete").is_some() || phase == "Succeeded" {
        Completion::Succeeded
    } else if let Some(failed) = is_true(object, "Failed") {
        Completion::Failed(format!("has failed{}", cause(failed)))
    } else if phase == "Failed" {
        Completion::Failed(format!("has failed{}", cause(&object["status"])))
    } else {
        Completion::Pending
    }
}
