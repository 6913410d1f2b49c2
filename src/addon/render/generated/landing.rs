//! Records which fields hold a generated value. Each such field is a "landing".

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cluster::ObjectId;
use crate::helm::Digest;

/// How many words before a value are used to tell it from other values in the same text.
pub const WORDS: usize = 6;
pub const LANDINGS_PER_VALUE: usize = 16;
/// Bytes of traces that are stored for one chart.
const TRACE_BYTES: usize = 512 << 10;

/// The call behind one ledger entry, and the fields that hold its value.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    /// The digest of the function and its arguments. It is stored, so changing it needs a
    /// migration.
    pub signature: Digest,
    /// Like `signature`, but comparable only within one chart. It is stored too.
    pub recipe: Digest,
    /// Its place among the calls of the last render that asked for it.
    pub order: usize,
    /// Whether the last render did not ask for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_spare: bool,
    /// Empty if it is unused, is only in checksums, or was not located.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub landings: Vec<Landing>,
}

/// A field that holds a value, or something made from it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    pub object: ObjectId,
    pub path: String,
    /// The digest of the field's whole text. It is stored, so changing it needs a migration.
    pub text: Digest,
    /// Where in that text it begins.
    pub offset: usize,
    /// Hashes of the words before it, the nearest first. Other generated values are left out. They
    /// are stored, so changing the hash needs a migration.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub words: Vec<u32>,
}

impl Landing {
    /// Whether this field is an object's name or a pod annotation. The name of an object with data
    /// does not count, since a new name would leave the data behind.
    fn marks(&self) -> bool {
        let holds_data = self.object.holds_other_data() || self.object.is("apps", "StatefulSet");
        let pods = (self.object.pod_template()).or(self.object.is("", "Pod").then_some(""));
        let annotates_pod = pods.is_some_and(|pods| {
            self.path
                .starts_with(&format!("{pods}/metadata/annotations/"))
        });
        (self.path == "/metadata/name" && !holds_data) || annotates_pod
    }

    /// Charts repeat a name in labels and in the pod template's own name.
    fn repeats_name(&self) -> bool {
        self.path.contains("/metadata/labels/") || self.path.ends_with("/template/metadata/name")
    }
}

impl Trace {
    /// Whether the value only names an object or annotates a pod.
    pub fn is_marker(&self) -> bool {
        self.landings.len() < LANDINGS_PER_VALUE
            && self.landings.iter().any(Landing::marks)
            && self
                .landings
                .iter()
                .all(|it| it.marks() || it.repeats_name())
    }

    pub fn as_spare(&self) -> Self {
        Self {
            is_spare: true,
            ..self.clone()
        }
    }
}

/// Shrinks the traces to [`TRACE_BYTES`]. It drops extra landings first, and then entire traces.
pub fn trim(traces: &mut BTreeMap<Digest, Trace>) {
    let size = |trace: &Trace| serde_json::to_vec(trace).map_or(0, |json| json.len() + 36);
    let mut allowed = LANDINGS_PER_VALUE;
    while allowed > 1 && traces.values().map(size).sum::<usize>() > TRACE_BYTES {
        allowed /= 2;
        for trace in traces.values_mut() {
            trace.landings.truncate(allowed);
        }
    }
    let mut bytes = 0;
    traces.retain(|_, trace| {
        bytes += size(trace);
        bytes <= TRACE_BYTES
    });
}
