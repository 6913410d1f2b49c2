use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::*;
use crate::cluster::{Entry, ObjectId};
use crate::release::ReleaseName;

const STAGES: [Stage; 3] = [
    Stage::AfterControlPlaneInitialized,
    Stage::BeforeClusterUpgrade,
    Stage::AfterClusterUpgrade,
];

/// A release whose charts and objects are letters.
#[derive(Clone, Debug)]
pub struct Release {
    pub outline: Outline,
    renders: BTreeMap<String, BTreeSet<ObjectId>>,
}

pub fn id(name: char) -> ObjectId {
    ObjectId {
        name: name.into(),
        ..ObjectId::default()
    }
}

/// `stages` is the three stages, split by `|`. `-a` deletes the chart `a`, and `?a` and `a?` wait.
/// `charts` gives each chart's objects, as in `a:xy b:z`.
pub fn release(version: usize, stages: &str, charts: &str) -> Release {
    let step = |word: &str| Step {
        name: word.trim_matches(['?', '-']).into(),
        action: if word.contains('-') {
            Action::Delete
        } else {
            Action::Apply
        },
        wait_for_pre_condition: word.starts_with('?').then(Wait::default),
        wait_for_post_condition: word.ends_with('?').then(Wait::default),
    };
    let steps = stages
        .split('|')
        .map(|stage| stage.split_whitespace().map(step).collect());
    let renders: BTreeMap<String, _> = (charts.split_whitespace())
        .filter_map(|chart| chart.split_once(':'))
        .map(|(name, objects)| (name.into(), objects.chars().map(id).collect()))
        .collect();
    let outline = Outline {
        helm: crate::helm::Helm::V3,
        settings: std::collections::BTreeMap::new(),
        name: ReleaseName::parse(&format!("a-b-1-32-v{version}")).unwrap(),
        addon_version: "v1".into(),
        charts: renders.keys().cloned().collect(),
        kube_versions: BTreeMap::new(),
        stages: STAGES.into_iter().zip(steps).collect(),
        cluster_api_version: None,
        reads_control_plane: false,
        reads_infra_cluster: false,
        reads: crate::release::Reads::default(),
    };
    Release { outline, renders }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Luck {
    Fine,
    /// The task does half of its work, and fails.
    Fails,
    /// The task does its work, and the process dies before it stores that.
    Dies,
}

/// A workload cluster, and an operator that does each task as the real one does.
struct World {
    live: BTreeSet<ObjectId>,
    stored: State,
    /// `spec.clusterStack`.
    applied: Option<String>,
    disabled: Vec<String>,
}

impl World {
    fn new() -> Self {
        Self {
            live: BTreeSet::new(),
            stored: State::new("uid"),
            applied: None,
            disabled: Vec::new(),
        }
    }

    /// Makes a reconcile, and returns the tasks that it tried.
    fn reconcile(&mut self, release: &Release, mut luck: impl FnMut(&str) -> Luck) -> String {
        let (mut state, disabled) = (self.stored.clone(), self.disabled.clone());
        let mut plan = Plan::new(
            &release.outline,
            &disabled,
            &[],
            &state,
            self.applied.as_deref(),
        );
        let (mut tried, mut is_clean) = (Vec::new(), true);
        while let Some(task) = plan.next() {
            state.progress = Some(plan.progress().clone());
            let word = match task {
                Task::AwaitBefore(chart, _) => format!("?{chart}"),
                Task::Apply(chart) => chart.to_owned(),
                Task::Delete(chart) => format!("-{chart}"),
                Task::AwaitAfter(chart, _) => format!("{chart}?"),
                Task::AwaitControlPlane => "gate".into(),
                Task::Prune => "prune".into(),
            };
            let luck = luck(&word);
            tried.push(word);
            self.perform(
                task,
                luck != Luck::Fails,
                release,
                plan.wanted(),
                &mut state,
            );
            if luck == Luck::Dies {
                return tried.join(" ");
            }
            is_clean &= luck == Luck::Fine;
            plan.finish(luck == Luck::Fine);
        }
        state.progress = Some(plan.progress().clone());
        self.stored = state;
        if is_clean {
            assert_eq!(plan.progress().reached, Phase::Settled);
            self.applied = Some(release.outline.name.class_name());
        }
        tried.join(" ")
    }

    fn perform(
        &mut self,
        task: Task,
        whole: bool,
        release: &Release,
        wanted: &[&str],
        state: &mut State,
    ) {
        let share = if whole { usize::MAX } else { 1 };
        let entry = |id: &ObjectId| Entry::new(id.clone(), "v1");
        let rendered_by_others = |but: &str| -> BTreeSet<_> {
            let others = wanted.iter().filter(|chart| **chart != but);
            others
                .flat_map(|chart| release.renders[*chart].clone())
                .collect()
        };
        let doomed = match task {
            Task::Apply(chart) => {
                let objects = &release.renders[chart];
                state.rendered(chart, objects.clone());
                state.inventory.announce(objects.iter().map(entry));
                self.stored = state.clone();
                self.live.extend(objects.iter().take(share).cloned());
                return;
            }
            Task::Delete(chart) => {
                self.stored = state.clone();
                let (mut doomed, kept) = (state.entries_of(chart), rendered_by_others(chart));
                doomed.retain(|entry| !kept.contains(&entry.id));
                doomed
            }
            Task::Prune => {
                let (stale, shipped) = (state.stale(wanted), rendered_by_others(""));
                assert!(
                    stale.iter().all(|entry| !shipped.contains(&entry.id)),
                    "{stale:?} is shipped"
                );
                stale
            }
            _ => return,
        };
        for entry in doomed.iter().take(share) {
            self.live.remove(&entry.id);
            state.inventory.forget(&entry.id);
        }
        match task {
            Task::Delete(chart) if whole => state.uninstall(|name| name == chart),
            Task::Prune if whole => state.uninstall(|name| !wanted.contains(&name)),
            _ => {}
        }
    }

    fn smooth(&mut self, release: &Release) -> String {
        self.reconcile(release, |_| Luck::Fine)
    }

    fn failing(&mut self, release: &Release, task: &str) -> String {
        self.reconcile(release, |word| {
            if word == task {
                Luck::Fails
            } else {
                Luck::Fine
            }
        })
    }

    fn objects(&self) -> String {
        self.live.iter().map(|id| id.name.as_str()).collect()
    }

    fn reached(&self) -> Phase {
        self.stored.progress.as_ref().unwrap().reached
    }
}

fn installed(release: &Release) -> World {
    let mut world = World::new();
    world.smooth(release);
    world
}

#[test]
fn waits_and_deletes_are_done_once_and_applies_in_every_reconcile() {
    let (mut world, v1) = (World::new(), release(1, "a ?b? -a c", "a:x b:y c:z"));
    assert_eq!(world.failing(&v1, "b?"), "a ?b b b?");
    assert_eq!(world.smooth(&v1), "a b b? -a c prune");
    assert_eq!(world.smooth(&v1), "b c prune");
    assert_eq!(world.objects(), "yz");
}

#[test]
fn a_failed_chart_holds_up_an_upgrade_but_not_the_rest_of_an_install() {
    let stages = "a b? c | a b c";
    let mut world = World::new();
    assert_eq!(
        world.failing(&release(1, stages, "a:x b:y c:z"), "a"),
        "a b b? c"
    );
    let v2 = release(2, stages, "a:x b:y c:z");
    assert_eq!(world.failing(&v2, "a"), "a");
    world.smooth(&v2);
    assert_eq!(world.failing(&v2, "a"), "a b c");
}

#[test]
fn only_the_charts_of_the_last_stage_wait_for_the_control_plane() {
    let mut world = installed(&release(1, "a b c", "a:x b:y c:z"));
    let v2 = release(2, "a b c | b? | ?a", "a:x b:y c:w");
    assert_eq!(world.failing(&v2, "c"), "b b? c");
    assert_eq!(world.reached(), Phase::Begun);
    assert_eq!(world.failing(&v2, "gate"), "b c gate");
    assert_eq!(world.reached(), Phase::Prepared);
    assert_eq!(world.failing(&v2, "a"), "b c gate ?a a");
    // The stored count leaves `c` out, so a state from before `c` came first means the same.
    assert_eq!(world.stored.progress.as_ref().unwrap().done, 4);
    assert_eq!(world.smooth(&v2), "b c a prune");
    assert_eq!(world.objects(), "wxy");
}

#[test]
fn in_a_rollout_a_chart_also_waits_if_its_kube_version_excludes_the_machines() {
    let mut state = installed(&release(1, "a b", "a:x b:y")).stored;
    state.chart_mut("a").installed =
        serde_yaml::from_str("{revision: r, kubernetes: v1.31.4, overrides: ''}").unwrap();
    let mut v2 = release(2, "a b", "a:x b:y").outline;
    v2.kube_versions = [
        ("a".into(), ">=1.32.0-0".into()),
        ("b".into(), ">=1.31".into()),
    ]
    .into();
    let mut plan = Plan::new(&v2, &[], &[], &state, None);
    plan.gate_for_rollout();
    assert_eq!(plan.late_charts().collect::<Vec<_>>(), ["a"]);
    let tasks = std::iter::from_fn(|| plan.next().inspect(|_| plan.finish(true)));
    assert_eq!(
        tasks.collect::<Vec<_>>(),
        [
            Task::Apply("b"),
            Task::AwaitControlPlane,
            Task::Apply("a"),
            Task::Prune
        ]
    );
}

#[test]
fn a_single_chart_is_a_release_with_one_stage() {
    let mut world = installed(&release(1, "a", "a:xy"));
    assert_eq!(world.smooth(&release(2, "a", "a:xz")), "a prune");
    assert_eq!(
        world.smooth(&release(3, "b c | -a b c", "b:x c:z")),
        "-a b c prune"
    );
    assert_eq!(world.objects(), "xz");
}

#[test]
fn an_install_that_is_stuck_starts_over_with_the_next_release() {
    let mut world = World::new();
    world.failing(&release(1, "a? b", "a:x b:y"), "a?");
    assert_eq!(world.smooth(&release(2, "c b | b", "b:y c:z")), "c b prune");
    assert_eq!(world.objects(), "yz");
}

#[test]
fn a_chart_that_an_earlier_upgrade_brought_stays_while_it_is_shipped() {
    let mut world = installed(&release(1, "a", "a:x"));
    world.smooth(&release(2, "a | b", "a:x b:y"));
    assert_eq!(world.smooth(&release(3, "a", "a:x b:z")), "a b prune");
    assert_eq!(world.smooth(&release(4, "a", "a:x")), "a prune");
    assert_eq!(world.objects(), "x");
}

#[test]
fn a_disabled_chart_goes_with_its_waits_and_can_come_back() {
    let (mut world, v1) = (World::new(), release(1, "a? b", "a:x b:y"));
    world.failing(&v1, "a?");
    world.disabled = vec!["a".into()];
    assert_eq!((&*world.smooth(&v1), &*world.objects()), ("b prune", "y"));
    world.disabled.clear();
    assert_eq!(
        (&*world.smooth(&v1), &*world.objects()),
        ("a b prune", "xy")
    );
}

#[test]
fn without_its_state_a_cluster_loses_nothing() {
    let v1 = release(1, "-b a? b", "a:x b:y");
    for (next, tasks) in [
        (v1.clone(), "a b prune"),
        (release(2, "a | -b a?", "a:z"), "a a? prune"),
    ] {
        let mut world = installed(&v1);
        world.stored = State::new("uid");
        assert_eq!(world.smooth(&next), tasks);
        assert!(world.objects().starts_with("xy"));
    }
}

#[test]
fn the_status_shows_where_each_step_stands() {
    let v1 = release(1, "a b c? d", "a:w b:x c:y d:z");
    let disabled = ["b".to_owned()];
    let mut plan = Plan::new(&v1.outline, &disabled, &[], &State::new("uid"), None);
    while let Some(task) = plan.next() {
        plan.finish(matches!(task, Task::Apply(_)));
    }
    let phases: Vec<_> = plan
        .status()
        .into_iter()
        .filter_map(|step| step.phase)
        .collect();
    assert_eq!(
        phases,
        ["done", "disabled", "waitingForPostCondition", "Pending"]
    );
    assert_eq!(plan.stage(), Some(Stage::AfterControlPlaneInitialized));
}

#[derive(Clone, Debug)]
enum Event {
    Move(usize),
    Reconcile(Vec<Luck>),
    Disable(String),
}

fn any_release() -> impl Strategy<Value = (String, String)> {
    let step = r"\??-?[a-d]\??";
    let stages = proptest::string::string_regex(&format!(r"(({step} ){{0,4}}\|){{3}}")).unwrap();
    (
        stages,
        "(a:[s-z]{1,3} )?(b:[s-z]{1,3} )?c:[s-z]{1,3} (d:[s-z]{1,3})?",
    )
}

fn any_event() -> impl Strategy<Value = Event> {
    let luck = prop_oneof![6 => Just(Luck::Fine), 2 => Just(Luck::Fails), 1 => Just(Luck::Dies)];
    prop_oneof![
        2 => (0..3_usize).prop_map(Event::Move),
        5 => prop::collection::vec(luck, 0..12).prop_map(Event::Reconcile),
        1 => "[a-d]?".prop_map(Event::Disable),
    ]
}

proptest! {
    #![proptest_config(crate::seeded::cases(2000))]

    /// `World::perform` checks on the way that nothing is pruned that the release ships.
    #[test]
    fn whatever_happened_one_good_reconcile_converges(
        drawn in prop::collection::vec(any_release(), 3),
        events in prop::collection::vec(any_event(), 0..24),
    ) {
        let mut releases: Vec<_> = (1..).zip(&drawn).map(|(n, (stages, charts))| release(n, stages, charts)).collect();
        for Release { outline, .. } in &mut releases {
            // Validation refuses a step that applies what the release lacks.
            for steps in outline.stages.values_mut() {
                steps.retain(|step| step.action == Action::Delete || outline.charts.contains(&step.name));
            }
        }
        let (mut world, mut current) = (World::new(), &releases[0]);
        for event in events {
            match event {
                Event::Move(index) => current = &releases[index],
                Event::Disable(chart) => world.disabled = vec![chart],
                Event::Reconcile(luck) => {
                    let mut luck = luck.into_iter();
                    world.reconcile(current, |_| luck.next().unwrap_or(Luck::Fine));
                }
            }
        }
        world.smooth(current);

        let plan = Plan::new(&current.outline, &world.disabled, &[], &world.stored, None);
        let shipped: BTreeSet<_> = plan.wanted().iter().flat_map(|chart| current.renders[*chart].clone()).collect();
        prop_assert_eq!(&world.live, &shipped);
        let steps = current.outline.stages.values().flatten();
        let undeleted = |chart: &String| steps.clone().all(|step| step.name != *chart || step.action == Action::Apply);
        for step in current.outline.steps(STAGES[0]) {
            let is_due = undeleted(&step.name) && !world.disabled.contains(&step.name);
            prop_assert!(!is_due || plan.wanted().contains(&step.name.as_str()));
        }

        let settled = world.stored.clone();
        let again = world.smooth(current);
        prop_assert!(!again.contains(['-', '?']) && !again.contains("gate"), "{}", again);
        prop_assert_eq!((&world.stored, &world.live), (&settled, &shipped));
    }
}
