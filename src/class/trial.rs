//! Validates a class with dry runs on a management cluster.

use std::time::Duration;

use jiff::Timestamp;

use super::render::Chart;
use crate::cluster;
use crate::helm::Generator;
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::release::Fault;

/// Tries each object of the class in a dry run. An error means that the check could not be made.
pub async fn try_objects(
    management: &Management,
    namespace: &str,
    chart: Chart<'_>,
) -> Result<Vec<Fault>, Problem> {
    let discovery = management.discovery(Duration::ZERO).await?;
    let generator = &mut Generator::fresh(Timestamp::now());
    let resolved = chart.render(&discovery, namespace, generator)?;
    let fault = |source: &str, message| chart.release.class_fault(source, message);
    let unresolved = resolved.unresolved.iter();
    let mut faults: Vec<_> = unresolved
        .map(|it| fault(&it.template, it.cause.to_string()))
        .collect();
    for object in &resolved.objects {
        let subject = format!("{} {}", object.id.kind, object.id.name);
        let found = cluster::objections(management, object).await;
        let found = found.context(format!("trying {subject}"))?.into_iter();
        faults.extend(found.map(|why| fault(&object.source, format!("{subject}: {why}"))));
    }
    Ok(faults)
}
