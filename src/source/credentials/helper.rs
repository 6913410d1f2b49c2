//! Asking one of Docker's credential helpers for a login.

use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use serde_json::json;

use super::login::Login;
use crate::source::Error;
use crate::text::shorten;

/// The name under which `docker login` stores Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

/// Runs `docker-credential-<helper>`. None if it has no login for the host.
pub(super) fn ask(helper: &str, host: &str) -> Result<Option<Login>, Error> {
    let server = if host == "docker.io" {
        DOCKER_HUB
    } else {
        host
    };
    let config = json!({"credsStore": helper}).to_string();
    let why = match docker_credential::get_credential_from_reader(config.as_bytes(), server) {
        Ok(DockerCredential::IdentityToken(token)) => {
            return Ok(Some(Login::Refresh(token.into())));
        }
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            return Ok((!password.is_empty()).then(|| Login::Password(user, password.into())));
        }
        Err(Failure::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
            return Ok(None);
        }
        Err(Failure::HelperFailure { stdout, stderr, .. }) => {
            format!("has failed: {}", shorten(&(stdout + &stderr), 300))
        }
        Err(Failure::HelperCommunicationError) => "is not on PATH, or cannot be run".into(),
        Err(_) => "gives an answer that is no login".into(),
    };
    let helper = shorten(helper, 100);
    Err(Error::Helper { helper, why })
}
