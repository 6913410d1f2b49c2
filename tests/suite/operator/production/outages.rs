//! What the operator relies on fails: watches, the cache, the source and some clusters.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use serde_json::json;

use super::{assert_second_release, relayed, started, two_releases};
use crate::operator::content::delete_stored_content;
use crate::operator::life::{Life, settled};
use crate::operator::{CLASS, reason};
use crate::support::api_server::User;
use crate::support::github::RateLimit;
use crate::support::management::shared_workload;
use crate::support::relay::{Relay, Watches};
use crate::support::site::{ADDON, RELEASE, STACK};
use crate::support::stack::read_folder;
use crate::support::wait::eventually;

#[test]
fn what_happens_while_a_watch_expires_is_not_missed() {
    let relay = Relay::new();
    let mut life = relayed(&relay);
    let [first, second] = two_releases(&mut life);
    life.install(&first);
    relay.set(Watches::Lag);
    life.move_to(&second);
    relay.set(Watches::Expire);
    eventually("the watches to end", || {
        relay.is_unwatched().then_some(()).ok_or(String::new())
    });
    relay.set(Watches::Flow);
    life.settled();
    assert_second_release(&life);
}

#[test]
fn a_lagging_watch_deletes_no_release_that_has_come_into_use() {
    let relay = Relay::new();
    let mut life = relayed(&relay);
    let [first, _] = two_releases(&mut life);
    let (kube, name) = (life.site.kube.clone(), &first.name);
    // Reconciles now come by the clock, and read the stack afresh, while no watch tells of the Cluster.
    let stack = kube.patch(STACK, name, &json!({"spec": {"interval": "1s"}}));
    let observed =
        |stack: &serde_json::Value| stack["status"]["conditions"][0]["observedGeneration"].clone();
    kube.wait_until(STACK, name, |it| {
        observed(it) == stack["metadata"]["generation"]
    });
    relay.set(Watches::Lag);
    life.begin(&first);
    let stack = kube.patch(STACK, name, &json!({"spec": {"versions": ["v2"]}}));
    kube.wait_until(STACK, name, |it| {
        observed(it) == stack["metadata"]["generation"]
    });

    assert_eq!(
        kube.find(ADDON, &life.cluster.addon()),
        None,
        "the watch does not lag"
    );
    assert!(kube.get(RELEASE, &first.tag())["metadata"]["deletionTimestamp"].is_null());
    relay.set(Watches::Flow);
    life.settled();

    // Once nothing uses them, the garbage collector and the finalizers clear everything away.
    kube.delete("Cluster", &life.cluster.name);
    kube.delete(STACK, name);
    kube.wait_gone("Secret", &format!("{}-state", life.cluster.addon()));
    kube.wait_gone(RELEASE, &first.tag());
    kube.wait_gone(CLASS, &first.class_name());
}

#[test]
fn an_object_that_someone_deleted_and_made_again_is_theirs() {
    let mut life = Life::on(shared_workload(), started());
    let [first, second] = two_releases(&mut life);
    life.install(&first);
    life.site.operator.kill();
    life.kube.delete("ConfigMap", "goes");
    let theirs = life
        .kube
        .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "goes"}}));
    life.move_to(&second);
    life.site.operator.start();
    life.settled();
    assert_eq!(life.kube.get("ConfigMap", "goes"), theirs);
}

#[test]
fn a_spoilt_cache_and_a_source_that_is_down_or_limited_remove_nothing() {
    let mut life = Life::on(shared_workload(), started());
    let [first, second] = two_releases(&mut life);
    life.install(&first);
    life.site.operator.kill();
    let cache = life.site.operator.cache_dir();
    for path in read_folder(&cache).keys() {
        fs::write(cache.join(path), "spoilt").unwrap();
    }
    delete_stored_content(&life.site.kube);
    life.site.github.go_down();
    life.move_to(&second);
    // It is now full from the start.
    life.site.operator.flag("--max-cache-size", "1").start();
    life.not_ready(&[&second.tag()]);
    assert_eq!(life.kube.names("ConfigMap"), ["goes", "moves", "stays"]);

    life.site.operator.kill();
    life.site.github.come_back();
    (life.site.github).rate_limit(None, RateLimit::Primary, Duration::from_mins(10));
    life.site.operator.start();
    life.wait_until(|addon| reason(addon, "Ready") == "RateLimited");
    life.site.operator.await_addon_reconciles(1);
    let metrics = life.site.operator.metrics();
    assert!(
        metrics.contains("clusterstack_source_quota_remaining{host=\"127.0.0.1\"} 0"),
        "{metrics}"
    );
    super::files::assert_queries_fit(&metrics, false);

    life.site.github.come_back();
    life.site.operator.restart();
    life.settled();
    assert_second_release(&life);
}

#[test]
fn clusters_that_hang_hold_up_no_other() {
    let mut life = Life::on(shared_workload(), started());
    let named = crate::operator::life::map("{{ .Values.pods | sha1sum }}", "1");
    let stack = life.plain("v1", &[("cni", &[&named])]);
    let site = &mut life.site;
    site.operator.flag("--clusteraddon-concurrency", "1").kill();
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let clusters: Vec<_> = (0..10)
        .map(|number| {
            let mut cluster = site.cluster(&stack);
            cluster.name = format!("c{number}");
            let mut kubeconfig = shared_workload().kubeconfig(User::Operator);
            if number == 0 {
                kubeconfig["clusters"][0]["cluster"]["server"] =
                    format!("https://{}", silent.local_addr().unwrap()).into();
            }
            cluster.create();
            cluster.write_kubeconfig(&kubeconfig);
            cluster.initialize();
            cluster
        })
        .collect();
    site.operator.start();
    for cluster in &clusters[1..] {
        settled(site, cluster);
    }
    site.wait_not_ready(ADDON, &clusters[0].addon(), &["cannot be reached"]);
    let ready = format!(
        "clusterstack_clusters{{release=\"{}\",ready=\"true\",healthy=\"true\"}} 9",
        stack.tag()
    );
    eventually("nine ready clusters", || {
        let metrics = site.operator.metrics();
        metrics.contains(&ready).then_some(()).ok_or(metrics)
    });
}
