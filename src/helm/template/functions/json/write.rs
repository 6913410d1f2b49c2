//! Writes values as JSON, with Go's escapes and number forms.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use crate::helm::template::{Budget, Fault, Marshalled, Value, runes};
use crate::helm::yaml::{positional, shortest};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// One line, with `<`, `>` and `&` escaped.
    Compact,
    /// The same, indented.
    Pretty,
    /// One line, with `<`, `>` and `&` as they are.
    Raw,
}

pub(super) fn write(value: &Value, style: Style, budget: &Budget) -> Result<Vec<u8>, Fault> {
    let mut writer = Writer {
        text: Vec::new(),
        depth: 0,
        style,
        budget,
    };
    writer.value(value)?;
    Ok(writer.text)
}

struct Writer<'a> {
    text: Vec<u8>,
    depth: usize,
    style: Style,
    budget: &'a Budget,
}

impl Writer<'_> {
    fn put(&mut self, text: impl AsRef<[u8]>) -> Result<(), Fault> {
        self.budget.reserve(self.text.len() + text.as_ref().len())?;
        self.text.extend_from_slice(text.as_ref());
        Ok(())
    }

    fn value(&mut self, value: &Value) -> Result<(), Fault> {
        match value {
            Value::Nil => self.put("null"),
            Value::List(list) if list.is_nil() => self.put("null"),
            Value::Map(map) if map.is_nil() => self.put("null"),
            Value::Bool(value) => self.put(if *value { "true" } else { "false" }),
            Value::Int(number) | Value::Int64(number) => self.put(number.to_string()),
            Value::Uint64(number) => self.put(number.to_string()),
            Value::Byte(number) => self.put(number.to_string()),
            Value::Float(number) => self.put(float(*number)?),
            Value::Complex(..) => Err("json: unsupported type: complex128".into()),
            Value::String(text) => self.string(text),
            Value::Bytes(bytes) => self.string(BASE64_STANDARD.encode(bytes).as_bytes()),
            Value::List(list) => self.members(["[", "]"], list.iter().map(|item| (None, item))),
            Value::Map(map) => self.members(
                ["{", "}"],
                map.entries().iter().map(|(key, item)| (Some(&**key), item)),
            ),
            Value::Object(object) if !object.fits_json() => Err("json: unsupported value".into()),
            Value::Object(object) => match object.marshal() {
                Marshalled::Value(value) => self.value(&value),
                Marshalled::Fields(fields) => self.members(
                    ["{", "}"],
                    fields
                        .iter()
                        .map(|(key, item)| (Some(key.as_bytes()), item)),
                ),
            },
        }
    }

    fn members<'v>(
        &mut self,
        [open, close]: [&str; 2],
        members: impl ExactSizeIterator<Item = (Option<&'v [u8]>, &'v Value)>,
    ) -> Result<(), Fault> {
        let budget = self.budget;
        let is_empty = members.len() == 0;
        self.put(open)?;
        self.depth += 1;
        for (index, (key, member)) in members.enumerate() {
            if index > 0 {
                self.put(",")?;
            }
            self.break_line();
            if let Some(key) = key {
                self.string(key)?;
                self.put(if self.style == Style::Pretty {
                    ": "
                } else {
                    ":"
                })?;
            }
            budget.descend(|| self.value(member))?;
        }
        self.depth -= 1;
        if !is_empty {
            self.break_line();
        }
        self.put(close)
    }

    fn break_line(&mut self) {
        if self.style == Style::Pretty {
            self.text.push(b'\n');
            self.text.resize(self.text.len() + 2 * self.depth, b' ');
        }
    }

    fn string(&mut self, mut text: &[u8]) -> Result<(), Fault> {
        self.put("\"")?;
        loop {
            let plain = text
                .iter()
                .take_while(|byte| matches!(byte, b' '..=b'\x7f') && !b"\"\\<>&".contains(byte));
            let (plain, rest) = text.split_at(plain.count());
            self.put(plain)?;
            let Some((rune, bytes)) = runes(rest).next() else {
                return self.put("\"");
            };
            text = &rest[bytes.len()..];
            match rune {
                '"' => self.put("\\\""),
                '\\' => self.put("\\\\"),
                '\u{8}' => self.put("\\b"),
                '\u{c}' => self.put("\\f"),
                '\n' => self.put("\\n"),
                '\r' => self.put("\\r"),
                '\t' => self.put("\\t"),
                '<' | '>' | '&' if self.style == Style::Raw => self.put(bytes),
                // A single byte here is a control character, part of HTML, or not UTF-8.
                _ if bytes.len() == 1 || matches!(rune, '\u{2028}' | '\u{2029}') => {
                    self.put(format!("\\u{:04x}", u32::from(rune)))
                }
                _ => self.put(bytes),
            }?;
        }
    }
}

/// The shortest digits that read back the same, with an exponent where JavaScript has one.
fn float(number: f64) -> Result<String, Fault> {
    if !number.is_finite() {
        return Err("json: unsupported value: a number that is not finite".into());
    }
    Ok(match number.abs() {
        0.0 | 1e-6..1e21 => positional(number),
        1e21.. => shortest(number).replace('e', "e+"),
        _ => shortest(number),
    })
}
