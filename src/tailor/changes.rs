//! What is done to a chart's objects once they are rendered: patches, and then image mirrors.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use super::given::PlannedCopy;
use super::mirror::Mirrors;
use super::patch::{Parsed, ROOM};
use crate::api::{ImageMirror, Patch, Tailoring};
use crate::digest::digest;
use crate::helm::Manifest;
use crate::limits::Limits;
use crate::release::{Fault, RenderError};

/// The patches and mirrors of one cluster.
#[derive(Default)]
pub struct Changes {
    /// Each patch, with the path of the field that defines it.
    patches: Vec<(String, Patch)>,
    mirrors: Vec<ImageMirror>,
    /// The patches, parsed on first use, since most reconciles render nothing.
    parsed: OnceLock<Vec<Parsed>>,
}

/// What changing one chart's objects has shown.
#[derive(Clone, Default)]
pub struct Outcome {
    /// The fields of the patches that have matched an object.
    pub matched: BTreeSet<String>,
    /// Warnings about images that match a mirror but are in fields that are not rewritten.
    pub warnings: Vec<String>,
    /// The copies that take the place of its own Secrets.
    pub replacing: Vec<PlannedCopy>,
}

impl Changes {
    /// Adds the patches and mirrors of the override or the spec at `place`.
    pub fn add(&mut self, place: &str, tailoring: &Tailoring) {
        let patches = tailoring.patches.iter().cloned().enumerate();
        (self.patches).extend(patches.map(|(index, it)| (format!("{place}.patches[{index}]"), it)));
        self.mirrors.extend_from_slice(&tailoring.image_mirrors);
    }

    /// Leaves the images where the charts have them.
    pub fn drop_mirrors(&mut self) {
        self.mirrors.clear();
    }

    /// The digest of the patches and mirrors. It is part of a chart's stored input digest. Changing
    /// it needs a migration.
    pub fn digest(&self) -> Option<String> {
        (!self.patches.is_empty() || !self.mirrors.is_empty())
            .then(|| digest(&(&self.patches, &self.mirrors)))
    }

    /// Changes the objects of a chart whose own namespace is `namespace`.
    pub fn apply(
        &self,
        objects: &mut Vec<Manifest>,
        namespace: &str,
        limits: &Limits,
    ) -> Result<Outcome, RenderError> {
        let parse = || {
            self.patches
                .iter()
                .map(|(_, it)| Parsed::new(it, limits))
                .collect()
        };
        let (mut outcome, mut room) = (Outcome::default(), ROOM);
        for ((field, _), patch) in self.patches.iter().zip(self.parsed.get_or_init(parse)) {
            let applied = patch.apply(objects, namespace, &mut room);
            if applied.map_err(|why| RenderError::Patch(Fault::new(field, why)))? {
                outcome.matched.insert(field.clone());
            }
        }
        if !self.mirrors.is_empty() {
            let mirrors = Mirrors::new(&self.mirrors);
            for Manifest { object, .. } in objects {
                outcome.warnings.extend(mirrors.apply(object));
            }
        }
        Ok(outcome)
    }

    /// A warning for each patch that has matched nothing in any chart.
    pub fn unmatched(&self, has_matched: impl Fn(&str) -> bool) -> impl Iterator<Item = String> {
        let idle = self
            .patches
            .iter()
            .filter(move |(field, _)| !has_matched(field));
        idle.map(|(field, _)| format!("{field} matches no object"))
    }
}
