//! Revisions, and which of them a cluster has had.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde::{Deserialize, Serialize, Serializer};

use crate::api::{ClusterStackRelease, RevisionOutcome, RevisionRecord, SourceSpec, Verify};
use crate::digest::digest;
use crate::management::content::{Address, ContentId, ContentStore, Used};
use crate::problem::Problem;
use crate::source::Pins;
use crate::tailor::StackSettings;

/// How many attempts the history has.
const HISTORY: usize = 5;

/// A release's content with the stack's settings.
///
/// It has all that a render needs, so it outlasts its ClusterStackRelease.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// Where the content is fetched from.
    pub origin: ReleaseOrigin,
    /// The digests of the content.
    pub pins: Pins,
    /// The stack's `addonValues` and `addonOverrides`.
    #[serde(flatten)]
    pub settings: StackSettings,
}

/// Where a release is fetched from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReleaseOrigin {
    /// The name of its ClusterStackRelease.
    pub release: String,
    /// The namespace of that, and of the Secrets below.
    pub namespace: String,
    /// None for the default source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceSpec>,
    /// Who must have signed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
}

impl ReleaseOrigin {
    /// Where the release is fetched from.
    pub fn of(release: &ClusterStackRelease) -> Self {
        Self {
            release: release.name_any(),
            namespace: release.namespace().unwrap_or_default(),
            source: release.spec.source.clone(),
            verify: release.spec.verify.clone(),
        }
    }

    /// The name under which the release's content with these pins is stored. Changing it needs a
    /// migration.
    pub fn content_id(&self, pins: &Pins) -> ContentId {
        ContentId::of_release(&self.release, self.source.as_ref(), pins)
    }
}

impl Revision {
    /// The release with this content, and with the settings that it has now.
    pub fn of(release: &ClusterStackRelease, pins: Pins) -> Self {
        Self {
            origin: ReleaseOrigin::of(release),
            pins,
            settings: StackSettings::of(release),
        }
    }

    /// The revision's name: a digest of its release, content and settings, but not of its source.
    /// It is stored in the state and in status, so changing it needs a migration.
    pub fn name(&self) -> String {
        let (release, settings) = (&self.origin.release, &self.settings);
        if settings.addon_overrides.is_empty() {
            digest(&(release, &self.pins, &settings.addon_values))
        } else {
            digest(&(release, &self.pins, settings))
        }
    }
}

/// A revision as the state stores it. Its settings are stored separately, at `address`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "AnyFormat")]
struct KeptRevision {
    revision: Revision,
    /// None for empty settings.
    address: Option<Address>,
    /// False until the settings are read, and if they cannot be.
    has_settings: bool,
    /// Whether the state has the settings themselves, because they are not stored yet.
    is_inline: bool,
}

/// States of the formats 1 and 2 have the settings themselves, as does one that could not store them.
#[derive(Deserialize)]
struct AnyFormat {
    #[serde(flatten)]
    revision: Revision,
    settings: Option<Address>,
}

impl From<AnyFormat> for KeptRevision {
    fn from(AnyFormat { revision, settings }: AnyFormat) -> Self {
        let address = settings.or_else(|| Address::of_settings(&revision.settings));
        Self {
            address,
            is_inline: address != settings,
            has_settings: settings.is_none(),
            revision,
        }
    }
}

impl Serialize for KeptRevision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            origin: &'a ReleaseOrigin,
            pins: &'a Pins,
            #[serde(skip_serializing_if = "Option::is_none")]
            settings: Option<Address>,
        }
        if self.is_inline {
            return self.revision.serialize(serializer);
        }
        let fields = Fields {
            origin: &self.revision.origin,
            pins: &self.revision.pins,
            settings: self.address,
        };
        fields.serialize(serializer)
    }
}

impl KeptRevision {
    fn whole(&self) -> Option<&Revision> {
        self.has_settings.then_some(&self.revision)
    }

    fn uses(&self) -> impl Iterator<Item = Used> {
        let Revision {
            origin,
            pins,
            settings,
        } = &self.revision;
        let charts = settings.pinned_charts();
        let charts = charts.map(|(chart, pin)| ContentId::of_chart(chart, pin));
        let content = charts
            .chain([origin.content_id(pins)])
            .map(|id| Used::Content {
                namespace: origin.namespace.clone(),
                id,
            });
        content.chain(self.address.filter(|_| !self.is_inline).map(Used::Settings))
    }
}

/// The revisions of one cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The name of the revision that was last fully applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied: Option<String>,
    /// The revision that was applied before `applied`, to which the cluster can go back.
    #[serde(skip_serializing_if = "Option::is_none")]
    previous: Option<String>,
    /// The attempts, newest first. The first is for the target revision.
    pub attempts: Vec<RevisionRecord>,
    revisions: BTreeMap<String, KeptRevision>,
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.attempts.is_empty()
    }

    /// The revision of this name, if it is kept and its settings are not lost.
    pub fn get(&self, name: &str) -> Option<&Revision> {
        self.revisions.get(name)?.whole()
    }

    /// The name of the last target.
    pub fn latest(&self) -> Option<&str> {
        self.attempts.first().map(|latest| &*latest.revision)
    }

    /// The revisions that the cluster has, is to have, or can go back to.
    pub fn revisions(&self) -> impl Iterator<Item = &Revision> {
        self.revisions.values().filter_map(KeptRevision::whole)
    }

    /// The stored content and settings that the kept revisions need.
    pub fn uses(&self) -> impl Iterator<Item = Used> {
        self.revisions.values().flat_map(KeptRevision::uses)
    }

    /// The settings that are at hand, where each is to be stored, and whether it is written inline.
    pub fn settings_mut(&mut self) -> impl Iterator<Item = (Address, &StackSettings, &mut bool)> {
        let whole = self.revisions.values_mut().filter(|it| it.has_settings);
        whole.filter_map(|it| Some((it.address?, &it.revision.settings, &mut it.is_inline)))
    }

    /// Keeps at most `room` revisions, the needed ones first, and subtracts their number from
    /// `room`.
    pub fn truncate(&mut self, room: &mut usize, installed: &BTreeSet<&str>) {
        if self.revisions.len() > *room {
            let own = [
                self.latest(),
                self.applied.as_deref(),
                self.previous.as_deref(),
            ];
            let mut names: Vec<_> = self.revisions.keys().cloned().collect();
            names.sort_by_key(|it| (!own.contains(&Some(it)), !installed.contains(&**it)));
            for name in &names[*room..] {
                self.revisions.remove(name);
            }
        }
        *room -= self.revisions.len();
    }

    /// Reads the settings of each revision from the state's namespace, and takes their bytes from `room`.
    pub async fn load_settings(
        &mut self,
        store: &ContentStore,
        namespace: &str,
        room: &mut u32,
    ) -> Result<(), Problem> {
        for kept in self.revisions.values_mut() {
            let Some(address) = kept
                .address
                .filter(|it| !kept.has_settings && it.size < *room)
            else {
                continue;
            };
            *room -= address.size;
            if let Some(settings) = store.read_settings(namespace, address).await? {
                (kept.revision.settings, kept.has_settings) = (settings, true);
            }
        }
        Ok(())
    }

    /// The address of the cluster's settings for the release of `target`, if they are lost and
    /// `target` would replace them. The revision `before_trial` is checked too.
    pub fn lost_settings(&self, target: &Revision, before_trial: Option<&str>) -> Option<Address> {
        let names = [before_trial, self.applied.as_deref(), self.latest()]
            .into_iter()
            .flatten();
        let mut kept = names.filter_map(|name| Some((name, self.revisions.get(name)?)));
        let (_, lost) = kept.find(|(name, it)| {
            !it.has_settings
                && it.revision.origin.release == target.origin.release
                && *name != target.name()
        })?;
        lost.address
    }

    /// Notes the target. An attempt at another revision ends here.
    pub fn begin(&mut self, target: &Revision, now: Timestamp) {
        let name = target.name();
        if self.get(&name) != Some(target) {
            let kept = KeptRevision {
                revision: target.clone(),
                address: Address::of_settings(&target.settings),
                has_settings: true,
                is_inline: false,
            };
            self.revisions.insert(name.clone(), kept);
        }
        match self.attempts.first_mut() {
            Some(latest) if latest.revision == name => return,
            Some(latest) if latest.outcome == RevisionOutcome::Progressing => {
                (latest.outcome, latest.finished_at) =
                    (RevisionOutcome::Superseded, Some(Time(now)));
            }
            _ => {}
        }
        let attempt = RevisionRecord {
            revision: name,
            release: target.origin.release.clone(),
            outcome: RevisionOutcome::Progressing,
            started_at: Time(now),
            finished_at: None,
        };
        self.attempts.insert(0, attempt);
        self.attempts.truncate(HISTORY);
    }

    /// Records the outcome of the target revision. A later failure does not undo a success.
    pub fn conclude(&mut self, outcome: RevisionOutcome, now: Timestamp) {
        let latest = self.attempts.first_mut();
        let is_open =
            |it: &&mut RevisionRecord| ![outcome, RevisionOutcome::Succeeded].contains(&it.outcome);
        let Some(latest) = latest.filter(is_open) else {
            return;
        };
        latest.outcome = outcome;
        latest.finished_at = (outcome != RevisionOutcome::Progressing).then_some(Time(now));
        if outcome == RevisionOutcome::Succeeded && self.applied.as_ref() != Some(&latest.revision)
        {
            self.previous = self.applied.replace(latest.revision.clone());
        }
    }

    /// Notes that the cluster has lost what was applied.
    pub fn start_over(&mut self) {
        self.applied = None;
        if let Some(latest) = self.attempts.first_mut() {
            (latest.outcome, latest.finished_at) = (RevisionOutcome::Progressing, None);
        }
    }

    /// Whether the target revision has been fully applied.
    pub fn is_at_target(&self) -> bool {
        (self.attempts.first()).is_some_and(|latest| latest.outcome == RevisionOutcome::Succeeded)
    }

    /// Removes the revisions that no chart has, and that the cluster cannot go back to.
    pub fn retain(&mut self, is_installed: impl Fn(&str) -> bool) {
        let target = self.attempts.first().map(|latest| &latest.revision);
        let kept = [target, self.applied.as_ref(), self.previous.as_ref()];
        (self.revisions).retain(|name, _| kept.contains(&Some(name)) || is_installed(name));
    }
}

#[cfg(test)]
mod tests {
    use RevisionOutcome::{Failed, Progressing, Succeeded, Superseded};
    use serde_json::json;

    use super::*;

    fn revision(value: u32) -> Revision {
        let revision = json!({
            "origin": {"release": "a-b-1-34-v1", "namespace": "tenant"},
            "pins": {"version": 1, "assets": {}},
            "addonValues": {"cni": {"mtu": value}},
        });
        serde_json::from_value(revision).unwrap()
    }

    fn attempt(history: &mut History, value: u32, outcomes: &[RevisionOutcome]) {
        history.begin(&revision(value), Timestamp::UNIX_EPOCH);
        for outcome in outcomes {
            history.conclude(*outcome, Timestamp::UNIX_EPOCH);
        }
        history.retain(|name| name == revision(7).name());
    }

    #[test]
    fn each_attempt_ends_with_what_became_of_it() {
        let mut history = History::default();
        attempt(&mut history, 1, &[Failed, Succeeded, Failed]);
        attempt(&mut history, 2, &[Progressing]);
        attempt(&mut history, 3, &[Failed]);
        attempt(&mut history, 4, &[Failed, Progressing]);
        let outcomes: Vec<_> = history.attempts.iter().map(|it| it.outcome).collect();
        assert_eq!(outcomes, [Progressing, Failed, Superseded, Succeeded]);
        assert_eq!(history.applied, Some(revision(1).name()));
    }

    #[test]
    fn inline_settings_are_read_and_are_written_as_their_address_once_stored() {
        let (name, inline) = (revision(1).name(), json!(revision(1)));
        let old = json!({"applied": name, "attempts": [], "revisions": {&name: inline}});
        let mut history: History = serde_json::from_value(old.clone()).unwrap();
        assert_eq!(history.get(&name), Some(&revision(1)));
        assert_eq!(json!(history), old);
        for (.., is_inline) in history.settings_mut() {
            *is_inline = false;
        }

        let address = Address::of(br#"{"addonValues":{"cni":{"mtu":1}}}"#);
        let new = json!(history);
        let expected =
            json!({"origin": inline["origin"], "pins": inline["pins"], "settings": address});
        assert_eq!(new["revisions"][&name], expected);

        // Until they are read, the revision is not taken for one without settings.
        let mut history: History = serde_json::from_value(new.clone()).unwrap();
        assert_eq!((history.get(&name), json!(history)), (None, new));
        assert_eq!(history.lost_settings(&revision(2), None), Some(address));
        assert_eq!(history.lost_settings(&revision(1), None), None);
        history.begin(&revision(1), Timestamp::UNIX_EPOCH);
        assert_eq!(history.get(&name), Some(&revision(1)));
    }

    #[test]
    fn only_what_the_cluster_has_or_can_go_back_to_is_kept() {
        let mut history = History::default();
        for value in 0..100 {
            attempt(&mut history, value, &[Succeeded]);
        }
        attempt(&mut history, 100, &[Failed]);
        let kept = |value: &u32| history.get(&revision(*value).name()).is_some();
        assert_eq!((0..=100).filter(kept).collect::<Vec<_>>(), [7, 98, 99, 100]);
        assert_eq!(history.attempts.len(), HISTORY);
    }
}
