//! Settings of a stack that would leave a running cluster without any chart.

use serde_json::json;

use crate::operator::life::{Life, map};
use crate::operator::{NONE, reason};
use crate::support::site::STACK;

#[test]
fn a_stack_removes_any_chart_but_the_last_and_a_cluster_addon_removes_all() {
    let mut life = Life::new();
    let v1 = life.plain(
        "v1",
        &[("cni", &[&map("cni", "1")]), ("csi", &[&map("csi", "1")])],
    );
    life.install(&v1);
    let disable = |charts: &[&str]| {
        let overrides = json!({"spec": {"addonOverrides": [{"disabledCharts": charts}]}});
        life.site.kube.patch(STACK, &v1.name, &overrides);
    };
    disable(&["cni", "csi"]);
    assert_eq!(
        reason(&life.not_ready(&["without any chart", "cni, csi"]), "Ready"),
        "EmptyRender"
    );
    assert_eq!(life.kube.names("ConfigMap"), ["cni", "csi"]);
    // What stays is still repaired.
    life.kube.delete("ConfigMap", "cni");
    life.wait_value("cni", "1");

    disable(&["csi"]);
    life.kube.wait_gone("ConfigMap", "csi");
    life.settled();

    // The ClusterAddon has given up only the chart that is gone already.
    life.set(&json!({"disabledCharts": ["csi"]}));
    disable(&["cni"]);
    life.not_ready(&["without any chart", "add cni to"]);
    assert_eq!(life.kube.names("ConfigMap"), ["cni"]);

    life.set(&json!({"disabledCharts": ["cni", "csi"]}));
    life.settled();
    assert_eq!(life.kube.names("ConfigMap"), NONE);
}
