//! The plan as a table: when each cluster would move, and what preflight says of it.

use std::collections::{BTreeMap, BTreeSet};

use crate::cli::{Failure, output};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::rollout::{self, Forecast, Progress};
use crate::text::enumerate;

/// The notes of the dry runs, or why the dry runs did not pass. None for a cluster that was not tried.
type Verdict = Option<Result<Vec<String>, Problem>>;

pub fn is_refusal(problem: &Problem) -> bool {
    problem.reason == Reason::PreflightFailed
}

/// `halt` says why no cluster moves for now.
pub fn print(
    progress: &Progress,
    halt: Option<String>,
    forecasts: &[Forecast],
    verdicts: &[Verdict],
) -> Result<(), Failure> {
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
    halt.map_or(Ok(()), |it| {
        output::print(format_args!("{}\n", output::one_line(it)))
    })
}
