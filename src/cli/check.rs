//! Every check of a release: the operator's own, and then a rehearsal for one Cluster.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::PathBuf;

use serde_json::{Value as Json, json};

use super::cluster_file::ClusterFile;
use super::fetch::{Assets, Fetcher};
use super::{Failure, environment, offline, output};
use crate::engine::Ledger;
use crate::release::{self, Downloads, Fault, Findings, Release, ReleaseName};

const NAMESPACE: &str = "default";

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct CheckArgs {
    /// Render the addons for the Cluster in this file [default: a sample]
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
}

/// What the checks have found.
pub struct Report {
    /// What was checked, if it has come as far as a name.
    pub name: Option<ReleaseName>,
    pub findings: Findings,
}

impl CheckArgs {
    /// `tried` is the dependencies that could not be had before, and are not asked for again.
    pub fn check(
        &self,
        fetcher: &mut Fetcher,
        name: &ReleaseName,
        assets: &Assets,
        mut tried: Downloads,
    ) -> Result<Report, Failure> {
        let limits = fetcher.limits();
        let cluster = self
            .cluster
            .as_deref()
            .map(|path| ClusterFile::read(path, NAMESPACE, &limits))
            .transpose()?;
        let inspection = release::inspect(name, assets, &limits);
        let mut wanted = inspection.dependencies();
        wanted.retain(|chart| !tried.contains_key(chart));
        tried.extend(fetcher.each_dependency(&wanted));
        let (release, mut findings) = inspection.finish(&tried, &limits);
        if let Some(release) = release {
            rehearse(&release, cluster, fetcher, &mut findings);
        }
        Ok(Report {
            name: Some(name.clone()),
            findings,
        })
    }
}

fn rehearse(
    release: &Release,
    cluster: Option<ClusterFile>,
    fetcher: &Fetcher,
    findings: &mut Findings,
) {
    let limits = fetcher.limits();
    let class = match offline::class(release, NAMESPACE, &limits) {
        Ok(class) => class,
        Err(fault) => return findings.faults.push(fault),
    };
    findings.faults.extend(release.check_references(&class));
    findings.warnings.extend(release.check_class_fields(&class));
    let advice = if cluster.is_some() {
        ""
    } else {
        " (for a sample Cluster; --cluster gives another)"
    };
    let cluster = cluster.unwrap_or_else(|| ClusterFile::sample(release, &class, NAMESPACE));
    let (mut charts, mut found) = (Vec::new(), Findings::default());
    for chart in release.chart_names() {
        let generated = &mut Ledger::default();
        let (objects, own) = offline::addons(release, &[chart], &cluster, generated, true, &limits);
        charts.push((chart, objects));
        found.faults.extend(own.faults);
        found.warnings.extend(own.warnings);
    }
    // What is wrong with the Cluster is found with each chart.
    let mut seen = BTreeSet::new();
    found.faults.retain(|fault| seen.insert(fault.clone()));
    found.warnings.retain(|fault| seen.insert(fault.clone()));
    for fault in found.faults.iter_mut().chain(&mut found.warnings) {
        fault.message += advice;
    }
    findings.faults.extend(found.faults);
    findings.warnings.extend(found.warnings);
    findings
        .warnings
        .extend(release.check_addon_fields(&charts));
}

impl Report {
    pub fn is_valid(&self) -> bool {
        self.findings.faults.is_empty()
    }

    /// The faults and warnings, and in a GitHub Actions run an annotation for each.
    pub fn lines(&self) -> impl Display {
        let Findings { faults, warnings } = &self.findings;
        let is_in_actions =
            environment::variable("GITHUB_ACTIONS").is_some_and(|value| value == "true");
        fmt::from_fn(move |f| {
            write!(
                f,
                "{}{}",
                output::errors(faults),
                output::warnings(warnings)
            )?;
            if is_in_actions {
                write!(f, "{}", self.annotations())
            } else {
                Ok(())
            }
        })
    }

    /// Workflow commands, which GitHub shows at each file's line.
    pub fn annotations(&self) -> impl Display {
        let data = |text: &str| {
            text.replace('%', "%25")
                .replace('\r', "%0D")
                .replace('\n', "%0A")
        };
        let property = move |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        fmt::from_fn(move |f| {
            let Findings { faults, warnings } = &self.findings;
            for (level, fault) in (faults.iter().map(|it| ("error", it)))
                .chain(warnings.iter().map(|it| ("warning", it)))
            {
                write!(f, "::{level} file={}", property(&fault.file))?;
                if let Some(at) = fault.position {
                    write!(f, ",line={},col={}", at.line, at.column)?;
                }
                writeln!(f, "::{}", data(&fault.message))?;
            }
            Ok(())
        })
    }

    pub fn verdict(&self) -> String {
        let subject = self
            .name
            .as_ref()
            .map_or_else(|| "the stack".into(), ReleaseName::to_string);
        match (self.findings.faults.len(), &self.name) {
            (0, Some(name)) => format!(
                "{subject} is valid; its ClusterClass is {}",
                name.class_name()
            ),
            (1, _) => format!("{subject} has 1 fault"),
            (count, _) => format!("{subject} has {count} faults"),
        }
    }

    /// Prints the findings to standard error, and fails if one is a fault.
    pub fn insist(&self, consequence: &str) -> Result<(), Failure> {
        output::report(self.lines());
        self.is_valid()
            .then_some(())
            .ok_or_else(|| format!("{}, so {consequence}", self.verdict()).into())
    }

    pub fn json(&self) -> Json {
        let each = |faults: &[Fault]| -> Json {
            let entry = |Fault {
                             file,
                             position,
                             message,
                             ..
                         }: &Fault| {
                json!({"file": file, "line": position.map(|at| at.line), "column": position.map(|at| at.column), "message": message})
            };
            faults.iter().map(entry).collect()
        };
        json!({
            "release": self.name.as_ref().map(ReleaseName::object_name),
            "clusterClass": self.name.as_ref().map(ReleaseName::class_name),
            "valid": self.is_valid(),
            "errors": each(&self.findings.faults),
            "warnings": each(&self.findings.warnings),
        })
    }
}
