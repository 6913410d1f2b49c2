//! Validates a class with dry runs on a management cluster.

use std::time::Duration;

use jiff::Timestamp;

use super::render::Chart;
use super::rights::{missing_rights, operator_accounts};
use crate::cluster::{self, Desired};
use crate::helm::Generator;
use crate::key::Key;
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{Fault, Findings};

/// Tries each object of the class in a dry run, and asks whether the operator may write it. Without an
/// `operator`, that is any ServiceAccount that our chart has installed. An error means that the check could not be made.
pub async fn try_objects(
    management: &Management,
    namespace: &str,
    chart: Chart<'_>,
    operator: Option<&Key>,
) -> Result<Findings, Problem> {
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
    let mut warnings = Vec::new();
    match fewest_missing_rights(management, operator, &resolved.objects).await {
        Ok(missing) => faults.extend(missing.into_iter().map(|(object, why)| {
            let id = &object.id;
            fault(&object.source, format!("{} {}: {why}", id.kind, id.name))
        })),
        Err(why) if operator.is_some() => {
            let message = format!("asking for the operator's rights: {why}");
            return Err(Problem::retry(Reason::RequestFailed, message));
        }
        Err(why) => warnings.push(Fault::new(
            "--server",
            format_args!("the operator's rights are not checked: {why}"),
        )),
    }
    Ok(Findings { faults, warnings })
}

/// Several operators may share a management cluster, and one that may write the class is enough.
async fn fewest_missing_rights<'a>(
    management: &Management,
    operator: Option<&Key>,
    objects: &'a [Desired],
) -> Result<Vec<(&'a Desired, String)>, String> {
    let advice = "name it with --operator-account";
    let accounts = match operator {
        Some(account) => vec![account.clone()],
        None => (operator_accounts(management).await)
            .map_err(|error| format!("its ServiceAccount cannot be found ({error}); {advice}"))?,
    };
    let mut answers = Vec::new();
    for account in &accounts {
        let missing = missing_rights(management, account, objects).await;
        answers.push(missing.map_err(|error| error.to_string())?);
    }
    (answers.into_iter().min_by_key(Vec::len))
        .ok_or_else(|| format!("no ServiceAccount of its chart exists; install it, or {advice}"))
}
