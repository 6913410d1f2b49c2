//! Keeps a Secret's passwords when the Secret is hidden from `lookup` to renew its leaf
//! certificate.
//!
//! `found` is the render that still finds the `outdated` Secrets, and `placed` is the one that does
//! not.

use std::collections::BTreeSet;

use super::output::Output;
use super::placement::Placed;
use super::{Generated, pem};
use crate::cluster::ObjectId;
use crate::helm::{Digest, Entry, ParsedCertificate};

/// A field that a generated text has changed.
struct Change<'a> {
    /// Where the ledger has that text.
    key: Digest,
    secret: &'a ObjectId,
    old: &'a str,
    new: &'a str,
}

fn changes<'a>(
    found: &'a Output,
    placed: &'a Placed,
    outdated: &BTreeSet<ObjectId>,
) -> Vec<Change<'a>> {
    let (generated, outputs) = (&placed.generated, [found, &placed.run.output]);
    let (objects, issued) = (outputs.map(Output::by_id), generated.issued());
    let texts = generated.traces.iter().filter(|(key, trace)| {
        let entry = generated.ledger.entries().get(key);
        !trace.is_spare && entry.is_some_and(|it| it.certificate().is_none() && !it.is_clock())
    });
    let landings = texts.flat_map(|(key, trace)| trace.landings.iter().map(move |it| (*key, it)));
    let changes = landings.filter_map(|(key, landing)| {
        let secret = Some(&landing.object).filter(|it| outdated.contains(it))?;
        let [old, new] = [0, 1].map(|side| {
            let object = objects[side].get(secret)?;
            Some(&*outputs[side].fields(object).get(&landing.path)?.text)
        });
        let (old, new) = old.zip(new).filter(|(old, new)| old != new)?;
        let [before, after] = [old, new].map(ParsedCertificate::split);
        // Changed certificates and keys are expected, since the Secret is hidden to renew them.
        let is_renewed = |it: &String| before.1.contains(it) || pem::holds_only(it, &issued);
        let is_kept = before.0 == after.0 && after.1.iter().all(is_renewed);
        (!is_kept).then_some(Change {
            key,
            secret,
            old,
            new,
        })
    });
    changes.collect()
}

/// Returns `Generated` with the old passwords put into the ledger. None if no password can be
/// restored.
pub fn restored(
    found: &Output,
    placed: &Placed,
    outdated: &BTreeSet<ObjectId>,
) -> Option<Generated> {
    let ledger = &placed.generated.ledger;
    let mut entries = ledger.entries().clone();
    for change in changes(found, placed, outdated) {
        if let Some(text) = entries.get_mut(&change.key).and_then(Entry::text_mut)
            && let Some((before, after)) = change.new.split_once(text.as_str())
            && let Some(old) =
                (change.old.strip_prefix(before)).and_then(|it| it.strip_suffix(after))
        {
            old.clone_into(text);
        }
    }
    (entries != *ledger.entries()).then(|| Generated {
        ledger: ledger.with_entries(entries),
        ..placed.generated.clone()
    })
}

/// The Secrets that would lose a password.
pub fn losers(
    found: &Output,
    placed: &Placed,
    outdated: &BTreeSet<ObjectId>,
) -> BTreeSet<ObjectId> {
    let changes = changes(found, placed, outdated).into_iter();
    changes.map(|it| it.secret.clone()).collect()
}
