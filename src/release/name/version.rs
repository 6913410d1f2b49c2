//! The version of a release: `v3`, `v1-alpha.2` or `v0-sha.lvlvyfw`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::release::NameError;

/// Channels whose builds are named by a hash, which may happen to be all digits.
const HASH_CHANNELS: [&str; 2] = ["sha", "git"];
const MAX_LENGTH: usize = 63;

/// The version of a release. It parses from both `v1-alpha.2` and `v1-alpha-2`, and prints the first.
///
/// The order is total so that lists sort the same way every time. It means
/// "newer" only between versions that are [`is_ordered`](Self::is_ordered).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    number: u64,
    build: Option<Build>,
}

/// The `alpha.2` of `v1-alpha.2`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Build {
    channel: String,
    id: String,
}

impl Version {
    /// `v1`.
    pub const FIRST: Self = Self {
        number: 1,
        build: None,
    };

    /// `v0-sha.<hash>`, for a hash of lower-case letters and digits.
    pub(crate) fn of_hash(hash: &str) -> Self {
        let build = Some(Build {
            channel: "sha".into(),
            id: hash.into(),
        });
        Self { number: 0, build }
    }

    /// `v4` after `v3`, and `v1-alpha.3` after `v1-alpha.2`. Nothing follows a hash.
    pub fn next(&self) -> Option<Self> {
        let mut next = self.clone();
        match &mut next.build {
            None => next.number = self.number.checked_add(1)?,
            Some(build) => build.id = build.counter()?.checked_add(1)?.to_string(),
        }
        Some(next)
    }

    /// Whether this is a plain `vN`, the only kind on the `stable` channel.
    pub fn is_stable(&self) -> bool {
        self.build.is_none()
    }

    /// Whether comparing this version with another says which is newer. It does not for a hash.
    pub fn is_ordered(&self) -> bool {
        self.build
            .as_ref()
            .is_none_or(|build| build.counter().is_some())
    }

    /// The spelling without a dot, for tags and object names. These are stored, so changing the
    /// spelling needs a migration.
    pub(crate) fn dashed(&self) -> String {
        self.to_string().replace('.', "-")
    }
}

/// The newest of some releases of one minor version. `age` gives a release's version and creation time.
///
/// Hashes have no order, so if one of the versions is a hash, the newest is the one created last.
pub fn newest<'a, T, Time: Ord>(
    releases: impl Iterator<Item = &'a T> + Clone,
    age: impl Fn(&'a T) -> (&'a Version, Time),
) -> Option<&'a T> {
    let has_hash = releases.clone().any(|it| !age(it).0.is_ordered());
    releases.max_by_key(|it| {
        let (version, created) = age(it);
        (has_hash.then_some(created), version)
    })
}

impl Build {
    fn parse(text: &str) -> Option<Self> {
        let (channel, id) = text.split_once(['.', '-'])?;
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'))
        };
        let starts_with_letter = channel.starts_with(|c: char| c.is_ascii_lowercase());
        (starts_with_letter && is_word(channel) && is_word(id)).then(|| Self {
            channel: channel.to_owned(),
            id: id.to_owned(),
        })
    }

    fn counter(&self) -> Option<u64> {
        if HASH_CHANNELS.contains(&self.channel.as_str()) {
            return None;
        }
        self.id.parse().ok()
    }
}

/// Reads a number in its one canonical spelling, so that a name prints as it was written.
pub(crate) fn parse_number<T: FromStr>(digits: &str) -> Option<T> {
    let canonical =
        digits.bytes().all(|b| b.is_ascii_digit()) && (digits == "0" || !digits.starts_with('0'));
    canonical.then(|| digits.parse().ok()).flatten()
}

impl FromStr for Version {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let parse = || {
            let rest = text
                .strip_prefix('v')
                .filter(|_| text.len() <= MAX_LENGTH)?;
            let (number, build) = match rest.split_once('-') {
                Some((number, build)) => (number, Some(Build::parse(build)?)),
                None => (rest, None),
            };
            let number = parse_number(number)?;
            Some(Self { number, build })
        };
        parse().ok_or_else(|| NameError::Version(text.to_owned()))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.number)?;
        match &self.build {
            Some(Build { channel, id }) => write!(f, "-{channel}.{id}"),
            None => Ok(()),
        }
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        fn key(version: &Version) -> impl Ord {
            let build = version.build.as_ref();
            let build = build.map(|build| (&build.channel, build.counter(), &build.id));
            (version.number, version.is_stable(), build)
        }
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
