//! What `lookup` finds.

use super::*;

#[test]
fn a_call_that_lookup_skips_moves_no_value_and_no_checksum() {
    for pipeline in [PASSWORD, "randAlphaNum 12 | trunc 5"] {
        let mut addon = Addon::installed(&[&reading_back(pipeline), POD]);
        for round in 0..2 {
            assert_eq!(addon.set(json!({"unused": round})), addon.live);
        }
    }
}

#[test]
fn new_values_thaw_what_the_chart_finds() {
    for pipeline in [
        PASSWORD,
        "randAlphaNum 12 | sha256sum",
        "randAlphaNum 12 | trunc 5",
    ] {
        let size = secret("size", &[("size", ".Values.size")]);
        let found = secret(
            "found",
            &[("db", r#"lookup "v1" "Secret" "home" "db" | empty"#)],
        );
        let mut addon = Addon::installed(&[&reading_back(pipeline), POD, &size, &found]);
        assert_eq!(addon.live.get("found", "db"), "true");
        let first = addon.set(json!({"size": 1}));
        assert_eq!(addon.live.get("found", "db"), "false");
        assert_eq!(addon.live.0["db"], first.0["db"], "{pipeline}");

        addon.live.set("db", "root", "edited by hand");
        addon.apply();
        assert_eq!(addon.live.0["db"], first.0["db"]);
        addon.live.set("db", "root", "rotated by hand");
        addon.set(json!({"size": 2}));
        assert_eq!(addon.live.get("db", "root"), "rotated by hand");
        assert_eq!(addon.live.get("db", "app"), first.get("db", "app"));
    }
}

#[test]
fn an_object_that_is_missing_at_an_upgrade_keeps_its_answer() {
    let mut addon = Addon::installed(&[&reading_back(PASSWORD), POD]);
    addon.live.set("db", "root", "rotated by hand");
    addon.set(json!({"size": 1}));
    let before = std::mem::take(&mut addon.live);
    addon.set(json!({"size": 2}));
    assert_eq!(addon.live, before);
}

#[test]
fn only_foreign_objects_stay_live_in_lists_and_by_name() {
    let data = [
        ("all", r#"(lookup "v1" "Secret" "home" "").items | len"#),
        ("other", r#"lookup "v1" "Secret" "home" "other" | empty"#),
        ("own", r#"lookup "v1" "Secret" "home" "own" | empty"#),
    ];
    let mut addon = Addon::installed(&[&secret("own", &data)]);
    let found = |addon: &Addon| data.map(|(key, _)| addon.live.get("own", key));
    assert_eq!(found(&addon), ["0", "true", "true"]);

    addon.foreign = Addon::installed(&[&secret("other", &[("a", "1")])]).live;
    let live = addon.apply().live_queries.unwrap();
    assert_eq!(
        live.iter().map(|it| &it.name).collect::<Vec<_>>(),
        ["", "other"]
    );
    assert_eq!(found(&addon), ["1", "false", "true"]);
    addon.set(json!({"size": 1}));
    assert_eq!(found(&addon), ["2", "false", "false"]);
}

#[test]
fn an_object_that_moves_to_another_chart_is_looked_up_live() {
    let reader = secret(
        "reader",
        &[("db", r#"(lookup "v1" "Secret" "home" "db").data"#)],
    );
    let mut addon = Addon::installed(&[&reader, &secret("db", &[("a", "1")])]);
    addon.foreign = Addon::installed(&[&secret("db", &[("theirs", "1")])]).live;
    addon.upgrade(&[&reader]);
    assert!(addon.live.get("reader", "db").contains("theirs"));
    assert!(addon.stored.answers.is_empty());
}

#[test]
fn an_object_that_is_rendered_only_while_it_is_missing_stays() {
    let db = secret("db", &[("root", PASSWORD)]);
    let once = format!("{{{{ if not (lookup `v1` `Secret` `home` `db`) }}}}\n{db}{{{{ end }}}}");
    let mut addon = Addon::installed(&[&once, &secret("other", &[("a", "1")])]);
    assert_eq!(addon.set(json!({"size": 1})), addon.live);
}

#[test]
fn a_version_that_needs_the_live_object_gets_it() {
    let mut addon = Addon::installed(&[&reading_back(PASSWORD)]);
    let needs = r#"{{ $_ := required "no db" (lookup "v1" "Secret" "home" "db").data }}"#;
    assert_eq!(addon.upgrade(&[&reading_back(PASSWORD), needs]), addon.live);
}

#[test]
fn a_frozen_certificate_is_renewed_and_its_password_stays() {
    let tls = r#"{{ $found := (lookup "v1" "Secret" "home" "tls").data }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data:
  {{- if $found }}
  found: b25l
  crt: {{ $found.crt }}
  password: {{ $found.password }}
  {{- else }}
  crt: {{ (genSelfSignedCert "app" nil nil 90).Cert | b64enc }}
  password: {{ randAlphaNum 12 | b64enc }}
  {{- end }}
  other: {{ randAlphaNum 12 | b64enc }}"#;
    let mut addon = Addon::installed(&[tls]);
    let first = addon.set(json!({"size": 1}));
    assert_eq!(addon.live.get("tls", "found"), "one");
    assert_eq!(addon.live.get("tls", "crt"), first.get("tls", "crt"));

    // The live lookup hides a Secret whose certificate is due.
    (addon.day, addon.live) = (70, Objects::default());
    assert!(!addon.apply().has_new_values);
    assert_ne!(addon.live.get("tls", "crt"), first.get("tls", "crt"));
    for key in ["password", "other"] {
        assert_eq!(addon.live.get("tls", key), first.get("tls", key));
    }
}

#[test]
fn an_answer_that_is_too_large_is_not_stored() {
    let data = [
        ("own", r#"lookup "v1" "Secret" "home" "own" | empty"#),
        ("large", r#"repeat 300000 "x""#),
    ];
    let mut addon = Addon::installed(&[&secret("own", &data)]);
    addon.set(json!({"size": 1}));
    assert_eq!(addon.live.get("own", "own"), "false");
    assert!(json!(addon.stored).to_string().len() < 1000);
}

#[test]
fn a_rehearsal_hides_own_objects_and_differs_only_in_what_the_ledger_lacks() {
    let data = [
        ("crt", r#"(genSelfSignedCert "app" nil nil 90).Cert"#),
        ("day", r#"now | date "2006-01-02""#),
    ];
    let mut addon = Addon::installed(&[&reading_back(PASSWORD), &secret("tls", &data)]);
    let rehearsed = |addon: &Addon| Objects::of(&addon.settle(Purpose::Rehearse).unwrap().addon);
    assert_eq!(rehearsed(&addon), addon.live);

    addon.stored = Generated::default();
    let other = rehearsed(&addon);
    for (name, key) in [
        ("db", "root"),
        ("db", "app"),
        ("tls", "crt"),
        ("tls", "day"),
    ] {
        assert_ne!(other.get(name, key), addon.live.get(name, key));
    }
}
