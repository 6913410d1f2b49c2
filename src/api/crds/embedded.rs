//! The CRDs of this version. They are compiled in as text, since generating them would cost memory.

use serde_json::Value as Json;

use crate::helm::yaml;
use crate::limits::Limits;

/// The CRDs as YAML documents.
pub static CRDS_YAML: &str = include_str!("../../../deploy/crds.yaml");

/// Parses the CRDs one at a time.
pub fn crds() -> impl Iterator<Item = Json> {
    (CRDS_YAML.split("\n---\n"))
        .map(|text| yaml::parse(text, &Limits::default()).expect("deploy/crds.yaml is YAML"))
}

/// What the API server holds an object of one of our kinds to, but for the rules in CEL.
pub(super) fn schema_of_kind(kind: &str) -> Json {
    let crd = crds().find(|it| it["spec"]["names"]["kind"] == kind);
    schema(&mut crd.unwrap_or_default()).take()
}

pub(super) fn schema(crd: &mut Json) -> &mut Json {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_has_a_schema() {
        assert_eq!(crds().count(), 4);
        for kind in [
            "ClusterStack",
            "ClusterStackRelease",
            "ClusterAddon",
            "ClusterStackRollout",
        ] {
            assert!(
                schema_of_kind(kind)["properties"]["spec"].is_object(),
                "{kind}"
            );
        }
    }
}
