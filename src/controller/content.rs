//! From a ClusterStackRelease to its source and its content.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;

use super::Operator;
use super::interests::Party;
use super::problem::{Context, Problem, enumerate};
use super::queue::Key;
use super::report::Reported;
use crate::api::{ClusterStackRelease, SourceSpec, annotation};
use crate::cluster::{Kind, Path};
use crate::release::ReleaseName;
use crate::source::{Credentials, Fetched, Pins, PublicKeys, Source};

/// A Secret's data, and the version that it was read at.
pub struct SecretData {
    pub data: BTreeMap<String, Vec<u8>>,
    pub version: Option<String>,
}

/// Reads a Secret for `reader`, who gets a pass when it changes.
pub async fn read_secret(
    operator: &Operator,
    reader: &Party,
    namespace: &str,
    name: &str,
) -> Result<Option<SecretData>, Problem> {
    (operator.interests).note(reader, &Kind::of::<Secret>(), Key::new(namespace, name));
    let secret = operator
        .management
        .get::<Secret>(&Path::of::<Secret>(namespace, name))
        .await;
    Ok(secret
        .doing(format!("reading Secret {name}"))?
        .map(|secret| SecretData {
            data: secret
                .data
                .into_iter()
                .flatten()
                .map(|(key, value)| (key, value.0))
                .collect(),
            version: secret.metadata.resource_version,
        }))
}

/// The source that an object in `namespace` names, and the version of its credentials.
pub async fn open_source(
    operator: &Operator,
    reader: &Party,
    namespace: &str,
    spec: Option<&SourceSpec>,
) -> Result<(Source, Option<String>), Problem> {
    let Some(name) = spec
        .and_then(|spec| spec.secret_ref.as_ref())
        .map(|secret| &secret.name)
    else {
        return Ok((
            with_credentials(operator, spec, Credentials::default())?,
            None,
        ));
    };
    let secret = read_secret(operator, reader, namespace, name).await?.ok_or_else(|| {
        let message = format!("Secret {name} does not exist in namespace {namespace}; create it, or remove spec.source.secretRef");
        Problem::stall("SecretNotFound", message)
    })?;
    let credentials = Credentials::from_secret(&secret.data)
        .map_err(|error| Problem::stall(error.reason(), format!("Secret {name}: {error}")))?;
    Ok((
        with_credentials(operator, spec, credentials)?,
        secret.version,
    ))
}

fn with_credentials(
    operator: &Operator,
    spec: Option<&SourceSpec>,
    credentials: Credentials,
) -> Result<Source, Problem> {
    let Some(spec) = spec else {
        return Ok(operator.sources.default_source()?);
    };
    let sources = &operator.sources;
    let source = match (&spec.github, &spec.oci) {
        (Some(github), None) => sources.github(
            &github.owner,
            &github.repository,
            github.api_url.as_deref(),
            credentials,
        )?,
        (None, Some(oci)) => sources.oci(&oci.repository, oci.insecure, credentials)?,
        _ => {
            return Err(Problem::stall(
                "InvalidSpec",
                "spec.source must name one repository, under github or oci",
            ));
        }
    };
    let (allowed, address) = (&operator.settings.allowed_sources, source.address());
    let is_within = |prefix: &String| {
        let prefix = format!("{}/", prefix.trim_end_matches('/').to_ascii_lowercase());
        format!("{}/", address.to_ascii_lowercase()).starts_with(&prefix)
    };
    if !allowed.is_empty() && !allowed.iter().any(is_within) {
        let message = format!(
            "the operator does not allow the source {address}; its --allowed-source flags name {}",
            enumerate(allowed, ", ")
        );
        return Err(Problem::stall("SourceNotAllowed", message));
    }
    Ok(source)
}

/// The keys of which one must have signed the release, if it asks for that.
async fn read_keys(
    operator: &Operator,
    reader: &Party,
    release: &ClusterStackRelease,
) -> Result<Option<PublicKeys>, Problem> {
    let Some(name) = release
        .spec
        .verify
        .as_ref()
        .map(|verify| &verify.secret_ref.name)
    else {
        return Ok(None);
    };
    let secret = read_secret(operator, reader, release.home(), name).await?;
    let secret = secret.ok_or_else(|| {
        Problem::stall(
            "SecretNotFound",
            format!(
                "Secret {name} of spec.verify does not exist in namespace {}; create it",
                release.home()
            ),
        )
    })?;
    let files = secret
        .data
        .iter()
        .filter(|(key, _)| key.strip_suffix(".pub").is_some());
    let files: Vec<_> = files
        .map(|(key, content)| (key.as_str(), content.as_slice()))
        .collect();
    if files.is_empty() {
        return Err(Problem::stall(
            "InvalidKey",
            format!("Secret {name} of spec.verify has no key that ends in .pub"),
        ));
    }
    let keys = PublicKeys::read(files)
        .map_err(|error| Problem::from(error).within(format_args!("Secret {name}")))?;
    Ok(Some(keys))
}

pub fn name_of(release: &ClusterStackRelease) -> Result<ReleaseName, Problem> {
    ReleaseName::parse(&release.name_any()).map_err(|error| Problem::stall("InvalidName", error))
}

/// The digests that the release is held to, once it has been downloaded.
pub fn pins_of(release: &ClusterStackRelease) -> Result<Option<Pins>, Problem> {
    let pins = release
        .annotations()
        .get(annotation::PINS)
        .map(|text| serde_json::from_str(text));
    pins.transpose().map_err(|error| {
        let message = format!(
            "the annotation {} cannot be read ({error}); restore it, or set {} to pin what the source has now",
            annotation::PINS,
            annotation::ACCEPT_CONTENT
        );
        Problem::stall("InvalidPins", message)
    })
}

/// The content that `pins` names, or without them what the source has now.
pub async fn fetch(
    operator: &Operator,
    reader: &Party,
    release: &ClusterStackRelease,
    pins: Option<&Pins>,
) -> Result<Fetched, Problem> {
    let (name, namespace, spec) = (
        name_of(release)?,
        release.home(),
        release.spec.source.as_ref(),
    );
    let keys = read_keys(operator, reader, release).await?;
    match open_source(operator, reader, namespace, spec).await {
        Ok((source, _)) => Ok(operator
            .sources
            .fetch(&source.verified_by(keys), &name, namespace, pins)
            .await?),
        // What this namespace has fetched before stays in service without the credentials.
        Err(problem) if pins.is_some() => {
            let source =
                with_credentials(operator, spec, Credentials::default())?.verified_by(keys);
            operator
                .sources
                .fetch(&source, &name, namespace, pins)
                .await
                .map_err(|_| problem)
        }
        Err(problem) => Err(problem),
    }
}

/// Whether the release is held to digests. One from a local folder follows that folder.
pub fn is_pinned(operator: &Operator, release: &ClusterStackRelease) -> bool {
    release.spec.source.is_some()
        || operator
            .sources
            .default_source()
            .map_or(true, |source| source.is_pinned())
}
