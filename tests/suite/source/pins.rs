//! Pinned content, the cache, and who may read it.

use std::sync::Arc;
use std::time::Duration;

use clusterstack::problem::Next;
use clusterstack::source::Upstream;

use super::*;
use crate::support::github::Repository;

/// A private release that [`TENANT`] has fetched.
struct Pinned {
    fixture: Fixture,
    repository: Repository,
    stack: Stack,
    pins: Pins,
}

impl Pinned {
    async fn new() -> Self {
        Self::on(Fixture::new(), |_| {}).await
    }

    async fn on(fixture: Fixture, prepare: impl FnOnce(&Repository)) -> Self {
        let repository = fixture.github.private(REPOSITORY, TOKEN);
        prepare(&repository);
        let stack = Stack::single_chart();
        repository.publish(&stack.tag(), stack.pack());
        let fetched = fixture.fetch(TOKEN, &stack, None).await;
        fixture.github.take_requests();
        Self {
            pins: fetched.expect("the release").pins,
            fixture,
            repository,
            stack,
        }
    }

    async fn fetch(&self, tenant: &str, token: &str) -> Outcome {
        let pins = Some(&self.pins);
        self.fixture
            .fetch_for(tenant, token, &self.stack, pins)
            .await
    }

    async fn compare(&self) -> Result<Upstream, Error> {
        let (source, name) = (self.fixture.source(TOKEN), name(&self.stack));
        self.fixture
            .sources
            .compare(&source, &name, &self.pins)
            .await
    }

    /// Publishes the tag again with another class chart.
    fn replace(&self) {
        let other = self.stack.clone().with("cluster-class/NOTES", "changed");
        self.repository.publish(&other.tag(), other.pack());
    }

    fn lose_cache(&mut self) {
        fs::remove_dir_all(self.fixture.cache.path()).expect("the cache");
        self.fixture.restart();
    }
}

#[tokio::test]
async fn a_cached_release_needs_no_source_even_after_a_restart_and_a_new_token() {
    let mut pinned = Pinned::new().await;
    pinned.fixture.github.go_down();
    for _ in 0..2 {
        let fetched = pinned.fetch(TENANT, "rotated").await.unwrap();
        assert_eq!(fetched.pins, pinned.pins);
        pinned.fixture.restart();
    }
    assert_eq!(pinned.fixture.github.requests().len(), 0);
    let unpinned = pinned.fixture.fetch(TOKEN, &pinned.stack, None).await;
    let error = refused(unpinned, "SourceUnavailable", &["503"]);
    assert_eq!(error.next(), Next::Retry);
}

#[tokio::test]
async fn a_replaced_tag_is_reported_and_taken_only_without_pins() {
    for prepare in [|_: &Repository| {}, Repository::omit_digests] {
        let mut pinned = Pinned::on(Fixture::new(), prepare).await;
        assert_eq!(pinned.compare().await.unwrap(), Upstream::Same);
        assert_eq!(pinned.fixture.github.take_requests().len(), 1);
        let (stack, asset) = (pinned.stack.clone(), pinned.stack.class_asset());
        pinned.repository.publish(&stack.tag(), stack.pack());
        assert_eq!(pinned.compare().await.unwrap(), Upstream::Same);

        pinned.replace();
        pinned.fixture.restart();
        let changed = Upstream::Changed(vec![asset.clone()]);
        assert_eq!(pinned.compare().await.unwrap(), changed);
        assert_eq!(pinned.fetch(TENANT, TOKEN).await.unwrap().pins, pinned.pins);
        let accepted = pinned.fixture.fetch(TOKEN, &stack, None).await.unwrap();
        assert_ne!(accepted.pins, pinned.pins);

        pinned.lose_cache();
        let fetched = pinned.fetch(TENANT, TOKEN).await;
        let error = refused(
            fetched,
            "PinnedContentUnavailable",
            &[&asset, "accept-content"],
        );
        assert_eq!(error.next(), Next::Stall);
    }
}

#[tokio::test]
async fn only_an_asset_that_would_be_read_counts_as_a_change() {
    let pinned = Pinned::new().await;
    let release = pinned.repository.release(&pinned.stack.tag());
    release.upload("node-images.yaml", "{}");
    release.upload("older-cluster-class-v0.tgz", "unused");
    assert_eq!(pinned.compare().await.unwrap(), Upstream::Same);

    release.upload("clusteraddon.yaml", "{}");
    let changed = Upstream::Changed(vec!["clusteraddon.yaml".into()]);
    assert_eq!(pinned.compare().await.unwrap(), changed);
    assert_eq!(pinned.fixture.api_requests().len(), 2);
}

#[tokio::test]
async fn a_withdrawn_release_is_kept_and_told_apart_from_lost_access() {
    let mut pinned = Pinned::new().await;
    pinned.repository.withdraw(&pinned.stack.tag());
    pinned.fixture.restart();
    assert_eq!(pinned.compare().await.unwrap(), Upstream::Withdrawn);
    pinned.fetch(TENANT, TOKEN).await.unwrap();

    pinned.lose_cache();
    let fetched = pinned.fetch(TENANT, TOKEN).await;
    refused(fetched, "PinnedContentUnavailable", &["has no release"]);

    pinned.fixture.github.private("other/stacks", TOKEN);
    pinned.repository.revoke(TOKEN);
    pinned.fixture.restart();
    refused(pinned.compare().await, "RepositoryNotFound", &["private"]);
}

#[tokio::test]
async fn copied_pins_give_another_tenant_nothing() {
    let mut pinned = Pinned::new().await;
    // First with the release in memory, then with it on disk alone.
    for _ in 0..2 {
        refused(pinned.fetch("team-b", "").await, "RepositoryNotFound", &[]);
        pinned.fixture.github.go_down();
        refused(pinned.fetch("team-b", "").await, "SourceUnavailable", &[]);
        pinned.fixture.github.come_back();
        pinned.fixture.restart();
    }
    pinned.fetch("team-b", TOKEN).await.unwrap();
}

#[tokio::test]
async fn announcing_a_cached_digest_gives_another_source_nothing() {
    let pinned = Pinned::new().await;
    let (stack, other) = (&pinned.stack, GitHub::start());
    // It lists the right names, ids and digests, but cannot deliver the class.
    let release = other.public(REPOSITORY).publish(&stack.tag(), stack.pack());
    release.spoil(&stack.class_asset(), crate::support::github::Fault::Altered);
    let source = pinned.fixture.source_at(&other.api_url(), "");

    for pins in [None, Some(&pinned.pins)] {
        let sources = &pinned.fixture.sources;
        let fetched = sources.fetch(&source, &name(stack), "team-b", pins).await;
        refused(fetched, "DownloadDamaged", &[&stack.class_asset()]);
    }
}

#[tokio::test]
async fn a_corrupt_cache_is_mended_from_the_source() {
    let mut pinned = Pinned::new().await;
    for file in pinned.fixture.cached_files() {
        fs::write(file, "rotten").unwrap();
    }
    pinned.fixture.restart();
    assert_eq!(pinned.fetch(TENANT, TOKEN).await.unwrap().pins, pinned.pins);

    pinned.fixture.github.go_down();
    pinned.fixture.restart();
    pinned.fetch(TENANT, TOKEN).await.unwrap();
}

#[tokio::test]
async fn a_full_or_unusable_cache_stops_no_release() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for fixture in [
        Fixture::with(|settings| settings.cache_bytes = 1),
        Fixture::with(|settings| settings.cache_dir = file.path().to_owned()),
    ] {
        let mut pinned = Pinned::on(fixture, |_| {}).await;
        pinned.fixture.restart();
        assert_eq!(pinned.fetch(TENANT, TOKEN).await.unwrap().pins, pinned.pins);
    }
}

#[tokio::test]
async fn a_release_in_use_outlasts_others_in_a_small_cache_across_a_restart() {
    let fixture = Fixture::with(|settings| settings.cache_bytes = 12 << 10);
    let mut pinned = Pinned::on(fixture, |_| {}).await;
    pinned.fixture.sources.protect("owner", &pinned.pins);
    for (protected, versions) in [(true, 2..10), (false, 10..18)] {
        pinned.fixture.restart();
        if !protected {
            pinned.fixture.sources.unprotect("owner");
        }
        for version in versions {
            let other = Stack::multi_stage().version(&format!("v{version}"));
            pinned.repository.publish(&other.tag(), other.pack());
            pinned.fixture.fetch(TOKEN, &other, None).await.unwrap();
        }
        let files = pinned.fixture.cached_files();
        let bytes = files.iter().map(|file| file.metadata().unwrap().len());
        assert!(bytes.sum::<u64>() <= 12 << 10);
        pinned.fixture.github.go_down();
        assert_eq!(pinned.fetch(TENANT, TOKEN).await.is_ok(), protected);
        pinned.fixture.github.come_back();
    }
}

#[tokio::test]
async fn a_release_is_unloaded_when_idle_and_loaded_again_from_disk() {
    let pinned = Pinned::new().await;
    pinned.fixture.github.go_down();
    let loaded = Arc::downgrade(&pinned.fetch(TENANT, TOKEN).await.unwrap().release);
    assert_eq!(loaded.strong_count(), 1);

    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(30)).await;

    assert_eq!(loaded.strong_count(), 0);
    pinned.fetch(TENANT, TOKEN).await.unwrap();
}
