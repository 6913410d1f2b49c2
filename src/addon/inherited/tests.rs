use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use super::*;
use crate::cluster::Kind;

const SOURCES: [&str; 2] = ["x/templates/a", "x/charts/y/templates/a"];

fn render(source: &str, body: &Json) -> Desired {
    Desired {
        has_generated_name: false,
        id: ObjectId {
            name: source.into(),
            ..ObjectId::default()
        },
        kind: Kind::of::<Secret>(),
        source: source.into(),
        body: body.clone(),
        digest: digest(body),
    }
}

/// Takes over what `chart` renders from the random text `live`, where we generate `ours`.
fn adopt(inherited: &mut Inherited, source: &str, chart: impl Fn(&str) -> Json) {
    inherited.keep_generated(
        &render(source, &chart("ours")),
        &chart("other"),
        &chart("live"),
        None,
    );
}

fn lay_over(inherited: &mut Inherited, source: &str, body: &Json, now: Timestamp) -> Json {
    let mut object = render(source, body);
    inherited.lay_over(vec![&mut object], "", now);
    object.body
}

#[test]
fn a_password_stays_when_it_moves_and_goes_when_it_is_set() {
    let file = |level: &str, random: &str| {
        BASE64_STANDARD.encode(format!("log={level}\nurl=db://me:{random}-password@db\n"))
    };
    let mut inherited = Inherited::default();
    adopt(
        &mut inherited,
        SOURCES[0],
        |random| json!({"a/b": file("info", random), "short": random}),
    );
    let mut check = |chart: &dyn Fn(&str) -> Json| {
        assert_eq!(
            lay_over(&mut inherited, SOURCES[0], &chart("ours"), Timestamp::now()),
            chart("live")
        );
    };
    check(&|random| json!({"a/b": file("info", random), "short": random, "fixed": "ours"}));
    check(
        &|random| json!({"a/b": file("debug", random), "env": [{"value": format!("{random}-password")}]}),
    );
    check(&|_| json!({"a/b": file("info", "chosen"), "short": "chosen"}));
}

#[test]
fn a_new_certificate_replaces_the_keys_of_its_subchart_alone() {
    let chart = |source: &str, pem: &str, random: &str| json!({"ca": format!("-----BEGIN {source} {pem}"), "password": random});
    let mut inherited = Inherited::default();
    for source in SOURCES {
        adopt(&mut inherited, source, |random| {
            chart(source, random, random)
        });
    }
    let [mut more, mut expected] = ["ours", "live"].map(|random| chart(SOURCES[0], "ours", random));
    (more["leaf"], expected["leaf"]) = ("-----BEGIN new".into(), "-----BEGIN new".into());
    let now = Timestamp::now();
    assert_eq!(lay_over(&mut inherited, SOURCES[0], &more, now), expected);
    let [ours, live] = ["ours", "live"].map(|random| chart(SOURCES[1], random, random));
    assert_eq!(lay_over(&mut inherited, SOURCES[1], &ours, now), live);
}

#[test]
fn a_live_certificate_stays_until_a_month_before_its_end() {
    let mut request = rcgen::CertificateParams::default();
    request.not_before = rcgen::date_time_ymd(2030, 1, 1);
    request.not_after = rcgen::date_time_ymd(2031, 1, 1);
    let live = request
        .self_signed(&rcgen::KeyPair::generate().unwrap())
        .unwrap()
        .pem();
    let chart = |random: &str| json!({"crt": if random == "live" { live.clone() } else { format!("-----BEGIN {random}") }});
    let mut inherited = Inherited::default();
    adopt(&mut inherited, SOURCES[0], chart);
    for (day, expected) in [("2030-11-20", "live"), ("2030-12-10", "ours")] {
        let now = format!("{day}T00:00:00Z").parse().unwrap();
        assert_eq!(
            lay_over(&mut inherited, SOURCES[0], &chart("ours"), now),
            chart(expected)
        );
    }
}

#[test]
fn a_held_template_leaves_restarts_to_people_and_ends_with_its_occasion() {
    let mut object = render(SOURCES[0], &json!({"pods": {"image": "new"}}));
    let live = json!({"image": "old", "metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "then"}}});
    let mut inherited = Inherited::default();
    inherited.hold(&object, "/pods", live, "");
    let held = lay_over(&mut inherited, SOURCES[0], &object.body, Timestamp::now());
    assert_eq!(
        held["pods"],
        json!({"image": "old", "metadata": {"annotations": {}}})
    );
    assert_eq!(
        inherited.lay_over(vec![&mut object], "later", Timestamp::now()),
        []
    );
    assert_eq!(object.body["pods"]["image"], "new");
}
