//! Makes the moves of one file. A move that is refused leaves the others free.

use serde_json::Value as Json;

use super::file::{SeenFile, Text, shown};
use super::manifest::{Field, Manifest, Parsed};
use super::outline::Form;
use super::request::{Edit, Move, Topology};
use super::splice::{self, Change, Reach};
use crate::limits::Limits;
use crate::release::{KubernetesVersion, ReleaseName};
use crate::text::shorten;

/// A move and the manifest that it is for.
pub type Job<'a> = (&'a Manifest, &'a Move);

/// The changes of one move. There are none if the manifest has its target already.
type Plan = Result<Vec<(Field, Change)>, Refusal>;

struct Refusal {
    line: usize,
    why: String,
}

/// One result for each job, in order.
pub fn edit(file: &SeenFile, jobs: &[Job], limits: &Limits) -> Vec<Result<Edit, String>> {
    let path = shown(&file.path);
    let (plans, written) = match plan_and_write(file, jobs, limits) {
        Ok(outcome) => outcome,
        Err(why) => return vec![Err(format!("{path}: {why}")); jobs.len()],
    };
    let result = |plan: Plan| match (plan, &written) {
        (Err(Refusal { line, why }), _) => Err(format!("{path}:{line}: {why}")),
        (Ok(changes), _) if changes.is_empty() => Ok(Edit::AlreadyThere(file.path.clone())),
        (Ok(_), Ok(())) => Ok(Edit::Written(file.path.clone())),
        (Ok(_), Err(why)) => Err(format!("{path}: not written: {why}")),
    };
    plans.into_iter().map(result).collect()
}

fn plan_and_write(
    file: &SeenFile,
    jobs: &[Job],
    limits: &Limits,
) -> Result<(Vec<Plan>, Result<(), String>), String> {
    let text = Text::decode(&file.read_again(limits)?)?;
    let parsed = Parsed::of(&text.body, limits)?;
    let mut plans: Vec<_> = jobs.iter().map(|&job| plan(&parsed, job)).collect();
    refuse_side_effects(&mut plans, &text.body, &parsed, limits)?;
    let changes = changes(&plans);
    if changes.is_empty() {
        return Ok((plans, Ok(())));
    }
    let written = splice::apply(&text.body, parsed.documents, &changes, limits)
        .and_then(|new| (file.replace(&text.encode(&new))).map_err(|why| why.to_string()));
    Ok((plans, written))
}

fn changes(plans: &[Plan]) -> Vec<&Change> {
    let planned = plans.iter().flatten().flatten();
    planned.map(|(_, change)| change).collect()
}

/// Whether the manifest names another release of the stack than the Cluster has, and no earlier one. That is a commit which
/// came too early or too late, and admission would never let it through. An earlier one is a revert.
fn is_overtaken(class: &str, version: &str, from: &Topology) -> bool {
    let [named, own] = [class, &from.class].map(|it| ReleaseName::parse(it).ok());
    (named.zip(own)).is_some_and(|(named, own)| {
        named != own && !own.is_later_than(&named) && named.series.is_same_stack(&own.series)
    }) && version.parse::<KubernetesVersion>().is_ok()
}

fn plan(parsed: &Parsed, (manifest, wanted): Job) -> Plan {
    let class = value(parsed, manifest, manifest.class)?;
    let version = value(parsed, manifest, Field::VERSION)?;
    let has = |it: &Topology| class == it.class && bare(&version) == bare(&it.version);
    let Move { from, to, .. } = wanted;
    if has(to) {
        return Ok(Vec::new());
    }
    if !has(from) && !is_overtaken(&class, &version, from) {
        let is_known = class == from.class || class == to.class;
        let odd = if is_known {
            Field::VERSION
        } else {
            manifest.class
        };
        let [class, version] = [class, version].map(|it| shorten(&format!("{it:?}"), 300));
        return Err(Refusal {
            line: parsed.outline.line(&manifest.pointer_to(odd)),
            why: format!(
                "it has class {class} and version {version}, but the Cluster moves from {} and {} \
                 to {} and {}",
                from.class, from.version, to.class, to.version
            ),
        });
    }
    // The manifest keeps its way of writing a version.
    let prefix = if version.starts_with('v') { "v" } else { "" };
    let new_version = [prefix, bare(&to.version)].concat();
    [
        (manifest.class, class, to.class.clone()),
        (Field::VERSION, version, new_version),
    ]
    .into_iter()
    .filter(|(_, old, new)| old != new)
    .map(|(field, _, new)| Ok((field, change(parsed, manifest, field, new)?)))
    .collect()
}

/// Cluster API adds the `v` to a version that lacks it.
fn bare(version: &str) -> &str {
    version.strip_prefix('v').unwrap_or(version)
}

fn value(parsed: &Parsed, manifest: &Manifest, field: Field) -> Result<String, Refusal> {
    let pointer = manifest.pointer_to(field);
    let why = match parsed.documents.pointer(&pointer) {
        Some(Json::String(text)) => return Ok(text.clone()),
        None | Some(Json::Null) => {
            "is not set here; the class and the version must be in one document"
        }
        Some(other) => &format!(
            "is {}, which is not a string",
            shorten(&other.to_string(), 300)
        ),
    };
    Err(refusal(parsed, &pointer, field, why))
}

fn change(
    parsed: &Parsed,
    manifest: &Manifest,
    field: Field,
    value: String,
) -> Result<Change, Refusal> {
    let pointer = manifest.pointer_to(field);
    let is_safe = |it: char| it.is_ascii_alphanumeric() || "-._+".contains(it);
    let why = match parsed.outline.get(&pointer).map(|place| &place.form) {
        _ if value.is_empty() || !value.chars().all(is_safe) => {
            &format!("cannot be {value:?}, which is neither a name nor a version")
        }
        Some(Form::Scalar(slot)) => {
            let slot = slot.clone();
            return Ok(Change {
                pointer,
                slot,
                value,
            });
        }
        Some(Form::Alias) => "is an alias; write the value in its place",
        Some(Form::Block) => "is a block scalar; write it on the line of its key",
        Some(Form::Escaped) => "has an anchor or a tag, and an escape too; write it plainly",
        Some(Form::Repeated) => "is set twice",
        Some(Form::Mapping | Form::Sequence) | None => {
            "comes through an alias or a merge key; write it in the Cluster itself"
        }
    };
    Err(refusal(parsed, &pointer, field, why))
}

/// Refuses each move in which an edit of the text would not change exactly its own value.
fn refuse_side_effects(
    plans: &mut [Plan],
    text: &str,
    parsed: &Parsed,
    limits: &Limits,
) -> Result<(), String> {
    let changes = changes(plans);
    if changes.is_empty() {
        return Ok(());
    }
    let mut reaches = splice::reach(text, &changes, limits)?.into_iter();
    for plan in plans {
        let mut first = None;
        for ((field, change), reach) in plan.iter().flatten().zip(&mut reaches) {
            let why = match reach {
                Reach::Own => continue,
                Reach::Shared => {
                    "is under an anchor that is used elsewhere, where it would change too"
                }
                Reach::Overridden => {
                    "is set again by a merge key or a repeated key that follows it"
                }
            };
            first.get_or_insert_with(|| refusal(parsed, &change.pointer, *field, why));
        }
        if let Some(refusal) = first {
            *plan = Err(refusal);
        }
    }
    Ok(())
}

fn refusal(parsed: &Parsed, pointer: &str, field: Field, why: &str) -> Refusal {
    Refusal {
        line: parsed.outline.line(pointer),
        why: format!("{} {why}", field.name()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_release_that_admission_would_refuse_is_overwritten() {
        for (named, own, expected) in [
            ("v3", "v2", true),
            ("v2", "v2", false),
            ("v1", "v2", false),
            ("v0-sha.a", "v0-sha.b", true),
        ] {
            let from = Topology {
                class: format!("p-s-1-34-{own}"),
                version: "v1.34.1".into(),
            };
            let found = is_overtaken(&format!("p-s-1-34-{named}"), "v1.34.1", &from);
            assert_eq!(found, expected, "{named} {own}");
        }
    }
}
