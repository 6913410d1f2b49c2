//! The four controllers, and what they share.
//!
//! Each is level-triggered: a reconcile reads its object afresh, decides, acts and writes status once.
//! Watches only say when a reconcile is worth making.

mod addon;
mod admission;
mod class_policy;
mod content;
mod crd_check;
mod kinds;
mod metrics;
mod move_label;
mod no_effect;
mod operator;
mod pause;
mod provider;
mod release;
mod rollout;
mod run;
mod runtime;
mod scope;

mod seen_addons;
mod spare_keys;
mod stack;
mod stored_content;
mod triggers;
mod views;

pub use addon::{Ejector, Rehearsal, UpgradeGate, deletion_hold, upgrade_blocker};
pub use admission::validate;
pub use class_policy::ClassPolicy;
pub use crd_check::CrdCheck;
pub use metrics::scrape;
pub use operator::{Operator, Settings};
pub use run::run;
pub use runtime::Election;
pub use scope::Scope;
pub use stack::StackProposal;
