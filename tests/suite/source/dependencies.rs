//! Charts that a release leaves in their repositories.

use clusterstack::release::ChartRef;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::*;
use crate::support::github::ChartRepository;
use crate::support::required_corpus;
use crate::support::stack::tarball;

/// A chart repository with versions of the chart `dns`, and an index in JSON.
struct Charts {
    folder: TempDir,
    server: ChartRepository,
    entries: Vec<Value>,
}

impl Charts {
    fn with(versions: &[&str]) -> Self {
        let folder = TempDir::new().expect("a folder");
        let mut charts = Self {
            server: ChartRepository::serve(folder.path()),
            folder,
            entries: Vec::new(),
        };
        for version in versions {
            charts.add(version, "");
        }
        charts
    }

    /// Publishes a version, and lists it under `base`.
    fn add(&mut self, version: &str, base: &str) {
        let (file, chart) = (format!("dns-{version}.tgz"), chart(version));
        self.entries.push(json!({
            "version": version,
            "digest": hex::encode(Sha256::digest(&chart)),
            "urls": [format!("{base}{file}")],
        }));
        self.write(&file, chart);
        let index = json!({"apiVersion": "v1", "entries": {"dns": self.entries}});
        self.write("index.yaml", index.to_string());
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(file), content).expect("a file");
    }

    fn go_down(&self) {
        fs::remove_file(self.folder.path().join("index.yaml")).expect("the index");
    }
}

fn chart(version: &str) -> Vec<u8> {
    let metadata = format!("apiVersion: v2\nname: dns\nversion: {version}\n");
    tarball(&[("dns/Chart.yaml".to_owned(), metadata.into_bytes())].into())
}

fn dns(repository: &str, version: &str) -> ChartRef {
    ChartRef {
        repository: repository.to_owned(),
        name: "dns".to_owned(),
        version: version.to_owned(),
    }
}

async fn get(fixture: &Fixture, chart: ChartRef) -> Result<Vec<u8>, Error> {
    let fetched = fixture.sources.dependencies(&[chart], None).await?;
    Ok(fetched.into_values().flatten().collect())
}

/// Publishes a release whose chart `storage` depends on `dns` 1.x.
fn publish_dependent(fixture: &Fixture, charts: &Charts) -> Stack {
    let metadata = json!({
        "apiVersion": "v2",
        "name": "storage",
        "version": "1.0.0",
        "dependencies": [{"name": "dns", "version": "1.x", "repository": charts.server.url()}],
    });
    let stack = Stack::multi_stage().with("cluster-addon/storage/Chart.yaml", metadata.to_string());
    (fixture.github.public(REPOSITORY)).publish(&stack.tag(), stack.pack());
    stack
}

#[tokio::test]
async fn one_reading_of_an_index_finds_exact_versions_ranges_and_absolute_urls() {
    let (fixture, elsewhere) = (Fixture::new(), Charts::with(&["2.0.0"]));
    let mut charts = Charts::with(&["1.9.0", "1.10.0", "1.2.0"]);
    charts.add("2.0.0", &format!("{}/", elsewhere.server.url()));
    let wanted = ["1.2.0", "^1.0", ">1"].map(|version| dns(charts.server.url(), version));

    let fetched = fixture.sources.dependencies(&wanted, None).await.unwrap();

    for (wanted, version) in wanted.iter().zip(["1.2.0", "1.10.0", "2.0.0"]) {
        assert_eq!(fetched[wanted], chart(version));
    }
    assert_eq!(charts.server.requests().len(), 3);
    assert_eq!(elsewhere.server.requests(), ["/dns-2.0.0.tgz"]);
}

#[tokio::test]
async fn a_mirror_stands_in_for_the_index_and_for_absolute_urls() {
    let (original, mut mirror) = (Charts::with(&[]), Charts::with(&["1.0.0"]));
    let prefix = original.server.url();
    mirror.add("2.0.0", &format!("{prefix}/"));
    for (prefix, version) in [(prefix, "1.0.0"), (prefix, "2.0.0"), ("*", "1.0.0")] {
        let flag = format!("{prefix}={}", mirror.server.url());
        let fixture = Fixture::with(|settings| settings.mirrors = vec![flag.parse().unwrap()]);
        let fetched = get(&fixture, dns(original.server.url(), version)).await;
        assert_eq!(fetched.unwrap(), chart(version));
    }
    assert_eq!(original.server.requests().len(), 0);
}

#[tokio::test]
async fn a_missing_or_altered_chart_is_named_and_not_cached() {
    let (fixture, charts) = (Fixture::new(), Charts::with(&["1.0.0"]));
    let url = charts.server.url();
    let missing = get(&fixture, dns(url, "1.0.1")).await;
    refused(
        missing,
        "DependencyNotFound",
        &["dns 1.0.1", url, "nearest: 1.0.0"],
    );

    charts.write("dns-1.0.0.tgz", chart("6.6.6"));
    let altered = get(&fixture, dns(url, "1.0.0")).await;
    refused(altered, "DownloadDamaged", &["dns 1.0.0", "digest"]);
    assert_eq!(fixture.cached_files().len(), 0);
}

#[tokio::test]
async fn indexes_and_charts_are_bounded() {
    type Lower = fn(&mut Settings);
    let charts = Charts::with(&["1.0.0"]);
    let cases: [(Lower, _); 3] = [
        (|s| s.limits.index_bytes = 50, "--max-index-size"),
        (|s| s.limits.asset_bytes = 50, "--max-asset-size"),
        (|s| s.limits.unpacked_bytes = 50, "--max-unpacked-size"),
    ];
    for (lower, flag) in cases {
        let fetched = get(&Fixture::with(lower), dns(charts.server.url(), "1.0.0")).await;
        refused(fetched, "LimitExceeded", &["50 bytes", flag]);
    }
}

#[tokio::test]
async fn a_range_stays_at_its_pinned_version() {
    let (mut fixture, mut charts) = (Fixture::new(), Charts::with(&["1.0.0"]));
    let stack = publish_dependent(&fixture, &charts);
    let pins = fixture.fetch("", &stack, None).await.unwrap().pins;

    charts.add("1.1.0", "");
    assert_ne!(fixture.fetch("", &stack, None).await.unwrap().pins, pins);
    fixture.settings.cache_bytes = 0;
    fixture.restart();
    assert_eq!(
        fixture.fetch("", &stack, Some(&pins)).await.unwrap().pins,
        pins
    );

    charts.entries.clear();
    charts.add("1.2.0", "");
    fixture.restart();
    let fetched = fixture.fetch("", &stack, Some(&pins)).await;
    refused(fetched, "PinnedContentUnavailable", &["dependency dns 1.x"]);
}

#[tokio::test]
async fn cached_charts_serve_while_their_repository_is_down() {
    let (mut fixture, charts) = (Fixture::new(), Charts::with(&["1.0.0"]));
    let stack = publish_dependent(&fixture, &charts);
    let pins = fixture.fetch("", &stack, None).await.unwrap().pins;
    charts.go_down();

    for (given, requests) in [(Some(&pins), 2), (None, 3)] {
        fixture.restart();
        assert_eq!(fixture.fetch("", &stack, given).await.unwrap().pins, pins);
        assert_eq!(charts.server.requests().len(), requests);
    }
    let other = get(&fixture, dns(charts.server.url(), "2.x")).await;
    refused(other, "SourceUnavailable", &["index.yaml", "404"]);
}

#[tokio::test]
async fn listing_a_cached_digest_gives_another_repository_nothing() {
    let fixture = Fixture::new();
    let [honest, other] = [(); 2].map(|()| Charts::with(&["1.0.0"]));
    other.write("dns-1.0.0.tgz", "not the chart");
    get(&fixture, dns(honest.server.url(), "1.0.0"))
        .await
        .unwrap();
    let fetched = get(&fixture, dns(other.server.url(), "1.0.0")).await;
    refused(fetched, "DownloadDamaged", &[]);
}

#[tokio::test]
#[ignore = "needs CORPUS_DIR"]
async fn every_corpus_release_is_fetched_with_its_dependencies() {
    let corpus = required_corpus();
    let mirror = ChartRepository::serve(corpus.join("chart-mirror"));
    let flag = format!("*={}", mirror.url());
    let fixture = Fixture::with(|settings| settings.mirrors = vec![flag.parse().unwrap()]);
    let repository = fixture.github.public(REPOSITORY);
    for folder in fs::read_dir(corpus.join("releases")).unwrap() {
        repository.publish_folder(folder.unwrap().path());
    }
    let source = fixture.source("");
    for listed in &*source.list(std::time::Duration::ZERO).await.unwrap() {
        let name = ReleaseName::parse(&listed.tag).unwrap();
        let fetched = fixture.sources.fetch(&source, &name, TENANT, None).await;
        assert_eq!(fetched.unwrap().release.name(), &name);
    }
    assert!(mirror.requests().iter().any(|path| path.contains("cilium")));
}

#[tokio::test]
#[ignore = "needs CORPUS_DIR"]
async fn a_large_real_index_is_searched() {
    let corpus = required_corpus();
    let charts = Charts::with(&[]);
    charts.write(
        "index.yaml",
        fs::read(corpus.join("cilium-index.yaml")).unwrap(),
    );
    let wanted = ChartRef {
        name: "cilium".to_owned(),
        ..dns(charts.server.url(), "~1.9")
    };
    // The index is all that this repository has.
    let fetched = get(&Fixture::new(), wanted).await;
    refused(fetched, "SourceUnavailable", &["/cilium-1.9.18.tgz", "404"]);
}
