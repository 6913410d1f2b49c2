//! Where tokens go, and what a server that a tenant chose can make us do.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::header::{AUTHORIZATION, LINK};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::serve::Listener;
use futures::stream;
use parking_lot::Mutex;
use rustls::ServerConfig;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::*;
use crate::support::github::Server;

const LISTING: &str = "/repos/acme/stacks/releases";

/// A server that answers by path, and notes which requests had a token.
struct Script {
    server: Server,
    seen: Arc<Mutex<Vec<(String, bool)>>>,
}

impl Script {
    fn start(answer: impl Fn(&str) -> Response + Clone + Send + Sync + 'static) -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&seen);
        let handler = move |uri: Uri, headers: HeaderMap| {
            let has_token = headers.contains_key(AUTHORIZATION);
            log.lock().push((uri.path().to_owned(), has_token));
            std::future::ready(answer(uri.path()))
        };
        let server = Server::start(Router::new().fallback(handler));
        Self { server, seen }
    }

    fn url(&self) -> String {
        self.server.url().to_owned()
    }

    fn tokens(&self) -> Vec<bool> {
        self.seen.lock().iter().map(|&(_, token)| token).collect()
    }

    async fn list(&self) -> Result<usize, Error> {
        let source = Fixture::new().source_at(&self.url(), TOKEN);
        Ok(source.list(Duration::ZERO).await?.len())
    }

    async fn read_asset(&self) -> Result<usize, Error> {
        let (fixture, name) = (Fixture::new(), name(&Stack::single_chart()));
        let source = fixture.source_at(&self.url(), TOKEN);
        let read = fixture.sources.read_assets(&source, &name, |_| true).await;
        Ok(read?["asset"].len())
    }
}

fn redirect(url: &str) -> Response {
    Redirect::temporary(url).into_response()
}

fn endless() -> Response {
    let chunks = stream::repeat_with(|| Ok::<_, std::io::Error>(vec![b' '; 1 << 16]));
    Body::from_stream(chunks).into_response()
}

/// An API whose every release has one asset of two bytes, at `url`.
fn offering(url: &str) -> Script {
    let release = json!({"assets": [{"id": 1, "name": "asset", "size": 2, "url": url}]});
    Script::start(move |_| release.to_string().into_response())
}

#[tokio::test]
async fn a_token_never_follows_a_redirect_to_another_origin_or_back() {
    let home = Arc::new(OnceLock::<String>::new());
    let back = Arc::clone(&home);
    let other = Script::start(move |path| match path {
        "/first" => redirect("/second"),
        _ => redirect(&format!("{}/back", back.wait())),
    });
    let away = format!("{}/first", other.url());
    let api = Script::start(move |path| match path {
        LISTING => redirect("/moved"),
        "/moved" => redirect(&away),
        _ => "[]".into_response(),
    });
    home.set(api.url()).unwrap();

    assert_eq!(api.list().await.unwrap(), 0);
    assert_eq!(api.tokens(), [true, true, false]);
    assert_eq!(other.tokens(), [false, false]);
}

#[tokio::test]
async fn links_and_assets_at_another_origin_get_no_token() {
    let other = Script::start(|_| "[]".into_response());
    let link = format!("<{}/page>; rel=\"next\"", other.url());
    let api = Script::start(move |_| ([(LINK, link.clone())], "[]").into_response());

    api.list().await.unwrap();
    assert_eq!(offering(&other.url()).read_asset().await.unwrap(), 2);

    assert_eq!(other.tokens(), [false, false]);
}

#[tokio::test]
async fn a_server_cannot_keep_us_busy_or_fill_our_memory() {
    type Answer = fn(&str) -> Response;
    let cases: [(Answer, _); 5] = [
        (|_| redirect("/again"), "more than 10 times"),
        (
            |_| ([(LINK, "</again>; rel=next")], "[]").into_response(),
            "100 pages",
        ),
        (|_| endless(), "more than 32 MiB"),
        (|_| "\"hunter2\"".into_response(), "check the API URL"),
        (|_| "[".repeat(1 << 20).into_response(), "check the API URL"),
    ];
    for (answer, cause) in cases {
        refused(
            Script::start(answer).list().await,
            "SourceUnavailable",
            &[cause],
        );
    }
    let storage = Script::start(|_| endless());
    let read = offering(&storage.url()).read_asset().await;
    refused(read, "DownloadDamaged", &["announced size of 2 bytes"]);
}

#[tokio::test]
async fn a_silent_server_is_given_up() {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let source = Fixture::new().source_at(&url, "");
    let accept = async {
        let connection = listener.accept().await.unwrap();
        tokio::time::pause();
        connection
    };
    let (listed, _connection) = tokio::join!(source.list(Duration::ZERO), accept);
    refused(listed, "SourceUnavailable", &[&url, "took too long"]);
}

#[tokio::test]
async fn a_redirect_to_a_file_is_refused() {
    let api = Script::start(|_| redirect("file:///releases.json"));
    refused(api.list().await, "UrlRefused", &["only https and http"]);
}

/// Naming a source sends nothing.
#[test]
fn a_source_with_a_bad_name_or_url_is_refused() {
    let sources = Fixture::new().sources;
    for (owner, url, reason) in [
        ("..", None, "InvalidSource"),
        ("acme/other", None, "InvalidSource"),
        ("acme?", None, "InvalidSource"),
        ("acme", Some("git.example"), "InvalidSource"),
        (
            "acme",
            Some("https://me:hunter2@git.example"),
            "InvalidSource",
        ),
        ("acme", Some("http://git.example"), "UrlRefused"),
    ] {
        let source = sources.github(owner, "stacks", url, Credentials::default());
        refused(source, reason, &[]);
    }
}

struct TlsListener(TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

/// Serves HTTPS until the test ends. Returns the URL and the certificate.
async fn serve_tls(router: Router) -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).expect("a key");
    let key = made.signing_key.serialize_der().try_into().expect("PKCS 8");
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("TLS versions")
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key)
        .expect("a valid certificate");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
    let listener = listener.expect("a free port");
    let port = listener.local_addr().expect("an address").port();
    let listener = TlsListener(listener, Arc::new(config).into());
    tokio::spawn(axum::serve(listener, router).into_future());
    (format!("https://localhost:{port}"), made.cert.pem())
}

async fn list_trusting(fixture: &Fixture, url: &str, certificate: &str) -> Result<usize, Error> {
    let secret = BTreeMap::from([("ca.crt".to_owned(), certificate.into())]);
    let credentials = Credentials::from_secret(&secret)?;
    let source = (fixture.sources).github("acme", "stacks", Some(url), credentials)?;
    Ok(source.list(Duration::MAX).await?.len())
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_by_the_stack_that_brings_it() {
    let fixture = Fixture::new();
    let (url, certificate) = serve_tls(Router::new().fallback("[]")).await;
    assert_eq!(
        list_trusting(&fixture, &url, &certificate).await.unwrap(),
        0
    );

    let listed = fixture.source_at(&url, "").list(Duration::MAX).await;
    refused(listed, "SourceUnavailable", &["certificate"]);
}

#[tokio::test]
async fn https_never_falls_back_to_http() {
    let plain = Script::start(|_| "[]".into_response());
    let link = [(LINK, format!("<{}>; rel=next", plain.url()))];
    for router in [
        Router::new().fallback(Redirect::temporary(&plain.url())),
        Router::new().fallback((link, "[]")),
    ] {
        let (url, certificate) = serve_tls(router).await;
        let listed = list_trusting(&Fixture::new(), &url, &certificate).await;
        refused(listed, "UrlRefused", &["plain HTTP"]);
    }
    assert_eq!(plain.tokens().len(), 0);
}
