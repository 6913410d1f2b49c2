//! An index of the credentials that Secrets hold, to find them inside longer texts.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashSet;

/// A shorter value of a Secret equals too many harmless ones.
pub const SHORTEST: usize = 6;

#[derive(Clone)]
pub struct Origin {
    /// The key and the Secret, as a message names them.
    pub place: Arc<str>,
    /// Whether a text can hardly have it by chance, as it may have `123456`.
    pub is_distinctive: bool,
}

#[derive(Default)]
pub struct Credentials {
    sorted: BTreeMap<Vec<u8>, Origin>,
    /// Rules out most positions of a text at once.
    starts: HashSet<[u8; SHORTEST]>,
}

impl Credentials {
    /// The first origin of a text stays.
    pub fn add(&mut self, text: Vec<u8>, origin: Origin) {
        if let Some(start) = text.first_chunk() {
            self.starts.insert(*start);
            self.sorted.entry(text).or_insert(origin);
        }
    }

    /// The length and the origin of the longest credential that starts there and is `wanted`. Only
    /// a distinctive one may begin or end inside a word, as in `mysql -pPASSWORD`.
    pub fn longest_at(
        &self,
        text: &[u8],
        start: usize,
        wanted: impl Fn(&[u8], &Origin) -> bool,
    ) -> Option<(usize, &Origin)> {
        let mut rest = &text[start..];
        if !self.starts.contains(rest.first_chunk()?) {
            return None;
        }
        let is_word =
            |length| !is_inside_word(text, start) && !is_inside_word(text, start + length);
        while rest.len() >= SHORTEST {
            // Any credential that `rest` starts with is also a start of its nearest predecessor.
            let up_to = (Bound::Unbounded, Bound::Included(rest));
            let (nearest, origin) = self.sorted.range::<[u8], _>(up_to).next_back()?;
            let shared = nearest.iter().zip(rest).take_while(|(a, b)| a == b).count();
            if shared < nearest.len() {
                rest = &rest[..shared];
            } else if (origin.is_distinctive || is_word(shared)) && wanted(nearest, origin) {
                return Some((shared, origin));
            } else {
                rest = &rest[..shared - 1];
            }
        }
        None
    }
}

/// An escape such as `\n` or `%3D` ends a word too.
fn is_inside_word(text: &[u8], at: usize) -> bool {
    let (before, after) = text.split_at(at);
    let is_escape = matches!(before, [.., b'\\', b'n' | b'r' | b't'])
        || matches!(before, [.., b'%', a, b] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit());
    let joins = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    joins(before.last()) && joins(after.first()) && !is_escape
}
