//! Comparing what a recovered chart renders with what Helm has recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value as Json;

use super::render::{Renderer, Setting, throwaway_generator};
use crate::cluster::{FieldPath, differences, split_api_version};
use crate::helm::Manifest;
use crate::import::leaves::check_paths;
use crate::import::secrets::{STAND_IN, secret_data};
use crate::text::enumerate;

/// How a render differs from the record. It names objects and fields, and no values.
#[derive(Default)]
pub struct Comparison {
    /// The objects that only the record has. An adoption would delete them.
    pub lost: Vec<String>,
    /// Every other difference, as a sentence.
    pub changes: Vec<String>,
    /// Whether a secret that was taken out of a file is missed in the render.
    pub shows_stand_in: bool,
    /// The number of objects and fields that differ.
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Id<'a> {
    is_hook: bool,
    kind: &'a str,
    group: &'a str,
    namespace: &'a str,
    name: &'a str,
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hook = if self.is_hook { "the hook " } else { "" };
        write!(f, "{hook}{} {}", self.kind, self.name)
    }
}

/// Compares the render that comes closest. The record does not say what `lookup` found back then.
pub fn compare(
    renderer: Renderer,
    values: &Json,
    recorded: &[Manifest],
) -> Result<Comparison, String> {
    let compare_in = |setting| {
        let render = |mut generator| {
            let objects = renderer.render(setting, values, &mut generator);
            objects.map_err(|error| error.to_string())
        };
        let first = render(throwaway_generator())?;
        check_paths(first.iter().map(|it| &it.object))?;
        let second = render(throwaway_generator().much_later())?;
        Ok(Comparison::of(recorded, &first, &second))
    };
    match compare_in(Setting::Live) {
        Ok(live) if live.size == 0 => Ok(live),
        live => match (live, compare_in(Setting::Install)) {
            (Ok(live), Ok(install)) if install.size < live.size => Ok(install),
            (Err(_), Ok(install)) => Ok(install),
            (live, _) => live,
        },
    }
}

impl Comparison {
    /// What differs between the `first` and the `second` render is generated, and does not count.
    fn of(recorded: &[Manifest], first: &[Manifest], second: &[Manifest]) -> Self {
        let mut comparison = Self {
            shows_stand_in: first.iter().any(|it| shows_stand_in(&it.object)),
            ..Self::default()
        };
        let [recorded, first, second] = [recorded, first, second].map(by_id);
        let randomly_named: BTreeSet<_> = (first.keys())
            .filter(|id| !second.contains_key(id))
            .map(|id| (id.is_hook, id.kind))
            .collect();
        for id in recorded.keys().chain(first.keys()).collect::<BTreeSet<_>>() {
            let (size, change) = match (recorded.get(id), first.get(id)) {
                (Some(old), Some(new)) => {
                    let fields =
                        changed_fields(old, new, second.get(id).unwrap_or(new), id.is_hook);
                    (
                        fields.len(),
                        format!("{id} differs in {}", enumerate(fields, ", ")),
                    )
                }
                _ if randomly_named.contains(&(id.is_hook, id.kind)) => continue,
                (None, _) => (1, format!("{id} is new")),
                _ if id.is_hook => (1, format!("{id} is missing")),
                _ => {
                    comparison.size += 1;
                    comparison.lost.push(id.to_string());
                    continue;
                }
            };
            comparison.size += size;
            comparison.changes.extend((size > 0).then_some(change));
        }
        comparison
    }
}

fn shows_stand_in(object: &Json) -> bool {
    object.to_string().contains(STAND_IN)
        || secret_data(object).any(|(_, it)| String::from_utf8_lossy(&it).contains(STAND_IN))
}

fn by_id(manifests: &[Manifest]) -> BTreeMap<Id<'_>, &Json> {
    let entries = manifests.iter().map(|Manifest { object, .. }| {
        let text = |pointer| {
            object
                .pointer(pointer)
                .and_then(Json::as_str)
                .unwrap_or_default()
        };
        let id = Id {
            is_hook: !object["metadata"]["annotations"]["helm.sh/hook"].is_null(),
            kind: text("/kind"),
            group: split_api_version(text("/apiVersion")).0,
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name"),
        };
        (id, object)
    });
    entries.collect()
}

fn changed_fields(old: &Json, new: &Json, again: &Json, is_hook: bool) -> Vec<FieldPath> {
    let generated = differences(new, again);
    let mut changed = differences(old, new);
    changed.retain(|path| {
        // A record has a hook without its last newline, which may be part of a text.
        let [old, new] = [old, new].map(|it| Some(path.get(it)?.as_str()?.trim_end()));
        let is_trimmed = is_hook && old.is_some() && old == new;
        !is_trimmed && !generated.iter().any(|it| it.overlaps(path))
    });
    changed
}
