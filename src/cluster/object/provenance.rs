//! Who created an object, and which of our changes to it a prune or a revert must undo.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cluster::apply::displaced::Displaced;
use crate::cluster::apply::retained::Retained;

/// Whose an object is, and what a prune or a revert has to know of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Provenance {
    /// Whether it was there before us.
    #[serde(skip_serializing_if = "is_default")]
    pub tenure: Tenure,
    /// The revision whose trial first changed it since the cluster was last at its target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<String>,
    /// Whether that trial was the first to write it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_added: bool,
    /// The values of others that our writes have replaced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub displaced: Vec<Displaced>,
    /// The fields that the server would not let a revert take back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retained: Vec<Retained>,
    /// The versions and fields that a CRD keeps from a reverted trial.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retained_schema: Vec<String>,
}

/// Who created an object, which decides whether we may delete it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Tenure {
    /// We have created it, and may delete it.
    #[default]
    Own,
    /// Someone else has created it, and gets it back with its earlier fields.
    Borrowed,
    /// Someone else has created it, and its earlier fields are not known. It is never deleted.
    Overwritten,
    /// State format 2 or earlier lists it, so only the live object can tell.
    Unknown {
        /// A time before which we had not written it.
        since: Option<Timestamp>,
    },
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Provenance {
    /// Notes that the cluster is at its target, so that no trial is left to undo.
    pub fn end_trial(&mut self) {
        (self.trial, self.is_added) = (None, false);
        if self.tenure != Tenure::Borrowed {
            self.displaced.retain(|field| !field.is_owed());
        }
    }

    /// Whether someone else is known to have created the object.
    pub fn is_others(&self) -> bool {
        matches!(self.tenure, Tenure::Borrowed | Tenure::Overwritten)
    }

    /// Names what has stayed as a reverted trial left it.
    pub fn not_reverted(&self) -> impl Iterator<Item = String> {
        let fields = self.retained.iter().map(|it| it.path.to_string());
        fields.chain(self.retained_schema.iter().cloned())
    }
}
