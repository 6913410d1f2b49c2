//! Gives the validator the stack that it needs, since it follows references by recursion.

use serde_json::Value as Json;

use crate::helm::chart::Error;
use crate::helm::chart::file_names::SCHEMA_FILE;

const KEYWORDS: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// A schema that holds all of Kubernetes' types has a few thousand.
const MAX_LINKS: usize = 10_000;

/// Stack is only address space until it is used.
const STACK_PER_LEVEL: usize = 32 << 10;

/// The levels of one document, and those that [`estimate`](super::cost::estimate) lets a check descend.
const BASE_LEVELS: usize = 1_000;

/// How far a schema's references can lead.
#[derive(Clone, Copy)]
pub(super) struct References {
    /// The objects with a reference somewhere inside. No chain is longer without repeating.
    links: usize,
}

impl References {
    pub fn count(schema: &Json) -> Result<Self, Error> {
        fn links(value: &Json) -> usize {
            match value {
                Json::Array(items) => items.iter().map(links).sum(),
                Json::Object(map) => {
                    let inner: usize = map.values().map(links).sum();
                    let is_link = inner > 0 || KEYWORDS.iter().any(|key| map.contains_key(*key));
                    inner + usize::from(is_link)
                }
                _ => 0,
            }
        }
        match links(schema) {
            links @ ..=MAX_LINKS => Ok(Self { links }),
            _ => Err(Error::in_file(
                SCHEMA_FILE,
                format_args!("more than {MAX_LINKS} of its parts hold references"),
            )),
        }
    }

    pub fn exist(self) -> bool {
        self.links > 0
    }

    /// Runs `work` with room for the longest chain.
    pub fn with_stack<T>(self, work: impl FnOnce() -> T) -> T {
        if self.exist() {
            stacker::grow((BASE_LEVELS + self.links) * STACK_PER_LEVEL, work)
        } else {
            work()
        }
    }
}
