//! Objects that the classes of several releases have.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::{CLASS, assert_no_class, reason};
use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::management::{ClusterApi, Management};
use crate::support::relay::Relay;
use crate::support::site::{RELEASE, STACK, Site, cluster_stack};
use crate::support::stack::Stack;
use crate::support::status::is_ready;

const KIND: &str = "DemoClusterTemplate";
const NAME: &str = "workers";
const INVENTORY: &str = "clusterstack.x-k8s.io/inventory";

/// Adds a template whose name lacks the version.
fn with_template(stack: Stack, metadata: &str, spec: &str) -> Stack {
    let template = format!(
        "apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1\nkind: {KIND}\nmetadata:\n  name: {NAME}\n  {metadata}\nspec:\n  template:\n    spec:\n      {spec}\n"
    );
    stack.with("cluster-class/templates/shared.yaml", template)
}

fn release(version: &str, spec: &str) -> Stack {
    with_template(Stack::multi_stage().version(version), "", spec)
}

/// `v1` and `v2`, each of which has its version as the template's region.
fn rivals() -> [Stack; 2] {
    ["v1", "v2"].map(|it| release(it, &format!("region: {it}")))
}

/// Publishes the last of these releases, and asks for all.
fn offer(site: &Site, stacks: &[&Stack]) {
    site.publish(stacks[stacks.len() - 1]);
    ask_for(site, stacks);
}

fn ask_for(site: &Site, stacks: &[&Stack]) {
    let mut subscription = cluster_stack(stacks[0]);
    subscription["spec"]["versions"] = stacks.iter().map(|it| it.version.as_str()).collect();
    site.kube.apply(&subscription);
}

fn use_class(site: &Site, stack: &Stack) -> Cluster {
    let mut cluster = site.cluster(stack);
    cluster.name = format!("{}-{}", site.name(), stack.version);
    cluster.create();
    cluster
}

/// A site whose operator works in all namespaces of an audited management cluster of its own.
fn unconfined_site() -> Site {
    let api = ClusterApi::V1beta2;
    let mut site = Site::prepare(Management::on(
        ApiServer::audited(),
        api,
        api.stand_in_crds(),
    ));
    site.operator.remove_flag("--namespace");
    site
}

fn region(template: &Value) -> &Value {
    &template["spec"]["template"]["spec"]["region"]
}

#[track_caller]
fn wait_region(site: &Site, wanted: &str) -> Value {
    site.kube.wait_until(KIND, NAME, |it| region(it) == wanted)
}

#[track_caller]
fn wait_conflict(site: &Site, stack: &Stack, other: &Stack) {
    let words = [NAME, &other.tag(), "put the version into"];
    let release = site.wait_not_ready(RELEASE, &stack.tag(), &words);
    assert_eq!(reason(&release, "Ready"), "SharedObjectDiffers");
}

/// Reconciles each release, and fails if the template is written.
#[track_caller]
fn assert_left_alone(site: &Site, template: &Value, stacks: &[&Stack]) {
    for stack in stacks {
        site.reconcile(RELEASE, &stack.tag());
    }
    assert_eq!(site.kube.get(KIND, NAME), *template);
}

#[test]
fn a_class_in_use_keeps_its_template_and_the_other_release_waits_for_it() {
    for (first, second) in [(0, 1), (1, 0)] {
        let (site, stacks) = (Site::start(), rivals());
        let (used, added) = (&stacks[first], &stacks[second]);
        site.install(used);
        let cluster = use_class(&site, used);
        let template = site.kube.get(KIND, NAME);

        offer(&site, &[used, added]);
        wait_conflict(&site, added, used);
        site.wait_not_ready(STACK, &used.name, &[NAME]);
        assert_no_class(&site, added);
        assert_left_alone(&site, &template, &[added, used]);
        site.wait_ready(RELEASE, &used.tag());

        site.kube.delete("Cluster", &cluster.name);
        site.wait_ready(RELEASE, &added.tag());
        let template = wait_region(&site, &added.version);
        wait_conflict(&site, used, added);
        assert_left_alone(&site, &template, &[used, added, used]);
    }
}

#[test]
fn a_conflict_that_ends_before_it_is_reported_is_not_waited_for() {
    let relay = Relay::new();
    let [v1, v2] = ["v1", "v2"].map(|it| release(it, "region: '{{ .Values.region }}'"));
    let site = Site::start_with(|site| site.route_through(&relay));
    site.install(&v1);
    let (cluster, kube) = (use_class(&site, &v1), site.kube.clone());
    offer(&site, &[&v1, &v2]);
    site.wait_ready(RELEASE, &v2.tag());
    site.await_rest(RELEASE, &v2.tag());

    relay.overtake(&format!("/{}/status", v2.tag()), move || {
        kube.delete("Cluster", &cluster.name);
        // The operator's watch has to tell of that first.
        thread::sleep(Duration::from_secs(1));
    });
    let values = json!({"spec": {"classValues": {"region": "west"}}});
    site.kube.patch(STACK, &v1.name, &values);
    wait_region(&site, "west");
    site.wait_ready(RELEASE, &v2.tag());
    assert!(relay.has_overtaken());
}

#[test]
fn a_field_that_is_added_or_left_out_is_a_difference_for_any_stack() {
    let site = Site::start();
    let used = release("v1", "{region: north, zone: a}");
    site.install(&used);
    use_class(&site, &used);
    let template = site.kube.get(KIND, NAME);
    for (name, spec) in [
        ("less", "{region: north}"),
        ("more", "{region: north, zone: a, rack: b}"),
        ("empty", "{region: north, zone: ''}"),
    ] {
        let other = with_template(Stack::multi_stage().named(name), "", spec);
        offer(&site, &[&other]);
        wait_conflict(&site, &other, &used);
        // It takes nothing along that it never had.
        site.kube.delete(STACK, name);
        site.kube.delete(RELEASE, &other.tag());
        site.kube.wait_gone(RELEASE, &other.tag());
    }
    assert_left_alone(&site, &template, &[&used]);
}

#[test]
fn a_release_in_use_wins_when_both_arrive_together() {
    let (site, [v1, v2]) = (Site::start(), rivals());
    use_class(&site, &v1);
    site.publish(&v1);
    offer(&site, &[&v1, &v2]);
    site.wait_ready(RELEASE, &v1.tag());
    wait_conflict(&site, &v2, &v1);
    assert_left_alone(&site, &wait_region(&site, "v1"), &[&v2, &v1]);
}

#[test]
fn labels_annotations_and_generated_values_may_differ_and_are_not_written() {
    let site = Site::start();
    let [v1, v2, v3] = ["v1", "v2", "v3"].map(|it| {
        let metadata = format!("labels: {{chart: {it}}}\n  annotations: {{{it}: x}}");
        let spec = "region: north\n      key: k{{ randAlpha 8 }}";
        with_template(Stack::multi_stage().version(it), &metadata, spec)
    });
    site.install(&v1);
    let first = use_class(&site, &v1);
    let template = site.kube.get(KIND, NAME);
    offer(&site, &[&v1, &v2]);
    site.wait_ready(RELEASE, &v2.tag());
    use_class(&site, &v2);
    assert_left_alone(&site, &template, &[&v2, &v1]);

    // A removed field has no manager, and is still no other release's doing.
    let removal = json!({"spec": {"template": {"spec": {"region": null}}}});
    site.kube.patch(KIND, NAME, &removal);
    site.request_reconcile(RELEASE, &v2.tag());
    wait_region(&site, "north");

    site.kube.delete("Cluster", &first.name);
    offer(&site, &[&v2, &v3]);
    site.kube.wait_gone(RELEASE, &v1.tag());
    site.wait_ready(STACK, &v1.name);
    assert_eq!(site.kube.get(KIND, NAME)["spec"], template["spec"]);
}

#[test]
fn drift_is_repaired_with_the_content_of_the_class_in_use() {
    let (site, [v1, v2]) = (Site::start(), rivals());
    site.install(&v1);
    use_class(&site, &v1);
    offer(&site, &[&v1, &v2]);
    wait_conflict(&site, &v2, &v1);

    let edit = json!({"spec": {"template": {"spec": {"region": "edited"}}}});
    site.kube.patch(KIND, NAME, &edit);
    site.request_reconcile(RELEASE, &v2.tag());
    let repaired = site
        .kube
        .wait_until(KIND, NAME, |it| region(it) != "edited");
    assert_eq!(region(&repaired), "v1");

    site.kube.delete(KIND, NAME);
    site.request_reconcile(RELEASE, &v2.tag());
    let created = site.kube.wait_for(KIND, NAME);
    assert_eq!(region(&created), "v1");
    assert_eq!(created["metadata"]["generation"], 1);
    wait_conflict(&site, &v2, &v1);
    assert_no_class(&site, &v2);
}

#[test]
fn a_class_that_comes_into_use_with_another_releases_content_is_not_ready_and_does_not_change() {
    let (site, [v1, v2]) = (Site::start(), rivals());
    site.install(&v1);
    offer(&site, &[&v1, &v2]);
    wait_conflict(&site, &v1, &v2);
    site.wait_ready(RELEASE, &v2.tag());
    let template = wait_region(&site, "v2");

    use_class(&site, &v1);
    site.kube.delete(CLASS, &v1.class_name());
    assert_left_alone(&site, &template, &[&v1, &v2]);
    site.kube.wait_for(CLASS, &v1.class_name());
    wait_conflict(&site, &v1, &v2);

    ask_for(&site, &[&v1]);
    site.reconcile(STACK, &v1.name);
    site.kube.delete(RELEASE, &v2.tag());
    site.wait_ready(RELEASE, &v1.tag());
    assert_eq!(
        wait_region(&site, "v1")["metadata"]["uid"],
        template["metadata"]["uid"]
    );
}

#[test]
fn class_values_and_accepted_content_of_an_unused_release_do_not_reach_a_class_in_use() {
    let site = Site::start();
    let frozen = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: frozen}\nimmutable: true\ndata: {region: '{{ .Values.region }}'}";
    let build =
        |version, spec| release(version, spec).with("cluster-class/templates/frozen.yaml", frozen);
    let [v1, v2] = ["v1", "v2"].map(|it| build(it, "region: {{ .Values.region }}"));
    site.install(&v1);
    offer(&site, &[&v1, &v2]);
    site.wait_ready(RELEASE, &v2.tag());
    let cluster = use_class(&site, &v1);
    let (template, map) = (
        site.kube.get(KIND, NAME),
        site.kube.get("ConfigMap", "frozen"),
    );
    let set_values = |values: Value| {
        (site.kube).patch(STACK, &v1.name, &json!({"spec": {"classValues": values}}));
    };

    set_values(json!({"region": "east"}));
    wait_conflict(&site, &v2, &v1);
    assert_eq!(super::class_region(&site, &v2), "north");
    set_values(Value::Null);
    site.wait_ready(STACK, &v1.name);

    let accept = |stack: &Stack| {
        site.repository.withdraw(&stack.tag());
        site.publish(stack);
        (site.kube).annotate(
            RELEASE,
            &stack.tag(),
            "clusterstack.x-k8s.io/accept-content",
            "",
        );
    };
    accept(&build("v2", "region: accepted"));
    wait_conflict(&site, &v2, &v1);
    accept(&v2);
    site.wait_ready(RELEASE, &v2.tag());
    assert_left_alone(&site, &template, &[&v1, &v2]);
    assert_eq!(site.kube.get("ConfigMap", "frozen"), map);

    // Once neither is used, both take the values, and the immutable object is replaced.
    site.kube.delete("Cluster", &cluster.name);
    set_values(json!({"region": "east"}));
    wait_region(&site, "east");
    for stack in [&v1, &v2] {
        (site.kube).wait_until(KIND, &stack.class_name(), |it| region(it) == "east");
        site.wait_ready(RELEASE, &stack.tag());
    }
    assert_eq!(
        site.kube.get("ConfigMap", "frozen")["data"]["region"],
        "east"
    );
}

#[test]
fn an_unused_release_does_not_replace_an_immutable_object_that_a_class_in_use_has() {
    let site = Site::start();
    let map = |value: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "frozen"}, "immutable": true, "data": {"a": value}});
    let [v1, v2] = ["v1", "v2"].map(|it| {
        (Stack::multi_stage().version(it)).with(
            "cluster-class/templates/frozen.yaml",
            map("ours").to_string(),
        )
    });
    site.install(&v1);
    offer(&site, &[&v1, &v2]);
    site.wait_ready(STACK, &v1.name);
    site.wait_ready(RELEASE, &v2.tag());
    use_class(&site, &v1);
    site.kube.delete("ConfigMap", "frozen");
    let theirs = site.kube.create(&map("theirs"));

    site.request_reconcile(RELEASE, &v2.tag());
    let release = site.wait_not_ready(RELEASE, &v2.tag(), &["frozen"]);
    assert_eq!(reason(&release, "Ready"), "ImmutableField");
    assert_eq!(site.kube.get("ConfigMap", "frozen"), theirs);
}

/// The released operator let the later release overwrite the object, and both kept their receipts.
#[test]
fn an_object_that_was_overwritten_earlier_is_reported_and_not_changed_again() {
    let (mut site, [v1, v2]) = (Site::start(), rivals());
    let inventory = site.install(&v1)["metadata"]["annotations"][INVENTORY].take();
    offer(&site, &[&v1, &v2]);
    wait_conflict(&site, &v1, &v2);
    site.wait_ready(RELEASE, &v2.tag());
    for used in [&v1, &v2] {
        site.operator.terminate();
        (site.kube).annotate(RELEASE, &v1.tag(), INVENTORY, inventory.as_str().unwrap());
        use_class(&site, used);
        let template = site
            .kube
            .annotate(KIND, NAME, "example.org/seen", &used.version);
        site.operator.start();

        assert_left_alone(&site, &template, &[&v1, &v2, &v1]);
        wait_conflict(&site, &v1, &v2);
        site.wait_ready(RELEASE, &v2.tag());
    }
}

#[test]
fn validate_warns_of_a_name_without_the_version() {
    let site = Site::start();
    let image = super::config_map("image-v1.34.1");
    let stack = release("v2", "region: a").with("cluster-class/templates/image.yaml", image);
    let (status, printed) = (site.operator).command_on("validate", &stack, &[]);
    assert_eq!(status, Some(0), "{printed}");
    assert_eq!(
        printed.matches("lacks the version v2").count(),
        1,
        "{printed}"
    );
    for word in [
        "shared.yaml",
        "DemoClusterTemplate workers",
        "put the version into the name",
    ] {
        assert!(printed.contains(word), "{printed}");
    }
}

#[test]
fn other_namespaces_and_clusters_that_are_not_the_last_cause_no_listings() {
    let (mut site, [v1, v2]) = (unconfined_site(), rivals());
    site.operator.start();
    site.install(&v1);
    use_class(&site, &v1);
    offer(&site, &[&v1, &v2]);
    wait_conflict(&site, &v2, &v1);
    site.reconcile(RELEASE, &v2.tag());
    let lists = |scope: &str| {
        let path = format!("{scope}/clusterstackreleases?");
        let requests = site.management.server.requests().into_iter();
        (requests.filter(|it| it.verb == "list" && it.uri.contains(&path))).count()
    };
    let mut numbers = 0..;
    let of_all = lists("v1alpha1");

    assert_adds_none(
        || lists(site.name()),
        || {
            for number in numbers.by_ref().take(3) {
                let other = site.kube.create_namespace(&format!("other-{number}"));
                other.apply(&cluster_stack(&v1));
                other.wait_until(RELEASE, &v1.tag(), is_ready);
            }
        },
    );
    assert_eq!(lists("v1alpha1"), of_all);

    assert_adds_none(
        || site.operator.reconciles(RELEASE),
        || {
            for number in numbers.by_ref().take(4) {
                let mut cluster = site.cluster(&v1);
                cluster.name = format!("passing-{number}");
                cluster.create();
                site.kube.delete("Cluster", &cluster.name);
                site.reconcile(STACK, &v1.name);
            }
        },
    );
}

/// Fails if `count` rises each time that `work` is done. It may rise at first, while earlier reconciles are still ending.
#[track_caller]
fn assert_adds_none<N: PartialEq>(count: impl Fn() -> N, mut work: impl FnMut()) {
    let adds_none = |_| {
        let before = count();
        work();
        count() == before
    };
    assert!((0..4).any(adds_none), "the count rose each time");
}

#[test]
fn a_namespace_that_all_classes_may_write_is_shared_across_namespaces() {
    let mut site = unconfined_site();
    site.operator
        .flag("--allow-class-namespace", "common")
        .start();
    let [common, other] = ["common", "other"].map(|it| site.kube.create_namespace(it));
    let [v1, v2] = ["v1", "v2"].map(|it| {
        let stack = Stack::multi_stage().version(it);
        with_template(stack, "namespace: common", &format!("region: {it}"))
    });
    site.install(&v1);
    let cluster = use_class(&site, &v1);
    site.publish(&v2);
    other.apply(&cluster_stack(&v2));
    other.wait_until(RELEASE, &v2.tag(), |it| {
        it["status"].to_string().contains("SharedObjectDiffers")
    });
    assert_eq!(region(&common.get(KIND, NAME)), "v1");
    site.kube.delete("Cluster", &cluster.name);
    common.wait_until(KIND, NAME, |it| region(it) == "v2");
}
