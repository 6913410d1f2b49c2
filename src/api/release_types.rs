//! How resources hold the types that they share with a release's files.
//!
//! A file refuses unknown keys and has no size limits. A resource leaves unknown keys to its CRD,
//! which may be a later one, and needs limits for the cost of its rules.

use schemars::Schema;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Error, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use serde_json::{Value as Json, json};

/// Turns the schema of a file's ignore rules into that of a resource's.
pub fn ignore_rules_schema(list: &mut Schema) {
    let patch = json!({
        "description": "Matches the objects that agree with every field that is set.",
        "additionalProperties": null,
        "properties": {"paths": {
            "description": "JSON pointers, such as `/spec/replicas`, to fields that keep their live value. Without any, the whole object is not checked.",
            "default": null,
            "maxItems": 64,
            "items": {"maxLength": 1024, "pattern": "^(/([^/~]|~[01])+)+$"},
        }},
    });
    patch_items(list, &patch);
}

/// Turns the schema of a file's waits into that of a wave's checks.
pub fn checks_schema(list: &mut Schema) {
    let patch = json!({
        "description": "A condition over objects of the workload cluster, in the form of a release's waits.",
        "additionalProperties": null,
        "required": ["conditions"],
        "properties": {
            "conditions": {"default": null, "minLength": 1, "maxLength": 4096},
            "objects": {
                "default": [],
                "maxItems": 16,
                "items": {"description": "An object that a check reads.", "additionalProperties": null},
            },
        },
    });
    patch_items(list, &patch);
}

fn patch_items(list: &mut Schema, patch: &Json) {
    if let Some(items) = list.get_mut("items") {
        json_patch::merge(items, patch);
    }
}

/// Reads a type that refuses unknown keys, and passes over those.
pub fn lenient<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
    T::deserialize(KnownKeys(Json::deserialize(from)?)).map_err(D::Error::custom)
}

/// Shows each struct only the keys that it has, however deep in lists and structs it is.
struct KnownKeys(Json);

impl<'de> Deserializer<'de> for KnownKeys {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match self.0 {
            Json::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Self)))
            }
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match self.0 {
            Json::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        let Json::Object(entries) = self.0 else {
            return self.0.deserialize_any(visitor);
        };
        let known = entries
            .into_iter()
            .filter(|(key, _)| fields.contains(&key.as_str()));
        visitor.visit_map(MapDeserializer::new(known.map(|(key, it)| (key, Self(it)))))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, serde_json::Error> for KnownKeys {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Drift, Wave};
    use crate::release::{IgnoreRule, Wait};

    /// The texts are what digests are made of. If they change, so do the names of revisions.
    #[test]
    fn a_resource_drops_the_unknown_keys_that_a_file_refuses_and_serializes_as_ever() {
        let rule = json!({"paths": ["/a"], "name": "n", "namespace": "s", "kind": "K", "group": "", "later": 1});
        assert!(IgnoreRule::deserialize(&rule).is_err());
        let drift = Drift::deserialize(json!({"ignore": [rule, {"name": null}]})).unwrap();
        assert_eq!(
            serde_json::to_string(&drift.ignore).unwrap(),
            r#"[{"group":"","kind":"K","namespace":"s","name":"n","paths":["/a"]},{}]"#
        );

        let object = json!({"name": "n", "kind": "K", "apiVersion": "v1", "key": "k", "later": 1});
        let check = json!({"conditions": "c", "objects": [object]});
        assert!(Wait::deserialize(&check).is_err());
        let checks = json!([check, {"conditions": "d", "later": 1}]);
        let wave = Wave::deserialize(json!({"name": "a", "selector": {}, "checks": checks}));
        assert_eq!(
            serde_json::to_string(&wave.unwrap().checks).unwrap(),
            r#"[{"objects":[{"key":"k","apiVersion":"v1","kind":"K","name":"n"}],"conditions":"c"},{"objects":[],"conditions":"d"}]"#
        );
    }
}
