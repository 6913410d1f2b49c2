//! Walks a parsed template. This file runs the statements.

mod argument;
mod expression;
mod variables;

use std::collections::BTreeMap;

pub(super) use variables::Slot;

use super::context::NO_VALUE;
use super::number::from_length;
use super::set::{Source, TextSource, Unit};
use super::syntax::{Choice, Loop, Node, Skippable, Span};
use super::{Context, Error, Value, format, stack};

/// What a variable, the dot or an expression holds.
///
/// Go has two kinds of nothing. A map or a list hands out a nil, which has no fields. A pipeline
/// turns that into no value at all, here `None`, whose every field is again no value. That is why
/// `.absent.x` fails where `(.absent).x` does not.
pub(super) type Held = Option<Value>;

/// A value as it leaves a pipeline.
pub(super) fn settle(value: Value) -> Held {
    (!matches!(value, Value::Nil)).then_some(value)
}

/// How missing keys behave.
pub(super) enum Dialect {
    /// They are nil, and print nothing.
    Helm,
    /// They are no value, and print `<no value>`. The actions that did so are noted by position.
    Go { missing: BTreeMap<Span, String> },
}

/// A running definition.
struct Frame<'t> {
    source: Source<'t>,
    skippable: &'t [Skippable],
    /// Where its variables begin in [`Context::slots`].
    base: usize,
}

enum Flow {
    Next,
    Break,
    Continue,
}

/// An upper bound on the stack that one level of blocks or parentheses takes in a release build.
const LEVEL_BYTES: usize = 2048;

impl Context<'_> {
    pub(super) fn execute(&mut self, unit: Unit<'_>, dot: &Held) -> Result<(), Error> {
        let frame = Frame {
            source: unit.source,
            skippable: &unit.definition.skippable,
            base: self.slots.len(),
        };
        let frame_bytes = unit.definition.slots * size_of::<Slot>();
        self.slots.push(Slot::Set(dot.clone()));
        self.slots
            .resize(frame.base + unit.definition.slots, Slot::Set(None));
        self.budget.hold(frame_bytes);
        let result = self.block(&frame, &unit.definition.body, dot);
        self.budget.release(frame_bytes);
        self.slots.truncate(frame.base);
        result.map(|_| ())
    }

    /// Recurses, with the stack growing as needed and counting as the render's memory.
    #[inline]
    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.budget.hold(LEVEL_BYTES);
        let result = stack::ensure(|| work(self));
        self.budget.release(LEVEL_BYTES);
        result
    }

    fn block(&mut self, frame: &Frame<'_>, nodes: &[Node], dot: &Held) -> Result<Flow, Error> {
        self.deeper(|cx| {
            for node in nodes {
                match cx.node(frame, node, dot)? {
                    Flow::Next => {}
                    jump => return Ok(jump),
                }
            }
            Ok(Flow::Next)
        })
    }

    fn node(&mut self, frame: &Frame<'_>, node: &Node, dot: &Held) -> Result<Flow, Error> {
        let source = &frame.source;
        match node {
            Node::Text(span) => self
                .write(&source.text[span.range()])
                .map_err(|fault| source.error(span.range().start, String::new(), fault))?,
            Node::Action(pipeline) => {
                let value = self.pipeline(frame, pipeline, dot)?;
                if pipeline.targets.is_empty() {
                    self.print(source, pipeline.span, value.as_ref())?;
                }
            }
            Node::Choice(choice) => return self.choice(frame, choice, dot),
            Node::Range(range) => return self.range(frame, range, dot),
            Node::Template(call) => {
                let dot = call
                    .dot
                    .as_ref()
                    .map_or(Ok(None), |pipeline| self.pipeline(frame, pipeline, dot))?;
                self.invoke(&call.name, &dot)
                    .map_err(|fault| source.blame(call.span, fault))?;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn print(
        &mut self,
        source: &Source<'_>,
        span: Span,
        value: Option<&Value>,
    ) -> Result<(), Error> {
        let written = match value {
            Some(Value::String(text)) => self.write(text),
            Some(value) => format::action(value, &self.budget).and_then(|text| self.write(&text)),
            None => {
                if let (Dialect::Go { missing }, TextSource::File(_)) =
                    (&mut self.dialect, source.origin)
                {
                    missing.entry(span).or_insert_with(|| source.excerpt(span));
                }
                self.write(NO_VALUE)
            }
        };
        written
            .and_then(|()| self.budget.step())
            .map_err(|fault| source.blame(span, fault))
    }

    fn choice(&mut self, frame: &Frame<'_>, choice: &Choice, dot: &Held) -> Result<Flow, Error> {
        for (condition, body) in &choice.arms {
            let value = self.pipeline(frame, condition, dot)?;
            if value.as_ref().is_some_and(Value::is_true) {
                return self.block(frame, body, if choice.moves_dot { &value } else { dot });
            }
        }
        if choice.otherwise.is_empty() {
            Ok(Flow::Next)
        } else {
            self.block(frame, &choice.otherwise, dot)
        }
    }

    fn range(&mut self, frame: &Frame<'_>, range: &Loop, dot: &Held) -> Result<Flow, Error> {
        fn numbered(items: impl Iterator<Item = Value>) -> impl Iterator<Item = (Value, Value)> {
            items
                .enumerate()
                .map(|(index, item)| (Value::Int(from_length(index)), item))
        }
        let subject = self.pipeline(frame, &range.over, dot)?.unwrap_or_default();
        let refuse = |message: String| Err(frame.source.blame(range.over.span, message));
        let ran = match &*subject.plain() {
            Value::Nil => false,
            Value::List(list) => self.turns(frame, range, &mut numbered(list.iter().cloned()))?,
            Value::Bytes(bytes) => self.turns(
                frame,
                range,
                &mut numbered(bytes.iter().copied().map(Value::Byte)),
            )?,
            Value::Map(map) => {
                // The body may change the map, so it walks a copy.
                let entries: Vec<_> = map
                    .entries()
                    .iter()
                    .map(|(key, item)| (key.into(), item.clone()))
                    .collect();
                let bytes = size_of_val(&*entries);
                self.budget.hold(bytes);
                let ran = self.turns(frame, range, &mut entries.into_iter());
                self.budget.release(bytes);
                ran?
            }
            count if count.as_integer().is_some() && range.over.targets.len() > 1 => {
                return refuse("range over an integer sets only one variable".to_owned());
            }
            &Value::Int(count) => {
                self.turns(frame, range, &mut numbered((0..count).map(Value::Int)))?
            }
            &Value::Int64(count) => {
                self.turns(frame, range, &mut numbered((0..count).map(Value::Int64)))?
            }
            &Value::Uint64(count) => {
                self.turns(frame, range, &mut numbered((0..count).map(Value::Uint64)))?
            }
            &Value::Byte(count) => {
                self.turns(frame, range, &mut numbered((0..count).map(Value::Byte)))?
            }
            _ => {
                return refuse(format!(
                    "range can't iterate over a value of type {}",
                    subject.type_name()
                ));
            }
        };
        if ran {
            return Ok(Flow::Next);
        }
        // In Go, a `break` in the `else` ends this range, but a `continue` reaches the one around it.
        Ok(match self.block(frame, &range.otherwise, dot)? {
            Flow::Continue => Flow::Continue,
            Flow::Next | Flow::Break => Flow::Next,
        })
    }

    /// Runs a loop's body for each key and item, and tells whether there was any.
    fn turns(
        &mut self,
        frame: &Frame<'_>,
        range: &Loop,
        entries: &mut dyn Iterator<Item = (Value, Value)>,
    ) -> Result<bool, Error> {
        let mut ran = false;
        for (key, item) in entries {
            ran = true;
            self.budget
                .step()
                .map_err(|fault| frame.source.blame(range.over.span, fault))?;
            let item = Some(item);
            if let [first, _] = *range.over.targets {
                self.assign(frame, &range.over, first, Some(key))?;
            }
            if let Some(&last) = range.over.targets.last() {
                self.assign(frame, &range.over, last, item.clone())?;
            }
            if let Flow::Break = self.block(frame, &range.body, &item)? {
                break;
            }
        }
        Ok(ran)
    }
}
