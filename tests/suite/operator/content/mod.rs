//! Content and settings that are stored in the management cluster.

mod collection;
mod crashes;
mod damage;
mod migration;
mod outage;
mod settings;
mod trust;

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::life::map;
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, release, wave, with_objects};
use crate::support::kube::{Kube, text};
use crate::support::management::{ClusterApi, Management, shared_workload};
use crate::support::site::{ADDON, RELEASE, STACK, Site};
use crate::support::stack::{Files, Stack, tarball, write_folder};
use crate::support::status::is_ready;
use crate::support::wait::eventually;

const CONTENT_TYPE: &str = "clusterstack.x-k8s.io/content";
const INDEX: &str = "clusterstack.x-k8s.io/stored-content";
const UNUSED_SINCE: &str = "clusterstack.x-k8s.io/unused-since";
const SETTINGS: &str = "a stack's settings";
/// Only the site's mirror is asked for it.
const CHARTS: &str = "https://charts.example.org";

fn fleet_with(adjust: impl FnOnce(&mut Site)) -> Fleet<'static> {
    Fleet::on(Site::start_with(adjust), shared_workload())
}

/// A fleet whose operator works in all namespaces of a management cluster of its own.
fn unconfined_fleet() -> Fleet<'static> {
    let mut site = Site::prepare(Management::fresh(ClusterApi::V1beta2));
    collect_quickly(&mut site);
    site.operator.remove_flag("--namespace").start();
    Fleet::on(site, shared_workload())
}

fn collect_quickly(site: &mut Site) {
    site.operator.flag("--stored-content-grace", "2s");
}

fn two_waves(prod: Value) -> Value {
    json!({"waves": [wave("dev", json!({})), wave("prod", prod)]})
}

/// Kills the operator and empties its cache, as the loss of its pod does.
fn lose_pod(site: &mut Site) {
    site.operator.kill();
    fs::remove_dir_all(site.operator.cache_dir()).unwrap();
}

pub fn replace_pod(site: &mut Site) {
    lose_pod(site);
    site.operator.start();
}

/// Lets so many more objects of a resource be created, until the `ResourceQuota` `quota` is deleted.
/// No controller counts, so a deletion makes no room.
fn set_quota(kube: &Kube, resource: &str, room: u32) {
    let (hard, used) = (json!({resource: room.to_string()}), json!({resource: "0"}));
    kube.create(&json!({
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "quota"},
        "spec": {"hard": hard},
    }));
    kube.patch_status(
        "ResourceQuota",
        "quota",
        &json!({"hard": hard, "used": used}),
    );
}

/// Deletes a release in use, and leaves only its copy until the `ResourceQuota` `quota` is deleted.
pub fn halt_in_handover(site: &mut Site, release: &str) {
    site.operator.kill();
    let resource = "count/clusterstackreleases.clusterstack.x-k8s.io";
    set_quota(&site.kube, resource, 1);
    site.kube.delete(RELEASE, release);
    site.operator.start();
    site.kube.wait_gone(RELEASE, release);
}

/// The stored content that a release lists.
pub fn entries_of(release: &Value) -> Vec<String> {
    let index = release["metadata"]["annotations"][INDEX].as_str();
    let index: Value = index.map_or(Value::Null, |it| it.parse().unwrap());
    let entries = index["entries"].as_object().into_iter().flatten();
    entries.map(|(id, _)| id.clone()).collect()
}

/// Takes GitHub down, and leaves the chart repository without any file.
fn stop_sources(site: &Site) {
    site.github.go_down();
    for file in fs::read_dir(site.charts_dir()).unwrap() {
        fs::remove_file(file.unwrap().path()).unwrap();
    }
}

/// The Secrets of the store whose description starts so, in the order of their names.
fn stored(kube: &Kube, holding: &str) -> Vec<Value> {
    let mut secrets = kube.list("Secret");
    secrets.retain(|it| {
        let holds = it["metadata"]["annotations"]["clusterstack.x-k8s.io/holds"].as_str();
        it["type"] == CONTENT_TYPE && holds.unwrap_or_default().starts_with(holding)
    });
    secrets
}

pub fn delete_stored_content(kube: &Kube) {
    for secret in stored(kube, "") {
        kube.delete("Secret", name(&secret));
    }
}

fn stored_release(kube: &Kube, stack: &Stack) -> Vec<Value> {
    stored(kube, &format!("release {}", stack.tag()))
}

#[track_caller]
fn await_stored(kube: &Kube, holding: &str, count: usize) -> Vec<Value> {
    eventually(&format!("{count} Secrets that hold {holding:?}"), || {
        let secrets = stored(kube, holding);
        let names = json!(secrets.iter().map(name).collect::<Vec<_>>()).to_string();
        (secrets.len() == count).then_some(secrets).ok_or(names)
    })
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn content_of(secret: &Value) -> Vec<u8> {
    BASE64_STANDARD
        .decode(text(&secret["data"]["content"]))
        .unwrap()
}

/// The stored settings that a revision of a state refers to. Their Secret must be there.
#[track_caller]
pub fn settings_of(kube: &Kube, revision: &Value) -> Value {
    let Some(digest) = revision["settings"]["digest"].as_str() else {
        return Value::Null;
    };
    let secret = format!(
        "clusterstack-content-{}-0",
        &digest["sha256:".len()..][..32]
    );
    serde_json::from_slice(&content_of(&kube.get("Secret", &secret))).unwrap()
}

fn overwrite(kube: &Kube, secret: &str, content: &[u8]) {
    let data = json!({"content": BASE64_STANDARD.encode(content)});
    kube.patch("Secret", secret, &json!({"data": data}));
}

/// Creates a Secret like those of the store, which nothing needs.
fn create_stray(kube: &Kube, number: u32, content: &[u8]) -> String {
    let name = format!("clusterstack-content-{number:032x}-0");
    kube.create(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": CONTENT_TYPE,
        "metadata": {"name": name},
        "data": {"content": BASE64_STANDARD.encode(content)},
    }));
    name
}

/// Waits until the collector has had the time to delete all that it takes for unused in a namespace.
#[track_caller]
fn await_collection(kube: &Kube) {
    for _ in 0..2 {
        kube.wait_gone("Secret", &create_stray(kube, 0, b"stray"));
    }
}

/// Text that does not compress below three quarters.
fn noise(bytes: usize, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..bytes).map(|_| random.alphanumeric()).collect()
}

/// The same release, with an archive that takes three Secrets.
fn large(stack: Stack) -> Stack {
    stack.with("cluster-addon/cni/ballast.txt", noise(3_000_000, 0))
}

/// Publishes charts whose ConfigMap has the chart's name, in the namespace of the value `home`.
fn publish_charts(site: &Site, names: &[&str]) {
    let (mut files, mut entries) = (Files::new(), json!({}));
    for name in names {
        let object = map(name, "published")
            .replace("HOME", "'{{ .Values.home | default .Release.Namespace }}'");
        let metadata = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0");
        let chart = Files::from([
            (format!("{name}/Chart.yaml"), metadata.into()),
            (format!("{name}/templates/all.yaml"), object.into()),
        ]);
        files.insert(format!("{name}.tgz"), tarball(&chart));
        entries[name] = json!([{"version": "1.0.0", "urls": [format!("{name}.tgz")]}]);
    }
    files.insert(
        "index.yaml".into(),
        json!({"entries": entries}).to_string().into(),
    );
    write_folder(site.charts_dir(), &files);
}

/// Gives the clusters with this `env` the extra chart `falco` in a namespace, or with None takes it away.
fn set_extra_chart(site: &Site, stack: &Stack, env_and_namespace: Option<(&str, &str)>) {
    let overrides = env_and_namespace.map(|(env, namespace)| {
        let chart = json!({"name": "falco", "repository": CHARTS, "version": "1.0.0", "namespace": namespace});
        json!([{"clusterSelector": {"matchLabels": {"env": env}}, "extraCharts": [chart]}])
    });
    let spec = json!({"spec": {"addonOverrides": overrides}});
    site.kube.patch(STACK, &stack.series(), &spec);
}

/// Deletes a ConfigMap of the addons, and waits until it is back as it was.
#[track_caller]
pub fn assert_repairs(workload: &Kube, config_map: &str) {
    let before = workload.get("ConfigMap", config_map);
    workload.delete("ConfigMap", config_map);
    assert_eq!(
        workload.wait_for("ConfigMap", config_map)["data"],
        before["data"]
    );
}

/// A Cluster in a namespace of its own, whose upgrade is stuck. Its chart is still that of
/// `earlier`, whose ClusterStackRelease has gone.
struct Stuck {
    fleet: Fleet<'static>,
    tenant: Kube,
    cluster: Cluster,
    earlier: Stack,
}

impl Stuck {
    fn new(mut fleet: Fleet<'static>, adjust_stack: &Value) -> Self {
        let earlier = fleet.offer(release(34, "v1"));
        let broken = fleet.offer(with_objects(release(34, "v2"), "{{ fail \"broken\" }}"));
        let site = &fleet.site;
        site.kube.patch(STACK, &earlier.series(), adjust_stack);
        site.wait_ready(STACK, &earlier.series());
        site.reconcile(RELEASE, &earlier.tag());
        let name = format!("{}-tenant", site.name());
        let tenant = site.kube.create_namespace(&name);
        let mut cluster = Cluster::new(&tenant, ClusterApi::V1beta2, &name, &earlier.class_name());
        cluster.class_namespace = Some(site.name().into());
        shared_workload().kube("default").create_namespace(&name);
        cluster.provision(shared_workload());
        tenant.wait_until(ADDON, &cluster.addon(), is_ready);

        cluster.class = broken.class_name();
        tenant.apply(&cluster.object());
        tenant.wait_until(ADDON, &cluster.addon(), |it| {
            it["status"].to_string().contains("broken")
        });
        let versions = json!({"spec": {"versions": ["v2"]}});
        site.kube.patch(STACK, &earlier.series(), &versions);
        site.kube.wait_gone(RELEASE, &earlier.tag());
        Self {
            fleet,
            tenant,
            cluster,
            earlier,
        }
    }
}

/// The JSON in a cluster's state Secret.
fn read_state(kube: &Kube, cluster: &Cluster) -> Value {
    let secret = kube.get("Secret", &format!("{}-state", cluster.addon()));
    let packed = BASE64_STANDARD
        .decode(text(&secret["data"]["state.json.gz"]))
        .unwrap();
    serde_json::from_reader(GzDecoder::new(&packed[..])).unwrap()
}

/// A state as the Secret's data has it.
fn pack_state(state: &Value) -> String {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    serde_json::to_writer(&mut packed, state).unwrap();
    BASE64_STANDARD.encode(packed.finish().unwrap())
}
