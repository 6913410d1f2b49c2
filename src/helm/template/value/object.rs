//! Values that stand for Go structs and named types.

use std::any::Any;
use std::fmt;

use super::Value;
use crate::helm::template::Function;

/// A Go struct, a pointer to one, or a named type with methods.
pub trait Object: Any {
    /// The type as `%T` prints it, such as `time.Time` or `*semver.Version`.
    fn type_name(&self) -> &'static str;

    /// The exported fields, in the order of their declaration.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// The fields that printing shows, which may be private.
    fn printed_fields(&self) -> Vec<(&'static str, Value)> {
        self.fields()
    }

    /// One field. Override this where building all of them is costly.
    fn field(&self, name: &str) -> Option<Value> {
        self.fields()
            .into_iter()
            .find_map(|(field, value)| (field == name).then_some(value))
    }

    /// The methods. Each finds its object through [`Args::receiver`](crate::helm::template::Args::receiver).
    fn methods(&self) -> &'static [Function] {
        &[]
    }

    /// What the type's `String` method returns, if it has one. Printing uses it.
    fn display(&self) -> Option<String> {
        None
    }

    /// What an action prints for the object alone. Go also finds a `String` method with a pointer
    /// receiver there, which `printf` does not.
    fn display_alone(&self) -> Option<String> {
        self.display()
    }

    /// The struct as a function gets it, if it has methods that need its address.
    fn without_address(&self) -> Option<Value> {
        None
    }

    /// For a named type that is no struct, the map, slice or number behind it. `range`, `len`,
    /// `index`, comparisons and truth look at that.
    fn underlying(&self) -> Option<Value> {
        None
    }

    /// What `%#v` prints, for a type with a `GoString` method.
    fn go_syntax(&self) -> Option<String> {
        None
    }

    /// What `deepCopy` makes of a type with private fields, which it leaves zero.
    fn zeroed_copy(&self) -> Option<Value> {
        None
    }

    /// Whether Go's JSON encoder takes it.
    fn fits_json(&self) -> bool {
        true
    }

    /// What JSON and YAML show.
    fn marshal(&self) -> Marshalled {
        self.underlying()
            .map_or_else(|| Marshalled::Fields(self.fields()), Marshalled::Value)
    }
}

/// An object as Go's JSON encoder sees it.
#[derive(Debug)]
pub enum Marshalled {
    /// As this other value.
    Value(Value),
    /// As an object with these keys, in this order.
    Fields(Vec<(&'static str, Value)>),
}

impl fmt::Debug for dyn Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.type_name())
    }
}
