//! Whether the name of a missing field can have come out of a Secret.
//!
//! That name is the only value that a verdict quotes. In `m.data[s.data.token]` it is the token,
//! and an expression can cut, join or convert the token first. So searching the name for a Secret's
//! values would not do: this follows where the expression takes each key from.

use std::collections::BTreeSet;

use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, IdedExpr, LiteralValue};
use serde_json::Value as Json;

use super::cost::parts;

const INDEX: &str = "_[_]";

/// Whether the object is a Secret or a list of them. All of it counts, since an annotation may
/// repeat its data.
pub(super) fn is_secret(object: &Json) -> bool {
    matches!(object["kind"].as_str(), Some("Secret" | "SecretList"))
}

/// Whether a message may name this missing field. `variables` says of each whether it is a Secret.
pub(super) fn may_show<'a>(
    field: &str,
    expression: &'a IdedExpr,
    variables: impl Iterator<Item = (&'a str, bool)>,
) -> bool {
    let mut walk = Walk {
        scope: variables.collect(),
        written: BTreeSet::new(),
        has_secret_key: false,
    };
    walk.is_secret(expression);
    !walk.has_secret_key || walk.written.contains(field)
}

struct Walk<'a> {
    /// Each variable, and whether its value comes from a Secret. The innermost is last.
    scope: Vec<(&'a str, bool)>,
    /// The fields that the expression spells out. A message shows the expression anyway.
    written: BTreeSet<&'a str>,
    has_secret_key: bool,
}

impl<'a> Walk<'a> {
    /// Whether a Secret has any part in the value.
    fn is_secret(&mut self, expression: &'a IdedExpr) -> bool {
        match &expression.expr {
            Expr::Ident(name) => {
                let variable = self.scope.iter().rfind(|(known, _)| known == name);
                variable.is_some_and(|&(_, is_secret)| is_secret)
            }
            Expr::Select(select) => {
                self.written.insert(&select.field);
                self.is_secret(&select.operand)
            }
            Expr::Literal(_) | Expr::Unspecified => false,
            Expr::List(list) => self.any(&list.elements),
            Expr::Map(map) => self.any(map.entries.iter().flat_map(|it| parts(&it.expr))),
            Expr::Struct(message) => {
                self.any(message.entries.iter().flat_map(|it| parts(&it.expr)))
            }
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.repeat(comprehension),
        }
    }

    /// Visits them all, since each may hold an index.
    fn any(&mut self, expressions: impl IntoIterator<Item = &'a IdedExpr>) -> bool {
        (expressions.into_iter()).fold(false, |found, each| self.is_secret(each) | found)
    }

    fn call(&mut self, call: &'a CallExpr) -> bool {
        let (INDEX, [collection, key]) = (call.func_name.as_str(), &call.args[..]) else {
            return self.any(call.target.as_deref().into_iter().chain(&call.args));
        };
        if let Expr::Literal(LiteralValue::String(name)) = &key.expr {
            self.written.insert(name);
        }
        let is_secret_key = self.is_secret(key);
        self.has_secret_key |= is_secret_key;
        self.is_secret(collection) | is_secret_key
    }

    /// An expression cannot name a macro's accumulator, so only the items need following.
    fn repeat(&mut self, comprehension: &'a ComprehensionExpr) -> bool {
        let is_over_secret = self.is_secret(&comprehension.iter_range);
        let outer = self.scope.len();
        let names = std::iter::once(&comprehension.iter_var).chain(&comprehension.iter_var2);
        (self.scope).extend(names.map(|name| (name.as_str(), is_over_secret)));
        let reads_secret = self.any([
            &comprehension.accu_init,
            &comprehension.loop_cond,
            &comprehension.loop_step,
            &comprehension.result,
        ]);
        self.scope.truncate(outer);
        is_over_secret || reads_secret
    }
}
