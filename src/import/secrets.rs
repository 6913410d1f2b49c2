//! Recognizing secret text, by its form or because a Secret holds it.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::{HashMap, HashSet};
use regex::bytes::Regex;
use serde_json::Value as Json;

use super::leaves::Leaf;

/// What a file has in place of a secret. It is long, and valid base64, so that most charts accept it.
pub const STAND_IN: &str = "ThisSecretWasLeftOutByTheImport0";

/// Another stand-in, as long as the secret, for a chart that checks its length or wants hex digits.
pub fn hex_stand_in(secret: &str) -> String {
    let length = secret.chars().count().max(4);
    "0f".chars().cycle().take(length).collect()
}

/// A shorter value of a Secret equals too many harmless ones.
const SHORTEST: usize = 6;
/// A shorter run of letters, such as `changeme`, is also an ordinary word of many charts.
const SHORTEST_WORD: usize = 12;
const MAX_KNOWN_BYTES: usize = 128 << 20;

/// How the names of credentials end, in lower case and without separators.
const CREDENTIAL_NAMES: [&str; 12] = [
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "clientsecret",
    "credentialsecret",
    "sharedsecret",
];

/// Whether a key or a variable is named like a credential, as `adminPassword` is.
pub fn is_credential_name(name: &str) -> bool {
    let name = (name.to_ascii_lowercase()).replace(|it: char| !it.is_ascii_alphabetic(), "");
    name == "secret" || CREDENTIAL_NAMES.iter().any(|end| name.ends_with(end))
}

/// Whether the text has a private key, a URL with a password, or a line such as `token = abc123`.
fn has_credential(text: &[u8]) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"PRIVATE KEY( BLOCK)?-----",
            r"://[^/\s:@]*:[^/\s@{$<]+@",
            r#"(password|passwd|token|(api|access|secret)[_-]?key|(client|credential)[_-]?secret|key-data)["']?[ \t]*[:=][ \t]*["']?[^\s"'{$<%/\[(]{6}"#,
        ];
        Regex::new(&format!("(?i-u){}", forms.join("|"))).expect("a valid pattern")
    });
    PATTERN.is_match(text)
}

/// Whether a name and its value could be a credential. Digests and IDs pass too.
pub fn is_suspicious(name: &str, text: &[u8]) -> bool {
    let is_random = |word: &[u8]| {
        word.len() >= 16
            && word.iter().any(u8::is_ascii_digit)
            && word.iter().any(u8::is_ascii_alphabetic)
    };
    is_credential_name(name)
        || has_credential(text)
        || text.split(|it| !it.is_ascii_alphanumeric()).any(is_random)
}

/// The keys and decoded values of an object, if it is a Secret.
pub fn secret_data(object: &Json) -> impl Iterator<Item = (&str, Vec<u8>)> {
    let part = move |field: &'static str| {
        let entries = (object[field].as_object()).filter(|_| object["kind"] == "Secret");
        entries.into_iter().flatten().map(move |(key, value)| {
            let text = (value.as_str()).map_or_else(|| value.to_string(), String::from);
            let decoded = decode(&text).filter(|_| field == "data");
            (key.as_str(), decoded.unwrap_or_else(|| text.into_bytes()))
        })
    };
    part("data").chain(part("stringData"))
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")).ok()
}

/// The values of the Secrets that exist, or that a Helm release has rendered.
#[derive(Default)]
pub struct KnownSecrets {
    values: HashSet<Vec<u8>>,
    /// Those that are also looked for inside longer texts, plain and in base64, by their first bytes.
    credentials: HashMap<[u8; SHORTEST], Vec<Vec<u8>>>,
    /// The names, namespaces and keys of the Secrets. A value that equals one only refers to it.
    names: HashSet<Vec<u8>>,
    bytes: usize,
}

impl KnownSecrets {
    /// Takes in an object, if it is a Secret.
    pub fn learn(&mut self, object: &Json) {
        for (key, value) in secret_data(object) {
            if self.is_full() {
                return;
            }
            let names = ["name", "namespace"].map(|it| object["metadata"][it].as_str());
            let names = names.into_iter().flatten().chain([key]);
            self.names.extend(names.map(Vec::from));
            self.bytes += key.len() + value.len();
            let text = value.trim_ascii();
            let is_word = text.len() < SHORTEST_WORD && text.iter().all(u8::is_ascii_alphabetic);
            if text.len() < SHORTEST {
                continue;
            }
            self.values.insert(text.into());
            if !is_word && (is_suspicious(key, text) || str::from_utf8(text).is_err()) {
                self.add_credential(text.into());
                self.add_credential(BASE64_STANDARD.encode(&value).into());
            }
        }
    }

    fn add_credential(&mut self, text: Vec<u8>) {
        if let Some(start) = text.first_chunk() {
            let alike = self.credentials.entry(*start).or_default();
            if !alike.contains(&text) {
                self.bytes += text.len();
                alike.push(text);
            }
        }
    }

    /// Whether it has stopped learning, to bound its memory.
    pub fn is_full(&self) -> bool {
        self.bytes > MAX_KNOWN_BYTES
    }

    /// Whether a leaf is a credential by its name or its form, or has one of a Secret in it.
    pub fn is_credential(&self, leaf: &Leaf) -> bool {
        let text = leaf.text.trim();
        let is_setting = ["true", "false"].contains(&text) || (leaf.is_number && text.len() < 4);
        let is_reference = self.names.contains(text.as_bytes());
        let holds = |text: &[u8]| has_credential(text) || self.are_in(text);
        (is_credential_name(&leaf.name) && !is_setting && !is_reference)
            || holds(text.as_bytes())
            || decode(text).is_some_and(|it| holds(&it))
    }

    /// Whether the leaf is the whole value of a Secret's key.
    pub fn is_value(&self, leaf: &Leaf) -> bool {
        let text = leaf.text.trim().as_bytes();
        self.values.contains(text) && !self.names.contains(text)
    }

    /// Whether the text has a credential of a Secret in it.
    pub fn are_in(&self, text: &[u8]) -> bool {
        (0..text.len()).any(|start| self.length_at(text, start).is_some())
    }

    /// The text with the stand-in for each credential of a Secret.
    pub fn conceal(&self, text: &[u8]) -> Vec<u8> {
        let (mut concealed, mut at) = (Vec::with_capacity(text.len()), 0);
        while at < text.len() {
            let length = self.length_at(text, at);
            concealed.extend(length.map_or(&text[at..=at], |_| STAND_IN.as_bytes()));
            at += length.unwrap_or(1);
        }
        concealed
    }

    /// The length of the longest credential that starts there.
    fn length_at(&self, text: &[u8], start: usize) -> Option<usize> {
        let rest = &text[start..];
        let alike = self.credentials.get(rest.first_chunk()?)?.iter();
        let found = alike.filter(|it| rest.starts_with(it) && !self.names.contains(*it));
        found.map(Vec::len).max()
    }
}

/// A template that fails on a real cluster for as long as a value is still a stand-in.
pub fn guard_template(advice: &str) -> String {
    format!(
        r#"{{{{- /* Only a real cluster lists kinds, so `validate` and `package` pass without the secrets. */}}}}
{{{{- if and (.Capabilities.APIVersions.Has "v1/Secret") (regexMatch `{STAND_IN}|"0f(0f)+0?"` (toJson .Values)) }}}}
{{{{- fail "a value that `clusterstack import` has left out is still a stand-in such as {STAND_IN}; {advice}" }}}}
{{{{- end }}}}
"#
    )
}
