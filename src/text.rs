//! Helpers for messages.

use std::fmt::Display;

/// The first few items, and how many more there are.
pub fn enumerate(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items
        .by_ref()
        .take(SHOWN)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => {}
        more => shown.push(format!("and {more} more")),
    }
    shown.join(separator)
}

/// `text` on one line without control characters, cut to at most `max_bytes`.
pub fn shorten(text: &str, max_bytes: usize) -> String {
    let mut line = text
        .trim()
        .replace('\n', "; ")
        .replace(char::is_control, " ");
    if line.len() > max_bytes {
        line.truncate(line.floor_char_boundary(max_bytes - '…'.len_utf8()));
        line.push('…');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_counted() {
        assert_eq!(enumerate(1..=5, ", "), "1, 2, 3, 4, 5");
        assert_eq!(enumerate(1..=8, ", "), "1, 2, 3, 4, 5, and 3 more");
    }

    #[test]
    fn a_message_is_one_bounded_line() {
        assert_eq!(shorten("a\nb\u{1b}[0m\n", 20), "a; b [0m");
        assert_eq!(shorten("ééééé", 8), "éé…");
    }
}
