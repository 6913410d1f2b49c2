//! Clusters whose names leave no room for our prefix and suffix.

use super::{reason, wait_event};
use crate::support::kube::text;
use crate::support::management::shared_workload;
use crate::support::site::{ADDON, Site};
use crate::support::stack::Stack;
use crate::support::wait::eventually;

#[test]
fn a_cluster_with_a_long_name_gets_its_addons_or_a_reason() {
    let site = Site::start();
    // Labels cannot hold such a name, so the charts get a short one.
    let named = |stack: Stack, chart| {
        let path = format!("cluster-addon/{chart}/overwrite.yaml");
        stack.with(
            &path,
            format!(
                "clusterName: {}-{{{{ len .Cluster.metadata.name }}}}",
                site.name()
            ),
        )
    };
    let stack = ["network", "storage"]
        .into_iter()
        .fold(Stack::multi_stage(), named);
    site.install(&stack);

    for length in [233, 234, 239, 240, 242, 243, 253] {
        let mut cluster = site.cluster(&stack);
        cluster.name = "a".repeat(length);
        let has_kubeconfig = length <= 242;
        if has_kubeconfig {
            cluster.provision(shared_workload());
        } else {
            cluster.create();
            cluster.initialize();
        }
        let addon = eventually("its ClusterAddon", || {
            let mut addons = site.kube.list(ADDON).into_iter();
            let found = addons.find(|it| it["spec"]["clusterRef"]["name"] == cluster.name);
            found.ok_or(String::new())
        });
        let name = text(&addon["metadata"]["name"]);
        assert_eq!(name == cluster.addon(), length <= 239);
        if has_kubeconfig {
            site.wait_ready(ADDON, name);
            wait_event(&site, ADDON, name, "Normal", &["every addon is applied"]);
        } else {
            let addon = site.wait_not_ready(ADDON, name, &["242 characters at most"]);
            assert_eq!(reason(&addon, "Stalled"), "InvalidCluster");
        }
    }
    let mut states = site.kube.names("Secret");
    states.retain(|name| name.ends_with("-state"));
    assert_eq!(states.len(), 5);
    assert!(states.contains(&format!("cluster-addon-{}-state", "a".repeat(233))));
}
