//! One comparison of a constraint, such as `>=1.2` or `~1.x`.

use super::version::{Spelling, Version, number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Equal,
    NotEqual,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
    /// The same minor version, or a later patch of it.
    Tilde,
    /// No change in the first number that is not zero.
    Caret,
}

impl Operator {
    /// Splits an operator off the start of `text`.
    pub fn strip(text: &str) -> Option<(Self, &str)> {
        const SPELLINGS: [(&str, Operator); 11] = [
            ("!=", Operator::NotEqual),
            (">=", Operator::GreaterOrEqual),
            ("=>", Operator::GreaterOrEqual),
            ("<=", Operator::LessOrEqual),
            ("=<", Operator::LessOrEqual),
            ("~>", Operator::Tilde),
            ("=", Operator::Equal),
            (">", Operator::Greater),
            ("<", Operator::Less),
            ("~", Operator::Tilde),
            ("^", Operator::Caret),
        ];
        let mut spellings = SPELLINGS.iter();
        spellings.find_map(|&(spelling, operator)| Some((operator, text.strip_prefix(spelling)?)))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Comparison {
    operator: Operator,
    /// Zero where the text has a wildcard or ends.
    bound: Version,
    /// How many numbers stand before the first wildcard: 0 for `*`, 2 for `1.2` and `1.2.x`.
    given: usize,
}

impl Comparison {
    pub fn parse(operator: Operator, text: &str) -> Option<Self> {
        let spelling = Spelling::split(text)?;
        let parts: Vec<_> = spelling.numbers.splitn(4, '.').collect();
        let is_part = |part: &&str| {
            !part.is_empty()
                && part
                    .bytes()
                    .all(|b| b.is_ascii_digit() || b"xX*".contains(&b))
        };
        if parts.len() > 3 || !parts.iter().all(is_part) {
            return None;
        }
        let mut numbers = [0; 3];
        let mut given = 0;
        for part in parts
            .iter()
            .take_while(|it| !matches!(**it, "x" | "X" | "*"))
        {
            numbers[given] = number(part)?;
            given += 1;
        }
        Some(Self {
            operator,
            bound: spelling.with_numbers(numbers),
            given,
        })
    }

    pub fn names_prerelease(&self) -> bool {
        self.bound.is_prerelease()
    }

    /// Helm's rules, oddities included: behind most operators `*` acts as `0.0.0`, and `~0.0.0`
    /// admits everything.
    pub fn matches(&self, version: &Version) -> bool {
        let Self { bound, given, .. } = self;
        let leading = |count: usize| version.numbers()[..count].cmp(&bound.numbers()[..count]);
        let reaches_and_shares = |count| version >= bound && leading(count).is_eq();

        match (self.operator, *given) {
            (Operator::Less, _) => version < bound,
            (Operator::GreaterOrEqual, _) => version >= bound,

            (Operator::Greater, 1 | 2) => leading(*given).is_gt(),
            (Operator::Greater, _) => version > bound,

            (Operator::LessOrEqual, 0) => leading(2).is_le(),
            (Operator::LessOrEqual, 1 | 2) => leading(*given).is_le(),
            (Operator::LessOrEqual, _) => version <= bound,

            (Operator::NotEqual, 1) => leading(1).is_ne(),
            (Operator::NotEqual, 2) => leading(2).is_ne() || version.prerelease != bound.prerelease,
            (Operator::NotEqual, _) => version != bound,

            (Operator::Equal, 3) => version == bound,
            (Operator::Equal | Operator::Tilde, 0 | 3) if bound.numbers() == [0; 3] => {
                version >= bound
            }
            (Operator::Equal | Operator::Tilde, _) => reaches_and_shares((*given).min(2)),

            (Operator::Caret, _) if bound.major > 0 || *given == 1 => reaches_and_shares(1),
            (Operator::Caret, _) if bound.minor > 0 || *given == 2 => reaches_and_shares(2),
            (Operator::Caret, _) => reaches_and_shares(3),
        }
    }
}
