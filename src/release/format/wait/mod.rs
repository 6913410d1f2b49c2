//! The CEL expressions of waits.

mod cost;
mod error;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use cel::parser::{Expression, Parser};
use cel::{Context, ExecutionError, Value};
use serde_json::Value as Json;

pub use self::error::WaitError;
use self::error::{MAX_BYTES, MAX_COST};
use self::secrets::{is_secret, may_show};
use crate::release::Wait;

const MAX_DEPTH: u16 = 32;
/// The parser and the interpreter recurse, with large frames.
const STACK_BYTES: usize = 32 << 20;

/// What an expression says about the objects as they are now. No variant quotes a Secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is true.
    Holds,
    /// It is false.
    False,
    /// It needs the object with this key, which does not exist.
    LacksObject(String),
    /// It needs a field of this name, which is not there.
    LacksField(String),
    /// It needs a field that is not there, and whose name may be made from a Secret.
    LacksWithheldField,
    /// A value is not yet of a type or size that it can work with.
    Undecided,
}

impl Wait {
    /// Finds what is wrong whatever the objects will be.
    pub fn check(&self) -> Result<(), WaitError> {
        self.evaluate(&BTreeMap::new()).map(drop)
    }

    /// Evaluates the expression over those of its objects that exist, by key.
    pub fn evaluate(&self, objects: &BTreeMap<String, Json>) -> Result<Verdict, WaitError> {
        stacker::grow(STACK_BYTES, || self.interpret(&self.parse()?, objects))
    }

    /// The same for several sets of objects. The expression is parsed once.
    pub fn evaluate_each(
        &self,
        sets: impl Iterator<Item = BTreeMap<String, Json>>,
    ) -> Result<Vec<Verdict>, WaitError> {
        stacker::grow(STACK_BYTES, || {
            let expression = self.parse()?;
            sets.map(|it| self.interpret(&expression, &it)).collect()
        })
    }

    fn interpret(
        &self,
        expression: &Expression,
        objects: &BTreeMap<String, Json>,
    ) -> Result<Verdict, WaitError> {
        let keys = self.objects.iter().map(|object| &object.key);
        let scope = keys.map(|key| (key.as_str(), objects.get(key).unwrap_or(&Json::Null)));
        if cost::estimate(expression, scope)? > MAX_COST {
            return Err(WaitError::TooCostly);
        }
        let mut context = Context::default();
        for (key, object) in objects {
            context.add_variable_from_value(key, to_cel(object));
        }
        match context.resolve(expression) {
            Ok(Value::Bool(true)) => Ok(Verdict::Holds),
            Ok(Value::Bool(false)) => Ok(Verdict::False),
            Ok(_) => Err(WaitError::NotBoolean),
            Err(ExecutionError::NoSuchKey(field)) => {
                let variables = objects.iter().map(|(key, it)| (&**key, is_secret(it)));
                Ok(if may_show(&field, expression, variables) {
                    Verdict::LacksField(field.to_string())
                } else {
                    Verdict::LacksWithheldField
                })
            }
            Err(ExecutionError::UndeclaredReference(name)) => {
                let key = name.split('.').next().unwrap_or_default();
                Ok(Verdict::LacksObject(key.to_owned()))
            }
            // The interpreter's own messages quote their operands.
            Err(_) => Ok(Verdict::Undecided),
        }
    }

    fn parse(&self) -> Result<Expression, WaitError> {
        if self.conditions.len() > MAX_BYTES {
            return Err(WaitError::TooLong);
        }
        let parser = Parser::new().max_recursion_depth(MAX_DEPTH);
        parser.parse(&self.conditions).map_err(|found| {
            let first = found.errors.first();
            WaitError::Syntax(first.map_or_else(String::new, |error| match &error.source {
                Some(cause) if error.pos == (0, 0) => cause.to_string(),
                _ => format!("at {}:{} of it, {}", error.pos.0, error.pos.1, error.msg),
            }))
        })
    }
}

/// Whole numbers become `int`, as they do in Kubernetes' own CEL.
fn to_cel(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => {
            (number.as_i64()).map_or_else(|| number.as_f64().into(), Value::Int)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Json::Object(fields) => (fields.iter())
            .map(|(name, value)| (name.clone(), to_cel(value)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}
