//! Reports expired CAs from the state. Pods stay ready when their CA expires, so their health does
//! not show it.

use jiff::Timestamp;

use crate::addon::state::State;
use crate::problem::Problem;
use crate::reason::Reason;

impl State {
    /// Names the installed charts that need an authority which has expired.
    pub(in crate::addon) fn expired_authorities(&self, now: Timestamp) -> Option<Problem> {
        let installed = (self.charts.iter()).filter(|(_, it)| !it.installed_objects().is_empty());
        let expired = installed.filter_map(|(chart, known)| {
            let end = known.installed_generated().first_to_end.as_ref()?;
            Some(format!("chart {chart}: {}", end.complaint(now)?))
        });
        let expired: Vec<_> = expired.collect();
        (!expired.is_empty()).then(|| Problem::wait(Reason::Unhealthy, expired.join("; ")))
    }
}
