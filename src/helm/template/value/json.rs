//! Conversions between template values and the JSON data of the other modules.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Number, Value as Json};

use super::{List, Map, Marshalled, Value};
use crate::helm::template::{Budget, Fault, stack};

impl From<&Json> for Value {
    /// Integers become `int64`, and other numbers `float64`.
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Nil,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => number.as_i64().map_or_else(
                || Self::Float(number.as_f64().unwrap_or(f64::NAN)),
                Self::Int64,
            ),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => {
                stack::ensure(|| items.iter().map(Self::from).collect::<List>()).into()
            }
            Json::Object(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| (key.as_str(), Self::from(value)));
                stack::ensure(|| entries.collect::<Map>()).into()
            }
        }
    }
}

impl Value {
    /// The data that Go's JSON encoder would write. Numbers stay integers or floats.
    ///
    /// A value that JSON cannot hold gives [`Fault::Message`]. A cyclic or huge one gives a fault
    /// for which [`Fault::is_fatal`] holds.
    pub fn to_json(&self, budget: &Budget) -> Result<Json, Fault> {
        Converter { budget, bytes: 0 }.convert(self)
    }
}

struct Converter<'a> {
    budget: &'a Budget,
    /// The size so far. Shared parts are copied once for each mention, so it can far exceed the value's.
    bytes: usize,
}

impl Converter<'_> {
    fn charge(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bytes += bytes;
        self.budget.reserve(self.bytes)
    }

    fn convert(&mut self, value: &Value) -> Result<Json, Fault> {
        let budget = self.budget;
        self.charge(size_of::<Json>())?;
        Ok(match value {
            Value::Nil => Json::Null,
            Value::Bool(value) => (*value).into(),
            Value::Int(number) | Value::Int64(number) => (*number).into(),
            Value::Uint64(number) => (*number).into(),
            Value::Byte(number) => (*number).into(),
            Value::Float(number) => Number::from_f64(*number)
                .ok_or("json: unsupported value: a number that is not finite")?
                .into(),
            Value::Complex(..) => return Err("json: unsupported type: complex128".into()),
            Value::String(text) => {
                self.charge(text.len())?;
                text.to_text().into()
            }
            Value::Bytes(bytes) => {
                self.charge(bytes.len() / 3 * 4)?;
                BASE64_STANDARD.encode(bytes).into()
            }
            Value::List(list) if list.is_nil() => Json::Null,
            Value::List(list) => {
                budget.descend(|| list.iter().map(|item| self.convert(item)).collect())?
            }
            Value::Map(map) if map.is_nil() => Json::Null,
            Value::Map(map) => self.object(
                map.entries()
                    .iter()
                    .map(|(key, value)| (key.to_text().into_owned(), value)),
            )?,
            Value::Object(object) if !object.fits_json() => {
                return Err("json: unsupported value".into());
            }
            Value::Object(object) => match object.marshal() {
                Marshalled::Value(value) => self.convert(&value)?,
                Marshalled::Fields(fields) => {
                    self.object(fields.iter().map(|(key, value)| ((*key).to_owned(), value)))?
                }
            },
        })
    }

    fn object<'v>(
        &mut self,
        entries: impl Iterator<Item = (String, &'v Value)>,
    ) -> Result<Json, Fault> {
        /// The first node of a B-tree.
        const OBJECT_COST: usize = 640;
        self.charge(OBJECT_COST)?;
        let budget = self.budget;
        let entries = entries.map(|(key, value)| {
            self.charge(key.len() + size_of::<(String, Json)>())?;
            Ok((key, self.convert(value)?))
        });
        budget.descend(|| entries.collect())
    }
}
