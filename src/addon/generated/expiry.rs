//! Finds the certificate authorities that near their end although all that can be is renewed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;

use super::renderer::Run;
use super::{Generated, pem};
use crate::cluster::ObjectId;
use crate::engine::{Entry, Facts};

pub struct ExpiringAuthority {
    pub common_name: String,
    pub not_after: Timestamp,
    pub has_expired: bool,
    source: Source,
}

/// Where the chart has it from, which is where a person must replace it.
enum Source {
    Values,
    Secret(ObjectId),
    /// The chart has generated it with a lifetime that is not positive.
    Generated,
    /// An object of others, or a file of the chart.
    Elsewhere,
}

/// The expiring authorities that a render signs with, or that it takes in and prints.
///
/// One that is only written in a template does not count: that is often a placeholder.
pub fn expiring(run: &Run, generated: &Generated, now: Timestamp) -> Vec<ExpiringAuthority> {
    let mut found = BTreeMap::new();
    let mut add = |facts: Facts, source| {
        if facts.is_about_to_expire(now) {
            found.entry(facts.fingerprint).or_insert((facts, source));
        }
    };
    for authority in pem::last_authorities(run.output.values()) {
        add(authority.facts, Source::Values);
    }
    let entries = generated.ledger.entries().values();
    let issued = (entries.filter(|it| it.is_authority())).filter_map(Entry::certificate);
    for authority in issued.clone().filter(|it| it.facts.renewal().is_none()) {
        add(authority.facts.clone(), Source::Generated);
    }
    for (id, secret) in (generated.answers.objects()).filter(|(id, _)| id.is("", "Secret")) {
        for authority in pem::last_authorities(secret) {
            add(authority.facts, Source::Secret(id.clone()));
        }
    }
    // A chart may generate an authority in any case, and use it only for some values.
    let issued: BTreeSet<_> = issued.map(|it| it.facts.fingerprint).collect();
    let mut in_use = BTreeSet::new();
    for facts in (run.expiring_authorities.iter()).filter(|it| !issued.contains(&it.fingerprint)) {
        in_use.insert(facts.fingerprint);
        add(facts.clone(), Source::Elsewhere);
    }
    if !found.is_empty() {
        let objects = run.output.objects().iter();
        let printed = objects.flat_map(|it| pem::last_authorities(run.output.body(it)));
        in_use.extend(printed.map(|it| it.facts.fingerprint));
    }
    found.retain(|fingerprint, _| in_use.contains(fingerprint));
    let expiring = found
        .into_values()
        .map(|(facts, source)| ExpiringAuthority {
            has_expired: facts.not_after <= now,
            common_name: facts.common_name,
            not_after: facts.not_after,
            source,
        });
    expiring.collect()
}

impl fmt::Display for ExpiringAuthority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, end) = (&self.common_name, self.not_after);
        let verb = if self.has_expired {
            "expired"
        } else {
            "expires"
        };
        write!(f, "the certificate authority {name:?} {verb} at {end}; ")?;
        match &self.source {
            Source::Values => f.write_str("it is given in the values, so replace it there"),
            Source::Secret(id) => write!(
                f,
                "the chart reads it from {id}, so replace it there or in the values"
            ),
            Source::Generated => f.write_str("give it a lifetime between 1 day and 290 years"),
            Source::Elsewhere => f.write_str(
                "the chart does not generate it, so replace it where the chart reads it",
            ),
        }
    }
}
