//! Building URLs, and showing them without their secrets.

use url::Url;

/// A URL for messages: without a password, and without a query, which may be a signature.
pub(in crate::source) fn shown(url: &Url) -> String {
    let mut url = url.clone();
    url.set_query(None);
    url.set_fragment(None);
    // These fail only for a URL that cannot have such parts.
    url.set_username("").ok();
    url.set_password(None).ok();
    url.into()
}

/// `base` with more segments, each of them escaped.
pub(in crate::source) fn below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
