//! How the time and memory of a render grow with its input.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;

use crate::engine::run_ours;
use crate::figure::Figure;
use crate::figure::Target::AtMost;

/// One way in which a chart can be large.
struct Dimension {
    name: &'static str,
    /// Large enough that starting the program is a small part of the time.
    size: usize,
    write: fn(&Path, usize),
}

const DIMENSIONS: &[Dimension] = &[
    Dimension {
        name: "templates",
        size: 1_000,
        write: templates,
    },
    Dimension {
        name: "values",
        size: 10_000,
        write: values,
    },
    Dimension {
        name: "loop items",
        size: 20_000,
        write: loop_items,
    },
    Dimension {
        name: "subcharts",
        size: 50,
        write: subcharts,
    },
];

const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: demo\ndata:\n";

pub fn tenfold() -> Vec<Figure> {
    DIMENSIONS.iter().flat_map(Dimension::measure).collect()
}

impl Dimension {
    fn measure(&self) -> [Figure; 2] {
        let (small, large) = (self.chart(self.size), self.chart(10 * self.size));
        let (mut time, mut memory) = (Vec::new(), Vec::new());
        for _ in 0..9 {
            let (small, large) = (run_ours(small.path()), run_ours(large.path()));
            time.push(large.seconds / small.seconds);
            memory.push(large.peak_mib / small.peak_mib);
        }
        [("time", time), ("memory", memory)].map(|(cost, ratios)| {
            let what = format!("{cost} for ten times {} {}", self.size, self.name);
            Figure::new(what, "times", ratios, AtMost(12.0))
        })
    }

    fn chart(&self, size: usize) -> TempDir {
        let folder = tempfile::tempdir().expect("a folder for the chart");
        describe(folder.path(), "demo", &[]);
        (self.write)(folder.path(), size);
        folder
    }
}

/// Each file defines a helper and includes it.
fn templates(chart: &Path, count: usize) {
    let source = r#"  owner: {{ include "owner-NUMBER" . | quote }}
{{- define "owner-NUMBER" }}{{ printf "%s-%d" .Release.Name NUMBER | trunc 63 }}{{ end }}"#;
    for number in (0..count).map(|number| number.to_string()) {
        let source = HEAD.to_owned() + &source.replace("NUMBER", &number);
        write(chart, &format!("templates/{number}.yaml"), &source);
    }
}

/// One large map, which is copied, merged and printed.
fn values(chart: &Path, count: usize) {
    let entries =
        (0..count).map(|number| format!("key-{number}: {{size: {number}, tags: [a, b]}}"));
    write(
        chart,
        "values.yaml",
        &entries.collect::<Vec<_>>().join("\n"),
    );
    let body = "{{ deepCopy .Values | merge dict | toYaml | indent 2 }}";
    write(chart, "templates/all.yaml", &[HEAD, body].concat());
}

/// Loops that call `tpl`, `append` and `set` in each turn.
fn loop_items(chart: &Path, count: usize) {
    write(chart, "values.yaml", &format!("count: {count}"));
    let body = r#"{{- $names := list }}{{ $positions := dict }}
{{- range until (int .Values.count) }}
  {{- $names = append $names (tpl "item-{{ .number }}" (dict "number" .)) }}
  {{- $_ := set $positions (last $names) . }}
{{- end }}
{{- range $names }}
  {{ . }}: {{ get $positions . | quote }}
{{- end }}"#;
    write(chart, "templates/loop.yaml", &[HEAD, body].concat());
}

/// Each subchart has values, and a dependency of its own.
fn subcharts(chart: &Path, count: usize) {
    let names: Vec<_> = (0..count).map(|number| format!("part-{number}")).collect();
    describe(chart, "demo", &names);
    for name in &names {
        let part = chart.join("charts").join(name);
        describe(&part, name, &["common".to_owned()]);
        describe(&part.join("charts/common"), "common", &[]);
        write(&part, "values.yaml", "image: {name: demo, tag: v1}");
        write(&part, "templates/map.yaml", HEAD);
    }
}

fn describe(chart: &Path, name: &str, dependencies: &[String]) {
    let dependencies = dependencies
        .iter()
        .map(|name| json!({"name": name, "version": "1.0.0"}));
    let metadata = json!({
        "apiVersion": "v2",
        "name": name,
        "version": "1.0.0",
        "dependencies": dependencies.collect::<Vec<_>>(),
    });
    write(chart, "Chart.yaml", &metadata.to_string());
}

fn write(chart: &Path, path: &str, content: &str) {
    let path = chart.join(path);
    fs::create_dir_all(path.parent().expect("a folder")).expect("the folder is made");
    fs::write(path, content).expect("the file is written");
}
