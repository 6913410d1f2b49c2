//! A go-between for an API server, which can stop at a write, let another go first, refuse
//! requests, outdate an answer, and hold back watches or expire them.

use std::future::pending;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::stream;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::kube::text;

const EXPIRED: &str = r#"{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","message":"too old","reason":"Expired","code":410}}"#;
const FORBIDDEN: &str = r#"{"kind":"Status","apiVersion":"v1","status":"Failure","message":"the relay refuses it","reason":"Forbidden","code":403}"#;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Watches {
    #[default]
    Flow,
    /// Events wait.
    Lag,
    /// The events that wait are lost, and each watch ends with 410.
    Expire,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Trap {
    #[default]
    None,
    Set {
        writes: u32,
        is_delivered: bool,
    },
    Sprung,
}

type Change = Box<dyn FnOnce() + Send>;

/// What happens to requests whose path has a text.
#[derive(Default)]
struct Rules {
    refused: Option<String>,
    refused_once: Option<String>,
    overtaken: Option<(String, Change)>,
    outdated: Option<(String, Change)>,
    /// So many are answered with 429.
    shed: Option<(String, u32)>,
}

/// Stands before any number of servers, and counts their writes together.
pub struct Relay {
    runtime: Runtime,
    rules: Arc<Mutex<Rules>>,
    trap: Arc<Mutex<Trap>>,
    watches: watch::Sender<Watches>,
}

#[derive(Clone)]
struct Route {
    http: reqwest::Client,
    server: String,
    token: String,
    rules: Arc<Mutex<Rules>>,
    trap: Arc<Mutex<Trap>>,
    watches: watch::Sender<Watches>,
}

impl Relay {
    pub fn new() -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        Self {
            runtime: runtime
                .worker_threads(1)
                .enable_all()
                .build()
                .expect("a runtime"),
            rules: Arc::default(),
            trap: Arc::default(),
            watches: watch::Sender::default(),
        }
    }

    /// A kubeconfig that leads through the relay to where this one leads.
    pub fn before(&self, kubeconfig: &Value) -> Value {
        let cluster = &kubeconfig["clusters"][0]["cluster"];
        let ca = BASE64_STANDARD.decode(text(&cluster["certificate-authority-data"]));
        let ca = reqwest::Certificate::from_pem(&ca.expect("base64")).expect("a certificate");
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([ca]);
        let route = Route {
            http: http.build().expect("a client"),
            server: text(&cluster["server"]).into(),
            token: text(&kubeconfig["users"][0]["user"]["token"]).into(),
            rules: self.rules.clone(),
            trap: self.trap.clone(),
            watches: self.watches.clone(),
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port");
        let mut relayed = kubeconfig.clone();
        relayed["clusters"][0]["cluster"] =
            json!({"server": format!("http://{}", listener.local_addr().expect("an address"))});
        listener.set_nonblocking(true).expect("a socket");
        self.runtime.spawn(async {
            let listener = tokio::net::TcpListener::from_std(listener).expect("a socket");
            axum::serve(listener, Router::new().fallback(forward).with_state(route)).await
        });
        relayed
    }

    /// Lets so many writes through and answers none after them. The next may still be delivered.
    pub fn stop_after(&self, writes: u32, is_delivered: bool) {
        *self.trap.lock() = Trap::Set {
            writes,
            is_delivered,
        };
    }

    pub fn has_stopped(&self) -> bool {
        *self.trap.lock() == Trap::Sprung
    }

    pub fn go_on(&self) {
        *self.trap.lock() = Trap::None;
    }

    /// Answers 403 to every request whose path has this text, or to none.
    pub fn refuse(&self, part: Option<&str>) {
        self.rules.lock().refused = part.map(Into::into);
    }

    /// Answers 403 to the next write whose path has this text.
    pub fn refuse_one_write(&self, part: &str) {
        self.rules.lock().refused_once = Some(part.into());
    }

    pub fn has_refused(&self) -> bool {
        self.rules.lock().refused_once.is_none()
    }

    /// Answers the next requests whose path has this text with 429, and asks for a pause of a second.
    pub fn shed(&self, part: &str, requests: u32) {
        self.rules.lock().shed = Some((part.into(), requests));
    }

    /// Runs `first` just before the next write, other than a dry run, whose path has this text.
    /// A text with `watch=true` picks a watch.
    pub fn overtake(&self, part: &str, first: impl FnOnce() + Send + 'static) {
        self.rules.lock().overtaken = Some((part.into(), Box::new(first)));
    }

    pub fn has_overtaken(&self) -> bool {
        self.rules.lock().overtaken.is_none()
    }

    /// Runs `change` once the server has answered the next request whose path has this text, and
    /// before the caller gets that answer.
    pub fn outdate(&self, part: &str, change: impl FnOnce() + Send + 'static) {
        self.rules.lock().outdated = Some((part.into(), Box::new(change)));
    }

    pub fn set(&self, watches: Watches) {
        self.watches.send_replace(watches);
    }

    /// Whether every watch has ended.
    pub fn is_unwatched(&self) -> bool {
        self.watches.receiver_count() == 0
    }
}

async fn forward(State(route): State<Route>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else {
        return Response::default();
    };
    let uri = head.uri.to_string();
    let is_write = !head.method.is_safe() && !uri.contains("/events") && !uri.contains("/leases");
    let once = (route.rules.lock().refused_once).take_if(|part| is_write && uri.contains(&*part));
    if once.is_some()
        || (route.rules.lock().refused.as_ref()).is_some_and(|part| uri.contains(part))
    {
        let response = Response::builder().status(403);
        return response.body(FORBIDDEN.into()).expect("a response");
    }
    if let Some((part, left @ 1..)) = &mut route.rules.lock().shed
        && uri.contains(&*part)
    {
        *left -= 1;
        let response = Response::builder().status(429).header("retry-after", "1");
        return response.body(Body::empty()).expect("a response");
    }
    let is_next = |(part, _): &mut (String, _)| {
        (is_write || part.contains("watch=true"))
            && uri.contains(&*part)
            && !uri.contains("dryRun=")
    };
    let overtaken = route.rules.lock().overtaken.take_if(is_next);
    if let Some((_, first)) = overtaken {
        tokio::task::spawn_blocking(first).await.expect("no panic");
    }
    let (is_delivered, is_answered) = {
        let mut trap = route.trap.lock();
        match *trap {
            Trap::Set {
                writes: 0,
                is_delivered,
            } if is_write => {
                *trap = Trap::Sprung;
                (is_delivered, false)
            }
            Trap::Set { ref mut writes, .. } if is_write => {
                *writes -= 1;
                (true, true)
            }
            Trap::Sprung if is_write => (false, false),
            _ => (true, true),
        }
    };
    let mut headers = head.headers;
    headers.remove("authorization");
    headers.remove("host");
    headers.remove("accept-encoding");
    let upstream = route
        .http
        .request(head.method, format!("{}{uri}", route.server));
    let upstream = upstream
        .headers(headers)
        .bearer_auth(&route.token)
        .body(body);
    if !is_answered {
        if is_delivered {
            // It goes on when the caller has gone.
            tokio::spawn(upstream.send());
        }
        return pending().await;
    }
    let Ok(answer) = upstream.send().await else {
        return Response::builder()
            .status(502)
            .body(Body::empty())
            .expect("a response");
    };
    let mut response = Response::builder().status(answer.status());
    if let Some(format) = answer.headers().get("content-type") {
        response = response.header("content-type", format);
    }
    let body = if uri.contains("watch=true") {
        events(answer, route.watches.subscribe())
    } else {
        answer.bytes().await.unwrap_or_default().into()
    };
    let outdated = (route.rules.lock().outdated).take_if(|(part, _)| uri.contains(&*part));
    if let Some((_, change)) = outdated {
        tokio::task::spawn_blocking(change).await.expect("no panic");
    }
    response.body(body).expect("a response")
}

fn events(answer: reqwest::Response, mode: watch::Receiver<Watches>) -> Body {
    Body::from_stream(stream::unfold(Some((answer, mode)), async |open| {
        let (mut answer, mut mode) = open?;
        let chunk = tokio::select! {
            chunk = answer.chunk() => Some(chunk.ok()??),
            _ = mode.wait_for(|mode| *mode == Watches::Expire) => None,
        };
        let now = *mode.wait_for(|mode| *mode != Watches::Lag).await.ok()?;
        Some(match chunk.filter(|_| now == Watches::Flow) {
            Some(chunk) => (Ok::<_, std::io::Error>(chunk), Some((answer, mode))),
            None => (Ok(Bytes::from(format!("{EXPIRED}\n"))), None),
        })
    }))
}
