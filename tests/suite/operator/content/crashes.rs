//! `kill -9` at seeded writes of storing, mending and collecting. `make soak` sets `KILLS`.

use serde_json::{Value, json};

use super::{
    INDEX, assert_repairs, content_of, lose_pod, name, noise, overwrite, read_state, settings_of,
    stored, stored_release,
};
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, release};
use crate::support::kube::text;
use crate::support::management::{ClusterApi, Management, shared_workload};
use crate::support::relay::Relay;
use crate::support::site::{ADDON, RELEASE, STACK, Site, cluster_stack};
use crate::support::status::is_ready;
use crate::support::wait::eventually;

struct Killer {
    relay: Relay,
    random: fastrand::Rng,
    kills: u32,
}

impl Killer {
    fn set_trap(&mut self) {
        (self.relay).stop_after(self.random.u32(..7), self.random.bool());
    }

    /// Replaces the pod at each trap until the work is done.
    fn run(&mut self, fleet: &mut Fleet, cluster: &Cluster, is_done: impl Fn(&Fleet) -> bool) {
        let has_stopped = |relay: &Relay, fleet: &Fleet| {
            eventually("a stop or the end", || {
                let is_over = relay.has_stopped() || is_done(fleet);
                is_over.then(|| relay.has_stopped()).ok_or(String::new())
            })
        };
        while has_stopped(&self.relay, fleet) {
            lose_pod(&mut fleet.site);
            self.kills += 1;
            assert_settings_are_stored(&fleet.site, cluster);
            self.set_trap();
            fleet.site.operator.start();
        }
    }
}

#[track_caller]
fn assert_settings_are_stored(site: &Site, cluster: &Cluster) {
    let state = read_state(&site.kube, cluster);
    for revision in state["history"]["revisions"].as_object().unwrap().values() {
        let is_found = settings_of(&site.kube, revision).is_object();
        assert_eq!(is_found, revision["settings"].is_object());
    }
}

fn has(fleet: &Fleet, cluster: &Cluster, applied: &str) -> bool {
    let addon = fleet.site.kube.get(ADDON, &cluster.addon());
    let status = &addon["status"];
    fleet.applied(cluster) == applied
        && is_ready(&addon)
        && status["revision"] == status["targetRevision"]
}

fn lists_entries(release: Option<Value>, count: usize) -> bool {
    let index = |it: &Value| {
        text(&it["metadata"]["annotations"][INDEX])
            .matches("sha256:")
            .count()
    };
    release
        .filter(is_ready)
        .is_some_and(|it| index(&it) == count)
}

#[test]
fn a_kill_at_any_write_of_the_store_loses_no_content_and_no_settings() {
    let wanted: u32 = std::env::var("KILLS").map_or(8, |count| count.parse().unwrap());
    let mut killer = Killer {
        relay: Relay::new(),
        random: fastrand::Rng::with_seed(7),
        kills: 0,
    };
    while killer.kills < wanted {
        let mut site = Site::prepare(Management::shared(ClusterApi::V1beta2));
        site.route_through(&killer.relay);
        site.operator.flag("--stored-content-grace", "2s").start();
        let mut fleet = Fleet::on(site, shared_workload());
        let first = fleet.offer(release(34, "v1"));
        let [mut dev] = fleet.bring_up(["dev"], &first);
        let series = first.series();

        // A release of two Secrets is stored, and the cluster moves to it with new settings.
        killer.set_trap();
        let second = release(34, "v2").with("cluster-addon/cni/ballast.txt", noise(1_500_000, 0));
        fleet.site.publish(&second);
        let mut subscription = cluster_stack(&second);
        subscription["metadata"]["name"] = series.clone().into();
        fleet.site.kube.apply(&subscription);
        killer.run(&mut fleet, &dev, |it| {
            it.site
                .kube
                .find(RELEASE, &second.tag())
                .is_some_and(|it| is_ready(&it))
        });
        let parts = stored_release(&fleet.site.kube, &second);
        assert_eq!(parts.len(), 2);

        // It is mended.
        overwrite(&fleet.site.kube, name(&parts[1]), b"damaged");
        killer.run(&mut fleet, &dev, |it| {
            let found = it.site.kube.find("Secret", name(&parts[1]));
            found.is_some_and(|it| content_of(&it) == content_of(&parts[1]))
        });

        // From here on there is no source. The first release goes, and leaves its entry to the second.
        fleet.site.github.go_down();
        dev.class = second.class_name();
        let class = json!({"spec": {"topology": {"classRef": {"name": dev.class}}}});
        fleet.site.kube.patch("Cluster", &dev.name, &class);
        killer.run(&mut fleet, &dev, |it| {
            has(it, &dev, "34-v2 v1.34.1 1500")
                && it.site.kube.find(RELEASE, &first.tag()).is_none()
        });
        assert!(lists_entries(
            fleet.site.kube.find(RELEASE, &second.tag()),
            2
        ));

        // What the cluster can no longer go back to is collected.
        for mtu in [1400, 1300, 1200] {
            let values = json!({"spec": {"addonValues": {"cni": {"mtu": mtu}}}});
            fleet.site.kube.patch(STACK, &series, &values);
            killer.run(&mut fleet, &dev, |it| {
                has(it, &dev, &format!("34-v2 v1.34.1 {mtu}"))
            });
        }
        killer.run(&mut fleet, &dev, |it| {
            let kube = &it.site.kube;
            lists_entries(kube.find(RELEASE, &second.tag()), 1) && stored(kube, "").len() == 4
        });

        lose_pod(&mut fleet.site);
        killer.relay.go_on();
        fleet.site.operator.start();
        assert_settings_are_stored(&fleet.site, &dev);
        assert_repairs(&fleet.kube(&dev), "cni");
    }
    println!("killed at {} points", killer.kills);
}
