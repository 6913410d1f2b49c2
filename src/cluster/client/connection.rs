//! Requests to an API server, each bounded in time and size.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http::{HeaderValue, Method, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json, json};
use tower::BoxError;

use super::error::{Error, describe, refusal};
use super::fence::WriteFence;
use super::in_flight::InFlight;
use super::path::{Path, escape};
use super::request::{Request, request};
use super::retry::Retries;
use super::sender::{Body, Sender};
use super::throttle::Throttle;
use super::transport::{CONNECT_TIME_LIMIT, Protocol};
use crate::cluster::FIELD_MANAGER;

pub(super) const READ_TIME_LIMIT: Duration = Duration::from_secs(15);
/// Webhooks may take their time. The server gives up after 34 s, which fails that object alone.
const WRITE_TIME_LIMIT: Duration = Duration::from_secs(40);
/// The most concurrent requests of one operation to one API server: over HTTP/1.1, and over HTTP/2.
const SOCKETS_AT_ONCE: usize = 8;
const STREAMS_AT_ONCE: usize = 32;
const MAX_WARNINGS: usize = 8;
const MAX_WARNING_BYTES: usize = 256;
const MAX_RESPONSE_BYTES: usize = 64 << 20;

pub(super) const JSON: &str = "application/json";
const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

pub type Response = http::Response<Bytes>;

/// A way to write an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Server-side apply, which takes the fields from whoever had them.
    Apply,
    /// Creation in a collection.
    Create,
    /// A JSON merge patch.
    Patch,
}

/// Whether a write is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Store,
    DryRun,
    /// A dry run in which a field that would be dropped is an error.
    StrictDryRun,
}

/// The server's answer to a write.
pub struct Answer {
    pub object: Json,
    pub warnings: Vec<String>,
}

/// An object of which only the metadata is of interest.
#[derive(Deserialize)]
pub(super) struct Described {
    pub metadata: ObjectMeta,
}

/// A client for one API server. Clones share their connections.
#[derive(Clone)]
pub struct Connection {
    sender: Sender,
    /// The host and port, without the credentials that a URL may carry.
    server: String,
    in_flight: InFlight,
    throttle: Option<Arc<Throttle>>,
    fence: Option<WriteFence>,
}

impl Connection {
    /// Prepares a client for the management cluster, on HTTP/1.1. It connects on the first request.
    pub fn new(config: kube::Config) -> Result<Self, BoxError> {
        // `kube` knows neither the default port of SOCKS nor a login in its URL. Kubeconfigs rely on both.
        let scheme = config.proxy_url.as_ref().and_then(http::Uri::scheme_str);
        let is_socks = scheme.is_some_and(|scheme| scheme.starts_with("socks5"));
        Self::on(is_socks.then_some(Protocol::Http1), config)
    }

    /// Prepares a client for a workload cluster. It uses one HTTP/2 connection if it can.
    pub fn multiplexed(config: kube::Config) -> Result<Self, BoxError> {
        Self::on(Some(Protocol::Http2), config)
    }

    fn on(protocol: Option<Protocol>, mut config: kube::Config) -> Result<Self, BoxError> {
        // `kube` would retry a 503 past the time limit, and make one dead API look like a dead
        // cluster.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIME_LIMIT);
        config.headers.push((
            header::USER_AGENT,
            HeaderValue::from_static(concat!("clusterstack/", env!("CARGO_PKG_VERSION"))),
        ));
        let authority = config
            .cluster_url
            .authority()
            .map_or("", |all| all.as_str());
        let server = authority.rsplit('@').next().unwrap_or_default().to_owned();
        Ok(Self {
            sender: Sender::new(protocol, config)?,
            server,
            in_flight: InFlight::default(),
            throttle: None,
            fence: None,
        })
    }

    /// Returns a rate-limited client: after a `burst`, it leaves a `gap` between requests. Watches
    /// do not count.
    #[must_use]
    pub fn throttled(&self, gap: Duration, burst: u16) -> Self {
        Self {
            throttle: Some(Arc::new(Throttle::new(gap, burst))),
            ..self.clone()
        }
    }

    /// Returns a client that writes only while the fence, if there is one, allows it.
    #[must_use]
    pub fn fenced(self, fence: Option<WriteFence>) -> Self {
        Self { fence, ..self }
    }

    /// The fence that its writes are held to.
    pub fn fence(&self) -> Option<WriteFence> {
        self.fence.clone()
    }

    /// Runs a write only while the fence allows it. Writes through [`client`](Self::client) must
    /// use this.
    pub async fn guard_write<T>(
        &self,
        write: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, BoxError> {
        match &self.fence {
            Some(fence) => fence.guard(write).await,
            None => write.await,
        }
    }

    /// How long requests have been in flight without any of them finishing.
    pub fn stalled_for(&self) -> Duration {
        self.in_flight.stalled_for()
    }

    /// Whether requests share one socket.
    pub fn is_multiplexed(&self) -> bool {
        self.sender.is_multiplexed()
    }

    /// How many requests one operation keeps under way.
    pub fn width(&self) -> usize {
        if self.is_multiplexed() {
            STREAMS_AT_ONCE
        } else {
            SOCKETS_AT_ONCE
        }
    }

    /// Runs the requests, [`Self::width`] at a time, until the first error. The results keep their
    /// order.
    pub async fn together<T>(
        &self,
        requests: Vec<impl Future<Output = Result<T, Error>>>,
    ) -> Result<Vec<T>, Error> {
        stream::iter(requests)
            .buffered(self.width())
            .try_collect()
            .await
    }

    /// The client itself, for the management cluster's watches.
    pub fn client(&self) -> kube::Client {
        self.sender.client()
    }

    /// Reads an object, if it exists.
    pub async fn get<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>, Error> {
        self.get_as(path, JSON).await
    }

    /// Reads an object's metadata, if it exists.
    pub async fn metadata(&self, path: &Path) -> Result<Option<ObjectMeta>, Error> {
        let object: Option<Described> = self.get_as(path, METADATA_ONLY).await?;
        Ok(object.map(|object| object.metadata))
    }

    /// Reads an object, if it exists, with the size of its JSON.
    pub async fn get_sized(&self, path: &Path) -> Result<Option<(Json, usize)>, Error> {
        let answer = self.send(Method::GET, path.to_string(), JSON, None).await;
        let sized = |answer: Response| Ok((parse(path, &answer)?, answer.body().len()));
        if_found(answer)?.map(sized).transpose()
    }

    /// The object's last state before it was deleted, if the server's history still has that.
    /// `since` is a resource version at which it existed.
    pub async fn last_state(
        &self,
        collection: &Path,
        name: &str,
        since: &str,
    ) -> Result<Option<Json>, Error> {
        let url = format!(
            "{collection}?watch=true&timeoutSeconds=1&fieldSelector=metadata.name%3D{}&resourceVersion={}",
            escape(name),
            escape(since)
        );
        let answer = match self.send(Method::GET, url, JSON, None).await {
            Err(error) if error.status() == Some(StatusCode::GONE) => return Ok(None),
            answer => answer?,
        };
        let events = serde_json::Deserializer::from_slice(answer.body()).into_iter::<Json>();
        let mut events = events.map_while(Result::ok);
        let deletion = events.find(|event| event["type"] == "DELETED");
        Ok(deletion.map(|mut event| event["object"].take()))
    }

    /// Reads an object through its collection. Also gives the resource version of that moment,
    /// which stays in the server's history for longer than the object's own.
    pub async fn get_with_version(
        &self,
        collection: &Path,
        name: &str,
    ) -> Result<(Option<Json>, Option<String>), Error> {
        let url = format!(
            "{collection}?fieldSelector=metadata.name%3D{}",
            escape(name)
        );
        let answer = self.send(Method::GET, url, JSON, None).await?;
        let mut list: Json = parse(collection, &answer)?;
        let version = list["metadata"]["resourceVersion"].as_str().map(Into::into);
        Ok((list.pointer_mut("/items/0").map(Json::take), version))
    }

    /// Reads a document as it is, unless it still has the `ETag` that is `known`.
    pub async fn get_if_changed(
        &self,
        path: &Path,
        accept: &str,
        known: Option<&HeaderValue>,
    ) -> Result<Option<Response>, Error> {
        let mut request = request(Method::GET, &path.to_string(), accept, None)?;
        let condition = known.map(|tag| (header::IF_NONE_MATCH, tag.clone()));
        request.headers_mut().extend(condition);
        match self.exchange(request).await {
            Err(error) if known.is_some() && error.status() == Some(StatusCode::NOT_MODIFIED) => {
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }

    /// Begins a request whose answer goes on for a long time.
    pub async fn open_stream(&self, url: &str) -> Result<Body, Error> {
        let request = request(Method::GET, url, JSON, None)?;
        self.within(READ_TIME_LIMIT, async {
            let (head, body) = self.sender.send(request).await?.into_parts();
            if head.status.is_success() {
                return Ok(Ok(body));
            }
            let body = Limited::new(body, MAX_RESPONSE_BYTES).collect().await?;
            Ok(Err(refusal(head.status, &body.to_bytes())))
        })
        .await?
    }

    async fn get_as<T: DeserializeOwned>(
        &self,
        path: &Path,
        accept: &str,
    ) -> Result<Option<T>, Error> {
        let answer = self.send(Method::GET, path.to_string(), accept, None).await;
        if_found(answer)?.map(|body| parse(path, &body)).transpose()
    }

    /// Creates an object in the collection at `path`.
    pub async fn create(&self, path: &Path, object: &Json) -> Result<ObjectMeta, Error> {
        let answer = self.write(Verb::Create, path, object, Mode::Store, METADATA_ONLY);
        parse::<Described>(path, &answer.await?).map(|object| object.metadata)
    }

    /// Sends a JSON merge patch. With a `resourceVersion` in it, a concurrent change is a conflict.
    pub async fn patch(&self, path: &Path, changes: &Json) -> Result<ObjectMeta, Error> {
        let answer = self.write(Verb::Patch, path, changes, Mode::Store, METADATA_ONLY);
        parse::<Described>(path, &answer.await?).map(|object| object.metadata)
    }

    /// Sends a review, which is never stored, and returns its status.
    pub async fn review(&self, path: &Path, review: &Json) -> Result<Json, Error> {
        let mut answer = self.submit(Verb::Create, path, review, Mode::Store).await?;
        Ok(answer.object["status"].take())
    }

    /// Sends a JSON merge patch to the status subresource.
    pub async fn patch_status(&self, path: &Path, changes: &Json) -> Result<(), Error> {
        self.patch(&path.clone().join("status"), changes)
            .await
            .map(drop)
    }

    /// Tries a JSON merge patch, with the server's validation and admission. Nothing is stored.
    pub async fn try_patch(&self, path: &Path, changes: &Json) -> Result<(), Error> {
        let answer = self.write(Verb::Patch, path, changes, Mode::DryRun, METADATA_ONLY);
        answer.await.map(drop)
    }

    /// Writes an object, and returns all of it.
    pub async fn submit(
        &self,
        verb: Verb,
        path: &Path,
        body: &Json,
        mode: Mode,
    ) -> Result<Answer, Error> {
        let answer = self.write(verb, path, body, mode, JSON).await?;
        let warnings = answer.headers().get_all(header::WARNING).iter();
        Ok(Answer {
            object: parse::<Map<_, _>>(path, &answer)?.into(),
            warnings: warnings.filter_map(warning).take(MAX_WARNINGS).collect(),
        })
    }

    /// Deletes the object only if its UID and resource version are as `seen`. Otherwise it is a
    /// conflict.
    pub async fn delete(&self, path: &Path, seen: &ObjectMeta) -> Result<(), Error> {
        let options = json!({
            "propagationPolicy": "Background",
            "preconditions": {"uid": seen.uid, "resourceVersion": seen.resource_version},
        });
        let answer = self.send(
            Method::DELETE,
            path.to_string(),
            JSON,
            Some((JSON, &options)),
        );
        if_found(answer.await).map(drop)
    }

    async fn write(
        &self,
        verb: Verb,
        path: &Path,
        body: &Json,
        mode: Mode,
        accept: &str,
    ) -> Result<Response, Error> {
        let (method, content_type, force) = match verb {
            Verb::Apply => (Method::PATCH, APPLY, "&force=true"),
            Verb::Create => (Method::POST, JSON, ""),
            Verb::Patch => (Method::PATCH, MERGE, ""),
        };
        let dry_run = match mode {
            Mode::Store => "",
            Mode::DryRun => "&dryRun=All",
            Mode::StrictDryRun => "&dryRun=All&fieldValidation=Strict",
        };
        let url = format!("{path}?fieldManager={FIELD_MANAGER}{force}{dry_run}");
        (self.send(method, url, accept, Some((content_type, body)))).await
    }

    pub(super) async fn send(
        &self,
        method: Method,
        url: String,
        accept: &str,
        body: Option<(&str, &Json)>,
    ) -> Result<Response, Error> {
        self.exchange(request(method, &url, accept, body)?).await
    }

    /// Sends a request, and retries it if the server is overloaded.
    async fn exchange(&self, request: Request) -> Result<Response, Error> {
        if let Some(throttle) = &self.throttle {
            throttle.admit().await;
        }
        // Retry pauses count as stalled time, so that other clusters can be reconciled meanwhile.
        let (_request, mut retries) = (self.in_flight.begin(), Retries::new());
        loop {
            let answer = self.exchange_once(request.clone()).await?;
            if answer.status().is_success() {
                return Ok(answer);
            }
            match retries.pause_after(answer.status(), answer.headers()) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(refusal(answer.status(), answer.body())),
            }
        }
    }

    pub(super) async fn exchange_once(&self, request: Request) -> Result<Response, Error> {
        let is_read = request.method().is_safe();
        // Boxed, or each layer around it would hold its state once more.
        let answer = Box::pin(async {
            let (head, body) = self.sender.send(request).await?.into_parts();
            let body = Limited::new(body, MAX_RESPONSE_BYTES).collect().await?;
            Ok(Response::from_parts(head, body.to_bytes()))
        });
        if is_read {
            self.within(READ_TIME_LIMIT, answer).await
        } else {
            (self.within(WRITE_TIME_LIMIT, self.guard_write(answer))).await
        }
    }

    /// Awaits a network operation with a time limit. Any failure becomes [`Error::Unreachable`].
    pub async fn within<T>(
        &self,
        limit: Duration,
        answer: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, Error> {
        let cause = match tokio::time::timeout(limit, answer).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => describe(&*error),
            Err(_) => format!("no answer within {limit:?}"),
        };
        let server = self.server.clone();
        Err(Error::Unreachable { server, cause })
    }
}

/// The text of a header such as `299 - "unknown field \"spec.a\""`.
fn warning(header: &HeaderValue) -> Option<String> {
    let quoted = header.to_str().ok()?.splitn(3, ' ').nth(2)?;
    let text: String = serde_json::from_str(quoted).ok()?;
    Some(text[..text.floor_char_boundary(MAX_WARNING_BYTES)].to_owned())
}

fn if_found<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
        other => other.map(Some),
    }
}

pub fn parse<T: DeserializeOwned>(path: &Path, answer: &Response) -> Result<T, Error> {
    serde_json::from_slice(answer.body()).map_err(|_| Error::Unreadable(path.to_string()))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::cluster::Moment;

    /// A fenced client of a server that turns the first request away, and closes the fence as it does so.
    /// The number counts the requests.
    async fn client(protocol: Option<Protocol>) -> (Connection, Arc<AtomicUsize>) {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let fence = WriteFence::new(Duration::from_hours(1));
        fence.renew(Moment::now());
        let count = Arc::new(AtomicUsize::new(0));
        let (seen, closing) = (count.clone(), fence.clone());
        let answer = async move || {
            if seen.fetch_add(1, Ordering::SeqCst) > 0 {
                return (StatusCode::OK, r#"{"metadata": {}}"#);
            }
            // The client then waits for 250 ms before its retry.
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_millis(100)).await;
                closing.close();
            });
            (StatusCode::TOO_MANY_REQUESTS, "")
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(answer);
        tokio::spawn(async { axum::serve(listener, routes).await });
        let connection = Connection::on(protocol, kube::Config::new(url.parse().unwrap()));
        (connection.unwrap().fenced(Some(fence)), count)
    }

    #[tokio::test]
    async fn a_closed_fence_stops_retries_and_throttled_writes_but_no_reads() {
        let path = Path::all::<k8s_openapi::api::core::v1::Secret>(Some("default")).join("a");
        for protocol in [None, Some(Protocol::Http2)] {
            let (connection, count) = client(protocol).await;
            let connection = connection.throttled(Duration::from_secs(1), 1);
            let (changes, seen) = (json!({}), ObjectMeta::default());
            let (retried, throttled) = tokio::join!(
                connection.patch(&path, &changes),
                connection.delete(&path, &seen)
            );
            for error in [retried.unwrap_err(), throttled.unwrap_err()] {
                assert!(error.to_string().contains("Lease"), "{error}");
            }
            assert_eq!(count.load(Ordering::SeqCst), 1);
            assert!(connection.metadata(&path).await.unwrap().is_some());
        }
    }
}
