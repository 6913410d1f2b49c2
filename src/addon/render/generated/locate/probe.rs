//! Finds short and transformed values by what changes when they do.

use std::collections::BTreeMap;

use super::spot::Spot;
use crate::addon::render::generated::output::Output;
use crate::addon::render::generated::renderer::{Renderer, Run};
use crate::helm::Digest;

/// Finds the fields that each call affects, by bisection, within a `budget` of renders. Calls that
/// it did not reach are missing from the result.
pub fn probe<'a>(
    renderer: &Renderer,
    run: &'a Run,
    keys: &[Digest],
    budget: &mut usize,
) -> BTreeMap<Digest, Vec<Spot<'a>>> {
    let (mut found, mut groups) = (BTreeMap::new(), vec![keys]);
    while let Some(group) = groups.pop().filter(|group| !group.is_empty()) {
        if *budget == 0 || !renderer.has_time_to_probe() {
            break;
        }
        *budget -= 1;
        let changed = (renderer.probe(run, group)).map(|other| changes(&run.output, &other));
        match (group, changed) {
            ([key], changed) => _ = found.insert(*key, changed.unwrap_or_default()),
            (_, Some(changed)) if changed.is_empty() => {
                found.extend(group.iter().map(|key| (*key, Vec::new())));
            }
            // With about as many changes as calls, bisecting would rule out nothing, so probe each
            // call alone.
            (_, Some(changed)) if changed.len() * 2 >= group.len() => {
                groups.extend(group.chunks(1).rev());
            }
            _ => groups.extend(group.chunks(group.len().div_ceil(2)).rev()),
        }
    }
    found
}

/// Where each field of `ours` first differs in the `other`. Checksums do not count.
fn changes<'a>(ours: &'a Output, other: &Output) -> Vec<Spot<'a>> {
    let (by_id, mut spots) = (other.by_id(), Vec::new());
    // A value may be in an object's name or a path. Then only the position pairs the two.
    let is_aligned = ours.objects().len() == other.objects().len();
    for (index, object) in ours.objects().iter().enumerate() {
        let theirs = if is_aligned {
            other.objects().get(index)
        } else {
            by_id.get(&object.id).copied()
        };
        let Some(theirs) = theirs.filter(|it| other.body(it) != ours.body(object)) else {
            continue;
        };
        let theirs = other.fields(theirs);
        for (path, field) in ours.fields(object).iter().filter(|(_, it)| !it.is_checksum) {
            let other = theirs.get(path).map(|it| it.text.as_str());
            if other != Some(&field.text) {
                spots.push(Spot {
                    object: &object.id,
                    path,
                    text: &field.text,
                    range: first_different_word(&field.text, other.unwrap_or_default()),
                });
            }
        }
    }
    spots
}

fn first_different_word(ours: &str, other: &str) -> std::ops::Range<usize> {
    let at = (ours.bytes().zip(other.bytes()))
        .take_while(|(a, b)| a == b)
        .count();
    let (before, after) = ours.as_bytes().split_at(at);
    let is_word = |byte: &&u8| byte.is_ascii_alphanumeric();
    at - before.iter().rev().take_while(is_word).count()
        ..at + after.iter().take_while(is_word).count()
}
