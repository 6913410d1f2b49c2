//! Patching an object to its three-way merge, past the fields that stand in the way.
//!
//! A field that we never set can make ours invalid: a default for another strategy, or the `value`
//! that someone put where we have a `valueFrom`. Dry runs find the fewest that must go.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::connection::{Answer, Connection, Error, Mode, Path, Verb};
use super::fields::{FieldPath, content, differences, merge_patch};
use super::refusal::{causes, is_about_content, is_immutable};
use super::target::Request;

/// If more fields than this would be lost, the object is not written.
const MAX_REMOVED: usize = 16;

/// Returns the server's answer, and the fields of others that were removed.
pub(super) async fn patch(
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
    let refusal = match patcher.send(&[], mode).await {
        Err(error) if is_about_content(&error) && !is_immutable(&error) => error,
        result => return Ok((result?, Vec::new())),
    };
    match patcher.find_blockers(&refusal).await? {
        Some(blockers) => Ok((patcher.send(&blockers, mode).await?, blockers)),
        None => Err(refusal),
    }
}

struct Patcher<'a> {
    connection: &'a Connection,
    path: &'a Path,
    live: &'a Json,
    request: &'a Request,
    merged: &'a Json,
}

impl Patcher<'_> {
    /// Sends the merge, in which the `reset` fields are just as they are rendered.
    async fn send(&self, reset: &[FieldPath], mode: Mode) -> Result<Answer, Error> {
        let mut wanted = self.merged.clone();
        for path in reset {
            path.set(&mut wanted, path.get(&self.request.body));
        }
        let mut patch = merge_patch(self.live, &wanted).unwrap_or_else(|| json!({}));
        patch["metadata"]["resourceVersion"] = self.live["metadata"]["resourceVersion"].clone();
        (self.connection.submit(Verb::Patch, self.path, &patch, mode)).await
    }

    /// What the server would make of that, unless it would refuse it.
    async fn try_without(&self, reset: &[FieldPath]) -> Result<Option<Json>, Error> {
        match self.send(reset, Mode::DryRun).await {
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
            if let Some(result) = self.try_without(&suspects).await? {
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
            if self.try_without(&suspects).await?.is_none() {
                suspects.insert(index, suspect);
            }
        }
        Ok(Some(suspects))
    }

    /// The fields that are not rendered. Finalizers, owners and spared fields are never given up.
    fn foreign_fields(&self) -> Vec<FieldPath> {
        let [merged, rendered] = [self.merged, &self.request.body].map(|it| content(it.clone()));
        let mut fields = differences(&merged, &rendered);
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
