//! Rendering an addon chart for one cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::hooks::{self, Hooks};
use super::inputs::Inputs;
use super::values::Secrets;
use super::workload::{NAMESPACE, Workload};
use crate::chart::Capabilities;
use crate::cluster::{Answered, Desired, Discovery, LiveLookup, ObjectId, Resolved};
use crate::controller::problem::Problem;
use crate::controller::processor::off_thread;
use crate::release::{AddonInput, Release, RenderError};
use crate::template::Host;
use crate::template::generated::{Generator, Ledger};

/// Often enough to warn of an authority that nears its end.
const LONGEST_REST: SignedDuration = SignedDuration::from_hours(12);

/// A chart's objects for one cluster.
pub struct Rendered {
    pub resolved: Resolved,
    pub hooks: Hooks,
    pub warnings: Vec<String>,
    /// Must be stored before the objects are applied.
    pub generated: Ledger,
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

pub async fn render(
    release: Arc<Release>,
    chart: &str,
    inputs: &Arc<Inputs>,
    workload: &Workload,
    generator: Generator,
) -> Result<Rendered, Problem> {
    let (chart, inputs, discovery) = (chart.to_owned(), inputs.clone(), workload.discovery.clone());
    let lookup = LiveLookup::new(
        workload.connection.clone(),
        discovery.clone(),
        inputs.limits.render_time,
    );
    off_thread(move || render_now(&release, &chart, &inputs, &discovery, &lookup, generator))
        .await?
}

fn render_now(
    release: &Release,
    chart: &str,
    inputs: &Inputs,
    discovery: &Discovery,
    lookup: &LiveLookup,
    mut generator: Generator,
) -> Result<Rendered, Problem> {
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
    let mut host = Host {
        generator: &mut generator,
        lookup: Some(lookup),
    };
    let rendered = release.render_addon(chart, &input, &mut host, &inputs.limits);
    let rendered = rendered.map_err(|error| {
        // The same chart may render once the cluster answers, or has what the chart looks for,
        // and a values template may read a status that is not there yet.
        let may_pass =
            !lookup.answers().is_empty() || matches!(error, RenderError::ValuesTemplate(_));
        let problem = if may_pass {
            Problem::retry
        } else {
            Problem::stall
        };
        secrets.hide_in(problem(error.reason(), error))
    })?;
    let mut warnings: Vec<_> = rendered.warnings.iter().map(ToString::to_string).collect();
    warnings.extend(generator.expiring_authorities().map(|authority| {
        format!(
            "chart {chart}: the certificate authority {:?} expires at {}; others trust it, so it is not renewed",
            authority.common_name, authority.not_after
        )
    }));
    let (resolved, hooks) = hooks::split(rendered.objects, discovery, NAMESPACE);
    let rest = now + LONGEST_REST;
    Ok(Rendered {
        resolved,
        hooks,
        warnings,
        until: generator
            .next_renewal()
            .map_or(rest, |renewal| renewal.min(rest)),
        generated: generator.into_ledger(),
        lookups: lookup.answers(),
        secrets,
    })
}
