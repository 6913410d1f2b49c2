//! Requests to one repository of a registry, with whatever authentication it asks for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::{ACCEPT, AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde::Deserialize;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use url::Url;

use super::challenge::Challenge;
use super::client::{Client, LONGEST};
use super::name::Name;
use crate::source::credentials::Login;
use crate::source::digest::Digest;
use crate::source::http::{
    Body, Call, Response, authorization, bad_answer, below, is_loopback, shown,
};
use crate::source::{Auth, Credentials, Error};

pub(super) struct Registry {
    pub client: Arc<Client>,
    pub name: Name,
    pub id: Digest,
    pub id_with_credentials: Digest,
    credentials: Credentials,
    login: Option<Login>,
    /// Why the credential helper gave no login. It matters only if one turns out to be needed.
    helper_failure: Option<Error>,
    will_push: AtomicBool,
    insecure: bool,
    secure_root: Url,
    root: OnceCell<Url>,
}

#[derive(Deserialize)]
struct Issued {
    token: Option<String>,
    access_token: Option<String>,
    expires_in: Option<u64>,
}

impl Registry {
    pub fn new(
        client: Arc<Client>,
        name: Name,
        insecure: bool,
        credentials: Credentials,
    ) -> Result<Self, Error> {
        let secure_root = Url::parse(&format!("https://{}/v2/", name.api_host()));
        let secure_root = secure_root.map_err(|error| {
            Error::InvalidSource(format!("the registry's host is wrong: {error}"))
        })?;
        client.http.check(&secure_root, None)?;
        // Anyone on the way can answer plain HTTP, so what came that way counts as another source's.
        let id = Digest::key(&[&"oci", &name.to_string(), &[u8::from(insecure)]]);
        let login = credentials.login(&name.host, &name.path);
        Ok(Self {
            id_with_credentials: Digest::key(&[&id, &credentials.key()]),
            helper_failure: login.as_ref().err().cloned(),
            login: login.unwrap_or_default(),
            will_push: AtomicBool::new(false),
            client,
            name,
            id,
            credentials,
            insecure,
            secure_root,
            root: OnceCell::new(),
        })
    }

    pub fn auth(&self) -> Auth {
        if self.login.is_some() {
            Auth::Login
        } else {
            Auth::Guest
        }
    }

    /// From now on, reads too ask for the right to push. Only such a token makes Quay create a repository.
    pub fn intend_push(&self) {
        self.will_push.store(true, Ordering::Relaxed);
    }

    fn actions(&self) -> &'static str {
        if self.will_push.load(Ordering::Relaxed) {
            "pull,push"
        } else {
            "pull"
        }
    }

    /// A URL below the repository.
    pub async fn url(&self, segments: &[&str]) -> Result<Url, Error> {
        let path: Vec<_> = self
            .name
            .path
            .split('/')
            .chain(segments.iter().copied())
            .collect();
        Ok(below(self.root().await?, &path))
    }

    /// Where plain HTTP is allowed it is tried first, so that HTTPS never has to fall back to it.
    async fn root(&self) -> Result<&Url, Error> {
        let choose = async || {
            let is_local =
                is_loopback(&self.secure_root) && self.credentials.authorities().is_none();
            if (self.insecure || is_local)
                && let Ok(plain) = Url::parse(&format!("http://{}/v2/", self.name.api_host()))
            {
                match self.client.http.send(self.call(plain.clone())).await {
                    // A server that speaks TLS refuses so, or sends us there.
                    Ok(answer)
                        if answer.status() == StatusCode::BAD_REQUEST
                            || answer.url.scheme() == "https" => {}
                    Ok(_) => return Ok(plain),
                    Err(error)
                        if self
                            .client
                            .http
                            .send(self.call(self.secure_root.clone()))
                            .await
                            .is_err() =>
                    {
                        return Err(error);
                    }
                    Err(_) => {}
                }
            }
            Ok(self.secure_root.clone())
        };
        self.root.get_or_try_init(choose).await
    }

    pub async fn get(&self, url: Url, accept: &'static str) -> Result<Response, Error> {
        self.send(Method::GET, url, accept, None).await
    }

    /// Sends a request, and once more if the registry asks who we are. A refusal is an error.
    pub async fn send(
        &self,
        method: Method,
        url: Url,
        accept: &'static str,
        body: Option<Body>,
    ) -> Result<Response, Error> {
        self.send_bulk(method, url, accept, body, None).await
    }

    /// Like `send`, with a time limit that allows for the size of a large layer.
    pub async fn send_bulk(
        &self,
        method: Method,
        url: Url,
        accept: &'static str,
        body: Option<Body>,
        bulk: Option<u64>,
    ) -> Result<Response, Error> {
        let root = self.root().await?;
        let attempt = |proof: Option<HeaderValue>| {
            let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(accept))]);
            headers.extend(proof.map(|proof| (AUTHORIZATION, proof)));
            self.client.http.send(Call {
                method: method.clone(),
                referrer: Some(root),
                headers,
                body: body.clone(),
                bulk,
                ..self.call(url.clone())
            })
        };
        let logins = &self.client.logins;
        let key = Digest::key(&[&self.id_with_credentials, &self.actions()]);
        let known = logins.get(key).filter(|(end, _)| Instant::now() < *end);
        let (first, is_raw_token) = match (known, &self.login) {
            (Some((_, proof)), _) => (Some(proof), false),
            (None, Some(Login::Bearer(token))) => {
                (Some(authorization("Bearer", token.expose_secret())?), true)
            }
            (None, _) => (None, false),
        };
        let response = attempt(first).await?;
        let is_challenge = |it: &Response| {
            // Another host, such as the storage behind a redirect, gets no credentials by asking.
            it.status() == StatusCode::UNAUTHORIZED && it.url.origin() == root.origin()
        };
        // ghcr.io rejects a token that it did not issue, and names its token endpoint only to
        // anonymous requests.
        let as_stranger = if is_raw_token && response.status() == StatusCode::FORBIDDEN {
            Some(self.client.http.send(self.call(root.clone())).await?)
        } else {
            None
        };
        let challenge = as_stranger.as_ref().unwrap_or(&response);
        if is_challenge(challenge)
            && let Some((life, proof)) = self.answer(challenge, root).await?
        {
            logins.insert(key, (Instant::now() + life, proof.clone()), proof.len());
            return self.unless_refused(attempt(Some(proof)).await?);
        }
        self.unless_refused(response)
    }

    fn unless_refused(&self, response: Response) -> Result<Response, Error> {
        let (status, auth) = (response.status(), self.auth());
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                let url = shown(&response.url);
                Err((self.helper_failure.clone()).unwrap_or(Error::Denied { url, status, auth }))
            }
            StatusCode::TOO_MANY_REQUESTS => {
                let seconds = response
                    .headers()
                    .get(RETRY_AFTER)
                    .and_then(|value| value.to_str().ok()?.parse().ok());
                let until =
                    Timestamp::now() + Duration::from_secs(seconds.unwrap_or(60)).min(LONGEST);
                Err(Error::RateLimited {
                    api: self.name.host.clone(),
                    until,
                    auth,
                })
            }
            _ => Ok(response),
        }
    }

    /// The `Authorization` that meets the response's challenge, and how long it lasts.
    async fn answer(
        &self,
        response: &Response,
        root: &Url,
    ) -> Result<Option<(Duration, HeaderValue)>, Error> {
        let mut headers = response.headers().get_all(WWW_AUTHENTICATE).into_iter();
        match headers.find_map(|header| Challenge::parse(header.to_str().ok()?)) {
            Some(Challenge::Basic) => Ok(self.basic()?.map(|proof| (LONGEST, proof))),
            Some(Challenge::Bearer(parameters)) => {
                self.fetch_token(&parameters, root).await.map(Some)
            }
            None => Ok(None),
        }
    }

    fn basic(&self) -> Result<Option<HeaderValue>, Error> {
        let (user, password) = match &self.login {
            Some(Login::Password(user, password)) => (user.as_str(), password),
            // Registries that take a token for a password do not look at the name.
            Some(Login::Bearer(token)) => ("token", token),
            Some(Login::Refresh(_)) | None => return Ok(None),
        };
        authorization(
            "Basic",
            &BASE64.encode(format!("{user}:{}", password.expose_secret())),
        )
        .map(Some)
    }

    async fn fetch_token(
        &self,
        challenge: &BTreeMap<String, String>,
        root: &Url,
    ) -> Result<(Duration, HeaderValue), Error> {
        let realm = challenge
            .get("realm")
            .and_then(|realm| Url::parse(realm).ok());
        let mut realm =
            realm.ok_or_else(|| bad_answer(root, "names no valid realm to get a token from"))?;
        match self.client.http.check(&realm, Some(root)) {
            Err(_) if self.insecure && root.scheme() == "http" => {}
            verdict => verdict?,
        }
        let scope = format!("repository:{}:{}", self.name.path, self.actions());
        let service = challenge
            .get("service")
            .map(|service| ("service", service.as_str()));
        let pairs = service.into_iter().chain([("scope", scope.as_str())]);
        let call = if let Some(Login::Refresh(token)) = &self.login {
            let grant = [
                ("grant_type", "refresh_token"),
                ("client_id", "clusterstack"),
                ("refresh_token", token.expose_secret()),
            ];
            let form = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(pairs.chain(grant))
                .finish();
            Call {
                method: Method::POST,
                body: Some(Body::new("application/x-www-form-urlencoded", form)),
                ..self.call(realm)
            }
        } else {
            realm.query_pairs_mut().extend_pairs(pairs);
            Call {
                headers: self
                    .basic()?
                    .map(|proof| (AUTHORIZATION, proof))
                    .into_iter()
                    .collect(),
                ..self.call(realm)
            }
        };
        let response = self
            .unless_refused(self.client.http.send(call).await?)?
            .ok()?;
        let url = response.url.clone();
        let issued: Issued = response.json(1 << 20).await?;
        let token = issued
            .token
            .filter(|token| !token.is_empty())
            .or(issued.access_token);
        let token = token.ok_or_else(|| bad_answer(&url, "answers without a token"))?;
        let life = Duration::from_secs(issued.expires_in.unwrap_or(60)).min(LONGEST);
        Ok((life * 3 / 4, authorization("Bearer", &token)?))
    }

    fn call(&self, url: Url) -> Call<'_> {
        Call {
            authorities: self.credentials.authorities(),
            insecure: self.insecure,
            ..Call::anonymous(url)
        }
    }
}
