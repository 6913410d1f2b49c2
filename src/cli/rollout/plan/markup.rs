//! The same report for a terminal and for a pull request. Text from elsewhere stays text in both.

use std::fmt::Display;

use crate::cli::output::one_line;
use crate::text::shorten;

/// GitHub takes 65,536 characters for a comment.
const MAX_COMMENT_BYTES: usize = 60_000;
/// The least that a group's changes get of that, so that the first groups cannot take it all.
const LEAST_DIFF_BYTES: usize = 2_000;
const MAX_QUOTED_BYTES: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Markup {
    Text,
    Markdown,
}

/// What is said of one group. All but `diff` is [quoted](Markup::quote) where it needs to be.
pub struct Section {
    pub title: String,
    pub facts: Vec<String>,
    pub diff: Vec<String>,
}

impl Markup {
    /// Text from a cluster or a release. Only in a code span does it make no link and mention nobody.
    pub fn quote(self, text: impl Display) -> String {
        match self {
            Self::Text => one_line(text),
            Self::Markdown => {
                let text = shorten(&one_line(text), MAX_QUOTED_BYTES);
                let (fence, pad) = (
                    fence(&text, 1),
                    if text.contains('`') || text.is_empty() {
                        " "
                    } else {
                        ""
                    },
                );
                format!("{fence}{pad}{text}{pad}{fence}")
            }
        }
    }

    /// `head` has the paragraphs above the sections.
    pub fn document(self, head: &[String], sections: &[Section]) -> String {
        match self {
            Self::Text => head
                .iter()
                .map(|it| format!("{it}\n"))
                .chain(sections.iter().map(as_text))
                .collect(),
            Self::Markdown => as_comment(head, sections),
        }
    }
}

/// More backticks than the text has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max();
    "`".repeat((longest.unwrap_or_default() + 1).max(least))
}

fn as_text(Section { title, facts, diff }: &Section) -> String {
    let facts = facts.iter().map(|it| format!("  {it}\n"));
    let diff = diff.iter().map(|it| format!("    {}\n", one_line(it)));
    [format!("\n{title}\n")]
        .into_iter()
        .chain(facts)
        .chain(diff)
        .collect()
}

fn as_comment(head: &[String], sections: &[Section]) -> String {
    let mut text: String = head.iter().map(|it| it.clone() + "\n\n").collect();
    for (index, Section { title, facts, diff }) in sections.iter().enumerate() {
        let facts: String = facts.iter().map(|it| ["- ", it, "\n"].concat()).collect();
        let (opening, left) = (format!("### {title}\n\n{facts}\n"), sections.len() - index);
        let Some(room) = MAX_COMMENT_BYTES.checked_sub(text.len() + opening.len()) else {
            return format!(
                "{text}The last {left} groups do not fit here. `-o json` has them all.\n"
            );
        };
        text += &opening;
        if !diff.is_empty() {
            text += &folded(diff, (room / left).max(LEAST_DIFF_BYTES));
        }
    }
    text
}

/// As many of the lines as fit into so many bytes, in a block that is closed at first.
fn folded(diff: &[String], room: usize) -> String {
    let mut lines = String::new();
    for (index, line) in diff.iter().enumerate() {
        if lines.len() + line.len() > room {
            lines.extend(["  and ", &(diff.len() - index).to_string(), " more lines\n"]);
            break;
        }
        lines.extend([&one_line(line), "\n"]);
    }
    let fence = fence(&lines, 3);
    format!("<details><summary>Objects</summary>\n\n{fence}diff\n{lines}{fence}\n\n</details>\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_end_its_code_span_or_its_block() {
        let quote = |text| Markup::Markdown.quote(text);
        assert_eq!(quote("@team <b>\n# x"), "`@team <b> # x`");
        assert_eq!(quote("a`` [b](c) `"), "``` a`` [b](c) ` ```");
        assert_eq!(Markup::Text.quote("\u{1b}[2J"), " [2J");
        let block = folded(&["+ a: \n````\n</details>".into()], 100);
        assert!(
            block.contains("\n`````diff\n+ a:  ```` </details>\n`````\n"),
            "{block}"
        );
    }

    #[test]
    fn a_comment_fits_whatever_the_fleet() {
        for (groups, lines) in [(1, 10_000), (20, 10_000), (1000, 40)] {
            let section = |number| Section {
                title: format!("Group {number}"),
                facts: vec!["x".repeat(100); 5],
                diff: vec!["`".repeat(600); lines],
            };
            let sections: Vec<_> = (0..groups).map(section).collect();
            let comment = Markup::Markdown.document(&[], &sections);
            assert!(
                (30_000..65_536).contains(&comment.len()),
                "{}",
                comment.len()
            );
            assert!(comment.contains(&format!("Group {}\n", groups.min(10) - 1)));
        }
    }
}
