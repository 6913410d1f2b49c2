//! `rollout status`: each wave's progress.

use std::fmt::Write;
use std::process::ExitCode;
use std::time::Duration;

use super::moving;
use super::subject::{Subject, missing, path, read};
use crate::api::{ClusterStackRollout, ConditionType};
use crate::cli::Failure;
use crate::cli::output::{self, Format};
use crate::management::Management;
use crate::rollout::Verdict;

const POLL: Duration = Duration::from_secs(1);
/// So many reads in a row may fail, as while an API server restarts.
const MAX_FAILED_READS: u32 = 60;

#[derive(clap::Args)]
pub struct Args {
    /// Show each change, until the rollout is done (exit status 0) or stalls (1)
    #[arg(long, short)]
    watch: bool,
    /// The form of the output
    #[arg(long, short, value_enum, default_value_t, conflicts_with = "watch")]
    output: Format,
    #[command(flatten)]
    subject: Subject,
}

pub async fn run(args: &Args) -> Result<ExitCode, Failure> {
    let (management, key) = args.subject.connect().await?;
    let management = Management::new(management, None);
    let mut rollout = read(&management, &key).await?;
    let (mut shown, mut failed_reads, mut last_verdict) = (String::new(), 0, None);
    loop {
        let mut clusters = String::new();
        if let (Some(status), Format::Text) = (&rollout.status, args.output) {
            // Whoever may read the rollout need not be allowed to read its clusters.
            let described = moving::describe(&management, status).await;
            clusters = described.unwrap_or_else(|why| {
                format!(
                    "the moving clusters are not shown: {}\n",
                    output::one_line(why)
                )
            });
        }
        let text = describe(&rollout, &clusters)?;
        match args.output {
            Format::Json => output::print_json(&rollout.status)?,
            Format::Text if text == shown => {}
            Format::Text => output::print(format_args!(
                "{}{text}",
                if shown.is_empty() { "" } else { "\n" }
            ))?,
        }
        shown = text;
        // A new target changes no generation, so a verdict counts once it has outlasted a pause.
        let verdict = Verdict::of(&rollout);
        let has_lasted = last_verdict.replace(verdict) == Some(verdict);
        if !args.watch || (has_lasted && matches!(verdict, Verdict::Done | Verdict::Stalled)) {
            return Ok(ExitCode::from(u8::from(verdict == Verdict::Stalled)));
        }
        tokio::time::sleep(POLL).await;
        match management.get(&path(&key)).await {
            Ok(found) => (rollout, failed_reads) = (found.ok_or_else(|| missing(&key))?, 0),
            Err(error) if failed_reads == MAX_FAILED_READS => return Err(error.into()),
            Err(_) => (failed_reads, last_verdict) = (failed_reads + 1, None),
        }
    }
}

/// `clusters` is the table of those that move.
fn describe(rollout: &ClusterStackRollout, clusters: &str) -> Result<String, Failure> {
    let is_reported = Verdict::of(rollout) != Verdict::NotReported;
    let Some(status) = rollout.status.as_ref().filter(|_| is_reported) else {
        return Ok("the operator has not reported on it as it is now\n".into());
    };
    let mut text = String::new();
    if let Some(target) = &status.target {
        writeln!(
            text,
            "target: {} at revision {}",
            target.release, target.revision
        )?;
        let head = [
            "WAVE", "PHASE", "UPDATED", "MOVING", "SOAKING", "FAILED", "SKIPPED",
        ];
        let rows = status.waves.iter().map(|it| {
            let [moving, soaking, failed, skipped] =
                [it.moving, it.soaking, it.failed, it.skipped].map(|it| it.to_string());
            let updated = format!("{}/{}", it.updated, it.clusters);
            [
                it.name.clone(),
                format!("{:?}", it.phase),
                updated,
                moving,
                soaking,
                failed,
                skipped,
            ]
        });
        text += &output::table(head, rows);
        text += clusters;
    }
    for it in &status.blockers {
        writeln!(
            text,
            "{}",
            output::one_line(format_args!(
                "Cluster {}: {}: {}",
                it.cluster, it.reason, it.message
            ))
        )?;
    }
    for type_ in [
        ConditionType::WarningFree,
        ConditionType::Paused,
        ConditionType::Ready,
    ] {
        if let Some(it) = type_.find(&status.conditions)
            && let (Some(reason), Some(message)) = (&it.reason, &it.message)
        {
            writeln!(
                text,
                "{}",
                output::one_line(format_args!("{reason}: {message}"))
            )?;
        }
    }
    match status.ahead {
        _ if !status.ready => {}
        0 => text += "done: every cluster is at the target\n",
        ahead => writeln!(
            text,
            "done: {} of {} clusters are at the target, and {ahead} keep a later release",
            status.updated, status.clusters
        )?,
    }
    Ok(text)
}
