//! The chart engine beside Helm, on the charts of `CORPUS_DIR`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::figure::Figure;
use crate::figure::Target::{AtLeast, AtMost};
use crate::probe::{self, Cost};
use crate::support::operator::binary;
use crate::support::{corpus, program};

const CILIUM: &str = "chart-mirror/cilium-1.19.1.tgz";

pub fn whole_command() -> Vec<Figure> {
    let Some(charts) = in_corpus("charts") else {
        return Vec::new();
    };
    let folders = fs::read_dir(charts).expect("the corpus has charts");
    let charts = folders.map(|folder| folder.expect("a chart").path().join("chart.tgz"));
    let ratios = charts.filter_map(|chart| {
        let (mut helm, mut ours) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..3 {
            helm = helm.min(run_helm(&chart).ok()?.seconds);
            ours = ours.min(run_ours(&chart).seconds);
        }
        Some(helm / ours)
    });
    let what = "the whole command, over the charts".to_owned();
    vec![Figure::new(
        what,
        "times as fast",
        ratios.collect(),
        AtLeast(10.0),
    )]
}

struct Round {
    helm: Cost,
    ours: Cost,
    replay_seconds: f64,
}

pub fn cilium() -> Vec<Figure> {
    let Some(chart) = in_corpus(CILIUM) else {
        return Vec::new();
    };
    let rounds = [(); 9].map(|()| Round {
        helm: run_helm(&chart).expect("Helm renders Cilium"),
        ours: run_ours(&chart),
        replay_seconds: probe::replay(&chart),
    });
    let samples = |pick: fn(&Round) -> f64| rounds.iter().map(pick).collect::<Vec<_>>();
    let median = |pick| {
        let mut samples = samples(pick);
        samples.sort_by(f64::total_cmp);
        samples[samples.len() / 2]
    };
    let again = format!(
        "rendering {CILIUM} again ({:.1} ms, Helm {:.0} ms, our whole command {:.0} ms)",
        median(|round| round.replay_seconds * 1000.0),
        median(|round| round.helm.seconds * 1000.0),
        median(|round| round.ours.seconds * 1000.0),
    );
    let peak = format!(
        "peak memory of the whole command ({:.1} MiB, Helm {:.1} MiB)",
        median(|round| round.ours.peak_mib),
        median(|round| round.helm.peak_mib),
    );
    let speed_ups = samples(|round| round.helm.seconds / round.replay_seconds);
    let shares = samples(|round| 100.0 * round.ours.peak_mib / round.helm.peak_mib);
    vec![
        Figure::new(again, "times as fast", speed_ups, AtLeast(50.0)),
        Figure::new(peak, "% of Helm's", shares, AtMost(50.0)),
    ]
}

fn run_helm(chart: &Path) -> Result<Cost, String> {
    probe::template(&program("helm"), chart)
}

/// A refusal would be quick, so it must not count as a render.
pub fn run_ours(chart: &Path) -> Cost {
    probe::template(&binary(), chart).unwrap_or_else(|error| panic!("{}: {error}", chart.display()))
}

fn in_corpus(path: &str) -> Option<PathBuf> {
    let corpus = corpus();
    if corpus.is_none() {
        println!("  not measured: CORPUS_DIR is not set");
    }
    Some(corpus?.join(path))
}
