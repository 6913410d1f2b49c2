//! Compares outputs that hold generated values.

use std::collections::BTreeSet;
use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Outcome, Request};

/// How the two programs agree on a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Agreement {
    Bytes,
    Shape,
    Refusal,
}

/// Whether our output is Helm's. A line that differs between two of Helm's own renders holds a
/// generated value, and needs only the same shape.
pub(super) fn compare(
    helm: impl Fn() -> Outcome,
    ours: impl FnOnce() -> Outcome,
) -> Result<Agreement, String> {
    // Ours runs between Helm's two, so a time that they share is ours too.
    let (first, ours) = match (helm(), ours()) {
        (Ok(first), Ok(ours)) if first == ours => return Ok(Agreement::Bytes),
        (Ok(first), Ok(ours)) => (first, ours),
        (Err(_), Err(_)) => return Ok(Agreement::Refusal),
        (Err(error), Ok(_)) => return Err(format!("only Helm refuses: {error}")),
        (Ok(_), Err(error)) => return Err(format!("only we refuse: {error}")),
    };
    difference(&ours, &first, &helm()?).map_or(Ok(Agreement::Shape), Err)
}

fn difference(ours: &str, first: &str, second: &str) -> Option<String> {
    if first.split('\n').count() != second.split('\n').count() {
        return Some("Helm's own renders differ in their number of lines".to_owned());
    }
    let (mut ours, mut source) = (ours.split('\n'), "");
    for (number, (expected, again)) in (1..).zip(first.split('\n').zip(second.split('\n'))) {
        source = expected.strip_prefix("# Source: ").unwrap_or(source);
        match ours.next() {
            Some(line) if line == expected => {}
            Some(line) if expected != again && same_shape(line, expected, again) => {}
            line => {
                let line = line.unwrap_or("(the end)");
                return Some(format!(
                    "line {number}, from {source}:\nours: {line}\nhelm: {expected}"
                ));
            }
        }
    }
    ours.next().map(|line| format!("we go on with: {line}"))
}

/// The same key, quotes, length and kind of PEM, and the words that Helm printed both times.
/// The length of a key or certificate may vary by a few bytes.
pub fn same_shape(ours: &str, helm: &str, again: &str) -> bool {
    let key = |line: &str| line.split_once(": ").map(|(key, _)| key.to_owned());
    let quotes = |line: &str| line.matches(['"', '\'']).count();
    let slack = if helm.len() > 500 { helm.len() / 20 } else { 0 };
    key(ours) == key(helm)
        && quotes(ours) == quotes(helm)
        && ours.len().abs_diff(helm.len()) <= slack
        && pem_labels(ours) == pem_labels(helm)
        && (&words(helm) & &words(again)).is_subset(&words(ours))
}

/// Shorter ones could repeat by chance.
fn words(line: &str) -> BTreeSet<&str> {
    let words = line.split(|c: char| !c.is_alphanumeric() && !"+/=".contains(c));
    words.filter(|word| word.len() >= 4).collect()
}

fn pem_labels(line: &str) -> Vec<String> {
    let decoded = (words(line).into_iter()).filter_map(|word| BASE64_STANDARD.decode(word).ok());
    let blocks = decoded.flat_map(|bytes| pem::parse_many(bytes).unwrap_or_default());
    blocks.map(|block| block.tag().to_owned()).collect()
}

/// Helm renders one chart, and we render it with a single change.
#[test]
fn only_generated_values_may_differ() {
    const TEMPLATE: &str = "\
replicas: 1
password: {{ randAlphaNum 16 | quote }}
name: hook-{{ randAlpha 12 }}
key: {{ genPrivateKey \"ecdsa\" | b64enc }}
last: line
";
    let chart_of = |template: &str| {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("templates")).unwrap();
        fs::write(
            folder.path().join("Chart.yaml"),
            "{name: a, version: 1.0.0}",
        )
        .unwrap();
        fs::write(folder.path().join("templates/a.yaml"), template).unwrap();
        folder
    };
    let original = chart_of(TEMPLATE);
    let compared = |old, new| {
        let changed = chart_of(&TEMPLATE.replace(old, new));
        let [helm, ours] = [&original, &changed].map(|folder| Request {
            major: super::Major::V3,
            chart: folder.path(),
            values: None,
            kube_version: None,
        });
        compare(|| helm.helm(), || ours.binary())
    };
    assert_eq!(compared("last", "last"), Ok(Agreement::Shape));
    for (old, new) in [
        ("replicas: 1", "replicas: 2"),
        ("password", "passport"),
        ("16 | quote", "18"),
        ("16", "17"),
        ("hook-", "hoop-"),
        (
            "| b64enc",
            r#"| replace "EC PRIVATE" "XY PRIVATE" | b64enc"#,
        ),
        ("last: line\n", ""),
        ("last: line\n", "last: line\nmore: 1"),
        ("last: line", "{{ fail \"no\" }}"),
    ] {
        assert!(compared(old, new).is_err(), "{new}");
    }
}
