//! Notes on which keys of a map have been read.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::Str;

/// Whether one key has been read. The copies of its map share it.
#[derive(Clone, Debug, Default)]
pub struct ReadMark(Rc<Cell<bool>>);

impl ReadMark {
    /// Whether anything has asked for the key, or for all keys, since it was marked.
    pub fn is_read(&self) -> bool {
        self.0.get()
    }

    fn set(self) {
        self.0.set(true);
    }
}

/// The marks of one map. A mark leaves once it is read, so that later reads cost nothing.
#[derive(Clone, Default)]
pub(super) struct Marks(RefCell<BTreeMap<Str, ReadMark>>);

impl Marks {
    pub fn add(&self, key: Str) -> ReadMark {
        self.0.borrow_mut().entry(key).or_default().clone()
    }

    pub fn get(&self, key: &[u8]) -> Option<ReadMark> {
        self.0.borrow().get(key).cloned()
    }

    /// An earlier mark counts as read, since nothing could set it any more.
    pub fn replace(&self, key: Str, mark: ReadMark) {
        if let Some(earlier) = self.0.borrow_mut().insert(key, mark) {
            earlier.set();
        }
    }

    pub fn read(&self, key: &[u8]) {
        if let Some(mark) = self.0.borrow_mut().remove(key) {
            mark.set();
        }
    }

    pub fn read_all(&self) {
        self.0.take().into_values().for_each(ReadMark::set);
    }
}
