//! Parses Go's regular expressions into the `regex` crate's intermediate form.
//!
//! The two syntaxes look alike and differ in many places: in Go `\d`, `\w` and `\b` are ASCII, a
//! stray `{` is text, brackets neither nest nor intersect, and `\Q…\E` and octal escapes exist.

use regex_syntax::hir::{Capture, Class, ClassUnicode, Dot, Hir, Look, Repetition};

use super::class;
use crate::helm::template::{Budget, Fault, stack};

/// How often anything may be repeated by counts, those of the enclosing groups multiplied in.
const MOST_REPEATS: u32 = 1000;
/// Levels of groups and repetitions, as in Go.
const DEEPEST: usize = 1000;
/// About what one node of the expression takes.
const NODE_BYTES: usize = 256;

/// Why a pattern is refused. It may come from a value, so it is not quoted.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Invalid {
    #[error("invalid UTF-8")]
    Encoding,
    #[error("missing closing )")]
    OpenGroup,
    #[error("unexpected )")]
    StrayParenthesis,
    #[error("missing closing ]")]
    OpenClass,
    #[error("invalid character class or range")]
    Class,
    #[error("invalid escape sequence")]
    Escape,
    #[error("invalid group name or flag; lookaround is not supported")]
    Group,
    #[error("missing argument to repetition operator")]
    NothingToRepeat,
    #[error("invalid nested repetition operator")]
    RepeatedRepetition,
    #[error("invalid repeat count")]
    Count,
    #[error("groups nest deeper than {DEEPEST} levels")]
    TooDeep,
    #[error("expression too large")]
    TooLarge,
}

impl From<Invalid> for Fault {
    fn from(invalid: Invalid) -> Self {
        format!("error parsing regexp: {invalid}").into()
    }
}

pub(super) struct Parsed {
    pub expression: Hir,
    /// Levels of the expression.
    pub height: usize,
    /// The names of groups, with their numbers.
    pub names: Vec<(String, usize)>,
}

pub(super) fn parse(source: &[u8], budget: &Budget) -> Result<Parsed, Fault> {
    let rest = str::from_utf8(source).map_err(|_| Invalid::Encoding)?;
    let mut parser = Parser {
        rest,
        flags: Flags::default(),
        groups: 0,
        names: Vec::new(),
        bytes: 0,
        budget,
    };
    let Node {
        hir: expression,
        height,
        ..
    } = parser.alternatives(0)?;
    if height >= DEEPEST {
        return Err(Invalid::TooDeep.into());
    }
    if !parser.rest.is_empty() {
        return Err(Invalid::StrayParenthesis.into());
    }
    Ok(Parsed {
        expression,
        height,
        names: parser.names,
    })
}

#[derive(Clone, Copy, Default)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "one for each letter of (?imsU)"
)]
struct Flags {
    ignore_case: bool,
    multi_line: bool,
    dot_matches_newline: bool,
    lazy: bool,
}

struct Node {
    hir: Hir,
    /// The largest product of nested counts inside.
    repeats: u32,
    /// Levels of the tree below.
    height: usize,
}

impl From<Hir> for Node {
    fn from(hir: Hir) -> Self {
        Self {
            hir,
            repeats: 1,
            height: 0,
        }
    }
}

impl Node {
    fn join(nodes: Vec<Self>, join: fn(Vec<Hir>) -> Hir) -> Self {
        let repeats = nodes.iter().map(|node| node.repeats).max().unwrap_or(1);
        let height =
            nodes.iter().map(|node| node.height).max().unwrap_or(0) + usize::from(nodes.len() > 1);
        Self {
            hir: join(nodes.into_iter().map(|node| node.hir).collect()),
            repeats,
            height,
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
    groups: u32,
    names: Vec<(String, usize)>,
    bytes: usize,
    budget: &'a Budget,
}

impl Parser<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn charge(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bytes += bytes;
        self.budget.reserve(self.bytes)
    }

    /// Reads up to the end or a closing parenthesis.
    fn alternatives(&mut self, depth: usize) -> Result<Node, Fault> {
        if depth > DEEPEST {
            return Err(Invalid::TooDeep.into());
        }
        let mut alternatives = vec![self.sequence(depth)?];
        while self.eat("|") {
            self.charge(NODE_BYTES)?;
            alternatives.push(self.sequence(depth)?);
        }
        Ok(Node::join(alternatives, alternation))
    }

    fn sequence(&mut self, depth: usize) -> Result<Node, Fault> {
        let mut nodes = Vec::new();
        let mut after_repetition = false;
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            self.charge(NODE_BYTES)?;
            let counts = self.counts();
            match counts {
                Some(_) if after_repetition => return Err(Invalid::RepeatedRepetition.into()),
                Some((min, max)) => {
                    let node = nodes.pop().ok_or(Invalid::NothingToRepeat)?;
                    nodes.push(self.repeat(node, min, max)?);
                }
                None if self.eat("(") => nodes.extend(self.group(depth)?),
                None if self.eat(r"\Q") => {
                    let (text, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                    self.rest = rest;
                    self.charge(text.len().saturating_mul(NODE_BYTES))?;
                    nodes.extend(
                        text.chars()
                            .map(|rune| Node::from(self.literal(rune.into()))),
                    );
                }
                None => nodes.push(self.atom()?.into()),
            }
            after_repetition = counts.is_some();
        }
        Ok(Node::join(nodes, Hir::concat))
    }

    /// Reads `*`, `+`, `?`, `{n}`, `{n,}` or `{n,m}`.
    fn counts(&mut self) -> Option<(u32, Option<u32>)> {
        fn number(text: &str) -> Option<(u32, &str)> {
            let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
            let is_number = digits == "0" || digits.starts_with(|first| first != '0');
            is_number.then(|| (digits.parse().unwrap_or(u32::MAX), rest))
        }
        for (operator, counts) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(operator) {
                return Some(counts);
            }
        }
        let (min, rest) = number(self.rest.strip_prefix('{')?)?;
        let (max, rest) = match rest.strip_prefix(',') {
            Some(rest) => number(rest).map_or((None, rest), |(max, rest)| (Some(max), rest)),
            None => (Some(min), rest),
        };
        self.rest = rest.strip_prefix('}')?;
        Some((min, max))
    }

    fn repeat(&mut self, node: Node, min: u32, max: Option<u32>) -> Result<Node, Invalid> {
        let repeats = match max {
            Some(0) => 1,
            _ => node.repeats.saturating_mul(max.unwrap_or(min).max(1)),
        };
        if repeats > MOST_REPEATS || max.is_some_and(|max| max < min) {
            return Err(Invalid::Count);
        }
        if node.height >= DEEPEST {
            return Err(Invalid::TooDeep);
        }
        let greedy = self.eat("?") == self.flags.lazy;
        let hir = Hir::repetition(Repetition {
            min,
            max,
            greedy,
            sub: node.hir.into(),
        });
        Ok(Node {
            hir,
            repeats,
            height: node.height + 1,
        })
    }

    /// Reads what follows `(`. Flags that stand alone make no node, and last to the end of their group.
    fn group(&mut self, depth: usize) -> Result<Option<Node>, Fault> {
        let outer = self.flags;
        let is_named = self.eat("?P<") || self.eat("?<");
        let mut number = None;
        if !is_named && self.eat("?") {
            self.read_flags()?;
            if self.eat(")") {
                return Ok(None);
            }
            self.eat(":");
        } else {
            self.groups += 1;
            number = Some(self.groups);
            if is_named {
                self.read_name()?;
            }
        }
        let mut node = stack::ensure(|| self.alternatives(depth + 1))?;
        if !self.eat(")") {
            return Err(Invalid::OpenGroup.into());
        }
        self.flags = outer;
        if let Some(index) = number {
            node.height += 1;
            node.hir = Hir::capture(Capture {
                index,
                name: None,
                sub: node.hir.into(),
            });
        }
        Ok(Some(node))
    }

    fn read_name(&mut self) -> Result<(), Invalid> {
        let (name, rest) = self.rest.split_once('>').ok_or(Invalid::Group)?;
        if name.is_empty()
            || !name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            return Err(Invalid::Group);
        }
        self.names.push((name.to_owned(), self.groups as usize));
        self.rest = rest;
        Ok(())
    }

    /// Reads up to `:` or `)`.
    fn read_flags(&mut self) -> Result<(), Invalid> {
        let (letters, rest) = self
            .rest
            .split_at(self.rest.find([':', ')']).ok_or(Invalid::Group)?);
        self.rest = rest;
        let mut on = true;
        for letter in letters.chars() {
            match letter {
                'i' => self.flags.ignore_case = on,
                'm' => self.flags.multi_line = on,
                's' => self.flags.dot_matches_newline = on,
                'U' => self.flags.lazy = on,
                '-' if on && !letters.ends_with('-') => on = false,
                _ => return Err(Invalid::Group),
            }
        }
        Ok(())
    }

    fn atom(&mut self) -> Result<Hir, Fault> {
        let Flags {
            multi_line,
            ignore_case,
            ..
        } = self.flags;
        let assertions = [
            (
                "^",
                if multi_line {
                    Look::StartLF
                } else {
                    Look::Start
                },
            ),
            ("$", if multi_line { Look::EndLF } else { Look::End }),
            (r"\A", Look::Start),
            (r"\z", Look::End),
            (r"\b", Look::WordAscii),
            (r"\B", Look::WordAsciiNegate),
        ];
        if let Some((_, look)) = assertions
            .into_iter()
            .find(|(spelling, _)| self.eat(spelling))
        {
            return Ok(Hir::look(look));
        }
        if self.eat(".") {
            return Ok(Hir::dot(if self.flags.dot_matches_newline {
                Dot::AnyChar
            } else {
                Dot::AnyCharExceptLF
            }));
        }
        let set = if self.eat("[") {
            Some(class::bracketed(&mut self.rest, ignore_case, self.budget)?)
        } else {
            class::escaped(&mut self.rest, ignore_case)?
        };
        if let Some(set) = set {
            self.charge(size_of_val(set.ranges()))?;
            return Ok(of_set(set));
        }
        let code = class::code_point(&mut self.rest)?;
        Ok(self.literal(code))
    }

    fn literal(&self, code: u32) -> Hir {
        of_set(class::folded(
            class::range(code, code),
            self.flags.ignore_case,
        ))
    }
}

fn of_set(set: ClassUnicode) -> Hir {
    Hir::class(Class::Unicode(set))
}

/// An alternation that tries its branches strictly in order.
///
/// `Hir::alternation` moves a prefix that all branches share to the front, which changes the match
/// when that prefix is a repetition. A branch that never matches shares nothing, and prevents it.
fn alternation(mut branches: Vec<Hir>) -> Hir {
    if branches.len() > 1 {
        branches.push(Hir::fail());
    }
    Hir::alternation(branches)
}
