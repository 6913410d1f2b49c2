//! Go templates with the functions of Sprig and Helm.

mod budget;
pub mod constraint;
mod context;
mod error;
mod function;
pub mod functions;
pub mod generated;
mod host;
mod stack;
mod value;

pub use budget::Budget;
pub use context::Context;
pub use error::{Details, Error, Fault, Place};
pub use function::{Args, Body, Function, Outcome, Param};
pub use host::{Host, Lookup};
pub use value::{
    List, ListType, Map, MapType, Marshalled, Object, Runes, Str, Value, WeakMap, runes,
};
