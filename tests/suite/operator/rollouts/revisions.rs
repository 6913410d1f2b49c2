//! Which revision a cluster gets, where that depends on more than the decision: on status, charts or annotations.

use std::time::Duration;

use serde_json::{Value, json};

use super::{cluster_writes, fleet, plain, services_on_one_port, two_waves, with};
use crate::operator::life::map;
use crate::support::crowd::run_pods;
use crate::support::fleet::{Fleet, NAME, release, update_of, wave, with_agent, with_objects};
use crate::support::site::{ADDON, RELEASE, ROLLOUT, STACK, cluster_stack};
use crate::support::stack::Stack;
use crate::support::status::is_true;

/// Gives the stack's Clusters with the label `db: "on"` an extra chart with the ConfigMap `db`.
fn add_database(fleet: &Fleet, stack: &Stack, namespace: &str) {
    add_database_with(fleet, stack, &map("db", "1").replace("HOME", namespace));
}

fn add_database_with(fleet: &Fleet, stack: &Stack, objects: &str) {
    let extra = fleet.site.offer_extra_chart("db", objects);
    let overrides = json!([
        {"clusterSelector": {"matchLabels": {"db": "on"}}, "extraCharts": [extra]},
        {"clusterSelector": {"matchLabels": {"size": "big"}}, "values": {"db": {"size": "big"}}},
    ]);
    fleet.site.kube.patch(
        STACK,
        &stack.series(),
        &json!({"spec": {"addonOverrides": overrides}}),
    );
    // Until the chart has reached the release and is pinned, a rollout has another target, or none.
    fleet.site.kube.wait_until(RELEASE, &stack.tag(), |it| {
        it["metadata"]["annotations"]["clusterstack.x-k8s.io/chart-pins"].is_string()
    });
}

#[test]
fn the_minor_between_is_a_stable_release_and_removes_no_chart_that_both_ends_have() {
    let (mut fleet, last) = fleet();
    let first = fleet.offer(release(32, "v1"));
    let [between, build] = ["v1", "v0-sha.abc1234"].map(|it| release(33, it));
    let mut stack = cluster_stack(&build);
    (stack["metadata"]["name"], stack["spec"]["versions"]) = (build.series().into(), json!([]));
    for release in [&between, &build] {
        // Among hashes the one created last is the newest, and the server tells its times in seconds.
        std::thread::sleep(Duration::from_secs(1));
        fleet.site.publish(release);
        stack["spec"]["versions"]
            .as_array_mut()
            .unwrap()
            .push(json!(release.version));
        fleet.site.kube.apply(&stack);
        fleet.site.wait_ready(RELEASE, &release.tag());
    }
    let [dev] = fleet.bring_up(["dev"], &first);
    add_database(&fleet, &first, &dev.name);
    add_database(&fleet, &last, &dev.name);
    fleet.label(&dev, "db", "on");
    let database = fleet.kube(&dev).wait_for("ConfigMap", "db")["metadata"]["uid"].take();

    fleet.roll_out(&last, plain());
    fleet.await_done(&last);
    assert_eq!(fleet.update(&dev)["from"]["release"], between.tag());
    assert_eq!(
        fleet.kube(&dev).get("ConfigMap", "db")["metadata"]["uid"],
        database
    );
    assert_eq!(cluster_writes(&fleet), 2);
}

#[test]
fn a_target_needs_a_patch_version_and_its_build_suffix_counts() {
    let (mut fleet, first) = fleet();
    let [dev] = fleet.bring_up(["dev"], &first);
    let version = |fleet: &Fleet| {
        fleet.site.kube.get("Cluster", &dev.name)["spec"]["topology"]["version"].take()
    };
    for (release_version, kubernetes) in [("v2", "v1.34.1+rke2r1"), ("v3", "v1.34.1+rke2r2")] {
        let next = fleet.offer(release(34, release_version).replace(
            "metadata.yaml",
            "v1.34.1",
            kubernetes,
        ));
        fleet.roll_out(&next, plain());
        fleet.await_done(&next);
        assert_eq!(version(&fleet), kubernetes);
    }

    let vague = fleet.offer(release(35, "v1").replace("metadata.yaml", "v1.35.1", "v1.35"));
    fleet.roll_out(&vague, plain());
    let rollout = fleet.await_blocker(&dev, "NoRoute");
    assert!(!is_true(&rollout, "Ready") && rollout.to_string().contains("without a patch version"));
    assert_eq!(cluster_writes(&fleet), 2);
}

#[test]
fn clusters_that_a_commit_has_moved_get_the_values_that_their_release_needs() {
    let (mut fleet, first) = fleet();
    let clusters = fleet.bring_up(["dev", "prod"], &first);
    fleet.roll_out(&first, with(plain(), "version", "v1"));
    fleet.await_done(&first);
    let needy = map("needy", r#"{{ required "set mode" .Values.mode }}"#);
    let second = fleet.offer(with_objects(release(34, "v2"), &needy));

    for cluster in &clusters {
        let class = json!({"spec": {"topology": {"classRef": {"name": second.class_name()}}}});
        fleet.site.kube.patch("Cluster", &cluster.name, &class);
        fleet
            .site
            .wait_not_ready(ADDON, &cluster.addon(), &["set mode"]);
    }
    fleet.set_values(&second, &json!({"mode": "on"}));
    fleet.roll_out(&second, with(plain(), "version", "v2"));
    fleet.await_done(&second);
    assert_eq!(
        fleet.kube(&clusters[1]).get("ConfigMap", "needy")["data"]["value"],
        "on"
    );
}

#[test]
fn a_mistyped_label_removes_a_chart_only_after_a_new_approval() {
    let (fleet, stack) = fleet();
    let [prod] = fleet.bring_up(["prod"], &stack);
    fleet.label(&prod, "db", "on");
    fleet.roll_out(
        &stack,
        json!({"waves": [wave("prod", json!({"requireApproval": true}))]}),
    );
    fleet.await_done(&stack);
    add_database(&fleet, &stack, &prod.name);
    fleet.await_reason("AwaitingApproval");
    fleet.steer("approve");
    fleet.await_step(&prod, "Done");
    fleet.await_done(&stack);
    let database = fleet.kube(&prod).get("ConfigMap", "db");

    fleet.label(&prod, "db", "no");
    fleet.await_blocker(&prod, "AwaitingApproval");
    assert!(is_true(
        &fleet.site.reconcile(ADDON, &prod.addon()),
        "SettingsHeld"
    ));
    fleet.label(&prod, "db", "on");
    fleet.await_done(&stack);
    assert_eq!(fleet.kube(&prod).get("ConfigMap", "db"), database);

    fleet.label(&prod, "db", "off");
    fleet.await_reason("AwaitingApproval");
    fleet.steer("approve");
    fleet.kube(&prod).wait_gone("ConfigMap", "db");
    fleet.await_done(&stack);
}

#[test]
fn a_chart_whose_label_is_mistyped_on_the_way_stays_whole_until_its_removal_is_approved() {
    let (mut fleet, _) = fleet();
    let first = fleet.offer(release(32, "v1"));
    let [prod] = fleet.bring_up(["prod"], &first);
    let kube = fleet.kube(&prod);
    let service = services_on_one_port(&kube);
    let rival = format!(
        "{{{{ if .Values.rival }}}}\n{}\n{{{{ end }}}}",
        service("rival")
    );
    let between = fleet.offer(with_objects(release(33, "v1"), &rival));
    let last = fleet.offer(with_objects(release(34, "v2"), &service("rival")));
    let objects = [service("db"), map("db", "{{ .Values.size }}")].join("\n---\n");
    for stack in [&first, &last] {
        add_database_with(&fleet, stack, &objects.replace("HOME", &prod.name));
    }
    fleet.label(&prod, "size", "big");
    fleet.label(&prod, "db", "on");
    let database = kube.wait_for("Service", "db");
    fleet.site.wait_ready(ADDON, &prod.addon());
    let assert_whole = || {
        kube.delete("ConfigMap", "db");
        assert_eq!(kube.wait_for("ConfigMap", "db")["data"]["value"], "big");
        assert_eq!(kube.get("Service", "db"), database);
    };
    let approve = |fleet: &Fleet| {
        fleet.await_reason("AwaitingApproval");
        fleet.steer("approve");
    };

    // The target wants the chart's port, so the cluster stays at the release between.
    let waves = [wave("prod", json!({"requireApproval": true}))];
    fleet.roll_out(&last, json!({"waves": waves}));
    approve(&fleet);
    fleet.await_reason("RolloutFailed");
    assert_eq!(fleet.class_of(&prod), between.class_name());
    for (key, value) in [("size", "small"), ("db", "no")] {
        fleet.label(&prod, key, value);
        fleet.site.reconcile(ADDON, &prod.addon());
        assert_whole();
    }

    fleet.set(&prod, &json!({"values": {"cni": {"rival": true}}}));
    fleet.site.wait_not_ready(ADDON, &prod.addon(), &["rival"]);
    fleet.set(&prod, &json!({"values": null}));
    fleet.site.wait_ready(ADDON, &prod.addon());
    let failed = fleet.update(&prod)["issued"].take();
    fleet.steer("retry");
    fleet.site.kube.wait_until(ADDON, &prod.addon(), |it| {
        update_of(it)["issued"] != failed && update_of(it).to_string().contains("rival")
    });
    let update = fleet.update(&prod).to_string();
    assert!(
        update.contains("Preflight") && update.contains("spec.disabledCharts"),
        "{update}"
    );

    let fixed = fleet.offer(release(34, "v3"));
    approve(&fleet);
    (fleet.site.kube).wait_until(ADDON, &prod.addon(), |it| {
        is_true(it, "SettingsHeld") && it["spec"]["clusterStack"] == fixed.class_name()
    });
    fleet.await_blocker(&prod, "AwaitingApproval");
    assert_whole();
    approve(&fleet);
    kube.wait_gone("Service", "db");
    fleet.await_done(&fixed);
}

#[test]
fn with_an_empty_canary_wave_a_bad_release_reaches_one_cluster() {
    let (mut fleet, first) = fleet();
    let clusters = fleet.bring_up(["prod1", "prod2", "prod3"], &first);
    let bad = fleet.offer(with_agent(release(34, "v2")));
    fleet.roll_out(
        &bad,
        with(
            two_waves(json!({}), json!({"maxConcurrent": "100%"})),
            "progressDeadline",
            "3s",
        ),
    );
    fleet.await_reason("RolloutFailed");
    assert_eq!(
        clusters
            .iter()
            .filter(|it| !fleet.update(it).is_null())
            .count(),
        1
    );
}

#[test]
fn a_soak_does_not_run_while_the_spec_is_invalid() {
    let (mut fleet, first) = fleet();
    let [dev, _] = fleet.bring_up(["dev", "prod"], &first);
    let second = fleet.offer(with_agent(release(34, "v2")));
    let spec = |soak: &str, check: &str| {
        two_waves(
            json!({"soak": soak, "checks": [{"conditions": check}]}),
            json!({}),
        )
    };
    fleet.roll_out(&second, spec("1h", "true"));
    fleet.kube(&dev).wait_for("Deployment", "agent");
    run_pods(&fleet.kube(&dev), "agent", 1);
    fleet.await_step(&dev, "Soak");

    fleet.roll_out(&second, spec("1h", "1 +"));
    fleet.await_reason("InvalidSpec");
    let invalid_since = jiff::Timestamp::now();
    let before_the_break = super::time(&fleet.update(&dev)["since"])
        .duration_until(invalid_since)
        .as_secs()
        + 1;
    run_pods(&fleet.kube(&dev), "agent", 0);
    std::thread::sleep(Duration::from_secs(6));
    run_pods(&fleet.kube(&dev), "agent", 1);
    fleet
        .site
        .kube
        .wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));

    let valid_since = jiff::Timestamp::now();
    fleet.roll_out(&second, spec(&format!("{}s", before_the_break + 5), "true"));
    let done = super::time(&fleet.await_step(&dev, "Done")["since"]);
    assert!(valid_since.duration_until(done).as_secs() >= 4);
}

#[test]
fn a_failure_that_a_tenant_writes_into_their_update_stalls_nothing() {
    let (mut fleet, first) = fleet();
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &first);
    let second = fleet.offer(release(34, "v2"));
    fleet.roll_out(
        &second,
        two_waves(json!({}), json!({"requireApproval": true})),
    );
    fleet.await_reason("AwaitingApproval");

    let mut forged: Value = fleet.update(&dev);
    (forged["step"], forged["attempt"]) = ("Ended".into(), 999.into());
    forged["failure"] = json!({"step": "Finish", "message": "forged"});
    fleet.site.kube.annotate(
        ADDON,
        &dev.addon(),
        "clusterstack.x-k8s.io/turn",
        &forged.to_string(),
    );
    fleet.steer("approve");
    fleet.await_done(&second);
    assert_eq!(fleet.class_of(&prod), second.class_name());
    assert!(
        !fleet
            .site
            .kube
            .get(ROLLOUT, NAME)
            .to_string()
            .contains("forged")
    );
}
