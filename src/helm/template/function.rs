//! How a function or method is declared, and how it receives its arguments.

use super::{Context, Fault, Map, Object, Str, Value};

/// What a function returns.
pub type Outcome = Result<Value, Fault>;

/// The code of a function.
pub type Body = fn(&mut Context<'_>, Args<'_>) -> Outcome;

/// The Go type of a parameter. The evaluator converts literals to it, and refuses values of any
/// other type, before the function runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    /// `interface {}`
    Any,
    /// `bool`
    Bool,
    /// `int`. Neither a number from a values file nor the result of `add` is one.
    Int,
    /// `int64`
    Int64,
    /// `uint32`, which only a literal can be. Read it with [`Args::int`].
    Uint32,
    /// `float64`
    Float,
    /// `string`
    String,
    /// `map[string]interface {}`, which may be nil.
    Map,
    /// `[]interface {}`, which may be nil. Read it with [`Args::list`].
    List,
    /// Exactly the type of this name, such as `time.Time`.
    Named(&'static str),
}

/// A template function, or a method of an [`Object`].
#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// What templates call it.
    pub name: &'static str,
    /// The parameters that every call has.
    pub params: &'static [Param],
    /// The type of any further arguments.
    pub rest: Option<Param>,
    /// Its code.
    pub body: Body,
}

impl Function {
    /// A function with exactly these parameters.
    pub const fn new(name: &'static str, params: &'static [Param], body: Body) -> Self {
        Self {
            name,
            params,
            rest: None,
            body,
        }
    }

    /// A function that takes any number of `rest` after `params`.
    pub const fn variadic(
        name: &'static str,
        params: &'static [Param],
        rest: Param,
        body: Body,
    ) -> Self {
        Self {
            name,
            params,
            rest: Some(rest),
            body,
        }
    }

    /// The same function under another name.
    #[must_use]
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }
}

/// The arguments of a call, already checked against the function's parameters.
///
/// # Panics
///
/// Each accessor panics if the function did not declare that parameter with that type. That is a
/// mistake in the function's declaration, which no template can cause.
#[derive(Clone, Copy, Debug)]
pub struct Args<'a> {
    receiver: &'a Value,
    values: &'a [Value],
}

impl<'a> Args<'a> {
    /// Arguments that the caller has checked. The receiver of a plain function is nil.
    pub(super) fn new(receiver: &'a Value, values: &'a [Value]) -> Self {
        Self { receiver, values }
    }

    /// All of them, the piped one last.
    pub fn all(self) -> &'a [Value] {
        self.values
    }

    /// An argument of any type.
    pub fn value(self, index: usize) -> &'a Value {
        &self.values[index]
    }

    /// A `string` argument, as bytes.
    pub fn str(self, index: usize) -> &'a Str {
        match self.value(index) {
            Value::String(text) => text,
            other => undeclared(other),
        }
    }

    /// A `string` argument, with U+FFFD for each byte that is not UTF-8.
    pub fn text(self, index: usize) -> std::borrow::Cow<'a, str> {
        self.str(index).to_text()
    }

    /// An integer argument.
    pub fn int(self, index: usize) -> i64 {
        match self.value(index) {
            Value::Int(number) | Value::Int64(number) => *number,
            other => undeclared(other),
        }
    }

    /// A `float64` argument.
    pub fn float(self, index: usize) -> f64 {
        match self.value(index) {
            Value::Float(number) => *number,
            other => undeclared(other),
        }
    }

    /// A `bool` argument.
    pub fn bool(self, index: usize) -> bool {
        match self.value(index) {
            Value::Bool(value) => *value,
            other => undeclared(other),
        }
    }

    /// A map argument.
    pub fn map(self, index: usize) -> &'a Map {
        match self.value(index) {
            Value::Map(map) => map,
            other => undeclared(other),
        }
    }

    /// A slice argument.
    pub fn list(self, index: usize) -> &'a [Value] {
        match self.value(index) {
            Value::List(list) => list,
            other => undeclared(other),
        }
    }

    /// An argument declared as [`Param::Named`] with the name of `T`.
    pub fn object<T: Object>(self, index: usize) -> &'a T {
        let value = self.value(index);
        value.downcast().unwrap_or_else(|| undeclared(value))
    }

    pub(super) fn receiver_value(self) -> &'a Value {
        self.receiver
    }

    /// The object whose method this is.
    pub fn receiver<T: Object>(self) -> &'a T {
        self.receiver
            .downcast()
            .unwrap_or_else(|| undeclared(self.receiver))
    }
}

#[track_caller]
fn undeclared(value: &Value) -> ! {
    unreachable!(
        "a function reads a {} as a type that it did not declare",
        value.type_name()
    )
}
