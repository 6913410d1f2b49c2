//! The syntax of Go templates, and the tree that the evaluator walks.
//!
//! Parsing does all the name resolution that it can: variables become slots of a frame, and
//! functions become pointers.

mod expression;
mod lexer;
mod literal;
mod parser;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(super) use parser::parse;

use super::{Function, Str};

/// A range of bytes in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// The parser refuses sources that are too long for this.
    fn new(start: usize, end: usize) -> Self {
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        Self {
            start: narrow(start),
            end: narrow(end),
        }
    }

    fn to(self, last: Self) -> Self {
        Self {
            start: self.start,
            end: last.end,
        }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Debug)]
pub(super) struct SyntaxError {
    pub offset: usize,
    pub problem: Problem,
}

#[derive(Debug)]
pub(super) enum Problem {
    Malformed(String),
    /// The tree would take more memory than it was given.
    TooLarge,
}

type Parsed<T> = Result<T, Box<SyntaxError>>;

fn fail<T>(offset: usize, message: impl Into<String>) -> Parsed<T> {
    Err(Box::new(SyntaxError {
        offset,
        problem: Problem::Malformed(message.into()),
    }))
}

/// One parsed source.
#[derive(Debug)]
pub(super) struct Tree {
    /// What stands outside every `define`.
    pub main: Definition,
    pub definitions: foldhash::HashMap<Str, Definition>,
    /// An estimate of the memory that it takes.
    pub bytes: usize,
    /// Where it first names a function that not every Helm has, and that name.
    pub new_function: Option<(usize, &'static str)>,
}

/// Something that can be executed with a dot.
#[derive(Debug)]
pub(super) struct Definition {
    pub body: Block,
    /// The size of its frame. Slot 0 is `$`.
    pub slots: usize,
    /// Its declarations in parentheses, in the order in which they end.
    pub skippable: Box<[Skippable]>,
    /// It holds only white space, so it does not replace another definition of its name.
    pub is_blank: bool,
}

/// A declaration that `and` or `or` may skip. Its name then keeps its earlier meaning.
#[derive(Clone, Copy, Debug)]
pub(super) struct Skippable {
    pub end: usize,
    pub declared: Variable,
    pub earlier: Variable,
}

pub(super) type Block = Box<[Node]>;

#[derive(Debug)]
pub(super) enum Node {
    Text(Span),
    /// Printed, unless it sets a variable.
    Action(Pipeline),
    Choice(Box<Choice>),
    Range(Box<Loop>),
    Template(Box<Invocation>),
    Break,
    Continue,
}

/// `if` or `with`, and its chain of `else if` or `else with`.
#[derive(Debug)]
pub(super) struct Choice {
    pub moves_dot: bool,
    pub arms: Box<[(Pipeline, Block)]>,
    pub otherwise: Block,
}

#[derive(Debug)]
pub(super) struct Loop {
    pub over: Pipeline,
    pub body: Block,
    pub otherwise: Block,
}

#[derive(Debug)]
pub(super) struct Invocation {
    pub name: Str,
    pub dot: Option<Pipeline>,
    pub span: Span,
}

#[derive(Debug)]
pub(super) struct Pipeline {
    /// The variables that it declares or assigns: two at most.
    pub targets: Box<[Variable]>,
    pub declares: bool,
    /// Never empty.
    pub commands: Box<[Command]>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Variable {
    Slot(usize),
    /// Go's parser accepts the name here, but no declaration of it can have run.
    Undefined,
}

#[derive(Debug)]
pub(super) struct Command {
    pub head: Operand,
    pub arguments: Box<[Operand]>,
    pub span: Span,
}

/// A term, and the fields or methods after it.
#[derive(Debug)]
pub(super) struct Operand {
    pub term: Term,
    pub fields: Box<[Field]>,
    pub span: Span,
}

/// The name of a key, field or method. Always UTF-8.
pub(super) type Field = Str;

#[derive(Debug)]
pub(super) enum Term {
    Dot,
    Variable(Variable),
    Literal(Literal),
    Function(&'static Function),
    /// `and` stops at the first false argument, and `or` at the first true one.
    ShortCircuit {
        stops_at: bool,
    },
    Pipeline(Box<Pipeline>),
}

#[derive(Debug)]
pub(super) enum Literal {
    Nil,
    Bool(bool),
    String(Str),
    Number(Number),
}

/// An untyped constant. The parameter that receives it decides its type; the variant is the type
/// that it has otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Int(i64),
    /// Too large for an `int`.
    Unsigned(u64),
    Float(f64),
    Complex(f64, f64),
}
