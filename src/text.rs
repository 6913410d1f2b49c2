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

/// `text` with `{…}` for each long value in braces. Servers print whole objects so, as JSON or Go.
pub fn without_objects(text: &str) -> String {
    const LONGEST: usize = 160;
    let (mut kept, mut rest) = (String::new(), text);
    while let Some(start) = rest.find('{')
        && let Some(length) = literal_length(&rest[start..])
    {
        let (before, object) = rest[..start + length].split_at(start);
        kept.extend([before, if length > LONGEST { "{…}" } else { object }]);
        rest = &rest[start + length..];
    }
    kept + rest
}

/// The bytes of the string in quotes, or the group in brackets, that `text` starts with, if it ends.
pub fn literal_length(text: &str) -> Option<usize> {
    let (mut depth, mut is_quoted, mut bytes) = (0_usize, false, text.bytes().enumerate());
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'\\' if index > 0 => _ = bytes.next(),
            b'"' => is_quoted = !is_quoted,
            b'{' | b'[' | b'(' if !is_quoted => depth += 1,
            b'}' | b']' | b')' if !is_quoted => depth = depth.checked_sub(1)?,
            _ if index == 0 => return None,
            _ => {}
        }
        if depth == 0 && !is_quoted {
            return Some(index + 1);
        }
    }
    None
}

/// Whether it is a DNS label of at most that length.
pub fn is_label(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.trim_matches('-') == name
        && name
            .bytes()
            .all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_long_object_is_left_out_and_a_short_one_stays() {
        let long = format!(r#"{{"a": {{"b": "}}\"{}"}}, "c": [1]}}"#, "x".repeat(200));
        let message = format!(r#"value {{"a": 1}}: v1.Kind{long}: why; {{ open"#);
        assert_eq!(
            without_objects(&message),
            r#"value {"a": 1}: v1.Kind{…}: why; { open"#
        );
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(256))]

        #[test]
        fn any_json_is_one_literal_whatever_follows(key in r#"[é"\\{}\[(]{0,8}"#, rest in r#"[é"\\{}\]]{0,8}"#) {
            let json = serde_json::json!({&key: [&key]}).to_string();
            prop_assert_eq!(literal_length(&format!("{json}{rest}")), Some(json.len()));
            prop_assert_eq!(without_objects(&rest), rest);
        }
    }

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
