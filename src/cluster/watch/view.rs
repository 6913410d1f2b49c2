//! What one watch knows of its objects: a digest and a health for each, and never their content.

use std::collections::BTreeMap;

use crate::cluster::Observation;

/// The objects of one kind in one namespace.
pub(super) struct View {
    /// Sorted by name. A map would take a kilobyte for the one or two that most watches have.
    slots: Vec<Slot>,
}

pub(super) struct Slot {
    pub name: Box<str>,
    /// The resource version that it was seen at.
    pub version: u64,
    /// `Missing` also stands for an object that lacks our label.
    pub seen: Observation,
    /// Whether it has changed since a reconcile last looked.
    pub is_news: bool,
}

impl View {
    pub fn new<'a>(objects: impl Iterator<Item = (&'a str, Observation)>) -> Self {
        let slot = |(name, seen): (&str, _)| Slot {
            name: name.into(),
            version: 0,
            seen,
            is_news: false,
        };
        let mut slots: Vec<_> = objects.map(slot).collect();
        slots.sort_by(|a, b| a.name.cmp(&b.name));
        slots.shrink_to_fit();
        Self { slots }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.slots
            .binary_search_by(|slot| (*slot.name).cmp(name))
            .ok()
    }

    pub fn get(&self, name: &str) -> Option<&Slot> {
        Some(&self.slots[self.position(name)?])
    }

    pub fn slots(&mut self) -> &mut Vec<Slot> {
        &mut self.slots
    }

    /// The latest resource version at which anything was seen.
    pub fn newest(&self) -> u64 {
        self.slots.iter().map(|it| it.version).max().unwrap_or(0)
    }

    pub fn forget_versions(&mut self) {
        for slot in &mut self.slots {
            slot.version = 0;
        }
    }

    /// Records an observation from an event, a list or our own write, unless a newer one is known.
    /// Returns whether the object changed.
    pub fn put(&mut self, name: &str, version: u64, seen: Observation) -> bool {
        let Some(position) = self
            .position(name)
            .filter(|it| self.slots[*it].version <= version)
        else {
            return false;
        };
        let slot = &mut self.slots[position];
        let is_change = slot.seen != seen;
        (slot.version, slot.seen) = (version, seen);
        slot.is_news |= is_change;
        is_change
    }

    /// Records a complete list at this resource version. Returns whether anything changed.
    pub fn put_list(&mut self, version: u64, mut listed: BTreeMap<String, Observation>) -> bool {
        let names: Vec<_> = self.slots.iter().map(|slot| slot.name.clone()).collect();
        names.iter().fold(false, |has_changed, name| {
            self.put(
                name,
                version,
                listed.remove(&**name).unwrap_or(Observation::Missing),
            ) | has_changed
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn present(content: &str) -> Observation {
        Observation::Present {
            content: content.into(),
            ailment: None,
        }
    }

    #[test]
    fn an_event_that_trails_our_own_write_or_a_list_changes_nothing() {
        let mut view = View::new(
            ["b", "a"]
                .into_iter()
                .map(|name| (name, Observation::Missing)),
        );
        assert!(view.put("a", 10, present("written")));
        assert!(!view.put("a", 9, present("before")));
        assert!(!view.put("a", 11, present("written")));
        assert!(!view.put("other", 12, present("any")));
        assert!(!view.put_list(10, [].into()));
        assert_eq!(view.get("a").unwrap().seen, present("written"));
        assert!(view.put_list(20, [("b".into(), present("new"))].into()));
        assert_eq!(view.get("a").unwrap().seen, Observation::Missing);
        assert!(!view.put("b", 19, Observation::Missing));
        assert_eq!(view.newest(), 20);
        view.forget_versions();
        assert!(view.put_list(5, [("b".into(), present("restored"))].into()));
    }
}
