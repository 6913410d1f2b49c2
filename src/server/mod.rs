//! The operator's HTTP endpoints: probes, metrics, hooks and admission.

mod admission;
mod hooks;
mod tls;

use std::io;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use tokio::net::TcpListener;

pub use self::admission::admission;
pub use self::hooks::{FailurePolicies, FailurePolicy, hooks};
use self::tls::TlsListener;
use crate::controller::{Operator, scrape};

/// Where to listen, as Go programs take it: `host:port`, `:port` for every interface, or `0` for nowhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress(Option<(String, u16)>);

/// The text is no address.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected host:port, :port, or 0 to turn it off")]
pub struct InvalidAddress;

impl FromStr for BindAddress {
    type Err = InvalidAddress;

    fn from_str(text: &str) -> Result<Self, InvalidAddress> {
        if matches!(text, "0" | "") {
            return Ok(Self(None));
        }
        let (host, port) = text.rsplit_once(':').ok_or(InvalidAddress)?;
        Ok(Self(Some((
            host.trim_matches(['[', ']']).into(),
            port.parse().map_err(|_| InvalidAddress)?,
        ))))
    }
}

/// Binds the address and serves `routes` there for as long as the process runs.
pub async fn serve(what: &str, address: &BindAddress, routes: Router) -> io::Result<()> {
    let Some((host, port)) = &address.0 else {
        return Ok(());
    };
    tokio::spawn(axum::serve(bind(what, host, *port).await?, routes).into_future());
    Ok(())
}

/// The same over TLS, on every interface, with the `tls.crt` and `tls.key` in the folder `certificates`.
pub async fn serve_tls(
    what: &str,
    port: u16,
    certificates: &Path,
    routes: Router,
) -> io::Result<()> {
    let listener = TlsListener::new(bind(what, "", port).await?, certificates);
    let listener =
        listener.map_err(|error| io::Error::other(format!("cannot serve {what}: {error}")))?;
    let routes = routes.layer(map_response(async |response| close_connection(response)));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

/// Makes the caller connect anew for its next call.
///
/// An open connection stays with a pod that its Service has dropped. The call that is on it when the
/// process exits would fail, since the API server does not send a POST twice.
fn close_connection(mut response: Response) -> Response {
    let close = HeaderValue::from_static("close");
    response.headers_mut().insert(header::CONNECTION, close);
    response
}

async fn bind(what: &str, host: &str, port: u16) -> io::Result<TcpListener> {
    // `::` takes IPv4 too, and `0.0.0.0` is for hosts without IPv6.
    let bound = match TcpListener::bind((if host.is_empty() { "::" } else { host }, port)).await {
        Err(_) if host.is_empty() => TcpListener::bind(("0.0.0.0", port)).await,
        bound => bound,
    };
    let listener = bound.map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot serve {what} on {host}:{port}: {error}"),
        )
    })?;
    tracing::info!(address = %listener.local_addr()?, "serving {what}");
    Ok(listener)
}

/// `/healthz`, and `/readyz`, which fails for as long as `unready` gives a cause.
pub fn probes(unready: impl Fn() -> Option<String> + Clone + Send + Sync + 'static) -> Router {
    let ready = move || {
        std::future::ready(match unready() {
            Some(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause),
            None => (StatusCode::OK, "ok".into()),
        })
    };
    Router::new()
        .route("/healthz", get(async || "ok"))
        .route("/readyz", get(ready))
}

/// `/metrics`.
pub fn metrics(operator: Arc<Operator>) -> Router {
    let content_type = [(
        header::CONTENT_TYPE,
        "application/openmetrics-text; version=1.0.0; charset=utf-8",
    )];
    let answer = move || {
        let text = scrape(&operator).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        std::future::ready(text.map(|text| (content_type, text)))
    };
    Router::new().route("/metrics", get(answer))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_go_reads_them() {
        let parsed = |text: &str| text.parse().map(|BindAddress(address)| address);
        assert_eq!(parsed(":8080"), Ok(Some((String::new(), 8080))));
        assert_eq!(parsed("[::1]:1"), Ok(Some(("::1".into(), 1))));
        assert_eq!(parsed("0"), Ok(None));
        assert_eq!(parsed("8080"), Err(InvalidAddress));
    }
}
