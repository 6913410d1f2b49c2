//! `rollout undo`: taking the clusters back to an earlier release of their minor version.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use super::estate::{Clusters, Home};
use super::subject::{Subject, path, read};
use crate::api::{ClusterAddon, ClusterStack, RevisionOutcome, annotation};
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
    let series = Series::new(
        &stack.spec.provider,
        &stack.spec.name,
        &stack.spec.kubernetes_version,
    )?;
    let mut past = Past {
        series: &series,
        bans: &Bans::new(&home.stacks, &home.releases),
        target: (rollout.spec.version.as_ref().and_then(|it| it.parse().ok()))
            .or(Progress::of(&rollout)?.and_then(|it| series.version_of(&it.release))),
        is_going_back: rollout.spec.allow_rollback,
        present: BTreeSet::new(),
        proven: BTreeSet::new(),
        available: available(stack, &series, &home),
    };
    let (namespace, clusters) = (
        home.with(&rollout),
        Clusters::read(&management, &key.namespace, succeeded).await?,
    );
    for (_, cluster, succeeded) in clusters
        .iter()
        .filter(|(_, it, _)| namespace.has_member(&key.name, it))
    {
        (past.present).extend(
            cluster
                .release
                .as_ref()
                .and_then(|it| series.version_of(&it.name)),
        );
        (past.proven).extend(
            succeeded
                .into_iter()
                .flatten()
                .filter_map(|it| series.version_of(it)),
        );
    }
    let version = past.choose(to)?;

    let mut patch = json!({
        "spec": {"version": version.to_string(), "allowRollback": true},
    });
    if past.target.as_ref() == Some(&version) {
        // Without a new target, the clusters that someone has moved on since their update would be left alone.
        patch["metadata"]["annotations"] = json!({annotation::RETRY: Timestamp::now()});
    }
    management.patch(&path(&key), &patch).await?;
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

/// The releases that the cluster has run.
fn succeeded(addon: &ClusterAddon) -> Vec<String> {
    let attempts = addon.status.iter().flat_map(|it| &it.history);
    let succeeded = attempts.filter(|it| it.outcome == RevisionOutcome::Succeeded);
    succeeded.map(|it| it.release.clone()).collect()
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
    available: BTreeSet<Version>,
}

impl Past<'_> {
    fn ban(&self, version: &Version) -> Option<&str> {
        let name = self.series.release(version.clone()).object_name();
        self.bans.of(&name).map(|it| &*it.message)
    }

    fn choose(&self, named: Option<&Version>) -> Result<Version, String> {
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
        let mut later = self
            .present
            .iter()
            .filter(|it| it.is_ordered() && *it > target)
            .peekable();
        if later.peek().is_some() && self.ban(target).is_none() {
            return match later.find(|it| !self.is_going_back && self.ban(it).is_none()) {
                Some(it) => Err(ask(format!(
                    "the target is {target}, and a cluster has {it}"
                ))),
                // The target has gone back already, and the clusters have not.
                None => Ok(target.clone()),
            };
        }
        let is_earlier = |it: &&Version| it.is_ordered() && *it < target && self.ban(it).is_none();
        let proven = self
            .proven
            .iter()
            .chain(&self.present)
            .filter(is_earlier)
            .max();
        let stable = || {
            self.available
                .iter()
                .filter(is_earlier)
                .filter(|it| it.is_stable())
                .max()
        };
        proven.or_else(stable).cloned().ok_or_else(|| {
            format!(
                "{} has no release before {target} to go back to, and a Kubernetes version cannot go back; publish a fixed release",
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
            ("v4", "v4", "v3 v4", "", "v3"),
            // No cluster has ever run v3.
            ("v4", "v4", "v2 v4", "", "v2"),
            ("v4", "v4", "", "", "v3"),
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
            ("v2", "v2", "v2", "", "p-s-1-34 has no release before v2"),
            ("v6", "v6", "", "v5", "ClusterStack s blocks"),
            ("v3", "v3", "", "v4", "v4 is no earlier release"),
            (
                "v3",
                "v3",
                "v1",
                "",
                "the stack neither has nor installs v1",
            ),
            ("v0-sha.a", "v0-sha.a", "v2", "", "nothing says"),
        ] {
            let past = Past {
                series: &series,
                bans: &bans,
                target: target.parse().ok(),
                is_going_back: false,
                present: versions(present),
                proven: versions(proven),
                available: versions("v2 v3 v4 v5 v6"),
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
