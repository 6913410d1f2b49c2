//! HTTP with bounded time and size, and with the trust rules on every hop.

mod body;
mod errors;
mod link;
mod response;
mod traffic;
mod trust;
mod urls;

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http::header::{AUTHORIZATION, HeaderMap, HeaderValue, LOCATION};
use parking_lot::Mutex;
use reqwest::{Client, redirect};
use url::Url;

pub(super) use self::body::Body;
pub use self::body::Progress;
pub(super) use self::errors::bad_answer;
use self::errors::{failure, root_cause};
pub(super) use self::link::next_page;
pub(super) use self::response::Response;
pub use self::traffic::Traffic;
pub(super) use self::trust::is_loopback;
use self::trust::{Policy, Resolver};
pub(super) use self::urls::{below, shown};
use super::blocking::blocking;
use super::credentials::Authorities;
use super::digest::Digest;
use super::idle_cache::IdleCache;
use super::single_flight::SingleFlight;
use super::{Error, Forbidden};

const USER_AGENT: &str = concat!("clusterstack/", env!("CARGO_PKG_VERSION"));
const REDIRECTS: usize = 10;
const CONNECT_TIME: Duration = Duration::from_secs(10);
/// The longest that a server may send nothing.
const SILENCE: Duration = Duration::from_secs(30);
/// The longest that one answer may take, its body included.
const TRANSFER_TIME: Duration = Duration::from_mins(5);
const UPLOAD_TIME: Duration = Duration::from_mins(30);
/// Bytes a second.
const SLOWEST_RATE: u64 = 100 << 10;
/// A client holds the system's certificates, which an idle operator can do without.
const CLIENT_IDLE: Duration = Duration::from_mins(2);
const CLIENTS: usize = 32;

/// Sends requests. Clones share connections.
#[derive(Clone)]
pub(super) struct Http(Arc<Shared>);

struct Shared {
    policy: Policy,
    traffic: Mutex<Traffic>,
    clients: IdleCache<Client>,
    building: SingleFlight<Result<Client, String>>,
}

/// One request.
pub(super) struct Call<'a> {
    pub method: Method,
    pub url: Url,
    /// What gave us the URL. `Authorization` goes to its origin only.
    pub referrer: Option<&'a Url>,
    pub headers: HeaderMap,
    pub body: Option<Body>,
    pub authorities: Option<&'a Authorities>,
    /// Whether the user has asked for plain HTTP.
    pub insecure: bool,
    /// The size of a file that is too large for the usual time limits.
    pub bulk: Option<u64>,
}

impl Call<'_> {
    /// A GET request.
    pub fn anonymous(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            referrer: None,
            headers: HeaderMap::new(),
            body: None,
            authorities: None,
            insecure: false,
            bulk: None,
        }
    }
}

impl Http {
    /// `own` are the URLs of the operator's settings, which may use plain HTTP.
    pub fn new<'a>(own: impl IntoIterator<Item = &'a Url>) -> Self {
        Self(Arc::new(Shared {
            policy: Policy::new(own),
            traffic: Mutex::default(),
            clients: IdleCache::new(CLIENTS, CLIENT_IDLE),
            building: SingleFlight::default(),
        }))
    }

    pub fn traffic(&self) -> Traffic {
        self.0.traffic.lock().clone()
    }

    /// Checks a URL against the rules without asking it.
    pub fn check(&self, url: &Url, referrer: Option<&Url>) -> Result<(), Error> {
        let verdict = self.0.policy.check(url, referrer);
        verdict.map_err(|rule| Error::Forbidden {
            url: shown(url),
            rule,
        })
    }

    /// Follows redirects to the first other answer, whatever its status.
    pub async fn send(&self, request: Call<'_>) -> Result<Response, Error> {
        let (mut url, mut headers) = (request.url, request.headers);
        let mut referrer = request.referrer.cloned();
        for _ in 0..=REDIRECTS {
            match self.check(&url, referrer.as_ref()) {
                Err(Error::Forbidden {
                    rule: Forbidden::PlainHttp,
                    ..
                }) if request.insecure => {}
                verdict => verdict?,
            }
            if referrer.is_some_and(|from| from.origin() != url.origin()) {
                // It stays removed, even if a later hop leads back.
                headers.remove(AUTHORIZATION);
            }
            let is_upload = request.body.as_ref().is_some_and(Body::is_upload);
            let client = self.client(&url, request.authorities, is_upload).await?;
            let mut builder = client
                .request(request.method.clone(), url.clone())
                .headers(headers.clone());
            if let Some(body) = &request.body {
                builder = body.attach(builder);
            }
            if let Some(bytes) = request.bulk {
                builder = builder
                    .timeout(UPLOAD_TIME + Duration::from_secs((bytes / SLOWEST_RATE).min(86_400)));
            }
            let answer = builder.send().await;
            self.0.traffic.lock().count(&url, answer.as_ref().ok());
            let answer = answer.map_err(|error| failure(&url, &error))?;
            let is_followed = match answer.status().as_u16() {
                301..=303 => request.method.is_safe(),
                307 | 308 => true,
                _ => false,
            };
            if !is_followed {
                return Ok(Response::new(url, answer));
            }
            let target = (answer.headers().get(LOCATION))
                .and_then(|location| url.join(location.to_str().ok()?).ok())
                .ok_or_else(|| bad_answer(&url, "redirects to no valid URL"))?;
            // A body may hold a credential too.
            if !request.method.is_safe() && target.origin() != url.origin() && !is_upload {
                return Err(bad_answer(&url, "redirects a write to another origin"));
            }
            referrer = Some(std::mem::replace(&mut url, target));
        }
        let cause = format!("redirects more than {REDIRECTS} times");
        Err(bad_answer(&url, cause))
    }

    async fn client(
        &self,
        url: &Url,
        authorities: Option<&Authorities>,
        is_upload: bool,
    ) -> Result<Client, Error> {
        let (tls, loopback) = (url.scheme() == "https", is_loopback(url));
        let flags = Digest::of(&[tls.into(), loopback.into(), is_upload.into()]);
        let key = authorities.map_or(flags, |extra| Digest::key(&[&flags, &extra.key]));
        if let Some(client) = self.0.clients.get(key) {
            return Ok(client);
        }
        let mut builder = Client::builder()
            .user_agent(USER_AGENT)
            .redirect(redirect::Policy::none())
            .dns_resolver(Resolver)
            .connect_timeout(CONNECT_TIME);
        builder = if is_upload {
            // A server says nothing for as long as it receives.
            builder.timeout(UPLOAD_TIME)
        } else {
            builder.read_timeout(SILENCE).timeout(TRANSFER_TIME)
        };
        if loopback {
            // A proxy would carry off the machine what was only allowed to stay on it.
            builder = builder.no_proxy();
        }
        builder = match authorities {
            _ if !tls => builder.tls_certs_only([]),
            Some(extra) => builder.tls_certs_merge(extra.certificates.clone()),
            None => builder,
        };
        let build = blocking(|| builder.build().map_err(|error| root_cause(&error)));
        let outcome = self.0.building.run(key, build).await;
        let client = outcome.map_err(|cause| Error::Unreachable {
            url: shown(url),
            cause: format!("TLS cannot be set up: {cause}"),
        })?;
        self.0.clients.insert(key, client.clone(), 1);
        Ok(client)
    }
}

/// The value of `Authorization`, which no log will print.
pub(in crate::source) fn authorization(
    scheme: &str,
    credential: &str,
) -> Result<HeaderValue, Error> {
    let value = HeaderValue::try_from(format!("{scheme} {credential}"));
    let mut value =
        value.map_err(|_| Error::Credentials("a token holds characters that no header may"))?;
    value.set_sensitive(true);
    Ok(value)
}
