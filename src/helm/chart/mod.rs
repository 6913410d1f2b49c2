//! Helm charts: loaded once, rendered often, with the output of `helm template`.
//!
//! A render picks the subcharts that take part (`tree`), works out their values (`values`,
//! `schema`), runs the templates on what they may see (`scope`), and splits and orders what
//! they print (`manifest`).

mod assign;
mod audit;
mod capabilities;
mod error;
mod fields;
mod file_names;
mod folder;
mod glob;
mod ignore;
mod known_keys;
mod load;
mod manifest;
mod metadata;
mod options;
mod render;
mod schema;
mod scope;
mod sources;
#[cfg(test)]
mod tests;
mod tree;
mod values;
mod values_file;

use std::fmt;
use std::sync::Arc;

pub use assign::{AssignError, Notation, assign};
pub use audit::UnreadValue;
pub use capabilities::Capabilities;
pub use error::Error;
pub use folder::read_folder;
pub(super) use manifest::read_objects;
pub use manifest::{Manifest, Rendered};
pub use metadata::{Dependency, Import, Maintainer, Metadata};
pub use options::RenderOptions;
pub use render::is_release_name;
pub use values::merge_values;
pub use values_file::read_values;

use serde_json::Value as Json;

use self::values_file::ValuesFile;
use crate::helm::archive::Files;
use crate::helm::template::{self, Template};
use crate::helm::version::Helm;
use crate::limits::Limits;

/// A chart and its subcharts, with their templates parsed.
pub struct Chart {
    metadata: Metadata,
    values: ValuesFile,
    schema: Option<schema::Schema>,
    /// By path. As in Helm, a syntax error counts only in a render that the chart takes part in.
    templates: Vec<(String, Result<Template, template::Error>)>,
    /// What `.Files` shows.
    files: Arc<Files>,
    /// The paths in `files` that are CRDs, in the order of loading.
    crds: Vec<String>,
    subcharts: Vec<Chart>,
}

impl Chart {
    /// What `Chart.yaml` says.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The dependencies that `charts/` lacks. The chart does not render until they are added.
    pub fn missing_dependencies(&self) -> Vec<Dependency> {
        let names = self.subcharts.iter().map(|chart| &chart.metadata.name);
        let present: foldhash::HashSet<_> = names.collect();
        let declared = self.metadata.dependencies.iter().flatten();
        let missing = declared.filter(|dependency| !present.contains(&dependency.name));
        missing.cloned().collect()
    }

    /// The dependencies that `charts/` has in other versions only, each with one of those.
    pub fn stale_dependencies(&self) -> Vec<(&Dependency, &str)> {
        let declared = self.metadata.dependencies.iter().flatten();
        let stale = declared.filter_map(|dependency| {
            let bundled = self.subcharts.iter().map(|chart| &chart.metadata);
            let mut versions = bundled
                .filter(|it| it.name == dependency.name)
                .map(|it| it.version.as_str());
            let first = versions
                .clone()
                .next()
                .filter(|_| !dependency.version.is_empty())?;
            (!versions.any(|version| metadata::is_in_range(version, &dependency.version)))
                .then_some((dependency, first))
        });
        stale.collect()
    }

    /// Adds a subchart, as if it had been in `charts/`.
    pub fn add_dependency(&mut self, chart: Self) {
        self.subcharts.push(chart);
    }

    /// Its own templates, each with its path.
    pub(super) fn template_sources(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let parsed = self.templates.iter();
        parsed.filter_map(|(path, it)| Some((&**path, it.as_ref().ok()?.source())))
    }

    /// Its own files that `.Files` shows.
    pub(super) fn files(&self) -> &Files {
        &self.files
    }

    /// Its own `values.yaml`.
    pub(super) fn own_values(&self, helm: Helm, limits: &Limits) -> Option<&Json> {
        self.values.values(helm, limits).ok()
    }

    /// Its own `values.schema.json`.
    pub(super) fn schema_source(&self) -> Option<&[u8]> {
        self.schema.as_ref().map(schema::Schema::source)
    }

    /// Every syntax error in the templates, those of subcharts included.
    pub fn check_templates(&self, helm: Helm) -> Vec<Error> {
        let mut errors = Vec::new();
        self.collect_syntax_errors(&self.metadata.name, helm, &mut errors);
        errors
    }

    fn collect_syntax_errors(&self, folder: &str, helm: Helm, errors: &mut Vec<Error>) {
        errors.extend(self.named_templates(folder, helm).filter_map(Result::err));
        for chart in &self.subcharts {
            let folder = format!("{folder}/charts/{}", chart.metadata.name);
            chart.collect_syntax_errors(&folder, helm, errors);
        }
    }

    /// The templates under the names that they have when the chart stands at `folder`.
    fn named_templates(
        &self,
        folder: &str,
        helm: Helm,
    ) -> impl Iterator<Item = Result<(String, &Template), Error>> {
        self.templates.iter().map(move |(path, parsed)| {
            let name = [folder, path].join("/");
            match parsed {
                Ok(template) => {
                    template.check_functions(&name, helm)?;
                    Ok((name, template))
                }
                Err(error) => {
                    let mut details = template::Details::clone(error);
                    details.place.file = name;
                    Err(Error::Template(details.into()))
                }
            }
        })
    }
}

impl fmt::Debug for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Chart({} {})", self.metadata.name, self.metadata.version)
    }
}

/// The last part of a path.
fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a template only holds definitions for others.
fn is_partial(path: &str) -> bool {
    base_name(path).starts_with('_')
}
