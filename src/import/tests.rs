use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::class_patches::pin_class_name;
use super::escape::to_template;
use super::leaves::each_leaf;
use super::secrets::KnownSecrets;
use crate::helm::{Allowance, Capabilities, Chart, Files, Generator, Host, RenderOptions};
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
