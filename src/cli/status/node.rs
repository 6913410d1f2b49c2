//! One object in the output of `status`, and the tree below it.

use std::fmt;

use serde::Serialize;

use crate::api::{Condition, ConditionType};
use crate::attention::{self, Cause};
use crate::cli::args::management::Unreadable;
use crate::cli::output;
use crate::key::Key;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Kind {
    Rollout,
    Stack,
    Release,
    Cluster,
    Addon,
}

impl From<Kind> for &str {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Rollout => "ClusterStackRollout",
            Kind::Stack => "ClusterStack",
            Kind::Release => "ClusterStackRelease",
            Kind::Cluster => "Cluster",
            Kind::Addon => "ClusterAddon",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str((*self).into())
    }
}

/// A rollout, a stack, a release, a cluster, or a ClusterAddon without one.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    pub ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub healthy: Option<bool>,
    pub suspended: bool,
    pub stalled: bool,
    /// How far a rollout has come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// The stack's `addonOverrides` that apply to a cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<String>,
    /// `Paused`, `SettingsHeld`, the false conditions and a cluster's blockers, each cause once.
    pub problems: Vec<Cause>,
    /// Those that need attention.
    #[serde(rename = "needsAttention", serialize_with = "is_any")]
    pub causes: Vec<Cause>,
    pub children: Vec<Node>,
}

/// A rollout's target, and how many of its clusters have it.
#[derive(Serialize)]
pub struct Progress {
    pub release: String,
    pub updated: u32,
    pub clusters: u32,
}

fn is_any<S: serde::Serializer>(causes: &[Cause], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(!causes.is_empty())
}

impl Node {
    pub fn new(kind: Kind, key: Key, generation: Option<i64>, conditions: &[Condition]) -> Self {
        let find = |type_: ConditionType| type_.find(conditions);
        let is_unreported = attention::is_unreported(generation, conditions);
        let mut problems = Vec::from_iter(is_unreported.then(Cause::not_seen));
        let unmet = conditions.iter().filter(|condition| !condition.is_true());
        let (paused, held) = (
            find(ConditionType::Paused),
            find(ConditionType::SettingsHeld),
        );
        for condition in paused.into_iter().chain(unmet).chain(held) {
            Cause::of(condition).add_to(&mut problems);
        }
        Self {
            kind,
            namespace: key.namespace,
            name: key.name,
            ready: !is_unreported && find(ConditionType::Ready).is_some_and(Condition::is_true),
            healthy: find(ConditionType::Healthy).map(Condition::is_true),
            suspended: attention::is_halted(conditions),
            stalled: !is_unreported && find(ConditionType::Stalled).is_some(),
            progress: None,
            overrides: Vec::new(),
            problems,
            causes: Vec::new(),
            children: Vec::new(),
        }
    }

    /// An object of which nothing is known but its name.
    pub fn named(kind: Kind, key: Key) -> Self {
        Self {
            problems: Vec::new(),
            ..Self::new(kind, key, None, &[])
        }
    }

    pub fn unreadable(kind: Kind, Unreadable { key, why }: Unreadable) -> Self {
        Self::named(kind, key).needing(vec![Cause::of_ready("Unreadable", why)])
    }

    /// Notes why it needs attention, if it does.
    pub fn needing(mut self, causes: Vec<Cause>) -> Self {
        for cause in &causes {
            cause.clone().add_to(&mut self.problems);
        }
        Self { causes, ..self }
    }

    /// Itself, and everything below it.
    pub fn descendants(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        let below = self.children.iter().flat_map(Self::descendants);
        Box::new([self].into_iter().chain(below))
    }

    /// `lead` starts its own line, and `indent` each line below it.
    pub fn draw(&self, f: &mut fmt::Formatter<'_>, lead: &str, indent: &str) -> fmt::Result {
        let progress = self.progress.as_ref().map(|it| {
            format!(
                "{} of {} clusters at {}",
                it.updated, it.clusters, it.release
            )
        });
        let states = [
            Some(if self.ready { "ready" } else { "NOT READY" }),
            self.healthy
                .map(|healthy| if healthy { "healthy" } else { "NOT HEALTHY" }),
            (self.stalled && self.kind == Kind::Rollout).then_some("STALLED"),
            self.suspended.then_some("suspended"),
            progress.as_deref(),
        ];
        let states: Vec<_> = states.into_iter().flatten().collect();
        let (kind, namespace, name) = (self.kind, &self.namespace, &self.name);
        let line = format!("{kind} {namespace}/{name}: {}", states.join(", "));
        writeln!(f, "{lead}{}", output::one_line(line))?;
        let rail = if self.children.is_empty() {
            "  "
        } else {
            "│ "
        };
        for it in &self.overrides {
            writeln!(f, "{indent}{rail}  override {}", output::one_line(it))?;
        }
        for it in &self.problems {
            let line = output::one_line(format_args!("{}: {}", it.reason, it.message));
            writeln!(f, "{indent}{rail}  {line}")?;
        }
        for (index, child) in self.children.iter().enumerate() {
            let (lead, rail) = if index + 1 == self.children.len() {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            child.draw(f, &format!("{indent}{lead}"), &format!("{indent}{rail}"))?;
        }
        Ok(())
    }
}
