//! What a ClusterStackRelease keeps in its metadata, where a move or a restore does not drop it.

use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::{ClusterStackRelease, Values, annotation};
use crate::cluster::{Connection, Entry, Inventory, ObjectId};
use crate::controller::runtime::edit;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::stored::StoredAnnotation;

/// The inventory annotation. Changing its key or format needs a migration.
const INVENTORY: StoredAnnotation = StoredAnnotation::recoverable(annotation::INVENTORY, 2);
/// The API server takes 256 KiB for all of an object's annotations together.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;
/// Room for an entry to grow when its write is recorded, and for a person's annotations.
const RECEIPT_BYTES: usize = 128;
const SPARE_BYTES: usize = 4 << 10;

/// The objects of the class chart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassInventory {
    /// The digest of the render's inputs, set once all objects are applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<String>,
    /// The `classValues` that they were rendered with.
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub values: Values,
    pub objects: Inventory,
    /// The Go operator applied the class, and we have not yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_inherited: bool,
}

/// Whether the release's class has ever been fully applied.
pub fn was_applied(release: &ClusterStackRelease) -> bool {
    ClassInventory::of(release).map_or(true, |record| record.was_applied())
}

/// The `classValues` that the release's class has.
pub fn applied_values(release: &ClusterStackRelease) -> Values {
    ClassInventory::of(release).map_or_else(|_| Values::default(), |record| record.values)
}

impl ClassInventory {
    /// Reads the release's inventory. A damaged inventory counts as empty, so nothing is pruned.
    pub fn of(release: &ClusterStackRelease) -> Result<Self, Problem> {
        let stored = INVENTORY.read_unless_damaged(&release.metadata)?;
        Ok(stored.unwrap_or_else(|| Self::from_status(release)))
    }

    /// Whether the class has ever been fully applied.
    pub fn was_applied(&self) -> bool {
        self.inputs.is_some() || self.is_inherited
    }

    /// The Go operator lists what it has applied in the status alone.
    fn from_status(release: &ClusterStackRelease) -> Self {
        let is_unrecorded = !release.annotations().contains_key(annotation::INVENTORY);
        let status = release.status.as_ref().filter(|_| is_unrecorded);
        let lines = status.into_iter().flat_map(|status| &status.resources);
        let applied = lines.filter(|line| line.status.as_deref() == Some("synced"));
        let entries: Vec<_> = applied
            .filter_map(|line| {
                let id = ObjectId {
                    group: line.group.clone().unwrap_or_default(),
                    kind: line.kind.clone()?,
                    namespace: line.namespace.clone().filter(|name| !name.is_empty()),
                    name: line.name.clone()?,
                };
                Some(Entry::new(id, line.version.as_deref()?))
            })
            .collect();
        Self {
            inputs: None,
            values: Values::default(),
            is_inherited: !entries.is_empty() || status.is_some_and(|status| status.ready),
            objects: entries.into(),
        }
    }

    /// Fails unless the record will still fit once every listed object is applied with `values`.
    pub fn check_size(
        &self,
        release: &ClusterStackRelease,
        values: &Values,
    ) -> Result<(), Problem> {
        let mut bare = Self {
            values: values.clone(),
            ..self.clone()
        };
        bare.objects.forget_fields();
        let unapplied = bare.objects.entries().filter(|it| !it.is_applied()).count();
        let (size, room) = (
            bare.encode().len() + unapplied * RECEIPT_BYTES,
            room_in(release),
        );
        if size <= room {
            return Ok(());
        }
        let message = format!(
            "the class is not applied: its {} objects and classValues need {size} bytes in the annotation {}, which has room for {room}; make the class or its values smaller",
            bare.objects.entries().count(),
            annotation::INVENTORY,
        );
        Err(Problem::stall(Reason::TooLarge, message))
    }

    fn encode(&self) -> String {
        INVENTORY.encode_sorted(self)
    }

    pub async fn store(
        &mut self,
        management: &Connection,
        release: &mut ClusterStackRelease,
    ) -> Result<(), Problem> {
        if self.encode().len() > room_in(release) {
            self.objects.forget_fields();
        }
        edit(management, release, |release| {
            (release.annotations_mut()).insert(annotation::INVENTORY.into(), self.encode());
        })
        .await
    }
}

fn room_in(release: &ClusterStackRelease) -> usize {
    let others = (release.annotations().iter()).filter(|(name, _)| *name != annotation::INVENTORY);
    let taken: usize = others.map(|(name, value)| name.len() + value.len()).sum();
    (MAX_ANNOTATION_BYTES - SPARE_BYTES).saturating_sub(taken)
}
