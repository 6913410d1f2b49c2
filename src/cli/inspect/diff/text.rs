//! A preview as a unified diff, without the values of Secrets.

use std::fmt::Write;
use std::time::Duration;

use serde_json::Value as Json;
use similar::TextDiff;

use crate::addon::{Difference, Preview};
use crate::helm::yaml;

pub fn describe(preview: &Preview) -> String {
    // Writing to a string cannot fail.
    let mut text = String::new();
    let mut counts = [0; 3];
    for Difference { id, before, after } in &preview.differences {
        let (count, verb) = match (before, after) {
            (None, _) => (&mut counts[0], "add"),
            (Some(_), Some(_)) => (&mut counts[1], "change"),
            (Some(_), None) => (&mut counts[2], "prune"),
        };
        *count += 1;
        let mut sides = [before.clone(), after.clone()];
        if id.is("", "Secret") {
            hide_values(&mut sides);
        }
        let [before, after] =
            sides.map(|side| side.as_ref().map(yaml::to_string).unwrap_or_default());
        let lines = TextDiff::configure()
            .timeout(Duration::from_secs(2))
            .diff_lines(&before, &after);
        let _ = writeln!(
            text,
            "# {verb} {}\n{}",
            id.to_string().escape_debug(),
            lines.unified_diff()
        );
    }
    let notes = preview.notes.iter().map(|note| ("note", note));
    for (label, line) in notes.chain(preview.refusals.iter().map(|refusal| ("refused", refusal))) {
        let _ = writeln!(text, "{label}: {}", line.replace(char::is_control, " "));
    }
    let [added, changed, pruned] = counts;
    let _ = writeln!(
        text,
        "{added} to add, {changed} to change, {pruned} to prune"
    );
    text
}

/// Leaves of each value only whether it changes.
fn hide_values(sides: &mut [Option<Json>; 2]) {
    let originals = sides.clone();
    for (index, secret) in sides.iter_mut().enumerate() {
        // `kubectl apply` keeps a copy of the whole object in an annotation.
        for place in ["/data", "/stringData", "/metadata/annotations"] {
            let other = originals[1 - index]
                .as_ref()
                .and_then(|other| other.pointer(place));
            match secret.as_mut().and_then(|secret| secret.pointer_mut(place)) {
                Some(Json::Object(values)) => {
                    let is_secret = |key: &String| {
                        !place.contains("metadata") || key.ends_with("/last-applied-configuration")
                    };
                    for (key, value) in values.iter_mut().filter(|(key, _)| is_secret(key)) {
                        let changes = other
                            .and_then(|other| other.get(key))
                            .is_some_and(|other| other != value);
                        *value = if changes {
                            ["(hidden, old)", "(hidden, new)"][index]
                        } else {
                            "(hidden)"
                        }
                        .into();
                    }
                }
                None | Some(Json::Null) => {}
                Some(misshapen) => *misshapen = "(hidden)".into(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn of_a_secret_only_the_keys_show_and_which_of_them_change() {
        let copy = "kubectl.kubernetes.io/last-applied-configuration";
        let mut sides = [
            Some(
                json!({"data": {"same": "a", "other": "b"}, "metadata": {"annotations": {copy: "b", "note": "c"}}}),
            ),
            Some(json!({"data": {"same": "a", "other": "c", "new": "d"}, "stringData": "e"})),
        ];
        hide_values(&mut sides);
        let before = json!({
            "data": {"same": "(hidden)", "other": "(hidden, old)"},
            "metadata": {"annotations": {copy: "(hidden)", "note": "c"}},
        });
        let after = json!({"data": {"same": "(hidden)", "other": "(hidden, new)", "new": "(hidden)"}, "stringData": "(hidden)"});
        assert_eq!(sides, [Some(before), Some(after)]);
    }
}
