//! Keeps recursion from overflowing the caller's stack, however small that is.

/// Room for the deepest thing that does not check for itself: a library walking a nested value.
const RED_ZONE: usize = 1 << 20;
const SEGMENT: usize = 8 << 20;

/// Runs `work`, on a new stack segment if this one is nearly full.
#[inline]
pub(super) fn ensure<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(RED_ZONE, SEGMENT, work)
}
