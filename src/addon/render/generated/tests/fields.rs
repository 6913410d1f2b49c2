//! Values stay in their fields when calls come, go and change places.

use super::*;

/// Installs the first list of keys and upgrades to the others, each with a call of its own.
#[track_caller]
fn assert_keys_keep_values(pipeline: &str, versions: &[&[&str]]) {
    let (mut addon, mut known) = (Addon::default(), BTreeMap::new());
    for keys in versions {
        let data: Vec<_> = keys.iter().map(|&key| (key, pipeline)).collect();
        addon.upgrade(&[&secret("db", &data), POD]);
        for &key in *keys {
            let value = addon.live.get("db", key);
            assert_eq!(
                *known.entry(key).or_insert(value.clone()),
                value,
                "{pipeline}"
            );
        }
    }
    assert_eq!(known.values().collect::<BTreeSet<_>>().len(), known.len());
}

#[test]
fn calls_are_inserted_dropped_reordered_and_brought_back() {
    for pipeline in [
        PASSWORD,
        "randAlphaNum 12 | lower",
        "randAlphaNum 12 | sha256sum",
        "randAlphaNum 12 | sha1sum",
        "randAlphaNum 12 | trunc 6",
        "randAlphaNum 12 | b64enc | b64enc",
        "randAlpha 5",
        "randAscii 20",
        "randBytes 20",
        "randInt 0 1000000000",
        "uuidv4",
        "genPrivateKey `ed25519`",
        "print (randAlpha 1) `_` (randAlpha 1) `_` (randNumeric 3) | shuffle",
        "print (randAlpha 1) `_` (randAlpha 1) `_` (randAscii 12 | substr 5 12) | shuffle",
    ] {
        let versions: [&[_]; 5] = [
            &["a", "b"],
            &["c", "a", "b"],
            &["b", "a"],
            &["d", "b"],
            &["a", "b", "c", "d"],
        ];
        assert_keys_keep_values(pipeline, &versions);
    }
}

#[test]
fn a_password_that_is_only_hashed_keeps_its_hash() {
    let pipeline = "htpasswd `user` (randAlphaNum 12)";
    assert_keys_keep_values(pipeline, &[&["a"], &["b", "a"]]);
}

#[test]
fn a_range_gains_a_first_element() {
    for (line, pipeline) in [
        ("%s=%s", PASSWORD),
        ("[%s]\\npassword = %s", PASSWORD),
        ("[%s]\\npassword = %s", "randAlphaNum 12 | sha1sum"),
        ("%[2]s %[1]s", "htpasswd . (randAlphaNum 12)"),
    ] {
        let file = format!(
            r#"{{{{ define "file" }}}}{{{{ range .Values.users }}}}{{{{ printf "{line}" . ({pipeline}) }}}};
{{{{ end }}}}{{{{ end }}}}
{}"#,
            secret("config", &[("file", r#"include "file" ."#)])
        );
        let mut addon = Addon::installed(&[&file]);
        addon.set(json!({"users": ["bob", "carol"]}));
        let before = (addon.set(json!({"users": ["alice", "bob", "carol"]}))).get("config", "file");
        let after = addon.live.get("config", "file");
        let alice = after.strip_suffix(&before).expect(pipeline);
        let longest = alice.split([' ', '=', ';']).max_by_key(|it| it.len());
        assert!(!before.contains(longest.unwrap()), "{pipeline}");
    }
}

#[test]
fn objects_and_list_items_go_by_name() {
    let template = r"{{ range .Values.users }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ . }} }
data: {password: {{ randAlphaNum 12 | b64enc }} }
{{ end }}
---
apiVersion: v1
kind: Pod
metadata: {name: pod}
env:
{{- range .Values.users }}
  - {name: {{ . }}, value: {{ randAlphaNum 12 | quote }} }
{{- end }}";
    let mut addon = Addon::installed(&[template]);
    addon.set(json!({"users": ["bob"]}));
    let before = addon.set(json!({"users": ["alice", "bob"]}));
    assert_eq!(addon.live.0["bob"], before.0["bob"]);
    assert_eq!(addon.live.0["pod"]["env"][1], before.0["pod"]["env"][0]);
    assert_ne!(
        addon.live.get("alice", "password"),
        before.get("bob", "password")
    );
}

#[test]
fn two_passwords_of_one_file_change_places_and_a_lone_one_is_relabelled() {
    let file = |format: &str| {
        let calls = "(randAlphaNum 12) ".repeat(format.matches("%s").count());
        secret("config", &[("file", &format!("printf `{format}` {calls}"))])
    };
    let mut addon = Addon::installed(&[&file("db=%s cache=%s")]);
    let before = addon
        .upgrade(&[&file("cache=%s db=%s")])
        .get("config", "file");
    let (db, cache) = before.split_once(' ').unwrap();
    assert_eq!(addon.live.get("config", "file"), format!("{cache} {db}"));

    let mut addon = Addon::installed(&[&file("db=%s")]);
    let before = addon.upgrade(&[&file("database=%s")]).get("config", "file");
    assert_eq!(
        addon.live.get("config", "file"),
        before.replace("db=", "database=")
    );
}

#[test]
fn a_password_that_was_copied_into_the_values_is_not_given_to_the_next_call() {
    let data = [
        ("root", "or .Values.root (randAlphaNum 12)"),
        ("app", PASSWORD),
    ];
    let mut addon = Addon::installed(&[&secret("db", &data)]);
    let root = addon.live.get("db", "root");
    assert_eq!(addon.set(json!({"root": root})), addon.live);
}

#[test]
fn a_renamed_object_keeps_its_values_and_a_later_one_gets_its_own() {
    let named = |name| secret(name, &[("password", PASSWORD)]);
    let mut addon = Addon::installed(&[&named("old")]);
    let password = addon.upgrade(&["", &named("new")]).get("old", "password");
    assert_eq!(addon.live.get("new", "password"), password);
    addon.upgrade(&[&secret("other", &[("a", "1")])]);
    addon.upgrade(&["", &named("later")]);
    assert_ne!(addon.live.get("later", "password"), password);
}

#[test]
fn a_generated_name_stays_when_a_call_comes_before_it() {
    let job = secret("job-{{ randAlpha 5 | lower }}", &[("a", "1")]);
    let mut addon = Addon::installed(&[&job]);
    let mut before = addon.upgrade(&[&(secret("pin", &[("pin", "randAlpha 5")]) + &job)]);
    assert!(addon.live.0.contains_key(&before.0.pop_first().unwrap().0));
}

#[test]
fn a_value_that_was_in_two_fields_stays_in_both() {
    let shared = secret("db", &[("a", "$shared"), ("b", "$shared")]);
    let mut addon = Addon::installed(&[&format!("{{{{ $shared := {PASSWORD} }}}}\n{shared}")]);
    let data = [("c", PASSWORD), ("a", PASSWORD), ("b", PASSWORD)];
    let first = addon.upgrade(&[&secret("db", &data[1..])]);
    assert_eq!(first, addon.live);
    addon.upgrade(&[&secret("db", &data)]);
    let kept = data.map(|(key, _)| addon.live.get("db", key) == first.get("db", "a"));
    assert_eq!(kept, [false, true, true]);
}

fn authority(name: &str) -> String {
    let data = [
        ("ca", "$ca.Cert"),
        ("crt", "$leaf.Cert"),
        ("key", "$leaf.Key"),
    ];
    let calls = r#"{{ $ca := genCA "ca" 900 }}{{ $leaf := genSignedCert "app" nil nil 90 $ca }}"#;
    format!("{calls}\n{}", secret(name, &data))
}

#[test]
fn two_authorities_of_one_name_keep_their_places_and_their_certificates() {
    let mut addon = Addon::installed(&[&authority("old")]);
    assert_eq!(addon.renders.get(), 1);
    let before = addon.upgrade(&[&(authority("new") + &authority("old"))]);
    assert_eq!(addon.live.0["old"], before.0["old"]);
    assert_ne!(addon.live.get("new", "ca"), before.get("old", "ca"));
    assert_eq!(
        addon.upgrade(&[&authority("old"), &authority("new")]),
        addon.live
    );
}

#[test]
fn an_authority_follows_its_call_to_another_file_and_field() {
    let call = r#"(genCA "ca" 900).Cert"#;
    let mut addon = Addon::installed(&[&secret("old", &[("ca", call)])]);
    let before = addon.upgrade(&["", &secret("new", &[("root", call)])]);
    assert_eq!(addon.live.get("new", "root"), before.get("old", "ca"));
}

#[test]
fn a_time_stays_in_its_field_and_one_that_is_not_printed_costs_no_render() {
    let addon = Addon::installed(&[&secret("db", &[("valid", "now | empty")])]);
    assert_eq!(addon.renders.get(), 1);

    for time in ["now | unixEpoch", "now | date `2006-01-02`"] {
        let mut addon = Addon::installed(&[&secret("db", &[("old", time)])]);
        addon.day = 3;
        let before = addon.upgrade(&[&secret("db", &[("new", time), ("old", time)])]);
        assert_eq!(addon.live.get("db", "old"), before.get("db", "old"));
        assert_ne!(addon.live.get("db", "new"), before.get("db", "old"));
    }
}

#[test]
fn holders_and_new_values_are_reported() {
    let mut addon = Addon {
        files: vec![
            reading_back(PASSWORD),
            POD.into(),
            secret("plain", &[("a", "1")]),
        ],
        ..Addon::default()
    };
    assert!(addon.apply().has_new_values);
    assert_eq!(
        addon
            .stored
            .holders
            .iter()
            .map(|id| &id.name)
            .collect::<Vec<_>>(),
        ["db"]
    );
    addon.files[2] = secret("plain", &[("a", "2")]);
    assert!(!addon.apply().has_new_values);
}

#[test]
fn many_values_that_no_search_finds_cost_a_bounded_number_of_renders() {
    let keys: Vec<_> = (0..200).map(|index| format!("key{index}")).collect();
    let data: Vec<_> = keys.iter().map(|key| (&**key, "randAlpha 4")).collect();
    let mut addon = Addon::installed(&[&secret("db", &data)]);
    assert!(addon.renders.get() <= 65);
    let before = addon.upgrade(&[&secret("db", &data), POD]);
    assert_eq!(addon.live.0["db"], before.0["db"]);
}
