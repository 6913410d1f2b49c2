//! Asking the server what an apply would change.

use serde_json::{Map, Value as Json};

use super::{Connection, Desired, Error};

/// An object as it is, and as an apply would leave it. Neither has the server's own bookkeeping.
pub struct Comparison {
    /// None if it does not exist.
    pub live: Option<Json>,
    /// The result of a dry run.
    pub applied: Result<Json, Error>,
}

impl Comparison {
    /// The fields that an apply would change, such as `spec.replicas`. No value is among them.
    pub fn changed_fields(&self) -> Vec<String> {
        let mut fields = Vec::new();
        if let (Some(live), Ok(applied)) = (&self.live, &self.applied) {
            collect_changes(live, applied, "", &mut fields);
        }
        fields
    }

    /// Whether an apply would succeed, and change nothing.
    pub fn is_equal(&self) -> bool {
        matches!((&self.live, &self.applied), (Some(live), Ok(applied)) if live == applied)
    }
}

/// Tries the object on the server, with the live values at the JSON pointers `kept`.
pub async fn compare(
    connection: &Connection,
    object: &Desired,
    kept: &[&str],
) -> Result<Comparison, Error> {
    let mut body = object.body.clone();
    let live: Option<Json> = connection.get(&object.path()).await?;
    if let Some(live) = &live {
        overlay(&mut body, live, kept);
    }
    let applied = match connection.try_apply(&object.path(), &body).await {
        Err(error) if error.affects_every_request() => return Err(error),
        applied => applied,
    };
    Ok(Comparison {
        live: live.map(content),
        applied: applied.map(content),
    })
}

/// Gives the object the values that it has on the server at these JSON pointers.
pub async fn keep_live(
    connection: &Connection,
    object: &mut Desired,
    kept: &[&str],
) -> Result<(), Error> {
    if !kept.is_empty()
        && let Some(live) = connection.get::<Json>(&object.path()).await?
    {
        overlay(&mut object.body, &live, kept);
    }
    Ok(())
}

/// Only where the object has a value: what it does not set, an apply leaves alone anyway.
fn overlay(body: &mut Json, live: &Json, pointers: &[&str]) {
    for pointer in pointers {
        if let Some(value) = live.pointer(pointer) {
            if let Some(ours) = body.pointer_mut(pointer) {
                ours.clone_from(value);
            }
        } else if let Some((parent, key)) = pointer.rsplit_once('/')
            && let Some(Json::Object(fields)) = body.pointer_mut(parent)
        {
            fields.remove(&key.replace("~1", "/").replace("~0", "~"));
        }
    }
}

/// The object without what the server and its controllers write.
pub fn content(mut object: Json) -> Json {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(Json::Object(metadata)) = object.get_mut("metadata") {
        for field in [
            "managedFields",
            "resourceVersion",
            "generation",
            "uid",
            "creationTimestamp",
        ] {
            metadata.remove(field);
        }
        // The server counts a DaemonSet's templates here.
        if let Some(Json::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove("deprecated.daemonset.template.generation");
        }
        metadata.retain(|_, value| {
            value
                .as_object()
                .is_none_or(|map: &Map<_, _>| !map.is_empty())
        });
    }
    object
}

fn collect_changes(old: &Json, new: &Json, path: &str, fields: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        (Json::Object(before), Json::Object(after)) => {
            let added = after.keys().filter(|key| !before.contains_key(*key));
            for key in before.keys().chain(added) {
                let dot = if path.is_empty() { "" } else { "." };
                collect_changes(&old[key], &new[key], &format!("{path}{dot}{key}"), fields);
            }
        }
        (Json::Array(before), Json::Array(after)) if before.len() == after.len() => {
            for (index, (old, new)) in before.iter().zip(after).enumerate() {
                collect_changes(old, new, &format!("{path}[{index}]"), fields);
            }
        }
        _ => fields.push(path.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_ignored_field_takes_its_live_value_or_its_absence() {
        let mut body = json!({"spec": {"replicas": 2, "a/b": 1, "list": [{"image": "ours"}]}});
        let live = json!({"spec": {"replicas": 5, "theirs": 1, "list": [{"image": "theirs"}]}});
        let pointers = [
            "/spec/replicas",
            "/spec/a~1b",
            "/spec/theirs",
            "/spec/list/0/image",
            "/x/y",
        ];
        overlay(&mut body, &live, &pointers);
        assert_eq!(
            body,
            json!({"spec": {"replicas": 5, "list": [{"image": "theirs"}]}})
        );
    }

    #[test]
    fn changes_are_named_by_their_fields() {
        let comparison = Comparison {
            live: Some(json!({"a": {"same": 1, "gone": 1}, "list": [{"b": 1}], "short": [1]})),
            applied: Ok(json!({"a": {"same": 1, "new": 1}, "list": [{"b": 2}], "short": []})),
        };
        assert_eq!(
            comparison.changed_fields(),
            ["a.gone", "a.new", "list[0].b", "short"]
        );
    }
}
