//! Reaching an API server through a SOCKS proxy.
//!
//! `kube` has a client for that, but it knows neither the default port nor a login in the URL.
//! Kubeconfigs that work with client-go rely on both.

use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use percent_encoding::percent_decode_str;
use tower::{BoxError, ServiceBuilder};
use url::Url;

const DEFAULT_PORT: u16 = 1080;

/// None unless the config names a SOCKS proxy. The proxy resolves the server's name.
pub(super) fn client(config: &kube::Config) -> Option<Result<kube::Client, kube::Error>> {
    let proxy = Url::parse(&config.proxy_url.as_ref()?.to_string()).ok()?;
    if !matches!(proxy.scheme(), "socks5" | "socks5h") {
        return None;
    }
    let (host, port) = (proxy.host_str()?, proxy.port().unwrap_or(DEFAULT_PORT));
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(config.connect_timeout);
    let mut socks = SocksV5::new(format!("socks5://{host}:{port}").parse().ok()?, tcp);
    if !proxy.username().is_empty() {
        let [user, password] = [proxy.username(), proxy.password().unwrap_or_default()]
            .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
        socks = socks.with_auth(user, password);
    }
    Some(through(socks, config))
}

fn through(
    socks: SocksV5<HttpConnector>,
    config: &kube::Config,
) -> Result<kube::Client, kube::Error> {
    let tls = config.rustls_https_connector_with_connector(socks)?;
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(Client::builder(TokioExecutor::new()).build(tls));
    Ok(kube::Client::new(service, &config.default_namespace))
}
