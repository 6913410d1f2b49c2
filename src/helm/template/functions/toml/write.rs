//! Writes values as TOML in Helm's layout: plain keys before tables, and nested tables indented.

use super::{LOCAL_DATE, LOCAL_DATE_TIME, LOCAL_TIME};
use crate::helm::template::functions::dates::{Duration, RFC_3339, Time};
use crate::helm::template::{Budget, Fault, List, Marshalled, Outcome, Str, Value};
use crate::helm::version::Helm;
use crate::helm::yaml::{float_text, positional};

pub(super) fn write(value: &Value, helm: Helm, budget: &Budget) -> Outcome {
    let mut writer = Writer {
        helm,
        text: Vec::new(),
        path: Vec::new(),
        budget,
    };
    match Item::of(value) {
        // A nil list is left out of a table, but printed when it stands alone.
        Item::Nil if matches!(value, Value::List(_)) => writer.text.extend(b"[]"),
        Item::Nil => {}
        Item::Table(entries) => writer.table(&entries)?,
        item if item.is_section() => {
            return Err("toml: top-level values must be Go maps or structs".into());
        }
        item => writer.inline(&item)?,
    }
    Ok(writer.text.into())
}

type Entry = (Str, Value);

/// The outermost level of a value, as TOML sees it.
enum Item {
    Nil,
    /// A number, a date or a boolean, as it is written.
    Literal(String),
    /// A finite one.
    Float(f64),
    String(Str),
    Bytes(Str),
    Array(List),
    Table(Vec<Entry>),
    Unsupported,
}

impl Item {
    fn of(value: &Value) -> Self {
        if let Some(time) = value.downcast::<Time>() {
            return Self::Literal(time.format(match time.zone().name() {
                LOCAL_DATE => "2006-01-02",
                LOCAL_TIME => "15:04:05.999999999",
                LOCAL_DATE_TIME => "2006-01-02T15:04:05.999999999",
                _ => RFC_3339,
            }));
        }
        if let Some(duration) = value.downcast::<Duration>() {
            return Self::String(duration.to_string().into());
        }
        match value {
            Value::Nil => Self::Nil,
            Value::List(list) if list.is_nil() => Self::Nil,
            Value::Map(map) if map.is_nil() => Self::Nil,
            Value::Bool(value) => Self::Literal(value.to_string()),
            Value::Int(number) | Value::Int64(number) => Self::Literal(number.to_string()),
            Value::Uint64(number) => Self::Literal(number.to_string()),
            Value::Byte(number) => Self::Literal(number.to_string()),
            Value::Float(number) if number.is_finite() => Self::Float(*number),
            Value::Float(number) => Self::Literal(number.to_string().to_lowercase()),
            Value::Complex(..) => Self::Unsupported,
            Value::String(text) => Self::String(text.clone()),
            Value::Bytes(bytes) => Self::Bytes(bytes.clone()),
            Value::List(list) => Self::Array(list.clone()),
            Value::Map(map) => Self::Table(map.entries().clone().into_iter().collect()),
            Value::Object(object) => match object.marshal() {
                Marshalled::Value(value) => Self::of(&value),
                Marshalled::Fields(_) => Self::Table(
                    object
                        .fields()
                        .into_iter()
                        .map(|(name, field)| (name.into(), field))
                        .collect(),
                ),
            },
        }
    }

    /// Whether it is written under a `[header]` or under `[[headers]]`.
    fn is_section(&self) -> bool {
        match self {
            Self::Table(_) => true,
            Self::Array(items) => {
                !items.is_empty()
                    && items
                        .iter()
                        .all(|it| matches!(Self::of(it), Self::Table(_)))
            }
            _ => false,
        }
    }
}

/// The entries of a table that are written as `key = value`, and those that are sections.
fn partition(entries: &[Entry]) -> (Vec<&Entry>, Vec<&Entry>) {
    entries
        .iter()
        .partition(|(_, value)| !Item::of(value).is_section())
}

struct Writer<'a> {
    helm: Helm,
    text: Vec<u8>,
    /// The keys of the table that is being written.
    path: Vec<Str>,
    budget: &'a Budget,
}

impl Writer<'_> {
    fn put(&mut self, text: impl AsRef<[u8]>) -> Result<(), Fault> {
        self.budget.reserve(self.text.len() + text.as_ref().len())?;
        self.text.extend_from_slice(text.as_ref());
        Ok(())
    }

    fn table(&mut self, entries: &[Entry]) -> Result<(), Fault> {
        let budget = self.budget;
        let (plain, sections) = partition(entries);
        for (key, value) in plain {
            let item = Item::of(value);
            if !matches!(item, Item::Nil) {
                self.put("  ".repeat(self.path.len()))?;
                self.entry(key, &item)?;
                self.put("\n")?;
            }
        }
        for (key, value) in sections {
            self.path.push(key.clone());
            budget.descend(|| match Item::of(value) {
                Item::Array(tables) => tables
                    .iter()
                    .try_for_each(|table| self.section(table, true)),
                _ => self.section(value, false),
            })?;
            self.path.pop();
        }
        Ok(())
    }

    fn section(&mut self, table: &Value, in_array: bool) -> Result<(), Fault> {
        if !self.text.is_empty() && (in_array || self.path.len() == 1) {
            self.put("\n")?;
        }
        self.put("  ".repeat(self.path.len() - 1))?;
        self.put(if in_array { "[[" } else { "[" })?;
        for (index, key) in self.path.clone().iter().enumerate() {
            self.put(if index > 0 { "." } else { "" })?;
            self.key(key)?;
        }
        self.put(if in_array { "]]\n" } else { "]\n" })?;
        match Item::of(table) {
            Item::Table(entries) => self.table(&entries),
            _ => Ok(()),
        }
    }

    fn entry(&mut self, key: &[u8], item: &Item) -> Result<(), Fault> {
        self.key(key)?;
        self.put(" = ")?;
        self.inline(item)
    }

    fn inline(&mut self, item: &Item) -> Result<(), Fault> {
        let budget = self.budget;
        match item {
            Item::Nil => Err("toml: cannot encode array with nil element".into()),
            Item::Unsupported => Err("unsupported type: complex128".into()),
            Item::Float(number) => {
                let text = if self.helm.traits().has_newer_toml {
                    float_text(*number)
                } else {
                    positional(*number)
                };
                self.put(if text.contains(['.', 'e']) {
                    text
                } else {
                    text + ".0"
                })
            }
            Item::Literal(text) => self.put(text),
            Item::String(text) => self.string(text),
            Item::Bytes(bytes) => {
                self.array(bytes.iter().map(|byte| Item::Literal(byte.to_string())))
            }
            Item::Array(items) => budget.descend(|| self.array(items.iter().map(Item::of))),
            Item::Table(entries) => budget.descend(|| self.inline_table(entries)),
        }
    }

    fn array(&mut self, items: impl Iterator<Item = Item>) -> Result<(), Fault> {
        self.put("[")?;
        for (index, item) in items.enumerate() {
            self.put(if index > 0 { ", " } else { "" })?;
            self.inline(&item)?;
        }
        self.put("]")
    }

    fn inline_table(&mut self, entries: &[Entry]) -> Result<(), Fault> {
        let (plain, sections) = partition(entries);
        self.put("{")?;
        for (index, (key, value)) in plain.into_iter().chain(sections).enumerate() {
            let item = Item::of(value);
            if !matches!(item, Item::Nil) {
                self.entry(key, &item)?;
                // Helm leaves this comma standing when only nils follow.
                self.put(if index + 1 < entries.len() { ", " } else { "" })?;
            }
        }
        self.put("}")
    }

    fn key(&mut self, key: &[u8]) -> Result<(), Fault> {
        let is_bare = !key.is_empty()
            && key
                .iter()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
        if is_bare {
            self.put(key)
        } else {
            self.string(key)
        }
    }

    fn string(&mut self, text: &[u8]) -> Result<(), Fault> {
        self.put("\"")?;
        for &byte in text {
            match byte {
                b'"' | b'\\' => self.put([b'\\', byte]),
                0x08 => self.put("\\b"),
                0x0c => self.put("\\f"),
                b'\t' => self.put("\\t"),
                b'\n' => self.put("\\n"),
                b'\r' => self.put("\\r"),
                _ if byte.is_ascii_control() => self.put(format!("\\u{byte:04x}")),
                _ => self.put([byte]),
            }?;
        }
        self.put("\"")
    }
}
