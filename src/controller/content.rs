//! Opens a ClusterStackRelease's source and fetches its content.

use kube::ResourceExt;

use crate::addon::{self, ReleaseOrigin};
use crate::api::{ClusterStackRelease, ExtraChart, SourceSpec};
use crate::management::Reader;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{ChartRef, ReleaseName};
use crate::source::{
    self, Credentials, Fetched, FetchedChart, Helpers, Packed, Pins, PublicKeys, Source, Sources,
};
use crate::text::enumerate;

/// Opens sources and fetches releases, with the Secrets that a reconcile may read.
#[derive(Clone, Copy)]
pub struct Downloader<'a> {
    pub sources: &'a Sources,
    /// What the address of a `spec.source` must start with. If empty, any is allowed.
    pub allowed_sources: &'a [String],
    pub reader: Reader<'a>,
}

impl<'a> Downloader<'a> {
    /// The source that an object in `namespace` names, and the version of its credentials.
    pub async fn open_source(
        self,
        namespace: &str,
        spec: Option<&SourceSpec>,
    ) -> Result<(Source, Option<String>), Problem> {
        let Some(name) = spec
            .and_then(|spec| spec.secret_ref.as_ref())
            .map(|secret| &secret.name)
        else {
            return Ok((self.with_credentials(spec, Credentials::default())?, None));
        };
        let secret = self.reader.secret(namespace, name).await?.ok_or_else(|| {
        let message = format!("Secret {name} does not exist in namespace {namespace}; create it, or remove spec.source.secretRef");
        Problem::stall(Reason::SecretNotFound, message)
    })?;
        let unusable = |error| Problem::from(error).within(format_args!("Secret {name}"));
        let credentials = Credentials::from_secret(&secret.data).map_err(unusable)?;
        let mut source = self.with_credentials(spec, credentials)?;
        if let Some(config) = secret.data.get(".dockerconfigjson") {
            let logins = Credentials::from_docker_config(config, Helpers::Ignore);
            let logins =
                logins.and_then(|it| it.trusting(secret.data.get("ca.crt").map(Vec::as_slice)));
            source = source.with_dependency_login(logins.map_err(unusable)?);
        }
        Ok((source, secret.version))
    }

    fn with_credentials(
        self,
        spec: Option<&SourceSpec>,
        credentials: Credentials,
    ) -> Result<Source, Problem> {
        let Some(spec) = spec else {
            return Ok(self.sources.default_source()?);
        };
        let sources = self.sources;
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
                    Reason::InvalidSpec,
                    "spec.source must name one repository, under github or oci",
                ));
            }
        };
        self.check_allowed(&source.address()).map(|()| source)
    }

    fn check_allowed(self, address: &str) -> Result<(), Problem> {
        let allowed = self.allowed_sources;
        let is_within = |prefix: &String| {
            let prefix = format!("{}/", prefix.trim_end_matches('/').to_ascii_lowercase());
            format!("{}/", address.to_ascii_lowercase()).starts_with(&prefix)
        };
        if !allowed.is_empty() && !allowed.iter().any(is_within) {
            let message = format!(
                "the operator does not allow the source {address}; its --allowed-source flags name {}",
                enumerate(allowed, ", ")
            );
            return Err(Problem::stall(Reason::SourceNotAllowed, message));
        }
        Ok(())
    }

    /// The allowed sources apply to extra charts too, or an extra chart could bypass them.
    pub fn allowed_chart(self, chart: &ExtraChart) -> Result<ChartRef, Problem> {
        let reference = chart.reference()?;
        self.check_allowed(&format!("{}/{}", reference.repository, reference.name))?;
        Ok(reference)
    }

    /// An extra chart of a stack in `namespace`.
    pub async fn fetch_extra(
        self,
        namespace: &str,
        chart: &ExtraChart,
        pinned: Option<&String>,
    ) -> Result<FetchedChart, Problem> {
        self.allowed_chart(chart)?;
        addon::fetch_extra(
            self.sources,
            self.reader,
            namespace,
            chart,
            pinned.map(String::as_str),
        )
        .await
    }

    /// Reads the public keys, if the release requires a signature. One of them must have signed it.
    async fn read_keys(self, origin: &ReleaseOrigin) -> Result<Option<PublicKeys>, Problem> {
        let Some(name) = origin.verify.as_ref().map(|verify| &verify.secret_ref.name) else {
            return Ok(None);
        };
        let secret = self.reader.secret(&origin.namespace, name).await?;
        let secret = secret.ok_or_else(|| {
            Problem::stall(
                Reason::SecretNotFound,
                format!(
                    "Secret {name} of spec.verify does not exist in namespace {}; create it",
                    origin.namespace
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
                Reason::InvalidKey,
                format!("Secret {name} of spec.verify has no key that ends in .pub"),
            ));
        }
        let keys = PublicKeys::read(files)
            .map_err(|error| Problem::from(error).within(format_args!("Secret {name}")))?;
        Ok(Some(keys))
    }

    /// Opens a release's source. If the release `is_pinned`, it does so even without the credentials.
    pub async fn open(
        self,
        origin: &ReleaseOrigin,
        is_pinned: bool,
    ) -> Result<Opened<'a>, Problem> {
        let (name, spec) = (parse_name(&origin.release)?, origin.source.as_ref());
        let keys = self.read_keys(origin).await?;
        let (source, no_credentials) = match self.open_source(&origin.namespace, spec).await {
            Ok((source, _)) => (source, None),
            // What this namespace has fetched before stays in service without the credentials.
            Err(problem) if is_pinned => (
                self.with_credentials(spec, Credentials::default())?,
                Some(problem),
            ),
            Err(problem) => return Err(problem),
        };
        Ok(Opened {
            source: source.verified_by(keys),
            name,
            namespace: origin.namespace.clone(),
            sources: self.sources,
            no_credentials,
        })
    }

    /// Whether the release is pinned to digests. A release from a local folder follows that folder.
    pub fn is_pinned(self, release: &ClusterStackRelease) -> bool {
        release.spec.source.is_some()
            || self
                .sources
                .default_source()
                .map_or(true, |source| source.is_pinned())
    }
}

/// One release at its source, for one namespace.
pub struct Opened<'a> {
    pub source: Source,
    pub name: ReleaseName,
    pub namespace: String,
    sources: &'a Sources,
    /// Why the credentials could not be read. If a request fails, this is the likely cause.
    no_credentials: Option<Problem>,
}

impl Opened<'_> {
    /// Turns off signature verification, for pinned content that has already passed it.
    pub fn without_keys(self) -> Self {
        Self {
            source: self.source.verified_by(None),
            ..self
        }
    }

    /// Fetches the content that `pins` names. Without pins, fetches what the source has now.
    pub async fn fetch(&self, pins: Option<&Pins>) -> Result<Fetched, Problem> {
        let fetch = (self.sources).fetch(&self.source, &self.name, &self.namespace, pins);
        fetch.await.map_err(|error| self.explain(error))
    }

    /// The pinned content as one archive.
    pub async fn pack(&self, pins: &Pins) -> Result<Packed, Problem> {
        let pack = (self.sources).pack(&self.source, &self.name, &self.namespace, pins);
        Box::pin(pack).await.map_err(|error| self.explain(error))
    }

    fn explain(&self, error: source::Error) -> Problem {
        self.no_credentials.clone().unwrap_or_else(|| error.into())
    }
}

fn parse_name(name: &str) -> Result<ReleaseName, Problem> {
    ReleaseName::parse(name).map_err(|error| Problem::stall(Reason::InvalidName, error))
}

pub fn name_of(release: &ClusterStackRelease) -> Result<ReleaseName, Problem> {
    parse_name(&release.name_any())
}
