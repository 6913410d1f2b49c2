//! Which live objects are a Helm release's, and taking them over.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::recorded::Recorded;
use crate::addon::Workload;
use crate::addon::state::adoption::AdoptedObject;
use crate::addon::workload::{unless_refused, unreachable};
use crate::cluster::{
    self, Connection, Desired, Entry, HelmManagers, Inventory, LiveObjects, ObjectId, Refusal,
};
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;

/// The objects of one release.
pub struct ReleaseObjects {
    release: Key,
    managers: HelmManagers,
    /// Each as Helm has sent it, with the inventory entry that it gets.
    pub taken: BTreeMap<ObjectId, (Desired, Entry)>,
    /// These and the charts' other objects, as they will be after the takeover.
    pub live: LiveObjects,
}

impl ReleaseObjects {
    /// Reads the objects that are `recorded` or `rendered`, and picks those to take over. `begun`
    /// are those of an interrupted adoption, which may have lost Helm's marks already.
    pub async fn find(
        release: &Key,
        recorded: &Recorded,
        rendered: &[&Desired],
        begun: &BTreeSet<ObjectId>,
        inventory: &Inventory,
        workload: &Workload,
    ) -> Result<Self, Problem> {
        let rendered_ids: BTreeSet<_> = rendered.iter().map(|it| &it.id).collect();
        let listed: Vec<_> = recorded.hooks.iter().chain(&recorded.objects).collect();
        let (all, mut live) = ([&listed, rendered].concat(), LiveObjects::default());
        (live.read(&workload.connection, all.clone()).await).map_err(unreachable)?;
        if let Some((id, why)) = (all.iter()).find_map(|it| Some((&it.id, live.refusal(&it.id)?))) {
            let message = format!("{id} cannot be read: {why}");
            return Err(Problem::retry(Reason::AdoptionFailed, message));
        }
        let mut objects = Self {
            release: release.clone(),
            managers: HelmManagers::of(recorded.objects.iter().filter_map(|it| live.get(&it.id))),
            taken: BTreeMap::new(),
            live,
        };
        for object in listed {
            // Writing a record takes fewer rights than deleting all that it may list.
            let is_marked = objects
                .live
                .get(&object.id)
                .and_then(cluster::helm_release)
                .is_some();
            if is_marked || rendered_ids.contains(&object.id) || begun.contains(&object.id) {
                objects.take(object, inventory);
            }
        }
        for object in rendered {
            if !objects.taken.contains_key(&object.id)
                && (begun.contains(&object.id)
                    || objects.is_unlisted(object, inventory, workload).await?)
            {
                objects.take(object, inventory);
            }
        }
        Ok(objects)
    }

    /// Whether an object that the record lacks is the release's all the same: one that an earlier
    /// revision has kept, or a CRD of the `crds/` folder that Helm has installed just as it is
    /// rendered. A CRD that differs may be another release's.
    async fn is_unlisted(
        &self,
        object: &Desired,
        inventory: &Inventory,
        workload: &Workload,
    ) -> Result<bool, Problem> {
        let Some(live) = self.live.get(&object.id) else {
            return Ok(false);
        };
        if let Some(release) = cluster::helm_release(live) {
            return Ok(release == self.release.to_string());
        }
        if !(object.id.is_crd() && object.is_in_crds_folder() && self.managers.have_installed(live))
        {
            return Ok(false);
        }
        let target = self.live.target(object.clone(), inventory);
        let tried = unless_refused(cluster::try_write(&workload.connection, &target).await)?;
        Ok(tried.is_ok_and(|it| it.object["spec"] == live["spec"]))
    }

    /// The patch and the entry for the object, unless another release has it by now.
    fn takeover(
        &self,
        object: &Desired,
        live: &Json,
        inventory: &Inventory,
    ) -> Option<(Json, Entry)> {
        let is_hook = object.annotation("helm.sh/hook").is_some();
        let is_namesake = is_hook && live["metadata"]["annotations"]["helm.sh/hook"].is_null();
        if is_namesake
            || cluster::helm_release(live).is_some_and(|it| it != self.release.to_string())
        {
            return None;
        }
        let (patch, entry) = self.managers.take_over(object, live, inventory);
        Some((patch, Entry { is_hook, ..entry }))
    }

    fn take(&mut self, object: &Desired, inventory: &Inventory) {
        let live = self.live.get(&object.id);
        if let Some((patch, entry)) = live.and_then(|it| self.takeover(object, it, inventory)) {
            self.live.pretend(&object.id, &patch);
            self.taken
                .insert(object.id.clone(), (object.clone(), entry));
        }
    }

    pub fn ids(&self) -> BTreeSet<ObjectId> {
        self.taken.keys().cloned().collect()
    }

    /// What a revert needs to put the objects back as they are now.
    pub fn for_revert(&self) -> Vec<AdoptedObject> {
        let adopted = |(object, entry): &(Desired, Entry)| {
            let (sent, live) = (
                object.unmarked(),
                self.live.get(&object.id).unwrap_or(&Json::Null),
            );
            let mut edited = cluster::differences(&sent, live);
            edited.retain(|it| {
                !entry.is_hook && it.get(&sent).is_some() && !it.is_under(&["status"])
            });
            AdoptedObject {
                id: object.id.clone(),
                is_marked: !entry.is_hook && !object.is_in_crds_folder(),
                edits: edited
                    .into_iter()
                    .map(|it| (it.clone(), it.get(live).cloned()))
                    .collect(),
            }
        };
        self.taken.values().map(adopted).collect()
    }

    /// Takes the objects over. Each is read again, since a busy one has changed by now.
    pub async fn take_over(&self, connection: &Connection) -> Result<(), Problem> {
        let inventory = &Inventory::default();
        let requests = self.taken.values().map(|(object, _)| async move {
            let patch = |live: &Json| Some(self.takeover(object, live, inventory)?.0);
            match cluster::patch_latest(connection, &object.path(), patch).await {
                Err(error) if !error.affects_every_request() => Ok(Some(format!(
                    "{}: {}",
                    object.id,
                    Refusal::new(&object.id, &error)
                ))),
                result => result.map(|()| None),
            }
        });
        let refusals = connection
            .together(requests.collect())
            .await
            .map_err(unreachable)?;
        let problems = refusals.into_iter().flatten();
        Problem::combine(
            problems
                .map(|it| Problem::retry(Reason::AdoptionFailed, it))
                .collect(),
        )
    }
}
