//! Renews a chart's certificate authorities, in the ledger and in what `lookup` finds.
//!
//! An authority is issued again with its key and its subject. So its old and its new copy vouch for
//! the same certificates, and the objects that hold them can be written in any order.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value as Json;

use super::answers::Frozen;
use super::replaced::ReplacedRoots;
use super::{Generated, pem};
use crate::cluster::ObjectId;
use crate::engine::{Digest, Entry, ParsedCertificate, PrivateKeys};

/// A copy of each authority that is not due, by its identity.
type Current = BTreeMap<Digest, ParsedCertificate>;

/// What to render from once the authorities that are due are renewed. None if nothing changes.
///
/// An authority that is in the `values` is the user's, even if the chart also reads it back, unless
/// the values template has generated it.
pub fn renewed(generated: &Generated, values: &Json, now: Timestamp) -> Option<Generated> {
    let mut read_back = generated.read_back();
    read_back.retain(|it| it.facts.is_authority() && it.is_like_generated);
    let entries = generated.ledger.entries().values();
    let issued = entries.filter(|it| it.is_authority());
    let mut all = (issued.filter_map(Entry::certificate).map(|it| &it.facts))
        .chain(read_back.iter().map(|it| &it.facts));
    if !all.any(|it| it.is_due(now)) {
        return None;
    }

    let mut next = generated.clone();
    renew_ledger(&mut next, now);
    let issued = next.issued();
    let mut given: BTreeSet<_> = (pem::certificates(values).iter().map(|it| it.identity)).collect();
    given.retain(|identity| issued.iter().all(|it| it.identity != *identity));
    read_back.retain(|it| !given.contains(&it.identity));
    let known = read_back.iter().cloned().chain(issued);
    let mut current: Current = known
        .filter(|it| it.facts.is_authority() && !it.facts.is_due(now))
        .map(|it| (it.identity, it))
        .collect();
    let keys = LazyCell::new(|| keys_in(&generated.answers));
    for old in &read_back {
        if !current.contains_key(&old.identity) {
            current.extend(old.renewed(&keys, now).map(|new| (old.identity, new)));
        }
    }
    let newer_copy = |old: &ParsedCertificate| {
        let is_ours = old.facts.is_authority() && !given.contains(&old.identity);
        let new = (current.get(&old.identity)).filter(|_| is_ours && old.facts.is_due(now));
        new.map(|it| &*it.pem)
    };
    for object in next.answers.objects_mut() {
        pem::replace(object, &newer_copy);
    }
    read_back.retain(|it| !current.contains_key(&it.identity));
    hide_keyless(&mut next.answers, &read_back);
    (next != *generated).then_some(next)
}

fn renew_ledger(generated: &mut Generated, now: Timestamp) {
    let mut entries = generated.ledger.entries().clone();
    // Two calls may have one value, and must get the same copy.
    let mut copies = BTreeMap::new();
    for certificate in entries.values_mut().filter_map(Entry::certificate_mut) {
        if !(certificate.facts.is_authority() && certificate.facts.is_due(now)) {
            continue;
        }
        let copy = (copies.entry(certificate.facts.fingerprint)).or_insert_with(|| {
            let old = ParsedCertificate::first_in(&certificate.pem)?;
            old.renewed(&PrivateKeys::among([&certificate.key_pem]), now)
        });
        if let Some(copy) = copy {
            (certificate.pem, certificate.facts) = (copy.pem.clone(), copy.facts.clone());
        }
    }
    generated.ledger = generated.ledger.with_entries(entries);
}

fn keys_in(answers: &Frozen) -> PrivateKeys {
    PrivateKeys::among(answers.objects().flat_map(|(_, it)| pem::texts(it)))
}

/// Few charts store their authority's key, so after a takeover nobody may have it. Then `lookup`
/// finds neither the authority nor what it has signed, and the chart generates them all anew.
fn hide_keyless(answers: &mut Frozen, keyless: &[ParsedCertificate]) {
    // One that only lingers in a bundle, beside its successor, needs nothing.
    let in_use = (answers.objects()).flat_map(|(_, object)| pem::last_authorities(object));
    let in_use: BTreeSet<_> = in_use.map(|it| it.identity).collect();
    for authority in keyless.iter().filter(|it| in_use.contains(&it.identity)) {
        let holders = answers.objects().filter(|(_, object)| {
            (pem::certificates(object).iter()).any(|it| it.issuer == authority.subject)
        });
        let holders: Vec<_> = holders.collect();
        if !holders.iter().any(|(id, it)| may_hold_password(id, it)) {
            let absent = Frozen::absent(holders.into_iter().map(|(id, _)| id));
            answers.extend(absent);
        }
    }
}

/// The chart would generate that anew too.
fn may_hold_password(id: &ObjectId, object: &Json) -> bool {
    let data = object["data"].as_object();
    id.is("", "Secret") && data.is_some_and(|it| it.values().any(|it| pem::text(it).is_none()))
}

/// What to render from if the chart has generated an authority in place of one that it read back
/// with its key. That happens when `lookup` stops finding a Secret for the sake of a leaf in it.
pub fn restored(previous: &Generated, generated: &Generated) -> Option<Generated> {
    if previous.inputs != generated.inputs || previous.answers == generated.answers {
        return None;
    }
    let issued = generated.issued();
    let present = issued.iter().cloned().chain(generated.read_back());
    let present: BTreeSet<_> = present.map(|it| it.identity).collect();
    let lost = previous.read_back().into_iter().filter(|it| {
        it.facts.is_authority() && it.is_like_generated && !present.contains(&it.identity)
    });
    let (mut next, keys) = (
        generated.clone(),
        LazyCell::new(|| keys_in(&previous.answers)),
    );
    for old in lost {
        let mut namesakes =
            (issued.iter()).filter(|it| it.facts.is_authority() && it.subject == old.subject);
        if let (Some(new), None) = (namesakes.next(), namesakes.next())
            && let Some(old) = old.with_key(&keys)
        {
            next.replace_authority(new.identity, &old);
        }
    }
    (next != *generated).then_some(next)
}

/// The roots that bundles keep after this render.
pub fn replaced_roots(previous: &Generated, next: &Generated, now: Timestamp) -> ReplacedRoots {
    let mut roots = previous.replaced.clone();
    let has_changed = previous.ledger != next.ledger || previous.answers != next.answers;
    // What a user replaces, through the values or by hand, may have been compromised.
    if has_changed && previous.inputs == next.inputs {
        let [old, new] = [previous, next].map(|it| [it.issued(), it.read_back()].concat());
        roots.note(&old, &new);
    }
    roots.drop_expired(now);
    roots
}

/// When the next authority, or the next leaf that the chart reads back, will be due.
pub fn next(generated: &Generated, now: Timestamp) -> Option<Timestamp> {
    let authorities = (generated.ledger.entries().values()).filter(|it| it.is_authority());
    let issued = authorities.filter_map(|it| it.certificate()?.facts.renewal());
    let read_back = generated.read_back().into_iter();
    let times = issued.chain(read_back.filter_map(|it| it.facts.renewal()));
    times.filter(|at| *at > now).min()
}
