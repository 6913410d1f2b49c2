//! Annotations in which the operator stores JSON with a format version.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::problem::Problem;
use crate::reason::Reason;

/// An annotation that holds versioned JSON.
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
    /// An annotation that the operator can do without. Read it with
    /// [`read_unless_damaged`](Self::read_unless_damaged).
    pub const fn recoverable(name: &'static str, version: u32) -> Self {
        Self {
            name,
            version,
            damaged: Reason::InvalidSpec,
            remedy: "remove it",
        }
    }

    /// The annotation's value for this content.
    pub fn encode(&self, content: &impl Serialize) -> String {
        let version = self.version;
        serde_json::to_string(&Versioned { version, content }).unwrap_or_default()
    }

    /// Like `encode`, with sorted keys. Each annotation must keep its key order, or an operator
    /// upgrade would rewrite it.
    pub fn encode_sorted(&self, content: &impl Serialize) -> String {
        let version = self.version;
        json!(Versioned { version, content }).to_string()
    }

    /// Reads the annotation. None if the object lacks it.
    pub fn read<T: DeserializeOwned>(&self, object: &ObjectMeta) -> Result<Option<T>, Problem> {
        if let Some(Version { version }) = self.parse(object)?
            && version > self.version
        {
            let message = format!(
                "the annotation {} has format {version}, from a newer operator; run that one",
                self.name
            );
            return Err(Problem::stall(Reason::NewerFormat, message));
        }
        self.parse(object)
    }

    /// Like `read`, but returns None for a damaged value. Only a newer format is an error.
    pub fn read_unless_damaged<T: DeserializeOwned>(
        &self,
        object: &ObjectMeta,
    ) -> Result<Option<T>, Problem> {
        match self.read(object) {
            Err(problem) if problem.reason == self.damaged => Ok(None),
            read => read,
        }
    }

    /// Reads without checking the version, for content that has that field and checks it itself.
    pub fn parse<T: DeserializeOwned>(&self, object: &ObjectMeta) -> Result<Option<T>, Problem> {
        let Self { name, remedy, .. } = self;
        let text = object.annotations.as_ref().and_then(|all| all.get(*name));
        text.map(|it| serde_json::from_str(it))
            .transpose()
            .map_err(|error| {
                let message = format!("the annotation {name} cannot be read ({error}); {remedy}");
                Problem::stall(self.damaged.clone(), message)
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: StoredAnnotation = StoredAnnotation::recoverable("note", 2);

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Note {
        b: u8,
        a: u8,
    }

    #[test]
    fn each_encoding_keeps_its_key_order() {
        let note = Note { b: 1, a: 2 };
        assert_eq!(NOTE.encode(&note), r#"{"version":2,"b":1,"a":2}"#);
        assert_eq!(NOTE.encode_sorted(&note), r#"{"a":2,"b":1,"version":2}"#);
    }

    #[test]
    fn damage_can_be_passed_over_and_a_later_format_cannot() {
        let object = |text: &str| ObjectMeta {
            annotations: Some([("note".into(), text.into())].into()),
            ..ObjectMeta::default()
        };
        let read = |text| NOTE.read::<Note>(&object(text)).map_err(|it| it.reason);
        let lenient = |text| {
            NOTE.read_unless_damaged::<Note>(&object(text))
                .map_err(|it| it.reason)
        };
        assert_eq!(
            read(r#"{"version":1,"a":2,"b":1}"#),
            Ok(Some(Note { b: 1, a: 2 }))
        );
        for damaged in ["", r#"{"version":2}"#, r#"{"a":2,"b":1}"#] {
            assert_eq!(read(damaged), Err(Reason::InvalidSpec));
            assert_eq!(lenient(damaged), Ok(None));
        }
        assert_eq!(lenient(r#"{"version":3}"#), Err(Reason::NewerFormat));
    }
}
