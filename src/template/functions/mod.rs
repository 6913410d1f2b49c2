//! The functions that templates can call, one file for each family.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::Function;

const FAMILIES: &[&[Function]] = &[];

/// The function of this name.
pub fn find(name: &str) -> Option<&'static Function> {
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
