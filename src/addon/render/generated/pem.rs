//! The keys and certificates in an object's strings, plain or in base64.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use super::output::decoded;
use crate::helm::{ParsedCertificate, PrivateKeys, replace_certificates};

/// No key or certificate is shorter, so shorter strings need no decoding.
const SHORTEST: usize = 100;

/// The string, decoded if need be, if it holds PEM.
pub fn text(value: &Json) -> Option<Cow<'_, str>> {
    let text = value.as_str().filter(|it| it.len() >= SHORTEST)?;
    Some(decoded(text)).filter(|it| it.contains("-----BEGIN "))
}

/// Every string in the value that holds PEM.
pub fn texts(value: &Json) -> Vec<Cow<'_, str>> {
    match value {
        Json::Object(fields) => fields.values().flat_map(texts).collect(),
        Json::Array(items) => items.iter().flat_map(texts).collect(),
        _ => Vec::from_iter(text(value)),
    }
}

pub fn certificates(value: &Json) -> Vec<ParsedCertificate> {
    let texts = texts(value);
    (texts.iter().flat_map(|it| ParsedCertificate::all_in(it))).collect()
}

/// Whether the text has nothing but some of these certificates and their keys.
pub fn holds_only(text: &str, certificates: &[ParsedCertificate]) -> bool {
    let is_among = |block: &String| {
        let keys = PrivateKeys::among([block]);
        (certificates.iter()).any(|it| it.pem == *block || it.with_key(&keys).is_some())
    };
    let (around, blocks) = ParsedCertificate::split(text);
    around.iter().all(|it| it.is_empty()) && blocks.iter().all(is_among)
}

/// Every PEM block in the value.
pub fn blocks(value: &Json) -> Vec<String> {
    (texts(value)
        .iter()
        .flat_map(|it| ParsedCertificate::split(it).1))
    .collect()
}

/// The CA in a text that expires last. A bundle works as long as one of its CAs is valid.
pub fn last_authority(text: &str) -> Option<ParsedCertificate> {
    let authorities = ParsedCertificate::all_in(text).filter(|it| it.facts.is_authority());
    authorities.max_by_key(|it| it.facts.not_after)
}

/// The last CA to expire in each string of the value.
pub fn last_authorities(value: &Json) -> Vec<ParsedCertificate> {
    (texts(value).iter().filter_map(|it| last_authority(it))).collect()
}

/// Changes a string that holds PEM, and keeps its encoding. Whether it was changed.
pub fn edit(value: &mut Json, change: impl FnOnce(&str) -> Option<String>) -> bool {
    let changed = text(value).and_then(|text| match text {
        Cow::Borrowed(plain) => change(plain),
        Cow::Owned(inner) => change(&inner).map(|it| BASE64_STANDARD.encode(it)),
    });
    changed.map(|text| *value = text.into()).is_some()
}

/// Puts the PEM that `other` gives in place of a certificate, anywhere in the value.
pub fn replace<'a>(value: &mut Json, other: &impl Fn(&ParsedCertificate) -> Option<&'a str>) {
    match value {
        Json::Object(fields) => fields.values_mut().for_each(|it| replace(it, other)),
        Json::Array(items) => items.iter_mut().for_each(|it| replace(it, other)),
        _ => _ = edit(value, |text| replace_certificates(text, other)),
    }
}
