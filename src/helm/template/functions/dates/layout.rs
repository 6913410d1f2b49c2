//! Go's layouts, which show how `Mon Jan 2 15:04:05 MST 2006` would be written, and formatting.

use super::time::{Shown, Time};
use crate::helm::template::{Budget, Outcome};

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Month,
    Day,
    YearDay,
    Hour,
    HourOfTwelve,
    Minute,
    Second,
}

impl Field {
    pub fn width(self) -> usize {
        if self == Self::YearDay { 3 } else { 2 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Padding {
    None,
    Zeros,
    Blanks,
}

#[derive(Clone, Copy)]
pub(super) enum Element {
    Literal(u8),
    Year,
    YearOfCentury,
    MonthName {
        short: bool,
    },
    WeekdayName {
        short: bool,
    },
    Number(Field, Padding),
    /// The words for before and after noon.
    Meridiem([&'static str; 2]),
    ZoneName,
    /// Hours, then perhaps minutes and seconds. With `zulu`, UTC is `Z`.
    Offset {
        zulu: bool,
        parts: usize,
        separator: &'static str,
    },
    /// With `trimmed`, zeros at the end are left out.
    Fraction {
        mark: u8,
        digits: usize,
        trimmed: bool,
    },
}

/// Where one spelling begins another, the longer comes first.
const SPELLINGS: [(&str, Element); 20] = [
    ("January", Element::MonthName { short: false }),
    ("Monday", Element::WeekdayName { short: false }),
    ("MST", Element::ZoneName),
    ("2006", Element::Year),
    ("06", Element::YearOfCentury),
    ("15", Element::Number(Field::Hour, Padding::Zeros)),
    ("01", Element::Number(Field::Month, Padding::Zeros)),
    ("02", Element::Number(Field::Day, Padding::Zeros)),
    ("03", Element::Number(Field::HourOfTwelve, Padding::Zeros)),
    ("04", Element::Number(Field::Minute, Padding::Zeros)),
    ("05", Element::Number(Field::Second, Padding::Zeros)),
    ("002", Element::Number(Field::YearDay, Padding::Zeros)),
    ("__2", Element::Number(Field::YearDay, Padding::Blanks)),
    ("1", Element::Number(Field::Month, Padding::None)),
    ("2", Element::Number(Field::Day, Padding::None)),
    ("3", Element::Number(Field::HourOfTwelve, Padding::None)),
    ("4", Element::Number(Field::Minute, Padding::None)),
    ("5", Element::Number(Field::Second, Padding::None)),
    ("PM", Element::Meridiem(["AM", "PM"])),
    ("pm", Element::Meridiem(["am", "pm"])),
];

const OFFSETS: [(&str, usize, &str); 5] = [
    ("070000", 3, ""),
    ("07:00:00", 3, ":"),
    ("0700", 2, ""),
    ("07:00", 2, ":"),
    ("07", 1, ""),
];

/// The elements of a layout.
#[derive(Clone)]
pub(super) struct Elements<'a>(pub &'a [u8]);

impl Iterator for Elements<'_> {
    type Item = Element;

    fn next(&mut self) -> Option<Element> {
        let first = *self.0.first()?;
        let (element, length) = leading_element(self.0).unwrap_or((Element::Literal(first), 1));
        self.0 = &self.0[length..];
        Some(element)
    }
}

fn leading_element(layout: &[u8]) -> Option<(Element, usize)> {
    if let Some((spelling, element)) = SPELLINGS
        .iter()
        .find(|(it, _)| layout.starts_with(it.as_bytes()))
    {
        return Some((*element, spelling.len()));
    }
    let ends_word = |rest: &[u8]| !rest.first().is_some_and(u8::is_ascii_lowercase);
    match layout {
        [b'J', b'a', b'n', rest @ ..] if ends_word(rest) => {
            Some((Element::MonthName { short: true }, 3))
        }
        [b'M', b'o', b'n', rest @ ..] if ends_word(rest) => {
            Some((Element::WeekdayName { short: true }, 3))
        }
        [b'_', b'2', rest @ ..] if !rest.starts_with(b"006") => {
            Some((Element::Number(Field::Day, Padding::Blanks), 2))
        }
        [sign @ (b'-' | b'Z'), rest @ ..] => {
            let &(spelling, parts, separator) = OFFSETS
                .iter()
                .find(|(it, ..)| rest.starts_with(it.as_bytes()))?;
            Some((
                Element::Offset {
                    zulu: *sign == b'Z',
                    parts,
                    separator,
                },
                1 + spelling.len(),
            ))
        }
        &[mark @ (b'.' | b','), digit @ (b'0' | b'9'), ..] => {
            let digits = layout[1..]
                .iter()
                .take_while(|&&byte| byte == digit)
                .count();
            let stands_alone = !layout.get(1 + digits).is_some_and(u8::is_ascii_digit);
            stands_alone.then_some((
                Element::Fraction {
                    mark,
                    digits,
                    trimmed: digit == b'9',
                },
                1 + digits,
            ))
        }
        _ => None,
    }
}

/// Formats by a layout that a template gave.
pub(super) fn format_within(time: &Time, layout: &[u8], budget: &Budget) -> Outcome {
    /// The most that one byte of a layout becomes: a year may have twelve digits and a sign.
    const GROWTH: usize = 4;
    budget.reserve(layout.len().saturating_mul(GROWTH))?;
    Ok(format(time, layout).into())
}

pub(super) fn format(time: &Time, layout: &[u8]) -> Vec<u8> {
    let shown = time.shown();
    let mut text = Vec::new();
    for element in Elements(layout) {
        match element {
            Element::Literal(byte) => text.push(byte),
            _ => text.extend(spell(element, &shown).bytes()),
        }
    }
    text
}

pub(super) fn name(names: &[&'static str], index: i64) -> &'static str {
    usize::try_from(index)
        .ok()
        .and_then(|index| names.get(index))
        .copied()
        .unwrap_or_default()
}

fn spell(element: Element, shown: &Shown) -> String {
    let Shown { civil, zone, .. } = shown;
    let cut = |name: &str, short| name[..if short { 3 } else { name.len() }].to_owned();
    match element {
        Element::Literal(byte) => char::from(byte).into(),
        Element::Year => format!("{:01$}", civil.year, if civil.year < 0 { 5 } else { 4 }),
        Element::YearOfCentury => format!("{:02}", civil.year.unsigned_abs() % 100),
        Element::MonthName { short } => cut(name(&MONTHS, civil.month - 1), short),
        Element::WeekdayName { short } => cut(name(&WEEKDAYS, shown.weekday), short),
        Element::Number(field, padding) => {
            let number = match field {
                Field::Month => civil.month,
                Field::Day => civil.day,
                Field::YearDay => shown.year_day,
                Field::Hour => civil.hour,
                Field::HourOfTwelve => (civil.hour + 11) % 12 + 1,
                Field::Minute => civil.minute,
                Field::Second => civil.second,
            };
            match padding {
                Padding::None => number.to_string(),
                Padding::Zeros => format!("{number:00$}", field.width()),
                Padding::Blanks => format!("{number:0$}", field.width()),
            }
        }
        Element::Meridiem(words) => words[usize::from(civil.hour >= 12)].into(),
        Element::ZoneName if zone.abbreviation.is_empty() => spell_offset(zone.offset, 2, ""),
        Element::ZoneName => zone.abbreviation.clone(),
        Element::Offset { zulu: true, .. } if zone.offset == 0 => "Z".into(),
        Element::Offset {
            parts, separator, ..
        } => spell_offset(zone.offset, parts, separator),
        Element::Fraction {
            mark,
            digits,
            trimmed,
        } => {
            let all = format!("{}{:09}", char::from(mark), civil.nanosecond);
            let kept = &all[..=digits.min(9)];
            if trimmed {
                kept.trim_end_matches('0')
                    .trim_end_matches(char::from(mark))
            } else {
                kept
            }
            .into()
        }
    }
}

fn spell_offset(offset: i64, parts: usize, separator: &str) -> String {
    let seconds = offset.abs();
    let all = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(|part| format!("{part:02}"));
    format!(
        "{}{}",
        if offset <= -60 { '-' } else { '+' },
        all[..parts].join(separator)
    )
}
