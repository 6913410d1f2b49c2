//! Parses pipelines, commands and operands.

use smallvec::SmallVec;

use super::lexer::{Kind, Token};
use super::parser::{Parser, finish, keyword};
use super::{
    Command, Literal, Number, Operand, Parsed, Pipeline, Skippable, Span, Term, Variable, fail,
    literal,
};
use crate::helm::template::{Str, functions};
use crate::helm::version::NEW_FUNCTIONS;

/// The variables before a pipeline's `:=` or `=`.
#[derive(Default)]
struct Targets {
    names: SmallVec<[Span; 2]>,
    assigns: bool,
}

impl Parser<'_> {
    /// Parses a pipeline, and consumes the token of kind `end` that follows it.
    pub(super) fn pipeline(&mut self, context: &str, end: Kind) -> Parsed<Pipeline> {
        let first = self.peek()?.span;
        let Targets { names, assigns } = self.targets(context)?;
        for &name in &names {
            self.scope.mention(self.text(name));
        }
        let start = self.open.commands.len();
        while self.peek()?.kind != end {
            let command = self.command(context)?;
            let is_constant = matches!(command.head.term, Term::Literal(_) | Term::Dot);
            if self.open.commands.len() > start && is_constant && command.head.fields.is_empty() {
                return fail(
                    command.span.range().start,
                    "a value cannot be piped into a constant",
                );
            }
            self.open.commands.push(command);
        }
        let commands = finish(&mut self.open.commands, start);
        self.next()?;
        let Some(last) = commands.last() else {
            return fail(first.range().start, format!("missing value for {context}"));
        };
        let span = first.to(last.span);
        // Declared only now: in `$x := f $x`, the second is the earlier variable.
        let target = |&name: &Span| -> Variable {
            let name = self.text(name);
            let earlier = self.scope.mention(name);
            if assigns {
                return earlier;
            }
            let declared = self.scope.declare(name);
            if end == Kind::RightParen {
                self.scope.skippable.push(Skippable {
                    end: span.range().end,
                    declared,
                    earlier,
                });
            }
            declared
        };
        Ok(Pipeline {
            targets: if names.is_empty() {
                Box::default()
            } else {
                names.iter().map(target).collect()
            },
            declares: !assigns,
            commands,
            span,
        })
    }

    fn targets(&mut self, context: &str) -> Parsed<Targets> {
        let mut targets = Targets::default();
        while self.peek()?.kind == Kind::Variable {
            let mut ahead = self.lexer;
            let after = ahead.token()?;
            if !matches!(after.kind, Kind::Declare | Kind::Assign | Kind::Comma) {
                break;
            }
            targets.names.push(self.next()?.span);
            self.next()?;
            if after.kind != Kind::Comma {
                targets.assigns = after.kind == Kind::Assign;
                break;
            }
            let offset = after.span.range().start;
            if context != "range" || targets.names.len() > 1 {
                return fail(offset, format!("too many declarations in {context}"));
            } else if self.peek()?.kind != Kind::Variable {
                return fail(offset, "range can only initialize variables");
            }
        }
        Ok(targets)
    }

    /// Parses a command, and consumes the `|` after it.
    fn command(&mut self, context: &str) -> Parsed<Command> {
        let head = self.operand(context)?;
        let start = self.open.operands.len();
        loop {
            let token = self.peek()?;
            match token.kind {
                Kind::Close | Kind::RightParen => break,
                Kind::Pipe => {
                    self.next()?;
                    break;
                }
                _ if token.after_space => {
                    let argument = self.operand(context)?;
                    self.open.operands.push(argument);
                }
                _ => return self.unexpected(token, "operand"),
            }
        }
        let arguments = finish(&mut self.open.operands, start);
        let span = head.span.to(arguments.last().unwrap_or(&head).span);
        Ok(Command {
            head,
            arguments,
            span,
        })
    }

    fn operand(&mut self, context: &str) -> Parsed<Operand> {
        let first = self.next()?;
        let mut span = first.span;
        let start = self.open.fields.len();
        let term = match first.kind {
            Kind::Field => {
                self.open.fields.push(self.text(span)[1..].into());
                Term::Dot
            }
            Kind::LeftParen => {
                let parse = |parser: &mut Self| parser.pipeline("parentheses", Kind::RightParen);
                let pipeline = self.nested(span.range().start, parse)?;
                span = Span::new(span.range().start, self.lexer.offset());
                Term::Pipeline(Box::new(pipeline))
            }
            _ => self.term(first, context)?,
        };
        while let token @ Token {
            kind: Kind::Field,
            after_space: false,
            ..
        } = self.peek()?
        {
            if first.kind == Kind::Dot || matches!(term, Term::Literal(_)) {
                return self.unexpected(token, "operand");
            }
            self.next()?;
            self.open.fields.push(self.text(token.span)[1..].into());
            span = span.to(token.span);
        }
        Ok(Operand {
            term,
            fields: finish(&mut self.open.fields, start),
            span,
        })
    }

    fn term(&mut self, token: Token, context: &str) -> Parsed<Term> {
        let text = self.text(token.span);
        let number = |number| Term::Literal(Literal::Number(number));
        let (term, what, problem) = match (token.kind, text) {
            (Kind::Dot, _) => return Ok(Term::Dot),
            (Kind::String, _) => return Ok(Term::Literal(Literal::String(self.string(token)?))),
            (Kind::Word, b"nil") => return Ok(Term::Literal(Literal::Nil)),
            (Kind::Word, b"true" | b"false") => {
                return Ok(Term::Literal(Literal::Bool(text == b"true")));
            }
            (Kind::Word, b"and" | b"or") => {
                return Ok(Term::ShortCircuit {
                    stops_at: text == b"or",
                });
            }
            (Kind::Word, _) if keyword(text).is_none() => {
                let function = str::from_utf8(text).ok().and_then(functions::find);
                if let Some(new) = function.filter(|it| NEW_FUNCTIONS.contains(&it.name)) {
                    self.new_function
                        .get_or_insert((token.span.start as usize, new.name));
                }
                (function.map(Term::Function), "function", "not defined")
            }
            (Kind::Variable, _) => (
                self.scope.resolve(text).map(Term::Variable),
                "variable",
                "not defined",
            ),
            (Kind::Character, _) => (
                literal::character(text).map(number),
                "character constant",
                "is malformed",
            ),
            (Kind::Number, _) => {
                let parsed = str::from_utf8(text).ok().and_then(Number::parse);
                (parsed.map(number), "number", "is malformed or too large")
            }
            _ => return self.unexpected(token, context),
        };
        term.map_or_else(
            || {
                fail(
                    token.span.range().start,
                    format!("{what} {:?} {problem}", Str::from(text)),
                )
            },
            Ok,
        )
    }
}
