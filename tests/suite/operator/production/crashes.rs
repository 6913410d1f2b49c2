//! `kill -9` at seeded points. `make soak` sets `KILLS`.

use std::collections::BTreeMap;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::{assert_second_release, begin_relayed, relayed, two_releases};
use crate::operator::life::Life;
use crate::support::installation::HOME;
use crate::support::installation::Installation;
use crate::support::operator::Operator;
use crate::support::relay::Relay;
use crate::support::site::ADDON;
use crate::support::status::is_ready;
use crate::support::wait::eventually;

/// The objects that both releases have, as they were first seen.
#[derive(Default)]
struct Survivors(BTreeMap<&'static str, Value>);

impl Survivors {
    fn check(&mut self, life: &Life) {
        for (kind, name) in [
            ("Secret", "key"),
            ("DaemonSet", "agent"),
            ("ConfigMap", "moves"),
            ("ConfigMap", "stays"),
        ] {
            let found = life.kube.find(kind, name);
            let found = found.map(|it| {
                json!([
                    it["metadata"]["uid"],
                    (kind == "Secret").then_some(&it["data"])
                ])
            });
            match self.0.get(name) {
                Some(first) => {
                    assert_eq!(found.as_ref(), Some(first), "{name} was lost or replaced")
                }
                None => self.0.extend(found.map(|found| (name, found))),
            }
        }
    }
}

#[test]
fn a_kill_at_any_write_loses_no_object_and_replaces_no_key() {
    let wanted: u32 = std::env::var("KILLS").map_or(8, |count| count.parse().unwrap());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut kills = 0;
    while kills < wanted {
        let relay = Relay::new();
        let mut life = relayed(&relay);
        let [first, second] = two_releases(&mut life);
        let mut survivors = Survivors::default();
        let mut set_trap =
            || relay.stop_after(random.next_u32() % 9, random.next_u32().is_multiple_of(2));
        for stack in [&first, &second] {
            set_trap();
            if stack.version == first.version {
                begin_relayed(&mut life, &relay, stack);
            } else {
                life.move_to(stack);
            }
            while is_cut_short(&life, &relay) {
                life.site.operator.kill();
                kills += 1;
                survivors.check(&life);
                set_trap();
                life.site.operator.start();
            }
            survivors.check(&life);
        }
        assert_second_release(&life);
    }
    println!("killed at {kills} points");
}

/// Waits for the relay to stop the operator, or for the addons to be ready.
fn is_cut_short(life: &Life, relay: &Relay) -> bool {
    eventually("a stop or the end", || {
        let addon = life
            .site
            .kube
            .find(ADDON, &life.cluster.addon())
            .unwrap_or_default();
        let is_done = addon["spec"]["clusterStack"] == life.cluster.class && is_ready(&addon);
        (relay.has_stopped() || is_done)
            .then(|| relay.has_stopped())
            .ok_or(addon.to_string())
    })
}

#[test]
fn a_new_leader_finishes_the_upgrade_that_the_old_one_began() {
    let relay = Relay::new();
    let mut life = relayed(&relay);
    life.site.operator.flag("--leader-elect", "true").restart();
    let [first, second] = two_releases(&mut life);
    begin_relayed(&mut life, &relay, &first);
    life.settled();
    let mut survivors = Survivors::default();
    survivors.check(&life);

    let site = &life.site;
    let mut heir = Operator::new(
        &site.management.server,
        &site.github.api_url(),
        site.charts.url(),
    );
    heir.use_kubeconfig(&Installation::shared().kubeconfig());
    heir.flag("--namespace", site.name())
        .flag("--leader-elect", "true")
        .start();
    relay.stop_after(2, true);
    life.move_to(&second);
    assert!(is_cut_short(&life, &relay));
    assert_eq!(heir.reconciles(ADDON), 0);
    life.site.operator.kill();
    relay.go_on();

    life.settled();
    assert_second_release(&life);
    survivors.check(&life);
    let lease = life
        .site
        .kube
        .in_namespace(HOME)
        .get("Lease", "clusterstack.x-k8s.io");
    assert_eq!(lease["spec"]["leaseTransitions"], 1);
}
