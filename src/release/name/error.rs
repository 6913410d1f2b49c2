//! Why text is not a release's name or version.

/// Leaves room for both versions within the 253 characters of an object's name.
pub(crate) const MAX_PART_LENGTH: usize = 80;

/// Text that does not name a release, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum NameError {
    #[error(
        "{field} {value:?} cannot be part of a release's name: use up to {MAX_PART_LENGTH} \
         lower-case letters and digits, with dashes or dots between them"
    )]
    Part { field: &'static str, value: String },
    #[error("{0:?} is not a Kubernetes version such as 1.32, v1.32 or v1.32.3")]
    Kubernetes(String),
    #[error("{0:?} is not a Kubernetes version with a patch number, such as v1.32.3")]
    KubernetesPatch(String),
    #[error("{0:?} is not a release version such as v3, v1-alpha.2 or v0-sha.abc1234")]
    Version(String),
    #[error(
        "{0:?} is not a release name of the form <provider>-<name>-<major>-<minor>-<version>, \
         such as openstack-scs-1-32-v1"
    )]
    Release(String),
}
