//! How functions reach the generator, within the render's limits.

#[cfg(test)]
pub(super) mod tests;

use jiff::Timestamp;

use crate::helm::template::generated::{Call, Certificate, LedgerFull};
use crate::helm::template::{Context, Fault};

impl From<LedgerFull> for Fault {
    fn from(full: LedgerFull) -> Self {
        full.to_string().into()
    }
}

/// The text that this call gave in an earlier render, or else what `generate` makes.
pub(super) fn text(
    cx: &mut Context<'_>,
    function: &str,
    arguments: &[&[u8]],
    generate: impl FnMut() -> Result<String, Fault>,
) -> Result<String, Fault> {
    let call = Call {
        template: afford(cx)?,
        function,
        arguments,
    };
    cx.generator().text(&call, generate)
}

/// The same for a certificate, which is issued anew when it grows old.
pub(super) fn certificate(
    cx: &mut Context<'_>,
    function: &str,
    arguments: &[&[u8]],
    issue: impl FnOnce(Timestamp) -> Result<Certificate, Fault>,
) -> Result<Certificate, Fault> {
    let call = Call {
        template: afford(cx)?,
        function,
        arguments,
    };
    cx.generator().certificate(&call, issue)
}

/// The time at which this call was first rendered.
pub(super) fn now(
    cx: &mut Context<'_>,
    function: &str,
    arguments: &[&[u8]],
) -> Result<Timestamp, Fault> {
    let call = Call {
        template: afford(cx)?,
        function,
        arguments,
    };
    Ok(cx.generator().now(&call)?)
}

/// Checks the limits, and names the calling file. The generator keeps a copy of each value, which
/// no meter sees, and one key takes as long as a million steps.
fn afford<'a>(cx: &mut Context<'a>) -> Result<&'a str, Fault> {
    let held = cx.generator().bytes_used();
    cx.budget().reserve(held)?;
    cx.budget().check_clock()?;
    Ok(cx.file())
}
