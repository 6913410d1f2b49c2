//! The events of one watch request.

use std::time::Duration;

use http::StatusCode;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value as Json;
use tokio::time::Instant;

use crate::cluster::client::error::refusal;
use crate::cluster::client::path::escape;
use crate::cluster::client::sender::Body;
use crate::cluster::{Connection, Error, Path};

/// Several times what etcd stores of one object.
const MAX_EVENT_BYTES: usize = 16 << 20;
/// How long after its own timeout a watch must have ended.
const OVERDUE: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
#[serde(tag = "type", content = "object", rename_all = "UPPERCASE")]
pub(super) enum Event {
    Added(Json),
    Modified(Json),
    /// It is gone, or has lost the label.
    Deleted(Json),
    Bookmark(Json),
    Error(Json),
}

pub(super) struct Events<'a> {
    connection: &'a Connection,
    collection: &'a Path,
    body: Body,
    lines: Lines,
    deadline: Instant,
}

impl<'a> Events<'a> {
    /// Asks for all that happens after the resource version `since`.
    pub async fn open(
        connection: &'a Connection,
        collection: &'a Path,
        selector: &str,
        since: u64,
    ) -> Result<Self, Error> {
        // HTTP/1.1 has no PING, so only the end of a short watch shows that the server is there.
        let seconds = fastrand::u64(if connection.is_multiplexed() {
            1800..3600
        } else {
            30..60
        });
        let url = format!(
            "{collection}?watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&labelSelector={}&resourceVersion={since}",
            escape(selector)
        );
        Ok(Self {
            connection,
            collection,
            body: Box::pin(connection.open_stream(&url)).await?,
            lines: Lines::default(),
            deadline: Instant::now() + Duration::from_secs(seconds) + OVERDUE,
        })
    }

    /// None once the server has ended the watch. An event that reports an error is returned as one.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        let unreadable = || Error::Unreadable(self.collection.to_string());
        loop {
            if let Some(line) = self.lines.next() {
                return match serde_json::from_slice(&line).map_err(|_| unreadable())? {
                    Event::Error(status) => Err(failure(&status)),
                    event => Ok(Some(event)),
                };
            }
            if self.lines.unread.len() > MAX_EVENT_BYTES {
                return Err(unreadable());
            }
            let (left, body) = (self.deadline - Instant::now(), &mut self.body);
            let frame = async { body.frame().await.transpose() };
            let Some(frame) = self.connection.within(left, frame).await? else {
                return Ok(None);
            };
            self.lines
                .unread
                .extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
    }
}

fn failure(status: &Json) -> Error {
    let code = status["code"]
        .as_u64()
        .and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
    refusal(
        code.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
        status.to_string().as_bytes(),
    )
}

/// Cuts bytes into lines, and keeps no memory between them: most watches are idle for hours.
#[derive(Default)]
struct Lines {
    unread: Vec<u8>,
    /// How many bytes of `unread` are known to hold no line break.
    searched: usize,
}

impl Lines {
    fn next(&mut self) -> Option<Vec<u8>> {
        let from = std::mem::replace(&mut self.searched, self.unread.len());
        let end = from + memchr::memchr(b'\n', &self.unread[from..])?;
        let rest = self.unread.split_off(end + 1);
        self.searched = 0;
        Some(std::mem::replace(&mut self.unread, rest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_however_the_bytes_arrive() {
        let text = b"one\n\na longer line\nlast\nunfinished";
        for size in 1..=text.len() {
            let (mut lines, mut found) = (Lines::default(), Vec::new());
            for chunk in text.chunks(size) {
                lines.unread.extend_from_slice(chunk);
                found.extend(std::iter::from_fn(|| lines.next()));
            }
            assert_eq!(found, [&b"one\n"[..], b"\n", b"a longer line\n", b"last\n"]);
            assert_eq!(lines.unread, b"unfinished");
        }
    }
}
