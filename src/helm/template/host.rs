//! All that a render can reach outside itself.

use serde_json::Value as Json;

use super::generated::Generator;

/// Reads objects of a cluster for the `lookup` function.
pub trait Lookup {
    /// The named object, or the list of all of them if `name` is empty. `None` if there is no such
    /// object. It may block.
    fn lookup(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Json>, String>;
}

/// The source of a render's time, randomness and cluster objects.
pub struct Host<'a> {
    /// Gives the time, and makes or replays random values.
    pub generator: &'a mut Generator,
    /// Without it, `lookup` finds nothing.
    pub lookup: Option<&'a dyn Lookup>,
}
