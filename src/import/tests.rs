use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::class_patches::pin_class_name;
use super::escape::to_template;
use super::file_search::FileSearch;
use super::leaves::each_leaf;
use super::secrets::{KnownSecrets, STAND_IN};
use crate::helm::{
    Allowance, Capabilities, Chart, Files, Generator, Host, Manifest, RenderOptions,
};
use crate::limits::Limits;
use crate::release::draft::placeholder_offsets;

fn render(template: String) -> Json {
    let limits = &Limits::default();
    let files = Files::from([
        ("Chart.yaml".into(), "name: a\nversion: 1.0.0".into()),
        ("templates/a.yaml".into(), template.into()),
    ]);
    let chart = Chart::from_files(files, &mut Allowance::new(limits), limits).unwrap();
    let options = RenderOptions {
        release_name: "demo",
        namespace: "default",
        values: &Json::Null,
        capabilities: &Capabilities::default(),
        include_crds: false,
        is_upgrade: false,
        limits,
    };
    let host = &mut Host {
        generator: &mut Generator::fresh(jiff::Timestamp::UNIX_EPOCH),
        lookup: None,
    };
    let (mut objects, _) = chart
        .render_revision(1, &options, &Json::Null, host)
        .unwrap();
    assert_eq!(objects.len(), 1);
    objects.remove(0).object
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "{",
        "{{",
        "}}",
        "{{- ",
        "<",
        "<<",
        " .Name >>",
        "<no value>",
        "\n",
        "\n---\n",
        " ",
        "\t",
        "\"",
        "'",
        "\\",
        "\\0",
        "#",
        ": ",
        "a",
        "yes",
        "é",
        "\u{a0}",
        "\u{85}",
        "\u{2028}",
        "\0",
        "\r",
        "$0",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..8).prop_map(|it| it.concat())
}

proptest! {
    #![proptest_config(crate::seeded::cases(2000))]

    #[test]
    fn any_text_is_the_same_after_a_render(key in awkward_text(), text in awkward_text()) {
        let object = |name: &str| json!({"kind": "A", "name": name, "spec": {format!("k{key}"): [&text], "last": &text}});
        let template = to_template(&object(""), &[("/name".into(), "{{ .Release.Name }}".into())]);
        prop_assert_eq!(placeholder_offsets(template.as_bytes()), [0_usize; 0]);
        prop_assert_eq!(render(template), object("demo"));
    }
}

#[test]
fn credentials_are_told_from_references_and_settings() {
    let mut known = KnownSecrets::default();
    known.learn(&json!({
        "kind": "Secret",
        "metadata": {"name": "cloud", "namespace": "kube-system"},
        "stringData": {"token": "tiger-1234", "password": "changeme", "format": "cloud-config"},
    }));
    for (document, expected) in [
        (json!({"adminPassword": "x"}), true),
        (json!({"env": [{"name": "API_KEY", "value": "x"}]}), true),
        (
            json!({"op": "add", "path": "/users/0/passwd", "value": "x"}),
            true,
        ),
        (
            json!({"name": "token", "schema": {"openAPIV3Schema": {"default": "x"}}}),
            true,
        ),
        (json!({"content": "-----BEGIN EC PRIVATE KEY-----"}), true),
        (
            json!({"content": "W0dsb2JhbF0KcGFzc3dvcmQgPSBzd29yZGZpc2g="}),
            true,
        ),
        (json!({"proxy": "http://me:pw@proxy.example"}), true),
        (json!({"command": "login tiger-1234 now"}), true),
        (json!({"header": "Basic dGlnZXItMTIzNA=="}), true),
        (
            json!({"name": "token", "schema": {"openAPIV3Schema": {"type": "string"}}}),
            false,
        ),
        (
            json!({"secret": "cloud", "secretKey": "token", "existingSecret": "other"}),
            false,
        ),
        (json!({"automountServiceAccountToken": "false"}), false),
        (
            json!({"template": "password: {{ .password }}\nurl: http://{{ .a }}:{{ .b }}@host"}),
            false,
        ),
        (
            json!({"format": "cloud-config", "comment": "changeme later"}),
            false,
        ),
    ] {
        let mut found = false;
        each_leaf(&document, &mut |leaf| found |= known.is_credential(&leaf));
        assert_eq!(found, expected, "{document}");
    }
}

#[test]
fn a_patch_keeps_the_old_name_of_its_class() {
    let template = |text: &str| json!({"valueFrom": {"template": text}});
    let same = |operation: Json| (operation.clone(), operation);
    for ((before, after), note) in [
        (
            (
                json!({"valueFrom": {"variable": "builtin.cluster.topology.class"}}),
                json!({"value": "old"}),
            ),
            "it now has",
        ),
        (
            (
                template(
                    "{{ upper $.builtin.cluster.topology.classRef.name }}-{{.builtin.cluster.topology.class}}",
                ),
                template(r#"{{ upper "old" }}-{{"old"}}"#),
            ),
            "it now has",
        ),
        (
            same(template("{{ toJson .builtin.cluster.topology }}")),
            "Machines are replaced",
        ),
        (
            same(template(
                "{{ .builtin.cluster.topology.classNamespace }} .builtin.cluster.topology.class",
            )),
            "",
        ),
    ] {
        let class = |it: &Json| json!({"spec": {"patches": [{"name": "p", "definitions": [{"jsonPatches": [it]}]}]}});
        let mut pinned = class(&before);
        let notes = pin_class_name(&mut pinned, "old").concat();
        assert_eq!(pinned, class(&after));
        assert!(
            notes.contains(note) && notes.is_empty() == note.is_empty(),
            "{before}: {notes}"
        );
    }
}

fn secret(name: &str, password: &str) -> Json {
    json!({"kind": "Secret", "metadata": {"name": name}, "stringData": {"password": password}})
}

#[test]
fn a_file_loses_its_own_credentials_as_whole_words_and_distinctive_ones_anywhere() {
    let mut known = KnownSecrets::default();
    for password in [
        "123456",
        "ingress-nginx",
        "Tr0ub4dor-x",
        "Tr0ub4dor-x-2",
        "tiger-1234",
    ] {
        known.learn(&secret("other", password));
    }
    let own = [Manifest {
        source: String::new(),
        object: secret("own", "tiger-1234"),
    }];
    let search = FileSearch::new(&known, &own);
    for (text, expected) in [
        ("123456 ingress-nginx", "123456 ingress-nginx"),
        ("atiger-1234 tiger-12345", "atiger-1234 tiger-12345"),
        (r"a=tiger-1234\ntiger-1234%3Dtiger-1234", r"a=@\n@%3D@"),
        ("Tr0ub4dor-x-2 Tr0ub4dor-x-23 Tr0ub4dor-x-3", "@ @3 @-3"),
        ("mysql -pTr0ub4dor-x", "mysql -p@"),
    ] {
        let concealed = String::from_utf8(search.conceal(text.as_bytes())).unwrap();
        assert_eq!(concealed.replace(STAND_IN, "@"), expected);
    }
    let places = Vec::from_iter(search.places_in(b"tiger-1234"));
    assert_eq!(places, ["the key password of the Secret own"]);
}

#[test]
fn many_credentials_with_the_same_start_are_learned_and_found_quickly() {
    let (started, mut known) = (std::time::Instant::now(), KnownSecrets::default());
    let passwords: Vec<_> = (0..100_000).map(|it| format!("prefix{it:012}")).collect();
    for password in &passwords {
        known.learn(&secret("many", password));
    }
    let concealed = FileSearch::new(&known, &[]).conceal(passwords.join(" ").as_bytes());
    assert!(concealed == vec![STAND_IN; passwords.len()].join(" ").as_bytes());
    // Comparing each with each takes minutes.
    assert!(started.elapsed().as_secs() < 30);
}
