//! What is removed, and what stays.

use serde_json::json;

use super::{
    SETTINGS, UNUSED_SINCE, await_collection, await_stored, collect_quickly, content_of,
    create_stray, entries_of, fleet_with, name, pack_state, publish_charts, replace_pod,
    set_extra_chart, stop_sources, stored, two_waves,
};
use crate::support::fleet::{Fleet, release};
use crate::support::installation::Installation;
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::site::{ADDON, RELEASE, STACK};
use crate::support::wait::eventually;

#[test]
fn under_the_charts_rights_all_goes_with_the_last_cluster_and_the_stack() {
    let mut site = Installation::shared().site();
    collect_quickly(&mut site);
    publish_charts(&site, &["falco"]);
    site.operator.start();
    let mut fleet = Fleet::on(site, shared_workload());
    let stack = fleet.offer(release(34, "v1"));
    let [dev] = fleet.bring_up(["dev"], &stack);
    set_extra_chart(&fleet.site, &stack, Some(("dev", &dev.name)));
    fleet.kube(&dev).wait_for("ConfigMap", "falco");
    fleet.site.wait_ready(ADDON, &dev.addon());
    let kube = &fleet.site.kube;

    // The cluster can go back to the revision with the chart, until it has had another.
    set_extra_chart(&fleet.site, &stack, None);
    fleet.kube(&dev).wait_gone("ConfigMap", "falco");
    await_collection(kube);
    assert_eq!(stored(kube, "chart").len(), 1);
    fleet.set_values(&stack, &json!({"mtu": 1400}));
    await_stored(kube, "chart", 0);
    await_stored(kube, SETTINGS, 1);

    kube.delete("Cluster", &dev.name);
    await_stored(kube, SETTINGS, 0);
    assert_eq!(stored(kube, "release").len(), 1);
    kube.delete(STACK, &stack.series());
    await_stored(kube, "", 0);
    assert!(!fleet.site.operator.log().contains("forbidden"));
}

#[test]
fn the_settings_and_charts_of_a_waiting_wave_stay_although_no_cluster_has_them() {
    let mut fleet = fleet_with(|site| {
        collect_quickly(site);
        publish_charts(site, &["falco"]);
    });
    let stack = fleet.offer(release(34, "v1"));
    let home = format!("{}-prod", fleet.site.name());
    set_extra_chart(&fleet.site, &stack, Some(("prod", &home)));
    await_stored(&fleet.site.kube, "chart", 1);
    fleet.site.reconcile(RELEASE, &stack.tag());
    fleet.roll_out(&stack, two_waves(json!({"requireApproval": true})));
    await_stored(&fleet.site.kube, SETTINGS, 1);
    set_extra_chart(&fleet.site, &stack, None);
    await_collection(&fleet.site.kube);

    stop_sources(&fleet.site);
    replace_pod(&mut fleet.site);
    let [prod] = fleet.bring_up(["prod"], &stack);
    assert_eq!(fleet.kube(&prod).names("ConfigMap"), ["cni", "falco"]);
}

#[test]
fn nothing_goes_while_a_move_may_be_under_way_or_a_state_cannot_be_read() {
    let mut fleet = fleet_with(collect_quickly);
    let stack = fleet.offer(release(34, "v1"));
    let (site, kube) = (&fleet.site, &fleet.site.kube);
    let assert_kept_until = |why: &str, end: &dyn Fn()| {
        let await_passes = |count| {
            let passes = || {
                site.operator
                    .log()
                    .lines()
                    .filter(|it| it.contains("keeping all") && it.contains(why))
                    .count()
            };
            let before = passes();
            eventually(why, || {
                (passes() >= before + count)
                    .then_some(())
                    .ok_or(String::new())
            });
        };
        await_passes(1);
        let stray = create_stray(kube, 1, b"stray");
        await_passes(2);
        assert!(kube.get("Secret", &stray)["metadata"]["annotations"][UNUSED_SINCE].is_null());
        end();
        kube.wait_gone("Secret", &stray);
    };

    let pause = |value: Option<&str>| {
        let annotations = json!({"cluster.x-k8s.io/paused": value});
        kube.patch(
            "ClusterClass",
            &stack.class_name(),
            &json!({"metadata": {"annotations": annotations}}),
        );
    };
    pause(Some(""));
    assert_kept_until("ClusterStack demo", &|| pause(None));

    let cluster = site.cluster(&stack);
    let mut paused = cluster.object();
    paused["spec"]["paused"] = true.into();
    kube.apply(&paused);
    assert_kept_until("its Cluster is paused", &|| {
        kube.delete("Cluster", &cluster.name)
    });

    let state = "cluster-addon-other-state";
    kube.create(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "clusterstack.x-k8s.io/addon-state",
        "metadata": {"name": state},
        "data": {"state.json.gz": pack_state(&json!({"version": 99}))},
    }));
    assert_kept_until("format 99", &|| kube.delete("Secret", state));
}

#[test]
fn a_shard_keeps_what_only_the_cluster_of_another_shard_needs() {
    let mut fleet = fleet_with(collect_quickly);
    let stack = fleet.offer(release(34, "v1"));
    let [dev] = fleet.bring_up(["dev"], &stack);
    fleet.set_values(&stack, &json!({"mtu": 1400}));
    fleet.await_applied(&dev, "34-v1 v1.34.1 1400");
    fleet
        .site
        .operator
        .flag("--shard-selector", "env!=dev")
        .restart();
    fleet.set_values(&stack, &json!({"mtu": 1300}));
    await_collection(&fleet.site.kube);
    let settings = stored(&fleet.site.kube, SETTINGS);
    assert_eq!(
        settings.iter().map(content_of).collect::<Vec<_>>(),
        [br#"{"addonValues":{"cni":{"mtu":1400}}}"#]
    );
}

#[test]
fn a_new_use_just_before_the_deletion_keeps_the_secret() {
    let relay = Relay::new();
    let mut fleet = fleet_with(|site| {
        site.operator.flag("--stored-content-grace", "6s");
        site.route_through(&relay);
    });
    let stack = fleet.offer(release(34, "v1"));
    let [dev] = fleet.bring_up(["dev"], &stack);
    let (kube, workload) = (fleet.site.kube.clone(), fleet.kube(&dev));
    let mut first = None;
    for mtu in [1400, 1300, 1200] {
        fleet.set_values(&stack, &json!({"mtu": mtu}));
        fleet.await_applied(&dev, &format!("34-v1 v1.34.1 {mtu}"));
        fleet.site.wait_ready(ADDON, &dev.addon());
        first.get_or_insert_with(|| stored(&kube, SETTINGS).remove(0));
    }
    let first = first.unwrap();
    kube.wait_until("Secret", name(&first), |it| {
        it["metadata"]["annotations"][UNUSED_SINCE].is_string()
    });

    let series = stack.series();
    relay.overtake(name(&first), move || {
        kube.patch(
            STACK,
            &series,
            &json!({"spec": {"addonValues": {"cni": {"mtu": 1400}}}}),
        );
        workload.wait_until("ConfigMap", "cni", |it| {
            it["data"]["value"] == "34-v1 v1.34.1 1400"
        });
    });
    eventually("the deletion to be sent", || {
        let mut requests = fleet.site.requests().into_iter();
        let is_sent = requests.any(|it| it.verb == "delete" && it.uri.contains(name(&first)));
        is_sent.then_some(()).ok_or(String::new())
    });
    fleet.site.reconcile(RELEASE, &stack.tag());
    let kept = fleet.site.kube.get("Secret", name(&first));
    assert_eq!(kept["metadata"]["uid"], first["metadata"]["uid"]);
    assert!(kept["metadata"]["annotations"][UNUSED_SINCE].is_null());
}

#[test]
fn watching_and_collecting_load_no_content() {
    let mut fleet = fleet_with(collect_quickly);
    fleet.offer(release(34, "v1"));
    let site = &mut fleet.site;
    site.operator.restart();
    await_collection(&site.kube);
    let usual = site.operator.memory("VmHWM");
    site.operator.kill();
    for number in 0..40 {
        create_stray(&site.kube, number, &vec![7; 960 << 10]);
    }
    site.operator.start();
    for number in 0..40 {
        site.kube
            .wait_gone("Secret", &format!("clusterstack-content-{number:032x}-0"));
    }
    let peak = site.operator.memory("VmHWM");
    assert!(
        peak < usual + 20.0,
        "{usual} MiB, and {peak} MiB beside 37 MiB of content"
    );
}

#[test]
fn the_entry_for_an_earlier_source_goes_although_its_bytes_stay() {
    let mut fleet = fleet_with(collect_quickly);
    let stack = fleet.offer(release(34, "v1"));
    let (site, kube) = (&fleet.site, &fleet.site.kube);
    let earlier = entries_of(&kube.get(RELEASE, &stack.tag()));
    let secret = stored(kube, "release").remove(0);
    (site.github.public("other/stacks")).publish(&stack.tag(), stack.pack());
    let github = json!({"owner": "other", "repository": "stacks"});
    let source = json!({"spec": {"source": {"github": github}}});
    kube.patch(STACK, &stack.series(), &source);
    kube.wait_until(RELEASE, &stack.tag(), |it| {
        entries_of(it).len() == 1 && entries_of(it) != earlier
    });
    await_collection(kube);
    assert_eq!(name(&await_stored(kube, "release", 1)[0]), name(&secret));
}
