//! Live values that a takeover keeps in place of rendered ones.
//!
//! A field keeps its live value as long as the chart renders the same value for it. A generated
//! text is also replaced wherever else it appears, so that a password survives when a chart moves
//! it or changes the file around it.
//!
//! When an inherited certificate is about to expire, its subchart switches to the certificates that
//! we generate. If the key of the live CA is known, the ledger adopts that CA first, so that it
//! signs them.

#[cfg(test)]
mod tests;
mod text;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use self::text::{cores, decoded, is_pem, pems, rewrite, visit_differences};
use super::generated::{ReplacedRoots, pem};
use crate::cluster::{Desired, FieldPath, FieldSet, ObjectId};
use crate::digest::digest;
use crate::helm::{Certificate, Digest, Facts, ParsedCertificate, PrivateKeys, is_leaf_expired};

/// The shortest text to replace. A shorter text could match by chance.
const SHORTEST_TEXT: usize = 8;
/// How long before expiry an inherited certificate is replaced. This is later than for our own,
/// since it may also replace the CA.
const RENEW_AHEAD: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inherited {
    fields: Vec<Field>,
    /// The live text for each one that we generate.
    texts: BTreeMap<String, String>,
    /// The digests of the keys and certificates that were rendered at the takeover. They are
    /// stored, so changing them needs a migration.
    pems: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "ReplacedRoots::is_empty")]
    replaced: ReplacedRoots,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Field {
    id: ObjectId,
    pointer: String,
    /// The digest of the rendered value. It is stored, so changing it needs a migration.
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
        // Leave out `restartedAt`. If we applied it, we would undo each `kubectl rollout restart`.
        if let Some(Json::Object(annotations)) = live.pointer_mut("/metadata/annotations") {
            annotations.remove("kubectl.kubernetes.io/restartedAt");
        }
        self.keep(object, pointer, live, Some(occasion.into()));
    }

    /// Whether a pod template of one of these objects is held.
    pub fn holds_pods_of(&self, ids: &BTreeSet<ObjectId>) -> bool {
        (self.fields.iter()).any(|it| it.held_for.is_some() && ids.contains(&it.id))
    }

    /// Drops what an earlier takeover has kept of these objects.
    pub fn forget(&mut self, ids: &BTreeSet<ObjectId>) {
        self.fields.retain(|it| !ids.contains(&it.id));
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

    /// Puts the inherited values that are still valid into a chart's render. Returns the objects
    /// whose pod templates are held.
    pub fn lay_over(
        &mut self,
        mut objects: Vec<&mut Desired>,
        occasion: &str,
        now: Timestamp,
    ) -> Vec<ObjectId> {
        if self.fields.is_empty() && self.texts.is_empty() && self.replaced.is_empty() {
            return Vec::new();
        }
        self.drop_lapsed(&objects, occasion, now);
        let (mut held, mut replace) = (Vec::new(), self.replacer());
        for object in &mut objects {
            let mut is_changed = replace(object);
            for field in self.fields.iter().filter(|field| field.id == object.id) {
                if let Some(value) = object.body.pointer_mut(&field.pointer) {
                    value.clone_from(&field.live);
                    is_changed = true;
                    held.extend(field.held_for.as_ref().map(|_| field.id.clone()));
                }
            }
            if self.replaced.add_to_bundles(&mut object.body) || is_changed {
                object.digest = digest(&object.body);
            }
        }
        held
    }

    /// Puts the live texts into an object in place of ours, and says whether it had any.
    pub fn replacer(&self) -> impl FnMut(&mut Desired) -> bool {
        // Replace the longest texts first, since they may contain shorter ones.
        let mut texts: Vec<_> = self.texts.iter().collect();
        texts.sort_by_key(|(ours, _)| std::cmp::Reverse(ours.len()));
        let mut replace = move |text: &str| {
            let found = texts.iter().filter(|(ours, _)| text.contains(*ours));
            found.fold(None, |so_far: Option<String>, (ours, live)| {
                Some(so_far.as_deref().unwrap_or(text).replace(*ours, live))
            })
        };
        move |object| {
            let is_changed = !self.texts.is_empty() && rewrite(&mut object.body, &mut replace);
            if let Some(name) = object.body.pointer_mut("/metadata/name") {
                // A generated name is the object's identity by now.
                *name = object.id.name.as_str().into();
            }
            is_changed
        }
    }

    /// The live texts that take the place of generated ones.
    pub fn live_texts(&self) -> impl Iterator<Item = &str> {
        self.texts.values().map(String::as_str)
    }

    /// The live authorities, with their keys, that are to sign a render's new certificates. Each
    /// comes with the identity of the generated one whose place it takes.
    pub fn authorities_to_keep<'a>(
        &self,
        objects: impl Iterator<Item = &'a Desired>,
        now: Timestamp,
    ) -> Vec<(Digest, Certificate)> {
        if self.texts.is_empty() {
            return Vec::new();
        }
        let rotating = self.rotating(objects, now).into_values();
        rotating
            .flat_map(|pems| self.live_authorities(&pems))
            .collect()
    }

    /// The fingerprints of our certificates for which inherited ones are applied. They must not be
    /// renewed: a renewed one would no longer match, and the inherited one would be dropped early.
    /// Certificates that `objects` need now are left out.
    pub fn hidden<'a>(
        &self,
        objects: impl Iterator<Item = &'a Desired>,
        now: Timestamp,
    ) -> BTreeSet<Digest> {
        let fingerprints = |text: &String| -> Vec<_> {
            (ParsedCertificate::all_in(text).map(|it| it.facts.fingerprint)).collect()
        };
        let hidden = self.texts.iter().flat_map(|(ours, live)| {
            let live = fingerprints(live);
            (fingerprints(ours).into_iter()).filter(move |it| !live.contains(it))
        });
        let hidden: BTreeSet<_> = hidden.collect();
        if hidden.is_empty() {
            return hidden;
        }
        let rotating = self.rotating(objects, now);
        &hidden - &rotating.values().flatten().flat_map(fingerprints).collect()
    }

    /// The inherited CA that is applied in place of our CA with this fingerprint.
    pub fn stand_in(&self, fingerprint: Digest) -> Option<Facts> {
        let authority = |text: &str| pem::last_authority(text).map(|it| it.facts);
        let is_ours = |text: &str| authority(text).is_some_and(|it| it.fingerprint == fingerprint);
        let (_, live) = self.texts.iter().find(|(ours, _)| is_ours(ours))?;
        authority(live)
    }

    /// The subcharts that need our certificates now, each with its rendered keys and certificates.
    fn rotating<'a>(
        &self,
        objects: impl Iterator<Item = &'a Desired>,
        now: Timestamp,
    ) -> BTreeMap<&'a str, Vec<String>> {
        let deadline = now + RENEW_AHEAD;
        let needs_ours = |ours: &String| match self.texts.get(ours) {
            Some(live) if is_leaf_expired(live.as_bytes(), deadline) => true,
            // An authority that the chart reads back is the same in both, and the render renews it.
            Some(live) => {
                live != ours
                    && pem::last_authority(live).is_some_and(|it| it.facts.not_after <= deadline)
            }
            None => !self.pems.contains(&digest(ours)),
        };
        let mut subcharts = BTreeMap::<_, Vec<_>>::new();
        for object in objects {
            (subcharts.entry(subchart(object)).or_default()).extend(pems(&object.body));
        }
        subcharts.retain(|_, pems| pems.iter().any(needs_ours) || self.has_broken_chain(pems));
        subcharts
    }

    /// Whether a certificate of ours would be applied beside a live authority that has not signed it.
    fn has_broken_chain(&self, rendered: &[String]) -> bool {
        let is_hidden = |ours: &&String| self.texts.get(*ours).is_some_and(|live| live != *ours);
        let hidden = rendered.iter().filter(is_hidden);
        let hidden = hidden.filter_map(|it| pem::last_authority(it));
        let hidden: BTreeSet<_> = hidden.map(|it| it.subject).collect();
        let applied = rendered.iter().filter(|it| !self.texts.contains_key(*it));
        (applied.filter_map(|it| ParsedCertificate::first_in(it)))
            .any(|it| !it.facts.is_authority() && hidden.contains(&it.issuer))
    }

    /// Pairs the identity of each rendered CA with the live CA that replaces it, if the live CA's
    /// key is known.
    fn live_authorities(&self, rendered: &[String]) -> Vec<(Digest, Certificate)> {
        let rendered = rendered.iter().filter_map(|it| pem::last_authority(it));
        let rendered: BTreeSet<_> = rendered.map(|it| it.identity).collect();
        let keys = LazyCell::new(|| PrivateKeys::among(self.texts.values()));
        let pairs = self.texts.iter().filter_map(|(ours, live)| {
            let ours = pem::last_authority(ours).filter(|it| rendered.contains(&it.identity))?;
            let live = pem::last_authority(live)
                .filter(|it| it.is_like_generated && it.identity != ours.identity)?;
            Some((ours.identity, live.with_key(&keys)?))
        });
        pairs.collect()
    }

    /// Drops the inherited values that no longer apply. A subchart's keys and certificates are
    /// dropped together, since our CA signs the new ones.
    fn drop_lapsed(&mut self, objects: &[&mut Desired], occasion: &str, now: Timestamp) {
        let mut rotating = self.rotating(objects.iter().map(|it| &**it), now);
        // These wait for a render with the live authority.
        rotating.retain(|_, pems| self.live_authorities(pems).is_empty());
        for pems in rotating.values() {
            self.drop_texts(pems);
        }
        for object in objects {
            let is_rotating = rotating.contains_key(subchart(object));
            let has_lapsed = |field: &mut Field| {
                let follows_keys = || {
                    is_checksum(&field.pointer)
                        || (field.live.is_string() && !pems(&field.live).is_empty())
                };
                field.id == object.id
                    && (field.rendered != digest(&object.body.pointer(&field.pointer))
                        || field.held_for.as_ref().is_some_and(|held| held != occasion)
                        || (is_rotating && follows_keys()))
            };
            for field in self.fields.extract_if(.., has_lapsed) {
                let is_bundle = field.pointer.rsplit('/').next() == Some(ReplacedRoots::FIELD);
                if let Some(ours) = object.body.pointer(&field.pointer).filter(|_| is_bundle) {
                    let [old, new] = [&field.live, ours].map(pem::certificates);
                    self.replaced.note(&old, &new);
                }
            }
        }
        self.replaced.drop_expired(now);
    }

    /// Forgets the live texts for these rendered ones, but for the key of an authority that stays.
    fn drop_texts(&mut self, rendered: &[String]) {
        let authorities: Vec<ParsedCertificate> =
            (rendered.iter().filter_map(|it| pem::last_authority(it))).collect();
        let is_key_in_use = |live: &String| {
            let keys = PrivateKeys::among([live]);
            authorities.iter().any(|it| it.with_key(&keys).is_some())
        };
        for ours in rendered {
            if (self.texts.get(ours)).is_some_and(|live| live == ours || !is_key_in_use(live)) {
                self.texts.remove(ours);
            }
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
