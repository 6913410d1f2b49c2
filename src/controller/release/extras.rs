//! Pinning the extra charts of a release's stack.

use crate::api::ClusterStackRelease;
use crate::controller::content::Downloader;
use crate::controller::runtime::{Permit, Reported, edit};
use crate::key::Key;
use crate::problem::Problem;
use crate::source::Sources;
use crate::tailor::{ChartPins, StackSettings};

/// How many pins are kept of charts that the stack no longer names.
const EARLIER_PINS: usize = 32;

/// Pins the extra charts that have no pin yet, or all of them if `is_accepting`. Returns a problem
/// for each chart that could not be fetched.
///
/// The clusters that need such a chart report the failure. The release is ready without it.
pub async fn pin(
    downloader: Downloader<'_>,
    release: &mut ClusterStackRelease,
    is_accepting: bool,
    permit: &mut Permit,
) -> Result<Vec<Problem>, Problem> {
    let (settings, mut pins) = (StackSettings::of(release), ChartPins::of(release)?);
    // Keep earlier pins: clusters that wait for their update still have those charts, and an edit
    // may be undone.
    let mut room = if is_accepting { 0..0 } else { 0..EARLIER_PINS };
    (pins.charts)
        .retain(|label, _| settings.chart_pins.contains_key(label) || room.next().is_some());
    let mut problems = Vec::new();
    for chart in settings.extra_charts() {
        if pins.charts.contains_key(&chart.label()) && !is_accepting {
            continue;
        }
        let fetch = downloader.fetch_extra(release.namespace_name(), chart, None);
        match permit.while_waiting(Box::pin(fetch)).await {
            Ok((_, digest)) => drop(pins.charts.insert(chart.label(), digest)),
            Err(problem) => {
                problems.push(problem.within(format_args!("extra chart {}", chart.name)))
            }
        }
    }
    edit(downloader.reader.management, release, |it| pins.note_in(it)).await?;
    protect(downloader.sources, release);
    Ok(problems)
}

/// Protects the release's extra charts from eviction from the download cache.
pub fn protect(sources: &Sources, release: &ClusterStackRelease) {
    let (key, pins) = (
        Key::of(&release.metadata),
        ChartPins::of(release).unwrap_or_default().charts,
    );
    if pins.is_empty() {
        unprotect(sources, &key);
    } else {
        sources.protect_charts(&format!("{key}/charts"), pins.values());
    }
}

pub fn unprotect(sources: &Sources, release: &Key) {
    sources.unprotect(&format!("{release}/charts"));
}
