//! Paging, sharing, ETags and rate limits.

use std::time::Duration;

use clusterstack::problem::Next;
use clusterstack::source::Listed;
use futures::future::join_all;
use jiff::Timestamp;

use super::*;
use crate::support::github::{RateLimit, Repository};

const FRESH: Duration = Duration::ZERO;
const HOUR: Duration = Duration::from_hours(1);

fn publish_strays(repository: &Repository, count: usize) {
    for number in 0..count {
        repository.publish(&format!("helper-v0.{number}.0"), NO_ASSETS);
    }
}

fn statuses(fixture: &Fixture) -> Vec<u16> {
    fixture.api_requests().iter().map(|r| r.status).collect()
}

#[tokio::test]
async fn every_page_is_read_and_drafts_never_count() {
    let fixture = Fixture::new();
    let repository = fixture.github.public(REPOSITORY);
    repository.allow_push(TOKEN);
    publish_strays(&repository, 246);
    for tag in ["a-b-1-34-v9", "a-b-1-34-v10"] {
        repository.publish(tag, NO_ASSETS).title("a-b-1-34-v99");
    }
    repository.publish("a-b-1-34-v11", NO_ASSETS).prerelease();
    repository.publish("a-b-1-34-v12", NO_ASSETS).draft();

    let listed = fixture.source(TOKEN).list(FRESH).await.unwrap();

    assert_eq!(listed.len(), 249);
    let versions = listed.iter().filter_map(|Listed { tag, prerelease }| {
        Some((ReleaseName::parse(tag).ok()?.version, *prerelease))
    });
    let mut versions: Vec<_> = versions.collect();
    versions.sort();
    let versions: Vec<_> = versions.iter().map(|(v, p)| format!("{v} {p}")).collect();
    assert_eq!(versions, ["v9 false", "v10 false", "v11 true"]);
    assert_eq!(statuses(&fixture), [200; 3]);
}

#[tokio::test]
async fn fifty_stacks_share_one_listing_and_its_etag() {
    let fixture = Fixture::new();
    let repository = fixture.github.public(REPOSITORY);
    publish_strays(&repository, 1);
    let sources: Vec<_> = (0..50).map(|_| fixture.source("")).collect();
    let list = async |max_age| {
        let all = join_all(sources.iter().map(|source| source.list(max_age))).await;
        all.into_iter()
            .map(|l| l.unwrap().len())
            .collect::<Vec<_>>()
    };

    assert_eq!(list(FRESH).await, [1; 50]);
    assert_eq!(list(FRESH).await, [1; 50]);
    publish_strays(&repository, 2);
    assert_eq!(list(HOUR).await, [1; 50]);
    assert_eq!(list(FRESH).await, [2; 50]);
    assert_eq!(statuses(&fixture), [200, 304, 200]);
}

#[tokio::test]
async fn a_release_that_only_adds_a_page_is_seen() {
    let fixture = Fixture::new();
    let repository = fixture.github.public(REPOSITORY);
    publish_strays(&repository, 100);
    let source = fixture.source("");
    source.list(FRESH).await.unwrap();
    fixture.github.take_requests();

    publish_strays(&repository, 101);

    assert_eq!(source.list(FRESH).await.unwrap().len(), 101);
    assert!(!fixture.api_requests()[0].conditional);
}

#[tokio::test]
async fn a_listing_is_shared_only_with_the_same_credentials() {
    let fixture = Fixture::new();
    publish_strays(&fixture.github.private(REPOSITORY, TOKEN), 1);
    fixture.github.private("other/stacks", "other");
    assert_eq!(fixture.source(TOKEN).list(HOUR).await.unwrap().len(), 1);

    for (token, asked) in [("", "without a token"), ("other", "with a token")] {
        let listed = fixture.source(token).list(HOUR).await;
        refused(listed, "RepositoryNotFound", &["is private", asked]);
    }
    assert!(fixture.api_requests().iter().all(|r| !r.conditional));
}

#[tokio::test]
async fn a_listing_past_githubs_cap_is_used_as_far_as_it_goes() {
    let fixture = Fixture::new();
    publish_strays(&fixture.github.public(REPOSITORY), 1001);
    assert_eq!(fixture.source("").list(FRESH).await.unwrap().len(), 1000);
}

#[tokio::test]
async fn a_rate_limit_holds_every_request_with_that_token_until_the_reset() {
    for (kind, token, asked, seconds) in [
        (RateLimit::Primary, "", "without a token", 600),
        (RateLimit::Secondary, TOKEN, "with a token", 600),
        (RateLimit::Unannounced, TOKEN, "with a token", 60),
    ] {
        let fixture = Fixture::new();
        let repository = fixture.github.public(REPOSITORY);
        repository.allow(TOKEN);
        repository.allow("unspent");
        let whose = Some(token).filter(|token| !token.is_empty());
        let start = Timestamp::now();
        (fixture.github).rate_limit(whose, kind, Duration::from_mins(10));

        let listed = fixture.source(token).list(FRESH).await;
        let next = refused(listed, "RateLimited", &[asked]).next();
        let Next::RetryAt(until) = next else {
            panic!("{next:?}")
        };
        let latest = Timestamp::now() + Duration::from_secs(seconds + 2);
        assert!((start + Duration::from_secs(seconds - 1)..latest).contains(&until));

        let fetched = fixture.fetch(token, &Stack::single_chart(), None).await;
        assert_eq!(refused(fetched, "RateLimited", &[]).next(), next);
        assert_eq!(fixture.api_requests().len(), 1, "{kind:?}");
        fixture.source("unspent").list(FRESH).await.unwrap();
    }
}

#[tokio::test]
async fn requests_go_on_after_the_reset() {
    let fixture = Fixture::new();
    fixture.github.public(REPOSITORY);
    (fixture.github).rate_limit(None, RateLimit::Secondary, Duration::from_secs(2));
    let source = fixture.source("");
    let mut listed = source.list(FRESH).await;
    while let Err(Next::RetryAt(until)) = listed.as_ref().map_err(Error::next) {
        tokio::time::sleep(Timestamp::now().duration_until(until).unsigned_abs()).await;
        listed = source.list(FRESH).await;
    }
    assert_eq!(statuses(&fixture), [429, 200]);
}
