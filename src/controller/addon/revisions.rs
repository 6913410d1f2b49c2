//! The revision that a Cluster's class asks for, and loading the releases of revisions.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use crate::addon::{Cache, Goal, ReleaseOrigin, Releases, Revision};
use crate::api::{ClusterStackRelease, ConditionType, ExtraChart};
use crate::capi::ClusterView;

use crate::controller::runtime::Store;
use crate::controller::stored_content::Library;
use crate::digest::digest;
use crate::key::Key;
use crate::management::Management;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{LoadedChart, Outline, Release};
use crate::rollout::{ChosenGoal, ClassRevision};
use crate::source::{Pins, pins_of};

/// Loads each release at most once in a reconcile, and only if a chart must be rendered.
pub struct Loader<'a> {
    library: Library<'a>,
    loaded: Loaded,
}

/// Releases, by the digest of their content.
pub type Loaded = Arc<Mutex<BTreeMap<String, Arc<Release>>>>;

impl<'a> Loader<'a> {
    pub fn new(library: Library<'a>) -> Self {
        Self::sharing(library, &Loaded::default())
    }

    /// A loader that shares its releases with others, whichever tenant they are for.
    pub fn sharing(library: Library<'a>, loaded: &Loaded) -> Self {
        Self {
            library,
            loaded: loaded.clone(),
        }
    }

    /// The revision that the Cluster's class stands for.
    pub async fn of_class(
        &self,
        cluster: &ClusterView,
        releases: &Store<ClusterStackRelease>,
    ) -> Result<ClassRevision, Problem> {
        let not_found = |message| Problem::wait(Reason::ReleaseNotFound, message);
        let key = (cluster.release.as_ref()).ok_or_else(|| {
            not_found("the Cluster's class is not that of a cluster stack release".into())
        })?;
        let object = releases.get(key).ok_or_else(|| {
            not_found(format!(
                "ClusterStackRelease {key} does not exist; add its version to a ClusterStack in that namespace"
            ))
        })?;
        if self.library.downloader.is_pinned(&object) {
            return Ok(ClassRevision {
                revision: pinned(&object)?,
                is_pinned: true,
            });
        }
        // A release in a local folder may change at any time.
        let (pins, _) = self.fetch(&ReleaseOrigin::of(&object), None).await?;
        Ok(ClassRevision {
            revision: Revision::of(&object, pins),
            is_pinned: false,
        })
    }

    /// The outline of the revision's release, which becomes the one that the cache is for.
    pub async fn outline(
        &self,
        revision: &Revision,
        cache: &mut Cache,
    ) -> Result<Arc<Outline>, Problem> {
        let content = digest(&(&revision.origin.release, &revision.pins));
        Ok(match cache.outline(&content) {
            Some(known) => known,
            None => cache.reset(content, self.load(revision).await?.outline()),
        })
    }

    /// The outline of the goal's destination, if it has one.
    pub async fn destination(&self, goal: &Goal) -> Result<Option<Arc<Outline>>, Problem> {
        match &goal.destination {
            Some(revision) => Ok(Some(self.load(revision).await?.outline())),
            None => Ok(None),
        }
    }

    async fn fetch(
        &self,
        origin: &ReleaseOrigin,
        pins: Option<&Pins>,
    ) -> Result<(Pins, Arc<Release>), Problem> {
        let fetched = (Box::pin(self.library.fetch(origin, pins)).await).map_err(about(origin))?;
        self.library.downloader.sources.keep_loaded(&fetched);
        let content = digest(&(&origin.release, &fetched.pins));
        self.loaded.lock().insert(content, fetched.release.clone());
        Ok((fetched.pins, fetched.release))
    }
}

impl Releases for Loader<'_> {
    fn load<'a>(
        &'a self,
        Revision { origin, pins, .. }: &'a Revision,
    ) -> BoxFuture<'a, Result<Arc<Release>, Problem>> {
        let known = self
            .loaded
            .lock()
            .get(&digest(&(&origin.release, pins)))
            .cloned();
        let load = async move {
            if let Some(release) = known {
                return Ok(release);
            }
            let (found, release) = self.fetch(origin, Some(pins)).await?;
            let message = "its folder no longer has the content that the cluster has";
            let changed =
                || about(origin)(Problem::retry(Reason::PinnedContentUnavailable, message));
            (found == *pins).then_some(release).ok_or_else(changed)
        };
        load.boxed()
    }

    fn load_extra<'a>(
        &'a self,
        revision: &'a Revision,
        chart: &'a ExtraChart,
    ) -> BoxFuture<'a, Result<Arc<LoadedChart>, Problem>> {
        let load = async move {
            let pinned = revision.settings.chart_pins.get(&chart.label());
            // Without a pin it is fetched only to learn why there is none.
            let fetch = self
                .library
                .fetch_extra(&revision.origin.namespace, chart, pinned);
            let (loaded, _) = fetch.await?;
            let unpinned = || {
                about(&revision.origin)(Problem::wait(
                    Reason::ReleaseNotReady,
                    "it has not pinned the chart yet",
                ))
            };
            pinned.map(|_| loaded).ok_or_else(unpinned)
        };
        load.boxed()
    }

    fn adopts_helm_releases(&self, Revision { origin, .. }: &Revision) -> bool {
        let release = (self.library.releases).get(&Key::new(&origin.namespace, &origin.release));
        release.is_some_and(|it| it.spec.adopt_helm_releases)
    }
}

/// The revision of a release that is held to its content.
fn pinned(release: &ClusterStackRelease) -> Result<Revision, Problem> {
    let pins = pins_of(release).and_then(|pins| {
        pins.ok_or_else(|| {
            let conditions = release.status.as_ref().map_or(&[][..], |it| &it.conditions);
            let ready = ConditionType::Ready.find(conditions);
            let why = ready.and_then(|ready| ready.message.as_deref());
            Problem::wait(
                Reason::ReleaseNotReady,
                why.unwrap_or("it is being downloaded"),
            )
        })
    });
    Ok(Revision::of(
        release,
        pins.map_err(about(&ReleaseOrigin::of(release)))?,
    ))
}

/// The goal, with the stored settings that it may refer to. Those are in the rollout's namespace.
pub async fn with_stored_settings(
    management: &Management,
    chosen: ChosenGoal,
) -> Result<Goal, Problem> {
    let mut goal = chosen.goal;
    if let Some(address) = chosen.stored_settings {
        let namespace = &goal.revision.origin.namespace;
        let settings = management.content.read_settings(namespace, address).await?;
        goal.revision.settings =
            settings.ok_or_else(|| ChosenGoal::settings_lost(address, namespace))?;
    }
    Ok(goal)
}

fn about(
    ReleaseOrigin {
        namespace, release, ..
    }: &ReleaseOrigin,
) -> impl Fn(Problem) -> Problem {
    move |problem| problem.within(format_args!("ClusterStackRelease {namespace}/{release}"))
}
