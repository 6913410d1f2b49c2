//! From JSON values to the YAML that Helm prints.

use std::borrow::Cow;
use std::fmt::Write as _;

use serde_json::{Map, Number, Value as Json};

use super::dialect::Dialect;
use super::style::{self, is_break, is_printable};
use super::{ScalarStyle, key_order, scalar};

const INDENT: usize = 2;

/// A line is folded at the first space after this column.
const WIDTH: usize = 80;

/// A longer key is written after `?`, on a line of its own.
const MAX_SIMPLE_KEY: usize = 128;

/// The value in the layout of Helm's `toYaml`, with the final newline. Every string is kept.
pub fn to_string(value: &Json) -> String {
    Writer::document(value, Dialect::Compact)
}

/// What Helm's `toYamlPretty` prints, with the final newline.
pub fn to_pretty_string(value: &Json) -> String {
    Writer::document(value, Dialect::Pretty)
}

/// What Helm's `toYaml` prints, with the final newline, or nothing where it fails.
///
/// Helm prints the value as JSON and reads that as YAML first. That step refuses some control
/// characters and very long keys, and folds U+0085 like a line break.
pub fn to_template_string(value: &Json) -> Option<String> {
    Some(to_string(&*through_json(value)?))
}

fn through_json(value: &Json) -> Option<Cow<'_, Json>> {
    fn at_risk(value: &Json) -> bool {
        let odd = |c| matches!(c, '\u{7F}'..='\u{9F}' | '\u{FFFE}' | '\u{FFFF}');
        match value {
            Json::String(text) => text.contains(odd),
            Json::Array(items) => items.iter().any(at_risk),
            Json::Object(map) => map
                .iter()
                .any(|(key, value)| key.len() > 1_000 || key.contains(odd) || at_risk(value)),
            _ => false,
        }
    }
    if !at_risk(value) {
        return Some(Cow::Borrowed(value));
    }
    let json = value.to_string();
    let json = json
        .replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029");
    super::parse(&json, &crate::limits::Limits::default())
        .ok()
        .map(Cow::Owned)
}

struct Writer {
    out: String,
    dialect: Dialect,
    /// Characters since the last line break.
    column: usize,
}

impl Writer {
    fn document(value: &Json, dialect: Dialect) -> String {
        let out = String::with_capacity(128);
        let mut writer = Self {
            out,
            dialect,
            column: 0,
        };
        writer.node(value, if is_block(value) { 0 } else { INDENT });
        writer.start_line(0);
        writer.out
    }

    /// Writes a node from the cursor on. Its further lines start at `indent`.
    fn node(&mut self, value: &Json, indent: usize) {
        match value {
            Json::Null => self.ascii("null"),
            Json::Bool(value) => self.ascii(if *value { "true" } else { "false" }),
            Json::Number(number) => self.number(number),
            Json::String(text) => self.string(text, indent, self.dialect == Dialect::Compact),
            Json::Array(items) if items.is_empty() => self.ascii("[]"),
            Json::Object(map) if map.is_empty() => self.ascii("{}"),
            Json::Array(items) => self.sequence(items, indent),
            Json::Object(map) => self.mapping(map, indent),
        }
    }

    fn sequence(&mut self, items: &[Json], indent: usize) {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.start_line(indent);
            }
            self.ascii("- ");
            self.node(item, indent + INDENT);
        }
    }

    fn mapping(&mut self, map: &Map<String, Json>, indent: usize) {
        let mut entries: Vec<_> = map.iter().map(|(key, value)| (&**key, value)).collect();
        key_order::sort(&mut entries, self.dialect);
        for (index, (key, value)) in entries.into_iter().enumerate() {
            if index > 0 {
                self.start_line(indent);
            }
            let mut inner = indent + INDENT;
            if key.len() > MAX_SIMPLE_KEY || key.contains(is_break) {
                self.ascii("? ");
                self.string(key, inner, self.dialect == Dialect::Compact);
                self.start_line(indent);
                self.ascii(": ");
            } else {
                self.string(key, inner, false);
                self.ascii(":");
                if is_block(value) {
                    if value.is_array() && self.dialect == Dialect::Compact {
                        inner = indent;
                    }
                    self.start_line(inner);
                } else {
                    self.ascii(" ");
                }
            }
            self.node(value, inner);
        }
    }

    fn number(&mut self, number: &Number) {
        let text = match number.as_f64().filter(|_| number.is_f64()) {
            None => number.to_string(),
            Some(float) => match scalar::whole(float) {
                Some(whole) if self.dialect == Dialect::Compact => whole.to_string(),
                _ => scalar::float_text(float),
            },
        };
        self.ascii(&text);
    }

    fn string(&mut self, text: &str, indent: usize, may_fold: bool) {
        let width = if may_fold { WIDTH } else { usize::MAX };
        match style::choose(text, self.dialect) {
            ScalarStyle::Plain if self.column + text.len() <= width => {
                self.out.push_str(text);
                self.column += text.chars().count();
            }
            ScalarStyle::Plain => self.unescaped(text, indent, width),
            ScalarStyle::SingleQuoted => {
                self.ascii("'");
                self.unescaped(&text.replace('\'', "''"), indent, width);
                self.ascii("'");
            }
            ScalarStyle::DoubleQuoted => self.double_quoted(text, indent, width),
            ScalarStyle::Block => self.block(text, indent),
        }
    }

    /// Folds only at a single space between words, which reads back as that space.
    fn unescaped(&mut self, text: &str, indent: usize, width: usize) {
        for (at, character) in text.char_indices() {
            if self.column > width && starts_inner_gap(text, at) && !text[at..].starts_with("  ") {
                self.start_line(indent);
            } else {
                self.indented(character, indent, at > 0);
            }
        }
    }

    fn double_quoted(&mut self, text: &str, indent: usize, width: usize) {
        // Helm escapes every character of a string that starts with a byte order mark.
        let escape_all = text.starts_with('\u{FEFF}');
        self.ascii("\"");
        for (at, c) in text.char_indices() {
            if escape_all || !is_printable(c) || is_break(c) || matches!(c, '"' | '\\') {
                self.escape(c);
            } else if self.column > width && starts_inner_gap(text, at) {
                self.start_line(indent);
                if text[at..].starts_with("  ") {
                    self.ascii("\\");
                }
            } else {
                self.out.push(c);
                self.column += 1;
            }
        }
        self.ascii("\"");
    }

    fn escape(&mut self, character: char) {
        let letter = match character {
            '\0' => '0',
            '\u{7}' => 'a',
            '\u{8}' => 'b',
            '\t' => 't',
            '\n' => 'n',
            '\u{B}' => 'v',
            '\u{C}' => 'f',
            '\r' => 'r',
            '\u{1B}' => 'e',
            '"' | '\\' => character,
            '\u{85}' => 'N',
            '\u{A0}' => '_',
            '\u{2028}' => 'L',
            '\u{2029}' => 'P',
            ..='\u{FF}' => return self.escape_code('x', character, 2),
            '\u{100}'..='\u{FFFF}' => return self.escape_code('u', character, 4),
            _ => return self.escape_code('U', character, 8),
        };
        self.out.extend(['\\', letter]);
        self.column += 2;
    }

    fn escape_code(&mut self, letter: char, character: char, digits: usize) {
        let _ = write!(self.out, "\\{letter}{:0digits$X}", u32::from(character));
        self.column += 2 + digits;
    }

    fn block(&mut self, text: &str, indent: usize) {
        self.ascii("|");
        if text.starts_with(|c| c == ' ' || is_break(c)) {
            self.ascii("2");
        }
        self.ascii(match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.start_line(0);
        for character in text.chars() {
            self.indented(character, indent, true);
        }
    }

    /// Writes a character. Empty lines get no indentation.
    fn indented(&mut self, character: char, indent: usize, may_indent: bool) {
        if is_break(character) {
            self.column = 0;
        } else {
            if self.column == 0 && may_indent {
                self.start_line(indent);
            }
            self.column += 1;
        }
        self.out.push(character);
    }

    /// Ends the line unless it is empty, and indents the next one.
    fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.out.push('\n');
        }
        self.out.extend(std::iter::repeat_n(' ', indent));
        self.column = indent;
    }

    fn ascii(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.len();
    }
}

/// Whether the value takes lines of its own.
fn is_block(value: &Json) -> bool {
    match value {
        Json::Array(items) => !items.is_empty(),
        Json::Object(map) => !map.is_empty(),
        _ => false,
    }
}

/// Whether byte `at` is the first of a run of spaces, and at neither end of the text.
fn starts_inner_gap(text: &str, at: usize) -> bool {
    let bytes = text.as_bytes();
    bytes[at] == b' ' && at > 0 && at + 1 < bytes.len() && bytes[at - 1] != b' '
}
