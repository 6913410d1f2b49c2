//! Renders with one set of answers until every earlier value is back in its field.

use std::collections::{BTreeMap, BTreeSet};

use super::Generated;
use super::answers::{Frozen, Precedence};
use super::landing::{self, Landing, Trace};
use super::locate::{Locator, given_values};
use super::matching::{Matching, Sources};
use super::renderer::{Renderer, Run};
use crate::cluster::ObjectId;
use crate::helm::{Digest, Ledger};
use crate::release::RenderError;

/// The most renders to try. Each fixes one more level: a CA, then what it signs, then a hash of
/// that.
const MAX_ROUNDS: usize = 6;

/// A render, and what to store with it.
pub struct Placed {
    pub run: Run,
    pub generated: Generated,
}

pub fn place(
    renderer: &Renderer,
    previous: &Generated,
    frozen: &Frozen,
) -> Result<Placed, RenderError> {
    let mut run = run_with_own_answers(renderer, previous, frozen)?;
    if previous.output == Some(run.output.digest()) {
        let (traces, holders) = (previous.traces.clone(), previous.holders.clone());
        return Ok(finish(
            renderer,
            run,
            previous.output.clone(),
            traces,
            holders,
        ));
    }

    let given = given_values(renderer, &run, &previous.ledger);
    let mut locator = Locator::new(renderer);
    let mut current: Sources = (previous.ledger.entries().keys().map(|&key| (key, key))).collect();
    let mut round = 1;
    loop {
        let located = locator.locate(&run);
        let calls = traces_of_calls(&run, located.landings);
        let matching = Matching {
            previous,
            calls: &calls,
            current: &current,
            given: &given,
            output: &run.output,
            is_located: located.is_complete,
        };
        let wanted = matching.sources();
        if round == MAX_ROUNDS || calls.keys().all(|key| wanted.get(key) == current.get(key)) {
            let mut traces = with_earlier_landings(calls, previous, &current);
            landing::trim(&mut traces);
            let landed = traces.values().flat_map(|trace| &trace.landings);
            let rendered = landed.filter(|it| run.output.ids().contains(&it.object));
            let mut holders = located.holders;
            holders.extend(rendered.map(|it| it.object.clone()));
            let output = Some(run.output.digest());
            return Ok(finish(renderer, run, output, traces, holders));
        }
        let next = with_spares(wanted, &calls, &previous.ledger);
        let ledger = rearranged(&previous.ledger, &run, &current, &next);
        run = renderer.run(previous, &ledger, &run.lookups.frozen, Precedence::Frozen)?;
        (current, round) = (next, round + 1);
    }
}

/// Only a render tells which objects are the chart's own, and so which answers are to be frozen.
fn run_with_own_answers(
    renderer: &Renderer,
    previous: &Generated,
    frozen: &Frozen,
) -> Result<Run, RenderError> {
    let mut frozen = frozen.clone();
    let mut run = renderer.run(previous, &previous.ledger, &frozen, Precedence::Frozen)?;
    for _ in 1..MAX_ROUNDS {
        let lookups = &run.lookups;
        if lookups.stale.is_empty() && !lookups.saw_more {
            break;
        }
        frozen = frozen.filtered(|id| !lookups.stale.contains(id));
        frozen.extend(run.lookups.frozen);
        run = renderer.run(previous, &previous.ledger, &frozen, Precedence::Frozen)?;
    }
    Ok(run)
}

fn traces_of_calls(
    run: &Run,
    mut landings: BTreeMap<Digest, Vec<Landing>>,
) -> BTreeMap<Digest, Trace> {
    let traces = run.calls.iter().enumerate().map(|(order, call)| {
        let trace = Trace {
            signature: call.signature,
            recipe: call.recipe,
            order,
            is_spare: false,
            landings: landings.remove(&call.key).unwrap_or_default(),
        };
        (call.key, trace)
    });
    traces.collect()
}

/// A value that is in no field now keeps its earlier landings, in case the field comes back.
fn with_earlier_landings(
    mut traces: BTreeMap<Digest, Trace>,
    previous: &Generated,
    sources: &Sources,
) -> BTreeMap<Digest, Trace> {
    for (key, source) in sources {
        if let Some(earlier) = previous.traces.get(source) {
            let trace = traces.entry(*key).or_insert_with(|| earlier.as_spare());
            if trace.landings.is_empty() {
                trace.landings.clone_from(&earlier.landings);
            }
        }
    }
    traces
}

/// Keeps the values that no call gets, as spares. If a call needs a spare's key, the spare moves to
/// an unused key.
fn with_spares(mut sources: Sources, calls: &BTreeMap<Digest, Trace>, old: &Ledger) -> Sources {
    let taken: BTreeSet<_> = sources.values().copied().collect();
    for &value in old.entries().keys().filter(|key| !taken.contains(key)) {
        let mut key = value;
        while calls.contains_key(&key)
            || sources.contains_key(&key)
            || (key != value && old.entries().contains_key(&key))
        {
            key = Digest::of([key.as_bytes()]);
        }
        sources.insert(key, value);
    }
    sources
}

/// The ledger for the `next` sources. What the render has made or renewed for a call stays, unless
/// that call is to get another value.
fn rearranged(old: &Ledger, run: &Run, current: &Sources, next: &Sources) -> Ledger {
    let earlier = (next.iter()).filter_map(|(key, source)| Some((key, old.entries().get(source)?)));
    let settled = (run.calls.iter())
        .filter(|call| current.get(&call.key) == next.get(&call.key))
        .filter_map(|call| run.ledger.entries().get_key_value(&call.key));
    let mut entries = BTreeMap::new();
    entries.extend(earlier.chain(settled).map(|(key, it)| (*key, it.clone())));
    run.ledger.with_entries(entries)
}

fn finish(
    renderer: &Renderer,
    run: Run,
    output: Option<String>,
    mut traces: BTreeMap<Digest, Trace>,
    holders: BTreeSet<ObjectId>,
) -> Placed {
    traces.retain(|key, _| run.ledger.entries().contains_key(key));
    let generated = Generated {
        ledger: run.ledger.clone(),
        upgrades: renderer.upgrades,
        inputs: Some(renderer.inputs(&run)),
        answers: run.lookups.frozen.clone(),
        output,
        traces,
        holders,
        ..Generated::default()
    };
    Placed { run, generated }
}
