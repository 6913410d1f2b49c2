//! Reads and writes the variables of a running definition.

use std::ops::Range;

use super::{Frame, Held};
use crate::helm::template::syntax::{Pipeline, Variable};
use crate::helm::template::{Context, Error};

/// The place of one variable.
#[derive(Clone)]
pub(in crate::helm::template) enum Slot {
    Set(Held),
    /// The declaration did not run, so the name still means this other variable.
    Skipped(Variable),
}

impl Context<'_> {
    /// A variable's position among the slots, and its value.
    #[inline]
    pub(super) fn resolve(
        &self,
        frame: &Frame<'_>,
        mut variable: Variable,
    ) -> Option<(usize, &Held)> {
        while let Variable::Slot(slot) = variable {
            match &self.slots[frame.base + slot] {
                Slot::Set(value) => return Some((frame.base + slot, value)),
                Slot::Skipped(earlier) => variable = *earlier,
            }
        }
        None
    }

    pub(super) fn assign(
        &mut self,
        frame: &Frame<'_>,
        pipeline: &Pipeline,
        target: Variable,
        value: Held,
    ) -> Result<(), Error> {
        let position = match target {
            Variable::Slot(slot) if pipeline.declares => Some(frame.base + slot),
            _ => self.resolve(frame, target).map(|(position, _)| position),
        };
        let Some(position) = position else {
            return Err(frame.source.blame(
                pipeline.span,
                "assignment to a variable that was never declared",
            ));
        };
        self.slots[position] = Slot::Set(value);
        Ok(())
    }

    /// Notes that the declarations in this part of the source have not run.
    pub(super) fn skip_declarations(&mut self, frame: &Frame<'_>, part: Range<usize>) {
        let first = frame
            .skippable
            .partition_point(|declaration| declaration.end < part.start);
        for declaration in frame.skippable[first..]
            .iter()
            .take_while(|declaration| declaration.end < part.end)
        {
            if let Variable::Slot(slot) = declaration.declared {
                self.slots[frame.base + slot] = Slot::Skipped(declaration.earlier);
            }
        }
    }
}
