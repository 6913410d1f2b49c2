use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;

fn metric(fields: &Json) -> Metric {
    let mut spec = json!({
        "name": "drops",
        "service": {"namespace": "monitoring", "name": "prometheus", "port": 9090},
        "query": "up",
        "condition": "value < 1",
    });
    json_patch::merge(&mut spec, fields);
    Metric {
        place: "m".into(),
        spec: serde_json::from_value(spec).unwrap(),
    }
}

#[test]
fn what_is_not_understood_is_named_by_its_field() {
    for (fields, expected) in [
        (json!({"service": {"port": "web"}}), ""),
        (
            json!({"query": r#"sum by (a) (rate(b{c=~"[(\"]", d='}'}[5m])) > 0 # ("#}),
            "",
        ),
        (json!({"condition": "value >= 0.5 && value <= 2"}), ""),
        (json!({"service": {"name": "a/../b"}}), "m.service.name"),
        (json!({"service": {"namespace": ""}}), "m.service.namespace"),
        (json!({"service": {"port": 0}}), "m.service.port"),
        (json!({"query": " # nothing"}), "m.query"),
        (json!({"query": "rate(a[5m]"}), "m.query"),
        (json!({"query": "a{b=\"c}"}), "m.query"),
        (json!({"query": "a[5m)"}), "m.query"),
        (json!({"query": "a /\n"}), "m.query"),
        (json!({"condition": ""}), "m.condition"),
        (json!({"condition": "< 1"}), "m.condition"),
        (json!({"condition": "result < 1"}), "m.condition"),
        (json!({"condition": "value"}), "m.condition"),
        (json!({"condition": "value < '1'"}), "m.condition"),
    ] {
        let why = metric(&fields).check().err().unwrap_or_default();
        assert_eq!(why.split(':').next(), Some(expected), "{fields}: {why}");
    }
}

#[test]
fn only_numbers_that_all_meet_the_condition_pass() {
    let data = |type_: &str, result: Json| json!({"data": {"resultType": type_, "result": result}});
    let vector = |values: &[&str]| {
        data(
            "vector",
            values.iter().map(|it| json!({"value": [0, it]})).collect(),
        )
    };
    for (status, body, expected) in [
        (200, vector(&["0", "0.5", "-Inf"]), None),
        (200, data("scalar", json!([0.5, "1e-3"])), None),
        (200, vector(&["0", "1"]), Some(Reason::CheckFailed)),
        (200, vector(&["NaN", "+Inf"]), Some(Reason::CheckFailed)),
        (200, vector(&[]), Some(Reason::NotChecked)),
        (200, vector(&["0", "NaN"]), Some(Reason::NotChecked)),
        (
            200,
            data("vector", json!([{"histogram": []}])),
            Some(Reason::NotChecked),
        ),
        (200, json!("a web page"), Some(Reason::NotChecked)),
        (503, vector(&["0"]), Some(Reason::NotChecked)),
        (
            503,
            json!({"errorType": "timeout", "error": "slow"}),
            Some(Reason::NotChecked),
        ),
        (
            400,
            json!({"errorType": "bad_data", "error": "no"}),
            Some(Reason::InvalidSpec),
        ),
        (200, data("matrix", json!([])), Some(Reason::InvalidSpec)),
        (
            200,
            vector(&["0"; MAX_SERIES + 1]),
            Some(Reason::InvalidSpec),
        ),
    ] {
        let (metric, status) = (metric(&json!({})), StatusCode::from_u16(status).unwrap());
        let values =
            read_values(status, body.to_string().as_bytes()).map_err(|it| metric.problem(it));
        let judged = values.and_then(|it| metric.judge_values(&it));
        assert_eq!(judged.err().map(|it| it.reason), expected, "{body}");
    }
}

proptest! {
    #![proptest_config(crate::seeded::cases(256))]

    #[test]
    fn no_text_in_a_label_or_a_comment_upsets_the_check_of_a_query(text in r#"[\\"'`#(){}\[\]é+]{0,12}"#) {
        let query = format!("rate(a{{b={}}}[1m])", json!(text));
        prop_assert_eq!(promql::check(&format!("{query} # {text}")), Ok(()));
        prop_assert!(promql::check(&query[..query.len() - 1]).is_err());
    }
}
