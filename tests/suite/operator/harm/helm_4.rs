//! A release that says `helm: 4`, beside that Helm.

use serde_json::json;

use super::{CHART, Pair, release};
use crate::operator::life::{Life, core, map};
use crate::support::helm::Major;
use crate::support::site::RELEASE;
use crate::support::stack::Stack;

#[test]
fn objects_end_as_server_side_apply_alone_leaves_them() {
    let mut pair = Pair::new();
    (pair.life.helm, pair.helm.major) = (Some(Major::V4), Major::V4);
    let settings = |more: &str| {
        core(
            "ConfigMap",
            "settings",
            &format!("data:\n{more}  text: |+\n    {{{{ mustToYaml .Release.Revision }}}}\n"),
        )
    };
    pair.deploy(
        "v1",
        &[settings("  edited: a\n  dropped: a\n  shared: a\n")],
    );
    pair.assert_equal();

    pair.life.set(&json!({"drift": {"mode": "report"}}));
    pair.life.settled();
    pair.in_both(|kube| {
        drop(kube.patch("ConfigMap", "settings", &json!({"data": {"edited": "b"}})))
    });
    let shared = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"shared": "a"}});
    pair.in_both(|kube| drop(kube.as_manager("other").apply(&shared)));
    pair.deploy("v2", &[settings("")]);
    pair.assert_equal();
    assert_eq!(
        pair.life.kube.get("ConfigMap", "settings")["data"],
        json!({"edited": "b", "shared": "a", "text": "2\n\n"})
    );

    let misspelt = release(
        &mut pair.life,
        "v3",
        &[core("ConfigMap", "settings", "dat: {}")],
    );
    let refusal = pair
        .helm
        .deploy(&misspelt.folder(&format!("cluster-addon/{CHART}")), "");
    assert!(refusal.unwrap_err().contains("not declared in schema"));
    pair.life.move_to(&misspelt);
    pair.life.not_ready(&["settings", "not declared in schema"]);
}

#[test]
fn a_chart_that_needs_helm_4_is_told_the_key() {
    let mut life = Life::new();
    let v1 = release(&mut life, "v1", &[map("a", "{{ hasKey .Chart `Home` }}")]);
    life.begin(&v1);
    life.not_ready(&["all.yaml", "`helm: 4`"]);

    let other = Stack::single_chart().with("cluster-addon/templates/a.yaml", "{{ mustToToml . }}");
    life.site.publish(&other);
    life.site.subscribe(&other);
    (life.site).wait_not_ready(
        RELEASE,
        &other.tag(),
        &["a.yaml:1", "mustToToml", "`helm: 4`"],
    );
}
