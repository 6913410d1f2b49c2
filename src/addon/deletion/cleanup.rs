//! `cleanupOnDelete`: deleting the objects for which the cloud has made load balancers and volumes.
//!
//! No finalizer is ever removed. A Service or a volume that has gone is the only proof that
//! the cloud has released what was behind it.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, ResourceQuota, Service};
use serde_json::{Value as Json, json};

use super::leftovers::Names;
use super::survey::{BATCH, Listed, Survey, is_deleting, list_all};
use crate::addon::Subject;
use crate::addon::apply::pause_check::PauseCheck;
use crate::addon::workload::unless_refused;
use crate::api::CleanupOnDelete;
use crate::capi::{items, text};
use crate::cluster::{Connection, Path};
use crate::key::Key;
use crate::management::Management;
use crate::problem::Problem;
use crate::reason::Reason;

/// A `ResourceQuota` of zero, which keeps a controller from creating again what was deleted.
#[derive(Clone, Copy)]
struct Quota {
    name: &'static str,
    resource: &'static str,
}

const NO_LOAD_BALANCERS: Quota = Quota {
    name: "clusterstack-no-load-balancers",
    resource: "services.loadbalancers",
};
const NO_CLAIMS: Quota = Quota {
    name: "clusterstack-no-volume-claims",
    resource: "persistentvolumeclaims",
};

/// Deletes what is `wanted`. It fails for as long as the cloud has not released all of that.
pub async fn clean_up(
    wanted: &CleanupOnDelete,
    survey: &Survey,
    connection: &Connection,
    (management, subject): (&Management, Subject<'_>),
) -> Result<(), Problem> {
    let mut cleaner = Cleaner {
        connection,
        pause_check: PauseCheck::for_deletion(management, subject),
        refusals: Vec::new(),
    };
    let mut awaited = Vec::new();
    if wanted.load_balancers {
        cleaner.forbid(NO_LOAD_BALANCERS, &survey.services).await?;
        cleaner.delete::<Service>(&survey.services).await?;
        awaited.extend(survey.leftovers.load_balancers.brief());
    }
    if wanted.volumes {
        let claims = cleaner.delete_claims().await?;
        awaited.extend(claims.brief().or_else(|| survey.reclaimed.brief()));
    }
    Problem::combine(cleaner.refusals)?;
    if awaited.is_empty() {
        return Ok(());
    }
    let message = format!("waiting for the cloud to release {}", awaited.join("; "));
    Err(Problem::wait(Reason::WaitingForDeletion, message))
}

struct Cleaner<'a> {
    connection: &'a Connection,
    pause_check: PauseCheck<'a>,
    /// An object that cannot be deleted does not hold up the others.
    refusals: Vec<Problem>,
}

impl Cleaner<'_> {
    /// Deletes every claim, and then the pods that keep one from going. Returns the claims that it found.
    async fn delete_claims(&mut self) -> Result<Names, Problem> {
        let (mut names, mut live, mut deleted) = (Names::default(), Vec::new(), BTreeSet::new());
        list_all::<PersistentVolumeClaim>(self.connection, |claim| {
            let listed = Listed::of(&claim);
            names.push(&format!("PersistentVolumeClaim {}", listed.key));
            if is_deleting(&claim) {
                deleted.extend((deleted.len() < BATCH).then_some(listed.key));
            } else if live.len() < BATCH {
                live.push(listed);
            }
        })
        .await?;
        self.forbid(NO_CLAIMS, &live).await?;
        deleted.extend(self.delete::<PersistentVolumeClaim>(&live).await?);
        if deleted.is_empty() {
            return Ok(names);
        }
        // The scheduler places no pod whose claim is being deleted, so their replacements hold nothing.
        let mut pods = Vec::new();
        list_all::<Pod>(self.connection, |pod| {
            if pods.len() < BATCH && held_claims(&pod).any(|it| deleted.contains(&it)) {
                pods.push(Listed::of(&pod));
            }
        })
        .await?;
        self.delete::<Pod>(&pods).await?;
        Ok(names)
    }

    /// Creates the quota in the namespaces of the objects. It may exist, and the cleanup can do without it.
    async fn forbid(&mut self, quota: Quota, objects: &[Listed]) -> Result<(), Problem> {
        let namespaces: BTreeSet<_> = objects.iter().map(|it| &*it.key.namespace).collect();
        let quota =
            json!({"metadata": {"name": quota.name}, "spec": {"hard": {quota.resource: "0"}}});
        for namespace in namespaces {
            self.pause_check.ask().await?;
            let path = Path::all::<ResourceQuota>(Some(namespace));
            drop(unless_refused(self.connection.create(&path, &quota).await)?);
        }
        Ok(())
    }

    /// Returns those that it has deleted. One that has changed is left to the next reconcile.
    async fn delete<K: kube::Resource<DynamicType = ()>>(
        &mut self,
        objects: &[Listed],
    ) -> Result<Vec<Key>, Problem> {
        let mut deleted = Vec::new();
        for some in objects.chunks(self.connection.width()) {
            self.pause_check.ask().await?;
            let connection = self.connection;
            let requests = some.iter().map(|Listed { key, seen }| async move {
                let path = Path::of::<K>(&key.namespace, &key.name);
                (key, connection.delete(&path, seen).await)
            });
            for (key, answer) in futures::future::join_all(requests.collect::<Vec<_>>()).await {
                match unless_refused(answer)? {
                    Ok(()) => deleted.push(key.clone()),
                    Err(error) if error.is_conflict() => {}
                    Err(error) => self.refusals.push(Problem::retry(
                        Reason::ObjectRejected,
                        format!("deleting {} {key}: {error}", K::kind(&())),
                    )),
                }
            }
        }
        Ok(deleted)
    }
}

/// The claims that stay until someone deletes the pod.
fn held_claims(pod: &Json) -> impl Iterator<Item = Key> {
    let Key { namespace, name } = Listed::of(pod).key;
    let holds = text(&pod["spec"]["nodeName"]).is_some() && !is_deleting(pod);
    let volumes = items(&pod["spec"]["volumes"]).iter();
    volumes.filter(move |_| holds).filter_map(move |volume| {
        let claim = if volume["ephemeral"].is_object() {
            format!("{name}-{}", text(&volume["name"])?)
        } else {
            text(&volume["persistentVolumeClaim"]["claimName"])?.to_owned()
        };
        Some(Key::new(&namespace, claim))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_holds_its_claims_from_its_scheduling_to_its_deletion() {
        let held = |node: Option<&str>, deleted: Option<&str>| {
            let pod = json!({
                "metadata": {"namespace": "shop", "name": "db-0", "deletionTimestamp": deleted},
                "spec": {"nodeName": node, "volumes": [
                    {"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}},
                    {"name": "scratch", "ephemeral": {}},
                    {"name": "cache", "emptyDir": {}},
                ]},
            });
            let claims = held_claims(&pod).map(|it| it.to_string());
            claims.collect::<Vec<_>>().join(" ")
        };
        assert_eq!(held(Some("a"), None), "shop/data-db-0 shop/db-0-scratch");
        assert_eq!(held(None, None), "");
        assert_eq!(held(Some("a"), Some("now")), "");
    }
}
