//! Keys of a release's files that nothing reads.

use serde_yaml::Value;

use super::document::Document;
use crate::release::{Fault, Findings};

/// The most keys that are reported. Each needs a search for its line, and space in a status.
const MAX_KEYS: usize = 20;
/// Such keys are for other tools, or hold anchors.
const EXTENSION_PREFIX: &str = "x-";

/// The keys that a file may have, as dotted paths. What lies below one is not looked at.
pub(crate) type KnownKeys = &'static [&'static str];

pub(crate) struct UnknownKey<'a> {
    path: Vec<String>,
    pub value: &'a Value,
    /// The known key that it resembles, at whichever level that belongs.
    pub meant: Option<&'static str>,
}

impl UnknownKey<'_> {
    pub fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    fn fault(&self, document: &Document) -> Fault {
        let advice = match &self.meant {
            Some(meant) => format!("did you mean {meant}?"),
            None => format!("remove it, or start its name with `{EXTENSION_PREFIX}`"),
        };
        let path: Vec<_> = self.path.iter().map(String::as_str).collect();
        let key = path.join(".");
        document.fault(&path, format_args!("{key:.100} is not read; {advice}"))
    }
}

pub(crate) fn find(root: &Value, known: KnownKeys) -> Vec<UnknownKey<'_>> {
    let mut found = Vec::new();
    collect(root, &[], known, &mut found);
    found
}

/// Adds the first few faults and warnings. `loses` tells the keys that are faults.
pub(crate) fn report(
    document: &Document,
    keys: &[UnknownKey],
    loses: impl Fn(&UnknownKey) -> bool,
    findings: &mut Findings,
) {
    let (lost, idle): (Vec<_>, Vec<_>) = keys.iter().partition(|key| loses(key));
    for (keys, list) in [(lost, &mut findings.faults), (idle, &mut findings.warnings)] {
        list.extend(keys.iter().take(MAX_KEYS).map(|key| key.fault(document)));
    }
}

fn collect<'a>(map: &'a Value, at: &[String], known: KnownKeys, found: &mut Vec<UnknownKey<'a>>) {
    for (key, value) in map.as_mapping().into_iter().flatten() {
        let name = key.as_str().map_or_else(
            || serde_yaml::to_string(key).unwrap_or_default().trim().into(),
            str::to_owned,
        );
        let path = [at, std::slice::from_ref(&name)].concat();
        let leads_to = |known: &&&str| known.split('.').take(path.len()).eq(&path);
        match known.iter().find(leads_to) {
            Some(below) if below.split('.').count() > path.len() => {
                collect(value, &path, known, found);
            }
            None if !name.starts_with(EXTENSION_PREFIX) => {
                let meant = known.iter().find_map(|known| resembling_part(known, &name));
                found.push(UnknownKey { path, value, meant });
            }
            _ => {}
        }
    }
}

/// The path up to its part that `name` resembles.
fn resembling_part(path: &'static str, name: &str) -> Option<&'static str> {
    let mut end = 0;
    path.split('.').find_map(|part| {
        end += part.len() + 1;
        resembles(name, part).then(|| &path[..end - 1])
    })
}

/// Whether `written` is `name` but for case, dashes and a slip or two.
pub(crate) fn resembles(written: &str, name: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(['-', '_', ' '], "");
    let slips = if name.len() < 8 { 1 } else { 2 };
    written.len() <= 2 * name.len()
        && strsim::damerau_levenshtein(&plain(written), &plain(name)) <= slips
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_found_at_any_level_with_the_one_that_it_resembles() {
        let text = "{config: {name: a, free: {any: 1}, Provider_Type: b, 7: c}, name: d, config.name: e, x-note: f}";
        let root = serde_yaml::from_str(text).unwrap();
        let found = find(
            &root,
            &["config.name", "config.free", "config.providerType"],
        );
        let found: Vec<_> = (found.iter().map(|key| (key.name(), key.meant))).collect();
        assert_eq!(
            found,
            [
                ("Provider_Type", Some("config.providerType")),
                ("7", None),
                ("name", Some("config.name")),
                ("config.name", None),
            ]
        );
    }
}
