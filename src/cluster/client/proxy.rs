//! Opens sockets to an API server, directly or through the proxy in its kubeconfig.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use hyper_rustls::MaybeHttpsStream;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use kube::client::ConfigExt;
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt};
use url::Url;

const SOCKS_PORT: u16 = 1080;

/// A socket that leads to the server. It is encrypted only as far as a proxy.
pub type Socket = MaybeHttpsStream<TokioIo<TcpStream>>;

/// Opens sockets.
pub type Route = BoxCloneSyncService<Uri, Socket, BoxError>;

/// A proxy resolves the server's name.
pub fn route(config: &kube::Config) -> Result<Route, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(address) = &config.proxy_url else {
        return Ok(boxed(tcp.map_response(Socket::Http)));
    };
    let proxy = Url::parse(&address.to_string())?;
    let login = (!proxy.username().is_empty()).then(|| {
        [proxy.username(), proxy.password().unwrap_or_default()]
            .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned())
    });
    match proxy.scheme() {
        "socks5" | "socks5h" => {
            let host = proxy.host_str().unwrap_or_default();
            let address = format!("socks5://{host}:{}", proxy.port().unwrap_or(SOCKS_PORT));
            let mut socks = SocksV5::new(address.parse()?, tcp);
            if let Some([user, password]) = login {
                socks = socks.with_auth(user, password);
            }
            Ok(boxed(socks.map_response(Socket::Http)))
        }
        "http" | "https" => {
            let to_proxy = config.rustls_https_connector_with_connector(tcp)?;
            let mut tunnel = Tunnel::new(address.clone(), to_proxy);
            if let Some(login) = login {
                let basic = format!("Basic {}", BASE64_STANDARD.encode(login.join(":")));
                tunnel = tunnel.with_auth(basic.try_into()?);
            }
            Ok(boxed(tunnel))
        }
        other => Err(format!("a proxy of the scheme {other} is not supported").into()),
    }
}

fn boxed<S>(route: S) -> Route
where
    S: Service<Uri, Response = Socket, Error: Into<BoxError>, Future: Send>,
    S: Clone + Send + Sync + 'static,
{
    Route::new(route.map_err(Into::into))
}
