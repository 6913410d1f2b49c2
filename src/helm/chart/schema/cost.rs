//! Estimates a check before it starts. The validator cannot be interrupted, and a few lines of
//! schema can ask for any depth, or for more work than time allows.

use jsonschema::Draft;
use referencing::{Registry, Resolver};
use serde_json::{Map, Value as Json};

use super::references::References;
use crate::helm::chart::Error;
use crate::helm::chart::file_names::SCHEMA_FILE;
use crate::helm::template::functions::patterns;
use crate::helm::template::{Budget, Fault};
use crate::limits::Exceeded;

/// A step applies one keyword to one value. The validator is several times as fast as this.
const STEPS_PER_MILLISECOND: u128 = 1_000;
const BYTES_PER_STEP: usize = 64;
/// Steps for a keyword that resolves an address, or computes with long numbers.
const SLOW_KEYWORD: usize = 20;

/// Pairs each value with every part of the schema that might look at it, and counts the steps.
/// Fails if they nest too deeply, or might take longer than the render has left.
pub(super) fn estimate(
    schema: &Json,
    references: References,
    values: &Json,
    budget: &Budget,
) -> Result<usize, Error> {
    const BASE: &str = "json-schema:///";
    let invalid = |error| Error::in_file(SCHEMA_FILE, error);
    let draft = Draft::default().detect(schema);
    let registry;
    let resolver = if references.exist() {
        let added = Registry::new().draft(draft).add(BASE, schema);
        registry = added.map_err(invalid)?.prepare().map_err(invalid)?;
        Some(registry.resolver(referencing::uri::from_str(BASE).map_err(invalid)?))
    } else {
        None
    };
    let allowed = budget.time_left().as_millis() * STEPS_PER_MILLISECOND;
    let mut walk = Walk {
        draft,
        budget,
        steps: 0,
        allowed: allowed.try_into().unwrap_or(usize::MAX),
    };
    match walk.enter(schema, values, resolver.as_ref()) {
        Ok(()) => Ok(walk.steps),
        Err(Fault::ValueDepth(levels)) => Err(Error::in_file(
            SCHEMA_FILE,
            format_args!("its references loop, or lead deeper than {levels} levels"),
        )),
        Err(other) => Err(Error::in_file(SCHEMA_FILE, other)),
    }
}

struct Walk<'a> {
    draft: Draft,
    budget: &'a Budget,
    steps: usize,
    allowed: usize,
}

/// Absent in a schema without references.
type Base<'a> = Option<&'a Resolver<'a>>;

impl Walk<'_> {
    fn spend(&mut self, steps: usize) -> Result<(), Fault> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > self.allowed {
            return Err(Exceeded::RenderTime(self.budget.limits().render_time).into());
        }
        Ok(())
    }

    /// Visits a part of a schema, or each of a list. A part may have an `$id` of its own.
    fn enter(&mut self, schema: &Json, value: &Json, base: Base) -> Result<(), Fault> {
        if let Json::Array(schemas) = schema {
            return (schemas.iter()).try_for_each(|schema| self.enter(schema, value, base));
        }
        let resource = self.draft.create_resource_ref(schema);
        let inner = base.and_then(|base| base.in_subresource(resource).ok());
        self.visit(schema, value, inner.as_ref().or(base))
    }

    fn visit(&mut self, schema: &Json, value: &Json, base: Base) -> Result<(), Fault> {
        self.spend(1)?;
        let Json::Object(schema) = schema else {
            return Ok(());
        };
        // To learn what is unevaluated, the validator applies the other keywords once more.
        let looks_twice = schema.keys().any(|key| key.starts_with("unevaluated"));
        self.budget.descend(|| {
            for _ in 0..=usize::from(looks_twice) {
                for (keyword, argument) in schema {
                    self.spend(1 + own_steps(keyword, argument, value))?;
                    self.follow(schema, (keyword, argument), value, base)?;
                }
            }
            Ok(())
        })
    }

    /// Visits the parts of the schema that a keyword applies.
    fn follow(
        &mut self,
        schema: &Map<String, Json>,
        (keyword, argument): (&str, &Json),
        value: &Json,
        base: Base,
    ) -> Result<(), Fault> {
        let parts = || argument.as_object().into_iter().flatten();
        let mut members = value.as_object().into_iter().flatten();
        let mut items = value.as_array().into_iter().flatten();
        let budget = self.budget;
        let mut apply = |schema: &Json, value: &Json| self.enter(schema, value, base);
        match keyword {
            "$ref" | "$dynamicRef" | "$recursiveRef" => {
                let reference = argument.as_str().unwrap_or_default();
                let target = base.and_then(|base| match keyword {
                    "$ref" => base.lookup(reference).ok(),
                    "$dynamicRef" => base.lookup_dynamic_ref(reference).ok(),
                    _ => base.lookup_recursive_ref().ok(),
                });
                // The validator compiled, so it does not follow a reference that leads nowhere.
                target.map_or(Ok(()), |to| {
                    self.visit(to.contents(), value, Some(to.resolver()))
                })
            }
            "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => apply(argument, value),
            "dependencies" | "dependentSchemas" => {
                parts().try_for_each(|(_, part)| apply(part, value))
            }
            "properties" => members
                .filter_map(|(key, member)| Some((argument.get(key)?, member)))
                .try_for_each(|(part, member)| apply(part, member)),
            // What a search costs shows only by trying it, here under the clock.
            "patternProperties" => members.try_for_each(|(key, member)| {
                parts().try_for_each(|(pattern, part)| {
                    let applies = patterns::is_match(pattern, key, budget)?;
                    apply(if applies { part } else { &Json::Null }, member)
                })
            }),
            "additionalProperties" | "unevaluatedProperties" => members
                .filter(|(key, _)| schema.get("properties").and_then(|p| p.get(key)).is_none())
                .try_for_each(|(_, member)| apply(argument, member)),
            "propertyNames" => members.try_for_each(|(key, _)| apply(argument, &key[..].into())),
            "prefixItems" | "items" if argument.is_array() => {
                let mut pairs = argument.as_array().into_iter().flatten().zip(items);
                pairs.try_for_each(|(part, item)| apply(part, item))
            }
            "items" | "additionalItems" | "unevaluatedItems" | "contains" => {
                items.try_for_each(|item| apply(argument, item))
            }
            _ => Ok(()),
        }
    }
}

/// The work of a keyword that grows with its argument or with the value.
fn own_steps(keyword: &str, argument: &Json, value: &Json) -> usize {
    let members = |value: &Json| value.as_object().map_or(0, Map::len);
    match keyword {
        "enum" | "const" | "required" | "dependentRequired" => size(argument),
        "uniqueItems" => size(value),
        "properties" => members(value) + members(argument),
        "additionalProperties" | "unevaluatedProperties" => members(value),
        "minLength" | "maxLength" | "format" | "contentEncoding" | "contentMediaType"
            if value.is_string() =>
        {
            size(value)
        }
        "$ref" | "$dynamicRef" | "$recursiveRef" | "multipleOf" => SLOW_KEYWORD + size(argument),
        _ => 0,
    }
}

/// The steps to read all of a value.
fn size(value: &Json) -> usize {
    1 + match value {
        Json::String(text) => text.len() / BYTES_PER_STEP,
        Json::Array(items) => items.iter().map(size).sum(),
        Json::Object(map) => (map.iter())
            .map(|(key, member)| key.len() / BYTES_PER_STEP + size(member))
            .sum(),
        _ => 0,
    }
}
