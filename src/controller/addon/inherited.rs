//! Live values that a takeover keeps in place of rendered ones.
//!
//! Each stands in for one rendered value, and goes when the chart renders another.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::cluster::{Desired, ObjectId, digest};
use crate::template::functions::certificates::is_due_for_renewal;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inherited(Vec<Kept>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Kept {
    id: ObjectId,
    pointer: String,
    /// The digest of the rendered value.
    rendered: String,
    live: Json,
    /// For a pod template: the digest of the release and the values that it is held for.
    held_for: Option<String>,
}

impl Kept {
    /// A key or certificate, plain or in base64.
    fn pem(&self) -> Option<Vec<u8>> {
        let text = self.live.as_str()?;
        let bytes = BASE64_STANDARD.decode(text).unwrap_or_else(|_| text.into());
        bytes
            .trim_ascii_start()
            .starts_with(b"-----BEGIN")
            .then_some(bytes)
    }
}

/// Where a kind has its pod template.
pub fn pod_template(id: &ObjectId) -> Option<&'static str> {
    match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet") | ("batch", "Job") => {
            Some("/spec/template")
        }
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template"),
        _ => None,
    }
}

impl Inherited {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps the live value of each field in which `other`, a render with other randomness, differs.
    pub fn keep_generated(&mut self, object: &Desired, other: &Json, live: &Json) {
        self.0.retain(|kept| kept.id != object.id);
        visit_generated([&object.body, other, live], "", &mut |pointer, live| {
            self.keep(object, pointer, live, None);
        });
    }

    /// Keeps the live value at `pointer`. With `held_for`, only while that occasion lasts.
    pub fn keep(&mut self, object: &Desired, pointer: &str, live: &Json, held_for: Option<&str>) {
        self.0.push(Kept {
            id: object.id.clone(),
            pointer: pointer.into(),
            rendered: digest(&object.body.pointer(pointer)),
            live: live.clone(),
            held_for: held_for.map(Into::into),
        });
    }

    /// Puts what still stands into a chart's render, and returns the objects whose pods are held.
    pub fn lay_over(
        &mut self,
        objects: &mut [Desired],
        occasion: &str,
        now: Timestamp,
    ) -> Vec<ObjectId> {
        let object_of = |kept: &Kept| objects.iter().find(|object| object.id == kept.id);
        let has_lapsed = |kept: &Kept, object: &Desired| {
            kept.rendered != digest(&object.body.pointer(&kept.pointer))
                || kept.held_for.as_ref().is_some_and(|held| held != occasion)
        };
        // A new certificate is signed by our authority, so its subchart's keys all go together.
        let rotating: BTreeSet<_> = (self.0.iter())
            .filter_map(|kept| {
                let (object, pem) = (object_of(kept)?, kept.pem()?);
                (has_lapsed(kept, object) || is_due_for_renewal(&pem, now))
                    .then(|| subchart(object))
            })
            .collect();
        self.0.retain(|kept| {
            object_of(kept).is_none_or(|object| {
                // Such annotations are checksums, which restart the pods that use the keys.
                let follows_keys = kept.pem().is_some()
                    || kept.pointer.contains("/template/metadata/annotations/");
                !(has_lapsed(kept, object) || (follows_keys && rotating.contains(subchart(object))))
            })
        });

        let mut held = Vec::new();
        for object in objects {
            for kept in self.0.iter().filter(|kept| kept.id == object.id) {
                if let Some(field) = object.body.pointer_mut(&kept.pointer) {
                    field.clone_from(&kept.live);
                    object.digest = digest(&object.body);
                    held.extend(kept.held_for.as_ref().map(|_| kept.id.clone()));
                }
            }
        }
        held
    }
}

fn subchart(object: &Desired) -> &str {
    object
        .source
        .split("/templates/")
        .next()
        .unwrap_or_default()
}

/// Calls `found` with the pointer and the live value of each leaf in which two renders differ.
fn visit_generated(
    [ours, other, live]: [&Json; 3],
    pointer: &str,
    found: &mut impl FnMut(&str, &Json),
) {
    match ours {
        _ if ours == other || live.is_null() => {}
        Json::Object(fields) => {
            for (key, value) in fields {
                let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                visit_generated([value, &other[key], &live[key]], &pointer, found);
            }
        }
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                // Others may have added to a list of containers or variables.
                let mut namesakes = live.as_array().into_iter().flatten();
                let live = match &item["name"] {
                    Json::Null => &live[index],
                    name => namesakes
                        .find(|it| it["name"] == *name)
                        .unwrap_or(&Json::Null),
                };
                visit_generated(
                    [item, &other[index], live],
                    &format!("{pointer}/{index}"),
                    found,
                );
            }
        }
        _ => found(pointer, live),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;
    use serde_json::json;

    use super::*;
    use crate::cluster::Kind;

    fn render(source: &str, data: &Json) -> Desired {
        Desired {
            id: ObjectId {
                name: source.into(),
                ..ObjectId::default()
            },
            kind: Kind::of::<Secret>(),
            source: source.into(),
            body: data.clone(),
            digest: digest(data),
        }
    }

    #[test]
    fn a_subcharts_keys_go_together_and_its_password_stays() {
        let pem = |name: &str| format!("-----BEGIN {name}");
        let data = |key: &str, ca: &str, password: &str| json!({"tls/key": pem(key), "ca": pem(ca), "env": [{"name": "P", "value": password}]});
        let (ours, other, live) = (
            data("a", "a", "a"),
            data("b", "b", "b"),
            data("c", "c", "c"),
        );
        let sources = ["x/templates/a", "x/charts/y/templates/a"];
        let mut inherited = Inherited::default();
        for source in sources {
            inherited.keep_generated(&render(source, &ours), &other, &live);
        }
        let mut lay_over = |first: &Json| {
            let mut objects = [render(sources[0], first), render(sources[1], &ours)];
            inherited.lay_over(&mut objects, "", Timestamp::now());
            objects.map(|object| object.body)
        };
        assert_eq!(lay_over(&ours), [live.clone(), live.clone()]);
        assert_eq!(
            lay_over(&data("new", "a", "a")),
            [data("new", "a", "c"), live.clone()]
        );
        assert_eq!(
            lay_over(&data("new", "a", "set")),
            [data("new", "a", "set"), live]
        );
    }
}
