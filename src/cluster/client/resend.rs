//! When to send a request again that has got no answer. Go's client does so in the same cases.

use std::error::Error;
use std::io::{self, ErrorKind};

use http::Method;

/// The pauses before each further try.
pub const PAUSES_MILLIS: [u64; 4] = [0, 10, 100, 500];

/// Whether the server cannot have acted on the request, or it is a read whose connection was cut.
pub fn is_safe(method: &Method, error: &(dyn Error + 'static)) -> bool {
    std::iter::successors(Some(error), |it| (*it).source())
        .any(|cause| is_unprocessed(cause) || (method.is_safe() && is_cut_off(cause)))
}

/// An API server sends a GOAWAY now and then to spread its clients, and when it shuts down.
fn is_unprocessed(cause: &(dyn Error + 'static)) -> bool {
    let was_turned_away = |it: &h2::Error| match it.reason().filter(|_| it.is_remote()) {
        Some(h2::Reason::NO_ERROR) => it.is_go_away(),
        reason => reason == Some(h2::Reason::REFUSED_STREAM),
    };
    let was_not_sent = |it: &hyper::Error| it.is_canceled() || it.is_closed();
    cause.downcast_ref().is_some_and(was_turned_away)
        || cause.downcast_ref().is_some_and(was_not_sent)
}

fn is_cut_off(cause: &(dyn Error + 'static)) -> bool {
    let cuts = [
        ErrorKind::ConnectionReset,
        ErrorKind::BrokenPipe,
        ErrorKind::UnexpectedEof,
    ];
    (cause.downcast_ref()).is_some_and(hyper::Error::is_incomplete_message)
        || (cause.downcast_ref()).is_some_and(|it: &io::Error| cuts.contains(&it.kind()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_read_is_sent_again_after_its_connection_was_cut() {
        for (method, kind, expected) in [
            (Method::GET, ErrorKind::ConnectionReset, true),
            (Method::GET, ErrorKind::UnexpectedEof, true),
            (Method::GET, ErrorKind::ConnectionRefused, false),
            (Method::GET, ErrorKind::TimedOut, false),
            (Method::POST, ErrorKind::ConnectionReset, false),
            (Method::PATCH, ErrorKind::UnexpectedEof, false),
        ] {
            let error = io::Error::from(kind);
            assert_eq!(is_safe(&method, &error), expected, "{method} {kind}");
        }
    }
}
