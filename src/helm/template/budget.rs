//! What one render may still spend.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::value::meter::Baseline;
use super::{Fault, stack};
use crate::limits::{Exceeded, Limits};

/// Steps between two looks at the clock.
const CLOCK_INTERVAL: u32 = 64;
/// How far values may nest beyond what YAML may: templates wrap what they were given.
const EXTRA_VALUE_DEPTH: u64 = 300;

/// The time, memory and depth that are left to a render.
///
/// Values count themselves, and the evaluator checks after each call. A function has to ask only
/// before it builds something much larger than its arguments, or loops for much longer.
///
/// A clone has the same deadline and the same meter.
#[derive(Clone, Debug)]
pub struct Budget {
    limits: Limits,
    started: Instant,
    baseline: Baseline,
    /// Bytes in use that are not values: frames and parsed `tpl` texts.
    held: usize,
    steps: Cell<u32>,
    value_depth: Cell<u64>,
}

impl Budget {
    /// Starts the clock and the meter.
    pub fn new(limits: &Limits) -> Self {
        Self {
            limits: *limits,
            started: Instant::now(),
            baseline: Baseline::now(),
            held: 0,
            steps: Cell::new(0),
            value_depth: Cell::new(0),
        }
    }

    /// The limits of this render.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Fails if time is up, or if `bytes` do not fit beside the values that are alive.
    /// It books nothing, so pass the whole size of a growing buffer each time.
    #[inline]
    pub fn reserve(&self, bytes: usize) -> Result<(), Fault> {
        if self.used().saturating_add(bytes) as u64 > self.limits.render_alloc_bytes {
            return Err(Exceeded::RenderAlloc(self.limits.render_alloc_bytes)
                .outgrown()
                .into());
        }
        let steps = self.steps.get().wrapping_add(1);
        self.steps.set(steps);
        if steps.is_multiple_of(CLOCK_INTERVAL) {
            self.check_clock()
        } else {
            Ok(())
        }
    }

    /// Fails if time is up. For after a step that is slow by itself, such as making a key.
    pub fn check_clock(&self) -> Result<(), Fault> {
        if self.started.elapsed() > self.limits.render_time {
            return Err(Exceeded::RenderTime(self.limits.render_time).into());
        }
        Ok(())
    }

    /// The time until the deadline.
    pub fn time_left(&self) -> Duration {
        (self.limits.render_time).saturating_sub(self.started.elapsed())
    }

    #[inline]
    fn used(&self) -> usize {
        self.baseline.growth() + self.held
    }

    /// The bytes that are left.
    pub(super) fn room(&self) -> usize {
        usize::try_from(self.limits.render_alloc_bytes)
            .unwrap_or(usize::MAX)
            .saturating_sub(self.used())
    }

    /// Counts memory that is no value, until it is released.
    pub(super) fn hold(&mut self, bytes: usize) {
        self.held += bytes;
    }

    pub(super) fn release(&mut self, bytes: usize) {
        self.held -= bytes;
    }

    /// Fails if time or memory is used up. Cheap enough for every turn of a loop.
    #[inline]
    pub fn step(&self) -> Result<(), Fault> {
        self.reserve(0)
    }

    /// Runs `work` one level further inside a value. This is what stops a walk over a map that
    /// contains itself.
    pub fn descend<T>(&self, work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
        let depth = self.value_depth.get();
        let limit = self.limits.yaml_depth.saturating_add(EXTRA_VALUE_DEPTH);
        if depth >= limit {
            return Err(Fault::ValueDepth(limit));
        }
        self.step()?;
        self.value_depth.set(depth + 1);
        let result = stack::ensure(work);
        self.value_depth.set(depth);
        result
    }
}
