//! What hosted registries do differently, as a proxy before a real one.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::github::Server;
use super::registry::Registry;
use super::site::SECRET;

/// One way in which a service differs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    /// ECR: tags come one to a page, with a token for the next in `Link`. A tag in `last` is an error.
    OpaqueLast,
    /// Harbor and ghcr.io: each request whose path has this text gets this status.
    Refuses(&'static str, u16),
    /// Artifactory: a missing manifest is forbidden.
    HidesMissing,
    /// Quay: an image's config is checked, and only a token for `push` makes a repository. Needs a login.
    Quay,
    /// ghcr.io: a personal token works at the token endpoint, or in base64. Needs a login.
    Ghcr,
}

pub struct Hosted {
    server: Server,
    service: Arc<Service>,
}

struct Service {
    registry: Registry,
    http: reqwest::Client,
    quirks: Mutex<Vec<Quirk>>,
    has_repository: Mutex<bool>,
}

impl Hosted {
    pub fn start(quirks: &[Quirk]) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let service = Arc::new(Service {
            registry: Registry::open(),
            http: http.build().expect("a client"),
            quirks: Mutex::new(quirks.into()),
            has_repository: Mutex::default(),
        });
        let server = Server::start(Router::new().fallback(answer).with_state(service.clone()));
        Self { server, service }
    }

    pub fn set(&self, quirks: &[Quirk]) {
        *self.service.quirks.lock() = quirks.into();
    }

    /// `host/acme/stacks`.
    pub fn repository(&self) -> String {
        format!(
            "{}/acme/stacks",
            self.server.url().trim_start_matches("http://")
        )
    }

    /// The registry behind it.
    pub fn registry(&self) -> &Registry {
        &self.service.registry
    }
}

async fn answer(State(service): State<Arc<Service>>, head: Parts, body: Bytes) -> Response {
    let (quirks, uri) = (service.quirks.lock().clone(), head.uri.to_string());
    for quirk in &quirks {
        let own = match *quirk {
            Quirk::Refuses(part, code) if uri.contains(part) => Some(status(code)),
            Quirk::Quay | Quirk::Ghcr => service.check_login(&head, *quirk),
            _ => None,
        };
        if let Some(own) = own {
            return own;
        }
    }
    if quirks.contains(&Quirk::OpaqueLast) && head.uri.path().ends_with("/tags/list") {
        return service.page_of_tags(&head).await;
    }
    let is_manifest = uri.contains("/manifests/");
    if quirks.contains(&Quirk::Quay)
        && is_manifest
        && head.method == Method::PUT
        && !service.has_valid_config(&body).await
    {
        return status(400);
    }
    let url = format!("http://{}{uri}", service.registry.host);
    let request = service.http.request(head.method, url).headers(head.headers);
    let upstream = request
        .body(body)
        .send()
        .await
        .expect("the registry's answer");
    if quirks.contains(&Quirk::HidesMissing) && is_manifest && upstream.status() == 404 {
        return status(403);
    }
    let (code, headers) = (upstream.status(), upstream.headers().clone());
    (
        code,
        headers,
        Body::from(upstream.bytes().await.expect("a body")),
    )
        .into_response()
}

fn status(code: u16) -> Response {
    StatusCode::from_u16(code)
        .expect("a status")
        .into_response()
}

impl Service {
    async fn page_of_tags(&self, head: &Parts) -> Response {
        let (path, query) = (head.uri.path(), head.uri.query().unwrap_or_default());
        let token = query.split_once("last=").map_or("page-0", |it| it.1);
        let Some(Ok(page)) = token.strip_prefix("page-").map(str::parse::<usize>) else {
            return status(405);
        };
        let all = self
            .http
            .get(format!("http://{}{path}", self.registry.host))
            .send()
            .await;
        let all = all
            .expect("the registry's answer")
            .bytes()
            .await
            .expect("a body");
        let all: Value = serde_json::from_slice(&all).expect("a list");
        let link = (!all["tags"][page + 1].is_null()).then(|| {
            [(
                "link",
                format!("<{path}?last=page-{}>; rel=\"next\"", page + 1),
            )]
        });
        (link, json!({"tags": [all["tags"][page]]}).to_string()).into_response()
    }

    /// The answer, unless the request goes on to the registry. The password is [`SECRET`].
    fn check_login(&self, head: &Parts, quirk: Quirk) -> Option<Response> {
        let header = |name| head.headers.get(name).and_then(|it| it.to_str().ok());
        let given = header("authorization").unwrap_or_default();
        if head.uri.path() == "/token" {
            let login = given
                .strip_prefix("Basic ")
                .and_then(|it| BASE64_STANDARD.decode(it).ok());
            if !login.is_some_and(|login| login.ends_with(format!(":{SECRET}").as_bytes())) {
                return Some(status(401));
            }
            *self.has_repository.lock() |=
                quirk == Quirk::Ghcr || head.uri.to_string().contains("push");
            return Some(axum::Json(json!({"token": "issued"})).into_response());
        }
        match given {
            "Bearer issued" if *self.has_repository.lock() => None,
            _ if quirk == Quirk::Ghcr
                && given == format!("Bearer {}", BASE64_STANDARD.encode(SECRET)) =>
            {
                None
            }
            _ if quirk == Quirk::Ghcr && !given.is_empty() => Some(status(403)),
            _ => {
                let challenge = format!(
                    r#"Bearer realm="http://{}/token",service="hosted""#,
                    header("host")?
                );
                Some((StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response())
            }
        }
    }

    async fn has_valid_config(&self, manifest: &[u8]) -> bool {
        let manifest: Value = serde_json::from_slice(manifest).expect("a manifest");
        let config = &manifest["config"];
        if config["mediaType"] != "application/vnd.oci.image.config.v1+json" {
            return true;
        }
        let digest = config["digest"].as_str().expect("a digest");
        let url = format!(
            "http://{}/v2/acme/stacks/blobs/{digest}",
            self.registry.host
        );
        let blob = self
            .http
            .get(url)
            .send()
            .await
            .expect("the registry's answer");
        let config: Value = blob.json().await.expect("a config");
        config["rootfs"].is_object()
            && config["architecture"].is_string()
            && config["os"].is_string()
    }
}
