//! Decides who owns a live object. Nothing here does I/O.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value as Json;

use super::inventory::Entry;
use super::marks::{BORROWED, FIELD_MANAGER, PREDECESSOR, has_our_label};
use super::provenance::Tenure;
use super::{Desired, ObjectId};

/// Why an object is not ours to write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Foreign {
    /// It belongs to the Helm release with this `namespace/name`.
    HelmRelease(String),
    /// It is a CRD that someone else has installed.
    Crd {
        /// Whether its spec is another than the chart's.
        differs: bool,
    },
}

/// Words that follow the object's name.
impl fmt::Display for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HelmRelease(release) => write!(
                f,
                "belongs to the Helm release {release}, so it is not written; give the chart that releaseName and namespace and set adoptHelmReleases, or uninstall that release, or leave the object out of the chart"
            ),
            Self::Crd { differs: true } => f.write_str(
                "was installed by someone else and differs from the chart's; it is left as it is",
            ),
            Self::Crd { differs: false } => {
                f.write_str("was installed by someone else; it is left as it is")
            }
        }
    }
}

/// Returns whether the object is ours or borrowed, or why we may not write it.
pub fn claim(object: &Desired, entry: &Entry, live: &Json) -> Result<Tenure, Foreign> {
    let (tenure, is_crd) = (tenure(entry, live), object.id.is_crd());
    let crd = Foreign::Crd { differs: false };
    match helm_release(live) {
        // Helm skips what its `crds/` folder has, whoever has installed that.
        Some(_) if is_crd && object.is_in_crds_folder() => Err(crd),
        Some(release) => Err(Foreign::HelmRelease(release)),
        None if is_crd && tenure != Tenure::Own => Err(crd),
        None => Ok(tenure),
    }
}

/// Decides who owns the object, from its inventory entry and its metadata. Never returns `Unknown`.
pub fn tenure(entry: &Entry, live: &Json) -> Tenure {
    let since = match entry.provenance.tenure {
        _ if !has_our_label(live) && !entry.was_written() => return Tenure::Borrowed,
        known @ (Tenure::Borrowed | Tenure::Overwritten) => return known,
        _ if is_marked_borrowed(live) => return Tenure::Overwritten,
        Tenure::Own if entry.was_written() => return Tenure::Own,
        // It was adopted, or its first write was not recorded.
        Tenure::Own => None,
        Tenure::Unknown { since } => since,
    };
    if was_created_by_other(live, since) {
        Tenure::Overwritten
    } else {
        Tenure::Own
    }
}

/// Whether the listed object is ours to delete, apart from what [protects](is_protected) it.
pub fn is_own(entry: &Entry, live: &Json) -> bool {
    is_ours(live) && tenure(entry, live) == Tenure::Own
}

/// Whether the object is never deleted.
pub fn is_protected(id: &ObjectId, live: &Json) -> bool {
    id.holds_other_data() || has_keep_policy(live) || !is_ours(live) || is_marked_borrowed(live)
}

pub fn has_keep_policy(object: &Json) -> bool {
    let policy = object["metadata"]["annotations"]["helm.sh/resource-policy"].as_str();
    policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

/// Whether the object has our label and belongs to no Helm release. Helm keeps the label when it
/// adopts an object.
pub fn is_ours(live: &Json) -> bool {
    has_our_label(live) && helm_release(live).is_none()
}

fn is_marked_borrowed(live: &Json) -> bool {
    live["metadata"]["annotations"][BORROWED].is_string()
}

/// The Helm release that has the object, as `namespace/name`.
pub fn helm_release(live: &Json) -> Option<String> {
    let annotations = &live["metadata"]["annotations"];
    let name = annotations["meta.helm.sh/release-name"].as_str()?;
    // A chart may render Helm's annotations itself.
    let is_set_by_other = managers(live).any(|entry| {
        let annotations = &entry["fieldsV1"]["f:metadata"]["f:annotations"];
        !is_us(entry) && annotations["f:meta.helm.sh/release-name"].is_object()
    });
    let namespace = annotations["meta.helm.sh/release-namespace"].as_str();
    (is_set_by_other || !has_our_label(live))
        .then(|| namespace.map_or(name.to_owned(), |it| format!("{it}/{name}")))
}

/// The entries of `managedFields` that can stand for the object's creation.
fn managers(live: &Json) -> impl Iterator<Item = &Json> {
    let entries = live["metadata"]["managedFields"].as_array();
    (entries.into_iter().flatten()).filter(|entry| entry["subresource"].is_null())
}

fn is_us(entry: &Json) -> bool {
    entry["manager"] == FIELD_MANAGER
        || (entry["manager"] == PREDECESSOR && entry["operation"] == "Apply")
}

/// Whether someone else created an object that has our label.
///
/// The Go operator and state formats 1 and 2 do not record who created an object, so this goes by
/// the live object. It counts as someone else's if any of these is true:
///
/// - Another field manager created its labels, or a top-level map that we fill, such as `data`.
/// - Another field manager wrote its content in the second of its creation, and we did not.
/// - It is older than `since`, and `managedFields` shows no write of ours from before then. `since`
///   is the start of the trial that first wrote the object, or else the creation of the state. The
///   state's age is not used in a cluster that the Go operator managed.
///
/// One sign is enough, because a wrong yes only keeps the object from being deleted. One case is
/// missed: someone created the object with server-side apply, and an earlier version of the
/// operator then overwrote every field.
fn was_created_by_other(live: &Json, since: Option<Timestamp>) -> bool {
    let (ours, mut theirs): (Vec<_>, Vec<_>) = managers(live).partition(|entry| is_us(entry));
    // No field manager is ours, so a restore from backup has recreated our object.
    if ours.is_empty() {
        return false;
    }
    let beside_ours = |test: fn(&Json, &Json) -> bool, theirs: &Json| {
        (ours.iter()).any(|ours| test(&theirs["fieldsV1"], &ours["fieldsV1"]))
    };
    if theirs.iter().any(|it| beside_ours(made_a_map_of_ours, it)) {
        return true;
    }
    theirs.retain(|it| beside_ours(sets_our_content, it));
    let time = |value: &Json| value.as_str()?.parse::<Timestamp>().ok();
    let Some(created) = time(&live["metadata"]["creationTimestamp"]) else {
        return false;
    };
    // An entry has the time of its manager's last change.
    let wrote_by = |entries: &[&Json], limit: Timestamp| {
        (entries.iter()).any(|entry| time(&entry["time"]).is_some_and(|it| it <= limit))
    };
    // The server cuts its times to the second.
    let earlier = since.and_then(|it| it.checked_sub(SignedDuration::from_secs(1)).ok());
    !wrote_by(&ours, created)
        && (wrote_by(&theirs, created)
            || earlier.is_some_and(|earlier| created <= earlier && !wrote_by(&ours, earlier)))
}

/// Whether another manager wrote content that we also write. A finalizer or an injected CA does not
/// count, since controllers add them right after creation.
fn sets_our_content(theirs: &Json, ours: &Json) -> bool {
    let mut fields = theirs.as_object().into_iter().flatten();
    fields.any(|(name, inner)| {
        name != "f:metadata" && ours[name].is_object() && has_more_than_a_ca(inner)
    })
}

/// An injector that applies also owns the name of each webhook.
fn has_more_than_a_ca(fields: &Json) -> bool {
    let Some(members) = fields.as_object().filter(|it| !it.is_empty()) else {
        return true;
    };
    let mut others = (members.iter())
        .filter(|(name, _)| !["f:caBundle", "f:name", "."].contains(&name.as_str()));
    others.any(|(_, inner)| has_more_than_a_ca(inner))
}

/// Whether another manager created the labels, or a top-level map that we fill. The creator of a
/// map permanently owns its `.` entry in `managedFields`.
fn made_a_map_of_ours(theirs: &Json, ours: &Json) -> bool {
    let made = |theirs: &Json, ours: &Json| {
        theirs["."].is_object() && ours.as_object().is_some_and(|it| !it.is_empty())
    };
    let mut maps = ours.as_object().into_iter().flatten();
    made(
        &theirs["f:metadata"]["f:labels"],
        &ours["f:metadata"]["f:labels"],
    ) || maps.any(|(name, ours)| made(&theirs[name], ours))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::object::marks::OWNED_LABEL;

    fn at(second: u8) -> String {
        format!("2026-01-01T00:00:{second:02}Z")
    }

    /// An object with our label that was created at second 10.
    fn labelled(managers: &[(&str, u8, Json)]) -> Json {
        let entry = |(manager, second, fields): &(&str, u8, Json)| json!({"manager": manager, "operation": "Apply", "time": at(*second), "fieldsV1": fields});
        json!({"metadata": {
            "creationTimestamp": at(10),
            "labels": {OWNED_LABEL.0: OWNED_LABEL.1},
            "managedFields": managers.iter().map(entry).collect::<Vec<_>>(),
        }})
    }

    #[test]
    fn an_object_of_an_earlier_inventory_is_judged_by_its_field_managers() {
        use Tenure::{Overwritten, Own};
        let data = || json!({"f:data": {"f:key": {}}});
        let us = |second| (FIELD_MANAGER, second, data());
        let creator = ("kubeadm", 30, json!({"f:data": {".": {}}}));
        let filler = ("injector", 30, json!({"f:other": {".": {}}}));
        for (case, managers, since, expected) in [
            ("we made it", vec![us(10)], Some(5), Own),
            ("we have changed it since", vec![us(40)], Some(5), Own),
            ("its clock is behind ours", vec![us(10)], Some(20), Own),
            ("we adopted it", vec![us(15)], Some(20), Own),
            (
                "the Go operator made it",
                vec![(PREDECESSOR, 10, data())],
                None,
                Own,
            ),
            (
                "a controller has filled it",
                vec![us(40), filler],
                None,
                Own,
            ),
            (
                "a CA was injected at once",
                vec![
                    us(40),
                    ("injector", 10, json!({"f:data": {"f:caBundle": {}}})),
                ],
                None,
                Own,
            ),
            (
                "its creator gave it a CA",
                vec![
                    us(40),
                    (
                        "flux",
                        10,
                        json!({"f:data": {"f:caBundle": {}, "f:url": {}}}),
                    ),
                ],
                None,
                Overwritten,
            ),
            (
                "a finalizer came at once",
                vec![
                    us(40),
                    ("operator", 10, json!({"f:metadata": {"f:finalizers": {}}})),
                ],
                None,
                Own,
            ),
            (
                "a restore has made it",
                vec![("velero", 10, data())],
                None,
                Own,
            ),
            (
                "another made its data",
                vec![us(40), creator],
                None,
                Overwritten,
            ),
            (
                "another wrote it first",
                vec![us(40), ("flux", 10, data())],
                None,
                Overwritten,
            ),
            (
                "we took all its fields",
                vec![us(40)],
                Some(20),
                Overwritten,
            ),
        ] {
            let mut entry = Entry::default();
            let since = since.map(|it| at(it).parse().unwrap());
            entry.provenance.tenure = Tenure::Unknown { since };
            assert_eq!(tenure(&entry, &labelled(&managers)), expected, "{case}");
        }
    }

    #[test]
    fn helms_annotations_count_unless_our_chart_has_rendered_them() {
        let fields = json!({"f:metadata": {"f:annotations": {"f:meta.helm.sh/release-name": {}}}});
        let release = |manager: &str| {
            let mut live = labelled(&[(manager, 10, fields.clone())]);
            live["metadata"]["annotations"] = json!({"meta.helm.sh/release-name": "dns", "meta.helm.sh/release-namespace": "team"});
            helm_release(&live)
        };
        assert_eq!(release("helm").as_deref(), Some("team/dns"));
        assert_eq!([release(FIELD_MANAGER), release(PREDECESSOR)], [None, None]);
    }
}
