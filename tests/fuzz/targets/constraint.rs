//! Input: a constraint, then one version on each further line.

#![no_main]

#[path = "../../../src/helm/template/constraint/mod.rs"]
mod constraint;

use constraint::{Constraint, Version};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.split('\n');
    let constraint = lines.next().unwrap_or_default();
    let versions = lines.filter_map(|line| Version::parse(line).ok());
    let versions: Vec<_> = versions.take(3).collect();
    for version in &versions {
        prints_and_reads_back(version);
        alternatives_are_independent(constraint, version);
        for bound in &versions {
            operators_follow_the_order(version, bound);
        }
    }
    if let [a, b, c] = &versions[..] {
        assert!(!(a <= b && b <= c) || a <= c, "the order is transitive");
    }
});

/// Whether the version matches, if the constraint is one.
fn matches(constraint: &str, version: &Version) -> Option<bool> {
    Some(Constraint::parse(constraint).ok()?.matches(version))
}

fn prints_and_reads_back(version: &Version) {
    let printed = version.to_string();
    let read = Version::parse(&printed).expect("a printed version is one");
    assert_eq!(&read, version);
    assert_eq!(read.to_string(), printed);
}

fn alternatives_are_independent(constraint: &str, version: &Version) {
    // In Helm, a range's bound takes in the `||` beside it.
    if constraint.split_ascii_whitespace().any(|word| word == "-") {
        return;
    }
    let one_by_one = constraint
        .split("||")
        .try_fold(false, |any, part| Some(any | matches(part, version)?));
    assert_eq!(matches(constraint, version), one_by_one);
}

fn operators_follow_the_order(version: &Version, bound: &Version) {
    let order = version.cmp(bound);
    assert_eq!(order, bound.cmp(version).reverse());
    let eligible = !version.is_prerelease() || bound.is_prerelease();
    for (constraint, holds) in [
        (format!("={bound}"), order.is_eq()),
        (format!("!={bound}"), order.is_ne()),
        (format!("<{bound}"), order.is_lt()),
        (format!("<={bound}"), order.is_le()),
        (format!(">{bound}"), order.is_gt()),
        (format!(">={bound}"), order.is_ge()),
        (format!("{bound} - {bound}"), order.is_eq()),
    ] {
        let expected = Some(eligible && holds);
        assert_eq!(matches(&constraint, version), expected, "{constraint}");
    }
}
