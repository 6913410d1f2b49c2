//! Counts the bytes that this thread's values hold.
//!
//! Strings, lists and maps report here when they are made and dropped, so no function can forget
//! to, and a template is charged for what it keeps rather than for its garbage. Only differences
//! mean anything: a literal may be made on one thread and dropped on another.

use std::cell::Cell;

thread_local! {
    static HELD: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn acquire(bytes: usize) {
    HELD.set(HELD.get().wrapping_add(bytes));
}

pub(super) fn release(bytes: usize) {
    HELD.set(HELD.get().wrapping_sub(bytes));
}

/// A moment to measure from.
#[derive(Clone, Debug)]
pub(in crate::helm::template) struct Baseline(usize);

impl Baseline {
    pub fn now() -> Self {
        Self(HELD.get())
    }

    /// How many more bytes are held than at that moment.
    pub fn growth(&self) -> usize {
        usize::try_from(HELD.get().wrapping_sub(self.0).cast_signed()).unwrap_or(0)
    }
}
