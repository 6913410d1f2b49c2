//! Recognizing secret text, by its form or because a Secret holds it.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashSet;
use regex::bytes::Regex;
use serde_json::Value as Json;

use super::credentials::{Credentials, Origin, SHORTEST};
use super::leaves::Leaf;
use crate::text::shorten;

/// What a file has in place of a secret. It is long, and valid base64, so that most charts accept it.
pub const STAND_IN: &str = "ThisSecretWasLeftOutByTheImport0";

/// The stand-in for a number, if a chart refuses text there. Go prints it without an exponent.
pub const NUMBER_STAND_IN: u32 = 999_331;

/// Another stand-in, as long as the secret, for a chart that checks its length or wants hex digits.
pub fn hex_stand_in(secret: &str) -> String {
    let length = secret.chars().count().max(4);
    "0f".chars().cycle().take(length).collect()
}

/// A shorter run of letters, such as `changeme`, is also an ordinary word of many charts.
const SHORTEST_WORD: usize = 12;
/// A record's Secret may have a name or a key of any length.
const LONGEST_NAME: usize = 253;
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
    is_credential_name(name) || has_credential(text) || has_random_word(text)
}

fn has_random_word(text: &[u8]) -> bool {
    text.split(|it| !it.is_ascii_alphanumeric()).any(|word| {
        word.len() >= 16
            && word.iter().any(u8::is_ascii_digit)
            && word.iter().any(u8::is_ascii_alphabetic)
    })
}

/// Whether digits, capitals and small letters take turns more often than in words and names.
fn is_jumbled(text: &[u8]) -> bool {
    let class = |it: u8| (it.is_ascii_digit(), it.is_ascii_uppercase());
    let pairs = (text.windows(2)).filter(|it| it.iter().all(u8::is_ascii_alphanumeric));
    let turns = pairs.clone().filter(|it| class(it[0]) != class(it[1]));
    let pairs = pairs.count();
    pairs >= 8 && turns.count() * 3 >= pairs
}

/// Whether the text is a credential by its form alone, whatever its key is named.
fn is_distinctive(text: &[u8]) -> bool {
    has_credential(text)
        || has_random_word(text)
        || is_jumbled(text)
        || str::from_utf8(text).is_err()
}

/// How a message names a key of a Secret.
fn place_of(secret: &Json, key: &str) -> String {
    let parts = ["namespace", "name"].map(|it| secret["metadata"][it].as_str());
    let name = parts
        .into_iter()
        .flatten()
        .map(|it| shorten(it, LONGEST_NAME));
    let (name, key) = (
        name.collect::<Vec<_>>().join("/"),
        shorten(key, LONGEST_NAME),
    );
    format!("the key {key} of the Secret {name}")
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
    /// Those that are also looked for inside longer texts, plain and in base64.
    credentials: Credentials,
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
                let origin = Origin {
                    place: place_of(object, key).into(),
                    is_distinctive: is_distinctive(text),
                };
                let encoded = BASE64_STANDARD.encode(&value);
                self.bytes += origin.place.len() + text.len() + encoded.len();
                self.credentials.add(text.into(), origin.clone());
                self.credentials.add(encoded.into(), origin);
            }
        }
    }

    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    /// Whether the text is the name, the namespace or a key of a Secret.
    pub fn is_name(&self, text: &[u8]) -> bool {
        self.names.contains(text)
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
    fn are_in(&self, text: &[u8]) -> bool {
        let found_at =
            |start| (self.credentials).longest_at(text, start, |it, _| !self.is_name(it));
        (0..text.len()).any(|start| found_at(start).is_some())
    }
}

/// A template that fails on a real cluster for as long as a value is still a stand-in.
pub fn guard_template(advice: &str) -> String {
    format!(
        r#"{{{{- /* Only a real cluster lists kinds, so `validate` and `package` pass without the secrets. */}}}}
{{{{- if and (.Capabilities.APIVersions.Has "v1/Secret") (regexMatch `{STAND_IN}|"0f(0f)+0?"|[:,\[]{NUMBER_STAND_IN}[,}}\]]` (toJson .Values)) }}}}
{{{{- fail "a value that `clusterstack import` has left out is still a stand-in such as {STAND_IN}; {advice}" }}}}
{{{{- end }}}}
"#
    )
}
