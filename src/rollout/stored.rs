//! The annotations that hold a rollout's progress and a cluster's turn.

use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::reason::Reason;

/// That of a turn.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct Anything {}

pub fn encode(content: &impl Serialize) -> String {
    encode_as(FORMAT, content)
}

pub fn encode_as(version: u32, content: &impl Serialize) -> String {
    serde_json::to_string(&Versioned { version, content }).unwrap_or_default()
}

/// None if the object has no such annotation.
pub fn read<T: DeserializeOwned>(
    object: &impl ResourceExt,
    name: &str,
) -> Result<Option<T>, Problem> {
    read_up_to(FORMAT, object, name)
}

/// The same for a type that reads every format up to `newest`.
pub fn read_up_to<T: DeserializeOwned>(
    newest: u32,
    object: &impl ResourceExt,
    name: &str,
) -> Result<Option<T>, Problem> {
    let Some(text) = object.annotations().get(name) else {
        return Ok(None);
    };
    let damaged = |error| {
        let message =
            format!("the annotation {name} cannot be read ({error}); restore or remove it");
        Problem::stall(Reason::InvalidSpec, message)
    };
    let Versioned::<Anything> { version, .. } = serde_json::from_str(text).map_err(damaged)?;
    if version > newest {
        let message = format!(
            "the annotation {name} has format {version}, from a newer operator; run that one"
        );
        return Err(Problem::stall(Reason::NewerFormat, message));
    }
    let Versioned { content, .. } = serde_json::from_str(text).map_err(damaged)?;
    Ok(Some(content))
}
