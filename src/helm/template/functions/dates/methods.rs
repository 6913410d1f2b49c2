//! Times, durations, months, weekdays and zones as templates see them.

use std::cmp::Ordering;

use super::duration::{Duration, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};
use super::layout::{self, MONTHS, WEEKDAYS};
use super::time::{Civil, Time, Zone};
use super::{RFC_3339, TIME};
use crate::helm::template::{Args, Fault, Function, Marshalled, Object, Outcome, Param, Value};

/// A duration or a literal number, which no declared type stands for.
const DURATION: &[Param] = &[Param::Any];

impl Object for Time {
    fn type_name(&self) -> &'static str {
        Self::TYPE
    }

    fn methods(&self) -> &'static [Function] {
        TIME_METHODS
    }

    fn display(&self) -> Option<String> {
        Some(self.format("2006-01-02 15:04:05.999999999 -0700 MST"))
    }

    fn go_syntax(&self) -> Option<String> {
        let Civil {
            year,
            month,
            day,
            hour,
            minute,
            second,
            nanosecond,
        } = self.shown().civil;
        let month = layout::name(&MONTHS, month - 1);
        let zone = match self.zone() {
            Zone::Utc => "UTC".to_owned(),
            Zone::Local => "Local".to_owned(),
            other => format!("Location({:?})", other.name()),
        };
        Some(format!(
            "time.Date({year}, time.{month}, {day}, {hour}, {minute}, {second}, {nanosecond}, time.{zone})"
        ))
    }

    fn fits_json(&self) -> bool {
        (0..10_000).contains(&self.shown().civil.year)
    }

    fn marshal(&self) -> Marshalled {
        Marshalled::Value(self.format(RFC_3339).into())
    }
}

const TIME_METHODS: &[Function] = &[
    Function::new("Year", &[], |_, args| Ok(Value::Int(civil(args).year))),
    Function::new("Month", &[], |_, args| Ok(Named::month(civil(args).month))),
    Function::new("Day", &[], |_, args| Ok(Value::Int(civil(args).day))),
    Function::new("Hour", &[], |_, args| Ok(Value::Int(civil(args).hour))),
    Function::new("Minute", &[], |_, args| Ok(Value::Int(civil(args).minute))),
    Function::new("Second", &[], |_, args| Ok(Value::Int(civil(args).second))),
    Function::new("Nanosecond", &[], |_, args| {
        Ok(Value::Int(civil(args).nanosecond))
    }),
    Function::new("Weekday", &[], |_, args| {
        Ok(Named::weekday(time(args).shown().weekday))
    }),
    Function::new("YearDay", &[], |_, args| {
        Ok(Value::Int(time(args).shown().year_day))
    }),
    Function::new("Unix", &[], |_, args| {
        Ok(Value::Int64(time(args).unix(SECOND)))
    }),
    Function::new("UnixMilli", &[], |_, args| {
        Ok(Value::Int64(time(args).unix(MILLISECOND)))
    }),
    Function::new("UnixMicro", &[], |_, args| {
        Ok(Value::Int64(time(args).unix(MICROSECOND)))
    }),
    Function::new("UnixNano", &[], |_, args| {
        Ok(Value::Int64(time(args).unix(1)))
    }),
    Function::new("IsZero", &[], |_, args| {
        Ok((time(args).since(&Time::ZERO).0 == 0).into())
    }),
    Function::new("IsDST", &[], |_, args| {
        Ok(time(args).shown().zone.is_summer_time.into())
    }),
    Function::new("Before", &[TIME], |_, args| Ok(order(args).is_lt().into())),
    Function::new("After", &[TIME], |_, args| Ok(order(args).is_gt().into())),
    Function::new("Equal", &[TIME], |_, args| Ok(order(args).is_eq().into())),
    Function::new("Compare", &[TIME], |_, args| {
        Ok(Value::Int(order(args) as i64))
    }),
    Function::new("Sub", &[TIME], |_, args| {
        Ok(Value::object(time(args).since(args.object(0))))
    }),
    Function::new("Add", DURATION, |_, args| {
        Ok(Value::object(time(args).plus(argument(args)?)))
    }),
    Function::new(
        "AddDate",
        &[Param::Int, Param::Int, Param::Int],
        |_, args| Ok(add_date(args)),
    ),
    Function::new("Round", DURATION, |_, args| {
        Ok(Value::object(time(args).round(argument(args)?)))
    }),
    Function::new("Truncate", DURATION, |_, args| {
        Ok(Value::object(time(args).truncate(argument(args)?)))
    }),
    Function::new("UTC", &[], |_, args| {
        Ok(Value::object(time(args).in_zone(Zone::Utc)))
    }),
    Function::new("Local", &[], |_, args| {
        Ok(Value::object(time(args).in_zone(Zone::Local)))
    }),
    Function::new("Location", &[], |_, args| {
        Ok(Value::object(time(args).zone().clone()))
    }),
    Function::new("In", &[Param::Named(LOCATION)], |_, args| {
        Ok(Value::object(
            time(args).in_zone(args.object::<Zone>(0).clone()),
        ))
    }),
    Function::new("Format", &[Param::String], |cx, args| {
        layout::format_within(time(args), args.str(0), cx.budget())
    }),
    Function::new("String", &[], |_, args| {
        Ok(time(args).display().unwrap_or_default().into())
    }),
    Function::new("GoString", &[], |_, args| {
        Ok(time(args).go_syntax().unwrap_or_default().into())
    }),
    Function::new("MarshalText", &[], |_, args| marshal(args, "")),
    Function::new("MarshalJSON", &[], |_, args| marshal(args, "\"")),
];

fn marshal(args: Args<'_>, quote: &str) -> Outcome {
    if !time(args).fits_json() {
        return Err("year outside of range [0,9999]".into());
    }
    Ok(Value::Bytes(
        [quote, &time(args).format(RFC_3339), quote].concat().into(),
    ))
}

fn time(args: Args<'_>) -> &Time {
    args.receiver()
}

fn civil(args: Args<'_>) -> Civil {
    time(args).shown().civil
}

fn order(args: Args<'_>) -> Ordering {
    time(args).since(args.object(0)).0.cmp(&0)
}

fn add_date(args: Args<'_>) -> Value {
    let mut civil = civil(args);
    civil.year = civil.year.wrapping_add(args.int(0));
    civil.month = civil.month.wrapping_add(args.int(1));
    civil.day = civil.day.wrapping_add(args.int(2));
    Value::object(Time::from_civil(&civil, time(args).zone().clone()))
}

/// The first argument, as a duration.
fn argument(args: Args<'_>) -> Result<Duration, Fault> {
    match args.value(0) {
        Value::Int(nanoseconds) => Ok(Duration(*nanoseconds)),
        other => other.downcast().copied().ok_or_else(|| {
            format!(
                "wrong type for value; expected time.Duration; got {}",
                other.type_name()
            )
            .into()
        }),
    }
}

impl Object for Duration {
    fn type_name(&self) -> &'static str {
        "time.Duration"
    }

    fn methods(&self) -> &'static [Function] {
        DURATION_METHODS
    }

    fn display(&self) -> Option<String> {
        Some(self.to_string())
    }

    fn underlying(&self) -> Option<Value> {
        Some(Value::Int64(self.0))
    }
}

const DURATION_METHODS: &[Function] = &[
    Function::new("Hours", &[], |_, args| {
        Ok(duration(args).in_units(HOUR).into())
    }),
    Function::new("Minutes", &[], |_, args| {
        Ok(duration(args).in_units(MINUTE).into())
    }),
    Function::new("Seconds", &[], |_, args| {
        Ok(duration(args).in_units(SECOND).into())
    }),
    Function::new("Milliseconds", &[], |_, args| {
        Ok(Value::Int64(duration(args).0 / MILLISECOND))
    }),
    Function::new("Microseconds", &[], |_, args| {
        Ok(Value::Int64(duration(args).0 / MICROSECOND))
    }),
    Function::new("Nanoseconds", &[], |_, args| {
        Ok(Value::Int64(duration(args).0))
    }),
    Function::new("Abs", &[], |_, args| {
        Ok(Value::object(Duration(duration(args).0.saturating_abs())))
    }),
    Function::new("Round", DURATION, |_, args| {
        Ok(Value::object(duration(args).round(argument(args)?)))
    }),
    Function::new("Truncate", DURATION, |_, args| {
        Ok(Value::object(duration(args).truncate(argument(args)?)))
    }),
    Function::new("String", &[], |_, args| {
        Ok(duration(args).to_string().into())
    }),
];

fn duration(args: Args<'_>) -> Duration {
    *args.receiver()
}

/// A month or a weekday: a number that prints as a name.
struct Named {
    type_name: &'static str,
    number: i64,
    name: &'static str,
}

impl Named {
    fn month(number: i64) -> Value {
        Value::object(Self {
            type_name: "time.Month",
            number,
            name: layout::name(&MONTHS, number - 1),
        })
    }

    fn weekday(number: i64) -> Value {
        Value::object(Self {
            type_name: "time.Weekday",
            number,
            name: layout::name(&WEEKDAYS, number),
        })
    }
}

impl Object for Named {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn methods(&self) -> &'static [Function] {
        const METHODS: &[Function] = &[Function::new("String", &[], |_, args| {
            Ok(args.receiver::<Named>().name.into())
        })];
        METHODS
    }

    fn display(&self) -> Option<String> {
        Some(self.name.to_owned())
    }

    fn underlying(&self) -> Option<Value> {
        Some(Value::Int(self.number))
    }
}

const LOCATION: &str = "*time.Location";

impl Object for Zone {
    fn type_name(&self) -> &'static str {
        LOCATION
    }

    fn methods(&self) -> &'static [Function] {
        const METHODS: &[Function] = &[Function::new("String", &[], |_, args| {
            Ok(args.receiver::<Zone>().name().into())
        })];
        METHODS
    }

    fn display(&self) -> Option<String> {
        Some(self.name().to_owned())
    }
}
