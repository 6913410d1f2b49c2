//! Templates and values drawn from `testdata/templates/grammar.txt`, rendered by both programs.
//!
//! `GENERATED_SEED` and `GENERATED_CASES` choose the run. `GENERATED_RULE` starts at another rule
//! than `case`.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, fs};

use super::probe::{Probe, show};
use super::{Major, check_all};
use crate::support::package_dir;

/// The cases that share one values file, and two runs of Helm.
const BATCH: u64 = 500;
/// How deep rules nest before each takes its first line.
const DEPTH: usize = 7;
/// Templates change their values, so each gets a copy.
const DOT: &str = r#"(set (omit . "Values") "Values" (deepCopy .Values))"#;

/// For each rule its lines, and for each line its alternatives.
struct Grammar<'a>(HashMap<&'a str, Vec<Vec<&'a str>>>);

impl<'a> Grammar<'a> {
    fn parse(text: &'a str) -> Self {
        let mut rules = HashMap::<_, Vec<_>>::new();
        let lines = text.lines();
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (name, alternatives) = line.split_once(": ").expect("a rule");
            let alternatives = alternatives.split(" ¦ ").collect();
            rules.entry(name).or_default().push(alternatives);
        }
        Self(rules)
    }

    fn expand(&self, rule: &str, depth: usize, dice: &mut Dice) -> String {
        let lines = self.0.get(rule);
        let lines = lines.unwrap_or_else(|| panic!("no rule {rule}"));
        let line = dice.pick(if depth < DEPTH { lines } else { &lines[..1] });
        let mut parts = dice.pick(line).split('‹');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (inner, rest) = part.split_once('›').expect("a closed reference");
            text += &self.expand(inner, depth + 1, dice);
            text += rest;
        }
        text.replace('⏎', "\n").replace('∅', "")
    }
}

/// A linear congruential generator, so that a seed means the same cases in every build.
struct Dice(u64);

impl Dice {
    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        self.0 = (self.0.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(1);
        &items[(self.0 >> 33) as usize % items.len()]
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

#[test]
fn generated_templates_render_as_in_helm_3() {
    compare_with(Major::V3);
}

#[test]
fn generated_templates_render_as_in_helm_4() {
    compare_with(Major::V4);
}

fn compare_with(major: Major) {
    let path = package_dir().join("testdata/templates/grammar.txt");
    let text = fs::read_to_string(path).expect("the grammar");
    let grammar = Grammar::parse(&text);
    let rule = env::var("GENERATED_RULE").unwrap_or_else(|_| "case".to_owned());
    let seed = setting("GENERATED_SEED", 1);
    let batches: Vec<_> = (0..setting("GENERATED_CASES", 2_000).div_ceil(BATCH)).collect();
    let [rendered, refused, limited] = [0; 3].map(AtomicUsize::new);

    check_all(&batches, |batch| {
        let dice = &mut Dice(seed << 32 | batch);
        let values = &grammar.expand("values", 0, dice);
        let probe = Probe {
            major,
            values,
            dot: DOT,
        };
        let mut cases = Vec::new();
        for _ in 0..BATCH {
            let source = grammar.expand(&rule, 0, dice);
            match probe.ours(&source) {
                // Helm has no limits, and would run out of memory or stack.
                Err(error) if error.contains("the limit of") => _ = limited.fetch_add(1, Relaxed),
                ours => cases.push((source, ours)),
            }
        }
        let (sources, expect_refusal): (Vec<_>, Vec<_>) = cases
            .iter()
            .map(|(source, ours)| (source.as_str(), ours.is_err()))
            .unzip();
        let mut differences = Vec::new();
        for ((source, ours), helm) in cases.iter().zip(probe.helm(&sources, &expect_refusal)) {
            if ours.as_ref().ok() == helm.as_ref() {
                (if ours.is_ok() { &rendered } else { &refused }).fetch_add(1, Relaxed);
            } else {
                let ours = ours.as_ref().map(|printed| show(Some(printed)));
                differences.push(format!(
                    "{}\n  helm: {}\n  ours: {}",
                    source.replace('\n', "⏎"),
                    show(helm.as_deref()),
                    ours.unwrap_or_else(|error| format!("refused: {error:?}")),
                ));
            }
        }
        (differences.is_empty().then_some(()))
            .ok_or_else(|| format!("values: {values}\n{}", differences.join("\n")))
    });

    let [rendered, refused, limited] = [rendered, refused, limited].map(AtomicUsize::into_inner);
    println!("seed {seed}: {rendered} equal, {refused} refused by both, {limited} past a limit");
    assert!(
        rendered > refused && rendered > 50 * limited,
        "too few render"
    );
}
