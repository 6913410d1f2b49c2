//! Live values that a takeover keeps in place of rendered ones.
//!
//! A field is kept for as long as the chart renders the same for it. A generated text is also
//! replaced wherever else it turns up, so that a password stays one password when a chart moves
//! it or changes the file around it.

#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use self::text::{cores, decoded, is_pem, pems, rewrite, visit_differences};
use crate::cluster::{Desired, FieldPath, FieldSet, ObjectId};
use crate::digest::digest;
use crate::engine::is_leaf_expired;

/// A shorter text could turn up by chance.
const SHORTEST_TEXT: usize = 8;
/// Later than our own certificates are renewed, since this may cost an authority.
const RENEW_AHEAD: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inherited {
    fields: Vec<Field>,
    /// The live text for each one that we generate.
    texts: BTreeMap<String, String>,
    /// The digests of the keys and certificates that were rendered at the takeover.
    pems: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Field {
    id: ObjectId,
    pointer: String,
    /// The digest of the rendered value.
    rendered: String,
    live: Json,
    /// For a pod template: the digest of the release and the values that it is held for.
    held_for: Option<String>,
}

impl Inherited {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Keeps the live value of each field in which `other`, a render with other randomness, differs.
    /// `live` is null if the object does not exist. The `known` fields hold values of our own.
    pub fn keep_generated(
        &mut self,
        object: &Desired,
        other: &Json,
        live: &Json,
        known: Option<&FieldSet>,
    ) {
        self.pems.extend(pems(&object.body).iter().map(digest));
        visit_differences([&object.body, other, live], "", &mut |pointer, values| {
            let path = FieldPath::from_pointer(pointer, &object.body);
            if known.is_some_and(|known| known.contains(&path, live)) {
                return;
            }
            self.keep(object, pointer, values[2].clone(), None);
            let [Some(ours), Some(other), Some(live)] = values.map(decoded) else {
                return;
            };
            // Only what is base64 in all three is compared decoded.
            let is_encoded = ours.1 && other.1 && live.1;
            let texts = if is_encoded {
                [&*ours.0, &other.0, &live.0]
            } else {
                values.map(|it| it.as_str().unwrap_or_default())
            };
            let [ours, _, live] = if is_pem(texts[0]) {
                texts
            } else {
                cores(texts)
            };
            if ours.len() >= SHORTEST_TEXT && !is_checksum(pointer) {
                self.texts.entry(ours.into()).or_insert_with(|| live.into());
            }
        });
    }

    /// Keeps the live pod template at `pointer` for as long as the occasion lasts.
    pub fn hold(&mut self, object: &Desired, pointer: &str, mut live: Json, occasion: &str) {
        // As ours, it would undo each `kubectl rollout restart`.
        if let Some(Json::Object(annotations)) = live.pointer_mut("/metadata/annotations") {
            annotations.remove("kubectl.kubernetes.io/restartedAt");
        }
        self.keep(object, pointer, live, Some(occasion.into()));
    }

    fn keep(&mut self, object: &Desired, pointer: &str, live: Json, held_for: Option<String>) {
        (self.fields).retain(|field| field.id != object.id || field.pointer != pointer);
        self.fields.push(Field {
            id: object.id.clone(),
            pointer: pointer.into(),
            rendered: digest(&object.body.pointer(pointer)),
            live,
            held_for,
        });
    }

    /// Puts what still stands into a chart's render, and returns the objects whose pods are held.
    pub fn lay_over(
        &mut self,
        mut objects: Vec<&mut Desired>,
        occasion: &str,
        now: Timestamp,
    ) -> Vec<ObjectId> {
        if self.fields.is_empty() && self.texts.is_empty() {
            return Vec::new();
        }
        self.drop_lapsed(&objects, occasion, now);
        // The longest first, since it may contain another.
        let mut texts: Vec<_> = self.texts.iter().collect();
        texts.sort_by_key(|(ours, _)| std::cmp::Reverse(ours.len()));
        let mut replace = |text: &str| {
            let found = texts.iter().filter(|(ours, _)| text.contains(*ours));
            found.fold(None, |so_far: Option<String>, (ours, live)| {
                Some(so_far.as_deref().unwrap_or(text).replace(*ours, live))
            })
        };
        let mut held = Vec::new();
        for object in &mut objects {
            let mut is_changed = rewrite(&mut object.body, &mut replace);
            if let Some(name) = object.body.pointer_mut("/metadata/name") {
                // A generated name is the object's identity by now.
                *name = object.id.name.as_str().into();
            }
            for field in self.fields.iter().filter(|field| field.id == object.id) {
                if let Some(value) = object.body.pointer_mut(&field.pointer) {
                    value.clone_from(&field.live);
                    is_changed = true;
                    held.extend(field.held_for.as_ref().map(|_| field.id.clone()));
                }
            }
            if is_changed {
                object.digest = digest(&object.body);
            }
        }
        held
    }

    /// A new certificate is signed by our authority, so its subchart's keys all go together.
    fn drop_lapsed(&mut self, objects: &[&mut Desired], occasion: &str, now: Timestamp) {
        let needs_ours = |pem: &String| match self.texts.get(pem) {
            Some(live) => is_leaf_expired(live.as_bytes(), now + RENEW_AHEAD),
            None => !self.pems.contains(&digest(pem)),
        };
        let rotating = objects
            .iter()
            .filter(|object| pems(&object.body).iter().any(needs_ours));
        let rotating: BTreeSet<_> = rotating.map(|object| subchart(object)).collect();
        for object in objects {
            let is_rotating = rotating.contains(subchart(object));
            for pem in pems(&object.body).iter().filter(|_| is_rotating) {
                self.texts.remove(pem);
            }
            self.fields.retain(|field| {
                let follows_keys = || {
                    is_checksum(&field.pointer)
                        || (field.live.is_string() && !pems(&field.live).is_empty())
                };
                field.id != object.id
                    || (field.rendered == digest(&object.body.pointer(&field.pointer))
                        && field.held_for.as_ref().is_none_or(|held| held == occasion)
                        && !(is_rotating && follows_keys()))
            });
        }
    }
}

/// Generated annotations of a pod template are there to restart the pods when a secret changes.
fn is_checksum(pointer: &str) -> bool {
    pointer.contains("/template/metadata/annotations/")
}

fn subchart(object: &Desired) -> &str {
    object
        .source
        .split("/templates/")
        .next()
        .unwrap_or_default()
}
