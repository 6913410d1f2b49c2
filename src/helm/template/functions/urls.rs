//! `urlParse` and `urlJoin`.
//!
//! The `url` crate normalizes hosts, ports and paths as a browser does, and takes no relative
//! reference. Charts expect the parts as they were written.

use percent_encoding::{percent_decode, percent_encode_byte};

use crate::helm::template::{Args, Context, Fault, Function, Map, Outcome, Param, Str, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("urlParse", &[Param::String], url_parse),
    Function::new("urlJoin", &[Param::Map], url_join),
];

// What each part may hold unescaped, beside letters, digits and `-_.~`.
const IN_USER: &[u8] = b"$&+,;=";
const IN_HOST: &[u8] = b"!$&'()*+,;=:[]<>\"";
const IN_PATH: &[u8] = b"$&+,/:;=@";
const IN_FRAGMENT: &[u8] = b"$&+,/:;=?@!()*";

/// Why text is no URL. The text may hold a password, so it is not quoted.
#[derive(Clone, Copy, Debug, thiserror::Error)]
enum Invalid {
    #[error("it holds a control character")]
    Control,
    #[error("its scheme is missing, or its first path segment holds a colon")]
    Scheme,
    #[error("its user or password holds a character that must be escaped")]
    User,
    #[error("its host is invalid")]
    Host,
    #[error("its port is not a number")]
    Port,
    #[error("it holds a % without two hexadecimal digits")]
    Escape,
}

impl From<Invalid> for Fault {
    fn from(invalid: Invalid) -> Self {
        format!("unable to parse url: {invalid}").into()
    }
}

/// Host, path and fragment are unescaped; the rest is as a URL shows it.
#[derive(Default)]
struct Url {
    scheme: Vec<u8>,
    opaque: Vec<u8>,
    userinfo: Option<Vec<u8>>,
    host: Vec<u8>,
    path: Vec<u8>,
    query: Vec<u8>,
    fragment: Vec<u8>,
}

fn url_parse(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.budget().reserve(args.str(0).len() * 3)?;
    let url = Url::parse(args.str(0))?;
    let parts = [
        ("hostname", hostname(&url.host).to_vec()),
        ("scheme", url.scheme),
        ("opaque", url.opaque),
        ("userinfo", url.userinfo.unwrap_or_default()),
        ("host", url.host),
        ("path", url.path),
        ("query", url.query),
        ("fragment", url.fragment),
    ];
    Ok(parts.into_iter().collect::<Map>().into())
}

fn url_join(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut size = 0;
    let mut part = |key: &str| {
        let text = match args.map(0).get(key) {
            None => Str::EMPTY,
            Some(Value::String(text)) => text,
            Some(other) => {
                return Err(format!("{key} must be a string, not {}", other.type_name()).into());
            }
        };
        size += text.len() * 4;
        cx.budget().reserve(size).map(|()| text.to_vec())
    };
    let userinfo = match &*part("userinfo")? {
        [] => None,
        text => Url::parse(&[b"scheme://", text, b"@host"].concat())?.userinfo,
    };
    let url = Url {
        scheme: part("scheme")?,
        opaque: part("opaque")?,
        userinfo,
        host: part("host")?,
        path: part("path")?,
        query: part("query")?,
        fragment: part("fragment")?,
    };
    Ok(url.to_bytes().into())
}

impl Url {
    fn parse(text: &[u8]) -> Result<Self, Invalid> {
        let (text, fragment) = cut(text, b'#').unwrap_or((text, b""));
        if text.iter().any(u8::is_ascii_control) {
            return Err(Invalid::Control);
        }
        let (text, query) = cut(text, b'?').unwrap_or((text, b""));
        let (scheme, mut rest) = cut(text, b':')
            .filter(|(head, _)| is_scheme(head))
            .unwrap_or((b"", text));
        let mut url = Self {
            scheme: scheme.to_ascii_lowercase(),
            query: query.to_vec(),
            fragment: unescape(fragment)?,
            ..Self::default()
        };

        if !scheme.is_empty() && !rest.starts_with(b"/") {
            url.opaque = rest.to_vec();
            return Ok(url);
        }
        if first_segment(rest).contains(&b':') {
            return Err(Invalid::Scheme);
        }
        if let Some(located) = rest.strip_prefix(b"//")
            && !(scheme.is_empty() && located.starts_with(b"/"))
        {
            let mut authority = first_segment(located);
            rest = &located[authority.len()..];
            if let Some(at) = memchr::memrchr(b'@', authority) {
                url.userinfo = Some(parse_userinfo(&authority[..at])?);
                authority = &authority[at + 1..];
            }
            url.host = parse_host(authority)?;
        }
        url.path = unescape(rest)?;
        Ok(url)
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut text = self.scheme.clone();
        if !self.scheme.is_empty() {
            text.push(b':');
        }
        if self.opaque.is_empty() {
            self.write_location(&mut text);
        } else {
            text.extend(&self.opaque);
        }
        for (mark, part) in [
            (b'?', &self.query),
            (b'#', &escape(&self.fragment, IN_FRAGMENT)),
        ] {
            if !part.is_empty() {
                text.push(mark);
                text.extend(part);
            }
        }
        text
    }

    fn write_location(&self, text: &mut Vec<u8>) {
        let has_authority = !self.host.is_empty() || self.userinfo.is_some();
        if has_authority || !(self.scheme.is_empty() || self.path.is_empty()) {
            text.extend(b"//");
        }
        if let Some(userinfo) = &self.userinfo {
            text.extend(userinfo);
            text.push(b'@');
        }
        text.extend(escape(&self.host, IN_HOST));

        let segment = first_segment(&self.path);
        if !self.host.is_empty() && !segment.is_empty() {
            text.push(b'/');
        } else if text.is_empty() && segment.contains(&b':') {
            text.extend(b"./");
        }
        text.extend(escape(
            &self.path,
            if self.path == b"*" { b"*" } else { IN_PATH },
        ));
    }
}

fn is_scheme(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_alphabetic)
        && text
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
}

/// The user and password, with their escapes normalized.
fn parse_userinfo(text: &[u8]) -> Result<Vec<u8>, Invalid> {
    if !text.iter().all(|&byte| is_plain(byte, b"$&+,;=:!'()*%@")) {
        return Err(Invalid::User);
    }
    let parts = text.splitn(2, |&byte| byte == b':');
    let parts: Result<Vec<_>, _> = parts
        .map(|part| Ok(escape(&unescape(part)?, IN_USER)))
        .collect();
    Ok(parts?.join(&b':'))
}

fn parse_host(text: &[u8]) -> Result<Vec<u8>, Invalid> {
    let (port, zone) = if text.starts_with(b"[") {
        let close = memchr::memrchr(b']', text).ok_or(Invalid::Host)?;
        (close + 1, memchr::memmem::find(&text[..close], b"%25"))
    } else {
        (memchr::memrchr(b':', text).unwrap_or(text.len()), None)
    };
    if !is_port(&text[port..]) {
        return Err(Invalid::Port);
    }
    for (at, &byte) in text.iter().enumerate() {
        let allowed = if byte == b'%' {
            // A name may escape only what is not ASCII, and an IPv6 zone only what is.
            match escaped_byte(&text[at..])? {
                b'%' => true,
                byte if zone.is_some_and(|zone| at > zone) => {
                    byte == b' ' || is_plain(byte, IN_HOST)
                }
                byte => !byte.is_ascii(),
            }
        } else {
            !byte.is_ascii() || is_plain(byte, IN_HOST)
        };
        if !allowed {
            return Err(Invalid::Host);
        }
    }
    unescape(text)
}

/// Nothing, or a colon and any number of digits.
fn is_port(text: &[u8]) -> bool {
    text.split_first()
        .is_none_or(|(&colon, digits)| colon == b':' && digits.iter().all(u8::is_ascii_digit))
}

fn hostname(host: &[u8]) -> &[u8] {
    let port = memchr::memrchr(b':', host).filter(|&colon| is_port(&host[colon..]));
    match &host[..port.unwrap_or(host.len())] {
        [b'[', address @ .., b']'] => address,
        name => name,
    }
}

fn cut(text: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(mark, text).map(|at| (&text[..at], &text[at + 1..]))
}

fn first_segment(path: &[u8]) -> &[u8] {
    cut(path, b'/').map_or(path, |(segment, _)| segment)
}

fn is_plain(byte: u8, allowed: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || allowed.contains(&byte)
}

fn escape(text: &[u8], allowed: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(text.len());
    for &byte in text {
        if is_plain(byte, allowed) {
            escaped.push(byte);
        } else {
            escaped.extend(percent_encode_byte(byte).as_bytes());
        }
    }
    escaped
}

/// The byte that the `%XX` at the start of `text` stands for.
fn escaped_byte(text: &[u8]) -> Result<u8, Invalid> {
    let digits = text.get(1..3).ok_or(Invalid::Escape)?;
    let [byte] = hex::FromHex::from_hex(digits).map_err(|_| Invalid::Escape)?;
    Ok(byte)
}

fn unescape(text: &[u8]) -> Result<Vec<u8>, Invalid> {
    for at in memchr::memchr_iter(b'%', text) {
        escaped_byte(&text[at..])?;
    }
    Ok(percent_decode(text).collect())
}
