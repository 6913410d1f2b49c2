//! Errors for failed requests, which never print a URL's secrets.

use std::error::Error as StdError;

use url::Url;

use super::urls::shown;
use crate::source::Error;

pub(in crate::source) fn bad_answer(url: &Url, cause: impl Into<String>) -> Error {
    Error::BadAnswer {
        url: shown(url),
        cause: cause.into(),
    }
}

pub(super) fn failure(url: &Url, error: &reqwest::Error) -> Error {
    let url = shown(url);
    if let Some(&rule) = causes(error).find_map(<dyn StdError>::downcast_ref) {
        return Error::Forbidden { url, rule };
    }
    let cause = root_cause(error);
    Error::Unreachable { url, cause }
}

/// The innermost message. The outermost one would print the whole URL.
pub(super) fn root_cause(error: &reqwest::Error) -> String {
    if error.is_timeout() {
        return "it took too long".to_owned();
    }
    let innermost = causes(error).last();
    innermost.map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}
