//! One entry of `patches`. No message quotes a value of the objects, which may be Secrets.

use json_patch::PatchOperation;
use serde::Deserialize;
use serde_json::Value as Json;

use super::merge::{Merged, merge_object};
use super::target::Target;
use crate::api::Patch;
use crate::helm::{Manifest, yaml};
use crate::limits::Limits;

/// The memory that patches may add to one chart's objects. Each `copy` can double an object.
pub const ROOM: usize = 32 << 20;
const MAX_ALIASED_NODES: u64 = 2_000;
const MAX_DEPTH: usize = 100;

/// The documents of a patch, each with its target. A fault counts only for the charts that the target matches.
pub struct Parsed(Result<Vec<Document>, String>);

type Document = (Target, Result<Body, String>);

enum Body {
    Merge(Json),
    Operations(Vec<PatchOperation>),
}

impl Parsed {
    pub fn new(spec: &Patch, limits: &Limits) -> Self {
        let limits = &Limits {
            yaml_nodes: limits.yaml_nodes.min(MAX_ALIASED_NODES),
            ..*limits
        };
        let documents = yaml::parse_all(&spec.patch, limits)
            .map_err(|why| format!("it is not valid YAML: {why}"));
        let documents = documents.map(|all| {
            all.into_iter()
                .filter(|it| !it.is_null())
                .collect::<Vec<_>>()
        });
        Self(match &spec.target {
            Some(target) => {
                let body = documents.and_then(|all| match <[Json; 1]>::try_from(all) {
                    Ok([only]) => Body::read(only),
                    Err(all) => Err(format!(
                        "with a target it must be one document, and has {}",
                        all.len()
                    )),
                });
                Target::parse(target).map(|target| vec![(target, body)])
            }
            None => documents.and_then(|all| {
                let named = |it: Json| match it {
                    Json::Array(_) => Err("a JSON patch needs a target".into()),
                    it => Ok((Target::named_by(&it)?, Body::read(it))),
                };
                all.into_iter().map(named).collect()
            }),
        })
    }

    /// Applies the patch. Returns whether it matched an object.
    pub fn apply(
        &self,
        objects: &mut Vec<Manifest>,
        namespace: &str,
        room: &mut usize,
    ) -> Result<bool, String> {
        let mut has_matched = false;
        for (target, body) in self.0.as_ref()? {
            for Manifest { object, .. } in objects
                .iter_mut()
                .filter(|it| target.matches(&it.object, namespace))
            {
                has_matched = true;
                let [kind, name] = [&object["kind"], &object["metadata"]["name"]]
                    .map(|it| it.as_str().unwrap_or_default());
                let subject = format!("{kind} {name}");
                (body.as_ref()?.apply(object, room)).map_err(|why| format!("{subject}: {why}"))?;
            }
            objects.retain(|it| !it.object.is_null());
        }
        Ok(has_matched)
    }
}

impl Body {
    fn read(document: Json) -> Result<Self, String> {
        match &document {
            Json::Object(_) => Ok(Self::Merge(document)),
            Json::Array(operations) => {
                let read = |(index, it)| {
                    PatchOperation::deserialize(it)
                        .map_err(|why| format!("operation {index}: {why}"))
                };
                (operations
                    .iter()
                    .enumerate()
                    .map(read)
                    .collect::<Result<_, _>>())
                .map(Self::Operations)
            }
            _ => Err("it is neither a map, for a strategic merge, nor a list of operations".into()),
        }
    }

    /// An object that it deletes becomes null.
    fn apply(&self, object: &mut Json, room: &mut usize) -> Result<(), String> {
        match self {
            Self::Merge(patch) => {
                charge(patch, 0, room)?;
                if merge_object(object, patch)? == Merged::Deleted {
                    *object = Json::Null;
                }
            }
            Self::Operations(operations) => {
                for (index, operation) in operations.iter().enumerate() {
                    operate(object, operation, room).map_err(|why| {
                        format!("operation {index} at {}: {why}", operation.path())
                    })?;
                }
            }
        }
        Ok(())
    }
}

fn operate(object: &mut Json, operation: &PatchOperation, room: &mut usize) -> Result<(), String> {
    let placed = match operation {
        PatchOperation::Add(it) => Some(&it.value),
        PatchOperation::Replace(it) => Some(&it.value),
        PatchOperation::Copy(it) => object.pointer(it.from.as_str()),
        PatchOperation::Move(it) => object.pointer(it.from.as_str()),
        PatchOperation::Remove(_) | PatchOperation::Test(_) => None,
    };
    placed.map_or(Ok(()), |it| charge(it, operation.path().count(), room))?;
    let mut operation = operation.clone();
    // kustomize lets `replace` set a key that a map lacks.
    if let PatchOperation::Replace(json_patch::ReplaceOperation { path, value }) = &operation
        && (path.parent().and_then(|it| object.pointer(it.as_str()))).is_some_and(Json::is_object)
    {
        let (path, value) = (path.clone(), value.clone());
        operation = PatchOperation::Add(json_patch::AddOperation { path, value });
    }
    json_patch::patch_unsafe(object, std::slice::from_ref(&operation))
        .map_err(|error| error.kind.to_string())?;
    (object.is_object().then_some(())).ok_or_else(|| "it leaves no object".into())
}

/// Subtracts the value's memory cost from `room`. `depth` is how deep the value will be nested in
/// an object.
fn charge(value: &Json, depth: usize, room: &mut usize) -> Result<(), String> {
    /// What the smallest map allocates.
    const MAP_BYTES: usize = 640;
    let mut pending = vec![(value, depth)];
    while let Some((value, depth)) = pending.pop() {
        let mut bytes = 2 * size_of::<Json>() + value.as_str().map_or(0, str::len);
        match value {
            Json::Array(items) => pending.extend(items.iter().map(|it| (it, depth + 1))),
            Json::Object(fields) => {
                bytes += MAP_BYTES + fields.keys().map(String::len).sum::<usize>();
                pending.extend(fields.values().map(|it| (it, depth + 1)));
            }
            _ => {}
        }
        let Some(left) = room.checked_sub(bytes).filter(|_| depth <= MAX_DEPTH) else {
            let size = ROOM >> 20;
            return Err(format!(
                "it makes the objects larger or deeper than patches may: by {size} MiB, and to {MAX_DEPTH} levels"
            ));
        };
        *room = left;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn patched(patch: &str, target: impl serde::Serialize) -> Result<Vec<Json>, String> {
        let spec = serde_json::from_value(json!({"patch": patch, "target": target})).unwrap();
        let object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"key": "hunter2"}});
        let mut objects = vec![Manifest {
            source: String::new(),
            object,
        }];
        Parsed::new(&spec, &Limits::default()).apply(&mut objects, "home", &mut { ROOM })?;
        Ok(objects.into_iter().map(|it| it.object).collect())
    }

    #[test]
    fn a_fault_names_its_place_and_no_value() {
        let doubling = (0..40).map(
            |it| json!({"op": "copy", "from": "/stringData", "path": format!("/stringData/{it}")}),
        );
        let doubling = doubling.collect::<Json>().to_string();
        for (patch, has_target, expected) in [
            (
                "[{op: test, path: /stringData/key, value: x}]",
                true,
                "Secret a: operation 0 at /stringData/key",
            ),
            (
                "[{op: add, path: /spec/a, value: x}]",
                true,
                "Secret a: operation 0 at /spec/a",
            ),
            ("[{op: ad, path: /a}]", true, "operation 0: unknown variant"),
            (
                "[{op: replace, path: '', value: 1}]",
                true,
                "it leaves no object",
            ),
            (&doubling, true, "larger or deeper"),
            (
                "stringData: [a]",
                true,
                "Secret a: stringData is a map, and the patch has a list",
            ),
            ("$patch: remove", true, "$patch must be"),
            ("a: [", true, "not valid YAML"),
            ("text", true, "neither a map"),
            ("[]", false, "needs a target"),
            ("kind: Secret", false, "needs apiVersion"),
        ] {
            let message = patched(patch, has_target.then(|| json!({"kind": "Sec.*"}))).unwrap_err();
            assert!(
                message.contains(expected) && !message.contains("hunter2"),
                "{message}"
            );
        }
    }

    #[test]
    fn a_bad_patch_fails_only_the_charts_that_its_target_matches() {
        assert!(patched("a: [", Some(json!({"kind": "Service"}))).is_ok());
        assert_eq!(
            patched("$patch: delete", Some(json!({"namespace": "home"}))),
            Ok(Vec::new())
        );
    }

    #[test]
    fn no_namespace_has_a_cluster_scoped_object() {
        let target = serde_json::from_value(json!({"namespace": "home"})).unwrap();
        let target = Target::parse(&target).unwrap();
        let object = |kind| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind});
        assert!(
            target.matches(&object("Role"), "home")
                && !target.matches(&object("ClusterRole"), "home")
        );
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(256))]

        #[test]
        fn a_merge_keeps_the_objects_identity_and_changes_nothing_the_second_time(
            patch in r"\{((metadata|stringData|kind): (null|1|\[1\]|\{(name|key|finalizers|\$patch): (null|b|replace|delete|\[x, x\])\}), ){0,1}\}",
        ) {
            for once in patched(&patch, Some(json!({}))).into_iter().flatten() {
                prop_assert_eq!((&once["kind"], &once["metadata"]["name"]), (&json!("Secret"), &json!("a")));
                let mut twice = once.clone();
                merge_object(&mut twice, &yaml::parse(&patch, &Limits::default()).unwrap()).unwrap();
                prop_assert_eq!(once, twice);
            }
        }
    }
}
