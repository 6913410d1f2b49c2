//! Requests that are no reads or writes of objects: evictions, the service proxy and `/metrics`.

use http::{Method, StatusCode};
use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::{Pod, Service};
use serde_json::json;

use super::connection::{Connection, JSON, READ_TIME_LIMIT, Response};
use super::error::{Error, refusal};
use super::path::{Path, escape};
use super::request::request;

/// The rest of a longer line of `/metrics` is dropped.
const MAX_LINE_BYTES: usize = 4096;

impl Connection {
    /// Evicts the pod, unless it is gone or another has its name. A disruption budget may refuse.
    pub async fn evict(&self, namespace: &str, name: &str, uid: &str) -> Result<(), Error> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        let url = Path::of::<Pod>(namespace, name)
            .join("eviction")
            .to_string();
        // A budget refuses with 429, which here is no overload to sit out.
        let request = request(Method::POST, &url, JSON, Some((JSON, &eviction)))?;
        let answer = self.exchange_once(request).await?;
        match answer.status() {
            StatusCode::NOT_FOUND | StatusCode::CONFLICT => Ok(()),
            status if status.is_success() => Ok(()),
            status => Err(refusal(status, answer.body())),
        }
    }

    /// Sends an instant query to a Prometheus through the service proxy, and returns any answer.
    pub async fn query_prometheus(
        &self,
        (namespace, service, port): (&str, &str, &str),
        query: &str,
    ) -> Result<Response, Error> {
        let service = Path::of::<Service>(namespace, &format!("{service}:{port}"));
        let url = format!("{service}/proxy/api/v1/query?query={}", escape(query));
        self.exchange_once(request(Method::GET, &url, JSON, None)?)
            .await
    }

    /// Passes on each line of the API server's own metrics, which can be tens of megabytes.
    pub async fn each_metric(&self, mut each: impl FnMut(&str)) -> Result<(), Error> {
        let (mut body, mut line) = (self.open_stream("/metrics").await?, Vec::new());
        let read = async {
            while let Some(frame) = body.frame().await {
                let data = frame?.into_data().unwrap_or_default();
                for part in data.split_inclusive(|byte| *byte == b'\n') {
                    line.extend(part.iter().take(MAX_LINE_BYTES - line.len()));
                    if part.ends_with(b"\n") {
                        each(String::from_utf8_lossy(&line).trim_end());
                        line.clear();
                    }
                }
            }
            Ok(())
        };
        self.within(READ_TIME_LIMIT, read).await
    }
}
