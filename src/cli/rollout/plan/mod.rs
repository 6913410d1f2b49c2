//! `rollout plan`: which cluster would move when, and with `--diff` what would change in it.

mod groups;
mod markup;
mod proposal;
mod schedule;

use std::process::ExitCode;

use futures::{Stream, StreamExt};
use jiff::Timestamp;
use kube::ResourceExt;

use self::groups::Preview;
use self::markup::Markup;
use self::proposal::Proposal;
use super::estate::Clusters;
use crate::addon::{self, Goal};
use crate::cli::args::environment;
use crate::cli::args::fetch::FetchArgs;
use crate::cli::args::management::ManagementArgs;
use crate::cli::{Failure, output};
use crate::controller::Rehearsal;
use crate::key::Key;
use crate::management::Management;
use crate::reason::Reason;
use crate::rollout::preview::{Change, Groups, Outcome, OwnNames, Previewed};
use crate::rollout::{self, AddonFacts, Fleet, Forecast, Policy, Position, Progress};
use crate::source::{Settings, Sources};

/// How many clusters are contacted at once. So many must hang before another has to wait for them.
const IN_FLIGHT: usize = 128;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: proposal::Args,
    /// Show what would change, with the clusters whose changes are equal in one group
    #[arg(long)]
    diff: bool,
    /// The form of that
    #[arg(long, short, value_enum, default_value_t, requires = "diff")]
    output: Form,
    /// Skip the dry runs of the preflight. Without --diff, no workload cluster is contacted then
    #[arg(long)]
    skip_preflight: bool,
    #[command(flatten)]
    fetch: FetchArgs,
    #[command(flatten)]
    management: ManagementArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Form {
    #[default]
    Text,
    Json,
    /// For the comment of a pull request
    Markdown,
}

pub async fn run(args: &Args) -> Result<ExitCode, Failure> {
    let files = args.subject.read(args.fetch.limits())?;
    let (connection, usual) = args.management.connect().await?;
    let management = Management::new(connection, None);
    let settings = args.fetch.settings().and_then(|settings| {
        let default = environment::default_source()?;
        Ok(Settings {
            default,
            ..settings
        })
    });
    // Such a plan needs a source only for a release that is not installed, and then says so.
    let is_optional = args.skip_preflight && !args.diff;
    let sources = Sources::new(if is_optional {
        settings.unwrap_or_default()
    } else {
        settings?
    })?;
    let Proposal {
        rollout,
        home,
        classes,
    } = Box::pin(files.propose(usual, &management, &sources)).await?;
    let (policy, progress) = (Policy::read(&rollout.spec)?, Progress::resume(&rollout)?);
    policy.check_expressions()?;

    let namespace = home.with(&rollout);
    let clusters = Clusters::read(
        &management,
        &Key::of(&rollout.metadata).namespace,
        AddonFacts::of,
    )
    .await?;
    let fleet = Fleet::gather(
        &namespace,
        &rollout.name_any(),
        policy,
        &progress,
        clusters.iter(),
    )?;
    let (progress, forecasts) = rollout::forecast(fleet, progress, Timestamp::now());
    let halt = match progress.failure() {
        Some(why) => Some(format!(
            "the rollout is stalled, so no cluster moves before a retry: {why}"
        )),
        None => (rollout.spec.suspend)
            .then(|| "the rollout is suspended, so no cluster moves before it is resumed".into()),
    };

    let settings = addon::Settings::new(args.fetch.limits());
    let rehearsal = Rehearsal::new(
        (&management, &sources),
        &settings,
        (&home.releases, classes),
        rollout.spec.cluster_writes,
    );
    let is_refused = if args.diff {
        let groups = group(&rehearsal, &forecasts, !args.skip_preflight)
            .await
            .finish();
        let preview = Preview::new(&progress, halt, &forecasts, &groups);
        match args.output {
            Form::Text => output::print(preview.write(Markup::Text))?,
            Form::Markdown => output::print(preview.write(Markup::Markdown))?,
            Form::Json => output::print_json(&preview.to_json())?,
        }
        groups.iter().any(|it| it.change.outcome.is_failure())
    } else {
        let mut verdicts = vec![None; forecasts.len()];
        if !args.skip_preflight {
            let mut tries = each_due(&forecasts, |key, update| rehearsal.preflight(key, update));
            while let Some((index, tried)) = tries.next().await {
                verdicts[index] = Some(tried);
            }
        }
        schedule::print(&progress, halt, &forecasts, &verdicts)?;
        (verdicts.iter().flatten()).any(|it| it.as_ref().is_err_and(schedule::is_refusal))
    };
    Ok(ExitCode::from(u8::from(is_refused)))
}

async fn group(rehearsal: &Rehearsal<'_>, forecasts: &[Forecast], has_dry_runs: bool) -> Groups {
    let mut groups = Groups::default();
    let mut previews = each_due(forecasts, |key, update| {
        rehearsal.preview(key, update, has_dry_runs)
    });
    while let Some((index, previewed)) = previews.next().await {
        groups.add(index, previewed);
    }
    // The rollout skips these for now, so they are not due.
    let is_unreachable = |it: &Forecast| {
        (it.problem.as_ref()).is_some_and(|it| it.reason == Reason::ClusterUnreachable)
    };
    for (index, _) in forecasts
        .iter()
        .enumerate()
        .filter(|(_, it)| is_unreachable(it))
    {
        let previewed = Previewed {
            change: Change::none(Outcome::Unknown, "the operator cannot reach it"),
            notes: Vec::new(),
            own_names: OwnNames::default(),
        };
        groups.add(index, previewed);
    }
    groups
}

/// Does the work for each cluster that would move. The results come as they are ready, each with the index of its forecast.
fn each_due<'a, F: Future>(
    forecasts: &'a [Forecast],
    work: impl Fn(&'a Key, &'a (Goal, Position)) -> F,
) -> impl Stream<Item = (usize, F::Output)> + Unpin {
    let due = forecasts.iter().enumerate().filter_map(move |(index, it)| {
        let work = Box::pin(work(&it.cluster, it.dry_run.as_ref()?));
        Some(async move { (index, work.await) })
    });
    futures::stream::iter(due).buffer_unordered(IN_FLIGHT)
}
