//! An answer whose body is read within a bound.

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use url::Url;

use super::{root_cause, shown};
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
