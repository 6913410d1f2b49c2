//! What a request sends.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::RequestBuilder;

const PIECE: usize = 64 << 10;

/// Is told how many more bytes are dealt with.
pub type Progress = Arc<dyn Fn(u64) + Send + Sync>;

#[derive(Clone)]
pub(in crate::source) struct Body {
    content_type: &'static str,
    content: Bytes,
    progress: Option<Progress>,
}

impl Body {
    pub fn new(content_type: &'static str, content: impl Into<Bytes>) -> Self {
        Self {
            content_type,
            content: content.into(),
            progress: None,
        }
    }

    pub fn json(value: &serde_json::Value) -> Self {
        Self::new("application/json", value.to_string())
    }

    /// A file, which may take long to send.
    pub fn upload(content: Bytes, progress: &Progress) -> Self {
        Self {
            progress: Some(progress.clone()),
            ..Self::new("application/octet-stream", content)
        }
    }

    pub(super) fn is_upload(&self) -> bool {
        self.progress.is_some()
    }

    pub(super) fn attach(&self, request: RequestBuilder) -> RequestBuilder {
        let Self {
            content_type,
            content,
            progress,
        } = self.clone();
        let request = request
            .header(CONTENT_TYPE, content_type)
            .header(CONTENT_LENGTH, content.len());
        let Some(progress) = progress else {
            return request.body(content);
        };
        let pieces = (0..content.len()).step_by(PIECE).map(move |start| {
            let piece = content.slice(start..content.len().min(start + PIECE));
            progress(piece.len() as u64);
            Ok::<_, Infallible>(piece)
        });
        request.body(reqwest::Body::wrap_stream(stream::iter(pieces)))
    }
}
