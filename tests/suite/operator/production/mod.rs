//! The operator as it is shipped: installed by Helm, under its own RBAC, with garbage collection.

mod admission;
mod crashes;
pub mod files;
mod image;
mod limits;
mod migration;
mod outages;
mod rights;
mod scope;
mod takeover;

use serde_json::Value;

use super::life::{Life, core, map, workload};
use crate::support::api_server::User;
use crate::support::installation::Installation;
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::site::Site;
use crate::support::stack::Stack;

fn started() -> Site {
    let mut site = Installation::shared().site();
    site.operator.start();
    site
}

/// A life whose operator reaches the management cluster through the relay.
fn relayed(relay: &Relay) -> Life {
    let mut site = Installation::shared().site();
    (site.operator).use_kubeconfig(&relay.before(&Installation::shared().kubeconfig()));
    site.operator.start();
    Life::on(shared_workload(), site)
}

/// Brings up the Cluster, which is reached through the relay too.
fn begin_relayed(life: &mut Life, relay: &Relay, stack: &Stack) {
    life.cluster.class = stack.class_name();
    life.cluster.create();
    (life.cluster).write_kubeconfig(&relay.before(&shared_workload().kubeconfig(User::Operator)));
    life.cluster.initialize();
}

/// Two releases. Between them an object stays, changes, moves to another chart, goes and comes.
fn two_releases(life: &mut Life) -> [Stack; 2] {
    let key = core(
        "Secret",
        "key",
        "stringData: {value: '{{ randAlphaNum 24 }}'}",
    );
    let agent = |image| workload("DaemonSet", "agent", "agent", image);
    [
        life.plain(
            "v1",
            &[
                ("cni", &[&key, &agent("a:1"), &map("moves", "1")]),
                ("csi", &[&map("stays", "1"), &map("goes", "1")]),
            ],
        ),
        life.plain(
            "v2",
            &[
                ("cni", &[&key, &agent("a:2")]),
                (
                    "csi",
                    &[&map("stays", "2"), &map("moves", "2"), &map("comes", "2")],
                ),
            ],
        ),
    ]
}

#[track_caller]
fn assert_second_release(life: &Life) {
    assert_eq!(life.kube.names("ConfigMap"), ["comes", "moves", "stays"]);
    assert!(
        life.kube
            .list("ConfigMap")
            .iter()
            .all(|map| map["data"]["value"] == "2")
    );
    assert_eq!(image(&life.kube.get("DaemonSet", "agent")), "a:2");
}

fn image(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]["image"]
}
