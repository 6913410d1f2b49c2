//! Rewrites a pattern for a library that does not know Go's syntax.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::syntax;
use crate::helm::template::{Budget, Fault};

/// The same pattern in what Go, JavaScript and the `regex` crate all read alike. Of `(?m)`, which
/// has no such form, only the anchors at the ends of the text are left.
pub fn portable(pattern: &str, budget: &Budget) -> Result<String, Fault> {
    let parsed = syntax::parse(pattern.as_bytes(), budget)?;
    let mut text = String::new();
    write(&parsed.expression, &mut text, budget)?;
    Ok(text)
}

fn write(expression: &Hir, text: &mut String, budget: &Budget) -> Result<(), Fault> {
    budget.reserve(text.len())?;
    let inner = |part, text: &mut String| budget.descend(|| write(part, text, budget));
    match expression.kind() {
        HirKind::Empty => {}
        HirKind::Literal(literal) => {
            let literal = String::from_utf8_lossy(&literal.0);
            literal.chars().for_each(|it| write_character(it, text));
        }
        HirKind::Class(Class::Unicode(class)) if !class.ranges().is_empty() => {
            text.push('[');
            for range in class.ranges() {
                write_character(range.start(), text);
                text.push('-');
                write_character(range.end(), text);
            }
            text.push(']');
        }
        // Only the empty class is made of bytes.
        HirKind::Class(_) => text.push_str("[^\\x00-\u{10FFFF}]"),
        HirKind::Look(look) => text.push_str(match look {
            Look::Start | Look::StartLF => "^",
            Look::End | Look::EndLF => "$",
            Look::WordAsciiNegate => r"\B",
            _ => r"\b",
        }),
        HirKind::Repetition(repetition) => {
            text.push_str("(?:");
            inner(&repetition.sub, text)?;
            let most = repetition.max.map(|most| most.to_string());
            let least = repetition.min.to_string();
            text.extend(["){", &least, ",", &most.unwrap_or_default(), "}"]);
        }
        HirKind::Capture(group) => inner(&group.sub, text)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| inner(part, text))?,
        HirKind::Alternation(branches) => {
            for (place, branch) in branches.iter().enumerate() {
                text.push_str(if place == 0 { "(?:" } else { "|" });
                inner(branch, text)?;
            }
            text.push(')');
        }
    }
    Ok(())
}

fn write_character(character: char, text: &mut String) {
    if character.is_ascii() && !character.is_ascii_alphanumeric() {
        text.extend([r"\x", &hex::encode([character as u8])]);
    } else {
        text.push(character);
    }
}
