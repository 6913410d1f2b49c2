//! Just enough of Rust's syntax to find paths.

/// The words and punctuation of a file, without comments, literals and test code.
pub fn of(text: &str) -> Vec<&str> {
    const TEST_ONLY: [&str; 7] = ["#", "[", "cfg", "(", "test", ")", "]"];
    let all = split(text);
    let (mut kept, mut rest) = (Vec::new(), all.as_slice());
    while let [first, others @ ..] = rest {
        if let Some(item) = rest.strip_prefix(&TEST_ONLY) {
            rest = &item[item_length(item)..];
        } else {
            kept.push(*first);
            rest = others;
        }
    }
    kept
}

/// Whether a token is a name or a keyword.
pub fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

/// How many tokens the item, statement or field at the start has.
pub fn item_length(tokens: &[&str]) -> usize {
    let (mut depth, mut may_be_field) = (0, true);
    for (index, token) in tokens.iter().enumerate() {
        match (*token, depth) {
            ("(" | "[" | "{", _) => depth += 1,
            (")" | "]" | "}", 0) => return index,
            ("}", 1) | (";", 0) => return index + 1,
            (")" | "]" | "}", _) => depth -= 1,
            ("fn" | "impl" | "struct" | "enum" | "type" | "const" | "static" | "let", 0) => {
                may_be_field = false;
            }
            (",", 0) if may_be_field => return index + 1,
            _ => {}
        }
    }
    tokens.len()
}

fn split(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let length = ignored_length(text).unwrap_or_else(|| {
            let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
            let length = match text.find(|it| !is_in_word(it)) {
                Some(0) if text.starts_with("::") => 2,
                Some(0) => first.len_utf8(),
                end => end.unwrap_or(text.len()),
            };
            tokens.push(&text[..length]);
            length
        });
        text = &text[length..];
    }
    tokens
}

/// The length of the space, comment or literal at the start, if there is one.
fn ignored_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [space, ..] if space.is_ascii_whitespace() => Some(1),
        [b'/', b'/', ..] => Some(text.find('\n').unwrap_or(text.len())),
        [b'/', b'*', ..] => block_comment_length(text.as_bytes()),
        [b'"', ..] | [b'\'', b'\\', ..] => quoted_length(text.as_bytes()),
        // A lifetime has no closing quote.
        [b'\'', ..] => match text.char_indices().nth(2)? {
            (end, '\'') => Some(end + 1),
            _ => None,
        },
        _ => raw_string_length(text),
    }
}

fn block_comment_length(text: &[u8]) -> Option<usize> {
    let (mut depth, mut index) = (0, 0);
    loop {
        (depth, index) = match text.get(index..index + 2)? {
            b"/*" => (depth + 1, index + 2),
            b"*/" => (depth - 1, index + 2),
            _ => (depth, index + 1),
        };
        if depth == 0 {
            return Some(index);
        }
    }
}

fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut index = 1;
    while *text.get(index)? != text[0] {
        index += if text[index] == b'\\' { 2 } else { 1 };
    }
    Some(index + 1)
}

fn raw_string_length(text: &str) -> Option<usize> {
    let marked = text.strip_prefix('b').unwrap_or(text).strip_prefix('r')?;
    let body = marked.trim_start_matches('#').strip_prefix('"')?;
    let end = format!("\"{}", "#".repeat(marked.len() - body.len() - 1));
    Some(text.len() - body.len() + body.find(&end)? + end.len())
}
