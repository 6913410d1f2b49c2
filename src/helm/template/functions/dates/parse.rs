//! Reads a time by one of Go's layouts.

use super::layout::{Element, Elements, Field, MONTHS, Padding, WEEKDAYS};
use super::time::{Civil, Time, Zone};

pub(super) fn parse(layout: &[u8], text: &[u8]) -> Option<Time> {
    let mut reader = Reader {
        rest: text,
        found: Found::default(),
    };
    let mut elements = Elements(layout);
    while let Some(element) = elements.next() {
        reader.read(element, &elements)?;
    }
    reader.found.into_time().filter(|_| reader.rest.is_empty())
}

#[derive(Default)]
struct Found {
    /// Month and day are filled in last.
    civil: Civil,
    month: Option<i64>,
    day: Option<i64>,
    year_day: Option<i64>,
    after_noon: Option<bool>,
    is_utc: bool,
    offset: Option<i64>,
    zone_name: String,
}

struct Reader<'a> {
    rest: &'a [u8],
    found: Found,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, prefix: impl AsRef<[u8]>) -> bool {
        self.rest
            .strip_prefix(prefix.as_ref())
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        str::from_utf8(self.rest.split_off(..length)?).ok()
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let length = count_digits(self.rest).min(most);
        self.take(length).filter(|_| length >= fewest)?.parse().ok()
    }

    fn read(&mut self, element: Element, following: &Elements<'_>) -> Option<()> {
        match element {
            // Any run of blanks matches any other, or the end of the text.
            Element::Literal(b' ') if following.0.starts_with(b" ") => {}
            Element::Literal(b' ') => {
                (self.rest.is_empty() || self.eat(" ")).then_some(())?;
                while self.eat(" ") {}
            }
            Element::Literal(byte) => self.eat([byte]).then_some(())?,
            Element::Year => self.found.civil.year = self.number(4, 4)?,
            Element::YearOfCentury => {
                let year: i64 = self.take(2)?.parse().ok()?;
                self.found.civil.year = year + if year >= 69 { 1900 } else { 2000 };
            }
            Element::MonthName { short } => self.found.month = Some(self.name(&MONTHS, short)? + 1),
            Element::WeekdayName { short } => drop(self.name(&WEEKDAYS, short)?),
            Element::Number(field, padding) => {
                self.field(field, padding)?;
                // Seconds may have a fraction that the layout does not show.
                let next = || {
                    following
                        .clone()
                        .find(|it| !matches!(it, Element::Literal(_)))
                };
                if field == Field::Second && !matches!(next(), Some(Element::Fraction { .. })) {
                    self.optional_fraction()?;
                }
            }
            Element::Meridiem(words) => {
                self.found.after_noon = Some(words.iter().position(|it| self.eat(it))? == 1);
            }
            Element::Offset { zulu: true, .. } if self.eat("Z") => self.found.is_utc = true,
            Element::Offset {
                parts, separator, ..
            } => self.found.offset = Some(self.offset(parts, separator)?),
            Element::ZoneName if self.eat("UTC") => self.found.is_utc = true,
            Element::ZoneName => {
                self.found.zone_name = self.take(zone_name_length(self.rest)?)?.into();
            }
            Element::Fraction { trimmed: true, .. } => self.optional_fraction()?,
            Element::Fraction { digits, .. } => self.fraction(digits)?,
        }
        Some(())
    }

    /// The index of the name that comes next, in any case.
    fn name(&mut self, names: &[&str], short: bool) -> Option<i64> {
        (0..).zip(names).find_map(|(index, name)| {
            let name = if short { &name[..3] } else { name };
            let (word, rest) = self.rest.split_at_checked(name.len())?;
            word.eq_ignore_ascii_case(name.as_bytes())
                .then(|| self.rest = rest)?;
            Some(index)
        })
    }

    fn field(&mut self, field: Field, padding: Padding) -> Option<()> {
        if padding == Padding::Blanks {
            for _ in 1..field.width() {
                self.eat(" ");
            }
        }
        let is_fixed = padding == Padding::Zeros && field != Field::Hour;
        let number = self.number(if is_fixed { field.width() } else { 1 }, field.width())?;
        let found = &mut self.found;
        match (field, number) {
            (Field::Month, 1..=12) => found.month = Some(number),
            (Field::Day, _) => found.day = Some(number),
            (Field::YearDay, _) => found.year_day = Some(number),
            (Field::Hour, ..24) | (Field::HourOfTwelve, ..=12) => found.civil.hour = number,
            (Field::Minute, ..60) => found.civil.minute = number,
            (Field::Second, ..60) => found.civil.second = number,
            _ => return None,
        }
        Some(())
    }

    fn optional_fraction(&mut self) -> Option<()> {
        match self.rest {
            [b'.' | b',', digits @ ..] if count_digits(digits) > 0 => {
                self.fraction(count_digits(digits))
            }
            _ => Some(()),
        }
    }

    fn fraction(&mut self, digits: usize) -> Option<()> {
        (self.eat(".") || self.eat(",")).then_some(())?;
        let digits = self.take(digits)?;
        let nanoseconds: u32 = format!("{digits:0<9.9}").parse().ok()?;
        self.found.civil.nanosecond = nanoseconds.into();
        Some(())
    }

    fn offset(&mut self, parts: usize, separator: &str) -> Option<i64> {
        let sign = if self.eat("-") {
            -1
        } else {
            self.eat("+").then_some(1)?
        };
        let mut seconds = 0;
        for (index, (unit, most)) in [(3600, 24), (60, 60), (1, 60)]
            .into_iter()
            .take(parts)
            .enumerate()
        {
            (index == 0 || self.eat(separator)).then_some(())?;
            seconds += unit * self.number(2, 2).filter(|&number| number <= most)?;
        }
        Some(sign * seconds)
    }
}

fn count_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The length of what Go takes for a zone's abbreviation: `CET`, `CEST`, `GMT+2`, `-03`.
fn zone_name_length(text: &[u8]) -> Option<usize> {
    fn signed_hours(text: &[u8]) -> Option<usize> {
        let [b'+' | b'-', digits @ ..] = text else {
            return None;
        };
        let digits = str::from_utf8(&digits[..count_digits(digits)]).ok()?;
        (digits.parse::<u8>().ok()? < 24).then_some(1 + digits.len())
    }
    let capitals = &text[..text
        .iter()
        .take_while(|byte| byte.is_ascii_uppercase())
        .count()];
    match (text, capitals) {
        ([] | [_] | [_, _], _) => None,
        ([b'C', b'h', b'S', b'T', ..] | [b'M', b'e', b'S', b'T', ..], _) => Some(4),
        ([b'G', b'M', b'T', rest @ ..], _) => Some(3 + signed_hours(rest).unwrap_or(0)),
        (_, [_, _, _] | [_, _, _, b'T'] | b"WITA" | [_, _, _, _, b'T']) => Some(capitals.len()),
        _ => signed_hours(text),
    }
}

impl Found {
    fn into_time(self) -> Option<Time> {
        let mut civil = self.civil;
        if let Some(after_noon) = self.after_noon
            && civil.hour <= 12
        {
            civil.hour = civil.hour % 12 + if after_noon { 12 } else { 0 };
        }
        (civil.month, civil.day) = match self.year_day {
            Some(year_day) => (1, year_day),
            None => (self.month.unwrap_or(1), self.day.unwrap_or(1)),
        };
        // A day that does not exist has run over into another month or year.
        let clock = Time::from_civil(&civil, Zone::Utc);
        let date = clock.shown().civil;
        let agrees = |given: Option<i64>, part| given.is_none_or(|given| given == part);
        if date.year != civil.year || !agrees(self.month, date.month) || !agrees(self.day, date.day)
        {
            return None;
        }

        Some(match (self.offset, self.zone_name) {
            _ if self.is_utc => clock,
            (None | Some(0), name) if name.is_empty() => clock.in_zone(Zone::Local),
            (Some(offset), name) => Time::from_civil(&civil, Zone::fixed(name, offset)),
            // Go reads the clock as UTC here, and only then shows it in the zone.
            (None, name) => {
                let hours = name
                    .strip_prefix("GMT")
                    .and_then(|hours| hours.parse::<i64>().ok());
                clock.in_zone(Zone::fixed(name, hours.unwrap_or(0) * 3600))
            }
        })
    }
}
