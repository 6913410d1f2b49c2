//! Renders a chart so that its generated passwords, keys and certificates stay the same.
//!
//! The ledger stores the result of each call to a function such as `randAlphaNum` or `genCA`. Two
//! things could still change a value:
//!
//! - `lookup` finds the chart's own objects once they are applied, so the chart takes another
//!   branch. To prevent that, `answers` freezes those lookups until the release or values change.
//! - The ledger tells identical calls apart by their order, which can change. So `landing` records
//!   the fields that hold each value, and `matching` gives each call the value that its field had.
//!
//! A CA can be in both the ledger and the answers. So `renewal` updates both after a render, and
//! the chart is then rendered again.
//!
//! While nothing changes, all of this takes one render.

mod answers;
mod authority_end;
mod expiry;
mod health;
mod landing;
mod locate;
mod matching;
mod output;
mod passwords;
pub mod pem;
mod placement;
mod renderer;
mod renewal;
mod replaced;
mod request;
mod stored;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use self::answers::{Frozen, Precedence};
pub use self::authority_end::AuthorityEnd;
pub use self::expiry::Expiring;
use self::placement::{Placed, place};
use self::renderer::{Renderer, Run};
pub use self::replaced::ReplacedRoots;
pub use self::request::{Occasion, Purpose, Request};
pub use self::stored::Generated;
use crate::cluster::{ObjectId, Query};
use crate::helm::{Digest, Entry, Made};
use crate::release::{RenderError, RenderedAddon};

/// One round restores a password, and the next restores a hash of it.
const PASSWORD_ROUNDS: usize = 3;

/// The delay before renewing certificates that are due at a takeover. The takeover itself changes
/// no value.
pub const AFTER_TAKEOVER: SignedDuration = SignedDuration::from_secs(5);

/// The final render, with every earlier value in place.
pub struct Settled {
    pub addon: RenderedAddon,
    /// What the next render starts from.
    pub generated: Generated,
    pub has_new_values: bool,
    /// The lookups that the cluster answered. None if there were too many to remember.
    pub live_queries: Option<Vec<Query>>,
    /// When a certificate next needs a render: to be renewed, to be reported or to be dropped.
    pub next_renewal: Option<Timestamp>,
    /// The certificates that near their end and are not renewed.
    pub expiring: Vec<Expiring>,
    /// The authorities that the cluster needs, by their fingerprints.
    pub authorities: BTreeMap<Digest, AuthorityEnd>,
}

pub fn settle(request: &Request, previous: &Generated) -> Result<Settled, RenderError> {
    let now = request.now;
    let (mut placed, mut pinned) = place_with_passwords(request, previous)?;
    let has_new_values = has_new_values(&placed.run, previous);
    let is_first = previous.inputs.is_none();
    if !is_first && matches!(request.purpose, Purpose::Apply(_)) {
        placed = renew_authorities(request, previous, placed, &pinned)?;
    }

    let Placed { run, mut generated } = placed;
    if !pinned.is_empty() {
        pinned = &pinned & &generated.answers.with_old_certificates(now);
    }
    (generated.pinned, generated.helm_upgrades) = (pinned, previous.helm_upgrades);
    generated.replaced = renewal::replaced_roots(previous, &generated, now);
    generated.first_to_end.clone_from(&previous.first_to_end);
    let (expiring, authorities) = expiry::survey(&run, &generated, now);
    let is_put_off =
        is_first && renewal::renewed(&generated, run.output.values(), request).is_some();
    let times = [
        run.next_renewal,
        renewal::next(&generated, now),
        generated.replaced.next_expiry(),
        is_put_off.then(|| now + AFTER_TAKEOVER),
    ];
    let ends = expiring.iter().map(Expiring::not_after);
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
        expiring,
        authorities,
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

/// Renders without losing the passwords of a Secret that is hidden from `lookup` to renew its
/// certificate.
///
/// The chart then regenerates the entire Secret, and after a takeover the ledger lacks its
/// passwords. This copies them into the ledger, or else pins the Secret so that `lookup` still
/// finds it. Also returns the pinned Secrets.
fn place_with_passwords(
    request: &Request,
    previous: &Generated,
) -> Result<(Placed, BTreeSet<ObjectId>), RenderError> {
    let mut placed = place_for_occasion(request, previous)?;
    let outdated = previous.outdated(request.now);
    if outdated.is_empty() || matches!(request.purpose, Purpose::Rehearse) {
        return Ok((placed, previous.pinned.clone()));
    }
    let pinning = |ids: &BTreeSet<ObjectId>| Generated {
        pinned: &previous.pinned | ids,
        ..previous.clone()
    };
    // A new version may be unable to read the old Secret.
    let Ok(found) = place_for_occasion(request, &pinning(&outdated)).map(|it| it.run.output) else {
        return Ok((placed, previous.pinned.clone()));
    };
    let renderer = Renderer::new(request, placed.generated.upgrades);
    for _ in 0..PASSWORD_ROUNDS {
        let Some(restored) = passwords::restored(&found, &placed, &outdated) else {
            break;
        };
        placed = resume(&renderer, &restored.with_pinned(&previous.pinned))?;
    }
    let lost = passwords::losers(&found, &placed, &outdated);
    if lost.is_empty() {
        return Ok((placed, previous.pinned.clone()));
    }
    place_with_passwords(request, &pinning(&lost))
}

/// Renders again to restore a CA that the chart has lost, and again to renew CAs that are due.
fn renew_authorities(
    request: &Request,
    previous: &Generated,
    mut placed: Placed,
    pinned: &BTreeSet<ObjectId>,
) -> Result<Placed, RenderError> {
    let renderer = Renderer::new(request, placed.generated.upgrades);
    if let Some(restored) = renewal::restored(previous, &placed.generated, request.now) {
        placed = resume(&renderer, &restored.with_pinned(pinned))?;
    }
    if let Some(renewed) = renewal::renewed(&placed.generated, placed.run.output.values(), request)
    {
        placed = resume(&renderer, &renewed.with_pinned(pinned))?;
    }
    Ok(placed)
}

/// Renders the chart, and renders it again as an upgrade if its values turn out to have changed.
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
    if is_same(&placed) || !may_upgrade || is_only_renewal(request, previous) {
        return placed;
    }
    // A render that fails once, as when a lookup times out, is no sign of new values.
    let upgraded = as_upgrade();
    if is_same(&upgraded) { placed } else { upgraded }
}

/// Whether the values would be as before, had the values template not renewed a leaf.
fn is_only_renewal(request: &Request, previous: &Generated) -> bool {
    let issued = (previous.ledger.entries().values()).filter_map(Entry::certificate);
    let due = issued.filter(|it| !it.facts.is_authority() && it.facts.is_due(request.now));
    let due: BTreeSet<_> = due.map(|it| it.facts.fingerprint).collect();
    if due.is_empty() {
        return false;
    }
    let request = Request {
        unrenewed: &due,
        ..request.clone()
    };
    let renderer = Renderer::new(&request, previous.upgrades);
    let run = renderer.run(
        previous,
        &previous.ledger,
        &previous.answers,
        Precedence::Frozen,
    );
    run.is_ok_and(|run| Some(renderer.inputs(&run)) == previous.inputs)
}

/// Replays the frozen answers, and thaws them if the release or the values have changed.
fn resume(renderer: &Renderer, previous: &Generated) -> Result<Placed, RenderError> {
    let outdated = previous.outdated(renderer.now());
    let frozen = previous.answers.filtered(|id| !outdated.contains(id));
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

    // Start from `kept`, so that both renders have the same value in a new field.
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

/// The first render, without stored answers. The live objects may come from a render in which
/// `lookup` found the chart's own objects, or from one in which it did not. This tries both, and
/// takes the closer match.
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
