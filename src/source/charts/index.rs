//! Picks chart versions out of a repository's index, which is never held in memory.

use std::io::Read;

use crate::helm::yaml::{self, Event, Events};
use crate::helm::{Constraint, Version};
use crate::limits::{Exceeded, Limits};
use crate::source::digest::Digest;
use crate::source::error::Nearest;

/// No version or URL is longer, and a longer scalar is not worth a copy.
const FIELD_BYTES: usize = 8 << 10;

/// Why an index cannot be searched.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("is not valid YAML: {0}")]
    Yaml(#[from] yaml::Error),
    #[error("is no chart repository index: it has no `entries`")]
    NoEntries,
    #[error("cannot be read: {0}")]
    Limit(#[from] Exceeded),
}

/// One version of a chart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub version: String,
    pub digest: Option<Digest>,
    pub url: String,
}

/// The search for one chart, and the best that it has seen.
pub(super) struct Search {
    name: String,
    version: String,
    constraint: Option<Constraint>,
    pinned: Option<Digest>,
    best: Option<(MatchQuality, Entry)>,
    nearest: Nearest,
    done: bool,
}

/// How well an entry fits, from worst to best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum MatchQuality {
    InRange(Version),
    Literal,
    Pinned,
}

impl Search {
    /// A search for `version`, an exact one or a range, that prefers the `pinned` content.
    pub fn new(name: &str, version: &str, pinned: Option<Digest>) -> Self {
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            constraint: Constraint::parse(version).ok(),
            pinned,
            best: None,
            nearest: Nearest::default(),
            done: false,
        }
    }

    /// The best entry, or else the versions that come closest.
    pub fn finish(self) -> Result<Entry, Nearest> {
        self.best.map(|(_, entry)| entry).ok_or(self.nearest)
    }

    fn consider(&mut self, entry: &Entry) {
        match self.fit(entry) {
            Some(fit) if self.best.as_ref().is_none_or(|(best, _)| fit > *best) => {
                self.best = Some((fit, entry.clone()));
            }
            None if self.best.is_none() => self.nearest.consider(&self.version, &entry.version),
            _ => {}
        }
    }

    fn fit(&self, entry: &Entry) -> Option<MatchQuality> {
        let fit = if entry.version == self.version {
            MatchQuality::Literal
        } else {
            let version = Version::parse(&entry.version).ok()?;
            let in_range = self.constraint.as_ref()?.matches(&version);
            in_range.then_some(MatchQuality::InRange(version))?
        };
        let is_pinned = self.pinned.is_some() && entry.digest == self.pinned;
        Some(if is_pinned { MatchQuality::Pinned } else { fit })
    }
}

/// Shows each search the versions of its chart, and reads no further than that takes.
pub(super) fn search(
    index: impl Read,
    searches: &mut [Search],
    limits: &Limits,
) -> Result<(), Unreadable> {
    let mut walk = Walk {
        events: Events::new(index),
        depth: 0,
        deepest: limits.yaml_depth,
    };
    if walk.next()? == Some(Node::Mapping) {
        while let Some((key, value)) = walk.pair()? {
            match (key.as_str(), value) {
                ("entries", Node::Mapping) => return walk.charts(searches),
                // An index of no charts may have `entries: null`.
                ("entries", Node::Text(_)) => return Ok(()),
                (_, value) => walk.skip(&value)?,
            }
        }
    }
    Err(Unreadable::NoEntries)
}

/// A scalar, or the start of a collection.
#[derive(PartialEq, Eq)]
enum Node {
    Mapping,
    Sequence,
    Text(String),
    /// An alias or an overlong scalar. Helm writes neither.
    Other,
}

struct Walk<R> {
    events: Events<R>,
    depth: u64,
    deepest: u64,
}

impl<R: Read> Walk<R> {
    /// The next node, or nothing at the end of a collection.
    fn next(&mut self) -> Result<Option<Node>, Unreadable> {
        let collection = loop {
            match self.events.read()?.0 {
                Event::DocumentStart => {}
                Event::MappingStart(_) => break Node::Mapping,
                Event::SequenceStart(_) => break Node::Sequence,
                Event::Scalar(scalar) if scalar.text.len() <= FIELD_BYTES => {
                    return Ok(Some(Node::Text(scalar.text.to_owned())));
                }
                Event::Scalar(_) | Event::Alias(_) => return Ok(Some(Node::Other)),
                Event::MappingEnd | Event::SequenceEnd | Event::DocumentEnd | Event::StreamEnd => {
                    self.depth = self.depth.saturating_sub(1);
                    return Ok(None);
                }
            }
        };
        self.depth += 1;
        if self.depth > self.deepest {
            return Err(Exceeded::YamlDepth(self.deepest).into());
        }
        Ok(Some(collection))
    }

    /// Passes over the rest of `node`, which was read last.
    fn skip(&mut self, node: &Node) -> Result<(), Unreadable> {
        let outside = self.depth - u64::from(matches!(node, Node::Mapping | Node::Sequence));
        while self.depth > outside {
            self.next()?;
        }
        Ok(())
    }

    /// The next key of a mapping and the start of its value.
    fn pair(&mut self) -> Result<Option<(String, Node)>, Unreadable> {
        let key = match self.next()? {
            None => return Ok(None),
            Some(Node::Text(key)) => key,
            Some(other) => self.skip(&other).map(|()| String::new())?,
        };
        Ok(self.next()?.map(|value| (key, value)))
    }

    fn charts(&mut self, searches: &mut [Search]) -> Result<(), Unreadable> {
        while searches.iter().any(|search| !search.done)
            && let Some((name, versions)) = self.pair()?
        {
            let mut interested: Vec<_> = searches.iter_mut().filter(|s| s.name == name).collect();
            if interested.is_empty() || versions != Node::Sequence {
                self.skip(&versions)?;
                continue;
            }
            while let Some(node) = self.next()? {
                let Some(entry) = self.entry(&node)? else {
                    continue;
                };
                for search in &mut interested {
                    search.consider(&entry);
                }
            }
            for search in interested {
                search.done = true;
            }
        }
        Ok(())
    }

    /// Reads one version. One without a number or a URL is of no use.
    fn entry(&mut self, start: &Node) -> Result<Option<Entry>, Unreadable> {
        if *start != Node::Mapping {
            return self.skip(start).map(|()| None);
        }
        let (mut version, mut digest, mut url) = (None, None, None);
        while let Some((key, value)) = self.pair()? {
            match (key.as_str(), value) {
                ("version", Node::Text(text)) => version = Some(text),
                ("digest", Node::Text(text)) => digest = Digest::parse(&text),
                ("urls", Node::Sequence) => url = self.first_text()?,
                (_, value) => self.skip(&value)?,
            }
        }
        Ok(version.zip(url).map(|(version, url)| Entry {
            version,
            digest,
            url,
        }))
    }

    fn first_text(&mut self) -> Result<Option<String>, Unreadable> {
        let mut first = None;
        while let Some(node) = self.next()? {
            match node {
                Node::Text(text) => first = first.or(Some(text)),
                other => self.skip(&other)?,
            }
        }
        Ok(first)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn index() -> String {
        let pinned = Digest::of(b"pinned").hex();
        format!(
            "apiVersion: v1
serverInfo: {{entries: {{cni: [{{version: 9.0.0, urls: [decoy]}}]}}}}
entries:
  other:
  - {{version: 8.0.0, urls: [other]}}
  cni:
  - {{version: 1.9.0, urls: [nine, spare], digest: {pinned}}}
  - version: 1.10.0
    dependencies: [{{name: lib, version: 7.0.0, urls: [nested]}}]
    urls: [ten]
  - {{version: 1.11.0-rc.1, urls: [candidate]}}
  - {{version: 1.12.0, urls: []}}
  - null
  - {{version: v2.0.0, urls: [two]}}
  - {{version: 3.0.0+b, urls: [b]}}
  - {{version: 3.0.0+a, urls: [a]}}
"
        )
    }

    fn find(index: &str, version: &str, pinned: Option<&str>) -> Result<String, String> {
        let pinned = pinned.map(|content| Digest::of(content.as_bytes()));
        let mut searches = [Search::new("cni", version, pinned)];
        search(index.as_bytes(), &mut searches, &Limits::default()).map_err(|e| e.to_string())?;
        let [found] = searches.map(Search::finish);
        found.map(|entry| entry.url).map_err(|e| e.to_string())
    }

    #[test]
    fn the_pinned_then_the_literal_then_the_highest_version_is_taken() {
        for (version, pinned, url) in [
            ("1.9.0", None, "nine"),
            ("1.x", None, "ten"),
            ("1.x", Some("pinned"), "nine"),
            ("1.x", Some("gone"), "ten"),
            ("2.0.0", Some("pinned"), "two"),
            (">=1.0.0-0 <2.0.0-0", None, "candidate"),
            ("3.0.0+a", None, "a"),
            (">=3", None, "b"),
        ] {
            assert_eq!(find(&index(), version, pinned).unwrap(), url, "{version}");
        }
    }

    #[test]
    fn what_cannot_be_found_is_explained() {
        let deep = format!("a: {}", "[".repeat(100_000));
        for (index, message) in [
            (index().as_str(), "; nearest: 1.10.0, "),
            ("", "no `entries`"),
            ("<html>Sign in</html>", "no `entries`"),
            ("entries: {cni: [", "not valid YAML"),
            (&deep, "--max-yaml-depth"),
        ] {
            let error = find(index, "1.10.1", None).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn reading_stops_after_the_last_wanted_chart() {
        let index = index() + "  last:\n  - [never, closed";
        assert_eq!(find(&index, "1.x", None).unwrap(), "ten");
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(256))]

        #[test]
        fn a_damaged_index_yields_only_what_it_says(
            at in 0..index().len(),
            cut in 0..40_usize,
            junk in r"[\[\]{}:,*&?|\n -]{0,4}",
        ) {
            let mut index = index();
            index.replace_range(at..(at + cut).min(index.len()), &junk);
            if let Ok(url) = find(&index, "1.x", None) {
                prop_assert!(url.split_whitespace().all(|word| index.contains(word)));
            }
        }
    }
}
