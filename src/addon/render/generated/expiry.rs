//! Finds the CAs that a cluster needs, and the expiring certificates that the operator cannot
//! renew.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;

use super::authority_end::AuthorityEnd;
use super::output::Object;
use super::renderer::Run;
use super::{Generated, ReplacedRoots, pem};
use crate::cluster::ObjectId;
use crate::helm::{Digest, Entry, Facts};

/// A certificate that nears its end and is not renewed.
pub struct Expiring {
    facts: Facts,
    has_expired: bool,
    source: Source,
}

impl Expiring {
    pub fn not_after(&self) -> Timestamp {
        self.facts.not_after
    }
}

/// Where the chart gets the certificate from, which is where a user must replace it.
#[derive(PartialEq)]
enum Source {
    /// The chart has generated it, and a render renews it in time.
    Renewed,
    Values,
    Secret(ObjectId),
    /// The chart has generated it with a lifetime that is not positive.
    Generated,
    /// An object of others, or a file of the chart.
    Elsewhere,
}

/// Returns the expiring certificates to warn about, and the CAs that the cluster needs, by
/// fingerprint.
///
/// A CA counts if the render signs with it, or receives it and prints it. A CA that is only written
/// in a template does not count, since it is often a placeholder. A CA from the values may be an
/// old member of a list, so it is needed only if it signs or is in a `caBundle`.
pub fn survey(
    run: &Run,
    generated: &Generated,
    now: Timestamp,
) -> (Vec<Expiring>, BTreeMap<Digest, AuthorityEnd>) {
    let (found, signing) = authorities(run, generated, now);
    let (mut printed, mut bundled) = (BTreeSet::new(), BTreeSet::new());
    let has_pem = |it: &&Object| !found.is_empty() && !pem::texts(run.output.body(it)).is_empty();
    for object in run.output.objects().iter().filter(has_pem) {
        for (path, field) in run.output.fields(object) {
            let fingerprint = pem::last_authority(&field.text).map(|it| it.facts.fingerprint);
            printed.extend(fingerprint);
            let is_bundle = path.rsplit('/').next() == Some(ReplacedRoots::FIELD);
            bundled.extend(fingerprint.filter(|_| is_bundle));
        }
    }

    let (mut ending, mut needed) = (Vec::new(), BTreeMap::new());
    for (fingerprint, (facts, source)) in found {
        let signs = signing.contains(&fingerprint);
        if !signs && !printed.contains(&fingerprint) {
            continue;
        }
        if signs || source != Source::Values || bundled.contains(&fingerprint) {
            let end = AuthorityEnd {
                name: facts.common_name.clone(),
                not_after: facts.not_after,
                remedy: source.to_string(),
            };
            needed.insert(fingerprint, end);
        }
        if source != Source::Renewed {
            ending.push((facts, source));
        }
    }
    for (id, secret) in (generated.answers.objects()).filter(|it| generated.pinned.contains(it.0)) {
        let leaves = (pem::certificates(secret).into_iter()).filter(|it| !it.facts.is_authority());
        ending.extend(leaves.map(|it| (it.facts, Source::Secret(id.clone()))));
    }
    ending.retain(|(facts, _)| facts.is_about_to_expire(now));
    let expiring = ending.into_iter().map(|(facts, source)| Expiring {
        has_expired: facts.not_after <= now,
        facts,
        source,
    });
    (expiring.collect(), needed)
}

/// Returns the CAs that a render receives or generates, and the fingerprints of the received ones
/// that it signs with.
fn authorities(
    run: &Run,
    generated: &Generated,
    now: Timestamp,
) -> (BTreeMap<Digest, (Facts, Source)>, BTreeSet<Digest>) {
    let mut found = BTreeMap::new();
    let mut add = |facts: Facts, source| {
        found.entry(facts.fingerprint).or_insert((facts, source));
    };
    let entries = generated.ledger.entries().values();
    let issued = (entries.filter(|it| it.is_authority())).filter_map(Entry::certificate);
    for authority in issued.clone() {
        let source = (authority.facts.renewal()).map_or(Source::Generated, |_| Source::Renewed);
        add(authority.facts.clone(), source);
    }
    for authority in pem::last_authorities(run.output.values()) {
        add(authority.facts, Source::Values);
    }
    for (id, secret) in (generated.answers.objects()).filter(|(id, _)| id.is("", "Secret")) {
        for authority in pem::last_authorities(secret) {
            let is_renewed = authority.is_like_generated && !authority.facts.is_due(now);
            let source = if is_renewed {
                Source::Renewed
            } else {
                Source::Secret(id.clone())
            };
            add(authority.facts, source);
        }
    }
    // A chart may generate an authority in any case, and use it only for some values.
    let issued: BTreeSet<_> = issued.map(|it| it.facts.fingerprint).collect();
    let mut signing = BTreeSet::new();
    for facts in (run.authorities.iter()).filter(|it| !issued.contains(&it.fingerprint)) {
        signing.insert(facts.fingerprint);
        add(facts.clone(), Source::Elsewhere);
    }
    (found, signing)
}

impl fmt::Display for Expiring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, end, source) = (&self.facts.common_name, self.facts.not_after, &self.source);
        let role = if self.facts.is_authority() {
            "certificate authority"
        } else {
            "certificate"
        };
        let verb = if self.has_expired {
            "expired"
        } else {
            "expires"
        };
        write!(f, "the {role} {name:?} {verb} at {end}; {source}")
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Renewed => f.write_str("it is renewed once the chart can be applied"),
            Self::Values => f.write_str("it is given in the values, so replace it there"),
            Self::Secret(id) => write!(
                f,
                "the chart reads it from {id}, so replace it there or in the values"
            ),
            Self::Generated => f.write_str("give it a lifetime between 1 day and 290 years"),
            Self::Elsewhere => f.write_str(
                "the chart does not generate it, so replace it where the chart reads it",
            ),
        }
    }
}
