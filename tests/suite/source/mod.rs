//! The `source` module against the GitHub stand-in and chart repositories on loopback.

mod dependencies;
mod downloads;
mod folders;
mod listings;
mod pins;
mod trust;

use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;

use clusterstack::release::ReleaseName;
use clusterstack::source::{Credentials, Error, Fetched, Pins, Settings, Source, Sources};
use tempfile::TempDir;

use crate::support::github::{GitHub, Origin, Request};
use crate::support::stack::Stack;

const REPOSITORY: &str = "acme/stacks";
const TOKEN: &str = "hunter2";
const TENANT: &str = "team-a";
const NO_ASSETS: [(&str, &str); 0] = [];

/// One GitHub, and one operator's view of it.
struct Fixture {
    github: GitHub,
    cache: TempDir,
    settings: Settings,
    sources: Sources,
}

impl Fixture {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(change: impl FnOnce(&mut Settings)) -> Self {
        let github = GitHub::start();
        let cache = TempDir::new().expect("a folder");
        let mut settings = Settings {
            github_api_url: github.api_url().parse().expect("a URL"),
            cache_dir: cache.path().to_owned(),
            cache_bytes: 64 << 20,
            ..Settings::default()
        };
        change(&mut settings);
        let sources = Sources::new(settings.clone()).expect("valid settings");
        Self {
            github,
            cache,
            settings,
            sources,
        }
    }

    /// Forgets all but the disk.
    fn restart(&mut self) {
        self.sources = Sources::new(self.settings.clone()).expect("valid settings");
    }

    /// [`REPOSITORY`], with a token unless that is empty.
    fn source(&self, token: &str) -> Source {
        self.source_at(&self.github.api_url(), token)
    }

    fn source_at(&self, api_url: &str, token: &str) -> Source {
        let credentials = Credentials::from_token(token).expect("a valid token");
        let source = (self.sources).github("acme", "stacks", Some(api_url), credentials);
        source.expect("a valid source")
    }

    async fn fetch(&self, token: &str, stack: &Stack, pins: Option<&Pins>) -> Outcome {
        self.fetch_for(TENANT, token, stack, pins).await
    }

    async fn fetch_for(
        &self,
        tenant: &str,
        token: &str,
        stack: &Stack,
        pins: Option<&Pins>,
    ) -> Outcome {
        let (source, name) = (self.source(token), name(stack));
        self.sources.fetch(&source, &name, tenant, pins).await
    }

    /// The requests since the last call that counted against a quota.
    fn api_requests(&self) -> Vec<Request> {
        let mut requests = self.github.take_requests();
        requests.retain(|request| request.origin == Origin::Api);
        requests
    }

    fn cached_files(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.cache.path().join("v1/content")).expect("the cache");
        files.map(|file| file.expect("a file").path()).collect()
    }
}

type Outcome = Result<Fetched, Error>;

fn name(stack: &Stack) -> ReleaseName {
    ReleaseName::parse(&stack.tag()).expect("a release name")
}

/// The error of `result`, which must have `reason`, say each of `parts` and hold no secret.
#[track_caller]
fn refused<T: Debug>(result: Result<T, Error>, reason: &str, parts: &[&str]) -> Error {
    let error = result.expect_err(reason);
    let message = error.to_string();
    assert_eq!(error.reason().as_str(), reason, "{message}");
    for part in parts {
        assert!(message.contains(part), "no {part:?} in: {message}");
    }
    let everything = format!("{message} {error:?}");
    for secret in [TOKEN, "sig="] {
        assert!(!everything.contains(secret), "{everything}");
    }
    error
}
