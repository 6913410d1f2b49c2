//! An operator that starts under CRDs or RBAC rules of an earlier version.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::fleet::{Fleet, release, wave};
use crate::support::installation::Installation;
use crate::support::management::{ClusterApi, Management, our_crds, shared_workload};
use crate::support::operator::Operator;
use crate::support::site::{ADDON, RELEASE, STACK, Site};
use crate::support::stack::Stack;
use crate::support::wait::eventually;

const CRD: &str = "CustomResourceDefinition";
const ROLLOUTS: &str = "clusterstackrollouts.clusterstack.x-k8s.io";
const APPLY: &str = "clusterstack crds | kubectl apply --server-side --force-conflicts -f -";
/// Long enough for the operator to check again.
const NEXT_CHECK: Duration = Duration::from_secs(4);

/// Waits until `/readyz` fails with all of `words`, and the log has them too.
#[track_caller]
fn wait_unready(operator: &Operator, words: &[&str]) {
    eventually(&format!("/readyz to fail with {words:?}"), || {
        let answer = operator.probe("/readyz").err().unwrap_or_default();
        let says_why = answer.starts_with("503") && words.iter().all(|it| answer.contains(it));
        says_why.then_some(()).ok_or(answer)
    });
    operator.probe("/healthz").unwrap();
    let log = operator.log();
    // The log is JSON, which escapes quotes.
    let unescaped = log.replace('\\', "");
    assert!(words.iter().all(|it| unescaped.contains(it)), "{log}");
}

#[track_caller]
fn wait_ready(operator: &Operator) {
    eventually("the operator to be ready", || operator.probe("/readyz"));
}

#[test]
fn without_the_rollout_crd_it_takes_no_lease_and_reconciles_nothing() {
    let mut site = Site::prepare(Management::fresh(ClusterApi::V1beta2));
    site.kube.delete(CRD, ROLLOUTS);
    site.kube.wait_gone(CRD, ROLLOUTS);
    let (stack, namespace) = (Stack::single_chart(), site.name().to_owned());
    site.publish(&stack);
    site.subscribe(&stack);
    (site.operator.flag("--leader-elect", "true"))
        .flag("--leader-elect-namespace", &namespace)
        .spawn();

    wait_unready(&site.operator, &[&format!("{ROLLOUTS} is missing"), APPLY]);
    sleep(NEXT_CHECK);
    assert_eq!(site.operator.log().matches(APPLY).count(), 1);
    assert_eq!(site.kube.names("Lease"), super::NONE);
    assert_eq!(site.kube.get(STACK, &stack.name)["status"], Value::Null);
    assert!(site.operator.terminate().success());

    site.operator.spawn();
    wait_unready(&site.operator, &[APPLY]);
    site.kube.install(&our_crds());
    site.wait_ready(RELEASE, &stack.tag());
    wait_ready(&site.operator);
}

#[test]
fn an_older_crd_is_named_with_what_it_lacks() {
    let mut site = Site::prepare(Management::fresh(ClusterApi::V1beta2));
    let mut crds = our_crds().into_iter();
    let mut older = crds
        .find(|it| it["spec"]["names"]["kind"] == ADDON)
        .unwrap();
    let fields = &mut older["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    let status = fields["status"]["properties"].as_object_mut().unwrap();
    status.remove("history").unwrap();
    fields["spec"]["properties"]["drift"]["properties"]["mode"]["enum"] = json!(["repair", "off"]);
    site.kube.install(&[older]);
    let stack = Stack::single_chart();
    site.publish(&stack);
    site.subscribe(&stack);
    site.operator.spawn();

    let lacks = "clusteraddons.clusterstack.x-k8s.io is older than this operator and lacks \
                 the value \"report\" of spec.drift.mode, status.history;";
    wait_unready(&site.operator, &[lacks, APPLY]);
    assert_eq!(site.kube.names(RELEASE), super::NONE);

    site.kube.install(&our_crds());
    site.wait_ready(RELEASE, &stack.tag());
    wait_ready(&site.operator);
}

#[test]
fn while_rollouts_may_not_be_listed_the_settings_that_one_holds_reach_no_cluster() {
    let installation = Installation::empty();
    installation.install_chart();
    let mut site = installation.site();
    site.operator.start();
    let mut fleet = Fleet::on(site, shared_workload());
    let stack = fleet.offer(release(34, "v1"));
    let [prod] = fleet.bring_up(["prod"], &stack);
    fleet.roll_out(&stack, json!({"waves": [wave("prod", json!({}))]}));
    fleet.await_done(&stack);
    fleet.steer("suspend");
    let before = fleet.applied(&prod);

    fleet.site.operator.kill();
    let allow = |verbs: &[&str], answer: &str| {
        let kube = installation.management.server.kube("default");
        kube.edit("ClusterRole", "clusterstack-core", |role| {
            let mut rules = role["rules"].as_array_mut().unwrap().iter_mut();
            let rule = rules.find(|it| it["resources"] == json!(["clusterstackrollouts"]));
            rule.unwrap()["verbs"] = json!(verbs);
        });
        eventually("the aggregated role to follow", || {
            let found = installation.shell(&format!(
                "kubectl auth can-i list {ROLLOUTS} --as system:serviceaccount:clusterstack-system:clusterstack || true"
            ));
            (found.trim() == answer).then_some(()).ok_or(found)
        });
    };
    allow(&["get", "patch"], "no");
    fleet.set_values(&stack, &json!({"mtu": 9000}));
    fleet.site.operator.spawn();
    wait_unready(
        &fleet.site.operator,
        &[&format!("may not list {ROLLOUTS}"), "RBAC"],
    );
    sleep(NEXT_CHECK);
    assert_eq!(fleet.site.operator.reconciles(ADDON), 0);
    assert_eq!(fleet.applied(&prod), before);

    allow(&["get", "list", "watch", "patch"], "yes");
    wait_ready(&fleet.site.operator);
    fleet.site.kube.wait_until(RELEASE, &stack.tag(), |it| {
        it["spec"]["addonValues"]["cni"]["mtu"] == 9000
    });
    fleet.site.reconcile(ADDON, &prod.addon());
    assert_eq!(fleet.applied(&prod), before);
    fleet.steer("resume");
    fleet.await_applied(&prod, "34-v1 v1.34.1 9000");
}
