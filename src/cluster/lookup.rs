//! Helm's `lookup`, answered from a cluster.

use std::cell::Cell;
use std::time::Duration;

use serde_json::Value as Json;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::{Connection, Discovery};
use crate::template::Lookup;

/// Answers a render that runs off the async threads.
pub struct LiveLookup {
    connection: Connection,
    discovery: Discovery,
    runtime: Handle,
    patience: Duration,
    asked: Cell<bool>,
}

impl LiveLookup {
    /// Must be made on the runtime. No lookup takes longer than `patience`.
    pub fn new(connection: Connection, discovery: Discovery, patience: Duration) -> Self {
        Self {
            connection,
            discovery,
            runtime: Handle::current(),
            patience,
            asked: Cell::new(false),
        }
    }

    /// Whether the render depends on the cluster's objects.
    pub fn was_asked(&self) -> bool {
        self.asked.get()
    }
}

impl Lookup for LiveLookup {
    fn lookup(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Json>, String> {
        self.asked.set(true);
        let Some(found) = self.discovery.find(api_version, kind) else {
            return Ok(None);
        };
        let mut path = found.collection(Some(namespace).filter(|namespace| !namespace.is_empty()));
        if !name.is_empty() {
            path = path.join(name);
        }
        let answer = self
            .runtime
            .block_on(async { timeout(self.patience, self.connection.get::<Json>(&path)).await });
        let mut answer = answer
            .map_err(|_| "the cluster does not answer")?
            .map_err(|error| error.to_string())?;
        // Lists of built-in kinds leave these out of their items, and Helm's client fills them in.
        if name.is_empty() {
            let items = answer
                .as_mut()
                .and_then(|list| list.get_mut("items")?.as_array_mut());
            for item in items.into_iter().flatten().filter_map(Json::as_object_mut) {
                item.insert("apiVersion".into(), api_version.into());
                item.insert("kind".into(), kind.into());
            }
        }
        Ok(answer)
    }
}
