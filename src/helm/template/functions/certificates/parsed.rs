//! Certificates and keys that are found in a text, and issuing an authority again.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use x509_parser::prelude::X509Certificate;

use super::key::Key;
use super::x509;
use crate::helm::template::generated::{Certificate, Digest, Facts};

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";

/// A renewed authority starts this much earlier, for a cluster whose clock is behind ours.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// A certificate without its key.
#[derive(Clone, Debug)]
pub struct ParsedCertificate {
    /// The certificate alone, as PEM.
    pub pem: String,
    /// Its role, name and life.
    pub facts: Facts,
    /// The digest of its subject.
    pub subject: Digest,
    /// The digest of its issuer's subject.
    pub issuer: Digest,
    /// The digest of its subject and its public key, which the renewal of an authority keeps.
    pub identity: Digest,
    /// Whether it has the form that `genCA` and `genSelfSignedCert` give, here and in Helm.
    pub is_like_generated: bool,
    public_key: Vec<u8>,
}

impl ParsedCertificate {
    /// The certificates among the PEM blocks of a text.
    pub fn all_in(text: &str) -> impl Iterator<Item = Self> {
        blocks(text).filter_map(|block| Self::parse(&text[block]))
    }

    /// The first of them.
    pub fn first_in(text: &str) -> Option<Self> {
        Self::all_in(text).next()
    }

    /// The text around the PEM blocks, and each block without its indentation. Blocks that follow
    /// each other leave one gap, so a bundle has the same surroundings at any length.
    pub fn split(text: &str) -> (Vec<&str>, Vec<String>) {
        let (mut around, mut found, mut end) = (Vec::new(), Vec::new(), 0);
        for block in blocks(text) {
            // The dashes that end a damaged block may begin the next.
            let before = text.get(end..block.start).unwrap_or_default().trim();
            if found.is_empty() || !before.is_empty() {
                around.push(before);
            }
            end = block.end;
            found.push(unindented(&text[block]));
        }
        around.push(text[end..].trim());
        (around, found)
    }

    fn parse(block: &str) -> Option<Self> {
        let pem = unindented(block);
        let facts = x509::facts(pem.as_bytes()).ok()?;
        let parsed = x509::read(pem.as_bytes(), |certificate, _| {
            let subject = certificate.subject().as_raw();
            let public_key = &*certificate.public_key().subject_public_key.data;
            Ok(Self {
                pem: pem.clone(),
                facts,
                subject: Digest::of([subject]),
                issuer: Digest::of([certificate.issuer().as_raw()]),
                identity: Digest::of([subject, public_key]),
                is_like_generated: is_like_generated(certificate),
                public_key: public_key.to_vec(),
            })
        });
        parsed.ok()
    }

    /// The certificate with its key, if that is among these.
    pub fn with_key(&self, keys: &PrivateKeys) -> Option<Certificate> {
        Some(Certificate {
            pem: self.pem.clone(),
            key_pem: keys.0.get(&self.public_key)?.clone(),
            facts: self.facts.clone(),
        })
    }

    /// The same authority for another life of the same length, which begins now.
    /// None if its key is not among these, or if no chart can have generated it.
    pub fn renewed(&self, keys: &PrivateKeys, now: Timestamp) -> Option<Self> {
        let key = (keys.0.get(&self.public_key)).filter(|_| self.is_like_generated)?;
        let key = Key::from_pem(key.as_bytes()).ok()?;
        let life = self.facts.not_after.duration_since(self.facts.not_before);
        let start = now.checked_sub(CLOCK_SKEW.min(life / 10)).ok()?;
        let end = start.checked_add(life).ok()?;
        Self::parse(&x509::reissue(self.pem.as_bytes(), &key, start, end).ok()?)
    }
}

/// It is self-signed, has only a common name, and may serve as a server and as a client. An
/// authority that a person makes with `openssl`, `cfssl` or cert-manager has no such uses by default.
fn is_like_generated(certificate: &X509Certificate<'_>) -> bool {
    let subject = certificate.subject();
    let usage = certificate.extended_key_usage().ok().flatten();
    subject.as_raw() == certificate.issuer().as_raw()
        && subject.iter_attributes().count() == subject.iter_common_name().count()
        && usage.is_some_and(|it| it.value.server_auth && it.value.client_auth)
}

/// Private keys as PEM, by their public keys.
pub struct PrivateKeys(BTreeMap<Vec<u8>, String>);

impl PrivateKeys {
    /// Those among the PEM blocks of the texts.
    pub fn among(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut keys = BTreeMap::new();
        for text in texts {
            let text = text.as_ref();
            for pem in blocks(text).map(|block| unindented(&text[block])) {
                if let Ok(key) = Key::from_pem(pem.as_bytes()) {
                    keys.insert(key.public_bytes().to_vec(), pem);
                }
            }
        }
        Self(keys)
    }
}

/// The text with the PEM that `other` gives in place of a certificate. None if it gives none.
pub fn replace_certificates<'a>(
    text: &str,
    other: impl Fn(&ParsedCertificate) -> Option<&'a str>,
) -> Option<String> {
    let (mut result, mut copied) = (String::new(), 0);
    for range in blocks(text) {
        let block = &text[range.clone()];
        if let Some(new) = ParsedCertificate::parse(block).and_then(|old| other(&old)) {
            // In a file of YAML, the lines are indented.
            let body = &block[..block.rfind(END).unwrap_or_default()];
            let line_break = &body[body.trim_end().len()..];
            result += &text[copied..range.start];
            result += &new.lines().collect::<Vec<_>>().join(line_break);
            copied = range.end;
        }
    }
    (copied > 0).then(|| result + &text[copied..])
}

/// Where the PEM blocks of a text are. A damaged one hides no other.
fn blocks(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(BEGIN).filter_map(|(start, _)| {
        let from = start + BEGIN.len();
        let rest = text[from..].split(BEGIN).next()?;
        let label = rest.find(END)? + END.len();
        Some(start..from + label + rest[label..].find(DASHES)? + DASHES.len())
    })
}

fn unindented(block: &str) -> String {
    (block.lines().flat_map(|line| [line.trim(), "\n"])).collect()
}
