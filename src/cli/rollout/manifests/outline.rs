//! Where the objects of a file, and their class and version, stand in its text.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::helm::yaml::{Event, Events, ScalarStyle};
use crate::limits::{Exceeded, Limits};

/// JSON spells an emoji as two escapes, which YAML does not allow.
static SURROGATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\u[dD][89a-fA-F]").expect("a valid expression"));

/// The places by JSON pointer into the list of documents, such as `/0/spec/topology/version`.
/// Aliases and merge keys are not followed.
pub struct Outline(HashMap<String, Place>);

pub struct Place {
    pub line: usize,
    pub form: Form,
}

/// How a node is written.
pub enum Form {
    Scalar(Slot),
    /// A scalar with an anchor or a tag, and with an escape or a line break too.
    Escaped,
    Block,
    Alias,
    Mapping,
    Sequence,
    /// Its key stands twice.
    Repeated,
}

/// The bytes of a scalar, without its anchor, tag and quotes.
#[derive(Clone)]
pub struct Slot {
    pub bytes: Range<usize>,
    pub is_quoted: bool,
}

impl Outline {
    /// It also counts the nodes, which bounds what parsing the text can cost.
    pub fn of(text: &str, limits: &Limits) -> Result<Self, String> {
        let text = &SURROGATE.replace_all(text, r"\u00");
        let mut reader = Reader {
            text,
            events: Events::new(text.as_bytes()),
            limits,
            depth: 0,
            nodes: 0,
            places: HashMap::new(),
        };
        reader.items("", Role::Document)?;
        Ok(Self(reader.places))
    }

    pub fn get(&self, pointer: &str) -> Option<&Place> {
        self.0.get(pointer)
    }

    /// The line of the node or, if an alias or a merge key brings it, of the nearest one around it.
    pub fn line(&self, pointer: &str) -> usize {
        let mut outwards = std::iter::successors(Some(pointer), |it| Some(it.rsplit_once('/')?.0));
        outwards
            .find_map(|it| self.get(it))
            .map_or(1, |place| place.line)
    }
}

/// What a node is on the way to the two values.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Document,
    Items,
    Item,
    Spec,
    Topology,
    ClassRef,
    Value,
}

impl Role {
    fn under(self, key: &str) -> Option<Self> {
        Some(match (self, key) {
            (Self::Document, "items") => Self::Items,
            (Self::Document | Self::Item, "spec") => Self::Spec,
            (Self::Spec, "topology") => Self::Topology,
            (Self::Topology, "classRef") => Self::ClassRef,
            (Self::Topology, "class" | "version") | (Self::ClassRef, "name") => Self::Value,
            _ => return None,
        })
    }
}

/// The start of a node. Only a scalar has a text.
struct Node {
    place: Place,
    text: String,
}

struct Reader<'a> {
    text: &'a str,
    events: Events<&'a [u8]>,
    limits: &'a Limits,
    depth: u64,
    nodes: u64,
    places: HashMap<String, Place>,
}

impl Reader<'_> {
    fn items(&mut self, pointer: &str, role: Role) -> Result<(), String> {
        let mut index = 0_usize;
        while let Some(item) = self.next()? {
            self.record(item.place, format!("{pointer}/{index}"), role)?;
            index += 1;
        }
        Ok(())
    }

    fn entries(&mut self, pointer: &str, role: Role) -> Result<(), String> {
        let depth = self.depth;
        while let Some(key) = self.next()? {
            self.return_to(depth)?;
            match (self.next()?, role.under(&key.text)) {
                (Some(value), Some(role)) => {
                    self.record(value.place, format!("{pointer}/{}", key.text), role)?
                }
                _ => self.return_to(depth)?,
            }
        }
        Ok(())
    }

    /// Notes the node that has just started, and reads to its end.
    fn record(&mut self, mut place: Place, pointer: String, role: Role) -> Result<(), String> {
        match place.form {
            Form::Mapping => self.entries(&pointer, role)?,
            Form::Sequence if role == Role::Items => self.items(&pointer, Role::Item)?,
            Form::Sequence => self.return_to(self.depth - 1)?,
            _ => {}
        }
        if self.places.contains_key(&pointer) {
            place.form = Form::Repeated;
        }
        self.places.insert(pointer, place);
        Ok(())
    }

    fn return_to(&mut self, depth: u64) -> Result<(), String> {
        while self.depth > depth {
            self.next()?;
        }
        Ok(())
    }

    /// The next node, or none at the end of a collection or of the text.
    fn next(&mut self) -> Result<Option<Node>, String> {
        let (text, line, form) = loop {
            let (event, position) = self.events.read().map_err(|why| why.to_string())?;
            let bare = |form| (String::new(), position.line, form);
            break match event {
                Event::DocumentStart | Event::DocumentEnd => continue,
                Event::StreamEnd | Event::MappingEnd | Event::SequenceEnd => {
                    self.depth = self.depth.saturating_sub(1);
                    return Ok(None);
                }
                Event::MappingStart(_) => bare(Form::Mapping),
                Event::SequenceStart(_) => bare(Form::Sequence),
                Event::Alias(_) => bare(Form::Alias),
                Event::Scalar(scalar) if scalar.style == ScalarStyle::Block => bare(Form::Block),
                Event::Scalar(scalar) => {
                    let (text, is_quoted) =
                        (scalar.text.to_owned(), scalar.style != ScalarStyle::Plain);
                    let has_properties =
                        scalar.properties.anchor.or(scalar.properties.tag).is_some();
                    let bytes = self.content(&text, is_quoted, has_properties);
                    let form = bytes.map_or(Form::Escaped, |bytes| {
                        Form::Scalar(Slot { bytes, is_quoted })
                    });
                    (text, position.line, form)
                }
            };
        };
        self.depth += u64::from(matches!(form, Form::Mapping | Form::Sequence));
        self.count()?;
        let place = Place { line, form };
        Ok(Some(Node { place, text }))
    }

    /// The bytes between the quotes of the current scalar. Its span starts at an anchor or a tag.
    fn content(&self, text: &str, is_quoted: bool, has_properties: bool) -> Option<Range<usize>> {
        let (span, quote) = (self.events.span(), usize::from(is_quoted));
        let bytes = span.start + quote..span.end.checked_sub(quote)?;
        let written = self.text.get(bytes.clone())?;
        if !has_properties {
            return Some(bytes);
        }
        Some(bytes.start + written.strip_suffix(text)?.len()..bytes.end)
    }

    fn count(&mut self) -> Result<(), String> {
        self.nodes += 1;
        let (depth, nodes) = (self.limits.yaml_depth, self.limits.yaml_nodes);
        if self.depth > depth {
            Err(Exceeded::YamlDepth(depth).to_string())
        } else if self.nodes > nodes {
            Err(format!(
                "has more than the limit of {nodes} YAML nodes (--max-yaml-nodes)"
            ))
        } else {
            Ok(())
        }
    }
}
