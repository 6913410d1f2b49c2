//! A rollout from one minor version to the next, with Cluster API moving the machines.

use serde_json::{Value, json};

use super::{Team, cluster, release};
use crate::support::fleet::{NAME, rollout, update_of, wave};
use crate::support::kube::text;
use crate::support::management::shared_workload;
use crate::support::site::{ADDON, ROLLOUT};
use crate::support::stack::Stack;
use crate::support::status::is_true;
use crate::support::wait::eventually;

/// The release, with each cluster's addons in a namespace of its own.
fn apart(stack: Stack) -> Stack {
    ["network", "storage"].iter().fold(stack, |stack, chart| {
        let values = format!("cluster-addon/{chart}/overwrite.yaml");
        stack.replace(
            &values,
            ".Cluster.metadata.namespace",
            ".Cluster.metadata.name",
        )
    })
}

fn three_clusters_in_two_waves(has_hooks: bool) {
    let mut team = Team::new();
    if !has_hooks {
        team.site.kube.delete("ExtensionConfig", team.site.name());
    }
    let old = team.offer(apart(release("v1.33.1", "v1", "old")));
    let new = team.offer(apart(release("v1.34.1", "v1", "new")));
    let kube = &team.site.kube;
    let names = ["dev", "prod1", "prod2"].map(|env| {
        let name = format!("{}-{env}", team.site.name());
        shared_workload().kube("").create_namespace(&name);
        let mut object = cluster(&name, &old.class_name(), "v1.33.1");
        object["metadata"]["labels"] = json!({"env": env.trim_end_matches(char::is_numeric)});
        kube.apply(&object);
        name
    });
    let await_machines = |version: &str| {
        eventually("the workers", || {
            let machines = kube.list("Machine");
            let has_arrived =
                |it: &Value| it["spec"]["version"] == version && is_true(it, "Available");
            (machines.len() == 3 && machines.iter().all(has_arrived))
                .then_some(())
                .ok_or(json!(machines).to_string())
        })
    };
    await_machines("v1.33.1");
    let applied = |name: &str| {
        ["network", "storage"].map(|it| {
            shared_workload().kube(name).wait_for("ConfigMap", it)["data"]["value"].take()
        })
    };
    let addon = |name: &str| format!("cluster-addon-{name}");

    team.providers.hold_workers(true);
    let waves = [
        wave("dev", json!({})),
        wave("prod", json!({"maxConcurrent": 2})),
    ];
    kube.apply(&rollout(NAME, &new, json!({"waves": waves})));
    team.site
        .wait_not_ready(ADDON, &addon(&names[0]), &["waits for the machines"]);
    assert_eq!(applied(&names[0]), ["new v1.34.1", "old v1.33.1"]);
    assert!(
        names[1..]
            .iter()
            .all(|it| update_of(&kube.get(ADDON, &addon(it))).is_null())
    );

    team.providers.hold_workers(false);
    kube.wait_until(ROLLOUT, NAME, |it| {
        it["status"]["waves"][0]["phase"] == "Passed"
    });
    team.site.wait_ready(ROLLOUT, NAME);
    assert!(
        kube.list("Machine")
            .iter()
            .all(|it| text(&it["spec"]["version"]) == "v1.34.1")
    );
    await_machines("v1.34.1");
    for name in &names {
        assert_eq!(applied(name), ["new v1.34.1"; 2]);
    }
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn three_clusters_go_to_the_next_minor_in_two_waves_without_hooks() {
    three_clusters_in_two_waves(false);
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn three_clusters_go_to_the_next_minor_in_two_waves_with_hooks() {
    three_clusters_in_two_waves(true);
}
