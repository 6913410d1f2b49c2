//! What one render of a chart leaves for the next.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::answers::Frozen;
use super::authority_end::AuthorityEnd;
use super::landing::Trace;
use super::pem;
use super::replaced::ReplacedRoots;
use crate::cluster::ObjectId;
use crate::helm::{Certificate, Digest, Entry, Ledger, ParsedCertificate};

/// A chart's generated values and frozen lookups. They include keys and passwords, so they belong
/// in a Secret. A bare [`Ledger`] also deserializes as this type.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Generated {
    #[serde(flatten)]
    pub(super) ledger: Ledger,
    /// How many upgrades the chart has had since it was installed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) upgrades: u64,
    /// How many of those Helm has made, if the chart was adopted from a Helm release.
    #[serde(
        default,
        rename = "helmUpgrades",
        skip_serializing_if = "Option::is_none"
    )]
    pub helm_upgrades: Option<u64>,
    /// The digest of the release and the values that `answers` are frozen for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) inputs: Option<String>,
    #[serde(default, skip_serializing_if = "Frozen::is_empty")]
    pub(super) answers: Frozen,
    /// The digest of the objects that `traces` and `holders` describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) output: Option<String>,
    /// The trace of each ledger entry, by its key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) traces: BTreeMap<Digest, Trace>,
    /// The rendered objects in which a value has landed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) holders: BTreeSet<ObjectId>,
    #[serde(default, skip_serializing_if = "ReplacedRoots::is_empty")]
    pub(super) replaced: ReplacedRoots,
    /// The Secrets that stay visible to `lookup` although their certificate is due, because hiding
    /// them would lose a password.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) pinned: BTreeSet<ObjectId>,
    /// The first to expire of the CAs that the cluster needs. The fields above are stored before
    /// the apply. A later expiry is stored here only after it.
    #[serde(
        default,
        rename = "firstToEnd",
        skip_serializing_if = "Option::is_none"
    )]
    pub first_to_end: Option<AuthorityEnd>,
}

#[expect(
    clippy::trivially_copy_pass_by_ref,
    reason = "serde passes a reference"
)]
fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl Generated {
    /// The starting point for a chart that adopts a Helm release at this revision.
    pub fn after_helm(revision: u32) -> Self {
        let upgrades = revision.saturating_sub(1).into();
        Self {
            upgrades,
            helm_upgrades: Some(upgrades),
            ..Self::default()
        }
    }

    /// How many upgrades the chart has had since it was installed.
    pub fn upgrades(&self) -> u64 {
        self.upgrades
    }

    /// The starting point for an upgrade. Timestamps, and random text that only names an object or
    /// annotates a pod, are generated again: charts use them to rerun a Job or restart pods.
    pub(super) fn for_upgrade(&self, is_install: bool) -> Self {
        let mut entries = self.ledger.entries().clone();
        entries.retain(|key, entry| {
            !entry.is_clock() && !self.traces.get(key).is_some_and(Trace::is_marker)
        });
        let mut next = self.clone();
        if entries.len() < self.ledger.entries().len() {
            next.traces.retain(|key, _| entries.contains_key(key));
            (next.ledger, next.output) = (self.ledger.with_entries(entries), None);
        }
        next.upgrades = if is_install {
            0
        } else {
            self.upgrades.saturating_add(1)
        };
        next
    }

    /// Merges several records. If two have the same key, the first wins.
    pub fn merged(parts: impl IntoIterator<Item = Self>) -> Self {
        let merge = |mut first: Self, mut next: Self| {
            (next.traces).retain(|key, _| !first.ledger.entries().contains_key(key));
            first.traces.append(&mut next.traces);
            first.holders.append(&mut next.holders);
            next.answers.extend(first.answers);
            Self {
                ledger: Ledger::merged([first.ledger, next.ledger]),
                answers: next.answers,
                output: None,
                ..first
            }
        };
        parts.into_iter().reduce(merge).unwrap_or_default()
    }

    /// The objects among `ids` that hold a generated value.
    pub fn holders_among(&self, ids: &BTreeSet<ObjectId>) -> BTreeSet<ObjectId> {
        // A kind that is not served yet was taken to have namespaces.
        let found = (self.holders.iter())
            .filter_map(|id| ids.get(id).or_else(|| ids.get(&id.cluster_scoped())));
        found.cloned().collect()
    }

    /// The JSON pointers to the fields of an object that hold a generated value.
    pub fn landings_in(&self, id: &ObjectId) -> impl Iterator<Item = &str> {
        let landings = self.traces.values().flat_map(|it| &it.landings);
        landings
            .filter(move |it| it.object == *id)
            .map(|it| &*it.path)
    }

    /// What a template can print of the generated values.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.ledger.entries().values().flat_map(Entry::texts)
    }

    /// Its own Secrets, as its lookups find them.
    pub fn found_secrets(&self) -> impl Iterator<Item = &Json> {
        let objects = self.answers.objects();
        objects.filter_map(|(id, object)| id.is("", "Secret").then_some(object))
    }

    /// The certificates that the chart has generated.
    pub(super) fn issued(&self) -> Vec<ParsedCertificate> {
        let certificates = self
            .ledger
            .entries()
            .values()
            .filter_map(Entry::certificate);
        (certificates.filter_map(|it| ParsedCertificate::first_in(&it.pem))).collect()
    }

    /// The certificates that it finds in its own objects.
    pub(super) fn read_back(&self) -> Vec<ParsedCertificate> {
        let objects = self.answers.objects();
        (objects.flat_map(|(_, object)| pem::certificates(object))).collect()
    }

    /// The PEM blocks that it has generated, or finds in its own objects.
    pub fn blocks(&self) -> BTreeSet<String> {
        let read_back = self.answers.objects().flat_map(|(_, it)| pem::blocks(it));
        (self
            .texts()
            .flat_map(|it| ParsedCertificate::split(it).1)
            .chain(read_back))
        .collect()
    }

    /// The Secrets to hide from `lookup` because a certificate in them is due. A chart that reuses
    /// the certificate that it finds would never renew it.
    pub(super) fn outdated(&self, now: Timestamp) -> BTreeSet<ObjectId> {
        &self.answers.with_old_certificates(now) - &self.pinned
    }

    pub(super) fn with_pinned(self, pinned: &BTreeSet<ObjectId>) -> Self {
        Self {
            pinned: pinned.clone(),
            ..self
        }
    }

    /// Replaces the CA that has this identity with `other` in the ledger.
    pub fn replace_authority(&mut self, identity: Digest, other: &Certificate) {
        let mut entries = self.ledger.entries().clone();
        for certificate in entries.values_mut().filter_map(Entry::certificate_mut) {
            let parsed = ParsedCertificate::first_in(&certificate.pem);
            if parsed.is_some_and(|it| it.facts.is_authority() && it.identity == identity) {
                certificate.clone_from(other);
            }
        }
        self.ledger = self.ledger.with_entries(entries);
    }

    /// Takes over the landings of values that this render did not ask for and the `other` did.
    pub(super) fn learn_spares_from(&mut self, other: &Self) {
        for (key, trace) in &other.traces {
            if self.ledger.entries().get(key) == other.ledger.entries().get(key) {
                self.traces.entry(*key).or_insert_with(|| trace.as_spare());
            }
        }
    }
}

impl fmt::Debug for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generated")
            .field("ledger", &self.ledger)
            .finish_non_exhaustive()
    }
}
