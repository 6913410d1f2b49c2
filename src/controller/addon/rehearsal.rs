//! A turn's preflight, for someone who only asks what it would say.

use super::revisions::{Loader, pinned};
use crate::addon::{self, Kubeconfig, Releases, Request, State, SyncMode, Workload};
use crate::api::{ClusterAddon, ClusterStackRelease};
use crate::class::Switch;
use crate::cluster::Path;
use crate::controller::content::Downloader;
use crate::controller::stored_content::Library;
use crate::key::Key;
use crate::management::{Context, Management, Reader};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::render_pool::RenderRoom;
use crate::source::Sources;

/// Stalls with what would refuse the Cluster's move to the release and the Kubernetes version. Nothing is stored.
/// Otherwise it returns what preflight has to say of the way back.
///
/// `releases` are all of the namespace, since any of them may list the stored content.
pub async fn dry_run_upgrade(
    management: &Management,
    sources: &Sources,
    settings: &addon::Settings,
    releases: &[ClusterStackRelease],
    key: &Key,
    (release, kubernetes): (&ClusterStackRelease, &str),
) -> Result<Vec<String>, Problem> {
    let addon_key = addon::key_for(key);
    let path = Path::of::<ClusterAddon>(&addon_key.namespace, &addon_key.name);
    let addon =
        (management.get::<ClusterAddon>(&path).await).context("reading the ClusterAddon")?;
    let gone = || Problem::wait(Reason::ClusterNotFound, "it is gone");
    let (cluster, addon) =
        (management.read_cluster(key, None).await?.zip(addon)).ok_or_else(gone)?;
    let reader = Reader {
        management,
        tracker: None,
    };
    let known = (releases.iter())
        .map(|it| (Key::of(&it.metadata), it.clone()))
        .collect();
    let loader = Loader::new(Library {
        downloader: Downloader {
            sources,
            allowed_sources: &[],
            reader,
        },
        releases: &known,
        limit: None,
        tenant: Some(&key.namespace),
    });
    let target = pinned(release)?;
    let outline = loader.load(&target).await?.outline();
    let kubeconfig = Kubeconfig::read(reader, &cluster).await?;
    let workload = Workload::open(kubeconfig.connect(&settings.limits).await?).await?;
    let state = addon::read_state(management, &addon_key).await?;
    let request = Request {
        cluster: &cluster,
        spec: &addon.spec,
        requested_at: None,
        had_predecessor: false,
        was_in_sync: false,
        target: &target,
        outline: &outline,
        mode: SyncMode::Trial {
            kubernetes,
            is_mending: false,
        },
        checks: &[],
        releases: &loader,
        reader,
        room: &RenderRoom::default(),
        settings,
    };
    let state = state.unwrap_or_else(|| State::new(&workload.identity));
    let notes = Box::pin(addon::preflight(&request, &workload, &state)).await?;
    let switch = Switch {
        cluster: &cluster,
        class: &outline.name.class_name(),
        version: kubernetes,
    };
    let refusal = switch.try_out(management).await?;
    refusal.map_or(Ok(notes), |why| {
        Err(Problem::stall(Reason::PreflightFailed, why))
    })
}
