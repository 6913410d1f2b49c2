//! What a chart may ask about the cluster.

use std::sync::Arc;

use super::Error;
use crate::helm::version::Helm;

/// The APIs that `helm template` of Helm 3 assumes, in its order.
const BUILT_IN_APIS: &[(&str, &[&str])] = &[
    ("", &["v1"]),
    (
        "admissionregistration.k8s.io/",
        &["v1", "v1alpha1", "v1beta1"],
    ),
    ("internal.apiserver.k8s.io/", &["v1alpha1"]),
    ("apps/", &["v1", "v1beta1", "v1beta2"]),
    ("authentication.k8s.io/", &["v1", "v1alpha1", "v1beta1"]),
    ("authorization.k8s.io/", &["v1", "v1beta1"]),
    ("autoscaling/", &["v1", "v2", "v2beta1", "v2beta2"]),
    ("batch/", &["v1", "v1beta1"]),
    ("certificates.k8s.io/", &["v1", "v1beta1", "v1alpha1"]),
    ("coordination.k8s.io/", &["v1alpha2", "v1beta1", "v1"]),
    ("discovery.k8s.io/", &["v1", "v1beta1"]),
    ("events.k8s.io/", &["v1", "v1beta1"]),
    ("extensions/", &["v1beta1"]),
    (
        "flowcontrol.apiserver.k8s.io/",
        &["v1", "v1beta1", "v1beta2", "v1beta3"],
    ),
    ("networking.k8s.io/", &["v1", "v1beta1"]),
    ("node.k8s.io/", &["v1", "v1alpha1", "v1beta1"]),
    ("policy/", &["v1", "v1beta1"]),
    ("rbac.authorization.k8s.io/", &["v1", "v1beta1", "v1alpha1"]),
    (
        "resource.k8s.io/",
        &["v1", "v1beta2", "v1beta1", "v1alpha3"],
    ),
    ("scheduling.k8s.io/", &["v1alpha1", "v1beta1", "v1"]),
    ("storage.k8s.io/", &["v1beta1", "v1", "v1alpha1"]),
    ("storagemigration.k8s.io/", &["v1alpha1"]),
    ("apiextensions.k8s.io/", &["v1beta1", "v1"]),
];

/// A cluster's version and APIs. The default is what `helm template` assumes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// `v`, at least two numbers, and perhaps a suffix.
    pub(super) kube_version: String,
    /// The same as it was typed, where Helm shows that.
    pub(super) typed_version: Option<String>,
    pub(super) api_versions: Arc<[String]>,
    pub(super) helm: Helm,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self::assumed_by(Helm::default())
    }
}

impl Capabilities {
    /// What `helm template` of this Helm assumes.
    pub fn assumed_by(helm: Helm) -> Self {
        let traits = helm.traits();
        let api_versions = BUILT_IN_APIS.iter().flat_map(|&(group, versions)| {
            versions
                .iter()
                .map(move |version| [group, version].concat())
        });
        let api_versions = api_versions.filter_map(|api| {
            match traits.replaced_apis.iter().find(|(old, _)| *old == api) {
                Some((_, new)) => new.map(Into::into),
                None => Some(api),
            }
        });
        Self {
            kube_version: traits.kube_version.into(),
            typed_version: traits
                .keeps_version_suffix
                .then(|| traits.kube_version.into()),
            api_versions: api_versions.collect(),
            helm,
        }
    }

    /// The same cluster, for a render as by this Helm.
    #[must_use]
    pub fn with_helm(self, helm: Helm) -> Self {
        Self { helm, ..self }
    }

    /// A real cluster with exactly these APIs, each as `apps/v1` or `apps/v1/Deployment`.
    /// Its version keeps a suffix such as `+rke2r1`, as in `helm install`.
    pub fn new(kube_version: &str, api_versions: Vec<String>) -> Result<Self, Error> {
        let (numbers, suffix) = split_version(kube_version)?;
        Ok(Self {
            kube_version: numbers + suffix,
            typed_version: None,
            api_versions: api_versions.into(),
            helm: Helm::default(),
        })
    }

    /// As `helm template --kube-version`, after which no suffix counts in a range of versions.
    pub fn with_kube_version(self, kube_version: &str) -> Result<Self, Error> {
        let typed = format!(
            "v{}",
            kube_version.strip_prefix('v').unwrap_or(kube_version)
        );
        let (kube_version, _) = split_version(kube_version)?;
        Ok(Self {
            kube_version,
            typed_version: self.helm.traits().keeps_version_suffix.then_some(typed),
            ..self
        })
    }

    /// As `helm template --api-versions`, which adds to the list.
    #[must_use]
    pub fn with_api_versions(self, more: impl IntoIterator<Item = String>) -> Self {
        let api_versions = self.api_versions.iter().cloned().chain(more).collect();
        Self {
            api_versions,
            ..self
        }
    }
}

/// The numbers, as `v1.2.3`, and what follows them.
fn split_version(text: &str) -> Result<(String, &str), Error> {
    let invalid = || Error::InvalidKubeVersion(text.to_owned());
    let bare = text.trim();
    let bare = bare.strip_prefix('v').unwrap_or(bare);
    let dotted = bare.split(|c: char| !c.is_ascii_digit() && c != '.').next();
    let parts = dotted.unwrap_or_default().split('.');
    let parts: Vec<_> = parts.take_while(|part| !part.is_empty()).collect();
    if parts.len() < 2 || (parts[0].starts_with('0') && parts[0] != "0") {
        return Err(invalid());
    }
    let plain = |part: &&str| part.parse::<u64>().map(|number| number.to_string());
    let numbers = parts.iter().map(plain).collect::<Result<Vec<_>, _>>();
    let numbers = numbers.map_err(|_| invalid())?.join(".");
    Ok((format!("v{numbers}"), &bare[parts.join(".").len()..]))
}
