//! What every dry run does as a sync would, on a copy of the cluster's state.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value as Json;

use crate::addon::apply::helm::Adopter;
use crate::addon::plan::Plan;
use crate::addon::render::inputs::Inputs;
use crate::addon::render::values::{Overrides, Secrets};
use crate::addon::render::{Rendered, Renderer};
use crate::addon::{Request, State, Subject, Workload};
use crate::api::ClusterAddonSpec;
use crate::capi;
use crate::cluster::{self, LiveObjects, ObjectId};
use crate::key::Key;
use crate::problem::Problem;
use crate::tailor::EffectiveSettings;

/// The state as it would be once the request's goal has begun, and a renderer for that goal.
pub async fn begin<'a>(
    request: &Request<'a>,
    installed: &State,
) -> Result<(State, Renderer<'a>), Problem> {
    let mut state = installed.clone();
    state.begin_or_roll_back(&request.goal.revision, &request.goal.mode, Timestamp::now());
    let effective = request.prepare(&mut state).settings;
    state.assume_copied();
    let inputs = Box::pin(Inputs::gather(request, request.outline, effective)).await?;
    Ok((state, Renderer::new(request, Arc::new(inputs))))
}

/// Makes the plan, and notes its progress in the state. Fails if it would remove every chart unasked.
pub fn plan<'a>(
    request: &Request<'a>,
    effective: &'a EffectiveSettings,
    state: &mut State,
) -> Result<Plan<'a>, Problem> {
    let found = request.subject.spec.cluster_stack.as_deref();
    let mut plan = Plan::for_cluster(request.outline, effective, state, found);
    plan.refuse_to_empty(state, &request.own_removals(state))?;
    state.progress = Some(plan.progress().clone());
    Ok(plan)
}

/// The Helm releases that a dry run has adopted, on its copy of the state.
#[derive(Default)]
pub struct Adoptions {
    /// The objects as they would be once they are taken over.
    pub live: LiveObjects,
    /// What would be adopted.
    pub notes: Vec<String>,
    /// The values that would be lost.
    pub warnings: Vec<String>,
    charts: BTreeSet<String>,
    /// The releases that were looked for.
    releases: BTreeSet<Key>,
}

impl Adoptions {
    /// Adopts the chart's Helm release, if a sync would.
    pub async fn add(
        &mut self,
        adopter: Adopter<'_>,
        chart: &str,
        state: &mut State,
        workload: &Workload,
    ) -> Result<(), Problem> {
        // Helm still has the record, which a sync would have set aside by now.
        let release = adopter.renderer.inputs.effective.helm_release(chart);
        if !self.releases.insert(release.clone()) {
            return Ok(());
        }
        let Some(adoption) = Box::pin(adopter.prepare(chart, state, workload)).await? else {
            return Ok(());
        };
        self.notes.push(adoption.describe("would adopt"));
        let lacks = |value| {
            format!(
                "the Helm release {release} has the value {value}, which the stack lacks or sets otherwise"
            )
        };
        self.warnings.extend(adoption.lacking.iter().map(lacks));
        self.charts.extend(adoption.charts);
        self.live.extend(adoption.objects.live);
        Ok(())
    }

    /// The object, if it is adopted and a prune would then delete it.
    pub fn would_prune(&self, id: &ObjectId) -> Option<&Json> {
        let adopted = self.live.get(id).filter(|_| self.live.is_pretended(id));
        adopted.filter(|it| !cluster::is_protected(id, it))
    }

    /// Whether the chart adopts a release, and so runs no hook.
    pub fn has(&self, chart: &str) -> bool {
        self.charts.contains(chart)
    }
}

/// Renders one chart of the plan, with the values that it has inherited.
pub async fn render(
    renderer: &Renderer<'_>,
    plan: &Plan<'_>,
    chart: &str,
    state: &mut State,
    workload: &Workload,
) -> Result<Rendered, Problem> {
    let mut rendered = renderer.render(chart, state, workload).await?;
    let occasion = renderer.inputs.occasion(chart, &plan.progress().release);
    rendered.inherit(&mut state.inherited, &occasion);
    Ok(rendered)
}

/// The values that the installed charts have from Secrets. A preview shows the live objects, which
/// hold them even if the proposal no longer names those Secrets. `own` is the ClusterAddon's present spec.
pub async fn installed_secrets(
    request: &Request<'_>,
    own: &ClusterAddonSpec,
    state: &State,
) -> Secrets {
    let (cluster, services) = (request.subject.cluster, request.services);
    let present = Request {
        subject: Subject::new(cluster, own),
        ..*request
    };
    let mut secrets = Secrets::default();
    for revision in state.history.revisions() {
        let given = present.given_by(revision);
        let values = Overrides::gather(services.reader, &capi::key_of(cluster), &given).await;
        secrets.absorb(values.secrets(&services.settings.limits));
    }
    secrets
}
