//! Running `clusterstack import`, and following the steps that it prints.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use clusterstack::helm::{Allowance, unpack};
use clusterstack::limits::Limits;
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

    /// Checks that neither a file nor the terminal shows the text, plain, in base64 or in an archive.
    #[track_caller]
    pub fn assert_hides(&self, secret: &str) {
        let mut files = self.files();
        files.insert(
            "the output".into(),
            format!("{}{}", self.stderr, self.stdout).into(),
        );
        for (path, content) in files {
            assert_lacks(&path, &content, secret);
        }
    }

    /// Runs the first printed command that starts so, and returns its output.
    #[track_caller]
    pub fn run_printed(&self, start: &str) -> String {
        let mut lines = self.stdout.lines().map(str::trim);
        self.shell(lines.find(|it| it.starts_with(start)).expect("such a step"))
    }

    /// The `classValues`, each as the command under its key prints it.
    #[track_caller]
    pub fn class_values(&self) -> Value {
        let lines: Vec<_> = self.stdout.lines().map(str::trim).collect();
        let pairs = lines
            .windows(2)
            .filter(|it| it[1].starts_with("kubectl get"));
        let values = pairs.map(|it| (it[0].split_once(':').expect("a key").0, self.shell(it[1])));
        values.collect()
    }

    #[track_caller]
    fn shell(&self, line: &str) -> String {
        let output = self.site.operator.shell(line, self.work.path());
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success(), "{line}\n{stderr}{stdout}");
        stdout.into()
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
        let (_, patch) = self.stdout.rsplit_once("--patch ").expect("such a step");
        let patch = patch.lines().next().expect("a patch");
        patch.trim_matches('\'').parse().expect("JSON")
    }
}

#[track_caller]
fn assert_lacks(path: &str, content: &[u8], secret: &str) {
    if content.starts_with(&[0x1f, 0x8b]) {
        let files = unpack(content, &mut Allowance::new(&Limits::default()));
        for (inner, content) in files.expect("an archive") {
            assert_lacks(&format!("{path}/{inner}"), &content, secret);
        }
    }
    let content = String::from_utf8_lossy(content);
    for form in base64_forms(secret).into_iter().chain([secret.into()]) {
        assert!(
            !content.contains(&form),
            "{path} shows {secret} as {form}:\n{content}"
        );
    }
}

/// What the base64 of any text with the secret in it has, for each of the three alignments.
fn base64_forms(secret: &str) -> Vec<String> {
    let groups = (0..3).filter_map(|skipped| {
        let rest = secret.as_bytes().get(skipped..)?;
        // A single group of three bytes would also be found by chance.
        (rest.len() >= 6).then(|| BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3]))
    });
    groups.chain([BASE64_STANDARD.encode(secret)]).collect()
}
