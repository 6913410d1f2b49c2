//! Reads a format string. Like Go, it prints its complaints instead of failing.

use super::{Printer, Spec, scalar};
use crate::helm::template::{Budget, Fault, Value, runes};

/// Go takes no larger width or precision.
const MAX_SIZE: usize = 1_000_000;

/// Go's `Sprintf`.
pub(in crate::helm::template) fn printf(
    format: &[u8],
    values: &[Value],
    budget: &Budget,
) -> Result<Vec<u8>, Fault> {
    let mut printer = Printer::new(budget);
    printer.out.reserve(format.len() + 32);
    let mut reader = Reader {
        rest: format,
        values,
        next: 0,
        reordered: false,
        bad_index: false,
    };
    while let Some(percent) = memchr::memchr(b'%', reader.rest) {
        printer.out.extend_from_slice(&reader.rest[..percent]);
        reader.rest = &reader.rest[percent + 1..];
        reader.directive(&mut printer)?;
    }
    printer.out.extend_from_slice(reader.rest);
    if !reader.reordered && reader.next < values.len() {
        for (index, value) in values[reader.next..].iter().enumerate() {
            printer.text(if index == 0 { "%!(EXTRA " } else { ", " });
            printer.typed(value, value.type_name(), Spec::plain())?;
        }
        printer.text(")");
    }
    Ok(printer.out)
}

struct Reader<'a> {
    rest: &'a [u8],
    values: &'a [Value],
    next: usize,
    /// Some directive has chosen its value by index, so unused values are no mistake.
    reordered: bool,
    /// The current directive has an index that is malformed, misplaced or out of range.
    bad_index: bool,
}

impl<'a> Reader<'a> {
    fn directive(&mut self, printer: &mut Printer<'_>) -> Result<(), Fault> {
        self.bad_index = false;
        let mut spec = self.flags();
        self.sizes(&mut spec, printer);
        let Some((verb, bytes)) = runes(self.rest).next() else {
            printer.text("%!(NOVERB)");
            return Ok(());
        };
        self.rest = &self.rest[bytes.len()..];
        spec.verb = verb;
        if matches!(verb, 'v' | 'w') {
            spec.go_syntax = std::mem::take(&mut spec.sharp);
            spec.field_names = std::mem::take(&mut spec.plus);
        }
        if verb == '%' {
            printer.text("%");
        } else if self.bad_index {
            printer.text(&format!("%!{verb}(BADINDEX)"));
        } else if let Some(value) = self.take_value() {
            match (verb, value) {
                ('T', Value::Nil) => _ = scalar::word(&mut printer.out, value.type_name(), spec),
                ('T', _) => {
                    _ = scalar::string(
                        &mut printer.out,
                        value.type_name().as_bytes(),
                        spec.with('s'),
                    );
                }
                // There are no addresses to print, and no errors to wrap.
                ('p' | 'w', _) => printer.bad_verb(value, spec)?,
                _ => printer.value(value, spec)?,
            }
        } else {
            printer.text(&format!("%!{verb}(MISSING)"));
        }
        printer.budget.reserve(printer.out.len())
    }

    fn take(&mut self, byte: u8) -> bool {
        let found = self.rest.first() == Some(&byte);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn take_value(&mut self) -> Option<&'a Value> {
        let value = self.values.get(self.next)?;
        self.next += 1;
        Some(value)
    }

    fn flags(&mut self) -> Spec {
        let mut spec = Spec::default();
        loop {
            *match self.rest.first() {
                Some(b'#') => &mut spec.sharp,
                Some(b'0') => &mut spec.zero,
                Some(b'+') => &mut spec.plus,
                Some(b'-') => &mut spec.left,
                Some(b' ') => &mut spec.space,
                _ => return spec,
            } = true;
            self.rest = &self.rest[1..];
        }
    }

    /// The width and the precision. An index may stand before a `*`, or else last.
    fn sizes(&mut self, spec: &mut Spec, printer: &mut Printer<'_>) {
        let mut indexed = self.index();
        if self.take(b'*') {
            indexed = false;
            match self.size_value() {
                Some((negative, width)) => (spec.left, spec.width) = (spec.left || negative, width),
                None => printer.text("%!(BADWIDTH)"),
            }
        } else if let Some(width) = self.digits() {
            spec.width = width;
            self.bad_index |= indexed;
        }
        if self.rest.len() > 1 && self.take(b'.') {
            self.bad_index |= indexed;
            indexed = self.index();
            if self.take(b'*') {
                indexed = false;
                match self.size_value() {
                    Some((false, precision)) => spec.precision = Some(precision),
                    _ => printer.text("%!(BADPREC)"),
                }
            } else {
                spec.precision = Some(self.digits().unwrap_or(0));
            }
        }
        if !indexed {
            self.index();
        }
        spec.zero &= !spec.left;
    }

    /// The next value as a sign and a size.
    fn size_value(&mut self) -> Option<(bool, usize)> {
        let number = self.take_value()?.plain().as_integer()?;
        let size = usize::try_from(number.unsigned_abs())
            .ok()
            .filter(|&size| size <= MAX_SIZE)?;
        Some((number < 0, size))
    }

    /// A run of digits. One that is far too long swallows the rest of the format.
    fn digits(&mut self) -> Option<usize> {
        let mut number = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest {
            let so_far = number.unwrap_or(0);
            if so_far > MAX_SIZE {
                self.rest = &[];
                return None;
            }
            number = Some(so_far * 10 + usize::from(digit - b'0'));
            self.rest = rest;
        }
        number
    }

    /// Follows an `[n]`, and tells whether there was a well-formed one.
    fn index(&mut self) -> bool {
        if !self.take(b'[') {
            return false;
        }
        self.reordered = true;
        let mut position = None;
        if let Some(close) = memchr::memchr(b']', self.rest).filter(|_| self.rest.len() > 1) {
            let after = &self.rest[close + 1..];
            self.rest = &self.rest[..close];
            position = self.digits().filter(|_| self.rest.is_empty());
            self.rest = after;
        }
        match position {
            Some(position) if (1..=self.values.len()).contains(&position) => {
                self.next = position - 1;
            }
            _ => self.bad_index = true,
        }
        position.is_some()
    }
}
