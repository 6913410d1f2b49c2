//! Going back: `rollout undo`, blocked and withdrawn releases, and a failed cluster that is deleted.

use serde_json::json;

use super::commands::assert_has_line;
use super::{fleet, plain, two_waves, with};
use crate::operator::life::map;
use crate::operator::overview;
use crate::support::fleet::{NAME, release, with_agent, with_objects};
use crate::support::site::{ADDON, RELEASE, ROLLOUT, STACK};
use crate::support::status::{condition, is_ready};

#[test]
fn a_release_that_has_reached_everyone_is_blocked_and_undone() {
    let (fleet, first) = fleet();
    let (site, stack) = (&fleet.site, first.series());
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &first);
    let bad = with_objects(
        release(34, "v2").replace("metadata.yaml", "v1.34.1", "v1.34.2"),
        &map("bug", "1"),
    );
    site.publish(&bad);
    site.kube.patch(
        STACK,
        &stack,
        &json!({"spec": {"versions": null, "autoSubscribe": true}}),
    );
    site.request_reconcile(STACK, &stack);
    let spec = two_waves(json!({}), json!({"requireApproval": true}));
    fleet.roll_out(&bad, spec);
    fleet.await_reason("AwaitingApproval");
    fleet.steer("approve");
    fleet.await_done(&bad);
    site.kube.wait_gone(RELEASE, &first.tag());

    let blocked = json!([{"version": "v2", "reason": "drops packets"}]);
    site.kube.patch(
        STACK,
        &stack,
        &json!({"spec": {"blockedVersions": blocked}}),
    );
    let flagged = site.wait_false(
        ADDON,
        &prod.addon(),
        "ReleaseAllowed",
        &["blocks release", "drops packets"],
    );
    assert!(is_ready(&flagged));
    site.kube.wait_until(STACK, &stack, |it| {
        it["status"]["latestRelease"] == format!("{} | v1.34.1", first.class_name())
            && it["status"]["usableVersions"] == "v1"
    });
    assert_eq!(
        fleet.await_blocker(&prod, "ReleaseBlocked")["status"]["updated"],
        0
    );
    fleet.kube(&prod).delete("ConfigMap", "bug");
    fleet.kube(&prod).wait_for("ConfigMap", "bug");
    assert_has_line(
        &fleet.command(&format!("undo {NAME} --to v2")).1,
        &["drops packets"],
    );

    assert_has_line(
        &fleet.command(&format!("undo {NAME}")).1,
        &["back to", &first.tag()],
    );
    fleet.await_reason("AwaitingApproval");
    assert_eq!(
        [&dev, &prod].map(|it| fleet.applied(it)),
        ["34-v1 v1.34.2 1500", "34-v2 v1.34.2 1500"]
    );
    fleet.steer("approve");
    fleet.await_done(&first);
    assert_eq!(fleet.class_of(&prod), first.class_name());
    assert_eq!(fleet.kube(&prod).find("ConfigMap", "bug"), None);
    assert_eq!(
        condition(&site.kube.get(ADDON, &prod.addon()), "ReleaseAllowed"),
        None
    );
    site.kube.wait_gone(RELEASE, &bad.tag());
}

#[test]
fn a_cluster_with_a_later_release_is_never_said_to_be_at_the_target() {
    let (mut fleet, first) = fleet();
    let later = fleet.offer(release(34, "v2"));
    let ([_], [prod]) = (
        fleet.bring_up(["dev"], &first),
        fleet.bring_up(["prod"], &later),
    );
    fleet.roll_out(&first, with(plain(), "version", "v1"));
    let status = fleet.await_done(&first)["status"].take();
    assert_eq!([&status["updated"], &status["ahead"]], [1, 1]);
    let shown = fleet.command(&format!("status {NAME}")).1;
    assert_has_line(&shown, &["done: 1 of 2 clusters are at the target"]);
    assert_has_line(&shown, &["prod", "0/1"]);

    fleet.site.repository.withdraw(&later.tag());
    fleet.site.request_reconcile(RELEASE, &later.tag());
    fleet
        .site
        .wait_false(ADDON, &prod.addon(), "ReleaseAllowed", &["is withdrawn"]);
    fleet.await_blocker(&prod, "ReleaseWithdrawn");
    let (_, behind) = overview::run(&fleet.site, "status --behind");
    assert_has_line(&behind, &[&prod.name, &first.tag()]);
    assert!(!behind.contains("-dev"));
}

#[test]
fn a_second_undo_takes_back_a_cluster_that_someone_has_moved_on_again() {
    let (mut fleet, first) = fleet();
    let later = fleet.offer(release(34, "v2"));
    let [dev] = fleet.bring_up(["dev"], &later);
    fleet.roll_out(&later, plain());
    fleet.await_done(&later);
    fleet.steer("undo");
    fleet.await_done(&first);
    let topology = json!({"classRef": {"name": later.class_name()}});
    (fleet.site.kube).patch(
        "Cluster",
        &dev.name,
        &json!({"spec": {"topology": topology}}),
    );
    fleet.await_blocker(&dev, "ClassSetBack");
    fleet.steer("undo");
    fleet.await_done(&first);
    assert_eq!(fleet.class_of(&dev), first.class_name());
}

#[test]
fn an_undo_to_a_release_that_has_stalled_the_rollout_warns() {
    let (mut fleet, first) = fleet();
    fleet.bring_up(["dev"], &first);
    let bad = fleet.offer(with_agent(release(34, "v2")));
    fleet.roll_out(&bad, with(plain(), "progressDeadline", "3s"));
    fleet.await_reason("RolloutFailed");
    fleet.offer(release(34, "v3"));
    (fleet.site.kube).wait_until(ROLLOUT, NAME, |it| {
        it["status"]["target"].to_string().contains("34-v3")
    });
    let printed = fleet.command(&format!("undo {NAME} --to v2")).1;
    assert_has_line(&printed, &["v2 has failed", "rollout retry"]);
}

#[test]
fn a_rollout_that_can_have_no_target_needs_attention() {
    let (fleet, first) = fleet();
    fleet.roll_out(&first, plain());
    let missing =
        json!({"name": "typo", "repository": "https://charts.example.org", "version": "1.0.0"});
    for (spec, reason) in [
        (
            json!({"addonOverrides": [{"extraCharts": [missing]}]}),
            "ReleaseNotReady",
        ),
        (
            json!({"blockedVersions": [{"version": "v1"}]}),
            "NoReleaseReady",
        ),
    ] {
        (fleet.site.kube).patch(STACK, &first.series(), &json!({"spec": spec}));
        (fleet.site.kube).wait_until(ROLLOUT, NAME, |it| {
            condition(it, "Ready")
                .is_some_and(|it| it["reason"] == reason && it["severity"] == "Warning")
        });
    }
}

#[test]
fn a_failed_cluster_that_is_deleted_is_forgotten() {
    let (mut fleet, first) = fleet();
    let [doomed, _, prod] = fleet.bring_up(["dev1", "dev2", "prod"], &first);
    let refusal = "{{ if hasSuffix \"dev1\" .Values.home }}{{ fail \"not here\" }}{{ end }}";
    let next = fleet.offer(with_objects(release(34, "v2"), refusal));
    fleet.roll_out(&next, plain());
    fleet.await_reason("RolloutFailed");
    fleet.site.kube.delete("Cluster", &doomed.name);
    fleet.await_done(&next);
    assert_eq!(fleet.class_of(&prod), next.class_name());
}
