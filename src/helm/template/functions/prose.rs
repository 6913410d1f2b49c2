//! Sprig's functions that shorten and wrap running text.

use crate::helm::template::Param::{Int, String};
use crate::helm::template::{Budget, Function, Outcome, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("abbrev", &[Int, String], |_, args| {
        Ok(abbreviate(args.str(1), 0, args.int(0)))
    }),
    Function::new("abbrevboth", &[Int, Int, String], |_, args| {
        Ok(abbreviate(args.str(2), args.int(0), args.int(1)))
    }),
    Function::new("wrap", &[Int, String], |cx, args| {
        wrap(args.str(1), args.int(0), b"\n", false, cx.budget())
    }),
    Function::new("wrapWith", &[Int, String, String], |cx, args| {
        let newline: &[u8] = if args.str(1).is_empty() {
            b"\n"
        } else {
            args.str(1)
        };
        wrap(args.str(2), args.int(0), newline, true, cx.budget())
    }),
    // These two take each byte for a character, so Helm garbles text that is not ASCII.
    Function::new("nospace", &[String], |_, args| {
        let text = args.str(0);
        Ok(if text.iter().any(is_space) {
            latin1(text.iter().filter(|byte| !is_space(byte)))
        } else {
            text.into()
        })
    }),
    Function::new("initials", &[String], |_, args| {
        Ok(latin1(
            args.str(0).split(is_space).filter_map(<[u8]>::first),
        ))
    }),
];

#[expect(
    clippy::trivially_copy_pass_by_ref,
    reason = "slices hand out references"
)]
fn is_space(byte: &u8) -> bool {
    char::from(*byte).is_whitespace()
}

fn latin1<'t>(bytes: impl Iterator<Item = &'t u8>) -> Value {
    bytes
        .copied()
        .map(char::from)
        .collect::<std::string::String>()
        .into()
}

/// At most `width` bytes from around `offset`, with dots for what is left out.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Value {
    const DOTS: &[u8] = b"...";
    let [offset, width] = [offset, width].map(|number| usize::try_from(number).unwrap_or(0));
    let narrowest = DOTS.len() * if offset > 0 { 2 } else { 1 } + 1;
    if width < narrowest || text.len() <= width {
        return text.into();
    }
    let room = width - DOTS.len();
    let last_start = text.len() - room;
    match offset.min(last_start) {
        ..=4 => [&text[..room], DOTS].concat(),
        start if start == last_start => [DOTS, &text[start..]].concat(),
        start => [DOTS, &text[start..][..room - DOTS.len()], DOTS].concat(),
    }
    .into()
}

fn wrap(
    mut text: &[u8],
    width: i64,
    newline: &[u8],
    breaks_words: bool,
    budget: &Budget,
) -> Outcome {
    let width = usize::try_from(width).unwrap_or(0).max(1);
    let mut out = Vec::new();
    while text.len() > width {
        if let [b' ', rest @ ..] = text {
            text = rest;
            continue;
        }
        let (line, gap) = match memchr::memrchr(b' ', &text[..=width]) {
            Some(space) => (space, 1),
            None if breaks_words => (width, 0),
            None => match memchr::memchr(b' ', text) {
                Some(space) => (space, 1),
                None => break,
            },
        };
        out.extend_from_slice(&text[..line]);
        out.extend_from_slice(newline);
        budget.reserve(out.len())?;
        text = &text[line + gap..];
    }
    out.extend_from_slice(text);
    Ok(out.into())
}
