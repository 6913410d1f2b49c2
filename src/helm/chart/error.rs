//! Why a chart does not load or render.

use std::fmt;

use crate::helm::yaml::{self, Position};
use crate::helm::{archive, template};
use crate::limits::Exceeded;

/// Why a chart does not load or render. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The chart's own archive is refused.
    Archive(#[from] archive::Error),
    /// A file is missing, unreadable or wrong.
    File {
        /// Its path from the top of the chart.
        file: String,
        /// Where in it.
        position: Option<Position>,
        /// What is wrong.
        cause: String,
    },
    /// A template does not parse or run.
    Template(#[from] template::Error),
    /// What a template printed, or a file in `crds/`, is not a manifest.
    Output {
        /// The file as `# Source:` names it.
        origin: String,
        /// What is wrong.
        cause: String,
    },
    /// These dependencies are declared, but not in `charts/`.
    MissingDependencies(Vec<String>),
    /// A library chart is rendered on its own.
    Library(String),
    /// The chart's `kubeVersion` excludes the cluster.
    KubeVersion {
        /// The chart's name.
        chart: String,
        /// Its constraint.
        required: String,
        /// The cluster's version.
        actual: String,
    },
    /// This is no Kubernetes version.
    InvalidKubeVersion(String),
    /// This is no name for a release.
    ReleaseName(String),
    /// The values cannot be merged with the chart's.
    Values(String),
    /// The values break a `values.schema.json`.
    Schema {
        /// The name or alias of the chart that has the schema.
        chart: String,
        /// Each with the path of its value, and without the value.
        violations: Vec<String>,
    },
    /// Loading or rendering passed a limit.
    Limit(#[from] Exceeded),
}

impl Error {
    pub(super) fn in_file(file: &str, cause: impl fmt::Display) -> Self {
        Self::File {
            file: file.to_owned(),
            position: None,
            cause: format!("{cause}"),
        }
    }

    pub(super) fn in_yaml(file: &str, error: &yaml::Error) -> Self {
        Self::File {
            file: file.to_owned(),
            position: error.position,
            cause: error.cause.to_string(),
        }
    }

    /// The error of a subchart, as the chart that holds it at `path` sees it.
    pub(super) fn inside(mut self, path: &str) -> Self {
        if let Self::File { file, .. } = &mut self {
            *file = format!("{path}/{file}");
            return self;
        }
        Self::in_file(path, self)
    }

    /// The file at fault, from the top of the chart, and the place in it.
    pub fn place(&self) -> Option<(&str, Option<Position>)> {
        fn without_chart(name: &str) -> &str {
            name.split_once('/').map_or(name, |(_, path)| path)
        }
        match self {
            Self::File { file, position, .. } => Some((file, *position)),
            Self::Template(error) => {
                let template::Place { file, line, column } = &error.place;
                let (line, column) = (*line, *column);
                Some((without_chart(file), Some(Position { line, column })))
            }
            Self::Output { origin, .. } => Some((without_chart(origin), None)),
            _ => None,
        }
    }

    /// The line of a template that is at fault.
    pub fn excerpt(&self) -> Option<template::Excerpt> {
        match self {
            Self::Template(error) => error.excerpt(),
            _ => None,
        }
    }

    /// The message without the place.
    pub fn cause(&self) -> String {
        match self {
            Self::Archive(error) => error.to_string(),
            Self::File { cause, .. } | Self::Output { cause, .. } => cause.clone(),
            Self::Template(error) => error.message(),
            Self::MissingDependencies(names) => {
                format!(
                    "declared as dependencies, but missing in charts/: {}",
                    names.join(", ")
                )
            }
            Self::Library(name) => {
                format!("{name} is a library chart, which renders only as a dependency")
            }
            Self::KubeVersion {
                chart,
                required,
                actual,
            } => {
                format!(
                    "chart {chart} requires kubeVersion {required}, which excludes Kubernetes {actual}"
                )
            }
            Self::InvalidKubeVersion(text) => {
                format!("{text:?} is not a Kubernetes version such as v1.34.0")
            }
            Self::ReleaseName(name) => format!(
                "the release name {name:?} must be a lower-case DNS name of at most 53 characters"
            ),
            Self::Values(cause) => format!("invalid values: {cause}"),
            Self::Schema { chart, violations } => format!(
                "the values of chart {chart} break its values.schema.json: {}",
                violations.join("; ")
            ),
            Self::Limit(exceeded) => exceeded.to_string(),
        }
    }
}

/// A fault while values are merged.
impl From<template::Fault> for Error {
    fn from(fault: template::Fault) -> Self {
        match fault {
            template::Fault::Exceeded(exceeded) => Self::Limit(exceeded),
            other => Self::Values(other.to_string()),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File {
                file,
                position: Some(at),
                ..
            } => {
                write!(f, "{file}:{}:{}: ", at.line, at.column)?;
            }
            Self::File { file, .. } | Self::Output { origin: file, .. } => write!(f, "{file}: ")?,
            Self::Template(error) => write!(f, "{}: ", error.place)?,
            _ => {}
        }
        f.write_str(&self.cause())
    }
}
