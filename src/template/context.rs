//! The state of one render.

use super::generated::Generator;
use super::{Budget, Host};
use crate::limits::Limits;

/// One render: what its functions can reach, and what it has spent.
pub struct Context<'a> {
    generator: &'a mut Generator,
    budget: Budget,
    file: &'a str,
}

impl<'a> Context<'a> {
    /// Starts a render.
    pub fn new(file: &'a str, host: &'a mut Host<'_>, limits: &Limits) -> Self {
        Self {
            generator: host.generator,
            budget: Budget::new(limits),
            file,
        }
    }

    /// The source of time and randomness.
    pub fn generator(&mut self) -> &mut Generator {
        self.generator
    }

    /// The name of the file being rendered, whatever it has included since.
    pub fn file(&self) -> &'a str {
        self.file
    }

    /// What the render may still spend.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }
}
