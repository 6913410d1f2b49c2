//! Compares outputs that hold generated values.

use super::Request;

/// Whether our output is Helm's. A line that differs between two of Helm's own renders holds a
/// generated value, and needs only the same shape. Returns whether the chart rendered.
pub(super) fn compare(request: Request) -> Result<bool, String> {
    let (first, ours) = match (request.helm(), request.ours()) {
        (Ok(first), Ok(ours)) if first == ours => return Ok(true),
        (Ok(first), Ok(ours)) => (first, ours),
        (Err(_), Err(_)) => return Ok(false),
        (Err(error), Ok(_)) => return Err(format!("only Helm refuses: {error}")),
        (Ok(_), Err(error)) => return Err(format!("only we refuse: {error}")),
    };
    difference(&ours, &first, &request.helm()?).map_or(Ok(true), Err)
}

fn difference(ours: &str, first: &str, second: &str) -> Option<String> {
    let (mut ours, mut second) = (ours.split('\n'), second.split('\n'));
    let mut source = "";
    for (number, expected) in (1..).zip(first.split('\n')) {
        source = expected.strip_prefix("# Source: ").unwrap_or(source);
        let is_generated = second.next() != Some(expected);
        match ours.next() {
            Some(line) if line == expected || (is_generated && same_shape(line, expected)) => {}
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

/// The same key, quotes and length. That of a key or certificate may vary by a few bytes.
fn same_shape(ours: &str, helm: &str) -> bool {
    let key = |line: &str| line.split_once(": ").map(|(key, _)| key.to_owned());
    let quotes = |line: &str| line.matches(['"', '\'']).count();
    let slack = if helm.len() > 500 { helm.len() / 20 } else { 0 };
    key(ours) == key(helm)
        && quotes(ours) == quotes(helm)
        && ours.len().abs_diff(helm.len()) <= slack
}

#[test]
fn only_generated_lines_may_differ() {
    let differs = |ours| difference(ours, "a: 1\nkey: abc", "a: 1\nkey: def").is_some();
    assert!(!differs("a: 1\nkey: xyz"));
    for ours in [
        "a: 2\nkey: abc",
        "a: 1\nkey: wxyz",
        "a: 1\nyek: abc",
        "a: 1",
        "a: 1\nkey: abc\n",
    ] {
        assert!(differs(ours), "{ours}");
    }
}
