//! Decides which earlier value each call of a render gets. The surest rule comes first.

use std::collections::{BTreeMap, BTreeSet};

use super::Generated;
use super::landing::{Landing, Trace, WORDS};
use super::output::Output;
use crate::cluster::ObjectId;
use crate::helm::Digest;

/// For the key of a call, the key that its value has in the previous ledger.
pub type Sources = BTreeMap<Digest, Digest>;

pub struct Matching<'a> {
    pub previous: &'a Generated,
    /// The render's calls, and where they landed.
    pub calls: &'a BTreeMap<Digest, Trace>,
    /// For each call, the key of the value that it had in this render.
    pub current: &'a Sources,
    /// Earlier values that the chart reads back, and so still has in their old places.
    pub given: &'a BTreeSet<Digest>,
    pub output: &'a Output,
    /// Whether every call without a landing is known to reach no field but checksums.
    pub is_located: bool,
}

/// Which objects count as the same one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    SameName,
    /// An object that is no longer rendered, and a new object of the same kind.
    Renamed,
}

/// Calls and earlier values of one function and arguments in one place.
#[derive(Default)]
struct Group {
    calls: Vec<Member>,
    values: Vec<Member>,
}

/// A call or an earlier value in a `Group`. Members sort by their position in the field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    is_spare: bool,
    offset: usize,
    order: usize,
    key: Digest,
}

#[derive(Default)]
struct Matches {
    sources: Sources,
    taken: BTreeSet<Digest>,
}

impl Matches {
    fn give(&mut self, call: Digest, value: Digest) {
        self.sources.insert(call, value);
        self.taken.insert(value);
    }

    fn give_if_free(&mut self, call: Digest, value: Digest) {
        if !self.sources.contains_key(&call) && !self.taken.contains(&value) {
            self.give(call, value);
        }
    }
}

impl Matching<'_> {
    /// Matches each call with an earlier value. A call gets its value from the first rule that
    /// fits, and a new value if none does:
    ///
    /// 1. The call's output is in the same field of the same object as before, after the same
    ///    words. List items are matched by name. Example: `bob` keeps his password when `alice` is
    ///    added above him.
    /// 2. The output is in the same field, the words before it have changed, and the field has no
    ///    other value from the same function and arguments. Example: `db=` becomes `database=`.
    /// 3. As 1 and 2, but the object is new, and an object of the same kind that had the value is
    ///    no longer rendered. Example: a Secret is renamed.
    /// 4. The output reaches only checksums, and the chart has as many such calls with the same
    ///    function and arguments as before. These calls are paired in order. Example: a new Secret
    ///    is rendered before the template that a checksum covers.
    /// 5. The output is in no field, or could not be located. The call keeps the value under its
    ///    ledger key, which is its position among the calls with the same function and arguments in
    ///    its template file. Example: the chart generates a password that it does not use yet.
    /// 6. The call makes a CA, and all fields that had the earlier CA are gone. Example: a CA moves
    ///    to another Secret and key.
    pub fn sources(&self) -> Sources {
        let mut matches = Matches::default();
        self.keep_unchanged_fields(&mut matches);
        for scope in [Scope::SameName, Scope::Renamed] {
            self.match_by_all_words(scope, &mut matches);
            for words in (0..WORDS).rev() {
                self.match_by_some_words(scope, words, &mut matches);
            }
        }
        self.match_checksums_by_order(&mut matches);
        self.match_by_key(&mut matches);
        self.match_authorities(&mut matches);
        matches.sources
    }

    fn landings_of(&self, value: &Digest) -> &[Landing] {
        (self.previous.traces.get(value)).map_or(&[], |trace| &trace.landings)
    }

    fn keep_unchanged_fields(&self, matches: &mut Matches) {
        for (key, call) in self.calls {
            let Some(value) = self.current.get(key) else {
                continue;
            };
            let is_unchanged = |old: &Landing| {
                let mut landings = call.landings.iter();
                landings
                    .any(|it| (&it.object, &it.path, it.text) == (&old.object, &old.path, old.text))
            };
            if self.landings_of(value).iter().any(is_unchanged) {
                matches.give(*key, *value);
            }
        }
    }

    /// Rules 1 and 3. A value that was in two fields stays in both, even if each field now has its
    /// own call.
    fn match_by_all_words(&self, scope: Scope, matches: &mut Matches) {
        for Group { calls, values } in self.groups(scope, WORDS) {
            // Order says nothing about which of several objects is the additional one.
            if scope == Scope::Renamed && calls.len() != values.len() {
                continue;
            }
            let sources = calls.iter().map(|call| matches.sources.get(&call.key));
            let placed: BTreeSet<_> = sources.flatten().copied().collect();
            let mut values = values.iter().filter(|it| !placed.contains(&it.key));
            for call in &calls {
                if !matches.sources.contains_key(&call.key)
                    && let Some(value) = values.next()
                {
                    match scope {
                        Scope::SameName => matches.give(call.key, value.key),
                        Scope::Renamed => matches.give_if_free(call.key, value.key),
                    }
                }
            }
        }
    }

    /// Rules 2 and 3. Compares only the nearest `words` words before the value.
    fn match_by_some_words(&self, scope: Scope, words: usize, matches: &mut Matches) {
        for group in self.groups(scope, words) {
            if let ([call], [value]) = (&group.calls[..], &group.values[..])
                && !self.given.contains(&value.key)
                && (words > 0 || !value.is_spare)
            {
                matches.give_if_free(call.key, value.key);
            }
        }
    }

    fn groups(&self, scope: Scope, words: usize) -> Vec<Group> {
        let was_holder = |id: &ObjectId| self.previous.holders.contains(id);
        let mut groups = BTreeMap::<_, Group>::new();
        for (is_call, traces) in [(true, self.calls), (false, &self.previous.traces)] {
            let landings = traces.iter().flat_map(|(key, trace)| {
                trace
                    .landings
                    .iter()
                    .map(move |landing| (*key, trace, landing))
            });
            for (key, trace, landing) in landings {
                let id = &landing.object;
                let (call, name) = match scope {
                    Scope::SameName => (trace.signature, Some((&id.namespace, &id.name))),
                    Scope::Renamed if is_call && !was_holder(id) => (trace.recipe, None),
                    Scope::Renamed if was_holder(id) && !self.output.ids().contains(id) => {
                        (trace.recipe, None)
                    }
                    Scope::Renamed => continue,
                };
                let words = landing.words.get(..words).unwrap_or(&landing.words);
                let place = (call, &id.group, &id.kind, name, &landing.path, words);
                let group = groups.entry(place).or_default();
                let members = if is_call {
                    &mut group.calls
                } else {
                    &mut group.values
                };
                if members.last().is_none_or(|last| last.key != key) {
                    members.push(Member {
                        is_spare: trace.is_spare,
                        offset: landing.offset,
                        order: trace.order,
                        key,
                    });
                }
            }
        }
        let sorted = groups.into_values().map(|mut group| {
            group.calls.sort();
            group.values.sort();
            group
        });
        sorted.collect()
    }

    /// Rule 4. Other calls in between do not affect the order.
    fn match_checksums_by_order(&self, matches: &mut Matches) {
        let unlanded = |traces: &BTreeMap<Digest, Trace>| {
            let mut traces: Vec<_> = traces.iter().collect();
            traces.retain(|(_, trace)| trace.landings.is_empty() && !trace.is_spare);
            traces.sort_by_key(|(_, trace)| trace.order);
            let mut by_recipe = BTreeMap::<_, Vec<_>>::new();
            for (key, trace) in traces {
                by_recipe.entry(trace.recipe).or_default().push(*key);
            }
            by_recipe
        };
        let earlier = unlanded(&self.previous.traces);
        for (recipe, calls) in unlanded(self.calls) {
            let values =
                (earlier.get(&recipe)).filter(|it| self.is_located && it.len() == calls.len());
            for (call, value) in calls.iter().zip(values.into_iter().flatten()) {
                matches.give_if_free(*call, *value);
            }
        }
    }

    /// Rule 5.
    fn match_by_key(&self, matches: &mut Matches) {
        for (key, call) in self.calls {
            if self.previous.ledger.entries().contains_key(key)
                && (call.landings.is_empty() || self.landings_of(key).is_empty())
            {
                matches.give_if_free(*key, *key);
            }
        }
    }

    /// Rule 6. Clients trust the CA, so it must survive a move to other fields.
    fn match_authorities(&self, matches: &mut Matches) {
        let objects = self.output.by_id();
        let is_gone = |landing: &Landing| {
            let object = objects.get(&landing.object);
            self.previous.holders.contains(&landing.object)
                && !object.is_some_and(|it| self.output.fields(it).contains_key(&landing.path))
        };
        for (value, entry) in self.previous.ledger.entries() {
            if entry.is_authority()
                && !self.given.contains(value)
                && self.landings_of(value).iter().all(is_gone)
            {
                let calls = self.calls.iter();
                for (key, _) in calls.filter(|(_, call)| Some(call.recipe) == entry.recipe()) {
                    matches.give_if_free(*key, *value);
                }
            }
        }
    }
}
