//! Renders the charts of a first install together, to save round trips.
//!
//! A new cluster has none of the charts' objects, and nothing that they look up. The charts are
//! rendered on that assumption, and one round trip then checks it for all of them. If it is wrong
//! for a chart, that chart is rendered again when the plan reaches it.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;

use super::{Rendered, Renderer};
use crate::addon::Request;
use crate::addon::apply::adopt::{is_first_install, sample};
use crate::addon::apply::writer::Writer;
use crate::addon::plan::Plan;
use crate::addon::workload::unreachable;
use crate::cluster::{self, Answered, Desired, LiveObjects};
use crate::problem::Problem;

/// Renders made before the plan reached their charts, each with the digest of its inputs.
#[derive(Default)]
pub struct EarlyRenders(BTreeMap<String, (String, Rendered)>);

impl EarlyRenders {
    /// Renders the next charts early. The result is empty if anything was applied before.
    pub async fn render(
        request: &Request<'_>,
        renderer: &Renderer<'_>,
        plan: &Plan<'_>,
        writer: &Writer<'_>,
        inputs: impl Fn(&str) -> String,
    ) -> Result<Self, Problem> {
        let (state, workload) = (&writer.store.state, &writer.workload);
        let renderer = Renderer {
            assumes_absent: true,
            inputs: renderer.inputs.clone(),
            ..*renderer
        };
        let is_bare = state.is_bare();
        let is_new = |chart: &&str| {
            is_bare && is_first_install(chart, state, request.subject.had_predecessor)
        };
        let mut renders: Vec<(&str, Rendered)> = Vec::new();
        for chart in plan
            .next_charts()
            .collect::<Vec<_>>()
            .into_iter()
            .take_while(is_new)
        {
            // What a later chart finds depends on what this one brings, which is not known without its render.
            let Ok(rendered) = renderer.render(chart, state, workload).await else {
                break;
            };
            if renders
                .iter()
                .any(|(_, earlier)| may_change(earlier, &rendered))
            {
                break;
            }
            renders.push((chart, rendered));
        }
        let mut namespaces = BTreeSet::new();
        let checks = renders.iter().map(|(_, rendered)| {
            let absent = |object: &Desired| Answered::Object(object.path(), None);
            let sampled: Vec<_> = sample(rendered, state).into_iter().map(absent).collect();
            let all = [sampled, rendered.assumed.clone()].concat();
            // Namespaces often exist already, and a write that assumes otherwise would take three
            // round trips.
            let is_due =
                |it: &&Desired| it.id.is("", "Namespace") && namespaces.insert(it.id.clone());
            let due: Vec<_> = rendered.objects().filter(is_due).collect();
            async move {
                let (connection, mut live) = (&workload.connection, LiveObjects::default());
                let holds = cluster::still_hold(connection, all.iter());
                let (holds, ()) = tokio::try_join!(holds, live.read(connection, due))?;
                Ok(holds.then_some(live))
            }
        });
        let holds = try_join_all(checks.collect::<Vec<_>>())
            .await
            .map_err(unreachable)?;
        let confirmed = renders
            .into_iter()
            .zip(holds)
            .take_while(|(_, live)| live.is_some());
        let entry = |((chart, mut rendered), live): ((&str, Rendered), _)| {
            rendered.read_ahead = live;
            (chart.to_owned(), (inputs(chart), rendered))
        };
        Ok(Self(confirmed.map(entry).collect()))
    }

    /// The chart's render, if it was made from these inputs.
    pub fn take(&mut self, chart: &str, inputs: &str) -> Option<Rendered> {
        let (from, rendered) = self.0.remove(chart)?;
        (from == inputs).then_some(rendered)
    }
}

/// Whether applying one chart may bring what a later one has looked up. A hook may make anything.
fn may_change(earlier: &Rendered, later: &Rendered) -> bool {
    let has_hooks = earlier.has_hooks();
    later.assumed.iter().any(|lookup| {
        has_hooks
            || earlier
                .objects()
                .any(|it| *lookup == Answered::Object(it.path(), None))
    })
}
