//! Running `clusterstack import`, and following the steps that it prints.

use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::kube::{documents, text};
use super::process::scratch;
use super::site::Site;
use super::stack::{Files, read_folder};

/// One run of the command.
pub struct Import<'a> {
    site: &'a Site,
    /// Holds the output folder `stack`, and the release once it is packaged.
    pub work: TempDir,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl<'a> Import<'a> {
    /// Imports a Cluster of the site's namespace.
    pub fn run(site: &'a Site, cluster: &str, flags: &[&str]) -> Self {
        Self::run_in(scratch("import"), site, cluster, flags)
    }

    pub fn run_in(work: TempDir, site: &'a Site, cluster: &str, flags: &[&str]) -> Self {
        let folder = work.path().join("stack").display().to_string();
        let own = [
            "import",
            "--cluster",
            cluster,
            "-n",
            site.name(),
            "--output",
            &folder,
        ];
        let output = site.operator.command(&[&own, flags].concat());
        Self {
            site,
            work,
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).expect("text"),
            stderr: String::from_utf8(output.stderr).expect("text"),
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.work.path().join("stack")
    }

    pub fn files(&self) -> Files {
        read_folder(&self.folder())
    }

    #[track_caller]
    pub fn file(&self, path: &str) -> String {
        let content = std::fs::read_to_string(self.folder().join(path));
        content.unwrap_or_else(|error| panic!("{path}: {error}\n{}", self.stderr))
    }

    #[track_caller]
    pub fn yaml(&self, path: &str) -> Value {
        documents(&self.file(path)).remove(0)
    }

    /// Checks the exit status, and that each of the `messages` has a line of its own and no other has.
    #[track_caller]
    pub fn assert_reports(&self, status: i32, messages: &[&[&str]]) {
        let shown = format!("{}{}", self.stderr, self.stdout);
        for words in messages {
            let has_all = |line: &str| words.iter().all(|word| line.contains(word));
            assert!(
                self.stderr.lines().any(has_all),
                "no line with {words:?} in:\n{shown}"
            );
        }
        let found = (self.status, self.stderr.lines().count());
        assert_eq!(found, (Some(status), messages.len()), "{shown}");
    }

    /// Checks that neither a file nor the terminal shows the text.
    #[track_caller]
    pub fn assert_hides(&self, secret: &str) {
        let mut files = self.files();
        files.insert(
            "the output".into(),
            format!("{}{}", self.stderr, self.stdout).into(),
        );
        for (path, content) in files {
            let content = String::from_utf8_lossy(&content);
            assert!(
                !content.contains(secret),
                "{path} shows {secret}:\n{content}"
            );
        }
    }

    /// Runs `package`, and returns the folder of the release.
    #[track_caller]
    pub fn package(&self) -> PathBuf {
        let [source, out] =
            [self.folder(), self.work.path().join("out")].map(|it| it.display().to_string());
        let output =
            (self.site.operator).command(&["package", &source, "--output", &out, "--force"]);
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    /// Packages and publishes the release. Returns the written ClusterStack, with that source.
    #[track_caller]
    pub fn publish(&self) -> Value {
        self.site.repository.publish_folder(self.package());
        let mut stack = self.yaml("cluster-stack.yaml");
        stack["spec"]["source"] = json!({"github": {"owner": "acme", "repository": "stacks"}});
        stack
    }

    /// The name of the ClusterStackRelease.
    pub fn release(&self) -> String {
        format!(
            "{}-v1",
            text(&self.yaml("cluster-stack.yaml")["metadata"]["name"])
        )
    }

    /// The patch of the printed `kubectl patch`, which gives the Cluster its new class.
    #[track_caller]
    pub fn cluster_patch(&self) -> Value {
        let (_, patch) = self.stdout.rsplit_once("--patch ").expect("the last step");
        patch.trim().trim_matches('\'').parse().expect("JSON")
    }
}
