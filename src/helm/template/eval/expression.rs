//! Evaluates pipelines, fields and calls.

use smallvec::SmallVec;

use super::{Dialect, Frame, Held, Slot, argument, settle};
use crate::helm::template::syntax::{
    Command, Field, Literal, Operand, Pipeline, Span, Term, Variable,
};
use crate::helm::template::{
    Args, Context, Error, Fault, Function, MapType, Param, Value, functions,
};

/// What a command passes to its head.
struct Call<'c> {
    arguments: &'c [Operand],
    /// The result of the command before it, if there is one.
    piped: Option<Held>,
    span: Span,
}

impl Call<'_> {
    fn bare(span: Span) -> Self {
        Self {
            arguments: &[],
            piped: None,
            span,
        }
    }

    fn count(&self) -> usize {
        self.arguments.len() + usize::from(self.piped.is_some())
    }
}

/// Whether one call with this value may take so long that the clock has to be read after each.
fn is_bulky(value: &Value) -> bool {
    match value {
        Value::String(text) | Value::Bytes(text) => text.len() > 1 << 16,
        Value::List(list) => list.len() > 1 << 12,
        Value::Map(map) => map.len() > 1 << 12,
        _ => false,
    }
}

impl Context<'_> {
    pub(super) fn pipeline(
        &mut self,
        frame: &Frame<'_>,
        pipeline: &Pipeline,
        dot: &Held,
    ) -> Result<Held, Error> {
        let mut piped = None;
        if let Some((slot, item)) = self.self_append(frame, pipeline) {
            piped = Some(self.append_in_place(frame, slot, item, dot)?);
        } else {
            for Command {
                head,
                arguments,
                span,
            } in &pipeline.commands
            {
                let result = self.operand(
                    frame,
                    head,
                    dot,
                    Call {
                        arguments,
                        piped,
                        span: *span,
                    },
                )?;
                piped = Some(result.and_then(settle));
            }
        }
        let value = piped.flatten();
        for &target in &pipeline.targets {
            self.assign(frame, pipeline, target, value.clone())?;
        }
        Ok(value)
    }

    /// Recognises `$list = append $list item`, which would make a loop quadratic if it copied.
    fn self_append<'p>(
        &self,
        frame: &Frame<'_>,
        pipeline: &'p Pipeline,
    ) -> Option<(usize, &'p Operand)> {
        if let [target @ Variable::Slot(slot)] = *pipeline.targets
            && let [
                Command {
                    head, arguments, ..
                },
            ] = &*pipeline.commands
            && let Term::Function(Function {
                name: "append" | "mustAppend" | "push" | "mustPush",
                ..
            }) = head.term
            && let [list, item] = &**arguments
            && matches!(list.term, Term::Variable(variable) if variable == target)
            && head.fields.is_empty()
            && list.fields.is_empty()
            && matches!(
                self.slots[frame.base + slot],
                Slot::Set(Some(Value::List(_)))
            )
        {
            return Some((frame.base + slot, item));
        }
        None
    }

    fn append_in_place(
        &mut self,
        frame: &Frame<'_>,
        slot: usize,
        item: &Operand,
        dot: &Held,
    ) -> Result<Held, Error> {
        let Slot::Set(Some(Value::List(list))) = self.slots[slot].clone() else {
            return Ok(None);
        };
        let value = self.argument(frame, item, Param::Any, dot)?;
        // The variable is about to be overwritten, and letting go of it leaves `list` unshared.
        self.slots[slot] = Slot::Set(None);
        let list = list.appended(value);
        self.budget
            .step()
            .map_err(|fault| frame.source.blame(item.span, fault))?;
        Ok(Some(list.into()))
    }

    fn operand(
        &mut self,
        frame: &Frame<'_>,
        operand: &Operand,
        dot: &Held,
        call: Call<'_>,
    ) -> Result<Held, Error> {
        let Some((last, path)) = operand.fields.split_last() else {
            return self.term(frame, &operand.term, dot, call);
        };
        let mut receiver = self.term(frame, &operand.term, dot, Call::bare(operand.span))?;
        for field in path {
            receiver = self.field(frame, receiver, field, dot, Call::bare(operand.span))?;
        }
        self.field(frame, receiver, last, dot, call)
    }

    fn term(
        &mut self,
        frame: &Frame<'_>,
        term: &Term,
        dot: &Held,
        call: Call<'_>,
    ) -> Result<Held, Error> {
        let span = call.span;
        let refuse = |message: &str| Err(frame.source.blame(span, message));
        match term {
            Term::Function(function) => self.call(frame, function, &Value::Nil, dot, call),
            Term::ShortCircuit { stops_at } => self.short_circuit(frame, *stops_at, dot, call),
            _ if call.count() > 0 => {
                refuse("can't give an argument to something that is not a function")
            }
            Term::Dot => Ok(dot.clone()),
            Term::Variable(variable) => match self.resolve(frame, *variable) {
                Some((_, value)) => Ok(value.clone()),
                None => refuse("undefined variable"),
            },
            Term::Literal(Literal::Nil) => refuse("nil is not a command"),
            Term::Literal(literal) => argument::from_literal(literal, Param::Any)
                .map(Some)
                .map_err(|fault| frame.source.blame(span, fault)),
            Term::Pipeline(pipeline) => self.deeper(|cx| cx.pipeline(frame, pipeline, dot)),
        }
    }

    fn field(
        &mut self,
        frame: &Frame<'_>,
        receiver: Held,
        name: &Field,
        dot: &Held,
        call: Call<'_>,
    ) -> Result<Held, Error> {
        let Some(receiver) = receiver else {
            return Ok(None);
        };
        let methods = match &receiver {
            Value::Object(object) => object.methods(),
            Value::Map(map) if matches!(map.map_type(), MapType::Values(_)) => {
                functions::VALUES_METHODS
            }
            _ => &[],
        };
        if let Some(method) = methods
            .iter()
            .find(|method| method.name.as_bytes() == &**name)
        {
            return self.call(frame, method, &receiver, dot, call);
        }
        let found = self
            .member(&receiver, name)
            .and_then(|member| match call.count() {
                0 => Ok(member),
                _ => Err(format!("{name} is not a method but has arguments").into()),
            });
        found.map_err(|fault| frame.source.blame(call.span, fault))
    }

    /// A key of a map, or a field of a struct.
    fn member(&self, receiver: &Value, name: &Field) -> Result<Held, Fault> {
        match &*receiver.plain() {
            Value::Map(map) => {
                let absent =
                    || matches!(self.dialect, Dialect::Helm).then(|| map.map_type().zero());
                return Ok(map.get(name).or_else(absent));
            }
            Value::Object(object) => {
                if let Some(field) = object.field(&name.to_text()) {
                    return Ok(Some(field));
                }
            }
            Value::Nil => {
                return Err(format!("nil pointer evaluating interface {{}}.{name}").into());
            }
            _ => {}
        }
        Err(format!(
            "can't evaluate field {name} in type {}",
            receiver.type_name()
        )
        .into())
    }

    fn short_circuit(
        &mut self,
        frame: &Frame<'_>,
        stops_at: bool,
        dot: &Held,
        call: Call<'_>,
    ) -> Result<Held, Error> {
        if call.count() == 0 {
            return Err(frame
                .source
                .blame(call.span, "wrong number of args: want at least 1, got 0"));
        }
        let mut last = Value::Nil;
        for operand in call.arguments {
            last = self.argument(frame, operand, Param::Any, dot)?;
            if last.is_true() == stops_at {
                self.skip_declarations(frame, operand.span.range().end..call.span.range().end);
                return Ok(Some(last));
            }
        }
        Ok(call.piped.unwrap_or(Some(last)))
    }

    fn call(
        &mut self,
        frame: &Frame<'_>,
        function: &Function,
        receiver: &Value,
        dot: &Held,
        call: Call<'_>,
    ) -> Result<Held, Error> {
        let span = call.span;
        let blame = |fault: Fault| frame.source.blame(span, fault);
        argument::check_count(function, call.count()).map_err(blame)?;
        let param = |index: usize| {
            function
                .params
                .get(index)
                .copied()
                .or(function.rest)
                .unwrap_or(Param::Any)
        };
        let mut values = SmallVec::<[Value; 4]>::new();
        for operand in call.arguments {
            values.push(self.argument(frame, operand, param(values.len()), dot)?);
        }
        if let Some(piped) = call.piped {
            values.push(argument::from_value(piped, param(values.len())).map_err(blame)?);
        }
        values.iter_mut().for_each(argument::pass_by_value);
        let result = (function.body)(self, Args::new(receiver, &values)).map_err(blame)?;
        self.budget.step().map_err(blame)?;
        if is_bulky(&result) || values.iter().any(is_bulky) {
            self.budget.check_clock().map_err(blame)?;
        }
        Ok(Some(result))
    }

    fn argument(
        &mut self,
        frame: &Frame<'_>,
        operand: &Operand,
        param: Param,
        dot: &Held,
    ) -> Result<Value, Error> {
        let converted = match &operand.term {
            Term::Literal(literal) => argument::from_literal(literal, param),
            _ => argument::from_value(
                self.operand(frame, operand, dot, Call::bare(operand.span))?,
                param,
            ),
        };
        converted.map_err(|fault| frame.source.blame(operand.span, fault))
    }
}
