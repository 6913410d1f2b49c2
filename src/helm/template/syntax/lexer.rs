//! Splits a source into text and the tokens of actions.

use memchr::{memchr, memchr3};

use super::{Parsed, Span, fail};
use crate::helm::template::{runes, unicode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// `}}`
    Close,
    LeftParen,
    RightParen,
    Pipe,
    Comma,
    /// `:=`
    Declare,
    /// `=`
    Assign,
    Dot,
    /// `.name`
    Field,
    /// `$name`
    Variable,
    /// A keyword or a function.
    Word,
    Number,
    Character,
    String,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub span: Span,
    /// Space separates operands, and its absence joins a field to a term.
    pub after_space: bool,
}

/// What the lexer finds between actions.
pub(super) enum Piece {
    Text(Span),
    /// An action begins at this offset. Read its tokens up to [`Kind::Close`].
    Action(usize),
    End,
}

/// A position in the source. Copy it to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Lexer<'s> {
    source: &'s [u8],
    offset: usize,
}

#[inline]
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// The ASCII characters of a name. Names are half of what the lexer reads, so it looks them up.
const IS_NAME_BYTE: &[bool; 256] = &{
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

impl<'s> Lexer<'s> {
    pub fn new(source: &'s [u8]) -> Self {
        Self { source, offset: 0 }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    #[inline]
    fn rest(&self) -> &'s [u8] {
        &self.source[self.offset..]
    }

    #[inline]
    fn skip_while(&mut self, accept: impl Fn(u8) -> bool) {
        let rest = self.rest();
        self.offset += rest
            .iter()
            .position(|&byte| !accept(byte))
            .unwrap_or(rest.len());
    }

    fn skip_one_of(&mut self, bytes: &[u8]) -> bool {
        let found = self.rest().first().is_some_and(|byte| bytes.contains(byte));
        self.offset += usize::from(found);
        found
    }

    /// The offset of the next `pair`, counted from the start of the source.
    fn find(&self, pair: [u8; 2]) -> Option<usize> {
        let mut from = self.offset;
        loop {
            from += memchr(pair[0], &self.source[from..])? + 1;
            if self.source.get(from) == Some(&pair[1]) {
                return Some(from - 1);
            }
        }
    }

    /// The next text or action. Comments and trimmed space are left out.
    pub fn piece(&mut self) -> Parsed<Piece> {
        while !self.rest().is_empty() {
            let start = self.offset;
            let open = self.find(*b"{{").unwrap_or(self.source.len());
            let trims = matches!(self.source[open..], [_, _, b'-', space, ..] if is_space(space));
            let mut end = open;
            while trims && end > start && is_space(self.source[end - 1]) {
                end -= 1;
            }
            if end > start {
                self.offset = open;
                return Ok(Piece::Text(Span::new(start, end)));
            }
            self.offset = open + if trims { 4 } else { 2 };
            if !self.rest().starts_with(b"/*") {
                return Ok(Piece::Action(open));
            }
            self.comment()?;
        }
        Ok(Piece::End)
    }

    fn comment(&mut self) -> Parsed<()> {
        let start = self.offset;
        self.offset += 2;
        let Some(end) = self.find(*b"*/") else {
            return fail(start, "unclosed comment");
        };
        self.offset = end + 2;
        if self.close() {
            Ok(())
        } else {
            fail(self.offset, "comment ends before closing delimiter")
        }
    }

    /// Consumes the end of an action, and the space that it trims.
    #[inline]
    fn close(&mut self) -> bool {
        match *self.rest() {
            [b'}', b'}', ..] => self.offset += 2,
            [space, b'-', b'}', b'}', ..] if is_space(space) => {
                self.offset += 4;
                self.skip_while(is_space);
            }
            _ => return false,
        }
        true
    }

    /// The next token of an action.
    pub fn token(&mut self) -> Parsed<Token> {
        let before = self.offset;
        loop {
            let start = self.offset;
            let kind = if self.close() {
                Kind::Close
            } else if self.rest().first().copied().is_some_and(is_space) {
                self.offset += 1;
                continue;
            } else {
                self.visible_token()?
            };
            return Ok(Token {
                kind,
                span: Span::new(start, self.offset),
                after_space: start > before,
            });
        }
    }

    fn visible_token(&mut self) -> Parsed<Kind> {
        let (kind, length) = match *self.rest() {
            [] => return fail(self.offset, "unclosed action"),
            [b'(', ..] => (Kind::LeftParen, 1),
            [b')', ..] => (Kind::RightParen, 1),
            [b'|', ..] => (Kind::Pipe, 1),
            [b',', ..] => (Kind::Comma, 1),
            [b'=', ..] => (Kind::Assign, 1),
            [b':', b'=', ..] => (Kind::Declare, 2),
            [quote @ (b'"' | b'`'), ..] => return self.quoted(quote).map(|()| Kind::String),
            [b'\'', ..] => return self.quoted(b'\'').map(|()| Kind::Character),
            [b'.', b'0'..=b'9', ..] | [b'+' | b'-' | b'0'..=b'9', ..] => return self.number(),
            [b'.', ..] => {
                self.offset += 1;
                return Ok(if self.name()? == 0 {
                    Kind::Dot
                } else {
                    Kind::Field
                });
            }
            [b'$', ..] => {
                self.offset += 1;
                return self.name().map(|_| Kind::Variable);
            }
            [b'a'..=b'z', ..] => return self.name().map(|_| Kind::Word),
            _ if self.name_character().is_some() => return self.name().map(|_| Kind::Word),
            _ => return self.bad_character(),
        };
        self.offset += length;
        Ok(kind)
    }

    fn bad_character<T>(&self) -> Parsed<T> {
        let character = runes(self.rest()).next().map_or('\0', |(rune, _)| rune);
        fail(
            self.offset,
            format!("unexpected character {character:?} in action"),
        )
    }

    /// The length of the next character, if a name may hold it.
    fn name_character(&self) -> Option<usize> {
        let (rune, bytes) = runes(self.rest()).next()?;
        (rune == '_' || unicode::is_letter(rune) || unicode::is_digit(rune)).then_some(bytes.len())
    }

    /// Consumes a name, which may be empty, and returns its length.
    fn name(&mut self) -> Parsed<usize> {
        let start = self.offset;
        loop {
            self.skip_while(|byte| IS_NAME_BYTE[usize::from(byte)]);
            match *self.rest() {
                [] | [b'.' | b',' | b'|' | b':' | b'(' | b')', ..] | [b'}', b'}', ..] => break,
                [byte, ..] if is_space(byte) => break,
                _ => match self.name_character() {
                    Some(length) => self.offset += length,
                    None => return self.bad_character(),
                },
            }
        }
        Ok(self.offset - start)
    }

    fn quoted(&mut self, quote: u8) -> Parsed<()> {
        let raw = quote == b'`';
        let mut rest = &self.rest()[1..];
        while let Some(found) = memchr3(quote, b'\\', b'\n', rest) {
            rest = match &rest[found..] {
                [byte, after @ ..] if *byte == quote => {
                    self.offset = self.source.len() - after.len();
                    return Ok(());
                }
                [_, after @ ..] if raw => after,
                [b'\\', escaped, after @ ..] if *escaped != b'\n' => after,
                _ => break,
            };
        }
        let what = if quote == b'\'' {
            "character constant"
        } else {
            "quoted string"
        };
        fail(self.offset, format!("unterminated {what}"))
    }

    /// Takes whatever looks like a number. Reading its value finds the remaining mistakes.
    fn number(&mut self) -> Parsed<Kind> {
        let start = self.offset;
        self.number_part();
        if matches!(self.rest(), [b'+' | b'-', ..]) {
            self.number_part();
            if self.source[self.offset - 1] != b'i' {
                return fail(start, "bad number syntax");
            }
        }
        Ok(Kind::Number)
    }

    fn number_part(&mut self) {
        self.skip_one_of(b"+-");
        let is_hex = matches!(self.rest(), [b'0', b'x' | b'X', ..]);
        let exponent = if is_hex { b"pP" } else { b"eE" };
        let is_digit =
            |byte: u8| (byte.is_ascii_alphanumeric() || byte == b'_') && !exponent.contains(&byte);
        self.skip_while(is_digit);
        if self.skip_one_of(b".") {
            self.skip_while(is_digit);
        }
        if self.skip_one_of(exponent) {
            self.skip_one_of(b"+-");
            self.skip_while(is_digit);
        }
    }
}
