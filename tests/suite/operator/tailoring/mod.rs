//! Fitting a stack to a fleet without forking it.

mod charts;
mod extra;
mod overrides;
mod unknown_keys;

use serde_json::{Value, json};

use super::life::Life;
use crate::support::site::STACK;
use crate::support::stack::Stack;
use crate::support::status::is_ready;

fn set_overrides(life: &Life, stack: &Stack, overrides: &Value) {
    (life.site.kube).patch(
        STACK,
        &stack.name,
        &json!({"spec": {"addonOverrides": overrides}}),
    );
}

fn label(life: &Life, value: &str) {
    (life.site.kube).patch(
        "Cluster",
        &life.cluster.name,
        &json!({"metadata": {"labels": {"env": value}}}),
    );
}

/// Waits until the addons are ready, with a warning for each of these texts and no other.
#[track_caller]
fn await_warnings(life: &Life, parts: &[&str]) {
    life.wait_until(|addon| {
        let warnings = &addon["status"]["warnings"];
        is_ready(addon)
            && warnings.as_array().map_or(0, Vec::len) == parts.len()
            && parts.iter().all(|it| warnings.to_string().contains(it))
    });
}
