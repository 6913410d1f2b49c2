//! A template outside any chart, such as a stack's values template.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::eval::Dialect;
use super::reads::{DataPath, reads};
use super::{Context, Error, Host, Template, Templates, Value};
use crate::limits::Limits;

/// One file with Go's own treatment of missing keys: they print `<no value>`, and so do their fields.
#[derive(Debug)]
pub struct Standalone {
    name: String,
    template: Template,
}

/// What a [`Standalone`] printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Printed {
    /// The text, with U+FFFD for bytes that are not UTF-8.
    pub text: String,
    /// The actions that printed `<no value>`, each once, in the order of the file.
    pub missing: Vec<Missing>,
}

/// An action that had no value to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Missing {
    /// Its pipeline, as written.
    pub expression: String,
    /// Its line, from 1.
    pub line: usize,
}

impl Standalone {
    /// Parses the file.
    pub fn parse(name: &str, source: &str) -> Result<Self, Error> {
        Ok(Self {
            name: name.to_owned(),
            template: Template::parse(name, source.as_bytes())?,
        })
    }

    /// The parts of its data that its output may depend on.
    pub fn reads(&self) -> BTreeSet<DataPath> {
        reads(&self.template.tree.main)
    }

    /// Executes it with `data` as the dot. Whole numbers in `data` are `int64`.
    pub fn render(
        &self,
        data: &Json,
        host: &mut Host<'_>,
        limits: &Limits,
    ) -> Result<Printed, Error> {
        let templates = Templates::new([(self.name.clone(), &self.template)]);
        let mut context = Context::new(&templates, host, limits);
        context.dialect = Dialect::Go {
            missing: BTreeMap::new(),
        };
        let text = context.render(&self.name, &Value::from(data))?;
        let mut missing = Vec::new();
        if let Dialect::Go { missing: noted } = context.dialect {
            // One pass over the source numbers all their lines.
            let (mut offset, mut line) = (0, 1);
            for (span, expression) in noted {
                let start = span.range().start;
                line += memchr::memchr_iter(b'\n', &self.template.source[offset..start]).count();
                offset = start;
                missing.push(Missing { expression, line });
            }
        }
        Ok(Printed {
            text: String::from_utf8_lossy(&text).into_owned(),
            missing,
        })
    }
}
