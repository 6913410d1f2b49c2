//! The order in which objects can be created.

use super::ObjectId;

/// Objects of one wave need only objects of earlier waves, so a wave is sent at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wave {
    /// What other objects are in, or are of.
    Definitions,
    /// What pods and bindings refer to, and what governs pods as they are admitted.
    Settings,
    /// Bindings, which the server checks against their roles.
    Bindings,
    /// Workloads and custom resources.
    Rest,
    /// What announces the other objects or intercepts requests for them. A webhook that came
    /// before its pods would refuse the rest of its own chart.
    Entrances,
}

impl Wave {
    pub(super) fn of(id: &ObjectId) -> Self {
        match (id.group.as_str(), id.kind.as_str()) {
            ("", "Namespace") | ("apiextensions.k8s.io", _) => Self::Definitions,
            ("", "Pod" | "ReplicationController") => Self::Rest,
            // A token Secret is removed again unless its ServiceAccount exists.
            ("", "Secret")
            | ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => Self::Bindings,
            (
                ""
                | "rbac.authorization.k8s.io"
                | "scheduling.k8s.io"
                | "storage.k8s.io"
                | "node.k8s.io"
                | "policy",
                _,
            )
            | ("networking.k8s.io", "NetworkPolicy" | "IngressClass") => Self::Settings,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _)
            | ("cluster.x-k8s.io", "ClusterClass") => Self::Entrances,
            _ => Self::Rest,
        }
    }
}

/// Groups items into their waves, the earliest first.
pub(super) fn waves<T>(items: &[T], id: impl Fn(&T) -> &ObjectId) -> Vec<Vec<&T>> {
    let mut waves = std::collections::BTreeMap::<Wave, Vec<&T>>::new();
    for item in items {
        waves.entry(Wave::of(id(item))).or_default().push(item);
    }
    waves.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_object_follows_what_it_needs() {
        let ids = [
            (
                "admissionregistration.k8s.io",
                "ValidatingWebhookConfiguration",
            ),
            ("cluster.x-k8s.io", "ClusterClass"),
            ("example.org", "Namespace"),
            ("apps", "DaemonSet"),
            ("rbac.authorization.k8s.io", "RoleBinding"),
            ("", "Secret"),
            ("rbac.authorization.k8s.io", "Role"),
            ("", "ServiceAccount"),
            ("apiextensions.k8s.io", "CustomResourceDefinition"),
        ]
        .map(|(group, kind)| ObjectId {
            group: group.into(),
            kind: kind.into(),
            ..ObjectId::default()
        });
        let kinds: Vec<String> = waves(&ids, |id| id)
            .iter()
            .map(|wave| {
                wave.iter()
                    .map(|id| id.kind.as_str())
                    .collect::<Vec<_>>()
                    .join(" ")
            })
            .collect();
        assert_eq!(
            kinds,
            [
                "CustomResourceDefinition",
                "Role ServiceAccount",
                "RoleBinding Secret",
                "Namespace DaemonSet",
                "ValidatingWebhookConfiguration ClusterClass",
            ]
        );
    }
}
