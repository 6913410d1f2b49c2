//! Prints values as Go's `fmt` does. This file walks them; its siblings spell the leaves.

mod float;
mod printf;
mod scalar;

pub(super) use printf::printf;
pub(super) use scalar::quote;

use super::{Budget, Fault, List, Map, Object, Str, Value};

/// One `%` directive.
#[derive(Clone, Copy, Default)]
#[expect(clippy::struct_excessive_bools, reason = "these are printf's flags")]
struct Spec {
    verb: char,
    width: usize,
    precision: Option<usize>,
    left: bool,
    zero: bool,
    plus: bool,
    space: bool,
    sharp: bool,
    /// `%+v`
    field_names: bool,
    /// `%#v`
    go_syntax: bool,
}

impl Spec {
    fn plain() -> Self {
        Self::default().with('v')
    }

    fn with(self, verb: char) -> Self {
        Self { verb, ..self }
    }
}

struct Printer<'b> {
    out: Vec<u8>,
    budget: &'b Budget,
}

impl Value {
    /// The text of Sprig's `toString`: strings and bytes as they are, anything else as `%v`.
    pub fn to_str(&self, budget: &Budget) -> Result<Str, Fault> {
        match self {
            Self::String(text) | Self::Bytes(text) => Ok(text.clone()),
            _ => print(std::slice::from_ref(self), budget).map(Str::from),
        }
    }
}

/// What `{{ value }}` prints. Unlike `print`, it looks through a pointer.
pub(super) fn action(value: &Value, budget: &Budget) -> Result<Vec<u8>, Fault> {
    let mut printer = Printer::new(budget);
    match value {
        Value::Object(object) => match object.display_alone() {
            Some(text) => return Ok(text.into()),
            None if object.underlying().is_none() => printer.fields(&**object, Spec::plain())?,
            None => printer.value(value, Spec::plain())?,
        },
        _ => printer.value(value, Spec::plain())?,
    }
    Ok(printer.out)
}

/// Go's `Sprint`: a space goes between two values if neither is a string.
pub(super) fn print(values: &[Value], budget: &Budget) -> Result<Vec<u8>, Fault> {
    let is_string = |value: &Value| matches!(*value.plain(), Value::String(_));
    let mut printer = Printer::new(budget);
    for (index, value) in values.iter().enumerate() {
        if index > 0 && !is_string(value) && !is_string(&values[index - 1]) {
            printer.out.push(b' ');
        }
        printer.value(value, Spec::plain())?;
    }
    Ok(printer.out)
}

/// Go's `Sprintln`.
pub(super) fn println(values: &[Value], budget: &Budget) -> Result<Vec<u8>, Fault> {
    let mut printer = Printer::new(budget);
    printer.separated(values, Spec::plain(), |printer, value| {
        printer.value(value, Spec::plain())
    })?;
    printer.out.push(b'\n');
    Ok(printer.out)
}

impl<'b> Printer<'b> {
    fn new(budget: &'b Budget) -> Self {
        Self {
            out: Vec::new(),
            budget,
        }
    }

    fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn rune(&mut self, rune: char) {
        self.text(rune.encode_utf8(&mut [0; 4]));
    }

    fn value(&mut self, value: &Value, spec: Spec) -> Result<(), Fault> {
        let longest = match (value, spec.verb) {
            (Value::String(text), 's' | 'v') if !spec.go_syntax => text.len(),
            (Value::String(text) | Value::Bytes(text), _) => text.len().saturating_mul(5),
            _ => 0,
        };
        self.budget
            .reserve(self.out.len().saturating_add(longest))?;
        if self.try_value(value, spec)? {
            Ok(())
        } else {
            self.bad_verb(value, spec)
        }
    }

    /// Prints the value, unless the verb does not suit it.
    fn try_value(&mut self, value: &Value, spec: Spec) -> Result<bool, Fault> {
        let out = &mut self.out;
        Ok(match value {
            Value::Nil => spec.verb == 'v' && scalar::word(out, "<nil>", spec),
            Value::Bool(value) => {
                matches!(spec.verb, 't' | 'v')
                    && scalar::word(out, if *value { "true" } else { "false" }, spec)
            }
            &(Value::Int(number) | Value::Int64(number)) => scalar::signed(out, number, spec),
            &Value::Uint64(number) => scalar::unsigned(out, number, spec),
            &Value::Byte(number) => scalar::unsigned(out, number.into(), spec),
            &Value::Float(number) => float::real(out, number, spec),
            &Value::Complex(real, imaginary) => float::complex(out, real, imaginary, spec),
            Value::String(text) => scalar::string(out, text, spec),
            Value::Bytes(bytes) if matches!(spec.verb, 's' | 'q' | 'x' | 'X') => {
                scalar::string(out, bytes, spec)
            }
            Value::Bytes(bytes) => self
                .sequence("[]byte", bytes.iter().copied().map(Value::Byte), spec)
                .map(|()| true)?,
            Value::List(list) => self.list(list, value.type_name(), spec).map(|()| true)?,
            Value::Map(map) => self.map(map, value.type_name(), spec).map(|()| true)?,
            Value::Object(object) => self.object(&**object, spec)?,
        })
    }

    /// Go's complaint in place of the value, such as `%!d(string=x)`.
    fn bad_verb(&mut self, value: &Value, spec: Spec) -> Result<(), Fault> {
        self.text("%!");
        self.rune(spec.verb);
        self.text("(");
        self.typed(&value.plain(), value.type_name(), spec.with('v'))?;
        self.text(")");
        Ok(())
    }

    fn typed(&mut self, value: &Value, type_name: &str, spec: Spec) -> Result<(), Fault> {
        self.text(type_name);
        if matches!(value, Value::Nil) {
            return Ok(());
        }
        self.text("=");
        self.value(value, spec)
    }

    /// A member of a collection. A nil there ignores the verb and the width.
    fn member(&mut self, value: &Value, spec: Spec) -> Result<(), Fault> {
        if let Value::Nil = value {
            self.text(if spec.go_syntax {
                "interface {}(nil)"
            } else {
                "<nil>"
            });
            return Ok(());
        }
        if let (Value::Bytes(bytes), true) = (value, spec.go_syntax) {
            return self.sequence("[]uint8", bytes.iter().copied().map(Value::Byte), spec);
        }
        self.value(value, spec)
    }

    fn separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        spec: Spec,
        mut print: impl FnMut(&mut Self, T) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let budget = self.budget;
        budget.descend(|| {
            items.into_iter().enumerate().try_for_each(|(index, item)| {
                if index > 0 {
                    self.text(if spec.go_syntax { ", " } else { " " });
                }
                print(self, item)
            })
        })
    }

    /// Opens a collection, and returns what closes it.
    fn open(&mut self, plain: &str, type_name: &str, spec: Spec) -> &'static str {
        self.text(if spec.go_syntax { type_name } else { plain });
        self.text(if spec.go_syntax { "{" } else { "[" });
        if spec.go_syntax { "}" } else { "]" }
    }

    fn sequence(
        &mut self,
        type_name: &str,
        items: impl Iterator<Item = Value>,
        spec: Spec,
    ) -> Result<(), Fault> {
        let close = self.open("", type_name, spec);
        self.separated(items, spec, |printer, item| printer.member(&item, spec))?;
        self.text(close);
        Ok(())
    }

    fn list(&mut self, list: &List, type_name: &str, spec: Spec) -> Result<(), Fault> {
        if spec.go_syntax && list.is_nil() {
            self.text(&format!("{type_name}(nil)"));
            return Ok(());
        }
        self.sequence(type_name, list.iter().cloned(), spec)
    }

    fn map(&mut self, map: &Map, type_name: &str, spec: Spec) -> Result<(), Fault> {
        if spec.go_syntax && map.is_nil() {
            self.text(&format!("{type_name}(nil)"));
            return Ok(());
        }
        let close = self.open("map", type_name, spec);
        self.separated(map.entries().iter(), spec, |printer, (key, item)| {
            printer.value(&key.into(), spec)?;
            printer.text(":");
            printer.member(item, spec)
        })?;
        self.text(close);
        Ok(())
    }

    fn object(&mut self, object: &dyn Object, spec: Spec) -> Result<bool, Fault> {
        if !spec.go_syntax
            && matches!(spec.verb, 'v' | 's' | 'q' | 'x' | 'X')
            && let Some(text) = object.display()
        {
            return Ok(scalar::string(&mut self.out, text.as_bytes(), spec));
        }
        if spec.go_syntax
            && let Some(text) = object.go_syntax()
        {
            return Ok(scalar::string(
                &mut self.out,
                text.as_bytes(),
                Spec {
                    go_syntax: false,
                    ..spec
                },
            ));
        }
        match object.underlying() {
            Some(Value::List(list)) => self.list(&list, object.type_name(), spec)?,
            Some(Value::Map(map)) => self.map(&map, object.type_name(), spec)?,
            Some(scalar) => return self.try_value(&scalar, spec),
            None => {
                if object.type_name().starts_with('*') {
                    self.text("&");
                }
                self.fields(object, spec)?;
            }
        }
        Ok(true)
    }

    fn fields(&mut self, object: &dyn Object, spec: Spec) -> Result<(), Fault> {
        if spec.go_syntax {
            self.text(object.type_name().trim_start_matches('*'));
        }
        self.text("{");
        self.separated(object.printed_fields(), spec, |printer, (name, value)| {
            if spec.field_names || spec.go_syntax {
                printer.text(name);
                printer.text(":");
            }
            printer.member(&value, spec)
        })?;
        self.text("}");
        Ok(())
    }
}
