//! Asks both programs what many small templates print, in few runs of Helm.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use super::Request;
use crate::support::helm::{Major, helm_program};

/// What a template prints, unless it is refused.
pub type Answer = Option<Vec<u8>>;

const FILE: &str = "templates/cases.yaml";
const MARK: &str = "# case:";

/// What the templates run with.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub major: Major,
    /// The chart's values file.
    pub values: &'a str,
    /// The expression for each template's dot.
    pub dot: &'a str,
}

impl Probe<'_> {
    /// What our engine prints for a template, or why it refuses.
    pub fn ours(self, source: &str) -> Result<Vec<u8>, String> {
        let chart = tempfile::tempdir().expect("a folder");
        self.write(chart.path(), &[source]);
        Ok(printed(&request(self.major, chart.path()).ours()?).concat())
    }

    /// Helm's answer for each template. What the caller expects only decides how Helm is asked:
    /// each wrong guess costs a run.
    pub fn helm(self, sources: &[&str], expect_refusal: &[bool]) -> Vec<Answer> {
        let pick = |indices: &[usize]| indices.iter().map(|&n| sources[n]).collect::<Vec<_>>();
        let (doubtful, mut open): (Vec<_>, Vec<_>) =
            (0..sources.len()).partition(|&n| expect_refusal[n]);
        let refused = self.lint(&pick(&doubtful));
        let passed = doubtful.into_iter().zip(refused);
        open.extend(passed.filter_map(|(n, refused)| (!refused).then_some(n)));

        let mut answers = vec![None; sources.len()];
        let mut batches = vec![&open[..]];
        while let Some(batch) = batches.pop() {
            match self.template(&pick(batch)) {
                Ok(outputs) => {
                    assert_eq!(outputs.len(), batch.len());
                    for (&n, output) in batch.iter().zip(outputs) {
                        answers[n] = Some(output);
                    }
                }
                Err(refused) => batches.extend([&batch[..refused], &batch[refused + 1..]]),
            }
        }
        answers
    }

    /// Every output, or the index of the first template that Helm refuses.
    fn template(self, sources: &[&str]) -> Result<Vec<Vec<u8>>, usize> {
        if sources.is_empty() {
            return Ok(Vec::new());
        }
        let chart = tempfile::tempdir().expect("a folder");
        self.write(chart.path(), sources);
        let output = request(self.major, chart.path()).helm();
        output.map(|text| printed(&text)).map_err(|error| {
            let line = error
                .split_once(&format!("{FILE}:"))
                .and_then(|(_, place)| place.split(':').next()?.parse::<usize>().ok());
            line.unwrap_or_else(|| panic!("Helm failed outside any case: {error:.2000}")) - 1
        })
    }

    /// Which templates are surely refused. `helm template` stops at the first, but `helm lint`
    /// takes many charts. It lets `fail` and `required` pass, so a pass proves nothing.
    fn lint(self, sources: &[&str]) -> Vec<bool> {
        if sources.is_empty() {
            return Vec::new();
        }
        let folder = tempfile::tempdir().expect("a folder");
        let mut helm = Command::new(helm_program(self.major));
        helm.env_clear().env("HOME", folder.path()).env("TZ", "UTC");
        helm.current_dir(folder.path()).arg("lint");
        for (n, source) in sources.iter().enumerate() {
            self.write(&folder.path().join(n.to_string()), &[source]);
            helm.arg(n.to_string());
        }
        let output = helm.output().expect("helm runs");
        let report = String::from_utf8_lossy(&output.stdout);
        let refused: Vec<_> = (report.split("==> Linting ").skip(1))
            .map(|chart| chart.contains("[ERROR] templates/: ") && chart.contains("calling tpl"))
            .collect();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(refused.len(), sources.len(), "{errors:.2000}");
        refused
    }

    /// A chart with a line for each template. `tpl` keeps the definitions of one from the next.
    fn write(self, chart: &Path, sources: &[&str]) {
        let line = |source| {
            let (source, dot) = (BASE64_STANDARD.encode(source), self.dot);
            format!("{MARK}{{{{ tpl (b64dec \"{source}\") {dot} | b64enc }}}}\n")
        };
        fs::create_dir_all(chart.join("templates")).expect("the folder is made");
        for (path, content) in [
            ("Chart.yaml", "{apiVersion: v2, name: top, version: 1.0.0}"),
            ("values.yaml", self.values),
            (FILE, &sources.iter().map(line).collect::<String>()),
        ] {
            fs::write(chart.join(path), content).expect("the file is written");
        }
    }
}

/// An answer as the tables of cases spell it.
pub fn show(answer: Option<&[u8]>) -> String {
    answer.map_or("refused".to_owned(), |bytes| match str::from_utf8(bytes) {
        Ok(text) => serde_json::Value::from(text).to_string(),
        Err(_) => format!("the bytes {}", bytes.escape_ascii()),
    })
}

fn request(major: Major, chart: &Path) -> Request<'_> {
    Request {
        major,
        chart,
        values: None,
        kube_version: None,
    }
}

fn printed(manifest: &str) -> Vec<Vec<u8>> {
    let lines = manifest.lines().filter_map(|line| line.strip_prefix(MARK));
    lines
        .map(|line| BASE64_STANDARD.decode(line).expect("base64"))
        .collect()
}
