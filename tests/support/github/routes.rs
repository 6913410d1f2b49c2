//! How the stand-in answers.

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::body::{Body, Bytes};
use axum::http::header::{
    ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, ETAG, IF_NONE_MATCH, LINK, LOCATION,
    RETRY_AFTER, USER_AGENT,
};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures::{StreamExt, stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Shared;
use super::model::{Access, Asset, Fault, Origin, RateLimit, Release, Repository, Request, State};
use super::writes::{self, Changed};

pub(super) const ENTERPRISE: &str = "/api/v3";
const LISTING_CAP: usize = 1000;
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) fn router(origin: Origin, state: Shared) -> Router {
    Router::new().fallback(
        async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let mut state = state.lock();
            let changed = (method != Method::GET)
                .then(|| writes::perform(&mut state, origin, (&method, &uri, &headers), body));
            let enterprise = origin == Origin::Api && uri.path().starts_with(ENTERPRISE);
            let exchange = Exchange {
                state: &state,
                uri: &uri,
                headers: &headers,
                prefix: if enterprise { ENTERPRISE } else { "" },
            };
            let response = match changed {
                None => exchange.answer(origin),
                Some(Changed::Release {
                    repository,
                    release,
                }) => {
                    let repository = &state.repositories[repository];
                    Json(exchange.release(repository, &repository.releases[release]))
                        .into_response()
                }
                Some(Changed::Other(response)) => response,
            };
            let request = Request {
                origin,
                path: uri.to_string(),
                token: exchange.token().map(str::to_owned),
                conditional: headers.contains_key(IF_NONE_MATCH),
                status: response.status().as_u16(),
            };
            state.requests.push(request);
            response
        },
    )
}

struct Exchange<'a> {
    state: &'a State,
    uri: &'a Uri,
    headers: &'a HeaderMap,
    prefix: &'static str,
}

impl Exchange<'_> {
    fn answer(&self, origin: Origin) -> Response {
        if self.state.down {
            return refuse(StatusCode::SERVICE_UNAVAILABLE, "Service Unavailable");
        }
        let decoded: Vec<_> = self.uri.path()[self.prefix.len()..]
            .split('/')
            .skip(1)
            .map(|segment| percent_decode_str(segment).decode_utf8_lossy())
            .collect();
        let path: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
        match origin {
            Origin::Api => self.refusal().or_else(|| self.api(&path)),
            Origin::Web => self.web(&path),
            Origin::Storage => self.storage(&path),
        }
        .unwrap_or_else(|| refuse(StatusCode::NOT_FOUND, "Not Found"))
    }

    fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn token(&self) -> Option<&str> {
        self.header(AUTHORIZATION)?.split(' ').next_back()
    }

    fn number(&self, name: &str) -> Option<usize> {
        let mut pairs = self.uri.query()?.split('&');
        pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
    }

    fn api_url(&self) -> String {
        format!("{}{}", self.state.origins[&Origin::Api], self.prefix)
    }

    /// What the API refuses before it looks at the path.
    fn refusal(&self) -> Option<Response> {
        if self.header(USER_AGENT).is_none() {
            return Some(refuse(StatusCode::FORBIDDEN, "A User-Agent is required"));
        }
        let known = |token| {
            let mut repositories = self.state.repositories.iter();
            repositories.any(|repository| repository.tokens.contains_key(token))
        };
        if self.token().is_some_and(|token| !known(token)) {
            return Some(refuse(StatusCode::UNAUTHORIZED, "Bad credentials"));
        }
        let now = SystemTime::now();
        let mut limits = self.state.limits.iter();
        let limit = limits.rfind(|l| l.token.as_deref() == self.token() && l.until > now)?;
        let seconds_since = |start| {
            let duration = limit.until.duration_since(start).unwrap_or_default();
            (duration.as_secs() + 1).to_string()
        };
        let secondary = "You have exceeded a secondary rate limit";
        Some(match limit.kind {
            RateLimit::Primary => {
                let headers = [
                    ("x-ratelimit-remaining", "0".to_owned()),
                    ("x-ratelimit-reset", seconds_since(UNIX_EPOCH)),
                ];
                let response = refuse(StatusCode::FORBIDDEN, "API rate limit exceeded");
                (headers, response).into_response()
            }
            RateLimit::Secondary => {
                let response = refuse(StatusCode::TOO_MANY_REQUESTS, secondary);
                ([(RETRY_AFTER, seconds_since(now))], response).into_response()
            }
            RateLimit::Unannounced => refuse(StatusCode::FORBIDDEN, secondary),
        })
    }

    /// The id of a repository, and whether `name` is only a former name of it.
    fn find(&self, owner: &str, name: &str) -> Option<(usize, bool)> {
        let wanted = format!("{owner}/{name}");
        let all = &self.state.repositories;
        let current = |r: &Repository| r.name.eq_ignore_ascii_case(&wanted);
        let former = |r: &Repository| r.former_names.contains(&wanted);
        let found = all.iter().position(current).map(|id| (id, false));
        found.or_else(|| all.iter().position(former).map(|id| (id, true)))
    }

    fn api(&self, path: &[&str]) -> Option<Response> {
        let ((id, moved), rest) = match path {
            ["repos", owner, name, rest @ ..] => (self.find(owner, name)?, rest),
            ["repositories", id, rest @ ..] => ((id.parse().ok()?, false), rest),
            _ => return None,
        };
        let repository = self.state.repositories.get(id)?;
        let access = self.token().and_then(|token| repository.tokens.get(token));
        if repository.private && access.is_none() {
            return None;
        }
        let by_id = format!("{}/repositories/{id}", self.api_url());
        if moved {
            let query = self.uri.query().map(|query| format!("?{query}"));
            let target = format!("{by_id}/{}{}", rest.join("/"), query.unwrap_or_default());
            let response = refuse(StatusCode::MOVED_PERMANENTLY, "Moved Permanently");
            return Some(([(LOCATION, target)], response).into_response());
        }
        let mut visible = (repository.releases.iter())
            .filter(|release| !release.draft || access == Some(&Access::Push));
        match rest {
            ["releases"] => Some(self.listing(repository, visible.collect(), &by_id)),
            ["releases", "tags", tag] => {
                let release = visible.find(|release| release.tag == *tag && !release.draft)?;
                Some(self.tagged(&self.release(repository, release)))
            }
            ["releases", id] => {
                let release = visible.find(|release| release.id.to_string() == *id)?;
                Some(self.tagged(&self.release(repository, release)))
            }
            ["releases", "assets", id] => {
                let (release, asset) = visible.find_map(|release| {
                    let asset = release.assets.iter().find(|a| a.id.to_string() == *id)?;
                    Some((release, asset))
                })?;
                Some(match self.header(ACCEPT) {
                    Some("application/octet-stream") => self.redirect_to_storage(asset),
                    _ => self.tagged(&self.asset(repository, release, asset)),
                })
            }
            _ => None,
        }
    }

    fn listing(&self, repository: &Repository, mut all: Vec<&Release>, by_id: &str) -> Response {
        // GitHub's order cannot be relied on, so this one follows neither age nor name.
        all.sort_by_cached_key(|release| Sha256::digest(&release.tag).to_vec());
        let size = self.number("per_page").unwrap_or(30).clamp(1, 100);
        let page = self.number("page").unwrap_or(1).max(1);
        if (page - 1) * size >= LISTING_CAP {
            let message = "Only the first 1000 results are available.";
            return refuse(StatusCode::UNPROCESSABLE_ENTITY, message);
        }
        let shown = all.chunks(size).nth(page - 1).unwrap_or_default();
        let body = shown.iter().map(|r| self.release(repository, r)).collect();
        let last = all.len().div_ceil(size);
        let links: Vec<_> = [
            (page > 1, page - 1, "prev"),
            (page < last, page + 1, "next"),
            (page < last, last, "last"),
            (page > 1, 1, "first"),
        ]
        .into_iter()
        .filter(|&(applies, ..)| applies)
        .map(|(_, n, rel)| format!("<{by_id}/releases?per_page={size}&page={n}>; rel=\"{rel}\""))
        .collect();
        let link = (!links.is_empty()).then(|| [(LINK, links.join(", "))]);
        (link, self.tagged(&body)).into_response()
    }

    /// A JSON body with its `ETag`, or 304 if the client has it.
    fn tagged(&self, body: &Value) -> Response {
        let body = body.to_string();
        let etag = format!("W/\"{}\"", hex::encode(Sha256::digest(&body)));
        if self.header(IF_NONE_MATCH) == Some(&etag) {
            return (StatusCode::NOT_MODIFIED, [(ETAG, etag)]).into_response();
        }
        let json = "application/json; charset=utf-8";
        ([(ETAG, etag.as_str()), (CONTENT_TYPE, json)], body).into_response()
    }

    fn release(&self, repository: &Repository, release: &Release) -> Value {
        let assets = release.assets.iter();
        json!({
            "id": release.id,
            "tag_name": release.tag,
            "name": release.title,
            "draft": release.draft,
            "upload_url": format!(
                "{}/repos/{}/releases/{}/assets{{?name,label}}",
                self.state.origins[&Origin::Storage], repository.name, release.id,
            ),
            "prerelease": release.prerelease,
            "assets": assets.map(|a| self.asset(repository, release, a)).collect::<Value>(),
        })
    }

    fn asset(&self, repository: &Repository, release: &Release, asset: &Asset) -> Value {
        let uploaded = asset.fault != Some(Fault::Uploading);
        let digest = (uploaded && repository.digests).then(|| format!("sha256:{}", asset.sha256));
        json!({
            "id": asset.id,
            "name": asset.name,
            "state": if uploaded { "uploaded" } else { "starter" },
            "size": if uploaded { asset.content.len() } else { 0 },
            "digest": digest,
            "url": format!("{}/repos/{}/releases/assets/{}", self.api_url(), repository.name, asset.id),
            "browser_download_url": format!(
                "{}/{}/releases/download/{}/{}",
                self.state.origins[&Origin::Web],
                repository.name,
                utf8_percent_encode(&release.tag, SEGMENT),
                utf8_percent_encode(&asset.name, SEGMENT),
            ),
        })
    }

    fn web(&self, path: &[&str]) -> Option<Response> {
        let [owner, name, "releases", "download", tag, file] = path else {
            return None;
        };
        let repository = &self.state.repositories[self.find(owner, name)?.0];
        let release = repository.releases.iter().find(|r| r.tag == *tag)?;
        let asset = release.assets.iter().find(|asset| asset.name == *file)?;
        (!repository.private && !release.draft).then(|| self.redirect_to_storage(asset))
    }

    fn redirect_to_storage(&self, asset: &Asset) -> Response {
        let storage = &self.state.origins[&Origin::Storage];
        let target = format!("{storage}/assets/{}?sig=short-lived-signature", asset.id);
        (StatusCode::FOUND, [(LOCATION, target)]).into_response()
    }

    fn storage(&self, path: &[&str]) -> Option<Response> {
        if self.token().is_some() {
            let message = "Only one way to authenticate is allowed";
            return Some(refuse(StatusCode::BAD_REQUEST, message));
        }
        let ["assets", id] = path else { return None };
        let asset = (self.state.repositories.iter())
            .flat_map(|repository| &repository.releases)
            .flat_map(|release| &release.assets)
            .find(|asset| asset.id.to_string() == *id)?;
        let half = asset.content.slice(..asset.content.len() / 2);
        Some(match asset.fault {
            None => asset.content.clone().into_response(),
            Some(Fault::Uploading) => return None,
            Some(Fault::Short) => half.into_response(),
            Some(Fault::Altered) => {
                let mut content = asset.content.to_vec();
                *content.last_mut()? ^= 1;
                content.into_response()
            }
            Some(Fault::Cut) => {
                let broken = stream::once(async {
                    // The pause lets the first half reach the client.
                    tokio::time::sleep(Duration::from_millis(5)).await;
                    Err(io::Error::from(io::ErrorKind::ConnectionReset))
                });
                let body = Body::from_stream(stream::iter([Ok(half)]).chain(broken));
                ([(CONTENT_LENGTH, asset.content.len())], body).into_response()
            }
        })
    }
}

pub(super) fn refuse(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({ "message": message }))).into_response()
}
