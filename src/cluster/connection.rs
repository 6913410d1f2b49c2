//! Requests to an API server, each bounded in time and size.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http::{Method, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json, json};

use super::error::{Error, describe, refusal};
use super::in_flight::InFlight;
use super::marks::FIELD_MANAGER;
use super::path::{Path, escape};
use super::retry::Retries;
use super::socks;
use super::throttle::Throttle;

const READ_TIME_LIMIT: Duration = Duration::from_secs(15);
/// Webhooks may take their time. The server gives up after 34 s, which fails that object alone.
const WRITE_TIME_LIMIT: Duration = Duration::from_secs(40);
/// Requests that one operation keeps under way to one API server.
pub(super) const REQUESTS_AT_ONCE: usize = 8;
const MAX_WARNINGS: usize = 8;
const MAX_WARNING_BYTES: usize = 256;
const MAX_RESPONSE_BYTES: usize = 64 << 20;
const PAGE_SIZE: usize = 250;

const JSON: &str = "application/json";
const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

type Response = http::Response<Bytes>;

/// Runs requests a few at a time, until the first error. The results keep their order.
pub(super) async fn together<T>(
    requests: Vec<impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    let answers = stream::iter(requests).buffered(REQUESTS_AT_ONCE);
    answers.try_collect().await
}

/// A way to write an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    /// Server-side apply, which takes the fields from whoever had them.
    Apply,
    /// Creation in a collection.
    Create,
    /// A JSON merge patch.
    Patch,
}

/// Whether a write is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Store,
    DryRun,
    /// A dry run in which a field that would be dropped is an error.
    StrictDryRun,
}

/// The server's answer to a write.
pub(super) struct Answer {
    pub object: Json,
    pub warnings: Vec<String>,
}

/// An object of which only the metadata is of interest.
#[derive(Deserialize)]
struct Described {
    metadata: ObjectMeta,
}

/// A client for one API server. Clones share their connections.
#[derive(Clone)]
pub struct Connection {
    client: kube::Client,
    /// The host and port, without the credentials that a URL may carry.
    server: String,
    in_flight: InFlight,
    throttle: Option<Arc<Throttle>>,
}

impl Connection {
    /// Prepares a client. It connects on the first request.
    pub fn new(mut config: kube::Config) -> Result<Self, kube::Error> {
        // It would retry a 503 past the time limit, and make one dead API look like a dead cluster.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        config.headers.push((
            header::USER_AGENT,
            header::HeaderValue::from_static(concat!("clusterstack/", env!("CARGO_PKG_VERSION"))),
        ));
        let authority = config
            .cluster_url
            .authority()
            .map_or("", |all| all.as_str());
        let server = authority.rsplit('@').next().unwrap_or_default().to_owned();
        Ok(Self {
            client: socks::client(&config).unwrap_or_else(|| config.try_into())?,
            server,
            in_flight: InFlight::default(),
            throttle: None,
        })
    }

    /// The same client, which after a `burst` leaves a `gap` between requests. Watches do not count.
    #[must_use]
    pub fn throttled(&self, gap: Duration, burst: u16) -> Self {
        Self {
            throttle: Some(Arc::new(Throttle::new(gap, burst))),
            ..self.clone()
        }
    }

    /// For how long requests have been under way without any of them ending.
    pub fn stalled_for(&self) -> Duration {
        self.in_flight.stalled_for()
    }

    /// The client itself, for watches.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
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
    pub(super) async fn get_sized(&self, path: &Path) -> Result<Option<(Json, usize)>, Error> {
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

    pub(super) async fn get_as<T: DeserializeOwned>(
        &self,
        path: &Path,
        accept: &str,
    ) -> Result<Option<T>, Error> {
        let answer = self.send(Method::GET, path.to_string(), accept, None).await;
        if_found(answer)?.map(|body| parse(path, &body)).transpose()
    }

    /// Reads a collection a page at a time, and keeps what `keep` makes of each object.
    pub async fn list<T>(
        &self,
        path: &Path,
        keep: impl FnMut(Json) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        self.list_labelled(path, "", keep).await
    }

    /// The same for the objects that match a label selector.
    pub async fn list_labelled<T>(
        &self,
        path: &Path,
        selector: &str,
        mut keep: impl FnMut(Json) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let mut kept = Vec::new();
        let mut next = String::new();
        loop {
            let url = format!(
                "{path}?limit={PAGE_SIZE}&labelSelector={}&continue={}",
                escape(selector),
                escape(&next)
            );
            let mut page: Json = parse(path, &self.send(Method::GET, url, JSON, None).await?)?;
            if let Some(Json::Array(items)) = page.get_mut("items").map(Json::take) {
                kept.extend(items.into_iter().filter_map(&mut keep));
            }
            match page["metadata"]["continue"].as_str() {
                None | Some("") => return Ok(kept),
                Some(token) => token.clone_into(&mut next),
            }
        }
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

    /// Tries a JSON merge patch, with the server's validation and admission. Nothing is stored.
    pub async fn try_patch(&self, path: &Path, changes: &Json) -> Result<(), Error> {
        let answer = self.write(Verb::Patch, path, changes, Mode::DryRun, METADATA_ONLY);
        answer.await.map(drop)
    }

    /// Writes an object, and returns all of it.
    pub(super) async fn submit(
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

    /// Deletes the very object that was `seen`. One that has changed since is a conflict.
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

    /// A server that sheds load is asked again.
    async fn send(
        &self,
        method: Method,
        url: String,
        accept: &str,
        body: Option<(&str, &Json)>,
    ) -> Result<Response, Error> {
        if let Some(throttle) = &self.throttle {
            throttle.admit().await;
        }
        // The pauses count as silence, so that other clusters get their turn meanwhile.
        let (_request, mut retries) = (self.in_flight.begin(), Retries::new());
        loop {
            let answer = self.send_once(method.clone(), &url, accept, body).await?;
            if answer.status().is_success() {
                return Ok(answer);
            }
            match retries.pause_after(answer.status(), answer.headers()) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(refusal(answer.status(), answer.body())),
            }
        }
    }

    async fn send_once(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: Option<(&str, &Json)>,
    ) -> Result<Response, Error> {
        let limit = if method.is_safe() {
            READ_TIME_LIMIT
        } else {
            WRITE_TIME_LIMIT
        };
        let mut request = http::Request::builder()
            .method(method)
            .uri(url)
            .header(header::ACCEPT, accept);
        let mut bytes = Vec::new();
        if let Some((content_type, json)) = body {
            request = request.header(header::CONTENT_TYPE, content_type);
            bytes = encode(json);
        }
        let failed = |cause| Error::Unreachable {
            server: self.server.clone(),
            cause,
        };
        let unreachable = |error: &(dyn std::error::Error + 'static)| failed(describe(error));
        let request = request
            .body(bytes.into())
            .map_err(|error| unreachable(&error))?;
        let exchange = async {
            let response = self
                .client
                .send(request)
                .await
                .map_err(|error| unreachable(&error))?;
            let (head, body) = response.into_parts();
            let body = Limited::new(body, MAX_RESPONSE_BYTES).collect().await;
            let body = body.map_err(|error| unreachable(&*error))?.to_bytes();
            Ok(Response::from_parts(head, body))
        };
        let answer = tokio::time::timeout(limit, exchange).await;
        answer.unwrap_or_else(|_| Err(failed(format!("no answer within {limit:?}"))))
    }
}

/// The text of a header such as `299 - "unknown field \"spec.a\""`.
fn warning(header: &header::HeaderValue) -> Option<String> {
    let quoted = header.to_str().ok()?.splitn(3, ' ').nth(2)?;
    let text: String = serde_json::from_str(quoted).ok()?;
    Some(text[..text.floor_char_boundary(MAX_WARNING_BYTES)].to_owned())
}

/// JSON that is YAML too, which is how the server reads an apply patch. YAML refuses or
/// folds a few characters that JSON lets stand, so those are escaped.
fn encode(json: &Json) -> Vec<u8> {
    let text = json.to_string();
    let special = |c| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    if text.bytes().all(|byte| byte < 0x7f) {
        return text.into_bytes();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if special(c) {
            // Writing to a string cannot fail.
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into_bytes()
}

fn if_found<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
        other => other.map(Some),
    }
}

fn parse<T: DeserializeOwned>(path: &Path, answer: &Response) -> Result<T, Error> {
    serde_json::from_slice(answer.body()).map_err(|_| Error::Unreadable(path.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_that_yaml_would_refuse_are_escaped() {
        let object = json!({"text": "é\u{7f}\u{85}\u{2028}"});
        let bytes = encode(&object);
        assert_eq!(bytes, r#"{"text":"é\u007f\u0085\u2028"}"#.as_bytes());
        assert_eq!(serde_json::from_slice::<Json>(&bytes).unwrap(), object);
    }
}
