//! `clusterstack eject`: gives a cluster's addons to Helm.

use std::fmt::Write;
use std::process::ExitCode;

use crate::addon::{self, EjectedChart, Ejection};
use crate::cli::Failure;
use crate::cli::args::fetch::FetchArgs;
use crate::cli::args::management::{ManagementArgs, block_on};
use crate::cli::output::{self, one_line};
use crate::controller::Ejector;
use crate::key::Key;
use crate::management::Management;
use crate::source::Sources;

#[derive(clap::Args)]
pub struct Args {
    /// The Cluster's name
    cluster: String,
    /// The Cluster's namespace [default: that of the kubeconfig's context]
    #[arg(long, short)]
    namespace: Option<String>,
    /// Show what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    fetch: FetchArgs,
    #[command(flatten)]
    management: ManagementArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    block_on(eject(args)).map(|()| ExitCode::SUCCESS)
}

async fn eject(args: &Args) -> Result<(), Failure> {
    let (connection, namespace) = args.management.connect().await?;
    let cluster = Key::new(args.namespace.clone().unwrap_or(namespace), &args.cluster);
    let (management, sources) = (
        Management::new(connection, None),
        Sources::new(args.fetch.settings()?)?,
    );
    let settings = addon::Settings::new(args.fetch.limits());
    let ejector = Ejector::open(&management, &sources, &settings, &cluster).await?;
    // A refusal comes before anything is changed.
    let planned = ejector.plan().await?;
    if args.dry_run {
        warn(&planned.warnings);
        return output::print(describe(&planned, &ejector.key()));
    }

    let is_confirmed = ejector.suspend().await?;
    output::print(format_args!(
        "ClusterAddon {} is suspended\n",
        ejector.key()
    ))?;
    if !is_confirmed {
        warn(&["no operator has confirmed the suspension; if one was at work on the cluster, run this again".into()]);
    }
    // The operator may have changed something before it stopped.
    let again = |problem| format!("{problem}; run this again to go on");
    let ejection = ejector.plan().await.map_err(again)?;
    warn(&ejection.warnings);
    for it in &ejection.releases {
        it.write(&ejector.workload).await.map_err(again)?;
        let (chart, release, revision) = (one_line(&it.chart), &it.release, it.revision());
        output::print(format_args!(
            "chart {chart} is the Helm release {release}, at revision {revision}\n"
        ))?;
    }
    Ok(())
}

fn warn(warnings: &[String]) {
    let lines: Vec<_> = warnings.iter().map(one_line).collect();
    output::report(output::warnings(&lines));
}

fn describe(ejection: &Ejection, addon: &Key) -> String {
    // Writing to a string cannot fail.
    let mut text =
        format!("ClusterAddon {addon} would get suspend: true and adoptHelmReleases: false\n");
    for it @ EjectedChart { chart, release, .. } in &ejection.releases {
        let (chart, revision) = (one_line(chart), it.revision());
        let _ = writeln!(
            text,
            "chart {chart} would be the Helm release {release}, at revision {revision}"
        );
        if it.is_new {
            let _ = writeln!(text, "  create Secret {}", it.secret());
        }
        for object in &it.objects {
            let _ = writeln!(text, "  mark {} as Helm's", one_line(&object.id));
        }
    }
    text
}
