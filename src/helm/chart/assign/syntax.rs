//! Reads the text of a `--set` flag, one assignment at a time.

use serde_json::{Map, Value as Json};

use super::Notation;
use super::error::{Cause, MAX_DOTS, MAX_INDEX};
use crate::limits::{Exceeded, Limits};

/// `key.step[0]=value`
pub(super) struct Assignment {
    pub key: String,
    pub steps: Vec<Segment>,
    /// Absent if the text ends before `=`.
    pub value: Option<Json>,
    /// The text ends inside the path, or right after `key=`. Helm accepts that, but makes no
    /// list item on the way.
    pub is_cut_short: bool,
}

pub(super) enum Segment {
    Key(String),
    Index(usize),
}

impl Segment {
    /// An empty value of the kind that this step leads into.
    pub fn container(&self) -> Json {
        match self {
            Self::Key(_) => Json::Object(Map::new()),
            Self::Index(_) => Json::Array(Vec::new()),
        }
    }
}

pub(super) struct Assignments<'a> {
    rest: &'a str,
    notation: Notation<'a>,
    limits: &'a Limits,
}

impl<'a> Assignments<'a> {
    pub fn new(text: &'a str, notation: Notation<'a>, limits: &'a Limits) -> Self {
        Self {
            rest: text,
            notation,
            limits,
        }
    }

    /// What has not been read.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    pub fn read(&mut self) -> Result<Assignment, Cause> {
        let (key, mut mark) = self.key()?;
        let (mut steps, mut dots) = (Vec::new(), 0);
        while let Some(opening @ ('.' | '[')) = mark {
            if steps.len() as u64 >= self.limits.yaml_depth {
                return Err(Exceeded::YamlDepth(self.limits.yaml_depth).into());
            }
            let step;
            (step, mark) = if opening == '[' {
                self.index().map(|(at, mark)| (Segment::Index(at), mark))?
            } else {
                // Helm does not count the dot that follows an index.
                dots += usize::from(!matches!(steps.last(), Some(Segment::Index(_))));
                self.key().map(|(key, mark)| (Segment::Key(key), mark))?
            };
            steps.push(step);
        }
        if dots > MAX_DOTS {
            return Err(Cause::TooManyDots);
        }
        let lacks_value = self.rest.is_empty()
            && !matches!(self.notation, Notation::Json | Notation::Literal)
            && !matches!(steps.last(), Some(Segment::Index(_)));
        Ok(Assignment {
            key,
            steps,
            is_cut_short: mark.is_none() || lacks_value,
            value: mark.map(|_| self.value()).transpose()?,
        })
    }

    /// A key, and the mark that ends it.
    fn key(&mut self) -> Result<(String, Option<char>), Cause> {
        let marks = match self.notation {
            Notation::Literal => "=.[",
            _ => "=.[,",
        };
        match self.until(marks) {
            (_, Some(',')) => Err(Cause::NoValue),
            (key, None) if !key.is_empty() => Err(Cause::NoValue),
            read => Ok(read),
        }
    }

    /// What follows `[`: an index, and the mark after its `]`.
    fn index(&mut self) -> Result<(usize, Option<char>), Cause> {
        let (digits, closing) = self.until("]");
        let index = closing
            .and_then(|_| usize::try_from(digits.parse::<i64>().ok()?).ok())
            .filter(|&index| index <= MAX_INDEX)
            .ok_or(Cause::Index)?;
        match self.until("=.[") {
            (between, mark) if between.is_empty() => Ok((index, mark)),
            _ => Err(Cause::AfterIndex),
        }
    }

    fn value(&mut self) -> Result<Json, Cause> {
        match self.notation {
            Notation::Json => self.json(),
            Notation::Literal => Ok(std::mem::take(&mut self.rest).into()),
            _ if self.rest.is_empty() => Ok("".into()),
            _ if self.rest.starts_with('{') => self.list(),
            _ => {
                let (text, _) = self.until(",");
                self.scalar(text)
            }
        }
    }

    fn list(&mut self) -> Result<Json, Cause> {
        self.skip('{');
        let mut items = Vec::new();
        loop {
            let (text, mark) = self.until(",}");
            let is_last = mark.ok_or(Cause::OpenList)? == '}';
            items.push(self.scalar(text)?);
            if is_last {
                self.skip(',');
                return Ok(items.into());
            }
        }
    }

    fn scalar(&self, text: String) -> Result<Json, Cause> {
        match self.notation {
            Notation::Typed => Ok(typed(text)),
            Notation::File(read) => read(&text).map(Json::from).map_err(Cause::File),
            _ => Ok(text.into()),
        }
    }

    fn json(&mut self) -> Result<Json, Cause> {
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() || self.skip(',') {
            return Ok(Json::Null);
        }
        // The reader wants a delimiter after a number or a word, and Go's does not.
        let is_number = |c: char| c.is_ascii_digit() || "+-.eE".contains(c);
        let length = match self.rest.as_bytes()[0] {
            b't' | b'n' => 4,
            b'f' => 5,
            b'{' | b'[' | b'"' => self.rest.len(),
            _ => (self.rest.find(|c| !is_number(c))).map_or(self.rest.len(), |end| end.max(1)),
        };
        let text = self.rest.get(..length).unwrap_or(self.rest);
        let mut stream = serde_json::Deserializer::from_str(text).into_iter();
        let value = stream.next().unwrap_or(Ok(Json::Null));
        let mut value = value.map_err(|error| Cause::Json(error.to_string()))?;
        make_numbers_floats(&mut value);
        self.rest = self.rest[stream.byte_offset()..].trim_start();
        self.skip(',');
        Ok(value)
    }

    /// The text up to the first of `marks` that is not escaped, and that mark.
    fn until(&mut self, marks: &str) -> (String, Option<char>) {
        let has_escapes = !matches!(self.notation, Notation::Literal);
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        let mark = loop {
            match characters.next() {
                Some('\\') if has_escapes => text.extend(characters.next()),
                Some(character) if !marks.contains(character) => text.push(character),
                mark => break mark,
            }
        };
        self.rest = characters.as_str();
        (text, mark)
    }

    fn skip(&mut self, mark: char) -> bool {
        let rest = self.rest.strip_prefix(mark);
        rest.inspect(|rest| self.rest = rest).is_some()
    }
}

/// A number with a leading zero or a point stays a string.
fn typed(text: String) -> Json {
    // To Go, the long s is a third case of s.
    match text.to_ascii_lowercase().as_str() {
        "true" => true.into(),
        "false" | "falſe" => false.into(),
        "null" => Json::Null,
        "0" => 0.into(),
        other if other.starts_with('0') => text.into(),
        other => other
            .parse::<i64>()
            .map_or_else(|_| text.into(), Json::from),
    }
}

fn make_numbers_floats(value: &mut Json) {
    match value {
        Json::Number(number) => *value = number.as_f64().into(),
        Json::Array(items) => items.iter_mut().for_each(make_numbers_floats),
        Json::Object(map) => map.values_mut().for_each(make_numbers_floats),
        _ => {}
    }
}
