//! A port that speaks TLS, with its certificate.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::generate_simple_self_signed;
use reqwest::{Certificate, Client};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::{free_port, scratch};
use super::wait::block_on;

pub struct TlsEndpoint {
    pub port: u16,
    /// The current certificate, which is the only one that [`post`](Self::post) trusts.
    pub certificate: String,
    folder: TempDir,
}

impl TlsEndpoint {
    pub fn new() -> Self {
        let mut endpoint = Self {
            port: free_port(),
            certificate: String::new(),
            folder: scratch("certificates"),
        };
        endpoint.renew();
        endpoint
    }

    /// Writes a new `tls.crt` and `tls.key`.
    pub fn renew(&mut self) {
        let pair = generate_simple_self_signed(["127.0.0.1".to_owned()]).expect("a certificate");
        self.certificate = pair.cert.pem();
        for (name, pem) in [
            ("tls.crt", &self.certificate),
            ("tls.key", &pair.signing_key.serialize_pem()),
        ] {
            fs::write(self.folder.path().join(name), pem).expect("write a certificate");
        }
    }

    pub fn folder(&self) -> String {
        self.folder.path().display().to_string()
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://127.0.0.1:{}{path}", self.port)
    }

    /// How an API server or Cluster API is told of it.
    pub fn client_config(&self, path: &str) -> Value {
        json!({"url": self.url(path), "caBundle": BASE64_STANDARD.encode(&self.certificate)})
    }

    pub fn post(&self, path: &str, body: &Value) -> reqwest::Result<Value> {
        let trusted = Certificate::from_pem(self.certificate.as_bytes())?;
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([trusted])
            .build()?;
        block_on(async {
            client
                .post(self.url(path))
                .json(body)
                .send()
                .await?
                .error_for_status()?
                .json()
                .await
        })
    }
}
