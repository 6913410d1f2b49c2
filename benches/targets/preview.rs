//! The preview of a real release for a thousand clusters, beside Helm.

use std::path::Path;

use serde_json::{Value, json};

use crate::figure::{Figure, Target};
use crate::fleet::each;
use crate::support::api_server::{ApiServer, User};
use crate::support::cluster::Cluster;
use crate::support::fleet::NAME;
use crate::support::kube::items;
use crate::support::operator::binary;
use crate::support::process::scratch;
use crate::support::real::RealRelease;
use crate::support::site::{ADDON, RELEASE, ROLLOUT, STACK, Site};
use crate::support::status::is_true;
use crate::support::{corpus, program};
use crate::{probe, release};

const CLUSTERS: u32 = 1000;
/// For how many clusters Helm is run. Each costs the same.
const HELM_SAMPLES: u32 = 20;

pub fn thousand_clusters() -> Vec<Figure> {
    let Some((new, corpus)) = release::with_cilium().zip(corpus()) else {
        return Vec::new();
    };
    let old = RealRelease::read(&corpus, "releases/openstack-scs-1-32-v1");
    let (mut site, workload) = (new.site(), ApiServer::start());
    old.publish(&site);
    let mut stack = new.cluster_stack();
    stack["spec"]["versions"] = json!(["v1", "v2"]);
    // No pod runs here, and only a healthy cluster is due.
    let kinds = ["DaemonSet", "Deployment", "APIService", "Job"].map(|kind| json!({"kind": kind}));
    stack["spec"]["addonOverrides"] = json!([{"drift": {"ignore": kinds}}]);
    site.operator.start();
    site.kube.apply(&stack);
    site.wait_ready(RELEASE, &new.tag);
    site.wait_ready(STACK, "real");
    let first = old.cluster(&site);
    first.provision(&workload);
    (site.kube).wait_until(ADDON, &first.addon(), |it| {
        is_true(it, "Ready") && is_true(it, "Healthy")
    });
    site.operator.kill();
    copy(&site, &old, &first, &workload);
    site.kube.apply(&json!({
        "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
        "kind": ROLLOUT,
        "metadata": {"name": NAME},
        "spec": {"stack": "real", "waves": [{"name": "all", "selector": {}}]},
    }));

    let folder = scratch("preview");
    let kubeconfig =
        (site.management.server).write_kubeconfig(User::Admin, folder.path().join("kubeconfig"));
    let kubeconfig = format!("--kubeconfig={}", kubeconfig.display());
    let arguments = [
        "rollout",
        "plan",
        NAME,
        "-n",
        site.name(),
        "--diff",
        "--skip-preflight",
        &kubeconfig,
    ];
    let before = [&site.management.server, &workload].map(|it| it.cpu_time()[0]);
    let ours = probe::run(&binary(), &arguments).expect("a preview");
    let [management, served] = [&site.management.server, &workload].map(|it| it.cpu_time()[0]);
    let helm = helm_seconds(&new, folder.path());
    println!(
        "  the API servers used {:.1?} of CPU meanwhile; Helm takes {helm:.2} s for each cluster",
        (management + served).saturating_sub(before[0] + before[1])
    );
    check(&site, &arguments);
    vec![
        Figure::at_most("1,000 clusters", "s", ours.seconds, 30.0),
        Figure::at_most("peak memory", "MiB", ours.peak_mib, 512.0),
        Figure::new(
            "speed, beside `helm template` for each cluster".into(),
            "times",
            vec![helm * f64::from(CLUSTERS) / ours.seconds],
            Target::AtLeast(10.0),
        ),
    ]
}

/// Makes further Clusters with the ClusterAddon and the state of the first.
fn copy(site: &Site, release: &RealRelease, first: &Cluster, workload: &ApiServer) {
    let state = format!("{}-state", first.addon());
    let originals =
        [(ADDON, first.addon()), ("Secret", state)].map(|(kind, name)| site.kube.get(kind, &name));
    let numbers: Vec<_> = (1..CLUSTERS).collect();
    each(
        &numbers
            .chunks(numbers.len().div_ceil(8))
            .collect::<Vec<_>>(),
        |share| {
            for number in *share {
                let mut cluster = release.cluster(site);
                cluster.name = format!("copy-{number:04}");
                cluster.provision(workload);
                let [mut addon, mut state] = originals.clone();
                addon["metadata"] = json!({"name": cluster.addon()});
                addon["spec"]["clusterRef"]["name"] = cluster.name.as_str().into();
                let generation = site.kube.create(&addon)["metadata"]["generation"].take();
                for condition in addon["status"]["conditions"]
                    .as_array_mut()
                    .expect("conditions")
                {
                    condition["observedGeneration"] = generation.clone();
                }
                (site.kube).patch_status(ADDON, &cluster.addon(), &addon["status"]);
                state["metadata"] = json!({"name": format!("{}-state", cluster.addon()), "labels": state["metadata"]["labels"]});
                site.kube.create(&state);
            }
        },
    );
}

/// Fails unless all copies are in one group, with a restart.
///
/// The first cluster has its own: the workload cluster has its name, which the copies would change.
fn check(site: &Site, arguments: &[&str]) {
    let output = site
        .operator
        .command(&[arguments, &["-o", "json"]].concat());
    let preview: Value = serde_json::from_slice(&output.stdout).expect("JSON");
    println!("  {}", preview["summary"]);
    let group = &preview["groups"][0];
    assert!(group.to_string().contains(r#""restarts":true"#));
    assert_eq!(
        items(&group["clusters"]).len(),
        CLUSTERS as usize - 1,
        "{:#}",
        preview["groups"][1]
    );
}

/// The time of `helm template` for all charts of the release, once.
fn helm_seconds(release: &RealRelease, folder: &Path) -> f64 {
    release.write_source(folder);
    let charts = std::fs::read_dir(folder.join("cluster-addon")).expect("the charts");
    let charts: Vec<_> = (charts
        .map(|it| it.expect("an entry").path())
        .filter(|it| it.is_dir()))
    .collect();
    let runs = (0..HELM_SAMPLES).flat_map(|_| &charts);
    let seconds = runs.map(|it| {
        probe::template(&program("helm"), it)
            .expect("Helm renders it")
            .seconds
    });
    seconds.sum::<f64>() / f64::from(HELM_SAMPLES)
}
