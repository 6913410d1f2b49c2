//! `semver` and `semverCompare`.

use crate::helm::template::constraint::{Constraint, Version};
use crate::helm::template::{
    Args, Context, Fault, Function, Marshalled, Object, Outcome, Param, Str, Value,
};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("semver", &[Param::String], semver),
    Function::new(
        "semverCompare",
        &[Param::String, Param::String],
        semver_compare,
    ),
];

fn semver(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Ok(Value::object(Semver::parse(args.str(0))?))
}

fn semver_compare(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    /// What a byte of text may grow to, in a constraint such as `1 1 1`.
    const GROWTH: usize = 64;
    cx.budget()
        .reserve(args.str(0).len().saturating_mul(GROWTH))?;
    let constraint = Constraint::parse(&args.text(0)).map_err(|_| "improper version constraint")?;
    Ok(constraint.matches(&parse_version(&args.text(1))?).into())
}

fn parse_version(text: &str) -> Result<Version, Fault> {
    Version::parse(text).map_err(|_| "invalid semantic version".into())
}

/// A version as templates see it.
struct Semver {
    /// The methods that derive a version give a plain struct, which has fewer methods.
    is_pointer: bool,
    original: Str,
    numbers: [u64; 3],
    prerelease: Str,
    metadata: Str,
}

const POINTER: &str = "*semver.Version";
const OTHER: &[Param] = &[Param::Named(POINTER)];
/// How many of [`METHODS`], from the start, only the pointer has.
const POINTER_METHODS: usize = 7;

const METHODS: &[Function] = &[
    Function::new("Original", &[], |_, args| {
        Ok(this(args).original.clone().into())
    }),
    Function::new("Compare", OTHER, |_, args| {
        Ok(Value::Int(order(args) as i64))
    }),
    Function::new("Equal", &[Param::Any], equal),
    Function::new("LessThan", OTHER, |_, args| Ok(order(args).is_lt().into())),
    Function::new("LessThanEqual", OTHER, |_, args| {
        Ok(order(args).is_le().into())
    }),
    Function::new("GreaterThan", OTHER, |_, args| {
        Ok(order(args).is_gt().into())
    }),
    Function::new("GreaterThanEqual", OTHER, |_, args| {
        Ok(order(args).is_ge().into())
    }),
    Function::new("Major", &[], |_, args| {
        Ok(Value::Uint64(this(args).numbers[0]))
    }),
    Function::new("Minor", &[], |_, args| {
        Ok(Value::Uint64(this(args).numbers[1]))
    }),
    Function::new("Patch", &[], |_, args| {
        Ok(Value::Uint64(this(args).numbers[2]))
    }),
    Function::new("Prerelease", &[], |_, args| {
        Ok((&this(args).prerelease).into())
    }),
    Function::new("Metadata", &[], |_, args| Ok((&this(args).metadata).into())),
    Function::new("String", &[], |_, args| Ok(this(args).text().into())),
    Function::new("Value", &[], |_, args| Ok(this(args).text().into())),
    Function::new("MarshalText", &[], |_, args| {
        Ok(Value::Bytes(this(args).text().into()))
    }),
    Function::new("MarshalJSON", &[], |_, args| {
        Ok(Value::Bytes(format!("\"{}\"", this(args).text()).into()))
    }),
    Function::new("IncMajor", &[], |_, args| Ok(this(args).next(0, 1))),
    Function::new("IncMinor", &[], |_, args| Ok(this(args).next(1, 1))),
    // The next patch of a prerelease is its release.
    Function::new("IncPatch", &[], |_, args| {
        Ok(this(args).next(2, this(args).prerelease.is_empty().into()))
    }),
    Function::new("SetPrerelease", &[Param::String], |_, args| {
        this(args).with_suffixes(args.str(0), &this(args).metadata)
    }),
    Function::new("SetMetadata", &[Param::String], |_, args| {
        this(args).with_suffixes(&this(args).prerelease, args.str(0))
    }),
];

fn this(args: Args<'_>) -> &Semver {
    args.receiver()
}

fn order(args: Args<'_>) -> std::cmp::Ordering {
    this(args)
        .version()
        .cmp(&args.object::<Semver>(0).version())
}

/// Unlike the other comparisons, this one takes nil.
fn equal(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    match args.value(0) {
        Value::Nil => Ok(false.into()),
        other if other.type_name() == POINTER => Ok(order(args).is_eq().into()),
        other => Err(format!(
            "wrong type for value; expected {POINTER}; got {}",
            other.type_name()
        )
        .into()),
    }
}

impl Semver {
    fn parse(text: &Str) -> Result<Self, Fault> {
        let version = parse_version(&text.to_text())?;
        Ok(Self {
            is_pointer: true,
            original: text.clone(),
            numbers: [version.major, version.minor, version.patch],
            prerelease: version.prerelease.into(),
            metadata: version.metadata.into(),
        })
    }

    fn version(&self) -> Version {
        let [major, minor, patch] = self.numbers;
        Version {
            major,
            minor,
            patch,
            prerelease: self.prerelease.to_string(),
            metadata: self.metadata.to_string(),
        }
    }

    fn text(&self) -> String {
        self.version().to_string()
    }

    /// The release with `step` added to one number, and zeros behind it.
    fn next(&self, index: usize, step: u64) -> Value {
        let mut numbers = self.numbers;
        numbers[index] = numbers[index].wrapping_add(step);
        numbers[index + 1..].fill(0);
        Value::object(self.derive(numbers, &Str::EMPTY, &Str::EMPTY))
    }

    fn derive(&self, numbers: [u64; 3], prerelease: &Str, metadata: &Str) -> Self {
        let mut derived = Self {
            is_pointer: false,
            original: Str::EMPTY,
            numbers,
            prerelease: prerelease.clone(),
            metadata: metadata.clone(),
        };
        let prefix = if self.original.starts_with(b"v") {
            "v"
        } else {
            ""
        };
        derived.original = format!("{prefix}{}", derived.text()).into();
        derived
    }

    fn with_suffixes(&self, prerelease: &Str, metadata: &Str) -> Outcome {
        let changed = self.derive(self.numbers, prerelease, metadata);
        if parse_version(&changed.text())?.prerelease.as_bytes() != &**prerelease {
            return Err("invalid prerelease".into());
        }
        Ok(Value::object(changed))
    }
}

impl Object for Semver {
    fn type_name(&self) -> &'static str {
        if self.is_pointer {
            POINTER
        } else {
            "semver.Version"
        }
    }

    fn methods(&self) -> &'static [Function] {
        if self.is_pointer {
            METHODS
        } else {
            &METHODS[POINTER_METHODS..]
        }
    }

    fn display(&self) -> Option<String> {
        Some(self.text())
    }

    fn printed_fields(&self) -> Vec<(&'static str, Value)> {
        let numbers = ["major", "minor", "patch"]
            .into_iter()
            .zip(self.numbers.map(Value::Uint64));
        let texts = [
            ("pre", &self.prerelease),
            ("metadata", &self.metadata),
            ("original", &self.original),
        ];
        numbers
            .chain(texts.map(|(name, text)| (name, text.into())))
            .collect()
    }

    fn zeroed_copy(&self) -> Option<Value> {
        Some(Value::object(Self {
            is_pointer: self.is_pointer,
            original: Str::EMPTY,
            numbers: [0; 3],
            prerelease: Str::EMPTY,
            metadata: Str::EMPTY,
        }))
    }

    fn marshal(&self) -> Marshalled {
        Marshalled::Value(self.text().into())
    }
}
