//! Decides what one release may do with objects that other releases also have.

use std::collections::{BTreeMap, BTreeSet};

use super::others::{OtherRelease, other_releases};
use super::rule::{Claim, LiveState, may_write};
use crate::api::ClusterStackRelease;
use crate::cluster::{self, Desired, Entry, FieldPath, ObjectId, Target};
use crate::controller::class_policy::ClassPolicy;
use crate::digest::digest;
use crate::key::Key;
use crate::management::Management;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::enumerate;

const ADVICE: &str = "put the version into the object's name, and publish that as a new version";

/// What to do with an object that is not as the release renders it.
pub enum Verdict {
    Write,
    /// Only labels or annotations differ, and they stay.
    KeepMetadata,
    /// The object stays as another release renders it, so this release is not ready.
    Conflict(Problem),
}

pub struct SharedObjects<'a> {
    management: &'a Management,
    release: Key,
    others: Vec<OtherRelease>,
    /// Caches which releases are in use, since each answer needs a list of the Clusters.
    in_use: BTreeMap<Key, bool>,
}

impl<'a> SharedObjects<'a> {
    /// `ids` are the objects that the release renders.
    pub async fn read(
        management: &'a Management,
        policy: &ClassPolicy,
        release: &ClusterStackRelease,
        ids: &BTreeSet<ObjectId>,
    ) -> Result<Self, Problem> {
        Ok(Self {
            management,
            release: Key::of(&release.metadata),
            others: other_releases(management, policy, release, ids).await?,
            in_use: BTreeMap::new(),
        })
    }

    /// The other releases that have the object, each with its entry.
    pub fn sharers(&self, id: &ObjectId) -> impl Iterator<Item = (&Key, &Entry)> {
        (self.others.iter()).filter_map(move |it| Some((&it.key, it.objects.get(id)?)))
    }

    /// The other releases that have the object and are not known to render it identically.
    pub fn rivals(&self, object: &Desired) -> impl Iterator<Item = (&Key, &Entry)> {
        (self.sharers(&object.id)).filter(move |(_, entry)| !entry.is_current(object))
    }

    /// Whether Clusters use this release's class.
    pub async fn is_own_class_in_use(&mut self) -> Result<bool, Problem> {
        self.is_in_use(self.release.clone()).await
    }

    /// Whether Clusters use any class that has the object.
    pub async fn is_object_in_use(&mut self, id: &ObjectId) -> Result<bool, Problem> {
        let sharers: Vec<_> = self.sharers(id).map(|(key, _)| key.clone()).collect();
        for release in sharers {
            if self.is_in_use(release).await? {
                return Ok(true);
            }
        }
        self.is_own_class_in_use().await
    }

    async fn is_in_use(&mut self, release: Key) -> Result<bool, Problem> {
        if let Some(known) = self.in_use.get(&release) {
            return Ok(*known);
        }
        let is_in_use = self.management.is_in_use(&release).await?;
        self.in_use.insert(release, is_in_use);
        Ok(is_in_use)
    }

    /// `fields` are those that a write would change, if the object exists.
    pub async fn judge(
        &mut self,
        target: &Target,
        fields: &[FieldPath],
        has_new_inputs: bool,
    ) -> Result<Verdict, Problem> {
        let rivals = self.rivals(&target.object);
        let rivals: Vec<_> = rivals
            .map(|(key, it)| (key.clone(), it.is_applied()))
            .collect();
        if rivals.is_empty() {
            return Ok(Verdict::Write);
        }
        let content: Vec<_> = fields
            .iter()
            .filter(|it| !is_metadata(it))
            .cloned()
            .collect();
        let is_metadata_only = target.live.is_some() && content.is_empty();
        let is_applied = target.entry.is_current(&target.object);
        if is_metadata_only && is_applied && !target.has_other_manager(fields) {
            return Ok(Verdict::KeepMetadata);
        }

        let is_in_use = self.is_own_class_in_use().await?;
        let own = Claim {
            is_in_use,
            is_applied,
        };
        let mut claims = Vec::new();
        for (key, is_applied) in &rivals {
            let (is_in_use, is_applied) = (self.is_in_use(key.clone()).await?, *is_applied);
            claims.push(Claim {
                is_in_use,
                is_applied,
            });
        }
        let live = self.live_state(target, &content);
        if may_write(own, &claims, live, has_new_inputs) {
            return Ok(Verdict::Write);
        }
        let strongest =
            (rivals.iter().zip(claims)).max_by_key(|(_, it)| (it.is_in_use, it.is_applied));
        Ok(match strongest.filter(|_| !is_metadata_only) {
            Some(((rival, _), claim)) => {
                Verdict::Conflict(self.conflict(&target.object.id, &content, (rival, claim), live))
            }
            None => Verdict::KeepMetadata,
        })
    }

    /// Finds out why the live object differs. All releases write as one field manager, and a
    /// removed field has no manager.
    fn live_state(&self, target: &Target, fields: &[FieldPath]) -> LiveState {
        let Some(live) = &target.live else {
            return LiveState::Missing;
        };
        // This is compared with digests stored in inventories. Changing it needs a migration.
        let content = digest(&cluster::content(live.clone()));
        let is_rivals = (self.rivals(&target.object)).any(|(_, it)| it.is_unchanged(&content));
        let is_written_by_us =
            !target.has_other_manager(fields) && fields.iter().any(|it| it.get(live).is_some());
        if is_rivals || is_written_by_us {
            LiveState::OtherContent
        } else {
            LiveState::Edited
        }
    }

    fn conflict(
        &self,
        id: &ObjectId,
        fields: &[FieldPath],
        (rival, claim): (&Key, Claim),
        live: LiveState,
    ) -> Problem {
        // The message must not reveal the names of another tenant's releases.
        let rival = if rival.namespace == self.release.namespace {
            format!("release {}", rival.name)
        } else {
            format!("a release in namespace {}", rival.namespace)
        };
        let fields = match enumerate(fields, ", ") {
            none if none.is_empty() => none,
            paths => format!(" ({paths})"),
        };
        let cause = if claim.is_in_use {
            "whose class Clusters use;"
        } else {
            "which wrote it last; remove one of the two releases, or"
        };
        let message = format!("{id}{fields} is rendered differently by {rival}, {cause} {ADVICE}");
        match live {
            LiveState::OtherContent => Problem::stall(Reason::SharedObjectDiffers, message),
            // Once the other release has repaired it, only labels may turn out to differ.
            LiveState::Missing | LiveState::Edited => {
                Problem::retry(Reason::SharedObjectDiffers, message)
            }
        }
    }
}

fn is_metadata(field: &FieldPath) -> bool {
    field.is_under(&["metadata", "labels"]) || field.is_under(&["metadata", "annotations"])
}
