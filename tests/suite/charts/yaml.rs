//! The YAML reader and writer beside Helm's, on seeded random input.

use std::fs;

use clusterstack::helm::yaml;
use clusterstack::limits::Limits;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value as Json, json};

use super::{Request, check_all};

const CASES: usize = 2_000;

/// Random inputs, each with the value that Helm gives `expression` when the dot is that input.
fn ask_helm(inputs: &impl Strategy<Value = Json>, expression: &str) -> Vec<(Json, Json)> {
    let mut runner = TestRunner::deterministic();
    let input = |_| inputs.new_tree(&mut runner).expect("an input").current();
    let inputs: Vec<_> = (0..CASES).map(input).collect();
    let chart = tempfile::tempdir().expect("a folder");
    let template = format!(
        "{{{{ range .Files.Get \"inputs\" | mustFromJson }}}}\n#= {{{{ {expression} | toJson }}}}{{{{ end }}}}"
    );
    fs::create_dir(chart.path().join("templates")).expect("the folder is made");
    for (path, content) in [
        ("Chart.yaml", "{name: top, version: 1.0.0}"),
        ("inputs", &json!(inputs).to_string()),
        ("templates/a.yaml", &template),
    ] {
        fs::write(chart.path().join(path), content).expect("the file is written");
    }
    let request = Request {
        major: super::Major::V3,
        chart: chart.path(),
        values: None,
        kube_version: None,
    };
    let output = request.helm().expect("Helm renders it");
    let answers = output.lines().filter_map(|line| line.strip_prefix("#= "));
    let answers: Vec<_> = answers
        .map(|line| serde_json::from_str(line).expect("JSON"))
        .collect();
    assert_eq!(answers.len(), CASES);
    inputs.into_iter().zip(answers).collect()
}

fn values() -> impl Strategy<Value = Json> {
    let text = || {
        prop_oneof![
            "[ab01 :#'\"\\\\\n\t.é😀\u{2028}~?,-]{0,6}",
            "[0-9_.:exob+-]{1,6}",
            "[01]{4}-[0-2]{1,2}-[0-3]{1,2}([ T][12]:[05]:[06]9?(Z|\\+01:00)?)?",
            "([abé']{1,12}  ?){5,20}[:\t\n]?",
        ]
    };
    let float = (-9_999..9_999, -12..24)
        .prop_map(|(digits, exponent)| json!(f64::from(digits) * 10_f64.powi(exponent)));
    // Two shortest spellings can be equally near to such a number.
    let tie = (0..999, 0..3_usize)
        .prop_map(|(n, scale)| json!((8e13 + f64::from(n) / 8.0) * [1.0, -1.0, 4096.0][scale]));
    let leaf =
        prop_oneof![4 => text().prop_map(Json::from), 1 => float, 1 => tie, 1 => Just(Json::Null)];
    // Two keys at most: on more, Helm's order can have a cycle and is then random.
    leaf.prop_recursive(4, 12, 2, move |inner| {
        let key = prop_oneof![text(), "[a_0-2]{1,4}"];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Json::from),
            prop::collection::vec((key, inner), 0..3).prop_map(Json::from_iter),
        ]
    })
}

#[test]
fn values_are_written_as_helm_writes_them() {
    let cases = ask_helm(&values(), "list (toYaml .) (toYamlPretty .)");
    check_all(&cases, |(value, helm)| {
        let compact = yaml::to_template_string(value).unwrap_or_default();
        let texts = [compact, yaml::to_pretty_string(value)];
        let ours = json!(
            texts
                .each_ref()
                .map(|text| text.strip_suffix('\n').unwrap_or(text))
        );
        (ours == *helm)
            .then_some(())
            .ok_or_else(|| format!("{value}\nours: {ours}\nhelm: {helm}"))
    });
}

#[test]
fn texts_are_read_as_helm_reads_them() {
    let texts = prop_oneof![
        "k: [0-9_.eExXob+-]{1,6}",
        "k: (a|1|y|~|: |- |\n|\n  | |, |#|'|\"|\\\\|\\[|\\]|\\{|\\}|&a |\\*a|<<: |\\||>-|!!str |\t){1,8}",
    ];
    let cases = ask_helm(&texts.prop_map(Json::from), "fromYaml .");
    check_all(&cases, |(text, helm)| {
        let ours = yaml::parse(text.as_str().expect("a text"), &Limits::default());
        let same = ours
            .as_ref()
            .map_or(helm["Error"].is_string(), |ours| ours == helm);
        same.then_some(())
            .ok_or_else(|| format!("{text}\nours: {ours:?}\nhelm: {helm}"))
    });
}
