//! `clusterstack rollout`: following and steering a ClusterStackRollout.

mod estate;
mod manifests;
mod moving;
mod next;
mod plan;
mod status;
mod steer;
mod subject;
mod undo;

use std::process::ExitCode;

use self::subject::Subject;
use super::Failure;
use super::args::management::block_on;
use crate::release::Version;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show how far each wave has come, and what each moving cluster waits for
    Status(status::Args),
    /// Show which cluster would move when, or what would change in each. It changes nothing
    Plan(Box<plan::Args>),
    /// List the Clusters that await a commit, or change their manifests
    Next(Box<next::Args>),
    /// Let a wave start with the present target
    Approve {
        #[command(flatten)]
        subject: Subject,
        /// The wave [default: the one that waits for an approval]
        wave: Option<String>,
    },
    /// Forget the failures of the present target, and try those clusters again
    Retry(Subject),
    /// Take the clusters back to an earlier release of their minor version, wave by wave
    Undo {
        #[command(flatten)]
        subject: Subject,
        /// That release's version [default: the last one that the clusters have run]
        #[arg(long, value_name = "VERSION")]
        to: Option<Version>,
    },
    /// Start no more clusters, and write no Cluster
    Suspend(Subject),
    /// Go on after `suspend`
    Resume(Subject),
}

pub fn run(command: &Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Status(args) => return block_on(status::run(args)),
        Command::Plan(args) => return block_on(plan::run(args)),
        Command::Next(args) => return block_on(next::run(args)),
        Command::Approve { subject, wave } => block_on(steer::approve(subject, wave.as_deref())),
        Command::Retry(subject) => block_on(steer::retry(subject)),
        Command::Undo { subject, to } => block_on(undo::run(subject, to.as_ref())),
        Command::Suspend(subject) => block_on(steer::suspend(subject, true)),
        Command::Resume(subject) => block_on(steer::suspend(subject, false)),
    }
    .map(|()| ExitCode::SUCCESS)
}
