//! Renders an addon chart for one cluster.
//!
//! `inputs`, `values` and `extra` gather what a render needs. `generated` and `inherited` keep keys
//! and passwords stable. `cache` and `first_install` save renders and requests. `earlier` renders
//! a chart as the cluster has it. `copies` makes the copied Secrets, which belong to no chart.

pub mod cache;
pub mod copies;
pub mod earlier;
pub mod extra;
pub mod first_install;
pub mod generated;
pub mod inherited;
pub mod inputs;
pub mod software;
pub mod values;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value as Json;

use super::apply::hooks::{self, Hooks};
use super::request::{Releases, Request};
use super::state::State;
use super::state::revision::Revision;
use super::workload::Workload;
use crate::cluster::{
    Answered, Desired, Discovery, Inventory, LiveLookup, LiveObjects, ObjectId, Resolved,
};
use crate::helm::{Capabilities, Digest, Host, SpareKeys};
use crate::limits::Limits;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{AddonInput, Outline, RenderError};
use crate::render_pool::RenderRoom;
use crate::tailor::{ChartSource, Outcome, PlannedCopy};
use cache::CachedRender;

use generated::{AFTER_TAKEOVER, AuthorityEnd, Generated, Occasion, Purpose, pem};
use inherited::Inherited;
use inputs::Inputs;
use software::{RenderedCharts, RenderedSoftware};
use values::Secrets;

/// The longest time between renders, so that an expiring CA is reported in time.
const LONGEST_REST: SignedDuration = SignedDuration::from_hours(12);

/// A chart's objects for one cluster.
pub struct Rendered {
    pub resolved: Resolved,
    pub hooks: Hooks,
    charts: RenderedCharts,
    /// What the values template and the overrides gave the chart. They may be secret.
    pub values: Json,
    /// Whether its release names its Helm, or it is an extra chart.
    pub follows_helm: bool,
    pub warnings: Vec<String>,
    /// The certificate authorities that the cluster needs, by their fingerprints.
    authorities: BTreeMap<Digest, AuthorityEnd>,
    pub matched_patches: BTreeSet<String>,
    /// The copies that take the place of its own Secrets.
    pub replacing: Vec<PlannedCopy>,
    /// The generated values. They must be stored before the objects are applied.
    pub generated: Generated,
    /// The objects in which a generated value has landed. A checksum does not count.
    pub holders: BTreeSet<ObjectId>,
    /// Whether it made a value that the ledger lacked. A renewed certificate does not count.
    pub has_new_values: bool,
    /// The lookups that were not answered from `generated`.
    pub lookups: Vec<Answered>,
    /// The lookups that were assumed to find nothing. They must be checked before the apply.
    pub assumed: Vec<Answered>,
    /// The live objects that were read early, if a sample showed that the chart is not installed.
    pub read_ahead: Option<LiveObjects>,
    /// When a render would next give something else from the same inputs.
    pub until: Timestamp,
    /// What no message may show: the values of `valuesFrom` and of the Secrets that it has looked up,
    /// and what it has generated. Its own values are spared where they are part of a listed name or image.
    pub secrets: Secrets,
    /// What no listed image may show. A chart's own Secret may well have `postgres` as its user.
    pub image_secrets: Secrets,
    /// All that it has looked up in a Secret or generated, with nothing spared.
    learnt: Secrets,
}

/// The names and the namespaces, which a status lists anyway.
fn names_in(ids: BTreeSet<ObjectId>) -> impl Iterator<Item = String> {
    ids.into_iter()
        .flat_map(|it| it.namespace.into_iter().chain([it.name]))
}

impl Rendered {
    pub fn has_hooks(&self) -> bool {
        self.hooks.parts().any(|part| !part.objects.is_empty())
    }

    /// Every secret that it knows. That includes its own Secrets' values, although a chart also puts plain words there.
    pub fn all_secrets(&self) -> Secrets {
        let own = self.objects().filter(|it| it.id.is("", "Secret"));
        let mut secrets = Secrets::in_data(own.map(|it| &it.body));
        secrets.absorb(self.secrets.clone());
        secrets.absorb(self.learnt.clone());
        secrets
    }

    /// Works out what messages and images must not show. Its lookups have `found` these Secrets.
    fn choose_hidden(&mut self, found: &BTreeMap<ObjectId, Json>) {
        let (ids, learnt) = (self.ids(), self.learnt.clone());
        let foreign = found.iter().filter(|(id, _)| !ids.contains(id));
        let foreign = Secrets::in_data(foreign.map(|(_, it)| it));
        self.image_secrets.absorb(foreign.clone());
        (self.image_secrets).absorb(Secrets::generated(&self.generated));
        self.secrets.absorb(foreign);
        // A status lists these anyway, and a message is of little use without them.
        let mut listed = BTreeSet::new();
        if !learnt.is_empty() {
            let images = self.objects().flat_map(software::images_in);
            let holding = images.filter(|it| learnt.are_in(&it.to_string()));
            let shown = holding.filter(|it| !self.image_secrets.show_in(it));
            listed.extend(shown.map(|it| it.to_string()));
            listed.extend(names_in(ids));
        }
        self.secrets.absorb(learnt.outside_of(&listed));
    }

    /// The plain objects, and then the hooks once for each of their events.
    pub fn objects(&self) -> impl Iterator<Item = &Desired> {
        let parts = [&self.resolved].into_iter().chain(self.hooks.parts());
        parts.flat_map(|part| &part.objects)
    }

    /// Puts the inherited values in place of ours. Returns the objects whose pod templates are held.
    pub fn inherit(&mut self, inherited: &mut Inherited, occasion: &str) -> Vec<ObjectId> {
        let parts = [&mut self.resolved]
            .into_iter()
            .chain(self.hooks.parts_mut());
        let objects = parts.flat_map(|part| &mut part.objects).collect();
        let held = inherited.lay_over(objects, occasion, Timestamp::now());
        let mut replace = inherited.replacer();
        for hook in self.hooks.others_mut() {
            replace(hook);
        }
        if inherited.live_texts().next().is_some() {
            let mut live = Secrets::default();
            live.learn(&inherited.live_texts().collect());
            let names = names_in(self.ids());
            self.learnt.absorb(live.clone());
            self.secrets.absorb(live.outside_of(&names.collect()));
        }
        held
    }

    /// The charts and images of its hooks and of `plain`, which are the objects to be applied.
    pub fn software(&self, plain: &[Desired]) -> RenderedSoftware {
        let hooks = self.hooks.parts().flat_map(|part| &part.objects);
        RenderedSoftware::of(&self.charts, plain, hooks, &self.image_secrets)
    }

    /// Asks for another render soon if an authority that was inherited just now is due already.
    pub fn follow_up(&mut self, inherited: &Inherited) {
        let now = Timestamp::now();
        if !inherited
            .authorities_to_keep(self.objects(), now)
            .is_empty()
        {
            self.until = self.until.min(now + AFTER_TAKEOVER);
        }
    }

    /// Records the earliest CA expiry, using inherited CAs where they replace ours.
    ///
    /// An apply may fail, so the expiry moves later only after the new CA is applied.
    pub fn note_authorities(&mut self, inherited: &Inherited, inventory: &Inventory) {
        for (fingerprint, end) in &mut self.authorities {
            if let Some(live) = inherited.stand_in(*fingerprint) {
                (end.name, end.not_after) = (live.common_name, live.not_after);
                self.secrets.hide(&mut end.name);
            }
        }
        let known = self.generated.first_to_end.take();
        let is_pending =
            |it: &Desired| !inventory.is_current(it) && !pem::texts(&it.body).is_empty();
        let known = known.filter(|_| self.resolved.objects.iter().any(is_pending));
        let ends = self.first_to_end().into_iter().chain(known);
        self.generated.first_to_end = ends.min_by_key(|it| it.not_after);
    }

    /// Of the authorities that the cluster needs once all is applied, the one that ends first.
    pub fn first_to_end(&self) -> Option<AuthorityEnd> {
        (self.authorities.values().min_by_key(|it| it.not_after)).cloned()
    }

    pub(super) fn into_cached(
        self,
        inputs: String,
        ignored_paths: BTreeSet<String>,
    ) -> Box<CachedRender> {
        Box::new(CachedRender {
            first_to_end: self.first_to_end(),
            inputs,
            lookups: self.lookups,
            until: self.until,
            warnings: self.warnings,
            ignored_paths,
            matched_patches: self.matched_patches,
        })
    }

    /// Every object that the chart has for this cluster, whether or not it can be sent yet.
    pub fn ids(&self) -> BTreeSet<ObjectId> {
        let mut ids = BTreeSet::new();
        for part in self.hooks.parts().chain([&self.resolved]) {
            ids.extend(part.objects.iter().map(|object| object.id.clone()));
            // The scope of a kind that is not served is not known.
            for id in part.unresolved.iter().map(|object| &object.id) {
                ids.extend([id.clone(), id.cluster_scoped()]);
            }
        }
        ids
    }
}

impl State {
    /// Fails if an installed chart now renders no `objects`, which is more often a slip than a wish.
    pub(super) fn refuse_empty_render(
        &self,
        chart: &str,
        objects: &BTreeSet<ObjectId>,
    ) -> Result<(), Problem> {
        if objects.is_empty() && self.is_installed(chart) {
            let message = "it had objects and now renders none, so nothing is pruned; to remove it, add it to spec.disabledCharts";
            return Err(Problem::stall(Reason::EmptyRender, message));
        }
        Ok(())
    }
}

/// Renders the charts of one revision for one cluster.
pub struct Renderer<'a> {
    pub revision: &'a Revision,
    pub outline: &'a Outline,
    pub inputs: Arc<Inputs>,
    pub releases: &'a dyn Releases,
    pub spare_keys: &'a Arc<SpareKeys>,
    pub room: &'a RenderRoom,
    /// Whether `lookup` finds nothing, without asking.
    pub assumes_absent: bool,
}

impl<'a> Renderer<'a> {
    /// A renderer for the request's target revision.
    pub fn new(request: &Request<'a>, inputs: Arc<Inputs>) -> Self {
        Self {
            revision: &request.goal.revision,
            outline: request.outline,
            inputs,
            releases: request.services.releases,
            spare_keys: &request.services.settings.spare_keys,
            room: request.services.room,
            assumes_absent: false,
        }
    }

    /// Renders the chart so that what the state says it has generated stays where it is.
    pub async fn render(
        &self,
        chart: &str,
        state: &State,
        workload: &Workload,
    ) -> Result<Rendered, Problem> {
        let (generated, occasion) = self.starting_point(chart, state);
        let mut rendered = self
            .render_from(chart, generated, occasion, &state.inherited, workload)
            .await?;
        let run = state.progress.as_ref().map_or(0, |progress| progress.run);
        rendered
            .hooks
            .name_for((run, rendered.generated.upgrades()));
        Ok(rendered)
    }

    /// Like [`Self::render`], but starts from the given generated values.
    pub async fn render_from(
        &self,
        chart: &str,
        mut previous: Generated,
        occasion: Occasion,
        inherited: &Inherited,
        workload: &Workload,
    ) -> Result<Rendered, Problem> {
        let now = Timestamp::now();
        let hidden = inherited.hidden(std::iter::empty(), now);
        let first = self.render_once(chart, previous.clone(), hidden.clone(), occasion, workload);
        let rendered = first.await?;
        // Our certificates are about to replace inherited ones. Render again, so that ours are
        // renewed if due, and signed by the inherited CA.
        let kept = inherited.authorities_to_keep(rendered.objects(), now);
        let still_hidden = inherited.hidden(rendered.objects(), now);
        if kept.is_empty() && still_hidden == hidden {
            return Ok(rendered);
        }
        drop(rendered);
        for (ours, live) in &kept {
            previous.replace_authority(*ours, live);
        }
        (self.render_once(chart, previous, still_hidden, occasion, workload)).await
    }

    async fn render_once(
        &self,
        chart: &str,
        previous: Generated,
        hidden: BTreeSet<Digest>,
        occasion: Occasion,
        workload: &Workload,
    ) -> Result<Rendered, Problem> {
        let purpose = Purpose::Apply(Some(self.spare_keys.clone()));
        let job = self.job(chart, occasion, workload).await?;
        let run = move |limits: &Limits| job.run(&previous, &hidden, purpose.clone(), limits);
        self.room.render(&self.inputs.limits, run).await?
    }

    /// A render to compare with, and never to apply. What the state lacks is made with other
    /// randomness at a much later time, and `lookup` finds none of the chart's own objects.
    pub async fn rehearse(
        &self,
        chart: &str,
        state: &State,
        workload: &Workload,
    ) -> Result<Rendered, Problem> {
        let (previous, occasion) = self.starting_point(chart, state);
        let job = self.job(chart, occasion, workload).await?;
        let hidden = state.inherited.hidden(std::iter::empty(), Timestamp::now());
        let run = move |limits: &Limits| job.run(&previous, &hidden, Purpose::Rehearse, limits);
        self.room.render(&self.inputs.limits, run).await?
    }

    /// Loads the release, or the extra chart, that has this chart.
    pub async fn source(&self, chart: &str) -> Result<ChartSource, Problem> {
        Ok(match self.inputs.effective.extra(chart) {
            Some(extra) => {
                ChartSource::Extra(self.releases.load_extra(self.revision, extra).await?)
            }
            None => ChartSource::Release(self.releases.load(self.revision).await?),
        })
    }

    fn starting_point(&self, chart: &str, state: &State) -> (Generated, Occasion) {
        let shipped = (self.outline.charts.iter()).chain(&self.inputs.effective.added);
        state.starting_point(chart, &self.revision.name(), &shipped.cloned().collect())
    }

    async fn job(
        &self,
        chart: &str,
        occasion: Occasion,
        workload: &Workload,
    ) -> Result<Job, Problem> {
        let (connection, discovery) = (workload.connection.clone(), workload.discovery.clone());
        let origin = self.source(chart).await?;
        let patience = self.inputs.limits.render_time;
        let mut lookup = LiveLookup::new(connection, discovery.clone(), patience);
        if self.assumes_absent {
            lookup = lookup.assuming_absent();
        }
        Ok(Job {
            origin,
            chart: chart.into(),
            occasion,
            inputs: self.inputs.clone(),
            lookup,
            discovery,
        })
    }
}

/// The data that a render needs on its blocking thread.
struct Job {
    origin: ChartSource,
    chart: String,
    occasion: Occasion,
    inputs: Arc<Inputs>,
    discovery: Discovery,
    lookup: LiveLookup,
}

impl Job {
    fn run(
        &self,
        previous: &Generated,
        hidden: &BTreeSet<Digest>,
        purpose: Purpose,
        limits: &Limits,
    ) -> Result<Rendered, Problem> {
        let (inputs, chart, discovery) = (&self.inputs, &self.chart, &self.discovery);
        let capabilities =
            Capabilities::new(inputs.version(), discovery.api_versions()).map_err(|error| {
                Problem::stall(
                    Reason::InvalidCluster,
                    format!("spec.topology.version of the Cluster: {error}"),
                )
            })?;
        let given = inputs.overrides.parse(chart, &inputs.limits)?;
        let input = AddonInput {
            cluster: &inputs.cluster,
            control_plane: inputs.control_plane.as_ref().ok().and_then(Option::as_ref),
            infra_cluster: inputs.infra_cluster.as_ref(),
            overrides: &given.maps,
            capabilities: &capabilities,
        };
        let now = Timestamp::now();
        let (settings, outcome) = (
            inputs.effective.settings(chart),
            RefCell::new(Outcome::default()),
        );
        let request = generated::Request {
            render: &|host: &mut Host, upgrades| {
                // Without a Helm version, a chart stays at the revision at which it came to us.
                let upgrades = if self.origin.follows_helm() {
                    upgrades
                } else {
                    previous.helm_upgrades.unwrap_or(0)
                };
                let (rendered, found) = (inputs.effective).render(
                    &self.origin,
                    chart,
                    upgrades,
                    &input,
                    host,
                    limits,
                )?;
                outcome.replace(found);
                Ok(rendered)
            },
            occasion: self.occasion,
            values_are_upgrades: self.origin.follows_helm(),
            release: self.origin.content(),
            cluster: &self.lookup,
            discovery,
            namespace: settings.namespace(),
            now,
            unrenewed: hidden,
            probe_time: inputs.limits.render_time,
            purpose,
        };
        let settled = generated::settle(&request, previous);
        let found = self.lookup.found_secrets();
        let known = settled.as_ref().map_or(previous, |it| &it.generated);
        let mut learnt = Secrets::in_data(found.values().chain(known.found_secrets()));
        learnt.absorb(Secrets::generated(known));
        let mut secrets = given.secrets.clone();
        secrets.absorb(learnt.clone());
        let settled = settled.map_err(|error| secrets.hide_in(self.problem(error)))?;

        let mut warnings: Vec<_> = (settled.addon.warnings.iter())
            .map(ToString::to_string)
            .collect();
        let outcome = outcome.take();
        let expiring = (settled.expiring.iter()).map(|it| format!("chart {chart}: {it}"));
        warnings.extend(outcome.warnings.into_iter().chain(expiring).map(|mut it| {
            secrets.hide(&mut it);
            it
        }));
        let mut authorities = settled.authorities;
        for end in authorities.values_mut() {
            secrets.hide(&mut end.name);
            secrets.hide(&mut end.remedy);
        }
        let charts = (self.origin.chart(chart))
            .map(|it| RenderedCharts::of(it, &settled.addon.objects))
            .unwrap_or_default();
        let (resolved, hooks) =
            hooks::split(settled.addon.objects, discovery, settings.namespace());
        let rest = now + LONGEST_REST;
        let mut rendered = Rendered {
            resolved,
            hooks,
            charts,
            values: settled.addon.values,
            follows_helm: self.origin.follows_helm(),
            warnings,
            authorities,
            matched_patches: outcome.matched,
            replacing: outcome.replacing,
            until: (settled.next_renewal).map_or(rest, |renewal| renewal.min(rest)),
            generated: settled.generated,
            holders: BTreeSet::new(),
            has_new_values: settled.has_new_values,
            lookups: match settled.live_queries {
                Some(queries) => self.lookup.answers_to(&queries),
                None => vec![Answered::Other],
            },
            read_ahead: None,
            assumed: self.lookup.assumed(),
            secrets: given.secrets,
            image_secrets: given.image_secrets,
            learnt,
        };
        rendered.choose_hidden(&found);
        rendered.holders = rendered.generated.holders_among(&rendered.ids());
        Ok(rendered)
    }

    fn problem(&self, error: RenderError) -> Problem {
        // The same chart may render once the cluster answers, or has what the chart looks for,
        // and a values template may read a status that is not there yet.
        if self.lookup.was_unanswered() {
            Problem::retry(Reason::RequestFailed, error)
        } else if self.lookup.was_used() || matches!(error, RenderError::ValuesTemplate(_)) {
            Problem::retry(error.reason(), error)
        } else {
            Problem::stall(error.reason(), error)
        }
    }
}
