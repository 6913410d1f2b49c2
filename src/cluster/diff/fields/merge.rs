//! The three-way merge: the live object, without what we set before, with what we set now.

use serde_json::{Map, Value as Json};

use super::ownership::Ownership;
use super::path::{FieldPath, Segment};
use super::set::{FieldSet, ListKeys};

/// What becomes of a field that we have set and no longer render.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dropping {
    /// It goes, as in Helm 3.
    Always,
    /// It stays if another manager has set it too, as in server-side apply.
    UnlessShared,
    /// Like `UnlessShared`, but a map or list item that stays loses the parts that only we own.
    OnlyOurs,
}

/// What an object is to become, before the server's defaults and admission.
pub struct Merged {
    /// The whole object.
    pub object: Json,
    /// Whether server-side apply would give a different result. It keeps a dropped field that
    /// others also own, which Helm removes. And it removes a spared field that only we own.
    pub needs_patch: bool,
}

/// Merges `rendered` into the live object. `last` are the fields of our last write.
///
/// Fields under `spared` stay although they are no longer rendered.
pub fn merge(
    ownership: &Ownership,
    rendered: &Json,
    last: Option<&FieldSet>,
    spared: &[FieldPath],
    dropping: Dropping,
) -> Merged {
    let mut ours = ownership.ours.clone();
    ours.extend(last.unwrap_or(&FieldSet::default()));
    let owners = Owners {
        ours: Some(&ours),
        applied: Some(&ownership.applied),
        theirs: Some(&ownership.theirs),
        scaled: Some(&ownership.scaled),
        all: Some(&ownership.all).filter(|all| !all.is_leaf()),
    };
    let mut merger = Merger {
        spared,
        dropping,
        needs_patch: false,
    };
    let root = &mut FieldPath::default();
    let object = merger.merge(ownership.live, rendered, owners, root);
    Merged {
        object: object.unwrap_or_default(),
        needs_patch: merger.needs_patch,
    }
}

/// The field sets of an [`Ownership`] at one field. A set that lacks the field is None.
#[derive(Clone, Copy)]
struct Owners<'a> {
    ours: Option<&'a FieldSet>,
    applied: Option<&'a FieldSet>,
    theirs: Option<&'a FieldSet>,
    scaled: Option<&'a FieldSet>,
    all: Option<&'a FieldSet>,
}

impl<'a> Owners<'a> {
    fn of(self, member: &str) -> Self {
        let inner = |set: Option<&'a FieldSet>| set?.member(member);
        Self {
            ours: inner(self.ours),
            applied: inner(self.applied),
            theirs: inner(self.theirs),
            scaled: inner(self.scaled),
            all: inner(self.all),
        }
    }

    fn list_keys(self) -> Option<ListKeys> {
        self.all?.list_keys()
    }
}

struct Merger<'a> {
    spared: &'a [FieldPath],
    dropping: Dropping,
    needs_patch: bool,
}

impl Merger<'_> {
    /// The value of a rendered field. None removes it.
    fn merge(
        &mut self,
        live: &Json,
        rendered: &Json,
        owners: Owners,
        path: &mut FieldPath,
    ) -> Option<Json> {
        Some(match (live, rendered, owners.list_keys()) {
            // That is how the server stores a null among strings.
            (_, Json::Null, _) if *live == "" => live.clone(),
            (_, Json::Null, _) => return self.leave_out(live, owners, path),
            _ if owners.all.is_some_and(FieldSet::is_leaf) => rendered.clone(),
            (Json::Object(live), Json::Object(rendered), _) => {
                self.merge_maps(live, rendered, owners, path).into()
            }
            (Json::Array(live), Json::Array(rendered), Some(keys)) => {
                self.merge_lists(live, rendered, &keys, owners, path).into()
            }
            _ => rendered.clone(),
        })
    }

    fn merge_maps(
        &mut self,
        live: &Map<String, Json>,
        rendered: &Map<String, Json>,
        owners: Owners,
        path: &mut FieldPath,
    ) -> Map<String, Json> {
        let mut merged = rendered.clone();
        merged.retain(|key, value| !value.is_null() && !live.contains_key(key));
        for (key, live) in live {
            let owners = owners.of(&format!("f:{key}"));
            let value = path.within(Segment::Key(key.clone()), |path| match rendered.get(key) {
                Some(rendered) => self.merge(live, rendered, owners, path),
                None => self.leave_out(live, owners, path),
            });
            merged.extend(value.map(|value| (key.clone(), value)));
        }
        merged
    }

    /// Our items come in the chart's order, and those of others stay where they are.
    fn merge_lists(
        &mut self,
        live: &[Json],
        rendered: &[Json],
        keys: &ListKeys,
        owners: Owners,
        path: &mut FieldPath,
    ) -> Vec<Json> {
        let mut steps: Vec<_> = Segment::to_items(live).into_iter().map(Some).collect();
        let owners_of = |index: usize| owners.of(&keys.member(&live[index]));
        let mut merged = Vec::new();
        for (item, partner) in rendered.iter().zip(keys.pair(rendered, live)) {
            merged.extend(match partner.and_then(|at| Some((at, steps[at].take()?))) {
                Some((index, step)) => path.within(step, |path| {
                    self.merge(&live[index], item, owners_of(index), path)
                }),
                None => Some(item.clone()),
            });
        }
        for (index, step) in steps.into_iter().enumerate() {
            let owners = owners_of(index);
            let rest = |path: &mut FieldPath| self.leave_out_item(&live[index], keys, owners, path);
            if let Some(item) = step.and_then(|step| path.within(step, rest)) {
                merged.insert(index.min(merged.len()), item);
            }
        }
        merged
    }

    /// What stays of a list item that is not rendered.
    fn leave_out_item(
        &mut self,
        live: &Json,
        keys: &ListKeys,
        owners: Owners,
        path: &mut FieldPath,
    ) -> Option<Json> {
        if let (Dropping::OnlyOurs, Json::Object(fields), ListKeys::Fields(names)) =
            (self.dropping, live, keys)
        {
            // Another manager keeps the item only if it owns one of the item's keys. Adding fields
            // is not enough.
            let is_theirs = names.iter().any(|name| {
                owners.of(&format!("f:{name}")).theirs.is_some()
                    || path.within(Segment::Key(name.clone()), |key| self.spared.contains(key))
            });
            if is_theirs {
                return Some(self.merge_maps(fields, &Map::new(), owners, path).into());
            }
            self.needs_patch |= owners.ours.is_some();
            return owners.ours.is_none().then(|| live.clone());
        }
        (!self.drops(owners, path)).then(|| live.clone())
    }

    /// What stays of a field that is not rendered: the parts that others have added.
    fn leave_out(&mut self, live: &Json, owners: Owners, path: &mut FieldPath) -> Option<Json> {
        let has_spared_part = self.spared.iter().any(|spared| spared.starts_with(path));
        let has_our_parts =
            self.dropping == Dropping::OnlyOurs && owners.ours.is_some_and(|it| !it.is_leaf());
        let is_shared = owners
            .theirs
            .is_some_and(|theirs| !theirs.is_leaf() || has_our_parts)
            || has_spared_part;
        match (live, owners.list_keys()) {
            _ if owners.ours.is_none() => Some(live.clone()),
            (Json::Object(live), _) if is_shared => {
                let rest = self.merge_maps(live, &Map::new(), owners, path);
                (!rest.is_empty()).then(|| rest.into())
            }
            (Json::Array(live), Some(keys)) if is_shared => {
                let rest = self.merge_lists(live, &[], &keys, owners, path);
                (!rest.is_empty()).then(|| rest.into())
            }
            _ => (!self.drops(owners, path)).then(|| live.clone()),
        }
    }

    /// Whether a field or item that is no longer rendered is removed entirely.
    fn drops(&mut self, owners: Owners, path: &FieldPath) -> bool {
        // A chart leaves out `replicas` to hand it to an autoscaler, not to reset it.
        let is_spared = (self.spared.iter()).any(|spared| path.starts_with(spared));
        let drops = owners.ours.is_some()
            && owners.scaled.is_none()
            && !is_spared
            && !(self.dropping != Dropping::Always && owners.theirs.is_some());
        let apply_drops = owners.applied.is_some() && owners.theirs.is_none();
        self.needs_patch |= drops != apply_drops;
        drops
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The merged `spec`, and whether it needs a patch. Each manager is `(name, its fields in spec)`.
    fn merged(
        live: &Json,
        managers: &[(&str, Json)],
        last: &Json,
        rendered: &Json,
    ) -> (Json, bool) {
        let entry = |(manager, fields): &(&str, Json)| {
            let subresource = (*manager == "autoscaler").then_some("scale");
            json!({"manager": manager, "operation": "Apply", "subresource": subresource, "fieldsV1": {"f:spec": fields}})
        };
        let managers: Vec<_> = managers.iter().map(entry).collect();
        let live = json!({"metadata": {"managedFields": managers}, "spec": live});
        let ownership = Ownership::of(&live);
        let last = ownership.fields_set_by(&json!({"spec": last}));
        let merged = merge(
            &ownership,
            &json!({"spec": rendered}),
            Some(&last),
            &[],
            Dropping::Always,
        );
        (merged.object["spec"].clone(), merged.needs_patch)
    }

    #[test]
    fn defaults_and_the_fields_of_others_stay() {
        let live = json!({"ours": 1, "dropped": 1, "default": 1, "theirs": 1});
        let managers = [
            ("clusterstack", json!({"f:ours": {}, "f:dropped": {}})),
            ("other", json!({"f:theirs": {}})),
        ];
        assert_eq!(
            merged(
                &live,
                &managers,
                &json!({}),
                &json!({"ours": 2, "null": null})
            ),
            (json!({"ours": 2, "default": 1, "theirs": 1}), false)
        );
    }

    #[test]
    fn a_dropped_field_goes_although_someone_has_edited_it() {
        let live = json!({"kept": 1, "edited": 5, "replicas": 5});
        let managers = [
            ("clusterstack", json!({"f:kept": {}})),
            ("other", json!({"f:edited": {}})),
            ("autoscaler", json!({"f:replicas": {}})),
        ];
        let last = json!({"kept": 1, "edited": 1, "replicas": 1});
        assert_eq!(
            merged(&live, &managers, &last, &json!({"kept": 1})),
            (json!({"kept": 1, "replicas": 5}), true)
        );
    }

    #[test]
    fn a_spared_field_stays_although_only_our_apply_has_set_it() {
        let fields = json!({"f:spec": {"f:replicas": {}}});
        let ours = json!({"manager": "clusterstack", "operation": "Apply", "fieldsV1": fields});
        let live = json!({"metadata": {"managedFields": [ours]}, "spec": {"replicas": 3}});
        let spared = [FieldPath::from_pointer("/spec/replicas", &live)];
        let merged = merge(
            &Ownership::of(&live),
            &json!({"spec": {}}),
            None,
            &spared,
            Dropping::Always,
        );
        assert_eq!(merged.object["spec"], live["spec"]);
        assert!(merged.needs_patch);
    }

    #[test]
    fn items_merge_by_their_whole_key() {
        let port =
            |protocol: &str, node: u16| json!({"port": 53, "protocol": protocol, "node": node});
        let live = json!({"ports": [port("UDP", 1), port("SCTP", 2), port("TCP", 3)]});
        let owned = |protocol: &str| {
            (
                format!(r#"k:{{"port":53,"protocol":"{protocol}"}}"#),
                json!({"f:port": {}}),
            )
        };
        let managers = [
            (
                "clusterstack",
                json!({"f:ports": Json::from_iter([owned("UDP"), owned("TCP")])}),
            ),
            (
                "other",
                json!({"f:ports": Json::from_iter([owned("SCTP")])}),
            ),
        ];
        let rendered =
            json!({"ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}]});
        assert_eq!(
            merged(&live, &managers, &rendered, &rendered),
            (live, false)
        );
    }

    #[test]
    fn a_key_given_twice_stays_twice() {
        let live = json!({"env": [{"name": "A", "value": "1"}]});
        let managers = [(
            "clusterstack",
            json!({"f:env": {r#"k:{"name":"A"}"#: {"f:name": {}, "f:value": {}}}}),
        )];
        let twice = json!({"env": [{"name": "A", "value": "2"}, {"name": "A", "value": "3"}]});
        assert_eq!(merged(&live, &managers, &live, &twice).0, twice);
    }

    #[test]
    fn an_atomic_value_is_replaced_whole() {
        let live = json!({"selector": {"a": "1", "added": "1"}});
        let managers = [("other", json!({"f:selector": {}}))];
        let rendered = json!({"selector": {"a": "1"}});
        assert_eq!(merged(&live, &managers, &rendered, &rendered).0, rendered);
    }
}
