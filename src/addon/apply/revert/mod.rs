//! Going back from a revision that a rollout has tried, until the cluster works as it did.
//!
//! The charts get their earlier state back (`way_back`), and a usual reconcile applies what differs
//! with the earlier keys and prunes what the trial added. The rest gets past what the API server and
//! the controllers let go one way only: `webhooks` that no longer answer, and `pods` that nothing replaces.

pub mod pods;
pub mod snapshot;
pub mod webhooks;
