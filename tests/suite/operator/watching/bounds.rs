//! Floods, the limit of open files, and a pause that comes late.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{WATCHED, assert_repairs, edit, installed_over_a_wire, quiet, requests, wait_sound};
use crate::operator::life::Life;
use crate::support::api_server::User;
use crate::support::crowd::{gather, small_stack};
use crate::support::management::shared_workload;
use crate::support::process::scratch;
use crate::support::site::{ADDON, Site};
use crate::support::wait::eventually;
use crate::support::wire::Line;

#[test]
fn an_object_that_changes_a_hundred_times_a_second_costs_bounded_work() {
    let (life, _wire) = installed_over_a_wire(&[]);
    let before = (quiet(&life), requests(&life).len() as u64, Instant::now());
    for number in 0..600 {
        life.kube.annotate(
            "ConfigMap",
            "settings",
            "example.org/count",
            &number.to_string(),
        );
        sleep(Duration::from_millis(5));
    }
    let operator = &life.site.operator;
    operator.await_metric(r#"watch_restarts_total{cause="flooded"}"#, 1.0..);
    let most = 22 + 2 * before.2.elapsed().as_secs();
    assert!(operator.reconciles(ADDON) - before.0 <= most);
    assert!(requests(&life).len() as u64 - before.1 <= 3 * most);
    assert_repairs(&life);
    wait_sound(&life);
}

#[test]
fn clusters_past_the_limit_of_open_files_are_polled() {
    let folder = scratch("limited");
    let site = Site::start_with(|site| {
        let (script, operator) = (folder.path().join("run"), &mut site.operator);
        let text = format!(
            "#!/bin/sh\nulimit -Sn 40; ulimit -Hn 80; exec '{}' \"$@\"",
            operator.program.display()
        );
        fs::write(&script, text).unwrap();
        fs::set_permissions(&script, Permissions::from_mode(0o700)).unwrap();
        operator.program = script;
        operator
            .flag("--clusteraddon-concurrency", "1")
            .flag("--drift-interval", "10s");
    });
    let (stack, server) = (small_stack(), shared_workload());
    site.install(&stack);
    let clusters = gather(&site, &stack, 43, |_| {
        (server, server.kubeconfig(User::Operator))
    });
    site.operator
        .await_metric("workload_connection_limit", 40.0..=40.0);
    site.operator.await_metric(WATCHED, 40.0..=40.0);
    site.operator
        .await_metric(r#"workload_clusters{mode="out_of_sockets"}"#, 3.0..=3.0);

    let homes: Vec<_> = clusters.iter().map(|it| server.kube(&it.name)).collect();
    for home in &homes {
        home.delete("ConfigMap", "agent");
    }
    for home in &homes {
        home.wait_for("ConfigMap", "agent");
    }
    assert_eq!(
        site.operator
            .log()
            .matches("the limit of open files is reached")
            .count(),
        1
    );
}

#[test]
fn a_pause_that_comes_during_a_reconcile_stops_its_first_write() {
    type Switch = fn(&Life, bool);
    let switches: [Switch; 2] = [
        |life, on| life.set(&json!({"suspend": on})),
        |life, on| {
            drop(life.site.kube.patch(
                "Cluster",
                &life.cluster.name,
                &json!({"spec": {"paused": on}}),
            ))
        },
    ];
    let (life, wire) = installed_over_a_wire(&[]);
    let reads_of_state = || {
        life.site
            .requests()
            .iter()
            .filter(|it| it.uri.ends_with("-state"))
            .count()
    };
    for switch in switches {
        quiet(&life);
        wire.set(Line::Silent);
        edit(&life, "kept");
        let before = reads_of_state();
        life.site.request_reconcile(ADDON, &life.cluster.addon());
        eventually("the reconcile to be past its first look", || {
            (reads_of_state() > before)
                .then_some(())
                .ok_or(String::new())
        });
        let reconciles = life.site.operator.reconciles(ADDON);
        switch(&life, true);
        wire.set(Line::Open);
        life.site.operator.await_addon_reconciles(reconciles + 2);
        assert_eq!(
            life.kube.get("ConfigMap", "settings")["data"]["value"],
            "kept"
        );
        switch(&life, false);
        life.wait_value("settings", "1");
    }
}
