//! An adoption or an `eject` that stops at each of its writes.

use serde_json::json;

use super::{APP, Both, chart, database, running};
use crate::operator::NONE;
use crate::operator::life::{core, edit_state, map};
use crate::support::api_server::User;
use crate::support::helm::Major;
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::site::ADDON;
use crate::support::status::is_ready;
use crate::support::wait::eventually;

fn reach_through(both: &Both, relay: &Relay) {
    let direct = shared_workload().kubeconfig(User::Operator);
    both.life.cluster.write_kubeconfig(&relay.before(&direct));
}

#[test]
fn an_adoption_that_is_killed_again_and_again_loses_nothing() {
    let (mut both, app, relay) = (Both::new(Major::V3), chart(&database()), Relay::new());
    both.helm.deploy(&app, "").unwrap();
    both.helm.deploy(&app, "").unwrap();
    let before = running(&both.life.kube);
    both.life.cluster.class = both.offer("v1", &[(APP, &app)]).class_name();
    both.life.cluster.create();
    reach_through(&both, &relay);
    relay.stop_after(0, true);
    both.life.cluster.initialize();
    let mut kills = 0;
    loop {
        let is_done = eventually("a stop or the end", || {
            let addon = both.life.site.kube.find(ADDON, &both.life.cluster.addon());
            let is_done = addon.is_some_and(|it| is_ready(&it));
            (is_done || relay.has_stopped())
                .then_some(is_done)
                .ok_or(String::new())
        });
        if is_done {
            break;
        }
        both.life.site.operator.kill();
        assert_eq!(running(&both.life.kube), before);
        // Helm never has an old manifest alone, and the state has the objects before Helm loses any.
        if both.history() != ["1 superseded", "2 deployed"] {
            assert!(both.history().iter().all(|it| it == "2 deployed"));
            edit_state(&both.life.site, &both.life.cluster, |state| {
                assert!(state["inventory"].to_string().contains("settings"));
            });
        }
        kills += 1;
        relay.stop_after(kills, kills % 2 == 0);
        both.life.site.operator.start();
    }
    relay.go_on();
    assert!(kills > 5, "{kills}");
    assert_eq!(
        (running(&both.life.kube), both.history()),
        (before, Vec::new())
    );
}

#[test]
fn an_upgrade_that_helm_makes_during_the_adoption_is_adopted_too() {
    let (mut both, app, relay) = (Both::new(Major::V3), chart(&database()), Relay::new());
    both.helm.deploy(&app, "").unwrap();
    both.life.cluster.class = both.offer("v1", &[(APP, &app)]).class_name();
    both.life.cluster.create();
    reach_through(&both, &relay);
    let helm = super::Helm::new(shared_workload(), APP, both.life.site.name());
    let (sender, upgraded) = std::sync::mpsc::channel();
    relay.outdate("sh.helm.release.v1.app.v1", move || {
        helm.deploy(&app, "").unwrap();
        sender.send(running(&helm.kube)).unwrap();
    });
    both.life.cluster.initialize();
    let after_helm = upgraded.recv().unwrap();
    both.life.settled();
    assert_eq!(
        (running(&both.life.kube), both.history()),
        (after_helm, Vec::new())
    );
}

#[test]
fn an_eject_that_fails_at_any_point_is_finished_by_the_next() {
    let (mut both, app, relay) = (Both::new(Major::V4), chart(&database()), Relay::new());
    both.helm.deploy(&app, "").unwrap();
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.install(&v1);
    let before = running(&both.life.kube);
    reach_through(&both, &relay);
    for (part, history) in [
        ("/secrets", &NONE[..]),
        ("/deployments/db", &["2 deployed"]),
        ("sh.helm.release.v1.app.v1", &["2 deployed"]),
    ] {
        relay.refuse_one_write(part);
        let (is_done, printed) = both.eject(&[]);
        assert!(
            !is_done && printed.contains("run this again"),
            "{part}: {printed}"
        );
        assert_eq!(both.history(), history, "{part}");
    }
    for _ in 0..2 {
        let (is_done, printed) = both.eject(&[]);
        assert!(is_done, "{printed}");
        assert_eq!(both.history(), ["1 superseded", "2 deployed"]);
    }
    assert_eq!(running(&both.life.kube), before);
    both.helm.command(&["uninstall", APP]).unwrap();
    assert_eq!(super::pods(&both.life.kube), json!([]));
}

#[test]
fn an_object_that_changes_during_the_adoption_does_not_start_it_over() {
    let (mut both, app, relay) = (Both::new(Major::V3), chart(&database()), Relay::new());
    both.helm.deploy(&app, "").unwrap();
    both.life.cluster.class = both.offer("v1", &[(APP, &app)]).class_name();
    both.life.cluster.create();
    reach_through(&both, &relay);
    let (kube, home) = (both.life.kube.as_manager("busy"), both.life.site.name());
    relay.outdate("/configmaps/settings", move || {
        drop(kube.annotate("ConfigMap", "settings", "leader", "a"))
    });
    both.life.cluster.initialize();
    both.life.settled();
    let record = format!("/{home}/secrets/sh.helm.release.v1.app.v1");
    let reads = shared_workload().requests().into_iter();
    assert_eq!(
        reads
            .filter(|it| it.verb == "get" && it.uri.contains(&record))
            .count(),
        1
    );
}

#[test]
fn a_second_attempt_keeps_the_key_of_an_object_that_the_record_lacks() {
    let kept = "  annotations: {helm.sh/resource-policy: keep}\nstringData: {key: '{{ randAlphaNum 20 }}'}";
    let app = chart(&[map("settings", "1"), core("Secret", "kept", kept)]);
    let (mut both, relay) = (Both::new(Major::V3), Relay::new());
    both.helm.deploy(&app, "").unwrap();
    both.helm
        .deploy(&chart(&[map("settings", "1")]), "")
        .unwrap();
    let before = running(&both.life.kube);
    both.life.cluster.class = both.offer("v1", &[(APP, &app)]).class_name();
    both.life.cluster.create();
    reach_through(&both, &relay);
    relay.refuse_one_write("sh.helm.release.v1.app.v2");
    both.life.cluster.initialize();
    both.life.settled();
    assert!(relay.has_refused());
    assert_eq!(
        (running(&both.life.kube), both.history()),
        (before, Vec::new())
    );
}
