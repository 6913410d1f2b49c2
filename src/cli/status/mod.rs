//! `clusterstack status`: a summary, the rollouts, and a tree of stacks, releases and clusters.

pub mod behind;
mod node;
mod read;
mod summary;

use std::fmt;
use std::process::ExitCode;

use serde::Serialize;

use self::node::{Kind, Node};
use self::read::{Fleet, read};
use self::summary::Summary;
use super::Failure;
use super::args::management::{ManagementArgs, ScopeArgs, block_on};
use super::output::{self, Format};
use crate::attention::Cause;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeArgs,
    /// Show only what needs attention, and exit with 1 if anything does
    #[arg(long, conflicts_with = "behind")]
    problems: bool,
    /// List the clusters that are not on the newest release of their stack
    #[arg(long)]
    behind: bool,
    /// The form of the output
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    management: ManagementArgs,
}

/// The JSON of `status`.
#[derive(Serialize)]
struct Tree<'a> {
    summary: Summary,
    rollouts: &'a [Node],
    items: &'a [Node],
}

/// The JSON of `status --problems`.
#[derive(Serialize)]
struct Problems<'a> {
    summary: Summary,
    problems: Vec<Problem<'a>>,
}

/// One cause of one object.
#[derive(Serialize)]
struct Problem<'a> {
    kind: Kind,
    namespace: &'a str,
    name: &'a str,
    #[serde(flatten)]
    cause: &'a Cause,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let namespace = args.scope.namespace.as_deref();
    block_on(async {
        let (management, _) = args.management.connect().await?;
        if args.behind {
            return behind::print(&management, namespace, args.output).await;
        }
        let fleet = read(&management, namespace).await?;
        if args.output == Format::Text && fleet.nodes().next().is_none() {
            output::report("no ClusterStacks found\n");
            Ok(ExitCode::SUCCESS)
        } else if args.problems {
            print_problems(&fleet, args.output)
        } else {
            print_tree(&fleet, args.output).map(|()| ExitCode::SUCCESS)
        }
    })
}

fn print_tree(fleet: &Fleet, format: Format) -> Result<(), Failure> {
    let tree = Tree {
        summary: Summary::of(fleet.nodes()),
        rollouts: &fleet.rollouts,
        items: &fleet.roots,
    };
    match format {
        Format::Json => output::print_json(&tree),
        Format::Text => output::print(fmt::from_fn(|f| {
            write!(f, "{}", tree.summary)?;
            for nodes in [tree.rollouts, tree.items] {
                if !nodes.is_empty() {
                    writeln!(f)?;
                }
                nodes.iter().try_for_each(|node| node.draw(f, "", ""))?;
            }
            Ok(())
        })),
    }
}

fn print_problems(fleet: &Fleet, format: Format) -> Result<ExitCode, Failure> {
    let problems = fleet.nodes().flat_map(|node| {
        node.causes.iter().map(|cause| Problem {
            kind: node.kind,
            namespace: &node.namespace,
            name: &node.name,
            cause,
        })
    });
    let found = Problems {
        summary: Summary::of(fleet.nodes()),
        problems: problems.collect(),
    };
    match format {
        Format::Json => output::print_json(&found)?,
        Format::Text if found.problems.is_empty() => output::report("nothing needs attention\n"),
        Format::Text => output::print(fmt::from_fn(|f| {
            (found.problems.iter()).try_for_each(|it| writeln!(f, "{}", output::one_line(it)))
        }))?,
    }
    Ok(ExitCode::from(u8::from(!found.problems.is_empty())))
}

impl fmt::Display for Problem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (reason, message) = (&self.cause.reason, &self.cause.message);
        let (kind, namespace, name) = (self.kind, self.namespace, self.name);
        write!(f, "{kind} {namespace}/{name}: {reason}: {message}")
    }
}
