//! Rendering an addon chart for one cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::generated::{self, Generated, Purpose, Request};
use super::hooks::{self, Hooks};
use super::inputs::Inputs;
use super::values::Secrets;
use super::workload::{NAMESPACE, Workload};
use crate::chart::Capabilities;
use crate::cluster::{Answered, Desired, Discovery, LiveLookup, ObjectId, Resolved};
use crate::controller::problem::Problem;
use crate::controller::processor::off_thread;
use crate::release::{AddonInput, Release, RenderError};
use crate::template::functions::certificates::SpareKeys;

/// Often enough to warn of an authority that nears its end.
const LONGEST_REST: SignedDuration = SignedDuration::from_hours(12);

/// A chart's objects for one cluster.
pub struct Rendered {
    pub resolved: Resolved,
    pub hooks: Hooks,
    pub warnings: Vec<String>,
    /// Must be stored before the objects are applied.
    pub generated: Generated,
    /// The objects in which a generated value has landed. A checksum does not count.
    pub holders: BTreeSet<ObjectId>,
    /// Whether it made a value that the ledger lacked. A renewed certificate does not count.
    pub has_new_values: bool,
    /// The lookups that were not answered from `generated`.
    pub lookups: Vec<Answered>,
    /// When a render would next give something else from the same inputs.
    pub until: Timestamp,
    pub secrets: Secrets,
}

impl Rendered {
    /// The plain objects, and then the hooks once for each of their events.
    pub fn objects(&self) -> impl Iterator<Item = &Desired> {
        let parts = [&self.resolved].into_iter().chain(self.hooks.parts());
        parts.flat_map(|part| &part.objects)
    }

    pub fn objects_mut(&mut self) -> Vec<&mut Desired> {
        let parts = [&mut self.resolved]
            .into_iter()
            .chain(self.hooks.parts_mut());
        parts.flat_map(|part| &mut part.objects).collect()
    }

    /// Every object that the chart has for this cluster, whether or not it can be sent yet.
    pub fn ids(&self) -> BTreeSet<ObjectId> {
        let mut ids = BTreeSet::new();
        for part in self.hooks.parts().chain([&self.resolved]) {
            ids.extend(part.objects.iter().map(|object| object.id.clone()));
            // The scope of a kind that is not served is not known.
            for id in part.unresolved.iter().map(|object| &object.id) {
                ids.extend([
                    id.clone(),
                    ObjectId {
                        namespace: None,
                        ..id.clone()
                    },
                ]);
            }
        }
        ids
    }
}

/// Renders the chart so that what it generated before stays where it is.
/// New certificates get the `keys` for as long as they last.
pub async fn render(
    release: Arc<Release>,
    chart: &str,
    inputs: &Arc<Inputs>,
    workload: &Workload,
    previous: Generated,
    keys: Option<Arc<SpareKeys>>,
) -> Result<Rendered, Problem> {
    let job = Job::new(release, chart, inputs, workload);
    off_thread(move || job.run(&previous, Purpose::Apply(keys))).await?
}

/// A render to compare with, and never to apply. It replays `previous`, makes the rest with other
/// randomness at a much later time, and its `lookup` finds none of the chart's own objects.
pub async fn rehearse(
    release: Arc<Release>,
    chart: &str,
    inputs: &Arc<Inputs>,
    workload: &Workload,
    previous: Generated,
) -> Result<Rendered, Problem> {
    let job = Job::new(release, chart, inputs, workload);
    off_thread(move || job.run(&previous, Purpose::Rehearse)).await?
}

/// What a render takes with it off the async threads.
struct Job {
    release: Arc<Release>,
    chart: String,
    inputs: Arc<Inputs>,
    discovery: Discovery,
    lookup: LiveLookup,
}

impl Job {
    fn new(release: Arc<Release>, chart: &str, inputs: &Arc<Inputs>, workload: &Workload) -> Self {
        let (connection, discovery) = (workload.connection.clone(), workload.discovery.clone());
        Self {
            release,
            chart: chart.into(),
            inputs: inputs.clone(),
            lookup: LiveLookup::new(connection, discovery.clone(), inputs.limits.render_time),
            discovery,
        }
    }

    fn run(&self, previous: &Generated, purpose: Purpose) -> Result<Rendered, Problem> {
        let (inputs, chart, discovery) = (&self.inputs, &self.chart, &self.discovery);
        let capabilities =
            Capabilities::new(inputs.version(), discovery.api_versions()).map_err(|error| {
                Problem::stall(
                    "InvalidCluster",
                    format!("spec.topology.version of the Cluster: {error}"),
                )
            })?;
        let (overrides, secrets) = inputs.overrides.parse(chart, &inputs.limits)?;
        let input = AddonInput {
            cluster: &inputs.cluster,
            control_plane: inputs.control_plane.as_ref().ok().and_then(Option::as_ref),
            infra_cluster: inputs.infra_cluster.as_ref(),
            overrides: &overrides,
            capabilities: &capabilities,
        };
        let now = Timestamp::now();
        let request = Request {
            render: &|host| (self.release).render_addon(chart, &input, host, &inputs.limits),
            release: self.release.content(),
            cluster: &self.lookup,
            discovery,
            namespace: NAMESPACE,
            now,
            probe_time: inputs.limits.render_time,
            purpose,
        };
        let settled = generated::settle(&request, previous);
        let settled = settled.map_err(|error| secrets.hide_in(self.problem(error)))?;

        let mut warnings: Vec<_> = (settled.addon.warnings.iter())
            .map(ToString::to_string)
            .collect();
        warnings.extend(settled.expiring_authorities.iter().map(|authority| {
            format!(
                "chart {chart}: the certificate authority {:?} expires at {}; others trust it, so it is not renewed",
                authority.common_name, authority.not_after
            )
        }));
        let (resolved, hooks) = hooks::split(settled.addon.objects, discovery, NAMESPACE);
        let rest = now + LONGEST_REST;
        let mut rendered = Rendered {
            resolved,
            hooks,
            warnings,
            until: (settled.next_renewal).map_or(rest, |renewal| renewal.min(rest)),
            generated: settled.generated,
            holders: BTreeSet::new(),
            has_new_values: settled.has_new_values,
            lookups: match settled.live_queries {
                Some(queries) => self.lookup.answers_to(&queries),
                None => vec![Answered::Other],
            },
            secrets,
        };
        rendered.holders = rendered.generated.holders_among(&rendered.ids());
        Ok(rendered)
    }

    fn problem(&self, error: RenderError) -> Problem {
        // The same chart may render once the cluster answers, or has what the chart looks for,
        // and a values template may read a status that is not there yet.
        if self.lookup.was_used() || matches!(error, RenderError::ValuesTemplate(_)) {
            Problem::retry(error.reason(), error)
        } else {
            Problem::stall(error.reason(), error)
        }
    }
}
