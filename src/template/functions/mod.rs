//! The functions that templates can call, one file for each family.

mod builtin;
mod casing;
mod convert;
mod decimal;
mod dict;
mod helm;
mod list;
mod math;
mod prose;
mod reflect;
mod strings;

use std::sync::LazyLock;

use foldhash::HashMap;

pub(super) use helm::VALUES_METHODS;

use super::Function;

const FAMILIES: &[&[Function]] = &[
    builtin::FUNCTIONS,
    casing::FUNCTIONS,
    convert::FUNCTIONS,
    decimal::FUNCTIONS,
    dict::FUNCTIONS,
    helm::FUNCTIONS,
    list::FUNCTIONS,
    math::FUNCTIONS,
    prose::FUNCTIONS,
    reflect::FUNCTIONS,
    strings::FUNCTIONS,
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
