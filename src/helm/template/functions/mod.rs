//! The functions that templates can call, one file for each family.

mod builtin;
mod casing;
pub mod certificates;
mod convert;
mod dates;
mod decimal;
mod dict;
mod encodings;
#[cfg(test)]
mod format_tests;
mod hashes;
mod helm;
mod json;
mod list;
mod math;
mod passwords;
mod paths;
pub mod patterns;
mod prose;
mod random;
mod reflect;
mod replay;
mod strings;
mod toml;
mod urls;
mod versions;
mod yaml;

use std::sync::LazyLock;

use foldhash::HashMap;

pub(super) use helm::VALUES_METHODS;

use super::Function;

const FAMILIES: &[&[Function]] = &[
    builtin::FUNCTIONS,
    casing::FUNCTIONS,
    certificates::FUNCTIONS,
    convert::FUNCTIONS,
    dates::FUNCTIONS,
    decimal::FUNCTIONS,
    dict::FUNCTIONS,
    encodings::FUNCTIONS,
    hashes::FUNCTIONS,
    helm::FUNCTIONS,
    json::FUNCTIONS,
    list::FUNCTIONS,
    math::FUNCTIONS,
    passwords::FUNCTIONS,
    paths::FUNCTIONS,
    patterns::FUNCTIONS,
    prose::FUNCTIONS,
    random::FUNCTIONS,
    reflect::FUNCTIONS,
    strings::FUNCTIONS,
    toml::FUNCTIONS,
    urls::FUNCTIONS,
    versions::FUNCTIONS,
    yaml::FUNCTIONS,
];

/// The function of this name.
pub(super) fn find(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
        FAMILIES
            .iter()
            .copied()
            .flatten()
            .map(|function| (function.name, function))
            .collect()
    });
    BY_NAME.get(name).copied()
}
