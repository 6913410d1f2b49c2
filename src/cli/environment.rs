//! The variables that several commands read.

use url::Url;

use super::Failure;
use crate::source::Settings;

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
