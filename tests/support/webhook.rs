//! A validating webhook on loopback, whose verdict a test decides.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::https::TlsEndpoint;

/// Serves until the process ends, and returns the `clientConfig`. `allows` gets each `request`.
pub fn serve(allows: impl Fn(&Value) -> bool + Send + 'static) -> Value {
    let endpoint = TlsEndpoint::new();
    let key = fs::read(format!("{}/tls.key", endpoint.folder())).expect("the key");
    let certificate =
        CertificateDer::from_pem_slice(endpoint.certificate.as_bytes()).expect("a certificate");
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = (ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions())
    .and_then(|it| {
        let key = PrivateKeyDer::from_pem_slice(&key).expect("a key");
        it.with_no_client_auth()
            .with_single_cert(vec![certificate], key)
    })
    .expect("a TLS configuration");
    let (config, listener) = (
        Arc::new(config),
        TcpListener::bind(("127.0.0.1", endpoint.port)).expect("listen"),
    );
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            answer(config.clone(), socket, &allows).ok();
        }
    });
    endpoint.client_config("/")
}

fn answer(
    config: Arc<ServerConfig>,
    socket: TcpStream,
    allows: &impl Fn(&Value) -> bool,
) -> io::Result<()> {
    let connection = ServerConnection::new(config).map_err(io::Error::other)?;
    let mut stream = BufReader::new(StreamOwned::new(connection, socket));
    let head = stream
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let lengths = head.filter_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    let mut body = vec![0; lengths.last().unwrap_or(0)];
    stream.read_exact(&mut body)?;
    let mut review: Value = serde_json::from_slice(&body)?;
    let request = review["request"].take();
    review["response"] = json!({"uid": request["uid"], "allowed": allows(&request), "status": {"message": "not now"}});
    let (body, stream) = (review.to_string(), stream.get_mut());
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    )?;
    stream.flush()
}
