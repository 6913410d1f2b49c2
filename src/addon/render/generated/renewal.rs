//! Renews a chart's certificate authorities (CAs), in the ledger and in the answers to `lookup`.
//!
//! A CA is reissued with the same key and subject. Its old and new certificate then validate the
//! same leaves, so the objects that hold them can be written in any order.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value as Json;

use super::answers::Frozen;
use super::replaced::ReplacedRoots;
use super::{Generated, Request, pem};
use crate::cluster::ObjectId;
use crate::helm::{Digest, Entry, Facts, ParsedCertificate, PrivateKeys};

/// A copy of each authority that is not due, by its identity.
type Current = BTreeMap<Digest, ParsedCertificate>;

/// Returns `Generated` with the CAs that are due renewed. None if nothing changes.
///
/// A CA in the `values` is the user's, even if the chart also reads it back, unless the values
/// template generated it.
pub fn renewed(generated: &Generated, values: &Json, request: &Request) -> Option<Generated> {
    let now = request.now;
    let is_due = |it: &Facts| it.is_due(now) && !request.unrenewed.contains(&it.fingerprint);
    let mut read_back = generated.read_back();
    read_back.retain(|it| it.facts.is_authority() && it.is_like_generated);
    let entries = generated.ledger.entries().values();
    let issued = entries.filter(|it| it.is_authority());
    let mut all = (issued.filter_map(Entry::certificate).map(|it| &it.facts))
        .chain(read_back.iter().map(|it| &it.facts));
    if !all.any(is_due) {
        return None;
    }

    let mut next = generated.clone();
    renew_ledger(&mut next, is_due, now);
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

fn renew_ledger(generated: &mut Generated, is_due: impl Fn(&Facts) -> bool, now: Timestamp) {
    let mut entries = generated.ledger.entries().clone();
    // Two calls may have one value, and must get the same copy.
    let mut copies = BTreeMap::new();
    for certificate in entries.values_mut().filter_map(Entry::certificate_mut) {
        if !(certificate.facts.is_authority() && is_due(&certificate.facts)) {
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

/// Hides a CA whose key is lost, and what it signed, from `lookup`, so that the chart generates
/// them again. Few charts store their CA's key, so this is common after a takeover.
fn hide_keyless(answers: &mut Frozen, keyless: &[ParsedCertificate]) {
    // Skip a CA that only remains in a bundle beside its replacement.
    let in_use = (answers.objects()).flat_map(|(_, object)| pem::last_authorities(object));
    let in_use: BTreeSet<_> = in_use.map(|it| it.identity).collect();
    for authority in keyless.iter().filter(|it| in_use.contains(&it.identity)) {
        let holders = answers.objects().filter(|(_, object)| {
            (pem::certificates(object).iter()).any(|it| it.issuer == authority.subject)
        });
        let holders: Vec<_> = holders.collect();
        let mut signed: Vec<_> =
            (holders.iter().flat_map(|(_, it)| pem::certificates(it))).collect();
        signed.retain(|it| it.issuer == authority.subject);
        if !(holders.iter()).any(|(id, it)| may_hold_password(id, it, &signed)) {
            let absent = Frozen::absent(holders.into_iter().map(|(id, _)| id));
            answers.extend(absent);
        }
    }
}

/// Whether the object is a Secret with more than the `disposable` certificates and their keys.
/// Hiding it would regenerate that data too.
fn may_hold_password(id: &ObjectId, object: &Json, disposable: &[ParsedCertificate]) -> bool {
    let is_disposable = |it| pem::text(it).is_some_and(|it| pem::holds_only(&it, disposable));
    let data = object["data"].as_object();
    id.is("", "Secret") && data.is_some_and(|it| !it.values().all(is_disposable))
}

/// The certificates that may be replaced because of age: those that are due, and those in the same
/// object as one that is. Certificates that a user replaces are not included, since they may have
/// been compromised.
fn aged(previous: &Generated, now: Timestamp) -> Vec<ParsedCertificate> {
    let alone = previous.issued().into_iter().map(|it| vec![it]);
    let together = (previous.answers.objects()).map(|(_, it)| pem::certificates(it));
    let due = (alone.chain(together)).filter(|all| all.iter().any(|it| it.facts.is_due(now)));
    due.flatten().collect()
}

/// Restores a CA that the chart used to read back with its key, and has now replaced with a
/// generated one. That happens when a Secret is hidden from `lookup` to renew its leaf certificate.
/// None if there is nothing to restore.
pub fn restored(previous: &Generated, generated: &Generated, now: Timestamp) -> Option<Generated> {
    if previous.answers == generated.answers {
        return None;
    }
    let candidates = if previous.inputs == generated.inputs {
        previous.read_back()
    } else {
        aged(previous, now)
    };
    let issued = generated.issued();
    let present = issued.iter().cloned().chain(generated.read_back());
    let present: BTreeSet<_> = present.map(|it| it.identity).collect();
    let lost = candidates.into_iter().filter(|it| {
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
    if has_changed && previous.inputs == next.inputs {
        let [old, new] = [previous, next].map(|it| [it.issued(), it.read_back()].concat());
        roots.note(&old, &new);
    } else if has_changed {
        // Only a replacement that the chart generated counts. Any other came from the user.
        let (mut old, read_back) = (aged(previous, now), next.read_back());
        old.retain(|old| read_back.iter().all(|it| it.identity != old.identity));
        roots.note(&old, &next.issued());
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
