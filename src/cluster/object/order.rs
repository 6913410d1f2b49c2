//! The order in which objects are created and deleted.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::ObjectId;

/// Objects of one tier need only objects of earlier tiers, so a tier is sent at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    /// The objects that contain or define others, such as Namespaces and CRDs.
    Definitions,
    /// The objects that pods and bindings refer to, or that govern the admission of pods.
    Settings,
    /// Bindings and Secrets.
    Bindings,
    Workloads,
    /// APIServices, which route to the workloads. When deleting, Services too.
    Services,
    /// Custom resources and whatever else a workload may act on.
    Resources,
    /// The objects that announce others or intercept requests for them. A webhook that was applied
    /// before its pods would reject the rest of its own chart.
    Entrances,
}

impl Tier {
    fn of(id: &ObjectId) -> Self {
        match (id.group.as_str(), id.kind.as_str()) {
            ("", "Namespace") | ("apiextensions.k8s.io", _) => Self::Definitions,
            ("", "Pod" | "ReplicationController") | ("apps" | "batch", _) => Self::Workloads,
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
            ("apiregistration.k8s.io", _) => Self::Services,
            ("admissionregistration.k8s.io", _) | ("cluster.x-k8s.io", "ClusterClass") => {
                Self::Entrances
            }
            _ => Self::Resources,
        }
    }
}

impl ObjectId {
    /// Whether it is a custom resource, or of another kind that a workload acts on, such as an Ingress.
    pub fn is_for_a_controller(&self) -> bool {
        Tier::of(self) == Tier::Resources
    }
}

/// Groups items into the tiers in which they are applied. Each costs a round trip, so they are few.
///
/// A binding goes with its role: only a user who may not bind any role needs that first.
pub fn apply_tiers<T>(items: &[T], object: impl Fn(&T) -> (&ObjectId, &Json)) -> Vec<Vec<&T>> {
    group(items, |item| {
        let (id, body) = object(item);
        match Tier::of(id) {
            // Kubernetes deletes a token Secret whose ServiceAccount does not exist.
            Tier::Bindings if body["type"] == "kubernetes.io/service-account-token" => {
                Tier::Bindings
            }
            Tier::Bindings => Tier::Settings,
            Tier::Services => Tier::Workloads,
            tier => tier,
        }
    })
}

/// Groups items into the tiers in which they are deleted, which is the reverse.
///
/// A Service goes before the workloads, since one of them may have to release its load balancer.
pub fn delete_tiers<T>(items: &[T], id: impl Fn(&T) -> &ObjectId) -> Vec<Vec<&T>> {
    let mut tiers = group(items, |item| match id(item) {
        id if id.is("", "Service") => Tier::Services,
        id => Tier::of(id),
    });
    tiers.reverse();
    tiers
}

fn group<T>(items: &[T], tier: impl Fn(&T) -> Tier) -> Vec<Vec<&T>> {
    let mut tiers = BTreeMap::<Tier, Vec<&T>>::new();
    for item in items {
        tiers.entry(tier(item)).or_default().push(item);
    }
    tiers.into_values().collect()
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use serde_json::json;

    use super::*;

    static TOKEN: LazyLock<Json> =
        LazyLock::new(|| json!({"type": "kubernetes.io/service-account-token"}));

    #[test]
    fn each_object_comes_after_what_it_needs_and_goes_before_it() {
        let ids = [
            ("admissionregistration.k8s.io", "Webhook"),
            ("cluster.x-k8s.io", "ClusterClass"),
            ("example.org", "Namespace"),
            ("apps", "DaemonSet"),
            ("rbac.authorization.k8s.io", "RoleBinding"),
            ("", "Secret"),
            ("", "Service"),
            ("", "ServiceAccount"),
            ("apiextensions.k8s.io", "CRD"),
        ]
        .map(|(group, kind)| ObjectId {
            group: group.into(),
            kind: kind.into(),
            ..ObjectId::default()
        });
        let kinds = |tiers: Vec<Vec<&ObjectId>>| {
            let tier =
                |ids: &Vec<&ObjectId>| ids.iter().map(|id| &*id.kind).collect::<Vec<_>>().join(" ");
            tiers.iter().map(tier).collect::<Vec<_>>().join(", ")
        };
        assert_eq!(
            kinds(apply_tiers(&ids, |id| (id, &Json::Null))),
            "CRD, RoleBinding Secret Service ServiceAccount, DaemonSet, Namespace, Webhook ClusterClass"
        );
        assert_eq!(
            kinds(apply_tiers(&ids[5..8], |id| (id, &*TOKEN))),
            "Service ServiceAccount, Secret"
        );
        assert_eq!(
            kinds(delete_tiers(&ids, |id| id)),
            "Webhook ClusterClass, Namespace, Service, DaemonSet, RoleBinding Secret, ServiceAccount, CRD"
        );
    }
}
