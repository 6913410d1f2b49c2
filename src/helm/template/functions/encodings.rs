//! Base64 and base32.
//!
//! Decoding never fails a render: the result is then Go's message, with the offset that Go blames.

use std::sync::LazyLock;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use data_encoding::{BASE32, BASE32_NOPAD, BASE64_NOPAD, Encoding};

use crate::helm::template::{Fault, Function, Param, Value};

const TEXT: &[Param] = &[Param::String];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("b64enc", TEXT, |cx, args| {
        cx.budget().reserve(args.str(0).len() / 3 * 4)?;
        Ok(BASE64_STANDARD.encode(args.str(0)).into())
    }),
    Function::new("b32enc", TEXT, |cx, args| {
        cx.budget().reserve(args.str(0).len() / 5 * 8)?;
        Ok(BASE32.encode(args.str(0)).into())
    }),
    Function::new("b64dec", TEXT, |_, args| {
        Ok(data_or_message(decode_base64(args.str(0))))
    }),
    Function::new("b32dec", TEXT, |_, args| {
        Ok(data_or_message(decode_base32(args.str(0))))
    }),
];

#[derive(Debug, thiserror::Error)]
pub(super) enum Illegal {
    #[error("illegal base64 data at input byte {0}")]
    Base64(usize),
    #[error("illegal base32 data at input byte {0}")]
    Base32(usize),
}

impl From<Illegal> for Fault {
    fn from(illegal: Illegal) -> Self {
        illegal.to_string().into()
    }
}

fn data_or_message(decoded: Result<Vec<u8>, Illegal>) -> Value {
    decoded.map_or_else(|illegal| illegal.to_string().into(), Value::from)
}

/// Decodes padded base64, which may have line breaks anywhere.
pub(super) fn decode_base64(text: &[u8]) -> Result<Vec<u8>, Illegal> {
    static SYMBOLS: LazyLock<Encoding> = LazyLock::new(|| lenient(&BASE64_NOPAD));
    if let Ok(data) = BASE64_STANDARD.decode(text) {
        return Ok(data);
    }
    let in_body = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/\r\n".contains(byte);
    let body = &text[..text.iter().take_while(|byte| in_body(byte)).count()];
    let last_group = body.iter().filter(|byte| !is_break(**byte)).count() % 4;
    let mut tail = (body.len()..text.len()).filter(|&at| !is_break(text[at]));

    let blamed = match (last_group, tail.next()) {
        (0, first) => first,
        (_, None) => Some(text.len() - last_group),
        (2, Some(first)) if text[first] == b'=' => match tail.next() {
            None => Some(text.len()),
            Some(second) if text[second] == b'=' => tail.next(),
            Some(second) => Some(second - 1),
        },
        (3, Some(first)) if text[first] == b'=' => tail.next(),
        (_, first) => first,
    };
    match blamed {
        Some(offset) => Err(Illegal::Base64(offset)),
        None => SYMBOLS
            .decode(body)
            .map_err(|error| Illegal::Base64(error.position)),
    }
}

/// Decodes padded base32. Offsets do not count line breaks, and a few bytes behind the padding
/// go unnoticed, as in Go.
fn decode_base32(text: &[u8]) -> Result<Vec<u8>, Illegal> {
    static SYMBOLS: LazyLock<Encoding> = LazyLock::new(|| lenient(&BASE32_NOPAD));
    let text: Vec<u8> = text
        .iter()
        .copied()
        .filter(|byte| !is_break(*byte))
        .collect();
    let symbols = text
        .iter()
        .take_while(|byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7'));
    let (body, tail) = text.split_at(symbols.count());
    let last_group = body.len() % 8;

    let blamed = match tail {
        [] => (last_group > 0).then(|| body.len() - last_group),
        [b'=', ..] if last_group >= 2 && tail.len() <= 8 => match tail.get(..8 - last_group) {
            None => Some(text.len()),
            Some(padding) => match padding.iter().position(|&byte| byte != b'=') {
                Some(stray) => Some(body.len() + stray - 1),
                None => matches!(last_group, 3 | 6).then_some(body.len()),
            },
        },
        _ => Some(body.len()),
    };
    match blamed {
        Some(offset) => Err(Illegal::Base32(offset)),
        None => SYMBOLS
            .decode(body)
            .map_err(|error| Illegal::Base32(error.position)),
    }
}

fn is_break(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// The same symbols, ignoring line breaks and the unused bits of the last symbol.
fn lenient(strict: &Encoding) -> Encoding {
    let mut specification = strict.specification();
    specification.check_trailing_bits = false;
    specification.ignore.push_str("\r\n");
    specification
        .encoding()
        .expect("line breaks are not symbols")
}
