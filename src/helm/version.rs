//! The two Helms, and every way in which they differ. Other code asks here, and names no version.

use std::fmt;
use std::str::FromStr;

/// What ends the message for a chart that only Helm 4 renders.
pub const ADVICE: &str = "this needs Helm 4: say `helm: 4` in the release's metadata.yaml, or give `template` the flag `--helm 4`";

/// The functions that Helm 3 lacks.
pub const NEW_FUNCTIONS: [&str; 2] = ["mustToYaml", "mustToToml"];

/// A major version of Helm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Helm {
    /// Helm 3.19.
    #[default]
    V3,
    /// Helm 4.2.
    V4,
}

/// How one Helm behaves.
#[allow(
    clippy::struct_excessive_bools,
    reason = "each is a difference of its own"
)]
pub(crate) struct Traits {
    /// The fields of `.Capabilities.HelmVersion` in the official build, each with its name in JSON.
    pub build: &'static [[&'static str; 3]],
    /// The Kubernetes version that `helm template` assumes.
    pub kube_version: &'static str,
    /// Those of Helm 3's assumed APIs that it lacks, each with what stands in its place.
    pub replaced_apis: &'static [(&'static str, Option<&'static str>)],
    /// What Go calls the types of `.Values`, `.Capabilities`, `.KubeVersion` and `.APIVersions`.
    pub type_names: [&'static str; 4],
    /// Kinds that it sorts after those which both know, and before all others.
    pub further_kinds: &'static [&'static str],
    /// Whether it has [`NEW_FUNCTIONS`].
    pub has_new_functions: bool,
    /// It reads TOML 1.1, and writes large and small floats there with an exponent.
    pub has_newer_toml: bool,
    /// `.Chart` is a map with every key, and no struct.
    pub has_chart_as_map: bool,
    /// `--kube-version` is shown as it was typed.
    pub keeps_version_suffix: bool,
    /// The last document of a file keeps the white space at its end.
    pub keeps_trailing_space: bool,
    /// A null in a chart's own values is as good as no key.
    pub drops_null_defaults: bool,
    /// Each document of a values file counts, and not just the first.
    pub merges_documents: bool,
    /// `--set-json` may be a whole object.
    pub takes_json_objects: bool,
    /// Each use of a declared dependency has its own copy of that chart.
    pub copies_dependencies: bool,
    /// It writes with server-side apply, and has no three-way merge behind that.
    pub applies_on_server: bool,
}

const V3: Traits = Traits {
    build: &[
        ["Version", "version", "v3.19.0"],
        [
            "GitCommit",
            "git_commit",
            "3d8990f0836691f0229297773f3524598f46bda6",
        ],
        ["GitTreeState", "git_tree_state", "clean"],
        ["GoVersion", "go_version", "go1.24.7"],
    ],
    kube_version: "v1.34.0",
    replaced_apis: &[],
    type_names: [
        "chartutil.Values",
        "*chartutil.Capabilities",
        "chartutil.KubeVersion",
        "chartutil.VersionSet",
    ],
    further_kinds: &[],
    has_new_functions: false,
    has_newer_toml: false,
    has_chart_as_map: false,
    keeps_version_suffix: false,
    keeps_trailing_space: false,
    drops_null_defaults: false,
    merges_documents: false,
    takes_json_objects: false,
    copies_dependencies: false,
    applies_on_server: false,
};

const V4: Traits = Traits {
    build: &[
        ["Version", "version", "v4.2.0"],
        [
            "GitCommit",
            "git_commit",
            "06468084e85c244c712834933d25ea232a4c2093",
        ],
        ["GitTreeState", "git_tree_state", "clean"],
        ["GoVersion", "go_version", "go1.26.3"],
        ["KubeClientVersion", "kube_client_version", "v1.36"],
    ],
    kube_version: "v1.36.0",
    replaced_apis: &[
        ("autoscaling/v2beta1", None),
        ("autoscaling/v2beta2", None),
        (
            "scheduling.k8s.io/v1alpha1",
            Some("scheduling.k8s.io/v1alpha2"),
        ),
        (
            "storagemigration.k8s.io/v1alpha1",
            Some("storagemigration.k8s.io/v1beta1"),
        ),
    ],
    type_names: [
        "common.Values",
        "*common.Capabilities",
        "common.KubeVersion",
        "common.VersionSet",
    ],
    further_kinds: &[
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
    ],
    has_new_functions: true,
    has_newer_toml: true,
    has_chart_as_map: true,
    keeps_version_suffix: true,
    keeps_trailing_space: true,
    drops_null_defaults: true,
    merges_documents: true,
    takes_json_objects: true,
    copies_dependencies: true,
    applies_on_server: true,
};

impl Helm {
    /// The one that [`ADVICE`] names.
    pub(crate) const NEWEST: Self = Self::V4;

    pub(crate) fn traits(self) -> &'static Traits {
        match self {
            Self::V3 => &V3,
            Self::V4 => &V4,
        }
    }
}

impl fmt::Display for Helm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V3 => "3",
            Self::V4 => "4",
        })
    }
}

impl FromStr for Helm {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "3" => Ok(Self::V3),
            "4" => Ok(Self::V4),
            _ => Err("expected 3 or 4"),
        }
    }
}
