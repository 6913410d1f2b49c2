//! The files of a recorded chart. Their names and contents are untrusted.

use bytes::Bytes;

use crate::helm::{Files, RecordedChart};
use crate::release::FOLDER_VALUES;
use crate::release::draft::placeholder_offsets;
use crate::text::shorten;

/// Files that the import writes itself, or whose rules would now hide or override other files.
const REPLACED: [&str; 9] = [
    ".helmignore",
    "Chart.lock",
    "Chart.yaml",
    "charts",
    "requirements.lock",
    "requirements.yaml",
    "values.schema.json",
    "values.yaml",
    FOLDER_VALUES,
];
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 768;

/// The templates, the schema and the other files, as Helm has read them.
pub fn recorded_files(chart: &RecordedChart) -> Result<Files, String> {
    let mut files = Files::new();
    for file in chart.templates.iter().chain(&chart.files) {
        let mut parts = file.name.split('/');
        if file.name.len() > LONGEST_PATH || !parts.clone().all(is_file_name) {
            return Err(damaged(&file.name, "is no path inside a chart"));
        }
        let is_replaced = parts.clone().take(1).any(|it| REPLACED.contains(&it));
        // Git runs the commands that a repository's config names.
        if !is_replaced && !parts.any(|it| it.eq_ignore_ascii_case(".git")) {
            files.insert(file.name.clone(), file.data.0.clone().into());
        }
    }
    if let Some(schema) = chart.schema.as_ref().filter(|it| !it.0.is_empty()) {
        files.insert("values.schema.json".into(), schema.0.clone().into());
    }
    let folders = (files.keys()).flat_map(|it| it.match_indices('/').map(|(end, _)| &it[..end]));
    let clash = folders
        .chain(["templates"])
        .find(|it| files.contains_key(*it));
    match clash {
        Some(name) => Err(damaged(name, "is also that of a folder")),
        None => Ok(files),
    }
}

fn is_file_name(part: &str) -> bool {
    !matches!(part, "" | "." | "..")
        && part.len() <= LONGEST_NAME
        && !part.contains(|it: char| it == '\\' || it.is_control())
}

fn damaged(name: &str, why: &str) -> String {
    format!(
        "its record is damaged: the file name {:?} {why}",
        shorten(name, 100)
    )
}

/// The file without text that `package` would take for a placeholder, such as `<<.Series>>`.
///
/// A template prints the same as before. Any other file gets a space between the brackets.
pub fn without_placeholders(path: &str, content: &Bytes) -> Bytes {
    let (mut changed, mut done, mut is_in_action) = (Vec::new(), 0, false);
    for at in placeholder_offsets(content) {
        let before = &content[done..at];
        let [opened, closed] = [b"{{", b"}}"].map(|it| memchr::memmem::rfind(before, it));
        if opened != closed {
            is_in_action = opened > closed;
        }
        changed.extend(before);
        changed.extend(match (path.starts_with("templates/"), is_in_action) {
            (false, _) => b"< ".as_slice(),
            (true, true) => br"\x3c",
            // A brace before it would join those of the action.
            (true, false) if before.ends_with(b"{") => br#" {{- "<" }}"#,
            (true, false) => br#"{{ "<" }}"#,
        });
        done = at + 1;
    }
    changed.extend(&content[done..]);
    changed.into()
}
