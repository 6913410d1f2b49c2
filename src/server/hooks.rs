//! Cluster API's Runtime SDK hooks.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::routing::post;
use axum::{Json, Router};
use serde::Serialize;
use serde_json::{Value, json};

use crate::controller::{Operator, UpgradeGate, deletion_hold, upgrade_blocker};

const API_VERSION: &str = "hooks.runtime.cluster.x-k8s.io/v1alpha1";
const RETRY_UPGRADE_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
struct Handler {
    hook: &'static str,
    /// The Go operator's where it has one, so that an ExtensionConfig made for that one keeps working.
    name: &'static str,
    holds: Option<Gate>,
}

/// What a handler can hold back.
#[derive(Clone, Copy)]
enum Gate {
    Upgrade(UpgradeGate),
    Deletion,
}

const HANDLERS: [Handler; 4] = [
    Handler {
        hook: "AfterControlPlaneInitialized",
        name: "after-control-plane-initialized",
        holds: None,
    },
    Handler {
        hook: "BeforeClusterUpgrade",
        name: "before-cluster-upgrade",
        holds: Some(Gate::Upgrade(UpgradeGate::BeforeUpgrade)),
    },
    Handler {
        hook: "AfterClusterUpgrade",
        name: "after-cluster-upgrade",
        holds: Some(Gate::Upgrade(UpgradeGate::AfterUpgrade)),
    },
    Handler {
        hook: "BeforeClusterDelete",
        name: "before-cluster-delete",
        holds: Some(Gate::Deletion),
    },
];

/// What Cluster API does when a hook cannot be reached.
#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum FailurePolicy {
    /// It waits
    Fail,
    /// It goes on
    Ignore,
}

/// The policy of each sort of hook.
#[derive(Clone, Copy)]
pub struct FailurePolicies {
    pub upgrade: FailurePolicy,
    pub deletion: FailurePolicy,
}

/// Discovery and the handlers. They start nothing: the controllers act on the Cluster itself.
pub fn hooks(operator: &Arc<Operator>, policies: FailurePolicies) -> Router {
    let mut routes = Router::new().route(
        &format!("/{API_VERSION}/discovery"),
        post(move || async move { discovery(policies) }),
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

fn discovery(policies: FailurePolicies) -> Json<Value> {
    let handlers = HANDLERS.map(|Handler { hook, name, holds }| {
        let policy = match holds {
            // A hook that never blocks has no reason to stop a Cluster when it fails.
            None => FailurePolicy::Ignore,
            Some(Gate::Upgrade(_)) => policies.upgrade,
            Some(Gate::Deletion) => policies.deletion,
        };
        json!({
            "name": name,
            "requestHook": {"apiVersion": API_VERSION, "hook": hook},
            "timeoutSeconds": 10,
            "failurePolicy": policy,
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
            Ok(Some((why, retry_after))) => {
                // Zero would let Cluster API go on.
                (response["message"], response["retryAfterSeconds"]) =
                    (why.into(), retry_after.as_secs().max(1).into());
            }
            Err(why) => (response["message"], response["status"]) = (why.into(), "Failure".into()),
        }
        Json(response)
    }

    /// Why Cluster API must wait, if it must, and when it is to ask again.
    async fn decide(
        self,
        operator: &Operator,
        body: &[u8],
    ) -> Result<Option<(String, Duration)>, String> {
        let request: Value = serde_json::from_slice(body)
            .map_err(|error| format!("the request is not JSON: {error}"))?;
        let cluster = &request["cluster"];
        if !cluster["metadata"]["name"].is_string() {
            return Err("the request has no cluster.metadata.name".into());
        }
        let (management, scope) = (&operator.management, &operator.settings.scope);
        match self.holds {
            None => Ok(None),
            Some(Gate::Upgrade(moment)) => {
                let blocker = upgrade_blocker(management, scope, cluster, moment).await;
                let blocker = blocker.map_err(|problem| problem.message)?;
                Ok(blocker.map(|why| (why, RETRY_UPGRADE_AFTER)))
            }
            Some(Gate::Deletion) => {
                let hold = Box::pin(deletion_hold(operator, cluster)).await;
                Ok(hold.map(|it| (it.message, it.retry_after)))
            }
        }
    }
}
