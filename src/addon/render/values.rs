//! The values that users set over a chart's own.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Serialize;
use serde_json::Value as Json;

use super::generated::Generated;
use crate::api::{Values, ValuesFrom, ValuesKind, value_at};
use crate::digest::digest;
use crate::helm::yaml;
use crate::key::Key;
use crate::limits::Limits;
use crate::management::Reader;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::tailor::{GivenValues, Image, Reference, ValuesLayer};

/// What is shown in place of a secret value.
pub const HIDDEN: &str = "(hidden)";
/// Shorter secret values are not redacted, since they would match almost every message.
const SHORTEST_SECRET: usize = 4;
/// How many levels of files inside files are searched for values. Each costs another parse.
const FILE_DEPTH: usize = 2;

/// Each chart's layers of values, lowest priority first. An unreadable layer fails only its own
/// chart.
pub struct Overrides(BTreeMap<String, Vec<Result<Layer, Problem>>>);

#[derive(Serialize)]
enum Layer {
    Inline(Values),
    /// Parsed only for a render.
    Text {
        from: ValuesFrom,
        content: Vec<u8>,
    },
}

/// One chart's values, ready for a render.
pub struct Parsed {
    pub maps: Vec<Json>,
    /// What no message may show.
    pub secrets: Secrets,
    /// What no listed image may show. That spares the plain words inside a file, such as `public` in
    /// `clouds.yaml`, since nobody can move those out of the Secret.
    pub image_secrets: Secrets,
}

impl Overrides {
    pub async fn gather(reader: Reader<'_>, cluster: &Key, given: &GivenValues) -> Self {
        let mut layers = BTreeMap::<_, Vec<_>>::new();
        for (chart, layer) in &given.layers {
            let layer = match layer {
                ValuesLayer::Inline(values) => Ok(Some(Layer::Inline(values.clone()))),
                ValuesLayer::From(listed) => {
                    let source = given.source_of(listed, cluster);
                    read(reader, &cluster.namespace, &listed.entry, &source).await
                }
            };
            (layers.entry(chart.clone()).or_default()).extend(layer.transpose());
        }
        Self(layers)
    }

    /// What the charts get from Secrets, as far as that can be read.
    pub fn secrets(&self, limits: &Limits) -> Secrets {
        let mut secrets = Secrets::default();
        for layer in self.0.values().flatten().flatten() {
            if let Layer::Text { from, content } = layer
                && from.kind == ValuesKind::Secret
                && let Ok(values) = parse(from, content, limits)
            {
                secrets.absorb(Secrets::with_files(&values, limits));
            }
        }
        secrets
    }

    /// The digest of the chart's values. It is stored, so changing it needs a migration.
    pub fn digest(&self, chart: &str) -> String {
        let layers = self.0.get(chart).into_iter().flatten();
        digest(&layers.map(|layer| layer.as_ref().ok()).collect::<Vec<_>>())
    }

    pub fn parse(&self, chart: &str, limits: &Limits) -> Result<Parsed, Problem> {
        let (mut maps, mut secret_maps) = (Vec::new(), Vec::new());
        for layer in self.0.get(chart).into_iter().flatten() {
            maps.push(match layer.as_ref().map_err(Problem::clone)? {
                Layer::Inline(values) => values.0.clone().into(),
                Layer::Text { from, content } => {
                    let values = parse(from, content, limits)?;
                    if from.kind == ValuesKind::Secret {
                        secret_maps.push(values.clone());
                    }
                    values
                }
            });
        }
        let secret_maps = secret_maps.into();
        let secrets = Secrets::with_files(&secret_maps, limits);
        let mut image_secrets = secrets.clone();
        (image_secrets.0).retain(|it| !it.bytes().all(|it| it.is_ascii_lowercase()));
        image_secrets.learn(&secret_maps);
        image_secrets.sort();
        Ok(Parsed {
            maps,
            secrets,
            image_secrets,
        })
    }
}

async fn read(
    reader: Reader<'_>,
    namespace: &str,
    entry: &ValuesFrom,
    source: &Reference,
) -> Result<Option<Layer>, Problem> {
    let found = reader.referenced_data(namespace, source).await?;
    let lack = match found.map(|mut it| it.data.remove(&entry.key)) {
        Some(Some(content)) => {
            let from = ValuesFrom {
                name: source.name.clone(),
                ..entry.clone()
            };
            return Ok(Some(Layer::Text { from, content }));
        }
        _ if entry.optional => return Ok(None),
        Some(None) => format!("has no key {}", entry.key),
        None => format!("does not exist in namespace {namespace}"),
    };
    let message = format!("{source} {lack}; create it, or mark it optional");
    Err(Problem::wait(Reason::ValuesNotFound, message))
}

fn parse(from: &ValuesFrom, content: &[u8], limits: &Limits) -> Result<Json, Problem> {
    let why = match (&from.target_path, yaml::decode(content)) {
        (Some(path), Ok(text)) => return Ok(value_at(path, text.into())),
        (Some(_), Err(error)) => format!("is not text, which targetPath needs: {error}"),
        (None, text) => match text.and_then(|text| yaml::parse_values(&text, limits)) {
            Ok(Json::Null) => return Ok(Json::Object(serde_json::Map::new())),
            Ok(values @ Json::Object(_)) => return Ok(values),
            Ok(_) => "is not a map of values; to use it as one value, set targetPath".to_owned(),
            Err(error) => format!("is not valid YAML: {error}"),
        },
    };
    let message = format!(
        "key {} of {} {} {why}",
        from.key,
        from.kind.as_str(),
        from.name
    );
    Err(Problem::stall(Reason::InvalidValues, message))
}

fn collect_texts<'a>(values: &'a Json, texts: &mut BTreeSet<&'a str>) {
    match values {
        Json::Array(items) => items.iter().for_each(|it| collect_texts(it, texts)),
        Json::Object(fields) => fields.values().for_each(|it| collect_texts(it, texts)),
        _ => texts.extend(values.as_str()),
    }
}

/// The map or the list that the text holds, if any.
fn parse_file(text: &str, limits: &Limits) -> Option<Json> {
    let text = text.trim_start_matches('\u{feff}');
    // An alias adds no value, and would let each of many small files grow to the full limit.
    let parsed = yaml::parse_unexpanded(text, limits).ok();
    // `fromJson` takes some texts that the YAML parser refuses.
    (parsed.or_else(|| serde_json::from_str(text).ok()))
        .filter(|it| it.is_object() || it.is_array())
}

/// The values of these Secrets. One that is no text stays encoded.
fn texts_in<'a>(objects: impl IntoIterator<Item = &'a Json>) -> impl Iterator<Item = String> {
    let data = objects.into_iter().filter_map(|it| it["data"].as_object());
    let decoded = (data.flatten()).filter_map(|(_, it)| BASE64.decode(it.as_str()?).ok());
    decoded.map(|it| String::from_utf8(it).unwrap_or_else(|it| BASE64.encode(it.as_bytes())))
}

/// Values that came from Secrets. A chart's errors, and a server's, may quote them.
#[derive(Clone, Default, PartialEq, Serialize, serde::Deserialize)]
pub struct Secrets(Vec<String>);

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(HIDDEN)
    }
}

impl Secrets {
    /// The longer of two comes first, since it may contain the other.
    fn sort(&mut self) {
        (self.0).sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        self.0.dedup();
    }

    /// What a chart has generated. It goes into names in lower case.
    pub fn generated(generated: &Generated) -> Self {
        let mut secrets = Self::default();
        for text in generated.texts() {
            secrets.learn(&text.into());
            if !text.contains('\n') {
                secrets.learn(&text.to_lowercase().into());
            }
        }
        secrets.sort();
        secrets
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|it| text.contains(it))
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
        self.sort();
    }

    /// The values of these Secrets.
    pub fn in_data<'a>(objects: impl IntoIterator<Item = &'a Json>) -> Self {
        let mut secrets = Self::default();
        for text in texts_in(objects) {
            secrets.learn(&text.into());
        }
        secrets.sort();
        secrets
    }

    /// The same, with the values inside those that are YAML or JSON.
    pub fn in_files<'a>(objects: impl IntoIterator<Item = &'a Json>, limits: &Limits) -> Self {
        Self::with_files(&texts_in(objects).collect(), limits)
    }

    /// These values, and what a chart can take out of them with `fromYaml` or `fromJson`.
    fn with_files(values: &Json, limits: &Limits) -> Self {
        let (mut secrets, mut level) = (Self::default(), Cow::Borrowed(values));
        for _ in 0..FILE_DEPTH {
            secrets.learn(&level);
            // Aliases can repeat one text many times.
            let mut texts = BTreeSet::new();
            collect_texts(&level, &mut texts);
            let files = texts.into_iter().filter_map(|it| parse_file(it, limits));
            level = Cow::Owned(files.collect());
        }
        secrets.learn(&level);
        secrets.sort();
        secrets
    }

    /// Only the values that are in these objects.
    pub fn among(&self, objects: &[Json]) -> Self {
        let text = Json::from(objects).to_string();
        // A message may quote a value as it is, where the objects' JSON has escaped it.
        let is_in =
            |it: &&String| text.contains(Json::from(it.as_str()).to_string().trim_matches('"'));
        Self(self.0.iter().filter(is_in).cloned().collect())
    }

    /// Without the values that are part of these texts.
    pub fn outside_of(mut self, texts: &BTreeSet<String>) -> Self {
        (self.0).retain(|secret| !texts.iter().any(|it| it.contains(secret)));
        self
    }

    pub fn learn(&mut self, values: &Json) {
        let text = match values {
            Json::Array(items) => return items.iter().for_each(|item| self.learn(item)),
            Json::Object(fields) => return fields.values().for_each(|value| self.learn(value)),
            Json::String(text) => text.clone(),
            Json::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
            Json::Null | Json::Bool(_) => return,
        };
        if text.len() >= SHORTEST_SECRET {
            let quoted = Json::from(text.as_str()).to_string();
            let lines = text.lines().map(|line| line.trim().to_owned());
            self.0
                .extend(lines.filter(|line| line.len() >= SHORTEST_SECRET));
            self.0
                .extend([BASE64.encode(&text), quoted[1..quoted.len() - 1].to_owned()]);
        }
    }

    pub fn hide(&self, text: &mut String) {
        for secret in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, HIDDEN);
            }
        }
    }

    /// Whether the image's name has a secret value in it, or was itself taken from one.
    pub fn show_in(&self, image: &Image) -> bool {
        let name = image.to_string().to_ascii_lowercase();
        // Completing or mirroring a name changes everything but the end of its path.
        let end = |image: &Image| image.repository.rsplit('/').next().map(String::from);
        self.0.iter().any(|secret| {
            let words = secret.split(|c: char| c.is_whitespace() || "=,\"'".contains(c));
            let mut named = words
                .filter(|it| it.contains(['/', ':']))
                .filter_map(Image::parse);
            name.contains(&secret.to_ascii_lowercase()) || named.any(|it| end(&it) == end(image))
        })
    }

    pub fn hide_in(&self, mut problem: Problem) -> Problem {
        self.hide(&mut problem.message);
        problem
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overrides(kind: ValuesKind, text: &str) -> Overrides {
        let from = ValuesFrom {
            chart: "cni".into(),
            kind,
            name: "cloud".into(),
            key: "values.yaml".into(),
            optional: false,
            target_path: None,
        };
        let content = text.into();
        Overrides([("cni".into(), vec![Ok(Layer::Text { from, content })])].into())
    }

    fn from_secret(text: &str) -> Parsed {
        let parsed = overrides(ValuesKind::Secret, text).parse("cni", &Limits::default());
        parsed.unwrap()
    }

    #[test]
    fn a_value_inside_a_file_withholds_an_image_unless_it_is_a_plain_word() {
        let parsed = from_secret("{file: '{user: openstack, tag: hunter2}', own: acme}");
        assert!(parsed.secrets.are_in("no user openstack"));
        for (image, expected) in [
            ("a/openstack:1", false),
            ("a/b:hunter2", true),
            ("acme/b:1", true),
        ] {
            let found = parsed.image_secrets.show_in(&Image::parse(image).unwrap());
            assert_eq!(found, expected, "{image}");
        }
    }

    #[test]
    fn aliases_neither_grow_a_file_nor_keep_its_values_from_being_hidden() {
        let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(9));
        let start = "- &a0 {password: hunter2}\n- {<<: *a0, pin: 123456}\n";
        let file = start.to_owned() + &(0..9).map(level).collect::<String>();
        let parsed = parse_file(&file, &Limits::default()).unwrap();
        assert!(parsed.to_string().len() < file.len());
        let secrets = Secrets::with_files(&file.into(), &Limits::default());
        assert!(secrets.are_in("hunter2") && secrets.are_in("123456"));
    }

    #[test]
    fn a_secrets_values_are_hidden_in_each_form_that_a_message_gives_them() {
        let text = "a: {list: [hunter2, 'say \"when\"']}\npin: 123456\nkey: |\n  first line\n  second line\nn: 1";
        let secrets = from_secret(text).secrets;
        let mut message = r#"1: hunter2 aHVudGVyMg== "say \"when\"" 123456 second line"#.to_owned();
        secrets.hide(&mut message);
        assert_eq!(
            message,
            r#"1: (hidden) (hidden) "(hidden)" (hidden) (hidden)"#
        );
    }

    #[test]
    fn an_image_from_a_secret_is_recognised_after_its_name_has_changed() {
        let text = "tag: hunter2\nhost: Corp.Example\nrepository: index.docker.io/acme/lab\nargs: -v --db=db.example/main:pass -q";
        let secrets = from_secret(text).image_secrets;
        for (image, expected) in [
            ("quay.io/a/b:v1-hunter2", true),
            ("Corp.Example/a:1", true),
            ("mirror.example/hub/lab:1", true),
            ("db.example/main:pass", true),
            ("quay.io/acme/agent:1", false),
        ] {
            let found = secrets.show_in(&Image::parse(image).unwrap());
            assert_eq!(found, expected, "{image}");
        }
    }

    #[test]
    fn an_entry_without_a_target_path_has_the_digest_that_is_stored_for_it() {
        let stored = r#"[{"Text":{"from":{"chart":"cni","kind":"Secret","name":"cloud","key":"values.yaml","optional":false},"content":[97]}}]"#;
        let stored = serde_json::value::RawValue::from_string(stored.into()).unwrap();
        let found = overrides(ValuesKind::Secret, "a").digest("cni");
        assert_eq!(found, digest(&stored));
    }

    #[test]
    fn a_target_path_gets_the_text_as_it_is_in_any_encoding_that_an_editor_saves() {
        let from =
            r#"{"chart": "cni", "kind": "Secret", "name": "cloud", "targetPath": "a.b\\.c"}"#;
        let from = serde_json::from_str(from).unwrap();
        let parsed = |content: &[u8]| parse(&from, content, &Limits::default());
        for (content, expected) in [
            (&b"0123"[..], "0123"),
            (b"x: [1, {y\r\n", "x: [1, {y\r\n"),
            (b"", ""),
            (b"\xef\xbb\xbftrue\n", "true\n"),
            (b"\xff\xfeo\0k\0", "ok"),
        ] {
            let expected = serde_json::json!({"a": {"b.c": expected}});
            assert_eq!(parsed(content), Ok(expected));
        }
        let message = parsed(b"hunter2\xff").unwrap_err().message;
        assert!(message.contains("is not text") && !message.contains("hunter2"));
    }

    #[test]
    fn a_fault_in_a_secret_is_given_by_its_place_alone() {
        let parsed =
            overrides(ValuesKind::Secret, "a: 1\nb: *hunter2").parse("cni", &Limits::default());
        let message = parsed.err().unwrap().message;
        assert!(
            message.starts_with("key values.yaml of Secret cloud is not valid YAML: line 2"),
            "{message}"
        );
        assert!(!message.contains("hunter2"));
    }
}
