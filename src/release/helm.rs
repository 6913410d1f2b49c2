//! Which Helm a release was tested with.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

/// The major version of Helm whose `install` and `upgrade` a release's addons follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helm {
    /// Helm 3.19.
    V3,
}

impl fmt::Display for Helm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::V3 => f.write_str("3"),
        }
    }
}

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
        f.write_str("3, the major version of Helm that this clusterstack follows")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Helm, E> {
        match text {
            "3" => Ok(Helm::V3),
            other => Err(E::invalid_value(de::Unexpected::Str(other), &self)),
        }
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
        schemars::json_schema!({"enum": [3, "3"]})
    }
}
