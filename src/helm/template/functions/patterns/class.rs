//! Single characters and sets of them, in Go's pattern syntax. Each reader advances `rest`.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::syntax::Invalid;
use crate::helm::template::unicode::KNOWN;
use crate::helm::template::{Budget, Fault};

/// The characters between two code points. Surrogates may be named, and match nothing.
pub(super) fn range(first: u32, last: u32) -> ClassUnicode {
    let first = char::from_u32(first).unwrap_or('\u{e000}');
    let last = char::from_u32(last).unwrap_or('\u{d7ff}');
    ClassUnicode::new((first <= last).then(|| ClassUnicodeRange::new(first, last)))
}

pub(super) fn folded(mut set: ClassUnicode, ignore_case: bool) -> ClassUnicode {
    if ignore_case {
        set.case_fold_simple();
    }
    set
}

fn finished(set: ClassUnicode, ignore_case: bool, negated: bool) -> ClassUnicode {
    let mut set = folded(set, ignore_case);
    if negated {
        set.negate();
    }
    set
}

fn next(rest: &mut &str) -> Option<char> {
    let mut characters = rest.chars();
    let first = characters.next();
    *rest = characters.as_str();
    first
}

fn eat(rest: &mut &str, prefix: char) -> bool {
    rest.strip_prefix(prefix)
        .map(|after| *rest = after)
        .is_some()
}

/// Reads one character, plain or escaped.
pub(super) fn code_point(rest: &mut &str) -> Result<u32, Invalid> {
    if !eat(rest, '\\') {
        return next(rest).map(u32::from).ok_or(Invalid::OpenClass);
    }
    let octal = rest
        .bytes()
        .take(3)
        .take_while(|byte| (b'0'..=b'7').contains(byte))
        .count();
    // One digit alone would be a backreference.
    if octal > 1 || rest.starts_with('0') {
        let (digits, after) = rest.split_at(octal);
        *rest = after;
        return u32::from_str_radix(digits, 8).map_err(|_| Invalid::Escape);
    }
    Ok(match next(rest).ok_or(Invalid::Escape)? {
        'a' => 0x07,
        't' => 0x09,
        'n' => 0x0a,
        'v' => 0x0b,
        'f' => 0x0c,
        'r' => 0x0d,
        'x' => hexadecimal(rest).ok_or(Invalid::Escape)?,
        sign if sign.is_ascii() && !sign.is_ascii_alphanumeric() => sign.into(),
        _ => return Err(Invalid::Escape),
    })
}

fn hexadecimal(rest: &mut &str) -> Option<u32> {
    let (digits, after) = if eat(rest, '{') {
        rest.split_once('}')?
    } else {
        rest.split_at_checked(2)?
    };
    *rest = after;
    let code = u32::from_str_radix(digits, 16).ok()?;
    (code <= char::MAX.into() && !digits.starts_with('+')).then_some(code)
}

/// Reads what follows `[`.
pub(super) fn bracketed(
    rest: &mut &str,
    ignore_case: bool,
    budget: &Budget,
) -> Result<ClassUnicode, Fault> {
    let negated = eat(rest, '^');
    let mut set = ClassUnicode::empty();
    // The first member may be `]`.
    loop {
        budget.step()?;
        set.union(&member(rest, ignore_case)?);
        if eat(rest, ']') {
            return Ok(finished(set, false, negated));
        }
    }
}

fn member(rest: &mut &str, ignore_case: bool) -> Result<ClassUnicode, Invalid> {
    if let Some((name, after)) = rest
        .strip_prefix("[:")
        .and_then(|text| text.split_once(":]"))
    {
        *rest = after;
        let set = ascii(name.strip_prefix('^').unwrap_or(name)).ok_or(Invalid::Class)?;
        return Ok(finished(set, ignore_case, name.starts_with('^')));
    }
    if let Some(set) = escaped(rest, ignore_case)? {
        return Ok(set);
    }
    let first = code_point(rest)?;
    let last = if !rest.starts_with("-]") && eat(rest, '-') {
        code_point(rest)?
    } else {
        first
    };
    if last < first {
        return Err(Invalid::Class);
    }
    Ok(folded(range(first, last), ignore_case))
}

/// Reads `\d`, `\S`, `\pL`, `\p{^Greek}` and the like, if one comes next.
pub(super) fn escaped(rest: &mut &str, ignore_case: bool) -> Result<Option<ClassUnicode>, Invalid> {
    let [
        b'\\',
        letter @ (b'd' | b'D' | b's' | b'S' | b'w' | b'W' | b'p' | b'P'),
        ..,
    ] = *rest.as_bytes()
    else {
        return Ok(None);
    };
    *rest = &rest[2..];
    let mut negated = letter.is_ascii_uppercase();
    let set = match letter.to_ascii_lowercase() {
        b'd' => ascii("digit"),
        b'w' => ascii("word"),
        b's' => Some(pairs(b"\t\n\x0c\r  ")),
        _ => {
            let split = if eat(rest, '{') {
                rest.split_once('}')
            } else {
                rest.split_at_checked(1)
            };
            let (mut name, after) = split.ok_or(Invalid::Class)?;
            *rest = after;
            negated ^= eat(&mut name, '^');
            unicode(name)
        }
    };
    Ok(Some(finished(
        set.ok_or(Invalid::Class)?,
        ignore_case,
        negated,
    )))
}

/// The classes of POSIX.
fn ascii(name: &str) -> Option<ClassUnicode> {
    Some(pairs(match name {
        "alnum" => b"09AZaz",
        "alpha" => b"AZaz",
        "ascii" => b"\0\x7f",
        "blank" => b"\t\t  ",
        "cntrl" => b"\0\x1f\x7f\x7f",
        "digit" => b"09",
        "graph" => b"!~",
        "lower" => b"az",
        "print" => b" ~",
        "punct" => b"!/:@[`{~",
        "space" => b"\t\r  ",
        "upper" => b"AZ",
        "word" => b"09AZ__az",
        "xdigit" => b"09AFaf",
        _ => return None,
    }))
}

/// A set, from the first and last character of each range.
fn pairs(bounds: &[u8]) -> ClassUnicode {
    let (ranges, _) = bounds.as_chunks();
    ClassUnicode::new(
        ranges
            .iter()
            .map(|&[first, last]| ClassUnicodeRange::new(first.into(), last.into())),
    )
}

/// A general category or a script. Go knows no other property.
fn unicode(name: &str) -> Option<ClassUnicode> {
    if !name
        .bytes()
        .all(|byte| byte.is_ascii_alphabetic() || b"_- ".contains(&byte))
    {
        return None;
    }
    let lookup = |property| regex_syntax::parse(&format!(r"\p{{{property}={name}}}")).ok();
    match lookup("gc").or_else(|| lookup("sc"))?.into_kind() {
        HirKind::Class(Class::Unicode(mut set)) => {
            // What Go does not know yet is unassigned there, as the last character always is.
            let has_unassigned = set.ranges().last().is_some_and(|it| it.end() == char::MAX);
            let mut unknown = KNOWN.clone();
            unknown.negate();
            if has_unassigned {
                set.union(&unknown);
            } else {
                set.difference(&unknown);
            }
            Some(set)
        }
        // A category of one character.
        HirKind::Literal(literal) => {
            let code = str::from_utf8(&literal.0).ok()?.chars().next()?.into();
            Some(range(code, code))
        }
        _ => Some(ClassUnicode::empty()),
    }
}
