//! Bounds what references cost. The validator follows them by recursion and cannot be
//! interrupted, and a few lines can ask for any depth, or for more checks than time allows.

use jsonschema::Draft;
use referencing::{Registry, Resolver};
use serde_json::{Map, Value as Json};

use super::SCHEMA_FILE;
use crate::chart::Error;
use crate::template::{Budget, Fault};

const KEYWORDS: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// A schema that holds all of Kubernetes' types has a few thousand.
const MAX_LINKS: usize = 10_000;

/// Stack is only address space until it is used.
const STACK_PER_LEVEL: usize = 32 << 10;

/// The levels of one document, and those that [`check_cost`] lets a check descend.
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

/// Pairs each value with every part of the schema that might look at it, and fails if the pairs
/// are too many or nest too deeply. The validator does no more than that.
pub(super) fn check_cost(schema: &Json, values: &Json, budget: &Budget) -> Result<(), Error> {
    const BASE: &str = "json-schema:///";
    let invalid = |error| Error::in_file(SCHEMA_FILE, error);
    let draft = Draft::default().detect(schema);
    let registry = Registry::new()
        .draft(draft)
        .add(BASE, schema)
        .map_err(invalid)?;
    let registry = registry.prepare().map_err(invalid)?;
    let resolver = registry.resolver(referencing::uri::from_str(BASE).map_err(invalid)?);
    let mut walk = Walk {
        draft,
        budget,
        pairs: 0,
    };
    walk.enter(schema, values, &resolver)
        .map_err(|fault| match fault {
            Fault::ValueDepth(levels) => Error::in_file(
                SCHEMA_FILE,
                format_args!("its references loop, or lead deeper than {levels} levels"),
            ),
            other => Error::in_file(SCHEMA_FILE, other),
        })
}

struct Walk<'a> {
    draft: Draft,
    budget: &'a Budget,
    pairs: u64,
}

impl Walk<'_> {
    /// Visits a part of a schema, or each of a list. A part may have an `$id` of its own.
    fn enter(&mut self, schema: &Json, value: &Json, resolver: &Resolver) -> Result<(), Fault> {
        if let Json::Array(schemas) = schema {
            return schemas
                .iter()
                .try_for_each(|schema| self.enter(schema, value, resolver));
        }
        let inner = resolver.in_subresource(self.draft.create_resource_ref(schema));
        self.visit(schema, value, inner.as_ref().unwrap_or(resolver))
    }

    fn visit(&mut self, schema: &Json, value: &Json, resolver: &Resolver) -> Result<(), Fault> {
        let limit = self.budget.limits().yaml_nodes;
        self.pairs += 1;
        if self.pairs > limit {
            let flag = "--max-yaml-nodes";
            return Err(
                format!("its references expand to more than {limit} checks ({flag})").into(),
            );
        }
        let Json::Object(schema) = schema else {
            return Ok(());
        };
        self.budget.descend(|| {
            let mut keywords = schema.keys();
            keywords.try_for_each(|keyword| self.keyword(schema, keyword, value, resolver))
        })
    }

    fn keyword(
        &mut self,
        schema: &Map<String, Json>,
        keyword: &str,
        value: &Json,
        resolver: &Resolver,
    ) -> Result<(), Fault> {
        let argument = &schema[keyword];
        let parts = || argument.as_object().into_iter().flat_map(Map::values);
        let members = value.as_object().into_iter().flatten();
        let mut items = value.as_array().into_iter().flatten();
        let mut apply = |schema, value| self.enter(schema, value, resolver);
        match keyword {
            "$ref" | "$dynamicRef" | "$recursiveRef" => {
                let reference = argument.as_str().unwrap_or_default();
                let target = match keyword {
                    "$ref" => resolver.lookup(reference),
                    "$dynamicRef" => resolver.lookup_dynamic_ref(reference),
                    _ => resolver.lookup_recursive_ref(),
                };
                // The validator compiled, so it does not follow a reference that leads nowhere.
                target.map_or(Ok(()), |to| self.visit(to.contents(), value, to.resolver()))
            }
            "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => apply(argument, value),
            "dependencies" | "dependentSchemas" => parts().try_for_each(|part| apply(part, value)),
            "properties" => members
                .filter_map(|(key, member)| Some((argument.get(key)?, member)))
                .try_for_each(|(part, member)| apply(part, member)),
            "patternProperties" => members
                .flat_map(|(_, member)| parts().map(move |part| (part, member)))
                .try_for_each(|(part, member)| apply(part, member)),
            "additionalProperties" | "unevaluatedProperties" => members
                .filter(|(key, _)| schema.get("properties").and_then(|p| p.get(key)).is_none())
                .try_for_each(|(_, member)| apply(argument, member)),
            "propertyNames" => members
                .into_iter()
                .try_for_each(|_| apply(argument, &Json::Null)),
            "items" | "prefixItems" | "additionalItems" | "unevaluatedItems" | "contains" => {
                items.try_for_each(|item| apply(argument, item))
            }
            _ => Ok(()),
        }
    }
}
