//! The validating webhook.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::controller::{Operator, validate};

/// A review holds two versions of an object, of up to 3 MiB each.
const MAX_REVIEW_BYTES: usize = 7 << 20;

/// `/validate`, for Clusters, ClusterStacks and ClusterStackReleases.
pub fn admission(operator: &Arc<Operator>) -> Router {
    Router::new()
        .route("/validate", post(review))
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
        .with_state(operator.clone())
}

async fn review(
    State(operator): State<Arc<Operator>>,
    Json(review): Json<Value>,
) -> Result<Json<Value>, (StatusCode, String)> {
    let request = &review["request"];
    let (Some(uid), Some(kind)) = (request["uid"].as_str(), request["kind"]["kind"].as_str())
    else {
        return Err((
            StatusCode::BAD_REQUEST,
            "the review lacks request.uid or request.kind".into(),
        ));
    };
    // Not knowing is a failed call, so the webhook's failurePolicy decides.
    let found = validate(
        &operator.management,
        &operator.settings.scope,
        kind,
        request,
    )
    .await;
    let found = found.map_err(|problem| (StatusCode::SERVICE_UNAVAILABLE, problem.message))?;
    let status = found.map(|message| json!({"code": 403, "message": message}));
    Ok(Json(json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {"uid": uid, "allowed": status.is_none(), "status": status},
    })))
}
