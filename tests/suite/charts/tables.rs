//! The tables in `testdata/templates` beside real Helm. A unit test holds our engine to them.

use std::collections::HashSet;
use std::fs;

use super::check_all;
use super::probe::{Probe, show};
use crate::support::package_dir;

fn read(name: &str) -> String {
    fs::read_to_string(package_dir().join("testdata/templates").join(name)).expect("the file")
}

fn entries(text: &str) -> impl Iterator<Item = &str> {
    (text.split('\n')).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Each template with its recorded result.
fn cases() -> Vec<(String, String)> {
    let files = fs::read_dir(package_dir().join("testdata/templates")).expect("the folder");
    let names = files.map(|file| file.expect("a file").file_name().display().to_string());
    let tables = names.filter(|name| name.split('.').next_back() == Some("cases"));
    let text = tables.map(|name| read(&name) + "\n").collect::<String>();
    entries(&text)
        .map(|line| line.rsplit_once(" => ").expect("a recorded result"))
        .map(|(source, result)| (source.replace('⏎', "\n"), result.to_owned()))
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"_.$".contains(c))
}

#[test]
fn the_recorded_results_are_those_of_helm() {
    let (cases, values) = (cases(), &read("values.json"));
    let (sources, expect_refusal): (Vec<_>, Vec<_>) = cases
        .iter()
        .map(|(source, result)| (source.as_str(), result == "refused"))
        .unzip();
    let answers = Probe {
        major: super::Major::V3,
        values,
        dot: ".",
    }
    .helm(&sources, &expect_refusal);
    let cases: Vec<_> = cases.iter().zip(answers).collect();
    check_all(&cases, |((source, result), helm)| {
        let recorded = serde_json::from_str(result).ok().map(String::into_bytes);
        (recorded == *helm).then_some(()).ok_or_else(|| {
            let helm = show(helm.as_deref());
            format!("{source} => {result}\n  but Helm gives {helm}")
        })
    });
}

#[test]
fn every_function_of_helm_exists_and_has_cases() {
    let (list, cases, grammar) = (read("functions.txt"), cases(), read("grammar.txt"));
    let names: Vec<_> = entries(&list)
        .map(|line| line.split_once(": ").expect("a group"))
        .flat_map(|(group, names)| names.split(' ').map(move |name| (group, name)))
        .collect();
    let recorded: HashSet<_> = cases.iter().flat_map(|(source, _)| words(source)).collect();
    let generated: HashSet<_> = entries(&grammar).flat_map(words).collect();

    // A name that is no function is refused even where it never runs.
    let mention =
        |(_, name): &(_, &str)| format!("{{{{ if false }}}}{{{{ {name} }}}}{{{{ end }}}}");
    let mentions: Vec<_> = names.iter().map(mention).collect();
    let sources: Vec<_> = mentions.iter().map(String::as_str).collect();
    let absent: Vec<_> = names.iter().map(|(group, _)| *group == "absent").collect();
    let probe = Probe {
        major: super::Major::V3,
        values: "",
        dot: ".",
    };
    let answers: Vec<_> = names.iter().zip(probe.helm(&sources, &absent)).collect();
    check_all(&answers, |(entry, helm)| {
        let (group, name) = **entry;
        let (exists, ours) = (group != "absent", probe.ours(&mention(entry)));
        let fault = match () {
            () if helm.is_some() != exists => "Helm disagrees with the list",
            () if ours.is_ok() != exists => "we disagree with the list",
            () if exists && !recorded.contains(name) => "no table has a case",
            () if group == "deterministic" && !generated.contains(name) => "not in the grammar",
            () => return Ok(()),
        };
        Err(format!("{name}: {fault}"))
    });
}
