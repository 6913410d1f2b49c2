//! Requests to GitHub's REST API: shared, conditional and within the rate limits.
//!
//! octocrab authenticates reads and obtains the tokens of Apps. Its transport is ours, because its
//! own follows redirects by other rules, reads bodies without a bound, caches by URL alone and
//! sleeps through a rate limit.
//!
//! Its `Page` is not used. That builds a JSON tree of the whole answer, many times the answer's
//! size, and it prints a `Link` relation that it does not know to stderr instead of following it.

use std::sync::Arc;
use std::time::Duration;

use ::http::header::{ACCEPT, AUTHORIZATION, ETAG, IF_NONE_MATCH};
use ::http::request::Parts;
use ::http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use jiff::Timestamp;
use octocrab::models::InstallationToken;
use octocrab::{AuthState, FromResponse, OctoBody, Octocrab, OctocrabBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::{Position, Url};

use super::quota::Quota;
use super::tokens::Tokens;
use crate::limits::Size;
use crate::source::credentials::App;
use crate::source::digest::Digest;
use crate::source::http::{self, Body, Call, Http};
use crate::source::idle_cache::IdleCache;
use crate::source::single_flight::SingleFlight;
use crate::source::{Auth, Credentials, Damage, Error};

const JSON: HeaderValue = HeaderValue::from_static("application/vnd.github+json");
const BINARY: HeaderValue = HeaderValue::from_static("application/octet-stream");
const API_VERSION: HeaderValue = HeaderValue::from_static("2022-11-28");
/// A page of 100 releases, each with long notes and dozens of assets, fits.
const ANSWER_BYTES: u64 = 32 << 20;
const TOKEN_BYTES: u64 = 256 << 10;
const REFUSAL_BYTES: u64 = 64 << 10;
const ETAGS_BYTES: usize = 4 << 20;
const QUOTAS: usize = 4096;
/// Longer than a rate limit lasts, and than stacks usually wait between two checks.
const IDLE: Duration = Duration::from_hours(3);

/// What requests to any API with any credentials share.
pub(super) struct Shared {
    http: Http,
    app_tokens: Tokens,
    quotas: IdleCache<Arc<Quota>>,
    answers: IdleCache<Answer>,
    asking: SingleFlight<Result<Option<Answer>, Error>>,
}

/// The part of an answer that we read.
#[derive(Clone)]
struct Answer {
    etag: Option<HeaderValue>,
    next: Option<Url>,
    json: Bytes,
}

pub(super) struct Page<T> {
    pub body: T,
    pub next: Option<Url>,
}

impl Shared {
    pub fn new(http: Http) -> Self {
        Self {
            http,
            app_tokens: Tokens::default(),
            quotas: IdleCache::new(QUOTAS, IDLE),
            answers: IdleCache::new(ETAGS_BYTES, IDLE),
            asking: SingleFlight::default(),
        }
    }

    /// Reads and checks the URL of an API. The result ends in a slash.
    pub fn base(&self, text: &str) -> Result<Url, Error> {
        let invalid = |cause: &str| {
            let example = "https://git.example.org/api/v3";
            Error::InvalidSource(format!("the API URL {cause}; write it as {example}"))
        };
        let url = Url::parse(text).map_err(|error| invalid(&format!("is wrong ({error})")))?;
        if http::shown(&url) != url.as_str() {
            return Err(invalid("may have no user, password, query or fragment"));
        }
        self.http.check(&url, None)?;
        Ok(http::below(&url, &[""]))
    }
}

/// One API, asked with one set of credentials.
#[derive(Clone)]
pub(super) struct Api(Arc<Access>);

struct Access {
    shared: Arc<Shared>,
    base: Url,
    credentials: Credentials,
}

impl Api {
    pub fn new(shared: Arc<Shared>, base: Url, credentials: Credentials) -> Self {
        Self(Arc::new(Access {
            shared,
            base,
            credentials,
        }))
    }

    pub fn base(&self) -> &Url {
        &self.0.base
    }

    pub fn auth(&self) -> Auth {
        self.0.credentials.auth()
    }

    /// The JSON at `url`, or nothing for 404.
    pub async fn get<T>(&self, url: &Url) -> Result<Option<Page<T>>, Error>
    where
        T: Serialize + DeserializeOwned,
    {
        let key = self.answer_key::<T>(url);
        let asked = self.0.shared.asking.run(key, self.ask::<T>(url, key));
        let Some(answer) = asked.await? else {
            return Ok(None);
        };
        let (body, next) = (parse(url, &answer.json)?, answer.next);
        Ok(Some(Page { body, next }))
    }

    /// Makes the next request for `url` an unconditional one.
    pub fn forget<T>(&self, url: &Url) {
        self.0.shared.answers.remove(self.answer_key::<T>(url));
    }

    /// Downloads an asset of `size` bytes from its API URL, which costs one request.
    pub async fn download(&self, url: Url, size: u64) -> Result<Bytes, Error> {
        let headers = self.headers(BINARY).await?;
        read_asset(self.send(self.request(url, headers)).await?, size).await
    }

    /// Changes something, and gives the server's answer. The token goes to `url`, which the API has named.
    pub async fn write(
        &self,
        method: Method,
        url: Url,
        body: Option<Body>,
    ) -> Result<http::Response, Error> {
        self.0.shared.http.check(&url, Some(self.base()))?;
        let call = Call {
            method,
            body,
            referrer: None,
            ..self.request(url, self.headers(JSON).await?)
        };
        self.send(call).await?.accepted().await
    }

    /// Whether this is the API of Gitea or Forgejo, which follows GitHub's but for a few details.
    pub fn is_gitea(&self) -> bool {
        self.base().path().ends_with("/api/v1/")
    }

    async fn headers(&self, accept: HeaderValue) -> Result<HeaderMap, Error> {
        let mut headers = HeaderMap::from_iter([(ACCEPT, accept)]);
        if let Some(token) = self.token().await? {
            let scheme = if self.is_gitea() { "token" } else { "Bearer" };
            headers.insert(
                AUTHORIZATION,
                http::authorization(scheme, token.expose_secret())?,
            );
        }
        Ok(headers)
    }

    /// The user's token, or a current one of the App's installation.
    async fn token(&self) -> Result<Option<SecretString>, Error> {
        let Some(app) = self.0.credentials.app() else {
            return Ok(self.0.credentials.token().cloned());
        };
        let tokens = &self.0.shared.app_tokens;
        let token = tokens.current(self.account(), self.create_token(app));
        token.await.map(Some)
    }

    /// Trades a JWT of the App for a token of its installation.
    async fn create_token(&self, app: &App) -> Result<InstallationToken, Error> {
        let installation = app.installation.to_string();
        let path = ["app", "installations", &installation, "access_tokens"];
        let url = http::below(self.base(), &path);
        let jwt = app.jwt(Timestamp::now())?;
        let octocrab = self.octocrab(url.clone(), Some(jwt), TOKEN_BYTES);
        let sent = octocrab._post(url.path(), None::<&()>).await;
        let response = sent.map_err(|error| transport_error(&url, error))?;
        match response.status() {
            status if status.is_success() => InstallationToken::from_response(response)
                .await
                .map_err(|_| http::bad_answer(&url, "does not answer with the expected JSON")),
            status if status.is_client_error() => Err(Error::Denied {
                url: http::shown(&url),
                status,
                auth: Auth::App,
            }),
            status => Err(Error::Status {
                url: http::shown(&url),
                status,
            }),
        }
    }

    /// Identifies the account that this API sees.
    fn account(&self) -> Digest {
        Digest::key(&[&self.base().as_str(), &self.0.credentials.identity()])
    }

    /// Downloads an asset of a public repository from its browser URL, which uses no quota.
    pub async fn download_public(&self, url: Url, size: u64) -> Result<Bytes, Error> {
        let response = self.0.shared.http.send(self.request(url, HeaderMap::new()));
        read_asset(response.await?, size).await
    }

    /// An answer is kept as far as `T` reads it, so the type is part of its key.
    fn answer_key<T>(&self, url: &Url) -> Digest {
        let (base, reader) = (self.base().as_str(), std::any::type_name::<T>());
        Digest::key(&[&base, &self.0.credentials.key(), &url.as_str(), &reader])
    }

    async fn ask<T>(&self, url: &Url, key: Digest) -> Result<Option<Answer>, Error>
    where
        T: Serialize + DeserializeOwned,
    {
        let known = self.0.shared.answers.get(key);
        let mut headers = HeaderMap::new();
        if let Some(etag) = known.as_ref().and_then(|answer| answer.etag.clone()) {
            headers.insert(IF_NONE_MATCH, etag);
        }
        // octocrab authenticates a request that names no host, as one to its own API.
        let route = if url.origin() == self.base().origin() {
            &url[Position::BeforePath..Position::AfterQuery]
        } else {
            url.as_str()
        };
        let octocrab = self.octocrab(url.clone(), self.token().await?, ANSWER_BYTES);
        let sent = octocrab._get_with_headers(route, Some(headers)).await;
        let (head, body) = sent
            .map_err(|error| transport_error(url, error))?
            .into_parts();
        let body = body
            .collect()
            .await
            .map_err(|error| transport_error(url, error))?;
        match head.status {
            StatusCode::OK => {}
            StatusCode::NOT_MODIFIED if known.is_some() => return Ok(known),
            StatusCode::NOT_FOUND => return Ok(None),
            status => {
                let url = http::shown(url);
                return Err(Error::Status { url, status });
            }
        }
        let read: T = parse(url, &body.to_bytes())?;
        let answer = Answer {
            // A copy, so that it does not keep the connection's whole buffer alive.
            etag: (head.headers.get(ETAG))
                .and_then(|etag| HeaderValue::from_bytes(etag.as_bytes()).ok()),
            next: http::next_page(&head.headers, url),
            json: serde_json::to_vec(&read).expect("plain data").into(),
        };
        if let Some(etag) = &answer.etag {
            let next = answer.next.as_ref().map_or(0, |next| next.as_str().len());
            let weight = size_of::<Answer>() + etag.len() + next + answer.json.len();
            self.0.shared.answers.insert(key, answer.clone(), weight);
        }
        Ok(Some(answer))
    }

    /// A client whose request goes to `url`, and whose answer may have `limit` bytes.
    fn octocrab(&self, url: Url, token: Option<SecretString>, limit: u64) -> Octocrab {
        let api = self.clone();
        let transport = tower::service_fn(move |request: Request<OctoBody>| {
            api.clone()
                .exchange(url.clone(), request.into_parts().0, limit)
        });
        let auth = match token {
            Some(token) => AuthState::AccessToken { token },
            None => AuthState::None,
        };
        let builder = OctocrabBuilder::new_empty().with_service(transport);
        let Ok(octocrab) = builder.with_auth(auth).build();
        octocrab
    }

    async fn exchange(
        self,
        url: Url,
        mut head: Parts,
        limit: u64,
    ) -> Result<Response<Full<Bytes>>, Error> {
        head.headers.insert(ACCEPT, JSON);
        head.headers.insert("x-github-api-version", API_VERSION);
        let call = Call {
            method: head.method,
            ..self.request(url, head.headers)
        };
        let answer = self.send(call).await?;
        let mut response = Response::new(Full::default());
        *response.status_mut() = answer.status();
        response.headers_mut().clone_from(answer.headers());
        let cause = format!("answers with more than {}", Size(limit));
        let excess = http::bad_answer(&answer.url, cause);
        *response.body_mut() = answer.body(limit, excess).await?.into();
        Ok(response)
    }

    /// Sends a request unless the quota is spent, and turns refusals into errors.
    async fn send(&self, call: Call<'_>) -> Result<http::Response, Error> {
        let (shared, auth) = (&self.0.shared, self.auth());
        let limited = |until| Error::RateLimited {
            api: self.base().as_str().trim_end_matches('/').to_owned(),
            until,
            auth,
        };
        let quota = (shared.quotas).get_or_insert_with(self.account(), || Arc::new(Quota::new()));
        let _permit = quota.enter().await.map_err(limited)?;
        let response = shared.http.send(call).await?;
        // What another host says tells nothing about the token or its quota.
        if response.url.origin() != self.base().origin() {
            return Ok(response);
        }
        let status = response.status();
        if !matches!(status.as_u16(), 401 | 403 | 429) {
            quota.observe(status, response.headers(), &[], Timestamp::now());
            return Ok(response);
        }
        if status == StatusCode::UNAUTHORIZED {
            // The token may have been revoked, so the next request gets a new one.
            shared.app_tokens.forget(self.account());
        }
        let (url, headers) = (http::shown(&response.url), response.headers().clone());
        let denied = Error::Denied { url, status, auth };
        let body = response.body(REFUSAL_BYTES, denied.clone()).await;
        let until = quota.observe(
            status,
            &headers,
            &body.unwrap_or_default(),
            Timestamp::now(),
        );
        Err(until.map_or(denied, limited))
    }

    fn request(&self, url: Url, headers: HeaderMap) -> Call<'_> {
        Call {
            referrer: Some(self.base()),
            headers,
            authorities: self.0.credentials.authorities(),
            ..Call::anonymous(url)
        }
    }
}

async fn read_asset(response: http::Response, size: u64) -> Result<Bytes, Error> {
    let excess = Damage::Long { announced: size };
    response.ok()?.body(size, excess.into()).await
}

/// Says where the JSON is wrong but quotes none of it: a tenant chooses the server.
fn parse<T: DeserializeOwned>(url: &Url, json: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(json).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let cause = format!(
            "does not answer as GitHub's API does (line {line}, column {column}): check the API URL"
        );
        http::bad_answer(url, cause)
    })
}

/// The error of our transport, from inside octocrab's.
fn transport_error(url: &Url, error: octocrab::Error) -> Error {
    if let octocrab::Error::Service { source, .. } = error
        && let Ok(error) = source.downcast()
    {
        return *error;
    }
    http::bad_answer(url, "is no URL that a request can be made for")
}
