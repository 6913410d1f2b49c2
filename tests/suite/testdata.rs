//! The stacks of `testdata/` are sound by Helm's and the API server's judgement, not just by ours.

use std::process::Command;

use crate::support::api_server::ApiServer;
use crate::support::kube::documents;
use crate::support::management::ClusterApi;
use crate::support::process::scratch;
use crate::support::program;
use crate::support::stack::{Stack, write_folder};

#[test]
fn helm_renders_every_chart_into_objects_that_an_api_server_takes() {
    let server = ApiServer::start();
    let kube = server.kube("default");
    kube.install(&ClusterApi::V1beta2.stand_in_crds());
    let (single, multi) = (Stack::single_chart(), Stack::multi_stage());
    for (chart, objects) in [
        (single.folder("cluster-class"), 3),
        (single.folder("cluster-addon"), 3),
        (multi.folder("cluster-class"), 3),
        (multi.folder("cluster-addon/network"), 3),
        (multi.folder("cluster-addon/storage"), 1),
    ] {
        let folder = scratch("chart");
        write_folder(folder.path(), &chart);
        let output = Command::new(program("helm"))
            .args(["template", "by-helm", "."])
            .current_dir(folder.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let rendered = documents(&String::from_utf8_lossy(&output.stdout));
        assert_eq!(rendered.len(), objects);
        for object in &rendered {
            kube.apply(object);
        }
    }
}
