//! Parses text, control structures and definitions.

use std::mem;

use foldhash::HashMap;

use super::lexer::{Kind, Lexer, Piece, Token};
use super::{
    Block, Choice, Command, Definition, Field, Invocation, Loop, Node, Operand, Parsed, Problem,
    Skippable, Span, SyntaxError, Tree, Variable, fail, literal,
};
use crate::helm::template::{Str, runes, stack};

/// How deep blocks and parentheses may nest. Dropping a tree recurses, so there has to be a bound.
const MAX_NESTING: usize = 1000;

/// About what a token adds to the tree.
const TOKEN_BYTES: usize = 96;

/// Parses a source into a tree of at most `room` bytes.
pub(in crate::helm::template) fn parse(source: &[u8], room: usize) -> Parsed<Tree> {
    if u32::try_from(source.len()).is_err() {
        return fail(0, "a template cannot be longer than 4 GiB");
    }
    let mut parser = Parser {
        source,
        lexer: Lexer::new(source),
        peeked: None,
        scope: Scope::new(),
        nesting: 0,
        bytes: 0,
        room,
        definitions: HashMap::default(),
        open: OpenLists::default(),
        new_function: None,
    };
    let (body, stop) = parser.block()?;
    match stop {
        Stop::Source => Ok(Tree {
            main: parser.definition(body),
            definitions: parser.definitions,
            bytes: parser.bytes,
            new_function: parser.new_function,
        }),
        Stop::End(offset) => fail(offset, "unexpected {{end}}"),
        Stop::Else(offset) => fail(offset, "unexpected {{else}}"),
    }
}

pub(super) struct Parser<'s> {
    source: &'s [u8],
    pub lexer: Lexer<'s>,
    peeked: Option<Token>,
    pub scope: Scope<'s>,
    nesting: usize,
    bytes: usize,
    room: usize,
    definitions: HashMap<Str, Definition>,
    pub open: OpenLists,
    pub new_function: Option<(usize, &'static str)>,
}

/// The items of the lists that are being parsed, innermost last. A finished list is split off,
/// which allocates once and no more than it needs.
#[derive(Default)]
pub(super) struct OpenLists {
    nodes: Vec<Node>,
    pub commands: Vec<Command>,
    pub operands: Vec<Operand>,
    pub fields: Vec<Field>,
}

/// Takes the list that begins at `start` from one of the [`OpenLists`].
#[inline]
pub(super) fn finish<T>(items: &mut Vec<T>, start: usize) -> Box<[T]> {
    if items.len() == start {
        Box::default()
    } else {
        items.split_off(start).into()
    }
}

/// The variables and loops around a point of one definition.
pub(super) struct Scope<'s> {
    /// What each name means. A name that is only known maps to [`Variable::Undefined`].
    visible: HashMap<&'s [u8], Variable>,
    /// For each binding in force, what its name meant before. Its position is its slot.
    shadowed: Vec<(&'s [u8], Option<Variable>)>,
    slots: usize,
    pub skippable: Vec<Skippable>,
    loops: usize,
}

impl<'s> Scope<'s> {
    fn new() -> Self {
        let mut scope = Self {
            visible: HashMap::default(),
            shadowed: Vec::new(),
            slots: 0,
            skippable: Vec::new(),
            loops: 0,
        };
        scope.declare(b"$");
        scope
    }

    pub fn resolve(&self, name: &[u8]) -> Option<Variable> {
        self.visible.get(name).copied()
    }

    pub fn declare(&mut self, name: &'s [u8]) -> Variable {
        let variable = Variable::Slot(self.shadowed.len());
        self.shadowed
            .push((name, self.visible.insert(name, variable)));
        self.slots = self.slots.max(self.shadowed.len());
        variable
    }

    /// Lets the name pass the parser, as Go does, without giving it a value.
    pub fn mention(&mut self, name: &'s [u8]) -> Variable {
        self.resolve(name).unwrap_or_else(|| {
            self.shadowed
                .push((name, self.visible.insert(name, Variable::Undefined)));
            Variable::Undefined
        })
    }

    fn mark(&self) -> usize {
        self.shadowed.len()
    }

    fn leave(&mut self, mark: usize) {
        for (name, before) in self.shadowed.drain(mark..).rev() {
            match before {
                Some(variable) => self.visible.insert(name, variable),
                None => self.visible.remove(name),
            };
        }
    }

    /// Enters an `else`, where the names of the branch before it are known but have no value.
    fn leave_branch(&mut self, mark: usize) {
        let names: Vec<_> = self.shadowed[mark..]
            .iter()
            .map(|&(name, _)| name)
            .collect();
        self.leave(mark);
        for name in names {
            self.mention(name);
        }
    }
}

/// What ended a block, and where.
enum Stop {
    Source,
    End(usize),
    /// The rest of the action is still unread.
    Else(usize),
}

impl<'s> Parser<'s> {
    #[inline]
    pub fn peek(&mut self) -> Parsed<Token> {
        if let Some(token) = self.peeked {
            return Ok(token);
        }
        let token = self.read()?;
        self.peeked = Some(token);
        Ok(token)
    }

    #[inline]
    pub fn next(&mut self) -> Parsed<Token> {
        match self.peeked.take() {
            Some(token) => Ok(token),
            None => self.read(),
        }
    }

    fn read(&mut self) -> Parsed<Token> {
        self.grow()?;
        self.lexer.token()
    }

    #[inline]
    fn grow(&mut self) -> Parsed<()> {
        self.bytes += TOKEN_BYTES;
        if self.bytes > self.room {
            return Err(Box::new(SyntaxError {
                offset: self.lexer.offset(),
                problem: Problem::TooLarge,
            }));
        }
        Ok(())
    }

    #[inline]
    pub fn text(&self, span: Span) -> &'s [u8] {
        &self.source[span.range()]
    }

    pub fn unexpected<T>(&self, token: Token, context: &str) -> Parsed<T> {
        let what = match token.kind {
            Kind::Close => "end of action".to_owned(),
            Kind::String => "string".to_owned(),
            _ => format!("{:?}", Str::from(self.text(token.span))),
        };
        fail(
            token.span.range().start,
            format!("unexpected {what} in {context}"),
        )
    }

    /// Runs `parse` one level deeper.
    pub fn nested<T>(
        &mut self,
        offset: usize,
        parse: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            return fail(
                offset,
                format!("blocks and parentheses nest deeper than {MAX_NESTING} levels"),
            );
        }
        self.nesting += 1;
        let parsed = stack::ensure(|| parse(self));
        self.nesting -= 1;
        parsed
    }

    fn close(&mut self, context: &str) -> Parsed<()> {
        let token = self.next()?;
        if token.kind == Kind::Close {
            Ok(())
        } else {
            self.unexpected(token, context)
        }
    }

    fn block(&mut self) -> Parsed<(Block, Stop)> {
        let start = self.open.nodes.len();
        let stop = loop {
            let offset = match self.lexer.piece()? {
                Piece::End => break Stop::Source,
                Piece::Text(span) => {
                    self.grow()?;
                    self.open.nodes.push(Node::Text(span));
                    continue;
                }
                Piece::Action(offset) => offset,
            };
            let first = self.peek()?;
            let Some(keyword) = keyword(self.text(first.span)) else {
                let pipeline = self.pipeline("command", Kind::Close)?;
                self.open.nodes.push(Node::Action(pipeline));
                continue;
            };
            self.next()?;
            match keyword {
                "else" => break Stop::Else(offset),
                "end" => break self.close("end").map(|()| Stop::End(offset))?,
                "define" if self.nesting == 0 => {
                    let name = self.template_name(keyword)?;
                    self.close(keyword)?;
                    self.nested(offset, |parser| parser.define(name, keyword, offset))?;
                }
                "define" => return fail(offset, "{{define}} must stand at the top level"),
                _ => {
                    let node = self.nested(offset, |parser| parser.control(keyword, first.span))?;
                    self.open.nodes.push(node);
                }
            }
        };
        Ok((finish(&mut self.open.nodes, start), stop))
    }

    /// A block that only `{{end}}` can end.
    fn last_block(&mut self, keyword: &str, opened: usize) -> Parsed<Block> {
        match self.block()? {
            (block, Stop::End(_)) => Ok(block),
            (_, Stop::Else(offset)) => fail(offset, "expected {{end}}, found {{else}}"),
            (_, Stop::Source) => unclosed(keyword, opened),
        }
    }

    fn control(&mut self, keyword: &'static str, span: Span) -> Parsed<Node> {
        let offset = span.range().start;
        match keyword {
            "break" | "continue" => {
                self.close(keyword)?;
                if self.scope.loops == 0 {
                    return fail(offset, format!("{{{{{keyword}}}}} outside {{{{range}}}}"));
                }
                Ok(if keyword == "break" {
                    Node::Break
                } else {
                    Node::Continue
                })
            }
            "template" | "block" => self.invocation(keyword, span),
            _ => {
                let mark = self.scope.mark();
                let node = if keyword == "range" {
                    self.range(offset)
                } else {
                    self.choice(keyword, offset)
                };
                self.scope.leave(mark);
                node
            }
        }
    }

    fn choice(&mut self, keyword: &'static str, offset: usize) -> Parsed<Node> {
        let mut arms = Vec::with_capacity(1);
        let otherwise = loop {
            let condition = self.pipeline(keyword, Kind::Close)?;
            let mark = self.scope.mark();
            let (block, stop) = self.block()?;
            arms.push((condition, block));
            match stop {
                Stop::Source => return unclosed(keyword, offset),
                Stop::End(_) => break Block::default(),
                Stop::Else(_) => self.scope.leave_branch(mark),
            }
            let token = self.next()?;
            if token.kind == Kind::Close {
                break self.last_block(keyword, offset)?;
            } else if self.text(token.span) != keyword.as_bytes() {
                return self.unexpected(token, "else");
            }
        };
        Ok(Node::Choice(Box::new(Choice {
            moves_dot: keyword == "with",
            arms: arms.into(),
            otherwise,
        })))
    }

    fn range(&mut self, offset: usize) -> Parsed<Node> {
        let over = self.pipeline("range", Kind::Close)?;
        let mark = self.scope.mark();
        self.scope.loops += 1;
        let (body, stop) = self.block()?;
        self.scope.loops -= 1;
        let otherwise = match stop {
            Stop::Source => return unclosed("range", offset),
            Stop::End(_) => Block::default(),
            Stop::Else(_) => {
                self.close("else")?;
                self.scope.leave_branch(mark);
                self.last_block("range", offset)?
            }
        };
        Ok(Node::Range(Box::new(Loop {
            over,
            body,
            otherwise,
        })))
    }

    /// `template`, or `block`, which also defines what it invokes.
    fn invocation(&mut self, keyword: &'static str, start: Span) -> Parsed<Node> {
        let mut span = start.to(self.peek()?.span);
        let name = self.template_name(keyword)?;
        let dot = if keyword == "template" && self.peek()?.kind == Kind::Close {
            self.close(keyword)?;
            None
        } else {
            let pipeline = self.pipeline(keyword, Kind::Close)?;
            span = span.to(pipeline.span);
            Some(pipeline)
        };
        if keyword == "block" {
            self.define(name.clone(), keyword, start.range().start)?;
        }
        Ok(Node::Template(Box::new(Invocation { name, dot, span })))
    }

    fn template_name(&mut self, keyword: &str) -> Parsed<Str> {
        let token = self.next()?;
        if token.kind == Kind::String {
            self.string(token)
        } else {
            self.unexpected(token, keyword)
        }
    }

    pub fn string(&self, token: Token) -> Parsed<Str> {
        literal::string(self.text(token.span)).map_or_else(
            || {
                fail(
                    token.span.range().start,
                    "invalid escape sequence in string",
                )
            },
            Ok,
        )
    }

    fn define(&mut self, name: Str, keyword: &str, offset: usize) -> Parsed<()> {
        let outer = mem::replace(&mut self.scope, Scope::new());
        let body = self.last_block(keyword, offset)?;
        let definition = self.definition(body);
        self.scope = outer;
        if self
            .definitions
            .get(&name)
            .is_none_or(|earlier| earlier.is_blank)
        {
            self.definitions.insert(name, definition);
        } else if !definition.is_blank {
            return fail(offset, format!("multiple definition of template {name:?}"));
        }
        Ok(())
    }

    fn definition(&self, body: Block) -> Definition {
        let is_blank = body.iter().all(|node| match node {
            Node::Text(span) => runes(self.text(*span)).all(|(rune, _)| rune.is_whitespace()),
            _ => false,
        });
        Definition {
            body,
            slots: self.scope.slots,
            skippable: self.scope.skippable.as_slice().into(),
            is_blank,
        }
    }
}

pub(super) fn keyword(word: &[u8]) -> Option<&'static str> {
    Some(match word {
        b"if" => "if",
        b"end" => "end",
        b"else" => "else",
        b"with" => "with",
        b"range" => "range",
        b"define" => "define",
        b"template" => "template",
        b"block" => "block",
        b"break" => "break",
        b"continue" => "continue",
        _ => return None,
    })
}

fn unclosed<T>(keyword: &str, offset: usize) -> Parsed<T> {
    fail(offset, format!("this {{{{{keyword}}}}} has no {{{{end}}}}"))
}
