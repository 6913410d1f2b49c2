//! Charts that stay when labels change, and on the way to a target.

use serde_json::{Value as Json, json};

use super::super::Task;
use super::super::tests::{id, release};
use super::labels::MAX_ON_THE_WAY;
use super::*;
use crate::addon::goal::LabelChanges;
use crate::api::ClusterStackRelease;
use crate::source::Pins;
use crate::tailor::StackSettings;

/// The extra chart `db` is for the label `db: on`, and the chart `b` is off for `lean: on`.
fn stack() -> StackSettings {
    let extra = json!({"name": "db", "repository": "https://charts.example.org", "version": "1"});
    let overrides = json!([
        {"clusterSelector": {"matchLabels": {"db": "on"}}, "extraCharts": [extra]},
        {"clusterSelector": {"matchLabels": {"lean": "on"}}, "disabledCharts": ["b"]},
    ]);
    serde_json::from_value(json!({"addonOverrides": overrides})).unwrap()
}

fn cluster() -> Key {
    Key::new("team", "web")
}

/// A key alone has the value `on`.
fn labels(words: &str) -> Labels {
    let pairs = (words.split_whitespace()).map(|it| it.split_once('=').unwrap_or((it, "on")));
    pairs
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

fn with_charts(charts: &str) -> State {
    let mut state = State::new("");
    for chart in charts.split(' ') {
        state.chart_mut(chart).objects.insert(id('x'));
    }
    state
}

fn settings(outline: &Outline, labels: &Labels) -> EffectiveSettings {
    EffectiveSettings::new(outline, &stack(), labels, &ClusterAddonSpec::default())
}

#[test]
fn a_change_of_labels_waits_only_if_it_would_remove_an_installed_chart() {
    let outline = release(1, "a b", "a:x b:y").outline;
    let only =
        |charts: &[&str]| LabelChanges::MayRemove(charts.iter().map(|&it| it.into()).collect());
    for (installed, before, now, changes, held) in [
        ("a b db", "db", "bd", only(&[]), "db"),
        ("a b db", "db", "db lean", only(&[]), "b"),
        ("a b db", "db", "lean", only(&["db"]), "b db"),
        ("a b db", "db", "lean", only(&["b", "db"]), ""),
        ("a b db", "db", "", LabelChanges::Apply, ""),
        ("a b db", "db", "db other", only(&[]), ""),
        ("a b", "db", "", only(&[]), ""),
        ("a", "lean", "db", only(&[]), ""),
    ] {
        let mut state = with_charts(installed);
        note_labels(&mut state, [&stack()].into_iter(), &labels(before), false);
        let choice = choose_labels(
            labels(now),
            &changes,
            (&outline, &cluster()),
            &state,
            |it| settings(&outline, it),
        );
        assert_eq!(choice.held_removals.join(" "), held, "{before} to {now}");
        assert!(
            choice
                .held_removals
                .iter()
                .all(|it| choice.settings.has_chart(&outline, it))
        );
        assert_eq!(
            choice.labels == labels(now),
            held.is_empty(),
            "{before} to {now}"
        );
    }
}

/// A release with the chart `a`, and the overrides of its stack.
struct Stop {
    outline: Outline,
    revision: Revision,
    mode: SyncMode,
}

impl Stop {
    /// The rule `db=on:x` gives the extra chart `x` to the clusters with that label. `!db:x` gives it
    /// to those without the label, `:x` to all, and `db=on:-x` takes it away.
    fn new(version: usize, rules: &str) -> Self {
        let rule = |rule: &str| {
            let (selector, chart) = rule.split_once(':').unwrap();
            let mut rule = match chart.strip_prefix('-') {
                Some(chart) => json!({"disabledCharts": [chart]}),
                None => {
                    json!({"extraCharts": [{"name": chart, "repository": "https://charts.example.org", "version": "1"}]})
                }
            };
            rule["clusterSelector"] = match selector.strip_prefix('!') {
                Some(key) => {
                    json!({"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]})
                }
                None => json!({"matchLabels": labels(selector)}),
            };
            rule
        };
        let spec = json!({"addonOverrides": rules.split_whitespace().map(rule).collect::<Json>()});
        let object = ClusterStackRelease::new("", serde_json::from_value(spec).unwrap());
        Self {
            outline: release(version, "a", "a:x").outline,
            revision: Revision::of(&object, Pins::default()),
            mode: SyncMode::Full,
        }
    }

    fn on_trial(self) -> Self {
        let mode = SyncMode::Trial {
            kubernetes: String::new(),
            is_repair: false,
        };
        Self { mode, ..self }
    }

    fn chooses(&self, chart: &str, words: &str) -> bool {
        let (stack, spec) = (&self.revision.settings, ClusterAddonSpec::default());
        let settings = EffectiveSettings::new(&self.outline, stack, &labels(words), &spec);
        settings.has_chart(&self.outline, chart)
    }

    /// Installs and removes the charts of a cluster with these labels, perhaps on its way to
    /// `destination`. Returns the removals that are held.
    fn sync(
        &self,
        state: &mut State,
        words: &str,
        destination: Option<&Self>,
        approved: &[String],
    ) -> Vec<String> {
        let goal = Goal {
            mode: self.mode.clone(),
            label_changes: LabelChanges::MayRemove(approved.to_vec()),
            destination: destination.map(|it| it.revision.clone()),
            ..Goal::new(self.revision.clone())
        };
        let chooser = Chooser {
            goal: &goal,
            cluster: cluster(),
            labels: labels(words),
            spec: &ClusterAddonSpec::default(),
        };
        let choice = chooser.prepare(&self.outline, destination.map(|it| &it.outline), state);
        let plan = Plan::for_cluster(&self.outline, &choice.settings, state, None);
        let staying = plan.staying();
        let is_trial = matches!(self.mode, SyncMode::Trial { .. });
        (state.charts).retain(|it, _| is_trial || staying.contains(&it.as_str()));
        assert!(
            state
                .held_charts
                .iter()
                .all(|it| choice.held_removals.contains(it))
        );
        for chart in plan.wanted() {
            state.chart_mut(chart).objects.insert(id('x'));
        }
        choice.held_removals
    }
}

fn installed(state: &State) -> String {
    state.charts.keys().cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_change_of_labels_on_the_way_does_not_slip_past_the_hold() {
    // The labels change at the release between, one after the other. The target gets the last.
    for (ends, on_the_way, changes, held, charts) in [
        ("db:db", "", "db, bd", "db", "a db"),
        ("db:db", ":db", "db, bd", "db", "a db"),
        ("db:db", "!db:-db", "db, bd", "db", "a db"),
        ("db:db", "!db:other", "db, bd", "db", "a db"),
        ("db:db", "db:db", ", db, bd", "db", "a db"),
        (":b db:db", "db:db", "db=off, db, db=onn", "db", "a b db"),
        (":b db:db", "db:db", "db=off, db, db=off", "db", "a b db"),
        (":b lean:-b", "lean:other", ", lean", "b", "a b"),
        (
            "db:db db=off:other",
            "db=off:other",
            "db, db=off",
            "db",
            "a db other",
        ),
        ("db:db", "", "db, bd, db", "", "a db"),
    ] {
        for is_resting in [false, true] {
            let [first, between, target] = [(1, ends), (2, on_the_way), (3, ends)]
                .map(|(version, rules)| Stop::new(version, rules));
            let (mut state, all) = (State::new(""), changes.split(',').collect::<Vec<_>>());
            first.sync(&mut state, all[0], None, &[]);
            between.sync(&mut state, all[0], Some(&target), &[]);
            for words in &all {
                between.sync(&mut state, words, (!is_resting).then_some(&target), &[]);
            }
            let last = all[all.len() - 1];
            for _ in 0..2 {
                let removals = target.sync(&mut state, last, None, &[]).join(" ");
                assert_eq!(
                    (&*removals, &*installed(&state)),
                    (held, charts),
                    "{ends}; {on_the_way}; {changes}"
                );
            }
        }
    }
}

#[test]
fn a_corrected_label_chooses_again_and_no_older_labels_return() {
    let ends = "db:db db=off:other db=old:old";
    let [first, between, target] = [(1, ends), (2, "db=off:other"), (3, ends)]
        .map(|(version, rules)| Stop::new(version, rules));
    let mut state = State::new("");
    first.sync(&mut state, "db", None, &[]);
    for words in ["db", "db=old", "db=off"] {
        between.sync(&mut state, words, Some(&target), &[]);
    }
    for (words, held) in [("db=off", "db"), ("db", "other"), ("db", "other")] {
        assert_eq!(target.sync(&mut state, words, None, &[]), [held]);
        assert_eq!(Vec::from_iter(&state.held_charts), [held]);
        assert_eq!(installed(&state), "a db other");
    }
}

#[test]
fn a_chart_that_a_label_adds_during_a_trial_is_held_like_any_other() {
    for approved in [vec![], vec!["a".into()]] {
        let target = || Stop::new(2, "db:db");
        let mut state = State::new("");
        Stop::new(1, "db:db").sync(&mut state, "", None, &[]);
        for words in ["", "db", "bd"] {
            target().on_trial().sync(&mut state, words, None, &approved);
        }
        assert_eq!(target().sync(&mut state, "bd", None, &approved), ["db"]);
        assert_eq!(installed(&state), "a db");
    }
}

#[test]
fn the_revert_of_an_approved_change_of_labels_brings_the_earlier_labels_back() {
    let stop = || Stop::new(1, "db:db db=off:other");
    let mut state = State::new("");
    stop().sync(&mut state, "db", None, &[]);
    (stop().on_trial()).sync(&mut state, "db=off", None, &["db".into()]);
    assert_eq!(installed(&state), "a db other");
    // A revert first restores the state's charts.
    state.charts.remove("other");
    assert_eq!(stop().sync(&mut state, "db=off", None, &[]), ["db"]);
    assert_eq!(installed(&state), "a db");
    assert!(state.held_charts.is_empty());
}

#[test]
fn seeded_trips_lose_no_chart_that_the_target_had_for_the_cluster_until_that_is_approved() {
    const SELECTORS: [&str; 7] = ["", "x=1", "x=2", "!x", "y=1", "y=2", "!y"];
    for seed in 0..250 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut stop = |version| {
            let rules = (0..random.usize(..4)).map(|_| {
                let chart = random.choice(["p", "q", "r", "-p"]).unwrap();
                format!("{}:{chart} ", random.choice(SELECTORS).unwrap())
            });
            Stop::new(version, &rules.collect::<String>())
        };
        let [first, second, third, target] = [1, 2, 3, 4].map(&mut stop);
        let mut new_labels = || {
            let keys = [["", "x=1", "x=2"], ["", "y=1", "y=2"]];
            keys.map(|it| random.choice(it).unwrap()).join(" ")
        };
        let (mut state, mut words, mut owed) = (State::new(""), new_labels(), BTreeSet::new());
        first.sync(&mut state, &words, None, &[]);
        for stop in [&second, &third] {
            for destination in [Some(&target), Some(&target), None, None] {
                if stop.sync(&mut state, &words, destination, &[]).is_empty() {
                    let charts = state.charts.keys().cloned();
                    owed.extend(charts.filter(|it| target.chooses(it, &words)));
                }
                assert!(owed.iter().all(|it| state.is_installed(it)), "seed {seed}");
                words = new_labels();
            }
        }

        // The labels of the last sync may first install further charts of the target.
        target.sync(&mut state, &words, None, &[]);
        let held = target.sync(&mut state, &words, None, &[]);
        assert!(owed.iter().all(|it| state.is_installed(it)), "seed {seed}");
        assert_eq!(
            target.sync(&mut state, &words, None, &[]),
            held,
            "seed {seed}"
        );
        assert!(
            target.sync(&mut state, &words, None, &held).is_empty(),
            "seed {seed}"
        );
        for chart in ["p", "q", "r"] {
            assert_eq!(
                state.is_installed(chart),
                target.chooses(chart, &words),
                "seed {seed}"
            );
        }
        assert!(state.labels_on_the_way.is_empty() && state.held_charts.is_empty());
    }
}

#[test]
fn labels_that_change_without_end_on_the_way_neither_fill_the_state_nor_displace_the_first() {
    let [first, between, target] =
        [(1, "db:db"), (2, ""), (3, "db:db")].map(|(version, rules)| Stop::new(version, rules));
    let mut state = State::new("");
    first.sync(&mut state, "db", None, &[]);
    (Stop::new(2, "").on_trial()).sync(&mut state, "db=typo", Some(&target), &[]);
    for number in 0..100 {
        between.sync(&mut state, &format!("db={number}"), Some(&target), &[]);
    }
    assert_eq!(state.labels_on_the_way.len(), MAX_ON_THE_WAY);
    assert_eq!(target.sync(&mut state, "", None, &[]), ["db"]);
}

#[test]
fn a_release_on_the_way_removes_no_chart_that_the_destination_has() {
    let destination = release(3, "a b", "a:x b:y").outline;
    for (stages, charts, there, disabled, staying) in [
        ("a", "a:x", "db", "", "a b db"),
        ("a|-b", "a:x b:y", "db", "", "a b db"),
        ("a", "a:x", "lean", "", "a"),
        ("a", "a:x", "db", "db", "a b"),
    ] {
        let between = release(2, stages, charts).outline;
        let mut state = with_charts("a b db old");
        let here = settings(&between, &labels(""));
        let there = choose_labels(
            labels(there),
            &LabelChanges::Apply,
            (&destination, &cluster()),
            &state,
            |it| settings(&destination, it),
        );
        let first = Plan::new(
            &release(1, "a", "a:x").outline,
            &[],
            &[],
            &state,
            Some("earlier"),
        )
        .progress()
        .clone();
        state.progress = Some(first);
        note_charts_to_keep(
            &mut state,
            (&between, &here),
            Some((&destination, &there)),
            &[disabled.into()],
        );
        // The cluster may rest there, and the rollout may be deleted.
        note_charts_to_keep(&mut state, (&between, &here), None, &[]);

        let mut plan = Plan::for_cluster(&between, &here, &state, None);
        while let Some(task) = plan.next() {
            assert_ne!(task, Task::Delete("b"));
            plan.finish(true);
        }
        assert_eq!(plan.staying().join(" "), staying, "{stages}");
        assert!(plan.is_removing("old") && staying.split(' ').all(|it| !plan.is_removing(it)));
    }
}
