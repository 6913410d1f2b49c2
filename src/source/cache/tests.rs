use std::fs;
use std::time::Duration;

use tempfile::{TempDir, tempdir};

use super::state::{FILE_COST, GRACE};
use super::*;

const SIZE: usize = 1000;

fn blob(name: char) -> Blob {
    Blob::new(name.to_string().repeat(SIZE))
}

fn grant(holder: &str) -> Grant {
    Grant(Digest::key(&[&holder]))
}

fn open(folder: &TempDir, room_for: u64) -> Cache {
    Cache::open(folder.path(), room_for * (SIZE as u64 + 2 * FILE_COST))
}

async fn write(cache: &Cache, names: &str) {
    for name in names.chars() {
        cache.write(&blob(name), &[grant("us")]).await;
    }
}

async fn has(cache: &Cache, name: char) -> bool {
    let found = cache.read(blob(name).digest, grant("us")).await;
    found.is_some_and(|found| found.content == blob(name).content)
}

fn path(folder: &TempDir, name: char) -> std::path::PathBuf {
    let content = folder.path().join("v1/content");
    content.join(blob(name).digest.hex())
}

fn on_disk(folder: &TempDir) -> String {
    let names = 'a'..='z';
    names.filter(|&name| path(folder, name).exists()).collect()
}

fn protect(cache: &Cache, owner: &str, names: &str) {
    cache.protect(owner, names.chars().map(|n| blob(n).digest).collect());
}

#[tokio::test]
async fn content_is_read_only_with_its_grant_also_after_a_restart() {
    let folder = tempdir().unwrap();
    let first = open(&folder, 2);
    write(&first, "a").await;
    for cache in [first, open(&folder, 2)] {
        assert!(has(&cache, 'a').await);
        let foreign = cache.read(blob('a').digest, grant("them")).await;
        assert!(foreign.is_none());
        assert_eq!(cache.find(None, grant("them")), None);
    }
}

#[tokio::test]
async fn the_longest_unused_content_goes_with_its_grants() {
    let folder = tempdir().unwrap();
    let cache = open(&folder, 3);
    write(&cache, "abc").await;
    assert!(has(&cache, 'a').await);
    write(&cache, "d").await;
    assert_eq!(on_disk(&folder), "acd");
    let grants = fs::read_dir(folder.path().join("v1/receipts")).unwrap();
    assert_eq!(grants.count(), 3);

    assert!(has(&cache, 'c').await);
    open(&folder, 1);
    assert_eq!(on_disk(&folder), "c");
}

#[tokio::test]
async fn protected_content_stays_until_its_last_owner_lets_go() {
    let folder = tempdir().unwrap();
    let cache = open(&folder, 2);
    write(&cache, "ab").await;
    protect(&cache, "one", "ab");
    protect(&cache, "two", "a");
    write(&cache, "c").await;
    assert_eq!(on_disk(&folder), "ab");
    cache.unprotect("one");
    write(&cache, "cd").await;
    assert_eq!(on_disk(&folder), "ad");
}

#[tokio::test]
async fn nothing_is_evicted_for_content_that_cannot_fit() {
    let folder = tempdir().unwrap();
    let cache = open(&folder, 2);
    write(&cache, "ab").await;
    cache.write(&Blob::new(vec![0; 4 * SIZE]), &[]).await;
    assert_eq!(on_disk(&folder), "ab");
}

#[tokio::test(start_paused = true)]
async fn protection_outlives_a_restart_but_not_its_owner() {
    let folder = tempdir().unwrap();
    let cache = open(&folder, 2);
    write(&cache, "ab").await;
    protect(&cache, "stays", "a");
    protect(&cache, "deleted", "b");

    let cache = open(&folder, 2);
    // A replica may wait for any time before it leads.
    tokio::time::advance(GRACE * 2).await;
    write(&cache, "c").await;
    protect(&cache, "stays", "a");
    write(&cache, "c").await;
    assert_eq!(on_disk(&folder), "ab");

    tokio::time::advance(GRACE + Duration::from_secs(1)).await;
    write(&cache, "cd").await;
    assert_eq!(on_disk(&folder), "ad");
}

#[tokio::test]
async fn damaged_files_are_misses_and_are_written_again() {
    let folder = tempdir().unwrap();
    let cache = open(&folder, 4);
    write(&cache, "abcd").await;
    fs::write(path(&folder, 'a'), blob('z').content).unwrap();
    fs::write(path(&folder, 'b'), "b".repeat(SIZE + 1)).unwrap();
    fs::remove_file(path(&folder, 'c')).unwrap();
    fs::write(path(&folder, 'd'), "").unwrap();
    for name in "abc".chars() {
        assert!(!has(&cache, name).await, "{name}");
    }
    write(&cache, "abcd").await;
    for name in "abcd".chars() {
        assert!(has(&cache, name).await, "{name}");
    }
}

#[tokio::test]
async fn a_start_clears_away_half_written_files_and_leaves_other_formats() {
    let folder = tempdir().unwrap();
    write(&open(&folder, 2), "a").await;
    let [half, other] = ["v1/content/.tmp1234", "v2"].map(|name| folder.path().join(name));
    fs::write(&half, "half").unwrap();
    fs::write(&other, "other").unwrap();
    assert!(has(&open(&folder, 2), 'a').await);
    assert_eq!((half.exists(), other.exists()), (false, true));
}
