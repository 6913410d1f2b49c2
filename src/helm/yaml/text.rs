//! From the bytes of a file to its text.

use std::borrow::Cow;

use encoding_rs::UTF_8;

use super::{Cause, Error, Position};

/// The text of a file in UTF-8 or, after a byte order mark, UTF-16. The mark is dropped.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text);
    }
    let name = if encoding == UTF_8 { "UTF-8" } else { "UTF-16" };
    // The decoder marks what it could not read.
    let valid = text.split(char::REPLACEMENT_CHARACTER).next();
    Err(Cause::Encoding(name).at(Position::after(valid.unwrap_or_default())))
}
