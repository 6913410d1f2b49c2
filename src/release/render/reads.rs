//! What the values templates of a release can read.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::helm::DataPath;

/// With more paths than this, the templates count as reading everything.
const MAX_PATHS: usize = 256;

/// Paths that begin with `Cluster`, `ControlPlane` or `InfraCluster`.
#[derive(Clone, Debug, Default)]
pub struct Reads(BTreeSet<DataPath>);

impl Reads {
    pub(crate) fn new(paths: impl Iterator<Item = DataPath>) -> Self {
        let paths: BTreeSet<_> = paths.collect();
        Self(if paths.len() > MAX_PATHS {
            [DataPath::new()].into()
        } else {
            paths
        })
    }

    /// Whether anything at or below this path can be read.
    pub fn touches(&self, path: &[&str]) -> bool {
        (self.0.iter()).any(|read| read.iter().zip(path).all(|(a, b)| a == b))
    }

    /// The parts that can be read of the object that the templates know as `name`. None if that is all of it.
    pub fn parts_of<'a>(&self, name: &str, object: &'a Json) -> Option<Vec<&'a Json>> {
        let paths = self
            .0
            .iter()
            .filter(|path| path.first().is_none_or(|it| it == name));
        let part = |path: &DataPath| {
            let keys = path.get(1..).filter(|keys| !keys.is_empty())?;
            Some(keys.iter().fold(object, |part, key| &part[key]))
        };
        paths.map(part).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_that_many_templates_share_hide_no_other() {
        let path = |name: &str| vec![name.to_owned()];
        let shared = std::iter::repeat_n(path("Cluster"), 2 * MAX_PATHS);
        let reads = Reads::new(shared.chain([path("ControlPlane")]));
        assert!(reads.touches(&["ControlPlane"]));
        assert!(!reads.touches(&["InfraCluster"]));
    }
}
