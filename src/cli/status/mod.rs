//! `clusterstack status`: a tree of stacks, their releases and each release's clusters.

pub mod behind;

use std::collections::BTreeMap;
use std::fmt;
use std::process::ExitCode;

use kube::ResourceExt;
use serde::Serialize;

use super::Failure;
use super::args::management::{ManagementArgs, block_on, list, list_clusters};
use super::output::{self, Format};
use crate::addon::key_for as addon_key;
use crate::api::{ClusterAddon, ClusterStack, ClusterStackRelease, Condition, ConditionType};
use crate::cluster::Connection;
use crate::key::Key;

#[derive(clap::Args)]
pub struct Args {
    /// Show this namespace only [default: all]
    #[arg(long, short)]
    namespace: Option<String>,
    /// Accepted as kubectl's, and the default
    #[arg(long, short = 'A', conflicts_with = "namespace", hide = true)]
    all_namespaces: bool,
    /// List the clusters that are not on the newest release of their stack
    #[arg(long)]
    behind: bool,
    /// The form of the output
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    management: ManagementArgs,
}

/// A stack, a release or a cluster.
#[derive(Serialize)]
struct Node {
    kind: &'static str,
    namespace: String,
    name: String,
    ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    healthy: Option<bool>,
    suspended: bool,
    /// The stack's `addonOverrides` that apply to a cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    overrides: Vec<String>,
    /// `Paused`, `SettingsHeld` and the false conditions, each cause once.
    problems: Vec<ReportedProblem>,
    children: Vec<Node>,
}

#[derive(Serialize)]
struct ReportedProblem {
    condition: String,
    reason: String,
    message: String,
}

impl Node {
    fn new(
        kind: &'static str,
        key: Key,
        generation: Option<i64>,
        conditions: &[Condition],
    ) -> Self {
        let ready = ConditionType::Ready.find(conditions);
        let paused = ConditionType::Paused.find(conditions);
        let suspended = paused.is_some() || ConditionType::Suspended.find(conditions).is_some();
        let mut problems: Vec<ReportedProblem> = Vec::new();
        if !suspended && ready.is_none_or(|ready| ready.observed_generation != generation) {
            problems.push(ReportedProblem {
                condition: "Ready".into(),
                reason: "NotSeen".into(),
                message: "the operator has not reported on it as it is now".into(),
            });
        }
        let is_current = problems.is_empty();
        let unmet = conditions.iter().filter(|condition| !condition.is_true());
        let held = ConditionType::SettingsHeld.find(conditions);
        for condition in paused.into_iter().chain(unmet).chain(held) {
            let [reason, message] = [&condition.reason, &condition.message]
                .map(|text| text.clone().unwrap_or_default());
            if !problems
                .iter()
                .any(|known| known.message.contains(&message))
            {
                let condition = condition.type_.clone();
                problems.push(ReportedProblem {
                    condition,
                    reason,
                    message,
                });
            }
        }
        Self {
            kind,
            namespace: key.namespace,
            name: key.name,
            ready: is_current && ready.is_some_and(Condition::is_true),
            healthy: ConditionType::Healthy
                .find(conditions)
                .map(Condition::is_true),
            suspended,
            overrides: Vec::new(),
            problems,
            children: Vec::new(),
        }
    }

    /// `lead` starts its own line, and `indent` each line below it.
    fn draw(&self, f: &mut fmt::Formatter<'_>, lead: &str, indent: &str) -> fmt::Result {
        let states = [
            Some(if self.ready { "ready" } else { "NOT READY" }),
            self.healthy
                .map(|healthy| if healthy { "healthy" } else { "NOT HEALTHY" }),
            self.suspended.then_some("suspended"),
        ];
        let states: Vec<_> = states.into_iter().flatten().collect();
        writeln!(
            f,
            "{lead}{} {}/{}: {}",
            self.kind,
            self.namespace,
            self.name,
            states.join(", ")
        )?;
        let rail = if self.children.is_empty() {
            "  "
        } else {
            "│ "
        };
        for it in &self.overrides {
            writeln!(f, "{indent}{rail}  override {}", output::one_line(it))?;
        }
        for ReportedProblem {
            reason, message, ..
        } in &self.problems
        {
            writeln!(
                f,
                "{indent}{rail}  {}",
                output::one_line(format_args!("{reason}: {message}"))
            )?;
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

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    if args.behind {
        return block_on(async {
            let (management, _) = args.management.connect().await?;
            behind::print(&management, args.namespace.as_deref(), args.output).await
        });
    }
    let roots = block_on(async {
        let (management, _) = args.management.connect().await?;
        read(&management, args.namespace.as_deref()).await
    })?;
    match args.output {
        Format::Json => output::print_json(&serde_json::json!({"items": roots}))?,
        Format::Text if roots.is_empty() => output::report("no ClusterStacks found\n"),
        Format::Text => output::print(fmt::from_fn(|f| {
            roots.iter().try_for_each(|root| root.draw(f, "", ""))
        }))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The stacks, and after them the releases and clusters whose parent is not to be seen.
async fn read(management: &Connection, namespace: Option<&str>) -> Result<Vec<Node>, Failure> {
    let stacks: Vec<ClusterStack> = list(management, namespace).await?;
    let releases: Vec<ClusterStackRelease> = list(management, namespace).await?;
    let mut clusters = read_clusters(management, namespace).await?;

    let mut roots: Vec<_> = (stacks.iter())
        .map(|stack| {
            let conditions = stack
                .status
                .as_ref()
                .map_or(&[][..], |status| &status.conditions);
            Node::new(
                "ClusterStack",
                Key::of(&stack.metadata),
                stack.metadata.generation,
                conditions,
            )
        })
        .collect();
    for release in &releases {
        let key = Key::of(&release.metadata);
        let conditions = release
            .status
            .as_ref()
            .map_or(&[][..], |status| &status.conditions);
        let node = Node {
            children: clusters.remove(&key).unwrap_or_default(),
            ..Node::new(
                "ClusterStackRelease",
                key,
                release.metadata.generation,
                conditions,
            )
        };
        let owner = release
            .owner_references()
            .iter()
            .find(|owner| owner.controller == Some(true));
        let is_owner = |root: &&mut Node| {
            root.namespace == node.namespace
                && owner.is_some_and(|owner| owner.kind == root.kind && owner.name == root.name)
        };
        match roots.iter_mut().find(is_owner) {
            Some(stack) => stack.children.push(node),
            None => roots.push(node),
        }
    }
    roots.extend(clusters.into_values().flatten());
    Ok(roots)
}

/// The Clusters whose class is named like a release, by that release, with the state of their addons.
async fn read_clusters(
    management: &Connection,
    namespace: Option<&str>,
) -> Result<BTreeMap<Key, Vec<Node>>, Failure> {
    let mut clusters = BTreeMap::<_, Vec<_>>::new();
    let addons: Vec<ClusterAddon> = list(management, namespace).await?;
    let addons: BTreeMap<_, _> = addons
        .iter()
        .map(|addon| (Key::of(&addon.metadata), addon))
        .collect();
    for (key, view) in list_clusters(management, namespace).await? {
        let Some(release) = view.release else {
            continue;
        };
        let addon = addons.get(&addon_key(&key));
        let status = addon.and_then(|addon| addon.status.as_ref());
        let generation = addon.and_then(|addon| addon.metadata.generation);
        let mut node = Node::new(
            "Cluster",
            key,
            generation,
            status.map_or(&[], |status| &status.conditions),
        );
        node.overrides
            .extend(status.into_iter().flat_map(|it| it.overrides.clone()));
        node.suspended |= view.paused;
        clusters.entry(release).or_default().push(node);
    }
    Ok(clusters)
}
