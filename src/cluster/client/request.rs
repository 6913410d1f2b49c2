//! A request to an API server, with its body encoded.

use std::fmt::Write as _;

use bytes::Bytes;
use http::{Method, header};
use serde_json::Value as Json;

use super::error::Error;

pub type Request = http::Request<Bytes>;

pub fn request(
    method: Method,
    url: &str,
    accept: &str,
    body: Option<(&str, &Json)>,
) -> Result<Request, Error> {
    let mut request = http::Request::builder()
        .method(method)
        .uri(url)
        .header(header::ACCEPT, accept);
    let mut bytes = Bytes::new();
    if let Some((content_type, json)) = body {
        request = request.header(header::CONTENT_TYPE, content_type);
        bytes = encode(json).into();
    }
    (request.body(bytes))
        .map_err(|error| Error::local(&format!("no request can be made for it: {error}")))
}

/// JSON that is YAML too, which is how the server reads an apply patch. YAML refuses or
/// folds a few characters that JSON lets stand, so those are escaped.
fn encode(json: &Json) -> Vec<u8> {
    let text = json.to_string();
    let special = |c| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    if text.bytes().all(|byte| byte < 0x7f) {
        return text.into_bytes();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if special(c) {
            // Writing to a string cannot fail.
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into_bytes()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn characters_that_yaml_would_refuse_are_escaped() {
        let object = json!({"text": "é\u{7f}\u{85}\u{2028}"});
        let bytes = encode(&object);
        assert_eq!(bytes, r#"{"text":"é\u007f\u0085\u2028"}"#.as_bytes());
        assert_eq!(serde_json::from_slice::<Json>(&bytes).unwrap(), object);
    }
}
