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

fn fake_pem(name: &str) -> String {
    format!("-----BEGIN {name:-<100}")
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
    let chart = |source: &str, pem: &str, random: &str| json!({"ca": fake_pem(&format!("{source} {pem}")), "password": random});
    let mut inherited = Inherited::default();
    for source in SOURCES {
        adopt(&mut inherited, source, |random| {
            chart(source, random, random)
        });
    }
    let [mut more, mut expected] = ["ours", "live"].map(|random| chart(SOURCES[0], "ours", random));
    (more["leaf"], expected["leaf"]) = (fake_pem("new").into(), fake_pem("new").into());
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
    let chart = |random: &str| json!({"crt": if random == "live" { live.clone() } else { fake_pem(random) }});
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

/// An authority as `genCA` makes it, which ends with that year, and its key.
fn authority(year: i32) -> [String; 2] {
    let (mut request, key) = (
        rcgen::CertificateParams::default(),
        rcgen::KeyPair::generate().unwrap(),
    );
    request.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    request.extended_key_usages = vec![
        rcgen::ExtendedKeyUsagePurpose::ServerAuth,
        rcgen::ExtendedKeyUsagePurpose::ClientAuth,
    ];
    request.not_after = rcgen::date_time_ymd(year + 1, 1, 1);
    [
        request.self_signed(&key).unwrap().pem(),
        key.serialize_pem(),
    ]
}

fn on(day: &str) -> Timestamp {
    format!("{day}T00:00:00Z").parse().unwrap()
}

#[test]
fn a_live_authority_without_its_key_gives_way_and_stays_in_the_bundle_until_its_end() {
    let [ours, other, live] = [2040, 2040, 2030].map(|year| authority(year)[0].clone());
    let chart = |ca: &str, bundle: &str| json!({"ca": ca, "spec": {"caBundle": BASE64_STANDARD.encode(bundle)}});
    let [ours_only, other, live_only] = [&ours, &other, &live].map(|ca| chart(ca, ca));
    let mut inherited = Inherited::default();
    inherited.keep_generated(&render(SOURCES[0], &ours_only), &other, &live_only, None);
    let both = chart(&ours, &format!("{ours}{live}"));
    for (day, expected) in [
        ("2030-11-20", &live_only),
        ("2030-12-10", &both),
        ("2030-12-11", &both),
        ("2031-01-02", &ours_only),
    ] {
        let found = lay_over(&mut inherited, SOURCES[0], &ours_only, on(day));
        assert_eq!(found, *expected, "{day}");
    }
}

#[test]
fn a_live_authority_with_its_key_is_handed_to_the_render_and_keeps_that_key() {
    let [ours, other, live] = [2040, 2040, 2030].map(authority);
    let chart = |[ca, key]: &[String; 2]| json!({"ca": ca, "key": key});
    let object = render(SOURCES[0], &chart(&ours));
    let mut inherited = Inherited::default();
    inherited.keep_generated(&object, &chart(&other), &chart(&live), None);
    let to_keep = |day| inherited.authorities_to_keep([&object].into_iter(), on(day));
    assert!(to_keep("2030-11-20").is_empty());
    let [(_, kept)] = &to_keep("2030-12-10")[..] else {
        panic!("one authority is to be kept");
    };
    assert_eq!([&kept.pem, &kept.key_pem], live.each_ref());

    // A chart that uses `genCAWithKey` goes on printing the key that it has generated.
    let with_live = chart(&[live[0].clone(), ours[1].clone()]);
    for body in [&object.body, &with_live, &with_live] {
        let found = lay_over(&mut inherited, SOURCES[0], body, on("2030-12-10"));
        assert_eq!(found, chart(&live));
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

#[test]
fn our_authority_is_hidden_until_the_live_one_gives_way() {
    let [ours, other, live] = [2020, 2020, 2030].map(|year| json!({"ca": authority(year)[0]}));
    let object = render(SOURCES[0], &ours);
    let mut inherited = Inherited::default();
    inherited.keep_generated(&object, &other, &live, None);
    let [ours, live] = [ours, live].map(|it| pem::certificates(&it).remove(0).facts);
    let hidden = |day| inherited.hidden([&object].into_iter(), on(day));
    assert_eq!(hidden("2030-11-20"), [ours.fingerprint].into());
    assert!(hidden("2030-12-10").is_empty());
    assert_eq!(inherited.stand_in(ours.fingerprint), Some(live));
}
