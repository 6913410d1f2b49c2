//! One measured quantity, and its target.

use std::fmt;

pub struct Figure {
    what: String,
    unit: &'static str,
    /// Sorted, and never empty.
    samples: Vec<f64>,
    target: Target,
}

/// What the median has to be.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

impl Figure {
    pub fn new(what: String, unit: &'static str, mut samples: Vec<f64>, target: Target) -> Self {
        assert!(!samples.is_empty(), "{what}: nothing was measured");
        // A sum of nothing is -0.0.
        for sample in &mut samples {
            *sample += 0.0;
        }
        samples.sort_by(f64::total_cmp);
        Self {
            what,
            unit,
            samples,
            target,
        }
    }

    /// One sample, with the most that it may be.
    pub fn at_most(what: &str, unit: &'static str, sample: f64, most: f64) -> Self {
        Self::new(what.into(), unit, vec![sample], Target::AtMost(most))
    }

    fn median(&self) -> f64 {
        self.samples[self.samples.len() / 2]
    }

    pub fn meets_target(&self) -> bool {
        match self.target {
            Target::AtMost(bound) => self.median() <= bound,
            Target::AtLeast(bound) => self.median() >= bound,
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, runs) = (self.unit, self.samples.len());
        write!(
            f,
            "{}: {:.1} {unit} (median of {runs}, from {:.1} to {:.1}); target {} {unit}: {}",
            self.what,
            self.median(),
            self.samples[0],
            self.samples[runs - 1],
            self.target,
            if self.meets_target() { "met" } else { "MISSED" },
        )
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(bound) => write!(f, "at most {bound}"),
            Self::AtLeast(bound) => write!(f, "at least {bound}"),
        }
    }
}
