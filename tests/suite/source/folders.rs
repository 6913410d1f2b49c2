//! Releases in a local folder.

use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::support::stack::write_folder;

#[tokio::test]
async fn a_folder_is_followed_and_never_pinned() {
    let (fixture, stack) = (Fixture::new(), Stack::single_chart());
    let root = TempDir::new().unwrap();
    let folder = root.path().join("cluster-stacks").join(stack.tag());
    write_folder(&folder, &stack.pack());
    let (source, name) = (fixture.sources.folder(root.path()), name(&stack));
    let fetch = async |pins| fixture.sources.fetch(&source, &name, TENANT, pins).await;

    assert!(!source.is_pinned());
    assert_eq!(
        source.list(Duration::MAX).await.unwrap()[0].tag,
        stack.tag()
    );
    let first = fetch(None).await.unwrap();
    let again = fetch(None).await.unwrap();
    assert!(Arc::ptr_eq(&first.release, &again.release));

    write_folder(&folder, &stack.with("cluster-class/NOTES", "edited").pack());
    assert_ne!(fetch(Some(&first.pins)).await.unwrap().pins, first.pins);
    assert_eq!(fixture.cached_files().len(), 0);
}

#[tokio::test]
async fn a_missing_folder_is_named_with_its_neighbours() {
    let (fixture, stack) = (Fixture::new(), Stack::single_chart());
    let root = TempDir::new().unwrap();
    let source = fixture.sources.folder(root.path());
    let listed = source.list(Duration::ZERO).await;
    refused(listed, "SourceUnavailable", &["cluster-stacks"]);

    fs::create_dir_all(root.path().join("cluster-stacks/demo-basic-1-34-v2")).unwrap();
    let fetched = fixture
        .sources
        .fetch(&source, &name(&stack), TENANT, None)
        .await;
    let parts = [
        "cluster-stacks/demo-basic-1-34-v1",
        "nearest: demo-basic-1-34-v2",
    ];
    refused(fetched, "ReleaseNotFound", &parts);
}
