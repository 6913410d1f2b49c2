//! Another value in place of a generated one, of a form that the chart still accepts.

/// A range of two numbers gives the same one this often about once in four billion times.
const TRIES: usize = 32;

/// A text that `function` could have made, and that is not `text`.
pub(super) fn other_text<E>(
    function: &str,
    text: &str,
    mut generate: impl FnMut() -> Result<String, E>,
) -> Result<String, E> {
    if matches!(
        function,
        "randAlphaNum" | "randAlpha" | "randNumeric" | "randAscii"
    ) {
        // Every character changes, so it shows however little of the text a chart keeps.
        return Ok(text.chars().map(next_of_its_class).collect());
    }
    for _ in 0..TRIES {
        let other = generate()?;
        if other != text {
            return Ok(other);
        }
    }
    Ok(text.into())
}

fn next_of_its_class(character: char) -> char {
    match u8::try_from(character) {
        Ok(byte @ (b'a'..=b'y' | b'A'..=b'Y' | b'0'..=b'8')) => char::from(byte + 1),
        Ok(b'Z') => 'A',
        // A leading zero would change how YAML reads the number.
        Ok(b'9') => '1',
        _ => 'a',
    }
}
