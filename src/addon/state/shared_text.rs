//! Storing each long text of the state once.
//!
//! During a trial the state has every chart's keys and `lookup` answers up to three times, too far
//! apart for gzip to notice. A repeated text becomes a NUL and its place in the list `texts`.

use std::collections::HashMap;

use serde_json::Value as Json;

/// gzip does well enough with shorter ones.
const SHORTEST: usize = 48;
// `MARK` and `LIST` are stored, so changing them needs a migration.
const MARK: char = '\0';
const LIST: &str = "texts";

/// Replaces the repeated texts of a JSON object.
pub fn fold(state: &mut Json) {
    let mut counts = HashMap::<String, usize>::new();
    for_each_text(state, &mut |text| {
        // A text that looks like a reference must be stored as one, however short it is.
        if text.len() >= SHORTEST || text.starts_with(MARK) {
            *counts.entry(text.clone()).or_default() += 1 + usize::from(text.starts_with(MARK));
        }
    });
    let (mut places, mut texts) = (HashMap::new(), Vec::new());
    for_each_text(state, &mut |text| {
        if counts.get(text).is_some_and(|count| *count > 1) {
            let place = places.entry(text.clone()).or_insert_with(|| {
                texts.push(text.clone());
                texts.len() - 1
            });
            *text = format!("{MARK}{place}");
        }
    });
    if !texts.is_empty() {
        state[LIST] = texts.into();
    }
}

/// Reverses [`fold`]. None if a reference is invalid, or the texts would exceed `max_bytes`.
pub fn unfold(mut state: Json, max_bytes: u64) -> Option<Json> {
    let Some(Json::Array(texts)) = state.as_object_mut()?.remove(LIST) else {
        return Some(state);
    };
    let mut room = Some(max_bytes);
    for_each_text(&mut state, &mut |text| {
        if let Some(place) = text.strip_prefix(MARK) {
            let whole = place
                .parse()
                .ok()
                .and_then(|it: usize| texts.get(it)?.as_str());
            room = room
                .zip(whole)
                .and_then(|(room, whole)| room.checked_sub(whole.len() as u64));
            whole
                .filter(|_| room.is_some())
                .unwrap_or_default()
                .clone_into(text);
        }
    });
    room.map(|_| state)
}

fn for_each_text(value: &mut Json, visit: &mut impl FnMut(&mut String)) {
    match value {
        Json::String(text) => visit(text),
        Json::Array(items) => items.iter_mut().for_each(|it| for_each_text(it, visit)),
        Json::Object(fields) => fields.values_mut().for_each(|it| for_each_text(it, visit)),
        Json::Null | Json::Bool(_) | Json::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_texts_come_back_and_a_repeated_one_is_stored_once() {
        let long = "key".repeat(SHORTEST);
        let pool = [
            "",
            "short",
            "\0",
            "\u{0}0",
            "\u{0}7",
            &long,
            &format!("\0{long}"),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut texts = || {
                (0..random.usize(..6))
                    .map(|_| pool[random.usize(..pool.len())])
                    .collect::<Vec<_>>()
            };
            let state = json!({"charts": {"a": texts(), "texts": texts()}, "wayBack": [texts()]});
            let mut folded = state.clone();
            fold(&mut folded);
            assert!(folded.to_string().matches(&long).count() <= 2, "{folded}");
            assert_eq!(unfold(folded, 1 << 20), Some(state));
        }
    }

    #[test]
    fn a_false_reference_and_a_bomb_are_refused() {
        assert_eq!(unfold(json!({"texts": [], "a": "\u{0}0"}), 100), None);
        let bomb = json!({"texts": ["x".repeat(60)], "a": ["\u{0}0", "\u{0}0"]});
        assert_eq!(unfold(bomb, 100), None);
    }
}
