//! Finds the slips in a query that no dialect of `PromQL` would accept.
//!
//! The grammar differs between versions of Prometheus and its relatives. So the rest is left to the
//! cluster's own Prometheus, which the preflight asks.

/// Fails for an empty query, an open bracket or quote, and an operator at the end.
pub fn check(query: &str) -> Result<(), String> {
    let (mut open, mut last, mut rest) = (Vec::new(), None, query.chars());
    while let Some(char) = rest.next() {
        match char {
            '#' => {
                rest.find(|it| *it == '\n');
                continue;
            }
            '"' | '\'' | '`' => skip_string(char, &mut rest)?,
            '(' | '[' | '{' => open.push(char),
            ')' | ']' | '}' => match (open.pop(), char) {
                (Some('('), ')') | (Some('['), ']') | (Some('{'), '}') => {}
                _ => return Err(format!("it has a {char} that closes nothing")),
            },
            _ if char.is_whitespace() => continue,
            _ => {}
        }
        last = Some(char);
    }
    match (open.pop(), last) {
        (Some(bracket), _) => Err(format!("a {bracket} is never closed")),
        (_, None) => Err("it is empty".into()),
        (_, Some(last)) if "+-*/%^=<>!~,@".contains(last) => Err(format!("it ends in {last}")),
        _ => Ok(()),
    }
}

fn skip_string(quote: char, rest: &mut std::str::Chars) -> Result<(), String> {
    while let Some(char) = rest.next() {
        if char == quote {
            return Ok(());
        } else if char == '\\' && quote != '`' {
            rest.next();
        }
    }
    Err(format!("a {quote} is never closed"))
}
