//! The examples of `docs/release-format.md` and `docs/cli.md` are true.

use std::fs;

use clusterstack::release::{ReleaseName, Series};
use serde_json::Value as Json;

use super::{CLUSTER, Desk, assert_contains, find};
use crate::support::package_dir;
use crate::support::stack::{Files, read_folder, tarball, write_folder};

const RELEASE: &str = "out/metal-web-1-34-v3";

fn read(path: &str) -> String {
    fs::read_to_string(package_dir().join(path)).expect("read a file of the package")
}

pub(super) fn blocks(page: &str, language: &str) -> Vec<String> {
    let page = read(page);
    let fenced = page.split("```").skip(1).step_by(2);
    let bodies = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    bodies.map(str::to_owned).collect()
}

/// Every YAML example, by the path in its first line.
fn examples() -> Files {
    let blocks = blocks("docs/release-format.md", "yaml");
    let files = blocks.iter().map(|block| {
        let (title, text) = block.split_once('\n').expect("several lines");
        let path = title
            .strip_prefix("# ")
            .expect("a comment that names the file");
        (path.to_owned(), text.as_bytes().to_vec())
    });
    files.collect()
}

fn desk_with_examples() -> Desk {
    let (desk, mut assets) = (Desk::new(), examples());
    for (role, version) in [("cluster-class", "v3"), ("cluster-addon", "v2")] {
        let files = assets
            .extract_if(.., |path, _| path.starts_with(role))
            .collect();
        assets.insert(
            format!("metal-web-1-34-{role}-{version}.tgz"),
            tarball(&files),
        );
    }
    write_folder(&desk.path(RELEASE), &assets);
    desk.publish_network_chart();
    desk.write("cluster.yaml", CLUSTER);
    desk
}

#[test]
fn the_examples_make_a_valid_release_that_the_documented_commands_render() {
    let desk = desk_with_examples();
    let report = desk.run(&["validate", RELEASE]).success();
    assert!(report.starts_with("metal-web-1-34-v3 is valid"), "{report}");

    let commands = blocks("docs/cli.md", "sh").concat();
    let renders = commands
        .lines()
        .filter(|line| line.starts_with("clusterstack render"));
    let objects = renders.flat_map(|line| {
        let words = line
            .split_whitespace()
            .skip(1)
            .take_while(|&word| word != "#");
        desk.run(&words.collect::<Vec<_>>()).objects()
    });
    let objects: Vec<Json> = objects.collect();
    assert_eq!(
        find(&objects, "ClusterClass")["metadata"]["name"],
        "metal-web-1-34-v3"
    );
    assert_eq!(
        find(&objects, "ConfigMap")["data"]["apiServer"],
        "https://api.example.org:6443"
    );
}

#[test]
fn the_examples_fit_the_schemas() {
    for file in ["metadata", "clusteraddon"] {
        let schema: Json =
            serde_json::from_str(&read(&format!("schemas/{file}.schema.json"))).unwrap();
        let example: Json = serde_yaml::from_slice(&examples()[&format!("{file}.yaml")]).unwrap();
        jsonschema::validate(&schema, &example).unwrap();
    }
}

#[test]
fn the_table_of_tags_is_right() {
    let page = read("docs/release-format.md");
    let rows: Vec<_> = page
        .lines()
        .filter(|line| line.starts_with("| `v"))
        .collect();
    assert_eq!(rows.len(), 3);
    for row in rows {
        let cells: Vec<_> = row.split('`').skip(1).step_by(2).collect();
        let name = ReleaseName {
            series: Series::new("metal", "web", "1.34").unwrap(),
            version: cells[0].parse().unwrap(),
        };
        assert_eq!(cells[1..], [name.object_name(), name.class_name()]);
    }
}

#[test]
fn the_report_is_printed_as_shown() {
    let desk = desk_with_examples();
    for (file, right, wrong) in [
        ("metadata.yaml", "1.34", "1.33"),
        ("clusteraddon.yaml", "cni", "cin"),
    ] {
        let text = String::from_utf8(examples()[file].clone()).unwrap();
        desk.write(&format!("{RELEASE}/{file}"), text.replacen(right, wrong, 1));
    }
    let report = desk.run(&["validate", RELEASE]).stdout;
    let shown = format!("$ clusterstack validate {RELEASE}\n{report}");
    assert_eq!(blocks("docs/cli.md", "console")[0], shown);
}

#[test]
fn the_error_of_a_template_is_printed_as_shown() {
    let desk = Desk::with_chart(r#"{{ include "image" . }}"#);
    let helper = "{{ define \"image\" }}\nimage: {{ .Values.image.tag }}\n{{ end }}";
    desk.write("web/templates/_helpers.tpl", helper);
    let message = desk.template(&["demo", "./web"]).failure();
    let shown = format!("$ clusterstack template demo ./web\n{message}");
    assert_eq!(blocks("docs/cli.md", "console").pop(), Some(shown));
}

#[test]
fn every_limit_is_listed_with_its_default() {
    let help = Desk::new().run(&["validate", "--help"]).success();
    let help = help.split_whitespace().collect::<Vec<_>>().join(" ");
    let limits: Vec<_> = help.split(" --max-").skip(1).collect();
    assert_eq!(
        limits.len(),
        read("docs/cli.md").matches("| `--max-").count()
    );
    for limit in limits {
        let (flag, rest) = limit.split_once(' ').unwrap();
        let (default, _) = rest
            .split_once("[default: ")
            .unwrap()
            .1
            .split_once(']')
            .unwrap();
        let default = default.trim_matches('"');
        assert_contains(
            &read("docs/cli.md"),
            &format!("| `--max-{flag}` | {default} |"),
        );
    }
}

#[test]
fn each_kind_of_trouble_that_the_guide_to_rollouts_lists_names_a_test() {
    let sources = read_folder(&package_dir().join("tests/suite/operator"));
    let sources: String = sources
        .values()
        .map(|it| String::from_utf8_lossy(it))
        .collect();
    let page = read("docs/rollouts.md");
    let section = page
        .split("\n## ")
        .find(|it| it.starts_with("What it catches"));
    let rows = section
        .unwrap()
        .lines()
        .filter_map(|it| it.strip_suffix("` |")?.rsplit('`').next());
    let (found, missing): (Vec<_>, Vec<_>) =
        rows.partition(|it| sources.contains(&format!("fn {it}(")));
    assert!(missing.is_empty() && found.len() >= 32, "{missing:?}");
}
