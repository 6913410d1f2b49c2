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
        match String::deserialize(deserializer)?.as_str() {
            "3" => Ok(Self::V3),
            other => Err(de::Error::custom(format_args!(
                "expected 3, the major version of Helm that this clusterstack follows, but found {other:?}"
            ))),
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
