//! Dates and durations.
//!
//! The local zone is UTC and the zone database is built in, so a render does not depend on the
//! machine that it runs on.

mod duration;
mod layout;
mod methods;
mod parse;
mod time;

pub(super) use self::duration::Duration;
use self::duration::{DAY, HOUR, MINUTE, SECOND};
pub(super) use self::time::{Civil, Time, Zone};
use super::replay;
use crate::helm::template::{Args, Context, Fault, Function, Outcome, Param, Value};

pub(super) const RFC_3339: &str = "2006-01-02T15:04:05.999999999Z07:00";
const HTML_DATE: &[u8] = b"2006-01-02";

const TEXT: Param = Param::String;
const TIME: Param = Param::Named(Time::TYPE);

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("now", &[], |cx, _| Ok(Value::object(now(cx, "now")?))),
    Function::new("date", &[TEXT, Param::Any], |cx, args| {
        format(cx, args.str(0), args.value(1), "UTC")
    }),
    Function::new("dateInZone", &[TEXT, Param::Any, TEXT], date_in_zone),
    Function::new("date_in_zone", &[TEXT, Param::Any, TEXT], date_in_zone),
    Function::new("htmlDate", &[Param::Any], |cx, args| {
        format(cx, HTML_DATE, args.value(0), "UTC")
    }),
    Function::new("htmlDateInZone", &[Param::Any, TEXT], |cx, args| {
        format(cx, HTML_DATE, args.value(0), &args.text(1))
    }),
    Function::new("dateModify", &[TEXT, TIME], modify),
    Function::new("date_modify", &[TEXT, TIME], modify),
    Function::new("mustDateModify", &[TEXT, TIME], must_modify),
    Function::new("must_date_modify", &[TEXT, TIME], must_modify),
    Function::new("toDate", &[TEXT, TEXT], |_, args| {
        Ok(Value::object(
            parse::parse(args.str(0), args.str(1)).unwrap_or(Time::ZERO),
        ))
    }),
    Function::new("mustToDate", &[TEXT, TEXT], |_, args| {
        let time = parse::parse(args.str(0), args.str(1));
        Ok(Value::object(
            time.ok_or("the text is not a valid time in this layout")?,
        ))
    }),
    Function::new("unixEpoch", &[TIME], |_, args| {
        Ok(args.object::<Time>(0).unix(SECOND).to_string().into())
    }),
    Function::new("ago", &[Param::Any], ago),
    Function::new("duration", &[Param::Any], |_, args| {
        Ok(seconds(args.value(0)).to_string().into())
    }),
    Function::new("durationRound", &[Param::Any], duration_round),
];

fn now(cx: &mut Context<'_>, function: &str) -> Result<Time, Fault> {
    Ok(Time::new(
        replay::now(cx, function, &[])?.as_nanosecond(),
        Zone::Local,
    ))
}

/// A time, or seconds since 1970. A float is neither, so a number from a values file is not a time.
fn as_time(value: &Value) -> Option<Time> {
    match value {
        Value::Int(seconds) | Value::Int64(seconds) => Some(Time::new(
            i128::from(*seconds) * i128::from(SECOND),
            Zone::Local,
        )),
        other => other.downcast().cloned(),
    }
}

fn date_in_zone(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    format(cx, args.str(0), args.value(1), &args.text(2))
}

/// What is no time stands for the present, and an unknown zone for UTC.
fn format(cx: &mut Context<'_>, layout: &[u8], time: &Value, zone: &str) -> Outcome {
    let time = as_time(time).map_or_else(|| now(cx, "date"), Ok)?;
    layout::format_within(
        &time.in_zone(Zone::named(zone).unwrap_or(Zone::Utc)),
        layout,
        cx.budget(),
    )
}

fn modify(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    must_modify(cx, args).or_else(|_| Ok(args.value(1).clone()))
}

fn must_modify(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let duration =
        Duration::parse(&args.text(0)).ok_or("invalid duration; write one such as -1h30m")?;
    Ok(Value::object(args.object::<Time>(1).plus(duration)))
}

fn ago(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let elapsed = match as_time(args.value(0)) {
        Some(time) => now(cx, "ago")?.since(&time),
        None => Duration(0),
    };
    Ok(elapsed.round(Duration(SECOND)).to_string().into())
}

/// Only text and `int64` count; anything else is no time at all.
fn seconds(value: &Value) -> Duration {
    let seconds = match value {
        Value::Int64(seconds) => *seconds,
        Value::String(text) => {
            text.to_text()
                .parse()
                .unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
                    std::num::IntErrorKind::PosOverflow => i64::MAX,
                    std::num::IntErrorKind::NegOverflow => i64::MIN,
                    _ => 0,
                })
        }
        _ => 0,
    };
    Duration(seconds.wrapping_mul(SECOND))
}

/// Counts the largest unit that the duration exceeds, without a sign.
fn duration_round(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    const UNITS: [(i64, &str); 6] = [
        (365 * DAY, "y"),
        (30 * DAY, "mo"),
        (DAY, "d"),
        (HOUR, "h"),
        (MINUTE, "m"),
        (SECOND, "s"),
    ];
    let Duration(nanoseconds) = match (args.value(0), args.value(0).downcast::<Time>()) {
        (Value::String(text), _) => Duration::parse(&text.to_text()).unwrap_or(Duration(0)),
        (Value::Int64(nanoseconds), _) => Duration(*nanoseconds),
        (_, Some(time)) => now(cx, "durationRound")?.since(time),
        _ => Duration(0),
    };
    let length = nanoseconds.saturating_abs();
    Ok(match UNITS.iter().find(|(unit, _)| length > *unit) {
        Some((unit, symbol)) => format!("{}{symbol}", length / unit).into(),
        None => "0s".into(),
    })
}
