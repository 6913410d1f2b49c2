//! Helm's `pre-delete` and `post-delete` hooks, around the removal of a chart.
//!
//! Such a hook may wipe a storage system. So it runs only if the software really goes, and is ours.

use std::collections::BTreeSet;
use std::time::Duration;

use super::hooks::{self, HookRun};
use super::writer::Writer;
use crate::addon::render::Rendered;
use crate::addon::state::HookPhase;
use crate::addon::state::delete_hooks::DeleteHooks;
use crate::addon::{Cache, Request, State, Workload};
use crate::cluster::{self, Desired, ObjectId};
use crate::event::Event;
use crate::helm::Manifest;
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::release::DEFAULT_NAMESPACE;
use crate::text::enumerate;

/// The longest that a revert waits for a hook. The release has failed, so its hooks may well hang.
const TIMEOUT_IN_REVERT: Duration = Duration::from_mins(1);

/// The delete hooks of a render whose other objects are `plain`.
pub fn of_render(rendered: &Rendered, plain: &[Desired]) -> Option<DeleteHooks> {
    let hooks = rendered.hooks.of_deletion();
    let preferring = |ids: Vec<&ObjectId>, is_preferred: fn(&ObjectId) -> bool| {
        let has_any = ids.iter().any(|id| is_preferred(id));
        let ids = ids.into_iter().filter(|id| !has_any || is_preferred(id));
        ids.cloned().collect::<Vec<_>>()
    };
    let deletable = plain
        .iter()
        .map(|it| &it.id)
        .filter(|id| !id.holds_other_data());
    let to_run = hooks.iter().filter(|_| rendered.follows_helm);
    let objects: Vec<_> = to_run.map(|it| it.body.clone()).collect();
    (!hooks.is_empty()).then(|| DeleteHooks {
        names: preferring(
            hooks.iter().map(|it| &it.id).collect(),
            ObjectId::can_finish,
        ),
        secrets: rendered.secrets.among(&objects),
        objects,
        core: BTreeSet::from_iter(preferring(deletable.collect(), |id| id.group == "apps")),
        is_released: false,
    })
}

/// Stores a chart's delete hooks, in place of those of its last apply.
pub fn remember(chart: &str, hooks: Option<DeleteHooks>, state: &mut State) {
    match hooks {
        Some(hooks) => state.delete_hooks.insert(chart.into(), hooks),
        None => state.delete_hooks.remove(chart),
    };
}

/// The charts with delete hooks that are not among those that are `staying`.
pub fn leaving(staying: &[&str], state: &State) -> Vec<String> {
    let charts = state.delete_hooks.keys();
    (charts.filter(|it| !staying.contains(&it.as_str())).cloned()).collect()
}

/// Drops the chart's delete hooks, and the records of those that were started.
pub fn forget(chart: &str, state: &mut State) {
    state.delete_hooks.remove(chart);
    if let Some(known) = state.charts.get_mut(chart) {
        known.hooks.retain(|it| !it.phase.is_delete());
    }
}

fn skipped(chart: &str, hooks: &DeleteHooks, why: &str) -> String {
    let names = enumerate(&hooks.names, ", ");
    format!("chart {chart} is removed without its delete hooks ({names}), because {why}")
}

/// What a preview says of the charts that go.
pub async fn notes(
    request: &Request<'_>,
    staying: &[&str],
    state: &State,
    workload: &Workload,
) -> Result<Vec<String>, Problem> {
    let mut notes = Vec::new();
    for chart in leaving(staying, state) {
        let (hooks, removal) = (
            &state.delete_hooks[&chart],
            Removal {
                chart: &chart,
                request,
            },
        );
        let stays = |id: &ObjectId| state.is_rendered_by(staying, id);
        notes.push(match removal.objection(hooks, stays, state, workload).await? {
            Some(why) => skipped(&chart, hooks, &why),
            None => format!(
                "chart {chart} is removed, which runs its delete hooks ({}); a revert does not undo their work",
                enumerate(&hooks.names, ", ")
            ),
        });
    }
    Ok(notes)
}

/// The removal of one chart.
#[derive(Clone, Copy)]
pub struct Removal<'a> {
    pub chart: &'a str,
    pub request: &'a Request<'a>,
}

impl Removal<'_> {
    /// Runs the `pre-delete` hooks, and fails until they have succeeded. `stays` tells which
    /// objects another chart renders.
    pub async fn before(
        self,
        stays: impl Fn(&ObjectId) -> bool,
        writer: &mut Writer<'_>,
        cache: &mut Cache,
    ) -> Result<(), Problem> {
        let (chart, state) = (self.chart, &mut writer.store.state);
        let Some(hooks) = state.delete_hooks.get(chart).filter(|it| !it.is_released) else {
            return Ok(());
        };
        if let Some(why) = self
            .objection(hooks, stays, state, &writer.workload)
            .await?
        {
            let message = skipped(chart, hooks, &why);
            (writer.log.events).push(Event::warning(Reason::HooksSkipped, message));
            forget(chart, state);
            return Ok(());
        }
        self.run(HookPhase::PreDelete, writer, cache).await?;
        let state = &mut writer.store.state;
        if let Some(hooks) = state.delete_hooks.get_mut(chart) {
            hooks.is_released = true;
        }
        Ok(())
    }

    /// Runs the `post-delete` hooks, and fails until they have succeeded.
    pub async fn after(self, writer: &mut Writer<'_>, cache: &mut Cache) -> Result<(), Problem> {
        if !self.is_waived() {
            self.run(HookPhase::PostDelete, writer, cache).await?;
        }
        forget(self.chart, &mut writer.store.state);
        Ok(())
    }

    /// Why the hooks must not run, if so. `stays` tells which objects another chart renders.
    async fn objection(
        self,
        hooks: &DeleteHooks,
        stays: impl Fn(&ObjectId) -> bool,
        state: &State,
        workload: &Workload,
    ) -> Result<Option<String>, Problem> {
        if self.is_waived() {
            return Ok(Some("the ClusterAddon has it in skipDeleteHooks".into()));
        }
        if hooks.objects.is_empty() {
            return Ok(Some(
                "its release names no Helm version in metadata.yaml".into(),
            ));
        }
        if let Some(id) = hooks.core.iter().find(|id| stays(id)) {
            return Ok(Some(format!("{id} stays as part of another chart")));
        }
        for entry in hooks.core.iter().filter_map(|id| state.inventory.get(id)) {
            let live = workload.must_read(entry).await?;
            if entry.provenance.is_others() || live.is_some_and(|it| !cluster::is_ours(&it)) {
                return Ok(Some(format!("{} is someone else's", entry.id)));
            }
        }
        Ok(None)
    }

    fn is_waived(self) -> bool {
        (self.request.subject.spec.skip_delete_hooks.iter()).any(|it| it == self.chart)
    }

    async fn run(
        self,
        phase: HookPhase,
        writer: &mut Writer<'_>,
        cache: &mut Cache,
    ) -> Result<(), Problem> {
        let (chart, state) = (self.chart, &mut writer.store.state);
        let Some(stored) = state.delete_hooks.get(chart) else {
            return Ok(());
        };
        let manifests = stored.objects.iter().map(|object| Manifest {
            source: "a delete hook".into(),
            object: object.clone(),
        });
        // Each object names its namespace by now.
        let (_, hooks) = hooks::split(
            manifests.collect(),
            &writer.workload.discovery,
            DEFAULT_NAMESPACE,
        );
        let secrets = stored.secrets.clone();
        let mut core = stored.core.iter().filter_map(|id| state.inventory.get(id));
        let is_revert = state.revert.is_some() || core.any(|it| state.is_failed_addition(it));
        let mut timeout = self.request.services.settings.hook_timeout;
        if is_revert {
            timeout = timeout.min(TIMEOUT_IN_REVERT);
        }
        state.chart_mut(chart).hooks.retain(|it| it.phase == phase);
        let run = HookRun::of_removal(chart, state, self.request, timeout);
        let result = run.run(phase, hooks.of(false, phase), writer, cache).await;
        match result.map_err(|problem| secrets.hide_in(problem)) {
            Err(problem)
                if is_revert && problem.next != Next::Wait && !problem.ends_reconcile() =>
            {
                let message =
                    format!("chart {chart} of a failed update is removed all the same: {problem}");
                (writer.log.events).push(Event::warning(Reason::HooksSkipped, message));
            }
            result => result?,
        }
        // The hooks' objects are pruned from now on.
        writer.store.state.chart_mut(chart).hooks.clear();
        Ok(())
    }
}
