//! Sprig's functions that cut, join and search strings. They count bytes, as Go does.

use std::collections::BTreeSet;

use memchr::memmem;

use super::convert::to_strings;
use crate::helm::template::Param::{Any, Int, String};
use crate::helm::template::{
    Args, Budget, Context, Fault, Function, Map, MapType, Outcome, Str, Value, format, runes,
};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("hello", &[], |_, _| Ok("Hello!".into())),
    Function::new("trim", &[String], |_, args| {
        Ok(trim(args.str(0), char::is_whitespace).into())
    }),
    Function::new("trimAll", &[String, String], trim_all),
    Function::new("trimall", &[String, String], trim_all),
    Function::new("trimPrefix", &[String, String], |_, args| {
        Ok(args
            .str(1)
            .strip_prefix(&**args.str(0))
            .map_or_else(|| args.value(1).clone(), Value::from))
    }),
    Function::new("trimSuffix", &[String, String], |_, args| {
        Ok(args
            .str(1)
            .strip_suffix(&**args.str(0))
            .map_or_else(|| args.value(1).clone(), Value::from))
    }),
    Function::new("trunc", &[Int, String], trunc),
    Function::new("substr", &[Int, Int, String], substr),
    Function::new("contains", &[String, String], |_, args| {
        Ok(memmem::find(args.str(1), args.str(0)).is_some().into())
    }),
    Function::new("hasPrefix", &[String, String], |_, args| {
        Ok(args.str(1).starts_with(args.str(0)).into())
    }),
    Function::new("hasSuffix", &[String, String], |_, args| {
        Ok(args.str(1).ends_with(args.str(0)).into())
    }),
    Function::new("repeat", &[Int, String], |cx, args| {
        Ok(repeat(args.str(1), args.int(0), cx.budget())?.into())
    }),
    Function::new("indent", &[Int, String], |cx, args| {
        indent(b"", args, cx.budget())
    }),
    Function::new("nindent", &[Int, String], |cx, args| {
        indent(b"\n", args, cx.budget())
    }),
    Function::new("replace", &[String, String, String], replace),
    Function::new("plural", &[String, String, Int], |_, args| {
        Ok(args.value(usize::from(args.int(2) != 1)).clone())
    }),
    Function::variadic("quote", &[], Any, |cx, args| {
        spaced(args, cx.budget(), |out, value, budget| {
            let text = value.to_str(budget)?;
            // A control character becomes four.
            budget.reserve(out.len() + text.len() * 4)?;
            format::quote(out, &text);
            Ok(())
        })
    }),
    Function::variadic("squote", &[], Any, |cx, args| {
        spaced_as(b"'%v'", args, cx.budget())
    }),
    Function::variadic("cat", &[], Any, |cx, args| {
        spaced_as(b"%v", args, cx.budget())
    }),
    Function::new("join", &[String, Any], join),
    Function::new("splitList", &[String, String], |cx, args| {
        Ok(Value::strings(split(
            args.str(1),
            args.str(0),
            usize::MAX,
            cx.budget(),
        )?))
    }),
    Function::new("split", &[String, String], |cx, args| {
        numbered(
            split(args.str(1), args.str(0), usize::MAX, cx.budget())?,
            cx.budget(),
        )
    }),
    Function::new("splitn", &[String, Int, String], |cx, args| {
        let most = usize::try_from(args.int(1)).unwrap_or(usize::MAX);
        numbered(
            split(args.str(2), args.str(0), most, cx.budget())?,
            cx.budget(),
        )
    }),
];

fn trim(text: &[u8], unwanted: impl Fn(char) -> bool) -> &[u8] {
    let length = |(rune, bytes): (char, &[u8])| unwanted(rune).then_some(bytes.len());
    let text = &text[runes(text).map_while(length).sum()..];
    &text[..text.len() - runes(text).rev().map_while(length).sum::<usize>()]
}

#[expect(clippy::unnecessary_wraps, reason = "the type of every function")]
fn trim_all(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut unwanted = BTreeSet::new();
    unwanted.extend(runes(args.str(0)).map(|(rune, _)| rune));
    Ok(trim(args.str(1), |rune| unwanted.contains(&rune)).into())
}

#[expect(clippy::unnecessary_wraps, reason = "the type of every function")]
fn trunc(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let text = args.str(1);
    Ok(match usize::try_from(args.int(0).unsigned_abs()) {
        Ok(count) if count < text.len() && args.int(0) < 0 => text[text.len() - count..].into(),
        Ok(count) if count < text.len() => text[..count].into(),
        _ => text.into(),
    })
}

fn substr(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let text = args.str(2);
    let part = match (usize::try_from(args.int(0)), usize::try_from(args.int(1))) {
        (Ok(start), end) => text.get(start..end.unwrap_or(usize::MAX).min(text.len())),
        (Err(_), Ok(end)) => text.get(..end),
        (Err(_), Err(_)) => None,
    };
    part.map(Value::from)
        .ok_or_else(|| "slice bounds out of range".into())
}

fn repeat(text: &[u8], count: i64, budget: &Budget) -> Result<Vec<u8>, Fault> {
    let count = usize::try_from(count).map_err(|_| "negative count")?;
    budget.reserve(text.len().saturating_mul(count))?;
    Ok(text.repeat(count))
}

fn indent(first: &[u8], args: Args<'_>, budget: &Budget) -> Outcome {
    let text = args.str(1);
    let width = usize::try_from(args.int(0)).map_err(|_| "negative indentation")?;
    let lines = memchr::memchr_iter(b'\n', text).count() + 1;
    let size = width
        .saturating_mul(lines)
        .saturating_add(first.len() + text.len());
    budget.reserve(size)?;
    let mut out = Vec::with_capacity(size);
    out.extend_from_slice(first);
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text)
        .map(|newline| newline + 1)
        .chain([text.len()])
    {
        out.resize(out.len() + width, b' ');
        out.extend_from_slice(&text[start..end]);
        start = end;
    }
    Ok(out.into())
}

/// Where `needle` begins in `text`. The empty one is found around every character.
fn occurrences<'t>(text: &'t [u8], needle: &'t [u8]) -> Box<dyn Iterator<Item = usize> + 't> {
    if !needle.is_empty() {
        return Box::new(memmem::find_iter(text, needle));
    }
    let ends = runes(text).scan(0, |end, (_, bytes)| {
        *end += bytes.len();
        Some(*end)
    });
    Box::new([0].into_iter().chain(ends))
}

fn replace(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (old, new, text) = (args.str(0), args.str(1), args.str(2));
    let (mut out, mut kept) = (Vec::with_capacity(text.len()), 0);
    for found in occurrences(text, old) {
        cx.budget().reserve(out.len() + new.len())?;
        out.extend_from_slice(&text[kept..found]);
        out.extend_from_slice(new);
        kept = found + old.len();
    }
    out.extend_from_slice(&text[kept..]);
    Ok(out.into())
}

/// At most `most` parts. An empty separator splits into characters.
fn split(text: &[u8], separator: &[u8], most: usize, budget: &Budget) -> Result<Vec<Str>, Fault> {
    let mut parts = Vec::new();
    if most == 0 || text.is_empty() && separator.is_empty() {
        return Ok(parts);
    }
    let cuts = occurrences(text, separator)
        .filter(|&at| !separator.is_empty() || 0 < at && at < text.len());
    let mut start = 0;
    for cut in cuts.take(most - 1) {
        budget.reserve(size_of_val(&*parts))?;
        parts.push(text[start..cut].into());
        start = cut + separator.len();
    }
    parts.push(text[start..].into());
    Ok(parts)
}

/// A `map[string]string` with the keys `_0`, `_1` and so on.
fn numbered(parts: Vec<Str>, budget: &Budget) -> Outcome {
    let map = Map::new().with_type(MapType::Strings);
    for (index, part) in parts.into_iter().enumerate() {
        budget.step()?;
        map.insert(format!("_{index}"), part);
    }
    Ok(map.into())
}

fn join(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut out = Vec::new();
    for (index, item) in to_strings(args.value(1), cx.budget())?.iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(args.str(0));
        }
        out.extend_from_slice(&item.to_str(cx.budget())?);
        cx.budget().reserve(out.len())?;
    }
    Ok(out.into())
}

/// Writes the arguments that are not nil, with spaces between them.
fn spaced(
    args: Args<'_>,
    budget: &Budget,
    write: impl Fn(&mut Vec<u8>, &Value, &Budget) -> Result<(), Fault>,
) -> Outcome {
    let mut out = Vec::new();
    for (index, value) in args
        .all()
        .iter()
        .filter(|value| !matches!(value, Value::Nil))
        .enumerate()
    {
        if index > 0 {
            out.push(b' ');
        }
        write(&mut out, value, budget)?;
    }
    Ok(out.into())
}

fn spaced_as(pattern: &[u8], args: Args<'_>, budget: &Budget) -> Outcome {
    spaced(args, budget, |out, value, budget| {
        out.extend(format::printf(
            pattern,
            std::slice::from_ref(value),
            budget,
        )?);
        budget.reserve(out.len())
    })
}
