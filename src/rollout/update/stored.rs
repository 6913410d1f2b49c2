//! An update as annotations of its ClusterAddon. Every name here is stored, so changing one needs a migration.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::state::{ClusterUpdate, Damage, Failure, Outcome, StopCause, UpdatePhase, UpdateState};
use crate::api::annotation;
use crate::digest::digest;
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::rollout::progress::Progress;
use crate::rollout::route::{Position, UpgradeStep};
use crate::rollout::signing::SigningKey;
use crate::stored::StoredAnnotation;

const UPDATE: StoredAnnotation = StoredAnnotation {
    name: annotation::UPDATE,
    version: 1,
    damaged: Reason::InvalidSpec,
    remedy: "restore or remove it",
};

/// The observed time is rounded down to this, so that a long soak costs few writes.
const CHECKPOINT_MINUTES: u64 = 5;

/// An update as it was read, which anyone who can edit the ClusterAddon may have written.
#[derive(Clone, Debug)]
pub struct StoredUpdate {
    pub unverified: ClusterUpdate,
    /// Of the annotation's text and the ClusterAddon's name.
    digest: String,
    signature: Option<String>,
}

impl StoredUpdate {
    /// None if the ClusterAddon has no update.
    pub fn read(addon: &ObjectMeta) -> Result<Option<Self>, Problem> {
        let annotation = |name| addon.annotations.as_ref()?.get(name);
        let (fields, text) = (
            UPDATE.read::<Fields>(addon)?,
            annotation(annotation::UPDATE),
        );
        Ok(fields.zip(text).map(|(fields, text)| Self {
            unverified: fields.into(),
            digest: signed_digest(&Key::of(addon), text),
            signature: annotation(annotation::UPDATE_SIGNATURE).cloned(),
        }))
    }

    /// The update, if its rollout, which has this progress, takes it for the operator's.
    pub fn verified(&self, progress: Option<&Progress>) -> Option<&ClusterUpdate> {
        let is_trusted = progress.is_none_or(|it| {
            (!it.requires_signatures && self.unverified.attempt <= it.attempt) || self.is_signed(it)
        });
        is_trusted.then_some(&self.unverified)
    }

    pub fn is_signed(&self, progress: &Progress) -> bool {
        self.signature.is_some() && self.signature == self.signature_for(progress)
    }

    /// The signature that the update should have.
    pub fn signature_for(&self, progress: &Progress) -> Option<String> {
        Some(progress.signing_key.as_ref()?.sign(&self.digest))
    }
}

fn signed_digest(addon: &Key, text: &str) -> String {
    digest(&(&addon.namespace, &addon.name, text))
}

impl ClusterUpdate {
    /// The annotations that store it on this ClusterAddon.
    pub fn annotations(&self, addon: &Key, key: Option<&SigningKey>) -> BTreeMap<String, String> {
        let text = UPDATE.encode(&Fields::from(self.clone()));
        let signature = key.map(|it| {
            (
                annotation::UPDATE_SIGNATURE.into(),
                it.sign(&signed_digest(addon, &text)),
            )
        });
        signature
            .into_iter()
            .chain([(annotation::UPDATE.into(), text)])
            .collect()
    }

    /// What the annotation, messages and docs call its state.
    pub fn step_name(&self) -> String {
        format!("{:?}", StoredStep::of(&self.state))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "they are stored so")]
struct Fields {
    rollout: String,
    wave: String,
    target: String,
    attempt: u32,
    from: Position,
    hop: UpgradeStep,
    issued: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    start_by: Option<Timestamp>,
    step: StoredStep,
    since: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed_minutes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revert_failure: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    halted_in: Option<UpgradeStep>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_damaged: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_unfinished: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    prior_fault: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_taken_up: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stands_in_for: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removes: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_first: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_arrived: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocked: Option<Blocked>,
}

#[derive(Serialize, Deserialize)]
struct Blocked {
    reason: String,
    message: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum StoredStep {
    Preflight,
    Addons,
    Cluster,
    Finish,
    Soak,
    Revert,
    Done,
    Ended,
    Left,
}

impl StoredStep {
    fn of(state: &UpdateState) -> Self {
        match state {
            UpdateState::Running(UpdatePhase::Preflight) => Self::Preflight,
            UpdateState::Running(UpdatePhase::Addons) => Self::Addons,
            UpdateState::Running(UpdatePhase::Cluster) => Self::Cluster,
            UpdateState::Running(UpdatePhase::Finish) => Self::Finish,
            UpdateState::Running(UpdatePhase::Soak) => Self::Soak,
            UpdateState::Reverting(_) => Self::Revert,
            UpdateState::Ended(Outcome::Done) => Self::Done,
            UpdateState::Ended(
                Outcome::Stopped(_) | Outcome::Blocked(_) | Outcome::RevertFailed(..),
            ) => Self::Ended,
            UpdateState::Ended(Outcome::ClassChanged) => Self::Left,
        }
    }
}

impl From<ClusterUpdate> for Fields {
    fn from(update: ClusterUpdate) -> Self {
        let minutes = update.observed.as_secs() / 60;
        Self {
            step: StoredStep::of(&update.state),
            failure: update.failure().cloned(),
            blocked: update.obstacle().map(|it| Blocked {
                reason: it.reason.to_string(),
                message: it.message.clone(),
            }),
            is_first: update.is_first,
            has_arrived: update.has_arrived && update.phase() == Some(UpdatePhase::Finish),
            revert_failure: update.revert_failure().map(Into::into),
            observed_minutes: Some(minutes - minutes % CHECKPOINT_MINUTES).filter(|it| *it > 0),
            is_taken_up: update.is_taken_up && update.phase() == Some(UpdatePhase::Preflight),
            is_damaged: update.damage != Damage::None,
            is_unfinished: update.damage == Damage::UnfinishedUpgrade,
            rollout: update.rollout,
            wave: update.wave,
            target: update.target,
            attempt: update.attempt,
            from: update.from,
            hop: update.step,
            issued: update.issued,
            start_by: update.start_by,
            since: update.since,
            halted_in: update.halted_in,
            prior_fault: update.prior_fault.map(|it| it.to_string()),
            stands_in_for: update.stands_in_for,
            removes: update.removes,
        }
    }
}

impl From<Fields> for ClusterUpdate {
    fn from(fields: Fields) -> Self {
        let cause = fields
            .failure
            .map_or(StopCause::CalledOff, StopCause::Failed);
        let state = match (fields.step, fields.revert_failure) {
            (StoredStep::Preflight, _) => UpdateState::Running(UpdatePhase::Preflight),
            (StoredStep::Addons, _) => UpdateState::Running(UpdatePhase::Addons),
            (StoredStep::Cluster, _) => UpdateState::Running(UpdatePhase::Cluster),
            (StoredStep::Finish, _) => UpdateState::Running(UpdatePhase::Finish),
            (StoredStep::Soak, _) => UpdateState::Running(UpdatePhase::Soak),
            (StoredStep::Revert, _) => UpdateState::Reverting(cause),
            (StoredStep::Done, _) => UpdateState::Ended(Outcome::Done),
            (StoredStep::Ended, None) => UpdateState::Ended(match fields.blocked {
                Some(it) => Outcome::Blocked(Problem::wait(Reason::parse(&it.reason), it.message)),
                None => Outcome::Stopped(cause),
            }),
            (StoredStep::Ended, Some(why)) => UpdateState::Ended(Outcome::RevertFailed(cause, why)),
            (StoredStep::Left, _) => UpdateState::Ended(Outcome::ClassChanged),
        };
        Self {
            state,
            observed: Duration::from_secs(
                fields
                    .observed_minutes
                    .unwrap_or_default()
                    .saturating_mul(60),
            ),
            damage: match (fields.is_unfinished, fields.is_damaged) {
                (true, _) => Damage::UnfinishedUpgrade,
                (false, true) => Damage::Addons,
                (false, false) => Damage::None,
            },
            rollout: fields.rollout,
            wave: fields.wave,
            target: fields.target,
            attempt: fields.attempt,
            from: fields.from,
            step: fields.hop,
            issued: fields.issued,
            start_by: fields.start_by,
            since: fields.since,
            halted_in: fields.halted_in,
            prior_fault: fields.prior_fault.as_deref().map(Reason::parse),
            is_taken_up: fields.is_taken_up,
            stands_in_for: fields.stands_in_for,
            removes: fields.removes,
            is_first: fields.is_first,
            has_arrived: fields.has_arrived,
        }
    }
}
