//! Releases and extra charts from the store where it has them, and else from their sources.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use k8s_openapi::api::core::v1::Secret;

use super::entries::{can_hold_entries, own_content};
use crate::addon::{self, ReleaseOrigin};
use crate::api::{ClusterStackRelease, ExtraChart};
use crate::cluster::Kind;
use crate::controller::content::Downloader;
use crate::controller::runtime::{Store, edit};
use crate::key::Key;
use crate::limits::Size;
use crate::management::content::{ContentId, ContentStore, Entry, Index};
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::source::{Fetched, FetchedChart, Packed, Pins};
use crate::tailor::StackSettings;

/// Loads content for one reconcile, and stores or repairs what it had to fetch.
#[derive(Clone, Copy)]
pub struct Library<'a> {
    pub downloader: Downloader<'a>,
    pub releases: &'a Store<ClusterStackRelease>,
    /// The most that is stored for one release. None if nothing may be written.
    pub limit: Option<u64>,
    /// The namespace of the Cluster that asks, if one does. Its revisions come from a Secret there.
    pub tenant: Option<&'a str>,
}

impl<'a> Library<'a> {
    /// Loads the content that `pins` names. Without pins, fetches what the source has now.
    pub async fn fetch(
        self,
        origin: &ReleaseOrigin,
        pins: Option<&Pins>,
    ) -> Result<Fetched, Problem> {
        let origin = &*self.without_foreign_login(origin);
        let opened = self.downloader.open(origin, pins.is_some()).await?;
        let Some(pins) = pins.filter(|_| opened.source.is_pinned()) else {
            return opened.fetch(pins).await;
        };
        let (namespace, id) = (&*origin.namespace, origin.content_id(pins));
        let listed = self.find(namespace, &id, |it| opened.source.accepts(it.signer));
        let opened = if let Some(entry) = listed {
            let (sources, read) = (self.downloader.sources, self.read(namespace, entry));
            let load = sources.load_packed(&opened.source, &opened.name, namespace, pins, read);
            if let Some(fetched) = load.await {
                return Ok(fetched);
            }
            opened.without_keys()
        } else {
            opened
        };
        let fetched = (opened.fetch(Some(pins)).await).map_err(|it| beside_damage(it, listed))?;
        let pack = async {
            self.check_size(listed, fetched.bytes)?;
            opened.pack(pins).await
        };
        let holds = format!("release {}", origin.release);
        Box::pin(self.catch_up(namespace, id, listed, &holds, pack)).await;
        Ok(fetched)
    }

    /// Like `fetch`, for an extra chart of a stack in `namespace`.
    pub async fn fetch_extra(
        self,
        namespace: &str,
        chart: &ExtraChart,
        pinned: Option<&String>,
    ) -> Result<FetchedChart, Problem> {
        let chart = &*self.without_foreign_chart_login(namespace, chart);
        let fetch = self.downloader.fetch_extra(namespace, chart, pinned);
        let Some(pin) = pinned else {
            return fetch.await;
        };
        let (reference, id) = (
            self.downloader.allowed_chart(chart)?,
            ContentId::of_chart(chart, pin),
        );
        let listed = self.find(namespace, &id, |_| true);
        if let Some(entry) = listed {
            let (sources, read) = (self.downloader.sources, self.read(namespace, entry));
            if let Some(loaded) = sources
                .load_chart_archive(&reference, namespace, pin, read)
                .await
            {
                return Ok(loaded);
            }
        }
        let loaded = fetch.await.map_err(|it| beside_damage(it, listed))?;
        let (holds, pack) = (
            describe(chart),
            self.pack_chart(namespace, chart, pin, listed, 0),
        );
        Box::pin(self.catch_up(namespace, id, listed, &holds, pack)).await;
        Ok(loaded)
    }

    /// Stores the release's content and its pinned extra charts, and enters them in its index.
    /// Returns what still depends on its source, and why.
    pub async fn keep(
        self,
        release: &mut ClusterStackRelease,
        fetched: &Fetched,
    ) -> Result<Vec<Problem>, Problem> {
        let mut index = match Index::of(release) {
            Ok(index) => index,
            Err(newer) => return Ok(vec![newer]),
        };
        let (origin, settings) = (ReleaseOrigin::of(release), StackSettings::of(release));
        let (namespace, pins) = (&*origin.namespace, &fetched.pins);
        let mut outcomes = Vec::new();
        if self.downloader.is_pinned(release) {
            let (opened, id) = (
                self.downloader.open(&origin, true).await?,
                origin.content_id(pins),
            );
            let listed = self.find_own(&index, namespace, &id, |it| {
                opened.source.accepts(it.signer)
            });
            let pack = async {
                self.check_size(listed, fetched.bytes)?;
                let opened = if listed.is_some() {
                    opened.without_keys()
                } else {
                    opened
                };
                opened.pack(pins).await
            };
            let holds = format!("release {}", origin.release);
            let stored = self.store(namespace, listed, &holds, pack).await;
            outcomes.push((id, "the release".to_owned(), stored));
        }
        for (chart, pin) in settings.pinned_charts() {
            let id = ContentId::of_chart(chart, pin);
            if outcomes.iter().any(|(other, ..)| *other == id) {
                continue;
            }
            let stored = outcomes.iter().filter_map(|(.., it)| it.as_ref().ok());
            let taken = stored.map(|it| it.address.size as usize).sum();
            let listed = self.find_own(&index, namespace, &id, |_| true);
            let pack = self.pack_chart(namespace, chart, pin, listed, taken);
            let stored = self.store(namespace, listed, &describe(chart), pack).await;
            outcomes.push((id, format!("the extra chart {}", chart.name), stored));
        }

        let mut problems = Vec::new();
        for (id, subject, stored) in outcomes {
            match stored {
                Ok(entry) => _ = index.entries.insert(id, entry),
                Err(problem) if problem.next == Next::Reread => return Err(problem),
                Err(problem) => problems.push(problem.within(format_args!(
                    "{subject} depends on its source, because it is not stored in the management cluster"
                ))),
            }
        }
        edit(self.downloader.reader.management, release, |it| {
            index.note_in(it)
        })
        .await?;
        Ok(problems)
    }

    /// Repairs a damaged copy, or stores earlier content that no current release will store. The
    /// caller already has the content, so a failure does not affect it.
    async fn catch_up(
        self,
        namespace: &str,
        id: ContentId,
        listed: Option<Entry>,
        holds: &str,
        pack: impl Future<Output = Result<Packed, Problem>>,
    ) {
        // A tenant adds no content to another namespace, and a release's own reconcile stores its
        // content itself.
        let may_write = self
            .tenant
            .is_some_and(|it| listed.is_some() || it == namespace);
        if !may_write || self.limit.is_none() {
            return;
        }
        let mut releases = self.releases_in(namespace);
        // A release that is being deleted stores nothing, however long its Clusters keep it.
        let will_store_it = |it: &ClusterStackRelease| {
            it.metadata.deletion_timestamp.is_none()
                && own_content(it).is_ok_and(|own| own.contains(&id))
        };
        if listed.is_none() && releases.iter().any(|it| will_store_it(it)) {
            return;
        }
        releases.retain(|it| can_hold_entries(it) && Index::of(it).is_ok());
        let holder = releases
            .iter()
            .min_by_key(|it| it.metadata.deletion_timestamp.is_some());
        let Some(mut holder) = holder.map(|it| ClusterStackRelease::clone(it)) else {
            return;
        };
        let stored = async {
            let entry = self.store(namespace, listed, holds, pack).await?;
            if Some(entry) == listed {
                return Ok(());
            }
            let mut index = Index::of(&holder)?;
            index.entries.insert(id, entry);
            edit(self.downloader.reader.management, &mut holder, |it| {
                index.note_in(it)
            })
            .await
        };
        if let Err(problem) = stored.await {
            tracing::warn!(
                content = holds,
                error = problem.message,
                "the content is not stored"
            );
        }
    }

    /// Ensures that the content is stored and intact. It is packed only if it has to be written.
    async fn store(
        self,
        namespace: &str,
        listed: Option<Entry>,
        holds: &str,
        pack: impl Future<Output = Result<Packed, Problem>>,
    ) -> Result<Entry, Problem> {
        if let Some(entry) = listed {
            self.track(namespace, entry);
            if self.secrets().claim(namespace, entry.address).await? {
                return Ok(entry);
            }
        }
        let Packed { archive, signer } = pack.await.map_err(|it| beside_damage(it, listed))?;
        let entry = Entry {
            address: self.secrets().write(namespace, &archive, holds).await?,
            signer: signer.or(listed.and_then(|it| it.signer)),
        };
        self.track(namespace, entry);
        Ok(entry)
    }

    /// Tracks the content's Secrets, so that a change to one makes the release repair it.
    fn track(self, namespace: &str, entry: Entry) {
        for name in entry.address.secrets().filter(|_| self.tenant.is_none()) {
            (self.downloader.reader).track(&Kind::of::<Secret>(), Key::new(namespace, name));
        }
    }

    /// `taken` is what its release has stored already.
    async fn pack_chart(
        self,
        namespace: &str,
        chart: &ExtraChart,
        pin: &str,
        listed: Option<Entry>,
        taken: usize,
    ) -> Result<Packed, Problem> {
        let Downloader {
            sources, reader, ..
        } = self.downloader;
        self.downloader.allowed_chart(chart)?;
        let archive = Box::pin(addon::download_extra(
            sources, reader, namespace, chart, pin,
        ))
        .await?;
        self.check_size(listed, taken + archive.len())?;
        let signer = None;
        Ok(Packed { archive, signer })
    }

    /// Content that is listed already stays stored if the limit is lowered.
    fn check_size(self, listed: Option<Entry>, bytes: usize) -> Result<(), Problem> {
        let limit = self.limit.unwrap_or_default();
        if listed.is_some() || bytes as u64 <= limit {
            return Ok(());
        }
        let message = format!(
            "that would take {bytes} bytes, more than the limit of {} for one release (--max-stored-content)",
            Size(limit)
        );
        Err(Problem::stall(Reason::LimitExceeded, message))
    }

    /// The entry of any release in the namespace.
    fn find(self, namespace: &str, id: &ContentId, fits: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let releases = self.releases_in(namespace);
        let mut entries = (releases.iter()).filter_map(|it| Index::of(it).ok()?.entries.remove(id));
        entries.find(fits)
    }

    /// Like `find`, but first looks in an index that was just read, since the cache may be stale.
    fn find_own(
        self,
        own: &Index,
        namespace: &str,
        id: &ContentId,
        fits: impl Fn(&Entry) -> bool,
    ) -> Option<Entry> {
        let entry = own.entries.get(id).copied().filter(&fits);
        entry.or_else(|| self.find(namespace, id, fits))
    }

    async fn read(self, namespace: &str, entry: Entry) -> Option<Bytes> {
        let read = self.secrets().read(namespace, entry.address).await;
        let error = match read {
            Ok(Some(archive)) => return Some(archive),
            Ok(None) => format!("it is missing or damaged in {}", entry.address),
            Err(problem) => problem.message,
        };
        tracing::warn!(error, "stored content cannot be used, and is fetched again");
        None
    }

    fn releases_in(self, namespace: &str) -> Vec<Arc<ClusterStackRelease>> {
        let found = self.releases.filter(|key, _| key.namespace == namespace);
        found.into_iter().map(|(_, release)| release).collect()
    }

    fn secrets(self) -> &'a ContentStore {
        &self.downloader.reader.management.content
    }

    /// A tenant can write any source into a state. Another namespace's credentials go only where
    /// a release of that namespace sends them.
    fn without_foreign_login(self, origin: &ReleaseOrigin) -> Cow<'_, ReleaseOrigin> {
        let mut origin = Cow::Borrowed(origin);
        let has_login = origin
            .source
            .as_ref()
            .is_some_and(|it| it.secret_ref.is_some());
        if has_login
            && !self.may_use(&origin.namespace, |it| it.spec.source == origin.source)
            && let Some(source) = &mut origin.to_mut().source
        {
            source.secret_ref = None;
        }
        origin
    }

    fn without_foreign_chart_login<'c>(
        self,
        namespace: &str,
        chart: &'c ExtraChart,
    ) -> Cow<'c, ExtraChart> {
        let names_it = |release: &ClusterStackRelease| {
            let mut charts = release
                .spec
                .addon_overrides
                .iter()
                .flat_map(|it| &it.extra_charts);
            charts.any(|it| it.repository == chart.repository && it.secret_ref == chart.secret_ref)
        };
        let mut chart = Cow::Borrowed(chart);
        if chart.secret_ref.is_some() && !self.may_use(namespace, names_it) {
            chart.to_mut().secret_ref = None;
        }
        chart
    }

    fn may_use(self, namespace: &str, names_it: impl Fn(&ClusterStackRelease) -> bool) -> bool {
        self.tenant.is_none_or(|own| own == namespace)
            || (self.releases_in(namespace).iter()).any(|it| names_it(it))
    }
}

fn describe(chart: &ExtraChart) -> String {
    format!("chart {}", chart.label())
}

/// Adds to a source's error that the stored copy is unusable too.
fn beside_damage(mut problem: Problem, listed: Option<Entry>) -> Problem {
    if let Some(Entry { address, .. }) = listed {
        problem.message = format!("{problem}; the stored copy in {address} cannot be used");
    }
    problem
}
