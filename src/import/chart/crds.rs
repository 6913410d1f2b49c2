//! The CRDs in a chart's `crds/` folder. Helm's record does not say whether they were installed.

use crate::helm::{Lookup, Manifest};

const KIND: &str = "CustomResourceDefinition";

/// A note for each of them that the cluster lacks, as after `--skip-crds`.
pub fn missing_crds(rendered: &[Manifest], cluster: &dyn Lookup) -> Vec<String> {
    let crds =
        (rendered.iter()).filter(|it| it.object["kind"] == KIND && is_in_crds_folder(&it.source));
    let notes = crds.filter_map(|crd| {
        let name = crd.object["metadata"]["name"].as_str()?;
        match cluster.lookup("apiextensions.k8s.io/v1", KIND, "", name) {
            Ok(Some(_)) => None,
            Ok(None) => Some(format!(
                "the cluster lacks the CRD {name} of crds/, so the move would add it"
            )),
            Err(why) => Some(format!(
                "cannot tell whether the cluster has the CRD {name} of crds/: {why}"
            )),
        }
    });
    notes.collect()
}

/// A source is `<chart>/crds/...`, with `charts/<subchart>/` in between for each level.
fn is_in_crds_folder(source: &str) -> bool {
    let mut folders = source.split('/').skip(1).step_by(2);
    folders.find(|it| *it != "charts") == Some("crds")
}
