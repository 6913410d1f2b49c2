//! `template`, with real Helm as the reference for its flags.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value as Json, json};

use super::{Desk, Outcome, assert_contains};
use crate::support::operator::binary;
use crate::support::program;
use crate::support::stack::{Files, Stack, tarball};

const CHART: &str = "apiVersion: v2\nname: web\nversion: 1.0.0\n";

/// Prints all that the flags can change.
const SHOW: &str = r"# {{ toJson .Values }}
# {{ range .Values }}{{ typeOf . }} {{ end }}
# {{ .Release.Namespace }} {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions }}
";

impl Desk {
    /// Holds the chart `web`, with one template.
    pub(super) fn with_chart(template: &str) -> Self {
        let desk = Self::new();
        desk.write("web/Chart.yaml", CHART);
        desk.write("web/templates/pod.yaml", template);
        desk.write("input.yaml", "piped: 1\n");
        desk
    }

    fn template_by(&self, program: PathBuf, arguments: &[&str]) -> Outcome {
        Outcome::of(
            Command::new(program)
                .arg("template")
                .args(arguments)
                .env_clear()
                .env("HOME", self.folder.path())
                .current_dir(self.folder.path())
                .stdin(File::open(self.path("input.yaml")).expect("the input")),
        )
    }

    pub(super) fn template(&self, arguments: &[&str]) -> Outcome {
        self.template_by(binary(), arguments)
    }

    #[track_caller]
    fn assert_as_helm(&self, arguments: &[&str], is_accepted: bool) {
        let [ours, helm] = [binary(), program("helm")].map(|it| self.template_by(it, arguments));
        let status = Some(i32::from(!is_accepted));
        assert_eq!(helm.status, status, "{arguments:?}: {}", helm.stderr);
        assert_eq!(ours.status, status, "{arguments:?}: {}", ours.stderr);
        assert_eq!(ours.stdout, helm.stdout, "{arguments:?}");
    }
}

fn desk_with_values() -> Desk {
    let desk = Desk::with_chart(SHOW);
    desk.write("web/values.yaml", "kept: 1\ndeep: {a: 1, b: 2}\n");
    desk.write("web/crds/kind.yaml", "kind: CustomResourceDefinition\n");
    desk.write("one.yaml", "m: {k: 1}\nl: [1, {x: 1}]\ns: text\nz: null\n");
    desk.write("two.yaml", "m: {j: 2}\nl: [3]\ndeep: {a: null}\n");
    desk.write("several.yaml", "a: 1\n---\nb: 2\n");
    desk.write("empty.yaml", "");
    desk.write("list.yaml", "[1]");
    desk.write("broken.yaml", "a: b: c");
    desk
}

#[test]
fn flags_mean_what_they_do_in_helm() {
    let desk = desk_with_values();
    for line in include_str!("../../../testdata/charts/flags.txt").lines() {
        let words: Vec<_> = line.split(' ').map(|it| it.replace('␣', " ")).collect();
        let mut arguments = vec!["demo", "web"];
        arguments.extend(words[1..].iter().map(String::as_str));
        match words[0].as_str() {
            "accept" => desk.assert_as_helm(&arguments, true),
            "refuse" => desk.assert_as_helm(&arguments, false),
            other => assert!(matches!(other, "" | "#"), "{line}"),
        }
    }
    for (path, is_accepted) in [
        (".a".repeat(30), true),
        (".a".repeat(31), false),
        ("[0].a".repeat(31), true),
    ] {
        desk.assert_as_helm(&["demo", "web", &format!("--set=a{path}=1")], is_accepted);
    }
}

#[test]
fn names_and_charts_are_refused_as_in_helm() {
    let desk = desk_with_values();
    let files = [("web/Chart.yaml", CHART), ("web/templates/pod.yaml", SHOW)];
    let files = Files::from(files.map(|(path, text)| (path.to_owned(), text.into())));
    desk.write("web.tgz", tarball(&files));
    desk.write("library/Chart.yaml", format!("{CHART}type: library"));
    desk.write("old/Chart.yaml", format!("{CHART}kubeVersion: <1.20"));
    desk.write(
        "needy/Chart.yaml",
        format!("{CHART}dependencies: [{{name: db, version: 1.0.0}}]"),
    );
    desk.assert_as_helm(&["a.b-1", "web.tgz"], true);
    desk.assert_as_helm(&[&"a".repeat(53), "web/"], true);
    for name in ["", "Demo", "a_b", "a-", &"a".repeat(54)] {
        desk.assert_as_helm(&[name, "web"], false);
    }
    for chart in ["library", "old", "needy", "./absent", "one.yaml", "."] {
        desk.assert_as_helm(&["demo", chart], false);
    }
}

#[test]
fn a_long_line_is_cut_around_the_marker_and_steers_no_terminal() {
    let padding = "é".repeat(500);
    let desk = Desk::with_chart(&format!("{padding}\x1b\t{{{{ fail \"no\" }}}}{padding}"));
    let message = desk.template(&["demo", "web"]).failure();
    let lines: Vec<_> = message.lines().collect();
    let marked = lines[1].chars().skip(lines[2].len() - 1);
    assert!(marked.collect::<String>().starts_with("fail"), "{message}");
    assert!(message.chars().count() < 400 && !message.contains('\x1b'));
}

#[test]
fn a_runaway_template_is_stopped_and_the_limit_is_named() {
    for (template, flags, limit) in [
        (
            "{{ range 1000000 }}{{ range 1000000 }}{{ end }}{{ end }}",
            &["--max-render-time=100ms"][..],
            "limit of 100ms (--max-render-time)",
        ),
        (
            "{{ range 1000000000 }}text{{ end }}",
            &["--max-render-output=1MiB"],
            "limit of 1 MiB (--max-render-output)",
        ),
        (
            r#"{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}"#,
            &[],
            "limit of 1000 (--max-include-depth)",
        ),
        (
            r#"{{ define "a" }}{{ template "a" . }}{{ end }}{{ template "a" . }}"#,
            &[],
            "limit of 1000 (--max-include-depth)",
        ),
        (
            "{{ tpl .Values.a . }}",
            &["--set-literal=a={{ tpl .Values.a . }}"],
            "limit of 1000 (--max-include-depth)",
        ),
        (
            "{{ range until 1000000000 }}{{ end }}",
            &[],
            "limit of 512 MiB (--max-render-memory)",
        ),
    ] {
        let desk = Desk::with_chart(template);
        let message = desk.template(&[&["demo", "web"], flags].concat()).failure();
        assert_contains(&message, limit);
        assert_contains(&message, "web/templates/pod.yaml:1:");
    }
}

#[test]
fn a_schema_cannot_outlast_the_limits() {
    let many = |part: Json, count| Json::from(vec![part; count]);
    let each = |part: Json| json!({"properties": {"list": {"items": part}}});
    let unevaluated = (0..40).fold(
        json!({}),
        |inner, _| json!({"allOf": [inner], "unevaluatedProperties": true}),
    );
    let time = "(--max-render-time)";
    for (schema, flag, limit) in [
        (
            each(json!({"allOf": many(json!({"minLength": 1}), 5_000)})),
            "time=1s",
            time,
        ),
        (
            each(json!({"not": {"enum": many(json!([1]), 5_000)}})),
            "time=1s",
            time,
        ),
        (each(json!({"pattern": "(a?){1000}$"})), "time=1s", time),
        (unevaluated, "time=1s", time),
        (
            json!({"title": "a".repeat(1 << 20)}),
            "memory=16MiB",
            "(--max-render-memory)",
        ),
        (
            each(json!({"allOf": many(false.into(), 20)})),
            "memory=16MiB",
            "(--max-render-memory)",
        ),
    ] {
        let desk = Desk::with_chart("");
        let values = json!({"list": many("a".repeat(200).into(), 5_000)});
        desk.write("web/values.yaml", values.to_string());
        desk.write("web/values.schema.json", schema.to_string());
        let flag = format!("--max-render-{flag}");
        let message = desk.template(&["demo", "web", &flag]).failure();
        assert_contains(&message, "values.schema.json");
        assert_contains(&message, limit);
    }
}

#[test]
fn validate_and_render_show_the_source_line_too() {
    let desk = Desk::new();
    let path = "cluster-class/templates/late.yaml";
    let release = desk.release(&Stack::single_chart().with(path, "a: {{ fail \"no\" }}"));
    let shown = "\n 1 | a: {{ fail \"no\" }}\n   |       ^\n";
    assert_contains(&desk.run(&["validate", &release]).stdout, shown);
    assert_contains(&desk.run(&["render", &release]).failure(), shown);
}

#[test]
fn helm_4_reads_whole_objects_and_every_document() {
    let desk = desk_with_values();
    let flags = [
        "demo",
        "web",
        "-f",
        "several.yaml",
        "--set-json",
        r#" {"deep": {"a": null}, "n": 1000000}"#,
    ];
    let helm = desk.template_by(program("helm4"), &flags);
    assert_eq!(
        desk.template(&[&flags[..], &["--helm=4"]].concat())
            .success(),
        helm.stdout
    );
}
