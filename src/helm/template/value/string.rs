//! Go strings: immutable bytes that are usually UTF-8.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use super::meter;

/// The most that fits beside a tag and a length in three words.
const INLINE: usize = 22;

/// A Go string. It holds any bytes, because charts pass binary files and decoded secrets through
/// `b64enc` and the hashes, and `trunc` cuts characters in half.
#[derive(Clone)]
pub struct Str(Repr);

#[derive(Clone)]
enum Repr {
    Inline(u8, [u8; INLINE]),
    Shared(Arc<Heap>),
}

struct Heap(Box<[u8]>);

impl Heap {
    fn cost(&self) -> usize {
        self.0.len() + 64
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        meter::release(self.cost());
    }
}

impl Str {
    /// The empty string.
    pub const EMPTY: Self = Self(Repr::Inline(0, [0; INLINE]));

    /// The text, with U+FFFD for each byte that is not UTF-8, as Go's `range` reads it.
    pub fn to_text(&self) -> Cow<'_, str> {
        match str::from_utf8(self) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => Cow::Owned(runes(self).map(|(rune, _)| rune).collect()),
        }
    }

    fn inline(bytes: &[u8]) -> Option<Self> {
        let mut buffer = [0; INLINE];
        buffer.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(Self(Repr::Inline(u8::try_from(bytes.len()).ok()?, buffer)))
    }

    fn shared(bytes: Box<[u8]>) -> Self {
        let heap = Heap(bytes);
        meter::acquire(heap.cost());
        Self(Repr::Shared(Arc::new(heap)))
    }
}

impl Default for Str {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Deref for Str {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline(length, bytes) => &bytes[..usize::from(*length)],
            Repr::Shared(heap) => &heap.0,
        }
    }
}

impl AsRef<[u8]> for Str {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Str {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl From<&[u8]> for Str {
    fn from(bytes: &[u8]) -> Self {
        Self::inline(bytes).unwrap_or_else(|| Self::shared(bytes.into()))
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        Self::inline(&bytes).unwrap_or_else(|| Self::shared(bytes.into()))
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<&Self> for Str {
    fn from(text: &Self) -> Self {
        text.clone()
    }
}

impl PartialEq for Str {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Str {}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Str {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(&**other)
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text())
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_text().fmt(f)
    }
}

/// The characters of a Go string, each with its bytes. A stray byte reads as U+FFFD.
pub fn runes(bytes: &[u8]) -> Runes<'_> {
    Runes(bytes)
}

/// The iterator of [`runes`].
#[derive(Clone, Debug)]
pub struct Runes<'a>(&'a [u8]);

impl<'a> Iterator for Runes<'a> {
    type Item = (char, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let first = *self.0.first()?;
        let decoded = if first.is_ascii() {
            Some(char::from(first))
        } else {
            self.0.get(..first.leading_ones() as usize).and_then(decode)
        };
        let (bytes, rest) = self.0.split_at(decoded.map_or(1, char::len_utf8));
        self.0 = rest;
        Some((decoded.unwrap_or(char::REPLACEMENT_CHARACTER), bytes))
    }
}

impl DoubleEndedIterator for Runes<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let last = self.0.len().checked_sub(1)?;
        let (start, rune) = (last.saturating_sub(3)..=last)
            .rev()
            .find_map(|start| Some((start, decode(&self.0[start..])?)))
            .filter(|(start, rune)| start + rune.len_utf8() == self.0.len())
            .unwrap_or((last, char::REPLACEMENT_CHARACTER));
        let (rest, bytes) = self.0.split_at(start);
        self.0 = rest;
        Some((rune, bytes))
    }
}

fn decode(bytes: &[u8]) -> Option<char> {
    str::from_utf8(bytes).ok()?.chars().next()
}
