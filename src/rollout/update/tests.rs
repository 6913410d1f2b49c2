//! Each state of an update against each finding.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use super::decide::{Action, Attempt, Finding, Observed, SyncResult, decide};
use super::policy::{Gate, Proof, Rules, Selection, UpdatePolicy};
use super::record::Record;
use super::revision::ClassRevision;
use super::state::ClusterUpdate;
use super::stopwatch::Clock;
use super::stored::StoredUpdate;
use crate::addon::{Demands, Revision, Streak};
use crate::api::{OnFailure, annotation};
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::rollout::route::Position;

fn position(release: &str) -> Position {
    Position {
        release: release.into(),
        kubernetes: "v1.34.1".into(),
    }
}

fn revision(release: &str) -> Revision {
    let fields = json!({"origin": {"release": release, "namespace": ""}, "pins": {"version": 1, "assets": {}}});
    serde_json::from_value(fields).unwrap()
}

/// An update from `old` to `new`, in the form that format 1 has always had.
fn text(step: &str, rest: &str) -> String {
    format!(
        r#"{{"version":1,"rollout":"r","wave":"w","target":"t","attempt":0,"from":{{"release":"old","kubernetes":"v1.34.1"}},"hop":{{"release":"new","kubernetes":"v1.34.1","revision":"t","isLast":true}},"issued":"2026-01-01T00:00:00Z","step":"{step}","since":"2026-01-01T00:00:00Z"{rest}}}"#
    )
}

fn read(text: &str) -> ClusterUpdate {
    let addon = ObjectMeta {
        annotations: Some([(annotation::UPDATE.into(), text.into())].into()),
        ..ObjectMeta::default()
    };
    StoredUpdate::read(&addon).unwrap().unwrap().unverified
}

#[test]
fn every_stored_state_is_written_back_as_it_was_read() {
    let failure = r#","failure":{"step":"Addons","message":"why"}"#;
    let plain = [
        "Preflight",
        "Addons",
        "Cluster",
        "Finish",
        "Soak",
        "Revert",
        "Done",
        "Ended",
        "Left",
    ]
    .map(|it| text(it, ""));
    let others = [
        text("Revert", &format!(r#"{failure},"isDamaged":true"#)),
        text(
            "Ended",
            &format!(r#"{failure},"revertFailure":"still","isDamaged":true"#),
        ),
        text(
            "Ended",
            &format!(r#"{failure},"isDamaged":true,"isUnfinished":true"#),
        ),
        text("Soak", r#","observedMinutes":10"#),
        text("Addons", r#","isFirst":true"#),
        text(
            "Ended",
            r#","failure":{"step":"Finish","message":"why","late":true}"#,
        ),
        text(
            "Ended",
            r#","blocked":{"reason":"UpgradeBlocked","message":"why"}"#,
        ),
    ];
    for text in plain.iter().chain(&others) {
        assert_eq!(
            read(text).annotations(&Key::new("", ""), None)[annotation::UPDATE],
            *text
        );
    }
}

fn finding(name: &str) -> Finding {
    let synced = |blocker| {
        Finding::Synced(Ok(SyncResult {
            blocker,
            has_arrived: true,
            ..SyncResult::default()
        }))
    };
    let problem = |word: &str| match word {
        "unhealthy" => Problem::wait(Reason::Unhealthy, ""),
        "degraded" => Problem::retry(Reason::Unhealthy, ""),
        "failed" => Problem::stall(Reason::Unhealthy, ""),
        "metric" => Problem::retry(Reason::CheckFailed, ""),
        "machines" => Problem::wait(Reason::WaitingForWorkers, ""),
        "budget" => Problem::wait(Reason::UpgradeBlocked, ""),
        "unreachable" => Problem::retry(Reason::ClusterUnreachable, ""),
        "error" => Problem::retry(Reason::RequestFailed, ""),
        "stall" => Problem::stall(Reason::ObjectRejected, ""),
        other => panic!("{other}"),
    };
    let attempt = |word| match word {
        "passed" => Attempt::Passed,
        "refused" => Attempt::Refused(String::new()),
        other => Attempt::Failed(problem(other)),
    };
    match name.split_once(' ').unwrap_or((name, "")) {
        ("start", _) => Finding::Nothing,
        ("reread", _) => Finding::Reread,
        ("healthy", _) => synced(None),
        ("running", _) => Finding::Synced(Ok(SyncResult {
            streak: Some(Streak::after(None)),
            ..SyncResult::default()
        })),
        ("outdated", _) => Finding::Synced(Err(Problem::reread())),
        ("dry-run", word) => Finding::DryRun(attempt(word)),
        ("write", word) => Finding::ClusterWritten(attempt(word)),
        (word, _) => synced(Some(problem(word))),
    }
}

/// The next state and action, for an update in `step`. The words of `given` change the usual circumstances.
fn outcome(step: &str, given: &str, found: &str) -> String {
    let has = |word| given.split(' ').any(|it| it == word);
    let mut update = read(&text(step, ""));
    update.has_arrived = has("arrived");
    update.observed = Duration::from_mins(if has("overdue") { 60 } else { 0 });
    update.start_by = has("late").then_some(Timestamp::UNIX_EPOCH);
    let rules = Rules {
        gate: [("closed", Gate::Closed), ("off", Gate::CalledOff)]
            .into_iter()
            .find(|it| has(it.0))
            .map_or(Gate::Open, |it| it.1),
        has_later_target: has("later"),
        on_failure: if has("halt") {
            OnFailure::Halt
        } else {
            OnFailure::Revert
        },
        proof: (!has("invalid")).then(|| Proof {
            deadline: Duration::from_mins(30),
            soak: Duration::from_mins(if has("soak") { 30 } else { 0 }),
            stable_for: Duration::from_mins(2),
            grace_period: Duration::from_mins(if has("strict") { 0 } else { 5 }),
            demands: Demands {
                patience: Duration::from_mins(2),
                ..Demands::default()
            },
        }),
        revision: (!has("changed")).then(|| revision("new")),
        ..Rules::default()
    };
    let selection = Selection {
        rollout: "r".into(),
        wave: "w".into(),
        approval: None,
        settings: None,
        are_released: true,
    };
    let policy = UpdatePolicy {
        selection: Some(selection),
        rules: (!has("gone")).then_some(rules),
    };
    let release = ["new", "other"]
        .into_iter()
        .find(|it| has(it))
        .unwrap_or("old");
    let class = ClassRevision {
        revision: revision(release),
        is_pinned: true,
    };
    let observed = Observed {
        position: &position(release),
        class: Ok(&class),
        state: Ok(None),
        finding: finding(found),
    };
    let clock = Clock {
        wall: "2026-01-02T00:00:00Z".parse().unwrap(),
        uptime: Duration::ZERO,
    };
    let decision = decide(
        observed,
        Record {
            update: Some(update),
            ..Record::default()
        },
        &policy,
        clock,
    );

    let state = decision.record.update.map_or("dropped".into(), |it| {
        let marks = [
            it.failure().map(|_| " failed"),
            it.halted_in.as_ref().map(|_| " halted"),
            it.revert_failure().map(|_| " unrestored"),
        ];
        it.step_name() + &marks.into_iter().flatten().collect::<String>()
    });
    let action = match decision.action {
        Action::DryRun(goal, _) => format!("try {}", goal.revision.origin.release),
        Action::Sync(chosen) => {
            let goal = chosen.unwrap().goal;
            let mode = format!("{:?}", goal.mode);
            format!(
                "{} {}",
                mode.split(' ').next().unwrap(),
                goal.revision.origin.release
            )
        }
        Action::WriteCluster(to) => format!("write {}", to.release),
        Action::Wait(time) => time.map_or("rest".into(), |it| format!("wait {}", it.as_secs())),
        Action::Store => "store".into(),
        Action::Reread => "reread".into(),
    };
    format!("{state}, {action}")
}

#[test]
fn each_finding_leads_to_the_next_state_and_action() {
    let table = "
        Preflight |                | start               | Preflight, try new
        Preflight | closed         | start               | Preflight, Full old
        Preflight | off            | start               | Ended, Full old
        Preflight | late           | start               | Ended, Full old
        Preflight | changed        | start               | Ended, Full old
        Preflight | other          | start               | Ended, Full other
        Preflight |                | dry-run passed      | Addons, store
        Preflight |                | dry-run stall       | Ended failed, Full old
        Preflight |                | dry-run unreachable | Ended, Full old
        Preflight |                | dry-run budget      | Ended, Full old
        Preflight |                | dry-run error       | Preflight, Full old
        Preflight | overdue        | dry-run error       | Ended failed, Full old
        Preflight |                | dry-run refused     | Preflight, Full old
        Preflight | overdue        | dry-run refused     | Ended failed, Full old
        Preflight |                | healthy             | Preflight, wait 2
        Preflight | closed         | stall               | Preflight, wait 10
        Addons    |                | start               | Addons, Trial new
        Addons    | closed late    | start               | Addons, Trial new
        Addons    | off            | start               | Revert, Revert old
        Addons    | off halt       | start               | Ended halted, Trial new
        Addons    | gone           | start               | dropped, Full old
        Addons    | changed        | start               | Ended, Full old
        Addons    | new            | start               | Finish, Finish new
        Addons    | other          | start               | Left, Full other
        Addons    |                | healthy             | Cluster, reread
        Addons    | invalid        | healthy             | Addons, wait 10
        Addons    |                | running             | Addons, wait 10
        Addons    | overdue        | running             | Addons, wait 10
        Addons    |                | unhealthy           | Addons, wait 10
        Addons    |                | degraded            | Addons, wait 10
        Addons    |                | metric              | Addons, wait 10
        Addons    |                | failed              | Revert failed, wait 0
        Addons    | overdue        | unhealthy           | Revert failed, wait 0
        Addons    | overdue        | outdated            | Addons, wait 0
        Addons    | overdue invalid| unhealthy           | Addons, wait 10
        Addons    |                | stall               | Revert failed, wait 0
        Addons    | halt           | stall               | Ended failed halted, rest
        Cluster   |                | reread              | Cluster, write new
        Cluster   | closed         | reread              | Cluster, wait 10
        Cluster   | off            | reread              | Revert, wait 0
        Cluster   | gone           | reread              | dropped, wait 0
        Cluster   |                | unhealthy           | Addons, wait 10
        Cluster   |                | write passed        | Finish, wait 0
        Cluster   |                | write refused       | Cluster, wait 2
        Cluster   | overdue        | write refused       | Ended failed halted, rest
        Finish    | new off        | start               | Finish, Finish new
        Finish    |                | start               | Left, Full old
        Finish    | new            | healthy             | Done, rest
        Finish    | new soak       | healthy             | Soak, wait 10
        Finish    | new invalid    | healthy             | Finish, wait 10
        Finish    | new            | unhealthy           | Finish, wait 10
        Finish    | new            | running             | Finish, wait 10
        Finish    | new            | failed              | Ended failed, wait 0
        Finish    | new overdue    | unhealthy           | Finish, wait 10
        Finish    | new overdue arrived | unhealthy      | Ended failed, wait 0
        Finish    | new overdue    | machines            | Ended failed, wait 10
        Soak      | new soak       | start               | Soak, Full new
        Soak      | new soak       | healthy             | Soak, wait 10
        Soak      | new soak overdue | healthy           | Done, rest
        Soak      | new invalid overdue | healthy        | Soak, wait 10
        Soak      | new soak       | failed              | Ended failed, rest
        Soak      | new soak       | metric              | Ended failed, rest
        Soak      | new soak       | degraded            | Soak, wait 10
        Soak      | new soak overdue | unhealthy         | Soak, wait 10
        Soak      | new soak overdue | unreachable       | Soak, wait 10
        Soak      | new soak overdue | error             | Soak, wait 10
        Soak      | new soak strict | unhealthy          | Ended failed, rest
        Revert    |                | failed              | Revert, wait 10
        Revert    |                | start               | Revert, Revert old
        Revert    |                | healthy             | Ended, rest
        Revert    |                | unhealthy           | Revert, wait 10
        Revert    | later          | unhealthy           | Revert, wait 10
        Revert    | overdue        | unhealthy           | Ended unrestored, wait 0
        Done      | new            | unhealthy           | Done, rest
    ";
    for row in table.trim().lines() {
        let [step, given, found, expected] = row.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        assert_eq!(outcome(step, given, found), expected, "{row}");
    }
}
