//! A folder served as a Helm chart repository.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, Uri};
use parking_lot::Mutex;

use super::Server;

/// Serves `index.yaml` and the charts beside it. Files are read when asked for.
pub struct ChartRepository {
    server: Server,
    requests: Arc<Mutex<Vec<String>>>,
}

impl ChartRepository {
    /// Serves `folder` until the handle is dropped.
    pub fn serve(folder: impl Into<PathBuf>) -> Self {
        Self::serve_at(Ipv4Addr::LOCALHOST.into(), folder)
    }

    pub fn serve_at(address: IpAddr, folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        let router = Router::new().fallback(async move |uri: Uri| {
            log.lock().push(uri.path().to_owned());
            if uri.path().contains("..") {
                return Err(StatusCode::BAD_REQUEST);
            }
            std::fs::read(folder.join(uri.path().trim_start_matches('/')))
                .map_err(|_| StatusCode::NOT_FOUND)
        });
        Self {
            server: Server::start_at(address, router),
            requests,
        }
    }

    /// The repository's URL, without a final slash.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// The path of every request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }
}
