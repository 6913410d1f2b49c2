//! `make demo`: the main job from start to finish, on real API servers on this machine.

#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

mod rollout;
mod show;

use serde_json::json;
use show::{kubectl, step};
use support::api_server::{ApiServer, User};
use support::cluster::Cluster;
use support::fleet::Fleet;
use support::management::{ClusterApi, Management};
use support::site::{ADDON, STACK, Site, cluster_stack};
use support::stack::Stack;
use support::{process, program, wait};

fn main() {
    demonstrate();
    process::shut_down();
}

fn demonstrate() {
    step("Starting etcd and two API servers: a management and a workload cluster");
    let (management, workload) = std::thread::scope(|scope| {
        let workload = scope.spawn(ApiServer::start);
        let management = Management::fresh(ClusterApi::V1beta2);
        (management, workload.join().expect("a workload cluster"))
    });
    let folder = process::scratch("demo");
    let kubeconfig =
        |server: &ApiServer, name| server.write_kubeconfig(User::Admin, folder.path().join(name));
    let on_management = kubeconfig(&management.server, "management.kubeconfig");
    let on_workload = kubeconfig(&workload, "workload.kubeconfig");

    step("Publishing the stacks of testdata/ on a stand-in for GitHub, and starting the operator");
    let mut site = Site::prepare_in(management, "default");
    let (basic, staged) = (Stack::single_chart(), Stack::multi_stage());
    let token = "demo-token";
    site.publish(&basic);
    println!("  acme/stacks (public):      {}", basic.tag());
    let private = site.github.private("platform/stacks", token);
    let newest = staged.clone().version("v2");
    for release in [&staged, &newest] {
        private.publish(&release.tag(), release.pack());
    }
    println!(
        "  platform/stacks (private): {}, {}",
        staged.tag(),
        newest.tag()
    );
    site.operator.remove_flag("--namespace").start();

    step(
        "Creating a ClusterStack for each repository: one names a version, one follows the newest",
    );
    site.subscribe(&basic);
    site.write_token("github", token);
    let mut following = cluster_stack(&staged);
    following["spec"]["versions"] = json!([]);
    following["spec"]["autoSubscribe"] = json!(true);
    following["spec"]["source"] = json!({
        "github": {"owner": "platform", "repository": "stacks"},
        "secretRef": {"name": "github"},
    });
    site.kube.apply(&following);
    site.wait_ready(STACK, &basic.name);
    site.wait_ready(STACK, &staged.name);
    kubectl(&on_management, "get clusterstacks");
    kubectl(&on_management, "get clusterclasses");

    step("Creating a Cluster of the newest class, and reporting its control plane as initialized");
    let cluster = Cluster::new(
        &site.kube,
        ClusterApi::V1beta2,
        "prod",
        &newest.class_name(),
    );
    cluster.provision(&workload);
    site.wait_ready(ADDON, &cluster.addon());
    kubectl(&on_management, "get clusters");
    kubectl(&on_management, "get clusteraddons");

    step("The addons on the workload cluster, which has no nodes to run their pods");
    kubectl(
        &on_workload,
        "get daemonsets,configmaps,secrets,storageclasses -n kube-system -l clusterstack.x-k8s.io/instance -o name",
    );

    let mut fleet = Fleet::on(site, &workload);
    rollout::demonstrate(&mut fleet, &on_management);
    let site = &fleet.site;

    if std::env::var("KEEP").is_ok_and(|keep| !matches!(&*keep, "" | "0")) {
        step("Running until Ctrl-C. In another terminal:");
        site.management.server.collect_garbage();
        println!("  alias kubectl={}", program("kubectl").display());
        println!("  export KUBECONFIG={}", on_management.display());
        println!("  export KUBECONFIG={}", on_workload.display());
        println!("  tail -f {}", site.operator.log_path().display());
        wait::block_on(tokio::signal::ctrl_c()).expect("wait for Ctrl-C");
    } else {
        step("Done. `make demo KEEP=1` keeps all this running, to explore it with kubectl.");
    }
}
