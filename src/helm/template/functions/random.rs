//! Random strings and numbers, all from the system's secure source.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use super::replay;
use crate::helm::template::{Args, Context, Fault, Function, Outcome, Param, Value};

const COUNT: &[Param] = &[Param::Int];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("randAlphaNum", COUNT, |cx, args| {
        word(cx, args, "randAlphaNum", u8::is_ascii_alphanumeric)
    }),
    Function::new("randAlpha", COUNT, |cx, args| {
        word(cx, args, "randAlpha", u8::is_ascii_alphabetic)
    }),
    Function::new("randNumeric", COUNT, |cx, args| {
        word(cx, args, "randNumeric", u8::is_ascii_digit)
    }),
    Function::new("randAscii", COUNT, |cx, args| {
        word(cx, args, "randAscii", |byte| (b' '..=b'~').contains(byte))
    }),
    Function::new("randBytes", COUNT, rand_bytes),
    Function::new("randInt", &[Param::Int, Param::Int], rand_int),
    Function::new("uuidv4", &[], uuid),
    Function::new("shuffle", &[Param::String], shuffle),
];

/// Bytes for a salt, a serial number and the like. Call it inside a [`replay`] only.
pub(super) fn bytes<const N: usize>() -> Result<[u8; N], Fault> {
    let mut bytes = [0; N];
    fill(&mut bytes).map(|()| bytes)
}

fn fill(bytes: &mut [u8]) -> Result<(), Fault> {
    getrandom::fill(bytes)
        .map_err(|error| format!("the system gives no random bytes: {error}").into())
}

/// Uniform numbers, with few system calls.
#[derive(Default)]
struct Dice(Vec<u64>);

impl Dice {
    /// A number below `sides`, which is not zero.
    fn roll(&mut self, sides: u64) -> Result<u64, Fault> {
        let unbiased = u64::MAX - u64::MAX % sides;
        loop {
            match self.0.pop() {
                Some(number) if number < unbiased => return Ok(number % sides),
                Some(_) => {}
                None => self.0.extend(
                    bytes::<512>()?
                        .as_chunks()
                        .0
                        .iter()
                        .copied()
                        .map(u64::from_ne_bytes),
                ),
            }
        }
    }

    fn index(&mut self, length: usize) -> Result<usize, Fault> {
        Ok(usize::try_from(self.roll(length as u64)?).unwrap_or_default())
    }
}

fn word(cx: &mut Context<'_>, args: Args<'_>, function: &str, admits: fn(&u8) -> bool) -> Outcome {
    let length = usize::try_from(args.int(0)).unwrap_or(0);
    // One copy for the generator, one for the template.
    cx.budget().reserve(length.saturating_mul(2))?;
    let word = replay::text(cx, function, &[&args.int(0).to_be_bytes()], || {
        let mut word = String::with_capacity(length);
        while word.len() < length {
            let drawn = bytes::<256>()?
                .map(|byte| byte & 0x7f)
                .into_iter()
                .filter(admits);
            word.extend(drawn.take(length - word.len()).map(char::from));
        }
        Ok(word)
    });
    Ok(word?.into())
}

fn rand_bytes(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let length = usize::try_from(args.int(0)).map_err(|_| "the number of bytes is negative")?;
    cx.budget().reserve(length.saturating_mul(3))?;
    let encoded = replay::text(cx, "randBytes", &[&args.int(0).to_be_bytes()], || {
        let mut data = vec![0; length];
        fill(&mut data).map(|()| BASE64_STANDARD.encode(data))
    });
    Ok(encoded?.into())
}

fn rand_int(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (low, high) = (args.int(0), args.int(1));
    let sides = u64::try_from(high.wrapping_sub(low))
        .ok()
        .filter(|&sides| sides > 0);
    let sides = sides.ok_or("the upper bound must be above the lower one")?;
    let number = replay::text(
        cx,
        "randInt",
        &[&low.to_be_bytes(), &high.to_be_bytes()],
        || {
            Ok(low
                .wrapping_add_unsigned(Dice::default().roll(sides)?)
                .to_string())
        },
    )?;
    Ok(Value::Int(
        number
            .parse()
            .map_err(|_| "the stored random number is damaged")?,
    ))
}

fn uuid(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let uuid = replay::text(cx, "uuidv4", &[], || {
        let mut id = bytes::<16>()?;
        // The version and the variant of RFC 9562.
        id[6] = id[6] & 0x0f | 0x40;
        id[8] = id[8] & 0x3f | 0x80;
        Ok([0..4, 4..6, 6..8, 8..10, 10..16]
            .map(|group| hex::encode(&id[group]))
            .join("-"))
    });
    Ok(uuid?.into())
}

fn shuffle(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.budget()
        .reserve(args.str(0).len().saturating_mul(2 * size_of::<char>()))?;
    let shuffled = replay::text(cx, "shuffle", &[args.str(0)], || {
        let mut characters: Vec<char> = args.text(0).chars().collect();
        let mut dice = Dice::default();
        for last in (1..characters.len()).rev() {
            characters.swap(last, dice.index(last + 1)?);
        }
        Ok(characters.into_iter().collect())
    });
    Ok(shuffled?.into())
}
