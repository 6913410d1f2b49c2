//! The two kinds of path pattern in a chart. Matching takes the time of pattern times path.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

const MAX_LENGTH: usize = 4 << 10;
const MAX_NESTING: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    /// Of `.helmignore`: `*`, `?`, `[a-z]`, `[^a-z]` and `\`.
    Shell,
    /// Of `.Files.Glob`: also `**` and `{a,b}`, and `[!a-z]` to negate.
    Extended,
}

pub(super) struct Pattern(Vec<Token>);

enum Token {
    Literal(char),
    /// `?`
    One,
    /// `*`, which stays inside a folder, or `**`.
    Any {
        across_folders: bool,
    },
    Class {
        negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
    Either(Vec<Pattern>),
}

impl Pattern {
    /// Nothing, if the pattern is malformed.
    pub fn parse(text: &str, syntax: Syntax) -> Option<Self> {
        let rest = text.chars().peekable();
        (text.len() <= MAX_LENGTH).then(|| Parser { rest, syntax }.sequence(0))?
    }

    pub fn matches(&self, path: &str) -> bool {
        // Most patterns end in an extension, which rules out most paths.
        let literal_end = self.0.iter().rev().map_while(|token| match token {
            Token::Literal(character) => Some(*character),
            _ => None,
        });
        literal_end.zip(path.chars().rev()).all(|(a, b)| a == b)
            && self.ends(path, vec![0]).last() == Some(&path.len())
    }

    /// Every offset at which a match ends that starts at one of `offsets`. Both are ascending.
    fn ends(&self, path: &str, mut offsets: Vec<usize>) -> Vec<usize> {
        for token in &self.0 {
            match token {
                _ if offsets.is_empty() => break,
                Token::Any { across_folders } => offsets = runs(path, &offsets, *across_folders),
                Token::Either(options) => {
                    let ends = |option: &Self| option.ends(path, offsets.clone());
                    offsets = options.iter().flat_map(ends).collect();
                    offsets.sort_unstable();
                    offsets.dedup();
                }
                _ => offsets.retain_mut(|offset| {
                    let next = path[*offset..].chars().next().filter(|&c| token.accepts(c));
                    *offset += next.map_or(0, char::len_utf8);
                    next.is_some()
                }),
            }
        }
        offsets
    }
}

/// The offsets that a star reaches from any of `starts`.
fn runs(path: &str, starts: &[usize], across_folders: bool) -> Vec<usize> {
    let mut ends = Vec::new();
    for &start in starts {
        if ends.last().is_none_or(|&last| last < start) {
            let rest = path[start..].char_indices();
            let run = rest.take_while(|&(_, c)| across_folders || c != '/');
            ends.push(start);
            ends.extend(run.map(|(at, c)| start + at + c.len_utf8()));
        }
    }
    ends
}

impl Token {
    fn accepts(&self, character: char) -> bool {
        match self {
            Self::Literal(literal) => character == *literal,
            Self::Class { negated, ranges } => {
                ranges.iter().any(|range| range.contains(&character)) != *negated
            }
            _ => character != '/',
        }
    }
}

struct Parser<'a> {
    rest: Peekable<Chars<'a>>,
    syntax: Syntax,
}

impl Parser<'_> {
    /// Reads to the end of the pattern, or of an alternative inside `depth` braces.
    fn sequence(&mut self, depth: usize) -> Option<Pattern> {
        let extended = self.syntax == Syntax::Extended;
        let mut tokens = Vec::new();
        while let Some(character) = self.rest.next_if(|c| depth == 0 || !matches!(c, ',' | '}')) {
            tokens.push(match character {
                '\\' => Token::Literal(self.rest.next()?),
                '?' => Token::One,
                '*' => Token::Any {
                    across_folders: extended && self.eat('*'),
                },
                '[' => self.class()?,
                '{' if extended => self.alternatives(depth + 1)?,
                _ => Token::Literal(character),
            });
        }
        Some(Pattern(tokens))
    }

    fn alternatives(&mut self, depth: usize) -> Option<Token> {
        if depth > MAX_NESTING {
            return None;
        }
        let mut options = vec![self.sequence(depth)?];
        while self.rest.next() == Some(',') {
            options.push(self.sequence(depth)?);
        }
        Some(Token::Either(options))
    }

    fn class(&mut self) -> Option<Token> {
        let negated = self.eat(if self.syntax == Syntax::Shell {
            '^'
        } else {
            '!'
        });
        let mut ranges = Vec::new();
        while ranges.is_empty() || !self.eat(']') {
            let first = self.member()?;
            // The extended syntax takes either one range or a list of characters.
            let may_range = self.syntax == Syntax::Shell || ranges.is_empty();
            let is_range = may_range && self.eat('-');
            ranges.push(first..=if is_range { self.member()? } else { first });
            if is_range && self.syntax == Syntax::Extended && self.rest.peek() != Some(&']') {
                return None;
            }
        }
        Some(Token::Class { negated, ranges })
    }

    fn member(&mut self) -> Option<char> {
        match self.rest.next()? {
            '\\' => self.rest.next(),
            ']' => None,
            '-' if self.syntax == Syntax::Shell => None,
            character => Some(character),
        }
    }

    fn eat(&mut self, expected: char) -> bool {
        self.rest.next_if_eq(&expected).is_some()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn many_stars_do_not_backtrack() {
        let pattern = Pattern::parse(&("*a".repeat(40) + "b*"), Syntax::Extended).unwrap();
        assert!(!pattern.matches(&"a".repeat(200)));
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(256))]

        #[test]
        fn a_pattern_matches_as_its_regular_expression(text in "[aé/*?]{0,5}", path in "[aé/]{0,4}") {
            let expression = text.replace("**", ".{0,}").replace('*', "[^/]*").replace('?', "[^/]");
            let expected = regex::Regex::new(&format!("^{expression}$")).unwrap().is_match(&path);
            let pattern = Pattern::parse(&text, Syntax::Extended).unwrap();
            prop_assert_eq!(pattern.matches(&path), expected);
        }

        #[test]
        fn an_escaped_pattern_matches_only_itself(text in "[aé,{}\\[\\]!^*\\\\-]{0,8}") {
            for syntax in [Syntax::Shell, Syntax::Extended] {
                let _ = Pattern::parse(&text, syntax).map(|pattern| pattern.matches(&text));
                let escaped: String = text.chars().flat_map(|c| ['\\', c]).collect();
                let pattern = Pattern::parse(&escaped, syntax).unwrap();
                prop_assert!(pattern.matches(&text) && !pattern.matches(&(text.clone() + "a")));
            }
        }
    }
}
