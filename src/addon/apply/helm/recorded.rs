//! The objects of a Helm record, prepared as those of a render are.

use crate::addon::workload::unreachable;
use crate::cluster::{self, Desired, Discovery, HelmError, HelmHistory, split_api_version};
use crate::helm::{Manifest, Record};
use crate::limits::Limits;
use crate::problem::Problem;
use crate::reason::Reason;

pub struct Recorded {
    pub objects: Vec<Desired>,
    pub hooks: Vec<Desired>,
}

impl Recorded {
    /// Leaves out the objects whose kind is not served, since they cannot exist.
    pub fn of(record: &Record, discovery: &Discovery, limits: &Limits) -> Result<Self, Problem> {
        let damaged = |why| failed(HelmError::Record(HelmHistory::secret_of(record), why));
        let mut parts = record.objects(limits).map_err(damaged)?;
        for manifest in parts.iter_mut().flatten() {
            let served = use_served_version(manifest, discovery);
            served.map_err(|why| Problem::retry(Reason::AdoptionFailed, why))?;
        }
        let [objects, hooks] =
            cluster::resolve_parts(parts, discovery, &record.namespace).map(|it| it.objects);
        Ok(Self { objects, hooks })
    }
}

/// The problem of a release whose records cannot be read or written.
pub fn failed(error: HelmError) -> Problem {
    match error {
        HelmError::Request(error) if error.affects_every_request() => unreachable(error),
        HelmError::Request(error) if error.is_conflict() => Problem::reread(),
        HelmError::Request(_) | HelmError::NotDeployed(..) => {
            Problem::retry(Reason::AdoptionFailed, error)
        }
        HelmError::Record(..) => Problem::stall(Reason::AdoptionFailed, error),
    }
}

/// A record may be older than the removal of an API version, and its object lives on in another.
fn use_served_version(
    Manifest { object, .. }: &mut Manifest,
    discovery: &Discovery,
) -> Result<(), cluster::Error> {
    let [api_version, kind] =
        ["apiVersion", "kind"].map(|it| object[it].as_str().unwrap_or_default());
    let (group, version) = split_api_version(api_version);
    if let Some(served) = discovery.locate(group, kind, version)? {
        object["apiVersion"] = served.api_version().into();
    }
    Ok(())
}
