//! Specs that are not understood, and installations that lack something.

use serde_json::json;

use super::{fleet, plain, two_waves, with};

use crate::support::fleet::{Fleet, NAME, release, rollout, wave};
use crate::support::installation::{HOME, Installation};
use crate::support::management::shared_workload;
use crate::support::site::ROLLOUT;
use crate::support::status::is_true;

#[test]
fn a_bad_spec_is_refused_at_admission_or_stalls_with_its_field_and_no_cluster_moves() {
    let (mut fleet, first) = fleet();
    let dev = |fields| two_waves(fields, json!({}));
    let window = |start, duration, zone| json!({"window": {"start": start, "duration": duration, "timeZone": zone}});
    let metric = |query, condition| {
        let service = json!({"namespace": "a", "name": "b", "port": 9090});
        let metric =
            json!({"name": "c", "service": service, "query": query, "condition": condition});
        two_waves(json!({}), json!({"metrics": [metric]}))
    };
    let selecting = |selector| json!({"waves": [{"name": "dev", "selector": selector}]});
    for (spec, words) in [
        (json!({"waves": []}), "spec.waves"),
        (
            json!({"waves": [wave("a", json!({})), wave("a", json!({}))]}),
            "two waves have one name",
        ),
        (json!({"waves": [{"name": "a"}]}), "spec.waves[0].selector"),
        (
            selecting(json!({"matchExpressions": [{"key": "a", "operator": "In"}]})),
            "need values",
        ),
        (
            selecting(json!({"matchExpressions": [{"key": "a", "operator": "Is"}]})),
            "operator",
        ),
        (dev(json!({"maxConcurrent": 0})), "maxConcurrent"),
        (dev(json!({"maxConcurrent": "150%"})), "maxConcurrent"),
        (dev(json!({"maxConcurrent": 1_i64 << 31})), "maxConcurrent"),
        (dev(json!({"soak": "2d"})), "soak"),
        (dev(window("25:00", "1h", "UTC")), "window.start"),
        (dev(window("22:00", "0s", "UTC")), "window.duration"),
        (
            with(plain(), "progressDeadline", "500ms"),
            "progressDeadline",
        ),
        (with(plain(), "stableFor", "2d"), "stableFor"),
        (with(plain(), "gracePeriod", "-1m"), "gracePeriod"),
        (with(plain(), "maxFailures", -1), "maxFailures"),
        (with(plain(), "onFailure", "Ignore"), "onFailure"),
    ] {
        let refusal = fleet
            .site
            .kube
            .try_apply(&rollout(NAME, &first, spec))
            .unwrap_err();
        assert!(refusal.message.contains(words), "{}", refusal.message);
    }

    let [cluster] = fleet.bring_up(["dev"], &first);
    fleet.roll_out(&first, selecting(json!({"matchLabels": {"env=dev": ""}})));
    fleet
        .site
        .wait_not_ready(ROLLOUT, NAME, &["spec.waves[0].selector"]);
    fleet.set_values(&first, &json!({"mtu": 1400}));
    let second = fleet.offer(release(34, "v2"));
    for (spec, field) in [
        (
            dev(window("22:00", "1h", "Europe/Bonn")),
            "spec.waves[0].window.timeZone",
        ),
        (
            dev(json!({"checks": [{"conditions": "1 +"}]})),
            "spec.waves[0].checks[0].conditions",
        ),
        (
            metric("rate(up[1m]", "value < 1"),
            "spec.waves[1].metrics[0].query",
        ),
        (metric("up", "< 1"), "spec.waves[1].metrics[0].condition"),
    ] {
        fleet.roll_out(&first, spec);
        assert!(is_true(
            &fleet.site.wait_not_ready(ROLLOUT, NAME, &[field]),
            "Stalled"
        ));
    }
    fleet.set(&cluster, &window("22:00", "1h", "CEST"));
    fleet.roll_out(&first, plain());
    fleet.await_blocker(&cluster, "InvalidSpec");
    assert_eq!(fleet.applied(&cluster), "34-v1 v1.34.1 1500");
    fleet.set(&cluster, &json!({"window": null}));
    fleet.await_done(&second);

    let newer = r#"{"version": 3}"#;
    fleet
        .site
        .kube
        .annotate(ROLLOUT, NAME, "clusterstack.x-k8s.io/progress", newer);
    fleet.await_reason("NewerFormat");
}

#[test]
fn a_rollout_says_that_it_lacks_the_right_until_the_chart_grants_it() {
    let installation = Installation::empty();
    installation.shell(&format!(
        "helm install clusterstack deploy/chart --namespace {HOME} --create-namespace"
    ));
    installation.start_controllers();
    let mut site = installation.site();
    site.operator.start();
    let mut fleet = Fleet::on(site, shared_workload());
    let [first, second] = ["v1", "v2"].map(|it| fleet.offer(release(34, it)));
    let [dev] = fleet.bring_up(["dev"], &first);
    fleet.roll_out(&second, plain());
    let stalled = fleet
        .site
        .wait_not_ready(ROLLOUT, NAME, &["rollouts.enabled"]);
    assert!(is_true(&stalled, "Stalled") && fleet.update(&dev).is_null());

    installation.shell(&format!(
        "helm upgrade clusterstack deploy/chart --namespace {HOME} --set rollouts.enabled=true"
    ));
    fleet.await_done(&second);
}
