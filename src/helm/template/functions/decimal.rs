//! Sprig's arithmetic on floats, which works on their decimal spelling: `addf 0.1 0.2` is `0.3`.

use num_bigint::{BigInt, Sign};

use super::convert::to_float64;
use crate::helm::template::Param::Any;
use crate::helm::template::{Budget, Fault, Function, Outcome, Value};
use crate::helm::yaml::shortest;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::variadic("addf", &[], Any, |cx, args| {
        fold(&0.0.into(), args.all(), cx.budget(), |a, b| Some(a.add(b)))
    }),
    Function::new("add1f", &[Any], |cx, args| {
        fold(&1.0.into(), args.all(), cx.budget(), |a, b| Some(a.add(b)))
    }),
    Function::variadic("subf", &[Any], Any, |cx, args| {
        fold(args.value(0), &args.all()[1..], cx.budget(), |a, b| {
            Some(a.add(&Decimal {
                digits: -&b.digits,
                ..*b
            }))
        })
    }),
    Function::variadic("mulf", &[Any], Any, |cx, args| {
        fold(args.value(0), &args.all()[1..], cx.budget(), |a, b| {
            Some(a.multiply(b))
        })
    }),
    Function::variadic("divf", &[Any], Any, |cx, args| {
        fold(
            args.value(0),
            &args.all()[1..],
            cx.budget(),
            Decimal::divide,
        )
    }),
];

/// The decimal places of a quotient.
const QUOTIENT_PLACES: i64 = 16;

fn fold(
    first: &Value,
    rest: &[Value],
    budget: &Budget,
    combine: fn(&Decimal, &Decimal) -> Option<Decimal>,
) -> Outcome {
    let mut result = Decimal::of(first)?;
    for value in rest {
        budget.step()?;
        result = combine(&result, &Decimal::of(value)?).ok_or("division by zero")?;
    }
    Ok(format!("{}e{}", result.digits, result.exponent)
        .parse()
        .unwrap_or(f64::NAN)
        .into())
}

/// `digits` times ten to the power of `exponent`.
struct Decimal {
    digits: BigInt,
    exponent: i64,
}

impl Decimal {
    fn of(value: &Value) -> Result<Self, Fault> {
        Self::parse(&shortest(to_float64(value))).ok_or_else(|| "the number is not finite".into())
    }

    fn parse(scientific: &str) -> Option<Self> {
        let (mantissa, exponent) = scientific.split_once('e')?;
        let places = mantissa
            .split_once('.')
            .map_or(0, |(_, fraction)| fraction.len());
        Some(Self {
            digits: mantissa.replace('.', "").parse().ok()?,
            exponent: exponent.parse::<i64>().ok()? - i64::try_from(places).ok()?,
        })
    }

    /// The digits for an exponent that is no larger than this number's.
    fn digits_at(&self, exponent: i64) -> BigInt {
        &self.digits * BigInt::from(10).pow(u32::try_from(self.exponent - exponent).unwrap_or(0))
    }

    fn add(&self, other: &Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        Self {
            digits: self.digits_at(exponent) + other.digits_at(exponent),
            exponent,
        }
    }

    fn multiply(&self, other: &Self) -> Self {
        Self {
            digits: &self.digits * &other.digits,
            exponent: self.exponent + other.exponent,
        }
    }

    /// Rounds half away from zero.
    fn divide(&self, other: &Self) -> Option<Self> {
        let common = (self.exponent + QUOTIENT_PLACES).min(other.exponent);
        let (dividend, divisor) = (
            self.digits_at(common - QUOTIENT_PLACES),
            other.digits_at(common),
        );
        let doubled = (dividend * 2_u8).checked_div(&divisor)?;
        let away = if doubled.sign() == Sign::Minus { -1 } else { 1 };
        Some(Self {
            digits: (doubled + away) / 2,
            exponent: -QUOTIENT_PLACES,
        })
    }
}
