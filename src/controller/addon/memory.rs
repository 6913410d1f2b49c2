//! What spares a cluster's next pass some work. Losing it costs a render, and no write.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::cluster::{Answered, ObjectId};
use crate::release::Outline;

#[derive(Default)]
pub struct Memory {
    /// With the digest of the release's content.
    outline: Option<(String, Arc<Outline>)>,
    /// The version of the state Secret that all below goes with.
    state_version: Option<String>,
    pub applied: BTreeMap<String, Applied>,
    /// The digest of each live object that others have changed, and that still equals its render.
    pub compared: BTreeMap<ObjectId, String>,
    /// The latest resource version at which each running hook was seen.
    pub hook_versions: BTreeMap<ObjectId, String>,
    /// When drift was last checked and none was left, and the digest of what asked for that check.
    pub checked: Option<(Instant, String)>,
    /// When something last happened. Polls grow rarer from there.
    stirred: Option<Instant>,
}

/// A chart whose render is applied whole.
pub struct Applied {
    /// The digest of what it was rendered from.
    pub inputs: String,
    pub lookups: Vec<Answered>,
    /// When to render it again in any case, for its certificates' sake.
    pub until: Timestamp,
    pub warnings: Vec<String>,
}

impl Memory {
    pub fn outline(&self, content: &str) -> Option<Arc<Outline>> {
        let (known, outline) = self.outline.as_ref()?;
        (known == content).then(|| outline.clone())
    }

    /// Starts over with other content.
    pub fn follow(&mut self, content: String, outline: Outline) -> Arc<Outline> {
        *self = Self::default();
        self.outline.insert((content, Arc::new(outline))).1.clone()
    }

    /// Forgets the charts unless the last pass ended with this state. Until this pass ends, none did.
    pub fn begin(&mut self, state_version: Option<&String>) {
        if state_version.is_none() || self.state_version.take().as_ref() != state_version {
            self.applied.clear();
            self.compared.clear();
            self.hook_versions.clear();
            self.checked = None;
        }
    }

    pub fn end(&mut self, state_version: Option<String>) {
        self.state_version = state_version;
    }

    pub fn stir(&mut self) {
        self.stirred = Some(Instant::now());
    }

    /// How long nothing has happened.
    pub fn calm(&mut self) -> Duration {
        self.stirred.get_or_insert_with(Instant::now).elapsed()
    }
}
