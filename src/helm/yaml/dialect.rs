//! The two layouts in which Helm prints YAML.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    /// `toYaml`: folds long lines and does not indent a list under its key.
    Compact,
    /// `toYamlPretty`: the opposite, and whole floats stay floats.
    Pretty,
}
