//! The one source of time and randomness for templates, and its replay.
//!
//! A chart that calls `genCA` or `randAlphaNum` renders differently each time. An operator renders
//! the same chart again and again, so it keeps what was generated in a [`Ledger`] and replays it.
//!
//! A value is found by chart name, template file, function, arguments and occurrence. Call order
//! alone would not do: a chart may generate its authority once and read it back with `lookup`
//! ever after, and new chart versions add and remove calls.
//!
//! A chart's parents are no part of that, so its values outlast a move. Only where several charts
//! have one name does a number tell them apart.
//!
//! Calls with equal arguments in one file still differ only by their order. A caller that sees the
//! output can correct that: it reads the [`Made`] calls, and moves entries to other keys.

mod certificate;
mod instances;
mod ledger;
mod perturb;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

pub use self::certificate::{Certificate, Facts, Role};
use self::instances::Instances;
use self::ledger::Content;
pub use self::ledger::{Digest, Entry, Ledger};
use super::functions::certificates::SpareKeys;
use crate::limits::Size;

/// Bytes that one replayed render may generate. With the spare entries, this fits a Secret's 1 MiB.
const LEDGER_BYTES: usize = 512 << 10;

/// Changes every part of a date and a time.
const MUCH_LATER: SignedDuration = SignedDuration::from_secs(34_567_891);

/// A render generated more than can be stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the chart generates more than {} of keys, passwords and random values, which do not fit in a Secret",
    Size(LEDGER_BYTES as u64)
)]
pub struct LedgerFull;

/// One call of a function whose result is not decided by its arguments.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The file that is being rendered, which is not the helper that holds the call. For example,
    /// `cni/charts/cilium/templates/secret.yaml`.
    pub template: &'a str,
    /// The function's name.
    pub function: &'a str,
    /// Its arguments, an issuer by its fingerprint. Only their digest is stored.
    pub arguments: &'a [&'a [u8]],
}

/// A call that a render has made.
#[derive(Clone, Debug)]
pub struct Made {
    /// Where the ledger has its value.
    pub key: Digest,
    /// The function and its arguments.
    pub signature: Digest,
    /// The same within one chart.
    pub recipe: Digest,
    /// The keys of earlier values that were its arguments, as a password is for its hash.
    pub made_from: Vec<Digest>,
}

/// Generates or replays the values of one render.
pub struct Generator {
    now: Timestamp,
    /// The time that new values get.
    clock: Timestamp,
    calls: Vec<Made>,
    /// The key of each text of this render, by the text's digest.
    texts: BTreeMap<Digest, Digest>,
    perturbed: BTreeSet<Digest>,
    /// The fingerprints of the leaves that are replayed at any age.
    unrenewed: BTreeSet<Digest>,
    follows_authorities: bool,
    /// Entries of earlier renders that this one has not asked for yet.
    spare: BTreeMap<Digest, Entry>,
    used: BTreeMap<Digest, Entry>,
    instances: Instances,
    /// The folders of the charts that have made a call in this render.
    callers: BTreeSet<String>,
    bytes_used: usize,
    bytes_allowed: usize,
    occurrences: BTreeMap<Digest, u64>,
    /// The authorities that this render relies on, by fingerprint.
    authorities: BTreeMap<Digest, Facts>,
    is_rehearsal: bool,
    keys: Option<Arc<SpareKeys>>,
}

impl Generator {
    /// Generates everything anew, as Helm does.
    pub fn fresh(now: Timestamp) -> Self {
        Self {
            bytes_allowed: usize::MAX,
            ..Self::replaying(Ledger::default(), now)
        }
    }

    /// Replays what the ledger holds, and generates the rest.
    pub fn replaying(ledger: Ledger, now: Timestamp) -> Self {
        let (instances, spare) = ledger.into_parts();
        Self {
            now,
            clock: now,
            calls: Vec::new(),
            texts: BTreeMap::new(),
            perturbed: BTreeSet::new(),
            unrenewed: BTreeSet::new(),
            follows_authorities: true,
            spare,
            instances,
            callers: BTreeSet::new(),
            used: BTreeMap::new(),
            bytes_used: 0,
            bytes_allowed: LEDGER_BYTES,
            occurrences: BTreeMap::new(),
            authorities: BTreeMap::new(),
            is_rehearsal: false,
            keys: None,
        }
    }

    /// For a render that only checks a chart: certificates get elliptic keys, which take no time to make.
    #[must_use]
    pub fn rehearsing(self) -> Self {
        Self {
            is_rehearsal: true,
            ..self
        }
    }

    /// Makes what the ledger lacks at a much later time. What it holds grows no older for that.
    #[must_use]
    pub fn much_later(self) -> Self {
        Self {
            clock: much_later(self.now),
            ..self
        }
    }

    /// Gives the calls with these keys other values than the ledger's, to see what depends on them.
    #[must_use]
    pub fn perturbing(self, keys: impl IntoIterator<Item = Digest>) -> Self {
        Self {
            perturbed: keys.into_iter().collect(),
            ..self
        }
    }

    /// Replays the leaves with these fingerprints even if they are due.
    #[must_use]
    pub fn not_renewing(self, unrenewed: BTreeSet<Digest>) -> Self {
        Self { unrenewed, ..self }
    }

    /// Replays only by key, for a caller that itself decides which authority a call gets.
    #[must_use]
    pub fn by_key_only(self) -> Self {
        Self {
            follows_authorities: false,
            ..self
        }
    }

    /// This render's calls so far, in their order.
    pub fn calls(&self) -> &[Made] {
        &self.calls
    }

    /// Gives certificates these keys for as long as they last.
    #[must_use]
    pub fn drawing_on(self, keys: Arc<SpareKeys>) -> Self {
        Self {
            keys: Some(keys),
            ..self
        }
    }

    /// The keys that were made ahead, if any.
    pub fn spare_keys(&self) -> Option<Arc<SpareKeys>> {
        self.keys.clone()
    }

    /// Whether what is generated will be thrown away.
    pub fn is_rehearsal(&self) -> bool {
        self.is_rehearsal
    }

    /// Learns from the names of a render's templates which charts have moved since the last one.
    pub fn locate_charts<'a>(&mut self, templates: impl Iterator<Item = &'a str>) {
        if !self.spare.is_empty() {
            let folders = templates.map(|template| instances::split(template).0);
            self.instances.follow(&folders.collect());
        }
    }

    /// The ledger for the next render. Store it before applying what this one printed.
    pub fn into_ledger(mut self) -> Ledger {
        self.instances.trim(&self.callers);
        Ledger::new(self.instances, self.used, self.spare)
    }

    /// When a render will next replace one of this render's leaves.
    pub fn next_renewal(&self) -> Option<Timestamp> {
        let certificates = self.used.values().filter_map(Entry::certificate);
        let leaves = certificates.filter(|it| self.renews(&it.facts));
        leaves.filter_map(|it| it.facts.renewal()).min()
    }

    fn renews(&self, facts: &Facts) -> bool {
        !facts.is_authority() && !self.unrenewed.contains(&facts.fingerprint)
    }

    /// This render's authorities. Those that the chart read back or was given count too.
    pub fn authorities(&self) -> impl Iterator<Item = &Facts> {
        self.authorities.values()
    }

    /// About the memory that this render's values take here.
    pub fn bytes_used(&self) -> usize {
        self.bytes_used
    }

    /// The time at which this call was first made.
    pub fn now(&mut self, call: &Call<'_>) -> Result<Timestamp, LedgerFull> {
        let key = self.next_key(call);
        let mut made = self.spare.remove(&key).map_or(self.clock, |it| it.made);
        if self.perturbed.contains(&key) {
            made = much_later(made);
        }
        self.record(key, made, Content::Clock {})?;
        Ok(made)
    }

    /// The text that this call gave before, or else what `generate` makes.
    pub fn text<E: From<LedgerFull>>(
        &mut self,
        call: &Call<'_>,
        mut generate: impl FnMut() -> Result<String, E>,
    ) -> Result<String, E> {
        let key = self.next_key(call);
        let (made, mut text) = match self.spare.remove(&key) {
            Some(Entry {
                made,
                content: Content::Text(text),
            }) => (made, text),
            _ => (self.clock, generate()?),
        };
        if self.perturbed.contains(&key) {
            text = perturb::other_text(call.function, &text, generate)?;
        }
        self.texts.insert(Digest::of([text.as_bytes()]), key);
        self.record(key, made, Content::Text(text.clone()))?;
        Ok(text)
    }

    /// The certificate that this call gave before, or else the one that `issue` makes at the given
    /// time. A leaf in the last third of its life is issued anew. An authority is replayed at
    /// any age: a chart may also read it back, so the caller renews all its copies together.
    pub fn certificate<E: From<LedgerFull>>(
        &mut self,
        call: &Call<'_>,
        issue: impl FnOnce(Timestamp) -> Result<Certificate, E>,
    ) -> Result<Certificate, E> {
        let key = self.next_key(call);
        let recipe = self.recipe(call);
        let earlier = self
            .spare
            .get(&key)
            .or_else(|| self.moved_authority(recipe))
            .filter(|_| !self.perturbed.contains(&key));
        let replayed = earlier.and_then(|entry| {
            let certificate = entry.certificate()?;
            let due = self.renews(&certificate.facts) && certificate.facts.is_due(self.now);
            (!due).then(|| (entry.made, certificate.clone()))
        });
        let (made, certificate) = match replayed {
            Some(replayed) => replayed,
            None => (self.clock, issue(self.clock)?),
        };
        let content = Content::Certificate {
            recipe,
            certificate: Box::new(certificate.clone()),
        };
        self.record(key, made, content)?;
        self.spare.remove(&key);
        self.rely_on(&certificate.facts);
        Ok(certificate)
    }

    /// Notes that the render uses this certificate, so that an authority's expiry is reported.
    pub fn rely_on(&mut self, facts: &Facts) {
        if facts.role == Role::Authority {
            self.authorities.insert(facts.fingerprint, facts.clone());
        }
    }

    /// An authority that the same call made from another file of the chart.
    ///
    /// Charts make their authority in a helper, for whichever file needs it first. Which file that
    /// is changes with the values and the chart's version, and the authority must not.
    fn moved_authority(&self, wanted: Digest) -> Option<&Entry> {
        if !self.follows_authorities {
            return None;
        }
        self.spare.values().find(|entry| match &entry.content {
            Content::Certificate {
                recipe,
                certificate,
            } => {
                *recipe == wanted
                    && entry.is_authority()
                    && !self
                        .authorities
                        .contains_key(&certificate.facts.fingerprint)
            }
            Content::Text(_) | Content::Clock {} => false,
        })
    }

    /// Identifies a call wherever in its chart it stands.
    fn recipe(&mut self, call: &Call<'_>) -> Digest {
        let (folder, _) = instances::split(call.template);
        if !self.callers.contains(folder) {
            self.callers.insert(folder.to_owned());
            self.bytes_used += instances::size(folder);
        }
        let instance = self.instances.number(folder).to_be_bytes();
        let chart = instances::name(folder);
        let names = [chart.as_bytes(), &instance, call.function.as_bytes()];
        Digest::of(names.into_iter().chain(call.arguments.iter().copied()))
    }

    fn next_key(&mut self, call: &Call<'_>) -> Digest {
        let (_, file) = instances::split(call.template);
        let recipe = self.recipe(call);
        let site = Digest::of([recipe.as_bytes(), file.as_bytes()]);
        let occurrence = self.occurrences.entry(site).or_default();
        *occurrence += 1;
        let key = Digest::of([site.as_bytes(), &occurrence.to_be_bytes()]);
        let arguments = || call.arguments.iter().copied();
        let made_from = arguments().filter_map(|it| self.texts.get(&Digest::of([it])));
        self.calls.push(Made {
            key,
            signature: Digest::of([call.function.as_bytes()].into_iter().chain(arguments())),
            recipe,
            made_from: made_from.copied().collect(),
        });
        key
    }

    fn record(&mut self, key: Digest, made: Timestamp, content: Content) -> Result<(), LedgerFull> {
        let entry = Entry { made, content };
        self.bytes_used += entry.size();
        if self.bytes_used > self.bytes_allowed {
            return Err(LedgerFull);
        }
        self.used.insert(key, entry);
        Ok(())
    }
}

fn much_later(time: Timestamp) -> Timestamp {
    time.checked_add(MUCH_LATER).unwrap_or(time)
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator")
            .field("now", &self.now)
            .finish_non_exhaustive()
    }
}
