//! `rollout plan`: which cluster would move when, and what preflight says of each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use futures::StreamExt;
use jiff::Timestamp;
use kube::ResourceExt;

use super::subject;
use crate::addon;
use crate::api::{ClusterAddon, ClusterStackRelease, ClusterStackRollout};
use crate::cli::args::fetch::FetchArgs;
use crate::cli::args::management::{ManagementArgs, list, list_clusters};
use crate::cli::args::{environment, object_file};
use crate::cli::{Failure, output};
use crate::controller::dry_run_upgrade;
use crate::key::Key;
use crate::management::Management;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::rollout::{self, AddonFacts, Catalog, Fleet, Forecast, Namespace, Policy, Progress};
use crate::source::{Settings, Sources};
use crate::text::enumerate;

/// How many clusters are tried at once.
const IN_FLIGHT: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// The ClusterStackRollout
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    name: Option<String>,
    /// A file that holds one, as it would be applied; `-` for standard input
    #[arg(long, short, alias = "filename")]
    file: Option<PathBuf>,
    /// Its namespace [default: the file's, or that of the kubeconfig's context]
    #[arg(long, short)]
    namespace: Option<String>,
    /// Contact no workload cluster and no source
    #[arg(long)]
    skip_preflight: bool,
    #[command(flatten)]
    fetch: FetchArgs,
    #[command(flatten)]
    management: ManagementArgs,
}

pub async fn run(args: &Args) -> Result<ExitCode, Failure> {
    let from_file = (args
        .file
        .as_ref()
        .map(|it| object_file::read(it, &args.fetch.limits())))
    .transpose()?;
    let (connection, usual) = args.management.connect().await?;
    let management = Management::new(connection, None);
    let rollout = if let Some(wanted) = from_file {
        as_applied(&management, wanted, args.namespace.as_ref(), usual).await?
    } else {
        let key = Key::new(
            args.namespace.clone().unwrap_or(usual),
            args.name.clone().unwrap_or_default(),
        );
        subject::read(&management, &key).await?
    };
    let (policy, progress) = (Policy::read(&rollout.spec)?, Progress::resume(&rollout)?);
    policy.check_expressions()?;

    let (name, home) = (rollout.name_any(), rollout.namespace());
    let home = home.as_deref();
    let (stacks, releases, rollouts) = tokio::try_join!(
        list(&management, home),
        list(&management, home),
        list(&management, home)
    )?;
    let catalog = Catalog::new(&shared(stacks), &shared(releases.clone()));
    let mut namespace = Namespace::new(Arc::new(catalog), shared(rollouts));
    let is_suspended = rollout.spec.suspend;
    namespace.insert(Arc::new(rollout));
    let (scope, clusters) = match list_clusters(&management, None).await {
        Ok(all) => (None, all),
        Err(error) => {
            output::report(format_args!(
                "warning: the Clusters of other namespaces are left out: {error}\n"
            ));
            (home, list_clusters(&management, home).await?)
        }
    };
    let addons: Vec<ClusterAddon> = list(&management, scope).await?;
    let addons: BTreeMap<_, _> = (addons.iter())
        .map(|it| (Key::of(&it.metadata), AddonFacts::of(it)))
        .collect();
    let clusters =
        (clusters.iter()).map(|(key, view)| (key, view, addons.get(&addon::key_for(key))));
    let fleet = Fleet::gather(&namespace, &name, policy, &progress, clusters)?;
    let (progress, forecasts) = rollout::forecast(fleet, progress, Timestamp::now());
    let verdicts = preflights(args, &management, &forecasts, &releases).await?;

    print(&progress, &forecasts, &verdicts)?;
    if let Some(why) = progress.failure() {
        output::print(format_args!(
            "the rollout is stalled, so no cluster moves before a retry: {}\n",
            output::one_line(why)
        ))?;
    } else if is_suspended {
        output::print("the rollout is suspended, so no cluster moves before it is resumed\n")?;
    }
    let is_refused = verdicts
        .iter()
        .flatten()
        .any(|it| it.as_ref().is_err_and(is_refusal));
    Ok(ExitCode::from(u8::from(is_refused)))
}

fn shared<T>(objects: Vec<T>) -> Vec<Arc<T>> {
    objects.into_iter().map(Arc::new).collect()
}

/// The file's rollout, with the progress and the approvals of its namesake on the server.
async fn as_applied(
    management: &Management,
    mut wanted: ClusterStackRollout,
    flag: Option<&String>,
    usual: String,
) -> Result<ClusterStackRollout, Failure> {
    if let Some((own, flag)) = wanted
        .namespace()
        .zip(flag)
        .filter(|(own, flag)| own != *flag)
    {
        return Err(format!("the file names the namespace {own}, and --namespace {flag}").into());
    }
    (wanted.metadata.namespace).get_or_insert(flag.cloned().unwrap_or(usual));
    let stored = management
        .metadata(&subject::path(&Key::of(&wanted.metadata)))
        .await?;
    let stored = stored.unwrap_or_default();
    let mut annotations = stored.annotations.unwrap_or_default();
    annotations.append(wanted.annotations_mut());
    (
        wanted.metadata.annotations,
        wanted.metadata.creation_timestamp,
    ) = (Some(annotations), stored.creation_timestamp);
    Ok(wanted)
}

/// The notes of the dry runs, or why the dry runs did not pass. None for a cluster that was not tried.
type Verdict = Option<Result<Vec<String>, Problem>>;

fn is_refusal(problem: &Problem) -> bool {
    problem.reason == Reason::PreflightFailed
}

/// The verdict for each forecast.
async fn preflights(
    args: &Args,
    management: &Management,
    forecasts: &[Forecast],
    releases: &[ClusterStackRelease],
) -> Result<Vec<Verdict>, Failure> {
    let mut verdicts = vec![None; forecasts.len()];
    if args.skip_preflight {
        return Ok(verdicts);
    }
    let sources = Sources::new(Settings {
        default: environment::default_source()?,
        ..args.fetch.settings()?
    })?;
    let (sources, settings) = (&sources, &addon::Settings::new(args.fetch.limits()));
    let tries = forecasts.iter().enumerate().filter_map(|(index, it)| {
        let tried = dry_run_upgrade(
            management,
            sources,
            settings,
            releases,
            &it.cluster,
            it.dry_run.as_ref()?,
        );
        Some(async move { (index, Box::pin(tried).await) })
    });
    let mut tries = futures::stream::iter(tries).buffer_unordered(IN_FLIGHT);
    while let Some((index, tried)) = tries.next().await {
        verdicts[index] = Some(tried);
    }
    Ok(verdicts)
}

fn print(progress: &Progress, forecasts: &[Forecast], verdicts: &[Verdict]) -> Result<(), Failure> {
    output::print(format_args!(
        "target: {} at revision {}\n",
        progress.release, progress.target
    ))?;
    let mut notes = BTreeMap::<_, BTreeSet<_>>::new();
    let rows = forecasts.iter().zip(verdicts).map(|(forecast, verdict)| {
        let verdict = match verdict {
            None => String::new(),
            Some(Ok(own)) => {
                for note in own {
                    notes.entry(note).or_default().insert(&forecast.cluster);
                }
                "passes".into()
            }
            Some(Err(problem)) if is_refusal(problem) => format!("REFUSED: {problem}"),
            Some(Err(problem)) if rollout::blocks_upgrade(problem) => {
                format!("skipped as {}: {problem}", problem.reason)
            }
            Some(Err(problem)) => format!("not tried: {problem}"),
        };
        let steps: Vec<_> = forecast.steps.iter().map(ToString::to_string).collect();
        [
            forecast.wave.clone(),
            forecast.cluster.to_string(),
            forecast.from.to_string(),
            steps.join(" > "),
            forecast.when.clone(),
            verdict,
        ]
    });
    output::print(output::table(
        ["WAVE", "CLUSTER", "FROM", "TO", "WHEN", "PREFLIGHT"],
        rows,
    ))?;
    for (note, clusters) in notes {
        output::print(format_args!(
            "note for {}: {}\n",
            enumerate(clusters, ", "),
            output::one_line(note)
        ))?;
    }
    Ok(())
}
