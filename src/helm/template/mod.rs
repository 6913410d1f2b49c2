//! Go templates with the functions of Sprig and Helm.
//!
//! A file is parsed once into a [`Template`], which any thread may share. A render gathers its
//! files into [`Templates`] and executes them through one [`Context`], which holds it to its
//! limits. Time, randomness and cluster objects come only from the caller's [`Host`].

mod budget;
#[cfg(test)]
mod cases;
pub mod constraint;
mod context;
mod error;
mod eval;
mod excerpt;
mod format;
mod function;
pub mod functions;
pub mod generated;
mod host;
mod number;
mod reads;
mod set;
mod stack;
mod standalone;
mod syntax;
#[cfg(test)]
mod tests;
mod unicode;
mod value;

pub use budget::Budget;
pub use context::Context;
pub use error::{Details, Error, Fault, Place};
pub use excerpt::Excerpt;
pub use function::{Args, Body, Function, Outcome, Param};
pub use host::{Host, Lookup};
pub use reads::DataPath;
pub use set::{Template, TemplateParser, Templates};
pub use standalone::{Missing, Printed, Standalone};
pub use value::{
    List, ListType, Map, MapType, Marshalled, Object, ReadMark, Runes, Str, Value, runes,
};
