//! Reads JSON into values.
//!
//! `fromJson` hands its error to the template, which may print it, so the messages are Go's. Go
//! also takes broken UTF-8 and lone surrogates, which `serde_json` refuses.

use crate::helm::template::{Budget, Fault, List, Map, Outcome, Str, Value, runes};

pub(super) struct Document {
    /// Every number is a float.
    pub value: Value,
    /// The complaint about the first number that no float can hold. Such numbers read as nil.
    pub overflow: Option<String>,
}

impl Document {
    pub fn read(text: &[u8], budget: &Budget) -> Result<Self, Fault> {
        let mut reader = Reader {
            rest: text,
            overflow: None,
            budget,
        };
        let value = reader.value()?;
        match reader.next_token() {
            Ok(byte) => Err(unexpected(byte, "after top-level value")),
            Err(_) => Ok(Self {
                value,
                overflow: reader.overflow,
            }),
        }
    }

    /// The value, if nothing of it was lost.
    pub fn whole(self) -> Outcome {
        match self.overflow {
            None => Ok(self.value),
            Some(message) => Err(message.into()),
        }
    }
}

struct Reader<'a> {
    rest: &'a [u8],
    overflow: Option<String>,
    budget: &'a Budget,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<u8, Fault> {
        self.rest
            .split_off_first()
            .copied()
            .ok_or_else(|| "unexpected end of JSON input".into())
    }

    /// Inside a word, a number or an escape, Go reports the end of the text as a blank.
    fn next_or_blank(&mut self) -> u8 {
        self.rest.split_off_first().copied().unwrap_or(b' ')
    }

    fn skip_blanks(&mut self) {
        while self.eat(b" \t\r\n") {}
    }

    fn next_token(&mut self) -> Result<u8, Fault> {
        self.skip_blanks();
        self.next()
    }

    /// Takes the next byte if it is one of these.
    fn eat(&mut self, bytes: &[u8]) -> bool {
        let found = self.rest.first().is_some_and(|byte| bytes.contains(byte));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn value(&mut self) -> Outcome {
        let budget = self.budget;
        self.skip_blanks();
        if let [b'-' | b'0'..=b'9', ..] = self.rest {
            return self.number();
        }
        match self.next()? {
            b'{' => budget.descend(|| self.object()),
            b'[' => budget.descend(|| self.array()),
            b'"' => self.string().map(Value::String),
            b't' => self.word("true", true.into()),
            b'f' => self.word("false", false.into()),
            b'n' => self.word("null", Value::Nil),
            other => Err(unexpected(other, "looking for beginning of value")),
        }
    }

    fn object(&mut self) -> Outcome {
        let map = Map::new();
        self.skip_blanks();
        let mut closed = self.eat(b"}");
        while !closed {
            self.budget.step()?;
            self.expect(b'"', "looking for beginning of object key string")?;
            let key = self.string()?;
            self.expect(b':', "after object key")?;
            map.insert(key, self.value()?);
            closed = self.closes(b'}', "after object key:value pair")?;
        }
        Ok(map.into())
    }

    fn array(&mut self) -> Outcome {
        let mut items = Vec::new();
        self.skip_blanks();
        let mut closed = self.eat(b"]");
        while !closed {
            self.budget.reserve(size_of_val(&*items))?;
            items.push(self.value()?);
            closed = self.closes(b']', "after array element")?;
        }
        Ok(List::new(items).into())
    }

    fn expect(&mut self, wanted: u8, place: &str) -> Result<(), Fault> {
        match self.next_token()? {
            byte if byte == wanted => Ok(()),
            other => Err(unexpected(other, place)),
        }
    }

    /// Reads a comma or the closing bracket.
    fn closes(&mut self, bracket: u8, place: &str) -> Result<bool, Fault> {
        match self.next_token()? {
            byte if byte == bracket || byte == b',' => Ok(byte == bracket),
            other => Err(unexpected(other, place)),
        }
    }

    /// Reads the rest of a word whose first letter has been read.
    fn word(&mut self, word: &str, value: Value) -> Outcome {
        for wanted in word.bytes().skip(1) {
            let found = self.next_or_blank();
            if found != wanted {
                return Err(unexpected(
                    found,
                    &format!("in literal {word} (expecting '{}')", char::from(wanted)),
                ));
            }
        }
        Ok(value)
    }

    fn number(&mut self) -> Outcome {
        let start = self.rest;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits("in numeric literal")?;
        }
        if self.eat(b".") {
            self.digits("after decimal point in numeric literal")?;
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            self.digits("in exponent of numeric literal")?;
        }
        let text = String::from_utf8_lossy(&start[..start.len() - self.rest.len()]);
        match text.parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(number.into()),
            _ => {
                let message = || {
                    format!("json: cannot unmarshal number {text} into Go value of type float64")
                };
                self.overflow.get_or_insert_with(message);
                Ok(Value::Nil)
            }
        }
    }

    fn digits(&mut self, place: &str) -> Result<(), Fault> {
        match self
            .rest
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count()
        {
            0 => Err(unexpected(self.next_or_blank(), place)),
            count => {
                self.rest = &self.rest[count..];
                Ok(())
            }
        }
    }

    /// Reads a string whose opening quote has been read.
    fn string(&mut self) -> Result<Str, Fault> {
        let mut text = String::new();
        loop {
            let plain = self
                .rest
                .iter()
                .take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' '));
            let (plain, rest) = self.rest.split_at(plain.count());
            self.budget.reserve(text.len() + plain.len())?;
            match str::from_utf8(plain) {
                Ok(plain) => text.push_str(plain),
                Err(_) => text.extend(runes(plain).map(|(rune, _)| rune)),
            }
            self.rest = rest;
            match self.next()? {
                b'"' => return Ok(text.into()),
                b'\\' => text.push(self.escape()?),
                control => return Err(unexpected(control, "in string literal")),
            }
        }
    }

    fn escape(&mut self) -> Result<char, Fault> {
        Ok(match self.next_or_blank() {
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => {
                let unit = self.code_unit()?;
                char::from_u32(unit.into())
                    .or_else(|| self.surrogate_pair(unit))
                    .unwrap_or(char::REPLACEMENT_CHARACTER)
            }
            byte @ (b'"' | b'\\' | b'/') => byte.into(),
            other => return Err(unexpected(other, "in string escape code")),
        })
    }

    /// Takes the next escape if it completes the pair that `first` begins.
    fn surrogate_pair(&mut self, first: u16) -> Option<char> {
        let (digits, rest) = self.rest.strip_prefix(b"\\u")?.split_at_checked(4)?;
        let second = u16::from_be_bytes(hex::FromHex::from_hex(digits).ok()?);
        let rune = char::decode_utf16([first, second]).next()?.ok()?;
        self.rest = rest;
        Some(rune)
    }

    fn code_unit(&mut self) -> Result<u16, Fault> {
        (0..4).try_fold(0, |unit, _| {
            let byte = self.next_or_blank();
            let digit = char::from(byte)
                .to_digit(16)
                .and_then(|digit| u16::try_from(digit).ok());
            Ok(unit << 4
                | digit.ok_or_else(|| unexpected(byte, "in \\u hexadecimal character escape"))?)
        })
    }
}

fn unexpected(byte: u8, place: &str) -> Fault {
    let shown = match byte {
        b'\'' | b'\\' => format!("\\{}", char::from(byte)),
        0x07..=0x0d => format!("\\{}", char::from(b"abtnvfr"[usize::from(byte - 0x07)])),
        ..b' ' | 0x7f => format!("\\x{byte:02x}"),
        0x80..=0xa0 | 0xad => format!("\\u{byte:04x}"),
        _ => char::from(byte).to_string(),
    };
    format!("invalid character '{shown}' {place}").into()
}
