//! The grammar itself is compared with real Helm in the integration tests.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::limits::Exceeded;

fn assigned(text: &str, notation: Notation) -> Result<Json, AssignError> {
    let mut values = Map::new();
    assign(&mut values, text, notation, &Limits::default()).map(|()| values.into())
}

#[test]
fn an_error_gives_the_place_and_no_value() {
    let error = assigned("é=hunter,two", Notation::Typed).unwrap_err();
    assert_eq!(
        error.to_string(),
        "at character 10: expected path=value; write a comma inside a value as \\,"
    );
}

#[test]
fn a_short_text_cannot_ask_for_much() {
    let cause = |index: &str, times| {
        let text = format!("a{}=1", index.repeat(times));
        assigned(&text, Notation::Typed).unwrap_err().cause
    };
    assert_eq!(cause("[65536]", 100), Cause::TooManyItems(1_000_000));
    assert_eq!(cause("[0]", 100_000), Exceeded::YamlDepth(200).into());
}

fn escaped(text: &str) -> String {
    text.chars().flat_map(|c| ['\\', c]).collect()
}

proptest! {
    #![proptest_config(crate::seeded::cases(1_000))]

    #[test]
    fn any_text_is_read_or_refused_at_a_place_in_it(
        text in r#"([ab01é=.,{}\[\]\\" -]|\[1\]|a=|true){0,12}"#,
    ) {
        let file = Notation::File(&|name| Ok(name.to_owned()));
        for notation in [Notation::Typed, Notation::Text, file, Notation::Json, Notation::Literal] {
            if let Err(error) = assigned(&text, notation) {
                prop_assert!((1..=text.chars().count()).contains(&error.column));
            }
        }
    }

    #[test]
    fn escapes_carry_any_key_and_any_string(
        outer in r"[a=.,\[\]{}\\é]{1,4}",
        index in 0..4_usize,
        inner in r"[a=.,\[\]{}\\é]{1,4}",
        value in r"[a1=.,\[\]{}\\é]{1,6}",
    ) {
        let text = format!("{}[{index}].{}={}", escaped(&outer), escaped(&inner), escaped(&value));
        let mut items = vec![Json::Null; index];
        items.push(json!({ inner: value }));
        prop_assert_eq!(assigned(&text, Notation::Text), Ok(json!({ outer: items })));
    }

    #[test]
    fn integers_stay_exact(number: i64) {
        prop_assert_eq!(assigned(&format!("a={number}"), Notation::Typed), Ok(json!({"a": number})));
    }
}
