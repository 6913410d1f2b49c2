//! Rendering a release without any cluster.

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use crate::helm::{Capabilities, Generator, Host, Ledger, Manifest};
use crate::limits::Limits;
use crate::release::{
    AddonInput, ClusterFile, Fault, Findings, METADATA, Release, RenderError, RenderedAddon,
};

/// Which keys the certificates of a render get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    /// The keys that the chart asks for.
    Real,
    /// Keys that are quick to make, for a render that nobody applies.
    Throwaway,
}

/// The objects of the class chart, with its own values.
pub fn class(release: &Release, namespace: &str, limits: &Limits) -> Result<Vec<Manifest>, Fault> {
    class_with(release, namespace, &json!({}), limits)
}

/// Like `class`, with a stack's `classValues`.
pub fn class_with(
    release: &Release,
    namespace: &str,
    values: &Json,
    limits: &Limits,
) -> Result<Vec<Manifest>, Fault> {
    let capabilities = Capabilities::assumed_by(release.helm())
        .with_kube_version(&release.metadata().versions.kubernetes)
        .map_err(|error| Fault::new(METADATA, error))?;
    let mut generator = Generator::fresh(Timestamp::now());
    Ok(release.render_class(namespace, values, &capabilities, &mut generator, limits)?)
}

/// Renders the charts in order, and continues after a failure.
///
/// Values in `generated` are reused, and newly generated values are added to it.
pub fn addons(
    release: &Release,
    charts: &[&str],
    file: &ClusterFile,
    generated: &mut Ledger,
    keys: Keys,
    limits: &Limits,
) -> (Vec<Manifest>, Findings) {
    let render = |chart: &str, input: &AddonInput, host: &mut Host| {
        release.render_addon(chart, input, host, limits)
    };
    addons_by(render, release, charts, file, generated, keys)
}

/// Like `addons`, but the caller renders each chart.
pub fn addons_by(
    mut render: impl FnMut(&str, &AddonInput, &mut Host) -> Result<RenderedAddon, RenderError>,
    release: &Release,
    charts: &[&str],
    file: &ClusterFile,
    generated: &mut Ledger,
    keys: Keys,
) -> (Vec<Manifest>, Findings) {
    let (mut objects, mut findings) = (Vec::new(), Findings::default());
    if let Some((written, read)) = file.api_version().zip(release.cluster_api_version())
        && written != read
    {
        let message = format!("the Cluster is {written}, but the operator reads it as {read} here");
        findings.warnings.push(Fault::new(&file.name, message));
    }
    let version = file
        .version()
        .unwrap_or(&release.metadata().versions.kubernetes);
    let capabilities = match Capabilities::assumed_by(release.helm()).with_kube_version(version) {
        Ok(capabilities) => capabilities,
        Err(error) => {
            findings.faults.push(Fault::new(
                &file.name,
                format_args!("spec.topology.version: {error}"),
            ));
            return (objects, findings);
        }
    };
    let input = AddonInput {
        cluster: &file.cluster,
        control_plane: file.control_plane.as_ref(),
        infra_cluster: file.infra_cluster.as_ref(),
        overrides: &[],
        capabilities: &capabilities,
    };
    let mut ledgers = Vec::new();
    for chart in charts {
        let mut generator = Generator::replaying(generated.clone(), Timestamp::now());
        if keys == Keys::Throwaway {
            generator = generator.rehearsing();
        }
        let mut host = Host {
            generator: &mut generator,
            lookup: None,
        };
        match render(chart, &input, &mut host) {
            Ok(rendered) => {
                findings.warnings.extend(rendered.warnings);
                objects.extend(rendered.objects);
            }
            Err(error) => findings.faults.push(error.into()),
        }
        ledgers.push(generator.into_ledger());
    }
    *generated = Ledger::merged(ledgers);
    (objects, findings)
}
