//! Shortens comments before they reach the parser.
//!
//! Most of a values file is comments, and libyaml takes as long over them as over data. Only a
//! parser knows whether a line is a comment or part of a scalar, so this guesses, and leaves a
//! mark by which the reader notices a wrong guess.

/// What stands for a run of comment lines. A scalar that holds it may have lost text.
pub(super) const MARK: &str = "#~";

/// The text with a mark for each run of lines that look like comments, if it has any.
pub(super) fn abridge(text: &str) -> Option<String> {
    let mut abridged = String::new();
    // Where the last run ended.
    let mut copied = 0;
    // The indentation of the line that opened the current block scalar.
    let mut block = None;
    let mut next = 0;
    for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
        let start = std::mem::replace(&mut next, end + 1);
        let line = &text.as_bytes()[start..end];
        let Some(indent) = line.iter().position(|&byte| byte != b' ') else {
            continue;
        };
        if block.is_some_and(|opened| indent > opened) {
            continue;
        }
        block = None;
        match line[indent..] {
            // Other characters may be line breaks, or forbidden.
            [b'#', ..] if line.iter().all(|byte| matches!(byte, b' '..=b'~')) => {
                if abridged.is_empty() || start > copied {
                    abridged.extend([&text[copied..start + indent], MARK, "\n"]);
                }
                copied = next;
            }
            [.., b'|' | b'>'] | [.., b'|' | b'>', b'-' | b'+'] => block = Some(indent),
            _ => {}
        }
    }
    (!abridged.is_empty()).then(|| abridged + &text[copied..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::abridge;
    use crate::helm::yaml::parse;
    use crate::helm::yaml::read::Reader;
    use crate::limits::Limits;

    const LINES: &[&str] = &[
        "a:",
        "b: 1",
        "c: |",
        "d: >+",
        "e: |2 # x",
        "- |-",
        "f: \"x",
        "g: 'x",
        "[x,",
        "]",
        "x",
        "x\"",
        "x'",
        "",
        "---",
        "# x",
        "# x",
        "# x\"",
        "# x'",
        "# \\q",
        "#\u{85}h: 1",
        "#\r- 1",
        "#\u{1}",
        "#~",
    ];

    #[test]
    fn runs_of_comments_shrink_and_block_scalars_stay() {
        let text = "# one\n  # two\na: |\n  # text\n\n  # text\n# three\nb: 1 # four\n";
        let expected = "#~\na: |\n  # text\n\n  # text\n#~\nb: 1 # four\n";
        assert_eq!(abridge(text).as_deref(), Some(expected));
        assert_eq!(abridge("a: 1\n"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(4000))]

        #[test]
        fn a_text_means_the_same_as_when_it_is_read_in_full(
            lines in prop::collection::vec((0..3_usize, prop::sample::select(LINES)), 1..7),
        ) {
            let lines = lines.iter().map(|&(indent, line)| " ".repeat(indent) + line + "\n");
            let text: String = lines.collect();
            let limits = Limits::default();
            let in_full = Reader::new(&text, &limits, 0).first_document();
            prop_assert_eq!(parse(&text, &limits).ok(), in_full.ok());
        }
    }
}
