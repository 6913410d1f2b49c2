//! The counts that `status` starts with.

use std::fmt;

use serde::Serialize;

use super::node::{Kind, Node};

#[derive(Default, Serialize)]
pub struct Summary {
    rollouts: Counts,
    clusters: Counts,
    releases: Counts,
    stacks: Counts,
}

/// `stalled` is a part of `need_attention`. The others add up to `total`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    total: usize,
    need_attention: usize,
    stalled: usize,
    in_progress: usize,
    suspended: usize,
    ready: usize,
}

impl Summary {
    pub fn of<'a>(nodes: impl Iterator<Item = &'a Node>) -> Self {
        let mut summary = Self::default();
        for node in nodes {
            match node.kind {
                Kind::Rollout => summary.rollouts.add(node),
                Kind::Cluster | Kind::Addon => summary.clusters.add(node),
                Kind::Release => summary.releases.add(node),
                Kind::Stack => summary.stacks.add(node),
            }
        }
        summary
    }
}

impl Counts {
    fn add(&mut self, node: &Node) {
        self.total += 1;
        if !node.causes.is_empty() {
            self.need_attention += 1;
            self.stalled += usize::from(node.stalled);
        } else if node.suspended {
            self.suspended += 1;
        } else if node.ready && node.healthy != Some(false) {
            self.ready += 1;
        } else {
            self.in_progress += 1;
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [
            ("Rollouts:", &self.rollouts),
            ("Clusters:", &self.clusters),
            ("Releases:", &self.releases),
            ("Stacks:", &self.stacks),
        ];
        let mut present = kinds.iter().filter(|(_, counts)| counts.total > 0);
        present.try_for_each(|(kind, counts)| writeln!(f, "{kind:9} {counts}"))
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut attention = String::from(match self.need_attention {
            1 => "needs attention",
            _ => "need attention",
        });
        if self.stalled > 0 {
            attention = format!("{attention} ({} stalled)", self.stalled);
        }
        let parts = [
            (self.need_attention, attention.as_str()),
            (self.in_progress, "in progress"),
            (self.suspended, "suspended"),
            (self.ready, "ready"),
        ];
        let parts = parts.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<_> = parts.map(|(count, it)| format!("{count} {it}")).collect();
        f.write_str(&parts.join(", "))
    }
}
