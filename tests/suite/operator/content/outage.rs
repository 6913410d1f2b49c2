//! A new pod, with an empty cache, while the sources are down.

use serde_json::json;

use super::{
    CHARTS, INDEX, Stuck, assert_repairs, await_collection, await_stored, fleet_with,
    publish_charts, replace_pod, set_extra_chart, stop_sources, stored, stored_release, two_waves,
    unconfined_fleet,
};
use crate::support::fleet::{Fleet, NAME, release, with_agent};
use crate::support::kube::text;
use crate::support::site::{ADDON, RELEASE, STACK};
use crate::support::stack::Stack;
use crate::support::status::{is_ready, is_true};

/// Adds the dependency `dns`, which the release does not bundle.
fn with_dependency(stack: Stack) -> Stack {
    let dependency =
        format!("dependencies: [{{name: dns, version: 1.0.0, repository: '{CHARTS}'}}]\nname:");
    let values = "dns:\n  home: {{ .Cluster.metadata.name }}\nkubernetes:";
    (stack.replace("cluster-addon/cni/Chart.yaml", "name:", &dependency)).replace(
        "cluster-addon/cni/overwrite.yaml",
        "kubernetes:",
        values,
    )
}

#[test]
fn a_new_pod_repairs_reverts_installs_and_rolls_out_without_any_source() {
    let mut fleet = fleet_with(|site| publish_charts(site, &["dns", "falco"]));
    let good = fleet.offer(with_dependency(release(34, "v1")));
    let bad = fleet.offer(with_dependency(with_agent(release(34, "v2"))));
    let mended = fleet.offer(with_dependency(release(34, "v3")));
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &good);
    set_extra_chart(&fleet.site, &good, Some(("dev", &dev.name)));
    let kube = fleet.kube(&dev);
    kube.wait_for("ConfigMap", "falco");
    fleet.site.wait_ready(ADDON, &dev.addon());
    let spec = |version, deadline| {
        let mut spec = two_waves(json!({}));
        (spec["version"], spec["progressDeadline"]) = (json!(version), json!(deadline));
        spec
    };
    fleet.roll_out(&bad, spec("v2", "10m"));
    kube.wait_for("Deployment", "agent");
    let key = kube.get("Secret", "key");

    stop_sources(&fleet.site);
    replace_pod(&mut fleet.site);
    assert_repairs(&fleet.kube(&prod), "cni");
    assert_repairs(&fleet.kube(&prod), "dns");
    assert_repairs(&kube, "falco");

    fleet.roll_out(&bad, spec("v2", "3s"));
    fleet.await_reason("RolloutFailed");
    fleet.await_step(&dev, "Ended");
    fleet.await_applied(&dev, "34-v1 v1.34.1 1500");
    kube.wait_gone("Deployment", "agent");
    (fleet.site.kube).wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));
    assert_eq!(kube.get("Secret", "key")["data"], key["data"]);

    replace_pod(&mut fleet.site);
    let [new] = fleet.bring_up(["prod2"], &good);
    assert_eq!(fleet.kube(&new).names("ConfigMap"), ["cni", "dns"]);
    fleet.roll_out(&mended, spec("v3", "10m"));
    fleet.await_done(&mended);
    for cluster in [&dev, &prod, &new] {
        assert_eq!(fleet.applied(cluster), "34-v3 v1.34.1 1500");
    }
}

#[test]
fn a_further_cluster_adds_no_secret_and_no_request() {
    let mut fleet = fleet_with(|_| {});
    let stack = fleet.offer(release(34, "v1"));
    fleet.set_values(&stack, &json!({"mtu": 1400}));
    let [first] = fleet.bring_up(["dev"], &stack);
    fleet.await_applied(&first, "34-v1 v1.34.1 1400");
    fleet.site.reconcile(RELEASE, &stack.tag());
    let before = stored(&fleet.site.kube, "");
    assert_eq!(before.len(), 2);
    let requests = |fleet: &Fleet| {
        let all = fleet.site.requests();
        all.iter()
            .filter(|it| it.uri.contains("/clusterstack-content-"))
            .count()
    };
    let earlier = requests(&fleet);

    fleet.bring_up(
        ["prod1", "prod2", "prod3", "prod4", "prod5", "prod6"],
        &stack,
    );
    assert_eq!(stored(&fleet.site.kube, ""), before);
    // On a slow machine, the release is unloaded and the settings are checked again meanwhile.
    assert!(
        requests(&fleet) - earlier <= 2,
        "{earlier}, then {}",
        requests(&fleet)
    );
}

#[test]
fn a_release_that_has_gone_is_kept_for_a_cluster_of_another_namespace_until_that_is_past_it() {
    let values = json!({"spec": {"addonValues": {"cni": {"mtu": 1400}}}});
    let Stuck {
        mut fleet,
        tenant,
        mut cluster,
        earlier,
    } = Stuck::new(unconfined_fleet(), &values);
    await_collection(&fleet.site.kube);
    await_collection(&tenant);
    assert_eq!(stored_release(&tenant, &earlier).len(), 0);

    fleet.site.github.go_down();
    replace_pod(&mut fleet.site);
    assert_eq!(fleet.applied(&cluster), "34-v1 v1.34.1 1400");
    assert_repairs(&fleet.kube(&cluster), "cni");

    // After the first upgrade it can still go back, and after the second it cannot.
    fleet.site.github.come_back();
    let [third, fourth] = ["v3", "v4"].map(|it| release(34, it));
    for (stack, kept) in [(&third, 1), (&fourth, 0)] {
        let site = &fleet.site;
        site.publish(stack);
        let versions = json!({"spec": {"versions": [stack.version]}});
        site.kube.patch(STACK, &stack.series(), &versions);
        site.wait_ready(RELEASE, &stack.tag());
        cluster.class = stack.class_name();
        tenant.apply(&cluster.object());
        tenant.wait_until(ADDON, &cluster.addon(), |it| {
            is_ready(it) && it["spec"]["clusterStack"] == cluster.class
        });
        await_collection(&site.kube);
        assert_eq!(stored_release(&site.kube, &earlier).len(), kept);
    }
    await_stored(&fleet.site.kube, "release", 2);
    fleet.site.kube.wait_until(RELEASE, &fourth.tag(), |it| {
        let index = text(&it["metadata"]["annotations"][INDEX]);
        index.matches("sha256:").count() == 2
    });
}

#[test]
fn a_release_in_deletion_without_a_stack_is_stored_for_the_cluster_that_keeps_it() {
    let mut fleet = fleet_with(|site| _ = site.operator.flag("--max-stored-content", "1KiB"));
    let stack = fleet.offer(release(34, "v1"));
    let [dev] = fleet.bring_up(["dev"], &stack);
    let site = &mut fleet.site;
    site.kube.delete(STACK, &stack.series());
    site.kube.delete(RELEASE, &stack.tag());
    site.wait_not_ready(RELEASE, &stack.tag(), &[&dev.name]);
    assert_eq!(stored_release(&site.kube, &stack).len(), 0);

    site.operator.remove_flag("--max-stored-content").restart();
    (site.kube).wait_until(RELEASE, &stack.tag(), |it| {
        it["metadata"]["annotations"][INDEX].is_string()
    });
    site.github.go_down();
    replace_pod(site);
    assert_repairs(&fleet.kube(&dev), "cni");
}

#[test]
fn a_plan_uses_stored_content_that_any_release_of_the_namespace_lists() {
    let mut fleet = fleet_with(|_| {});
    let [first, second] = ["v1", "v2"].map(|it| fleet.offer(release(34, it)));
    fleet.bring_up(["prod"], &first);
    fleet.roll_out(&second, two_waves(json!({"requireApproval": true})));
    fleet.await_reason("AwaitingApproval");
    fleet.site.operator.kill();
    fleet.site.github.go_down();

    let kube = &fleet.site.kube;
    let target = kube.get(RELEASE, &second.tag());
    let index = text(&target["metadata"]["annotations"][INDEX]);
    kube.annotate(RELEASE, &first.tag(), INDEX, index);
    kube.annotate(RELEASE, &second.tag(), INDEX, "");
    let (status, printed) = fleet.command(&format!("plan {NAME}"));
    assert!(status == 0 && printed.contains("passes"), "{printed}");
}
