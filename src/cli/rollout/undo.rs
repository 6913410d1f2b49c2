//! `rollout undo`: taking the clusters back to an earlier release of their minor version.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use super::estate::{Clusters, Home};
use super::subject::{Subject, path, read};
use crate::api::{ClusterAddon, ClusterStack, RevisionOutcome, RevisionRecord, annotation};
use crate::cli::{Failure, output};
use crate::management::Bans;
use crate::release::{Series, Version};
use crate::rollout::Progress;

pub async fn run(subject: &Subject, to: Option<&Version>) -> Result<(), Failure> {
    let (management, key) = subject.connect().await?;
    let rollout = read(&management, &key).await?;
    let home = Home::read(&management, &key.namespace).await?;
    let stack = (home
        .stacks
        .iter()
        .find(|it| it.name_any() == rollout.spec.stack))
    .ok_or_else(|| {
        format!(
            "ClusterStack {}/{} does not exist",
            key.namespace, rollout.spec.stack
        )
    })?;
    let series = stack.spec.series()?;
    let progress = Progress::resume(&rollout)?;
    let mut past = Past {
        series: &series,
        bans: &Bans::new(&home.stacks, &home.releases),
        target: (rollout.spec.version.as_ref().and_then(|it| it.parse().ok()))
            .or(series.version_of(&progress.release)),
        is_going_back: rollout.spec.allow_rollback,
        present: BTreeSet::new(),
        proven: BTreeSet::new(),
        failed: BTreeSet::new(),
        available: available(stack, &series, &home),
    };
    let namespace = home.with(&rollout);
    let clusters = Clusters::read(&management, &key.namespace, attempts).await?;
    let mut on_the_way = 0;
    for (_, cluster, attempts) in clusters
        .iter()
        .filter(|(_, it, _)| namespace.has_member(&key.name, it))
    {
        match cluster
            .release
            .as_ref()
            .and_then(|it| series.version_of(&it.name))
        {
            Some(version) => drop(past.present.insert(version)),
            None => on_the_way += 1,
        }
        for attempt in attempts.into_iter().flatten() {
            let version = series.version_of(&attempt.release);
            match attempt.outcome {
                // A soak may have failed after all was applied.
                _ if progress.has_stalled_on(&attempt.revision) => past.failed.extend(version),
                RevisionOutcome::Succeeded => past.proven.extend(version),
                RevisionOutcome::Progressing | RevisionOutcome::Superseded => {}
                _ => past.failed.extend(version),
            }
        }
    }
    let version = past.choose(to)?;

    let is_target = series.version_of(&progress.release).as_ref() == Some(&version);
    let stall = progress.failure().filter(|_| is_target);
    let mut patch = json!({"spec": {"version": version.to_string(), "allowRollback": true}});
    if is_target && rollout.spec.allow_rollback && stall.is_none() {
        // Nothing else changes, and a cluster that someone has moved on again is left alone until a retry.
        patch["metadata"]["annotations"] = json!({annotation::RETRY: Timestamp::now()});
    }
    management.patch(&path(&key), &patch).await?;
    if let Some(why) = stall {
        return Err(format!(
            "{key} has {version} as its target, but that has stalled: {}; run `clusterstack rollout retry {}`, or name another version with --to",
            output::one_line(why),
            key.name
        )
        .into());
    }
    if past.failed.contains(&version) {
        output::report(format_args!(
            "warning: {version} has failed on one of its clusters before; if that has stalled the rollout, it stalls again until `clusterstack rollout retry {}`\n",
            key.name
        ));
    }
    if on_the_way > 0 {
        output::report(format_args!(
            "warning: {on_the_way} of its clusters have an earlier minor version, and go up to {version}; hold them or suspend the rollout to prevent that\n"
        ));
    }
    let suspended = if rollout.spec.suspend {
        ", once it is resumed"
    } else {
        ""
    };
    output::print(format_args!(
        "{key} takes its clusters back to {}, wave by wave{suspended}\n\
         to go forward again, remove spec.version and spec.allowRollback; block the bad version first, in spec.blockedVersions of ClusterStack {}\n",
        series.release(version),
        rollout.spec.stack
    ))
}

/// The releases that the cluster has tried, and what came of each.
fn attempts(addon: &ClusterAddon) -> Vec<RevisionRecord> {
    addon
        .status
        .iter()
        .flat_map(|it| it.history.clone())
        .collect()
}

/// The versions that the stack has, or would install for a rollout.
fn available(stack: &ClusterStack, series: &Series, home: &Home) -> BTreeSet<Version> {
    let offered = stack.status.iter().flat_map(|it| &it.available_versions);
    let offered = offered
        .filter(|_| stack.spec.auto_subscribe)
        .chain(&stack.spec.versions);
    let installed = home
        .releases
        .iter()
        .filter_map(|it| series.version_of(&it.name_any()));
    offered
        .filter_map(|it| it.parse().ok())
        .chain(installed)
        .collect()
}

/// What is known of the versions of a rollout's minor version.
struct Past<'a> {
    series: &'a Series,
    bans: &'a Bans,
    target: Option<Version>,
    is_going_back: bool,
    /// Those that its clusters have now.
    present: BTreeSet<Version>,
    /// Those that they have run.
    proven: BTreeSet<Version>,
    /// Those that have failed on one of them.
    failed: BTreeSet<Version>,
    available: BTreeSet<Version>,
}

impl Past<'_> {
    fn ban(&self, version: &Version) -> Option<&str> {
        let name = self.series.release(version.clone()).object_name();
        self.bans.of(&name).map(|it| &*it.message)
    }

    fn choose(&self, named: Option<&Version>) -> Result<Version, String> {
        if self.present.is_empty() {
            return Err(format!(
                "no cluster has a release of {} yet, so there is nothing to undo; suspend the rollout, or change its spec.stack back",
                self.series
            ));
        }
        let version = named.cloned().map_or_else(|| self.earlier(), Ok)?;
        if let Some(ban) = self.ban(&version) {
            return Err(format!("{ban}; name another version with --to"));
        }
        let latest = self
            .present
            .iter()
            .chain(&self.target)
            .filter(|it| it.is_ordered())
            .max();
        if version.is_ordered() && latest.is_some_and(|it| *it < version) {
            return Err(format!(
                "{version} is no earlier release; to go forward, set spec.version"
            ));
        }
        if !self.available.contains(&version) {
            return Err(format!(
                "the stack neither has nor installs {version}; add it to the stack's spec.versions"
            ));
        }
        Ok(version)
    }

    /// The last release before the one to leave that a cluster has run, or else that the stack can have.
    fn earlier(&self) -> Result<Version, String> {
        let ask = |why: String| format!("{why}; name the version to go back to with --to");
        let target = self
            .target
            .as_ref()
            .ok_or_else(|| ask("the rollout has no target".into()))?;
        if !target.is_ordered() {
            return Err(ask(format!(
                "nothing says which release came before {target}"
            )));
        }
        let is_later = |it: &&Version| it.is_ordered() && *it > target;
        let (is_banned, later) = (
            |it: &Version| self.ban(it).is_some(),
            self.present.iter().filter(is_later),
        );
        if let Some(it) = later
            .clone()
            .find(|it| !self.is_going_back && !is_banned(it))
        {
            return Err(ask(format!(
                "the target is {target}, and a cluster has {it}"
            )));
        }
        // The target may have gone back already, by a block or an earlier undo.
        let has_gone_back = !is_banned(target)
            && (self.is_going_back
                || (self.available.iter().chain(&self.present))
                    .filter(is_later)
                    .any(is_banned));
        match later.count() {
            0 if has_gone_back => {
                return Err(ask(format!(
                    "no cluster has a later release than the target, {target}"
                )));
            }
            _ if has_gone_back && self.is_going_back => return Ok(target.clone()),
            _ => {}
        }
        let is_earlier = |it: &&Version| {
            it.is_ordered() && !is_banned(it) && (*it < target || (has_gone_back && *it == target))
        };
        let is_sound = |it: &&Version| !self.failed.contains(it);
        let run = self
            .proven
            .iter()
            .chain(self.present.iter().filter(is_sound));
        let untried = self
            .available
            .iter()
            .filter(is_sound)
            .filter(|it| it.is_stable());
        (run.filter(is_earlier).max()).or_else(|| untried.filter(is_earlier).max()).cloned().ok_or_else(|| {
            format!(
                "{} has no earlier release to go back to, and a Kubernetes version cannot go back; publish a fixed release",
                self.series
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn versions(list: &str) -> BTreeSet<Version> {
        list.split_whitespace()
            .map(|it| it.parse().unwrap())
            .collect()
    }

    #[test]
    fn it_goes_back_to_the_last_release_that_is_known_to_work() {
        let series = Series::new("p", "s", "1.34").unwrap();
        let spec = json!({"provider": "p", "name": "s", "kubernetesVersion": "1.34", "blockedVersions": [{"version": "v5"}]});
        let bans = Bans::new(
            [&ClusterStack::new(
                "s",
                serde_json::from_value(spec).unwrap(),
            )],
            None,
        );
        for (target, present, proven, named, expected) in [
            ("v7", "v7", "v6 v7", "", "v6"),
            // No cluster has ever run v6.
            ("v7", "v7", "v2 v7", "", "v2"),
            ("v7", "v7", "", "", "v6"),
            // v4 has failed.
            ("v6", "v6", "", "", "v3"),
            ("v4", "v5", "v2 v5", "", "v2"),
            ("v6", "v4 v6", "v2", "", "v2"),
            // It takes no cluster forward, and none back from a release that nobody has banned.
            ("v2", "v2 v5", "v2 v3 v5", "", "v2"),
            (
                "v2",
                "v5 v6",
                "v2",
                "",
                "the target is v2, and a cluster has v6",
            ),
            // An undo is under way, and one has ended.
            ("v3 back", "v3 v6", "v2 v3", "", "v3"),
            (
                "v6 back",
                "v6",
                "v3 v6",
                "",
                "no cluster has a later release",
            ),
            // The blocked release has reached no Cluster.
            ("v4", "v4", "v3 v4", "", "no cluster has a later release"),
            // The clusters are still on the minor version before.
            ("v7", "", "", "", "no cluster has a release of p-s-1-34"),
            ("v7", "", "", "v6", "no cluster has a release of p-s-1-34"),
            ("v6", "v6", "v4 v5 v6", "", "v4"),
            // The block has moved the target, and not the clusters.
            ("v4", "v4 v5", "v3 v4 v5", "", "v4"),
            ("v5", "v5", "v4 v5", "", "v4"),
            (
                "v3",
                "v3 v4",
                "v2",
                "",
                "the target is v3, and a cluster has v4",
            ),
            ("v3", "v3 v4", "v2", "v3", "v3"),
            ("v5", "v5", "v5", "v8", "v8 is no earlier release"),
            ("v6", "v6", "", "v5", "ClusterStack s blocks"),
            ("v3", "v3", "", "v4", "v4 is no earlier release"),
            (
                "v6",
                "v6",
                "v1",
                "",
                "the stack neither has nor installs v1",
            ),
            ("v0-sha.a", "v0-sha.a", "v2", "", "nothing says"),
        ] {
            let past = Past {
                series: &series,
                bans: &bans,
                target: target.trim_end_matches(" back").parse().ok(),
                is_going_back: target.ends_with("back"),
                present: versions(present),
                proven: versions(proven),
                failed: versions("v4"),
                available: versions("v2 v3 v4 v5 v6 v7"),
            };
            let chosen = past.choose(named.parse().ok().as_ref());
            let chosen = chosen.map_or_else(|why| why, |it| it.to_string());
            assert!(
                chosen.starts_with(expected),
                "{target}, {present}: {chosen}"
            );
        }
    }
}
