//! Reads and writes objects in one Kubernetes cluster: the management cluster or a workload
//! cluster.
//!
//! - `client` sends requests to the API server, and discovers its APIs.
//! - `object` identifies and orders objects, and records which ones we applied and who owns them.
//! - `diff` compares rendered objects with live ones, and decides what to write.
//! - `apply` writes and prunes objects, and reports the results.
//! - `health` decides whether an object is healthy, progressing or failed.
//! - `helm_release` reads Helm's records, and moves a release's objects between Helm and us.
//! - `watch` watches the applied objects, and triggers a reconcile when one changes.

mod apply;
mod client;
mod diff;
mod health;
mod helm_release;
mod object;
mod watch;

pub use apply::displace::note_displaced;
pub use apply::outcome::{Effect, Outcome};
pub use apply::prune::{prune, remove_now, would_give_back, would_prune};
pub use apply::refusal::{Refusal, is_about_content};
pub use apply::report::{check, losses, sorted_lines, status_line, status_lines, terminating};
pub use apply::strict::objections;
pub use apply::takeover::{Takeover, patch_latest};
pub use apply::{OnImmutable, apply, dry_run, holds_no_data};
pub use client::connection::Connection;
pub use client::discovery::{Discovery, DiscoveryMark, Kind, split_api_version};
pub use client::error::{Error, describe};
pub use client::fence::{Moment, WriteFence};
pub use client::kubeconfig::connect;
pub use client::list::Freshness;
pub use client::lookup::{Answered, LiveLookup, Query, still_hold};
pub use client::path::Path;
pub use diff::change_set::{Change, ChangeSet, Drift, KeepReason, OnDrift};
pub use diff::collision::{causes_refusal, share_a_host_port};
pub use diff::compare::{Comparison, LiveObjects, try_write};
pub use diff::fields::{FieldPath, FieldSet, content, differences, merge_patch};
pub use diff::one_way::one_way_change;
pub use diff::target::{Target, Undo};
pub use health::nodes::{Node, nodes};
pub use health::pods::{Pod, each_pod, each_selected_pod};
pub use health::stuck_pods::{Unready, unready_pods, waits_for_host_port};
pub use health::{Ailment, Completion, Readiness, Verdict, ailment, completion, is_on_delete};
pub use helm_release::{
    Handover, HelmError, HelmHistory, HelmManagers, hand_to_helm, helm_releases,
};
pub use object::inventory::{Entry, Inventory};
pub use object::marks::{FIELD_MANAGER, has_our_label};
pub use object::observe::{Observation, last_written, observe, resource_version, substance};
pub use object::order::apply_tiers;
pub use object::owner::{Foreign, helm_release, is_ours, is_protected};
pub use object::provenance::Tenure;
pub use object::{Desired, ObjectId, Resolved, Unresolved, resolve, resolve_parts};
pub use watch::{Alarm, Coverage, WatchBudget, Watches};
