//! An object that is about to be written, and the fields in which it keeps its live value.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value as Json, json};

use super::crd_schema::widen;
use super::field_fight::{self, FieldFight, Sides};
use super::fields::{Dropping, FieldPath, Merged, Ownership, content, merge};
use crate::api::annotation::COPIED_FROM;
use crate::cluster::apply::displaced;
use crate::cluster::object::inventory::Receipt;
use crate::cluster::object::marks::{BORROWED, has_our_label, remove_label};
use crate::cluster::object::provenance::Provenance;
use crate::cluster::object::{map_at, owner};
use crate::cluster::{Desired, Entry, Foreign, Inventory, Tenure};
use crate::digest::digest;
use crate::helm::Helm;

/// A rendered object, with all that decides what is sent for it.
#[derive(Clone)]
pub struct Target {
    /// The object as it is rendered.
    pub object: Desired,
    /// The live object. None if it is assumed not to exist, which the write then checks.
    pub live: Option<Json>,
    /// The object as the server has it, if `live` shows it after a takeover that is only pretended.
    pub stored: Option<Json>,
    /// What the inventory knows of it.
    pub entry: Entry,
    /// The fields that are others' to set.
    pub ignored: Vec<FieldPath>,
    /// Whether any change to it may replace machines, as one to a class's template does.
    pub is_template: bool,
    /// The Helm version whose write behavior to follow.
    pub helm: Helm,
    /// Whether to check who owns the live object. Addons need this, since others use the same
    /// cluster.
    pub respects_owners: bool,
    /// How the write undoes the changes of an earlier trial.
    pub undo: Undo,
    /// The object's field fights, including the repair that is about to be made.
    repaired: Option<Vec<FieldFight>>,
}

/// Whether a write takes back what the trial of another revision has done to the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undo {
    /// No trial has changed it.
    Nothing,
    /// Others get their fields back, a CRD keeps its versions and fields, and an object without
    /// data is made again if it cannot be changed.
    Trial,
    /// Like `Trial`, but a field that the server still refuses to change keeps the trial's value.
    WhatIsAccepted,
}

/// What to send for a [`Target`], given one version of its live object.
pub struct Request {
    /// The rendered object with the live values that it keeps.
    pub body: Json,
    /// None if the object does not exist.
    pub merged: Option<Merged>,
    /// Whether a change to the live object could have given another body.
    pub depends_on_live: bool,
    /// The fields that are neither ours to set nor to remove.
    pub spared: Vec<FieldPath>,
    /// The placeholders that only the server's defaults have filled. They are reset if they block a
    /// write.
    pub defaulted: Vec<FieldPath>,
    contests: Vec<FieldFight>,
    unterminated: Option<FieldPath>,
    provenance: Provenance,
}

/// Charts write these where a controller is to fill in a value. `Cg==` is a newline in base64.
fn is_placeholder(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::String(text) => ["", "\n", "Cg=="].contains(&text.as_str()),
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.is_empty(),
        Json::Bool(_) | Json::Number(_) => false,
    }
}

impl Target {
    /// An object that has not been read yet.
    pub fn new(object: Desired, inventory: &Inventory) -> Self {
        let entry = inventory.get(&object.id).cloned();
        Self {
            entry: entry.unwrap_or_else(|| Entry::of(&object)),
            object,
            live: None,
            stored: None,
            ignored: Vec::new(),
            is_template: false,
            helm: Helm::default(),
            respects_owners: false,
            undo: Undo::Nothing,
            repaired: None,
        }
    }

    /// Leaves the fields at these JSON pointers to others.
    #[must_use]
    pub fn ignoring(mut self, pointers: &[&str]) -> Self {
        let path = |pointer: &&str| FieldPath::from_pointer(pointer, &self.object.body);
        self.ignored.extend(pointers.iter().map(path));
        self
    }

    /// Records whether the live object is ours or borrowed. Fails if we may not write it.
    pub fn claim(&mut self) -> Result<(), Foreign> {
        let is_loan = self.is_borrowed() && self.entry.was_written();
        match &self.live {
            _ if !self.respects_owners => {}
            Some(live) => {
                self.entry.provenance.tenure = owner::claim(&self.object, &self.entry, live)?
            }
            // The object's owner has deleted it, so there is nothing to restore.
            None if !is_loan && self.entry.provenance.tenure != Tenure::Own => {
                self.entry.provenance.tenure = Tenure::Own;
                self.entry.provenance.displaced.clear();
            }
            None => {}
        }
        Ok(())
    }

    /// Whether it is someone else's, who gets it back.
    pub fn is_borrowed(&self) -> bool {
        self.entry.provenance.tenure == Tenure::Borrowed
    }

    /// Whether the live object may be deleted to make room for this one.
    pub fn is_replaceable(&self) -> bool {
        let is_own = self.entry.provenance.tenure == Tenure::Own;
        (self.live.as_ref())
            .is_some_and(|live| is_own && !owner::is_protected(&self.object.id, live))
    }

    /// Whether it is a copied Secret or replaces one, and may be recreated for another type. A copy
    /// holds nothing that its original lacks.
    pub fn is_replaceable_copy(&self) -> bool {
        let is_copy = |it: &Json| it["metadata"]["annotations"][COPIED_FROM].is_string();
        self.object.id.is("", "Secret")
            && (is_copy(&self.object.body) || self.live.as_ref().is_some_and(is_copy))
            && self.is_replaceable()
    }

    /// Whether what was decided for the object that was read also holds for the one that exists `now`.
    pub fn holds_for(&self, now: &Json) -> bool {
        let tenure = owner::claim(&self.object, &self.entry, now);
        match &self.live {
            _ if !self.respects_owners => true,
            // The fields that are stored for its owner must be the very ones that we replace.
            live if self.is_borrowed() => live.clone().map(content) == Some(content(now.clone())),
            _ => tenure == Ok(self.entry.provenance.tenure),
        }
    }

    /// Counts the repair of these fields. Another change within `memory` is the next round of a fight.
    pub fn count_repair(&mut self, fields: &[FieldPath], memory: SignedDuration) {
        if let Some(live) = &self.live {
            let ownership = Ownership::of(live);
            let sides = self.sides(live, &ownership);
            let mut contests = field_fight::settle(&self.entry.contests, sides);
            field_fight::count_repair(&mut contests, fields, sides, memory);
            self.repaired = Some(contests);
        }
    }

    /// Whether another field manager has set one of these fields.
    pub fn has_other_manager(&self, fields: &[FieldPath]) -> bool {
        let ownership = self.live.as_ref().map(Ownership::of);
        ownership.is_some_and(|it| fields.iter().any(|field| it.manager_of(field).is_some()))
    }

    fn sides<'a>(&'a self, live: &'a Json, ownership: &'a Ownership) -> Sides<'a> {
        Sides {
            rendered: &self.object.body,
            live,
            ownership,
            now: Timestamp::now(),
        }
    }

    pub fn request(&self, live: Option<&Json>) -> Request {
        let mut request = Request {
            body: self.object.body.clone(),
            merged: None,
            depends_on_live: true,
            spared: self.ignored.clone(),
            defaulted: Vec::new(),
            contests: Vec::new(),
            unterminated: None,
            provenance: self.entry.provenance.clone(),
        };
        if self.is_borrowed()
            && !self.object.id.holds_other_data()
            && let Some(annotations) = map_at(&mut request.body, &["metadata", "annotations"])
        {
            annotations.insert(BORROWED.into(), "true".into());
        }
        let Some(live) = live else {
            self.put_back(&mut request.body, None);
            return request;
        };
        self.keep_one_way_changes(&mut request, live);
        let ownership = Ownership::of(live);

        request.contests = field_fight::settle(&self.entry.contests, self.sides(live, &ownership));
        let is_ignored = |path: &FieldPath| self.ignored.iter().any(|it| path.starts_with(it));
        request.contests.retain(|it| !is_ignored(&it.path));
        let conceded = request.contests.iter().filter(|it| it.is_conceded());
        request.spared.extend(conceded.map(|it| it.path.clone()));
        request.unterminated = self.unterminated(live);

        let placeholders = self.placeholders();
        let is_open = |path: &FieldPath| !path.get(&self.object.body).is_some_and(Json::is_object);
        request.depends_on_live = self.leave_out_pod_label(&mut request.body, live)
            || !request.spared.is_empty()
            || placeholders.iter().any(is_open)
            || self.gives_back()
            || !request.provenance.retained_schema.is_empty();
        let filled = (placeholders.iter()).filter(|path| self.is_filled(path, live, &ownership));
        let is_default = |path: &&FieldPath| ownership.manager_of(path).is_none();
        let (cleared, filled): (Vec<_>, Vec<_>) =
            filled.partition(|path| is_default(path) && self.is_new_null(path));
        request.defaulted = filled.iter().copied().filter(is_default).cloned().collect();
        for path in (request.spared.iter())
            .chain(&request.unterminated)
            .chain(filled)
        {
            // What the chart does not set, a write leaves alone anyway.
            if path.get(&request.body).is_some() {
                path.set(&mut request.body, path.get(live));
                request.depends_on_live = true;
            }
        }
        let last = self.entry.fields();
        let mut spared = displaced::spared(&self.entry.provenance.displaced, &request.body, live);
        spared.extend_from_slice(&request.spared);
        let mut merged = merge(
            &ownership,
            &request.body,
            last.as_ref(),
            &spared,
            self.dropping(),
        );
        for path in cleared {
            if !request.spared.iter().any(|spared| spared.overlaps(path)) {
                path.set(&mut merged.object, None);
                merged.needs_patch = true;
            }
        }
        merged.needs_patch |= self.put_back(&mut merged.object, Some(&ownership));
        merged.needs_patch |= self.drop_service_account(&mut merged.object, live);
        request.merged = Some(merged);
        request
    }

    /// Adding our label to a pod template would restart the pods, so one that lacks it never gets it.
    /// Returns whether it was left out.
    fn leave_out_pod_label(&self, body: &mut Json, live: &Json) -> bool {
        let lacks_it =
            self.object.id.has_labelled_pods() && !has_our_label(&live["spec"]["template"]);
        let template = body.pointer_mut("/spec/template").filter(|_| lacks_it);
        template.map(remove_label).is_some()
    }

    /// A pod template names its ServiceAccount in two fields, and the server fills each from the
    /// other. So a name that is taken back has to go from both. Returns whether it did.
    fn drop_service_account(&self, object: &mut Json, live: &Json) -> bool {
        let Some(template) = self.object.id.pod_template().filter(|_| self.gives_back()) else {
            return false;
        };
        let fields = ["serviceAccountName", "serviceAccount"]
            .map(|it| FieldPath::from_pointer(&format!("{template}/spec/{it}"), live));
        let is_dropped = |it: &FieldPath| it.get(live).is_some() && it.get(object).is_none();
        let must_go =
            fields.iter().any(is_dropped) && fields.iter().all(|it| self.is_left_open(it));
        for field in fields.iter().filter(|_| must_go) {
            field.set(object, None);
        }
        must_go
    }

    /// Whether the write returns to others the fields that the chart does not set.
    fn gives_back(&self) -> bool {
        self.is_borrowed() || self.undo != Undo::Nothing
    }

    fn dropping(&self) -> Dropping {
        if self.gives_back() {
            Dropping::OnlyOurs
        } else if self.helm.traits().applies_on_server {
            Dropping::UnlessShared
        } else {
            Dropping::Always
        }
    }

    fn is_left_open(&self, path: &FieldPath) -> bool {
        path.get(&self.object.body).is_none_or(is_placeholder)
    }

    /// Puts back the displaced values, except where someone has set another since. Returns whether there were any.
    fn put_back(&self, object: &mut Json, ownership: Option<&Ownership>) -> bool {
        let is_free = |path: &FieldPath| {
            self.is_left_open(path) && ownership.is_none_or(|it| it.manager_of(path).is_none())
        };
        self.gives_back() && displaced::put_back(&self.entry.provenance.displaced, object, is_free)
    }

    /// Keeps the changes that cannot be reverted, and avoids making such a change to a borrowed
    /// object.
    fn keep_one_way_changes(&self, request: &mut Request, live: &Json) {
        let provenance = &mut request.provenance;
        provenance
            .retained
            .retain(|it| it.applies(&self.object.body, live));
        request
            .spared
            .extend(provenance.retained.iter().map(|it| it.path.clone()));
        if self.object.id.is_crd()
            && (self.undo != Undo::Nothing || !provenance.retained_schema.is_empty())
        {
            // A later release may drop whatever else it wants to.
            let kept = std::mem::take(&mut provenance.retained_schema);
            let is_wanted =
                |name: &str| self.undo != Undo::Nothing || kept.iter().any(|it| it == name);
            provenance.retained_schema = widen(&mut request.body, live, &is_wanted);
        }
        if self.is_borrowed()
            && self.object.id.group.is_empty()
            && self.object.body["immutable"] == true
        {
            request
                .spared
                .push(FieldPath::from_pointer("/immutable", live));
        }
    }

    /// Whether this render is the first with a null here, which is how a chart removes a default.
    fn is_new_null(&self, path: &FieldPath) -> bool {
        let entry = &self.entry;
        path.get(&self.object.body).is_some_and(Json::is_null)
            && entry.is_applied()
            && !(entry.is_format_1()
                || entry.is_current(&self.object)
                || entry.filled.contains(path))
    }

    fn placeholders(&self) -> Vec<FieldPath> {
        let mut paths = FieldPath::find_all(&self.object.body, &is_placeholder);
        paths.retain(|path| !path.is_under(&["status"]));
        paths
    }

    /// Whether the placeholder has a live value that no earlier render gave it.
    fn is_filled(&self, path: &FieldPath, live: &Json, ownership: &Ownership) -> bool {
        let was_placeholder = self.entry.filled.contains(path)
            || (self.entry.is_format_1() && self.entry.is_current(&self.object));
        path.get(live).is_some_and(|value| !is_placeholder(value))
            // If the field's parts have their own managers, a write already leaves those of others
            // alone.
            && !ownership.is_granular(path)
            // A write that keeps a filled value makes us its second owner.
            && (was_placeholder || !ownership.is_ours(path) || ownership.manager_of(path).is_some())
    }

    /// The field whose final newline must stay cut off. Operator versions with state format 1 cut
    /// it off a manifest that ended in a block scalar. If adding it would restart pods, replace
    /// machines or be refused, it waits for a real change.
    fn unterminated(&self, live: &Json) -> Option<FieldPath> {
        if !self.entry.is_format_1() {
            return (self.entry.unterminated.clone())
                .filter(|_| self.entry.is_current(&self.object));
        }
        let body = &self.object.body;
        let pods = self.object.id.pod_template();
        let pods = pods.map(|pointer| FieldPath::from_pointer(pointer, body));
        let is_disruptive = |path: &FieldPath| {
            self.is_template
                || live["immutable"] == true
                || self.object.id.is("", "Pod")
                || pods.as_ref().is_some_and(|pods| path.starts_with(pods))
        };
        let bytes = |path: &FieldPath, object: &Json| {
            let text = path.get(object)?.as_str()?;
            if self.object.id.is("", "Secret") && path.is_under(&["data"]) {
                BASE64.decode(text).ok()
            } else {
                Some(text.into())
            }
        };
        let lacks_newline = |path: &FieldPath| {
            let both = bytes(path, body).zip(bytes(path, live));
            both.is_some_and(|(rendered, live)| rendered.strip_suffix(b"\n") == Some(&live))
        };
        let mut texts = FieldPath::find_all(body, &Json::is_string).into_iter();
        texts.find(|path| is_disruptive(path) && lacks_newline(path))
    }

    /// The entry for the object, once `request` has left it as `result`.
    pub fn entry_after(&self, request: Request, result: &Json) -> Entry {
        let mut filled = self.placeholders();
        let mut ours = self.object.body.clone();
        self.leave_out_pod_label(&mut ours, result);
        for path in filled.iter().rev().filter(|path| !path.is_item()) {
            path.set(&mut ours, None);
        }
        filled.retain(|path| path.get(result).is_some_and(|it| !is_placeholder(it)));
        let fields = Ownership::of(result).fields_set_by(&identity_removed(ours));
        // Record no content digest if a field was spared: once the rule is removed, the same
        // content is drift.
        let is_as_rendered = request.spared.is_empty();
        let mut provenance = request.provenance;
        provenance.displaced =
            displaced::after_write(&provenance.displaced, result, |path, is_owed| {
                self.is_left_open(path) && (self.gives_back() || !is_owed)
            });
        Entry {
            receipt: Some(Receipt {
                sent: self.object.digest.clone(),
                content: is_as_rendered.then(|| digest(&content(result.clone()))),
                owned: None,
            }),
            fields: Some(json!(fields).to_string()),
            filled,
            unterminated: request.unterminated,
            contests: self.repaired.clone().unwrap_or(request.contests),
            provenance,
            ..Entry::of(&self.object)
        }
    }
}

/// The object without the fields that no write can drop.
fn identity_removed(mut object: Json) -> Json {
    for pointer in [
        "/apiVersion",
        "/kind",
        "/status",
        "/metadata/name",
        "/metadata/namespace",
    ] {
        FieldPath::from_pointer(pointer, &object).set(&mut object, None);
    }
    object
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;

    use super::*;
    use crate::cluster::{Kind, ObjectId};

    fn secret(body: Json) -> Target {
        let object = Desired {
            id: ObjectId {
                kind: "Secret".into(),
                ..ObjectId::default()
            },
            kind: Kind::of::<Secret>(),
            source: String::new(),
            body,
            digest: "now".into(),
            has_generated_name: false,
        };
        Target::new(object, &Inventory::default())
    }

    #[test]
    fn an_ignored_field_takes_its_live_value_or_its_absence() {
        let body = json!({"spec": {"replicas": 2, "a/b": 1, "list": [{"image": "ours"}]}});
        let live = json!({"spec": {"replicas": 5, "theirs": 1, "list": [{"image": "theirs"}]}});
        let target = secret(body).ignoring(&[
            "/spec/replicas",
            "/spec/a~1b",
            "/spec/theirs",
            "/spec/list/0/image",
            "/x/y",
        ]);
        assert_eq!(
            target.request(Some(&live)).body,
            json!({"spec": {"replicas": 5, "list": [{"image": "theirs"}]}})
        );
    }

    /// The body that is sent for a Secret with this data, whose key `a` these managers have set.
    fn sent(rendered: &str, live: &str, managers: &[&str], receipt: Option<Receipt>) -> Json {
        let owner =
            |it| json!({"manager": it, "operation": "Apply", "fieldsV1": {"f:data": {"f:a": {}}}});
        let metadata = json!({"managedFields": managers.iter().map(owner).collect::<Json>()});
        let live =
            json!({"metadata": metadata, "immutable": true, "data": {"a": BASE64.encode(live)}});
        let mut target = secret(json!({"data": {"a": BASE64.encode(rendered)}}));
        target.entry.receipt = receipt;
        target.request(Some(&live)).body["data"]["a"].take()
    }

    #[test]
    fn a_filled_placeholder_stays_when_the_record_of_our_last_write_is_lost() {
        let filled = sent("", "ca", &["injector", "clusterstack"], None);
        assert_eq!(filled, BASE64.encode("ca"));
        assert_eq!(sent("", "earlier", &["clusterstack"], None), "");
    }

    #[test]
    fn an_immutable_secret_of_format_1_is_not_written_for_its_last_newline() {
        let format_1 = Receipt {
            owned: Some(String::new()),
            ..Receipt::default()
        };
        let kept = sent("key\n", "key", &["clusterstack"], Some(format_1));
        assert_eq!(kept, BASE64.encode("key"));
    }
}
