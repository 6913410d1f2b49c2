//! `rollout plan`: which cluster would move when, and what preflight says of each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::subject;
use crate::addon;
use crate::api::{ClusterAddon, ClusterStackRelease, ClusterStackRollout, WavePhase};
use crate::cli::args::fetch::FetchArgs;
use crate::cli::args::management::{ManagementArgs, list, list_clusters};
use crate::cli::args::{environment, object_file};
use crate::cli::{Failure, output};
use crate::controller::dry_run_upgrade;
use crate::key::Key;
use crate::management::Management;
use crate::reason::Reason;
use crate::rollout::{
    self, Fleet, Hop, Member, Namespace, Plan, Policy, Position, Progress, Standing,
};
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

    let home = rollout.metadata.namespace.as_deref();
    let (stacks, releases, rollouts) = tokio::try_join!(
        list(&management, home),
        list(&management, home),
        list(&management, home)
    )?;
    let namespace = Namespace {
        stacks: stacks.iter().collect(),
        releases: releases.iter().collect(),
        rollouts: rollouts.iter().collect(),
    };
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
        .map(|it| (Key::of(&it.metadata), rollout::Addon::of(it)))
        .collect();
    let clusters =
        (clusters.iter()).map(|(key, view)| (key, view, addons.get(&addon::key_for(key))));
    let mut fleet = Fleet::gather(&rollout, policy, &progress, &namespace, clusters)?;
    // Planned as suspended, it gives out no turn, and every cluster that would move stays due.
    fleet.is_suspended = true;
    let now = Timestamp::now();
    let plan = rollout::plan(&fleet, progress, now);

    let (verdicts, notes) = preflights(args, &management, &fleet, &plan, &releases).await?;
    let is_refused = verdicts.values().any(|it| it.starts_with("REFUSED"));
    output::print(format_args!(
        "target: {} at revision {}\n",
        plan.progress.release, plan.progress.target
    ))?;
    let head = ["WAVE", "CLUSTER", "FROM", "TO", "WHEN", "PREFLIGHT"];
    output::print(output::table(
        head,
        rows(&fleet, &plan, verdicts, now).into_iter(),
    ))?;
    for (note, clusters) in notes {
        output::print(format_args!(
            "note for {}: {}\n",
            enumerate(clusters, ", "),
            output::one_line(&note)
        ))?;
    }
    if let Some(why) = plan.progress.failure() {
        output::print(format_args!(
            "it is stalled, so none moves before a retry: {}\n",
            output::one_line(why)
        ))?;
    } else if rollout.spec.suspend {
        output::print("it is suspended, so none moves before it is resumed\n")?;
    }
    Ok(ExitCode::from(u8::from(is_refused)))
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

/// The clusters of which preflight has the same to say.
type Notes = BTreeMap<String, BTreeSet<Key>>;

/// What the dry runs say of each member that is due, by its place.
async fn preflights(
    args: &Args,
    management: &Management,
    fleet: &Fleet<'_>,
    plan: &Plan,
    releases: &[ClusterStackRelease],
) -> Result<(BTreeMap<usize, String>, Notes), Failure> {
    let (mut verdicts, mut notes) = (BTreeMap::new(), Notes::new());
    if args.skip_preflight {
        return Ok((verdicts, notes));
    }
    let sources = Sources::new(Settings {
        default: environment::default_source()?,
        ..args.fetch.settings()?
    })?;
    let (sources, settings) = (&sources, &addon::Settings::new(args.fetch.limits()));
    let tries = plan
        .standings
        .iter()
        .enumerate()
        .filter_map(|(place, standing)| {
            let Standing::Due(Hop { to, .. }) = standing else {
                return None;
            };
            let release = releases.iter().find(|it| it.name_any() == to.release)?;
            let tried = dry_run_upgrade(
                management,
                sources,
                settings,
                releases,
                fleet.members[place].key,
                (release, &to.kubernetes),
            );
            Some(async move { (place, Box::pin(tried).await) })
        });
    let mut tries = futures::stream::iter(tries).buffer_unordered(IN_FLIGHT);
    while let Some((place, tried)) = tries.next().await {
        let verdict = match tried {
            Ok(told) => {
                for note in told {
                    notes
                        .entry(note)
                        .or_default()
                        .insert(fleet.members[place].key.clone());
                }
                "passes".into()
            }
            Err(problem) if problem.reason == Reason::PreflightFailed => {
                format!("REFUSED: {problem}")
            }
            Err(problem) => format!("not tried: {problem}"),
        };
        verdicts.insert(place, verdict);
    }
    Ok((verdicts, notes))
}

fn rows(
    fleet: &Fleet,
    plan: &Plan,
    mut verdicts: BTreeMap<usize, String>,
    now: Timestamp,
) -> Vec<[String; 6]> {
    let (mut rows, mut awaited) = (Vec::new(), None);
    for (index, wave) in fleet.policy.waves.iter().enumerate() {
        let own = (fleet.members.iter().enumerate()).filter(|(_, it)| it.wave == index);
        let limit = wave.max_concurrent.of(own.clone().count()).max(1);
        let mut ahead = (own.clone())
            .filter(|(place, _)| matches!(plan.standings[*place], Standing::Moving(_)))
            .count();
        for (place, member) in own.clone() {
            let (to, when) = match &plan.standings[place] {
                Standing::Due(hop) => {
                    let conditions = [
                        awaited.clone(),
                        (wave.requires_approval && !fleet.approves(&wave.name))
                            .then(|| "after approval".into()),
                        (member.next_opening(wave, now))
                            .map(|it| format!("in its window, next at {it}")),
                        (ahead >= limit).then(|| format!("in batch {}", ahead / limit + 1)),
                    ];
                    ahead += 1;
                    let when = conditions
                        .into_iter()
                        .flatten()
                        .collect::<Vec<_>>()
                        .join(", ");
                    (
                        way(fleet, hop),
                        if when.is_empty() { "now".into() } else { when },
                    )
                }
                other => (String::new(), stay(member, other)),
            };
            let verdict = verdicts.remove(&place).unwrap_or_default();
            rows.push([
                wave.name.clone(),
                member.key.to_string(),
                show(&member.position),
                to,
                when,
                verdict,
            ]);
        }
        if !plan.progress.has_passed(&wave.name)
            && own.count() > 0
            && plan.phases[index] != WavePhase::Passed
        {
            let soak = (!wave.soak.is_zero()).then(|| {
                format!(
                    " and {:#} of soak",
                    SignedDuration::try_from(wave.soak).unwrap_or_default()
                )
            });
            awaited = Some(format!("after {}{}", wave.name, soak.unwrap_or_default()));
        }
    }
    rows
}

/// Each hop from this one to the target.
fn way(fleet: &Fleet, first: &Hop) -> String {
    let next = |hop: &Hop| {
        fleet
            .route
            .next(&hop.to, false)
            .ok()
            .filter(|_| !hop.is_last)
    };
    let hops = std::iter::successors(Some(first.clone()), next);
    hops.map(|it| show(&it.to)).collect::<Vec<_>>().join(" > ")
}

fn stay(member: &Member, standing: &Standing) -> String {
    match (standing, standing.problem()) {
        (_, Some(problem)) => format!("{}: {problem}", problem.reason),
        (Standing::Moving(step), _) => format!(
            "in step {step:?} since {}",
            member.turn().map(|it| it.since).unwrap_or_default()
        ),
        (Standing::Soaking, _) => "soaking".into(),
        (Standing::Ahead, _) => "has a later release".into(),
        _ => "at the target".into(),
    }
}

fn show(position: &Position) -> String {
    format!("{} ({})", position.release, position.kubernetes)
}
