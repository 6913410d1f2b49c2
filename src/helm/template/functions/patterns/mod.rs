//! Regular expressions, with Go's syntax and rules for replacing and splitting.

mod class;
mod compiled;
mod portable;
mod syntax;

use self::compiled::{Found, Pattern};
pub use self::portable::portable;
use super::json::recover;
use crate::helm::template::{
    Args, Budget, Context, Fault, Function, List, ListType, Outcome, Param, Value, runes,
};

const SEARCH: &[Param] = &[Param::String, Param::String];
const COUNTED: &[Param] = &[Param::String, Param::String, Param::Int];
const REPLACE: &[Param] = &[Param::String, Param::String, Param::String];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("regexMatch", SEARCH, |cx, args| {
        recover(must_match(cx, args), |_| false.into())
    }),
    Function::new("mustRegexMatch", SEARCH, must_match),
    Function::new("regexFind", SEARCH, find),
    Function::new("mustRegexFind", SEARCH, find),
    Function::new("regexFindAll", COUNTED, find_all),
    Function::new("mustRegexFindAll", COUNTED, find_all),
    Function::new("regexSplit", COUNTED, split),
    Function::new("mustRegexSplit", COUNTED, split),
    Function::new("regexReplaceAll", REPLACE, replace_expanding),
    Function::new("mustRegexReplaceAll", REPLACE, replace_expanding),
    Function::new("regexReplaceAllLiteral", REPLACE, replace_literally),
    Function::new("mustRegexReplaceAllLiteral", REPLACE, replace_literally),
    Function::new("regexQuoteMeta", &[Param::String], quote_meta),
];

/// Shows `visit` the first `limit` matches of the first argument in the second.
fn search(
    cx: &Context<'_>,
    args: Args<'_>,
    limit: usize,
    visit: impl FnMut(&Found<'_>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    Pattern::cached(args.str(0), cx.budget())?.search(args.str(1), limit, cx.budget(), visit)
}

/// A negative count means no limit.
fn count(args: Args<'_>) -> usize {
    usize::try_from(args.int(2)).unwrap_or(usize::MAX)
}

/// Whether a pattern in Go's syntax matches anywhere in `text`.
pub fn is_match(
    pattern: impl AsRef<[u8]>,
    text: impl AsRef<[u8]>,
    budget: &Budget,
) -> Result<bool, Fault> {
    let mut matched = false;
    Pattern::cached(pattern.as_ref(), budget)?.search(text.as_ref(), 1, budget, |_| {
        matched = true;
        Ok(())
    })?;
    Ok(matched)
}

fn must_match(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Ok(is_match(args.str(0), args.str(1), cx.budget())?.into())
}

fn find(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut first = 0..0;
    search(cx, args, 1, |found| {
        first = found.range();
        Ok(())
    })?;
    Ok(args.str(1)[first].into())
}

fn find_all(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut matches = Vec::<Value>::new();
    search(cx, args, count(args), |found| {
        matches.push(args.str(1)[found.range()].into());
        cx.budget().reserve(size_of_val(&*matches))
    })?;
    Ok(strings_or_nil(matches))
}

fn split(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (text, most) = (args.str(1), count(args));
    let mut pieces = Vec::<Value>::new();
    let mut last = 0..0;
    search(cx, args, most, |found| {
        if pieces.len() + 1 < most {
            let separator = found.range();
            // An empty match at either end of the text separates nothing.
            if separator.end > 0 {
                pieces.push(text[last.end..separator.start].into());
            }
            last = separator;
        }
        cx.budget().reserve(size_of_val(&*pieces))
    })?;
    if most == 0 {
        return Ok(List::nil(ListType::Strings).into());
    }
    if last.start < text.len() || (text.is_empty() && !args.str(0).is_empty()) {
        pieces.push(text[last.end..].into());
    }
    Ok(List::typed(ListType::Strings, pieces).into())
}

fn strings_or_nil(items: Vec<Value>) -> Value {
    if items.is_empty() {
        List::nil(ListType::Strings)
    } else {
        List::typed(ListType::Strings, items)
    }
    .into()
}

fn replace_literally(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    replace(cx, args, |rest| (Piece::Text(rest), &[]))
}

fn replace_expanding(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    replace(cx, args, next_piece)
}

/// A part of a replacement.
enum Piece<'a> {
    Text(&'a [u8]),
    /// The name or number of a group.
    Group(&'a [u8]),
}

fn replace(
    cx: &Context<'_>,
    args: Args<'_>,
    next_piece: fn(&[u8]) -> (Piece<'_>, &[u8]),
) -> Outcome {
    let text = args.str(1);
    let mut result = Vec::with_capacity(text.len());
    let mut copied = 0;
    search(cx, args, usize::MAX, |found| {
        result.extend_from_slice(&text[copied..found.range().start]);
        copied = found.range().end;
        let mut rest: &[u8] = args.str(2);
        while !rest.is_empty() {
            let piece;
            (piece, rest) = next_piece(rest);
            let bytes = match piece {
                Piece::Text(bytes) => bytes,
                Piece::Group(name) => &text[found.group(name).unwrap_or(0..0)],
            };
            cx.budget().reserve(result.len() + bytes.len())?;
            result.extend_from_slice(bytes);
        }
        Ok(())
    })?;
    result.extend_from_slice(&text[copied..]);
    Ok(result.into())
}

/// Splits off `$name`, `${name}`, `$$` or plain text. A `$` that begins none of them is text.
fn next_piece(replacement: &[u8]) -> (Piece<'_>, &[u8]) {
    fn split_name(text: &[u8]) -> (&[u8], &[u8]) {
        let name = runes(text).take_while(|(rune, _)| rune.is_alphanumeric() || *rune == '_');
        text.split_at(name.map(|(_, bytes)| bytes.len()).sum())
    }
    match replacement {
        [b'$', b'$', rest @ ..] => (Piece::Text(b"$"), rest),
        [b'$', after @ ..] => match after.strip_prefix(b"{").map(split_name) {
            Some((name @ [_, ..], [b'}', rest @ ..])) => (Piece::Group(name), rest),
            _ => match split_name(after) {
                ([], rest) => (Piece::Text(b"$"), rest),
                (name, rest) => (Piece::Group(name), rest),
            },
        },
        _ => {
            let (text, rest) = replacement
                .split_at(memchr::memchr(b'$', replacement).unwrap_or(replacement.len()));
            (Piece::Text(text), rest)
        }
    }
}

fn quote_meta(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.budget().reserve(args.str(0).len() * 2)?;
    let mut quoted = Vec::new();
    for &byte in args.str(0).iter() {
        if br"\.+*?()|[]{}^$".contains(&byte) {
            quoted.push(b'\\');
        }
        quoted.push(byte);
    }
    Ok(quoted.into())
}
