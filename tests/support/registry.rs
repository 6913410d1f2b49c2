//! Real OCI registries on loopback.

use std::collections::HashMap;
use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::github::Server;
use super::process::{Process, free_port, scratch};
use super::program;
use super::site::SECRET;
use super::wait::eventually;

/// Its password is [`SECRET`].
pub const USER: &str = "author";

pub struct Registry {
    /// `127.0.0.1:<port>`.
    pub host: String,
    _process: Process,
    folder: TempDir,
    _token_service: Option<Server>,
}

impl Registry {
    /// `crane registry serve`: plain HTTP, open to all.
    pub fn open() -> Self {
        Self::open_at(format!("127.0.0.1:{}", free_port()))
    }

    pub fn open_at(host: String) -> Self {
        let mut command = Command::new(program("crane"));
        command.args(["registry", "serve", "--address", &host]);
        Self::start(command, host, scratch("registry"), None)
    }

    /// Debian's `docker-registry` with a password, behind TLS from an authority of its own.
    pub fn with_password() -> Self {
        let folder = scratch("registry");
        let pair =
            rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).expect("a certificate");
        let hash = bcrypt::hash_with_salt(SECRET, 4, [0; 16]).expect("a hash");
        write(folder.path(), "ca.crt", &pair.cert.pem());
        write(folder.path(), "tls.key", &pair.signing_key.serialize_pem());
        write(folder.path(), "htpasswd", &format!("{USER}:{hash}\n"));
        let auth = json!({"htpasswd": {"realm": "tests", "path": "htpasswd"}});
        Self::distribution(
            folder,
            &auth,
            Some(&json!({"certificate": "ca.crt", "key": "tls.key"})),
            None,
        )
    }

    /// The same in plain HTTP, with tokens from a service at another origin that asks for the password.
    pub fn with_tokens() -> Self {
        let folder = scratch("registry");
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("a key");
        let issuer = rcgen::CertificateParams::default()
            .self_signed(&key)
            .expect("a certificate");
        write(folder.path(), "issuer.crt", &issuer.pem());
        let (certificate, key) = (BASE64_STANDARD.encode(issuer.der()), key.serialize_der());
        let issue = async move |Query(query): Query<HashMap<String, String>>,
                                headers: HeaderMap| {
            let expected = format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{USER}:{SECRET}"))
            );
            let is_known = match headers.get("authorization") {
                Some(given) if *given != expected => return Err(StatusCode::UNAUTHORIZED),
                given => given.is_some(),
            };
            Ok(Json(
                json!({"access_token": token(&certificate, &key, &query, is_known)}),
            ))
        };
        let service = Server::start(Router::new().fallback(issue));
        let auth = json!({"token": {"realm": service.url(), "service": "tests", "issuer": "issuer", "rootcertbundle": "issuer.crt"}});
        Self::distribution(folder, &auth, None, Some(service))
    }

    fn distribution(
        folder: TempDir,
        auth: &Value,
        tls: Option<&Value>,
        service: Option<Server>,
    ) -> Self {
        let host = format!("127.0.0.1:{}", free_port());
        let http = json!({"addr": host, "tls": tls.unwrap_or(&json!({}))});
        let config =
            json!({"version": "0.1", "storage": {"inmemory": {}}, "http": http, "auth": auth});
        write(folder.path(), "config.yaml", &config.to_string());
        let mut command = Command::new(program("docker-registry"));
        command.args(["serve", "config.yaml"]);
        Self::start(command, host, folder, service)
    }

    fn start(
        mut command: Command,
        host: String,
        folder: TempDir,
        token_service: Option<Server>,
    ) -> Self {
        let mut process = Process::start(
            command.env_clear().current_dir(&folder),
            &folder.path().join("registry.log"),
        );
        eventually("the registry to listen", || {
            process.assert_running();
            TcpStream::connect(&host).map_err(|error| error.to_string())
        });
        Self {
            host,
            _process: process,
            folder,
            _token_service: token_service,
        }
    }

    /// `host/acme/stacks`.
    pub fn repository(&self) -> String {
        format!("{}/acme/stacks", self.host)
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.crt")
    }

    /// What `docker login` would write.
    pub fn docker_config(&self) -> String {
        json!({"auths": {&self.host: {"auth": BASE64_STANDARD.encode(format!("{USER}:{SECRET}"))}}})
            .to_string()
    }
}

/// A stranger gets a token too, which allows nothing.
fn token(certificate: &str, key: &[u8], query: &HashMap<String, String>, is_known: bool) -> String {
    let scope: Vec<_> = query["scope"].split(':').collect();
    let actions: Vec<_> = scope[2].split(',').filter(|_| is_known).collect();
    let now = jiff::Timestamp::now().as_second();
    let claims = json!({
        "iss": "issuer", "aud": query["service"], "nbf": now - 10, "exp": now + 300,
        "access": [{"type": scope[0], "name": scope[1], "actions": actions}],
    });
    let parts = [
        json!({"typ": "JWT", "alg": "ES256", "x5c": [certificate]}),
        claims,
    ];
    let signed = parts
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, key).expect("a key");
    let signature = key
        .sign(&SystemRandom::new(), signed.as_bytes())
        .expect("a signature");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

fn write(folder: &Path, name: &str, text: &str) {
    fs::write(folder.join(name), text).expect("write the registry's settings");
}
