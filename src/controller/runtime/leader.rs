//! Leader election on a Lease, by the rules that Kubernetes' own controllers follow.
//!
//! Only this process's clock is used, so nodes may disagree about the time. A candidate takes
//! over when it has seen no renewal for the Lease's duration, and a leader gives up sooner than that.
//!
//! `kube-lease-manager` compares the holder's `renewTime` with the local clock, so a node whose
//! clock runs ahead would take a Lease that is still held. `kube-leader-election` needs kube 4.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::cluster::{Connection, Error, Moment, Path, WriteFence};
use crate::key::Key;

const LEASE_SECONDS: u32 = 15;
const GIVE_UP_AFTER: Duration = Duration::from_secs(10);
const TRY_EVERY: Duration = Duration::from_secs(2);

/// The leader could not renew its Lease in time, or found it taken.
#[derive(Debug, thiserror::Error)]
#[error("lost the Lease {0}; stopping, so that the new leader acts alone")]
pub struct LostLease(String);

/// This process's part in an election.
pub struct Election {
    connection: Connection,
    lease: Key,
    identity: String,
    /// The version of the Lease as last read, and when that version was first seen.
    seen: Option<(Option<String>, Instant)>,
    fence: WriteFence,
}

impl Election {
    /// `identity` must differ from that of every other process.
    pub fn new(connection: Connection, namespace: &str, name: &str, identity: String) -> Self {
        Self {
            connection,
            lease: Key::new(namespace, name),
            identity,
            seen: None,
            fence: WriteFence::new(GIVE_UP_AFTER),
        }
    }

    /// The fence for all writes but those of the Lease. It is open while this process leads.
    pub fn fence(&self) -> WriteFence {
        self.fence.clone()
    }

    /// Returns once this process leads.
    pub async fn win(&mut self) {
        tracing::info!(lease = %self.lease, identity = self.identity, "waiting for the Lease");
        loop {
            match self.claim().await {
                Ok(Some(sent)) if sent.elapsed() < TRY_EVERY * 2 => {
                    self.fence.renew(sent);
                    return tracing::info!("became the leader");
                }
                Ok(_) => {}
                Err(error) if error.is_conflict() => {}
                Err(error) => tracing::warn!(lease = %self.lease, %error, "cannot claim the Lease"),
            }
            sleep(TRY_EVERY).await;
        }
    }

    /// Renews the Lease, and returns only when it is lost.
    pub async fn hold(&mut self) -> LostLease {
        loop {
            sleep(TRY_EVERY.min(self.fence.time_left())).await;
            let time_left = self.fence.time_left();
            if time_left.is_zero() {
                break;
            }
            match timeout(time_left.min(TRY_EVERY * 2), self.claim()).await {
                Ok(Ok(Some(sent))) => self.fence.renew(sent),
                Ok(Ok(None)) => break,
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the Lease"),
                Err(_) => tracing::warn!("cannot renew the Lease: the API server is slow"),
            }
        }
        self.fence.close();
        LostLease(self.lease.to_string())
    }

    /// Frees the Lease, so that a successor need not wait for it to run out.
    pub async fn resign(&self) {
        self.fence.close();
        let resign = async {
            let lease: Option<Lease> = self.connection.get(&self.path()).await?;
            let Some(lease) = lease.filter(|lease| holder(lease) == self.identity) else {
                return Ok(());
            };
            let patch = json!({
                "metadata": {"resourceVersion": lease.metadata.resource_version},
                "spec": {"holderIdentity": "", "leaseDurationSeconds": 1},
            });
            self.connection.patch(&self.path(), &patch).await.map(drop)
        };
        if !matches!(timeout(TRY_EVERY, resign).await, Ok(Ok(()))) {
            tracing::warn!("cannot free the Lease; it will run out");
        }
    }

    /// Takes or renews the Lease, unless another process holds it. Returns when the claim was sent.
    async fn claim(&mut self) -> Result<Option<Moment>, Error> {
        let found: Option<Lease> = self.connection.get(&self.path()).await?;
        let (sent, now) = (Moment::now(), MicroTime(Timestamp::now()));
        let mut spec = json!({"holderIdentity": self.identity, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": now});
        if let Some(lease) = found {
            if holder(&lease) != self.identity {
                if !self.is_free(&lease) {
                    return Ok(None);
                }
                let transitions = lease
                    .spec
                    .and_then(|spec| spec.lease_transitions)
                    .unwrap_or(0);
                spec["leaseTransitions"] = transitions.saturating_add(1).into();
                spec["acquireTime"] = json!(now);
            }
            let patch = json!({"metadata": {"resourceVersion": lease.metadata.resource_version}, "spec": spec});
            self.connection.patch(&self.path(), &patch).await?;
        } else {
            spec["acquireTime"] = json!(now);
            let lease = json!({"metadata": {"name": self.lease.name}, "spec": spec});
            self.connection
                .create(&Path::all::<Lease>(Some(&self.lease.namespace)), &lease)
                .await?;
        }
        Ok(Some(sent))
    }

    fn is_free(&mut self, lease: &Lease) -> bool {
        let version = &lease.metadata.resource_version;
        self.seen.take_if(|(seen, _)| seen != version);
        let (_, since) = self
            .seen
            .get_or_insert_with(|| (version.clone(), Instant::now()));
        let seconds = lease
            .spec
            .as_ref()
            .and_then(|spec| u32::try_from(spec.lease_duration_seconds?).ok());
        holder(lease).is_empty()
            || since.elapsed() > Duration::from_secs(seconds.unwrap_or(LEASE_SECONDS).into())
    }

    fn path(&self) -> Path {
        Path::of::<Lease>(&self.lease.namespace, &self.lease.name)
    }
}

fn holder(lease: &Lease) -> &str {
    lease
        .spec
        .as_ref()
        .and_then(|spec| spec.holder_identity.as_deref())
        .unwrap_or_default()
}
