//! How an object changes, as lines that are safe to show. Nothing here does I/O.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use serde::Serialize;
use serde_json::Value as Json;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::addon::render::generated::pem;
use crate::addon::render::values::{HIDDEN, Secrets};
use crate::cluster::{self, FieldPath, ObjectId};

pub const GENERATED: &str = "(generated)";
const PEM: &str = "(a certificate or a key)";
/// The maps of a workload. The server stores a null in them as an empty text or a zero.
const MAPS: [&str; 9] = [
    "labels",
    "annotations",
    "matchLabels",
    "nodeSelector",
    "limits",
    "requests",
    "overhead",
    "volumeAttributes",
    "options",
];
static PEM_BLOCKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)(-----BEGIN .*?-----END [^-]*-----\s*)+").expect("a valid pattern")
});
/// After this, two long texts are compared coarsely.
const DIFF_TIME: Duration = Duration::from_secs(2);
/// An MD5 in hex. A chart puts such a digest of its configuration on its pods, to restart them.
const SHORTEST_CHECKSUM: usize = 32;

/// A value that a field loses or gets. A text has one for each of its lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FieldChange {
    #[serde(rename = "added")]
    pub is_added: bool,
    pub path: String,
    pub value: String,
}

/// What must not be shown of one object.
#[derive(Clone, Copy)]
pub struct Screen<'a> {
    pub id: &'a ObjectId,
    pub secrets: &'a Secrets,
    /// The values of its fields in which something random has landed.
    pub generated: &'a [&'a Json],
}

/// A field's path, and its value or one line of that.
type Line = (String, String);

impl Screen<'_> {
    /// The changes at these paths.
    pub fn changes(
        self,
        paths: &[FieldPath],
        before: Option<&Json>,
        after: &Json,
    ) -> Vec<FieldChange> {
        let mut changes = Vec::new();
        for path in paths {
            let [old, new] = [before, Some(after)].map(|object| {
                let mut lines = Vec::new();
                if let Some(value) = object.and_then(|it| path.get(it)) {
                    self.flatten(&path.to_string(), value, &mut lines);
                }
                lines
            });
            let known = changes.len();
            let deadline = Instant::now().checked_add(DIFF_TIME);
            for step in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
                if step.tag() != DiffTag::Equal {
                    changes.extend(old[step.old_range()].iter().map(|it| change(false, it)));
                    changes.extend(new[step.new_range()].iter().map(|it| change(true, it)));
                }
            }
            // All that differs is hidden.
            if changes.len() == known {
                let shown = match &new[..] {
                    [only] => only.1.clone(),
                    _ => HIDDEN.into(),
                };
                changes.push(change(!new.is_empty(), &(path.to_string(), shown)));
            }
        }
        changes
    }

    fn flatten(self, path: &str, value: &Json, lines: &mut Vec<Line>) {
        match value {
            Json::Object(fields) if !fields.is_empty() => {
                for (key, value) in fields {
                    let dot = if path.is_empty() { "" } else { "." };
                    self.flatten(&format!("{path}{dot}{key}"), value, lines);
                }
            }
            // Without an index, an item that has only moved is the same line.
            Json::Array(items) if !items.is_empty() => {
                for item in items {
                    self.flatten(&format!("{path}[]"), item, lines);
                }
            }
            _ => {
                let text = self.show(path, value);
                lines.extend(
                    text.split('\n')
                        .map(|line| (path.to_owned(), line.to_owned())),
                );
            }
        }
    }

    fn show(self, path: &str, value: &Json) -> String {
        let mut text = (value.as_str()).map_or_else(|| value.to_string(), str::to_owned);
        let is_checksum = path.contains("annotations.")
            && text.len() >= SHORTEST_CHECKSUM
            && text.bytes().all(|it| it.is_ascii_hexdigit());
        let is_data = ["data", "stringData"].iter().any(|it| path.starts_with(it))
            || path.ends_with("/last-applied-configuration");
        if self.id.is("", "Secret") && is_data {
            HIDDEN.into()
        } else if is_checksum {
            "(a checksum)".into()
        } else if self.generated.contains(&value) && !text.contains('\n') {
            GENERATED.into()
        } else {
            // It may be in base64, and the rest of the text may still tell two changes apart.
            if let Some(decoded) = pem::text(value) {
                text = PEM_BLOCKS
                    .replace_all(&decoded, format!("{PEM}\n"))
                    .trim_end()
                    .into();
            }
            self.secrets.hide(&mut text);
            text
        }
    }
}

fn change(is_added: bool, (path, value): &Line) -> FieldChange {
    FieldChange {
        is_added,
        path: path.clone(),
        value: value.clone(),
    }
}

/// The paths at which a write changes an object. Ignored fields keep their values.
pub fn changed_paths(before: &Json, after: &Json, ignored: &[FieldPath]) -> Vec<FieldPath> {
    if ignored.is_empty() {
        return cluster::differences(before, after);
    }
    let mut before = before.clone();
    for path in ignored {
        path.set(&mut before, path.get(after));
    }
    cluster::differences(&before, after)
}

/// Whether a workload's field only seems to change, because the server stores no null and no empty
/// list there. It does store some empty maps, such as a `securityContext`.
pub fn is_unstored(id: &ObjectId, path: &FieldPath, sides: [&Json; 2]) -> bool {
    let is_map_entry = path.parent_key().is_some_and(|it| MAPS.contains(&it));
    let is_nothing =
        |it: &Json| (it.is_null() && !is_map_entry) || it.as_array().is_some_and(Vec::is_empty);
    let values = sides.map(|it| path.get(it));
    // A field that neither side has comes from a webhook.
    id.keeps_pods_running()
        && values != [None, None]
        && values.into_iter().flatten().all(is_nothing)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(kind: &str, before: &Json, after: &Json) -> Vec<String> {
        let mut secrets = Secrets::default();
        secrets.learn(&json!(["hunter2", "hunter3"]));
        let screen = Screen {
            id: &ObjectId {
                kind: kind.into(),
                ..ObjectId::default()
            },
            secrets: &secrets,
            generated: &[&json!("x7Qp")],
        };
        let changes = screen.changes(&changed_paths(before, after, &[]), Some(before), after);
        let line = |it: FieldChange| {
            format!(
                "{}{}: {}",
                if it.is_added { '+' } else { '-' },
                it.path,
                it.value
            )
        };
        changes.into_iter().map(line).collect()
    }

    #[test]
    fn a_field_that_goes_is_no_addition_when_its_value_is_not_known() {
        let screen = Screen {
            id: &ObjectId::default(),
            secrets: &Secrets::default(),
            generated: &[],
        };
        let after = json!({});
        let changes = screen.changes(&changed_paths(&json!({"a": 1}), &after, &[]), None, &after);
        assert_eq!(changes, [change(false, &("a".into(), HIDDEN.into()))]);
    }

    #[test]
    fn what_the_server_does_not_store_is_no_change_of_a_workload() {
        let before = json!({"full": [1], "gone": [], "labels": {}, "list": null});
        let after = json!({"full": [], "labels": {"a": null}, "list": [], "map": {}, "null": null});
        for (group, expected) in [
            ("apps", "full labels.a map injected"),
            ("example.org", "full gone labels.a list map null injected"),
        ] {
            let id = ObjectId {
                group: group.into(),
                kind: "Deployment".into(),
                ..ObjectId::default()
            };
            let mut paths = changed_paths(&before, &after, &[]);
            // Only a dry run has shown this one.
            paths.extend(changed_paths(&json!({}), &json!({"injected": 1}), &[]));
            paths.retain(|it| !is_unstored(&id, it, [&before, &after]));
            let paths: Vec<_> = paths.iter().map(ToString::to_string).collect();
            assert_eq!(paths.join(" "), expected);
        }
    }

    #[test]
    fn only_what_differs_is_shown_and_no_secret() {
        let checksum = |digit: &str| json!({"annotations": {"sum": digit.repeat(64)}});
        let pem = format!(
            "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----",
            "A".repeat(99)
        );
        for (kind, before, after, expected) in [
            (
                "ConfigMap",
                json!({}),
                json!({"a": format!("{pem}\n{pem}\nmode: b")}),
                &["+a: (a certificate or a key)", "+a: mode: b"][..],
            ),
            (
                "ConfigMap",
                json!({"data": {"a": "1\n2\n3", "same": "x"}}),
                json!({"data": {"a": "1\nb\n3", "same": "x"}}),
                &["-data.a: 2", "+data.a: b"][..],
            ),
            (
                "Pod",
                json!({"args": ["a", "c"]}),
                json!({"args": ["a", "b", "c"]}),
                &["+args[]: b"],
            ),
            (
                "Pod",
                json!({}),
                json!({"a": {"b": 1, "c": []}}),
                &["+a.b: 1", "+a.c: []"],
            ),
            (
                "Pod",
                json!({"url": "u:hunter2@h"}),
                json!({"url": "u:hunter3@h"}),
                &["+url: u:(hidden)@h"],
            ),
            (
                "Pod",
                checksum("a"),
                checksum("b"),
                &["+annotations.sum: (a checksum)"],
            ),
            (
                "Pod",
                json!({}),
                json!({"token": "x7Qp"}),
                &["+token: (generated)"],
            ),
            (
                "Secret",
                json!({"data": {"a": "MQ=="}}),
                json!({"data": {"a": "Mg=="}}),
                &["+data.a: (hidden)"],
            ),
            (
                "Secret",
                json!({}),
                json!({"data": "misshapen"}),
                &["+data: (hidden)"],
            ),
        ] {
            assert_eq!(shown(kind, &before, &after), expected);
        }
    }
}
