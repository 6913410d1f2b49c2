//! The records of one workload's pods, as of one look.

use std::collections::{HashMap, HashSet};

use tokio::time::Instant;

use super::record::PodRecord;
use crate::cluster::Pod;

#[derive(Clone, Default)]
pub struct Roll {
    /// By UID.
    records: HashMap<Box<str>, PodRecord>,
    places: HashSet<Box<str>>,
    /// What a pod has done since the look before.
    pub setback: Option<String>,
}

impl Roll {
    /// Takes in a pod, and returns its record if it is active. `before` is None at the first look,
    /// when no pod is blamed for its past.
    pub fn take(&mut self, pod: &Pod, before: Option<&Self>, now: Instant) -> Option<&PodRecord> {
        let uid = &*pod.metadata.uid;
        let known = before.and_then(|it| it.records.get(uid));
        if !pod.is_active() {
            self.note(pod, known.and_then(|_| pod.failure()));
            return None;
        }
        // A controller replaces a daemon's failed pod within seconds, so only the successor shows it.
        let is_successor =
            known.is_none() && before.is_some_and(|it| it.places.contains(pod.place()));
        let mut record = before.map_or_else(
            || PodRecord::of(pod),
            |_| known.cloned().unwrap_or_default(),
        );
        let setback = record.note(pod, now);
        self.note(
            pod,
            setback.or_else(|| is_successor.then(|| "has replaced another pod".into())),
        );
        self.places.insert(pod.place().into());
        Some(self.records.entry(uid.into()).or_insert(record))
    }

    fn note(&mut self, pod: &Pod, setback: Option<String>) {
        if let Some(setback) = setback {
            self.setback = Some(format!("{} {setback}", pod.id()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_that_fails_or_is_replaced_in_its_place_is_a_setback() {
        let daemon = |uid, node| {
            format!(
                "metadata: {{uid: {uid}, ownerReferences: [{{kind: DaemonSet}}]}}, spec: {{nodeName: {node}}}"
            )
        };
        let failed = "status: {phase: Failed, reason: Evicted}";
        for (after, expected) in [
            (daemon("a", "one"), ""),
            (daemon("b", "two"), ""),
            (daemon("b", "one"), "has replaced another pod"),
            (
                format!("metadata: {{uid: a}}, {failed}"),
                "has failed (Evicted)",
            ),
            (format!("metadata: {{uid: b}}, {failed}"), ""),
            (
                format!(
                    "metadata: {{uid: a, deletionTimestamp: '2026-01-01T00:00:00Z'}}, {failed}"
                ),
                "",
            ),
        ] {
            let pod = |fields: &str| serde_yaml::from_str(&format!("{{{fields}}}")).unwrap();
            let (mut first, mut second) = (Roll::default(), Roll::default());
            first.take(&pod(&daemon("a", "one")), None, Instant::now());
            second.take(&pod(&after), Some(&first), Instant::now());
            let setback = second.setback.unwrap_or_default();
            assert!(
                setback.ends_with(expected) && setback.is_empty() == expected.is_empty(),
                "{after}: {setback}"
            );
        }
    }
}
