//! Single renders of the chart, each with a given ledger and given answers.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value as Json;

use super::answers::{Answers, Cache, Frozen, Lookups, Precedence};
use super::output::{Fields, Output, fields_of};
use super::{Generated, Purpose, Request};
use crate::digest::digest;
use crate::helm::{Digest, Facts, Generator, Host, Ledger, Made};
use crate::release::{Fault, RenderError};

pub struct Renderer<'a> {
    request: &'a Request<'a>,
    /// How many upgrades the chart has had, the one under way included.
    pub upgrades: u64,
    cache: Cache<'a>,
    probed_for: Cell<Duration>,
}

/// One render.
pub struct Run {
    pub output: Output,
    pub calls: Vec<Made>,
    pub ledger: Ledger,
    pub lookups: Lookups,
    pub next_renewal: Option<Timestamp>,
    /// The CAs that the render generated or signs with.
    pub authorities: Vec<Facts>,
}

/// The fields in which a render differs from the live objects. Checksums count least.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Distance {
    fields: usize,
    checksums: usize,
}

impl<'a> Renderer<'a> {
    pub fn new(request: &'a Request<'a>, upgrades: u64) -> Self {
        Self {
            request,
            upgrades,
            cache: Cache::new(request.cluster),
            probed_for: Cell::default(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.request.now
    }

    /// The digest of a render's release and values. It is stored, so changing it needs a migration.
    pub fn inputs(&self, run: &Run) -> String {
        digest(&(self.request.release, run.output.values()))
    }

    /// `ledger` is that of `previous`, perhaps rearranged.
    pub fn run(
        &self,
        previous: &Generated,
        ledger: &Ledger,
        frozen: &Frozen,
        precedence: Precedence,
    ) -> Result<Run, RenderError> {
        let generator = self.replaying(ledger);
        let mut generator = match &self.request.purpose {
            Purpose::Apply(None) => generator,
            Purpose::Apply(Some(keys)) => generator.drawing_on(keys.clone()),
            Purpose::Rehearse => generator.rehearsing().much_later(),
        };
        // Without traces, only the generator can follow an authority to another file.
        if !previous.traces.is_empty() {
            generator = generator.by_key_only();
        }
        let answers = Answers::new(&self.cache, frozen, precedence);
        let output = self.render(&mut generator, &answers)?;
        Ok(Run {
            lookups: answers.conclude(&output),
            output,
            calls: generator.calls().to_vec(),
            next_renewal: generator.next_renewal(),
            authorities: generator.authorities().cloned().collect(),
            ledger: generator.into_ledger(),
        })
    }

    fn replaying(&self, ledger: &Ledger) -> Generator {
        Generator::replaying(ledger.clone(), self.now())
            .not_renewing(self.request.unrenewed.clone())
    }

    pub fn has_time_to_probe(&self) -> bool {
        self.probed_for.get() < self.request.probe_time
    }

    /// The output of `run` with other values for some calls. None if the chart fails with those.
    pub fn probe(&self, run: &Run, keys: &[Digest]) -> Option<Output> {
        let started = Instant::now();
        let mut generator = self
            .replaying(&run.ledger)
            .by_key_only()
            .rehearsing()
            .perturbing(keys.iter().copied());
        let answers = Answers::new(&self.cache, &run.lookups.frozen, Precedence::Frozen);
        let output = self.render(&mut generator, &answers).ok();
        (self.probed_for).set(self.probed_for.get() + started.elapsed());
        output
    }

    fn render(&self, generator: &mut Generator, answers: &Answers) -> Result<Output, RenderError> {
        let request = self.request;
        let lookup = Some(answers as _);
        let addon = (request.render)(&mut Host { generator, lookup }, self.upgrades)?;
        Ok(Output::new(addon, request.discovery, request.namespace))
    }

    /// Calls `visit` with each input of a render: its values, and the answers to its lookups.
    pub fn visit_inputs(&self, run: &Run, mut visit: impl FnMut(&Json)) {
        visit(run.output.values());
        let answers = Answers::new(&self.cache, &run.lookups.frozen, Precedence::Frozen);
        for query in &run.lookups.asked {
            if let Ok(Some(answer)) = answers.answer(query) {
                visit(&answer);
            }
        }
    }

    /// How far each of two renders is from the live objects, where they differ from each other.
    pub fn distances(&self, outputs: [&Output; 2]) -> Result<[Distance; 2], RenderError> {
        let objects = outputs.map(Output::by_id);
        let ids: BTreeSet<_> = objects.iter().flat_map(|it| it.keys()).collect();
        let (mut distances, nothing) = ([Distance::default(); 2], Fields::new());
        for id in ids {
            let pair = [0, 1].map(|side| objects[side].get(id).copied());
            let fields =
                [0, 1].map(|side| pair[side].map_or(&nothing, |it| outputs[side].fields(it)));
            let Some(object) = pair[0].or(pair[1]).filter(|_| fields[0] != fields[1]) else {
                continue;
            };
            let live = self.cache.ask(&object.query).map_err(|error| {
                let message = format!("cannot be read to compare it with the chart: {error}");
                RenderError::Chart(Fault::new(id.to_string(), message))
            })?;
            let live = live.as_ref().map(fields_of).unwrap_or_default();
            let paths: BTreeSet<_> = fields.iter().flat_map(|it| it.keys()).collect();
            for path in paths {
                let rendered = fields.map(|it| it.get(path));
                let is_checksum = rendered.iter().flatten().all(|it| it.is_checksum);
                for (distance, field) in distances.iter_mut().zip(rendered) {
                    let differs = usize::from(field != live.get(path));
                    if is_checksum {
                        distance.checksums += differs;
                    } else {
                        distance.fields += differs;
                    }
                }
            }
        }
        Ok(distances)
    }
}
