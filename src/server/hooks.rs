//! Cluster API's Runtime SDK hooks.

use std::sync::Arc;

use axum::body::Bytes;
use axum::routing::post;
use axum::{Json, Router};
use serde::Serialize;
use serde_json::{Value, json};

use crate::controller::{Operator, UpgradeGate, upgrade_blocker};

const API_VERSION: &str = "hooks.runtime.cluster.x-k8s.io/v1alpha1";
const RETRY_AFTER_SECONDS: u32 = 10;

#[derive(Clone, Copy)]
struct Handler {
    hook: &'static str,
    /// The Go operator's, so that an ExtensionConfig made for that one keeps working.
    name: &'static str,
    holds: Option<UpgradeGate>,
}

const HANDLERS: [Handler; 3] = [
    Handler {
        hook: "AfterControlPlaneInitialized",
        name: "after-control-plane-initialized",
        holds: None,
    },
    Handler {
        hook: "BeforeClusterUpgrade",
        name: "before-cluster-upgrade",
        holds: Some(UpgradeGate::BeforeUpgrade),
    },
    Handler {
        hook: "AfterClusterUpgrade",
        name: "after-cluster-upgrade",
        holds: Some(UpgradeGate::AfterUpgrade),
    },
];

/// What Cluster API does when a hook cannot be reached.
#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum FailurePolicy {
    /// It holds the upgrade back
    Fail,
    /// It goes on
    Ignore,
}

/// Discovery and the three handlers. They start nothing: the controllers act on the Cluster itself.
pub fn hooks(operator: &Arc<Operator>, policy: FailurePolicy) -> Router {
    let mut routes = Router::new().route(
        &format!("/{API_VERSION}/discovery"),
        post(move || async move { discovery(policy) }),
    );
    for handler in HANDLERS {
        let path = format!(
            "/{API_VERSION}/{}/{}",
            handler.hook.to_lowercase(),
            handler.name
        );
        let operator = operator.clone();
        routes = routes.route(
            &path,
            post(move |body: Bytes| async move { handler.answer(&operator, &body).await }),
        );
    }
    routes
}

fn discovery(policy: FailurePolicy) -> Json<Value> {
    let handlers = HANDLERS.map(|Handler { hook, name, holds }| {
        json!({
            "name": name,
            "requestHook": {"apiVersion": API_VERSION, "hook": hook},
            "timeoutSeconds": 10,
            // A hook that never blocks has no reason to stop a Cluster when it fails.
            "failurePolicy": holds.map_or(FailurePolicy::Ignore, |_| policy),
        })
    });
    Json(
        json!({"apiVersion": API_VERSION, "kind": "DiscoveryResponse", "status": "Success", "handlers": handlers}),
    )
}

impl Handler {
    async fn answer(self, operator: &Operator, body: &[u8]) -> Json<Value> {
        let mut response = json!({"apiVersion": API_VERSION, "kind": format!("{}Response", self.hook), "status": "Success"});
        if self.holds.is_some() {
            response["retryAfterSeconds"] = 0.into();
        }
        match self.decide(operator, body).await {
            Ok(None) => {}
            Ok(Some(why)) => {
                (response["message"], response["retryAfterSeconds"]) =
                    (why.into(), RETRY_AFTER_SECONDS.into());
            }
            Err(why) => (response["message"], response["status"]) = (why.into(), "Failure".into()),
        }
        Json(response)
    }

    /// Why Cluster API must wait, if it must.
    async fn decide(self, operator: &Operator, body: &[u8]) -> Result<Option<String>, String> {
        let request: Value = serde_json::from_slice(body)
            .map_err(|error| format!("the request is not JSON: {error}"))?;
        let cluster = &request["cluster"];
        if !cluster["metadata"]["name"].is_string() {
            return Err("the request has no cluster.metadata.name".into());
        }
        match self.holds {
            None => Ok(None),
            Some(moment) => upgrade_blocker(
                &operator.management,
                &operator.settings.scope,
                cluster,
                moment,
            )
            .await
            .map_err(|problem| problem.message),
        }
    }
}
