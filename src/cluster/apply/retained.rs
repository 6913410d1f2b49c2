//! Finds the fields that the server does not let a revert change back, such as the size of a volume
//! claim.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::refusal::is_about_content;
use crate::cluster::client::connection::{Mode, Verb};
use crate::cluster::{Connection, Error, FieldPath, Path, content, differences, merge_patch};
use crate::digest::digest;

/// The most fields to try, at up to two dry runs each. If more fields differ, none is reverted.
const MAX_TRIED: usize = 64;

/// A field that keeps its live value for as long as the chart renders the one that was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retained {
    pub path: FieldPath,
    /// The digest of the refused value. It is stored, so changing it needs a migration.
    refused: String,
}

impl Retained {
    pub fn new(path: FieldPath, rendered: &Json) -> Self {
        let refused = digest(&path.get(rendered));
        Self { path, refused }
    }

    pub fn applies(&self, rendered: &Json, live: &Json) -> bool {
        let wanted = self.path.get(rendered);
        digest(&wanted) == self.refused && wanted != self.path.get(live)
    }
}

/// The fewest fields that must keep their live values for the server to take the rest of `wanted`.
pub async fn refused_fields(
    connection: &Connection,
    path: &Path,
    live: &Json,
    wanted: &Json,
) -> Result<Vec<FieldPath>, Error> {
    let accepts = async |kept: &[FieldPath]| {
        let patch = merge_patch(live, &keeping(kept, live, wanted)).unwrap_or_else(|| json!({}));
        match connection
            .submit(Verb::Patch, path, &patch, Mode::DryRun)
            .await
        {
            Err(error) if is_about_content(&error) => Ok(false),
            tried => tried.map(|_| true),
        }
    };
    let mut kept = differences(&content(live.clone()), &content(wanted.clone()));
    if kept.len() > MAX_TRIED {
        return Ok(kept);
    }
    // Usually one field is the cause. Trying single fields first also lets fields revert that can
    // only change together.
    for index in 0..kept.len() {
        if accepts(&kept[index..=index]).await? {
            return Ok(vec![kept.swap_remove(index)]);
        }
    }
    for index in (0..kept.len()).rev() {
        let field = kept.remove(index);
        if !accepts(&kept).await? {
            kept.insert(index, field);
        }
    }
    Ok(kept)
}

/// `wanted`, with the live values of these fields.
pub fn keeping(fields: &[FieldPath], live: &Json, wanted: &Json) -> Json {
    let mut object = wanted.clone();
    for field in fields {
        field.set(&mut object, field.get(live));
    }
    object
}
