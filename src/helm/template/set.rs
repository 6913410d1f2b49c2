//! Parsed files, and the set of them that one render draws on.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::syntax::{self, Definition, Problem, Span, Tree};
use super::{Budget, Details, Error, Fault, Place, Str, runes};
use crate::helm::version::{ADVICE, Helm};
use crate::limits::{Exceeded, Limits};

/// One parsed file. It keeps no name, so it can serve a subchart under each of its aliases.
#[derive(Debug)]
pub struct Template {
    pub(super) source: Box<[u8]>,
    pub(super) tree: Tree,
}

/// Parses the files of one chart. A tree can be thirty times the size of its source, so together
/// they are held to the memory limit of a render.
#[derive(Debug)]
pub struct TemplateParser {
    limit: u64,
    room: usize,
}

impl TemplateParser {
    /// Starts with the whole allowance.
    pub fn new(limits: &Limits) -> Self {
        let limit = limits.render_alloc_bytes;
        Self {
            limit,
            room: usize::try_from(limit).unwrap_or(usize::MAX),
        }
    }

    /// Parses a file. The name is for the error.
    pub fn parse(&mut self, name: &str, source: &[u8]) -> Result<Template, Error> {
        self.parse_from(TextSource::File(name), source)
    }

    /// A parser for what is left of a running render's memory.
    pub(super) fn within(budget: &Budget) -> Self {
        Self {
            limit: budget.limits().render_alloc_bytes,
            room: budget.room(),
        }
    }

    pub(super) fn parse_from(
        &mut self,
        origin: TextSource<'_>,
        text: &[u8],
    ) -> Result<Template, Error> {
        let tree = syntax::parse(text, self.room).map_err(|error| {
            let cause = match error.problem {
                Problem::Malformed(message) => message.into(),
                Problem::TooLarge => Exceeded::RenderAlloc(self.limit).outgrown().into(),
            };
            Source { origin, text }.error(error.offset, String::new(), cause)
        })?;
        self.room -= tree.bytes;
        Ok(Template {
            source: text.into(),
            tree,
        })
    }
}

impl Template {
    /// The text that was parsed.
    pub fn source(&self) -> &[u8] {
        &self.source
    }

    /// Parses a single file, within the default limits. The name is for the error.
    pub fn parse(name: &str, source: &[u8]) -> Result<Self, Error> {
        TemplateParser::new(&Limits::default()).parse(name, source)
    }

    /// Fails if it names a function that this Helm lacks, even where that never runs. The name is for the error.
    pub fn check_functions(&self, name: &str, helm: Helm) -> Result<(), Error> {
        self.check_functions_from(TextSource::File(name), helm)
    }

    pub(super) fn check_functions_from(
        &self,
        origin: TextSource<'_>,
        helm: Helm,
    ) -> Result<(), Error> {
        match self.tree.new_function {
            Some((offset, name)) if !helm.traits().has_new_functions => {
                let (text, cause) = (
                    &self.source,
                    format!("function {name:?} not defined; {ADVICE}"),
                );
                Err(Source { origin, text }.error(offset, String::new(), cause.into()))
            }
            _ => Ok(()),
        }
    }

    /// An estimate of the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        self.source.len() + self.tree.bytes
    }

    /// Pairs one of this template's definitions with its source.
    pub(super) fn unit<'t>(
        &'t self,
        origin: TextSource<'t>,
        definition: &'t Definition,
    ) -> Unit<'t> {
        Unit {
            source: Source {
                origin,
                text: &self.source,
            },
            definition,
        }
    }
}

/// Where a template's text came from.
#[derive(Clone, Copy, Debug)]
pub(super) enum TextSource<'t> {
    File(&'t str),
    /// The argument of `tpl`.
    Value,
}

/// A text that errors can point into.
#[derive(Clone, Copy)]
pub(super) struct Source<'t> {
    pub origin: TextSource<'t>,
    pub text: &'t [u8],
}

impl Source<'_> {
    pub fn place(&self, offset: usize) -> Place {
        let before = &self.text[..offset];
        let file = match self.origin {
            TextSource::File(name) => name,
            TextSource::Value => "<tpl>",
        };
        Place {
            file: file.to_owned(),
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            column: runes(&before[self.line_start(offset)..]).count() + 1,
        }
    }

    fn line_start(&self, offset: usize) -> usize {
        memchr::memrchr(b'\n', &self.text[..offset]).map_or(0, |newline| newline + 1)
    }

    /// The text of a span, shortened to fit in a message.
    pub fn excerpt(&self, span: Span) -> String {
        const LONGEST: usize = 120;
        let mut characters = runes(&self.text[span.range()]).map(|(rune, _)| rune);
        let mut excerpt: String = characters.by_ref().take(LONGEST).collect();
        excerpt.extend(characters.next().map(|_| '…'));
        excerpt
    }

    /// The error for a fault of the expression at `span`.
    #[cold]
    pub fn blame(&self, span: Span, fault: impl Into<Fault>) -> Error {
        let offset = span.range().start;
        match fault.into() {
            Fault::Nested(error) => error.called_from(self.place(offset)),
            cause => self.error(offset, self.excerpt(span), cause),
        }
    }

    pub fn error(&self, offset: usize, expression: String, cause: Fault) -> Error {
        let line = self.text[self.line_start(offset)..]
            .split(|&byte| byte == b'\n')
            .next();
        let source_line = match (self.origin, line) {
            (TextSource::File(_), Some(line)) => Str::from(line.trim_ascii_end()).to_string(),
            _ => String::new(),
        };
        Details {
            place: self.place(offset),
            expression,
            cause,
            included_from: Vec::new(),
            source_line,
        }
        .into()
    }
}

/// A definition, ready to run.
#[derive(Clone, Copy)]
pub(super) struct Unit<'t> {
    pub source: Source<'t>,
    pub definition: &'t Definition,
}

/// Named files that share their definitions. Building one copies no syntax.
pub struct Templates<'t> {
    files: Vec<(String, &'t Template)>,
    /// Each file and each `define`, with the index of the file that holds it.
    by_name: HashMap<Str, (usize, &'t Definition)>,
}

impl<'t> Templates<'t> {
    /// Where several files define one name, the file with the shortest path wins, and among
    /// those the first in the alphabet. So a chart overrides its subcharts, as in Helm.
    pub fn new(files: impl IntoIterator<Item = (String, &'t Template)>) -> Self {
        let mut files: Vec<_> = files.into_iter().collect();
        files.sort_by_cached_key(|(name, _)| Reverse((name.matches('/').count(), name.clone())));
        let mut by_name = HashMap::default();
        for (index, (file, template)) in files.iter().enumerate() {
            let defined = template
                .tree
                .definitions
                .iter()
                .map(|(name, definition)| (name.clone(), definition));
            for (name, definition) in defined.chain([(file.as_str().into(), &template.tree.main)]) {
                let entry = by_name.entry(name).or_insert((index, definition));
                if !definition.is_blank {
                    *entry = (index, definition);
                }
            }
        }
        Self { files, by_name }
    }

    /// The files in the order in which Helm executes them. It matters where one changes values
    /// that another reads.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|(name, _)| name.as_str())
    }

    pub(super) fn find(&self, name: &[u8]) -> Option<Unit<'_>> {
        let &(index, definition) = self.by_name.get(name)?;
        let (file, template) = &self.files[index];
        Some(template.unit(TextSource::File(file), definition))
    }
}
