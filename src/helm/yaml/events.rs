//! A safe stream of events over libyaml's parser: the package's only unsafe code.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::io::{self, Read};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;

use libyaml_rs as sys;

use super::{Cause, Error, Position};

/// One step through a YAML stream. The items of a mapping alternate between key and value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are YAML's own terms")]
pub enum Event<'a> {
    DocumentStart,
    DocumentEnd,
    MappingStart(Properties<'a>),
    MappingEnd,
    SequenceStart(Properties<'a>),
    SequenceEnd,
    Scalar(Scalar<'a>),
    Alias(&'a str),
    /// The last event. It repeats if more are asked for.
    StreamEnd,
}

/// What may stand before a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Properties<'a> {
    /// The name after `&`.
    pub anchor: Option<&'a str>,
    /// The tag in full, such as `tag:yaml.org,2002:str`.
    pub tag: Option<&'a str>,
}

/// A scalar whose type is not resolved yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar<'a> {
    /// Its content, without quotes and escapes.
    pub text: &'a str,
    /// How it was written.
    pub style: ScalarStyle,
    /// Its anchor and tag.
    pub properties: Properties<'a>,
}

/// The ways to write a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarStyle {
    /// Bare, so that its text decides its type.
    Plain,
    /// Between `'`.
    SingleQuoted,
    /// Between `"`.
    DoubleQuoted,
    /// After `|` or `>`.
    Block,
}

/// Parses YAML from a reader, in memory that does not grow with the number of nodes.
///
/// It applies no limits: the caller bounds the input's size and the nesting.
pub struct Events<R> {
    // Not a `Box`: the parser points at `input`, and moving a box would invalidate that pointer.
    state: NonNull<State<R>>,
}

struct State<R> {
    parser: sys::yaml_parser_t,
    event: sys::yaml_event_t,
    input: Input<R>,
}

struct Input<R> {
    reader: R,
    failure: Option<io::Error>,
}

impl<R: Read> Events<R> {
    /// Starts before the first document.
    pub fn new(reader: R) -> Self {
        let state = NonNull::from(Box::leak(Box::<State<R>>::new_uninit())).cast::<State<R>>();
        let raw = state.as_ptr();
        let failure = None;
        // SAFETY: all three fields are initialised in place, in an allocation that lives until
        // `drop`. A zeroed event is libyaml's "no event". Initialising fails only by aborting.
        unsafe {
            (&raw mut (*raw).input).write(Input { reader, failure });
            (&raw mut (*raw).event).write_bytes(0, 1);
            let parser = &raw mut (*raw).parser;
            let _ = sys::yaml_parser_initialize(parser);
            sys::yaml_parser_set_input(parser, fill::<R>, (&raw mut (*raw).input).cast());
        }
        Self { state }
    }

    /// The next event and where it starts. After an error, every call gives that error.
    pub fn read(&mut self) -> Result<(Event<'_>, Position), Error> {
        self.advance()?;
        Ok((self.current()?, self.position()))
    }

    /// Moves to the next event.
    pub(super) fn advance(&mut self) -> Result<(), Error> {
        let raw = self.state.as_ptr();
        loop {
            // SAFETY: the state is initialised, and `&mut self` proves that nothing borrows from
            // the event that is freed here.
            let failed = unsafe {
                sys::yaml_event_delete(&raw mut (*raw).event);
                let _ = sys::yaml_parser_parse(&raw mut (*raw).parser, &raw mut (*raw).event);
                self.parser().error != sys::YAML_NO_ERROR
            };
            if failed {
                return Err(self.error());
            }
            if self.event().type_ != sys::YAML_STREAM_START_EVENT {
                return Ok(());
            }
        }
    }

    /// The event that `advance` moved to.
    pub(super) fn current(&self) -> Result<Event<'_>, Error> {
        let event = self.event();
        // SAFETY: the type says which member of the union is set. Its strings live until the next
        // `advance`, which cannot run while they are borrowed. A scalar's value is never null.
        let converted = unsafe {
            let properties = |anchor, tag| Properties {
                anchor: text(anchor),
                tag: text(tag),
            };
            match event.type_ {
                sys::YAML_DOCUMENT_START_EVENT => Event::DocumentStart,
                sys::YAML_DOCUMENT_END_EVENT => Event::DocumentEnd,
                sys::YAML_MAPPING_START_EVENT => {
                    let data = event.data.mapping_start;
                    Event::MappingStart(properties(data.anchor, data.tag))
                }
                sys::YAML_MAPPING_END_EVENT => Event::MappingEnd,
                sys::YAML_SEQUENCE_START_EVENT => {
                    let data = event.data.sequence_start;
                    Event::SequenceStart(properties(data.anchor, data.tag))
                }
                sys::YAML_SEQUENCE_END_EVENT => Event::SequenceEnd,
                sys::YAML_ALIAS_EVENT => Event::Alias(text(event.data.alias.anchor).unwrap_or("")),
                sys::YAML_SCALAR_EVENT => {
                    let data = event.data.scalar;
                    let bytes = slice::from_raw_parts(data.value, size(data.length));
                    Event::Scalar(Scalar {
                        text: str::from_utf8(bytes)
                            .map_err(|_| Cause::Encoding("UTF-8").at(self.position()))?,
                        style: style(data.style),
                        properties: properties(data.anchor, data.tag),
                    })
                }
                _ => Event::StreamEnd,
            }
        };
        Ok(converted)
    }

    /// Where the current event starts.
    pub(super) fn position(&self) -> Position {
        position(self.event().start_mark)
    }

    /// The bytes of the input that the current event covers.
    pub fn span(&self) -> Range<usize> {
        size(self.event().start_mark.index)..size(self.event().end_mark.index)
    }

    /// The byte of the input at which parsing failed.
    pub(super) fn failed_at(&self) -> usize {
        let parser = self.parser();
        size(parser.problem_mark.index.max(parser.problem_offset))
    }

    fn error(&self) -> Error {
        if let Some(failure) = &self.state().input.failure {
            return Cause::Io(failure.to_string()).into();
        }
        let parser = self.parser();
        // SAFETY: both are null or static strings.
        let (problem, context) =
            unsafe { (text(parser.problem.cast()), text(parser.context.cast())) };
        let problem = problem.unwrap_or("invalid YAML");
        let cause = Cause::Syntax(match context {
            Some(context) => {
                let line = position(parser.context_mark).line;
                format!("{problem} {context} from line {line}")
            }
            None => problem.to_owned(),
        });
        // The decoder runs ahead of the scanner and counts no lines.
        if parser.error == sys::YAML_READER_ERROR {
            cause.into()
        } else {
            cause.at(position(parser.problem_mark))
        }
    }

    fn parser(&self) -> &sys::yaml_parser_t {
        &self.state().parser
    }

    fn event(&self) -> &sys::yaml_event_t {
        &self.state().event
    }

    fn state(&self) -> &State<R> {
        // SAFETY: initialised in `new`, and changed only through `&mut self`.
        unsafe { self.state.as_ref() }
    }
}

impl<R> Drop for Events<R> {
    fn drop(&mut self) {
        let raw = self.state.as_ptr();
        // SAFETY: the state came from a box in `new`, and is not used after this.
        unsafe {
            sys::yaml_event_delete(&raw mut (*raw).event);
            sys::yaml_parser_delete(&raw mut (*raw).parser);
            drop(Box::from_raw(raw));
        }
    }
}

/// The parser's read handler. `input` is an `Input<R>`, and `buffer` has room for `room` bytes.
unsafe fn fill<R: Read>(input: *mut c_void, buffer: *mut u8, room: u64, filled: *mut u64) -> i32 {
    // SAFETY: `Events::new` registers this handler with such a pointer. The buffer is zeroed
    // first, because a reader may look at it.
    let (input, buffer, filled) = unsafe {
        ptr::write_bytes(buffer, 0, size(room));
        let buffer = slice::from_raw_parts_mut(buffer, size(room));
        (&mut *input.cast::<Input<R>>(), buffer, &mut *filled)
    };
    loop {
        match input.reader.read(buffer) {
            Ok(count) => {
                *filled = room.min(count as u64);
                return 1;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => {
                input.failure = Some(error);
                return 0;
            }
        }
    }
}

/// `pointer` is null, or a C string that lives for `'a`.
unsafe fn text<'a>(pointer: *const u8) -> Option<&'a str> {
    // SAFETY: by the caller's promise.
    let string = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer.cast()) })?;
    Some(string.to_str().unwrap_or("\u{FFFD}"))
}

fn style(style: sys::yaml_scalar_style_t) -> ScalarStyle {
    match style {
        sys::YAML_SINGLE_QUOTED_SCALAR_STYLE => ScalarStyle::SingleQuoted,
        sys::YAML_DOUBLE_QUOTED_SCALAR_STYLE => ScalarStyle::DoubleQuoted,
        sys::YAML_LITERAL_SCALAR_STYLE | sys::YAML_FOLDED_SCALAR_STYLE => ScalarStyle::Block,
        _ => ScalarStyle::Plain,
    }
}

fn position(mark: sys::yaml_mark_t) -> Position {
    Position {
        line: size(mark.line) + 1,
        column: size(mark.column) + 1,
    }
}

#[expect(clippy::cast_possible_truncation, reason = "libyaml's size_t is u64")]
fn size(value: u64) -> usize {
    value as usize
}
