//! What a request sends.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use parking_lot::Mutex;
use reqwest::RequestBuilder;

const PIECE: usize = 64 << 10;
const OCTETS: &str = "application/octet-stream";

/// A callback that gets the number of bytes processed since its last call.
pub type Progress = Arc<dyn Fn(u64) + Send + Sync>;

type Pieces = BoxStream<'static, io::Result<Bytes>>;

#[derive(Clone)]
pub(in crate::source) struct Body {
    content_type: &'static str,
    length: u64,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Small(Bytes),
    File(Bytes, Progress),
    /// It can be sent only once.
    Passing(Arc<Mutex<Option<Pieces>>>, Progress),
}

impl Body {
    pub fn new(content_type: &'static str, content: impl Into<Bytes>) -> Self {
        let content = content.into();
        Self {
            content_type,
            length: content.len() as u64,
            content: Content::Small(content),
        }
    }

    pub fn json(value: &serde_json::Value) -> Self {
        Self::new("application/json", value.to_string())
    }

    /// A file, which may take long to send.
    pub fn upload(content: Bytes, progress: &Progress) -> Self {
        Self {
            content_type: OCTETS,
            length: content.len() as u64,
            content: Content::File(content, progress.clone()),
        }
    }

    /// A file that is forwarded as it arrives, and is never fully in memory.
    pub fn passing(length: u64, pieces: Pieces, progress: &Progress) -> Self {
        Self {
            content_type: OCTETS,
            length,
            content: Content::Passing(Arc::new(Mutex::new(Some(pieces))), progress.clone()),
        }
    }

    pub(super) fn is_upload(&self) -> bool {
        !matches!(self.content, Content::Small(_))
    }

    pub(super) fn attach(&self, request: RequestBuilder) -> RequestBuilder {
        let request =
            (request.header(CONTENT_TYPE, self.content_type)).header(CONTENT_LENGTH, self.length);
        let (pieces, progress) = match self.content.clone() {
            Content::Small(content) => return request.body(content),
            Content::File(content, progress) => {
                let starts = (0..content.len()).step_by(PIECE);
                let piece = move |start| Ok(content.slice(start..content.len().min(start + PIECE)));
                (stream::iter(starts.map(piece)).boxed(), progress)
            }
            Content::Passing(pieces, progress) => {
                let spent = || {
                    stream::iter([Err(io::Error::other(
                        "the server asked for the layer a second time",
                    ))])
                    .boxed()
                };
                (pieces.lock().take().unwrap_or_else(spent), progress)
            }
        };
        let pieces = pieces.inspect_ok(move |piece| progress(piece.len() as u64));
        request.body(reqwest::Body::wrap_stream(pieces))
    }
}
