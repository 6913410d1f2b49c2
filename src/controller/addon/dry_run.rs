//! The dry runs with which an update begins, for the controller and for `clusterstack rollout plan`.

use serde_json::Value as Json;

use super::revisions::Loader;
use crate::addon::{self, Goal, Kubeconfig, Releases, Request, Services, State, Subject, Workload};
use crate::api::{ClusterAddon, ClusterStackRelease};
use crate::capi::ClusterView;
use crate::class::{Switch, may_replace_machines};
use crate::cluster::Path;
use crate::controller::content::Downloader;
use crate::controller::stored_content::Library;
use crate::key::Key;
use crate::management::{Context, Management, Reader};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::ReleaseName;
use crate::render_pool::RenderRoom;
use crate::rollout::{Attempt, Position};
use crate::source::Sources;

/// Looks at the cluster's tenants, and tries the goal's addons. Returns notes on both.
pub(super) async fn dry_run_addons(
    subject: Subject<'_>,
    (goal, to): (&Goal, &Position),
    (loader, services): (&Loader<'_>, Services<'_>),
    workload: &Workload,
    state: Option<&State>,
) -> Result<Vec<String>, Problem> {
    let (management, fresh) = (services.reader.management, State::new(&workload.identity));
    let state = (state.filter(|it| it.cluster == workload.identity)).unwrap_or(&fresh);
    let mut notes = Box::pin(check_tenants(
        management,
        subject,
        (goal, to),
        workload,
        state,
    ))
    .await?;
    let outline = loader.load(&goal.revision).await?.outline();
    let destination = loader.destination(goal).await?;
    let request = Request {
        subject,
        goal,
        outline: &outline,
        destination: destination.as_deref(),
        services,
    };
    notes.extend(Box::pin(addon::preflight(&request, workload, state)).await?);
    Ok(notes)
}

/// Fails if the move would replace machines, and something in the cluster speaks against that.
async fn check_tenants(
    management: &Management,
    subject: Subject<'_>,
    (goal, to): (&Goal, &Position),
    workload: &Workload,
    state: &State,
) -> Result<Vec<String>, Problem> {
    addon::check_deferred(management, subject.cluster).await?;
    if Position::of(&ClusterView::of(subject.cluster)) == *to {
        return Ok(Vec::new());
    }
    let found = addon::check_tenants(
        management,
        subject,
        (&to.kubernetes, goal.is_damaged),
        workload,
        state,
    )
    .await?;
    let switch = Switch {
        cluster: subject.cluster,
        class: &class_name(to)?,
        version: &to.kubernetes,
    };
    // Comparing the classes takes many reads, so it comes last.
    match found.obstacle {
        Some(obstacle) if may_replace_machines(management, &switch).await => Err(obstacle),
        _ => Ok(found.notes),
    }
}

fn class_name(position: &Position) -> Result<String, Problem> {
    let release = ReleaseName::parse(&position.release);
    (release.map(|it| it.class_name())).map_err(|why| Problem::stall(Reason::InvalidName, why))
}

#[derive(Clone, Copy)]
pub(super) enum Write {
    DryRun,
    Store,
}

/// Gives the Cluster the class and the version of the position.
pub(super) async fn move_cluster(
    management: &Management,
    cluster: &Json,
    to: &Position,
    write: Write,
) -> Attempt {
    let class = match class_name(to) {
        Ok(class) => class,
        Err(problem) => return Attempt::Failed(problem),
    };
    let switch = Switch {
        cluster,
        class: &class,
        version: &to.kubernetes,
    };
    let refusal = match write {
        Write::DryRun => switch.try_out(management).await,
        Write::Store => switch.write(management).await,
    };
    refusal.map_or_else(Attempt::Failed, |it| {
        it.map_or(Attempt::Passed, Attempt::Refused)
    })
}

/// Makes both dry runs for a Cluster, outside the operator. Returns their notes,
/// and fails with the reason `PreflightFailed` if the update would be refused.
///
/// `releases` are all of the namespace, since any of them may list the stored content.
pub async fn dry_run_upgrade(
    management: &Management,
    sources: &Sources,
    settings: &addon::Settings,
    releases: &[ClusterStackRelease],
    key: &Key,
    (goal, to): &(Goal, Position),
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
    let known = releases
        .iter()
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
    let kubeconfig = Kubeconfig::read(reader, &cluster).await?;
    let workload = Workload::open(kubeconfig.connect(&settings.limits).await?).await?;
    let state = addon::read_state(management, &addon_key).await?;
    let services = Services {
        releases: &loader,
        reader,
        room: &RenderRoom::default(),
        settings,
    };
    let subject = Subject::new(&cluster, &addon.spec);
    let notes = dry_run_addons(
        subject,
        (goal, to),
        (&loader, services),
        &workload,
        state.as_ref(),
    )
    .await?;
    match move_cluster(management, &cluster, to, Write::DryRun).await {
        Attempt::Passed => Ok(notes),
        Attempt::Refused(why) => Err(Problem::stall(Reason::PreflightFailed, why)),
        Attempt::Failed(problem) => Err(problem),
    }
}
