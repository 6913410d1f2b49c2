//! Reads TOML into values of the types that Helm gives them.

use std::sync::LazyLock;

use regex::Regex;
use toml::de::{DeTable, DeValue};
use toml_datetime::{Datetime, Offset};

use super::{LOCAL_DATE, LOCAL_DATE_TIME, LOCAL_TIME};
use crate::helm::template::functions::dates::{Civil, Time, Zone};
use crate::helm::template::{Budget, List, ListType, Map, Outcome, Value};
use crate::helm::version::Helm;

/// What a byte of text may grow to in the parser's tokens, events and tree.
const GROWTH: usize = 256;

pub(super) fn read(text: &[u8], helm: Helm, budget: &Budget) -> Outcome {
    budget.reserve(text.len().saturating_mul(GROWTH))?;
    let text = str::from_utf8(text).map_err(|_| "toml: the text is not UTF-8")?;
    let fault = |offset, message: &str| {
        let before = text.bytes().take(offset);
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        format!("toml: line {line}: {message}")
    };
    let document = DeTable::parse(text)
        .map_err(|error| fault(error.span().map_or(0, |span| span.start), error.message()))?;
    let is_newer = helm.traits().has_newer_toml;
    if !is_newer && let Some(offset) = newer_syntax(text) {
        return Err(fault(offset, "this is not TOML 1.0").into());
    }
    Reader {
        is_newer,
        text,
        budget,
    }
    .table(document.get_ref())
}

/// Where a valid text first uses the escapes or the looser inline tables of TOML 1.1, which the
/// parser knows and Helm 3 does not.
fn newer_syntax(text: &str) -> Option<usize> {
    const STRING: &str = r#""""(?:[^\\]|\\.)*?"{3,5}|'{3}.*?'{3,5}|"(?:[^"\\]|\\.)*"|'[^']*'"#;
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?s){STRING}|#[^\n]*|,[ \t]*\}}|[\[\]{{}}\n]"))
            .expect("a valid pattern")
    });
    let mut open = Vec::new();
    let newer = TOKEN
        .find_iter(text)
        .find(|token| match token.as_str().as_bytes()[0] {
            b'"' => (token.as_str().split(r"\\"))
                .any(|part| part.contains(r"\e") || part.contains(r"\x")),
            b',' => true,
            b'\n' => open.last() == Some(&b'{'),
            bracket @ (b'[' | b'{') => {
                open.push(bracket);
                false
            }
            b']' | b'}' => open.pop().is_none(),
            _ => false,
        });
    newer.map(|token| token.start())
}

struct Reader<'a> {
    /// Whether TOML 1.1 is allowed.
    is_newer: bool,
    text: &'a str,
    budget: &'a Budget,
}

impl Reader<'_> {
    fn table(&self, table: &DeTable<'_>) -> Outcome {
        let entries = table
            .iter()
            .map(|(key, value)| Ok((&**key.get_ref(), self.value(value.get_ref())?)));
        self.budget
            .descend(|| entries.collect::<Result<Map, _>>())
            .map(Value::Map)
    }

    fn value(&self, value: &DeValue<'_>) -> Outcome {
        const OUT_OF_RANGE: &str = "toml: a number is out of range";
        Ok(match value {
            DeValue::String(text) => (&**text).into(),
            DeValue::Boolean(value) => (*value).into(),
            DeValue::Integer(number) => Value::Int64(
                i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| OUT_OF_RANGE)?,
            ),
            DeValue::Float(number) => {
                let parsed = number.as_str().parse::<f64>().ok();
                parsed
                    .filter(|it| !it.is_infinite() || number.as_str().contains("inf"))
                    .ok_or(OUT_OF_RANGE)?
                    .into()
            }
            DeValue::Datetime(Datetime {
                time: Some(time), ..
            }) if time.second.is_none() && !self.is_newer => {
                return Err("toml: a time needs its seconds".into());
            }
            DeValue::Datetime(datetime) => Value::object(time(datetime)),
            DeValue::Table(table) => self.table(table)?,
            DeValue::Array(items) => {
                let has_headers = items.first().is_some_and(|item| {
                    item.get_ref().is_table()
                        && self.text.as_bytes().get(item.span().start) == Some(&b'[')
                });
                let list_type = if has_headers {
                    ListType::Other("[]map[string]interface {}")
                } else {
                    ListType::Any
                };
                let items = items.iter().map(|item| self.value(item.get_ref()));
                List::typed(list_type, self.budget.descend(|| items.collect())?).into()
            }
        })
    }
}

fn time(datetime: &Datetime) -> Time {
    let mut civil = Civil::default();
    if let Some(date) = datetime.date {
        (civil.year, civil.month, civil.day) =
            (date.year.into(), date.month.into(), date.day.into());
    }
    if let Some(time) = datetime.time {
        (civil.hour, civil.minute) = (time.hour.into(), time.minute.into());
        civil.second = time.second.unwrap_or(0).into();
        civil.nanosecond = time.nanosecond.unwrap_or(0).into();
    }
    let zone = match (datetime.offset, datetime.date, datetime.time) {
        (Some(Offset::Z | Offset::Custom { minutes: 0 }), ..) => Zone::Utc,
        (Some(Offset::Custom { minutes }), ..) => Zone::fixed("", i64::from(minutes) * 60),
        (None, _, None) => Zone::fixed(LOCAL_DATE, 0),
        (None, None, _) => Zone::fixed(LOCAL_TIME, 0),
        (None, ..) => Zone::fixed(LOCAL_DATE_TIME, 0),
    };
    Time::from_civil(&civil, zone)
}
