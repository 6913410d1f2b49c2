//! `clusterstack rollout`: following and steering a ClusterStackRollout.

mod plan;
mod status;
mod steer;
mod subject;

use std::process::ExitCode;

use self::subject::Subject;
use super::Failure;
use super::args::management::block_on;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show how far each wave has come
    Status(status::Args),
    /// Show which cluster would move when, and what preflight says of each. It changes nothing
    Plan(Box<plan::Args>),
    /// Let a wave start with the present target
    Approve {
        #[command(flatten)]
        subject: Subject,
        /// The wave [default: the one that waits for an approval]
        wave: Option<String>,
    },
    /// Forget the failures of the present target, and try those clusters again
    Retry(Subject),
    /// Start no more clusters, and write no Cluster
    Suspend(Subject),
    /// Go on after `suspend`
    Resume(Subject),
}

pub fn run(command: &Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Status(args) => return block_on(status::run(args)),
        Command::Plan(args) => return block_on(plan::run(args)),
        Command::Approve { subject, wave } => block_on(steer::approve(subject, wave.as_deref())),
        Command::Retry(subject) => block_on(steer::retry(subject)),
        Command::Suspend(subject) => block_on(steer::suspend(subject, true)),
        Command::Resume(subject) => block_on(steer::suspend(subject, false)),
    }
    .map(|()| ExitCode::SUCCESS)
}
