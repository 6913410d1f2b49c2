//! Compiles, caches and runs patterns.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{self, NFA};
use regex_automata::util::captures::Captures;

use super::syntax::{self, Parsed};
use crate::helm::template::{Budget, Fault, runes};
use crate::limits::Exceeded;

/// What one thread's cache of patterns may hold.
const CACHE_BYTES: usize = 1 << 20;
/// The largest automaton.
const AUTOMATON_BYTES: usize = 16 << 20;
/// The compiler recurses, with frames this large when it is not optimized.
const STACK_PER_LEVEL: usize = 32 << 10;
/// A search cannot be interrupted, so one is refused if its worst case, in states times bytes,
/// would pass the time limit at this rate.
const STEPS_PER_MILLISECOND: u128 = 200_000;

/// A compiled pattern.
///
/// Charts search short strings a few times, where building a DFA costs far more than it saves. So
/// this uses the `regex` crate's simplest engine directly.
pub(super) struct Pattern {
    engine: PikeVM,
    /// The named groups. Go lets several groups share a name.
    names: Vec<(String, usize)>,
}

#[derive(Default)]
struct Cache {
    patterns: HashMap<Vec<u8>, Rc<Pattern>>,
    bytes: usize,
    /// Setting one up for classes such as `[^a]` costs more than most patterns do. It keeps its
    /// buffers, so it stays only after a pattern that is small enough to stay too.
    compiler: Option<thompson::Compiler>,
}

impl Pattern {
    pub fn cached(source: &[u8], budget: &Budget) -> Result<Rc<Self>, Fault> {
        thread_local! {
            static CACHE: RefCell<Cache> = RefCell::default();
        }
        CACHE.with_borrow_mut(|cache| {
            if let Some(pattern) = cache.patterns.get(source) {
                return Ok(pattern.clone());
            }
            let mut compiler = cache.compiler.take().unwrap_or_else(NFA::compiler);
            let pattern = Rc::new(Self::compile(source, &mut compiler, budget)?);
            let bytes = source.len() + pattern.engine.get_nfa().memory_usage();
            if bytes <= CACHE_BYTES {
                if cache.bytes + bytes > CACHE_BYTES {
                    *cache = Cache::default();
                }
                cache.bytes += bytes;
                cache.compiler = Some(compiler);
                cache.patterns.insert(source.to_vec(), pattern.clone());
            }
            Ok(pattern)
        })
    }

    fn compile(
        source: &[u8],
        compiler: &mut thompson::Compiler,
        budget: &Budget,
    ) -> Result<Self, Fault> {
        budget.check_clock()?;
        let Parsed {
            expression,
            height,
            names,
        } = syntax::parse(source, budget)?;
        compiler.configure(thompson::Config::new().nfa_size_limit(Some(AUTOMATON_BYTES)));
        let stack = (height + 4) * STACK_PER_LEVEL;
        let engine =
            stacker::maybe_grow(stack, stack, || compiler.build_from_hir(&expression).ok())
                .and_then(|automaton| PikeVM::new_from_nfa(automaton).ok())
                .ok_or(syntax::Invalid::TooLarge)?;
        Ok(Self { engine, names })
    }

    /// Shows `visit` the first `limit` matches in `text`.
    pub fn search(
        &self,
        text: &[u8],
        limit: usize,
        budget: &Budget,
        mut visit: impl FnMut(&Found<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.afford(text.len(), budget)?;
        let subject = Subject::new(text, budget)?;
        let mut scratch = self.engine.create_cache();
        for captures in self
            .engine
            .captures_iter(&mut scratch, subject.text.as_bytes())
            .take(limit)
        {
            budget.check_clock()?;
            visit(&Found {
                names: &self.names,
                subject: &subject,
                captures,
            })?;
        }
        Ok(())
    }

    fn afford(&self, text_length: usize, budget: &Budget) -> Result<(), Fault> {
        let automaton = self.engine.get_nfa();
        let (states, slots) = (automaton.states().len(), automaton.group_info().slot_len());
        // The engine keeps every group's position for every state, twice, and copies them as it goes.
        budget.reserve(
            states
                .saturating_mul(slots)
                .saturating_mul(2 * size_of::<usize>()),
        )?;
        let steps = states as u128 * (1 + slots as u128 / 32) * text_length as u128;
        let time = budget.limits().render_time;
        if steps / STEPS_PER_MILLISECOND > time.as_millis() {
            return Err(Exceeded::RenderTime(time).into());
        }
        Ok(())
    }
}

/// The text that is searched. Go matches a byte that is not UTF-8 as U+FFFD.
struct Subject<'a> {
    text: Cow<'a, str>,
    /// Where `text` has U+FFFD, of three bytes, for such a byte.
    replaced: Vec<usize>,
}

impl<'a> Subject<'a> {
    const GROWTH: usize = char::REPLACEMENT_CHARACTER.len_utf8() - 1;

    fn new(original: &'a [u8], budget: &Budget) -> Result<Self, Fault> {
        if let Ok(text) = str::from_utf8(original) {
            return Ok(Self {
                text: text.into(),
                replaced: Vec::new(),
            });
        }
        budget.reserve(
            original
                .len()
                .saturating_mul(1 + Self::GROWTH + size_of::<usize>()),
        )?;
        let (mut text, mut replaced) = (String::new(), Vec::new());
        for (rune, bytes) in runes(original) {
            if bytes.len() != rune.len_utf8() {
                replaced.push(text.len());
            }
            text.push(rune);
        }
        Ok(Self {
            text: text.into(),
            replaced,
        })
    }

    fn original_offset(&self, offset: usize) -> usize {
        offset - Self::GROWTH * self.replaced.partition_point(|&at| at < offset)
    }
}

/// One match.
pub(super) struct Found<'a> {
    names: &'a [(String, usize)],
    subject: &'a Subject<'a>,
    captures: Captures,
}

impl Found<'_> {
    pub fn range(&self) -> Range<usize> {
        self.numbered(0).unwrap_or_default()
    }

    /// What the group of this number or name matched. Digits with a leading zero are a name.
    pub fn group(&self, name: &[u8]) -> Option<Range<usize>> {
        let name = str::from_utf8(name).ok()?;
        match name.parse::<u32>() {
            Ok(number) if name == "0" || !name.starts_with('0') => {
                self.numbered(number.try_into().ok()?)
            }
            _ => self
                .names
                .iter()
                .filter(|(known, _)| known == name)
                .find_map(|&(_, number)| self.numbered(number)),
        }
    }

    fn numbered(&self, number: usize) -> Option<Range<usize>> {
        let span = self.captures.get_group(number)?;
        Some(self.subject.original_offset(span.start)..self.subject.original_offset(span.end))
    }
}
