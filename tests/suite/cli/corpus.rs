//! Real releases, where `CORPUS_DIR` has them.

use std::fs;
use std::path::Path;

use super::{CLUSTER, Desk, assert_contains, find, text_of};
use crate::support::github::ChartRepository;
use crate::support::kube::documents;
use crate::support::process::scratch;
use crate::support::required_corpus;

pub(super) fn desk(corpus: &Path) -> Desk {
    Desk::with_charts(
        scratch("cli"),
        ChartRepository::serve(corpus.join("chart-mirror")),
    )
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn every_release_is_valid_and_renders() {
    let corpus = required_corpus();
    let desk = desk(&corpus);
    desk.write("cluster.yaml", CLUSTER);
    let releases: Vec<_> = fs::read_dir(corpus.join("releases")).unwrap().collect();
    assert!(!releases.is_empty());
    for release in releases {
        let release = release.unwrap().path();
        let release = text_of(&release);
        let report = desk.run(&["validate", release]).success();
        assert_eq!(report.lines().count(), 1, "{report}");

        let class = desk.run(&["render", release]).objects();
        let name = find(&class, "ClusterClass")["metadata"]["name"]
            .as_str()
            .unwrap();
        assert!(release.ends_with(&name.replace('.', "-")), "{name}");

        let addons = desk.run(&["render", release, "--cluster", "cluster.yaml"]);
        assert_eq!(addons.status, Some(0), "{release}: {}", addons.stderr);
        assert!(
            !addons.stderr.contains("<no value>"),
            "{release}: {}",
            addons.stderr
        );
        find(&documents(&addons.stdout), "APIService");
    }
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn the_misnamed_release_is_refused_with_both_names() {
    let corpus = required_corpus();
    let (desk, release) = (desk(&corpus), corpus.join("broken/openstack-scs2-1-34-v2"));
    let fault = "error: openstack-scs2-1-34-cluster-class-v2.tgz: expected this asset, \
                 but found openstack-scs2-1-33-cluster-class-v2.tgz";
    let validated = desk.run(&["validate", text_of(&release)]);
    assert_eq!(validated.status, Some(1));
    assert_contains(&validated.stdout, fault);
    assert_contains(&desk.run(&["render", text_of(&release)]).failure(), fault);
}
