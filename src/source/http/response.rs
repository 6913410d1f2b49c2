//! An answer whose body is read within a bound.

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::errors::{bad_answer, root_cause};
use super::urls::shown;
use crate::limits::Size;
use crate::source::{Damage, Error};

pub(in crate::source) struct Response {
    /// The URL that answered, after redirects.
    pub url: Url,
    answer: reqwest::Response,
    received: u64,
}

impl Response {
    pub(super) fn new(url: Url, answer: reqwest::Response) -> Self {
        Self {
            url,
            answer,
            received: 0,
        }
    }

    pub fn status(&self) -> StatusCode {
        self.answer.status()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.answer.headers()
    }

    /// Fails unless the status is 200.
    pub fn ok(self) -> Result<Self, Error> {
        match self.status() {
            StatusCode::OK => Ok(self),
            status => Err(Error::Status {
                url: shown(&self.url),
                status,
            }),
        }
    }

    /// A JSON body of at most `limit` bytes. An error quotes none of it: a tenant chooses the server.
    pub async fn json<T: DeserializeOwned>(self, limit: u64) -> Result<T, Error> {
        let url = self.url.clone();
        let excess = bad_answer(&url, format!("answers with more than {}", Size(limit)));
        let body = self.body(limit, excess).await?;
        serde_json::from_slice(&body)
            .map_err(|_| bad_answer(&url, "does not answer with the expected JSON"))
    }

    /// Fails unless the status is a success, with the reason that the server gives. It is for an author's terminal.
    pub async fn accepted(self) -> Result<Self, Error> {
        let (url, status) = (self.url.clone(), self.status());
        if status.is_success() {
            return Ok(self);
        }
        let body: Value = self.json(64 << 10).await.unwrap_or_default();
        let reasons = [
            &body["message"],
            &body["errors"][0]["code"],
            &body["errors"][0]["message"],
        ];
        let reasons = reasons
            .into_iter()
            .filter_map(Value::as_str)
            .map(|reason| format!(": {}", reason.escape_debug()));
        Err(bad_answer(
            &url,
            format!("answered {status}{}", reasons.collect::<Vec<_>>().concat()),
        ))
    }

    /// The next piece of a body that fails with `excess` if it has over `limit` bytes.
    pub async fn chunk(&mut self, limit: u64, excess: &Error) -> Result<Option<Bytes>, Error> {
        let to_come = self.answer.content_length().unwrap_or(0);
        if self.received == 0 && to_come > limit {
            return Err(excess.clone());
        }
        let chunk = self.answer.chunk().await.map_err(|error| Damage::Cut {
            received: self.received,
            cause: root_cause(&error),
        })?;
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        if self.received > limit {
            return Err(excess.clone());
        }
        Ok(chunk)
    }

    /// The whole body, bounded like a [`chunk`](Self::chunk).
    pub async fn body(mut self, limit: u64, excess: Error) -> Result<Bytes, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk(limit, &excess).await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body.into())
    }
}
