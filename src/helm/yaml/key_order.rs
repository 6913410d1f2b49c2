//! The order in which Helm writes keys: signs, then numbers by value, then letters.

use super::dialect::Dialect;

/// Sorts map entries by key.
///
/// The order has cycles (`a1a`, `a2`, `a10`), on which the standard sort may panic. Helm's
/// result is random there; this merge sort gives a stable one.
pub(super) fn sort<T: Copy>(entries: &mut [(&str, T)], dialect: Dialect) {
    if entries.is_sorted_by(|a, b| precedes(a.0, b.0, dialect)) {
        return;
    }
    let middle = entries.len() / 2;
    sort(&mut entries[..middle], dialect);
    sort(&mut entries[middle..], dialect);
    let (mut write, mut right) = (0, middle);
    let left = entries[..middle].to_vec();
    for entry in left {
        while right < entries.len() && precedes(entries[right].0, entry.0, dialect) {
            entries[write] = entries[right];
            (write, right) = (write + 1, right + 1);
        }
        entries[write] = entry;
        write += 1;
    }
}

fn precedes(a: &str, b: &str, dialect: Dialect) -> bool {
    let difference = a.char_indices().zip(b.chars()).find(|&((_, x), y)| x != y);
    let Some(((at, x), y)) = difference else {
        return a.len() < b.len();
    };
    let shared_digits = || a[..at].bytes().rev().take_while(u8::is_ascii_digit);
    match (x.is_alphabetic(), y.is_alphabetic()) {
        (true, true) => x < y,
        (false, false) => {
            // Zeros count when they continue a number that has begun.
            let begun = (x == '0' || y == '0') && shared_digits().any(|digit| digit != b'0');
            (number(&a[at..], begun), x) < (number(&b[at..], begun), y)
        }
        (letter, _) if dialect == Dialect::Pretty && shared_digits().next().is_some() => letter,
        (_, letter) => letter,
    }
}

/// The value and length of the digits that `text` starts with.
fn number(text: &str, begun: bool) -> (i64, usize) {
    let digits = text.bytes().take_while(u8::is_ascii_digit);
    digits.fold((i64::from(begun), 0), |(value, length), digit| {
        let value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
        (value, length + 1)
    })
}
