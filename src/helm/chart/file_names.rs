//! The files that mean something to Helm.

pub(super) const CHART_FILE: &str = "Chart.yaml";
pub(super) const VALUES_FILE: &str = "values.yaml";
pub(super) const REQUIREMENTS_FILE: &str = "requirements.yaml";
pub(super) const SCHEMA_FILE: &str = "values.schema.json";
