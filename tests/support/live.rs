//! What is on an API server, in a form that can be compared with what is on another.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::kube::{Kube, text};

/// Kinds that a server keeps for itself.
const BOOKKEEPING: [&str; 4] = ["ComponentStatus", "Event", "IPAddress", "Lease"];

/// Kind, namespace and name.
pub type Id = (String, String, String);

/// Objects without what the server, Helm or the operator adds to keep track of them.
pub struct Live(pub BTreeMap<Id, Value>);

/// A field, or a whole object, that two servers do not agree on.
pub struct Difference {
    pub id: Id,
    pub pointer: String,
    pub values: [Option<Value>; 2],
}

impl Live {
    /// The objects that a client sees and `is_wanted` accepts.
    pub fn read(kube: &Kube, is_wanted: impl Fn(&Id) -> bool) -> Self {
        let mut objects = kube.everything();
        objects.retain(|object| is_wanted(&id(object)));
        Self::of(objects)
    }

    pub fn of(mut objects: Vec<Value>) -> Self {
        objects.retain(|object| !is_bookkeeping(object));
        Self(
            objects
                .into_iter()
                .map(|it| (id(&it), content(it)))
                .collect(),
        )
    }

    pub fn field(&self, id: &Id, pointer: &str) -> Option<&Value> {
        self.0.get(id)?.pointer(pointer)
    }

    pub fn differences(&self, other: &Self) -> Vec<Difference> {
        let mut found = Vec::new();
        for id in self.0.keys().chain(other.0.keys()).collect::<BTreeSet<_>>() {
            compare(id, "", [self.0.get(id), other.0.get(id)], &mut found);
        }
        found
    }
}

/// One line for each difference, between ours and Helm's.
pub fn describe_all(differences: &[Difference]) -> String {
    let line = |Difference {
                    id,
                    pointer,
                    values,
                }: &Difference| {
        let [ours, helms] = values.each_ref().map(|value| match value {
            Some(value) => value.to_string().chars().take(200).collect(),
            None => "nothing".to_owned(),
        });
        format!(
            "{} {}/{} {pointer}: we have {ours}, Helm has {helms}",
            id.0, id.1, id.2
        )
    };
    differences.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn id(object: &Value) -> Id {
    let metadata = &object["metadata"];
    let namespace = metadata["namespace"].as_str().unwrap_or_default();
    (
        text(&object["kind"]).into(),
        namespace.into(),
        text(&metadata["name"]).into(),
    )
}

fn is_bookkeeping(object: &Value) -> bool {
    BOOKKEEPING.contains(&text(&object["kind"]))
        || object["type"] == "helm.sh/release.v1"
        || object["metadata"]["labels"]["kube-aggregator.kubernetes.io/automanaged"].is_string()
}

fn content(mut object: Value) -> Value {
    // A Job's labels and selector repeat its UID, and a Service's address stands in two fields.
    let address = object["spec"]["clusterIP"]
        .as_str()
        .filter(|it| *it != "None");
    let chosen = [object["metadata"]["uid"].as_str(), address];
    let json = chosen
        .iter()
        .flatten()
        .fold(object.to_string(), |json, chosen| {
            json.replace(&format!("\"{chosen}\""), "\"chosen by the server\"")
        });
    object = serde_json::from_str(&json).expect("JSON");
    object.as_object_mut().expect("an object").remove("status");
    unlabel(&mut object);

    let metadata = object["metadata"].as_object_mut().expect("metadata");
    for key in [
        "creationTimestamp",
        "generation",
        "managedFields",
        "resourceVersion",
    ] {
        metadata.remove(key);
    }
    let is_mark = |key: &str, value: &Value| {
        key.starts_with("meta.helm.sh/")
            || (key == "app.kubernetes.io/managed-by" && value == "Helm")
            || key == "clusterstack.x-k8s.io/hook-attempt"
            // A DaemonSet's generation under another name.
            || key == "deprecated.daemonset.template.generation"
    };
    for part in ["labels", "annotations"] {
        let mut map = match metadata.remove(part) {
            Some(Value::Object(map)) => map,
            _ => Map::new(),
        };
        map.retain(|key, value| !is_mark(key, value));
        metadata.insert(part.into(), map.into());
    }
    object
}

/// Takes our label off an object, and off the templates in it.
fn unlabel(value: &mut Value) {
    let Some(fields) = value.as_object_mut() else {
        return;
    };
    if let Some(Value::Object(labels)) = fields.get_mut("labels")
        && labels.remove("clusterstack.x-k8s.io/instance").is_some()
        && labels.is_empty()
    {
        fields.remove("labels");
    }
    fields.values_mut().for_each(unlabel);
}

fn compare(id: &Id, pointer: &str, values: [Option<&Value>; 2], found: &mut Vec<Difference>) {
    match values {
        [one, other] if one == other => {}
        [Some(Value::Object(one)), Some(Value::Object(other))] => {
            for key in one.keys().chain(other.keys()).collect::<BTreeSet<_>>() {
                let below = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                compare(id, &below, [one.get(key), other.get(key)], found);
            }
        }
        [Some(Value::Array(one)), Some(Value::Array(other))] if one.len() == other.len() => {
            for (index, (one, other)) in one.iter().zip(other).enumerate() {
                compare(
                    id,
                    &format!("{pointer}/{index}"),
                    [Some(one), Some(other)],
                    found,
                );
            }
        }
        _ => found.push(Difference {
            id: id.clone(),
            pointer: pointer.to_owned(),
            values: values.map(Option::<&Value>::cloned),
        }),
    }
}
