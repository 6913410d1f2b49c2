//! The releases that no cluster should move to: those that a stack blocks, and those that their source has withdrawn.

use std::collections::BTreeMap;

use kube::ResourceExt;

use crate::api::{ClusterStack, ClusterStackRelease, ConditionType};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::shorten;

/// The bans of one namespace, by the name of the ClusterStackRelease. A blocked release need not exist.
#[derive(Default, PartialEq)]
pub struct Bans(BTreeMap<String, Problem>);

impl Bans {
    pub fn new<'a>(
        stacks: impl IntoIterator<Item = &'a ClusterStack>,
        releases: impl IntoIterator<Item = &'a ClusterStackRelease>,
    ) -> Self {
        let withdrawn = releases.into_iter().filter_map(withdrawal);
        Self((withdrawn.chain(stacks.into_iter().flat_map(blocks))).collect())
    }

    /// Why the release is banned, if it is.
    pub fn of(&self, release: &str) -> Option<&Problem> {
        self.0.get(release)
    }

    pub fn has(&self, release: &str) -> bool {
        self.0.contains_key(release)
    }

    /// Whether a person has banned it.
    pub fn is_blocked(&self, release: &str) -> bool {
        (self.of(release)).is_some_and(|it| it.reason == Reason::ReleaseBlocked)
    }
}

fn withdrawal(release: &ClusterStackRelease) -> Option<(String, Problem)> {
    let found = ConditionType::MatchesSource.find(&release.status.as_ref()?.conditions)?;
    (found.reason.as_deref() == Some(Reason::ReleaseWithdrawn.as_str())).then(|| {
        let name = release.name_any();
        let message = format!("release {name} is withdrawn from its source");
        (name, Problem::retry(Reason::ReleaseWithdrawn, message))
    })
}

fn blocks(stack: &ClusterStack) -> impl Iterator<Item = (String, Problem)> {
    let spec = &stack.spec;
    spec.blocked_versions.iter().filter_map(move |blocked| {
        let series = spec.series().ok()?;
        let name = series.release(blocked.version.parse().ok()?).object_name();
        let why = (blocked.reason.as_ref()).map(|it| format!(" ({})", shorten(it, 300)));
        let message = format!(
            "ClusterStack {} blocks release {name}{}",
            stack.name_any(),
            why.unwrap_or_default()
        );
        Some((name, Problem::retry(Reason::ReleaseBlocked, message)))
    })
}
