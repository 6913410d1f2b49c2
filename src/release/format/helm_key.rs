//! The key `helm` of a release's files.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::helm::Helm;

impl<'de> Deserialize<'de> for Helm {
    /// As text, so that the number may be quoted.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_string(Major)
    }
}

/// An error that a visitor raises gets the value's own line.
struct Major;

impl de::Visitor<'_> for Major {
    type Value = Helm;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("3 or 4, a major version of Helm that this clusterstack follows")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Helm, E> {
        text.parse()
            .map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

impl JsonSchema for Helm {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Helm".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"enum": [3, "3", 4, "4"]})
    }
}
