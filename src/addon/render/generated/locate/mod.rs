//! Finds the fields that hold a render's generated values.
//!
//! A value is first searched for by its text: plain, in base64, in upper or lower case, as a
//! SHA-256 hash, or through a password hash that was made from it.
//!
//! A value that is too short for that, or that the chart transforms in another way, is found by a
//! probe: the chart is rendered again with a different value, to see which fields change. That
//! takes up to `MAX_PROBES` more renders. A value that is still not found is matched by its
//! position (rule 5 of `Matching::sources`).

mod probe;
mod search;
mod spot;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::Timestamp;

use self::probe::probe;
use self::search::Search;
use self::spot::Spot;
use super::landing::{LANDINGS_PER_VALUE, Landing, WORDS};
use super::renderer::{Renderer, Run};
use crate::cluster::ObjectId;
use crate::helm::{Digest, Entry, Ledger};

/// Renders that may be spent on the values that a search does not find.
const MAX_PROBES: usize = 64;
/// How far before a value its words are looked for.
const CONTEXT_BYTES: usize = 512;

pub struct Located {
    /// The landings of each call, by its key.
    pub landings: BTreeMap<Digest, Vec<Landing>>,
    pub holders: BTreeSet<ObjectId>,
    /// Whether every call without a landing is known to reach no field but checksums.
    pub is_complete: bool,
}

/// Locates values in renders that differ only in which call has which value.
pub struct Locator<'a> {
    renderer: &'a Renderer<'a>,
    probes_left: usize,
    /// What probes have found. Where a call lands hardly depends on its value.
    probed: BTreeMap<Digest, Vec<Landing>>,
    /// The keys of the last render's calls, in their order.
    order: Vec<Digest>,
}

/// The values of the ledger that a render was given, through `lookup` or its values.
pub fn given_values(renderer: &Renderer, run: &Run, ledger: &Ledger) -> BTreeSet<Digest> {
    let (search, mut given) = (Search::new(ledger.entries()), BTreeSet::new());
    renderer.visit_inputs(run, |input| search.find_in(input, &mut given));
    given
}

impl<'a> Locator<'a> {
    pub fn new(renderer: &'a Renderer<'a>) -> Self {
        Self {
            renderer,
            probes_left: MAX_PROBES,
            probed: BTreeMap::new(),
            order: Vec::new(),
        }
    }

    pub fn locate(&mut self, run: &Run) -> Located {
        let mut found = Found::default();
        if !run.calls.is_empty() {
            self.search(run, &mut found);
        }
        self.refresh_probed(run);
        let mut missing: Vec<_> = (run.calls.iter().map(|call| call.key))
            .filter(|key| !found.spots.contains_key(key) && !self.probed.contains_key(key))
            .collect();
        if are_unprinted_times(run, &missing, self.renderer.now()) {
            missing.clear();
        }
        let probed = probe(self.renderer, run, &missing, &mut self.probes_left);
        let entries = run.ledger.entries().values();
        let texts: BTreeSet<_> = entries.flat_map(Entry::texts).collect();
        for (key, spots) in &probed {
            for spot in spots {
                // A shuffled text first differs at a random place, so the entire field counts.
                if texts.contains(spot.text) {
                    let range = 0..spot.text.len();
                    found.add(*key, Spot { range, ..*spot });
                } else {
                    found.add(*key, spot.clone());
                }
            }
        }

        let mut located = found.into_located();
        located.is_complete = probed.len() == missing.len();
        for key in probed.into_keys() {
            let landings = located.landings.get(&key).cloned();
            self.probed.insert(key, landings.unwrap_or_default());
        }
        for call in &run.calls {
            let landings = located.landings.entry(call.key);
            let landings =
                landings.or_insert_with(|| self.probed.get(&call.key).cloned().unwrap_or_default());
            (located.holders).extend(landings.iter().map(|it| it.object.clone()));
        }
        located
    }

    fn search<'r>(&self, run: &'r Run, found: &mut Found<'r>) {
        let entries = run.ledger.entries();
        let search =
            Search::new((run.calls.iter()).filter_map(|it| entries.get_key_value(&it.key)));
        // A match on one of these values may not come from the call that has the value now.
        let mut unsure = given_values(self.renderer, run, &run.ledger);
        unsure.extend(search.twins());
        for object in run.output.objects() {
            for (path, field) in run.output.fields(object) {
                for (keys, range) in search.hits(&field.text) {
                    let spot = Spot {
                        object: &object.id,
                        path,
                        text: &field.text,
                        range,
                    };
                    match keys {
                        [key] if !unsure.contains(key) => found.add(*key, spot),
                        _ => found.mask(&spot),
                    }
                }
            }
        }
        // A password is located in the fields that hold its hash. Short ones are skipped, since
        // they may equal an argument by chance.
        let is_sure = |key: &&Digest| !unsure.contains(key) && search.has(key);
        for call in run.calls.iter().rev() {
            for key in call.made_from.iter().filter(is_sure) {
                for spot in found.spots.get(&call.key).cloned().unwrap_or_default() {
                    found.add(*key, spot);
                }
            }
        }
    }

    /// Forgets the probes that may not hold for this render, and notes the new text of the others.
    fn refresh_probed(&mut self, run: &Run) {
        // A call's key depends on its arguments. If an argument is a generated value, the key can
        // move to another call.
        let order: Vec<_> = run.calls.iter().map(|call| call.key).collect();
        for (index, key) in self.order.iter().enumerate() {
            if order.get(index) != Some(key) {
                self.probed.remove(key);
            }
        }
        self.order = order;
        let objects = run.output.by_id();
        let mut digests = BTreeMap::new();
        let mut refresh = |landing: &mut Landing| {
            let object = objects.get(&landing.object)?;
            let (path, field) = run.output.fields(object).get_key_value(&landing.path)?;
            let digest = digests.entry((&object.id, path));
            landing.text = *digest.or_insert_with(|| Digest::of([field.text.as_bytes()]));
            Some(())
        };
        (self.probed).retain(|_, landings| landings.iter_mut().all(|it| refresh(it).is_some()));
    }
}

/// Whether the calls have only just read the clock, and no field shows its year or its Unix time.
///
/// Charts call `now` merely to check a duration, which is not worth a render at every install.
/// A time that is printed in another form is located when the output next changes.
fn are_unprinted_times(run: &Run, keys: &[Digest], now: Timestamp) -> bool {
    let is_new_time = |key| run.ledger.entries().get(key).and_then(Entry::time) == Some(now);
    let signs = [
        now.strftime("%Y").to_string(),
        (now.as_second() / 100_000).to_string(),
    ];
    let objects = run.output.objects().iter();
    let mut fields = objects.flat_map(|object| run.output.fields(object).values());
    !keys.is_empty()
        && keys.iter().all(is_new_time)
        && !fields.any(|field| signs.iter().any(|sign| field.text.contains(sign)))
}

/// The spots of one render.
#[derive(Default)]
struct Found<'a> {
    spots: BTreeMap<Digest, Vec<Spot<'a>>>,
    /// For each field, the ends of its generated parts by their starts.
    masks: BTreeMap<(&'a ObjectId, &'a str), BTreeMap<usize, usize>>,
}

impl<'a> Found<'a> {
    fn add(&mut self, key: Digest, mut spot: Spot<'a>) {
        let masks = self.masks.get(&(spot.object, spot.path));
        match masks.and_then(|masks| mask_at(masks, spot.range.start)) {
            Some(around) => spot.range = around,
            None => self.mask(&spot),
        }
        let spots = self.spots.entry(key).or_default();
        let is_known = |it: &Spot| (it.object, it.path) == (spot.object, spot.path);
        if spots.len() < LANDINGS_PER_VALUE && !spots.iter().any(is_known) {
            spots.push(spot);
        }
    }

    fn mask(&mut self, spot: &Spot<'a>) {
        let masks = self.masks.entry((spot.object, spot.path)).or_default();
        masks.insert(spot.range.start, spot.range.end);
    }

    fn into_located(self) -> Located {
        let mut digests = BTreeMap::new();
        let mut landing = |spot: &Spot<'a>| {
            let field = (spot.object, spot.path);
            Landing {
                object: spot.object.clone(),
                path: spot.path.into(),
                text: *(digests.entry(field)).or_insert_with(|| Digest::of([spot.text.as_bytes()])),
                offset: spot.range.start,
                words: (self.masks.get(&field)).map_or_else(Vec::new, |it| words_before(spot, it)),
            }
        };
        let spots = self.spots.iter();
        let holders: BTreeSet<_> = self.masks.keys().map(|(id, _)| *id).collect();
        Located {
            landings: spots
                .map(|(key, spots)| (*key, spots.iter().map(&mut landing).collect()))
                .collect(),
            holders: holders.into_iter().cloned().collect(),
            is_complete: false,
        }
    }
}

fn mask_at(masks: &BTreeMap<usize, usize>, at: usize) -> Option<Range<usize>> {
    let (&start, &end) = masks.range(..=at).next_back()?;
    (at < end).then_some(start..end)
}

fn words_before(spot: &Spot, masks: &BTreeMap<usize, usize>) -> Vec<u32> {
    let (mut backwards, mut at) = (Vec::new(), spot.range.start);
    while at > 0 && backwards.len() < CONTEXT_BYTES {
        let mask = mask_at(masks, at - 1);
        backwards.push(mask.as_ref().map_or(spot.text.as_bytes()[at - 1], |_| b' '));
        at = mask.map_or(at - 1, |mask| mask.start);
    }
    let words = backwards.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    let hash = |word| {
        let digest = Digest::of([word]);
        (digest.as_bytes().first_chunk()).map_or(0, |bytes| u32::from_be_bytes(*bytes))
    };
    (words.filter(|word| !word.is_empty()).take(WORDS).map(hash)).collect()
}
