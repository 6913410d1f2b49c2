//! The ways to read a text.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use serde_json::Value as Json;

use super::read::{Keep, Reader};
use super::{Cause, Error, Event, Position, comments};
use crate::limits::{Exceeded, Limits};

/// Each repair reads the text again, which takes from the same allowance as aliases.
const REREAD_BYTES_PER_NODE: usize = 16;

/// Unicode keeps these characters for a program's own use.
const STAND_INS: RangeInclusive<char> = '\u{FDD0}'..='\u{FDEF}';

/// The first document, or null if there is none. Whole numbers are integers.
pub fn parse(text: &str, limits: &Limits) -> Result<Json, Error> {
    BatchParser::new(limits).parse_outline(text, |_| true)
}

/// The first document, in which every number is a float, as in Helm's values.
pub fn parse_values(text: &str, limits: &Limits) -> Result<Json, Error> {
    BatchParser::new(limits).read(text, |reader| {
        reader.only_floats = true;
        reader.first_document()
    })
}

/// Every scalar that [`parse_values`] gives, without the copies that aliases make of larger nodes.
pub fn parse_unexpanded(text: &str, limits: &Limits) -> Result<Json, Error> {
    BatchParser::new(limits).read(text, |reader| {
        (reader.only_floats, reader.expands_aliases) = (true, false);
        reader.first_document()
    })
}

/// Every document, with null for an empty one. Whole numbers are integers.
pub fn parse_all(text: &str, limits: &Limits) -> Result<Vec<Json>, Error> {
    BatchParser::new(limits).parse_all(text)
}

/// Checks the syntax, nesting and alias expansion of every document.
pub fn check_limits(text: &str, limits: &Limits) -> Result<(), Error> {
    BatchParser::new(limits).read(text, |reader| {
        while reader.document(Keep::No)?.is_some() {}
        Ok(())
    })
}

/// Reads texts that share one allowance for aliases, so that many small ones cannot add up.
#[derive(Debug)]
pub struct BatchParser<'a> {
    limits: &'a Limits,
    copied: u64,
}

impl<'a> BatchParser<'a> {
    /// Starts with the full allowance.
    pub fn new(limits: &'a Limits) -> Self {
        Self { limits, copied: 0 }
    }

    /// Goes on with the allowance of a parser that has [`copied`](Self::copied) so many nodes.
    pub fn resume(limits: &'a Limits, copied: u64) -> Self {
        Self { limits, copied }
    }

    /// How much of the allowance is used.
    pub fn copied(&self) -> u64 {
        self.copied
    }

    /// Like [`parse`], but top-level keys that are not `wanted` are only checked.
    pub fn parse_outline(&mut self, text: &str, wanted: fn(&str) -> bool) -> Result<Json, Error> {
        self.read(text, |reader| {
            reader.wanted = wanted;
            reader.first_document()
        })
    }

    /// Like [`parse_all`].
    pub fn parse_all(&mut self, text: &str) -> Result<Vec<Json>, Error> {
        self.read(text, |reader| {
            std::iter::from_fn(|| reader.document(Keep::Yes).transpose()).collect()
        })
    }

    /// The quick way, without comments. It counts only if the whole text is read with no fault.
    fn read_abridged<T>(
        &mut self,
        text: &str,
        build: impl Fn(&mut Reader) -> Result<T, Error>,
    ) -> Option<T> {
        let text = comments::abridge(text)?;
        let mut reader = Reader::new(&text, self.limits, self.copied);
        reader.is_abridged = true;
        let value = build(&mut reader).ok()?;
        (reader.events.read().ok()?.0 == Event::StreamEnd).then(|| {
            self.copied = reader.copied;
            value
        })
    }

    /// Runs `build`. Helm knows the escape `\'` and the colon in `{a:}`, and libyaml does not:
    /// where one of them stops the parser, it is spelled otherwise and the text is read again.
    fn read<T>(
        &mut self,
        original: &str,
        build: impl Fn(&mut Reader) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // A template can print a byte order mark too, and libyaml's offsets would leave it out.
        let original = &*super::text::decode(original.as_bytes())?;
        if let Some(value) = self.read_abridged(original, &build) {
            return Ok(value);
        }
        let mut text = Cow::Borrowed(original);
        let mut colon = None;
        loop {
            let mut reader = Reader::new(&text, self.limits, self.copied);
            reader.colon = colon;
            let mut error = match build(&mut reader) {
                Ok(value) => {
                    self.copied = reader.copied;
                    return Ok(value);
                }
                Err(error) => error,
            };
            let offset = text.floor_char_boundary(reader.events.failed_at());
            drop(reader);
            let (before, after) = text.split_at(offset);
            let says =
                |words| matches!(&error.cause, Cause::Syntax(message) if message.contains(words));
            let repaired = if says("unknown escape") && after.starts_with("\\'") {
                Some(unescape_apostrophes(after))
            } else if says("unexpected ':'")
                && let Some(rest) = after.strip_prefix(':')
            {
                colon = colon.or_else(|| STAND_INS.into_iter().find(|&it| !original.contains(it)));
                colon.map(|colon| format!("{colon}{rest}"))
            } else {
                None
            };
            let Some(repaired) = repaired else {
                error
                    .position
                    .get_or_insert_with(|| Position::after(before));
                return Err(error);
            };
            self.copied += 1 + (text.len() / REREAD_BYTES_PER_NODE) as u64;
            if self.copied > self.limits.yaml_nodes {
                let cause = Cause::Limit(Exceeded::YamlRereading(self.limits.yaml_nodes));
                return Err(cause.at(Position::after(before)));
            }
            text = Cow::Owned(before.to_owned() + &repaired);
        }
    }
}

/// Turns `\'` into `'` up to the end of the double-quoted scalar in which `text` starts.
fn unescape_apostrophes(text: &str) -> String {
    let mut repaired = String::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('\'') => repaired.push('\''),
                escaped => repaired.extend([character].into_iter().chain(escaped)),
            },
            _ => repaired.push(character),
        }
        if character == '"' {
            break;
        }
    }
    repaired + characters.as_str()
}
