//! `clusterstack run`: the operator's process.

mod args;
mod logging;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use args::Args;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::Failure;
use super::args::environment::variable;
use crate::cluster::Connection;
use crate::controller::{self, CrdCheck, Election, Operator};
use crate::server;
use crate::source::Sources;

/// The name of the Lease. The Go operator uses the same one, so the two never act at once. Changing
/// it needs a migration.
const LEASE: &str = "clusterstack.x-k8s.io";

/// Runs until SIGTERM or SIGINT, or until the Lease is lost.
pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    args.log.install();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(operate(args));
    // A render cannot be interrupted, and nothing waits for its result any more.
    runtime.shutdown_background();
    outcome?;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

async fn operate(args: &Args) -> Result<(), Failure> {
    let stop = stop_on_signal()?;
    let sources = Sources::new(args.source_settings()?)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "starting");
    let (management, own_namespace) = args.management.connect().await?;

    let election = (args.leader_elect)
        .then(|| election(args, management.clone(), own_namespace))
        .transpose()?;
    // The Lease is renewed however many other requests wait.
    let throttled = if args.qps > 0.0 {
        let gap = Duration::from_secs_f32(1.0 / args.qps.max(0.01));
        management.throttled(gap, args.burst)
    } else {
        management
    };
    let fenced = throttled.fenced(election.as_ref().map(Election::fence));
    let operator = Operator::new(args.controller_settings(), fenced, sources);

    let metrics = server::metrics(operator.clone());
    server::serve("metrics", &args.metrics_bind_address, metrics).await?;
    for (what, port, folder, routes) in [
        (
            "hooks",
            args.hook_port,
            &args.hook_cert_dir,
            server::hooks(
                &operator,
                server::FailurePolicies {
                    upgrade: args.hook_failure_policy,
                    deletion: args.delete_hook_failure_policy,
                },
            ),
        ),
        (
            "admission",
            args.webhook_port,
            &args.webhook_cert_dir,
            server::admission(&operator),
        ),
    ] {
        if let Some(folder) = folder.as_deref().filter(|folder| !folder.is_empty()) {
            server::serve_tls(what, port, folder.as_ref(), routes).await?;
        }
    }
    let on_standby = Arc::new(AtomicBool::new(args.leader_elect));
    let crd_check = Arc::new(CrdCheck::default());
    let unready = {
        let (stop, operator, on_standby) = (stop.clone(), operator.clone(), on_standby.clone());
        let crd_check = crd_check.clone();
        move || {
            if stop.is_cancelled() {
                return Some("stopping".into());
            }
            if let Some(blocker) = crd_check.blocker() {
                return Some(blocker);
            }
            // A process that waits for the Lease is ready, or a rolling update would never end.
            let is_ready = on_standby.load(Ordering::Relaxed) || operator.is_synced();
            (!is_ready).then(|| "the resources cannot be listed yet; see the log".into())
        }
    };
    server::serve(
        "probes",
        &args.health_probe_bind_address,
        server::probes(unready),
    )
    .await?;
    // Before the election, so that a process that cannot work never takes the Lease from one that can.
    let crds_are_current = Box::pin(crd_check.wait(&operator.management));
    if stop.run_until_cancelled(crds_are_current).await.is_none() {
        return Ok(());
    }
    let controllers = async {
        on_standby.store(false, Ordering::Relaxed);
        Box::pin(controller::run(operator, stop.clone())).await;
    };

    if let Some(mut election) = election {
        if stop.run_until_cancelled(election.win()).await.is_some() {
            tokio::select! {
                () = controllers => {}
                lost = election.hold() => return Err(lost.into()),
            }
        }
        election.resign().await;
    } else {
        controllers.await;
    }
    Ok(())
}

fn election(
    args: &Args,
    connection: Connection,
    own_namespace: String,
) -> Result<Election, Failure> {
    let namespace = (args.leader_elect_namespace.clone()).filter(|it| !it.is_empty());
    let shard = args.shard_selector.shard_name();
    Ok(Election::new(
        connection,
        &namespace.unwrap_or(own_namespace),
        &shard.map_or(LEASE.into(), |shard| format!("{shard}.{LEASE}")),
        identity()?,
    ))
}

fn stop_on_signal() -> Result<CancellationToken, Failure> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let stop = CancellationToken::new();
    let asked = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        asked.cancel();
    });
    Ok(stop)
}

/// The pod's name, and something that a restarted container does not share with its predecessor.
fn identity() -> Result<String, Failure> {
    let mut random = [0; 8];
    aws_lc_rs::rand::fill(&mut random).map_err(|_| "the system gives no random numbers")?;
    Ok(format!(
        "{}_{}",
        variable("HOSTNAME").unwrap_or_else(|| "clusterstack".into()),
        hex::encode(random)
    ))
}
