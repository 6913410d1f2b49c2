//! The variables that several commands read.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use url::Url;

use crate::cli::Failure;
use crate::source::{Credentials, DefaultSource, Helpers, Settings};

/// An empty variable counts as unset, since Helm charts set unused ones that way.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// `GITHUB_API_URL`, or github.com's.
pub fn github_api_url() -> Result<Url, Failure> {
    match variable("GITHUB_API_URL") {
        Some(url) => Ok(url
            .parse()
            .map_err(|why| format!("GITHUB_API_URL is no URL: {why}"))?),
        None => Ok(Settings::default().github_api_url),
    }
}

/// The source of stacks that name none, for a command that is not told which variables name it.
pub fn default_source() -> Result<Option<DefaultSource>, Failure> {
    match default_github_source()? {
        None if variable("OCI_REPOSITORY").is_some() => default_oci_source().map(Some),
        github => Ok(github),
    }
}

pub fn default_github_source() -> Result<Option<DefaultSource>, Failure> {
    if let Some(provider) = variable("GIT_PROVIDER").filter(|provider| provider != "github") {
        return Err(format!("GIT_PROVIDER is {provider:?}, and the only one is \"github\"").into());
    }
    match (variable("GIT_ORG_NAME"), variable("GIT_REPOSITORY_NAME")) {
        (Some(owner), Some(repository)) => Ok(Some(DefaultSource::GitHub {
            owner,
            repository,
            token: variable("GIT_ACCESS_TOKEN").map(Into::into),
        })),
        (None, None) => Ok(None),
        _ => Err("set both GIT_ORG_NAME and GIT_REPOSITORY_NAME, or neither".into()),
    }
}

pub fn default_oci_source() -> Result<DefaultSource, Failure> {
    Ok(DefaultSource::Oci {
        repository: oci_repository()?,
        credentials: oci_credentials()?.unwrap_or_default(),
    })
}

/// `OCI_REPOSITORY`, which includes the host unless `OCI_REGISTRY` has to give it.
pub fn oci_repository() -> Result<String, Failure> {
    let repository = variable("OCI_REPOSITORY")
        .ok_or("--source=oci needs OCI_REPOSITORY, such as registry.example.org/kaas/stacks")?;
    let Some(registry) = variable("OCI_REGISTRY").filter(|_| !repository.contains("://")) else {
        return Ok(repository);
    };
    let registry = registry.trim_end_matches('/');
    let host = registry
        .split_once("://")
        .map_or(registry, |(_, host)| host);
    match repository.split_once('/') {
        Some((first, path)) if first == host => Ok(format!("{registry}/{path}")),
        Some((first, _)) if first.contains(['.', ':']) => {
            Err(format!("OCI_REPOSITORY is on {first}, but OCI_REGISTRY is {host}").into())
        }
        _ => Ok(format!("{registry}/{repository}")),
    }
}

/// What the `OCI_*` variables give, as the Go operator and csctl read them.
pub fn oci_credentials() -> Result<Option<Credentials>, Failure> {
    match (
        variable("OCI_ACCESS_TOKEN"),
        variable("OCI_USERNAME"),
        variable("OCI_PASSWORD"),
    ) {
        (Some(token), ..) => Ok(Some(Credentials::from_token(&BASE64.encode(token))?)),
        (None, Some(user), Some(password)) => {
            Ok(Some(Credentials::from_password(&user, &password)))
        }
        (None, None, None) => Ok(None),
        _ => Err("set both OCI_USERNAME and OCI_PASSWORD, or neither".into()),
    }
}

/// The logins in the user's Docker config, if there is one.
pub fn docker_credentials() -> Result<Credentials, Failure> {
    let folder = variable("DOCKER_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(PathBuf::from(variable("HOME")?).join(".docker")));
    let Some(path) = folder
        .map(|folder| folder.join("config.json"))
        .filter(|path| path.is_file())
    else {
        return Ok(Credentials::default());
    };
    let read = std::fs::read(&path)
        .map_err(Failure::from)
        .and_then(|content| Ok(Credentials::from_docker_config(&content, Helpers::Run)?));
    read.map_err(|error| format!("{}: {error}", path.display()).into())
}

/// The user's token for GitHub, under our name for it or one of those that `gh` reads.
pub fn github_credentials() -> Result<Credentials, Failure> {
    let token = ["GIT_ACCESS_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"]
        .into_iter()
        .find_map(variable);
    Ok(Credentials::from_token(&token.unwrap_or_default())?)
}
