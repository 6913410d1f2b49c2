//! The names of a class's objects. Releases of one namespace share an object that has the same name.

use crate::helm::Manifest;
use crate::release::{Fault, Release};

impl Release {
    /// A warning for each object of the class whose name lacks the release's version.
    pub(crate) fn check_class_names(&self, class: &[Manifest]) -> Vec<Fault> {
        let version = self.name().version.to_string();
        let warning = |Manifest { object, source }: &Manifest| {
            let (kind, name) = (
                object["kind"].as_str()?,
                object["metadata"]["name"].as_str()?,
            );
            let message = format!(
                "the name of {kind} {name} lacks the version {version}, so a release that renders it differently is not ready while Clusters use this one; put the version into the name"
            );
            // A node image is named after its Kubernetes version, and is meant to be shared.
            let is_meant_to_be_shared = !kind.ends_with("Template")
                && has_version(name, &self.metadata().versions.kubernetes);
            (!has_version(name, &version) && !is_meant_to_be_shared)
                .then(|| self.class_fault(source, message))
        };
        class.iter().filter_map(warning).collect()
    }
}

/// Whether the version is a whole part of the name, with its dot or with a dash for it.
fn has_version(name: &str, version: &str) -> bool {
    let (plain, version) = (name.replace('.', "-"), version.replace('.', "-"));
    plain.match_indices(&version).any(|(start, _)| {
        let (before, after) = (&name[..start], &name[start + version.len()..]);
        // `v1` is no part of `v12`, or of the Kubernetes version `v1.32`.
        let goes_on = after.starts_with(char::is_alphanumeric)
            || (after.strip_prefix('.')).is_some_and(|it| it.starts_with(char::is_numeric));
        !before.ends_with(char::is_alphanumeric) && !goes_on
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_must_be_a_whole_part_of_the_name() {
        for (name, version, expected) in [
            ("scs-1-32-v1", "v1", true),
            ("scs-1-32-v1-workers", "v1", true),
            ("scs-v0-sha.abc-workers", "v0-sha.abc", true),
            ("scs-v0-sha-abc", "v0-sha.abc", true),
            ("scs-1-32-v12", "v1", false),
            ("ubuntu-v1.32.3", "v1", false),
            ("dev1", "v1", false),
        ] {
            assert_eq!(has_version(name, version), expected, "{name}");
        }
    }
}
