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

/// `s` is a Secret, `all` a list of Secrets, and `m` a ConfigMap.
fn evaluate_with_secret(conditions: &str) -> Result<Verdict, WaitError> {
    let secret = json!({
        "kind": "Secret",
        "metadata": {"annotations": {"copy": "hüsh"}},
        "data": {"token": "hush", "pin": "4711", "pattern": "(hush"},
    });
    let objects = [
        ("all", json!({"kind": "SecretList", "items": [secret]})),
        ("s", secret),
        ("m", json!({"kind": "ConfigMap", "data": {"which": "blue"}})),
    ];
    let wanted = objects.iter().map(|(key, object)| WaitObject {
        key: (*key).into(),
        api_version: "v1".into(),
        kind: object["kind"].as_str().unwrap().into(),
        name: (*key).into(),
        namespace: None,
    });
    let wait = Wait {
        objects: wanted.collect(),
        conditions: conditions.into(),
    };
    wait.evaluate(&objects.map(|(key, it)| (key.to_owned(), it)).into())
}

#[test]
fn a_missing_field_whose_name_comes_from_a_secret_is_not_named() {
    for expression in [
        "m.data[s.data.token] == 'on'",
        "s.data[s['data']['token']] == 'on'",
        "m.data['key-' + s.data.token] == 'on'",
        "m.data[string(bytes(s.data.token))] == 'on'",
        "m.data[s.metadata.annotations.copy] == 'on'",
        "m.data[all.items[0].data.token] == 'on'",
        "{1: true}[int(s.data.pin) / 100]",
        "{1: true}[size(s.data.token)]",
        "m.data[s.data.token.startsWith('h') ? 'h' : 'x'] == 'on'",
        "m.data[{'a': s.data.token}.a] == 'on'",
        "m.data[dyn([s][0]).data.token] == 'on'",
        "has(m.data[s.data.token].on)",
        "[s.data.token].all(m2, m.data[m2] == 'on')",
        "[s].exists(m, {'a': true}[m.data.token])",
        "{s.data.token: 1}.all(key, m.data[key] == 'on')",
        "[1].map(n, s.data.token).all(key, m.data[key] == 'on')",
        "m.data[['g', 'h'].filter(c, s.data.token.startsWith(c))[0]] == 'on'",
        "[m.data[s.data.token]].size() == 1",
    ] {
        let verdict = evaluate_with_secret(expression);
        assert_eq!(verdict, Ok(Verdict::LacksWithheldField), "{expression}");
    }
}

#[test]
fn an_operation_that_fails_on_a_secret_quotes_nothing() {
    for expression in [
        "int(s.data.token) > 0",
        "uint(s.data.token) > 0u",
        "double(s.data.token) > 0.0",
        "bool(s.data.token)",
        "'a'.matches(s.data.pattern)",
        "s.data.token + 1 == 2",
        "s.data.token < 1",
        "[true][int(s.data.pin)]",
        "[true][s.data.token]",
        "m.data[s.data] == 'on'",
        "s.metadata.annotations.copy[2] == 'a'",
        "int(s.data.pin) * 9223372036854775807 > 0",
        "int(s.data.pin) / 0 > 0",
        "s.data.token ? true : false",
    ] {
        let verdict = evaluate_with_secret(expression);
        assert_eq!(verdict, Ok(Verdict::Undecided), "{expression}");
    }
    let verdict = evaluate_with_secret("s.data.token");
    assert_eq!(verdict, Err(WaitError::NotBoolean));
}

#[test]
fn other_missing_fields_are_named_beside_a_secret() {
    for (expression, field) in [
        ("s.data.password != ''", "password"),
        ("s.data['tls.crt'] != ''", "tls.crt"),
        ("s.data[m.data.which] != ''", "blue"),
        ("s.data.token != '' && m.data[m.data.which] == 'on'", "blue"),
        ("[m].all(s, m.data[s.data.which] == 'on')", "blue"),
        ("['a'].all(key, m.data[key] == s.data.token)", "a"),
        ("m.data[s.data.password] == 'on'", "password"),
        ("m['status'][s.data.token] == 'on'", "status"),
    ] {
        let expected = Ok(Verdict::LacksField(field.into()));
        assert_eq!(evaluate_with_secret(expression), expected, "{expression}");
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
