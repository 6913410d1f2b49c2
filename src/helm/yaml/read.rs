//! From parser events to JSON values, within limits.

use std::borrow::Cow;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use foldhash::HashMap;
use serde_json::{Map, Value as Json};

use super::scalar::{self, Meaning};
use super::{Cause, Error, Event, Events, Scalar, ScalarStyle, comments};
use crate::limits::{Exceeded, Limits};

/// A long string costs as much memory as many nodes, and counts as that many.
const BYTES_PER_NODE: usize = 64;

/// Whether a node's value is needed, or only its faults.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    Yes,
    No,
}

struct Anchored {
    value: Json,
    nodes: u64,
    height: u64,
}

pub(super) struct Reader<'a> {
    text: &'a str,
    pub events: Events<&'a [u8]>,
    limits: &'a Limits,
    pub only_floats: bool,
    /// If false, an alias of more than one node reads as an empty map.
    pub expands_aliases: bool,
    pub wanted: fn(&str) -> bool,
    /// What stands for a colon that libyaml would not take in a plain scalar.
    pub colon: Option<char>,
    /// What ends the innermost `[` or `{`.
    closer: Option<char>,
    /// Whether the text has marks in place of comments.
    pub is_abridged: bool,
    anchors: HashMap<String, Anchored>,
    /// Nodes so far, with aliases expanded.
    nodes: u64,
    /// Nodes that were copied to and from anchors.
    pub copied: u64,
    /// The deepest level reached inside the node that is being read.
    deepest: u64,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, limits: &'a Limits, copied: u64) -> Self {
        Self {
            text,
            events: Events::new(text.as_bytes()),
            limits,
            only_floats: false,
            expands_aliases: true,
            wanted: |_| true,
            colon: None,
            closer: None,
            is_abridged: false,
            anchors: HashMap::default(),
            nodes: 0,
            copied,
            deepest: 0,
        }
    }

    pub fn first_document(&mut self) -> Result<Json, Error> {
        Ok(self.document(Keep::Yes)?.unwrap_or_default())
    }

    pub fn document(&mut self, keep: Keep) -> Result<Option<Json>, Error> {
        if self.events.read()?.0 == Event::StreamEnd {
            return Ok(None);
        }
        refuse_newer_version(self.source()).map_err(|cause| cause.at(self.events.position()))?;
        self.anchors.clear();
        let root = self.next_node(0, keep)?;
        self.events.advance()?;
        Ok(Some(root.unwrap_or_default()))
    }

    /// Reads a node inside `depth` collections, or nothing at the end of the innermost one.
    fn next_node(&mut self, depth: u64, keep: Keep) -> Result<Option<Json>, Error> {
        self.events.advance()?;
        self.node(depth, keep)
    }

    fn node(&mut self, depth: u64, keep: Keep) -> Result<Option<Json>, Error> {
        let position = self.events.position();
        let event = self.events.current()?;
        let anchor = match event {
            Event::Scalar(Scalar { properties, .. })
            | Event::MappingStart(properties)
            | Event::SequenceStart(properties) => properties.anchor.map(str::to_owned),
            Event::Alias(name) => {
                let name = name.to_owned();
                let copy = self.alias(&name, depth, keep);
                return copy.map(Some).map_err(|cause| cause.at(position));
            }
            _ => return Ok(None),
        };
        let keep = if anchor.is_some() { Keep::Yes } else { keep };
        if let Some(name) = &anchor {
            self.anchors.remove(name);
        }
        let nodes_before = self.nodes;
        let deepest_before = std::mem::replace(&mut self.deepest, depth);
        self.nodes += 1;
        let value = match event {
            Event::Scalar(scalar) => {
                self.nodes += (scalar.text.len() / BYTES_PER_NODE) as u64;
                self.scalar(&scalar, keep)
                    .map_err(|cause| cause.at(position))?
            }
            Event::MappingStart(_) => self.inside(|this| this.mapping(depth + 1, keep))?,
            _ => self.inside(|this| this.sequence(depth + 1, keep))?,
        };
        if let Some(name) = anchor {
            let (nodes, height) = (self.nodes - nodes_before, self.deepest - depth);
            self.charge(nodes).map_err(|cause| cause.at(position))?;
            let value = value.clone();
            self.anchors.insert(
                name,
                Anchored {
                    value,
                    nodes,
                    height,
                },
            );
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(Some(value))
    }

    /// The text of the current event.
    fn source(&self) -> &'a str {
        self.text.get(self.events.span()).unwrap_or_default()
    }

    /// Reads the collection that the current event starts.
    fn inside<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.closer;
        self.closer = match self.source().as_bytes().last() {
            Some(b'[') => Some(']'),
            Some(b'{') => Some('}'),
            _ => outer,
        };
        let collection = read(self);
        self.closer = outer;
        collection
    }

    fn alias(&mut self, name: &str, depth: u64, keep: Keep) -> Result<Json, Cause> {
        let &Anchored { nodes, height, .. } = self.anchors.get(name).ok_or(Cause::UnknownAnchor)?;
        if nodes > 1 && !self.expands_aliases {
            self.nodes += 1;
            return Ok(Map::new().into());
        }
        self.nodes += nodes;
        self.charge(nodes)?;
        self.reach(depth + height)?;
        Ok(match keep {
            Keep::Yes => self.anchors[name].value.clone(),
            Keep::No => Json::Null,
        })
    }

    fn charge(&mut self, nodes: u64) -> Result<(), Cause> {
        self.copied += nodes;
        if self.copied > self.limits.yaml_nodes {
            return Err(Exceeded::YamlNodes(self.limits.yaml_nodes).into());
        }
        Ok(())
    }

    fn reach(&mut self, depth: u64) -> Result<(), Cause> {
        self.deepest = self.deepest.max(depth);
        if depth > self.limits.yaml_depth {
            return Err(Exceeded::YamlDepth(self.limits.yaml_depth).into());
        }
        Ok(())
    }

    fn sequence(&mut self, depth: u64, keep: Keep) -> Result<Json, Error> {
        self.reach(depth)
            .map_err(|cause| cause.at(self.events.position()))?;
        let mut items = Vec::new();
        while let Some(item) = self.next_node(depth, keep)? {
            if keep == Keep::Yes {
                items.push(item);
            }
        }
        Ok(Json::Array(items))
    }

    fn mapping(&mut self, depth: u64, keep: Keep) -> Result<Json, Error> {
        self.reach(depth)
            .map_err(|cause| cause.at(self.events.position()))?;
        let mut map = Map::new();
        loop {
            self.events.advance()?;
            let position = self.events.position();
            let key = match self.events.current()? {
                Event::MappingEnd => return Ok(Json::Object(map)),
                Event::Scalar(scalar) if is_merge_key(&scalar) => {
                    let merged = self.next_node(depth, Keep::Yes)?.unwrap_or_default();
                    merge(&mut map, merged).map_err(|cause| cause.at(position))?;
                    continue;
                }
                Event::Scalar(scalar) if scalar.properties.anchor.is_none() => {
                    self.nodes += 1 + (scalar.text.len() / BYTES_PER_NODE) as u64;
                    let key = self.resolve(&scalar).and_then(key_text);
                    key.map(|key| (keep == Keep::Yes).then(|| key.into_owned()))
                }
                _ => {
                    let key = self.node(depth, Keep::Yes)?.unwrap_or_default();
                    scalar::scalar_text(&key).map(Some).ok_or(Cause::Key)
                }
            };
            let key = key.map_err(|cause| cause.at(position))?;
            match key.filter(|key| depth > 1 || (self.wanted)(key)) {
                Some(key) => map.insert(key, self.next_node(depth, keep)?.unwrap_or_default()),
                None => self.next_node(depth, Keep::No)?,
            };
        }
    }

    fn scalar(&self, scalar: &Scalar, keep: Keep) -> Result<Json, Cause> {
        let (meaning, text) = self.resolve(scalar)?;
        #[expect(clippy::cast_precision_loss, reason = "Helm loses the same digits")]
        Ok(match meaning {
            Meaning::Float(number) if !number.is_finite() => return Err(Cause::NotFinite),
            _ if keep == Keep::No => Json::Null,
            Meaning::Null => Json::Null,
            Meaning::Bool(value) => value.into(),
            Meaning::Int(number) if self.only_floats => (number as f64).into(),
            Meaning::Uint(number) if self.only_floats => (number as f64).into(),
            Meaning::Float(number) if self.only_floats => number.into(),
            Meaning::Int(number) => number.into(),
            Meaning::Uint(number) => number.into(),
            Meaning::Float(number) => scalar::whole(number).map_or(number.into(), Json::Number),
            Meaning::Timestamp | Meaning::Text => text.into(),
        })
    }

    /// What a scalar means, given its style and tag, and its text.
    fn resolve<'s>(&self, scalar: &Scalar<'s>) -> Result<(Meaning, Cow<'s, str>), Cause> {
        if self.is_abridged
            && scalar.style != ScalarStyle::Plain
            && scalar.text.contains(comments::MARK)
        {
            return Err(Cause::Syntax("a scalar was taken for a comment".to_owned()));
        }
        if scalar.style == ScalarStyle::DoubleQuoted {
            refuse_escaped_slash(self.source())?;
        }
        let mut text = Cow::Borrowed(scalar.text);
        if scalar.style == ScalarStyle::Plain
            && let Some(closer) = self.closer
        {
            // Between brackets, Helm takes any `?` for the start of a key.
            if text.contains('?') {
                return Err(Cause::Syntax(format!(
                    "did not find expected ',' or '{closer}'"
                )));
            }
            if let Some(colon) = self.colon {
                text = text.replace(colon, ":").into();
            }
        }
        let Some(tag) = scalar.properties.tag else {
            return Ok(match scalar.style {
                ScalarStyle::Plain => (scalar::meaning(&text), text),
                _ => (Meaning::Text, text),
            });
        };
        let tag = tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default();
        let misfit = || Cause::Tag(tag.to_owned());
        #[expect(clippy::cast_precision_loss, reason = "the tag asks for it")]
        let meaning = match (tag, scalar::meaning(&text)) {
            ("binary", _) => {
                let bytes = BASE64
                    .decode(text.replace(['\r', '\n'], ""))
                    .map_err(|_| misfit())?;
                return Ok((
                    Meaning::Text,
                    String::from_utf8_lossy(&bytes).into_owned().into(),
                ));
            }
            ("float", Meaning::Int(number)) => Meaning::Float(number as f64),
            ("null", meaning @ Meaning::Null)
            | ("bool", meaning @ Meaning::Bool(_))
            | ("int", meaning @ (Meaning::Int(_) | Meaning::Uint(_)))
            | ("float", meaning @ Meaning::Float(_))
            | ("timestamp", meaning @ Meaning::Timestamp) => meaning,
            ("null" | "bool" | "int" | "float" | "timestamp", _) => return Err(misfit()),
            _ => Meaning::Text,
        };
        Ok((meaning, text))
    }
}

/// libyaml takes the directive `%YAML 1.2`, which Helm does not.
fn refuse_newer_version(directives: &str) -> Result<(), Cause> {
    let mut versions = directives
        .lines()
        .filter_map(|line| line.strip_prefix("%YAML"));
    if versions.any(|version| version.trim_start().starts_with("1.2")) {
        return Err(Cause::Syntax("found incompatible YAML document".to_owned()));
    }
    Ok(())
}

/// libyaml knows JSON's `\/`, which Helm does not.
fn refuse_escaped_slash(source: &str) -> Result<(), Cause> {
    let mut rest = source.as_bytes();
    while let Some(backslash) = memchr::memchr(b'\\', rest) {
        if rest.get(backslash + 1) == Some(&b'/') {
            return Err(Cause::Syntax(
                "found unknown escape character `\\/`".to_owned(),
            ));
        }
        rest = rest.get(backslash + 2..).unwrap_or_default();
    }
    Ok(())
}

fn is_merge_key(scalar: &Scalar) -> bool {
    scalar.text == "<<"
        && match scalar.properties.tag {
            None => scalar.style == ScalarStyle::Plain,
            Some(tag) => tag == "!" || tag == "tag:yaml.org,2002:merge",
        }
}

/// Merged keys replace those that stand before the `<<`. In a list, the first map wins.
fn merge(map: &mut Map<String, Json>, merged: Json) -> Result<(), Cause> {
    let sources = match merged {
        Json::Array(sources) => sources,
        single => vec![single],
    };
    for source in sources.into_iter().rev() {
        let Json::Object(entries) = source else {
            return Err(Cause::Merge);
        };
        map.extend(entries);
    }
    Ok(())
}

fn key_text((meaning, text): (Meaning, Cow<str>)) -> Result<Cow<str>, Cause> {
    Ok(match meaning {
        Meaning::Text | Meaning::Timestamp => text,
        Meaning::Bool(value) => value.to_string().into(),
        Meaning::Int(number) => number.to_string().into(),
        Meaning::Float(number) => scalar::short_float_text(number).into(),
        Meaning::Null | Meaning::Uint(_) => return Err(Cause::Key),
    })
}
