//! Waiting for an expression to hold.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::Value as Json;

use crate::addon::Workload;
use crate::addon::workload::unreachable;
use crate::cluster::ObjectId;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{DEFAULT_NAMESPACE, Verdict, Wait, WaitObject};
use crate::render_pool::off_thread;
use crate::text::enumerate;

/// Fails with the first of a wave's checks that does not hold.
pub async fn check_all(workload: &Workload, checks: &[Wait]) -> Result<(), Problem> {
    for (index, check) in checks.iter().enumerate() {
        let checked = await_condition(workload, format!("checks[{index}]"), check).await;
        checked.map_err(|problem| match problem.reason {
            Reason::WaitingForCondition => Problem::wait(Reason::CheckFailed, problem),
            _ => problem,
        })?;
    }
    Ok(())
}

pub async fn await_condition(
    workload: &Workload,
    subject: impl Display,
    wait: &Wait,
) -> Result<(), Problem> {
    let (mut objects, mut names) = (BTreeMap::new(), BTreeMap::new());
    for wanted in &wait.objects {
        let (name, object) = read_awaited(workload, wanted).await?;
        names.insert(wanted.key.as_str(), name);
        objects.extend(object.map(|object| (wanted.key.clone(), object)));
    }
    let owned = wait.clone();
    let verdict = off_thread(move || owned.evaluate(&objects)).await?;

    let expression = wait
        .conditions
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let why = match verdict {
        Ok(Verdict::Holds) => return Ok(()),
        Err(error) => {
            return Err(Problem::stall(
                Reason::InvalidWait,
                format!("{subject}: `{expression}`: {error}"),
            ));
        }
        Ok(Verdict::False) => "it is false".to_owned(),
        Ok(Verdict::LacksObject(key)) => format!("{key} does not exist yet"),
        Ok(Verdict::LacksField(name)) => format!("the field {name} is not there yet"),
        Ok(Verdict::LacksWithheldField) => {
            "a field is not there yet, and its name is withheld since it may come from a Secret"
                .to_owned()
        }
        Ok(Verdict::Undecided) => "a value is not of the expected type or length yet".to_owned(),
    };
    let legend = enumerate(
        names.iter().map(|(key, name)| format!("{key} is {name}")),
        ", ",
    );
    let legend = if legend.is_empty() {
        legend
    } else {
        format!(", where {legend}")
    };
    Err(Problem::wait(
        Reason::WaitingForCondition,
        format!("{subject}: waiting for `{expression}`{legend}; {why}"),
    ))
}

/// Returns a display name for the awaited object, and the object if it exists.
async fn read_awaited(
    workload: &Workload,
    wanted: &WaitObject,
) -> Result<(String, Option<Json>), Problem> {
    let Some(kind) = workload.discovery.find(&wanted.api_version, &wanted.kind) else {
        let WaitObject {
            kind,
            name,
            api_version,
            ..
        } = wanted;
        return Ok((
            format!("{kind} {name} (the cluster does not serve that kind in {api_version})"),
            None,
        ));
    };
    let namespace = wanted
        .namespace
        .as_deref()
        .filter(|namespace| !namespace.is_empty());
    let id = ObjectId {
        group: kind.group.clone(),
        kind: kind.name.clone(),
        namespace: kind
            .namespaced
            .then(|| namespace.unwrap_or(DEFAULT_NAMESPACE).to_owned()),
        name: wanted.name.clone(),
    };
    match workload.connection.get(&id.path(kind)).await {
        Ok(object) => Ok((id.to_string(), object)),
        Err(error) if error.affects_every_request() => Err(unreachable(error)),
        Err(error) => Ok((format!("{id} (which cannot be read: {error})"), None)),
    }
}
