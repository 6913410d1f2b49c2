//! The real release that the benchmarks measure.

use crate::support::corpus;
use crate::support::real::RealRelease;

/// None without a corpus, which it says.
pub fn with_cilium() -> Option<RealRelease> {
    let Some(corpus) = corpus() else {
        println!("  not measured: CORPUS_DIR is not set");
        return None;
    };
    Some(RealRelease::read(&corpus, "releases/openstack-scs-1-32-v2"))
}
