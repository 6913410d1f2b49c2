//! `validate`, `render` and `template`, run as a user would run them.

mod corpus;
mod credentials;
mod docs;
mod first_cluster;
mod previews;
mod render;
mod template;
mod unread_values;
mod validate;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value as Json;
use tempfile::TempDir;

use crate::support::github::ChartRepository;
use crate::support::kube::documents;
use crate::support::operator::binary;
use crate::support::process::scratch;
use crate::support::stack::{Files, Stack, prefixed, tarball, write_folder};

/// A Cluster as Cluster API v1beta2 stores it, with its infrastructure object.
const CLUSTER: &str = "\
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: prod}
spec:
  clusterNetwork: {pods: {cidrBlocks: [10.8.0.0/14]}}
  controlPlaneEndpoint: {host: api.example.org, port: 6443}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DemoCluster, name: prod-x7}
  topology: {classRef: {name: demo-staged-1-34-v1}, version: v1.34.2}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: DemoCluster
metadata: {name: prod-x7}
spec: {region: north}
";

/// A working folder, and a chart repository on loopback that stands in for all others.
struct Desk {
    folder: TempDir,
    charts: ChartRepository,
    variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        let folder = scratch("cli");
        let charts = ChartRepository::serve(folder.path().join("charts"));
        Self::with_charts(folder, charts)
    }

    fn with_charts(folder: TempDir, charts: ChartRepository) -> Self {
        // Until a test names its GitHub, a request goes to a server of ours that knows no release.
        let variables = vec![("GITHUB_API_URL", charts.url().to_owned())];
        Self {
            folder,
            charts,
            variables,
        }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    fn write(&self, path: &str, content: impl Into<Vec<u8>>) {
        let files = Files::from([(path.to_owned(), content.into())]);
        write_folder(self.folder.path(), &files);
    }

    /// Packs a stack into a folder that is named for its tag, and returns that name.
    fn release(&self, stack: &Stack) -> String {
        write_folder(&self.path(&stack.tag()), &stack.pack());
        stack.tag()
    }

    /// Offers the chart `network` 1.0.0 in the chart repository.
    fn publish_network_chart(&self) {
        let chart = Stack::multi_stage().folder("cluster-addon/network");
        self.write(
            "charts/network-1.0.0.tgz",
            tarball(&prefixed("network/", chart)),
        );
        self.write(
            "charts/index.yaml",
            "entries: {network: [{version: 1.0.0, urls: [network-1.0.0.tgz]}]}",
        );
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command
            .args(arguments)
            .arg(format!("--chart-mirror=*={}", self.charts.url()))
            .env_clear()
            .envs(self.variables.iter().cloned())
            .current_dir(self.folder.path());
        command
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().expect("run the binary");
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).expect("text"),
            stderr: String::from_utf8(output.stderr).expect("text"),
        }
    }

    /// The output of a run that had nothing to complain of.
    #[track_caller]
    fn success(self) -> String {
        assert_eq!(
            (self.status, self.stderr.as_str()),
            (Some(0), ""),
            "{}",
            self.stdout
        );
        self.stdout
    }

    #[track_caller]
    fn objects(self) -> Vec<Json> {
        documents(&self.success())
    }

    /// The message of a run that printed no result.
    #[track_caller]
    fn failure(self) -> String {
        assert_eq!(
            (self.status, self.stdout.as_str()),
            (Some(1), ""),
            "{}",
            self.stderr
        );
        self.stderr
    }
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
fn find<'a>(objects: &'a [Json], kind: &str) -> &'a Json {
    let found = objects.iter().find(|object| object["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} among {objects:#?}"))
}

fn text_of(path: &Path) -> &str {
    path.to_str().expect("a path in UTF-8")
}
