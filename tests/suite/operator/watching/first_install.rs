//! A first install sends much at once, and ends as one that sends a step at a time.

use serde_json::json;

use super::{begin, life_on};
use crate::operator::life::map;
use crate::support::api_server::User;
use crate::support::management::shared_workload;
use crate::support::relay::Relay;

fn value_of(name: &str) -> String {
    format!(r#"{{{{ dig "data" "value" "absent" (lookup "v1" "ConfigMap" "HOME" "{name}") }}}}"#)
}

#[test]
fn a_lookup_finds_what_was_there_and_what_an_earlier_chart_brings() {
    for looked_up in ["before", "first"] {
        let mut life = life_on(shared_workload(), &[]);
        life.kube.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "before"}, "data": {"value": "before"}}));
        let second = map("second", &value_of(looked_up));
        let stack = life.plain(
            "v1",
            &[("one", &[&map("first", "first")]), ("two", &[&second])],
        );
        life.install(&stack);
        assert_eq!(
            life.kube.get("ConfigMap", "second")["data"]["value"],
            looked_up
        );
        assert_eq!(
            life.writes()
                .iter()
                .filter(|it| it.contains("/second"))
                .count(),
            1
        );
    }
}

#[test]
fn a_binding_that_is_refused_beside_its_role_is_sent_again_at_once() {
    let (mut life, relay) = (life_on(shared_workload(), &[]), Relay::new());
    let head = |kind| {
        format!(
            "apiVersion: rbac.authorization.k8s.io/v1\nkind: {kind}\nmetadata: {{name: agent, namespace: HOME}}"
        )
    };
    let binding = head("RoleBinding")
        + "\nroleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: agent}";
    let stack = life.plain("v1", &[("main", &[&head("Role"), &binding])]);
    relay.refuse_one_write("/rolebindings/agent");
    begin(
        &mut life,
        &stack,
        &relay.before(&shared_workload().kubeconfig(User::Operator)),
    );
    life.settled();
    assert!(relay.has_refused());
    life.site.operator.await_metric(
        r#"passes_total{kind="ClusterAddon",result="error"}"#,
        ..=0.0,
    );
}
