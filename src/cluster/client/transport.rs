//! One HTTP/2 connection to an API server, or HTTP/1.1 where that is all there is.
//!
//! hyper's own pool would dial once for each request that is waiting, until it learns the protocol.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::{Request, Response, Uri};
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::Connection as _;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use tokio::sync::Mutex;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn};

use super::proxy::{Socket, route};

/// For the socket, a proxy's greeting and the TLS handshake together.
pub const CONNECT_TIME_LIMIT: Duration = Duration::from_secs(5);
/// A connection that has been quiet for this long is sent a PING, and is closed unless that is answered in time.
/// Bookmarks come a little over a minute apart, so 30 s would send two PINGs between them.
const PING_AFTER: Duration = Duration::from_secs(35);
const PING_TIME_LIMIT: Duration = Duration::from_secs(10);
/// How long an HTTP/1.1 connection is kept for another request.
const IDLE: Duration = Duration::from_secs(10);

pub type Service = BoxCloneSyncService<Request<Body>, Response<Incoming>, BoxError>;
type Dial = BoxCloneSyncService<Uri, MaybeHttpsStream<Socket>, BoxError>;

/// The newest protocol to offer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Http1,
    Http2,
}

pub struct Transport {
    dial: Dial,
    http2: Mutex<Option<SendRequest<Body>>>,
    /// Set once HTTP/2 is ruled out.
    http1: OnceLock<Box<Client<Dial, Body>>>,
}

impl Transport {
    /// Connects on the first request.
    pub fn new(config: &kube::Config, protocol: Protocol) -> Result<Arc<Self>, BoxError> {
        let mut tls = config.rustls_client_config()?;
        // The TLS session cache would take more memory than the connection, for each cluster.
        tls.resumption = rustls::client::Resumption::disabled();
        let mut builder = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http();
        if let Some(name) = config.tls_server_name.clone() {
            builder =
                builder.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
        }
        let connector = match protocol {
            Protocol::Http1 => builder.enable_http1().wrap_connector(route(config)?),
            Protocol::Http2 => builder.enable_all_versions().wrap_connector(route(config)?),
        };
        let in_time = connector.map_future(|dialling| async {
            let dialled = tokio::time::timeout(CONNECT_TIME_LIMIT, dialling).await;
            dialled.unwrap_or_else(|_| {
                Err(format!("no connection within {CONNECT_TIME_LIMIT:?}").into())
            })
        });
        let transport = Self {
            dial: Dial::new(in_time),
            http2: Mutex::default(),
            http1: OnceLock::new(),
        };
        if protocol == Protocol::Http1 || config.cluster_url.scheme_str() != Some("https") {
            transport.fall_back();
        }
        Ok(Arc::new(transport))
    }

    /// A service that adds the config's address, credentials and headers to each request.
    pub fn service(self: Arc<Self>, config: &kube::Config) -> Result<Service, BoxError> {
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .service(service_fn(move |request| self.clone().send(request)));
        Ok(Service::new(service))
    }

    /// Whether requests share one socket, as far as is known.
    pub fn is_multiplexed(&self) -> bool {
        self.http1.get().is_none()
    }

    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        match self.multiplexed(request.uri()).await? {
            Some(mut connection) => Ok(connection.send_request(request).await?),
            None => Ok(self.fall_back().request(request).await?),
        }
    }

    /// The HTTP/2 connection, made anew if it has closed. None if the server does not speak that.
    async fn multiplexed(&self, server: &Uri) -> Result<Option<SendRequest<Body>>, BoxError> {
        let mut open = self.http2.lock().await;
        open.take_if(|connection| connection.is_closed());
        if open.is_none() && self.is_multiplexed() {
            // Boxed, or each request would carry the state of a handshake.
            *open = Box::pin(self.connect(server)).await?;
        }
        Ok(open.clone())
    }

    async fn connect(&self, server: &Uri) -> Result<Option<SendRequest<Body>>, BoxError> {
        let socket = self.dial.clone().oneshot(server.clone()).await?;
        if !socket.connected().is_negotiated_h2() {
            self.fall_back();
            return Ok(None);
        }
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_TIME_LIMIT)
            .keep_alive_while_idle(true)
            .handshake(Box::new(socket))
            .await?;
        // The task ends when its last sender and stream are dropped. If it fails, every request
        // fails too.
        tokio::spawn(connection);
        Ok(Some(sender))
    }

    fn fall_back(&self) -> &Client<Dial, Body> {
        self.http1.get_or_init(|| {
            let mut builder = Client::builder(TokioExecutor::new());
            builder
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(IDLE);
            Box::new(builder.build(self.dial.clone()))
        })
    }
}
