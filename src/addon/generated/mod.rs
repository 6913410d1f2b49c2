//! Renders a chart so that what it generated before stays where it is.
//!
//! Two things would move a value. `lookup` finds the chart's own objects once they are applied, so
//! the chart takes another path: those `answers` are frozen until the release or the values change.
//! And the ledger tells like calls apart by their order: so each value's `landing` is recorded, and
//! when the output changes, `matching` gives each call the value that its field had.
//!
//! A certificate authority is in both the ledger and the answers, so `renewal` works on what a
//! render has left, and the chart is then rendered again.
//!
//! While nothing changes, all of this takes one render.

mod answers;
mod expiry;
mod landing;
mod locate;
mod matching;
mod output;
pub mod pem;
mod placement;
mod renderer;
mod renewal;
mod replaced;
mod request;
mod stored;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use self::answers::{Frozen, Precedence};
pub use self::expiry::ExpiringAuthority;
use self::placement::{Placed, place};
use self::renderer::{Renderer, Run};
pub use self::replaced::ReplacedRoots;
pub use self::request::{Occasion, Purpose, Request};
pub use self::stored::Generated;
use crate::cluster::Query;
use crate::engine::{Entry, Made};
use crate::release::{RenderError, RenderedAddon};

/// A takeover changes no value. What is due by then is renewed this much later.
pub const AFTER_TAKEOVER: SignedDuration = SignedDuration::from_secs(5);

/// The render to use.
pub struct Settled {
    pub addon: RenderedAddon,
    /// What the next render starts from.
    pub generated: Generated,
    pub has_new_values: bool,
    /// The lookups that the cluster answered. None if there were too many to remember.
    pub live_queries: Option<Vec<Query>>,
    /// When a certificate next needs a render: to be renewed, to be reported or to be dropped.
    pub next_renewal: Option<Timestamp>,
    /// The authorities that near their end and are not renewed.
    pub expiring_authorities: Vec<ExpiringAuthority>,
}

pub fn settle(request: &Request, previous: &Generated) -> Result<Settled, RenderError> {
    let now = request.now;
    let mut placed = place_for_occasion(request, previous)?;
    let has_new_values = has_new_values(&placed.run, previous);
    let is_first = previous.inputs.is_none();
    if !is_first && matches!(request.purpose, Purpose::Apply(_)) {
        placed = renew_authorities(request, previous, placed)?;
    }

    let Placed { run, mut generated } = placed;
    generated.replaced = renewal::replaced_roots(previous, &generated, now);
    let expiring_authorities = expiry::expiring(&run, &generated, now);
    let is_put_off = is_first && renewal::renewed(&generated, run.output.values(), now).is_some();
    let times = [
        run.next_renewal,
        renewal::next(&generated, now),
        generated.replaced.next_expiry(),
        is_put_off.then(|| now + AFTER_TAKEOVER),
    ];
    let ends = expiring_authorities.iter().map(|it| it.not_after);
    let next_renewal = (times.into_iter().flatten())
        .chain(ends.filter(|end| *end > now))
        .min();
    let mut addon = run.output.into_addon();
    for manifest in &mut addon.objects {
        generated.replaced.add_to_bundles(&mut manifest.object);
    }
    Ok(Settled {
        addon,
        generated,
        has_new_values,
        live_queries: run.lookups.live_queries,
        next_renewal,
        expiring_authorities,
    })
}

fn has_new_values(run: &Run, previous: &Generated) -> bool {
    let old = previous.ledger.entries();
    let renewable: BTreeSet<_> = (old.values().filter(|entry| !entry.is_authority()))
        .filter_map(Entry::recipe)
        .collect();
    let is_new = |call: &Made| {
        let entry = run.ledger.entries().get(&call.key);
        entry != old.get(&call.key)
            && !renewable.contains(&call.recipe)
            && !old.values().any(|it| Some(it) == entry)
    };
    run.calls.iter().any(is_new)
}

/// Renders again if the chart has lost an authority that it had, and again if one is due.
fn renew_authorities(
    request: &Request,
    previous: &Generated,
    mut placed: Placed,
) -> Result<Placed, RenderError> {
    let (renderer, now) = (
        Renderer::new(request, placed.generated.upgrades),
        request.now,
    );
    if let Some(restored) = renewal::restored(previous, &placed.generated) {
        placed = resume(&renderer, &restored)?;
    }
    if let Some(renewed) = renewal::renewed(&placed.generated, placed.run.output.values(), now) {
        placed = resume(&renderer, &renewed)?;
    }
    Ok(placed)
}

/// Only a render shows whether the values are new. If they are, it is made again as an upgrade.
fn place_for_occasion(request: &Request, previous: &Generated) -> Result<Placed, RenderError> {
    let from = |start: &Generated| {
        let renderer = Renderer::new(request, start.upgrades);
        match request.purpose {
            Purpose::Rehearse => rehearse(&renderer, start),
            Purpose::Apply(_) if start.inputs.is_none() => begin(&renderer, start),
            Purpose::Apply(_) => resume(&renderer, start),
        }
    };
    let occasion = request.occasion;
    let as_upgrade = || from(&previous.for_upgrade(occasion.is_install));
    if occasion.is_move {
        return as_upgrade();
    }
    let is_same = |placed: &Result<Placed, _>| {
        (placed.as_ref()).is_ok_and(|it| it.generated.inputs == previous.inputs)
    };
    let placed = from(previous);
    let may_upgrade = request.values_are_upgrades && !occasion.is_held && previous.inputs.is_some();
    if is_same(&placed) || !may_upgrade {
        return placed;
    }
    // A render that fails once, as when a lookup times out, is no sign of new values.
    let upgraded = as_upgrade();
    if is_same(&upgraded) { placed } else { upgraded }
}

/// Replays the frozen answers, and thaws them if the release or the values have changed.
fn resume(renderer: &Renderer, previous: &Generated) -> Result<Placed, RenderError> {
    let frozen = previous.answers.without_old_certificates(renderer.now());
    let kept = match place(renderer, previous, &frozen) {
        Ok(kept) => kept,
        Err(error) if frozen.is_empty() => return Err(error),
        // A new version may need something that only the live objects have.
        Err(_) => {
            let thawed = renderer.run(previous, &previous.ledger, &frozen, Precedence::Live)?;
            return place(renderer, previous, &thawed.lookups.frozen);
        }
    };
    let (start, frozen) = (&kept.generated, &kept.generated.answers);
    if start.inputs == previous.inputs || frozen.is_empty() {
        return Ok(kept);
    }

    // It starts from `kept`, so that both renders have the same value in a new field.
    let live = renderer.run(start, &start.ledger, frozen, Precedence::Live)?;
    let mut answers = live.lookups.frozen;
    // A chart that renders an object only while it is missing would now have it pruned.
    answers.extend(frozen.filtered(|id| !live.output.owns(id)));
    if answers == *frozen {
        return Ok(kept);
    }
    let thawed = place(renderer, start, &answers)?;
    let is_alike = (thawed.run.output).differs_only_in_checksums(&kept.run.output);
    Ok(if is_alike { kept } else { thawed })
}

/// Without stored answers, the cluster may hold the render that found the chart's own objects, or
/// the one that made them. Takes the one that is closer to the live objects.
fn begin(renderer: &Renderer, previous: &Generated) -> Result<Placed, RenderError> {
    let mut found = place(renderer, previous, &Frozen::default())?;
    let Some(Ok(hidden)) = hide_own(renderer, previous, &found) else {
        return Ok(found);
    };
    let [of_found, of_hidden] = renderer.distances([&found.run.output, &hidden.run.output])?;
    if of_hidden < of_found {
        return Ok(hidden);
    }
    found.generated.learn_spares_from(&hidden.generated);
    Ok(found)
}

fn rehearse(renderer: &Renderer, previous: &Generated) -> Result<Placed, RenderError> {
    let found = place(renderer, previous, &Frozen::default())?;
    // Some charts render only where their objects exist.
    Ok(hide_own(renderer, previous, &found)
        .and_then(Result::ok)
        .unwrap_or(found))
}

/// The render that finds none of the chart's own objects. None if `found` is that already.
fn hide_own(
    renderer: &Renderer,
    previous: &Generated,
    found: &Placed,
) -> Option<Result<Placed, RenderError>> {
    let (own, labelled) = (found.run.output.ids(), &found.run.lookups.labelled);
    if labelled.is_empty() && !found.run.lookups.found_own {
        return None;
    }
    // A labelled object may be one that the chart leaves out once it exists, or another chart's.
    let all = Frozen::absent(own.iter().chain(labelled));
    let hidden = place(renderer, previous, &all);
    Some(hidden.or_else(|_| place(renderer, previous, &Frozen::absent(own))))
}
