//! Patches an object to its three-way merge, and removes fields of others that block the patch.
//!
//! A field that we never set can make ours invalid: a default for another strategy, or a `value`
//! that someone set where we have a `valueFrom`. Dry runs find the fewest fields to remove.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::refusal::{causes, is_about_content, is_immutable};
use crate::cluster::client::connection::{Answer, Mode, Verb};
use crate::cluster::diff::target::Request;
use crate::cluster::{Connection, Error, FieldPath, Path, content, differences, merge_patch};

/// The most fields that a patch may remove. If it needs more, the object is not written.
const MAX_REMOVED: usize = 16;

/// Returns the server's answer, and the fields of others that were removed.
pub async fn patch(
    connection: &Connection,
    path: &Path,
    live: &Json,
    request: &Request,
    mode: Mode,
) -> Result<(Answer, Vec<FieldPath>), Error> {
    let patcher = Patcher {
        connection,
        path,
        live,
        request,
        merged: request.merged.as_ref().map_or(live, |it| &it.object),
    };
    let refusal = match patcher.send(patcher.merged, mode).await {
        Err(error) if is_about_content(&error) && !is_immutable(&error) => error,
        result => return Ok((result?, Vec::new())),
    };
    let Some(blockers) = patcher.find_blockers(&refusal).await? else {
        return Err(refusal);
    };
    let wanted = patcher.keep_innocent_items(&blockers).await?;
    Ok((patcher.send(&wanted, mode).await?, blockers))
}

struct Patcher<'a> {
    connection: &'a Connection,
    path: &'a Path,
    live: &'a Json,
    request: &'a Request,
    merged: &'a Json,
}

impl Patcher<'_> {
    /// The merge, in which the `reset` fields are just as they are rendered.
    fn without(&self, reset: &[FieldPath]) -> Json {
        let mut wanted = self.merged.clone();
        for path in reset {
            let rendered = path.get(&self.request.body);
            path.set(
                &mut wanted,
                rendered.filter(|_| !self.request.defaulted.contains(path)),
            );
        }
        wanted
    }

    async fn send(&self, wanted: &Json, mode: Mode) -> Result<Answer, Error> {
        let mut patch = merge_patch(self.live, wanted).unwrap_or_else(|| json!({}));
        patch["metadata"]["resourceVersion"] = self.live["metadata"]["resourceVersion"].clone();
        (self.connection.submit(Verb::Patch, self.path, &patch, mode)).await
    }

    /// Dry-runs the patch. Returns the resulting object, or None if the server refuses it.
    async fn try_out(&self, wanted: &Json) -> Result<Option<Json>, Error> {
        match self.send(wanted, Mode::DryRun).await {
            Err(error) if is_about_content(&error) => Ok(None),
            result => Ok(Some(result?.object)),
        }
    }

    /// Leaves out foreign fields, the closest to the refused ones first, until the server agrees.
    async fn find_blockers(&self, refusal: &Error) -> Result<Option<Vec<FieldPath>>, Error> {
        let mut rings = BTreeMap::<_, Vec<_>>::new();
        for path in self.foreign_fields() {
            let closeness = causes(refusal).map(|cause| path.closeness_to(&cause.field));
            let ring = rings.entry(Reverse(closeness.max())).or_default();
            ring.push(path);
        }
        let mut suspects = Vec::new();
        for ring in rings.into_values() {
            suspects.extend(ring);
            if let Some(result) = self.try_out(&self.without(&suspects)).await? {
                // A default that the server puts back is not lost.
                suspects.retain(|path| path.get(&result) != path.get(self.merged));
                return self.fewest_of(suspects).await;
            }
        }
        Ok(None)
    }

    async fn fewest_of(
        &self,
        mut suspects: Vec<FieldPath>,
    ) -> Result<Option<Vec<FieldPath>>, Error> {
        if suspects.len() > MAX_REMOVED {
            return Ok(None);
        }
        for index in (0..suspects.len()).rev() {
            let suspect = suspects.remove(index);
            if self.try_out(&self.without(&suspects)).await?.is_none() {
                suspects.insert(index, suspect);
            }
        }
        Ok(Some(suspects))
    }

    /// The merge without the blockers. A list in which two items clash is one blocker, so the items
    /// of others that the server accepts are put back.
    async fn keep_innocent_items(&self, blockers: &[FieldPath]) -> Result<Json, Error> {
        let mut wanted = self.without(blockers);
        for path in blockers {
            let lists = [self.merged, &wanted].map(|it| path.get(it).and_then(Json::as_array));
            let [Some(merged), Some(rendered)] = lists else {
                continue;
            };
            let is_foreign = |(_, item): &(usize, &Json)| !rendered.iter().any(|it| has(item, it));
            let foreign = merged
                .iter()
                .enumerate()
                .filter(is_foreign)
                .take(MAX_REMOVED);
            let foreign: Vec<_> = foreign.map(|(index, item)| (index, item.clone())).collect();
            let mut kept = rendered.clone();
            for (index, item) in foreign {
                let (mut items, mut tried) = (kept.clone(), wanted.clone());
                items.insert(index.min(kept.len()), item);
                path.set(&mut tried, Some(&items.clone().into()));
                if self.try_out(&tried).await?.is_some() {
                    (kept, wanted) = (items, tried);
                }
            }
        }
        Ok(wanted)
    }

    /// The fields that are not rendered. Finalizers, owners and spared fields are never given up.
    fn foreign_fields(&self) -> Vec<FieldPath> {
        let [merged, rendered] = [self.merged, &self.request.body].map(|it| content(it.clone()));
        let mut fields = differences(&merged, &rendered);
        fields.extend_from_slice(&self.request.defaulted);
        fields.retain(|path| {
            let is_free_metadata =
                (["labels", "annotations"].iter()).any(|key| path.is_under(&["metadata", key]));
            let mut spared = self.request.spared.iter();
            (is_free_metadata || !path.is_under(&["metadata"]))
                && !spared.any(|spared| spared.overlaps(path))
        });
        fields
    }
}

/// Whether a merged value has all that was rendered for it.
pub fn has(merged: &Json, rendered: &Json) -> bool {
    match (merged, rendered) {
        (_, Json::Null) => true,
        (_, Json::Object(fields)) => fields.iter().all(|(key, field)| has(&merged[key], field)),
        (Json::Array(merged), Json::Array(items)) => {
            (items.iter()).all(|item| merged.iter().any(|it| has(it, item)))
        }
        _ => merged == rendered,
    }
}
