//! The check at start that our CRDs are current, and that their kinds can be listed.
//!
//! Under an older CRD the API server drops fields in silence, and a rollout that cannot be seen
//! holds nothing back.

use std::time::Duration;

use http::StatusCode;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use parking_lot::Mutex;
use serde_json::Value as Json;

use crate::api;
use crate::cluster::{self, Path};
use crate::management::Management;
use crate::text::enumerate;

const INTERVAL: Duration = Duration::from_secs(3);
const APPLY: &str = "clusterstack crds | kubectl apply --server-side --force-conflicts -f -";

/// The result of the last check, which `/readyz` shows.
pub struct CrdCheck(Mutex<Option<String>>);

impl Default for CrdCheck {
    fn default() -> Self {
        Self(Mutex::new(Some("the CRDs are not checked yet".into())))
    }
}

impl CrdCheck {
    /// Why the operator must not start. None once the check has passed.
    pub fn blocker(&self) -> Option<String> {
        self.0.lock().clone()
    }

    /// Repeats the check until it passes, and logs each new result.
    pub async fn wait(&self, management: &Management) {
        while let Some(blocker) = check_all(management).await {
            if self.blocker().as_ref() != Some(&blocker) {
                tracing::error!("nothing is reconciled: {blocker}");
                *self.0.lock() = Some(blocker);
            }
            tokio::time::sleep(INTERVAL).await;
        }
        *self.0.lock() = None;
    }
}

#[derive(Debug, thiserror::Error)]
enum CrdError {
    #[error("the CRD {0} is missing")]
    Missing(String),
    #[error("the CRD {name} is older than this operator and lacks {}", enumerate(.missing, ", "))]
    Outdated { name: String, missing: Vec<String> },
    #[error("the operator may not {request}")]
    Forbidden { request: String },
    #[error("the operator cannot {request}: {cause}")]
    Failed {
        request: String,
        cause: cluster::Error,
    },
}

impl CrdError {
    fn of_request(request: String, cause: cluster::Error) -> Self {
        match cause.status() {
            Some(StatusCode::FORBIDDEN) => Self::Forbidden { request },
            _ => Self::Failed { request, cause },
        }
    }
}

async fn check_all(management: &Management) -> Option<String> {
    let mut errors = Vec::new();
    for ours in api::crds() {
        errors.extend(check(management, &ours).await.err());
    }
    let mut parts: Vec<_> = errors.iter().map(ToString::to_string).collect();
    if (errors.iter()).any(|it| matches!(it, CrdError::Missing(_) | CrdError::Outdated { .. })) {
        parts.push(format!("apply this version's CRDs with `{APPLY}`"));
    }
    if (errors.iter()).any(|it| matches!(it, CrdError::Forbidden { .. })) {
        parts.push("give the operator the RBAC rules of this version's chart".into());
    }
    (!parts.is_empty()).then(|| parts.join("; "))
}

async fn check(management: &Management, ours: &Json) -> Result<(), CrdError> {
    let text = |pointer| {
        ours.pointer(pointer)
            .and_then(Json::as_str)
            .unwrap_or_default()
    };
    let name = text("/metadata/name").to_owned();
    let path = Path::all::<CustomResourceDefinition>(None).join(&name);
    let installed = (management.get(&path).await)
        .map_err(|error| CrdError::of_request(format!("read the CRD {name}"), error))?;
    let Some(installed) = installed else {
        return Err(CrdError::Missing(name));
    };
    let missing = api::missing_from(&installed, ours);
    if !missing.is_empty() {
        return Err(CrdError::Outdated { name, missing });
    }
    let objects = Path::api(text("/spec/group"), text("/spec/versions/0/name"))
        .within(management.namespace())
        .join(text("/spec/names/plural"));
    (management.probe_list(&objects).await)
        .map_err(|error| CrdError::of_request(format!("list {name}"), error))
}
