//! Finding a release by its tag, and verifying its assets.

use std::sync::Arc;
use std::time::Duration;

use clusterstack::problem::Next;
use clusterstack::source::{DefaultSource, Upstream};
use futures::future::join_all;

use super::*;
use crate::support::github::Fault;

#[tokio::test]
async fn a_public_release_costs_one_api_request_and_no_token() {
    let (fixture, stack) = (Fixture::new(), Stack::multi_stage());
    let release = (fixture.github.public(REPOSITORY)).publish(&stack.tag(), stack.pack());
    release.upload("node-images.yaml", "not ours to read");

    let fetched = fixture.fetch("", &stack, None).await.unwrap();

    assert_eq!(fetched.release.name(), &name(&stack));
    let requests = fixture.github.requests();
    let downloads = requests.iter().filter(|r| r.origin == Origin::Storage);
    assert_eq!(downloads.count(), stack.pack().len());
    assert!(requests.iter().all(|request| request.token.is_none()));
    assert_eq!(fixture.api_requests().len(), 1);
}

#[tokio::test]
async fn a_private_release_is_read_from_a_renamed_repository_on_an_enterprise_server() {
    let (fixture, stack) = (Fixture::new(), Stack::single_chart());
    let repository = fixture.github.private(REPOSITORY, TOKEN);
    repository.publish(&stack.tag(), stack.pack());
    repository.rename("acme/renamed");
    let source = fixture.source_at(&fixture.github.enterprise_url(), "hunter2\n");

    let fetched = fixture
        .sources
        .fetch(&source, &name(&stack), TENANT, None)
        .await;

    assert_eq!(fetched.unwrap().release.name(), &name(&stack));
    for request in fixture.github.requests() {
        let is_api = request.origin == Origin::Api;
        assert_eq!(request.token.as_deref(), is_api.then_some(TOKEN));
        assert_eq!(request.path.starts_with("/api/v3/"), is_api);
    }
}

#[tokio::test]
async fn the_default_token_goes_to_the_default_source_only() {
    let fixture = Fixture::with(|settings| {
        settings.default = Some(DefaultSource::GitHub {
            owner: "acme".into(),
            repository: "stacks".into(),
            token: Some(TOKEN.into()),
        });
    });
    let stack = Stack::single_chart();
    (fixture.github.private(REPOSITORY, TOKEN)).publish(&stack.tag(), stack.pack());
    let (sources, name) = (&fixture.sources, name(&stack));

    let default = sources.default_source().unwrap();
    sources.fetch(&default, &name, TENANT, None).await.unwrap();

    let same = sources.github("acme", "stacks", None, Credentials::default());
    let fetched = sources.fetch(&same.unwrap(), &name, TENANT, None).await;
    refused(fetched, "RepositoryNotFound", &[&stack.tag(), "private"]);
    let unset = Fixture::new().sources.default_source();
    refused(unset, "NoSource", &["GIT_ORG_NAME", "GIT_REPOSITORY_NAME"]);
}

#[tokio::test]
async fn a_revoked_token_is_named_as_the_cause_and_the_next_one_works() {
    let (fixture, stack) = (Fixture::new(), Stack::single_chart());
    (fixture.github.private(REPOSITORY, "next")).publish(&stack.tag(), stack.pack());

    let fetched = fixture.fetch(TOKEN, &stack, None).await;
    refused(fetched, "AccessDenied", &["401", "with a token"]);
    fixture.fetch("next", &stack, None).await.unwrap();
}

#[tokio::test]
async fn a_missing_tag_is_reported_with_the_nearest_ones() {
    let fixture = Fixture::new();
    let repository = fixture.github.public(REPOSITORY);
    for tag in ["1-34-v2", "1-33-v1", "1-34-v10", "1-20-v7"] {
        repository.publish(&format!("demo-basic-{tag}"), NO_ASSETS);
    }
    repository.publish("demo-basic-1-34-v1", NO_ASSETS).draft();

    let fetched = fixture.fetch("", &Stack::single_chart(), None).await;

    let nearest = "nearest: demo-basic-1-34-v10, demo-basic-1-34-v2, demo-basic-1-33-v1";
    let error = refused(fetched, "ReleaseNotFound", &["missing", "private", nearest]);
    assert_eq!(error.next(), Next::RetrySlowly);
}

#[tokio::test]
async fn both_spellings_of_a_tag_are_found_without_a_listing() {
    let stack = Stack::single_chart().version("v0-sha.abc1234");
    for tag in [stack.tag(), stack.class_name()] {
        let fixture = Fixture::new();
        fixture
            .github
            .public(REPOSITORY)
            .publish(&tag, stack.pack());
        fixture.fetch("", &stack, None).await.unwrap();
        assert!((fixture.api_requests().iter()).all(|r| r.path.contains("/tags/")));
    }
}

#[tokio::test]
async fn a_damaged_or_unfinished_asset_is_refused_retried_and_never_cached() {
    let stack = Stack::single_chart();
    let (assets, asset) = (stack.pack(), stack.addon_asset());
    for (fault, reason, cause) in [
        (Fault::Cut, "DownloadDamaged", "was cut"),
        (Fault::Short, "DownloadDamaged", "announced size"),
        (Fault::Altered, "DownloadDamaged", "has the digest"),
        (Fault::Uploading, "AssetUploading", "being uploaded"),
    ] {
        let fixture = Fixture::new();
        let release = (fixture.github.public(REPOSITORY)).publish(&stack.tag(), &assets);
        release.spoil(&asset, fault);

        let fetched = fixture.fetch("", &stack, None).await;
        let error = refused(fetched, reason, &[&asset, cause]);
        assert_eq!(error.next(), Next::Retry);

        release.mend(&asset);
        fixture.fetch("", &stack, None).await.unwrap();
        for file in fixture.cached_files() {
            let content = fs::read(file).unwrap();
            assert!(assets.values().any(|asset| *asset == content), "{fault:?}");
        }
    }
}

#[tokio::test]
async fn damage_that_no_digest_reveals_does_not_outlast_the_download() {
    let (fixture, stack) = (Fixture::new(), Stack::single_chart());
    let repository = fixture.github.public(REPOSITORY);
    repository.omit_digests();
    let release = repository.publish(&stack.tag(), stack.pack());
    release.spoil(&stack.class_asset(), Fault::Altered);

    let fetched = fixture.fetch("", &stack, None).await;
    refused(fetched, "InvalidRelease", &[&stack.class_asset()]);

    release.mend(&stack.class_asset());
    fixture.fetch("", &stack, None).await.unwrap();
}

#[tokio::test]
async fn an_oversized_asset_is_refused_before_it_is_downloaded() {
    let fixture = Fixture::with(|settings| settings.limits.asset_bytes = 8 << 10);
    let stack = Stack::single_chart();
    let release = (fixture.github.public(REPOSITORY)).publish(&stack.tag(), stack.pack());
    let asset = stack.addon_asset();
    release.upload(&asset, [0; (8 << 10) + 1]);

    let fetched = fixture.fetch("", &stack, None).await;

    let error = refused(
        fetched,
        "LimitExceeded",
        &[&asset, "8 KiB", "--max-asset-size"],
    );
    assert_eq!(error.next(), Next::Stall);
    assert!(!(fixture.github.requests().iter()).any(|r| r.path.ends_with(&asset)));
}

#[tokio::test]
async fn the_assets_of_an_invalid_release_can_still_be_read() {
    let fixture = Fixture::new();
    let stack = Stack::single_chart().with("metadata.yaml", "versions: [");
    (fixture.github.public(REPOSITORY)).publish(&stack.tag(), stack.pack());

    let fetched = fixture.fetch("", &stack, None).await;
    let error = refused(fetched, "InvalidRelease", &["metadata.yaml"]);
    assert_eq!(error.next(), Next::Stall);

    let (source, name) = (fixture.source(""), name(&stack));
    let wanted = |asset: &str| asset.contains("class") || asset == "metadata.yaml";
    let read = fixture.sources.read_assets(&source, &name, wanted).await;
    let read: Vec<_> = read.unwrap().into_keys().collect();
    assert_eq!(read, [&stack.class_asset(), "metadata.yaml"]);
}

#[tokio::test]
async fn tenants_share_one_loaded_release_and_one_tenant_downloads_once() {
    let (fixture, stack) = (Fixture::new(), Stack::single_chart());
    (fixture.github.public(REPOSITORY)).publish(&stack.tag(), stack.pack());

    let mut all = join_all((0..20).map(|_| fixture.fetch("", &stack, None))).await;
    all.push(fixture.fetch_for("team-b", "", &stack, None).await);

    let releases: Vec<_> = all.into_iter().map(|f| f.unwrap().release).collect();
    assert!(releases.iter().all(|r| Arc::ptr_eq(r, &releases[0])));
    let requests = fixture.github.requests();
    let downloads = requests.iter().filter(|r| r.origin == Origin::Storage);
    assert_eq!(downloads.count(), stack.pack().len());
}

/// Controllers run on several threads, so every future must be `Send`.
#[tokio::test(flavor = "multi_thread")]
async fn every_call_can_be_made_from_a_spawned_task() {
    let (fixture, stack) = (Fixture::new(), Stack::single_chart());
    (fixture.github.public(REPOSITORY)).publish(&stack.tag(), stack.pack());
    let (sources, source, name) = (fixture.sources.clone(), fixture.source(""), name(&stack));
    let task = tokio::spawn(async move {
        source.list(Duration::ZERO).await?;
        sources.read_assets(&source, &name, |_| true).await?;
        sources.dependencies(&[], None).await?;
        let fetched = sources.fetch(&source, &name, TENANT, None).await?;
        sources.compare(&source, &name, &fetched.pins).await
    });
    assert_eq!(task.await.unwrap().unwrap(), Upstream::Same);
}
