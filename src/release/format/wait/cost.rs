//! An upper bound on the work of an evaluation.
//!
//! The interpreter can be neither metered nor interrupted, so this walks the expression beforehand,
//! with the size of each value in place of the value. It also meets every name, and checks it.

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue};
use serde_json::Value as Json;

use super::WaitError;

/// Besides operators, whose names begin with no letter.
const FUNCTIONS: [&str; 13] = [
    "bool",
    "bytes",
    "contains",
    "double",
    "dyn",
    "endsWith",
    "int",
    "matches",
    "size",
    "startsWith",
    "string",
    "type",
    "uint",
];
const TYPES: [&str; 10] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
];
/// Each call of `matches` compiles its pattern, and a short pattern can be a large automaton.
const PATTERN_COST: f64 = 50_000.0;
/// Text is copied and compared many bytes at a time.
const BYTES_PER_STEP: f64 = 16.0;

/// What is known of a value.
#[derive(Clone)]
enum Shape<'a> {
    /// It is one of these parts of the objects.
    Among(Vec<&'a Json>),
    /// It is computed.
    Bounded(Bound),
}

#[derive(Clone, Copy, Default)]
struct Bound {
    /// The steps that a copy takes.
    size: f64,
    /// The length of the longest list or map in it.
    items: f64,
}

const SCALAR: Bound = Bound {
    size: 1.0,
    items: 0.0,
};

#[expect(clippy::cast_precision_loss, reason = "an estimate")]
fn count(length: usize) -> f64 {
    length as f64
}

impl Bound {
    fn of(json: &Json) -> Self {
        match json {
            Json::String(text) => Self::text(text.len()),
            Json::Array(items) => Self::collection(items.iter().map(Self::of)),
            Json::Object(fields) => Self::collection(
                (fields.iter()).map(|(name, value)| Self::of(value).plus(Self::text(name.len()))),
            ),
            Json::Null | Json::Bool(_) | Json::Number(_) => SCALAR,
        }
    }

    fn text(bytes: usize) -> Self {
        Self {
            size: 1.0 + count(bytes) / BYTES_PER_STEP,
            items: 0.0,
        }
    }

    fn collection(members: impl ExactSizeIterator<Item = Self>) -> Self {
        let empty = Self {
            size: 1.0,
            items: count(members.len()),
        };
        members.fold(empty, |all, member| Self {
            size: all.size + member.size,
            items: all.items.max(member.items),
        })
    }

    fn plus(self, other: Self) -> Self {
        Self {
            size: self.size + other.size,
            items: self.items + other.items,
        }
    }

    fn max(self, other: Self) -> Self {
        Self {
            size: self.size.max(other.size),
            items: self.items.max(other.items),
        }
    }
}

impl Shape<'_> {
    fn bound(&self) -> Bound {
        match self {
            Self::Among(parts) => parts
                .iter()
                .map(|part| Bound::of(part))
                .fold(SCALAR, Bound::max),
            Self::Bounded(bound) => *bound,
        }
    }

    /// The number of iterations of a loop over this value, and the shape of what it visits: a
    /// list's items, or a map's keys.
    fn turns(&self) -> (f64, Self) {
        if let Self::Among(parts) = self
            && !parts.iter().any(|part| part.is_object())
        {
            let lists = parts.iter().filter_map(|part| part.as_array());
            let longest = lists.clone().map(Vec::len).max().unwrap_or(0);
            return (count(longest), Self::Among(lists.flatten().collect()));
        }
        (self.bound().items, Self::Bounded(self.bound()))
    }
}

/// The bound, for variables that stand for these objects.
pub(super) fn estimate<'a>(
    expression: &'a IdedExpr,
    objects: impl Iterator<Item = (&'a str, &'a Json)>,
) -> Result<f64, WaitError> {
    let scope = objects.map(|(key, object)| (key, Shape::Among(vec![object])));
    let mut walk = Walk {
        scope: scope.collect(),
        steps: 0.0,
    };
    walk.read(expression)?;
    // Infinity times zero iterations is NaN, which must not count as a small cost.
    Ok(if walk.steps.is_nan() {
        f64::INFINITY
    } else {
        walk.steps
    })
}

struct Walk<'a> {
    /// The innermost variable last.
    scope: Vec<(&'a str, Shape<'a>)>,
    steps: f64,
}

impl<'a> Walk<'a> {
    /// Evaluates, and counts a copy of the result.
    fn read(&mut self, expression: &'a IdedExpr) -> Result<Bound, WaitError> {
        let bound = self.shape(expression)?.bound();
        self.steps += bound.size;
        Ok(bound)
    }

    fn read_all(
        &mut self,
        expressions: impl Iterator<Item = &'a IdedExpr>,
    ) -> Result<Vec<Bound>, WaitError> {
        expressions.map(|each| self.read(each)).collect()
    }

    fn shape(&mut self, expression: &'a IdedExpr) -> Result<Shape<'a>, WaitError> {
        self.steps += 1.0;
        Ok(Shape::Bounded(match &expression.expr {
            Expr::Ident(name) => match self.scope.iter().rfind(|(known, _)| known == name) {
                Some((_, shape)) => return Ok(shape.clone()),
                None if TYPES.contains(&name.as_str()) => SCALAR,
                None => return Err(WaitError::UnknownKey(name.clone())),
            },
            Expr::Select(select) => match self.shape(&select.operand)? {
                _ if select.test => SCALAR,
                Shape::Among(parts) => {
                    let fields = parts.iter().filter_map(|part| part.get(&select.field));
                    return Ok(Shape::Among(fields.collect()));
                }
                Shape::Bounded(whole) => whole,
            },
            Expr::Literal(LiteralValue::String(text)) => Bound::text(text.len()),
            Expr::Literal(LiteralValue::Bytes(bytes)) => Bound::text(bytes.len()),
            Expr::Literal(_) | Expr::Unspecified => SCALAR,
            Expr::List(list) => Bound::collection(self.read_all(list.elements.iter())?.into_iter()),
            Expr::Map(map) => {
                let entries = map.entries.iter().flat_map(|it| parts(&it.expr));
                Bound::collection(self.read_all(entries)?.into_iter())
            }
            Expr::Struct(message) => {
                return Err(WaitError::UnknownFunction(message.type_name.clone()));
            }
            Expr::Call(call) => self.call(call)?,
            Expr::Comprehension(comprehension) => self.repeat(comprehension)?,
        }))
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Bound, WaitError> {
        let name = call.func_name.as_str();
        if name.starts_with(char::is_alphabetic) && !FUNCTIONS.contains(&name) {
            return Err(WaitError::UnknownFunction(name.to_owned()));
        }
        let operands = self.read_all(call.target.as_deref().into_iter().chain(&call.args))?;
        let all = operands.iter().copied().fold(SCALAR, Bound::plus);
        Ok(match name {
            "matches" => {
                self.steps += PATTERN_COST * all.size.sqrt();
                SCALAR
            }
            "_+_" | "_?_:_" | "_[_]" | "bytes" | "dyn" | "string" => all,
            _ => SCALAR,
        })
    }

    /// Every macro's loop either keeps a scalar, or appends to a list in each iteration.
    fn repeat(&mut self, comprehension: &'a ComprehensionExpr) -> Result<Bound, WaitError> {
        let range = self.shape(&comprehension.iter_range)?;
        self.steps += range.bound().size;
        let (turns, item) = range.turns();
        self.read(&comprehension.accu_init)?;

        let (outer_scope, outer_steps) = (self.scope.len(), std::mem::take(&mut self.steps));
        let names = [
            Some(&comprehension.iter_var),
            comprehension.iter_var2.as_ref(),
        ];
        self.scope.extend(
            names
                .into_iter()
                .flatten()
                .map(|name| (name.as_str(), item.clone())),
        );
        self.scope
            .push((&comprehension.accu_var, Shape::Bounded(Bound::default())));
        self.read(&comprehension.loop_cond)?;
        let step = self.read(&comprehension.loop_step)?;
        self.scope.truncate(outer_scope);

        let result = match comprehension.accu_init.expr {
            Expr::List(_) => Bound {
                size: 1.0 + turns * step.size,
                items: turns.max(step.items),
            },
            _ => SCALAR,
        };
        self.steps = outer_steps + turns * (self.steps + result.size);
        Ok(result)
    }
}

/// The expressions in an entry of a map or a message.
pub(super) fn parts(entry: &EntryExpr) -> Vec<&IdedExpr> {
    match entry {
        EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
        EntryExpr::StructField(field) => vec![&field.value],
    }
}
