//! Makes the copies of Secrets for a workload cluster from their originals.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::values::Secrets;
use crate::addon::Request;
use crate::capi;
use crate::cluster::{self, Desired, Discovery};
use crate::helm::Manifest;
use crate::limits::Limits;
use crate::management::Reader;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::DEFAULT_NAMESPACE;
use crate::tailor::PlannedCopy;

/// The copies as they are to be sent.
pub struct Copies {
    /// In order of identity.
    pub objects: Vec<Desired>,
    /// Why the others cannot be made.
    pub problems: Vec<Problem>,
    limits: Limits,
}

impl Copies {
    /// Reads the originals. One that cannot be had stops no other.
    pub async fn read<'a>(
        request: &Request<'_>,
        planned: impl Iterator<Item = &'a PlannedCopy>,
        discovery: &Discovery,
    ) -> Self {
        let namespace = capi::key_of(request.subject.cluster).namespace;
        let (mut manifests, mut problems) = (Vec::new(), Vec::new());
        for copy in planned.collect::<Vec<_>>() {
            match read_one(request.services.reader, &namespace, copy).await {
                Ok(manifest) => manifests.push(manifest),
                Err(problem) => problems.push(problem),
            }
        }
        let resolved = cluster::resolve(manifests, discovery, DEFAULT_NAMESPACE);
        problems.extend(cluster::check(&[], &resolved.unresolved).err());
        Self {
            objects: resolved.objects,
            problems,
            limits: request.services.settings.limits,
        }
    }

    /// Their values, which no message may show.
    pub fn secrets(&self) -> Secrets {
        Secrets::in_files(self.objects.iter().map(|it| &it.body), &self.limits)
    }
}

/// Only the type and the data are copied. The original's labels, annotations and owners are about
/// the management cluster, and an immutable copy could not be rotated.
async fn read_one(
    reader: Reader<'_>,
    namespace: &str,
    copy: &PlannedCopy,
) -> Result<Manifest, Problem> {
    let source = &copy.source;
    let original = reader.referenced_data(namespace, source).await?;
    let original = original.ok_or_else(|| {
        let message = format!("{source} does not exist in namespace {namespace}; create it");
        Problem::wait(Reason::SecretNotFound, message)
    })?;
    let mut manifest = copy.manifest();
    manifest.object["type"] = original.secret_type.as_deref().unwrap_or("Opaque").into();
    for (key, value) in original.data {
        manifest.object["data"][key] = BASE64.encode(value).into();
    }
    Ok(manifest)
}
