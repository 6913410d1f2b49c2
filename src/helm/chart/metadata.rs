//! `Chart.yaml`, and the `requirements.yaml` of older charts.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value as Json;
use unicode_general_category::{GeneralCategory, get_general_category};

use super::fields::{FieldError, Read, boolean, field, list, string, string_map};
use crate::helm::template::constraint::{Constraint, Version};

/// What a chart says about itself. An absent string is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "these are the keys of Chart.yaml")]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub home: String,
    pub sources: Vec<String>,
    pub version: String,
    pub description: String,
    pub keywords: Vec<String>,
    pub maintainers: Vec<Maintainer>,
    pub icon: String,
    pub api_version: String,
    pub condition: String,
    pub tags: String,
    pub app_version: String,
    pub deprecated: bool,
    pub annotations: BTreeMap<String, String>,
    pub kube_version: String,
    /// Without this key, even an empty one, Helm reads no conditions or aliases further down.
    pub dependencies: Option<Vec<Dependency>>,
    /// `application`, `library` or empty.
    #[serde(rename = "type")]
    pub chart_type: String,
}

/// Someone who looks after a chart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "these are the keys of Chart.yaml")]
pub struct Maintainer {
    pub name: String,
    pub email: String,
    pub url: String,
}

/// A subchart that a chart asks for. An absent string is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Dependency {
    /// The subchart's own name.
    pub name: String,
    /// An exact version or a range.
    pub version: String,
    /// Where it is published.
    pub repository: String,
    /// Paths into the values, separated by commas. The first boolean turns it on or off.
    pub condition: String,
    /// Keys under `tags` that turn it on or off, if no condition does.
    pub tags: Vec<String>,
    /// What the parent takes from its values.
    #[serde(rename = "import-values")]
    pub imports: Vec<Import>,
    /// The name that it takes in this chart.
    pub alias: String,
}

/// A map that goes from a subchart's values to its parent's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Import {
    /// The path in the subchart.
    pub child: String,
    /// The path in the parent, or `.` for the top.
    pub parent: String,
}

impl Metadata {
    pub(super) fn read(document: &Json) -> Read<Self> {
        let text = |name| field(document, name, one_line);
        let texts = |name| field(document, name, |value| list(value, one_line));
        let mut metadata = Self {
            name: text("name")?,
            home: text("home")?,
            sources: texts("sources")?,
            version: field(document, "version", string)?,
            description: text("description")?,
            keywords: texts("keywords")?,
            maintainers: field(document, "maintainers", |value| list(value, maintainer))?,
            icon: text("icon")?,
            api_version: field(document, "apiVersion", string)?,
            condition: text("condition")?,
            tags: text("tags")?,
            app_version: text("appVersion")?,
            deprecated: field(document, "deprecated", boolean)?,
            annotations: field(document, "annotations", string_map)?,
            kube_version: text("kubeVersion")?,
            dependencies: read_dependencies(document)?,
            chart_type: field(document, "type", string)?,
        };
        if metadata.api_version.is_empty() {
            "v1".clone_into(&mut metadata.api_version);
        }
        metadata.validate()?;
        Ok(metadata)
    }

    fn validate(&self) -> Read<()> {
        let (key, problem) = if self.name.is_empty() {
            ("name", "is required")
        } else if self.name.contains('/') {
            ("name", "must not contain `/`")
        } else if self.version.is_empty() {
            ("version", "is required")
        } else if Version::parse(&self.version).is_err() {
            ("version", "must be a version such as 1.2.3")
        } else if !matches!(&*self.chart_type, "" | "application" | "library") {
            ("type", "must be application or library")
        } else {
            return Ok(());
        };
        Err(FieldError::new(problem).under(key))
    }

    pub(super) fn is_library(&self) -> bool {
        self.chart_type == "library"
    }
}

impl Dependency {
    /// The key of its values in the parent's.
    pub fn local_name(&self) -> &str {
        if self.alias.is_empty() {
            &self.name
        } else {
            &self.alias
        }
    }
}

/// A version or range that cannot be read matches nothing.
pub(super) fn is_in_range(version: &str, range: &str) -> bool {
    match (Version::parse(version), Constraint::parse(range)) {
        (Ok(version), Ok(range)) => range.matches(&version),
        _ => false,
    }
}

pub(super) fn read_dependencies(document: &Json) -> Read<Option<Vec<Dependency>>> {
    field(document, "dependencies", |value| {
        let dependencies = list(value, dependency)?;
        let mut names = BTreeSet::new();
        match dependencies
            .iter()
            .position(|entry| !names.insert(entry.local_name()))
        {
            Some(index) => Err(FieldError::new("repeats a name or alias").under(index.to_string())),
            None => Ok(Some(dependencies)),
        }
    })
}

fn dependency(value: &Json) -> Read<Dependency> {
    let text = |name| field(not_null(value)?, name, one_line);
    let imports = field(value, "import-values", |value| {
        list(value, |item| Ok(import(item)))
    })?;
    field(value, "enabled", boolean)?;
    Ok(Dependency {
        name: text("name")?,
        version: text("version")?,
        repository: text("repository")?,
        condition: text("condition")?,
        tags: field(value, "tags", |value| list(value, one_line))?,
        imports: imports.into_iter().flatten().collect(),
        alias: field(value, "alias", alias)?,
    })
}

fn alias(value: &Json) -> Read<String> {
    let alias = string(value)?;
    if alias
        .bytes()
        .all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
    {
        Ok(alias)
    } else {
        Err(FieldError::new(
            "may hold only letters, digits, `-` and `_`",
        ))
    }
}

fn import(value: &Json) -> Option<Import> {
    let (child, parent) = match value {
        Json::String(name) => (format!("exports.{name}"), ".".to_owned()),
        Json::Object(_) => {
            let path = |key| crate::helm::yaml::scalar_text(&value[key]).unwrap_or("<nil>".into());
            (path("child"), path("parent"))
        }
        _ => return None,
    };
    Some(Import { child, parent })
}

fn maintainer(value: &Json) -> Read<Maintainer> {
    let text = |name| field(not_null(value)?, name, one_line);
    Ok(Maintainer {
        name: text("name")?,
        email: text("email")?,
        url: text("url")?,
    })
}

fn not_null(value: &Json) -> Read<&Json> {
    if value.is_null() {
        Err(FieldError::new("must not be empty"))
    } else {
        Ok(value)
    }
}

/// Helm turns white space into plain spaces and drops what cannot be printed.
fn one_line(value: &Json) -> Read<String> {
    use GeneralCategory::{Control, Format, PrivateUse, Unassigned};
    let clean = |character: char| match get_general_category(character) {
        _ if character.is_whitespace() => Some(' '),
        Control | Format | PrivateUse | Unassigned => None,
        _ => Some(character),
    };
    Ok(string(value)?.chars().filter_map(clean).collect())
}
