//! A Go struct without methods.

use crate::helm::template::{Marshalled, Object, Value};

pub(super) struct Record {
    type_name: &'static str,
    fields: Vec<Field>,
}

struct Field {
    name: &'static str,
    /// Its name in JSON, unless it is left out.
    key: Option<&'static str>,
    value: Value,
}

impl Record {
    pub fn new(type_name: &'static str) -> Self {
        Self {
            type_name,
            fields: Vec::new(),
        }
    }

    /// Adds a field that JSON shows as `key`.
    pub fn with(mut self, name: &'static str, key: &'static str, value: impl Into<Value>) -> Self {
        self.fields.push(Field {
            name,
            key: Some(key),
            value: value.into(),
        });
        self
    }

    /// Adds a field that JSON shows as `key` unless it is empty.
    pub fn optional(
        mut self,
        name: &'static str,
        key: &'static str,
        value: impl Into<Value>,
    ) -> Self {
        let value: Value = value.into();
        self.fields.push(Field {
            name,
            key: value.is_true().then_some(key),
            value,
        });
        self
    }

    /// Adds a field that JSON never shows.
    pub fn private(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        let (key, value) = (None, value.into());
        self.fields.push(Field { name, key, value });
        self
    }

    pub fn json_fields(&self) -> Vec<(&'static str, Value)> {
        let shown = |field: &Field| Some((field.key?, field.value.clone()));
        self.fields.iter().filter_map(shown).collect()
    }
}

impl Object for Record {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        self.fields
            .iter()
            .map(|field| (field.name, field.value.clone()))
            .collect()
    }

    fn field(&self, name: &str) -> Option<Value> {
        let field = self.fields.iter().find(|field| field.name == name)?;
        Some(field.value.clone())
    }

    fn marshal(&self) -> Marshalled {
        Marshalled::Fields(self.json_fields())
    }
}

impl From<Record> for Value {
    fn from(record: Record) -> Self {
        Self::object(record)
    }
}
