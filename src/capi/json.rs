//! Fields that may be absent.

use serde_json::Value as Json;

/// The items of a list.
pub fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A string that is not empty.
pub fn text(value: &Json) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
