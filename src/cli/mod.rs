//! The command line. Each command has a module with its `Args` and a `run`. Related commands share
//! a folder, and `args` and `output` hold what several commands use.

mod args;
mod author;
mod crds;
mod eject;
mod failure;
mod import;
mod inspect;
mod inventory;
mod output;
mod rollout;
mod run;
mod status;
mod transfer;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::author::{init, package, publish, template, validate};
use self::failure::Failure;
use self::inspect::{diff, explain, generate, images, render};
use self::transfer::{list, mirror, pull};

#[derive(Parser)]
#[command(version, about, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Only the named command needs its flags, and building them all slows every start.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run the operator
    Run(Box<run::Args>),
    /// Print the CRDs
    Crds,
    /// Print a chart as `helm template` does
    Template(template::Args),
    /// Report every fault of a release or a source folder, and exit with 1 if there is one
    Validate(validate::Args),
    /// Print the class of a release, or its addons for a Cluster
    Render(render::Args),
    /// Show what a release would change in a cluster, or how two releases differ
    Diff(diff::Args),
    /// Show the variables and worker classes of a release's class, and the values of its charts
    Explain(explain::Args),
    /// Print a resource for a release
    #[command(subcommand)]
    Generate(generate::Command),
    /// Show rollouts, stacks, releases and clusters, or only what needs attention
    Status(status::Args),
    /// Show which clusters have which charts and images
    Inventory(inventory::Args),
    /// Follow and steer a ClusterStackRollout
    #[command(subcommand)]
    Rollout(rollout::Command),
    /// Give a cluster's addons to Helm, and have the operator leave the cluster alone
    Eject(eject::Args),
    /// Start a stack in a folder
    Init(init::Args),
    /// Start a stack from a running Cluster's ClusterClass and Helm releases
    Import(import::Args),
    /// Build the release of a stack's source folder
    Package(package::Args),
    /// Upload a release to GitHub or a registry
    Publish(publish::Args),
    /// Show the releases of a source
    List(list::Args),
    /// Download a release
    Pull(pull::Args),
    /// List the images that a release's addons name
    Images(images::Args),
    /// Copy a release with its dependencies, and perhaps its images
    Mirror(mirror::Args),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Run(args) => run::run(&args),
            Self::Crds => crds::run(),
            Self::Template(args) => template::run(&args),
            Self::Validate(args) => validate::run(&args),
            Self::Render(args) => render::run(&args),
            Self::Diff(args) => diff::run(&args),
            Self::Explain(args) => explain::run(&args),
            Self::Generate(generate::Command::Cluster(args)) => generate::run(&args),
            Self::Status(args) => status::run(&args),
            Self::Inventory(args) => inventory::run(&args),
            Self::Rollout(command) => rollout::run(&command),
            Self::Eject(args) => eject::run(&args),
            Self::Init(args) => init::run(&args),
            Self::Import(args) => import::run(&args),
            Self::Package(args) => package::run(&args),
            Self::Publish(args) => publish::run(&args),
            Self::List(args) => list::run(&args),
            Self::Pull(args) => pull::run(&args),
            Self::Images(args) => images::run(&args),
            Self::Mirror(args) => mirror::run(&args),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut described(), "clusterstack", &mut script);
                output::print(String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
            }
        }
    }
}

/// Every command, built. Building a deferred one lets its flags overwrite its description.
fn described() -> clap::Command {
    let (unbuilt, mut built) = (Cli::command(), Cli::command());
    built.build();
    let mut abouts = unbuilt.get_subcommands().map(clap::Command::get_about);
    built.mut_subcommands(|command| match abouts.next().flatten() {
        Some(about) => command.about(about.clone()),
        None => command,
    })
}

/// Runs the command that the process's arguments name.
///
/// A command that needs an async runtime starts its own, so that the others start at once.
pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.kind() == clap::error::ErrorKind::DisplayHelp {
            described().try_get_matches().err().unwrap_or(error).exit()
        }
        error.exit()
    });
    cli.command.run().unwrap_or_else(|failure| {
        output::report(format_args!("error: {failure}\n"));
        ExitCode::FAILURE
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_flags_do_not_collide() {
        super::Cli::command().debug_assert();
    }
}
