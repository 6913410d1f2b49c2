//! What a class chart may create.
//!
//! The operator applies a class with its own wide rights, for anyone who can create a ClusterStack.

use crate::cluster::ObjectId;
use crate::problem::Problem;
use crate::reason::Reason;

/// What class charts may create in addition to the default. By default they may create namespaced
/// objects in their own namespace, except Secrets, RBAC and our own kinds.
#[derive(Clone, Debug, Default)]
pub struct ClassPolicy {
    /// Allowed kinds among Secrets, RBAC, our own and cluster-scoped kinds, each as `Kind` or
    /// `Kind.group`.
    pub kinds: Vec<String>,
    /// Other namespaces.
    pub namespaces: Vec<String>,
}

impl ClassPolicy {
    /// Whether releases of several namespaces could have the object.
    pub fn spans_namespaces(&self, id: &ObjectId) -> bool {
        (id.namespace.as_ref()).is_none_or(|it| self.namespaces.contains(it))
    }

    /// Fails if a release in `own_namespace` may not touch the object.
    pub fn check(&self, id: &ObjectId, own_namespace: &str) -> Result<(), Problem> {
        let refuse = |why: &str, flag: String| {
            let message = format!(
                "the class chart may not create {id}, which is {why}; an administrator can allow it with {flag}"
            );
            Err(Problem::stall(Reason::ClassNotAllowed, message))
        };
        let restricted = if id.namespace.is_none() {
            Some("cluster-scoped")
        } else if id.is("", "Secret") {
            Some("a Secret")
        } else if id.group == "clusterstack.x-k8s.io" {
            // The operator trusts a release's pins and stored content, so a forged release would
            // bypass the checks of signatures and allowed sources.
            Some("one of the operator's own kinds")
        } else {
            (id.group == "rbac.authorization.k8s.io").then_some("RBAC")
        };
        let kind = if id.group.is_empty() {
            id.kind.clone()
        } else {
            format!("{}.{}", id.kind, id.group)
        };
        match (restricted, &id.namespace) {
            (Some(why), _) if !self.kinds.contains(&kind) => {
                refuse(why, format!("--allow-class-kind={kind}"))
            }
            (_, Some(namespace))
                if namespace != own_namespace && !self.namespaces.contains(namespace) =>
            {
                refuse(
                    "in another namespace",
                    format!("--allow-class-namespace={namespace}"),
                )
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flag_allows_what_it_names_and_no_more() {
        let widened = ClassPolicy {
            kinds: vec!["Secret".into(), "Pool.example.org".into()],
            namespaces: vec!["shared".into()],
        };
        for (group, kind, namespace, by_default, when_widened) in [
            ("", "ConfigMap", Some("home"), true, true),
            ("", "ConfigMap", Some("shared"), false, true),
            ("", "Secret", Some("home"), false, true),
            ("", "Secret", Some("other"), false, false),
            ("example.org", "Pool", None, false, true),
            ("example.com", "Pool", None, false, false),
            (
                "rbac.authorization.k8s.io",
                "Role",
                Some("home"),
                false,
                false,
            ),
        ] {
            let id = ObjectId {
                group: group.into(),
                kind: kind.into(),
                namespace: namespace.map(Into::into),
                name: "a".into(),
            };
            assert_eq!(
                ClassPolicy::default().check(&id, "home").is_ok(),
                by_default,
                "{id}"
            );
            assert_eq!(widened.check(&id, "home").is_ok(), when_widened, "{id}");
        }
    }
}
