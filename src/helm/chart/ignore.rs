//! The rules of `.helmignore`.

use std::time::{Duration, Instant};

use super::glob::{Pattern, Syntax};
use super::{Error, base_name};
use crate::helm::yaml::Position;
use crate::limits::{Exceeded, Limits};

pub(super) const HELMIGNORE: &str = ".helmignore";

/// Helm always leaves out hidden files among the templates, such as those of editors.
const BUILT_IN_RULE: &str = "templates/.?*";

/// Parsed rules take many times the memory of their text.
const MAX_BYTES: usize = 1 << 20;

pub(super) struct Ignore {
    rules: Vec<Rule>,
    /// Matching costs rules times files, and a chart chooses both.
    started: Instant,
    time_limit: Duration,
}

struct Rule {
    pattern: Pattern,
    /// Unlike Git, Helm reads `!x` as "ignore everything but x".
    negated: bool,
    only_folders: bool,
    whole_path: bool,
}

impl Ignore {
    pub fn parse(content: &[u8], limits: &Limits) -> Result<Self, Error> {
        if content.len() > MAX_BYTES {
            return Err(Error::in_file(HELMIGNORE, "is larger than 1 MiB"));
        }
        let (text, ..) = encoding_rs::UTF_8.decode(content);
        let lines = text.lines().chain([BUILT_IN_RULE]);
        let rules = (1..)
            .zip(lines.map(str::trim))
            .filter(|(_, text)| !text.is_empty() && !text.starts_with('#'))
            .map(|(line, text)| {
                Rule::parse(text).map_err(|cause| Error::File {
                    file: HELMIGNORE.to_owned(),
                    position: Some(Position { line, column: 1 }),
                    cause: cause.to_owned(),
                })
            })
            .collect::<Result<_, _>>()?;
        Ok(Self {
            rules,
            started: Instant::now(),
            time_limit: limits.render_time,
        })
    }

    pub fn hides(&self, path: &str, is_folder: bool) -> Result<bool, Error> {
        for rule in &self.rules {
            if self.started.elapsed() > self.time_limit {
                return Err(Error::in_file(
                    HELMIGNORE,
                    Exceeded::RenderTime(self.time_limit),
                ));
            }
            let subject = if rule.whole_path {
                path
            } else {
                base_name(path)
            };
            let matches = (is_folder || !rule.only_folders) && rule.pattern.matches(subject);
            if matches != rule.negated {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn hides_file_or_its_folders(&self, path: &str) -> Result<bool, Error> {
        for (end, _) in path.match_indices('/') {
            if self.hides(&path[..end], true)? {
                return Ok(true);
            }
        }
        self.hides(path, false)
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self, &'static str> {
        if line.contains("**") {
            return Err("Helm does not support `**` here");
        }
        let positive = line.strip_prefix('!').unwrap_or(line);
        let path = positive.strip_suffix('/').unwrap_or(positive);
        let pattern = Pattern::parse(path.strip_prefix('/').unwrap_or(path), Syntax::Shell);
        Ok(Self {
            pattern: pattern.ok_or("the pattern is malformed")?,
            negated: line.starts_with('!'),
            only_folders: line.ends_with('/'),
            whole_path: path.contains('/'),
        })
    }
}
