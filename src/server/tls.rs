//! Serving over TLS, with a certificate that may be replaced at any time.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs, io};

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
/// They are read for each handshake, so that a renewal needs no watch, and parsed when they change.
struct Pair {
    folder: PathBuf,
    loaded: Mutex<Loaded>,
}

struct Loaded {
    /// What was last parsed, even in vain.
    files: Files,
    /// Serves while the files are unusable, as they are between the writes of the two.
    last_good: Arc<CertifiedKey>,
}

/// The bytes of the certificate and of the key.
type Files = [Vec<u8>; 2];

impl Pair {
    fn new(folder: &Path) -> io::Result<Self> {
        let files = read(folder)?;
        let last_good = parse(folder, &files)?;
        Ok(Self {
            folder: folder.to_owned(),
            loaded: Mutex::new(Loaded { files, last_good }),
        })
    }

    fn current(&self) -> Arc<CertifiedKey> {
        let files = read(&self.folder);
        let mut loaded = self.loaded.lock();
        let reloaded = files.and_then(|files| {
            if files != loaded.files {
                loaded.files = files;
                loaded.last_good = parse(&self.folder, &loaded.files)?;
            }
            Ok(())
        });
        if let Err(error) = reloaded {
            tracing::warn!(%error, "serving the previous certificate");
        }
        loaded.last_good.clone()
    }
}

impl ResolvesServerCert for Pair {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }
}

/// Leaves out the key.
impl fmt::Debug for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pair")
            .field("folder", &self.folder)
            .finish_non_exhaustive()
    }
}

fn fault(folder: &Path, name: &str, why: impl fmt::Display) -> io::Error {
    io::Error::other(format!("{}: {why}", folder.join(name).display()))
}

fn read(folder: &Path) -> io::Result<Files> {
    let read = |name| fs::read(folder.join(name)).map_err(|error| fault(folder, name, error));
    Ok([read("tls.crt")?, read("tls.key")?])
}

fn parse(folder: &Path, [chain, key]: &Files) -> io::Result<Arc<CertifiedKey>> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain).collect();
    let chain = chain.map_err(|_| fault(folder, "tls.crt", "it is not PEM"))?;
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| fault(folder, "tls.key", "it holds no key as PEM"))?;
    let pair = CertifiedKey::from_der(chain, key, &default_provider());
    pair.map(Arc::new).map_err(|error| {
        let why = format!("it does not go with tls.key: {error}");
        fault(folder, "tls.crt", why)
    })
}

/// Accepts connections whose handshake is done, so that a slow client holds up no other.
pub struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    pub fn new(tcp: TcpListener, certificates: &Path) -> io::Result<Self> {
        let pair = Pair::new(certificates)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_are_parsed_only_when_they_change() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, pem: String| fs::write(folder.path().join(name), pem).unwrap();
        let [old, new] = [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap());
        write("tls.crt", old.cert.pem());
        write("tls.key", old.signing_key.serialize_pem());
        let pair = Pair::new(folder.path()).unwrap();
        let first = pair.current();
        assert!(Arc::ptr_eq(&first, &pair.current()));

        write("tls.crt", new.cert.pem());
        assert!(Arc::ptr_eq(&first, &pair.current()));
        write("tls.key", new.signing_key.serialize_pem());
        assert_eq!(pair.current().cert, [new.cert.der().clone()]);
    }
}
