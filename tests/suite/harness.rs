//! The support code keeps its own promises.

use std::env;
use std::path::Path;
use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use crate::support::process::{Process, scratch};
use crate::support::status::broken_invariants;
use crate::support::wait::eventually;

/// Runs itself as a second test binary, which starts a child and is then killed.
#[test]
fn a_killed_test_binary_leaves_no_process_or_folder() {
    const VICTIM: &str = "HARNESS_VICTIM";
    if env::var_os(VICTIM).is_some() {
        let folder = scratch("victim");
        let child = Process::start(Command::new("sleep").arg("600"), &folder.path().join("log"));
        println!("\nstarted {} in {}", child.id(), folder.path().display());
        loop {
            thread::park();
        }
    }

    let this_test = thread::current().name().expect("a name").to_owned();
    let output = scratch("output");
    let mut victim = Process::start(
        Command::new(env::current_exe().unwrap())
            .args(["--exact", "--nocapture", &this_test])
            .env(VICTIM, "1"),
        &output.path().join("log"),
    );
    let (child, folder) = eventually("the victim's report", || {
        let log = victim.log();
        let mut lines = log.split_inclusive('\n');
        let report = lines.find_map(|line| line.strip_prefix("started ")?.strip_suffix('\n'));
        let (child, folder) = report.and_then(|r| r.split_once(" in ")).ok_or(&*log)?;
        Ok((child.to_owned(), folder.to_owned()))
    });
    let root = Path::new(&folder).parent().unwrap();
    assert!(runs(&child) && root.exists());

    victim.kill();
    eventually("the sweep", || match (runs(&child), root.exists()) {
        (false, false) => Ok(()),
        left => Err(format!("(process, folder) = {left:?}")),
    });
}

fn runs(pid: &str) -> bool {
    // Whoever adopts an orphan may take its time to reap it.
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn the_status_checker_catches_each_broken_rule() {
    let check = |ready: bool, conditions: Value| {
        broken_invariants(&json!({
            "kind": "ClusterAddon",
            "metadata": {"generation": 2},
            "status": {"ready": ready, "conditions": conditions},
        }))
    };
    let ready = json!({"type": "Ready", "status": "True", "observedGeneration": 2});
    let with = |key: &str, value: Value| {
        let mut condition = ready.clone();
        condition[key] = value;
        json!([condition])
    };
    let stalled = json!({
        "type": "Stalled", "status": "True", "observedGeneration": 2, "reason": "R", "message": "m",
    });

    assert_eq!(check(true, json!([ready])), [""; 0]);
    assert_eq!(check(false, json!([stalled])), [""; 0]);
    for (broken, expected) in [
        (
            check(false, json!([ready])),
            "status.ready disagrees with Ready",
        ),
        (check(true, json!([ready, ready])), "Ready appears twice"),
        (
            check(true, json!([ready, stalled])),
            "Stalled and Ready are both true",
        ),
        (
            check(true, with("reason", json!("Fine"))),
            "Ready is true and has a reason",
        ),
        (
            check(true, with("observedGeneration", Value::Null)),
            "Ready has no observedGeneration",
        ),
        (
            check(true, with("observedGeneration", json!(3))),
            "Ready has observed a generation that does not exist",
        ),
        (
            check(false, with("status", json!("False"))),
            "Ready has no reason; Ready has no message",
        ),
    ] {
        assert_eq!(broken.join("; "), expected);
    }
}
