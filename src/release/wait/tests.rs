use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::release::WaitObject;

/// `agent` exists, and `later` does not.
fn evaluate(conditions: &str) -> Result<Verdict, WaitError> {
    let object = |key: &str| WaitObject {
        key: key.into(),
        api_version: "apps/v1".into(),
        kind: "DaemonSet".into(),
        name: key.into(),
        namespace: None,
    };
    let wait = Wait {
        objects: vec![object("agent"), object("later")],
        conditions: conditions.into(),
    };
    let agent = json!({
        "spec": {"replicas": 2, "ports": (0..1000).collect::<Vec<_>>()},
        "status": {"ready": 2, "share": 0.5, "conditions": [{"type": "Ready", "status": "True"}]},
    });
    wait.evaluate(&BTreeMap::from([("agent".to_owned(), agent)]))
}

#[test]
fn what_authors_write_holds() {
    for expression in [
        "agent.status.ready > 0 && agent.status.ready == agent.spec.replicas",
        "agent.status.ready - 3 < 0 && agent.status.share < 1.0",
        "agent.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')",
        "agent.status.conditions.all(c, c.type.matches('^Rea') && c.type.startsWith('R'))",
        "size(agent.status.conditions.filter(c, c.status in ['True'])) == 1",
        "agent.spec.ports.all(port, port < 1000) && type(agent.spec) == map",
        "!has(agent.status.unavailable) && agent['status']['ready'] == 2",
        "later.status.ready > 0 || agent.status.ready > 0",
    ] {
        assert_eq!(evaluate(expression), Ok(Verdict::Holds), "{expression}");
    }
}

#[test]
fn what_is_not_there_yet_is_waited_for() {
    for (expression, verdict) in [
        ("agent.status.ready > 2", Verdict::False),
        (
            "later.status.ready > 0",
            Verdict::LacksObject("later".into()),
        ),
        (
            "agent.status.updated > 0",
            Verdict::LacksField("updated".into()),
        ),
        ("agent.status.conditions[1].type == 'x'", Verdict::Undecided),
    ] {
        assert_eq!(evaluate(expression), Ok(verdict), "{expression}");
    }
}

#[test]
fn what_can_never_hold_is_an_error() {
    assert!(matches!(
        evaluate("agent.status >"),
        Err(WaitError::Syntax(_))
    ));
    assert_eq!(
        evaluate("agnet.status.ready > 0"),
        Err(WaitError::UnknownKey("agnet".into()))
    );
    assert_eq!(
        evaluate("agent.isReady()"),
        Err(WaitError::UnknownFunction("isReady".into()))
    );
    assert_eq!(evaluate("agent.status.ready"), Err(WaitError::NotBoolean));
    assert_eq!(evaluate(&"true && ".repeat(1000)), Err(WaitError::TooLong));
}

#[test]
fn time_and_memory_are_bounded_before_anything_runs() {
    let ports = "agent.spec.ports";
    for expression in [
        format!("{ports}.all(a, {ports}.all(b, {ports}.all(c, a + b + c >= 0)))"),
        format!("size(['x']{}) > 0", ".map(s, s + s + s + s)".repeat(25)),
        format!("size([[1]]{}) > 0", ".map(l, [l, l, l, l])".repeat(25)),
        format!("{ports}.all(a, 'x'.matches('(x{{1,30}}){{1,30}}'))"),
    ] {
        assert_eq!(
            evaluate(&expression),
            Err(WaitError::TooCostly),
            "{expression}"
        );
    }
    for deep in ["(".repeat(2000), "[".repeat(2000), "!-".repeat(2000)] {
        assert!(evaluate(&deep).is_err());
    }
    assert_ne!(
        evaluate(&format!("agent{} == 1", ".a".repeat(2000))),
        Ok(Verdict::Holds)
    );
    assert_ne!(
        evaluate(&format!("1{} == 1", "+1".repeat(2000))),
        Ok(Verdict::Holds)
    );
}

proptest! {
    #![proptest_config(crate::seeded::cases(256))]

    #[test]
    fn no_expression_panics(
        words in prop::collection::vec(prop::sample::select(vec![
            "agent", "later", ".status", ".spec.ports", ".all(x,", ".map(x,", "x", "(", ")", "[", "]",
            "{", "}", ":", "?", ",", "1", "-", "/", "0", "'é'", "b'\\xff'", "==", "&&", "has(", "size(",
            " in ", "9223372036854775807", "+", "null", "'", "\\",
        ]), 0..10),
    ) {
        let expression = words.concat();
        prop_assert_eq!(evaluate(&expression), evaluate(&expression));
    }
}
