//! `pattern` and `patternProperties`, in Go's syntax as in Helm.

use std::cell::RefCell;

use jsonschema::{Keyword, ValidationError};
use serde_json::{Map, Value as Json};

use crate::helm::template::functions::patterns;
use crate::helm::template::{Budget, Fault};

/// Up to draft 7, the validator refuses a `pattern` that JavaScript could not read.
pub(super) const RENAMED: &str = "x-go-pattern";

thread_local! {
    /// A validator outlives a render, and passes nothing of the caller's to a keyword.
    static BUDGET: RefCell<Option<Budget>> = const { RefCell::new(None) };
}

/// Runs the validator with its searches held to `budget`. Once time is up, they all fail at once.
pub(super) fn within<T>(budget: &Budget, work: impl FnOnce() -> T) -> T {
    BUDGET.set(Some(budget.clone()));
    let result = work();
    BUDGET.set(None);
    result
}

/// Moves each `pattern` under [`RENAMED`], and if `with_keys`, translates the keys of each
/// `patternProperties`. What `const` and `enum` hold is data, and stays.
pub(super) fn adapt(schema: &mut Json, with_keys: bool, budget: &Budget) -> Result<(), Fault> {
    match schema {
        Json::Array(parts) => (parts.iter_mut()).try_for_each(|it| adapt(it, with_keys, budget)),
        Json::Object(map) => {
            if map.get("pattern").is_some_and(Json::is_string) {
                let source = map.remove("pattern").unwrap_or_default();
                map.insert(RENAMED.to_owned(), source);
            }
            if with_keys && let Some(Json::Object(parts)) = map.get_mut("patternProperties") {
                translate_keys(parts, budget)?;
            }
            map.iter_mut()
                .filter(|(key, _)| *key != "const" && *key != "enum")
                .try_for_each(|(_, part)| adapt(part, with_keys, budget))
        }
        _ => Ok(()),
    }
}

/// The validator matches these itself, since `additionalProperties` depends on them.
fn translate_keys(parts: &mut Map<String, Json>, budget: &Budget) -> Result<(), Fault> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"^$_-".contains(&byte);
    for (mut pattern, part) in std::mem::take(parts) {
        if !pattern.bytes().all(is_plain) {
            // Compiling it here shows under the clock what the validator will spend on that.
            patterns::is_match(&pattern, "", budget)?;
            pattern = patterns::portable(&pattern, budget)?;
        }
        // Two spellings of one pattern both apply.
        while parts.contains_key(&pattern) {
            budget.step()?;
            pattern.push_str("(?:)");
        }
        parts.insert(pattern, part);
    }
    Ok(())
}

struct Pattern(String);

pub(super) fn keyword(source: &Json) -> Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'_>> {
    let pattern = Pattern(source.as_str().unwrap_or_default().to_owned());
    match pattern.finds("") {
        Ok(_) => Ok(Box::new(pattern)),
        Err(fault) => Err(ValidationError::schema(fault.to_string())),
    }
}

impl Pattern {
    fn finds(&self, text: &str) -> Result<bool, Fault> {
        BUDGET.with_borrow(|budget| {
            let budget = budget.as_ref().ok_or("no render is under way")?;
            budget.check_clock()?;
            patterns::is_match(&self.0, text, budget)
        })
    }
}

impl<'i> Keyword<'i> for Pattern {
    fn validate(&self, instance: &'i Json) -> Result<(), ValidationError<'i>> {
        let message = match instance.as_str().map(|text| self.finds(text)) {
            None | Some(Ok(true)) => return Ok(()),
            Some(Ok(false)) => format!("the value does not match {:?}", self.0),
            Some(Err(fault)) => fault.to_string(),
        };
        Err(ValidationError::custom(message))
    }

    fn is_valid(&self, instance: &'i Json) -> bool {
        instance
            .as_str()
            .is_none_or(|text| self.finds(text) == Ok(true))
    }
}
