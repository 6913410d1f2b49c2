//! What templates compute with: Go's values, with the types that show through.
//!
//! Values are cheap to clone and belong to one thread. Maps are shared and mutable, as in Go.

mod collections;
mod json;
mod marks;
pub(super) mod meter;
mod object;
mod string;

use std::rc::Rc;

pub(super) use collections::WeakMap;
pub use collections::{List, ListType, Map, MapType};
pub use marks::ReadMark;
pub use object::{Marshalled, Object};
pub use string::{Runes, Str, runes};

/// A Go value.
#[derive(Clone, Debug, Default)]
pub enum Value {
    /// The nil interface.
    #[default]
    Nil,
    /// `bool`
    Bool(bool),
    /// `int`: a literal, a length, an index.
    Int(i64),
    /// `int64`: what `--set` and arithmetic give.
    Int64(i64),
    /// `uint64`
    Uint64(u64),
    /// `uint8`: what indexing a string gives.
    Byte(u8),
    /// `float64`: every number of a values file.
    Float(f64),
    /// `complex128`, as its real and imaginary part. Only literals make one.
    Complex(f64, f64),
    /// `string`
    String(Str),
    /// `[]byte`
    Bytes(Str),
    /// Any other slice.
    List(List),
    /// A map with string keys.
    Map(Map),
    /// A struct, a pointer to one, or a named type with methods.
    Object(Rc<dyn Object>),
}

impl Value {
    /// Wraps an object.
    pub fn object(object: impl Object) -> Self {
        Self::Object(Rc::new(object))
    }

    /// A `[]string`.
    pub fn strings<S: Into<Str>>(items: impl IntoIterator<Item = S>) -> Self {
        let items = items.into_iter().map(|item| Self::String(item.into()));
        List::typed(ListType::Strings, items.collect()).into()
    }

    /// The object inside, if it is a `T`.
    pub fn downcast<T: Object>(&self) -> Option<&T> {
        match self {
            Self::Object(object) => (&**object as &dyn std::any::Any).downcast_ref(),
            _ => None,
        }
    }

    /// The value without its named type: the map behind `.Files`, the number behind a duration.
    pub fn plain(&self) -> std::borrow::Cow<'_, Self> {
        use std::borrow::Cow;
        match self {
            Self::Object(object) => object.underlying().map_or(Cow::Borrowed(self), Cow::Owned),
            _ => Cow::Borrowed(self),
        }
    }

    /// The number, if it has one of Go's integer types.
    pub fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Int(number) | Self::Int64(number) => Some(number.into()),
            Self::Uint64(number) => Some(number.into()),
            Self::Byte(number) => Some(number.into()),
            _ => None,
        }
    }

    pub(super) fn is_collection(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_))
    }

    /// Whether `if` takes its first branch. Sprig's `empty` is the opposite.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(number) | Self::Int64(number) => *number != 0,
            Self::Uint64(number) => *number != 0,
            Self::Byte(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Complex(real, imaginary) => *real != 0.0 || *imaginary != 0.0,
            Self::String(text) | Self::Bytes(text) => !text.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Object(object) => object.underlying().is_none_or(|value| value.is_true()),
        }
    }

    /// The type as Go's `%T` prints it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Uint64(_) => "uint64",
            Self::Byte(_) => "uint8",
            Self::Float(_) => "float64",
            Self::Complex(..) => "complex128",
            Self::String(_) => "string",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => list.list_type().name(),
            Self::Map(map) => map.map_type().name(),
            Self::Object(object) => object.type_name(),
        }
    }

    /// The kind as Go's reflection names it.
    pub fn kind_name(&self) -> &'static str {
        match &*self.plain() {
            Self::Nil => "invalid",
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Object(object) if object.type_name().starts_with('*') => "ptr",
            Self::Object(_) => "struct",
            scalar => scalar.type_name(),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

// Integers are left out: the caller has to say which of Go's types it means.
value_from! {
    bool => Bool, f64 => Float, List => List, Map => Map,
    Str => String, &Str => String, &str => String, String => String, &[u8] => String, Vec<u8> => String,
}
