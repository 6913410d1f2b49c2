//! Annotations in which the operator stores JSON with a format version.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::reason::Reason;

/// One such annotation.
pub struct StoredAnnotation {
    /// Its key. Changing that needs a migration.
    pub name: &'static str,
    /// The format that is written. Earlier formats are read too, and a later one is an error.
    pub version: u32,
    /// The reason of the error for a damaged value.
    pub damaged: Reason,
    /// What a user can do about a damaged value.
    pub remedy: &'static str,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

impl StoredAnnotation {
    /// The annotation's value for this content.
    pub fn encode(&self, content: &impl Serialize) -> String {
        let version = self.version;
        serde_json::to_string(&Versioned { version, content }).unwrap_or_default()
    }

    /// None if the object lacks the annotation.
    pub fn read<T: DeserializeOwned>(&self, object: &ObjectMeta) -> Result<Option<T>, Problem> {
        let Self { name, remedy, .. } = self;
        let Some(text) = object.annotations.as_ref().and_then(|all| all.get(*name)) else {
            return Ok(None);
        };
        let damaged = |error| {
            let message = format!("the annotation {name} cannot be read ({error}); {remedy}");
            Problem::stall(self.damaged.clone(), message)
        };
        let Version { version } = serde_json::from_str(text).map_err(damaged)?;
        if version > self.version {
            let message = format!(
                "the annotation {name} has format {version}, from a newer operator; run that one"
            );
            return Err(Problem::stall(Reason::NewerFormat, message));
        }
        serde_json::from_str(text).map(Some).map_err(damaged)
    }
}
