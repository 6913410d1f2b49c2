//! Whether the operator may write Clusters, which only rollouts need.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use serde_json::json;
use tokio::time::Instant;

use crate::capi;
use crate::cluster::{Connection, Path};
use crate::management::Context;
use crate::problem::Problem;
use crate::reason::Reason;

const TRUSTED_FOR: Duration = Duration::from_mins(1);

/// When the right was last confirmed, by namespace.
#[derive(Default)]
pub struct Rights(BTreeMap<String, Instant>);

impl Rights {
    pub async fn check(&mut self, management: &Connection, namespace: &str) -> Result<(), Problem> {
        if (self.0.get(namespace)).is_some_and(|at| at.elapsed() < TRUSTED_FOR) {
            return Ok(());
        }
        let request = json!({"verb": "patch", "group": capi::GROUP, "resource": "clusters", "namespace": namespace});
        let (path, review) = (
            Path::all::<SelfSubjectAccessReview>(None),
            json!({"spec": {"resourceAttributes": request}}),
        );
        let status = (management.review(&path, &review).await)
            .context("asking for the right to write Clusters")?;
        if status["allowed"] != true {
            let message = format!(
                "the operator may not patch Clusters in namespace {namespace}; set rollouts.enabled=true in its chart, or spec.clusterWrites to External"
            );
            return Err(Problem::stall(Reason::AccessDenied, message));
        }
        self.0.retain(|_, at| at.elapsed() < TRUSTED_FOR);
        self.0.insert(namespace.into(), Instant::now());
        Ok(())
    }
}
