//! Serving over TLS, with a certificate that may be replaced at any time.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use axum::serve::Listener;
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);
const HANDSHAKES_AT_ONCE: usize = 256;

/// `tls.crt` and `tls.key` in a folder, as a mounted Secret has them.
///
/// They are read for each handshake, so that a renewal needs no watch.
#[derive(Debug)]
struct Pair {
    folder: PathBuf,
    /// Serves while the files are unusable, as they are between the writes of the two.
    last_good: Mutex<Arc<CertifiedKey>>,
}

impl ResolvesServerCert for Pair {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut last_good = self.last_good.lock();
        match load(&self.folder) {
            Ok(current) => *last_good = current,
            Err(error) => tracing::warn!(%error, "serving the previous certificate"),
        }
        Some(last_good.clone())
    }
}

fn load(folder: &Path) -> io::Result<Arc<CertifiedKey>> {
    let fault = |name: &str, why: &dyn std::fmt::Display| {
        io::Error::other(format!("{}: {why}", folder.join(name).display()))
    };
    let read = |name| fs::read(folder.join(name)).map_err(|error| fault(name, &error));
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read("tls.crt")?).collect();
    let chain = chain.map_err(|_| fault("tls.crt", &"it is not PEM"))?;
    let key = PrivateKeyDer::from_pem_slice(&read("tls.key")?)
        .map_err(|_| fault("tls.key", &"it holds no key as PEM"))?;
    let pair = CertifiedKey::from_der(chain, key, &default_provider());
    Ok(Arc::new(pair.map_err(|error| {
        fault(
            "tls.crt",
            &format_args!("it does not go with tls.key: {error}"),
        )
    })?))
}

/// Accepts connections whose handshake is done, so that a slow client holds up no other.
pub struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    pub fn new(tcp: TcpListener, certificates: &Path) -> io::Result<Self> {
        let pair = Pair {
            last_good: Mutex::new(load(certificates)?),
            folder: certificates.to_owned(),
        };
        let config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(pair));
        Ok(Self {
            tcp,
            acceptor: Arc::new(config).into(),
            handshakes: JoinSet::new(),
        })
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.tcp), if self.handshakes.len() < HANDSHAKES_AT_ONCE => {
                    let handshake = timeout(HANDSHAKE_WITHIN, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = ended {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
