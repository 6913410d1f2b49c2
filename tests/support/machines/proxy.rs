//! One address for the two API servers of a workload cluster.
//!
//! The in-memory server has the Nodes, the control plane's pods and etcd, but can hold no addon
//! and knows no eviction. A real server has everything else.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, USER_AGENT};
use axum::http::request::Parts;
use axum::http::{self, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use reqwest::{Certificate, Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::io::copy_bidirectional;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::support::api_server::{ApiServer, User};
use crate::support::wait::block_on;

/// Parts of the user agents of the managers that work on the in-memory server.
const IN_MEMORY_AGENTS: [&str; 2] = ["kubeadm", "cluster-api-docker"];

pub struct Proxy {
    address: SocketAddr,
    servers: Arc<Servers>,
    task: JoinHandle<()>,
}

struct Servers {
    real: Client,
    real_address: SocketAddr,
    in_memory: Client,
    in_memory_port: OnceLock<u16>,
}

impl Proxy {
    pub fn start(real: &ApiServer) -> Self {
        let ca = Certificate::from_pem(real.ca().as_bytes()).expect("a certificate");
        // HTTP/2 cannot upgrade a connection, as a port-forward does.
        let client = || Client::builder().no_proxy().http1_only();
        // The in-memory server's authority does not exist yet.
        let unverified = client().tls_danger_accept_invalid_certs(true);
        let servers = Arc::new(Servers {
            real: client().tls_certs_only([ca]).build().expect("a client"),
            real_address: real.address(),
            in_memory: unverified.build().expect("a client"),
            in_memory_port: OnceLock::new(),
        });
        let router = Router::new().fallback(forward).with_state(servers.clone());
        block_on(async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
            let listener = listener.expect("a port");
            Self {
                address: listener.local_addr().expect("an address"),
                servers,
                task: tokio::spawn(async { axum::serve(listener, router).await.expect("serve") }),
            }
        })
    }

    /// Until this is called, requests for the in-memory server fail.
    pub fn set_in_memory_port(&self, port: u16) {
        (self.servers.in_memory_port.set(port)).expect("one port for each cluster");
    }

    pub fn kubeconfig(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "anyone"}}],
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}", self.address)}}],
            "users": [{"name": "anyone", "user": {"token": "unused"}}],
        })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Servers {
    fn request(&self, head: &Parts) -> Option<RequestBuilder> {
        let (method, uri) = (head.method.clone(), &head.uri);
        let request = if is_for_in_memory_server(head) {
            let url = format!("https://127.0.0.1:{}{uri}", self.in_memory_port.get()?);
            self.in_memory.request(method, url)
        } else {
            let url = format!("https://{}{uri}", self.real_address);
            (self.real.request(method, url)).bearer_auth(User::Operator.token())
        };
        let mut headers = head.headers.clone();
        // The in-memory server tells its clusters apart by the port in `Host`.
        headers.remove(HOST);
        headers.remove(AUTHORIZATION);
        Some(request.headers(headers))
    }
}

fn is_for_in_memory_server(head: &Parts) -> bool {
    let path = head.uri.path();
    let agent = head.headers.get(USER_AGENT).and_then(|it| it.to_str().ok());
    let is_provider = agent.is_some_and(|it| IN_MEMORY_AGENTS.iter().any(|part| it.contains(part)));
    // The managers probe `/` before the first machine is up, and would wait 30 s after a failure.
    path.starts_with("/api/v1/nodes")
        || path.ends_with("/portforward")
        || (is_provider && path != "/")
}

async fn forward(State(servers): State<Arc<Servers>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let (Some(request), Ok(body)) = (servers.request(&head), to_bytes(body, usize::MAX).await)
    else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    let Ok(answer) = request.body(body).send().await else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    if answer.status() == StatusCode::SWITCHING_PROTOCOLS
        && let Some(caller) = head.extensions.remove::<OnUpgrade>()
    {
        let response = (answer.status(), answer.headers().clone()).into_response();
        tokio::spawn(tunnel(caller, answer));
        return response;
    }
    http::Response::from(answer).map(Body::new)
}

/// Carries bytes both ways, until one side hangs up.
async fn tunnel(caller: OnUpgrade, answer: reqwest::Response) {
    if let (Ok(caller), Ok(mut server)) = tokio::join!(caller, answer.upgrade()) {
        drop(copy_bidirectional(&mut TokioIo::new(caller), &mut server).await);
    }
}
